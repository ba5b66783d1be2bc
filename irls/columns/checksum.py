"""A cheap checksum of rows, which shows whether two passes read the same ones."""

import numpy as np
import pandas as pd

from irls.arrays import Array
from irls.columns.column import Column, Labels, is_long
from irls.columns.table import Table

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(32)


def checksum(table: Table) -> int:
    """The sum of a hash of each row, modulo 2⁶⁴: alike for any order and partitioning of them."""
    hashes = np.ones(table.n_rows, np.uint64)
    for column in table.columns.values():
        hashes += _bits(column)
        hashes ^= hashes >> _SHIFT  # products carry low bits up, and this carries high ones down
        hashes *= _ODD
    return int((hashes ^ hashes >> _SHIFT).sum())


def _bits(column: Column) -> Array:
    """64 bits for each value, the same for 1, 1.0 and True."""
    if isinstance(column, Labels):
        if all(isinstance(level, int | float) for level in column.levels):
            return _bits(np.array([*column.levels, np.nan], float)).take(column.codes)
        texts = np.array([*map(str, column.levels), ""], object)
        return pd.util.hash_array(texts, categorize=False).take(column.codes)
    if not isinstance(column, np.ndarray):
        return pd.util.hash_pandas_object(column, index=False).to_numpy()
    floats = column.astype(np.float64, copy=False)
    if column.dtype.kind in "iu" and is_long(column):  # add the digits that the floats lack
        lost = np.where(np.abs(floats) < 2**53, 0, column % 4096)
        return floats.view(np.uint64) + lost.astype(np.uint64)
    return floats.view(np.uint64)
