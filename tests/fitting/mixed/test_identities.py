"""What must not change a fit with random terms, and linear ones against dense formulas."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls

# A simulated variance may be estimated at 0, and the identities must hold there too.
pytestmark = pytest.mark.filterwarnings("ignore::irls.IrlsWarning")

FAMILIES = ["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "ordinal"]
SLOPE, NESTED, CROSSED = "(x | a)", "(1 | a/b)", "(x | a) + (1 | c)"
seeds, structures = st.integers(0, 10**6), st.sampled_from([SLOPE, "(x || a)", NESTED, CROSSED])
every_family = pytest.mark.parametrize("family", FAMILIES)
few = settings(max_examples=5, phases=[Phase.generate])


def simulate(family, seed, n=200):
    """Unequal groups `a`, with `b` nested in them and `c` crossed with them."""
    rng = np.random.default_rng(seed)
    a, b, c = np.sort(rng.integers(0, 14, n)), rng.integers(0, 3, n), rng.integers(0, 7, n)
    x, z, effects = rng.normal(size=n), rng.normal(size=n), rng.normal(size=(4, 42))
    eta = 0.4 * x - 0.3 * z + effects[0, a] + 0.7 * effects[1, a] * x
    eta += 0.6 * (effects[2, 3 * a + b] + effects[3, c])
    latent, mean = eta + rng.logistic(size=n), np.exp(0.5 + eta / 2)
    amount = mean * rng.gamma(3, 1 / 3, n)
    y = {
        "gaussian": latent,
        "binomial": (latent > 0).astype(int),
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.poisson(amount),
        "gamma": amount,
        "ordinal": np.digitize(latent, [-1, 1]),
    }[family]
    return pd.DataFrame({"y": y, "x": x, "z": z, "a": a, "b": b, "c": c}).assign(
        w=rng.integers(1, 4, n)
    )


def fit(family, terms, data, fixed="x + z", **options):
    formula = f"y ~ {fixed} + {terms}"
    if family == "ordinal":
        return irls.ordinal(formula, data, **options)
    return irls.glm(formula, data, family, "log" if family == "gamma" else None, **options)


def laplace(family):
    """For identities that quadrature meets only to within its own error."""
    return {} if family == "gaussian" else {"quadrature": 1}


def assert_same(one, other):
    names = one.params.index
    assert one.llf == pytest.approx(other.llf, abs=1e-6)
    assert_allclose(one.params, other.params[names], atol=1e-5)
    assert_allclose(one.bse, other.bse[names], rtol=1e-3)
    assert_allclose(one.pvalues, other.pvalues[names], atol=1e-3)
    assert one.group_covariance.keys() == other.group_covariance.keys()
    for name, frame in one.group_covariance.items():
        theirs = other.group_covariance[name].loc[frame.index, frame.columns]
        assert_allclose(frame, theirs, rtol=1e-4, atol=1e-4)


@every_family
@few
@given(seeds, structures)
def test_shuffling_rows_and_relabelling_groups(family, seed, terms):
    data, rng = simulate(family, seed), np.random.default_rng(seed)
    labels = {g: np.char.add("n", rng.permutation(14).astype(str))[data[g]] for g in "abc"}
    other = data.assign(**labels).sample(frac=1, random_state=seed)
    one, two = fit(family, terms, data), fit(family, terms, other)
    assert_same(one, two)
    assert_allclose(one.predict(data), two.predict(other).sort_index(), rtol=1e-4, atol=1e-4)


@every_family
@few
@given(
    seeds,
    st.sampled_from([SLOPE, CROSSED]),
    st.sampled_from([1e4, -1e-4, 3]),
    st.sampled_from([2000, 0, -5]),
)
def test_rescaling_and_shifting_a_slope(family, seed, terms, scale, shift):
    data = simulate(family, seed)
    moved = data.assign(x=scale * (data.x + shift))
    one, two = fit(family, terms, data), fit(family, terms, moved)
    jacobian = np.log(abs(scale)) if family == "gaussian" else 0  # REML's has log |X'V⁻¹X|
    assert one.llf == pytest.approx(two.llf + jacobian, abs=1e-4)
    assert one.params["x"] == pytest.approx(two.params["x"] * scale, abs=1e-4)
    assert_allclose(one.pvalues[["x", "z"]], two.pvalues[["x", "z"]], atol=1e-3)
    back = np.array([[1, scale * shift], [0, scale]])
    covariance = back @ two.group_covariance["a"].to_numpy() @ back.T
    assert_allclose(one.group_covariance["a"], covariance, rtol=1e-3, atol=1e-3)
    assert_allclose(one.predict(data), two.predict(moved), rtol=1e-3, atol=1e-3)


@every_family
@few
@given(
    seeds,
    st.sampled_from(
        [
            (NESTED, "(1 | a:b) + (1 | a)"),
            (CROSSED, "(1 | c) + (1 + x | a)"),
            ("(x || a)", "(0 + x | a) + (1 | a)"),
        ]
    ),
)
def test_other_spellings_and_orders_of_terms(family, seed, spellings):
    data = simulate(family, seed)
    one = fit(family, spellings[0], data, **laplace(family))
    assert_same(one, fit(family, spellings[1], data, "z + x", **laplace(family)))


@few
@given(seeds)
def test_the_order_of_slopes(seed):
    data = simulate("gaussian", seed)
    assert_same(fit("gaussian", "(x + z | a)", data), fit("gaussian", "(z + x | a)", data))


@every_family
@few
@given(seeds, structures)
def test_frequency_weights_are_repeated_rows(family, seed, terms):
    data = simulate(family, seed)
    repeated = data.loc[data.index.repeat(data.w)].reset_index(drop=True)
    weighted = fit(family, terms, data, freq_weights="w", **laplace(family))
    assert_same(weighted, fit(family, terms, repeated, **laplace(family)))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "negative_binomial"])
def test_dask_with_one_grouping(family):
    data = simulate(family, 1)
    parts = dd.from_pandas(data.set_index(data.a.rename("key")), npartitions=2)
    one, two = fit(family, SLOPE, data), fit(family, SLOPE, parts.reset_index(drop=True))
    assert_same(one, two)
    assert_allclose(one.predict(data), two.predict(data), rtol=1e-4, atol=1e-4)


def dense(data, covariances, scale, reml):
    """The log-likelihood, coefficients, their covariance and the fitted values, from V itself."""
    X, y = data.assign(one=1)[["one", "x", "z"]].to_numpy(), data.y.to_numpy()
    shared = 0
    for name, frame in covariances.items():
        group = data.groupby(name.split(":")).ngroup().to_numpy()
        Z = data.assign(Intercept=1)[frame.index].to_numpy()
        shared += (group[:, None] == group) * (Z @ frame.to_numpy() @ Z.T)
    inverse = np.linalg.inv(shared + np.diag(scale / data.w))
    covariance = np.linalg.inv(X.T @ inverse @ X)
    params = covariance @ X.T @ inverse @ y
    left = y - X @ params
    deviance = (len(y) - 3 * reml) * np.log(2 * np.pi) + left @ inverse @ left
    deviance -= np.linalg.slogdet(inverse)[1] + reml * np.linalg.slogdet(covariance)[1]
    return -deviance / 2, params, covariance, X @ params + shared @ inverse @ left


@settings(max_examples=15)
@given(seeds, structures | st.just("(x | a/b) + (z | c)"), st.booleans())
def test_a_linear_model_against_dense_matrices(seed, terms, reml):
    data, rng = simulate("gaussian", seed, 120), np.random.default_rng(seed)
    found = fit("gaussian", terms, data, weights="w", reml=reml)
    llf, params, covariance, fitted = dense(data, found.group_covariance, found.scale, reml)
    assert found.llf == pytest.approx(llf, abs=1e-7)
    assert_allclose(found.params, params, atol=1e-6)
    assert_allclose(found.cov_params(), covariance, atol=1e-6)
    assert_allclose(found.predict(data), fitted, atol=1e-6)
    for name, frame in found.group_covariance.items():
        for _ in range(3):
            turn = np.eye(len(frame)) + 0.01 * rng.normal(size=frame.shape)
            moved = turn @ frame.to_numpy() @ turn.T + 1e-4 * np.diag(rng.random(len(frame)))
            moved = np.diag(moved.diagonal()) if "||" in terms else moved
            near = found.group_covariance | {name: pd.DataFrame(moved, frame.index, frame.index)}
            assert dense(data, near, found.scale, reml)[0] < llf + 1e-9
    for factor in (0.999, 1.001):
        assert dense(data, found.group_covariance, found.scale * factor, reml)[0] < llf
