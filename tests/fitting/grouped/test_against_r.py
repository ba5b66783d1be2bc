"""Both models against survival, lme4 and glmmTMB, on real tables."""

import json
import re
from functools import cache

import pytest
from numpy.testing import assert_allclose

from tests.reference.grouped.cases import CONDITIONAL, MIXED
from tests.reference.grouped.generate import HERE

VALUES = json.loads((HERE / "values.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore:.*(clusters|overdispersed):irls.IrlsWarning")
every_conditional = pytest.mark.parametrize("name", CONDITIONAL)


def in_order(values, names):
    """patsy names and orders the terms in another way than R."""
    ours = [
        re.sub(r"\[T\.|\]", "", key).replace("Intercept", "(Intercept)") for key in values.index
    ]
    return values.iloc[[ours.index(name) for name in names]]


def last_term(fit, case):
    return fit.anova().loc[case.terms.split(" + ")[-1], "statistic"]


@cache
def conditional(name):
    return CONDITIONAL[name].fit(cov_type="nonrobust")


@every_conditional
def test_conditional_fit(name):
    fit, r = conditional(name), VALUES[name]
    assert_allclose(in_order(fit.params, r["names"]), r["params"], rtol=1e-6)
    assert_allclose(in_order(fit.bse, r["names"]), r["bse"], rtol=1e-6)
    assert_allclose([fit.llf, fit.llnull], [r["llf"], r["llnull"]], rtol=1e-9)
    assert_allclose(fit.llr, 2 * (r["llf"] - r["llnull"]), rtol=1e-6)
    assert_allclose(last_term(fit, CONDITIONAL[name]), r["last_term"], rtol=1e-6)
    assert (fit.nobs, fit.n_groups) == (r["nobs"], r["n_groups"])


@pytest.mark.parametrize("name", [name for name in CONDITIONAL if name != "births"])
def test_conditional_sandwiches(name):
    r = VALUES[name]
    for errors, cluster in {"robust": None, "clustered": "region"}.items():
        fit = CONDITIONAL[name].fit(cov_type="HC0", cluster=cluster)
        assert_allclose(in_order(fit.bse, r["names"]), r[errors], rtol=1e-6)


@pytest.mark.parametrize(("rule", "quadrature"), [("adaptive", None), ("laplace", 1)])
@pytest.mark.parametrize("name", MIXED)
def test_random_intercept(name, rule, quadrature):
    fit, r = MIXED[name].fit(quadrature=quadrature), VALUES[name][rule]
    found = {
        "params": in_order(fit.params, r["names"]),
        "bse": in_order(fit.bse, r["names"]),
        "sd": fit.group_sd,
        "sd_interval": fit.group_sd_interval(),
        "effects": fit.group_effects().loc[range(5)],
        "group_test": fit.group_test().statistic,
        "last_term": last_term(fit, MIXED[name]),
    }
    for key, values in found.items():
        assert_allclose(values, r[key], rtol=1e-4, atol=1e-5 * (key == "effects"), err_msg=key)
    assert_allclose(fit.llf, r["llf"], atol=1e-4)
