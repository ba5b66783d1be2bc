"""Bad input gets an error that names the cause and the fix."""

import inspect
import re

import numpy as np
import pandas as pd
import pytest

import irls


def refusal(formula, data, family="binomial", **options):
    with pytest.raises(irls.IrlsError) as caught:
        irls.glm(formula, data, family, **options)
    return str(caught.value)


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


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ([*map(str, range(30)), "absent"], ["'absent'", "to_numeric"]),
        (["1,5", "2,25", "3"], ["'1,5'", "decimal"]),
        (["10%", "20 %", "35.5%"], ["'10%'"]),
        (["€5", "€1.200,50", "12 €"], ["'€5'"]),
        (["1 200", "15 000", "950"], ["'1 200'"]),
        (["2021-03-01", "2021-04-01 10:30", "2022-01-09"], ["to_datetime"]),
        (["1.2.2021", "15.2.2021", "3.3.2021"], ["to_datetime"]),
        (["3 Jan 2020", "March 5, 2020", "04-Feb-21"], ["to_datetime"]),
        (pd.date_range("2020", periods=3), ["dt.year"]),
        (pd.to_timedelta([1, 2, 3], unit="D"), ["dt.days"]),
        *((["a", "b", mark], [repr(mark), "na_values"]) for mark in (".", "?", " N/A", "—", "*")),
        (["New York", "new  york", "Rome"], ["'New York'", "'new  york'"]),
        (["a b", "a\u00a0b", "tea"], ["differ only"]),
        ([1, "1", "x"], ["differ only"]),
    ],
)
def test_a_suspicious_column_is_refused_unless_wrapped(data, values, words):
    data["v"] = pd.Series(values).take(np.arange(300) % len(values)).array
    message = refusal("y ~ x + v", data)
    assert all(word in message for word in [*words, "C(v)"])
    assert irls.logit("y ~ x + C(v)", data, ridge=1).df_model == len(values)


@pytest.mark.parametrize(
    "values",
    [
        ["+", "-"],
        ["1", "2", "3"],
        ["18-24", "25-34", "65+"],
        ["Nan", "None", "May"],
        ["<$10", "$10-20", ">$20"],
    ],
)
def test_ordinary_levels_are_accepted(data, values):
    assert irls.logit("y ~ v", data.assign(v=np.resize(values, 300))).df_model == len(values) - 1


@pytest.mark.parametrize(
    ("change", "options", "pattern"),
    [
        ({"y": lambda d: d.y + 1}, {}, "event=2.*event=1"),
        ({"y": lambda d: d.h}, {}, "event='v'.*event='u'"),
        ({"y": lambda d: d.g}, {}, "3 values"),
        ({"y": lambda d: d.w}, {}, "trials="),
        ({"y": 1}, {}, "only one value"),
        ({"y": "yes"}, {}, "only one value"),
        ({}, {"event": 2}, "not a value"),
        ({"y": lambda d: d.pos / 4}, {}, "weights=.*fractional logit"),
        ({"y": lambda d: d.pos}, {"family": "poisson"}, "PPML"),
        ({"y": lambda d: d.y - 1}, {"family": "poisson"}, "y must be zero or more.*-1"),
        ({}, {"family": "gamma"}, "y must be above zero.*value 0"),
        ({"y": lambda d: d.g}, {"family": "gaussian"}, "must be numbers"),
        ({"y": lambda d: d.w + d.y}, {"trials": "w"}, "out of"),
        ({"x": np.nan}, {}, "No rows are left.*'x' in 300 rows"),
        ({"x": lambda d: d.x.shift()}, {"missing": "raise"}, "'x' in 1 row"),
        ({"x": lambda d: 1 / (d.w - 1)}, {}, "x: it is infinite"),
        ({"x": lambda d: d.x * 1e200}, {}, "Rescale"),
        ({"x": lambda d: d.x * 1e-200}, {}, "Rescale"),
        ({"x": lambda d: d.x * 1j}, {}, "complex"),
        ({"x": lambda d: [[1]] * 300}, {}, "lists"),
        ({"x": lambda d: "id" + d.index.astype(str)}, {}, "identifier"),
        ({}, {"weights": "x"}, r"weights \(x\) must not be negative"),
        ({}, {"weights": "g"}, "must be numbers"),
        ({}, {"weights": "W"}, "Did you mean 'w'"),
        ({}, {"weights": [1, 2]}, "2 values.*300 rows"),
        ({}, {"weights": pd.Series([1.0] * 300, range(1, 301))}, "cannot be aligned"),
        ({}, {"freq_weights": "pos"}, "whole numbers"),
        ({"z": np.inf}, {"offset": "z"}, "infinite"),
        ({"cl": 1}, {"cluster": "cl"}, "only one cluster"),
        ({}, {"cluster": "cl", "cov_type": "HC3"}, "HC0"),
        ({}, {"cov_type": "robust"}, "'HC1'"),
        ({}, {"cov_type": "cluster"}, "cluster='column'"),
        ({}, {"firth": True, "ridge": 1}, "Choose one"),
        ({}, {"firth": True, "cluster": "cl"}, "penalised"),
        ({}, {"firth": True, "link": "probit"}, "logit only"),
        ({}, {"ridge": -1}, "zero or more"),
        ({}, {"start": [1, 2, 3]}, "one for each"),
        ({}, {"reference": {"x": 1}}, r"C\(column\)"),
        ({}, {"family": "logistic"}, "'binomial'"),
        ({}, {"family": "poisson", "link": "logit"}, "'log'"),
        ({}, {"family": "poisson", "trials": "w"}, "binomial"),
    ],
)
def test_bad_data_and_options(data, change, options, pattern):
    assert re.search(pattern, refusal("y ~ x", data.assign(**change), **options))


