"""A column of any pandas or NumPy type, as one of our kinds, with its missing rows."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Array, Mask
from irls.columns.column import Column, Labels, factorize, labels_of_arrow
from irls.errors import IrlsError

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}


def read_column(name: str, values: Any, keep_text: bool = False) -> tuple[Column, Mask | None]:
    """A column, which may share memory with `values`, and where it is missing, if anywhere.

    With `keep_text`, its text is never taken for numbers.
    """
    if isinstance(values, Labels):
        return _without_blanks(values) if values.declared else _by_content(values, keep_text)
    dtype = getattr(values, "dtype", None)
    if dtype is None:  # a caller's data frame, used as `frame.x`
        return values, None
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        array = values if type(values) is np.ndarray else _unwrap(values)
        array = array if dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        return array, _where_nan(array) if array.dtype.kind == "f" else None
    if values.ndim != 1:
        try:
            return read_column(name, np.asarray(values, dtype=np.float64))
        except ValueError:
            raise IrlsError(
                f"{name!r} is a matrix, so it must hold numbers. Use its columns one by one."
            ) from None
    if dtype.kind == "c":
        raise IrlsError(f"{name!r} holds complex numbers. Use their real part or their modulus.")
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        labels = labels_of_arrow(values.array.__arrow_array__())
        labels.declared, labels.ordered = True, dtype.pyarrow_dtype.ordered
        return _without_blanks(labels)
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Categorical(values)
        levels = categories.categories.tolist()
        return _without_blanks(Labels(categories.codes, levels, True, bool(dtype.ordered)))
    if dtype.kind in "fiub":  # nullable, Arrow or sparse
        plain = {"f": np.float64, "i": np.int64, "u": np.uint64, "b": np.bool_}[dtype.kind]
        series = pd.Series(values)
        array = series.to_numpy(plain, na_value={"f": np.nan, "b": False}.get(dtype.kind, 0))
        return array, _where_nan(array) if plain is np.float64 else _if_any(series.isna())
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        series = pd.Series(values).reset_index(drop=True)
        return series, _if_any(series.isna())
    if isinstance(values, np.ma.MaskedArray):
        values = np.array(values.tolist(), object)  # with None where it is masked
    try:
        labels = factorize(values.array if isinstance(values, pd.Series) else values)
    except (TypeError, NotImplementedError) as error:
        raise IrlsError(
            f"{name!r} holds lists or other values that are neither numbers nor labels. "
            "Give it one value a row."
        ) from error
    return _by_content(labels, keep_text)


def _unwrap(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
    return np.asarray(values.values if isinstance(values, pd.Series) else values)


def _by_content(given: Labels, keep_text: bool) -> tuple[Column, Mask | None]:
    """Text, or Python objects that may turn out to be numbers, booleans or times."""
    labels, missing = _without_blanks(given)
    if missing is not None and any(str(v).isspace() for v in given.levels):
        # A cell with only spaces makes a file reader take a column of numbers for text.
        with contextlib.suppress(ValueError, TypeError):
            numbers = pd.to_numeric(np.array(labels.levels, object))
            if keep_text:
                return labels.ordered_by(numbers), missing
            labels.levels = numbers.tolist()
    kind = pd.api.types.infer_dtype(np.fromiter(labels.levels, object))
    if kind in _NUMBERS or kind == "boolean":
        plain = np.array([*labels.levels, False], dtype=None if kind != "decimal" else float)
        return (plain.astype(float) if plain.dtype == object else plain)[labels.codes], missing
    if kind in ("datetime", "datetime64", "date", "timedelta"):
        times = pd.Series([*labels.levels, None])
        times = pd.to_datetime(times) if kind == "date" else times
        return times.take(labels.codes).reset_index(drop=True), missing
    return labels, missing


def _without_blanks(labels: Labels) -> tuple[Labels, Mask | None]:
    blank = [
        level is None or (isinstance(level, str) and not level.strip()) for level in labels.levels
    ]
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
