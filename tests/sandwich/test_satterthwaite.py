"""The default clustered errors and tests, against the published formulas with full matrices."""

import io
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import irls
from irls.fitting.absorbed import leverage
from irls.sandwich import cluster_roots, satterthwaite
from tests.categories import graded, quietly
from tests.sandwich.published import Cr2
from tests.support import prose, refuses, reloaded, seeds

pytestmark = quietly


def uneven(seed=0, n=300):
    """Clusters `g` of 1 to 40 rows, three of them `treated`, and four large clusters `c`."""
    rng = np.random.default_rng(seed)
    g, (x, y) = rng.geometric(0.1, n), rng.normal(size=(2, n))
    levels = {"t": rng.integers(6, size=n), "k": rng.integers(60, size=n)}
    frame = pd.DataFrame(
        {"g": g, "c": g % 4, "x": x, "y": y, "f": rng.choice([*"abc"], n), **levels}
    )
    return frame.assign(treated=1 * (g < 4), w=rng.uniform(0.2, 3, n))


def published(fit, data, cluster, absorbed="", root=1.0):
    x = np.hstack([fit.design_matrix(data), *(pd.get_dummies(data[f]) for f in absorbed.split())])
    return Cr2(x * np.reshape(root, (-1, 1)), data.y * root, data[cluster])


def assert_published(fit, expected):
    table, units = fit.tidy(), np.eye(len(fit.params))
    known = table.std_error.notna().to_numpy()
    assert_allclose(table.std_error[known], [*map(expected.error, units[known])], rtol=1e-8)
    assert_allclose(table.df[known], [*map(expected.df, units[known])], rtol=1e-8)
    assert_allclose(table.p_value[known], 2 * stats.t.sf(table.statistic.abs(), table.df)[known])
    test = fit.wald_test("f")
    found = test.statistic, test.df_denominator, test.p_value
    assert_allclose(found, expected.test(units[table.term.str.startswith("f[")]), rtol=1e-8)


@pytest.mark.parametrize(
    ("terms", "absorbed", "cluster"),
    [
        ("treated", "", "g"),
        ("C(g)", "", "g"),  # each cluster alone informs a direction
        ("C(k)", "", "g"),  # sparse rows
        ("C(k)", "", "c"),  # clusters too large for all their eigenvalues
        ("treated", "t", "g"),
        ("w", "g t", "g"),
        ("w", "g t", "c"),
        ("w", "g c t", "c"),
        ("w", "c k", "c"),
    ],
)
@settings(max_examples=3)
@given(seeds, st.booleans())
def test_a_linear_model_has_the_published_formulas(terms, absorbed, cluster, seed, is_weighted):
    data, bar = uneven(seed), " | " * bool(absorbed) + " + ".join(absorbed.split())
    weights = {"weights": "w"} if is_weighted else {}
    fit = irls.glm(f"y ~ x + f + {terms}{bar}", data, "gaussian", cluster=cluster, **weights)
    data = data.loc[fit.predict().index]
    root = np.sqrt(data.w.to_numpy()) if is_weighted else 1.0
    assert_published(fit, published(fit, data, cluster, absorbed, root))


def test_a_glm_has_those_of_its_working_linear_model():
    data = uneven().assign(events=lambda d: 1 * (d.y + d.x > 0))
    fit = irls.probit("events ~ x + f + treated", data, cluster="g")
    eta, p = fit.linear_predictor.to_numpy(), fit.predict().to_numpy()
    data["y"] = eta + (data.events - p) / stats.norm.pdf(eta)
    root = stats.norm.pdf(eta) / np.sqrt(p * (1 - p))
    assert_published(fit, published(fit, data, "g", root=root))


