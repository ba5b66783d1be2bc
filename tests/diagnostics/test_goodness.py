"""The Q–Q plot and the rootogram pass a true model, and catch a false one."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.support import labelled_line, legend_of

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


def responses(seed, n_rows=400, n_groups=20):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n_rows), np.arange(n_rows) % n_groups
    mean, effect = np.exp(1 + 0.4 * x), np.exp(rng.normal(0, 0.7, n_groups))[g]
    kept = rng.random(n_rows) > 0.25
    return pd.DataFrame({"x": x, "g": g, "z": g % 2}).assign(
        plain=rng.poisson(mean),
        spread=rng.poisson(mean * rng.gamma(2, 0.5, n_rows)),
        zeros=rng.poisson(3 * mean) * kept,
        grouped=rng.poisson(mean * effect),
        grouped_zeros=rng.poisson(3 * mean * effect) * kept,
        by_z=rng.poisson(mean * effect * np.exp(1.5 * (g % 2))),
        amount=mean * rng.gamma(2, 0.5, n_rows),
        reading=x + 3 * np.log(effect) + rng.normal(size=n_rows),
        grouped_spread=rng.poisson(mean * effect * rng.gamma(2, 0.5, n_rows)),
    )


def axes():
    return Figure().add_subplot()


def alarms(formula, family, plot, seeds):
    """In how many data sets the plot shows something outside its band."""
    link = "log" if family == "gamma" else None
    fits = (irls.glm(formula, responses(seed), family, link) for seed in range(seeds))
    return sum("outside the band" in legend_of(getattr(fit, plot)(ax=axes())) for fit in fits)


@pytest.mark.parametrize(
    ("formula", "family", "plot"),
    [
        ("plain ~ x", "poisson", "plot_quantiles"),
        ("spread ~ x", "negative_binomial", "plot_rootogram"),
        ("amount ~ x", "gamma", "plot_quantiles"),
        ("grouped ~ x + (1 | g)", "poisson", "plot_quantiles"),
        ("grouped ~ x + (1 | g)", "poisson", "plot_rootogram"),
        ("reading ~ x + (1 | g)", "gaussian", "plot_quantiles"),
    ],
)
def test_a_true_model_passes(formula, family, plot):
    assert alarms(formula, family, plot, 8) <= 1


@pytest.mark.parametrize("plot", ["plot_quantiles", "plot_rootogram"])
@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("spread ~ x", "poisson"),
        ("zeros ~ x", "negative_binomial"),
        ("grouped ~ x", "poisson"),
        ("grouped_zeros ~ x + (1 | g)", "poisson"),
    ],
)
def test_a_false_model_is_caught(formula, family, plot):
    assert alarms(formula, family, plot, 3) == 3


def test_marginal_residuals_show_a_missing_term_of_the_groups():
    rows = responses(0)
    for terms, is_missing in (("x", True), ("x + z", False)):
        residuals = irls.glm(f"by_z ~ {terms} + (1 | g)", rows, "poisson").quantile_residuals()
        means = residuals.groupby(rows["g"]).mean()
        assert (stats.ttest_ind(means[::2], means[1::2]).pvalue < 0.01) == is_missing


def test_the_rootogram_counts_copies():
    rows = responses(0)
    table = rows.value_counts(["plain", "z"]).reset_index()
    fit = irls.glm("plain ~ z", table, "poisson", freq_weights="count")
    ax, counts = fit.plot_rootogram(up_to=4, ax=axes()), stats.poisson(fit.predict(rows))
    expected = [*(counts.pmf(k).sum() for k in range(5)), counts.sf(4).sum()]
    assert_allclose(labelled_line(ax, "expected").get_ydata() ** 2, expected)
    bars = sorted(ax.patches, key=lambda bar: bar.get_x())
    assert_allclose([bar.get_height() ** 2 for bar in bars], np.bincount(rows["plain"].clip(0, 5)))
    assert "outside the band" not in legend_of(fit.plot_quantiles(ax=axes()))


def test_very_many_copies_are_sampled():
    table = {"y": [0, 1], "n": [3e9, 1e9]}
    ax = irls.logit("y ~ 1", table, freq_weights="n").plot_quantiles(ax=axes())
    assert "A random 1,000,000 of 4,000,000,000 rows" in ax.get_xlabel()
    assert "outside the band" not in legend_of(ax)


@pytest.mark.parametrize("plot", ["plot_quantiles", "plot_rootogram"])
def test_no_band_where_a_true_model_would_leave_it(plot):
    rows = responses(0, n_groups=200)
    for fit, words in (
        (irls.glm("grouped ~ x", rows, "negative_binomial", cluster="g"), "cluster"),
        (irls.glm("grouped ~ x | g", rows, "poisson"), "parameters"),
    ):
        ax = getattr(fit, plot)(ax=axes())
        assert words in ax.get_xlabel().partition("No band")[2] and "95% band" not in legend_of(ax)


def test_a_smooths_effective_parameters_are_rounded_in_the_remark():
    fit = irls.glm("grouped ~ s(x) + C(g)", responses(0, 200, 40), "poisson")
    count = fit.nobs - fit.df_resid
    assert count % 1
    assert f"as {round(count)} parameters" in fit.plot_quantiles(ax=axes()).get_xlabel()
