"""What a term's expression may be, and the refusal of one that cannot be used."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_same_fit, refusal


@pytest.mark.parametrize("kind", ["naive", "zoned", "date"])
def test_expressions_see_whole_series(data, kind):
    t = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.cl * 40, unit="D")
    times = {"naive": t, "zoned": t.dt.tz_localize("Asia/Tokyo"), "date": t.dt.date}[kind]
    assert isinstance(times[0], datetime.date)
    fit = irls.logit("y ~ t.dt.year + g.isin(['a', 'c'])", data.assign(t=times))
    plain = irls.logit("y ~ year + ac", data.assign(year=t.dt.year, ac=data.g != "b"))
    assert_allclose(fit.params, plain.params, rtol=1e-7)
    assert_allclose(fit.predict(data.assign(t=times)[:3]), plain.fittedvalues[:3], rtol=1e-7)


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
    ("term", "cause", "fix"),
    [
        ("center(g)", "needs numbers", "pd.to_numeric"),
        ("center(log(w - 1))", "NaN or infinite", "Drop or recode"),
        ("standardize(one)", "constant", "Leave it out"),
        ("poly(one, 2)", "constant", "Leave it out"),
        ("poly(pair, 2)", "needs", "one column of numbers"),
        ("bs(x, df=6, knots=[0, 1])", "df=6 means 3 knots, but knots= has 2", "Drop df="),
        ("bs(one, df=5)", "1 to 1, is empty", "varying values"),
        ("ns(w, knots=[9])", "knots must lie between the bounds", "1 and 4"),
        ("ns(x.clip(lower=1), df=3)", "ties put all its knots on the bounds", "Give knots="),
        ("cr(w, knots=[1, 2])", "differ from each other and the bounds", "Use fewer"),
        ("cr(x, df=3, constraints='centre')", "not 'centre'", "'center' or a matrix"),
        ("C(pair)", "must be one column", "one value a row"),
        ("C(pd.cut(w, [1, 2, 4]))", "missing value for 79 rows", "Recode"),
        ("C(g, levels=['a', 'b'])", "levels= lacks", "'c'"),
        ("C(g, [[1], [2]])", "contrast matrix", "one row for each of 'a', 'b', 'c'"),
        ("I(x.mean())", "a single value", "one for each row"),
        ("I(x[:5])", "5 values for 300 rows", "Make it a column"),
        ("Q(x)", "one quoted name", "Q('exam 1')"),
        ("short", "no column 'short'", "Your variable 'short' does not have one value for each"),
        pytest.param(
            "cr(x, df=3, constraints=[[1, 2]])",
            "4",
            "columns",
        ),
        pytest.param(
            "bs(x, df=5, lower_bound=2, upper_bound=1)",
            "2",
            "lower_bound",
        ),
    ],
)
def test_a_bad_term(dated, term, cause, fix):
    env = {"pair": dated[["x", "z"]].to_numpy(), "short": np.arange(5.0)}
    message, line, caret = refusal(f"y ~ z + {term}", dated, env=env).splitlines()
    explanation = message.removeprefix(f"Cannot use {term}")
    assert cause in explanation and fix in explanation
    assert line[caret.index("^") : len(caret)] == term


def test_a_matrix_of_text(data):
    assert "pair" in refusal("y ~ pair", data, env={"pair": data[["g", "h"]].to_numpy()})


def test_a_matrix_of_booleans_is_numbers(data):
    fit = irls.logit("y ~ pd.get_dummies(g, drop_first=True)", data)
    assert fit.llf == pytest.approx(irls.logit("y ~ g", data).llf, rel=1e-12)
