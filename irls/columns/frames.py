"""One interface to pandas and Polars frames, Arrow tables, dicts of columns and lists of rows."""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import code_type
from irls.columns.column import EXACT_IN_FLOAT, Labels, labels_by_key
from irls.columns.spaces import trim
from irls.errors import IrlsError, counted, listing

_LIBRARIES = frozenset(["numpy", "pandas", "polars", "pyarrow", "dask"])


def library_of(data: Any) -> str:
    """The library of data that an object's class, or else a base class, comes from, or "".

    It is found without importing any.
    """
    for kind in type(data).__mro__:
        if (package := kind.__module__.partition(".")[0]) in _LIBRARIES:
            return package
    return ""


class Frame:
    """A table of the user's. A column is converted only when it is asked for.

    A name finds the column that has it, or else the only one that looks the same.
    """

    index: "pd.Index[Any]"

    def __init__(self, data: Any) -> None:
        self._data = data
        self._get: Callable[[Any], Any]
        if isinstance(data, pd.DataFrame):
            keys, self.index = data.columns.tolist(), data.index.view()
            self._get = data.__getitem__
        elif isinstance(data, Mapping | pd.Series):
            columns: dict[Any, Any] = dict(data.items())
            keys, self.index = list(columns), _index_of(columns)
            self._get = lambda key: self.align(repr(key), _repeated(columns[key], len(self)))
        elif isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
            keys = list(dict.fromkeys(key for row in data for key in row))
            self.index = pd.RangeIndex(len(data))
            self._get = lambda key: _from_list([row.get(key) for row in data])
        elif library_of(data) == "polars" and hasattr(data, "get_column"):
            keys, self.index = data.columns, pd.RangeIndex(len(data))
            self._get = lambda key: _from_polars(data.get_column(key))
        elif library_of(data) == "pyarrow" and hasattr(data, "column_names"):
            keys, self.index = data.column_names, pd.RangeIndex(len(data))
            self._get = lambda key: _from_arrow(data.column(key))
        else:
            raise IrlsError(
                f"The data is a {type(data).__name__}. Pass a pandas, Polars or Dask data frame "
                "(collect a lazy Polars frame first), an Arrow table, a dict of columns, or a list "
                "of dicts as rows."
            )
        self.names = [str(key) for key in keys]
        self._keys = dict(zip(self.names, keys, strict=True))

    @classmethod
    def of(cls, data: Any) -> "Frame":
        """The data as a `Frame`, unless it is one already."""
        return data if isinstance(data, Frame) else cls(data)

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: object) -> bool:
        return name in self._keys or self.find(name) is not None

    def find(self, name: object) -> str | None:
        """The data's own spelling of a column's name."""
        if name in self._keys:
            return str(name)
        alike = self._alike.get(trim(name), []) if name is not None else []
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self._keys:
            alike.setdefault(trim(name), []).append(name)
        return alike

    def others(self, used: Iterable[str]) -> tuple[str, ...]:
        """The names of the other columns, trimmed where that still finds them."""
        taken = {self.find(name) for name in used}
        names = (name for name in self.names if name not in taken)
        return tuple(trim(name) if self.find(trim(name)) == name else name for name in names)

    def __getitem__(self, asked: str) -> Any:
        if (name := self.find(asked)) is None:
            raise IrlsError(self.describe_unknown(asked))
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise IrlsError(f"The data has several columns named {name!r}. Rename or drop some.")
        return self._get(self._keys[name])

    def columns(self, names: Collection[str]) -> dict[str, Any]:
        """Several columns, by name."""
        floats: dict[str, Any] = {}
        is_wide = len(names) > max(len(self), 100) and len(self._keys) == len(self.names)
        if is_wide and isinstance(self._data, pd.DataFrame):
            # A Series for each of many short columns would cost more than one copy of them all.
            wanted, is_float = {*names}, self._data.dtypes == np.float64
            places = [j for j in np.flatnonzero(is_float).tolist() if self.names[j] in wanted]
            block = self._data.iloc[:, places].to_numpy().T
            floats = {self.names[j]: row for j, row in zip(places, block, strict=True)}
        return {name: floats[name] if name in floats else self[name] for name in names}

    def align(self, label: str, values: Any) -> Any:
        """Values for these rows: a Series by its index, anything else by position."""
        if isinstance(values, pd.Series | pd.DataFrame):
            if values.index.equals(self.index):
                return values
            if values.index.is_unique and self.index.isin(values.index).all():
                return values.reindex(self.index)
            raise IrlsError(
                f"{label} cannot be aligned with the data: its index has duplicates or lacks some "
                "of the data's labels. Make it a column, or pass .to_numpy() to match by position."
            )
        if library_of(values) == "polars":
            if not hasattr(values, "dtype"):
                raise IrlsError(
                    f"{label} is a Polars {type(values).__name__}. Pass a column's name, or a "
                    "Series such as data['age'] > 60."
                )
            values = _from_polars(values)
        elif library_of(values) == "pyarrow" and hasattr(values, "type"):
            values = _from_arrow(values)
        elif isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
            values = pd.Series(values)
        elif not isinstance(values, np.ndarray | Labels):
            values = _from_list(values)
        if values.ndim not in (1, 2) or len(values) != len(self):
            found = counted(len(values) if values.ndim else 1, "value")
            raise IrlsError(
                f"{label} has {found}, but the data has {counted(len(self), 'row')}. "
                "Give one value a row."
            )
        return values

    def describe_unknown(self, name: str) -> str:
        """Say that there is no such column, and what the user may have meant or misread."""
        message = f"There is no column {name!r}."
        if alike := self._alike.get(trim(name)):
            return f"{message} Several look like it: {listing(alike, show=ascii)}. Rename them."
        folded = {known.strip().casefold(): known for known in self.names}
        for nearest in difflib.get_close_matches(name.strip().casefold(), folded, n=1):
            known = folded[nearest]
            message += f" Did you mean {known!r}"
            message += "?" if known.isidentifier() else f", written Q({known!r})?"
        message += f" The columns are {listing(self.names, 10) or 'none'}."
        unnamed = sum(known.startswith("Unnamed:") for known in self.names)
        marks = [mark for mark in ";\t|," if len(self.names) == 1 and mark in self.names[0]]
        if marks:
            message += f" The file seems to have been read as one column: try sep={marks[0]!r}."
        elif 2 * unnamed >= len(self.names) > 0 or len(self.names) == 1:
            message += " If the file has a title above its header, read it with skiprows=."
        return message


