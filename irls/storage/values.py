"""Plain data in a saved file: the levels of factors, and the caller's variables."""

import math
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from irls.storage.codecs import (
    TEXT,
    Codec,
    Context,
    choice,
    integer,
    list_of,
    record,
)
from irls.storage.fields import NOT_FINITE, Field, Malformed

_DTYPES = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 str object"
).split()


class NotPlain(Exception):
    """The value is not data, or not of a kind that the format holds."""


def _write_value(value: Any) -> Any:
    is_json = math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)
    if value is None or (is_json and not isinstance(value, np.generic)):
        return value
    if type(value) is list:
        return [*map(_write_value, value)]
    for kind, (types, codec) in _KINDS.items():
        # A subclass of a container, such as defaultdict, has behaviour that would be lost.
        if type(value) is types or (isinstance(types, tuple) and isinstance(value, types)):
            return {kind: codec.write(value)}
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _write_value(_as_array(value))
    raise NotPlain


def _read_value(field: Field, context: Context) -> Any:
    if isinstance(field.value, list):
        return _LIST.read(field, context)
    if not isinstance(field.value, dict):
        return field.value
    field.require(len(field.value) == 1 and field.value.keys() <= _KINDS.keys(), "plain data")
    ((kind, contents),) = field.members().items()
    try:
        return _KINDS[kind][1].read(contents, context)
    except Malformed:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise Malformed(f"{field.path.lstrip('.')} is not a valid {kind} ({error})") from None


def _as_array(values: Any) -> Any:
    if not isinstance(values.dtype, np.dtype | pd.StringDtype):
        raise NotPlain
    return np.asarray(values)


def _dtype_name(values: Any) -> str:
    name: str = "str" if values.dtype.kind == "U" else values.dtype.name
    if name not in _DTYPES:
        raise NotPlain
    return name


VALUE = Codec(_write_value, _read_value)
"""A value as itself where JSON has its type, and otherwise as `{kind: contents}`."""
LEVEL = VALUE.where(
    lambda level, _: isinstance(level, (str, int, float)), "text, a number, true or false"
)

_LIST = list_of(VALUE)
_ARRAY = record(
    lambda c: np.fromiter(c.values, object, len(c.values)).astype(c.dtype).reshape(c.shape),
    dtype=(_dtype_name, choice(_DTYPES)),
    shape=list_of(integer()),
    values=(lambda values: values.ravel().tolist(), _LIST),
).converted(_as_array)
_SERIES = list_of(_ARRAY, 2).converted(
    lambda series: [series.index, series], lambda two: pd.Series(two[1], pd.Index(two[0].tolist()))
)
_RANGE = list_of(VALUE, 3).converted(attrgetter("start", "stop", "step"), lambda r: range(*r))

# A class stands for exactly that type, and one in a tuple for its subclasses too.
_KINDS: dict[str, tuple[Any, Codec]] = {
    "scalar": ((np.generic,), _ARRAY.converted(after_read=lambda values: values[()])),
    "float": ((float,), choice(NOT_FINITE).converted(str, float)),
    "tuple": (tuple, list_of(VALUE, into=tuple)),
    "set": (set, _LIST.converted(partial(sorted, key=repr), set)),
    "frozenset": (frozenset, _LIST.converted(partial(sorted, key=repr), frozenset)),
    "dict": (dict, list_of(list_of(VALUE, 2)).converted(dict.items, dict)),
    "range": (range, _RANGE),
    "timestamp": (pd.Timestamp, TEXT.converted(pd.Timestamp.isoformat, pd.Timestamp)),
    "series": (pd.Series, _SERIES),
    "array": (np.ndarray, _ARRAY),
}
