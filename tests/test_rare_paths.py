"""Repairs, warnings and unusual inputs that ordinary fits never reach give the right numbers."""

import json
import math
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor

import dask.dataframe as dd
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import irls
from tests.conftest import simulate
from tests.fixtures.generate import FOLDER, MODELS, extended, fitted
from tests.test_threads import blas_threads


def warns(words):
    return pytest.warns(irls.IrlsWarning, match=words)


def columns(data, *names):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def assert_same_fit(found, expected):
    assert_allclose(found.params, expected.params, rtol=1e-9)
    assert_allclose(found.bse, expected.bse, rtol=1e-9)


# Frozen files


@pytest.mark.parametrize("name", MODELS)
def test_a_version_1_fingerprint_equals_a_new_saves(name, tmp_path):
    fitted(name, extended(simulate())).save(tmp_path / f"{name}.json")
    old, new = (json.loads((folder / f"{name}.json").read_text()) for folder in (FOLDER, tmp_path))
    assert len(old["from_rows"]["fingerprint"]) > 1
    assert new["from_rows"]["fingerprint"].items() > old["from_rows"]["fingerprint"].items()


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_version_1_file_with_a_text_factor_is_on_the_same_rows(data, dtype):
    frozen, larger = irls.load(FOLDER / "logit.json"), irls.logit("y ~ x + z + g", data)
    smaller = irls.logit("y ~ g", data.astype({"g": dtype}).iloc[::-1])
    assert irls.lr_test(smaller, frozen).statistic == pytest.approx(2 * (larger.llf - smaller.llf))
    data.loc[0, "g"] = "a" if data.loc[0, "g"] != "a" else "b"
    with pytest.raises(irls.IrlsError, match=r"different rows.*differ in g\)"):
        irls.lr_test(irls.logit("y ~ g", data), frozen)


@pytest.mark.parametrize(
    ("term", "own"),
    [
        ("I(g.map(own).astype(float))", pd.Series({"a": 1, "b": 2, "c": 4}, dtype="Int64")),
        ("I(day > own[0])", np.array(["2021-06-01"], "datetime64[D]")),
    ],
)
def test_an_array_that_json_cannot_hold_is_asked_for(data, term, own, tmp_path):
    data, path = extended(data), tmp_path / "model.json"
    fit = irls.logit(f"y ~ {term}", data, env={"own": own})
    fit.save(path)
    with pytest.raises(irls.IrlsError, match=r"your own 'own'.*env="):
        irls.load(path)
    assert_allclose(irls.load(path, {"own": own}).predict(data), fit.fittedvalues, rtol=1e-12)


# Starts and repairs


@pytest.mark.parametrize(("family", "power"), [("gamma", 1), ("inverse_gaussian", 2)])
def test_a_valid_start_is_found_where_least_squares_gives_none(family, power):
    rows = pd.DataFrame({"y": [33, 2, 1, 1, 3], "x": [100, 5, -3, 4, -2], "z": [1, 3, 0, 3, 2]})
    x = rows[["x", "z"]].to_numpy()
    assert (x @ np.linalg.lstsq(x, np.ones(5), None)[0]).min() < 0
    eta = x @ irls.glm("y ~ 0 + x + z", rows, family).params.to_numpy()
    assert eta.min() > 0
    assert_allclose(x.T @ eta ** (-1 / power), x.T @ rows["y"], rtol=1e-9)


def test_a_valid_start_is_found_despite_an_offset(data):
    formula, y, w = "pos ~ 0 + w + offset(-pos)", data["pos"], data["w"]
    root = scipy.optimize.brentq(lambda b: w @ (y - 1 / (b * w - y)), (y / w).max() + 1e-9, 9)
    assert_allclose(irls.glm(formula, data, "gamma").params, root, rtol=1e-10)
    on_dask = irls.glm(formula, dd.from_pandas(data, 2), "gamma", start=4)
    assert_allclose(on_dask.params, root, rtol=1e-10)


def test_a_valid_start_is_found_for_a_log_binomial(data):
    y, w, shift = data["y"], data["w"], data["z"] / 4
    root = scipy.optimize.brentq(
        lambda b: w @ (y - (1 - y) / np.expm1(-b * w - shift)), -9, (-shift / w).min() - 1e-9
    )
    fit = irls.glm("y ~ 0 + w", data, "binomial", "log", offset=shift)
    assert_allclose(fit.params, root, rtol=1e-9)


