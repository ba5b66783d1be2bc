"""A row goes when a term's value is missing. Expected columns use pandas' nullable types."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.support import assert_close_fit


@pytest.fixture(scope="module")
def gaps():
    data, rng = simulate(400), np.random.default_rng(1)
    data["b"] = (data.pos > 2).astype("boolean")
    data["k"] = data.w.astype("Int64")
    data["t"] = pd.Timestamp("2020") + pd.to_timedelta(data.cl * 20, unit="D")
    data["e"] = pd.Categorical(data.g, list("cab"), ordered=True)
    for name in "xzgbkte":
        # The first partition on Dask has no value at all.
        data[name] = data[name].mask((rng.random(400) < 0.2) | (data.index < 20))
    return data


def choose(condition, yes, no):
    value = pd.Series(np.where(condition.fillna(False), yes, no))
    return value.mask(condition.isna())


def above(column, cut):
    return column.astype("Float64") > cut


def equal(column, level):
    return (column.astype("string") == level).astype("boolean")


def high(x):
    return np.where(x.isna(), np.nan, x > 0)


TERMS = {
    "x.fillna(0)": lambda d: d.x.fillna(0),
    "x.fillna(z)": lambda d: d.x.fillna(d.z),
    "x.combine_first(z).fillna(value=1)": lambda d: d.x.fillna(d.z).fillna(1),
    "I(x.fillna(0) + z)": lambda d: d.x.fillna(0) + d.z,
    "x.isna()": lambda d: d.x.isna(),
    "I(~pd.isna(g) & t.notnull())": lambda d: d.g.notna() & d.t.notna(),
    "np.isnan(x + z)": lambda d: d.x.isna() | d.z.isna(),
    "np.nan_to_num(x, nan=2)": lambda d: d.x.fillna(2),
    "np.fmax(x, z)": lambda d: d[["x", "z"]].max(axis=1),
    "np.nanmean([x, z.fillna(0)], axis=0)": lambda d: d[["x", "z"]].fillna({"z": 0}).mean(axis=1),
    "x.add(z, fill_value=0)": lambda d: d.x.add(d.z, fill_value=0),
    "x.replace(np.nan, 1)": lambda d: d.x.fillna(1),
    "w.replace(4, np.nan)": lambda d: d.w.mask(d.w == 4),
    "pos.mask(w == 4)": lambda d: d.pos.mask(d.w == 4),
    "np.where(g == 'a', x, 0)": lambda d: choose(equal(d.g, "a"), d.x, 0),
    "np.where(b, x, z)": lambda d: choose(d.b, d.x, d.z),
    "np.where(x > 0, np.log(x), z.fillna(0))": lambda d: choose(
        above(d.x, 0), np.log(d.x.abs()), d.z.fillna(0)
    ),
    "x.where(z > 0, 0)": lambda d: choose(above(d.z, 0), d.x, 0),
    "x.mask(other=pos, cond=z > 0)": lambda d: choose(above(d.z, 0), d.pos, d.x),
    "np.select([x > 0, z > 0], [pos, k], 7)": lambda d: choose(
        above(d.x, 0), d.pos, choose(above(d.z, 0), d.k.astype(float), 7)
    ),
    "x.case_when([(z > 0, pos), (b, 0)])": lambda d: choose(
        above(d.z, 0), d.pos, choose(d.b, 0, d.x)
    ),
    "I((x > 0) | (z > 0))": lambda d: above(d.x, 0) | above(d.z, 0),
    "I(~((x > 0) & ~b) * 1)": lambda d: (~(above(d.x, 0) & ~d.b)).astype("Float64"),
    "np.logical_or(k.gt(2), g != 'a')": lambda d: (d.k > 2) | ~equal(d.g, "a"),
    "I((t > '2021') | (e >= 'a'))": lambda d: above(d.t.dt.year, 2020) | ~equal(d.e, "c"),
    "I(g.str.contains('a') & k.between(2, 3))": lambda d: equal(d.g, "a") & d.k.between(2, 3),
    "g.str.contains('a', na=True)": lambda d: equal(d.g, "a").fillna(True),
    "I((x > 0).fillna(True))": lambda d: above(d.x, 0).fillna(True),
    "I((x > 0).astype(int).fillna(0.5))": lambda d: above(d.x, 0).astype("Float64").fillna(0.5),
    "C((x > 0).astype(str).fillna('unknown'))": lambda d: (
        above(d.x, 0).astype("string").fillna("unknown")
    ),
    "b.fillna(False)": lambda d: d.b.fillna(False),
    "b.fillna(2)": lambda d: d.b.astype("Float64").fillna(2),
    "C(k.fillna(0))": lambda d: d.k.fillna(0).astype(str),
    "C(g.fillna('none'))": lambda d: d.g.fillna("none"),
    "t.dt.year.fillna(2019)": lambda d: d.t.dt.year.fillna(2019),
    "I(x > 0)": lambda d: above(d.x, 0),
    "high(x)": lambda d: above(d.x, 0).astype("Float64"),
    "I(high(x) + z.fillna(0))": lambda d: above(d.x, 0) + d.z.fillna(0),
    "center(x.fillna(z))": lambda d: d.x.fillna(d.z) - d.x.fillna(d.z).mean(),
    "I(center(pos) + center(x).fillna(0))": lambda d: (
        d.pos - d.pos.mean() + (d.x - d.x.mean()).fillna(0)
    ),
}


@pytest.mark.parametrize("term", TERMS)
def test_a_row_goes_when_the_value_is_missing(gaps, term):
    expected = irls.logit("y ~ v", gaps.assign(v=TERMS[term](gaps)))
    fit = irls.logit(f"y ~ {term}", gaps)
    assert_close_fit(fit, expected)
    fitted = expected.fittedvalues.reindex(gaps.index)
    assert_allclose(fit.predict(gaps), fitted, rtol=1e-7)
    for row in (0, 30, 31, 32):
        assert_allclose(fit.predict(gaps[row : row + 1]), fitted[row], rtol=1e-7)
    assert_allclose(fit.roc(gaps).auc, expected.roc().auc)
    for other in (pl.from_pandas(gaps), pa.Table.from_pandas(gaps)):
        assert_allclose(np.asarray(fit.predict(other)), fitted, rtol=1e-7)


BANDS = "pd.cut(x, [-9, 0, 9]).cat.add_categories('none').fillna('none')"


@pytest.mark.parametrize("term", [*list(TERMS)[1::3], *list(TERMS)[-2:], BANDS])
def test_dask_loses_the_same_rows(gaps, term):
    parts = dd.from_pandas(gaps, 1).repartition(divisions=[0, 20, 399])
    assert_close_fit(irls.logit(f"y ~ {term}", parts), irls.logit(f"y ~ {term}", gaps))


def test_a_loaded_model_keeps_the_same_rows(gaps, tmp_path):
    fit = irls.logit("y ~ np.where(g == 'a', x, 0) + z.fillna(0)", gaps)
    fit.save(tmp_path / "model.json")
    predicted = irls.load(tmp_path / "model.json").predict(gaps)
    assert_allclose(predicted, fit.fittedvalues.reindex(gaps.index))


def test_transforms_learn_from_the_rows_used(gaps):
    used = gaps[gaps.z.notna()]
    ready = used.assign(v=used.x.fillna(0), m=used.x.fillna(used.x.mean()))
    assert_close_fit(
        irls.logit("y ~ z + ns(x.fillna(0), 2)", gaps), irls.logit("y ~ z + ns(v, 2)", ready)
    )
    assert_close_fit(irls.logit("y ~ z + x.fillna(x.mean())", gaps), irls.logit("y ~ z + m", ready))
    scaled = ready.assign(v=ready.v / used.x.std())
    assert_close_fit(
        irls.logit("y ~ z + I(x.fillna(0) / x.std())", gaps), irls.logit("y ~ z + v", scaled)
    )
    by_group = "y ~ x.fillna(x.groupby(h).transform('mean'))"
    ready = gaps.assign(v=gaps.x.fillna(gaps.groupby("h").x.transform("mean")))
    assert_close_fit(irls.logit(by_group, gaps), irls.logit("y ~ v", ready))
    formula, expanded = "y ~ standardize(x).fillna(0)", gaps.loc[gaps.index.repeat(gaps.w)]
    assert_close_fit(irls.logit(formula, gaps, freq_weights="w"), irls.logit(formula, expanded))


def test_the_response_and_the_offset(gaps):
    fit = irls.logit("I((y == 1) & (x > -1)) ~ pos + offset(z.fillna(0))", gaps)
    ready = gaps.assign(r=(gaps.y == 1) & above(gaps.x, -1), o=gaps.z.fillna(0))
    assert_close_fit(fit, irls.logit("r ~ pos", ready, offset="o"))


def test_only_gaps_that_lose_rows_are_counted_or_refused(gaps):
    assert irls.logit("y ~ x.fillna(0)", gaps, missing="raise").nobs == 400
    lost = ((gaps.h == "u") & gaps.z.isna()).sum()
    with pytest.raises(irls.IrlsError, match=f"missing: 'z' in {lost} rows\\."):
        irls.logit("y ~ np.where(h == 'u', z + x.fillna(0), 0)", gaps, missing="raise")


@pytest.mark.parametrize("term", ["log(x.fillna(0)**2)", "log(pos * 0 + x.fillna(-1)**3)"])
def test_a_logarithm_of_a_present_value_can_still_fail(gaps, term):
    with pytest.raises(irls.IrlsError, match="NaN"):
        irls.logit(f"y ~ {term}", gaps)


@pytest.mark.parametrize("term", ["pos.ffill()", "pos.fillna(pos.mode()[0])"])
def test_new_rows_are_never_filled_from_each_other(gaps, term):
    fit = irls.logit(f"y ~ {term}", gaps)
    with pytest.raises(irls.IrlsError, match="depends on other rows"):
        fit.predict({"pos": [1, None]})
