"""Constant, collinear and far columns in a lasso, against scikit-learn and identities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import irls
from tests.fitting.path.optimality import draw

FAMILIES = ["binomial", "poisson", "gaussian", "multinomial"]


def scikit_learns(columns, y, penalty, **options):
    return Lasso(penalty, tol=1e-14, max_iter=10**6, **options).fit(columns, y).coef_


def test_a_column_of_ones_is_penalised_like_any_other():
    data = draw(0, "gaussian", 80).assign(one=1.0, zero=0.0)
    net = irls.elastic_net("y ~ 0 + one + zero + a", data, "gaussian", penalty=2, standardize=False)
    expected = scikit_learns(data[["one", "zero", "a"]], data["y"], 2, fit_intercept=False)
    assert_allclose(net.params, expected, rtol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_standardised_constant_has_no_penalty_and_is_the_intercept(family):
    data = draw(1, family, 80).assign(one=1.0)
    net = irls.elastic_net("y ~ 0 + one + a + constant", data, family, penalty=0.01)
    expected = irls.elastic_net("y ~ a + constant", data, family, penalty=0.01)
    assert_allclose(net.params, expected.params, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_column_share_its_effect_equally(family, seed):
    data = draw(4, family, 300).assign(on=lambda d: 1 * d["flag"], off=lambda d: 1 - d["on"])
    single = irls.elastic_net("y ~ a + on", data, family, penalty=0.001).path
    shuffled = data.sample(frac=1, random_state=seed)
    path = irls.elastic_net("y ~ a + twin + on + off", shuffled, family, penalty=0.001).path

    def of(path, term):
        return path.loc[:, path.columns.get_level_values(-1) == term].to_numpy()

    for term, source, share in ("a", "a", 2), ("twin", "a", 4), ("on", "on", 2), ("off", "on", -2):
        assert_allclose(share * of(path, term), of(single, source), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_any_tie_is_broken_as_by_a_vanishing_ridge(family):
    """A mean of two columns costs as much as they do, and twelve levels have no one median."""
    data = draw(4, family, 300).assign(b=lambda d: d["b"] / 1e4, mean=lambda d: (d.a + d.b) / 2)
    data["y"] = data["y"] / 50 if family == "gaussian" else data["y"]
    fits = [
        irls.elastic_net(
            "y ~ a + b + mean + many", data, family, penalty=1e-3, l1_ratio=ratio, standardize=False
        )
        for ratio in (1, 1 - 1e-4)
    ]
    assert_allclose(fits[0].params, fits[1].params, atol=2e-3)


@pytest.mark.parametrize("size", [99_999_999, 1e12])
def test_columns_that_share_a_far_value_are_no_copies(size):
    data = draw(4, "binomial", 200).assign(b=lambda d: d["a"] + d["flag"] - 0.5)
    far = data.copy()
    far.loc[0, ["a", "b", "y"]] = size, size, 1
    fits = [
        irls.elastic_net("y ~ a + b", rows, penalty=0.1 / len(rows), standardize=False)
        for rows in (far, data.drop(0))
    ]
    assert_allclose(fits[0].params, fits[1].params, rtol=1e-6)


def test_a_far_value_in_least_squares_holds_its_slope_near_zero():
    data = draw(4, "gaussian", 200).assign(on=lambda d: 1 * d["flag"])
    data.loc[0, "a"] = 1e10
    net = irls.elastic_net("y ~ a + on", data, "gaussian", penalty=0.1, standardize=False)
    expected = scikit_learns(data[["on"]][1:], data["y"][1:], 0.1 * 200 / 199)
    assert_allclose(net.params["on"], expected[0], rtol=1e-6)


def test_a_fold_without_the_far_row_fits_its_column():
    """Each fold's own fit, made apart, has the same held-out deviance."""
    data = draw(4, "binomial", 200).assign(fold=np.arange(200) % 2)
    data.loc[0, ["a", "y"]] = 1e10, 1
    cv = irls.elastic_net("y ~ a + flag + few", data, folds="fold").cv
    losses = []
    for fold, held in data.groupby("fold"):
        others = data[data["fold"] != fold]
        p = irls.elastic_net("y ~ a + flag + few", others, penalty=cv.index[10]).predict(held)
        losses.append(-2 * np.log(np.where(held["y"], p, 1 - p)).mean())
    assert cv["deviance"].iloc[10] == pytest.approx(np.mean(losses), rel=1e-5)


def test_a_far_value_in_one_level_leaves_the_others_their_slopes():
    data = draw(4, "binomial", 600)
    row = data.index[(data["many"] == "A") & (data["y"] == 1)][0]
    far, farther = (
        irls.elastic_net(
            "y ~ a:many", data.assign(a=data["a"].mask(data.index == row, size)), penalty=0.01
        )
        for size in (1e7, 1e12)
    )
    assert len(far.selected) > 6
    assert_allclose(farther.params, far.params, atol=1e-5)


def test_breaking_a_tie_among_outcomes_keeps_the_far_rows_fit():
    """Four outcomes have no one median, and the far rows' odds rest on slopes of about 1e-10."""
    data = draw(4, "gaussian", 200).assign(y=lambda d: d["y"].rank().astype(int) % 201 // 51)
    far = [*data.index[data["y"] == 3][:3], data.index[data["y"] == 2][0]]
    data.loc[far, "a"] = 1e10
    net = irls.elastic_net("y ~ a", data, "multinomial", penalty=1e-3, standardize=False)
    assert_allclose(net.predict(data.loc[far[:1]]), [[0, 0, 1 / 4, 3 / 4]], atol=1e-4)