def test_an_aliased_column_without_an_intercept(data):
    with warns("Aliased"):
        fit = irls.glm("pos ~ 0 + w + I(2 * w)", data, "gamma")
    assert_allclose(fit.params, [300 / (data["w"] @ data["pos"]), np.nan], rtol=1e-10)


def test_a_column_of_zeros_beside_many_levels(data):
    data = data.assign(site=np.arange(300) % 110, zero=0.0)
    with warns("Aliased, so reported as NaN: zero"):
        fit = irls.glm("x ~ C(site) + zero", data, "gaussian")
    assert_allclose(fit.fittedvalues, data.groupby("site")["x"].transform("mean"), atol=1e-12)


def test_a_tiny_ridge_on_nearly_equal_columns(data):
    data["near"] = data["x"] + 1e-7 * data["z"]
    fit = irls.glm("pos ~ x + near", data, "gaussian", ridge=1e-12)
    with mpmath.workdps(60):
        x = mpmath.matrix(columns(data, "x", "near").tolist())
        stiffened = x.T * x + mpmath.diag([0, 1e-12, 1e-12])
        exact = mpmath.lu_solve(stiffened, x.T * mpmath.matrix(data["pos"].tolist()))
    assert_allclose(fit.params, [float(value) for value in exact], rtol=1e-7)


@pytest.fixture
def negative_mean(data):
    data["y"] = np.exp(data["x"]) - 2
    assert data["y"].mean() < 0
    return data


def test_a_log_link_on_a_response_with_a_negative_mean(negative_mean):
    x, y = columns(negative_mean, "x"), negative_mean["y"]
    mean = np.exp(x @ irls.glm("y ~ x", negative_mean, "gaussian", "log").params)
    assert_allclose(x.T @ (mean * y), x.T @ mean**2, rtol=1e-9)
    assert ((y - mean) ** 2).sum() < (y**2).sum()


def test_the_null_deviance_of_a_response_with_a_negative_mean(negative_mean):
    fit = irls.glm("y ~ x", negative_mean, "gaussian", "log")
    assert fit.null_deviance == pytest.approx((negative_mean["y"] ** 2).sum(), rel=1e-12)


def test_theta_far_from_its_moment_estimate():
    y, x = np.array([23, 6, 27, 0]), np.array([-3, -1, 3, 0])
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "negative_binomial")

    def loss(point):
        mean, theta = np.exp(point[0] + point[1] * x), np.exp(point[2])
        return -scipy.stats.nbinom.logpmf(y, theta, theta / (theta + mean)).sum()

    best = scipy.optimize.minimize(loss, [2, 0, 0], method="Nelder-Mead", tol=1e-10)
    assert_allclose([*fit.params, np.log(fit.theta)], best.x, atol=1e-6)
    assert fit.llf == pytest.approx(-best.fun, rel=1e-12)


def test_a_perfect_gamma_fit_has_an_infinite_likelihood():
    rows = {"y": [1, 1, 1], "x": [1, 2, 3], "shift": [0, 0, 0]}
    fit = irls.glm("y ~ 0 + x", rows, "gamma", "log", offset="shift")
    assert (fit.deviance, fit.llf) == (0, math.inf)


@pytest.mark.parametrize("noise", [1e-2, 1e-8])
def test_the_likelihood_of_a_nearly_perfect_gamma_fit(noise):
    x = np.linspace(1, 2, 20)
    y = (1 + noise * np.random.default_rng(0).normal(size=20)) / x
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "gamma")
    with mpmath.workdps(60):
        ratios = [mpmath.mpf(a) / b for a, b in zip(y, fit.fittedvalues, strict=True)]
        shape = 10 / sum(r - 1 - mpmath.log(r) for r in ratios)
        exact = sum(shape * (mpmath.log(shape * r) - r) - mpmath.loggamma(shape) for r in ratios)
    assert fit.llf == pytest.approx(float(exact) - np.log(y).sum(), rel=1e-7)


# Inputs


@pytest.mark.parametrize("kind", [pl.Series, pd.array, pd.Index])
def test_weights_in_other_containers(data, kind):
    fit = irls.logit("y ~ x", data, weights=kind(data["w"].to_numpy()), cov_type="nonrobust")
    assert_same_fit(fit, irls.logit("y ~ x", data, weights="w", cov_type="nonrobust"))


