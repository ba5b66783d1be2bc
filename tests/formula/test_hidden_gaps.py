"""A NaN made inside an expression has the same outcome whether or not it is then compared."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls

NEGATIVE, OUTSIDE, UNMAPPED = "log(x)", "pd.cut(x, [-1, 0, 1], labels=['a', 'b'])", "g.map(SCORES)"
SCORES = {"a": 1, "b": 2}
TRUTHS = {"a": True, "b": False}


def high(x):
    return np.where(x > 0, 1.0, 0.0)


def reason(term, data):
    with pytest.raises(irls.IrlsError, match="gives NaN") as caught:
        irls.logit(f"y ~ z + {term}", data)
    return str(caught.value).partition("it gives")[2].splitlines()[0]


@pytest.mark.parametrize("z_has_gaps", [False, True])
@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        (NEGATIVE, "I({} > 0)"),
        (NEGATIVE, "I((-{} + z > 0) * z)"),
        (NEGATIVE, "C({} > 0)"),
        (NEGATIVE, "{}.between(0, 1)"),
        (NEGATIVE, "np.greater({}, 0)"),
        (NEGATIVE, "np.where({}.gt(0), 1, z.fillna(0))"),
        (NEGATIVE, "z.where({} > 0, 0)"),
        (NEGATIVE, "center(({} > 0) * 1)"),
        (NEGATIVE, "I(({} > 0) | (pos < 0))"),
        (NEGATIVE, "I(np.where(pos > 0, {}, 0) > 0)"),
        (NEGATIVE, "high({})"),
        (OUTSIDE, "I({} == 'a')"),
        (OUTSIDE, "{}.astype(str)"),
        (OUTSIDE, "{}.cat.codes"),
        (UNMAPPED, "{}.isin([1])"),
        (UNMAPPED, "np.where(g.map(TRUTHS), 1, 0)"),
    ],
)
def test_an_invalid_value_is_refused_as_if_it_stood_alone(data, inner, outer, z_has_gaps):
    data = data.assign(z=data.z.mask((data.index % 7 == 0) & z_has_gaps))
    assert reason(outer.format(inner), data) == reason(inner, data)


@pytest.mark.parametrize(
    ("term", "ready"),
    [
        ("I((x > 0) & (log(x) > -1))", lambda d: d.x > np.exp(-1)),
        ("np.where(x > 0, log(x) > -1, False)", lambda d: d.x > np.exp(-1)),
        ("I(g.map(SCORES).fillna(0) > 1)", lambda d: d.g == "b"),
        ("log(x).isna()", lambda d: d.x < 0),
        ("I(z > log(x).mean())", lambda d: d.z > np.log(d.x[d.x > 0]).mean()),
    ],
)
def test_an_invalid_value_that_is_never_used_is_harmless(data, term, ready):
    expected = irls.logit("y ~ v", data.assign(v=ready(data)))
    assert_allclose(irls.logit(f"y ~ {term}", data).fittedvalues, expected.fittedvalues)


def test_new_rows_saved_models_and_dask_refuse_it_too(data, tmp_path):
    fit = irls.logit("y ~ I(log(pos) > 0.5)", data)
    fit.save(tmp_path / "model.json")
    for model in (fit, irls.load(tmp_path / "model.json")):
        assert pd.isna(model.predict({"pos": [1, None]})).tolist() == [False, True]
        with pytest.raises(irls.IrlsError, match="NaN for 1 row"):
            model.predict({"pos": [1, -1]})
    assert "whose values are all present" in reason("I(log(x) > 0)", dd.from_pandas(data, 2))


def test_a_lag_or_a_filling_does_not_excuse_it(data):
    data.loc[5, ["pos", "x"]] = -1, np.nan
    assert "for 1 row" in reason("I(log(pos).shift() > 0)", data)
    assert "for 1 row" in reason("x.fillna(log(pos))", data)
