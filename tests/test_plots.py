"""What the plots draw, and the example that saves two of them."""

import io
import itertools
import runpy
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import irls
from tests.conftest import ROOT, simulate

matplotlib.use("agg")

ODD = "<b>5% & $x_1$|"
PLOTS = {
    "plot_boundary": (),
    "plot_cost": (),
    "plot_coefficients": (),
    "plot_effect": ("x", "g"),
    "plot_roc": (),
    "plot_calibration": (),
    "plot_residuals": (),
}
every_plot = pytest.mark.parametrize("name", PLOTS)


@pytest.fixture(autouse=True)
def closing_figures():
    yield
    plt.close("all")


@pytest.fixture
def fit(data):
    return irls.logit("y ~ x + z + g", data)


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label().startswith(label))
    return found


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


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


def test_boundary(students):
    fit = irls.logit("admitted ~ exam1 + exam2", students)
    ax = fit.plot_boundary()
    for value, marker in ((1, "+"), (0, "o")):
        drawn = line(ax, f"admitted = {value}")
        assert drawn.get_marker() == marker
        np.testing.assert_array_equal(
            drawn.get_xydata(), students[students.admitted == value][["exam1", "exam2"]]
        )
    points = pd.DataFrame(line(ax, "p = 0.5").get_xydata(), columns=["exam1", "exam2"])
    np.testing.assert_allclose(fit.predict(points), 0.5)
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_window_extent().y0 > ax.transData.transform(ax.dataLim.max)[1]


def test_boundary_of_one_predictor(data):
    fit = irls.logit("y ~ x", data)
    ax, (a, b) = fit.plot_boundary(), fit.params
    np.testing.assert_allclose(line(ax, "p = 0.5").get_xydata(), [[-a / b, 0.5]])
    x, p = line(ax, "fitted").get_data()
    np.testing.assert_allclose(p, 1 / (1 + np.exp(-a - b * x)))


def test_many_rows_are_thinned_and_a_rare_event_stays():
    data = simulate(50_000)
    data["y"] *= data.index % 300 == 0
    fit = irls.logit("y ~ x + z", data)
    ax = fit.plot_boundary()
    assert len(line(ax, "y = 1").get_xdata()) == data.y.sum()
    assert len(line(ax, "y = 0").get_xdata()) <= 1500
    assert f"of {(data.y == 0).sum():,}" in legend_of(ax)[1]
    x, y = fit.plot_roc().lines[0].get_data()
    assert len(x) <= 8002
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(fit.roc().auc, abs=1e-4)


def test_cost(fit):
    np.testing.assert_array_equal(
        fit.plot_cost().lines[0].get_xydata(), [*enumerate(fit.cost_trace)]
    )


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


def test_effect_of_a_number_by_a_factor(data):
    fit = irls.glm("count ~ x * g + z + offset(log(pos))", data, "poisson", cov_type="nonrobust")
    ax = fit.plot_effect("x", by="g", at={"pos": 1, "x": [-1, 1]})
    assert legend_of(ax) == ["a", "b", "c"]
    x, mean = line(ax, "b").get_data()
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


def test_two_models_share_a_legend(fit, data):
    for name in ("plot_roc", "plot_calibration"):
        ax = getattr(fit, name)(label="_full")
        getattr(irls.logit("y ~ x", data), name)(simulate(seed=1), label="small", ax=ax)
        assert [label[:5] for label in legend_of(ax)] == ["_full", "small"]
        assert line(ax, "_full").get_color() != line(ax, "small").get_color()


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
        (lambda fit: fit.plot_residuals("g"), "not a number"),
        (lambda fit: fit.plot_coefficients(terms="h"), "not known"),
    ],
)
def test_a_refusal_leaves_no_figure(fit, call, message):
    with pytest.raises(irls.IrlsError, match=message):
        call(fit)
    assert not plt.get_fignums()


def run_example(monkeypatch, capsys, folder, *paths):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", ["admissions.py", *map(str, paths)])
    runpy.run_path(str(ROOT / "examples" / "admissions.py"), run_name="__main__")
    assert sorted(path.name for path in folder.iterdir()) == ["boundary.png", "cost.png"]
    return capsys.readouterr().out


def test_example_on_simulated_students(monkeypatch, capsys, tmp_path):
    printed = run_example(monkeypatch, capsys, tmp_path)
    assert "simulated" in printed
    assert f"0  {np.log(2):.12f}" in printed


def test_example_on_the_exercises_files(monkeypatch, capsys, tmp_path, shared):
    paths = shared / "data" / "ex4x.dat", shared / "data" / "ex4y.dat"
    printed = run_example(monkeypatch, capsys, tmp_path, *paths)
    assert "5  0.405447424928" in printed
    assert "P(not admitted) = 0.668022" in printed
