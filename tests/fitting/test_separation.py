"""Separation: the limit of the fit, or a refusal."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import irls
from tests.conftest import simulate
from tests.exact import polish_logit
from tests.fixtures.generate import extended
from tests.support import assert_signs, refuses, warned, warns


@pytest.mark.parametrize(
    ("response", "family", "link", "options"),
    [
        *(("y", "binomial", link, {}) for link in ("logit", "probit", "cloglog", "cauchit")),
        ("y", "binomial", None, {"weights": "w", "offset": "z", "cov_type": "HC3"}),
        ("y", "binomial", None, {"freq_weights": "w", "cluster": "cl", "cov_type": "HC1"}),
        ("y", "binomial", None, {"trials": "w"}),
        ("count", "poisson", None, {"cov_type": "nonrobust"}),
        ("count", "quasipoisson", None, {}),
        ("count", "negative_binomial", None, {}),
        ("count", "gaussian", "log", {}),
    ],
)
@pytest.mark.parametrize("term", ["g", "I(1.0 * (g == 'd'))"])
def test_the_limit_is_the_fit_of_the_other_rows(empty_level, response, family, link, options, term):
    fit = warned("Separation", f"{response} ~ x + {term}", empty_level, family, link, **options)
    rest = irls.glm(
        f"{response} ~ x" + " + g" * (term == "g"), empty_level[6:], family, link, **options
    )
    assert fit.params[fit.separated].tolist() == [-np.inf]
    assert fit.bse[fit.separated].isna().all()
    assert_allclose(fit.params.drop(fit.separated), rest.params, rtol=1e-7)
    assert_allclose(fit.bse.drop(fit.separated), rest.bse, rtol=1e-7)
    assert_allclose(fit.deviance, rest.deviance)
    assert fit.nobs == (empty_level.w.sum() if "freq_weights" in options else 300)
    for predicted in (fit.fittedvalues, fit.predict(empty_level)):
        assert_allclose(predicted, np.r_[np.zeros(6), rest.fittedvalues], rtol=1e-7)
    assert (fit.resid_deviance[:6] == 0).all()


def test_an_empty_baseline_suggests_another(empty_level):
    fit = warned("6 rows.*firth=True.*reference=", "y ~ x + g", empty_level, reference={"g": "d"})
    assert fit.params.drop("x").tolist() == [-np.inf, np.inf, np.inf, np.inf]
    assert_allclose(fit.params["x"], irls.logit("y ~ x + g", empty_level[6:]).params["x"])


def test_ambiguous_limits_are_nan(empty_level):
    empty_level.loc[:5, "x"] = [1, 2, 3, 4, 5, 6]
    fit = warned("Separation", "y ~ x * g", empty_level)
    assert fit.separated == ["g[T.d]", "x:g[T.d]"]
    assert fit.params[fit.separated].isna().all()
    with pytest.warns(irls.IrlsWarning, match="does not determine.*1 row"):
        assert_allclose(fit.predict({"g": "d", "x": [2.5, 9]}), [0, np.nan])


def test_inference_on_a_limit_fit(empty_level):
    fit, rest = (
        warned("Separation", "y ~ x + g", empty_level),
        irls.logit("y ~ x + g", empty_level[6:]),
    )
    bounds = fit.conf_int(method="profile")
    assert_allclose(bounds.drop("g[T.d]"), rest.conf_int(method="profile"), rtol=1e-6)
    low, high = bounds.loc["g[T.d]"]
    in_d = empty_level.g == "d"
    held = irls.logit("y ~ x + g", empty_level.replace({"g": {"d": "a"}}), offset=high * in_d)
    assert low == -np.inf
    assert_allclose(2 * (fit.llf - held.llf), 3.841458820694124, rtol=1e-7)
    tests = fit.anova()
    assert_allclose(tests.loc["x"], rest.anova().loc["x"], rtol=1e-7)
    assert_allclose(tests.loc["g"][:2], [3, 2 * (fit.llf - irls.logit("y ~ x", empty_level).llf)])
    effects = fit.marginal_effects().set_index("contrast")
    assert_allclose(effects.estimate["d - a"], -fit.predict(empty_level.assign(g="a")).mean())
    assert effects.std_error.isna().tolist() == [False, False, False, True]
    assert_allclose(fit.influence()[6:], rest.influence(), rtol=1e-7)
    with pytest.raises(irls.IrlsError, match=r"g\[T.d\], which has no finite"):
        fit.wald_test("g[T.d] = 0")


@pytest.mark.parametrize("n", [50, 30_000])
def test_complete_separation_names_the_terms_to_blame(n):
    data = simulate(n).assign(y=lambda d: d.x - d.pos > -2)
    with pytest.raises(irls.SeparationError, match=r"\) by x, pos, so.*firth=True.*ridge="):
        irls.logit("y ~ x + z + pos", data)
    for penalty in ({"firth": True}, {"ridge": 1}):
        assert np.isfinite(irls.logit("y ~ x + z + pos", data[:500], **penalty).bse).all()


@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (1.7e9, 60), (0, 1e-20), (2020, 0.01)])
def test_a_tie_at_the_threshold_on_any_scale(origin, unit):
    x, y = origin + unit * np.array([1, 2, 3, 4, 4, 4, 5, 6]), [0, 0, 0, 0, 1, 1, 1, 1]
    fit = warned("5 rows", "y ~ x", {"x": x, "y": y})
    assert fit.params.tolist() == [-np.inf, np.inf]
    assert_allclose(fit.predict({"x": x}), [0, 0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1])


def separable_rows(signed):
    """By definition: the rows that some direction pushes while it harms none."""
    bounds = [(-1, 1)] * signed.shape[1]
    pushes = [-linprog(-row, -signed, np.zeros(len(signed)), bounds=bounds).fun for row in signed]
    return np.array(pushes) > 1e-7


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.sampled_from(["logit", "probit", "cloglog"]))
def test_separated_rows_match_a_linear_programme(seed, link):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers(-1, 2, (12, 3)), columns=list("abc"))
    data["y"] = np.r_[0, 1, (data.a + data.b + rng.normal(size=12) > 0)[2:]]
    signed = np.column_stack([np.ones(12), data[list("abc")]]) * (2 * data[["y"]].to_numpy() - 1)
    expected = separable_rows(signed)
    if expected.all():
        with pytest.raises(irls.SeparationError):
            irls.glm("y ~ a + b + c", data, "binomial", link)
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irls.IrlsWarning)
        fit = irls.glm("y ~ a + b + c", data, "binomial", link)
    assert np.isinf(fit.linear_predictor).tolist() == expected.tolist()
    if not fit.aliased:
        assert_signs(fit, signed)


def test_empty_levels_among_many_rows_and_levels():
    data = simulate(40_000).assign(site=np.arange(40_000) % 300)
    pure = data.site.isin([0, 7, 200])
    data["y"] = data.y.where(~pure, (data.site == 7).astype(int))
    fit = warned(f"{pure.sum()} rows", "y ~ x + C(site)", data, reference={"site": 1})
    rest = irls.logit("y ~ x + C(site)", data[~pure])
    assert fit.params[fit.separated].tolist() == [-np.inf, np.inf, -np.inf]
    assert_allclose(
        [fit.params[rest.params.index], fit.bse[rest.params.index]],
        [rest.params, rest.bse],
        1e-6,
        1e-8,
    )


def test_a_narrow_overlap_far_from_zero_is_an_ordinary_fit():
    x, y = 1000 + np.array([-3, -2, -1, 1e-5, -1e-5, 1, 2, 3]), [0, 0, 0, 0, 1, 1, 1, 1]
    fit = irls.logit("y ~ x", {"x": x, "y": y})
    assert_allclose([fit.params, fit.bse], polish_logit([np.ones(8), x], y, fit.params), rtol=1e-5)


def test_a_common_outcome_in_one_level_of_a_rare_one():
    counts = pd.DataFrame({"g": list("abc"), "s": [30, 4, 1], "n": [3_000_000, 8, 5000]})
    fit = irls.logit("s ~ g", counts, trials="n")
    assert_allclose(fit.fittedvalues, counts.s / counts.n, rtol=1e-9)


def test_no_advice_on_the_baseline_of_an_interaction(data):
    with warns("Separation") as caught:
        fit = irls.logit("pure ~ g + g:h", extended(data))
    assert fit.separated == ["g[T.c]", "g[c]:h[T.v]"]
    assert "reference=" not in str(caught[0].message)


def test_levels_that_each_have_one_outcome():
    with pytest.raises(irls.SeparationError, match=r"every row.*by g.*firth=True"):
        irls.logit("y ~ g", {"y": [0, 0, 1, 1], "g": list("aabb")})


def test_values_too_extreme_for_the_separation_test():
    rows = {"y": [1, 1, 1, 0, 1], "x": [1e13, -1, -1, -2, -3], "z": [2, 1e6, 0, 1, 3]}
    with refuses("separat.*firth=True.*ridge="):
        irls.glm("y ~ x * z", rows, "binomial", "cauchit")
