"""Data as people have it: every column type, missing values, indexes, files, and other frames."""

import contextlib
import datetime
import io
import math
import pickle
from decimal import Decimal

import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import irls
from tests.conftest import simulate

FORMULA = "y ~ x + I(w**5) + g + C(w > 2)"


def assert_same(fit, other):
    assert_series_equal(fit.params, other.params, rtol=1e-9)
    assert_series_equal(fit.bse, other.bse, rtol=1e-9)
    assert fit.nobs == other.nobs


@pytest.fixture
def holes(data):
    data.loc[[1, 5], "x"] = np.nan
    data.loc[[5, 9], "g"] = None
    return data.assign(w=data.w.where(data.index != 20))


RETYPED = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "object": lambda d: d.astype(object),
    "category": lambda d: d.assign(g=pd.Categorical(d.g, ["none", "a", "b", "c"], ordered=True)),
    "narrow": lambda d: d.astype({"w": "Int8", "y": "uint8"}),
    "float32": lambda d: d.astype({"w": "float32", "y": "float16"}),
    "sparse": lambda d: d.astype({"x": "Sparse[float]", "y": "Sparse[int]"}),
    "decimal": lambda d: d.assign(x=[None if math.isnan(v) else Decimal(v) for v in d.x]),
    "blank text": lambda d: d.assign(
        g=d.g.fillna("  "), x=d.x.astype(object).where(d.x.notna(), "")
    ),
    "duplicate index": lambda d: d.set_axis(d.index % 7),
    "multi-index": lambda d: d.set_index(["h", "cl"]),
    "polars": lambda d: pl.from_pandas(d.convert_dtypes()),
    "polars categorical": lambda d: pl.from_pandas(d).with_columns(
        pl.col("g").cast(pl.Categorical)
    ),
    "polars enum": lambda d: pl.from_pandas(d).with_columns(
        pl.col("g").cast(pl.Enum(["none", "a", "b", "c"]))
    ),
    "polars in chunks": lambda d: pl.concat(
        [pl.from_pandas(part).cast({"g": pl.Categorical}) for part in (d[:7], d[7:])], rechunk=False
    ),
    "arrow table": lambda d: pa.Table.from_pandas(d.convert_dtypes()),
    "arrow dictionary": lambda d: pa.Table.from_pandas(d.astype({"g": "category"})),
    "dict of lists": lambda d: d.to_dict("list"),
    "dict of series": lambda d: {name: d[name][:: 1 if name == "y" else -1] for name in d},
}


@pytest.mark.parametrize("kind", RETYPED)
def test_every_type_gives_the_clean_result(holes, kind):
    clean, given = irls.logit(FORMULA, holes.dropna()), RETYPED[kind](holes)
    fit = irls.logit(FORMULA, given)
    assert_same(fit, clean)
    assert_allclose(fit.predict(given), clean.fittedvalues.reindex(holes.index), rtol=1e-9)
    assert_allclose(fit.fittedvalues, clean.fittedvalues, rtol=1e-9)


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        (False, True),
        ("No", "YES"),
        ("n", "y"),
        ("F", "T"),
        ("false", "True"),
        ("0", "1"),
        (0.0, 1.0),
    ],
)
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_responses_with_an_obvious_event(data, no, yes, dtype):
    y = data.y.map({0: no, 1: yes})
    fit = irls.logit("y ~ x", data.assign(y=y.astype(dtype) if dtype else y))
    assert_same(fit, irls.logit("y ~ x", data))
    assert fit.event == yes


@pytest.mark.parametrize("dtype", [object, "string[python]"])
def test_long_text_columns_whose_equal_strings_are_several_objects(dtype):
    data = simulate(4000)
    copies = np.array(["".join(["a", "a"]), "aa", "bb", "".join(["b", "b"]), None, np.nan], object)
    data["t"] = pd.Series(copies[data.cl % 6], dtype=dtype)
    assert_same(irls.logit("y ~ t", data), irls.logit("y ~ t", data.astype({"t": "category"})))


