"""Margins and effects against their definitions in `predict`, and on awkward fits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit
from scipy.stats import norm

import irls
from tests.conftest import simulate
from tests.support import refuses, warns

FORMULAS = ["y ~ x + g + z", "y ~ ns(x, 3) * g + z", "y ~ x * z + I(x**2):h + g + offset(pos / 9)"]


def by_definition(fit, rows, weights=None, offset=0):
    """A logit's average prediction and its gradient, from the design matrix."""
    x = fit.design_matrix(rows).to_numpy()
    p, w = expit(x @ fit.params.to_numpy() + offset), np.ones(len(x))
    w = (w if weights is None else np.asarray(weights)) / np.sum(w if weights is None else weights)
    return np.r_[w @ p, (w * p * (1 - p)) @ x]


def error(fit, gradient):
    return np.sqrt(gradient @ fit.cov_params().to_numpy() @ gradient)


@given(st.sampled_from(FORMULAS), st.integers(0, 99), st.floats(0.1, 2), st.sampled_from("abc"))
def test_a_change_within_a_setting_is_the_definition(formula, seed, step, level):
    data = simulate(200, seed)
    fit = irls.logit(formula, data, weights="pos")
    rows, offset = data.assign(g=level), ("offset" in formula) * data.pos.to_numpy() / 9
    low, high = (by_definition(fit, rows.assign(x=rows.x + s), data.pos, offset) for s in (0, step))
    found = fit.margins(at={"g": level}).iloc[0]
    assert_allclose([found.estimate, found.std_error], [low[0], error(fit, low[1:])], rtol=1e-8)
    for scale, function, slope in [
        ("difference", lambda p: p, lambda p: 1),
        ("ratio", np.log, lambda p: 1 / p),
        ("odds_ratio", logit, lambda p: 1 / (p - p * p)),
    ]:
        found = fit.marginal_effects({"g": level}, variables="x", change=step, scale=scale).iloc[0]
        value = function(high[0]) - function(low[0])
        spread = error(fit, slope(high[0]) * high[1:] - slope(low[0]) * low[1:])
        ends = value + np.array([0, -1, 1]) * norm.ppf(0.975) * spread
        shown = found[["estimate", "conf_low", "conf_high"]].astype(float)
        assert_allclose(shown, ends if scale == "difference" else np.exp(ends), rtol=1e-7)
        assert_allclose(found.std_error, spread, rtol=1e-7)


def test_a_margins_bounds_are_those_of_one_rows_prediction(data):
    fit, columns = irls.probit("y ~ x + g", data, cluster="cl"), ["conf_low", "conf_high"]
    found = fit.margins(at={"x": -3, "g": "a"})
    assert_allclose(found[columns], fit.predict_interval({"x": -3, "g": "a"})[columns])


@pytest.mark.parametrize("link", ["logit", "cloglog", "cauchit"])
@pytest.mark.parametrize("options", [{}, {"cluster": "cl"}])
def test_many_levels_at_once_are_each_level_alone(link, options):
    data = simulate(6000).assign(g=np.arange(6000) % 40)
    fit = irls.glm("y ~ x + C(g, Sum)", data, "binomial", link, **options)
    for at in ({"g": range(40)}, {"x": np.linspace(-4, 4, 80)}):
        ((name, values),) = at.items()
        alone = pd.concat([fit.margins(at={name: v}) for v in values], ignore_index=True)
        assert_frame_equal(fit.margins(at=at), alone, rtol=1e-9, atol=0)


@pytest.mark.parametrize("form", ["dask", "polars", "loaded", "repeated"])
def test_every_form_of_the_rows_gives_the_same(holes, path, form):
    rows = holes.dropna().assign(g=lambda d: d.g.astype(str))
    fit = other = irls.logit("y ~ ns(x, knots=[-0.5, 0.5]) * g + h + pos", rows, freq_weights="w")
    given = {}
    if form == "dask":
        frame = pytest.importorskip("dask.dataframe").from_pandas(rows, 3)
        other, given = irls.logit(fit.formula, frame, freq_weights="w"), {}
    elif form == "polars":
        given = {"data": pytest.importorskip("polars").from_pandas(holes.drop(columns="y"))}
    elif form == "loaded":
        fit.save(path)
        other, given = irls.load(path), {"data": holes}
    else:
        other = irls.logit(fit.formula, rows.loc[rows.index.repeat(rows.w)])
    for name, options in [
        ("margins", {"variables": "g", "by": "h"}),
        ("margins", {"at": "mean"}),
        ("marginal_effects", {"change": "sd", "scale": "ratio"}),
        ("marginal_effects", {"scale": "elasticity", "by": ["g", "h"]}),
    ]:
        found, expected = getattr(other, name)(**options, **given), getattr(fit, name)(**options)
        assert_frame_equal(found, expected, rtol=1e-6)


