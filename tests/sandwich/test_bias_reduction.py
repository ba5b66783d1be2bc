"""Clustered HC2 and HC3 against dense formulas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from tests.categories import assert_same_numbers, graded, quietly
from tests.conftest import simulate
from tests.inference.test_survey import surveyed
from tests.support import assert_close_fit, seeds, warns

both_kinds = pytest.mark.parametrize("kind", ["HC2", "HC3"])


def dense(x, curvature, score, clusters, kind):
    """A direction of leverage 1 is left out, as by a generalised inverse."""
    bread, root, totals = np.linalg.inv(x.T * curvature @ x), np.sqrt(curvature), []
    for rows in pd.Series(clusters).groupby(clusters).indices.values():
        z = x[rows] * root[rows, None]
        values, vectors = np.linalg.eigh(np.eye(len(rows)) - z @ bread @ z.T)
        gains = (values > 1e-9) * values.clip(1e-9) ** {"HC2": -0.5, "HC3": -1}[kind]
        totals.append(z.T @ (vectors * gains @ vectors.T @ (score / root)[rows]))
    return bread @ np.transpose(totals) @ totals @ bread


@settings(max_examples=30)
@given(seeds, st.sampled_from([0.02, 0.1, 0.3]), st.sampled_from(["HC2", "HC3"]))
def test_a_poisson_fit_with_clusters_of_any_sizes(seed, evenness, kind):
    data = simulate(200, seed).assign(sw=lambda d: d.w * (d.index % 11 > 0) / 3)
    data["cl"] = np.random.default_rng(seed).geometric(evenness, 200)
    fit = irls.glm("count ~ x + g", data, "poisson", weights="sw", cluster="cl", cov_type=kind)
    used = data[data.sw > 0]
    x, mean = fit.design_matrix(used).to_numpy(), fit.predict(used)
    rows = (used.sw * mean, used.sw * (used["count"] - mean), used.cl)
    expected = dense(x, *map(np.asarray, rows), kind)
    assert_allclose(fit.cov_params(), expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("count", [6, 40])
@pytest.mark.parametrize("weights", [None, "uneven"])
def test_hc3_of_least_squares_is_the_jackknife(weights, count, data):
    data = data.assign(cl=data.cl % count, uneven=np.exp(2 * data.z))

    def fitted(rows, **options):
        return irls.glm("pos ~ x + g", rows, "gaussian", weights=weights, **options)

    fit = fitted(data, cluster="cl", cov_type="HC3")
    moves = np.array([fitted(data[data.cl != cl]).params - fit.params for cl in range(count)])
    assert_allclose(fit.cov_params(), moves.T @ moves, rtol=1e-8)


@pytest.mark.parametrize("count", [6, 40])
def test_hc3_takes_one_newton_step_without_each_cluster(count, data):
    data["cl"] %= count
    fit = irls.glm("count ~ x + g", data, "poisson", cluster="cl", cov_type="HC3")
    x, mean = fit.design_matrix().to_numpy(), fit.predict().to_numpy()
    residuals = data["count"].to_numpy() - mean
    moves = np.array(
        [
            np.linalg.solve(x[rest].T * mean[rest] @ x[rest], x[rest].T @ residuals[rest])
            for rest in data.cl.to_numpy() != np.arange(count)[:, None]
        ]
    )
    assert_allclose(fit.cov_params(), moves.T @ moves, rtol=1e-7)


@both_kinds
def test_clusters_of_one_row(kind, data):
    fit = irls.probit("y ~ x + g", data, cluster=np.arange(300), cov_type=kind)
    assert_close_fit(fit, irls.probit("y ~ x + g", data, cov_type=kind))


@both_kinds
@pytest.mark.parametrize("count", [5, 40])
@pytest.mark.parametrize("model", [irls.logit, irls.multinomial, irls.ordinal])
def test_frequencies_are_repeated_rows(model, count, kind):
    data, options = graded().eval("cl = cl % @count"), {"cluster": "cl", "cov_type": kind}
    formula = "y ~ x + g" if model is irls.logit else "grade ~ x + g"
    repeated = model(formula, data.loc[data.index.repeat(data.w)], **options)
    assert_close_fit(model(formula, data, freq_weights="w", **options), repeated)


@both_kinds
@pytest.mark.parametrize("count", [5, 40])
def test_trials_equal_their_expanded_rows(count, kind, data):
    data = data.assign(won=np.minimum(data["count"], data.w), cl=data.cl % count)
    rows, options = data.loc[data.index.repeat(data.w)], {"cluster": "cl", "cov_type": kind}
    rows = rows.assign(won=rows.groupby(level=0).cumcount().to_numpy() < rows.won.to_numpy())
    fit = irls.logit("won ~ x + g", data, trials="w", **options)
    assert_allclose(fit.bse, irls.logit("won ~ x + g", rows, **options).bse, rtol=1e-7)


@both_kinds
@pytest.mark.parametrize("count", [8, 40])
def test_models_of_two_outcomes_equal_the_logit(count, kind, data):
    data["cl"] %= count
    options = {"cluster": "cl", "cov_type": kind}
    errors = irls.logit("y ~ x + g", data, **options).bse
    assert_allclose(irls.multinomial("y ~ x + g", data, **options).bse, errors, rtol=1e-7)
    assert_allclose(irls.ordinal("y ~ x + g", data, **options).bse, np.roll(errors, -1), rtol=1e-7)


@quietly
@pytest.mark.parametrize(
    "model",
    [
        lambda d, **o: irls.clogit("y ~ x + z", d, group="group", **o),
        lambda d, **o: irls.glm("count ~ x + z + (1 | group)", d, "poisson", **o),
    ],
)
def test_the_slopes_of_grouped_models_are_near_their_jackknife(model):
    data = surveyed(1200).eval("unit = unit % 8")
    fit = model(data, cluster="unit", cov_type="HC3")
    moves = np.array([model(data[data.unit != k]).params - fit.params for k in range(8)])
    assert_allclose(fit.bse[-2:], np.sqrt((moves**2).sum(axis=0))[-2:], rtol=0.02)


@quietly
@both_kinds
@pytest.mark.parametrize("count", [8, 40])
@pytest.mark.parametrize("family", [("gaussian",), ("poisson",), ("binomial", "probit")])
def test_cluster_dummies_equal_fixed_effects(family, count, kind, data):
    data["cl"] %= count
    options = {"cluster": "cl", "cov_type": kind}
    fit = irls.glm("y ~ x + z + C(cl)", data, *family, **options)
    absorbed = irls.glm("y ~ x + z | cl", data, *family, **options)
    assert fit.bse.dropna().index.tolist() == ["x", "z"]
    assert_allclose(fit.bse.dropna(), absorbed.bse, rtol=1e-7)


@quietly
@both_kinds
def test_cluster_dummies_take_one_step_without_each_cluster(kind, data):
    data["cl"] %= 8
    fit = irls.glm("count ~ C(cl) + x + z", data, "poisson", cluster="cl", cov_type=kind)
    x, root = fit.design_matrix().to_numpy(), np.sqrt(fit.predict().to_numpy())
    rows = (x * root[:, None], np.ones(300), data["count"].to_numpy() / root - root, data.cl)
    assert_allclose(fit.bse[-2:], np.sqrt(dense(*rows, kind).diagonal()[-2:]), rtol=1e-7)


@both_kinds
def test_a_separated_level_is_left_out(kind, empty_level):
    options = {"cluster": "cl", "cov_type": kind}
    with warns("g"):
        fit = irls.logit("y ~ x + g", empty_level, **options)
    rest = irls.logit("y ~ x + g", empty_level.query("g != 'd'"), **options)
    assert_allclose(fit.bse.drop("g[T.d]"), rest.bse, rtol=1e-7)


@pytest.mark.parametrize("kind", [pl.from_pandas, lambda data: dd.from_pandas(data, 3)])
@pytest.mark.parametrize("model", [irls.logit, irls.multinomial])
def test_other_frames(model, kind, data):
    data["cl"] = np.where(data.cl < 15, "large", data.cl.astype(str))
    fits = [model("y ~ x + g", each, cluster="cl", cov_type="HC3") for each in (kind(data), data)]
    assert_same_numbers(fits[0].tidy(), fits[1].tidy())


def test_nearly_collinear_columns(data):
    options = {"cluster": "cl", "cov_type": "HC3"}
    fit = irls.logit("y ~ x + year + I(year**2)", data.assign(year=data.pos + 2000), **options)
    centred = irls.logit("y ~ x + pos + I(pos**2)", data, **options)
    assert_allclose(fit.bse.iloc[[1, 3]], centred.bse.iloc[[1, 3]], rtol=1e-6)


@quietly
@pytest.mark.parametrize("seed", range(4))
def test_a_term_between_random_intercepts_is_near_its_jackknife(seed):
    rng, g = np.random.default_rng(seed), np.repeat(np.arange(10), 60)
    data = pd.DataFrame({"g": g, "t": g % 2})
    data["y"] = 1 * (rng.logistic(size=600) < rng.normal(0, 0.5, 10)[g] + 0.4 * data.t - 0.7)
    fit = irls.logit("y ~ t + (1 | g)", data, cluster="g", cov_type="HC3")
    moves = [irls.logit("y ~ t + (1 | g)", data[g != k]).params - fit.params for k in range(10)]
    assert_allclose(fit.bse, np.sqrt(np.square(moves).sum(axis=0)), rtol=0.05)


@pytest.mark.parametrize("model", [irls.multinomial, irls.ordinal])
def test_sparse_rows_of_several_outcomes_give_the_same(model, monkeypatch):
    data = graded(900).assign(k=np.arange(900) % 14, cl=lambda d: d.cl + 40 * (d.index % 3))
    dense = model("grade ~ x + C(k)", data, cluster="cl").tidy()
    monkeypatch.setattr("irls.matrix.design._FEW_COLUMNS", -100)
    assert_same_numbers(model("grade ~ x + C(k)", data, cluster="cl").tidy(), dense)