@pytest.mark.parametrize("absorbed", ["", "t"])
def test_every_estimate_has_its_own_degrees_of_freedom(absorbed):
    data, bar = uneven(), " | t" * bool(absorbed)
    fit = irls.glm("y ~ x + treated" + bar, data, "gaussian", cluster="g")
    expected = published(fit, data, "g", absorbed)
    rest = pd.get_dummies(data.t).mean().tolist() if absorbed else []
    means = [[*fit.design_matrix(data.assign(treated=k)).mean(), *rest] for k in (0, 1)]
    margins, difference = fit.margins("treated"), fit.marginal_effects(variables="treated")
    assert_allclose(margins.df, [*map(expected.df, means)], rtol=1e-7)
    assert_allclose(margins.std_error, [*map(expected.error, means)], rtol=1e-7)
    assert margins.df[1] < 3 < margins.df[0]
    for row in (difference, fit.estimate("treated")):
        assert_allclose(row.iloc[0, -7:].astype(float), fit.tidy().iloc[-1, 1:].astype(float))


def test_each_prediction_has_its_own():
    data = uneven()
    fit = irls.glm("y ~ x + treated", data, "gaussian", cluster="g")
    found, expected = fit.predict_interval(data.head(20)), published(fit, data, "g")
    reach = stats.t.isf(0.025, [*map(expected.df, fit.design_matrix(data.head(20)).to_numpy())])
    assert_allclose(found.conf_high, found.estimate + reach * found.std_error)


@pytest.mark.parametrize("model", [irls.multinomial, irls.ordinal])
def test_two_outcomes_have_the_logits_tests_and_intervals(model):
    data = uneven().assign(y=lambda d: 1 * (d.y > 0))
    fit, logit = (each("y ~ x + f + treated", data, cluster="g") for each in (model, irls.logit))
    assert_allclose(fit.anova(), logit.anova(), rtol=1e-6)
    found = fit.predict_interval(data.head(9)).query("outcome == 1").drop(columns="outcome")
    assert_allclose(found, logit.predict_interval(data.head(9)), rtol=1e-6)


def test_matched_pairs_have_the_tests_of_a_logit_of_differences():
    data = uneven().assign(y=lambda d: 1 * (d.y > 0), z=lambda d: d.w * d.treated)
    pairs = pd.concat([data, data.assign(y=1 - data.y, x=0.0, z=0.0)]).reset_index()
    fit = irls.clogit("y ~ x + z", pairs, group="index", cluster="g")
    expected = irls.logit("y ~ 0 + x + z", data, cluster="g")
    assert_allclose(fit.tidy().iloc[:, 1:], expected.tidy().iloc[:, 1:], rtol=1e-6)


def test_a_term_given_its_interaction_has_raos_test():
    """In a balanced design it tests the intercept in a regression of the clusters' estimates."""
    rng, cells = np.random.default_rng(0), np.tile([[-1, -1], [-1, 1], [1, -1], [1, 1]], (9, 1))
    data = pd.DataFrame(cells, columns=["a", "b"]).assign(
        y=rng.normal(size=36), g=np.arange(36) // 4
    )
    own = (
        pd.DataFrame({"a": data.a * data.y, "ab": data.a * data.b * data.y}).groupby(data.g).mean()
    )
    found = irls.glm("y ~ a * b", data, "gaussian", cluster="g").anova().loc["a", "p_value"]
    assert found == pytest.approx(irls.glm("a ~ ab", own, "gaussian").pvalues["Intercept"])


def test_a_test_with_too_few_degrees_of_freedom_is_refused():
    fit = irls.glm("y ~ treated * (x + w + f)", uneven(), "gaussian", cluster="g")
    with refuses("too few clusters"):
        fit.wald_test("treated, treated:x, treated:w, treated:f")


def test_brants_test_is_near_the_wald_test_of_stacked_logits():
    data = graded(600).eval("cl = cl % 12")
    found = irls.ordinal("grade ~ x + z", data, cluster="cl").proportional_odds_test()
    both = pd.concat([data.assign(y=data["rank"] <= cut, cut=cut) for cut in (0, 1)])
    stacked = irls.logit("y ~ (x + z) * cut", both.reset_index(), cluster="cl")
    tests = [stacked.wald_test(each) for each in ("x:cut, z:cut", "x:cut", "z:cut")]
    assert_allclose(found.statistic, [test.statistic for test in tests], rtol=0.05)
    assert_allclose(found.p_value, [test.p_value for test in tests], rtol=0.05)


def test_the_summary_shows_them_and_needs_no_caution():
    text = prose(irls.glm("y ~ x + treated | t", uneven(), "gaussian", cluster="g").summary())
    assert "97.5% df" in text and "Caution" not in text and "restrictions" not in text


