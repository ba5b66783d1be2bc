"""The advice in each refusal about formulas and columns can be followed."""

import re
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate

D = simulate().assign(t=lambda d: pd.Timestamp("2019") + pd.to_timedelta(d.cl * 30, unit="D"))
PARTS = dd.from_pandas(D, 2)
PANEL = pd.DataFrame({"id": np.arange(26_000) // 2, "y": np.arange(26_000) % 3 > 0})


def fit(right="x", data=D, family="binomial", left="y", **options):
    return irls.glm(f"{left} ~ {right}", data, family, **options)


def refusal(call, *arguments, **options):
    with warnings.catch_warnings(), pytest.raises((irls.IrlsError, irls.IrlsWarning)) as caught:
        warnings.simplefilter("error", irls.IrlsWarning)
        call(*arguments, **options)
    return str(caught.value)


def assert_fitted(result):
    assert np.isfinite(result.params).all()


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("as.factor(g)", "C(g)"),
        ("i(g, x)", "C(g):x"),
        ("i.g", "C(g)"),
        ("c.x", "x"),
        ("strata(g)", "C(g)"),
        ("relevel(g, 'b')", "C(g)"),
        ("interaction(g, h)", "C(g):C(h)"),
        ("rcs(x, 4)", "ns(x, 3)"),
        ("pspline(x)", "s(x)"),
        ("pol(x, 2)", "poly(x, 2)"),
        ("ifelse(x > 0, x, 0)", "np.where(x > 0, x, 0)"),
        ("cut(x, 3)", "pd.cut(x, [-9, 0, 9], include_lowest=True)"),
        ("is.na(x)", "x.isna()"),
        ("coalesce(x, 0)", "x.fillna(0)"),
        ("as.numeric(x)", "x.astype(float)"),
        ("as.character(g)", "g.astype(str)"),
        ("pmax(x, 0)", "np.maximum(x, 0)"),
        ("pmin(x, 0)", "np.minimum(x, 0)"),
        ("g.isin(c('a', 'b'))", "g.isin(['a', 'b'])"),
        ("x^2", "I(x**2)"),
        ("x**2", "I(x**2)"),
        ("t", "t.dt.year"),
        ("t", "I((t - pd.Timestamp('2020-01-01')).dt.days)"),
    ],
)
def test_the_term_that_is_advised_fits(wrong, right):
    data = D.assign(x=D.x.shift(20))
    assert right in refusal(fit, wrong, data).partition("\n")[0]
    assert_fitted(fit(right, data))


def test_only_a_function_that_exists_is_suggested():
    assert "np.log1p" in refusal(fit, "log1p(pos)") and "pd.qcut" in refusal(fit, "qcut(x, 2)")
    assert_fitted(fit("np.log1p(pos) + pd.qcut(x, 2)"))
    assert "np." not in refusal(fit, "frailty(g)")


def column(values):
    return D.assign(v=np.resize(np.array(values, object), 300))


AGES = [*map(str, range(20, 60))]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*AGES, "60 or older"], 60),
        ([*AGES, " <18"], 18),
        ([*AGES, "−3"], -3),
        ([*AGES, "60+", "refused"], None),
        (AGES, 59),
        ([*"1234", " ?"], None),
    ],
)
def test_the_conversion_that_is_advised_loses_no_value(values, expected):
    data = column(values)
    message = refusal(fit, "v", data)
    code = re.search(r"(pd\.to_numeric\(data|data\['v'\]\.).*?\)(?=\. If it|, then)", message)[0]
    converted = pd.to_numeric(eval(code, {"pd": pd, "data": data}))
    last = converted[len(values) - 1]
    assert np.isnan(last) if expected is None else last == expected
    assert converted[: len(values) - 1].notna().all()
    assert_fitted(fit("v", D.assign(v=converted)))


