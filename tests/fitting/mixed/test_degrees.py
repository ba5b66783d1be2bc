"""The degrees of freedom of model-based tests with random effects."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.support import reloaded, warns


@pytest.fixture(scope="module")
def clinics():
    rng, g = np.random.default_rng(0), np.arange(360) // 30
    data = pd.DataFrame({"g": g, "arm": np.array([*"abc"])[g % 3], "x": rng.normal(size=360)})
    data["age"] = 50 + 10 * rng.normal(size=12)[g] + np.arange(360) % 3
    return data.assign(y=1 * (rng.logistic(size=360) < rng.normal(size=12)[g] + data.x))


@pytest.fixture(scope="module")
def equal():
    """Every group has the same weight, as each arm has two groups and their mirror images."""
    g, x, place = np.unravel_index(np.arange(360), (12, 2, 15))
    events = np.array([[2, 6], [9, 13]])[g % 2, x]
    return pd.DataFrame(
        {"g": g, "arm": np.array([*"abc"])[g % 3], "x": x, "y": 1 * (place < events)}
    )


def test_only_a_term_between_groups_counts_them(equal, path):
    fit = irls.logit("y ~ arm + x + (1 | g)", equal)
    less = irls.logit("y ~ x + (1 | g)", equal)
    test = irls.lr_test(less, fit)
    f = np.expm1(test.statistic / 12) * (12 - 3) / 2  # as in a regression of the groups' means
    assert test.p_value == pytest.approx(stats.f.sf(f, 2, 12 - 3), rel=0.01)
    for each in (fit, reloaded(fit, path)):
        table = each.tidy()
        assert_allclose(table.df[1:], [2 * 12 / (3 + 2)] * 2 + [np.inf], rtol=0.01)
        assert_allclose(table.p_value, 2 * stats.t.sf(table.statistic.abs(), table.df))
        assert each.wald_test("arm").df_denominator == pytest.approx(4.8, rel=0.01)
        effects = each.marginal_effects(data=equal)
        assert_allclose(effects.df[:2], 4.8, rtol=0.01)
        assert effects.df[2] > 20


def test_anova_has_the_same_likelihood_ratio(clinics):
    fit, less = (irls.logit(f"y ~ {terms} + (1 | g)", clinics) for terms in ("arm + x", "x"))
    ratio, tests, test = 2 * (fit.llf - less.llf), fit.anova(), irls.lr_test(less, fit)
    assert_allclose(tests.loc["arm"], [2, ratio, test.p_value], rtol=1e-4)
    assert test.p_value > stats.chi2.sf(ratio, 2)
    assert tests.p_value["x"] == pytest.approx(stats.chi2.sf(tests.statistic["x"], 1))


def test_a_profile_interval_ends_where_that_test_rejects(clinics):
    fit = irls.logit("y ~ age + x + (1 | g)", clinics)
    p_value = fit.anova().p_value["age"]
    assert fit.conf_int(p_value, "profile").loc["age"].abs().min() < 1e-5


def test_a_term_that_hardly_varies_within_groups_nearly_counts_them(clinics):
    between = 2 * 12 / (2 + 2)
    assert between < irls.logit("y ~ age + (1 | g)", clinics).tidy().df[1] < between + 0.5


def test_the_coding_does_not_matter(clinics):
    formulas = ["arm + x", "0 + arm + I(100 + x)"]
    first, second = (irls.logit(f"y ~ {terms} + (1 | g)", clinics) for terms in formulas)
    assert_allclose(first.margins("arm").df, second.margins("arm").df, rtol=1e-4)


def test_unequal_groups_have_satterthwaites_degrees_of_freedom():
    """With σ = 0 and two arms, the working model's formula needs only the groups' weights."""
    g = np.repeat(np.arange(12), [60, 60] + [14] * 10)
    data = pd.DataFrame({"g": g, "arm": g % 2, "y": np.arange(len(g)) % 2})
    with warns("estimated as 0"):
        fit = irls.logit("y ~ arm + (1 | g)", data)
    x, w = np.column_stack([np.ones(12), np.arange(12) % 2]), np.diag(np.bincount(g) / 4)
    to_coefficients = np.linalg.solve(x.T @ w @ x, x.T @ w)
    p, shares = w - w @ x @ to_coefficients, to_coefficients[1]
    variance, slope, information = (shares**2 / w.diagonal()).sum(), shares @ shares, np.vdot(p, p)
    df, bias = (
        variance**2 * information / slope**2,
        np.trace(w - p) / information * slope / variance,
    )
    expected = min(df, (1 + bias) / (1 / df + bias / 2))
    assert fit.group_sd == 0 and 2 < expected < 6
    assert fit.tidy().df[1] == pytest.approx(expected, rel=1e-6)


def test_a_far_value_on_a_row_that_is_predicted_well_changes_nothing(clinics):
    row, formula = clinics.y.idxmax(), "y ~ arm + x + (1 | g)"
    far = irls.logit(formula, clinics.assign(x=clinics.x.mask(clinics.index == row, 99_999_999)))
    assert_allclose(far.tidy().df, irls.logit(formula, clinics.drop(row)).tidy().df, rtol=1e-3)


def test_a_joint_test_combines_the_degrees_of_freedom_of_its_terms(equal):
    """F(3, ν) has the mean of two t² on 4.8 degrees of freedom and one z²."""
    fit = irls.logit("y ~ arm + x + (1 | g)", equal)
    df = fit.wald_test(["arm[T.b] = 0", "arm[T.c] = 0", "x = 0"]).df_denominator
    assert 3 * df / (df - 2) == pytest.approx(2 * 4.8 / 2.8 + 1, rel=0.01)
