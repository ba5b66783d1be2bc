"""How a column is stored never changes a result silently."""

import datetime
from decimal import Decimal

import dask.dataframe as dd
import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_close_fit


@pytest.fixture
def reloaded(tmp_path):
    def reload(fit):
        fit.save(tmp_path / "model.json")
        return irls.load(tmp_path / "model.json")

    return reload


@pytest.mark.parametrize(
    "term", ["I(s > 0.3)", "s.le(0.3)", "s.between(0.2, 0.3)", "I(abs(s.fillna(0)) <= 0.3)"]
)
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_float32_is_compared_as_float32(data, term, dtype, reloaded):
    data["s"] = (data.w / 10).astype(dtype)
    step = {"I(s > 0.3)": data.w > 3, "s.between(0.2, 0.3)": data.w.between(2, 3)}
    expected = irls.logit("y ~ step + s", data.assign(step=step.get(term, data.w <= 3)))
    fit = irls.logit(f"y ~ {term} + s", data)
    assert_close_fit(fit, expected)
    for s in (data.s, data.s.astype(float), data.w / 10):
        assert_allclose(reloaded(fit).predict({"s": s}), fit.fittedvalues, rtol=1e-6)


def test_float32_in_a_function_and_in_arithmetic(data):
    data["s"] = (data.w / 10).astype("float32")
    fit = irls.logit("y ~ top(s)", data, env={"top": lambda s: s > 0.3})
    assert_close_fit(fit, irls.logit("y ~ I(w > 3)", data))
    wide = irls.logit("y ~ log(s)", data.astype({"s": float}))
    assert irls.logit("y ~ log(s)", data).params.equals(wide.params)
    fit = irls.logit("y ~ C(s)", data)
    assert_allclose(fit.predict({"s": data.w / 10}), fit.fittedvalues)


LONG = {
    "int64": (10**18, lambda ids: pd.array(ids, "Int64")),
    "uint64": (10**19, lambda ids: pd.array(ids, "UInt64")),
    "python": (10**30, lambda ids: pd.Series(ids, dtype=object)),
    "list": (10**18, lambda ids: [np.nan if v is None else v for v in ids]),
    "decimal": (10**25, lambda ids: [v and Decimal(v) for v in ids]),
    "arrow": (10**25, lambda ids: pa.array(ids, pa.decimal128(38))),
    "polars": (10**25, lambda ids: pl.Series(ids, dtype=pl.Int128)),
    "masked": (10**18, lambda ids: np.ma.masked_equal([v or 0 for v in ids], 0)),
}


@pytest.mark.parametrize("kind", LONG)
def test_long_identifiers_keep_their_digits(data, kind):
    base, store = LONG[kind]
    short = data.assign(id=(data.cl % 12).mask(data.index < 9))
    ids = store([None if np.isnan(v) else base + int(v) for v in short.id])
    long = {"y": data.y.to_numpy(), "x": data.x.to_numpy(), "id": ids}
    assert_close_fit(*(irls.logit("y ~ x", rows, cluster="id") for rows in (long, short)))
    for term in [
        "C(id)",
        "I(id == base + 3)",
        "log(id % 10 + 1)",
        "C(id // 4)",
        "I(id - base)",
        "id.isin([base + 1, base + 2])",
        "C(id.fillna(base - 1))",
    ]:
        fit = irls.logit(f"y ~ {term}", long, env={"base": base})
        assert_close_fit(fit, irls.logit(f"y ~ {term}", short, env={"base": 0}))
    assert_allclose(irls.logit("y ~ 0 + id", long).fittedvalues, data.y[9:].mean())


DATES = {
    "ns": lambda t: t.dt.as_unit("ns"),
    "s": lambda t: t.dt.as_unit("s"),
    "objects": lambda t: t.dt.date,
    "arrow date": lambda t: pa.array(t.dt.date),
    "arrow time": lambda t: pa.array(t.dt.as_unit("ms")),
    "polars date": lambda t: pl.Series(t).cast(pl.Date),
    "categories": lambda t: t.dt.date.astype("category"),
}


@pytest.mark.parametrize("kind", DATES)
def test_the_same_dates_in_any_type(data, kind, reloaded):
    t = pd.Timestamp("2020-01-31") + pd.to_timedelta(data.w, unit="D")
    for term in ["C(t)", "center(t.astype('int64'))"][: 1 if kind == "categories" else 2]:
        fit = reloaded(irls.logit(f"y ~ {term}", {"y": data.y, "t": DATES[kind](t)}))
        expected = irls.logit("y ~ C(w)" if term == "C(t)" else "y ~ w", data).fittedvalues
        for store in DATES.values():
            assert_allclose(fit.predict({"t": store(t)}), expected, rtol=1e-7)


