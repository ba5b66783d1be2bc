"""Lags, running totals and ranks see all the rows, and so equal a column made beforehand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import rankdata  # noqa: F401 (a formula uses it)

import irls
from tests.conftest import simulate


@pytest.fixture(scope="module")
def panel():
    data = simulate(300)
    data["long"] = 10**18 + data.g.map({"a": 0, "b": 1, "c": 2}).astype(int)
    data["w"] = data.w.mask(data.index % 13 == 0, 0)
    return data.assign(y=data.y.mask(data.index % 5 == 1), x=data.x.mask(data.index % 17 == 3))


def lag(x, g):
    return x.groupby(g).shift()


def running(x):
    return np.add.accumulate(x.to_numpy())


def top_half(x):
    return x.rank(pct=True) > 0.5


def demeaned(x):
    return x - x.mean()


def above(column, cut):
    return column.astype("Float64") > cut


TERMS = {
    "x.shift()": lambda d: d.x.shift(),
    "I(x.groupby(g).diff() > 0)": lambda d: above(d.groupby("g").x.diff(), 0),
    "x.groupby(long).diff().fillna(0)": lambda d: d.groupby("g").x.diff().fillna(0),
    "I(h.shift(1) == 'u')": lambda d: d.h.astype("string").shift() == "u",
    "C(h.shift(-1))": lambda d: d.h.shift(-1),
    "I(x > 0).shift()": lambda d: above(d.x, 0).shift(),
    "I(x > 0).groupby(g).cumsum()": lambda d: above(d.x, 0).astype("Float64").groupby(d.g).cumsum(),
    "np.where(pos.pct_change().gt(0), z, 0)": lambda d: d.z * above(d.pos.pct_change(), 0),
    "x.shift(2, fill_value=0)": lambda d: d.x.shift(2, fill_value=0),
    "np.cumsum(z)": lambda d: d.z.cumsum(),
    "x.rank()": lambda d: d.x.rank(),
    "rankdata(x)": lambda d: d.x.rank(),
    "pd.qcut(x, 3)": lambda d: pd.qcut(d.x, 3),
    "pd.cut(z, 2)": lambda d: pd.cut(d.z, 2),
    "x.ffill()": lambda d: d.x.ffill(),
    "x.rolling(3).mean()": lambda d: d.x.rolling(3).mean(),
    "z.groupby(g).rolling(2).sum()": lambda d: d.z + d.groupby("g").z.shift(),
    "z.groupby(g).rolling(2).sum().droplevel(0)": lambda d: d.z + d.groupby("g").z.shift(),
    "z.groupby(g).cumcount()": lambda d: d.groupby("g").cumcount(),
    "z.groupby(g).transform('first')": lambda d: d.groupby("g").z.transform("first"),
    "x.groupby(g).transform(lambda s: s.shift())": lambda d: d.groupby("g").x.shift(),
    "g.map(g.value_counts())": lambda d: d.groupby("g").z.transform("size"),
    "lag(z, g)": lambda d: d.groupby("g").z.shift(),
    "running(z)": lambda d: d.z.cumsum(),
    "top_half(z)": lambda d: d.z.rank(pct=True) > 0.5,
    "I(running(z) + z.shift())": lambda d: d.z.cumsum() + d.z.shift(),
    "demeaned(x.shift())": lambda d: d.x.shift() - d.x.shift().mean(),
    "log(pos).diff().shift()": lambda d: np.log(d.pos).diff().shift(),
}


def assert_same(fit, other):
    assert fit.fittedvalues.index.equals(other.fittedvalues.index)
    assert_allclose(fit.params, other.params, rtol=1e-7)


@pytest.mark.parametrize("term", TERMS)
def test_the_term_equals_a_ready_column(panel, term):
    for data in (panel, panel.dropna().query("w > 0").reset_index(drop=True)):
        expected = irls.logit("y ~ v", data.assign(v=TERMS[term](data)), freq_weights="w")
        fit = irls.logit(f"y ~ {term}", data, freq_weights="w")
        assert_same(fit, expected)
    with pytest.raises(irls.IrlsError, match="depends on other rows"):
        fit.predict(panel)


def test_responses_offsets_and_other_frames(panel):
    expected = irls.glm("r ~ y", panel.assign(r=panel.x.diff()), "gaussian", offset=panel.z.shift())
    formula = "x.diff() ~ y + offset(z.shift())"
    assert_same(irls.glm(formula, pl.from_pandas(panel), "gaussian"), expected)
    with pytest.raises(irls.IrlsError, match="ready column"):
        irls.glm(formula, dd.from_pandas(panel, 2), "gaussian")


def test_the_rows_that_a_lag_loses_are_counted(panel):
    with pytest.raises(irls.IrlsError, match=r"diff\(\) > 0\)' in 3 rows"):
        irls.logit("y ~ I(z.groupby(g).diff() > 0)", panel.dropna(), missing="raise")


@pytest.mark.parametrize("term", ["center({})", "I({0} - {0}.mean())"])
def test_statistics_of_a_lag_come_from_the_rows_used(panel, term):
    used = panel.assign(v=panel.x.shift()).dropna(subset=["y", "v"])
    expected = irls.logit("y ~ I(v - m)", used, env={"m": used.v.mean()})
    assert_same(irls.logit(f"y ~ {term.format('x.shift()')}", panel), expected)


@pytest.mark.parametrize(
    "term",
    [
        "I(z - z.iloc[1])",
        "running(center(z))",
        "center(z).cumsum()",
        "z.rolling(3, min_periods=1).apply(lambda s: (s > 0).sum())",
        "z.groupby(g).transform(lambda s: s.diff() > 0)",
    ],
)
def test_what_cannot_see_all_the_rows_is_refused(panel, term):
    with pytest.raises(irls.IrlsError, match="a column of the data"):
        irls.logit(f"y ~ {term}", panel)


def test_with_no_row_dropped_any_function_may_mix_rows(panel):
    data = panel.dropna()
    assert_same(irls.logit("y ~ running(z)", data), irls.logit("y ~ z.cumsum()", data))
    with pytest.raises(irls.IrlsError, match="Apply the transform last"):
        irls.logit("y ~ center(z).shift()", data)
