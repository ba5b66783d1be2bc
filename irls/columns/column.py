"""One column of any pandas or NumPy type, reduced to the few kinds that a model needs."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np
import pandas as pd

from irls.arrays import Array, Ints, Mask, Selection, code_type
from irls.errors import IrlsError

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}


@dataclass(slots=True)
class Labels:
    """Text or categories as codes into `levels`, with −1 for missing.

    `declared` is true if the levels came in an order of their own, and `ordered` if pandas
    may compare them.
    """

    codes: Ints
    levels: list[Any]
    declared: bool = False
    ordered: bool = False
    ndim: ClassVar[int] = 1

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Selection) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.declared, self.ordered)


Column: TypeAlias = "Array | Labels | pd.Series[Any] | pd.DataFrame"
"""Numbers and booleans are arrays. Times and the like stay pandas objects."""


Level: TypeAlias = str | int | float | bool


def plain_level(level: Any) -> Level:
    """A level as JSON can hold it. Intervals, times and the like go by their `repr`."""
    if isinstance(level, np.generic) and level.dtype.kind in "fiubU":
        level = level.item()
    return level if isinstance(level, str | int | float) else repr(level)


def read_column(name: str, values: Any) -> tuple[Column, Mask | None]:
    """A column, which may share memory with `values`, and where it is missing, if anywhere."""
    if isinstance(values, Labels):
        return _without_blanks(values) if values.declared else _by_content(values)
    dtype = getattr(values, "dtype", None)
    if dtype is None:  # a caller's data frame, used as `frame.x`
        return values, None
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        array = values if type(values) is np.ndarray else _unwrap(values)
        return array, _where_nan(array) if array.dtype.kind == "f" else None
    if values.ndim != 1:
        return read_column(name, np.asarray(values, dtype=np.float64))
    if dtype.kind == "c":
        raise IrlsError(f"{name!r} holds complex numbers. Use their real part or their modulus.")
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return read_column(name, values.array.__arrow_array__().to_pandas())
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Categorical(values)
        levels = categories.categories.tolist()
        return _without_blanks(Labels(categories.codes, levels, True, bool(dtype.ordered)))
    if dtype.kind in "fiub":  # nullable, Arrow or sparse
        plain = {"f": np.float64, "i": np.int64, "u": np.uint64, "b": np.bool_}[dtype.kind]
        series = pd.Series(values)
        array = series.to_numpy(dtype=plain, na_value=np.nan if plain is np.float64 else 0)
        return array, _where_nan(array) if plain is np.float64 else _if_any(series.isna())
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        series = pd.Series(values).reset_index(drop=True)
        return series, _if_any(series.isna())
    try:
        labels = _factorize(values.array if isinstance(values, pd.Series) else values)
    except (TypeError, NotImplementedError) as error:
        raise IrlsError(
            f"{name!r} holds lists or other values that are neither numbers nor labels. "
            "Give it one value a row."
        ) from error
    return _by_content(labels)


def _unwrap(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
    return np.asarray(values.values if isinstance(values, pd.Series) else values)


def _by_content(given: Labels) -> tuple[Column, Mask | None]:
    """Text, or Python objects that may turn out to be numbers, booleans or times."""
    labels, missing = _without_blanks(given)
    if missing is not None and any(isinstance(v, str) and v.isspace() for v in given.levels):
        # A cell with only spaces makes a file reader take a column of numbers for text.
        with contextlib.suppress(ValueError, TypeError):
            labels.levels = pd.to_numeric(np.array(labels.levels, object)).tolist()
    kind = pd.api.types.infer_dtype(np.fromiter(labels.levels, object))
    if kind in _NUMBERS or kind == "boolean":
        plain = np.array([*labels.levels, False], dtype=None if kind != "decimal" else float)
        return (plain.astype(float) if plain.dtype == object else plain)[labels.codes], missing
    if kind in ("datetime", "datetime64", "date", "timedelta"):
        times = pd.Series([*labels.levels, None])
        times = pd.to_datetime(times) if kind == "date" else times
        return times.take(labels.codes).reset_index(drop=True), missing
    return labels, missing


def _factorize(array: Any) -> Labels:
    if isinstance(array, pd.arrays.ArrowExtensionArray) and array.dtype.kind in "OU" and len(array):
        # pandas' wrapper around this would make two more copies of the codes.
        encoded = cast(Any, array).__arrow_array__().dictionary_encode().combine_chunks()
        levels, codes = encoded.dictionary.to_pylist(), encoded.indices
        codes = codes.fill_null(-1) if codes.null_count else codes
        return Labels(codes.to_numpy().astype(code_type(len(levels))), levels)
    in_numpy = isinstance(array, np.ndarray | pd.arrays.NumpyExtensionArray)
    objects = np.asarray(array) if in_numpy else np.empty(0)
    # Parsers share one object among equal strings, and addresses hash far faster than text.
    if objects.dtype == object and 0 < len(set(map(id, objects[1000:3000]))) < 1500:
        return labels_by_key(np.frombuffer(objects.tobytes(), np.intp), objects.take)
    codes, distinct = pd.factorize(objects if in_numpy else array)
    return Labels(codes.astype(code_type(len(distinct))), distinct.tolist())


def labels_by_key(keys: Array, values_at: Callable[[Ints], Array]) -> Labels:
    """Labels from integer keys, looking up one row for each: equal keys mean equal values."""
    codes, distinct_keys = pd.factorize(keys, size_hint=min(len(keys), 2000))
    examples = np.empty(len(distinct_keys), np.intp)
    examples[codes] = np.arange(len(codes), dtype=code_type(len(codes)))
    recode, distinct = pd.factorize(values_at(examples))
    return Labels(recode.astype(code_type(len(distinct))).take(codes), distinct.tolist())


def _without_blanks(labels: Labels) -> tuple[Labels, Mask | None]:
    blank = [isinstance(level, str) and not level.strip() for level in labels.levels]
    if any(blank):
        kept = ~np.array([*blank, True])
        recode = np.where(kept, np.cumsum(kept) - 1, -1).astype(labels.codes.dtype)
        levels = [level for level, empty in zip(labels.levels, blank, strict=True) if not empty]
        labels = Labels(recode[labels.codes], levels, labels.declared, labels.ordered)
    return labels, labels.codes < 0 if labels.codes.min(initial=0) < 0 else None


def _where_nan(array: Array) -> Mask | None:
    if array.ndim > 1:
        return _if_any(np.isnan(array).any(axis=1))
    # One fast pass settles the usual case: a sum of squares is NaN only if a value is.
    return None if (total := array.dot(array)) == total else np.isnan(array)


def _if_any(mask: Any) -> Mask | None:
    return np.asarray(mask) if mask.any() else None


def take(column: Column, rows: Selection) -> Column:
    """Some rows of a column."""
    if isinstance(column, np.ndarray | Labels):
        return column[rows]
    return column.iloc[rows].reset_index(drop=True)


def as_labels(column: Column) -> Labels:
    """A column's own values as the levels of a factor."""
    if isinstance(column, Labels):
        return column
    if column.ndim != 1:
        raise IrlsError("A factor must be one column, with one value a row.")
    if column.dtype == bool:
        return Labels(np.asarray(column).view(np.int8), [False, True])
    return _factorize(column)


def as_pandas(column: Column) -> Any:
    """A column as an expression sees it: a Series, with numbers widened to float64."""
    if isinstance(column, Labels):
        if column.declared:
            levels = pd.Index(column.levels, tupleize_cols=False)
            return pd.Series(pd.Categorical.from_codes(column.codes, levels, column.ordered))
        return pd.Series(pd.Series(column.levels).array.take(column.codes))
    if not isinstance(column, np.ndarray):
        return column
    # A read-only view, so that a user's function cannot write into the snapshot.
    values = (column if column.dtype == bool else column.astype(np.float64, copy=False)).view()
    values.flags.writeable = False
    return pd.Series(values, copy=False) if values.ndim == 1 else values