# Two and three ways


def test_two_ways_add_up_if_that_exceeds_each():
    rng, (g, h) = np.random.default_rng(1), np.divmod(np.arange(600) // 2, 15)
    x, y = (rng.normal(size=20)[g] + rng.normal(size=15)[h] + rng.normal(size=600) for _ in "xy")
    data = pd.DataFrame({"x": x, "y": y, "g": g, "h": h, "both": 15 * g + h})
    fit = irls.glm("y ~ x", data, "gaussian", cluster=["g", "h"])
    a, b, both = (published(fit, data, way) for way in ("g", "h", "both"))
    assert_allclose(fit.cov_params(), a.covariance + b.covariance - both.covariance, rtol=1e-8)
    assert fit.tidy().df[1] == pytest.approx(min(a.df([0, 1]), b.df([0, 1])))


@settings(max_examples=10)
@given(seeds, st.sampled_from([["c", "t"], ["c", "t", "f"]]))
def test_several_ways_are_never_under_their_mean(seed, ways):
    fits = [irls.glm("y ~ x + w", uneven(seed), "gaussian", cluster=each) for each in (ways, *ways)]
    whole, *single = (fit.cov_params().to_numpy() for fit in fits)
    assert np.linalg.eigvalsh(whole - np.mean(single, axis=0))[0] > -1e-12


# Large fits, in which parts are approximate


def many_clusters(count=6000):
    """Four clusters are `treated`, sixty are `rare`, and `trait` has heavy tails."""
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(count), rng.integers(1, 6, count))
    x, noise = rng.normal(size=(2, len(g)))
    columns = {
        "treated": 1 * (g < 4),
        "rare": 1 * (g % 100 == 7),
        "trait": rng.standard_t(3, count)[g],
    }
    frame = pd.DataFrame({"g": g, "x": x, "f": rng.integers(25, size=len(g)), **columns})
    return frame.assign(y=noise + rng.normal(size=count)[g]).sample(frac=1, random_state=0)


@pytest.mark.parametrize("terms", ["", "+ C(f)", "+ C(f):x + C(f)"])
def test_a_sample_of_many_clusters_is_within_a_thousandth(terms, monkeypatch):
    def table(rows):
        return irls.glm(
            f"y ~ x + treated + rare + trait {terms}", rows, "gaussian", cluster="g"
        ).tidy()

    data = many_clusters()
    found = [table(data), table(dd.from_pandas(data.reset_index(), 3))]
    monkeypatch.setattr(cluster_roots, "SAMPLE_SIZE", 10**6)
    exact = table(data)
    for each in found:
        assert_allclose(each.std_error, exact.std_error, rtol=1e-3)
        assert_allclose(stats.t.isf(0.025, each.df), stats.t.isf(0.025, exact.df), rtol=3e-3)


def test_the_pairs_of_clusters_can_be_approximated(monkeypatch):
    def degrees():
        data = many_clusters(100).assign(f=lambda d: d.f % 3)
        fit = irls.glm("y ~ x + C(f) + treated", data, "gaussian", cluster="g")
        return [*fit.tidy().df, fit.wald_test("C(f), x").df_denominator]

    exact = degrees()
    monkeypatch.setattr(satterthwaite, "_AFFORDABLE", 0)
    assert degrees() != exact
    assert_allclose(degrees(), exact, rtol=0.05)


@pytest.mark.parametrize("kind", ["HC2", "HC3"])
@pytest.mark.parametrize("cluster", ["worker", "town"])
def test_many_effects_that_span_clusters_can_be_approximated(kind, cluster, monkeypatch):
    rng, worker = np.random.default_rng(0), np.arange(4000) // 5
    x, y = rng.normal(size=(2, 4000))
    data = {
        "worker": worker,
        "town": worker // 8,
        "firm": rng.integers(150, size=4000),
        "x": x,
        "y": y,
    }

    def error(cov_type):
        options = {"cluster": cluster, "cov_type": cov_type}
        return irls.glm("y ~ x | worker + firm", data, "gaussian", **options).bse["x"]

    exact = error(kind)
    monkeypatch.setattr(leverage, "_MOST_EXACT", 0)
    assert 0 < abs(error(kind) / exact - 1) < 0.05 * abs(error("HC0") / exact - 1)


