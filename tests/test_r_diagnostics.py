"""Diagnostics against R's stats, car and pROC."""

import pytest

from tests.reference.compare import (
    against_r,
    arguments,
    assert_attributes,
    assert_close,
    assert_table,
    fit,
    rows,
)


@against_r("influence")
def test_influence(case, r):
    assert_table(fit(case.model).influence().loc[rows(r)], r)


@against_r("dfbetas")
def test_dfbetas(case, r):
    assert_table(fit(case.model).dfbetas().loc[rows(r)], r)


@against_r("vif")
def test_vif(case, r):
    assert_table(fit(case.model).vif(), r)


@against_r("roc")
def test_auc_and_delong_interval(case, r):
    assert_attributes(fit(case.model).roc(**arguments(case)), r)


@against_r("auc")
def test_weighted_auc(case, r):
    assert_attributes(fit(case.model).roc(), r)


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


@against_r("confusion_matrix")
def test_confusion_matrix(case, r):
    assert_close(fit(case.model).confusion_matrix(**arguments(case)), r["counts"], "counts")
