"""Residual plots after a random intercept, by simulation, and the range of a level's band."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from scipy.special import expit

import irls

DESIGNS = [
    ("binomial", "logit", 400, 3, -1.0, 2.0),
    ("binomial", "probit", 60, 30, 0.0, 0.7),
    ("poisson", "log", 150, 6, 0.0, 0.8),
    ("poisson", "log", 60, 10, 8.0, 0.6),
]


def grouped(seed, family, link, n_groups, size, intercept, sd):
    """x varies within groups, and z only between them, with twice the intercepts' spread."""
    rng, g = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
    x, z = rng.normal(size=len(g)), rng.normal(size=n_groups)[g]
    eta = intercept + 0.5 * x + 2 * sd * z + rng.normal(0, sd, n_groups)[g]
    mean = {"logit": expit, "probit": stats.norm.cdf, "log": np.exp}[link](eta)
    y = rng.poisson(mean) if family == "poisson" else rng.binomial(1, mean)
    return pd.DataFrame({"g": g, "x": x, "z": z, "y": y}).sample(frac=1, random_state=0)


def outside(ax):
    """For each bin, whether it lies outside the band."""
    counts = {line.get_label(): len(line.get_xdata()) for line in ax.lines}
    ax.clear()
    return [True] * counts.get("outside the band", 0) + [False] * counts["bin mean"]


@pytest.mark.parametrize("design", DESIGNS)
def test_a_true_model_passes_and_one_without_a_group_level_term_fails(design):
    true, lacking, ax = [], [], None
    for seed in range(4):
        data = grouped(seed, *design)
        fit = irls.glm("y ~ x + z + (1 | g)", data, *design[:2])
        for variable in (None, "x", "z"):
            true += outside(ax := fit.plot_residuals(variable, ax=ax))
        fit = irls.glm("y ~ x + (1 | g)", data, *design[:2])
        lacking += outside(fit.plot_residuals("z", data=data, ax=ax))
    assert 0.01 < np.mean(true) < 0.09 and np.mean(lacking) > 0.3


def test_a_level_is_judged_by_the_score_test_of_its_own_term():
    data = grouped(0, "binomial", "logit", 15, 6, 0.0, 1.0).assign(side=lambda d: d.x > 0)
    fit = irls.logit("y ~ x + (1 | g)", data)
    data["eta"] = fit.predict(data, "linear", marginal=True)

    def log_likelihood(shift):
        def of_group(rows):
            u = np.linspace(-10, 10, 801)[:, None] * fit.group_sd
            p = expit((rows.eta + shift * rows.side).to_numpy() + u)
            terms = stats.bernoulli.pmf(rows.y, p).prod(axis=1)
            return np.log(integrate.trapezoid(terms * stats.norm.pdf(u[:, 0], 0, fit.group_sd)))

        return sum(of_group(rows) for _, rows in data.groupby("g"))

    low, middle, high = map(log_likelihood, (-1e-3, 0, 1e-3))
    score, information = (high - low) / 2e-3, (2 * middle - low - high) / 1e-6
    marks, band = fit.plot_residuals("side", data=data).collections
    expected, edges = marks.get_segments()[1][0, 1], band.get_paths()[1].vertices[:, 1]
    assert_allclose(data.y[data.side].sum() - expected * data.side.sum(), score, rtol=1e-4)
    assert_allclose(np.ptp(edges) / 4 * data.side.sum(), np.sqrt(information), rtol=1e-4)


def test_rows_at_a_limit_have_no_residual():
    data = grouped(0, "binomial", "logit", 60, 6, 0.0, 1.0)
    data["never"] = (data.y == 0) & (data.x > 0.5)
    with pytest.warns(irls.IrlsWarning, match="Separation"):
        fit = irls.logit("y ~ x + never + (1 | g)", data)
    marks, _ = fit.plot_residuals("never").collections
    assert_allclose(
        [mark[0, 1] for mark in marks.get_segments()], [data.y[~data.never].mean(), 0], atol=1e-3
    )


@pytest.mark.parametrize(
    ("family", "low", "high"),
    [("binomial", 0, 1), ("poisson", 0, 0.75 + 0.75**0.5), ("gaussian", -0.25, 1.25)],
)
def test_the_band_of_a_level_stays_in_the_range_of_the_mean(family, low, high):
    data = {"f": [*"aaaabbbb"], "y": [1, 0, 0, 0, 1, 1, 1, 0]}
    limits = irls.glm("y ~ f", data, family).plot_residuals("f").dataLim
    assert_allclose([limits.y0, limits.y1], [low, high], atol=1e-9)
