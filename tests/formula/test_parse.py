"""A formula's text, and the caret under the place where it is wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_same_labelled_fit, refusal, refuses


@pytest.mark.parametrize(
    ("formula", "place", "advice"),
    [
        ("y ~ x + poss", "poss", "Did you mean 'pos'"),
        ("y ~ x + log(poss)", "poss", "Did you mean 'pos'"),
        ("y ~ . - poss", "poss", "Did you mean 'pos'"),
        ("why ~ x", "why", "no column 'why'"),
        ("y ~ x + type", "type", "no column 'type'"),
        ("y ~ x + x^2", "^", "I(x**2)"),
        ("y ~ x + x**2", "x**2", "I(x**2)"),
        ("y ~ x +", "+", "noun"),
        ("y ~ (x + z", "(", "nmatched"),
        ("y ~ x z", "x z", "Join terms with +"),
        ("y ~ factor(g)", "factor", "C(...)"),
        ("y ~ log(w - 1)", "log(w - 1)", "infinite or NaN"),
        ("y ~ sqrt(x)", "sqrt(x)", "NaN"),
        ("y ~ log(g)", "log(g)", "holds text"),
        ("y ~ bs(x)", "bs(x)", "df= or knots="),
        ("y ~ poly(w, 4)", "poly(w, 4)", "distinct values"),
        ("y ~ x:offset(z)", "offset(z)", "stand alone"),
        ("y + w ~ x", "y + w ~", "trials="),
        ("x + z", "x + z", "one response"),
        ("y ~ 0", "y ~ 0", "no terms"),
    ],
)
def test_a_bad_formula_has_a_caret_under_the_place(data, formula, place, advice):
    message = refusal(formula, data)
    *_, line, caret = message.splitlines()
    assert "".join(c for c, mark in zip(line, caret, strict=False) if mark == "^") == place
    assert advice in message


@pytest.mark.parametrize(
    "name", ["exam 1", "Sepal.Length", "class", "a-b", "2020", "cost ($)", "it's"]
)
def test_names_that_need_quoting(data, name):
    data = data.rename(columns={"z": name})
    assert f"Q({name!r})" in refusal(f"y ~ x + {name}", data)
    assert irls.logit(f"y ~ x + Q({name!r})", data).df_model == 2


def test_a_dot_means_the_columns_not_otherwise_used(data):
    data = data[["y", "x", "g", "w", "z", "pos"]].rename(columns={"x": "a b"})
    fit = irls.logit("y ~ . - pos + offset(z)", data, weights="w", cov_type="nonrobust")
    assert_same_labelled_fit(
        fit, irls.logit("y ~ Q('a b') + g", data, weights="w", cov_type="nonrobust", offset="z")
    )
    crossed = irls.logit("y ~ .**2", data[["y", "z", "pos"]])
    assert list(crossed.params.index) == ["Intercept", "z", "pos", "z:pos"]


def test_a_formula_of_a_thousand_terms():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1100, 1001))).add_prefix("v")
    fit = irls.glm("v0 ~ 0 + " + " + ".join(frame.columns[1:]), frame, "gaussian")
    assert_allclose(
        fit.params, np.linalg.lstsq(frame.iloc[:, 1:], frame.v0, rcond=None)[0], atol=1e-9
    )


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (3, "must be text such as 'y ~ x'.*comes first"),
        ("y ~ " + "x:" * 3000 + "x", "nests deeper than 50 levels"),
        ("y ~ 0 + C(g, np.zeros((3, 0)))", "no columns. Keep the intercept"),
        ("np.c_[x, z] ~ g", "the response must be one column"),
    ],
    ids=["not text", "too deep", "no columns", "two responses"],
)
def test_a_bad_formula(data, formula, words):
    with refuses(words):
        irls.glm(formula, data, "gaussian")


def test_a_formula_with_windows_line_ends(data):
    assert irls.logit("y ~ x +\r\n z\r\n", data).llf == irls.logit("y ~ x + z", data).llf
