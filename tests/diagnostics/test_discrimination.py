"""The ROC curve and the confusion matrix, against pROC and identities."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irls
from tests.reference.compare import against_r, arguments, assert_attributes, assert_close, fit


@against_r("roc")
def test_auc_and_delong_interval(case, r):
    assert_attributes(fit(case.model).roc(**arguments(case)), r)


@against_r("auc")
def test_weighted_auc(case, r):
    assert_attributes(fit(case.model).roc(), r)


@against_r("confusion_matrix")
def test_confusion_matrix(case, r):
    assert_close(fit(case.model).confusion_matrix(**arguments(case)), r["counts"], "counts")


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ g + h", "y ~ w + h", "y ~ 1"])
def test_auc_is_mann_whitneys_statistic_and_the_area_under_the_curve(data, formula):
    fit = irls.logit(formula, data)
    p, roc = fit.predict().round(12), fit.roc()
    events, others = p[data.y == 1], p[data.y == 0]
    expected = stats.mannwhitneyu(events, others).statistic / (len(events) * len(others))
    assert roc.auc == pytest.approx(expected, rel=1e-12)
    threshold, x, y = roc.curve.to_numpy().T
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(expected, rel=1e-12)
    assert len(threshold) == p.nunique() + 1
    np.testing.assert_allclose(y, [(events >= t - 1e-11).mean() for t in threshold])
    np.testing.assert_allclose(x, [(others >= t - 1e-11).mean() for t in threshold])


def test_ranks_survive_probabilities_that_round_to_one(data):
    new = {"x": [100, 200, 300, 400], "y": [0, 0, 1, 1]}
    assert irls.logit("y ~ x", data).roc(new).auc == 1


def test_dask_sums_a_confusion_matrix_and_refuses_to_sort(data):
    dd = pytest.importorskip("dask.dataframe")
    fit = irls.logit("y ~ x + g", dd.from_pandas(data, npartitions=3))
    np.testing.assert_array_equal(
        fit.confusion_matrix(), pd.crosstab(data.y, fit.predict(data) >= 0.5)
    )
    with pytest.raises(irls.IrlsError, match="all the rows at once"):
        fit.roc()


def test_swapping_the_event_turns_the_confusion_matrix_around(data):
    usual, swapped = (irls.logit("y ~ x", data, event=e).confusion_matrix() for e in (1, 0))
    pd.testing.assert_frame_equal(swapped, usual.iloc[::-1, ::-1])
