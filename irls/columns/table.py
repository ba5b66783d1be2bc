"""A private copy of the complete rows of the columns that a model uses."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, Mask, RowIndex
from irls.columns.column import Column, Labels, take, with_gaps
from irls.threads import in_threads

LARGEST = 1e100
_THREADED_VALUES = 200_000


@dataclass(slots=True)
class Table:
    """The rows that a model can use.

    A column has gaps only where the formula does without its value, as `x.fillna(0)` does. A gap is
    NaN, NaT, or the code −1 in `Labels`, which is how booleans with gaps are held.

    The columns in `stacked` are views of `stack`, of shape (len(stacked), n_rows), which a design
    uses without a copy. If rows were left out, `kept` has the others' positions, and `all_rows` has
    every row of the columns that lags read.
    """

    columns: dict[str, Column]
    n_rows: int
    stacked: tuple[str, ...] = ()
    stack: Floats = field(default_factory=lambda: np.empty((0, 0)))
    frame_index: "pd.Index[Any] | None" = None
    kept: Ints | None = None
    missing: dict[str, int] = field(default_factory=dict)
    n_weightless: int = 0
    all_rows: "Table | None" = None
    n_outside: int = 0

    @property
    def index(self) -> "pd.Index[Any]":
        """The user's labels of these rows."""
        assert self.frame_index is not None
        return self.frame_index if self.kept is None else self.frame_index[self.kept]

    def numbers(self, name: str) -> Floats:
        """A numeric or boolean column as floats."""
        return np.asarray(self.columns[name], dtype=np.float64)

    def take(self, rows: RowIndex) -> "Table":
        """Some of the rows, without their labels."""
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Table({name: take(column, rows) for name, column in self.columns.items()}, n_rows)

    def keeping(self, rows: Ints) -> "Table":
        """Some of the rows, with their labels."""
        kept = rows if self.kept is None else self.kept[rows]
        return replace(self.take(rows), frame_index=self.frame_index, kept=kept)

    def assign(self, values: Mapping[str, Column]) -> "Table":
        """These rows with other values in some columns."""
        return Table({**self.columns, **values}, self.n_rows)


DropRule: TypeAlias = Callable[[Table, dict[str, Mask]], dict[str, Mask]]
"""Takes all the rows and each column's gaps, and gives a mask of lost rows for each cause."""


def read_table(
    names: list[str],
    read: Callable[[str], tuple[Column, Mask | None]],
    index: "pd.Index[Any]",
    stack: Collection[str] = (),
    weights: Collection[str] = (),
    drop_rule: DropRule | None = None,
    lagged: Collection[str] = (),
    outside: Mask | None = None,
) -> Table:
    """Copy the named columns, less the rows where one is missing or one of the `weights` is zero.

    `read` gives a column and the mask of its gaps. The numeric columns among `stack` become the
    rows of one float array. A `drop_rule` decides which gaps lose their rows, and by default all
    do. Every row of the `lagged` columns is also kept, as `all_rows`. Rows `outside` a subgroup are
    left out whatever their gaps.
    """
    n_rows = len(index)
    large = n_rows * len(names) > _THREADED_VALUES and n_rows > 10_000
    found = dict(zip(names, in_threads(read, names, large), strict=True))
    columns = {name: column for name, (column, _) in found.items()}
    gaps = {name: rows for name, (_, rows) in found.items() if rows is not None}
    lost, gapped = gaps, {}
    if drop_rule is not None and n_rows:
        gapped = {name: with_gaps(columns[name], rows) for name, rows in gaps.items()}
        lost = drop_rule(Table(columns | gapped, n_rows), gaps)
    if outside is not None:
        lost = {name: rows & ~outside for name, rows in lost.items() if rows[~outside].any()}
    missing = {name: int(np.count_nonzero(rows)) for name, rows in lost.items()}
    dropped = reduce(np.logical_or, lost.values()) if lost else None
    n_incomplete = 0 if dropped is None else np.count_nonzero(dropped)
    n_outside = 0 if outside is None else int(np.count_nonzero(outside))
    if outside is not None:
        dropped = outside if dropped is None else dropped | outside
    for name in weights:
        if is_numeric(columns[name]) and not np.asarray(columns[name]).all():
            zero = np.asarray(columns[name]) == 0
            dropped = zero if dropped is None else dropped | zero
    kept = None if dropped is None else np.flatnonzero(~dropped)
    n_kept = n_rows if kept is None else len(kept)
    undropped = {name: gapped.get(name, columns[name]) for name in lagged if kept is not None}
    all_rows = Table(undropped, n_rows).take(np.arange(n_rows)) if undropped else None
    columns |= {name: c for name, c in gapped.items() if kept is None or gaps[name][kept].any()}

    stacked = tuple(name for name in stack if is_numeric(columns[name], allow_bool=False))
    matrix = np.empty((len(stacked), n_kept))
    places = dict(zip(stacked, matrix, strict=True))

    def copy(name: str) -> Column:
        column: Any = columns[name]
        if name in places:
            places[name][:] = column if kept is None else column.take(kept)
            return places[name]
        if kept is not None:
            return take(column, kept)
        if isinstance(column, Labels):
            return replace(column, codes=column.codes.copy())
        return take(column.copy(), slice(None))

    columns = dict(zip(names, in_threads(copy, names, large), strict=True))
    n_weightless = int(n_rows - n_kept - n_incomplete - n_outside)
    return Table(
        columns,
        n_kept,
        stacked=stacked,
        stack=matrix,
        frame_index=index,
        kept=kept,
        missing=missing,
        n_weightless=n_weightless,
        all_rows=all_rows,
        n_outside=n_outside,
    )


def is_numeric(column: Column, allow_bool: bool = True) -> bool:
    """Whether a column holds one number a row."""
    if not isinstance(column, np.ndarray) or column.ndim != 1:
        return False
    return allow_bool or column.dtype != bool
