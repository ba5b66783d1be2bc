"""The plot of the predicted mean against one variable."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import irls
from tests.support import labelled_line, legend_of, refuses


def test_effect_of_a_number_by_a_factor(data):
    fit = irls.glm("count ~ x * g + z + offset(log(pos))", data, "poisson", cov_type="nonrobust")
    ax = fit.plot_effect("x", by="g", at={"pos": 1, "x": [-1, 1]})
    assert legend_of(ax) == ["a", "b", "c"]
    x, mean = labelled_line(ax, "b").get_data()
    expected = fit.predict_interval(pd.DataFrame({"x": x, "g": "b", "z": data.z.mean(), "pos": 1}))
    assert (x[0], x[-1]) == (-1, 1)
    np.testing.assert_allclose(mean, expected.estimate)
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(expected.conf_high.max())


def test_effect_of_a_factor(data):
    ax = irls.logit("y ~ C(w)", data).plot_effect("w")
    assert [text.get_text() for text in ax.get_xticklabels()] == ["1", "2", "3", "4"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), data.groupby("w").y.mean())


def test_effect_leaves_a_gap_at_a_jump(data):
    fit = irls.logit("y ~ x + I(x > 0)", data.assign(y=data.y * (data.index % 2 | (data.x > 0))))
    x, p = fit.plot_effect("x").lines[0].get_data()
    assert x[np.isnan(p)] == pytest.approx([0], abs=0.02)


def test_an_effect_plot_by_a_number(data):
    ax = irls.logit("y ~ x + z", data).plot_effect("x", by="z", ax=Figure().subplots())
    expected = data["z"].mean() + data["z"].std(ddof=0) * np.array([-1, 0, 1])
    assert ax.get_legend_handles_labels()[1] == [f"{value:.4g}" for value in expected]


def test_an_own_function_that_fails_on_a_plots_grid(data):
    def own(values):
        if (values <= 0).any():
            raise ValueError("doses are positive")
        return np.log(values)

    fit = irls.logit("y ~ own(pos)", data, env={"own": own})
    with refuses(r"Cannot use own\(pos\): ValueError: doses are positive"):
        fit.plot_effect("pos", at={"pos": [-1, 2]})


def test_a_band_is_drawn_whole_or_not_at_all(data):
    fit = irls.glm("z ~ x | cl", data, "gaussian", cluster="cl")
    with pytest.warns(irls.IrlsWarning, match="NaN for 1 estimate"):
        assert fit.margins(at={"x": [0, 20]})["std_error"].isna().tolist() == [True, False]
    with pytest.warns(irls.IrlsWarning, match="no band.*reference=") as caught:
        ax = fit.plot_effect("x", at={"x": [-20, 20]})
    assert len(caught) == 1 and not any(len(p.vertices) for p in ax.collections[0].get_paths())


@pytest.mark.parametrize(
    ("formula", "family", "link", "label"),
    [
        ("z ~ x | cl", "gaussian", None, "E(z)"),
        ("y ~ x", "binomial", "probit", "P(y = 1) on the probit scale"),
    ],
)
def test_a_link_without_ratios_has_differences_from_a_reference(data, formula, family, link, label):
    fit = irls.glm(formula, data, family, link=link, cluster="cl")
    ax = fit.plot_effect("x", at={"x": [1, 3]}, reference=1)
    x, difference = ax.lines[0].get_data()
    np.testing.assert_allclose(difference, fit.params["x"] * (x - 1), atol=1e-14)
    band = ax.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 3, 1]), 2 * fit.conf_int().loc["x"])
    assert band[:, 0].min() == 1
    assert ax.get_yscale() == "linear"
    assert ax.get_ylabel().replace("\n", " ") == f"Difference in {label} against x = 1"
