"""The forest plot of a frame of estimates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from irls.report.provenance import Provenance
from tests.support import refuses


def drawn(ax):
    """The labels, the place of the line of no effect, and the points."""
    ax.figure.draw_without_rendering()
    guides = [line.get_xdata()[0] for line in ax.lines if line.get_linestyle() == "--"]
    points = next(line for line in ax.lines if line.get_marker() == "s").get_xdata()
    return [text.get_text() for text in ax.get_yticklabels()], guides, points


def frame(estimate, spread, **labels):
    """Ratios if `spread` is a factor, as the estimates' methods give them."""
    low, high = spread(np.array(estimate))
    figures = {"std_error": 0.1, "statistic": 1.0, "p_value": 0.001}
    return pd.DataFrame(labels | {"estimate": estimate} | figures).assign(
        conf_low=low, conf_high=high
    )


@pytest.mark.parametrize("keeps_attrs", [True, False])
@pytest.mark.parametrize(
    ("null", "spread", "labels", "first"),
    [
        (1, lambda e: (e / 1.3, e * 1.3), {"variable": "g", "contrast": ["b", "c"]}, "g: c"),
        (0, lambda e: (e - 0.1, e + 0.1), {"hypothesis": ["b1 - b0", "b2 - b0"]}, "b2 - b0"),
        (None, lambda e: (e / 1.3, e * 1.3), {"g": ["a", "b"], "z": 1 / 3}, "g = b, z = 0.3333"),
    ],
)
def test_each_kind_after_sorting(null, spread, labels, first, keeps_attrs):
    rows = frame([0.2, 0.4], spread, **labels)
    if keeps_attrs:
        Provenance({}, [], "things", null, 0.1).attach(rows)
    ax = irls.plot_estimates(rows.sort_values("estimate", ascending=False))
    names, guides, points = drawn(ax)
    assert (names[0], guides, list(points)) == (first, [null] * (null is not None), [0.4, 0.2])
    assert ax.get_xscale() == ("log" if null == 1 else "linear")
    assert ("90% CI" in ax.get_xlabel()) == keeps_attrs and "95" not in ax.get_xlabel()


def test_coefficients_and_their_ratios(fit):
    names, guides, points = drawn(irls.plot_estimates(fit.tidy(method="profile")))
    assert (names, guides) == (list(fit.params.index), [0])
    assert_allclose(points, fit.params)
    names, guides, points = drawn(irls.plot_estimates(fit.odds_ratios().assign(h="u")))
    assert (names[1], guides) == ("g[T.b]", [1])
    assert_allclose(points, np.exp(fit.params[1:]))


def test_rows_that_cannot_be_drawn_say_so(limit_fit):
    assert "g[T.none] (estimate -inf)" in drawn(irls.plot_estimates(limit_fit.tidy()))[0]
    assert "g[T.none] (estimate 0)" in drawn(irls.plot_estimates(limit_fit.odds_ratios()))[0]
    rows = frame([np.nan, 2.0], lambda e: (np.nan, np.nan), term=["a", "b"])
    assert drawn(irls.plot_estimates(rows))[0] == ["a (no estimate)", "b (no interval)"]


def test_refusals(fit):
    ratios = frame([2.0], lambda e: (e / 2, e * 2), term="r")
    for given, message in [
        (fit, "takes a frame"),
        (fit.tidy()[:0], "not 0"),
        (fit.glance(), "lacks the columns 'estimate'"),
        (pd.concat([fit.tidy(), ratios]), "mixes ratios and differences"),
    ]:
        with refuses(message):
            irls.plot_estimates(given)
