"""Separated data: each limit fit against the ordinary fit that it should equal."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

import irls
from tests.categories import assert_same_numbers, both_models, graded, quietly, with_ranks
from tests.reference.datasets import load
from tests.support import assert_signs, refuses, seeds, warns


@pytest.fixture
def lacking():
    """No row of level c is high."""
    data = graded()
    return with_ranks(data, data["rank"].mask((data.g == "c") & (data["rank"] == 2), 1))


def test_a_level_that_lacks_an_outcome_gets_its_observed_shares(lacking):
    with warns("high never occurs where g is c"):
        fit = irls.multinomial("grade ~ g", lacking)
    assert fit.params["high", "g[T.c]"] == -np.inf and np.isfinite(fit.params).sum() == 5
    shares = pd.crosstab(lacking.g, lacking.grade, normalize="index").to_numpy()
    errors = np.sqrt(shares * (1 - shares) / lacking.groupby("g").size().to_numpy()[:, None])
    for found in (fit.margins("g"), fit.predict_interval({"g": list("abc")})):
        assert_allclose(found.estimate, shares.ravel())
        assert_allclose(found.std_error[:-1], errors.ravel()[:-1])
        assert np.isnan(found.std_error.iloc[-1])
    assert_allclose(fit.marginal_effects().estimate, (shares[1:] - shares[0]).ravel())


@quietly
def test_the_other_coefficients_maximise_the_likelihood_without_that_outcome(lacking):
    fit, small = (irls.multinomial(f"grade ~ {terms}", lacking) for terms in ("g + x", "x"))
    x, rows = fit.design_matrix().to_numpy(float), np.arange(len(lacking))

    def least(held, value):
        """The least loss with one coefficient held, and those of the others."""

        def loss(free):
            beta = np.insert(free, held, value)
            eta = x @ np.r_[np.zeros(4), beta[:6], -50, beta[6]].reshape(3, 4).T
            return -log_softmax(eta, axis=1)[rows, lacking["rank"]].sum()

        return minimize(loss, np.zeros(6))

    best = least(6, fit.params["high", "x"])
    assert_allclose(fit.params[:6], best.x, atol=1e-5)
    assert_allclose(fit.llf, -best.fun, rtol=1e-10)
    bounds = fit.conf_int(method="profile")
    for bound in bounds.loc["high", "x"]:
        assert_allclose(2 * (least(6, bound).fun - best.fun), 3.841459, rtol=1e-5)
    assert bounds.iloc[6, 0] == -np.inf and -10 < bounds.iloc[6, 1] < 0
    statistic = 2 * (fit.llf - small.llf)
    assert_allclose(fit.anova().loc["g"][:2], [4, statistic])
    assert_allclose(irls.lr_test(small, fit).statistic, statistic)


@quietly
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC0"}], ids=str)
def test_iris_is_the_logit_of_the_two_species_that_overlap(options):
    iris = load("datasets/iris").set_axis(["a", "b", "length", "width", "kind"], axis=1)
    formula = "kind ~ length + width"
    with warns("rules out setosa.*reference={'kind': 'versicolor'}"):
        first = irls.multinomial(formula, iris, **options)
    fit = irls.multinomial(formula, iris, reference={"kind": "versicolor"}, **options)
    logit = irls.logit(formula, iris[50:], event="virginica", **options)
    assert not np.isfinite([*first.params, *fit.params["setosa"]]).any()
    assert_allclose(fit.params["virginica"], logit.params, rtol=1e-7)
    assert_allclose(fit.bse["virginica"], logit.bse, rtol=1e-6)
    for each in (first, fit):
        assert_allclose(each.llf, logit.llf)
        assert (each.predict()[:50] == [1, 0, 0]).all(axis=None)
        found = each.predict_interval(iris[50:]).query("outcome == 'virginica'")
        assert_same_numbers(found, logit.predict_interval(), 1e-5)
        assert each.confusion_matrix().loc["setosa"].tolist() == [50, 0, 0]
        slopes = each.marginal_effects().query("outcome == 'virginica'")
        assert_allclose(slopes.estimate, logit.marginal_effects().estimate * 2 / 3, rtol=1e-5)
    if not options:
        assert_allclose(fit.anova().statistic, logit.anova().statistic, rtol=1e-6)
        bounds = fit.conf_int(method="profile").loc["virginica"]
        assert_allclose(bounds, logit.conf_int(method="profile"), rtol=1e-5)


@quietly
@pytest.mark.parametrize(("end", "sign"), [(0, -1), (2, 1)])
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_a_level_at_one_end_leaves_the_ordinal_fit_of_the_others(end, sign, link):
    data = graded()
    data = with_ranks(data, data["rank"].mask(data.g == "c", end))
    with warns(r"Separation.*g\[T.c\]"):
        fit = irls.ordinal("grade ~ g + x", data, link)
    rest = irls.ordinal("grade ~ g + x", others := data[data.g != "c"], link)
    assert fit.params["g[T.c]"] == sign * np.inf
    assert_same_numbers(fit.tidy().drop(index=1), rest.tidy(), 1e-6)
    assert (fit.predict()[data.g == "c"].iloc[:, end] == 1).all()
    assert_same_numbers(fit.predict_interval(others), rest.predict_interval(), 1e-6)
    effects = (each.marginal_effects(variables="x").estimate for each in (fit, rest))
    assert_allclose(next(effects) * len(data), next(effects) * len(others), rtol=1e-6)
    assert_allclose(fit.anova().loc["x"], rest.anova().loc["x"], rtol=1e-6)
    assert_allclose(
        fit.proportional_odds_test().loc["x"], rest.proportional_odds_test().loc["x"], 1e-6
    )
    if link == "logit":
        bounds = fit.conf_int(method="profile").drop("g[T.c]")
        assert_allclose(bounds, rest.conf_int(method="profile"), rtol=1e-5)


@quietly
def test_a_gap_between_outcomes_leaves_a_logit_on_each_side(data):
    data["rank"] = data.y + 2 * (data.h == "v")
    with warns("Separation"):
        fit = irls.ordinal("rank ~ h + x", data)
    logit = irls.logit("y ~ h + x", data)
    assert fit.params["h[T.v]"] == fit.params["1|2"] == fit.params["2|3"] == np.inf
    assert_allclose(fit.params[["0|1", "x"]], logit.params[["Intercept", "x"]] * [-1, 1], 1e-7)
    assert_allclose(fit.bse[["0|1", "x"]], logit.bse[["Intercept", "x"]], 1e-7)
    assert_allclose(fit.predict()[[1, 3]].sum(axis=1), logit.predict(), 1e-7)
    assert_allclose(fit.anova().loc["x"], logit.anova().loc["x"], 1e-6)
    assert_allclose(*(each.conf_int(method="profile").loc["x"] for each in (fit, logit)), 1e-5)


@both_models
def test_complete_separation_is_refused_and_ridge_fits_it(model):
    data = {"x": np.arange(12.0), "y": np.arange(12) // 4}
    with pytest.raises(irls.SeparationError, match="ridge=") as caught:
        model("y ~ x", data)
    assert "firth" not in str(caught.value)
    assert model("y ~ x", data, ridge=0.1).predict(which="class").tolist() == [*data["y"]]


@quietly
@both_models
@settings(max_examples=8)
@given(seed=seeds)
@example(seed=3)
@example(seed=11)
def test_small_tables_have_the_infinite_coefficients_of_a_linear_programme(model, seed):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(10) % 3)
    data = pd.DataFrame({"y": y, "g": np.arange(10) % 3, "x": rng.integers(0, 3, 10) + y})
    x = np.column_stack([np.ones(10), data.g == 1, data.g == 2, data.x])
    if model is irls.multinomial:
        unit = np.eye(3)[:, 1:]
        signed = [
            np.kron(unit[k] - unit[j], r) for r, k in zip(x, y, strict=True) for j in range(3)
        ]
    else:
        signed = [
            np.r_[r[1:], -np.eye(2)[j]] * (1 if k > j else -1)
            for r, k in zip(x, y, strict=True)
            for j in range(2)
        ]
    try:
        fit = model("y ~ C(g) + x", data)
    except irls.SeparationError:
        assert model("y ~ C(g) + x", data, ridge=1e-6).llf > -0.05
        return
    assert_signs(fit, np.array(signed))
    assert_allclose(fit.predict(), model("y ~ C(g) + x", data, ridge=1e-8).predict(), atol=1e-3)


@both_models
def test_a_level_of_one_cluster_has_no_clustered_error(model):
    data = graded().assign(cl=lambda d: d.cl.mask(d.g == "c", 99))
    with warns(r"g\[T.c\]"):
        fit = model("grade ~ g + x", data, cluster="cl")
    assert (fit.bse.isna().to_numpy() == (fit.tidy().term == "g[T.c]")).all()
    errors = fit.predict_interval({"g": ["a", "c"], "x": 0}).std_error
    assert errors.isna().tolist() == [False] * 3 + [True] * 3
    others = data[data.g != "c"]
    assert fit.marginal_effects(variables="x", data=others).std_error.notna().all()


@quietly
def test_brant_says_where_a_binary_fit_is_separated(lacking):
    fit = irls.ordinal("grade ~ g + x", lacking)
    with warns("NaN for Overall.*g"):
        assert fit.proportional_odds_test().statistic.isna().tolist() == [True, True, False]
    split = with_ranks(lacking, np.where(lacking.x > 1, 2, lacking.y))
    with refuses(r"at medium\|high the terms predict every row"):
        irls.ordinal("grade ~ x", split).proportional_odds_test()
