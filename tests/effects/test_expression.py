"""Functions of coefficients and of estimates."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import refuses


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("exp(x + z) - np.exp(x) - exp(z) + 1", lambda x, z: mpmath.expm1(x) * mpmath.expm1(z)),
        ("-x / (2 * z)", lambda x, z: -x / (2 * z)),
        ("z^2 * sqrt(x) = 1e-1", lambda x, z: z**2 * mpmath.sqrt(x) - 0.1),
        (
            "logit(ndtr(z)) + log10(x)",
            lambda x, z: mpmath.log(mpmath.ncdf(z) / mpmath.ncdf(-z) * x ** (1 / mpmath.log(10))),
        ),
    ],
)
def test_the_delta_method_with_exact_derivatives(data, text, function):
    fit = irls.logit("y ~ 0 + x + z", data, cov_type="HC3")
    gradient = np.array(
        [mpmath.diff(function, list(fit.params), n) for n in ((1, 0), (0, 1))], float
    )
    expected = [float(function(*fit.params)), np.sqrt(gradient @ fit.cov_params() @ gradient)]
    assert_allclose(fit.estimate(text)[["estimate", "std_error"]].iloc[0], expected, rtol=1e-12)


def test_a_name_may_be_spelled_as_in_the_formula_or_the_summary(data):
    data["band"] = pd.cut(data.pos, [0.0, 2.0, 10.0])
    fit = irls.logit("y ~ ns(x,3) + I(g=='a') + band + z + exp(z)", data)
    tidy = fit.tidy().set_index("term")
    for typed, name in {
        "ns(x,3)[1]": "ns(x, 3)[1]",
        'I(g=="a")': "I(g == 'a')[T.True]",
        "band[T.(2, 10]]": "band[T.Interval(2.0, 10.0, closed='right')]",
        "exp(z)": "exp(z)",
    }.items():
        assert_allclose(fit.estimate(typed).iloc[0, 1:].astype(float), tidy.loc[name])
        assert_allclose(fit.wald_test(f"{typed} = 0").p_value, tidy.p_value[name])
    assert_allclose(fit.estimate("ns(x,3)").estimate, fit.params.filter(like="ns("))


def test_a_whole_term_is_tested_as_its_coefficients_are(data):
    fit = irls.logit("y ~ g * x + C(w)", data, cluster="cl")
    for typed, like in {"g": "^g.*]$", "g:x = 0": ":", "w": "C", "C(w), x": "C|^x"}.items():
        picked = fit.params.index.str.contains(like)
        expected = fit.wald_test(np.eye(len(picked))[picked])
        assert_allclose(fit.wald_test(typed).p_value, expected.p_value)
    with refuses("can only be tested for 0"):
        fit.wald_test("g = x")


def test_infinite_coefficients_may_cancel(data):
    data.loc[data.g == "a", "y"] = 0
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ g + x", data)
    rest = irls.logit("y ~ g + x", data[data.g != "a"]).tidy().iloc[1, 1:3].astype(float)
    found = fit.estimate(["g[T.c] - g[T.b]", "exp(-g[T.b])"])[["estimate", "std_error"]]
    assert_allclose(found, [rest, [0, np.nan]], rtol=1e-6)


def test_an_aliased_coefficient_has_no_estimate(data):
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ x + I(2 * x)", data)
    with pytest.warns(irls.IrlsWarning, match="aliased"):
        assert fit.estimate("x + I(2*x)").iloc[0, 1:].isna().all()


@pytest.mark.parametrize("hypothesis", ["pairwise", "b1 - b0", "b1 / b0 = 1"])
def test_a_contrast_that_the_model_makes_zero_has_no_test(data, hypothesis):
    fit = irls.glm("pos ~ h + x + g", data, "gaussian")
    found = fit.marginal_effects({"x": [0.3, 7.1]}, variables="h", hypothesis=hypothesis).iloc[0]
    assert (found.estimate, found.std_error) == (0, 0) and np.isnan(found.p_value)


@pytest.mark.parametrize("method", ["holm", "bonferroni"])
def test_adjusted_p_values_leave_out_the_rows_with_no_test(limit_fit, method):
    plain = limit_fit.margins("g", hypothesis="pairwise").p_value
    found = limit_fit.margins("g", hypothesis="pairwise", p_adjust=method).p_value
    ordered = plain.dropna().sort_values()
    expected = (ordered * [3, 2, 1]).cummax() if method == "holm" else 3 * ordered
    assert_allclose(found[ordered.index], expected.clip(upper=1))
    assert found[plain.isna()].isna().all()


@pytest.mark.parametrize(
    "text",
    ["", "3", "x +", "g + x", "open(x)", "x.real", "x if x else x", "x; x", "x = x = x", "x[0]", 7],
)
def test_what_is_not_arithmetic_on_coefficients_is_refused(logit_fit, text):
    with pytest.raises(irls.IrlsError):
        logit_fit.estimate(text)


def test_a_row_that_does_not_exist_is_named(logit_fit):
    with refuses("The rows are b0 to b2"):
        logit_fit.margins("g", hypothesis="b3 - b1")
    with refuses("only one"):
        logit_fit.margins(hypothesis="pairwise")


def test_an_equation_is_labelled_as_the_difference_that_it_gives(logit_fit):
    found = logit_fit.estimate(["x / Intercept = 1", "x = 0"])
    assert list(found.term) == ["(x / Intercept) - (1)", "x = 0"]