def test_a_cell_of_spaces_leaves_a_short_scale_numeric(data):
    text = data[["y", "w"]].astype(object).mask(data[["y", "w"]] == 4, " ").to_csv()
    fit = irls.logit("y ~ w", pd.read_csv(io.StringIO(text)))
    assert_same(fit, irls.logit("y ~ w", data[data.w < 4]))


def test_polars_text_is_text_in_an_expression(data):
    formula = "y ~ I(g > 'b') + C(g.str.replace('c', 'a') + h)"
    assert_same(irls.logit(formula, pl.from_pandas(data)), irls.logit(formula, data))


def test_a_cell_of_spaces_leaves_numbered_levels_in_order(data):
    clean = data.assign(dose=5 * data.w)
    typed = clean.assign(dose=clean.dose.astype(str).mask(clean.index == 0, " "))
    assert_same(irls.logit("y ~ C(dose)", typed), irls.logit("y ~ C(dose)", clean[1:]))


def test_a_response_typed_in_several_ways(data):
    typed = np.where(data.y, np.resize(["Yes", "yes ", "YES"], 300), np.resize(["no", " No"], 300))
    assert_same(irls.logit("y ~ x", data.assign(y=typed)), irls.logit("y ~ x", data))


@pytest.mark.parametrize(("no", "yes"), [(1, 2), (2, 1), ("no cancer", "cancer"), (0.5, -1.5)])
def test_event_chooses_what_is_modelled(data, no, yes):
    fit = irls.logit("y ~ x", data.assign(y=data.y.map({0: no, 1: yes})), event=yes)
    assert_same(fit, irls.logit("y ~ x", data))


def test_reference_levels(data):
    fit = irls.logit("y ~ g + C(w)", data, reference={"g": "b", "w": 3})
    other = irls.logit("y ~ C(g, Treatment('b')) + C(w, Treatment(3))", data)
    assert list(fit.params.index[1:]) == ["g[T.a]", "g[T.c]", "C(w)[T.1]", "C(w)[T.2]", "C(w)[T.4]"]
    assert_allclose(fit.params, other.params)
    table = fit.odds_ratios().set_index("term")
    assert table.loc["g[b] (reference)", "odds_ratio"] == 1
    assert_allclose(table[["events", "total"]][:3], data.groupby("g").y.agg(["sum", "size"]))


def test_non_ascii_names_and_levels(data):
    renamed = data.rename(columns={"x": "µg", "g": "größe", "z": "年齢 (歳)"}).replace({"b": "б"})
    fit = irls.logit("y ~ µg + größe + Q('年齢 (歳)')", renamed)
    assert list(fit.params.index)[1:] == ["größe[T.c]", "größe[T.б]", "µg", "Q('年齢 (歳)')"]
    assert_allclose(fit.llf, irls.logit("y ~ x + g + z", data).llf)


def test_a_dot_means_the_columns_not_otherwise_used(data):
    data = data[["y", "x", "g", "w", "z", "pos"]].rename(columns={"x": "a b"})
    fit = irls.logit("y ~ . - pos + offset(z)", data, weights="w", cov_type="nonrobust")
    assert_same(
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


@pytest.mark.parametrize("kind", ["naive", "zoned", "date"])
def test_expressions_see_whole_series(data, kind):
    t = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.cl * 40, unit="D")
    times = {"naive": t, "zoned": t.dt.tz_localize("Asia/Tokyo"), "date": t.dt.date}[kind]
    assert isinstance(times[0], datetime.date)
    fit = irls.logit("y ~ t.dt.year + g.isin(['a', 'c'])", data.assign(t=times))
    plain = irls.logit("y ~ year + ac", data.assign(year=t.dt.year, ac=data.g != "b"))
    assert_allclose(fit.params, plain.params, rtol=1e-7)
    assert_allclose(fit.predict(data.assign(t=times)[:3]), plain.fittedvalues[:3], rtol=1e-7)


def test_large_integer_labels_stay_apart(data):
    data["id"] = 2**60 + data.cl
    fit = irls.logit("y ~ x + C(big)", data.assign(big=2**60 + data.w), cluster="id")
    assert_allclose(fit.bse, irls.logit("y ~ x + C(w)", data, cluster="cl").bse)


