"""Precision, recall and net benefit, against scikit-learn and the definition."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import metrics

import irls
from irls.report.plots import canvas
from tests.conftest import simulate
from tests.support import labelled_line, legend_of, refuses

FIT = irls.logit("y ~ x", simulate(), weights="pos")
ROWS = st.tuples(st.integers(0, 1), st.integers(-3, 3), st.floats(0.1, 9))


@given(st.lists(ROWS, max_size=30), st.booleans())
def test_held_out_rows_with_ties_and_weights(rows, weighted):
    test = pd.DataFrame([(0, 1, 1.5), (1, 0, 0.5), *rows], columns=["y", "x", "pos"])
    p, w = FIT.predict(test).round(12), test.pos if weighted else np.ones(len(test))
    found = FIT.precision_recall(test, weights=weighted)
    precision, recall, thresholds = metrics.precision_recall_curve(test.y, p, sample_weight=w)
    assert_allclose(found.curve[::-1].T, [thresholds, recall[:-1], precision[:-1]])
    assert_allclose(
        found.average_precision, metrics.average_precision_score(test.y, p, sample_weight=w)
    )
    assert_allclose(found.prevalence, np.average(test.y, weights=w))
    for t, *benefits in FIT.net_benefit(test, weights=weighted).to_numpy()[::7]:
        gain = test.y - (1 - test.y) * t / (1 - t)
        expected = [np.average(gain * treated, weights=w) for treated in (p >= t, 1, 0)]
        assert_allclose(benefits, expected, atol=1e-12)


def test_a_risk_at_the_threshold_is_treated():
    fit = irls.logit("y ~ 0 + offset(x)", {"y": [1, 1, 0, 0], "x": [0, 0, 0, -1]})
    assert fit.net_benefit(thresholds=0.5)["model"].item() == 0.25


def test_models_share_a_decision_curves_references(data):
    ax = irls.logit("y ~ z", data).plot_net_benefit(label="z", ax=FIT.plot_net_benefit())
    remark = "300 rows used, 0 left out; weighted by pos"
    # The weights change the prevalence, and so the benefit of treating all.
    assert legend_of(ax) == ["Treat all", "Treat none", f"y\n{remark}", "Treat all, z", "z"]
    assert ax.get_ylim()[0] > -0.2 and remark in repr(FIT.net_benefit())


@pytest.mark.parametrize("thresholds", [[], [0.1, 1], 10, "high", [np.nan]])
def test_thresholds_must_be_risks(thresholds):
    with refuses("thresholds"):
        FIT.net_benefit(thresholds=thresholds)


def test_precision_needs_both_outcomes(data):
    with refuses("A precision-recall curve needs both outcomes, but y is 0"):
        FIT.precision_recall(data[data.y == 0])


def test_the_decision_curves_take_the_first_styles_in_turn(data):
    ax = FIT.plot_net_benefit(label="a")
    FIT.plot_net_benefit(data[data["z"] < 0], label="b", ax=ax)
    FIT.plot_net_benefit(label="c", ax=ax)
    lines = [labelled_line(ax, label) for label in "abc"]
    assert [line.get_color() for line in lines] == [*canvas.PALETTE[:3]]
    assert lines[0].get_linestyle() == "-"
