"""Fixed effects against R's fixest, and three-way clusters against sandwich."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reference.fixed_effects.cases import CASES

VALUES = json.loads((Path(__file__).parent / "fixed_effects" / "values.json").read_text())


def cases_with(figure):
    return pytest.mark.parametrize("name", [name for name in CASES if figure in VALUES[name]])


def fit_of(name, **options):
    """fixest does not adjust θ for the effects, so its own is given."""
    return CASES[name].fit(theta=VALUES[name].get("theta"), **options)


@cases_with("params")
def test_slopes_rows_and_robust_errors(name):
    fit, expected = fit_of(name, cov_type="HC1"), VALUES[name]
    assert fit.nobs == expected["nobs"]
    assert_allclose(fit.params, expected["params"], rtol=1e-6)
    assert_allclose(fit.bse, expected["robust"], rtol=1e-6)


@cases_with("model_based")
def test_model_based_errors(name):
    fit = CASES[name].fit(cov_type="nonrobust")
    assert_allclose(fit.bse, VALUES[name]["model_based"], rtol=1e-6)


@cases_with("clustered")
@pytest.mark.parametrize("ways", [1, 2, 3])
def test_clustered_hc1_is_the_default_of_fixest(name, ways):
    fit = fit_of(name, cov_type="HC1", cluster=CASES[name].clusters[:ways])
    assert_allclose(fit.bse, np.array(VALUES[name]["clustered"][ways - 1], float), rtol=1e-6)


@cases_with("r_squared")
def test_r_squared(name):
    fit = CASES[name].fit()
    assert_allclose([fit.rsquared, fit.rsquared_within], VALUES[name]["r_squared"], rtol=1e-8)


@cases_with("effects")
def test_effects(name):
    found = fit_of(name).fixed_effects()
    assert list(found) == list(VALUES[name]["effects"])
    gaps = [  # fixest shares the constant among the factors in another way
        found[factor].rename(str)[list(expected)].to_numpy() - list(expected.values())
        for factor, expected in VALUES[name]["effects"].items()
    ]
    assert max(map(np.ptp, gaps)) < 1e-6 and abs(sum(gap[0] for gap in gaps)) < 1e-6


def test_three_way_clusters_without_fixed_effects():
    case = CASES["logit"]._replace(formula="union ~ married + lwage")
    fit = case.fit(cluster=case.clusters, cov_type="HC0")
    assert_allclose(fit.bse, VALUES["plain_three_way"], rtol=1e-6)
