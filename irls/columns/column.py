"""The few kinds of column that a model needs: numbers, labels and times."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Array, Ints, Mask, RowIndex, code_type
from irls.errors import IrlsError

EXACT_IN_FLOAT = 2**53


@dataclass(slots=True)
class Labels:
    """Text or categories as codes into `levels`, with −1 for missing.

    `declared` is true if the levels came in an order of their own, and `ordered` if pandas
    may compare them. `typed` has the spellings that were trimmed, for messages to quote.
    """

    codes: Ints
    levels: list[Any]
    declared: bool = False
    ordered: bool = False
    typed: tuple[str, ...] = ()
    ndim: ClassVar[int] = 1

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowIndex) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared, self.ordered, self.typed)

    def ordered_by(self, keys: Any) -> "Labels":
        """These labels as categories, declared in the order of each level's key."""
        order = np.argsort(keys, kind="stable")
        codes = np.append(np.argsort(order), -1).astype(self.codes.dtype).take(self.codes)
        return Labels(codes, [self.levels[i] for i in order], True, typed=self.typed)

    def renamed(self, names: list[Any]) -> "Labels":
        """The labels with a new name for each level. Equal names merge, and None is missing."""
        levels = list(dict.fromkeys(name for name in names if name is not None))
        positions = {level: position for position, level in enumerate(levels)}
        recode = np.array([*(positions.get(name, -1) for name in names), -1], self.codes.dtype)
        return Labels(recode[self.codes], levels, self.declared, self.ordered)

    def levels_in(self, rows: Mask) -> list[Any]:
        """The levels that these rows have."""
        return [self.levels[code] for code in np.unique(self.codes[rows])]


Column: TypeAlias = "Array | Labels | pd.Series[Any] | pd.DataFrame"
"""Numbers and booleans are arrays of shape (rows,), or (rows, columns) for a matrix. Integers
beyond 64 bits are held as Python objects. Times and the like stay pandas objects."""


Level: TypeAlias = str | int | float | bool


def plain_level(level: Any) -> Level:
    """A level as JSON can hold it. Intervals, times and the like go by their `repr`."""
    if isinstance(level, np.generic) and level.dtype.kind in "fiubU":
        level = level.item()
    return level if isinstance(level, str | int | float) else repr(level)


def has_text(levels: Iterable[Any]) -> bool:
    return any(isinstance(level, str) for level in levels)


def is_long(values: Array) -> bool:
    """Whether an array holds whole numbers that floats would round."""
    if values.dtype.kind not in "iu":
        return values.dtype.kind == "O"
    return max(int(values.max(initial=0)), -int(values.min(initial=0))) >= EXACT_IN_FLOAT


def take(column: Column, rows: RowIndex) -> Column:
    """Some rows of a column."""
    if isinstance(column, np.ndarray | Labels):
        return column[rows]
    return column.iloc[rows].reset_index(drop=True)


def gaps_in(column: Column) -> Mask | None:
    """The rows in which a column is missing, if there are any."""
    if isinstance(column, pd.DataFrame):
        return None
    gaps: Any = column.codes < 0 if isinstance(column, Labels) else np.asarray(pd.isna(column))
    if not gaps.any():
        return None
    return np.asarray(gaps.any(axis=1) if gaps.ndim > 1 else gaps)


def with_gaps(column: Column, gaps: Mask) -> Column:
    """The column with its gaps marked, in another type if NumPy's own cannot hold a NaN."""
    if not isinstance(column, np.ndarray) or column.ndim > 1:
        return column
    if column.dtype == bool:
        return Labels(np.where(gaps, -1, column).astype(np.int8), [False, True])
    if column.dtype.kind == "f":
        return np.where(gaps, column.dtype.type(np.nan), column)
    return np.where(gaps, np.nan, column.astype(object) if is_long(column) else column)


def as_labels(column: Column) -> Labels:
    """A column's own values as the levels of a factor."""
    if isinstance(column, Labels):
        return column
    if column.ndim != 1:
        raise IrlsError("A factor must be one column, with one value a row.")
    if column.dtype == bool:
        return Labels(np.asarray(column).view(np.int8), [False, True])
    return factorize(column)


def as_numbers(column: Column) -> Column:
    """Hold numbers as an array, or as labels if they exceed 64 bits. Leave other columns alone."""
    if isinstance(column, np.ndarray) and column.dtype == object:
        column = as_labels(column)
    if isinstance(column, Labels) and all(isinstance(v, int | float) for v in column.levels):
        numbers = np.array(column.levels)
        if numbers.dtype != object and numbers.tolist() == column.levels:
            return (
                numbers.take(column.codes)
                if gaps_in(column) is None
                else np.append(numbers, np.nan).take(column.codes)
            )
    return column


def factorize(array: Any) -> Labels:
    if len(array) == 1 and type(array[0]) is str:  # one row to predict needs no hash table
        return Labels(np.zeros(1, code_type(1)), [array[0]])
    in_numpy = isinstance(array, np.ndarray | pd.arrays.NumpyExtensionArray)
    objects = np.asarray(array) if in_numpy else np.empty(0)
    # Parsers share one object among equal strings, and addresses hash far faster than text.
    if objects.dtype == object and 0 < len(set(map(id, objects[1000:3000]))) < 1500:
        return labels_by_key(np.frombuffer(objects.tobytes(), np.intp), objects.take)
    codes, distinct = pd.factorize(objects if in_numpy else array)
    return Labels(codes.astype(code_type(len(distinct))), distinct.tolist())


def labels_by_key(keys: Array, values_at: Callable[[Ints], Array]) -> Labels:
    """Build labels from a key for each row. Equal keys mean equal values, so one row is read."""
    codes, distinct_keys = pd.factorize(keys, size_hint=min(len(keys), 2000))
    recode, distinct = pd.factorize(values_at(example_rows(codes, len(distinct_keys))))
    return Labels(recode.astype(code_type(len(distinct))).take(codes), distinct.tolist())


def example_rows(codes: Ints, count: int) -> Ints:
    """For each of `count` codes, one row that has it."""
    rows = np.empty(count, np.intp)
    rows[codes] = np.arange(len(codes), dtype=code_type(len(codes)))
    return rows


def as_pandas(column: Column) -> Any:
    """A column as an expression sees it: a Series, with numbers widened to float64."""
    if isinstance(column, Labels):
        if column.declared:
            levels = pd.Index(column.levels, tupleize_cols=False)
            return pd.Series(pd.Categorical.from_codes(column.codes, levels, column.ordered))
        distinct = pd.Series(column.levels)
        has_gaps = bool(column.codes.min(initial=0) < 0)
        if has_gaps and distinct.dtype == bool:
            distinct = distinct.astype("boolean")
        return pd.Series(distinct.array.take(column.codes, allow_fill=has_gaps))
    if not isinstance(column, np.ndarray):
        return column
    # A read-only view, so that a user's function cannot write into the snapshot.
    values = (column if column.dtype == bool else column.astype(np.float64, copy=False)).view()
    values.flags.writeable = False
    return pd.Series(values, copy=False) if values.ndim == 1 else values