@pytest.mark.parametrize("kind", [pd.DataFrame, np.asarray])
def test_two_ways_of_clustering_in_one_table(data, kind):
    fit = irls.logit("y ~ x", data, cluster=kind(data[["cl", "w"]]))
    assert_same_fit(fit, irls.logit("y ~ x", data, cluster=["cl", "w"]))


@pytest.mark.parametrize("kind", [pd.DataFrame, lambda pair: pair.to_numpy(object)])
def test_a_matrix_as_a_variable(data, kind):
    env = {"pair": kind(data[["x", "z"]])}
    smaller, larger = (irls.logit(f"y ~ pair{more}", data, env=env) for more in ("", " + g"))
    assert_same_fit(smaller, irls.logit("y ~ x + z", data))
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))


def test_a_longer_series_is_aligned_by_index(data):
    some = data.iloc[::2]
    fit = irls.logit("y ~ dose", some, env={"dose": data["x"].iloc[::-1]})
    assert_same_fit(fit, irls.logit("y ~ x", some))


def test_masked_values_are_missing(data):
    fit = irls.logit("y ~ x", {"y": data["y"], "x": np.ma.masked_greater(data["x"].to_numpy(), 1)})
    assert_same_fit(fit, irls.logit("y ~ x", data[data["x"] <= 1]))


def test_polars_times_keep_their_zone(data):
    times = pd.Timestamp("2021-01-01") + pd.to_timedelta(data["w"], unit="h")
    local = pl.Series(times.to_numpy()).dt.replace_time_zone("Asia/Tokyo")
    fit = irls.logit("y ~ I(t.dt.hour)", pl.DataFrame({"y": data["y"].to_numpy(), "t": local}))
    assert_same_fit(fit, irls.logit("y ~ w", data))


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_start_by_name(data, kind):
    fit = irls.logit("y ~ x + z", data, start=kind({"z": -1, "x": 0.5}))
    assert_allclose(fit.param_trace.iloc[0], [0, 0.5, -1], atol=1e-15)
    assert (fit.family, fit.link, fit.converged) == ("binomial", "logit", True)


def test_a_numpy_number_as_the_reference(data):
    fit = irls.glm("x ~ C(w)", data, "gaussian", reference={"w": np.int64(2)})
    assert fit.params["Intercept"] == pytest.approx(data["x"][data["w"] == 2].mean(), rel=1e-12)


# Formulas


@pytest.mark.parametrize(
    ("unusual", "plain"),
    [
        ("poly(np.c_[x], 2)", "poly(x, 2)"),
        ("C(C(g, Sum), levels=['c', 'b', 'a'])", "C(g, Sum, levels=['c', 'b', 'a'])"),
        ("C(C(g, levels=['c', 'b', 'a']), Sum)", "C(g, Sum, levels=['c', 'b', 'a'])"),
        ("te(poly(x, 2), z)", "poly(x, 2):z"),
    ],
)
def test_two_ways_to_write_a_term(data, unusual, plain):
    assert_same_fit(irls.logit(f"y ~ {unusual}", data), irls.logit(f"y ~ {plain}", data))


@pytest.mark.parametrize(
    ("log", "meant"),
    [
        (math.log, "log"),
        (lambda values: np.log10(values), "log10"),
        (np.log10, "log10"),
    ],
    ids=["math.log", "own", "np.log10"],
)
def test_the_callers_own_log(data, log, meant):
    fit = irls.logit("y ~ log(pos)", data, env={"log": log})
    assert_same_fit(fit, irls.logit(f"y ~ np.{meant}(pos)", data))


def test_a_variable_that_cannot_be_copied(data):
    class Doubler:
        def __init__(self):
            self.lock = threading.Lock()

        def apply(self, values):
            return 2 * values

    fit = irls.logit("y ~ own.apply(x)", data, env={"own": Doubler()})
    assert_same_fit(fit, irls.logit("y ~ I(2 * x)", data))


def test_a_factor_with_one_level(data):
    with warns("site has only one level in the rows used, 'here'.*Leave it out"):
        fit = irls.logit("y ~ site + x", data.assign(site="here"))
    assert_same_fit(fit, irls.logit("y ~ x", data))
    assert_allclose(fit.anova()[["df", "statistic"]], [[0, np.nan], [1, fit.llr]], rtol=1e-9)