def test_memory_does_not_grow_as_clusters_times_columns_squared():
    """That would be 20,000 × 200² numbers, or 6,100 MB."""
    rng = np.random.default_rng(0)
    data = {
        "g": np.arange(40_000) // 2,
        "f": rng.integers(200, size=40_000),
        "y": rng.normal(size=40_000),
    }
    tracemalloc.start()
    fit = irls.glm("y ~ C(f)", data, "gaussian", cluster="g")
    assert fit.tidy().df.min() > 100 and fit.anova().p_value.item() > 0.001
    peak = tracemalloc.get_traced_memory()[1] >> 20
    tracemalloc.stop()
    assert peak < 150


# Saved and pooled


@pytest.mark.parametrize("cluster", ["g", ["g", "k"]])
def test_a_loaded_model_keeps_its_tests_and_bounds_the_rest(cluster, path):
    fit = irls.glm("y ~ x * f + treated", uneven(), "gaussian", cluster=cluster)
    loaded, df = reloaded(fit, path), fit.tidy().set_index("term").df
    assert str(loaded.summary()) == str(fit.summary())
    for by in ("term", "variable"):
        assert_allclose(loaded.anova(by), fit.anova(by), rtol=1e-9)
    assert loaded.wald_test("f").p_value == pytest.approx(fit.wald_test("f").p_value)
    assert loaded.estimate("2 * treated").df.item() == pytest.approx(df["treated"])


@settings(max_examples=25)
@given(seeds, st.sampled_from(["g", "c", "k", ["g", "k"]]), st.sampled_from(["", "| t"]))
def test_a_loaded_model_never_has_more_degrees_of_freedom(tmp_path_factory, seed, cluster, bar):
    data = uneven(seed)
    fit = irls.glm(f"y ~ x + f + treated {bar}", data, "gaussian", cluster=cluster)
    loaded = reloaded(fit, tmp_path_factory.mktemp("bound") / "model.json")
    for weight in (-3, 0.2, 1):
        first, second = f"x + {weight} * treated", f"f[T.b] + {weight} * f[T.c]"
        for question in (first, second, f"{first}, {second}"):
            own, bound = (m.wald_test(question).df_denominator for m in (fit, loaded))
            assert not bound > own * (1 + 1e-9)


def test_the_mean_of_a_small_arm_counts_its_clusters_when_loaded(path):
    """It rests on fewer clusters than the intercept or the arms' difference does."""
    data = uneven().assign(g=np.arange(300) % 10)
    fit = irls.glm("y ~ arm", data.assign(arm=1 * (data.g < 3)), "gaussian", cluster="g")
    assert fit.tidy().df.min() > 3
    for each in (fit, reloaded(fit, path)):
        row = each.predict_interval({"arm": 1}).iloc[0]
        assert row.conf_high == pytest.approx(row.estimate + stats.t.isf(0.025, 2) * row.std_error)


def test_a_file_does_not_grow_with_the_clusters():
    def size(count):
        irls.glm("y ~ x + trait", many_clusters(count), "gaussian", cluster="g").save(
            file := io.StringIO()
        )
        return len(file.getvalue())

    assert size(3000) < 1.05 * size(30)


def test_pooling_starts_from_each_estimates_own():
    """With nothing imputed, Barnard and Rubin's are d(d + 1)/(d + 3)."""
    fit = irls.glm("y ~ x + f + treated", uneven(), "gaussian", cluster="g")
    pooled = irls.pool([fit] * 3)
    for call in (
        irls.Result.tidy,
        lambda each: each.margins("treated"),
        lambda each: each.estimate("x + treated"),
    ):
        d = call(fit).df
        assert_allclose(call(pooled).df, d * (d + 1) / (d + 3))
    own, test = fit.wald_test("f"), pooled.wald_test("f")
    d = own.df_denominator
    assert_allclose([test.statistic, test.df_denominator], [own.statistic, d * (d + 1) / (d + 3)])
