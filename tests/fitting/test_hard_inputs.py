"""The plain logit's hard inputs, through every model.

Each is compared with an easy input that has the same answer by an identity, or with mpmath.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import irls
from tests.exact import polish_logit
from tests.support import warns

CODE = 99_999_999
SIZES = [CODE, 1e10, 1e15]
pytestmark = pytest.mark.filterwarnings("ignore:The counts are overdispersed")


def table(n=160, seed=1):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    data = pd.DataFrame({"x": x, "z": z, "b": rng.integers(2, size=n), "set": np.arange(n) // 4})
    data["g"], data["h"], data["f"] = (
        np.arange(n) % 8,
        rng.integers(3, size=n),
        rng.choice([*"abc"], n),
    )
    eta = 1.2 * x - 0.5 * z + rng.normal(size=8)[data["g"]]
    data["y"], data["count"] = rng.binomial(1, expit(eta)), rng.poisson(np.exp(eta / 2))
    data["grade"] = np.digitize(eta + rng.logistic(size=n), [-1, 1])
    utility = pd.Series(eta + rng.gumbel(size=n))
    data["chosen"] = 1 * (utility == utility.groupby(data["set"]).transform("max"))
    # These differ by `h` too, and within `g` by `b` and in the slope of `v`, which is z.
    eta += np.array([-1.2, 0, 1.2])[data["h"]] + np.linspace(-1.5, 1.5, 8)[data["g"]] * z
    eta += 0.8 * rng.normal(size=(8, 2))[data["g"], data["b"]] + 1.5 * (data["g"] % 2 - 0.5)
    data["answer"], data["reading"] = rng.binomial(1, expit(eta)), eta + rng.normal(size=n)
    data["visits"] = rng.poisson(np.exp(eta / 2) * rng.gamma(3, 1 / 3, n))
    return data.assign(positive=data["count"] + 1, v=z)


def lasso(formula, data, family):
    """Its penalty is on the sum of the losses, so a row with no loss does not count."""
    return irls.elastic_net(formula, data, family, penalty=0.2 / len(data), standardize=False)


def nonparallel(formula, data):
    return irls.ordinal(f"{formula} + C(h)", data, nonparallel="h")


class Model(NamedTuple):
    function: Callable
    response: str
    tail: str = ""

    def fit(self, terms, data):
        return self.function(f"{self.response} ~ {terms} {self.tail}", data)

    def lowest(self, data, count=1):
        """Some rows with the least response, each in another group."""
        y = data[self.response]
        return data[y == y.min()].drop_duplicates("set").index[:count]


poisson = partial(irls.glm, family="poisson")
MODELS = {
    "logit": Model(irls.logit, "y"),
    "conditional": Model(partial(irls.clogit, group="g"), "y"),
    "choice": Model(partial(irls.clogit, group="set"), "chosen"),
    "multinomial": Model(irls.multinomial, "grade"),
    "ordinal": Model(irls.ordinal, "grade"),
    "nonparallel": Model(nonparallel, "grade"),
    "fixed effects": Model(irls.logit, "y", "| g"),
    "two-way counts": Model(poisson, "count", "| g + h"),
    "truncated counts": Model(partial(irls.glm, family="truncated_poisson"), "positive"),
    "random intercept": Model(irls.logit, "y", "+ (1 | g)"),
    # The default count of points leaves an error in the fifth digit.
    "random slope": Model(partial(irls.logit, quadrature=20), "answer", "+ (v | g)"),
    "crossed": Model(irls.logit, "answer", "+ (1 | g) + (1 | h)"),
    "nested counts": Model(partial(irls.glm, family="negative_binomial"), "visits", "+ (1 | g/b)"),
    "random ordinal": Model(irls.ordinal, "grade", "+ (1 | g)"),
}
RANDOM = [name for name, model in MODELS.items() if model.tail.startswith("+")]
LINEAR = {
    name: Model(partial(irls.glm, family="gaussian"), "reading", f"+ {terms}")
    for name, terms in {
        "linear slope": "(v | g)",
        "linear nested": "(1 | g/b)",
        "linear crossed": "(v || g) + (1 | h)",
    }.items()
}
gee = partial(irls.logit, cluster="g")
GEE = {
    "exchangeable": Model(partial(gee, correlation="exchangeable"), "answer"),
    "AR(1)": Model(partial(gee, correlation="ar1", time="set"), "answer"),
}
LASSOS = {
    "lasso": Model(partial(lasso, family="binomial"), "y"),
    "lasso of counts": Model(partial(lasso, family="poisson"), "count"),
    "multinomial lasso": Model(partial(lasso, family="multinomial"), "grade"),
}


def each(models, *, but=()):
    models = {name: model for name, model in models.items() if name not in but}
    return pytest.mark.parametrize("model", models.values(), ids=models)


def slopes(values, terms):
    return values[values.index.get_level_values(-1).isin(terms)].to_numpy()


def assert_same(fit, easy, terms=("x", "z"), rtol=1e-6):
    expected = slopes(easy.params, terms)
    assert len(expected) >= len(terms)
    assert_allclose(slopes(fit.params, terms), expected, rtol, equal_nan=False)
    if not hasattr(fit, "path"):
        assert_allclose(slopes(fit.bse, terms), slopes(easy.bse, terms), rtol, equal_nan=False)


def with_values(data, rows, **values):
    return data.assign(**{k: data[k].mask(data.index.isin(rows), v) for k, v in values.items()})


@each(MODELS | LASSOS)
@pytest.mark.parametrize(("size", "count"), [(CODE, 1), (1e10, 4), (1e15, 1), (1e30, 1)])
def test_far_rows_that_are_fitted_perfectly_change_nothing(model, size, count):
    rows = model.lowest(data := table(), count)
    fit = model.fit("x + z", with_values(data, rows, x=-size))
    assert_same(fit, easy := model.fit("x + z", data.drop(rows)))
    assert fit.nobs == easy.nobs + count


@each(MODELS | LASSOS, but=["multinomial", "multinomial lasso"])
@pytest.mark.parametrize("size", [1e10, 1e15])
def test_a_far_row_on_the_wrong_side_holds_the_slope_at_zero(model, size):
    rows = model.lowest(data := table())
    fit = model.fit("x + z", with_values(data, rows, x=size))
    # The slope model's Hessian is from differences over 1e-4 errors, here along other directions.
    rtol = 1e-4 if model is MODELS["random slope"] else 1e-6
    assert_same(fit, model.fit("z", data.drop(rows)), ["z"], rtol)
    assert -50 / size < fit.params["x"] < 0


@each(MODELS)
@pytest.mark.parametrize("size", SIZES)
def test_a_far_value_in_an_interaction_is_neither_aliased_nor_separated(model, size):
    data = table()
    rows = [model.lowest(data[data["b"] == level])[0] for level in (0, 1)]
    for far in (rows, rows[1:]):
        fit = model.fit("x * b + z", with_values(data, far, x=-size))
        assert_same(fit, model.fit("x * b + z", data.drop(far)))


@each(MODELS | LINEAR | GEE)
def test_a_code_beside_its_own_indicator_is_as_good_as_zero(model):
    data = table().assign(known=lambda d: 1 * (d.index % 7 > 0))
    coded, zero = (data.assign(x=data["x"].where(data["known"] == 1, v)) for v in (CODE, 0))
    assert_same(model.fit("x + z + known", coded), model.fit("x + z + known", zero))


@pytest.mark.parametrize("size", [1e10, 1e12])
def test_far_rows_of_two_outcomes_give_them_one_slope(size):
    """So x drops out of the odds between them, which its slopes' difference alone could set."""
    data = table()
    rows = [data.index[data["grade"] == grade][0] for grade in (1, 2)]
    fit = irls.multinomial("grade ~ x", with_values(data, rows, x=size))
    merged = irls.logit("I(grade > 0) ~ x", data.drop(rows))
    assert_allclose(slopes(fit.params, ["x"]), merged.params["x"], rtol=1e-6)


