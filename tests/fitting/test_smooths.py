"""Smooths, against mgcv and against the penalised likelihood written out."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate
from scipy.special import expit

import irls
import irls.sklearn
from tests.reference import smooths
from tests.reference.smooths.cases import CASES
from tests.studies import smooths as study
from tests.support import printed_row, prose, refuses, reloaded, warns

R = json.loads(Path(smooths.__file__).with_name("values.json").read_text())


def simulate(n=600, seed=2):
    rng = np.random.default_rng(seed)
    x, z, f, g = *rng.random((2, n)), rng.choice([*"abc"], n), rng.integers(20, size=n)
    eta, effects = np.sin(6 * x) + z + 0.4 * (f == "b"), 0.6 * rng.normal(size=20)[g]
    responses = {"y": rng.binomial(1, expit(eta)), "reading": rng.normal(eta + effects)}
    responses |= {"count": rng.poisson(np.exp(eta + effects)), "eta": eta}
    return pd.DataFrame({"x": x, "z": z, "f": f, "g": g} | responses)


DATA = simulate()
FIT = irls.logit("y ~ s(x) + z + f", DATA)


@pytest.mark.filterwarnings("ignore:The counts are overdispersed")
@pytest.mark.parametrize("name", CASES)
def test_the_fit_is_mgcvs(name):
    case, expected = CASES[name], R[name]
    rows = case.table()
    fit = irls.glm(case.formula, rows, case.family, case.link, trials=case.trials, theta=case.theta)
    found = fit.predict_interval(rows.iloc[expected["rows"]])
    assert_allclose(found["estimate"], expected["mean"], atol=1e-3)
    assert_allclose(found["std_error"], expected["error"], rtol=1e-2)
    assert_allclose(fit.edf, [*expected["edf"].values()][: len(fit.edf)], atol=0.01)


def test_the_penalty_is_the_integral_of_the_squared_second_derivative():
    grid = np.linspace(DATA["x"].min(), DATA["x"].max(), 20_001)
    basis = FIT.design_matrix({"x": grid, "z": 0 * grid, "f": ["a"] * len(grid)}).filter(like="s(")
    second = np.diff(basis, 2, axis=0)
    products = integrate.trapezoid(second[:, :, None] * second[:, None], axis=0)
    assert_allclose(products / products[1, 1], np.diag([0] + [1] * 8), atol=1e-5)
    assert_allclose(FIT.design_matrix().filter(like="s(").mean(), 0, atol=1e-12)


@pytest.mark.parametrize("noise", [0, 1])
def test_a_straight_truth_gives_the_straight_fit(noise):
    z = np.linspace(0, 1, 100).repeat(2)
    rows = {"z": z, "reading": 2 * z + noise * np.resize([1, -1], len(z))}
    fit, line = (irls.glm(f"reading ~ {term}", rows, "gaussian") for term in ("s(z)", "z"))
    assert_allclose(fit.edf, 1, atol=1e-6)
    assert_allclose(fit.predict(), line.predict(), atol=1e-7)
    if noise:
        assert_allclose([fit.aic, fit.bse.iloc[1]], [line.aic, line.bse["z"]], rtol=1e-5)


def test_the_tests_and_bands_hold():
    noise, line, covered, _ = study.rates("poisson", 200, 60)
    assert noise < 12 and line < 12 and 92 < covered < 98


@settings(max_examples=15)
@given(st.floats(-6, 6), st.floats(-1e3, 1e3), st.sampled_from([1, -1]))
def test_the_units_of_x_do_not_matter(power, shift, sign):
    moved = DATA.assign(x=sign * 10**power * (DATA["x"] + shift))
    assert_allclose(irls.logit(FIT.formula, moved).predict(), FIT.predict(), atol=1e-4)


def test_frequency_weights_stand_for_rows():
    copies = 1 + DATA["g"] % 3
    formula, rows = "reading ~ s(x)", DATA.loc[DATA.index.repeat(copies)]
    fit, other = (
        irls.glm(formula, DATA, "gaussian", freq_weights=copies),
        irls.glm(formula, rows, "gaussian"),
    )
    assert_allclose([*fit.params, *fit.edf], [*other.params, *other.edf], rtol=1e-3)


def test_many_rows_give_the_curve():
    rows = simulate(60_000)
    fit = irls.logit("y ~ s(x) + s(z) + f", rows)
    assert np.abs(fit.linear_predictor - rows["eta"]).mean() < 0.04 and fit.edf["s(x)"] > 7


@pytest.mark.parametrize(
    "values", ["x * (z > 0.8)", "np.exp(12 * x)", "(3 * x).round()", "x > 0.5"]
)
def test_tied_and_skewed_columns_need_no_help(values):
    fit = irls.glm(f"reading ~ s({values})", DATA, "gaussian")
    assert fit.aic <= irls.glm(f"reading ~ I({values})", DATA, "gaussian").aic + 1e-6


def test_a_far_value_leaves_the_curve_of_the_others():
    rows = simulate(3000)
    far = rows.assign(x=rows["x"].mask(rows.index == 0, 99_999_999))
    assert_allclose(*(irls.logit(FIT.formula, d).predict(rows[1:]) for d in (far, rows)), atol=0.03)


def test_by_gives_each_level_its_own_curve_and_mean():
    rows = DATA.assign(reading=DATA["reading"].mask(DATA["f"] == "c", 5 + DATA["z"]))
    fit = irls.glm("reading ~ s(x, by=f)", rows, "gaussian")
    assert fit.edf.index.tolist() == ["s(x):f[a]", "s(x):f[b]", "s(x):f[c]"]
    assert fit.edf.iloc[0] > 3 > fit.edf.iloc[2]
    assert_allclose(fit.predict().groupby(rows["f"]).mean(), rows.groupby("f")["reading"].mean())


def test_separation_in_the_linear_part_is_a_limit():
    rows = DATA.assign(y=DATA["y"].mask(DATA["f"] == "c", 1 * (DATA["x"] > 0.5)))
    with warns(r"Separation.* s\(x\)\[0\]:f\[c\].* in place of each smooth"):
        fit = irls.logit("y ~ s(x, by=f)", rows)
    assert (fit.predict() == rows["y"])[rows["f"] == "c"].all()
    with pytest.raises(irls.SeparationError, match="in place of each smooth"):
        irls.logit("I(x > 0.5) ~ s(x)", DATA)
    with pytest.raises(irls.ConvergenceError, match="predict the response perfectly"):
        irls.logit("I(abs(x - 0.5) < 0.2) ~ s(x)", DATA)


def test_beside_a_random_intercept_the_curve_is_that_beside_its_levels():
    mixed = irls.glm("count ~ s(x) + z + f + (1 | g)", DATA, "poisson")
    fixed = irls.glm("count ~ s(x) + z + f + C(g)", DATA, "poisson")
    assert_allclose(mixed.edf, fixed.edf, atol=0.05)
    assert_allclose(*(fit.params.filter(like="s(") for fit in (mixed, fixed)), atol=0.02)
    assert mixed.group_test("g").statistic == pytest.approx(mixed.group_test().statistic)


def test_every_report_has_the_same_tests(path):
    tests, loaded = FIT.anova()["p_value"], reloaded(FIT, path)
    assert FIT.wald_test("s(x)").p_value == tests["s(x)"]
    line = irls.logit("y ~ x + z + f", DATA)
    assert irls.lr_test(line, FIT).p_value == tests["s(x), nonlinear"] < 0.01
    assert_allclose(loaded.anova(), FIT.anova())
    assert f"no effect: p = {tests['s(x)']:.1e}" in prose(loaded.summary())
    assert f"edf {FIT.edf.item():.1f}, p = {tests['s(x)']:.1e}" in prose(irls.table(FIT))
    assert "s(x)[" not in str(FIT.summary()) + str(irls.table(FIT))
    assert_allclose(FIT.aic, 2 * (4 + FIT.edf.item() - FIT.llf))


def test_a_clinical_table_has_the_smooths_own_test():
    fit = irls.logit("y ~ s(z)", DATA)
    row = printed_row(irls.table(fit, layout="clinical"), "z")
    assert row[-1] == f"{fit.wald_test('s(z)').p_value:.3f}"


def test_validation_chooses_the_smoothness_again():
    rows = DATA.assign(x=(9 * DATA["x"]).round())  # ten values, so each fold has the same knots
    folds, total = DATA["g"] % 2, 0
    for fold in (0, 1):
        held = rows[folds == fold]
        total += len(held) * irls.logit("y ~ s(x)", rows[folds != fold]).score(held)["deviance"]
    found = irls.logit("y ~ s(x)", rows).validate(folds=folds)
    assert_allclose(found.loc["deviance", "validated"], total / len(rows), rtol=1e-5)


def test_the_boundary_and_the_estimator_follow_the_curve():
    fit = irls.logit("y ~ s(x) + z", DATA)
    assert_allclose(fit.predict(fit.boundary().dropna()), 0.5, atol=1e-3)
    estimator = irls.sklearn.Classifier("s(x) + z").fit(DATA[["x", "z"]], DATA["y"])
    assert_allclose(estimator.predict_proba(DATA[["x", "z"]])[:, 1], fit.predict())


def test_a_function_of_the_users_called_s_is_still_theirs():
    fit = irls.logit("y ~ s(x, by=z)", DATA, env={"s": lambda x, by: x * by})
    assert_allclose(fit.params, irls.logit("y ~ x:z", DATA).params)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ s(x, by=g)", {}, r"could mean two things.* by=C\(g\)"),
        ("y ~ s(x, z)", {}, "takes one variable"),
        ("y ~ s(x):s(z)", {}, "multiplies two smooths"),
        ("y ~ I(2 * s(x))", {}, "must be a fixed term"),
        ("y ~ (s(x) | g)", {}, "must be a fixed term"),
        ("y ~ s(0 * x)", {}, "do not vary"),
        ("y ~ s(x, k=100, by=C(g))", {}, "over the limit"),
        ("y ~ s(x) | g", {}, "is a smooth"),
        ("y ~ s(x)", {"ridge": 1}, "is a smooth"),
        ("y ~ s(x)", {"cluster": "g"}, r"clustered.* ns\(x, 4\)"),
        ("y ~ s(x)", {"weights": "z"}, "robust"),
    ],
)
def test_what_a_smooth_cannot_do_is_refused(formula, options, words):
    with refuses(words):
        irls.logit(formula, DATA, **options)


@pytest.mark.parametrize("model", [irls.ordinal, irls.multinomial, irls.elastic_net, irls.hurdle])
def test_other_models_do_not_fit_it_without_its_penalty(model):
    with refuses("is a smooth"):
        model("y ~ s(x)", DATA)


def test_what_rests_on_one_smoothness_is_refused():
    with refuses("all the rows at once"):
        irls.logit("y ~ s(x)", dd.from_pandas(DATA, 2))
    with refuses("cannot be pooled"):
        irls.pool([FIT, FIT])
    with refuses("tests only nonlinearity"):
        irls.lr_test(irls.logit("y ~ s(x)", DATA), FIT)


def test_a_factor_is_tested_given_its_curves():
    rows = DATA.assign(x=DATA["x"] + (DATA["f"] == "b"))
    fit = irls.glm("I(3 * x + z) ~ s(x, by=f)", rows, "gaussian")
    assert fit.anova().loc["f", "p_value"] == fit.wald_test("f").p_value > 0.05


def test_beside_random_terms_nonlinearity_is_the_ratio_of_two_restricted_likelihoods():
    rows = DATA.assign(w=DATA["g"] / 20).eval("reading = reading + 8 * (w - 0.5) ** 2")
    fit, line = (irls.glm(f"reading ~ {w} + (1 | g)", rows, "gaussian") for w in ("s(w)", "w"))
    found = fit.anova().loc["s(w), nonlinear", "statistic"]
    assert found == pytest.approx(2 * (fit.llf - line.llf), abs=1e-4) and found > 1


def test_a_smoothness_that_swings_between_two_values_settles():
    rng = np.random.default_rng(58)
    x, z = rng.uniform(0, 3, 200), rng.normal(size=200)
    rows = {"x": x, "z": z, "y": rng.gamma(1, np.exp(np.sin(2 * x)))}
    fit = irls.glm("y ~ s(x) + s(z)", rows, "gamma", "log")
    assert_allclose(fit.edf, [4.76, 3.37], atol=0.01)  # mgcv's


def test_a_forest_plot_leaves_out_the_smooths():
    ax = irls.glm("reading ~ s(x) + z", DATA, "gaussian").plot_coefficients()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["z"]
