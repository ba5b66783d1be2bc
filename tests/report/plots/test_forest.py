"""The plot of the coefficients."""

import numpy as np
import pytest

import irls
from tests.support import refuses


@pytest.mark.parametrize(("link", "scale"), [("logit", np.exp), ("probit", np.asarray)])
def test_coefficients(data, link, scale):
    fit = irls.glm("y ~ x + z + g", data, "binomial", link)
    ax = fit.plot_coefficients(terms=["x", "z"])
    assert [text.get_text() for text in ax.get_yticklabels()] == ["x", "z"]
    np.testing.assert_allclose(ax.lines[1].get_xdata(), scale(fit.params[["x", "z"]]))
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends, scale(fit.conf_int().loc[["x", "z"]]))


def test_coefficients_that_cannot_be_drawn_say_why(data):
    data.loc[data.index[data.y == 0][:15], "g"] = "none"
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ I(x / 1e6) + g", data)
    ax = fit.plot_coefficients(method="profile")
    ax.figure.draw_without_rendering()
    labels = [text.get_text() for text in ax.get_yticklabels()]
    assert labels[0] == "g[a] (reference)"
    assert labels[3] == "g[T.none] (no finite estimate)"
    assert labels[4].endswith("(off the scale)")


def test_too_many_coefficients_to_plot(data):
    fit = irls.glm("x ~ C(site)", data.assign(site=np.arange(300) % 110), "gaussian")
    with refuses(r"up to 100 coefficients, not 109. Choose some with terms="):
        fit.plot_coefficients()
