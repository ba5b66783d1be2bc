"""Errors on which a sandwich has no information."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.every_model import cases

pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")


@pytest.fixture
def states():
    data = simulate(900)
    data["state"], data["year"] = data.index % 15, data.index // 15 % 6
    return data.assign(treated=(data.state == 4) * 1, post=(data.year > 2) * 1)


def without_errors(fit):
    return list(fit.bse.index[fit.bse.isna()])


def test_one_treated_cluster_in_a_difference_in_differences(states, tmp_path):
    with pytest.warns(irls.IrlsWarning, match="NaN for treated, treated:post: each rests"):
        fit = irls.logit("y ~ x + treated * post", states, cluster="state")
    fit.save(tmp_path / "m.json")
    for model in (fit, irls.load(tmp_path / "m.json")):
        assert without_errors(model) == ["treated", "treated:post"]
        assert model.cov_params().isna().sum().tolist() == [2, 2, 5, 2, 5]
        assert model.anova()["p_value"].isna().tolist() == [False, True, True, True]
        assert np.isnan(model.llr) and "errors are NaN" in str(model.summary())
        errors = model.predict_interval({"x": 0, "post": 1, "treated": [0, 1]})["std_error"]
        assert errors.isna().tolist() == [False, True]
        with pytest.raises(irls.IrlsError, match="single cluster"):
            model.wald_test("treated + x = 0")
        assert model.wald_test("x = 0").p_value == pytest.approx(model.pvalues["x"])
    effects = fit.marginal_effects(by="treated").set_index(["variable", "treated"])["std_error"]
    # In the treated state even the slope of x bends with that state's own level.
    assert effects.isna().tolist() == [False, True, True, True, False, True]
    assert fit.marginal_effects(variables="x")["std_error"].notna().all()


def test_the_other_errors_are_the_sandwich(states):
    fit = irls.glm("pos ~ x + C(state)", states, "gaussian", cluster="state", cov_type="HC0")
    x = states.x - states.groupby("state").x.transform("mean")
    scores = (x * fit.resid_response).groupby(states.state).sum()
    assert without_errors(fit) == list(fit.params.index.drop("x"))
    assert fit.bse["x"] == pytest.approx(np.sqrt(15 / 14 * (scores**2).sum()) / (x**2).sum())
    assert fit.conf_int().loc["x", "conf_high"] - fit.params["x"] == pytest.approx(
        scipy.stats.t.ppf(0.975, 14) * fit.bse["x"]
    )


@pytest.mark.parametrize(
    "term", ["C(state, Sum)", "C(state):z", "C(state) + ns(z, 2)", "C(state) + t"]
)
def test_any_coding_of_the_clusters(states, term):
    states["t"] = 1.7e9 + 10 * states.z
    fit = irls.logit(f"y ~ x + {term}", states, cluster="state")
    expected = [
        n for n in fit.params.index if "state" in n or (n == "Intercept" and ":" not in term)
    ]
    assert without_errors(fit) == expected
    assert fit.marginal_effects().set_index("variable").loc["x", "std_error"] > 0


def test_either_of_two_ways(states):
    fit = irls.logit("y ~ x + I(year == 1) + treated", states, cluster=["state", "year"])
    assert without_errors(fit) == ["I(year == 1)[T.True]", "treated"]


def test_on_dask_a_cluster_spans_partitions(states):
    fit = irls.logit("y ~ x + treated", dd.from_pandas(states, 4), cluster="state")
    assert without_errors(fit) == ["treated"]


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_a_level_of_one_row_leaves_the_other_errors(data, kind):
    data.loc[0, "g"] = "d"
    fit = irls.glm("pos ~ x + g", data, "gamma", "log", cov_type=kind)
    rest = irls.glm("pos ~ x + g", data[1:], "gamma", "log", cov_type=kind)
    ratio = np.sqrt(300 / 299) if kind == "HC1" else 1
    assert_allclose(fit.bse.drop("g[T.d]"), ratio * rest.bse, rtol=1e-7)
    assert fit.marginal_effects()["std_error"].isna().tolist() == [False, False, False, True]


def test_a_baseline_of_one_row(data):
    data.loc[0, "g"] = "Z"
    fit = irls.glm("pos ~ x + g", data, "gaussian", cov_type="HC1")
    assert without_errors(fit) == ["Intercept", "g[T.a]", "g[T.b]", "g[T.c]"]
    assert 0 < fit.wald_test("g[T.a] = g[T.b]").p_value < 1


@given(st.integers(0, 10**6), st.integers(3, 8), st.integers(1, 7))
def test_against_the_definition(seed, n_clusters, n_traits):
    """Columns that are constant within clusters, or that few clusters have."""
    rng = np.random.default_rng(seed)
    cluster = np.arange(120) % n_clusters
    traits = rng.integers(0, 3, (n_clusters, min(n_traits, n_clusters - 1))) * 1.0
    local = rng.normal(size=(120, 2)) * (cluster[:, None] <= [0, 1])
    x = np.column_stack([np.ones(120), traits[cluster], local[:, seed % 2 :]])
    if np.linalg.matrix_rank(x) < x.shape[1]:
        return
    frame = pd.DataFrame(x[:, 1:]).add_prefix("v").assign(y=rng.normal(size=120))
    directions = np.hstack([scipy.linalg.null_space(x[cluster != g]) for g in range(n_clusters)])
    fit = irls.glm("y ~ .", frame, "gaussian", cluster=cluster)
    assert fit.bse.isna().tolist() == (np.abs(directions) > 1e-9).any(axis=1).tolist()


@pytest.mark.parametrize("seed", [6, 27, 38])
def test_a_cluster_whose_own_information_is_indefinite_is_not_blind(seed):
    """With a random intercept it often is. Each term varies in all the clusters."""
    data = cases.simulate(np.random.default_rng(seed), n_rows=50, n_units=12)
    fit = irls.glm("count ~ x + z + g + (1 | unit)", data, "poisson", cluster="school")
    assert without_errors(fit) == []


@pytest.mark.filterwarnings("ignore:The groups differ")
def test_a_group_sd_of_zero_leaves_the_ordinary_clustered_errors(data, path):
    data["cl"] = np.argsort(np.lexsort([data.x, data.y])) % 20  # groups more alike than by chance
    fit = irls.logit("y ~ x + (1 | cl)", data, cluster="cl")
    assert fit.group_sd == 0
    fit.save(path)
    expected = irls.logit("y ~ x", data, cluster="cl").bse
    assert irls.load(path).bse.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-6)
