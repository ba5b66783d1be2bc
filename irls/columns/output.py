"""Computed values as the pandas objects that users get."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import pandas as pd

from irls.arrays import Array

Names: TypeAlias = str | Sequence[str]
"""One name for a Series, or a frame's columns."""

_LABELS_ARE_WRITABLE = pd.__version__.startswith("2.")  # through `index.values`


def index_of(labels: Sequence[Any], name: str | None = None) -> "pd.Index[Any]":
    """A new index. Those built before are reused, as that is most of a small output's time."""
    index: pd.Index[Any] = _cached_index(name, *labels)
    return index.copy(deep=True) if _LABELS_ARE_WRITABLE else index.view()


@lru_cache(maxsize=32, typed=True)
def _cached_index(name: str | None, *labels: Any) -> Any:
    return pd.Index(labels, name=name)


def shape_of(names: Names, n_rows: int) -> tuple[int, ...]:
    """The shape of the values that `labelled` takes: each column's lie together."""
    return (n_rows,) if isinstance(names, str) else (len(names), n_rows)


def labelled(values: Array, index: "pd.Index[Any]", names: Names) -> Any:
    """A Series or a frame that owns `values`."""
    index = index.view()  # so that renaming it leaves the user's own alone
    if isinstance(names, str):
        return pd.Series(values, index, name=names, copy=False)
    return pd.DataFrame(values.T, index, index_of(names), copy=False)