def test_tied_knots_move_off_the_bounds_as_in_r(data):
    data["v"] = np.resize([0] * 8 + list(range(1, 9)) + [9] * 8, 300)
    knots = "[0.275, 2.2, 6.8, 8.725]"  # attr(splines::ns(v, df = 5), "knots")
    automatic, given = (
        irls.glm(f"x ~ ns(v, {how})", data.head(24), "gaussian")
        for how in ("df=5", f"knots={knots}")
    )
    assert_same_fit(automatic, given)


# Prediction


def test_bs_warns_and_continues_its_polynomial(data):
    fit, new = irls.logit("y ~ bs(w, df=3)", data), {"w": [0, 6]}
    with warns(r"outside its bounds, 1 to 4.*ns\(\) and cr\(\)"):
        found = fit.predict(new, "linear")
    cubic = irls.logit("y ~ w + I(w**2) + I(w**3)", data)
    assert_allclose(found, cubic.predict(new, "linear"), rtol=1e-8)


def test_a_warning_made_an_error_stays_a_warning(data):
    fit = irls.logit("y ~ bs(w, df=3)", data)
    with pytest.raises(irls.IrlsWarning, match="extrapolating"):
        fit.predict({"w": [6]})


def test_booleans_in_place_of_numbers(data):
    fit = irls.logit("y ~ x", data)
    found = fit.predict({"x": [False, True]}, "linear")
    assert_allclose(found, fit.params.cumsum(), rtol=1e-12)


def test_a_new_row_with_no_valid_mean(data):
    fit = irls.glm("pos ~ x", data, "gamma")
    intercept, slope = fit.params
    with warns("inverse link gives no valid mean for 1 row"):
        found = fit.predict({"x": [0, -2 * intercept / slope]})
    assert_allclose(found, [1 / intercept, np.nan], rtol=1e-12)


def test_intervals_on_the_linear_scale(data):
    fit, x = irls.logit("y ~ x + z", data), columns(data, "x", "z")
    eta, error = x @ fit.params, np.sqrt(((x @ fit.cov_params().to_numpy()) * x).sum(axis=1))
    margin = scipy.stats.norm.ppf(0.975) * error
    expected = np.column_stack([eta, error, eta - margin, eta + margin])
    assert_allclose(fit.predict_interval(data, which="linear"), expected, atol=1e-12)


def test_fitted_values_of_many_rows():
    data = simulate(140_000)
    fit = irls.logit("y ~ x", data)
    assert_allclose(fit.linear_predictor, columns(data, "x") @ fit.params, atol=1e-12)


@pytest.mark.parametrize("option", ["weights", "freq_weights"])
def test_held_out_rows_without_their_weights(data, option):
    fit = irls.logit("y ~ x", data, cov_type="nonrobust", **{option: "w"})
    with warns(rf"no column for {option} \(w\), so its rows count equally"):
        auc = fit.roc(data.drop(columns="w")).auc
    events, others = (data["x"][data["y"] == value].to_numpy() for value in (1, 0))
    assert auc == pytest.approx((events[:, None] > others).mean(), rel=1e-12)


def test_held_out_rows_for_a_fit_with_an_array_of_weights(data):
    fit = irls.logit("y ~ x", data, weights=data["w"].to_numpy(), cov_type="nonrobust")
    with warns("count equally") as caught:
        fit.roc(data)
    assert "((" not in str(caught[0].message)


def test_calibration_with_one_outcome(data):
    fit, events = irls.logit("y ~ x", data), data[data["y"] == 1]
    with warns("need both outcomes. Add rows"):
        found = fit.calibration(events)
    assert np.isnan([found.slope, found.intercept]).all()
    assert found.brier == pytest.approx(((1 - fit.predict(events)) ** 2).mean(), rel=1e-12)


def test_calibration_of_one_prediction(data):
    found = irls.logit("y ~ 1", data).calibration({"y": [0, 0, 0, 1]})
    shift = math.log(1 / 3) - scipy.special.logit(data["y"].mean())
    assert_allclose([found.slope, found.intercept], [np.nan, shift], rtol=1e-10)
    assert f"slope = nan, intercept = {shift:.4f}" in repr(found)


# Errors and tests