def as_table(data: Any, needed: Collection[str]) -> Any:
    """Make a frame of a Series named after a needed column. Any other Series stays one row."""
    if isinstance(data, list) and not data:  # no row is there to name the columns
        return {name: [] for name in needed}
    name = getattr(data, "name", None) if hasattr(type(data), "to_frame") else None
    if name is None or trim(str(name)) not in map(trim, needed):
        return data
    is_row = isinstance(data, pd.Series) and data.index.dtype.kind == "O"
    return data if is_row and {*needed} <= {*data.index} else data.to_frame()


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def _repeated(value: Any, count: int) -> Any:
    return [value] * count if _is_scalar(value) else value


def _index_of(columns: dict[Any, Any]) -> "pd.Index[Any]":
    for values in columns.values():
        if isinstance(values, pd.Series):
            return values.index
    return pd.RangeIndex(next((len(v) for v in columns.values() if not _is_scalar(v)), 1))


def _from_list(values: Any) -> Any:
    """A list as an array, of objects if NumPy would turn NaN into text or round long integers."""
    try:
        array = np.asarray(values)
    except ValueError:  # the list is ragged, which `read_column` refuses by the column's name
        return np.fromiter(values, object)
    is_rounded = (
        array.dtype.kind == "f" and array.ndim == 1 and (abs(array) >= EXACT_IN_FLOAT).any()
    )
    return np.asarray(values, dtype=object) if is_rounded or array.dtype.kind in "US" else array


def _from_arrow(array: Any) -> Any:
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


def _from_polars(series: Any) -> Any:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Enum:
        codes = np.nan_to_num(series.to_physical().to_numpy(), nan=-1)
        levels = dtype.categories.to_list()
        return Labels(codes.astype(code_type(len(levels))), levels, declared=True, ordered=True)
    if dtype in (pl.String, pl.Categorical):
        labels = labels_by_key(series.hash().to_numpy(), lambda rows: series[rows].to_numpy())
        return labels if dtype == pl.String else labels.ordered_by(labels.levels)
    if dtype.is_integer() and str(dtype).endswith("128"):
        return np.array(series.to_list(), object)
    if dtype.is_integer() and series.null_count():
        values, missing = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(values, missing))
    if zone := getattr(dtype, "time_zone", None):
        return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    return series.to_numpy()
