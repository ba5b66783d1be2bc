"""A column of any pandas or NumPy type, as one of our kinds, with its missing rows."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Array, Mask, code_type
from irls.columns.column import EXACT_IN_FLOAT, Column, Labels, factorize
from irls.columns.spaces import is_spaced, trimmed, without_missing_marks
from irls.errors import IrlsError

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}
_TRUTHS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


def read_column(
    name: str, values: Any, keep_text: bool = False, trim: bool = False
) -> tuple[Column, Mask | None]:
    """A column, which may share memory with `values`, and where it is missing, if anywhere.

    With `keep_text`, its text is never taken for numbers. With `trim`, it loses its outer spaces.
    """
    if isinstance(values, Labels):
        if values.declared:
            return _categories(values, trim)
        return _by_content(name, values, keep_text, trim, from_polars=True)
    dtype = getattr(values, "dtype", None)
    if dtype is None:  # a caller's data frame, used as `frame.x`
        return values, None
    if isinstance(values, np.ma.MaskedArray):
        is_numbers = dtype.kind == "f" or values.ndim > 1
        # Other values become objects, with None where they are masked.
        values = (values * 1.0).filled(np.nan) if is_numbers else np.array(values.tolist(), object)
        return read_column(name, values, keep_text, trim)
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        array = np.asarray(values.values if isinstance(values, pd.Series) else values)
        array = array if dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        return array, _where_nan(array) if array.dtype.kind == "f" else None
    if values.ndim != 1:
        try:
            return read_column(name, np.asarray(values, dtype=np.float64))
        except (ValueError, TypeError, OverflowError):
            raise IrlsError(
                f"{name!r} is a matrix, so it must hold numbers. Use its columns one by one."
            ) from None
    if dtype.kind == "c":
        raise IrlsError(f"{name!r} holds complex numbers. Use their real part or their modulus.")
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
        return _categories(_dictionary(values.array.__arrow_array__()), trim)
    if isinstance(dtype, pd.CategoricalDtype):
        categories = pd.Categorical(values)
        levels = categories.categories.tolist()
        return _categories(Labels(categories.codes, levels, True, bool(dtype.ordered)), trim)
    if dtype.kind in "fiub":  # nullable, Arrow or sparse
        series, plain = pd.Series(values), getattr(dtype, "numpy_dtype", None) or dtype.subtype
        array = series.to_numpy(plain, na_value={"f": np.nan, "b": False}.get(dtype.kind, 0))
        return array, _where_nan(array) if dtype.kind == "f" else _if_any(series.isna())
    if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
        if isinstance(dtype, pd.ArrowDtype):
            values = values.array.__arrow_array__().to_pandas(date_as_object=False)
        series = pd.Series(values).reset_index(drop=True)
        return series, _if_any(series.isna())
    try:
        labels = factorize(values.array if isinstance(values, pd.Series) else values)
    except (TypeError, NotImplementedError) as error:
        raise IrlsError(
            f"{name!r} holds lists or other values that are neither numbers nor labels. "
            "Give it one value a row."
        ) from error
    return _by_content(name, labels, keep_text, trim)


def unspaced_codes(
    name: str, values: Any, found: tuple[Column, Mask | None], keep_text: bool
) -> tuple[Column, Mask | None]:
    """Mend a column that was `found` untrimmed, if its file had a space after each comma.

    Its " NA" is missing and its numbers are numbers, as in the clean file. Text keeps its spaces.
    """
    labels = found[0]
    if not (isinstance(labels, Labels) and is_spaced(labels)):
        return found
    clean, missing = read_column(name, values if labels.declared else labels, keep_text, True)
    return without_missing_marks(labels) if isinstance(clean, Labels) else clean, missing


def _dictionary(chunks: Any) -> Labels:
    """Unless it is ordered, an Arrow dictionary lists its values as they happened to come."""
    encoded = chunks.combine_chunks()
    levels = encoded.dictionary.to_pylist()
    codes = encoded.indices.cast("int64").fill_null(-1).to_numpy().astype(code_type(len(levels)))
    labels = Labels(codes, levels).renamed(levels)  # it may hold a value twice, or a null
    if chunks.type.ordered:
        return Labels(labels.codes, labels.levels, declared=True, ordered=True)
    return labels.ordered_by(labels.levels)


def _categories(labels: Labels, trim: bool) -> tuple[Labels, Mask | None]:
    labels = _without_blanks(labels)
    if trim:
        labels = trimmed(without_missing_marks(labels) if is_spaced(labels) else labels)
    return labels, labels.codes < 0 if labels.codes.min(initial=0) < 0 else None


def _by_content(
    name: str, given: Labels, keep_text: bool, trim: bool, from_polars: bool = False
) -> tuple[Column, Mask | None]:
    """Read text or Python objects, converting any that are really numbers, booleans or times."""
    labels, missing = _categories(given, trim)
    spaced = labels is not given and trim and is_spaced(_without_blanks(given))
    # A CSV reader takes a column of numbers for text if one cell holds only spaces, or " NA".
    # Polars does so even if the numbers merely start with a space.
    has_marks = missing is not None and any(str(v).isspace() for v in given.levels)
    if has_marks or (spaced and (from_polars or len(labels.levels) < len(given.levels))):
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            numbers = pd.to_numeric(np.array(labels.levels, object))
            if keep_text:
                return labels.ordered_by(numbers), missing
            labels = Labels(labels.codes, numbers.tolist())
    if spaced and not keep_text and all(level in _TRUTHS for level in labels.levels):
        labels = Labels(labels.codes, [_TRUTHS[level] for level in labels.levels])
    kind = pd.api.types.infer_dtype(np.fromiter(labels.levels, object))
    if kind in _NUMBERS or kind == "boolean":
        return _numbers(name, [*labels.levels, False], kind)[labels.codes], missing
    if kind in ("datetime", "datetime64", "date", "timedelta"):
        times = pd.Series([*labels.levels, None])
        times = pd.to_datetime(times) if kind == "date" else times
        return times.take(labels.codes).reset_index(drop=True), missing
    return labels, missing


def _numbers(name: str, values: list[Any], kind: str) -> Array:
    """Python's numbers as an array. Long whole numbers, such as identifiers, keep every digit."""
    try:
        floats = np.array(values, float)
    except OverflowError:
        raise IrlsError(f"{name!r} holds a number too large for a float. Correct it.") from None
    if kind != "floating" and EXACT_IN_FLOAT <= np.abs(floats).max() < np.inf:
        whole = [int(value) for value in values]
        if whole == values:
            return np.array(whole, np.int64 if max(map(abs, whole)) < 2**63 else object)
    return np.array(values) if kind in ("integer", "boolean") else floats


def _without_blanks(labels: Labels) -> Labels:
    blank = [v is None or (isinstance(v, str) and not v.strip()) for v in labels.levels]
    if not any(blank):
        return labels
    return labels.renamed([None if b else v for v, b in zip(labels.levels, blank, strict=True)])


def _where_nan(array: Array) -> Mask | None:
    is_nan = np.isnan(array)
    return _if_any(is_nan.any(axis=1) if array.ndim > 1 else is_nan)


def _if_any(mask: Any) -> Mask | None:
    return np.asarray(mask) if mask.any() else None