def test_two_way_clustering_with_a_negative_variance(data):
    with warns("negative variance.*cluster one way"):
        fit = irls.logit("y ~ x + z", data, cluster=["h", "w"])
    x, p = columns(data, "x", "z"), fit.fittedvalues.to_numpy()
    scores = pd.DataFrame(x * (data["y"].to_numpy() - p)[:, None])

    def meat(*names):
        sums = scores.groupby([data[name] for name in names]).sum().to_numpy()
        return len(sums) / (len(sums) - 1) * sums.T @ sums

    bread = np.linalg.inv(x.T * (p * (1 - p)) @ x)
    variances = np.diag(bread @ (meat("h") + meat("w") - meat("h", "w")) @ bread)
    assert variances.min() < 0
    assert_allclose(fit.bse**2, np.where(variances < 0, np.nan, variances), rtol=1e-8)


def test_hc3_with_observed_information_takes_leverage_from_the_expected(data):
    fit = irls.glm("pos ~ x", data, "gamma", "log", cov_type="HC3", information="observed")
    x, ratio = columns(data, "x"), (data["pos"] / fit.fittedvalues).to_numpy()
    scores = x.T * (ratio - 1) / (1 - np.diag(x @ np.linalg.pinv(x)))
    bread = np.linalg.inv(x.T * ratio @ x)
    assert_allclose(fit.cov_params(), bread @ scores @ scores.T @ bread, rtol=1e-8)


def test_vif_ignores_robust_errors(data):
    found = irls.glm("y ~ x + count", data, "gaussian", cov_type="HC1").vif().iloc[:, 0]
    assert_allclose(found, 1 / (1 - data["x"].corr(data["count"]) ** 2), rtol=1e-10)


def test_lr_test_of_rows_in_another_order(data):
    smaller = irls.logit("y ~ I(2 * x)", data.iloc[::-1].reset_index(drop=True))
    larger = irls.logit("y ~ x + g", data)
    with warns("only if the larger model contains the smaller"):
        test = irls.lr_test(smaller, larger)
    assert test.statistic == pytest.approx(2 * (larger.llf - smaller.llf))


@pytest.mark.parametrize(("family", "power"), [("gamma", 1), ("inverse_gaussian", 2)])
def test_marginal_effects_under_an_inverse_link(data, family, power):
    fit, x = irls.glm("I(count + 1) ~ x", data, family), columns(data, "x")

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


# Profile intervals


def critical_deviance(fit):
    return fit.deviance + fit.scale * scipy.stats.t.ppf(0.975, fit.df_resid) ** 2


def test_a_profile_that_levels_off_is_open():
    y = np.array([1, 2, 9, 0.1])
    fit = irls.glm("y ~ 1", {"y": y}, "gaussian", "log")
    margin = scipy.stats.t.ppf(0.975, 3) * scipy.stats.sem(y)
    assert margin > y.mean()
    assert_allclose(fit.conf_int(method="profile"), [[-np.inf, np.log(y.mean() + margin)]])


def test_a_profile_that_ends_at_the_edge_of_the_link():
    y = np.array([1, 2, 9, 0.1])
    fit = irls.glm("y ~ 1", {"y": y}, "inverse_gaussian")
    with warns("bound of Intercept is NaN.*may be open.*method='wald'"):
        low, high = fit.conf_int(method="profile").iloc[0]
    assert np.isnan(low) and (1 / y).sum() < critical_deviance(fit)  # the deviance at η = 0
    assert ((y * high**0.5 - 1) ** 2 / y).sum() == pytest.approx(critical_deviance(fit), rel=1e-7)


def test_a_profile_steps_back_from_probabilities_over_one():
    rows = {"y": [0, 1, 0, 1, 1, 0, 1, 1], "x": [0, 0, 0, 0, 1, 1, 1, 1]}
    bounds = irls.glm("y ~ x", rows, "binomial", "log").conf_int(method="profile")
    p = np.exp(bounds.loc["Intercept"])
    assert_allclose(-4 * np.log(4 * p * (1 - p)), scipy.stats.chi2.ppf(0.95, 1), rtol=1e-7)


def test_a_gamma_profile_far_from_the_estimate():
    y, x = np.array([3, 1, 2, 5, 23]), np.array([5, 0, 1, 4, 3])
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "gamma")

    def excess(slope):
        part = slope * x - (slope * x).min()
        ratio = y * (part + scipy.optimize.brentq(lambda a: (y - 1 / (a + part)).sum(), 1e-9, 9))
        return 2 * (ratio - 1 - np.log(ratio)).sum() - critical_deviance(fit)

    expected = [scipy.optimize.brentq(excess, fit.params["x"], far) for far in (-5, 5)]
    assert_allclose(fit.conf_int(method="profile").loc["x"], expected, rtol=1e-7)


