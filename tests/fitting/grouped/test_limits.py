"""Aliasing, separation and second peaks, on tiny tables whose answers come from an oracle."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import irls
from tests.fitting.grouped.data import conditional, counts, mixed, panel
from tests.studies.group_oracle import check_conditional, check_mixed
from tests.support import seeds, warns

quietly = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


@quietly
@settings(max_examples=15)
@given(seeds)
def test_a_conditional_logit_agrees_with_a_linear_programme(seed):
    assert check_conditional(seed)


@quietly
@pytest.mark.parametrize("seed", [24, 120, 158])
def test_separation_is_found_where_the_gradient_rounds_to_zero(seed):
    assert check_conditional(seed) == "limit"


@quietly
@pytest.mark.parametrize(
    ("seed", "outcome"),
    [(13, "finite"), (133, "finite"), *((seed, "infinite") for seed in (443, 925, 1147))],
)
def test_the_highest_peak_of_a_random_intercept_is_found(seed, outcome):
    assert check_mixed(seed) == outcome


def test_a_term_that_is_constant_in_groups_is_aliased_and_its_interaction_stays():
    data = panel()
    with warns("age"):
        fit = conditional("x * age", data)
    assert np.isnan(fit.params["age"])
    assert_allclose(fit.params.dropna(), conditional("x + x:age", data).params)
    assert fit.predict().notna().all()


@pytest.mark.filterwarnings("ignore:.*overdispersed")
@pytest.mark.parametrize("model", [conditional, mixed, counts])
def test_a_level_with_no_events_leaves_the_fit_of_the_other_rows(model):
    data = panel([6] * 40)
    data.loc[data.arm == "c", ["y", "count"]] = 0
    with warns(r"arm"):
        fit = model("arm + x", data)
    rest = model("arm + x", data.query("arm != 'c'"))
    assert fit.params["arm[T.c]"] == -np.inf
    assert_allclose(fit.params[rest.params.index], rest.params, rtol=1e-5)
    assert_allclose(fit.bse[rest.params.index], rest.bse, rtol=1e-5)
    smaller = model("x", data)
    assert_allclose(fit.anova().loc["arm", "statistic"], 2 * (fit.llf - smaller.llf), rtol=1e-5)
    low, high = fit.conf_int(method="profile").loc["arm[T.c]"]
    held = model("I(arm == 'b') + x", data, offset=high * (data.arm == "c"))
    assert low == -np.inf
    # With a random intercept, the test of a term that varies much between groups is an F test.
    ratio = 2 * (fit.llf - held.llf)
    assert ratio == pytest.approx(3.841459, rel=1e-4) or (
        model is not conditional and 3.84 < ratio < 4.1
    )


def test_an_aliased_term_beside_a_random_intercept():
    data = panel()
    with warns("twice"):
        fit = mixed("x + twice", data.assign(twice=2 * data.x))
    assert_allclose(fit.params.dropna(), mixed("x", data).params, rtol=1e-6)


def test_groups_with_one_outcome_are_removed_and_counted():
    data = panel([1, 2, 5] * 20)
    varies = data.groupby("id").y.transform("nunique") > 1
    fit = conditional("x", data)
    assert (fit.nobs, fit.n_groups) == (varies.sum(), data.id[varies].nunique())
    assert_allclose(fit.params, conditional("x", data[varies]).params)


def test_ridge_keeps_a_separated_conditional_logit_finite():
    pairs = pd.DataFrame({"y": [0, 1] * 5, "x": [0, 1] * 5, "id": np.arange(10) // 2})
    with pytest.raises(irls.SeparationError, match="ridge="):
        conditional("x", pairs)
    beta = conditional("x", pairs, ridge=2).params.item()
    assert_allclose(5 / (1 + np.exp(beta)), 2 * beta)
