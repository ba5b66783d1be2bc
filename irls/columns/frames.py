"""One face for pandas and Polars frames, Arrow tables and dicts of columns."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import code_type
from irls.columns.column import Labels, labels_by_key
from irls.errors import IrlsError, counted, listing


def library_of(data: Any) -> str:
    """The top-level package that an object's class comes from, found without importing it."""
    return type(data).__module__.partition(".")[0]


class Frame:
    """A table of the user's. A column is converted only when it is asked for."""

    index: "pd.Index[Any]"

    def __init__(self, data: Any) -> None:
        self._get: Callable[[Any], Any]
        if isinstance(data, pd.DataFrame):
            keys, self.index = data.columns.tolist(), data.index.view()
            positions = {key: position for position, key in enumerate(keys)}
            self._get = lambda key: _from_pandas(data, key, positions[key])
        elif isinstance(data, Mapping | pd.Series):
            columns: dict[Any, Any] = dict(data.items())
            keys, self.index = list(columns), _index_of(columns)
            self._get = lambda key: self.align(repr(key), _repeated(columns[key], len(self)))
        elif library_of(data) == "polars" and hasattr(data, "get_column"):
            keys, self.index = data.columns, pd.RangeIndex(len(data))
            self._get = lambda key: _from_polars(data.get_column(key))
        elif library_of(data) == "pyarrow" and hasattr(data, "column_names"):
            keys, self.index = data.column_names, pd.RangeIndex(len(data))
            self._get = lambda key: pd.Series(pd.arrays.ArrowExtensionArray(data.column(key)))
        else:
            raise IrlsError(
                f"The data is a {type(data).__name__}. Pass a pandas, Polars or Dask data frame "
                "(collect a lazy Polars frame first), an Arrow table, or a dict of columns."
            )
        self.names = [str(key) for key in keys]
        self._keys = dict(zip(self.names, keys, strict=True))

    def __len__(self) -> int:
        return len(self.index)

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __getitem__(self, name: str) -> Any:
        if name not in self._keys:
            raise IrlsError(self.describe_unknown(name))
        if len(self._keys) < len(self.names) and self.names.count(name) > 1:
            raise IrlsError(f"The data has several columns named {name!r}. Rename or drop some.")
        return self._get(self._keys[name])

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
            values = _from_polars(values)
        elif isinstance(values, pd.api.extensions.ExtensionArray | pd.Index):
            values = pd.Series(values)
        elif not isinstance(values, np.ndarray | Labels):
            array = np.asarray(values)  # as objects if it has text, so that NaN stays NaN
            values = np.asarray(values, dtype=object) if array.dtype.kind in "US" else array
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


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str) or not hasattr(value, "__len__")


def _repeated(value: Any, count: int) -> Any:
    return [value] * count if _is_scalar(value) else value


def _index_of(columns: dict[Any, Any]) -> "pd.Index[Any]":
    for values in columns.values():
        if isinstance(values, pd.Series):
            return values.index
    return pd.RangeIndex(next((len(v) for v in columns.values() if not _is_scalar(v)), 1))


def _from_pandas(data: pd.DataFrame, key: Any, position: int) -> Any:
    # Making a Series for each column is a tenth of a small fit. pandas' own shortcut is private,
    # so nothing relies on its being there.
    array = getattr(data, "_get_column_array", lambda position: None)(position)
    return array if type(array) is np.ndarray else data[key]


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
    if dtype.is_integer() and series.null_count():
        values, missing = series.fill_null(0).to_numpy(), series.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(values, missing))
    if zone := getattr(dtype, "time_zone", None):
        return pd.Series(series.to_numpy()).dt.tz_localize("UTC").dt.tz_convert(zone)
    return series.to_numpy()