def test_a_coefficient_that_the_limit_leaves_free(data):
    data = extended(data)
    with warns("Separation"):
        fit = irls.logit("pure ~ g * x", data)
    assert_array_equal(fit.conf_int(method="profile").loc["g[T.c]:x"], [-np.inf, np.inf])


def test_a_firth_refit_starts_again_from_zero():
    rows = pd.DataFrame(
        {"y": [0, 1, 1, 0, 1, 0, 0], "x": [1000, 1, 0, 3, 4, -1, 1], "z": [2, 0, 1, 3, 2, 3, 3]}
    )
    fit = irls.logit("y ~ x * z", rows, firth=True)
    x = columns(rows.assign(both=rows["x"] * rows["z"]), "x", "z", "both")

    def loss(beta):
        eta = x @ beta
        up, down = np.logaddexp(0, eta), np.logaddexp(0, -eta)
        root = np.linalg.qr(x * np.exp(-(up + down) / 2)[:, None], "r").diagonal()
        return up.sum() - rows["y"].to_numpy() @ eta - np.log(np.abs(root) + 1e-300).sum()

    def least(column, value):
        # The far row's η replaces one coefficient, which keeps the search well scaled.
        free = np.delete(x[0], column)
        solved = int(np.argmax(free))

        def held(point):
            others = np.insert(point[1:], solved, 0)
            others[solved] = (point[0] - value * x[0, column] - free @ others) / free[solved]
            return loss(np.insert(others, column, value))

        starts = [0, 0, 0], [-1, 15, -7]  # the loss has two minima
        return min(scipy.optimize.minimize(held, start).fun for start in starts)

    for column, bounds in enumerate(fit.conf_int().to_numpy()):
        rises = [least(column, bound) - loss(fit.params.to_numpy()) for bound in bounds]
        assert_allclose(rises, scipy.stats.chi2.ppf(0.95, 1) / 2, rtol=1e-5)


def test_a_firth_bound_beyond_the_solver():
    fit = irls.logit("y ~ x", {"y": [0, 0, 1, 1], "x": [1, 2, 3, 4]}, firth=True)
    with warns("A profile bound of .* is NaN"):
        assert np.isnan(fit.conf_int(alpha=1e-100).loc["x", "conf_high"])


# Reports


def test_no_advice_on_the_baseline_of_an_interaction(data):
    with warns("Separation") as caught:
        fit = irls.logit("pure ~ g + g:h", extended(data))
    assert fit.separated == ["g[T.c]", "g[c]:h[T.v]"]
    assert "reference=" not in str(caught[0].message)


def test_slopes_without_an_intercept_are_all_ratios(data):
    fit = irls.logit("y ~ 0 + x", data)
    text = str(irls.table([fit], exponentiate=True))
    assert f"{np.exp(fit.params['x']):.3f}" in text and "baseline" not in text


def test_a_boundary_plot_of_counts(data):
    ax = irls.logit("y ~ x + z", data, trials="w").plot_boundary(ax=Figure().subplots())
    assert ax.get_legend_handles_labels()[1][:2] == ["y: some events", "y: some non-events"]


def test_an_effect_plot_by_a_number(data):
    ax = irls.logit("y ~ x + z", data).plot_effect("x", by="z", ax=Figure().subplots())
    expected = data["z"].mean() + data["z"].std(ddof=0) * np.array([-1, 0, 1])
    assert ax.get_legend_handles_labels()[1] == [f"{value:.4g}" for value in expected]


def test_a_residual_plot_with_one_bin_and_sampling_weights(data):
    fit, w = irls.logit("y ~ 1", data, weights="w", cov_type="HC0"), data["w"]
    p = np.average(data["y"], weights=w)
    margin = 2 * np.sqrt(p * (1 - p) * (w @ w)) / w.sum()
    (band,) = fit.plot_residuals(ax=Figure().subplots()).collections
    assert_allclose(band.get_segments(), [[[p, -margin], [p, margin]]], rtol=1e-9)


# Threads


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_process_forked_during_a_fit_gets_its_threads_back(data, tmp_path):
    seen = tmp_path / "threads.json"

    def own(values):
        if not seen.exists():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                seen.write_text(json.dumps(pool.submit(blas_threads).result(timeout=60)))
        return values

    with threadpool_limits(2):
        irls.logit("y ~ own(x)", data, env={"own": own})
        assert json.loads(seen.read_text()) == blas_threads()
