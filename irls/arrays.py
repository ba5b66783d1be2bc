"""Names for the kinds of array that the package passes around, and small helpers."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]
RowIndex: TypeAlias = slice | Ints


def code_type(n_levels: int) -> np.dtype[Any]:
    """The narrowest integer type that holds the codes -1 to `n_levels`."""
    return np.min_scalar_type(-n_levels - 1)


def chunks(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into near-equal slices of at most `size`."""
    count = max(1, -(-length // size))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def consecutive(lengths: Iterable[int], start: int = 0) -> list[slice]:
    """Slices of these lengths, each of which starts where the last ends."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=start))]


def count_fractions(amounts: Floats) -> int:
    """How many of the amounts are not whole numbers, allowing for rounding error."""
    slack = (2e-7 * np.abs(amounts)).clip(1e-7, 0.01)  # enough for a share stored as float32
    return int(
        np.count_nonzero(np.abs(amounts - np.rint(amounts)) > slack + 1e-15 * np.abs(amounts))
    )


def triangle(matrix: Floats) -> Floats:
    """The R of a QR decomposition."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def is_nested(inner: Ints, outer: Ints) -> bool:
    of_inner = np.empty(inner.max() + 1, outer.dtype)
    of_inner[inner] = outer
    return bool((of_inner[inner] == outer).all())
