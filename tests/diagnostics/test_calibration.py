"""Calibration and the Hosmer-Lemeshow test, against R and in degenerate cases."""

import math

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.reference.compare import against_r, arguments, assert_attributes, assert_close, fit
from tests.support import refuses, warns


@against_r("calibration")
def test_calibration(case, r):
    calibration = fit(case.model).calibration(**arguments(case))
    assert_close(calibration.slope, r["slope"], "slope")
    assert_close(calibration.brier, r["brier"], "brier")
    # On a logit's own rows the intercept is zero, which has no relative error.
    assert calibration.intercept == pytest.approx(r["intercept"], rel=1e-6, abs=1e-8)


@against_r("hosmer_lemeshow")
def test_hosmer_lemeshow(case, r):
    assert_attributes(fit(case.model).hosmer_lemeshow(**arguments(case)), r)


def test_calibration_table_has_a_bin_for_each_of_few_values(data):
    table = irls.logit("y ~ h", data).calibration().table
    expected = data.groupby("h").y.agg(["mean", "sum", "size"]).sort_values("mean")
    np.testing.assert_allclose(table[["predicted", "events", "total"]], expected)
    for row in table.itertuples():
        wilson = stats.binomtest(int(row.events), int(row.total)).proportion_ci(method="wilson")
        assert (row.conf_low, row.conf_high) == pytest.approx(wilson)


def test_an_impossible_outcome_has_no_calibration_slope(data, limit_fit):
    with pytest.warns(irls.IrlsWarning, match="exactly 0"):
        assert np.isnan(limit_fit.calibration(data.assign(y=1 - data.y)).slope)


def test_calibration_with_one_outcome(data):
    fit, events = irls.logit("y ~ x", data), data[data["y"] == 1]
    with warns("need both outcomes. Add rows"):
        found = fit.calibration(events)
    assert np.isnan([found.slope, found.intercept]).all()
    assert found.brier == pytest.approx(((1 - fit.predict(events)) ** 2).mean(), rel=1e-12)


def test_calibration_of_one_prediction(data):
    found = irls.logit("y ~ 1", data).calibration({"y": [0, 0, 0, 1]})
    shift = math.log(1 / 3) - scipy.special.logit(data["y"].mean())
    assert_allclose([found.slope, found.intercept], [np.nan, shift], rtol=1e-10)
    assert f"slope = nan, intercept = {shift:.4f}" in repr(found)


def test_calibration_of_absurd_predictions(logit_fit):
    new = {"y": [0, 1, 0, 1, 1, 0], "g": ["a"] * 6, "x": [1e30, -1e20, 0, 1, 2, 3]}
    with refuses("did not converge. Look for rows with extreme predictions"):
        logit_fit.calibration(new)
