"""Flat and infinite directions, each of which gets its limit or a refusal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.distributions.two_part.samples import DATA, both_models, in_level_c, simulate
from tests.support import refuses, reloaded, warns


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_without_inflation_the_fit_is_the_plain_one(family, path):
    rows = DATA.assign(y=DATA["y"].where(DATA["y"] > 0, DATA["plain"]))
    rows = rows if family != "poisson" else DATA.assign(y=np.maximum(DATA["plain"], DATA["z"] > 0))
    with warns("The count explains all the zeros"):
        fit = irls.zero_inflated("y ~ x + f", rows, family, zeros="1")
    plain = irls.glm("y ~ x + f", rows, family)
    assert_allclose(fit.params["count"], plain.params, atol=1e-7)
    assert_allclose([fit.llf, fit.aic], [plain.llf, plain.aic])
    assert_allclose(reloaded(fit, path).predict(rows), plain.predict(), rtol=1e-6)


@both_models
def test_without_overdispersion_the_fit_is_poissons(model):
    rows = DATA.assign(y=np.random.default_rng(0).binomial(8, 0.4, len(DATA)) * (DATA["y"] > 0))
    with warns("θ is infinite"):
        fit = model("y ~ x", rows)
    poisson = model("y ~ x", rows, "poisson")
    assert fit.theta == np.inf
    assert_allclose([*fit.params, *fit.bse], [*poisson.params, *poisson.bse], atol=1e-7)


def test_at_a_theta_of_zero_the_positive_part_is_the_logarithmic_series(path):
    sizes = stats.zipf(2.2).rvs(len(DATA), random_state=1).clip(max=500)
    rows = DATA.assign(y=(DATA["y"] > 0) * sizes)
    with warns("θ is 0"):
        fit = irls.hurdle("y ~ 1", rows)
    law, share = stats.logser(stats.logistic.cdf(fit.params.iloc[0])), (rows["y"] > 0).mean()
    positive = rows["y"][rows["y"] > 0]
    assert_allclose(law.mean(), positive.mean())  # the likelihood's equation
    assert_allclose(
        fit.llf, law.logpmf(positive).sum() - len(rows) * stats.bernoulli(share).entropy()
    )
    found = reloaded(fit, path).predict_distribution(rows.head(1), up_to=2)
    assert_allclose(found.iloc[0], [1 - share, *share * law.pmf([1, 2])])
    assert fit.simulate(50).mean(axis=None) == pytest.approx(rows["y"].mean(), rel=0.05)


@pytest.mark.parametrize(
    ("model", "values", "infinite"),
    [
        (irls.hurdle, DATA["y"] + 1, {"any": np.inf}),
        (irls.hurdle, 0, {"any": -np.inf}),
        (irls.hurdle, DATA["y"].clip(0, 1), {"positive": -np.inf}),
        (irls.zero_inflated, DATA["y"] + 1, {"zero": -np.inf}),
        (irls.zero_inflated, 0, {"count": -np.inf, "zero": np.inf}),
    ],
)
def test_a_level_at_a_limit_keeps_its_mean(model, values, infinite):
    rows = in_level_c(values)
    with warns("Separation|positive part does not use the zeros"):
        fit = model("y ~ f", rows)
    assert fit.params[np.isinf(fit.params)].xs("f[T.c]", level="term").to_dict() == infinite
    assert fit.bse.max() < 1
    assert_allclose(fit.margins("f")["estimate"], rows.groupby("f")["y"].mean(), atol=1e-7)


def test_a_limit_that_leaves_one_cell_keeps_its_peak():
    """All the zeros are in one cell, so it has a mixture of its own, and the others have none."""
    rows = DATA.assign(u=1 * (DATA["z"] > 0), v=1 * (DATA["f"] == "c"), y=DATA["plain"] + 20)
    cell = (rows["u"] + rows["v"]) == 2
    rows.loc[cell & (rows["w"] > 1.5), "y"] = 0
    with warns("Separation"):
        fit = irls.zero_inflated("y ~ 1", rows, "poisson", zeros="u + v")
    assert_allclose(fit.predict(which="zero"), cell * (rows["y"][cell] == 0).mean(), atol=1e-8)


@both_models
@pytest.mark.parametrize(
    ("y", "words"),
    [
        (DATA["y"] + 1, "has no zeros"),
        (0, "is 0 in every row"),
        (DATA["y"] > 0, "only 0 or 1.* irls.logit"),
        (DATA["amount"], "must be a count.* family='gamma'"),
        (DATA["y"] - 1, "must be zero or more"),
    ],
)
def test_a_response_without_two_parts_is_refused(model, y, words):
    with refuses(words):
        model("y ~ x", DATA.assign(y=y))


@both_models
def test_a_column_of_timestamps_gives_the_same_fit(model):
    fit, plain = (model("y ~ x", rows) for rows in (DATA.eval("x = 1.7e9 + 1e3 * x"), DATA))
    assert_allclose(fit.predict(), plain.predict(), rtol=1e-6)


def test_a_far_zero_leaves_the_count_alone():
    (row, *_) = DATA.index[DATA["y"] == 0]
    far = DATA.assign(x=DATA["x"].mask(DATA.index == row, 99_999_999))
    assert_allclose(*(irls.hurdle("y ~ x", d).params["positive"] for d in (far, DATA)), rtol=1e-6)


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(25, 80))
def test_on_few_rows_a_larger_model_is_never_less_likely(seed, n):
    rows = simulate(n, seed)
    plain = irls.glm("y ~ x", rows, "negative_binomial")
    poisson, fit = (
        irls.zero_inflated("y ~ x", rows, f, zeros="1") for f in ("poisson", plain.family)
    )
    assert fit.llf > max(plain.llf, poisson.llf) - 1e-6
    assert fit.bse.max() < 1000


@both_models
def test_a_reference_level_of_only_zeros_is_refused_with_one_that_works(model):
    rows = DATA.assign(y=DATA["y"] * (DATA["f"] != "a"))
    with refuses("always 0 in 'a'.* reference={'f': 'b'}"):
        model("y ~ f", rows)
    with warns("Separation|Aliased"):
        fit = model("y ~ f", rows, reference={"f": "b"})
    others = model("y ~ f", rows[rows["f"] != "a"])
    assert_allclose(*(f.params.xs("f[T.c]", level="term") for f in (fit, others)), rtol=1e-6)


def test_a_step_has_no_slope():
    rows = DATA.assign(y=(DATA["plain"] + 5) * (DATA["z"] < 1))
    with warns("Separation.* little or no inflation"):
        fit = irls.zero_inflated("y ~ x + z", rows, "poisson", zeros="z")
    with warns("NaN"):
        effects = fit.marginal_effects().set_index("variable")["estimate"]
    assert np.isnan(effects["z"]) and effects["x"] > 0