def test_options_align_by_index_or_position(holes):
    named = irls.logit(FORMULA, holes, weights="pos", offset="z", cluster=["cl", "count"])
    given = irls.logit(
        FORMULA,
        holes,
        weights=holes.pos.sort_values(),
        offset=holes.z.tolist(),
        cluster=[holes.cl.to_numpy(), holes["count"].astype(str)],
    )
    assert_same(given, named)
    assert_allclose(given.predict(holes, offset=holes.z[::-1]), named.predict(holes))
    with pytest.raises(irls.IrlsError, match="pass offset="):
        given.predict(holes)


CUT = 0.5


def above(x):
    return np.maximum(x - CUT, 0)


def test_a_result_is_frozen_and_the_data_untouched(data):
    kept, power, before = ["a"], 2, data.copy()
    fit = irls.logit(
        "y ~ z + I(x**power) + g.isin(kept) + above(pos)", data, weights="w", cov_type="nonrobust"
    )
    assert_frame_equal(data, before)
    expected = fit.predict(before), fit.resid_pearson
    kept.append("b")
    power += 1
    data.loc[:, ["x", "z", "y", "w"]] = 0
    params = fit.params
    params.iloc[0] = fit.cost_trace[0] = 99
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert_series_equal(result.predict(before), expected[0])
        assert_series_equal(result.resid_pearson, expected[1])
        assert result.params.iloc[0] != 99 != result.cost_trace[0]
    with pytest.raises(AttributeError, match="immutable"):
        fit.params = 0


def test_the_callers_rows_lose_the_same_rows(holes):
    outside, table = holes.z.to_numpy(), holes
    fit = irls.logit("y ~ x + outside + table.pos", holes)
    assert_allclose(fit.params, irls.logit("y ~ x + z + pos", holes).params)
    assert_allclose(
        fit.params, irls.logit("y ~ x + a + b", holes, env={"a": outside, "b": table.pos}).params
    )


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / max(x))",
        "I(x > np.median(x))",
        "pd.cut(x, 3)",
        "winsorised(x)",
        "x.rank()",
    ],
)
def test_predictions_never_depend_on_other_rows(data, term):
    env = {"winsorised": lambda x: x.clip(upper=x.quantile(0.99))}
    fit = irls.logit(f"y ~ {term}", data, env=env)
    assert_allclose(fit.fittedvalues.mean(), data.y.mean())
    with pytest.raises(irls.IrlsError, match=r"center\(x\)"):
        fit.predict(data[:5])


@pytest.mark.parametrize(
    "term",
    ["center(x)", "ns(x, 3)", "poly(x, 2)", "bs(x, df=4)", "pd.cut(x, [-9, 0, 9])", "C(w):x"],
)
def test_one_row_is_predicted_as_among_many(data, term):
    fit = irls.logit(f"y ~ {term}", data)
    assert_allclose(fit.predict(data.loc[7].to_dict()), fit.fittedvalues[7], rtol=1e-12)


def saved_as(data, edit=str, **options):
    return pd.read_csv(io.StringIO(edit(data[["y", "x", "g"]].to_csv(index=False, **options))))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", "\n,,\n"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text + " , , \n",
        lambda text: text + "Total,,\n",
    ],
)
def test_harmless_ways_to_save_a_file(data, edit):
    frame = saved_as(data, edit)
    try:
        fit = irls.logit("y ~ x + g", frame)
    except irls.IrlsError as error:
        assert "to_numeric" in str(error) and frame.x.dtype != float
    else:
        assert_same(fit, irls.logit("y ~ x + g", data))


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda text: "Study,,\n" + text, {}, "skiprows="),
        (lambda text: "Study\n" + text, {}, "skiprows="),
        (str, {"sep": ";"}, "sep=';'"),
        (str, {"sep": ";", "decimal": ","}, "sep=';'"),
        (str, {"sep": "\t"}, r"sep='\\t'"),
        (str, {"decimal": ","}, "decimal=','"),
        (lambda text: text.replace("y,x,g", "Y,X,G"), {}, "Did you mean 'Y'"),
        (lambda text: text.replace(",a\n", ",A\n", 3), {}, "differ only in case"),
    ],
)
def test_misread_files_name_the_cause(data, edit, options, message):
    with pytest.raises(irls.IrlsError, match=message):
        irls.logit("y ~ x + g", saved_as(data, edit, **options))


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