@each(MODELS | LASSOS | LINEAR | GEE)
@pytest.mark.parametrize("epoch", [1.7e9, 1.7e12])
def test_timestamps(model, epoch):
    data = table().assign(x=lambda d: (3600 * d["x"]).round())
    assert_same(model.fit("x + z", data.assign(x=data["x"] + epoch)), model.fit("x + z", data))


@each({"logit": MODELS["random slope"], "linear": LINEAR["linear slope"]})
@pytest.mark.parametrize(("unit", "epoch"), [(1, 2010), (3600, 1.7e9), (3600, 1.7e12), (1e-9, 0)])
def test_a_random_slope_of_years_or_timestamps(model, unit, epoch):
    data = table().assign(v=lambda d: (64 * d["v"]).round() / 64)
    moved = data.assign(v=unit * data["v"] + epoch)
    fit, easy = model.fit("x + z", moved), model.fit("x + z", data)
    assert_same(fit, easy)
    assert_allclose(unit * fit.group_sd["g", "v"], easy.group_sd["g", "v"], rtol=1e-6)
    assert_allclose(fit.predict(moved), easy.predict(data), rtol=1e-6, atol=1e-6)


@each(LINEAR)
@pytest.mark.parametrize(("unit", "origin"), [(1, 1.7e9), (1e12, 0), (1e-12, 0)])
def test_a_linear_mixed_model_in_other_units(model, unit, origin):
    data = table().assign(reading=lambda d: (64 * d["reading"]).round() / 64)
    moved = data.assign(reading=unit * data["reading"] + origin)
    fit, easy = model.fit("x + z", moved), model.fit("x + z", data)
    for name in ("params", "bse"):
        assert_allclose(getattr(fit, name)[1:] / unit, getattr(easy, name)[1:], rtol=1e-6)
    assert_allclose(fit.group_sd / unit, easy.group_sd, rtol=1e-6)