def test_groups_may_be_a_column_of_the_data_a_series_or_a_list(holes):
    fit = irls.logit("y ~ x + g", holes)
    band = pd.cut(holes.pos, [0, 2, 10]).where(holes.index != 30)
    expected = fit.predict().groupby(band, observed=True).mean()
    for found in (
        fit.margins(by=band),
        fit.margins(by=band[::-1]),
        fit.margins(by=band[fit.predict().index]),
        fit.margins(by="pos", data=holes.assign(pos=band)),
        fit.margins(by=band, data=holes),
    ):
        assert_allclose(found.estimate, expected)
        assert list(found.pos) == list(expected.index)
    both = fit.margins(by=["g", holes.h.to_numpy()])
    assert_allclose(both.estimate, fit.predict().groupby([holes.g, holes.h]).mean())


def test_the_effect_among_the_exposed_has_both_levels(data, path):
    data["t"] = (data.h == "v").astype(int)
    fit = irls.logit("y ~ t * x + g", data)
    fit.save(path)
    exposed = data[(data.t == 1) & (data.g == "b")]
    effect = (fit.predict(exposed) - fit.predict(exposed.assign(t=0))).mean()
    for model in (fit, irls.load(path)):
        found = model.marginal_effects(data=exposed)
        assert list(found.contrast) == ["1 - 0", "dY/dX", "b - a", "c - a"]
        assert_allclose(found.estimate[0], effect)


def test_a_0_1_column_is_held_at_its_commonest_value(data):
    fit = irls.logit("y ~ x + t", data.assign(t=(data.pos > 1.5).astype(int)))
    assert_allclose(fit.margins(at="mean").estimate, fit.predict({"x": data.x.mean(), "t": 1}))


def test_an_elasticity_under_a_log_link_is_the_coefficient_of_the_logarithm(data):
    fit = irls.glm("count ~ log(pos) + g", data, "quasipoisson")
    found = fit.marginal_effects(scale="elasticity").iloc[0]
    assert_allclose(
        [found.estimate, found.std_error], [fit.params.iloc[-1], fit.bse.iloc[-1]], 1e-6
    )


def test_only_the_level_at_a_limit_loses_its_error(limit_fit):
    margins = limit_fit.margins("g").set_index("g")
    assert margins.estimate["none"] == 0 and list(margins.std_error.isna()) == [0, 0, 0, 1]
    assert list(limit_fit.margins(by="g").std_error.isna()) == [0, 0, 0, 1]
    assert limit_fit.margins(at={"x": [0, 1]}).std_error.notna().all()
    ratios = limit_fit.marginal_effects(variables="g", scale="ratio")
    assert ratios.estimate[2] == 0 and list(ratios.p_value.isna()) == [0, 0, 1]
    pairs = limit_fit.margins("g", hypothesis="pairwise")
    assert list(pairs.std_error.isna()) == list(pairs.hypothesis.str.contains("none"))


def test_a_sandwich_gives_no_error_where_it_is_blind(data):
    data["cl"] %= 10
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ h + x + C(cl)", data, cluster="cl")
    with pytest.warns(irls.IrlsWarning, match="NaN for 2 estimates"):
        assert fit.margins("h").std_error.isna().all()
    assert fit.margins("h", hypothesis="pairwise").std_error.notna().all()
    data.loc[0, "g"] = "lone"
    with pytest.warns(irls.IrlsWarning):
        fit = irls.glm("pos ~ h + g", data, "gaussian", cov_type="HC0")
    assert fit.margins("h").std_error.notna().all()
    with pytest.warns(irls.IrlsWarning, match="single row"):
        assert list(fit.margins("g").std_error.isna()) == [0, 0, 0, 1]


@pytest.mark.parametrize("term", ["C(cl)", "I(cl == 0)"])
@pytest.mark.parametrize("unit", [1, 1000])
def test_effects_in_other_clusters_differ_by_what_the_sandwich_misses(path, term, unit):
    data = simulate(4000).assign(w=lambda d: unit * d.pos)
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit(f"y ~ x + {term}", data, cluster="cl", weights="w")
    fit.save(path)
    for model in (fit, irls.load(path)):
        assert model.marginal_effects(variables="x", data=data).std_error.notna().all()
        with pytest.warns(irls.IrlsWarning, match="single cluster"):
            found = model.marginal_effects(
                {"cl": [0, 1]}, variables="x", data=data, hypothesis="pairwise"
            )
        assert found.estimate.notna().all() and found.std_error.isna().all()


def test_each_group_has_its_own_typical_row(data):
    fit = irls.logit("y ~ x + pos", data)
    band = (data.x > 0).rename("band")
    expected = fit.predict(data[["x", "pos"]].groupby(band).mean())
    assert_allclose(fit.margins(at="mean", by=band).estimate, expected)


