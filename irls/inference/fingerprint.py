"""Hashes that tell whether two fits used the same rows. Saved files rely on their values."""

from functools import partial

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats
from irls.columns.column import Column, as_numbers
from irls.columns.identify import identify
from irls.columns.table import is_numeric
from irls.fitting.fit import Fit
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_OUTCOME, OFFSET = "(response and weights)", "(whole offset)"


def fingerprint(fit: Fit) -> dict[str, int]:
    """A hash of each variable paired with the response, the same in any order of the rows."""
    names = list(dict.fromkeys([*fit.spec.variables, *fit.spec.inputs.group_columns]))
    labels = [str(outcome) for outcome in fit.spec.response.outcomes]
    sums = fit.rows.sum(partial(_hash_sums, names, 1.0 * np.argsort(np.argsort(labels))))
    keys = [_OUTCOME, OFFSET, *names]
    return {key: total % 2**64 for key, total in zip(keys, sums, strict=True)}


def _hash_sums(names: list[str], ranks: Floats, batch: Batch) -> Sums:
    """`ranks` numbers any outcomes by their text, so that their order does not matter."""
    y = ranks[batch.y.astype(np.intp)] if len(ranks) else batch.y
    weights = batch.row_weights
    outcome = pd.util.hash_array(pd.util.hash_array(y) + row_bits(weights))
    outcome |= 1  # an odd multiplier loses no bits
    table = batch.table
    columns = [batch.first_offsets, *(table.columns[name] for name in names)]
    return Sums(int(v) for v in (outcome.sum(), *(row_bits(c).dot(outcome) for c in columns)))


def row_bits(column: Column) -> Array:
    """64 bits for each row's value."""
    column = as_numbers(column)
    if is_numeric(column):
        bits = (np.asarray(column, dtype=np.float64) + 0.0).view(np.uint64)  # -0.0 becomes 0.0
        return np.asarray(bits ^ (bits >> 32))  # a whole number's low bits are all zero
    if getattr(column, "ndim", 1) > 1:
        return np.zeros(len(column), np.uint64)
    codes, hashes = identify(column)
    return hashes.take(codes)


def of_rows(fingerprint: dict[str, int]) -> dict[str, int]:
    """The part of a fingerprint that tells which rows were used. Offsets may differ."""
    return {key: value for key, value in fingerprint.items() if key != OFFSET}


def differing_columns(first: dict[str, int], second: dict[str, int]) -> list[str]:
    """What two fits' fingerprints both have, yet with different rows."""
    return [name for name in of_rows(first) if differ(name, first, second)]


def differ(key: str, first: dict[str, int], second: dict[str, int]) -> bool:
    return key in first and key in second and first[key] != second[key]
