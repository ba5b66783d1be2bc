"""The parts of a column's type that change what an expression gives.

`edu >= "medium"` compares by the declared order, `t.dt.hour` reads the clock of a zone,
`t.astype("int64")` counts in a unit, and `k == 1` is never true of text. New rows are therefore
cast to the type that the fit saw, or refused.
"""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.columns.column import Column, Labels, as_labels, as_pandas, gaps_in, plain_level
from irls.errors import IrlsError, listing

ColumnType: TypeAlias = dict[str, Any]
"""A `kind`, with a time's `unit` and `zone`; or else `categories` and `ordered`."""

NARROW = ("float16", "float32")
TIMES = ("time", "duration")
UNITS = ("s", "ms", "us", "ns")
KINDS = {
    **dict.fromkeys(("number", *NARROW, "boolean", "numbered"), "numbers"),
    **{"text": "text", "time": "times", "duration": "durations"},
}
"""What each kind holds. "numbered" is for categories that are numbers."""

_CONVERSIONS = {
    "numbers": "pd.to_numeric",
    "text": "astype(str)",
    "times": "pd.to_datetime",
    "durations": "pd.to_timedelta",
}


def type_of(column: Column, code: str) -> ColumnType | None:
    """The parts of a column's type that could change the value of this code, if any."""
    if isinstance(column, Labels) and column.declared and (column.ordered or ".cat" in code):
        return {"categories": [plain_level(v) for v in column.levels], "ordered": column.ordered}
    if (kind := _kind(column)) is None:
        return None
    if kind not in TIMES:
        return {"kind": kind}
    times: Any = as_pandas(column).dt
    zone = {"zone": times.tz} if kind == "time" and times.tz else {}
    return {"kind": kind, "unit": times.unit, **zone}


def _kind(column: Column) -> str | None:
    if isinstance(column, Labels):
        found = pd.api.types.infer_dtype(np.fromiter(column.levels, object))
        kinds = {"string": "text", "integer": "numbered", "floating": "numbered"}
        return "boolean" if found == "boolean" and not column.declared else kinds.get(found)
    if isinstance(column, pd.Series):
        return {"M": "time", "m": "duration"}.get(column.dtype.kind)
    if not isinstance(column, np.ndarray) or column.ndim != 1:
        return None
    if column.dtype.kind == "f" and column.itemsize < 8:
        return column.dtype.name
    return "boolean" if column.dtype.kind == "b" else "number"


def cast(name: str, column: Column, fitted: ColumnType) -> Column:
    """The column with the fitted type. Floats keep their width."""
    if "categories" in fitted:
        return _as_categories(name, as_labels(column), fitted)
    kind, found = fitted.get("kind", "time"), _kind(column)
    gaps = None if found == kind else gaps_in(column)
    if gaps is not None and gaps.all():
        return _only_gaps(fitted, len(column))
    if found is not None and KINDS[found] != KINDS[kind]:
        raise IrlsError(
            f"{name!r} holds {KINDS[found]} here, but held {KINDS[kind]} at the fit. "
            f"Convert it with {_CONVERSIONS[KINDS[kind]]}"
        )
    if kind in TIMES:
        return _as_times(column, fitted)
    if found == kind or kind in ("text", "numbered"):
        return column
    if isinstance(column, Labels):
        if found is None:
            raise IrlsError(f"{name!r} held numbers at the fit. Convert it with pd.to_numeric")
        column = np.array([*column.levels, np.nan], float).take(column.codes)
    values = np.asarray(column)
    if kind == "boolean" and (pd.isna(values) | (values == 0) | (values == 1)).all():
        return Labels(np.nan_to_num(values, nan=-1).astype(np.int8), [False, True])
    return values.astype(float) if values.dtype == bool else values


def _only_gaps(fitted: ColumnType, n_rows: int) -> Column:
    """A wholly missing column of the fitted type, since gaps alone have no type of their own."""
    kind = fitted.get("kind", "time")
    if kind in TIMES:
        gaps = np.full(n_rows, "NaT", "M8[s]" if kind == "time" else "m8[s]")
        return _as_times(pd.Series(gaps), fitted)
    if kind in ("text", "boolean"):
        return Labels(np.full(n_rows, -1), [""] if kind == "text" else [False, True])
    return np.full(n_rows, np.nan)


def _as_times(column: Column, fitted: ColumnType) -> Column:
    """Convert times to the fitted zone and unit. One with no zone is taken to be in that zone."""
    times = as_pandas(column)
    if isinstance(column, Labels):
        convert: Any = pd.to_timedelta if fitted.get("kind") == "duration" else pd.to_datetime
        times = convert(times.astype(object))
    if "zone" in fitted:
        times = (times.dt.tz_convert if times.dt.tz else times.dt.tz_localize)(fitted["zone"])
    moved: Column = times.dt.as_unit(fitted["unit"]) if "unit" in fitted else times
    return moved


def _as_categories(name: str, labels: Labels, fitted: ColumnType) -> Labels:
    levels = list(fitted["categories"])
    positions = {level: position for position, level in enumerate(levels)}
    found = [positions.get(plain_level(level), -1) for level in labels.levels]
    codes = np.array([*found, -1]).take(labels.codes)
    if unseen := labels.levels_in((codes < 0) & (labels.codes >= 0)):
        raise IrlsError(
            f"{name!r} has {listing(unseen)}, but its categories at the fit were "
            f"{listing(levels)}. Recode or drop those rows"
        )
    for level, position in zip(labels.levels, found, strict=True):
        if position >= 0 and not isinstance(level, int | float):
            levels[position] = level  # an interval or a time, in place of its name
    return Labels(codes, levels, True, fitted["ordered"])