@pytest.mark.parametrize("terms", ["w.replace(4, 3)", "count.replace(0, 1) + I(count == 0)"])
def test_a_recoded_value_is_still_a_value(data, terms):
    fit = irls.logit(f"y ~ {terms}", data)
    moved = fit.predict(data[["w", "count"]] + 1) - fit.predict()
    assert_allclose(fit.marginal_effects(change=1).estimate, moved.mean())


@pytest.mark.parametrize("code", [999, -9, 2])  # above, below and among the real values
@pytest.mark.parametrize(
    "terms", ["pos.replace({0}, 1)", "np.where(pos == {0}, 0, pos) + I(pos == {0})"]
)
def test_a_number_that_the_formula_sets_apart_is_a_step(data, terms, code):
    coded = data.assign(pos=data.pos.where(data.index % 5 > 0, code))
    fit = irls.logit(f"y ~ {terms.format(code)}", coded)
    with warns("moves in steps.*change="):
        assert fit.marginal_effects().estimate.isna().all()
    low, high = fit.predict({"pos": [1.5, 3]})
    assert_allclose(fit.marginal_effects(change=(1.5, 3)).estimate, high - low)


@pytest.mark.parametrize("term", ["w.clip(lower=1)", "np.minimum(w, 4)", "w.mask(w < 1)"])
def test_a_corner_at_the_end_of_the_data_does_not_halve_the_slope(data, term):
    found, expected = (irls.logit(f"y ~ {t}", data).marginal_effects() for t in (term, "w"))
    assert_frame_equal(found, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("method", "options", "words"),
    [
        ("margins", {"variables": "nope"}, "does not use"),
        ("margins", {"by": "h"}, "pass data= too"),
        ("margins", {"by": [1, 2]}, "one value a row"),
        ("margins", {"by": np.arange(1200), "data": simulate(1200)}, "over the limit"),
        ("margins", {"at": {"x": range(10**5)}}, "over the limit"),
        ("margins", {"at": {"g": "d"}}, "with g set to d"),
        ("margins", {"data": simulate().assign(x=np.nan)}, "no complete rows"),
        ("marginal_effects", {"change": (0, 1)}, "Name it in variables="),
        ("marginal_effects", {"change": 0}, "other than 0"),
        ("marginal_effects", {"change": 2, "variables": "g"}, "is a factor"),
        ("marginal_effects", {"change": 2, "scale": "elasticity"}, "takes no change="),
        ("marginal_effects", {"change": {"x": 1}, "variables": "g"}, "Add it to variables="),
        ("marginal_effects", {"scale": "risk"}, "not known"),
    ],
)
def test_refusals(logit_fit, method, options, words):
    with refuses(words):
        getattr(logit_fit, method)(**options)


def test_a_setting_that_leaves_rows_with_no_value_has_no_effects(data):
    data["dose"] = data.pos.where(data.h == "v")
    fit = irls.logit("y ~ np.where(h == 'v', dose, 0) + g + x", data)
    with pytest.warns(irls.IrlsWarning, match="a missing value"):
        found = fit.marginal_effects({"h": ["u", "v"]}, variables=["g", "x"])
    assert list(found.estimate.isna()) == list(found.h == "v")


def test_an_average_that_rests_on_the_clusters_own_effects_has_no_error():
    data = simulate(4000)
    data["count"] = np.random.default_rng(1).poisson(np.exp(data.x))
    with pytest.warns(irls.IrlsWarning):
        fit = irls.glm("count ~ x + C(cl)", data, "poisson", cluster="cl")
    with pytest.warns(irls.IrlsWarning, match="NaN for 40 estimates"):
        fit.marginal_effects(variables="x", by="cl")
    # The mean's variance adds about β² var(x) = 1 times the coefficient's.
    with pytest.warns(irls.IrlsWarning, match="NaN for 1 estimate.*ratio"):
        assert fit.marginal_effects(variables="x").std_error.isna().all()
    ratio = fit.marginal_effects(variables="x", change=1, scale="ratio")
    assert_allclose(ratio[["std_error", "df"]].T, [fit.bse[["x"]], fit.tidy().df[-1:]], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
@pytest.mark.parametrize("ending", ["", " | shop"])
def test_an_infinite_mean_makes_its_average_infinite(ending):
    """Level b has a count only at z = 2, so its mean is 0 below that and infinite above."""
    sales = pd.DataFrame(
        {"g": [*"aaaabbb"], "z": [0, 1, 2, 3, 0, 1, 2], "y": [1, 3, 2, 4, 0, 0, 5]}
    )
    sales = pd.concat([sales.assign(shop=1), sales.assign(shop=2)])
    fit, beyond = irls.glm("y ~ g * z" + ending, sales, "poisson"), sales.assign(g="b", z=3)
    assert np.isposinf(fit.predict(beyond)).all()
    assert fit.margins("g")["estimate"].iloc[1] == np.inf
    assert fit.marginal_effects(variables="g")["estimate"].item() == np.inf
    assert np.isnan(fit.marginal_effects(variables="z", data=beyond)["estimate"].item())