@each(LINEAR)
@pytest.mark.parametrize("size", SIZES[1:])
def test_a_far_row_holds_a_linear_slope_at_zero(model, size):
    """The slope's column is then the row's own dummy, which REML takes as dropping the row."""
    rows = model.lowest(data := table())
    fit = model.fit("x + z", with_values(data, rows, x=size))
    assert_same(fit, model.fit("z", data.drop(rows)), ["z"])


@each(LINEAR)
def test_an_aliased_column_changes_no_linear_mixed_model(model):
    data = table().assign(total=lambda d: d["x"] + d["z"])
    with warns("total"):
        fit = model.fit("x + z + total", data)
    assert_same(fit, easy := model.fit("x + z", data))
    assert_allclose([fit.llf, *fit.group_sd], [easy.llf, *easy.group_sd], rtol=1e-6)


@each(MODELS | LINEAR | GEE)
def test_a_cubic_in_the_year(model):
    data, terms = table().assign(x=lambda d: (4 * d["x"]).round()), "x + I(x**2) + I(x**3) + z"
    assert_same(model.fit(terms, data.assign(x=data["x"] + 2010)), model.fit(terms, data), ["z"])


@each(MODELS | LINEAR | GEE)
def test_nearly_collinear_columns(model):
    data = table().assign(w=lambda d: d["x"] + 1e-7 * d["z"])
    assert_same(model.fit("x + w + b", data), model.fit("x + z + b", data), ["b"])


@each(MODELS)
def test_collinear_columns_beside_a_far_value(model):
    rows = model.lowest(data := table())
    far = with_values(data, rows, x=-CODE).assign(total=lambda d: d["x"] + d["z"])
    with warns("total"):
        fit = model.fit("x + z + total", far)
    assert_same(fit, model.fit("x + z", data.drop(rows)))


@each(MODELS | LASSOS | LINEAR | GEE, but=["multinomial", "multinomial lasso"])
def test_a_large_offset(model):
    assert_same(model.fit("x + z + offset(w)", table().assign(w=8.0)), model.fit("x + z", table()))


@each(MODELS)
@pytest.mark.parametrize("size", SIZES[:2])
def test_a_separated_level_beside_a_far_value(model, size):
    rows = model.lowest(data := table(), 4)
    data["rare"] = 1 * data.index.isin(rows[1:])
    with warns("Separation"):
        fit = model.fit("x + z + rare", with_values(data, rows[:1], x=-size))
    assert (slopes(fit.params, ["rare"]) == -np.inf).all()
    assert_same(fit, model.fit("x + z", data.drop(rows)))


@each(MODELS, but=["two-way counts", "truncated counts", "nested counts"])
def test_complete_separation(model):
    data = table().assign(x=lambda d: d[model.response] + d["z"])
    with pytest.raises(irls.SeparationError):
        model.fit("x + z", data)


