"""The design Z of random effects, in which a row has values only for its own groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints, RowIndex
from irls.matrix.runs import Runs

Blocks: TypeAlias = dict[tuple[int, int], Floats]
"""A symmetric matrix, where Z′Z is not zero. For the groupings j ≤ k it has an array of shape
(effects of j, effects of k, cells), with a cell for each pair of their groups that share a row.
"""


@dataclass(frozen=True)
class RandomColumns:
    """For each grouping, the rows' groups and their `values`, of shape (effects, rows).

    The grouping with the most effects is first, and the rows are sorted by it. If each grouping
    `is_nested` in the next, they are sorted by all.
    """

    codes: list[Ints]
    values: list[Floats]
    is_nested: bool

    def take(self, rows: RowIndex) -> "RandomColumns":
        codes = [each[rows] for each in self.codes]
        return RandomColumns(codes, [each[:, rows] for each in self.values], self.is_nested)


class Crossing(NamedTuple):
    """The cells of two groupings: each row's cell, and each cell's group in either."""

    codes: Ints
    first: Ints
    second: Ints


class RandomDesign:
    """Z for some whole groups. A vector of effects is the last axis of any array, and has each
    grouping's part in turn, of shape (effects, groups).
    """

    def __init__(self, columns: RandomColumns, n_rows: int) -> None:
        self.values, self.is_nested, self.n_rows = columns.values, columns.is_nested, n_rows
        self.codes = [
            np.cumsum(np.diff(codes, prepend=codes[0]) != 0) if self.is_nested or not j else codes
            for j, codes in enumerate(columns.codes)
        ]
        self.shapes = [
            (len(values), int(codes.max()) + 1)
            for values, codes in zip(self.values, self.codes, strict=True)
        ]
        self.edges = [0, *accumulate(width * count for width, count in self.shapes)]
        self.size = self.edges[-1]
        pairs = combinations_with_replacement(range(len(self.shapes)), 2)
        self.crossings = {(j, k): self._crossing(j, k) for j, k in pairs}
        self._matrix = self._sparse(list(zip(self.codes, self.values, strict=True)))
        self._transposed = self._matrix.T

    def _crossing(self, j: int, k: int) -> Crossing:
        groups, count = np.arange(self.shapes[j][1]), self.shapes[k][1]
        if j == k:
            return Crossing(self.codes[j], groups, groups)
        if self.is_nested:
            parents = self.codes[k][np.searchsorted(self.codes[j], groups)]
            return Crossing(self.codes[j], groups, parents)
        codes, cells = pd.factorize(self.codes[j].astype(np.int64) * count + self.codes[k])
        return Crossing(codes, *np.divmod(cells, count))

    def _sparse(self, parts: Sequence[tuple[Ints, Floats]]) -> Any:
        """The matrix with a column for each code, in each row of each part's values."""
        width, place, start = sum(len(values) for _, values in parts), 0, 0
        kind = np.int32 if self.n_rows * width < 2**31 else np.int64
        columns, entries = np.empty((self.n_rows, width), kind), np.empty((self.n_rows, width))
        for codes, values in parts:
            count = int(codes.max()) + 1
            for each in values:
                columns[:, place], entries[:, place] = codes + start, each
                place, start = place + 1, start + count
        stored: Any = (
            entries.ravel(),
            columns.ravel(),
            width * np.arange(self.n_rows + 1, dtype=kind),
        )
        return scipy.sparse.csr_array(stored, (self.n_rows, start))

    @cached_property
    def _products(self) -> tuple[Any, Any]:
        """The matrix with each row's products zz′ at their cells, and its transpose."""
        parts = [
            (cells.codes, (self.values[j][:, None] * self.values[k]).reshape(-1, self.n_rows))
            for (j, k), cells in self.crossings.items()
        ]
        matrix = self._sparse(parts)
        return matrix, matrix.T

    @cached_property
    def runs(self) -> Runs:
        """The rows of each group of the first grouping."""
        return Runs.of_sizes(np.bincount(self.codes[0]))

    def split(self, effects: Floats) -> list[Floats]:
        """Each grouping's part."""
        spans = zip(pairwise(self.edges), self.shapes, strict=True)
        return [effects[..., a:b].reshape(*effects.shape[:-1], *shape) for (a, b), shape in spans]

    def times(self, matrices: Sequence[Floats], effects: Floats) -> Floats:
        """Each group's effects, multiplied by its grouping's matrix."""
        product = np.empty(effects.shape)
        parts = zip(matrices, self.split(effects), self.split(product), strict=True)
        for matrix, part, out in parts:
            out[...] = matrix[0, 0] * part if len(matrix) == 1 else matrix @ part
        return product

    def dot(self, effects: Floats) -> Floats:
        """Zb, with the rows as its first axis."""
        return np.asarray(self._matrix @ effects.T)

    def tdot(self, values: Floats) -> Floats:
        """Z′v, for values with the rows as their first axis."""
        return np.ascontiguousarray((self._transposed @ values).T)

    def gram(self, weights: Floats) -> Blocks:
        """Z′WZ."""
        sums, blocks, start = self._products[1] @ weights, {}, 0
        for (j, k), cells in self.crossings.items():
            shape = self.shapes[j][0], self.shapes[k][0], len(cells.first)
            end = start + shape[0] * shape[1] * shape[2]
            blocks[j, k], start = sums[start:end].reshape(shape), end
        return blocks

    def quadratic(self, blocks: Blocks) -> Floats:
        """diag(Z B Z′)."""
        parts = [(blocks[j, k] if j == k else 2 * blocks[j, k]).ravel() for j, k in self.crossings]
        return np.asarray(self._products[0] @ np.concatenate([np.empty(0), *parts]))


def congruent(matrices: list[Floats], blocks: Blocks) -> Blocks:
    """ABA′, where A has one of the `matrices` for each group of each grouping."""
    found = {}
    for (j, k), block in blocks.items():
        both = matrices[j][:, None, :, None] * matrices[k][None, :, None, :]
        size = block.shape[0] * block.shape[1]
        flat = both.reshape(size, size)
        flat = flat[0, 0] * block if size == 1 else flat @ block.reshape(size, -1)
        found[j, k] = flat.reshape(block.shape)
    return found
