"""Ridge fits, against R and exact arithmetic."""

import mpmath
import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

import irls
from tests.reference.compare import against_r, assert_table, fit
from tests.support import design_of


@against_r("ridge")
def test_ridge(case, r):
    assert_table(fit(case.model).params.to_frame("estimate"), r)


@pytest.mark.parametrize("n_rows", [300, 30])
def test_a_ridge_counts_the_trace_of_its_hat_matrix(data, n_rows, tmp_path):
    noise = np.random.default_rng(0).normal(size=(n_rows, 40))
    rows = {"y": data.pos[:n_rows].to_numpy()} | {f"v{j}": noise[:, j] for j in range(40)}
    fit = irls.glm("y ~ .", rows, "gaussian", ridge=25)
    x = np.column_stack([np.ones(n_rows), noise])
    df = n_rows - np.trace(x @ np.linalg.solve(x.T @ x + np.diag([0] + [25] * 40), x.T))
    assert fit.scale == pytest.approx((fit.resid_response**2).sum() / df)
    fit.save(tmp_path / "m.json")
    margin = irls.load(tmp_path / "m.json").conf_int()["conf_high"] - fit.params
    assert_allclose(margin, scipy.stats.t.ppf(0.975, df) * fit.bse)


def test_a_tiny_ridge_on_nearly_equal_columns(data):
    data["near"] = data["x"] + 1e-7 * data["z"]
    fit = irls.glm("pos ~ x + near", data, "gaussian", ridge=1e-12)
    with mpmath.workdps(60):
        x = mpmath.matrix(design_of(data, "x", "near").tolist())
        stiffened = x.T * x + mpmath.diag([0, 1e-12, 1e-12])
        exact = mpmath.lu_solve(stiffened, x.T * mpmath.matrix(data["pos"].tolist()))
    assert_allclose(fit.params, [float(value) for value in exact], rtol=1e-7)
