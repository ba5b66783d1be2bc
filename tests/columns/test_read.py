"""Every type of column gives the result of the plain one."""

import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import MIXED_FORMULA, assert_same_fit, assert_same_labelled_fit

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
    clean, given = irls.logit(MIXED_FORMULA, holes.dropna()), RETYPED[kind](holes)
    fit = irls.logit(MIXED_FORMULA, given)
    assert_same_labelled_fit(fit, clean)
    assert_allclose(fit.predict(given), clean.fittedvalues.reindex(holes.index), rtol=1e-9)
    assert_allclose(fit.fittedvalues, clean.fittedvalues, rtol=1e-9)


def test_masked_values_are_missing(data):
    fit = irls.logit("y ~ x", {"y": data["y"], "x": np.ma.masked_greater(data["x"].to_numpy(), 1)})
    assert_same_fit(fit, irls.logit("y ~ x", data[data["x"] <= 1]))
