"""Draws, probabilities and quantile residuals, against scipy and identities."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import integrate, special, stats

import irls
from tests.support import refuses


@pytest.fixture(scope="module")
def rows():
    rng, count = np.random.default_rng(0), 600
    x, g, n = rng.normal(size=count), np.arange(count) % 30, rng.integers(1, 9, count)
    u, slope = rng.normal(0, 0.7, (2, 30))[:, g]
    mean, noise = np.exp(0.5 + 0.4 * x), rng.normal(size=count)
    rows = pd.DataFrame({"x": x, "g": g, "h": rng.integers(8, size=count), "n": n}).assign(
        count=rng.poisson(mean),
        exposed=rng.poisson(n * mean),
        spread=rng.poisson(mean * rng.gamma(2, 0.5, count)),
        hits=rng.binomial(n, special.expit(x)),
        answer=np.where(rng.random(count) < special.expit(x), "yes", "no"),
        grade=pd.cut(x + rng.logistic(size=count), [-99, -1, 1, 99], labels=["lo", "mid", "hi"]),
        amount=mean * rng.gamma(4 * n, 1 / (4 * n)),
        grouped=rng.poisson(30 * mean * np.exp(u)),
        reading=x + u + slope * x + noise / n**0.5 / 5,
        w=rng.uniform(1, 3, count),
    )
    rows["crossed"] = x + u + rng.normal(size=8)[rows["h"]] + noise
    return rows.assign(rate=rows["exposed"] / n, share=rows["hits"] / n).set_axis(
        5 + 2 * rows.index
    )


def _truncated(fit, n):
    counts = stats.poisson(np.exp(fit.linear_predictor))
    return lambda k: (k > 0) * counts.pmf(k) / counts.sf(0)


def _poisson(fit, n):
    return stats.poisson(fit.predict() * n).pmf


def _binomial(fit, n):
    return stats.binom(n, fit.predict()).pmf


def _negative(fit, n):
    return stats.nbinom(fit.theta, fit.theta / (fit.theta + fit.predict())).pmf


COUNTS = {
    "offset": ("exposed ~ x + offset(log(n))", "poisson", {}, lambda fit, n: _poisson(fit, 1)),
    "rates": ("rate ~ x", "poisson", {"weights": "n"}, _poisson),
    "clustered rates": ("rate ~ x", "poisson", {"weights": "n", "cluster": "g"}, _poisson),
    "trials": ("hits ~ x", "binomial", {"trials": "n"}, _binomial),
    "shares": ("share ~ x", "binomial", {"weights": "n"}, _binomial),
    "negative binomial": ("spread ~ x", "negative_binomial", {}, _negative),
    "truncated": ("I(count + (count == 0)) ~ x", "truncated_poisson", {}, _truncated),
}


@pytest.mark.parametrize("name", COUNTS)
def test_counts_follow_scipys_probabilities(name, rows):
    formula, family, options, masses = COUNTS[name]
    fit, counts = irls.glm(formula, rows, family, **options), np.arange(100)
    expected = masses(fit, rows["n"].to_numpy())(counts[:, None]).T
    for new in (None, rows[["x", "n"]]):
        found = fit.predict_distribution(new, up_to=99)
        assert_allclose(found, expected, rtol=1e-9, atol=1e-250)
        assert found.index.equals(rows.index)

    sizes = rows["n"] if "weights" in options else 1
    y = np.rint(rows.get(formula.split()[0], rows["count"].clip(lower=1)) * sizes).to_numpy()
    low, high = ((expected * (counts < end[:, None])).sum(axis=1) for end in (y, y + 1))
    within = (special.ndtr(fit.quantile_residuals()) - low) / (high - low)
    assert within.between(0, 1).all() and stats.kstest(within, "uniform").pvalue > 0.001

    draws = np.rint(fit.simulate(50).mul(sizes, axis=0)).clip(upper=6).to_numpy(int)
    seen, due = np.bincount(draws.ravel()), 50 * expected.sum(axis=0)[:6]
    assert (abs(seen[:6] - due) <= 4 * due**0.5).all()


@pytest.mark.parametrize("family", ["gaussian", "gamma", "inverse_gaussian"])
def test_amounts_have_the_fitted_mean_and_variance(family, rows):
    fit = irls.glm("amount ~ x", rows, family, "log", weights="n")
    y, mean, precision = rows["amount"], fit.predict(), rows["n"] / fit.scale
    root = (precision / y) ** 0.5
    expected = {
        "gaussian": special.ndtr((y - mean) * precision**0.5),
        "gamma": special.gammainc(precision, precision * y / mean),
        "inverse_gaussian": special.ndtr(root * (y / mean - 1))
        + np.exp(2 * precision / mean + special.log_ndtr(-root * (y / mean + 1))),
    }
    assert_allclose(special.ndtr(fit.quantile_residuals()), expected[family], rtol=1e-9)
    power = {"gaussian": 0, "gamma": 2, "inverse_gaussian": 3}[family]
    scores = fit.simulate(100).sub(mean, axis=0).mul((precision / mean**power) ** 0.5, axis=0)
    assert_allclose([scores.to_numpy().mean(), scores.to_numpy().std()], [0, 1], atol=0.02)


def test_a_far_count_keeps_its_residual():
    y = np.append(np.tile([0, 1, 2], 300), 60)
    fit = irls.glm("y ~ 1", {"y": y}, "poisson", cov_type="HC0")
    low, high = stats.norm.isf(stats.poisson.sf([59, 60], y.mean()))
    assert 15 < low < fit.quantile_residuals().iloc[-1] < high


def test_a_linear_mixed_model_is_normal_with_its_covariance(rows):
    fit = irls.glm("reading ~ x + (x | g)", rows, "gaussian", weights="n")
    z, same = fit.design_matrix().to_numpy(), np.equal.outer(*[rows["g"].to_numpy()] * 2)
    covariance = same * (z @ fit.group_covariance["g"].to_numpy() @ z.T)
    covariance += np.diag(fit.scale / rows["n"])
    expected = (rows["reading"] - z @ fit.params) / np.diag(covariance) ** 0.5
    assert_allclose(fit.quantile_residuals(), expected, atol=1e-7)
    draws = fit.simulate(200).sub(z @ fit.params, axis=0)
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), draws)
    assert_allclose(whitened.std(), 1, atol=0.01)


def test_crossed_effects_are_shared_within_new_groups(rows):
    fit = irls.glm("crossed ~ x + (1 | g) + (1 | h)", rows, "gaussian")
    new = {"x": 0, "g": [-1, -1, -2], "h": [-1, -2, -1]}
    g, h = (fit.group_covariance[name].iloc[0, 0] for name in "gh")
    expected = [[g + h + fit.scale, g, h], [g, g + h + fit.scale, 0], [h, 0, g + h + fit.scale]]
    assert_allclose(np.cov(fit.simulate(4000, data=new)), expected, atol=0.15)


def test_a_new_group_has_the_poisson_lognormal_distribution(rows):
    fit = irls.glm("grouped ~ x + (1 | g)", rows, "poisson")
    found = fit.predict_distribution({"x": 0, "g": [-1, 3]}, up_to=400)
    effect, counts = stats.norm(fit.params["Intercept"], fit.group_sd), np.arange(401)
    expected, _ = integrate.quad_vec(
        lambda eta: stats.poisson.pmf(counts, np.exp(eta)) * effect.pdf(eta), -3, 9
    )
    assert_allclose(found.iloc[0], expected, atol=1e-10)
    assert_allclose(found.iloc[1], stats.poisson.pmf(counts, fit.predict({"x": 0, "g": 3}).item()))


def test_labels_come_back_and_gaps_stay(rows):
    new = rows.head(40).assign(x=lambda frame: frame["x"].mask(frame.index == 5))
    for fit, labels in (
        (irls.logit("answer ~ x", rows), {"no", "yes"}),
        (irls.ordinal("grade ~ x", rows), {"lo", "mid", "hi"}),
    ):
        draws = fit.simulate(2, data=new)
        assert draws.loc[5].isna().all() and {*draws[0].dropna()} == labels
        polar = pl.DataFrame({name: new[name].tolist() for name in ("x", "answer", "grade")})
        assert fit.simulate(2, data=polar)["1"].to_list() == [None, *draws[1].dropna()]
        residuals = fit.quantile_residuals(data=new)
        assert fit.quantile_residuals(data=polar).to_list() == [None, *residuals.dropna()]


def test_a_loaded_model_takes_data(rows, tmp_path):
    fit = irls.glm("grouped ~ x + (1 | g)", rows := rows.head(150), "poisson")
    fit.save(tmp_path / "model.json")
    loaded = irls.load(tmp_path / "model.json")
    assert_frame_equal(loaded.simulate(2, data=rows), fit.simulate(2))
    assert_allclose(loaded.quantile_residuals(data=rows), fit.quantile_residuals())
    assert_allclose(loaded.predict_distribution(rows, up_to=9), fit.predict_distribution(up_to=9))
    with refuses("without data= needs the fitted rows"):
        loaded.simulate()


def test_seeds(rows):
    fit = irls.glm("count ~ x", rows, "poisson")
    assert fit.simulate().equals(fit.simulate()) and not fit.simulate().equals(fit.simulate(seed=1))
    assert not fit.quantile_residuals().equals(fit.quantile_residuals(1))


@pytest.mark.parametrize(
    ("family", "limit", "ending"),
    [
        ("poisson", 0, ""),
        ("negative_binomial", 0, ""),
        ("truncated_poisson", 1, ""),
        ("poisson", 0, " + (1 | g)"),
    ],
)
@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
def test_rows_at_a_limit_are_certain(family, limit, ending, rows):
    rows = rows.assign(off=rows["h"] == 0, y=limit + rows["spread"] * (rows["h"] > 0))
    fit = irls.glm("y ~ x + off" + ending, rows, family)
    assert (fit.simulate(5)[rows["off"]] == limit).all(axis=None)
    assert_allclose(fit.predict_distribution(rows, up_to=2).loc[rows["off"], limit], 1)
    assert stats.kstest(fit.quantile_residuals()[rows["off"]], "norm").pvalue > 0.001


def test_unseen_levels(rows):
    fit, new = irls.glm("count ~ C(h)", rows, "poisson"), {"h": [1, 99]}
    assert fit.simulate(data=new, unseen="nan")[0].isna().tolist() == [False, True]
    found = fit.predict_distribution(new, up_to=3, unseen="average").iloc[1]
    assert_allclose(found, fit.predict_distribution(up_to=3).mean())


def test_dask_has_probabilities_but_no_draws(rows):
    lazy = dd.from_pandas(rows, npartitions=2)
    fit = irls.glm("hits ~ x", lazy, "binomial", trials="n")
    expected = stats.binom.pmf([0, 1], rows[["n"]], fit.predict(rows).to_frame())
    for new in (None, lazy):
        assert_allclose(fit.predict_distribution(new, up_to=1).compute(), expected)
        with refuses("needs all the rows at once"):
            fit.simulate(data=new)


def test_sampling_weights_leave_a_rows_distribution_alone(rows):
    fit = irls.glm("count ~ x", rows, "poisson", weights="w")
    assert_allclose(fit.predict_distribution(up_to=0)[0], np.exp(-fit.predict()))
    for check in (fit.quantile_residuals, fit.plot_quantiles, fit.plot_rootogram):
        with refuses("counts the rows equally, but the fit weights them"):
            check()


@pytest.mark.parametrize(
    ("formula", "family", "options", "words"),
    [
        ("amount ~ x", "poisson", {"cov_type": "HC0"}, "has only whole counts"),
        ("share ~ x", "binomial", {"cov_type": "HC0"}, "has only whole counts"),
        ("answer ~ x", "poisson", {}, "0s and 1s is not Poisson's"),
        ("amount ~ x", "gaussian", {"weights": "w", "cluster": "g"}, "may be a sample's"),
    ],
)
def test_responses_with_no_distribution(formula, family, options, words, rows):
    with refuses(words):
        irls.glm(formula, rows, family, **options).simulate()


def test_new_rows_need_their_trials(rows):
    fit = irls.glm("hits ~ x", rows, "binomial", trials="n")
    with refuses(r"depends on its trials \(n\), which these rows lack"):
        fit.simulate(data={"x": [0]})
    with refuses("must be whole numbers above zero"):
        fit.predict_distribution({"x": 0, "n": 2.5}, up_to=2)
