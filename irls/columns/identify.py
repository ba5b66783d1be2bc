"""Codes and hashes of values and of rows, which are the same in every partition."""

import functools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats, Ints
from irls.columns.column import Column, Labels, as_labels, as_numbers, has_text, is_long
from irls.columns.table import Table
from irls.errors import IrlsError, listing

_ODD = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(32)


def identify(column: Column) -> tuple[Ints, Array]:
    """Each row's code, and a 64-bit hash of each code's value that does not depend on its type."""
    column = as_numbers(column)
    if isinstance(column, np.ndarray) and column.ndim == 1:
        codes, values = pd.factorize(column)
        integers, hashed = values.astype(np.int64), pd.util.hash_array
        return codes, np.where(integers == values, hashed(integers), hashed(values))
    labels = as_labels(column)
    texts = np.array([repr(str(v) if isinstance(v, str) else v) for v in labels.levels], object)
    hashes = pd.util.hash_array(texts, categorize=False)
    # A short number must hash as it does in a partition that has no long ones.
    short = [i for i, v in enumerate(labels.levels) if type(v) is int and abs(v) < 2**63]
    hashes[short] = pd.util.hash_array(np.array([labels.levels[i] for i in short], np.int64))
    return labels.codes, np.append(hashes, np.uint64(0)) if labels.codes.min() < 0 else hashes


def intersection(first: tuple[Ints, Array], second: tuple[Ints, Array]) -> tuple[Ints, Array]:
    """The codes and hashes of the pairs of two columns' values, from each column's own."""
    return pd.factorize(pd.util.hash_array(first[1])[first[0]] + second[1][second[0]])


def identify_together(columns: Iterable[Column]) -> tuple[Ints, Array]:
    """The codes and hashes of the combinations of several columns' values."""
    return functools.reduce(intersection, map(identify, columns))


def is_text(name: str, column: Column) -> bool:
    """Whether a column's groups are named by text. One that is named both ways is refused."""
    if not (isinstance(column, Labels) and has_text(column.levels)):
        return False
    others = {str(level) for level in column.levels if not isinstance(level, str)}
    others |= {text.removesuffix(".0").removesuffix(" 00:00:00") for text in others}
    twice = others.intersection(column.levels)
    if twice:
        raise IrlsError(
            f"{name} has {listing(sorted(twice))} both as text and as a number or a date. Give it "
            "one type, as with astype(str)."
        )
    return True


def require_exact(name: str, column: Column) -> None:
    """Refuse identifiers that are too long for their type of float."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        bits = np.finfo(column.dtype).nmant + 1
        if ((np.abs(column) >= 2.0**bits) & np.isfinite(column)).any():
            raise IrlsError(
                f"{name} identifies groups by floats beyond 2**{bits}, which have lost their last "
                "digits, so different groups may have merged. Read the column as text or whole "
                "numbers, as with dtype='Int64'."
            )


def all_as_one(n_rows: int) -> tuple[Ints, Array]:
    """The codes and the hash of a column that has one value."""
    return np.zeros(n_rows, np.intp), np.zeros(1, np.uint64)


def arbitrary(column: Column) -> Floats:
    """An arbitrary function of each row's value: its hash, as a number from 1 to 2."""
    if getattr(column, "ndim", 1) > 1:
        return np.asarray(np.asarray(column, float).sum(axis=1))
    codes, hashes = identify(column)
    return np.asarray(1 + hashes / 2.0**64).take(codes)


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
