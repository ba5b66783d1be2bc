"""The degrees of freedom of model-based tests with a random intercept."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.support import reloaded


@pytest.fixture(scope="module")
def clinics():
    rng, g = np.random.default_rng(0), np.arange(360) // 30
    data = pd.DataFrame({"g": g, "arm": np.array([*"abc"])[g % 3], "x": rng.normal(size=360)})
    data["age"] = 50 + 10 * rng.normal(size=12)[g] + np.arange(360) % 3
    return data.assign(y=1 * (rng.logistic(size=360) < rng.normal(size=12)[g] + data.x))


def test_only_a_term_between_groups_counts_them(clinics, path):
    fit = irls.logit("y ~ arm + x + (1 | g)", clinics)
    for each in (fit, reloaded(fit, path)):
        table = each.tidy()
        assert_allclose(
            table.df, [2 * 12 / (3 + 2)] * 3 + [np.inf], rtol=0.01
        )  # x has a small part
        assert_allclose(table.p_value, 2 * stats.t.sf(table.statistic.abs(), table.df))
        assert each.wald_test("arm").df_denominator == pytest.approx(4.8, rel=0.01)
        effects = each.marginal_effects(data=clinics)
        assert effects.df[:2].between(4.8, 5.1).all()
        assert effects.df[2] > 20


def test_its_likelihood_ratio_has_an_f_test(clinics):
    fit, less = (irls.logit(f"y ~ {terms} + (1 | g)", clinics) for terms in ("arm + x", "x"))
    ratio, tests = 2 * (fit.llf - less.llf), fit.anova()
    f = np.expm1(ratio / 12) * (12 - 3) / 2  # as in a regression of the 12 groups' means
    assert_allclose(tests.loc["arm"], [2, ratio, stats.f.sf(f, 2, 12 - 3)], rtol=0.01)
    assert irls.lr_test(less, fit).p_value == pytest.approx(tests.p_value["arm"], rel=1e-4)
    assert tests.p_value["x"] == pytest.approx(stats.chi2.sf(tests.statistic["x"], 1))


def test_a_profile_interval_ends_where_that_test_rejects(clinics):
    fit = irls.logit("y ~ age + x + (1 | g)", clinics)
    p_value = fit.anova().p_value["age"]
    assert fit.conf_int(p_value, "profile").loc["age"].abs().min() < 1e-5


def test_a_term_that_hardly_varies_within_groups_nearly_counts_them(clinics):
    assert 8 < irls.logit("y ~ age + (1 | g)", clinics).tidy().df[1] < 8.5


def test_the_coding_does_not_matter(clinics):
    formulas = ["arm + x", "0 + arm + I(100 + x)"]
    first, second = (irls.logit(f"y ~ {terms} + (1 | g)", clinics) for terms in formulas)
    assert_allclose(first.margins("arm").df, second.margins("arm").df, rtol=1e-4)