def test_lr_test_sees_the_same_rows_in_any_type_and_order(data):
    data["k"] = data.x.round().clip(-1, 1)
    line, other = irls.logit("y ~ k", data), data.astype({"k": int}).astype({"k": "category"})[::-1]
    steps = irls.logit("y ~ k", other)
    assert_allclose(irls.lr_test(line, steps).statistic, 2 * (steps.llf - line.llf))
    with pytest.raises(irls.IrlsError, match="not nested"):
        irls.lr_test(irls.logit("y ~ pos", data), steps)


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


@pytest.mark.parametrize("kind", ["masked", "null in the dictionary", "chunked dictionaries"])
def test_text_with_gaps_in_other_containers(holes, kind):
    text = holes.g.fillna("c").to_numpy(str)
    gaps = holes.g.isna().to_numpy()
    arrow = pa.array(text, mask=gaps)
    if kind == "masked":
        given = {**holes, "g": np.ma.array(text, mask=gaps)}
    else:
        parts = [arrow] if kind.startswith("null") else [arrow[:7], arrow[7:]]
        encoded = pa.chunked_array(
            [part.dictionary_encode("encode" if len(parts) == 1 else "mask") for part in parts]
        )
        given = pa.table({"y": holes.y, "g": encoded})
    fit, clean = irls.logit("y ~ g", given), irls.logit("y ~ g", holes)
    assert_allclose(fit.fittedvalues, clean.fittedvalues, rtol=1e-9)


@pytest.mark.parametrize("ids", [lambda c: c.to_numpy(">i8"), lambda c: pd.Categorical(c * 1.0)])
def test_clusters_of_any_type(data, ids):
    assert_same(*(irls.logit("y ~ x", data, cluster=given) for given in (ids(data.cl), "cl")))


def test_a_cluster_named_by_both_a_number_and_text_is_refused(data):
    mixed = data.cl.astype(object).where(data.index < 150, data.cl.astype(str))
    with pytest.raises(irls.IrlsError, match=r"both as text and as a number.*astype\(str\)"):
        irls.logit("y ~ x", data, cluster=mixed)


def test_numpy_strings_are_the_same_rows_as_pythons(data):
    other = data.assign(g=pd.Series(list(data.g.to_numpy(str)), dtype=object))
    smaller = irls.logit("y ~ g", data)
    tests = [irls.lr_test(smaller, irls.logit("y ~ g + x", rows)) for rows in (data, other)]
    assert tests[0] == tests[1]


def test_editing_an_outputs_labels_changes_nothing_else(data):
    fit = irls.logit("y ~ x", data)
    fit.predict(data).index.name = fit.fittedvalues.index.name = "mine"
    with contextlib.suppress(ValueError):  # pandas 3 allows no such edit
        fit.params.index.values[0] = "mine"
    assert data.index.name is fit.fittedvalues.index.name is None
    assert fit.params.index[0] == "Intercept"


def test_labels_that_look_like_numbers_stay_labels_beside_a_cell_of_spaces(data):
    data["t"] = np.resize(["01", "1", "2", "7", " "], len(data))
    clean, polars = data[data.t != " "], pl.from_pandas(data)
    for given in (data, polars):
        with pytest.warns(irls.IrlsWarning, match="errors are NaN"):
            fit = irls.logit("y ~ C(t) + x", given, cluster="t")
            assert_same(fit, irls.logit("y ~ C(t) + x", clean, cluster="t"))
        assert_allclose(fit.predict(given[:3]), fit.fittedvalues[:3], rtol=1e-12)
    categories = polars.cast({"t": pl.Categorical})
    assert_same(irls.logit("y ~ t", categories), irls.logit("y ~ t", clean))
