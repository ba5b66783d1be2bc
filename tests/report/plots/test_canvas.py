"""What all plots share: the axes, colours, literal text and the legend."""

import io
import itertools
import sys

import matplotlib
import matplotlib.pyplot as plt
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import irls
from tests.conftest import simulate
from tests.support import labelled_line, legend_of

ODD = "<b>5% & $x_1$|"
PLOTS = {
    "plot_boundary": (),
    "plot_cost": (),
    "plot_coefficients": (),
    "plot_effect": ("x", "g"),
    "plot_roc": (),
    "plot_precision_recall": (),
    "plot_net_benefit": (),
    "plot_calibration": (),
    "plot_residuals": (),
}
every_plot = pytest.mark.parametrize("name", PLOTS)


def assert_apart(texts):
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@every_plot
def test_draws_on_the_given_axes_and_nothing_else(fit, name):
    ax, before = Figure().subplots(), dict(matplotlib.rcParams)
    assert getattr(fit, name)(*PLOTS[name], ax=ax) is ax
    assert ax.lines
    assert ax.get_xlabel()
    assert not plt.get_fignums()
    assert dict(matplotlib.rcParams) == before


@every_plot
def test_nothing_is_dark_on_a_dark_style(fit, name):
    with plt.style.context("dark_background"):
        ax = getattr(fit, name)(*PLOTS[name])
    assert min(sum(to_rgb(line.get_color())) for line in ax.lines) > 1.5


@every_plot
def test_without_matplotlib(fit, name, monkeypatch):
    for module in [module for module in sys.modules if module.split(".")[0] == "matplotlib"]:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(irls.IrlsError, match=r'pip install "\.\[plot\]"'):
        getattr(fit, name)(*PLOTS[name])
    assert len(fit.boundary())


def test_two_models_share_a_legend(fit, data):
    for name in ("plot_roc", "plot_calibration"):
        ax = getattr(fit, name)(label="_full")
        getattr(irls.logit("y ~ x", data), name)(simulate(seed=1), label="small", ax=ax)
        assert [label[:5] for label in legend_of(ax)] == ["_full", "small"]
        assert labelled_line(ax, "_full").get_color() != labelled_line(ax, "small").get_color()


def test_names_stay_text(data):
    data = data.assign(g=data.g.map({"a": "_a", "b": ODD, "c": r"$\oops$"}))
    data = data.rename(columns={"x": ODD, "y": "_y"})
    fit = irls.logit(f"_y ~ Q('{ODD}') + z + g", data)
    boundary, effect = fit.plot_boundary(at={"g": ODD}), fit.plot_effect(ODD, by="g")
    assert legend_of(boundary)[:2] == ["_y = 1", "_y = 0"]
    assert legend_of(effect) == [r"$\oops$", ODD, "_a"]
    for ax in (boundary, effect, fit.plot_effect("g"), fit.plot_coefficients()):
        with plt.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert any(
            "&lt;b&gt;5% &amp; $x_1$|" in row and "</text>" in row
            for row in svg.getvalue().splitlines()
        )
    effect.legend()  # made again by the user, from the lines' own labels
    with plt.rc_context({"svg.fonttype": "none"}):
        effect.figure.savefig(svg := io.StringIO(), format="svg")
    assert r"$\oops$</text>" in svg.getvalue()


def test_many_labels_do_not_overlap():
    data = simulate(2000)
    fit = irls.logit("y ~ x + county", data.assign(county="county " + data.cl.astype(str)))
    forest, effect = fit.plot_coefficients(ax=plt.subplots()[1]), fit.plot_effect("county")
    for ax in (forest, effect):
        ax.figure.draw_without_rendering()
        assert_apart(ax.get_xticklabels())
        assert_apart(ax.get_yticklabels())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.plot_effect("pos"), "does not use"),
        (lambda fit: fit.plot_effect("x", by="x"), "Name another"),
        (lambda fit: fit.plot_effect("x", at={"x": 1}), "range"),
        (lambda fit: fit.plot_effect("x", by="z", at={"z": range(9)}), "1 to 8"),
        (lambda fit: fit.plot_residuals(3), "column's name"),
        (lambda fit: fit.plot_coefficients(terms="h"), "no coefficient, term or variable"),
    ],
)
def test_a_refusal_leaves_no_figure(fit, call, message):
    with pytest.raises(irls.IrlsError, match=message):
        call(fit)
    assert not plt.get_fignums()
