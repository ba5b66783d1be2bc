"""The plots of the cost, calibration and binned residuals."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import irls


def test_cost(fit):
    np.testing.assert_array_equal(
        fit.plot_cost().lines[0].get_xydata(), [*enumerate(fit.cost_trace)]
    )


def test_calibration_and_residuals_are_means_in_deciles(fit, data):
    p = fit.predict()
    bins = data.assign(p=p, residual=data.y - p, v=p * (1 - p)).groupby(
        pd.qcut(p, 10, labels=False)
    )
    means = bins[["p", "y", "residual", "v"]].mean()
    np.testing.assert_allclose(fit.plot_calibration().lines[0].get_xydata(), means[["p", "y"]])
    ax = fit.plot_residuals(bins=10)
    points = np.concatenate([drawn.get_xydata() for drawn in ax.lines[:-1]])
    np.testing.assert_allclose(points[points[:, 0].argsort()], means[["p", "residual"]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(2 * np.sqrt(means.v / bins.size()).max())


def test_a_residual_plot_with_one_bin_and_sampling_weights(data):
    fit, w = irls.logit("y ~ 1", data, weights="w", cov_type="HC0"), data["w"]
    p = np.average(data["y"], weights=w)
    margin = 2 * np.sqrt(p * (1 - p) * (w @ w)) / w.sum()
    (band,) = fit.plot_residuals(ax=Figure().subplots()).collections
    assert_allclose(band.get_segments(), [[[p, -margin], [p, margin]]], rtol=1e-9)
