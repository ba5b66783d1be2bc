"""Computed values as the pandas objects that users get."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import pandas as pd

from irls.arrays import Array

Names: TypeAlias = str | Sequence[str]
"""One name for a Series, or a frame's columns."""


def index_of(labels: Sequence[Any], name: str | None = None) -> "pd.Index[Any]":
    """An index that shares nothing, as a user can write to one through `index.values`."""
    index: pd.Index[Any] = pd.Index(list(labels), name=name)
    return index


def shape_of(names: Names, n_rows: int) -> tuple[int, ...]:
    """The shape that `labelled` takes: (rows,) for a Series, and (columns, rows) for a frame."""
    return (n_rows,) if isinstance(names, str) else (len(names), n_rows)


def labelled(values: Array, index: "pd.Index[Any]", names: Names) -> Any:
    """A Series or a frame that owns `values`."""
    index = index.copy(deep=True)  # so that changing it leaves the fit's and the user's alone
    if isinstance(names, str):
        return pd.Series(values, index, name=names, copy=False)
    return pd.DataFrame(values.T, index, index_of(names), copy=False)