def test_durations_and_zoned_levels(data):
    wait = pd.to_timedelta(data.w, unit="h").dt.as_unit("s")
    t = (pd.Timestamp("2020") + wait).dt.tz_localize("Asia/Tokyo")
    for term in ("wait.astype('int64')", "C(t)"):
        fit = irls.logit(f"y ~ {term}", data.assign(wait=wait, t=t))
        new = {"wait": wait.dt.as_unit("ns"), "t": t.dt.tz_convert("UTC")}
        assert_allclose(fit.predict(new), fit.fittedvalues)


@pytest.mark.parametrize(
    ("term", "fitted", "new", "advice"),
    [
        ("I(k == 1)", lambda w: w, lambda w: w.astype(str), pd.to_numeric),
        ("k.isin([1])", pd.Categorical, lambda w: w.astype(str), pd.to_numeric),
        ("I(k == '1')", lambda w: w.astype(str), lambda w: w, lambda k: k.astype(str)),
        (
            "I(k > '1970-01-03')",
            lambda w: pd.to_datetime(w, unit="D"),
            lambda w: pd.to_datetime(w, unit="D").astype(str),
            pd.to_datetime,
        ),
    ],
)
def test_another_kind_of_column_is_refused(data, term, fitted, new, advice, reloaded):
    fit = irls.logit(f"y ~ {term}", data.assign(k=fitted(data.w)))
    named = advice.__name__.replace("<lambda>", "astype")
    with pytest.raises(irls.IrlsError, match=f"'k' holds .* at the fit.*{named}"):
        reloaded(fit).predict({"k": new(data.w)})
    assert_allclose(fit.predict({"k": advice(new(data.w))}), fit.fittedvalues)
    assert fit.predict({"k": None}).isna().all()


def test_booleans_and_their_numbers(data):
    flags = pd.DataFrame({"a": data.x > 0, "b": data.z > 0})
    for fitted, new in [(flags, flags * 1), (flags * 1, flags)]:
        fit = irls.logit("y ~ I(a + b)", fitted.assign(y=data.y))
        assert_allclose(fit.predict(new), fit.fittedvalues)


def test_only_an_ordered_dictionary_declares_an_order(data):
    codes = pa.array(data.g.map({"c": 0, "a": 1, "b": 2}), pa.uint8(), mask=data.index < 5)
    for ordered, baseline in [(False, "a"), (True, "c")]:
        g = pa.DictionaryArray.from_arrays(codes, ["c", "a", "b"], ordered=ordered)
        expected = irls.logit("y ~ g", data[5:], reference={"g": baseline})
        assert_close_fit(irls.logit("y ~ g", {"y": data.y, "g": g}), expected)


@pytest.mark.parametrize("term", ["dose", "I(dose == 1)", "I(dose * 2)", "I(dose + dose)"])
def test_numbers_that_dask_made_text(data, term):
    data["dose"] = [Decimal(int(w)) / 2 for w in data.w]
    parts = dd.from_pandas(data, 2)
    with pytest.raises(irls.IrlsError, match=r"'dose'.*astype\(float\)"):
        irls.logit(f"y ~ {term}", parts)
    fit = irls.logit(f"y ~ {term}", parts.astype({"dose": float}))
    assert_close_fit(fit, irls.logit(f"y ~ {term}", data))


def test_new_rows_are_cast_to_the_fitted_order_and_zone(data, tmp_path):
    data["edu"] = pd.Categorical(data.g, list("cab"), ordered=True)
    data["t"] = (pd.Timestamp("2020") + pd.to_timedelta(data.cl, unit="h")).dt.tz_localize(
        "Asia/Tokyo"
    )
    fit = irls.logit("y ~ I(edu >= 'a') + t.dt.hour", data)
    fit.save(tmp_path / "model.json")
    for model in (fit, irls.load(tmp_path / "model.json")):
        for edu in (data.g, data.g.astype("category")):
            new = data.assign(edu=edu, t=data.t.dt.tz_convert("UTC"))
            assert_allclose(model.predict(new), fit.fittedvalues)


ZONES = {
    "named": "America/New_York",
    "an offset named like a zone": datetime.timezone(datetime.timedelta(hours=-5), "CET"),
    "dateutil's": dateutil.tz.tzoffset(None, 3600),
}


@pytest.mark.parametrize("zone", [*ZONES, "arrow"])
def test_any_kind_of_zone_is_kept(data, zone, tmp_path):
    instants = pd.Series(pd.date_range("2020-01-01", periods=300, freq="29h", tz="UTC"))
    times = instants.dt.tz_convert(ZONES.get(zone, "Asia/Tokyo"))
    if zone == "arrow":
        times = times.astype(pd.ArrowDtype(pa.timestamp("ns", "Asia/Tokyo")))
    fit, path = irls.logit("y ~ t.dt.hour", data.assign(t=times)), tmp_path / "model.json"
    assert_allclose(fit.predict({"t": instants}), fit.fittedvalues, rtol=1e-12)
    fit.save(path)
    assert_allclose(irls.load(path).predict({"t": instants}), fit.fittedvalues, rtol=1e-12)