# The call that is refused, words of its advice, and the call that follows them.
FITS = [
    ({"right": "ln(pos)"}, "log(x)", {"right": "log(pos)"}),
    ({"right": "x + cluster(cl)"}, "cluster=", {"cluster": "cl"}),
    ({"right": "lag(x)"}, ".shift()", {"data": D.assign(x=D.groupby("g")["x"].shift())}),
    ({"left": "cbind(y, w - y)"}, "trials=", {"trials": "w"}),
    ({"left": "y + w"}, "trials=", {"trials": "w"}),
    ({"right": "poss"}, "Did you mean 'pos'", {"right": "pos"}),
    ({"right": "x z"}, "Join terms with +", {"right": "x + z"}),
    ({"right": "Q(x)"}, "one quoted name", {"right": "Q('x')"}),
    ({"right": "0"}, "Keep the intercept", {"right": "1"}),
    ({"right": "x:offset(z)"}, "stand alone", {"right": "x + offset(z)"}),
    ({"offset": "log(pos)"}, "+ offset(log(pos))", {"right": "x + offset(log(pos))"}),
    ({"offset": "log_pos"}, "+ offset(log(pos))", {"right": "x + offset(log(pos))"}),
    ({"offset": "offset(z)"}, "+ offset(z) to", {"right": "x + offset(z)"}),
    ({"trials": "2*w"}, "as a column", {"trials": "n", "data": D.assign(n=2 * D.w)}),
    ({"cluster": "~cl + count"}, "cluster=['cl', 'count']", {"cluster": ["cl", "count"]}),
    ({"offset": D.z[5:]}, "Make it a column", {"offset": "o", "data": D.assign(o=D.z[5:])}),
    ({"offset": D.z.set_axis(D.w)}, ".to_numpy()", {"offset": D.z.to_numpy()}),
    ({"offset": "w", "data": D.astype({"w": str})}, "pd.to_numeric", {"offset": "w"}),
    ({"freq_weights": "pos"}, "use weights=", {"weights": "pos", "cov_type": "HC0"}),
    ({"trials": "x"}, "drop those rows", {"trials": "x", "data": D[D.x > 0].assign(x=D.w)}),
    ({"right": "log(w - 1)"}, "Drop or recode", {"right": "log(w - 1)", "data": D[D.w > 1]}),
    ({"right": "sqrt(x)"}, "Drop those rows", {"right": "sqrt(x)", "data": D[D.x > 0]}),
    ({"right": "I(x * 1e200)"}, "Rescale", {"right": "I(x * 1e200 / 1e200)"}),
    ({"right": "poly(w, 4)"}, "Lower it", {"right": "poly(w, 3)"}),
    ({"right": "standardize(w * 0)"}, "Leave it out", {"right": "1"}),
    ({"right": "C(g, levels=['a'])"}, "'b', 'c'", {"right": "C(g, levels=['a', 'b', 'c'])"}),
    ({"right": "t"}, "C(t)", {"right": "C(t)", "ridge": 1}),
    ({"right": "w", "reference": {"w": 2}}, "C(column)", {"right": "C(w)", "reference": {"w": 2}}),
    ({"right": "g", "reference": {"g": 2}}, "'c'", {"right": "g", "reference": {"g": "c"}}),
    ({"right": "C(g, Sum)", "reference": {"g": "b"}}, "Drop it", {"right": "C(g, Sum)"}),
    ({"left": "h"}, "event='v'", {"left": "h", "event": "v"}),
    ({"left": "g"}, "I(g == 'c')", {"left": "I(g == 'c')"}),
    ({"left": "w"}, "I(w == 4)", {"left": "I(w == 4)"}),
    ({"data": D.assign(x=D.x.shift()), "missing": "raise"}, "'drop'", {"missing": "drop"}),
    ({"data": D.assign(x=np.nan)}, "leave the worst", {"data": D.assign(x=np.nan), "right": "z"}),
    ({"data": pl.from_pandas(D).lazy()}, "collect", {"data": pl.from_pandas(D).lazy().collect()}),
    ({"data": D.assign(x=D.x * 1j)}, "modulus", {"data": D.assign(x=abs(D.x * 1j))}),
    (
        {"right": "v", "data": column(["a", "A ", "b"])},
        ".str.normalize('NFKC').str.strip().str.lower()",
        {"right": "v.str.normalize('NFKC').str.strip().str.lower()", "data": column([*"aAb"])},
    ),
    (
        {"right": "v", "data": D.assign(v=D.t.astype(str))},
        "pd.to_datetime",
        {"right": "pd.to_datetime(v).dt.year", "data": D.assign(v=D.t.astype(str))},
    ),
    (
        {"right": "v", "data": column(["$1", "$25", "$4"])},
        "strip the symbols",
        {"right": "pd.to_numeric(v.str.strip('$'))", "data": column(["$1", "$25", "$4"])},
    ),
    (
        {"right": "C(id)", "data": PANEL},
        "pass it as cluster=",
        {"right": "1", "data": PANEL, "cluster": "id"},
    ),
    (
        {"right": "C(id // 2):C(id % 2)", "data": PANEL},
        "wider groups",
        {"right": "C(id // 5000):C(id % 2)", "data": PANEL},
    ),
    (
        {"right": "I(x - x.mean())", "data": PARTS},
        "center(x)",
        {"right": "center(x)", "data": PARTS},
    ),
    ({"right": "ns(x, 3)", "data": PARTS}, "knots=", {"right": "ns(x, knots=[0])", "data": PARTS}),
    ({"offset": D.z, "data": PARTS}, "name of a column", {"offset": "z", "data": PARTS}),
    (
        {"right": "v", "data": PARTS.assign(v=PARTS.w.astype(str))},
        "C(v)",
        {"right": "C(v)", "data": PARTS.assign(v=PARTS.w.astype(str))},
    ),
]


@pytest.mark.parametrize(("wrong", "advice", "right"), FITS, ids=[case[1] for case in FITS])
def test_the_fit_that_is_advised_succeeds(wrong, advice, right):
    message = refusal(fit, **wrong)
    assert advice in message and ("Did you mean" in message) == ("Did you mean" in advice)
    assert_fitted(fit(**right))


def test_advice_about_new_rows():
    def follow(model, wrong, advice, right, **options):
        assert advice in refusal(model.predict, wrong, **options)
        assert_allclose(right(), model.fittedvalues)

    model = fit("I(x - x.mean())")
    follow(model, D, "center(x)", lambda: fit("center(x)").predict(D))
    model = fit(offset=D.z.to_numpy())
    follow(model, D, "pass offset=", lambda: model.predict(D, offset=D.z))
    follow(model, D, "as a column", lambda: model.predict(D, offset="z"), offset="z * 1")
    follow(model, PARTS, "name of", lambda: model.predict(PARTS, offset="z").compute(), offset=D.z)
    model, text = fit("w"), D.astype({"w": str})
    follow(model, text, "to_numeric", lambda: model.predict(pd.to_numeric(text.w)))
    assert ".compute()" in refusal(model.roc, PARTS)
    assert_allclose(model.roc(PARTS.compute()).auc, model.roc().auc)