def test_duplicate_columns_and_empty_frames(data):
    assert "several columns named 'x'" in refusal("y ~ x", pd.concat([data, data.x], axis=1))
    assert "no rows" in refusal("y ~ x + g", data[:0])
    assert "ndarray" in refusal("y ~ x", data.to_numpy())


@pytest.mark.parametrize(
    "right",
    [
        "C(a)",
        "C(b):C(c):C(d)",
        "(" + " + ".join(f"I(a + {i})" for i in range(40)) + ")**9",
        "*".join(f"I(a + {i})" for i in range(30)),
        "bs(a, df=200):bs(b, df=200)",
        "(" * 200 + "a" + ")" * 200,
        "a + " * 200_000 + "a",
    ],
    ids=range(7),
)
def test_models_past_the_limits(right):
    rows = np.arange(13_000)
    frame = {"y": rows % 2, "a": rows, "b": rows % 101, "c": rows % 103, "d": rows % 107}
    assert re.search("limit|deeper", refusal(f"y ~ {right}", frame))


def test_prediction_refusals(data):
    fit = irls.logit("y ~ x + g", data)
    for new, pattern in [
        ({"x": 1, "g": "q"}, "g: the fit never saw the level 'q'"),
        ({"x": "1,5", "g": "a"}, "must be numbers"),
        ({"x": np.inf, "g": "a"}, "infinite"),
        ({"g": "a"}, "no column 'x'.*needs 'x', 'g'"),
    ]:
        with pytest.raises(irls.IrlsError, match=pattern):
            fit.predict(new)


def test_invalid_tests_are_refused(data):
    def logit(right, rows=data, **options):
        return irls.logit(f"y ~ {right}", rows, **options)

    clustered, ridge = logit("x + z + g", cluster="h"), logit("x", ridge=1)
    holes = data.assign(z=data.z.shift())
    for call, pattern in [
        (lambda: clustered.conf_int(method="profile"), "likelihood"),
        (lambda: clustered.wald_test("x = 0, z = 0"), "beyond the rank"),
        (lambda: clustered.wald_test("xx = 0"), "Cannot read"),
        (lambda: clustered.wald_test(""), "Cannot read"),
        (lambda: clustered.wald_test("x = 1e999"), "Cannot read"),
        (ridge.anova, "ridge"),
        (lambda: irls.lr_test(logit("x"), clustered), "likelihood"),
        (lambda: irls.lr_test(logit("x", holes), logit("x + z", holes)), "different rows"),
        (lambda: irls.lr_test(logit("x", data[1:]), logit("x + z", data[:-1])), "different rows"),
        (lambda: irls.lr_test(logit("x + z"), logit("x")), "smaller first"),
        (lambda: irls.lr_test(logit("pos"), logit("x + z")), "not nested"),
        (lambda: irls.lr_test(logit("x", firth=True), logit("x + z", firth=True)), "anova"),
        (lambda: irls.probit("y ~ x", data).odds_ratios(), "marginal_effects"),
    ]:
        with pytest.raises(irls.IrlsError, match=pattern):
            call()
    assert ridge.pvalues.isna().all()
    assert np.isnan([clustered.llr_pvalue, ridge.llr_pvalue]).all()


def test_statsmodels_names_point_to_ours(data):
    fit = irls.logit("y ~ x", data)
    for name, ours in [
        ("fit", r"drop \.fit"),
        ("get_margeff", "marginal_effects"),
        ("pred_table", "confusion"),
        ("t_test", "wald_test"),
    ]:
        with pytest.raises(irls.IrlsError, match=ours):
            getattr(fit, name)()


def test_the_three_functions_share_their_options(data):
    logit, probit, glm = (
        dict(inspect.signature(f).parameters) for f in (irls.logit, irls.probit, irls.glm)
    )
    assert logit == probit == {k: v for k, v in glm.items() if k not in ("family", "link")}
    with pytest.raises(TypeError, match="wieghts"):
        irls.logit("y ~ x", data, wieghts="w")
