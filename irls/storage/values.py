"""Plain data in a saved file: the levels of factors, and the caller's variables."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from irls.storage.fields import NOT_FINITE, Field, Malformed

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 str object"
).split()


class NotPlain(Exception):
    """The value is not data, or not of a kind that the format holds."""


def write_value(value: Any) -> Any:
    """A value as itself where JSON has its type, and otherwise as `{kind: contents}`."""
    kind = type(value)  # a subclass, such as defaultdict, has behaviour that would be lost
    if isinstance(value, np.generic):
        return {"scalar": _write_array(np.asarray(value))}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if kind is list:
        return [write_value(item) for item in value]
    if kind in _COLLECTIONS.values():
        items = list(value) if kind is tuple else sorted(value, key=repr)
        return {kind.__name__: write_value(items)}
    if kind is dict:
        return {"dict": [write_value(list(pair)) for pair in value.items()]}
    if kind is range:
        return {"range": [value.start, value.stop, value.step]}
    if kind is pd.Timestamp:
        return {"timestamp": value.isoformat()}
    if kind is pd.Series:
        return {"series": [_write_array(value.index), _write_array(value)]}
    if kind is np.ndarray or isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return {"array": _write_array(value)}
    raise NotPlain


def _write_array(values: Any) -> dict[str, Any]:
    if not isinstance(values.dtype, np.dtype | pd.StringDtype):
        raise NotPlain
    array = np.asarray(values)
    dtype = "str" if array.dtype.kind == "U" else array.dtype.name
    if dtype not in _DTYPES:
        raise NotPlain
    flat = write_value(array.ravel().tolist())
    return {"dtype": dtype, "shape": list(array.shape), "values": flat}


def read_value(field: Field) -> Any:
    """The value that `write_value` wrote."""
    if isinstance(field.value, list):
        return _read_list(field)
    if not isinstance(field.value, dict):
        return field.value
    field.require(len(field.value) == 1 and field.value.keys() <= _READERS.keys(), "plain data")
    ((kind, contents),) = field.members().items()
    try:
        return _READERS[kind](contents)
    except Malformed:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise Malformed(f"{field.path.lstrip('.')} is not a valid {kind} ({error})") from None


def _read_list(field: Field, length: int | None = None) -> list[Any]:
    return [read_value(entry) for entry in field.entries(length)]


def _read_array(field: Field) -> Any:
    dtype, values = field["dtype"].choice(_DTYPES), _read_list(field["values"])
    flat = np.fromiter(values, object, len(values)).astype(dtype)
    return flat.reshape([size.integer() for size in field["shape"].entries()])


def _read_series(field: Field) -> Any:
    index, values = map(_read_array, field.entries(2))
    return pd.Series(values, pd.Index(index.tolist()))


_READERS: dict[str, Callable[[Field], Any]] = {
    "float": lambda field: float(field.choice(NOT_FINITE)),
    "tuple": lambda field: tuple(_read_list(field)),
    "set": lambda field: set(_read_list(field)),
    "frozenset": lambda field: frozenset(_read_list(field)),
    "dict": lambda field: dict(_read_list(pair, 2) for pair in field.entries()),
    "range": lambda field: range(*_read_list(field, 3)),
    "timestamp": lambda field: pd.Timestamp(field.text()),
    "scalar": lambda field: _read_array(field)[()],
    "array": _read_array,
    "series": _read_series,
}
