"""Fits that must be equal, because they are one model written in two ways."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import irls
from irls.fitting import start
from irls.matrix import design
from tests.categories import GRADES, assert_same_numbers, both_models, graded, quietly
from tests.support import assert_same_solution, seeds, warns

OPTIONS = [
    {},
    {"cov_type": "HC0"},
    {"cov_type": "HC1", "freq_weights": "w"},
    {"cluster": "cl"},
    {"cluster": ["cl", "count"], "weights": "pos"},
    {"weights": "pos"},
    {"ridge": 3.0},
]
few = settings(max_examples=6)


@quietly
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_two_outcomes_are_the_logit(data, options):
    logit = irls.logit("y ~ x * h + g", data, **options)
    unordered = irls.multinomial("y ~ x * h + g", data, **options)
    ordered = irls.ordinal("y ~ x * h + g", data, **options)
    assert_same_solution(unordered, logit)
    assert_allclose([*-ordered.params[-1:], *ordered.params[:-1]], logit.params, rtol=1e-7)
    assert_allclose(np.roll(ordered.bse, 1), logit.bse, rtol=1e-7)
    for fit in (unordered, ordered):
        assert_same_numbers(*(f.glance()[["llf", "llnull", "aic", "bic"]] for f in (fit, logit)))
        for call in (lambda f: f.marginal_effects(), lambda f: f.predict_interval(data[:5])):
            assert_same_numbers(call(fit).query("outcome == 1"), call(logit), 1e-6)
        if "ridge" not in options:
            assert_same_numbers(fit.anova(), logit.anova(), 1e-6)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_two_ordered_outcomes_are_the_binary_model_of_the_lower(data, link):
    fit = irls.ordinal("y ~ x + g", data, link, offset="z")
    binary = irls.glm(
        "I(1 - y) ~ x + g", data, "binomial", link, offset=-data.z, information="observed"
    )
    assert_allclose([*fit.params[-1:], *-fit.params[:-1]], binary.params, rtol=1e-7)
    assert_allclose(np.roll(fit.bse, 1), binary.bse, rtol=1e-7)
    assert_allclose(fit.llnull, binary.llnull)


@few
@given(seeds, st.sampled_from(GRADES[1:]), st.sampled_from([None, 0.5, 20.0]))
def test_the_baseline_changes_no_prediction(seed, baseline, ridge):
    data = graded(150, seed)
    first = irls.multinomial("grade ~ x + g", data, ridge=ridge)
    other = irls.multinomial("grade ~ x + g", data, ridge=ridge, reference={"grade": baseline})
    assert (first.baseline, other.baseline, other.outcomes) == ("low", baseline, GRADES)
    assert_allclose(other.params["low"], -first.params[baseline], atol=1e-8)
    assert_same_numbers(other.predict_interval(), first.predict_interval(), 1e-6)
    assert_same_numbers(other.marginal_effects(), first.marginal_effects(), 1e-6)


@few
@given(seeds, st.sampled_from(["logit", "probit"]))
def test_reversing_the_order_changes_the_signs(seed, link):
    data = graded(150, seed)
    up, down = (irls.ordinal("grade ~ x + g", data, link, GRADES[::step]) for step in (1, -1))
    assert_allclose(down.params.iloc[[0, 1, 2, 4, 3]], -up.params, atol=1e-8)
    assert_allclose(down.predict()[GRADES], up.predict(), rtol=1e-7)


@both_models
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"cluster": "cl"}], ids=str)
def test_frequency_weights_are_repeated_rows(model, options):
    data = graded().assign(w=lambda d: d.w - 1)
    counted = model("grade ~ x + g", data, freq_weights="w", **options)
    repeated = model("grade ~ x + g", data.loc[data.index.repeat(data.w)], **options)
    assert_same_solution(counted, repeated)
    calls = ["glance", "anova", "margins", "confusion_matrix"]
    for call in calls + ["proportional_odds_test"] * (model is irls.ordinal):
        assert_same_numbers(getattr(counted, call)(), getattr(repeated, call)(), 1e-6)


@both_models
@pytest.mark.parametrize("terms", ["C(site) + x", "C(site) * x + g", "C(site) * h + C(w)"])
@pytest.mark.parametrize("options", [{}, {"cluster": "pair"}], ids=str)
def test_coded_factors_are_their_dummies(model, terms, options):
    data = graded(1500).assign(site=lambda d: d.cl % 12, pair=lambda d: d.index // 2)
    coded = model(f"grade ~ {terms}", data, **options)
    columns = coded.design_matrix().drop(columns="Intercept", errors="ignore").astype(float)
    columns.columns = [f"c{j}" for j in range(columns.shape[1])]
    plain = model("grade ~ " + " + ".join(columns), data.join(columns), **options)
    assert_same_solution(coded, plain, 1e-7)
    assert_same_numbers(coded.predict_interval(), plain.predict_interval())


@both_models
@pytest.mark.parametrize("options", [{}, {"cov_type": "HC0"}, {"cluster": "cl"}], ids=str)
def test_nearly_collinear_columns_lose_no_digits(model, options):
    data = graded().assign(year=lambda d: 1990.0 + d.index % 30, epoch=lambda d: 1.7e9 + 1e3 * d.z)
    raw = model("grade ~ x + year + I(year**2) + I(year**3) + epoch", data, **options)
    tame = model("grade ~ x + poly(year, 3) + z", data, **options)
    assert_allclose(raw.llf, tame.llf, rtol=1e-9)
    assert_same_numbers(raw.predict_interval(), tame.predict_interval(), 1e-5)
    assert_allclose(raw.anova().loc["epoch"], tame.anova().loc["z"], rtol=1e-5)
    if model is irls.ordinal:
        found, expected = (fit.proportional_odds_test() for fit in (raw, tame))
        assert_allclose(found.iloc[[0, 1, -1]], expected.iloc[[0, 1, -1]], rtol=1e-4)


@both_models
@pytest.mark.parametrize("extra", ["I(x + z)", "I(0 * x + 3)"])
def test_an_aliased_term_is_named_and_changes_nothing(model, extra):
    data = graded()
    with warns("Aliased"):
        fit = model(f"grade ~ g + x + z + {extra}", data)
    plain = model("grade ~ g + x + z", data)
    assert fit.aliased and all(extra in name for name in fit.aliased)
    assert_allclose([fit.params.dropna(), fit.bse.dropna()], [plain.params, plain.bse], rtol=1e-7)
    assert_allclose([fit.aic, fit.df_model], [plain.aic, plain.df_model])
    assert_same_numbers(fit.margins("g"), plain.margins("g"))
    assert_same_numbers(fit.predict_interval(data), plain.predict_interval(data))
    if model is irls.ordinal:
        assert_same_numbers(fit.proportional_odds_test()[:4], plain.proportional_odds_test())


def test_thresholds_stand_in_for_an_intercept_that_the_formula_removes():
    assert_same_solution(*(irls.ordinal(f"grade ~ {k} + g", graded()) for k in (0, 1)))


@both_models
def test_large_data_starts_from_a_sample_and_sums_its_blocks(model, monkeypatch):
    data, samples, fit_sample = graded(), [], start._fit_sample
    copies = design.BLOCK_ROWS // len(data) + 20
    monkeypatch.setattr(start, "_fit_sample", lambda *a: samples.append(1) or fit_sample(*a))
    large = model("grade ~ x + z + g", pd.concat([data] * copies), cluster="cl")
    assert samples
    small = model("grade ~ x + z + g", data, freq_weights=[copies] * len(data), cluster="cl")
    assert_same_solution(large, small, 1e-7)
    assert_same_numbers(large.confusion_matrix(), small.confusion_matrix())


@both_models
def test_predictions_follow_from_the_coefficients(model):
    data = graded()
    fit, new = model("grade ~ x", data), data[5:25]
    if model is irls.ordinal:
        linear = fit.params["x"] * new.x.to_numpy()
        below = expit(fit.params.to_numpy()[1:] - linear[:, None])
        expected = np.diff(below, prepend=0, append=1)
    else:
        linear = np.column_stack([np.polyval(fit.params[k][::-1], new.x) for k in GRADES[1:]])
        expected = softmax(np.insert(linear, 0, 0, axis=1), axis=1)
    assert_allclose(fit.predict(new, "linear"), linear)
    assert_allclose(fit.predict_interval(new, which="linear").estimate, linear.ravel())
    pd.testing.assert_frame_equal(fit.predict(new), pd.DataFrame(expected, new.index, GRADES))
    assert fit.predict(new, "class").tolist() == [GRADES[k] for k in expected.argmax(axis=1)]
    counts = pd.crosstab(data.grade, fit.predict(which="class")).reindex(columns=GRADES).fillna(0)
    assert_allclose(fit.confusion_matrix(), counts)
    assert_allclose(fit.confusion_matrix(data), counts)
    far = fit.predict({"x": [-1e6, np.nan, 1e6]})
    assert_allclose(far, [[1, 0, 0], [np.nan] * 3, [0, 0, 1]])


@both_models
def test_memory_does_not_grow_with_rows_by_outcomes_by_columns(model):
    rows, outcomes, levels = 20_000, 8, 40
    rng = np.random.default_rng(0)
    data = {"y": rng.integers(0, outcomes, rows), "g": rng.integers(0, levels, rows)}
    data["x"] = rng.normal(size=rows)
    tracemalloc.start()
    try:
        model("y ~ x + C(g)", data, cov_type="HC0").margins()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * rows * outcomes * levels / 2
