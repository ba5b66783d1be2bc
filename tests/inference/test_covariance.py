"""Dispersions and degrees of freedom."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

import irls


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


def test_the_fewest_clusters_set_the_degrees_of_freedom(data):
    fit = irls.logit("y ~ x + z", data, cluster=["cl", data.index % 12])
    assert_allclose(fit.pvalues, 2 * scipy.stats.t.sf(fit.tvalues.abs(), 11))
    effects = fit.marginal_effects()
    assert_allclose(effects["p_value"], 2 * scipy.stats.t.sf(effects["statistic"].abs(), 11))
    assert fit.llr_pvalue == pytest.approx(scipy.stats.f.sf(fit.llr / 2, 2, 11))


def test_a_perfect_fit_prints():
    fit = irls.glm("y ~ x", {"x": [0, 1, 2, 3], "y": [0, 2, 4, 6]}, "gaussian")
    assert fit.llr_pvalue < 1e-20 and fit.anova()["p_value"].item() < 1e-20
    assert "Dispersion" in str(fit.summary())
