"""Ratios for a chosen change, and in subgroups with their interaction's test."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import irls
from tests.support import refuses, table_rows

FIGURES = ["odds_ratio", "conf_low", "conf_high"]


@pytest.mark.parametrize("change", [10, -2.5, "sd", {"x": 10}, (3, 13)])
def test_a_change_is_a_change_of_units(data, change):
    unit = data.x.std() if change == "sd" else -2.5 if change == -2.5 else 10
    rescaled = irls.logit("y ~ x + g", data.assign(x=data.x / unit)).odds_ratios()
    found = irls.logit("y ~ x + g", data).odds_ratios(variables="x", change=change)
    assert_allclose(found[FIGURES], rescaled[FIGURES].tail(1), rtol=1e-7)
    assert table_rows(irls.table(found, labels={"x": "Dose"}))[0][0].startswith("Dose: ")


def test_an_amount_leaves_factors_alone(data):
    terms = irls.logit("y ~ x + g", data).odds_ratios(change=10)["term"]
    assert sorted(terms) == ["g: b vs a", "g: c vs a", "x: +10"]


def test_a_change_along_a_curve_needs_a_start(data):
    fit = irls.logit("y ~ x + I(x**2) + g", data)
    found = fit.odds_ratios(variables="x", change=2, reference=1)
    assert_allclose(found["odds_ratio"], np.exp(2 * fit.params.x + 8 * fit.params["I(x ** 2)"]))
    for options, words in [
        ({"variables": "x", "change": 2}, "where it starts"),
        ({"variables": "g", "change": 2}, "cannot change by an amount"),
        ({"variables": "x", "change": 0}, "other than 0"),
        ({"variables": "x", "change": 2, "at": {"x": [1, 2]}}, "Leave one out"),
        ({"variables": "x", "change": (1, 2), "reference": 0}, "Leave reference= out"),
    ]:
        with refuses(words):
            fit.odds_ratios(**options)


def test_subgroups_have_woolfs_test_and_the_counts_of_both_arms(data):
    frame = irls.logit("y ~ h * g", data).odds_ratios(variables="h", by="g")
    cells = pd.crosstab([data.g, data.h], data.y).to_numpy().reshape(3, 4)
    logs, weights = np.log(cells) @ [1, -1, -1, 1], 1 / (1 / cells).sum(axis=1)
    p_value = scipy.stats.chi2.sf(weights @ (logs - np.average(logs, weights=weights)) ** 2, 2)
    assert_allclose(frame["p_interaction"], p_value, rtol=1e-6)

    ax = irls.plot_estimates(frame)
    ax.figure.canvas.draw()
    texts = [text.get_text() for text in ax.texts]
    bounds = np.exp(logs[:, None] + np.outer(weights**-0.5, [0, -1.959964, 1.959964]))
    assert texts[:3] == ["{:.2f} ({:.2f}–{:.2f})".format(*row) for row in bounds]
    assert texts[4:7] == [f"{d}/{c + d} vs {b}/{a + b}" for a, b, c, d in cells]
    assert texts[8:11] == [f"{p_value:.3f}", "", ""]
    assert max(text.get_window_extent().x1 for text in ax.texts) <= ax.figure.bbox.x1
    plt.close(ax.figure)


def test_strata_along_a_line_make_one_restriction(data):
    fit = irls.logit("y ~ h * x", data)
    frame = fit.odds_ratios(variables="h", by="x")
    assert len(frame) == 5
    assert_allclose(frame["p_interaction"], fit.pvalues.iloc[-1])


def test_there_is_no_test_without_an_interaction(data):
    with pytest.warns(irls.IrlsWarning, match="no interaction"):
        frame = irls.logit("y ~ h + g", data).odds_ratios(variables="h", by="g")
    assert frame["p_interaction"].isna().all()
