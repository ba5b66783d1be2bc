"""Newton's method: the textbook exercise, hard starts, ill conditioning, and invariances."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import irls
from irls.families import FAMILIES, find_family
from irls.matrix import design
from irls.sources import load
from tests.conftest import simulate
from tests.exact import INVERSE_LINKS, polish_logit

seeds = st.integers(0, 10_000)
FORMULA = "y ~ x * g + z + h"


def assert_same(fit, other, rtol=1e-8):
    assert_allclose(fit.params, other.params, rtol=rtol, atol=1e-9)
    assert_allclose(fit.bse, other.bse, rtol=rtol)
    assert_allclose(fit.llf, other.llf, rtol=1e-11)


def test_the_admissions_exercise(shared):
    students = pd.read_csv(shared / "data/admissions.csv")
    fit = irls.logit("admitted ~ exam1 + exam2", students, start=0)
    assert_allclose(fit.params, [-16.37874341, 0.14834077, 0.15890845], rtol=0, atol=5e-9)
    assert_allclose(fit.bse, [3.65585543, 0.04082800, 0.04164354], rtol=0, atol=5e-9)
    costs = [0.693147180560, 0.440941425117, 0.408891692533, 0.405510776059, 0.405447453917]
    assert_allclose(fit.cost_trace[:6], [*costs, 0.405447424928], rtol=0, atol=5e-13)
    assert_allclose(1 - fit.predict({"exam1": 20, "exam2": 80}), 0.668021864, rtol=0, atol=5e-10)
    line, (intercept, first, second) = fit.boundary(), fit.params
    assert_allclose(line.exam2, -(intercept + first * line.exam1) / second, rtol=1e-8)


def test_traces_describe_the_path(data):
    fit = irls.logit("y ~ x + z", data, start=[3, -4, 5])
    assert fit.param_trace.iloc[0].tolist() == [3, -4, 5]
    assert fit.param_trace.iloc[-1].tolist() == fit.params.tolist()
    eta = fit.param_trace.to_numpy() @ np.array([np.ones(300), data.x, data.z])
    assert_allclose(fit.cost_trace, (np.logaddexp(0, eta) - data.y.to_numpy() * eta).mean(axis=1))
    assert (np.diff(fit.cost_trace) <= 0).all()
    assert len(fit.cost_trace) == fit.n_iter + 1


@pytest.mark.parametrize("link", INVERSE_LINKS)
@pytest.mark.parametrize("start", [0, 10, -50, 1e4])
def test_the_start_never_changes_the_answer(data, link, start):
    fit = irls.glm(FORMULA, data, "binomial", link, start=start)
    assert_same(fit, irls.glm(FORMULA, data, "binomial", link))


def test_running_out_of_steps_is_an_error(data):
    with pytest.raises(irls.ConvergenceError, match="max_iter"):
        irls.logit(FORMULA, data, max_iter=2)


HARD_COLUMNS = {
    "epoch milliseconds": lambda d: [1.7e12 + (d.x * 6e4).round()],
    "a quartic in years": lambda d: [(2000 + 9 * d.x).round() ** k for k in (1, 2, 3, 4)],
    "near twins": lambda d: [d.x, d.x + 1e-8 * d.z],
    "opposite scales": lambda d: [d.x * 1e-40, d.z * 1e40],
    "a fill value": lambda d: [d.x.where(d.index != d.y.idxmax(), 9.97e36), d.z],
    "an outlier on the wrong side": lambda d: [d.x.where(d.index != d.y.idxmin(), 1e20), d.z],
    "a far outlier": lambda d: [d.x.where(d.index != d.y.idxmax(), 1e12), d.z],
    "time within groups": lambda d: [d.h == "u", 2e9 + 1e3 * d.x, (d.h == "u") * (2e9 + 1e3 * d.x)],
}


@pytest.mark.parametrize("case", HARD_COLUMNS)
def test_ill_conditioned_designs_are_fitted_accurately(case):
    data = simulate(120)
    columns = {f"c{j}": np.asarray(c, float) for j, c in enumerate(HARD_COLUMNS[case](data))}
    fit = irls.logit("y ~ .", {"y": data.y, **columns})
    beta, errors = polish_logit([np.ones(120), *columns.values()], data.y, fit.params)
    assert_allclose(fit.params, beta, rtol=1e-5)
    assert_allclose(fit.bse, errors, rtol=1e-5)


def test_inference_survives_ill_conditioning(data):
    data["t"] = (2000 + 9 * data.x).round()
    raw, orthogonal = (
        irls.logit(formula, data, cov_type="HC3")
        for formula in ("y ~ t + I(t**2) + I(t**3)", "y ~ poly(t, 3)")
    )
    assert_allclose(raw.predict_interval(data), orthogonal.predict_interval(data), rtol=1e-6)
    assert_allclose(raw.llr, orthogonal.llr, rtol=1e-6)
    assert_allclose(
        *(f.marginal_effects().iloc[0, 2:4].astype(float) for f in (raw, orthogonal)), 1e-4
    )


def test_a_narrow_overlap_far_from_zero_is_an_ordinary_fit():
    x, y = 1000 + np.array([-3, -2, -1, 1e-5, -1e-5, 1, 2, 3]), [0, 0, 0, 0, 1, 1, 1, 1]
    fit = irls.logit("y ~ x", {"x": x, "y": y})
    assert_allclose([fit.params, fit.bse], polish_logit([np.ones(8), x], y, fit.params), rtol=1e-5)


def test_a_common_outcome_in_one_level_of_a_rare_one():
    counts = pd.DataFrame({"g": list("abc"), "s": [30, 4, 1], "n": [3_000_000, 8, 5000]})
    fit = irls.logit("s ~ g", counts, trials="n")
    assert_allclose(fit.fittedvalues, counts.s / counts.n, rtol=1e-9)


@pytest.mark.parametrize("link", INVERSE_LINKS)
@pytest.mark.parametrize(("eta", "y"), [(-30, 1), (-30, 0), (-3, 1), (0.5, 0), (5, 1), (5, 0)])
def test_tails_are_accurate(link, eta, y):
    with mpmath.workdps(300):

        def loss(at):
            p = INVERSE_LINKS[link](at)
            return -mpmath.log(p if y else 1 - p)

        expected = [
            float(loss(mpmath.mpf(eta))),
            *(float(mpmath.diff(loss, eta, k)) for k in (1, 2)),
        ]
    found = find_family("binomial", link).derivatives(np.array([float(eta)]), np.array([float(y)]))
    loss, score, curvature = np.ravel(found)
    assert_allclose([loss, -score], expected[:2], rtol=1e-9)
    # The curvature is a difference of terms of the score's size.
    assert_allclose(curvature, expected[2], rtol=1e-9, atol=np.finfo(float).eps * abs(score))


@given(seeds)
def test_score_is_zero_at_the_solution(seed):
    data = simulate(seed=seed)
    residuals = (
        irls.logit("y ~ x + z + g", data, weights="w", cov_type="nonrobust").resid_response * data.w
    )
    assert_allclose(
        [residuals @ c for c in (data.x, data.z, data.g == "a", data.g == "c")], 0, atol=1e-7
    )


@given(seeds)
def test_row_order_does_not_matter(seed):
    data = simulate(seed=seed)
    assert_same(
        irls.logit(FORMULA, data.sample(frac=1, random_state=seed)), irls.logit(FORMULA, data)
    )


@given(seeds, st.integers(-12, 12), st.floats(-1e6, 1e6))
def test_rescaling_and_shifting_a_column(seed, power, shift):
    data = simulate(seed=seed)
    fit, moved = (
        irls.logit(FORMULA, data),
        irls.logit(FORMULA, data.assign(z=(data.z + shift) * 10.0**power)),
    )
    assert_allclose(moved.params["z"] * 10.0**power, fit.params["z"], rtol=1e-7)
    assert_allclose(moved.tvalues[1:], fit.tvalues[1:], rtol=1e-6, atol=1e-7)


@given(seeds)
def test_swapping_the_event_flips_the_signs(seed):
    data = simulate(seed=seed)
    fit, swapped = irls.logit(FORMULA, data), irls.logit(FORMULA, data, event=0)
    assert_allclose([-swapped.params, swapped.bse], [fit.params, fit.bse], rtol=1e-9)


@settings(max_examples=15)
@given(seeds, st.sampled_from([{}, {"cov_type": "HC3"}, {"cluster": "cl"}, {"firth": True}]))
def test_frequency_weights_equal_expanded_rows(seed, options):
    data = simulate(150, seed).assign(w=lambda d: d.w - 1)
    formula = "y ~ bs(x, df=4) + standardize(z) + poly(pos, 2) + g"
    fit = irls.logit(formula, data, freq_weights="w", **options)
    expanded = irls.logit(formula, data.loc[data.index.repeat(data.w)], **options)
    assert_same(fit, expanded, rtol=1e-7)
    assert_allclose(
        fit.glance().drop(columns="n_iter"), expanded.glance().drop(columns="n_iter"), 1e-7
    )


@settings(max_examples=15)
@given(seeds, st.integers(7, 200))
def test_block_size_does_not_matter(seed, block_rows):
    data = simulate(seed=seed)
    fit = irls.logit(FORMULA + " + C(cl % 9)", data, cov_type="HC2")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(design, "BLOCK_ROWS", block_rows)
        assert_same(irls.logit(fit.formula, data, cov_type="HC2"), fit)


EVERY_MODEL = [(name, link.name) for name, family in FAMILIES.items() for link in family.links]


@pytest.mark.parametrize(("family", "link"), EVERY_MODEL)
@pytest.mark.filterwarnings("ignore:The counts are overdispersed")
def test_the_shortcuts_for_large_data_do_not_change_the_answer(family, link, monkeypatch):
    data = simulate(40_000).sort_values(["g", "y"])
    data.loc[data.index[[10, 15, 39_000, 39_500]], ["g", "y", "count"]] = [
        ["rare", k % 2, k] for k in range(4)
    ]
    data["y"] *= (data.pos < 2) | (data.g == "rare")
    response = {"binomial": "y", "quasibinomial": "y", "gamma": "pos", "inverse_gaussian": "pos"}
    formula = response.get(family, "count") + " ~ I(x.clip(-1, 1)) + g + C(cl)"
    fit = irls.glm(formula, data, family, link)
    assert (np.diff(fit.cost_trace) <= 0).all()
    observed = irls.glm(formula, data, family, link, information="observed")
    monkeypatch.setattr(load, "_sample_share", lambda *sizes: 0)
    assert_same(observed, irls.glm(formula, data, family, link, information="observed"), rtol=1e-7)
    assert_same(fit, irls.glm(formula, data, family, link), rtol=1e-7)


@pytest.mark.parametrize("link", ["cloglog", "log", "cauchit"])
@pytest.mark.parametrize("seed", [0, 4])
def test_heavy_tails_do_not_mislead_the_sample_start(link, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    data = {"x": rng.standard_cauchy(40_000), "z": rng.normal(size=40_000)}
    data["y"] = rng.random(40_000) < 1 / (1 + np.exp(2 - np.tanh(data["x"])))
    fit = irls.glm("y ~ x + z", data, "binomial", link)
    monkeypatch.setattr(load, "_sample_share", lambda *sizes: 0)
    assert_same(fit, irls.glm("y ~ x + z", data, "binomial", link), rtol=1e-7)


def test_large_counts_do_not_hide_overdispersion():
    y = np.array([0, 0, 1, 9, 0, 14, 2, 0, 25, 3] * 4 + [5000, 5030, 4980])
    fit = irls.glm("y ~ g", {"y": y, "g": list("a" * 20 + "b" * 20 + "ccc")}, "negative_binomial")
    mean, thetas = (
        np.repeat([y[:40].mean(), y[40:].mean()], [40, 3]),
        np.logspace(-2, 6, 4001)[:, None],
    )
    profile = stats.nbinom.logpmf(y, thetas, thetas / (thetas + mean)).sum(axis=1)
    assert profile.max() <= fit.llf < profile.max() + 1e-3


@settings(max_examples=60)
@given(seeds)
def test_firth_on_few_rows_with_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, 20)
    y = np.r_[0, 1, (rng.logistic(size=20) < 1.5 * x)[2:]]
    fit = irls.logit("y ~ x", {"x": x, "y": y}, firth=True)
    grid = np.mgrid[-3:3:61j, -1:8:181j].reshape(2, -1)
    eta = grid[0][:, None] + grid[1][:, None] * x
    w = np.exp(-np.logaddexp(0, eta) - np.logaddexp(0, -eta))
    determinant = w.sum(axis=1) * (w @ x**2) - (w @ x) ** 2
    losses = (np.logaddexp(0, eta) - y * eta).sum(axis=1) - np.log(determinant) / 2
    assert fit.cost_trace[-1] * 20 <= losses.min() + 1e-9
    assert np.isfinite(fit.conf_int()).all(axis=None)
