"""Computed values as the pandas objects that users get."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats


@dataclass(frozen=True)
class Classes:
    """A Series of the likeliest of these `labels`, from their probabilities."""

    name: str
    labels: Sequence[Any]


@dataclass(frozen=True)
class ByOutcome:
    """A frame with a row for each of the `outcomes` of each row, and these `columns`."""

    outcomes: Sequence[Any]
    columns: Sequence[str]


@dataclass(frozen=True)
class Coded:
    """A frame with these `columns` of `labels`, from their places."""

    columns: Sequence[Any]
    labels: Sequence[Any]


Names: TypeAlias = str | Sequence[Any] | Classes | ByOutcome | Coded
"""One name for a Series, or a frame's columns, or one of the forms above."""


def index_of(labels: Sequence[Any], name: str | None = None) -> "pd.Index[Any]":
    """An index that shares nothing, as a user can write to one through `index.values`."""
    index: pd.Index[Any] = pd.Index(list(labels), name=name)
    return index


def shape_of(names: Names, n_rows: int) -> tuple[int, ...]:
    """The shape that `labelled` takes: (rows,) for a Series, and (columns, rows) for a frame."""
    if isinstance(names, ByOutcome):
        return len(names.columns), len(names.outcomes), n_rows
    if isinstance(names, Classes):
        return len(names.labels), n_rows
    if isinstance(names, Coded):
        return len(names.columns), n_rows
    return (n_rows,) if isinstance(names, str) else (len(names), n_rows)


def likeliest(p: Floats) -> Floats:
    """The place of the most probable outcome, the first on a tie; NaN if that is not determined."""
    known = np.nan_to_num(p)
    is_clear = ~np.isnan(p).any(axis=0) | (known.max(axis=0) > 1 - known.sum(axis=0))
    return np.where(is_clear, known.argmax(axis=0), np.nan)


def _at_places(labels: Sequence[Any], places: Floats) -> "pd.Series[Any]":
    return pd.Series(labels).reindex(np.nan_to_num(places, nan=-1).astype(np.intp))


def labelled(values: Array, index: "pd.Index[Any]", names: Names) -> Any:
    """A Series or a frame that owns `values`."""
    # Changing it must leave the fit's and the user's alone. A range has no array to copy.
    index = index.view() if isinstance(index, pd.RangeIndex) else index.copy(deep=True)
    if isinstance(names, str):
        return pd.Series(values, index, name=names, copy=False)
    if isinstance(names, Classes):
        return _at_places(names.labels, likeliest(values)).set_axis(index).rename(names.name)
    if isinstance(names, Coded):
        columns = (_at_places(names.labels, places).array for places in values)
        return pd.DataFrame(dict(zip(names.columns, columns, strict=True)), index)
    if isinstance(names, ByOutcome):
        count, long = len(names.outcomes), values.transpose(0, 2, 1).reshape(len(values), -1)
        frame = labelled(long, index.repeat(count), names.columns)
        outcomes = pd.Series(names.outcomes).array.take(np.tile(np.arange(count), len(index)))
        frame.insert(0, "outcome", outcomes)
        return frame
    return pd.DataFrame(values.T, index, index_of(names), copy=False)
