"""Marginal effects against R's marginaleffects and their closed forms."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.reference.compare import against_r, assert_table, fit
from tests.support import design_of, refuses, warns

rng = np.random.default_rng(3)
COLUMNS = {
    "tiny": np.r_[1e-17, 1e-40, rng.uniform(0, 3, 598)],
    "half residue": np.r_[np.full(300, 3e-17), rng.uniform(0, 3, 300)],
    "skewed": np.exp(rng.normal(0, 6, 600)),
    "large": 1.7e9 + rng.uniform(0, 3e6, 600),
    "small": rng.uniform(1, 2, 600) * 1e-12,
}
FUNCTIONS = {
    "log(v)": lambda v: 1 / v,
    "np.log1p(v)": lambda v: 1 / (1 + v),
    "sqrt(v)": lambda v: 0.5 / np.sqrt(v),
    "center(v)": np.ones_like,
    "I(v ** 2)": lambda v: 2 * v,
    "np.arcsinh(v)": lambda v: 1 / np.sqrt(1 + v**2),
}


def slope(fit, name, **options):
    return fit.marginal_effects(**options).set_index("variable").loc[name]


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("code", FUNCTIONS)
def test_slopes_on_awkward_columns(code, column):
    data = simulate(600).assign(v=COLUMNS[column])
    fit = irls.glm(f"pos ~ {code} + x", data, "gaussian")
    mean = FUNCTIONS[code](data.v).mean()
    expected = [fit.params[code] * mean, fit.bse[code] * abs(mean)]
    assert_allclose(slope(fit, "v")[["estimate", "std_error"]].tolist(), expected, rtol=1e-6)


@pytest.mark.parametrize("period", [1.0, 24.0, 7.3])
def test_a_short_cycle_in_a_long_series(period):
    data, omega = simulate(600).assign(t=rng.uniform(0, 1e6, 600)), 2 * np.pi / period
    fit = irls.glm("pos ~ np.cos(omega * t)", data, "gaussian")
    expected = fit.params.iloc[1] * (-omega * np.sin(omega * data.t)).mean()
    assert slope(fit, "t").estimate == pytest.approx(expected, rel=1e-4)


def test_a_kink_far_below_the_spread():
    data = simulate(600).assign(v=COLUMNS["skewed"])
    fit = irls.glm("pos ~ np.minimum(v, 10)", data, "gaussian")
    assert slope(fit, "v").estimate == pytest.approx(fit.params.iloc[1] * (data.v < 10).mean())


def test_the_product_rule_and_the_offset(data):
    formula = "count ~ log(pos) * I(pos**2) + pos:g + offset(log(pos))"
    fit = irls.glm(formula, data, "quasipoisson")
    above, below = (fit.predict(data.assign(pos=data.pos + h)) for h in (1e-5, -1e-5))
    assert slope(fit, "pos").estimate == pytest.approx((above - below).mean() / 2e-5, rel=1e-7)


@pytest.mark.parametrize("formula", ["y ~ pos + h", "y ~ pos * h"])
def test_no_effect_averages_a_probability_above_one(data, formula):
    data["y"] = rng.random(len(data)) < np.exp(-2.5 + 0.4 * data.pos + 0.3 * (data.h == "v"))
    fit = irls.glm(formula, data, "binomial", "log")
    with pytest.warns(irls.IrlsWarning, match="outside the link's range"):
        effects = fit.marginal_effects(at={"pos": [2, 30]})
    assert effects["estimate"].isna().tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    "term",
    ["w.astype('category')", "w.astype(str)", "C(w.astype(int))", "pd.Categorical(w)", "C(w - 1)"],
)
def test_a_number_that_an_expression_makes_a_factor(data, term):
    expected = irls.logit("y ~ C(w) + x", data).marginal_effects()
    for rows in (data, dd.from_pandas(data.sort_values("w"), 3)):
        effects = irls.logit(f"y ~ {term} + x", rows).marginal_effects()
        assert_allclose(effects.iloc[:, 2:], expected.iloc[:, 2:], rtol=1e-6)


def test_rows_that_are_kept_with_a_gap(data):
    data.loc[:59, ["x", "g"]] = np.nan
    fit = irls.logit("y ~ x.fillna(0) + x.isna() * z + g.fillna('c')", data)
    p, effects = fit.fittedvalues, fit.marginal_effects().set_index(["variable", "contrast"])
    expected = fit.params["x.fillna(0)"] * (p * (1 - p) * data.x.notna()).mean()
    assert effects.loc[("x", "dY/dX"), "estimate"] == pytest.approx(expected)
    expected = (fit.predict(data.assign(g="b")) - fit.predict(data.assign(g="a"))).mean()
    assert effects.loc[("g", "b - a"), "estimate"] == pytest.approx(expected)
    assert set(fit.marginal_effects(by="g")["g"]) == {"a", "b", "c"}


def test_a_change_that_needs_a_value_which_is_missing(data):
    data["dose"] = data.pos.where(data.h == "v")
    fit = irls.logit("y ~ np.where(h == 'v', dose, 0)", data)
    with pytest.warns(irls.IrlsWarning, match="effect of h is NaN"):
        effects = fit.marginal_effects().set_index("variable")["estimate"]
    p = fit.fittedvalues
    assert effects["dose"] == pytest.approx(
        fit.params.iloc[1] * (p * (1 - p) * (data.h == "v")).mean()
    )


@against_r("marginal_effects")
def test_marginal_effects(case, r):
    effects = fit(case.model).marginal_effects(**case.args)
    at, by = case.args.get("at"), case.args.get("by")
    labels = ["variable", "contrast", *(at if isinstance(at, dict) else []), *([by] if by else [])]
    effects.index = [
        "|".join(value if isinstance(value, str) else f"{value:g}" for value in row)
        for row in effects[labels].itertuples(index=False)
    ]
    assert_table(effects, r, rtol=1e-4)  # R differentiates numerically, twice


@pytest.mark.parametrize(("family", "power"), [("gamma", 1), ("inverse_gaussian", 2)])
def test_marginal_effects_under_an_inverse_link(data, family, power):
    fit, x = irls.glm("I(count + 1) ~ x", data, family), design_of(data, "x")

    def effect(beta):
        return np.mean(-beta[1] / power * (x @ beta) ** (-1 / power - 1))

    beta = fit.params.to_numpy()
    gradient = np.array([effect(beta + 1e-20j * unit).imag * 1e20 for unit in np.eye(2)])
    expected = [effect(beta), np.sqrt(gradient @ fit.cov_params().to_numpy() @ gradient)]
    assert_allclose(fit.marginal_effects()[["estimate", "std_error"]], [expected], rtol=1e-7)


@pytest.mark.parametrize("name", ["z", "w"], ids=["between the jumps", "on the jumps"])
def test_a_step_function_has_no_marginal_effect(data, name):
    fit = irls.logit(f"y ~ x + np.floor({name})", data)
    with warns(rf"effect of {name} is NaN.*has no slope"):
        found = fit.marginal_effects()["estimate"]
    p = fit.fittedvalues
    assert_allclose(found, [fit.params["x"] * (p * (1 - p)).mean(), np.nan], rtol=1e-7)


def test_too_many_groups():
    fit = irls.logit("y ~ x", simulate(1001))
    with refuses("1,001 groups, over the limit of 1,000"):
        fit.marginal_effects(by="x")