@each(MODELS, but=["multinomial", *RANDOM])
def test_profiles_beside_a_far_value_and_timestamps(model):
    rows = model.lowest(data := table(80))
    data["z"] = (3600 * data["z"]).round()
    expected = model.fit("x + z", data.drop(rows)).conf_int(method="profile").loc[["x", "z"]]
    for hard in (with_values(data, rows, x=-CODE), data.drop(rows).assign(z=data["z"] + 1.7e12)):
        bounds = model.fit("x + z", hard).conf_int(method="profile")
        assert_allclose(bounds.loc[["x", "z"]], expected, rtol=1e-6)
        assert np.isfinite(bounds).all(axis=None)


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("grade", [0, 2])
def test_ordinal_profiles_with_a_separated_reference(link, grade):
    data = table(80).assign(grade=lambda d: d["grade"].mask(d["f"] == "a", grade))
    bounds = irls.ordinal("grade ~ x + f", data, link=link).conf_int(method="profile")
    rest = irls.ordinal("grade ~ x + f", data[data["f"] != "a"], link=link)
    assert_allclose(bounds.loc["x"], rest.conf_int(method="profile").loc["x"], rtol=1e-6)
    assert (np.isfinite(bounds.drop("x")).sum(axis=1) == 1).all()


def as_pairs(terms, data):
    """Each row against a row of zeros is a logit, whose intercept is the column `one`."""
    rows = data.assign(one=1, pair=range(len(data)))
    zeros = (0 * rows).assign(y=1 - data["y"], pair=rows["pair"])
    return irls.clogit(f"y ~ one + {terms}", pd.concat([rows, zeros]), group="pair")


AS_LOGIT = {
    "conditional": as_pairs,
    "multinomial": lambda terms, data: irls.multinomial(f"y ~ {terms}", data),
    "ordinal": lambda terms, data: irls.ordinal(f"y ~ {terms}", data),
    "fixed effects": lambda terms, data: irls.logit(f"y ~ {terms} | all", data.assign(all=0)),
}
STEEP = {
    "overshoot": {"x": [6, 4, -39, -3, 2, 0], "z": [2, 0, 6, -48, 0, 0], "y": [0, 1, 1, 1, 0, 1]},
    "one event": {"x": np.repeat([-1, 0, 2, 100], [1, 1, 100, 10]), "y": 1 * (np.arange(112) == 1)},
    "hairline": {"x": [-3, -2, -1, 1e-6, -1e-6, 1.5, 2, 3], "y": [0, 0, 0, 0, 1, 1, 1, 1]},
}


@each(AS_LOGIT)
@pytest.mark.parametrize("columns", STEEP.values(), ids=STEEP)
def test_small_tables_that_defeat_plain_newton(model, columns):
    data = pd.DataFrame(columns)
    terms = [*data.columns.drop("y")]
    design = [np.ones(len(data)), *data[terms].to_numpy(float).T]
    start = irls.logit("y ~ .", data).params
    exact = np.array(polish_logit(design, data["y"].tolist(), start))[:, 1:]
    fit = model(" + ".join(terms), data)
    assert_allclose([slopes(fit.params, terms), slopes(fit.bse, terms)], exact, rtol=1e-5)


@pytest.mark.parametrize("size", SIZES)
def test_theta_in_a_panel_beside_a_far_value(size):
    data = table(400)
    data["count"] = np.random.default_rng(0).negative_binomial(2, 2 / (2 + np.exp(data["x"] / 2)))
    model = Model(partial(irls.glm, family="negative_binomial"), "count", "| g")
    rows = model.lowest(data)
    fit = model.fit("x + z", with_values(data, rows, x=-size))
    assert_same(fit, easy := model.fit("x + z", data.drop(rows)))
    assert_allclose(fit.theta, easy.theta, rtol=1e-6)


@pytest.mark.parametrize("size", SIZES[:2])
def test_firth_finds_the_higher_peak_beside_a_far_value(size):
    """Holding the slope at 0 gains under log(size) in the penalty, and here loses more."""
    data, model = table(400), Model(partial(irls.logit, firth=True), "y")
    rows = model.lowest(data)
    easy = model.fit("x + z", data.drop(rows))
    assert easy.llf - model.fit("z", data.drop(rows)).llf > np.log(size)
    assert_same(model.fit("x + z", with_values(data, rows, x=-size)), easy)


@pytest.mark.parametrize("size", SIZES)
def test_the_validated_slope_beside_a_far_value(size):
    data, model = table(), MODELS["logit"]
    rows = model.lowest(data)
    far, easy = with_values(data, rows, x=-size), data.drop(rows)
    found, expected = (model.fit("x + z", d).validate(folds=d["g"]).validated for d in (far, easy))
    assert_allclose(found["calibration_slope"], expected["calibration_slope"], rtol=1e-6)
