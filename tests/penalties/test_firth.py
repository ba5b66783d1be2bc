"""Firth's fits and their intervals, against R's logistf and the definition."""

import numpy as np
import pandas as pd
import scipy
from hypothesis import given, settings
from numpy.testing import assert_allclose

import irls
from tests.reference.compare import against_r, assert_close, assert_table, coefficients, fit
from tests.support import design_of, seeds, warns


@against_r("firth")
def test_firth(case, r):
    result = fit(case.model)
    assert_table(coefficients(result), r["coefficients"])
    if "trials" not in case.model.options:  # logistf has no binomial coefficient
        assert_close(result.llf, r["llf"], "llf")


@settings(max_examples=60)
@given(seeds)
def test_firth_on_few_rows_with_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, 20)
    y = np.r_[0, 1, (rng.logistic(size=20) < 1.5 * x)[2:]]
    fit = irls.logit("y ~ x", {"x": x, "y": y}, firth=True)
    grid = np.mgrid[-3:3:61j, -1:8:181j].reshape(2, -1)
    eta = grid[0][:, None] + grid[1][:, None] * x
    w = np.exp(-np.logaddexp(0, eta) - np.logaddexp(0, -eta))
    determinant = w.sum(axis=1) * (w @ x**2) - (w @ x) ** 2
    losses = (np.logaddexp(0, eta) - y * eta).sum(axis=1) - np.log(determinant) / 2
    assert fit.cost_trace[-1] * 20 <= losses.min() + 1e-9
    assert np.isfinite(fit.conf_int()).all(axis=None)


def test_a_firth_refit_starts_again_from_zero():
    rows = pd.DataFrame(
        {"y": [0, 1, 1, 0, 1, 0, 0], "x": [1000, 1, 0, 3, 4, -1, 1], "z": [2, 0, 1, 3, 2, 3, 3]}
    )
    fit = irls.logit("y ~ x * z", rows, firth=True)
    x = design_of(rows.assign(both=rows["x"] * rows["z"]), "x", "z", "both")

    def loss(beta):
        eta = x @ beta
        up, down = np.logaddexp(0, eta), np.logaddexp(0, -eta)
        root = np.linalg.qr(x * np.exp(-(up + down) / 2)[:, None], "r").diagonal()
        return up.sum() - rows["y"].to_numpy() @ eta - np.log(np.abs(root) + 1e-300).sum()

    def least(column, value):
        # The far row's η replaces one coefficient, which keeps the search well scaled.
        free = np.delete(x[0], column)
        solved = int(np.argmax(free))

        def held(point):
            others = np.insert(point[1:], solved, 0)
            others[solved] = (point[0] - value * x[0, column] - free @ others) / free[solved]
            return loss(np.insert(others, column, value))

        starts = [0, 0, 0], [-1, 15, -7]  # the loss has two minima
        return min(scipy.optimize.minimize(held, start).fun for start in starts)

    for column, bounds in enumerate(fit.conf_int().to_numpy()):
        rises = [least(column, bound) - loss(fit.params.to_numpy()) for bound in bounds]
        assert_allclose(rises, scipy.stats.chi2.ppf(0.95, 1) / 2, rtol=1e-5)


def test_a_firth_bound_beyond_the_solver():
    fit = irls.logit("y ~ x", {"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]}, firth=True)
    with warns("A profile bound of .* is NaN"):
        assert np.isnan(fit.conf_int(alpha=1e-100).loc["x", "conf_high"])
