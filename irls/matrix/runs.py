"""Sums over groups of rows that stand together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from irls.arrays import Array, Floats, Ints, chunks


@dataclass(frozen=True)
class Runs:
    """Groups of consecutive rows, which are the last axis of any values.

    `edges` has each group's first row, and then the number of rows.
    """

    edges: Ints

    @classmethod
    def of_sizes(cls, sizes: Ints) -> "Runs":
        return cls(np.append(0, np.cumsum(sizes)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def starts(self) -> Ints:
        return self.edges[:-1]

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.edges)

    def sums(self, values: Array) -> Array:
        return self.reduce(np.add, values)

    def reduce(self, operation: np.ufunc, values: Array) -> Array:
        return np.asarray(operation.reduceat(values, self.starts, axis=-1))

    def argmax(self, values: Array) -> Ints:
        """Each group's first row with its largest value, or with any value if one is NaN."""
        rows = np.flatnonzero(~(values < self.spread(self.reduce(np.maximum, values))))
        return rows if len(rows) == len(self) else rows[np.searchsorted(rows, self.starts)]

    def spread(self, values: Array) -> Array:
        """Each group's value, for each of its rows."""
        return np.repeat(values, self.sizes, axis=-1)

    def products(self, values: Floats, x: Floats) -> Floats:
        """Σvx in each group, of shape (nodes, groups, columns), for v of shape (nodes, rows)."""
        n_nodes, n_rows = values.shape
        edges = np.append((n_rows * np.arange(n_nodes)[:, None] + self.starts).ravel(), values.size)
        entries: Any = values.ravel(), np.tile(np.arange(n_rows), n_nodes), edges
        sums = scipy.sparse.csr_array(entries, (n_nodes * len(self), n_rows)) @ x
        return np.asarray(sums.reshape(n_nodes, len(self), -1))

    def blocks(self, size: int) -> list[slice]:
        """Slices of about `size` rows that keep every group whole."""
        wanted = [rows.stop for rows in chunks(int(self.edges[-1]), size)]
        ends = np.unique(self.edges[np.searchsorted(self.edges, wanted)]).tolist()
        return list(map(slice, [0, *ends[:-1]], ends))

    def take(self, rows: slice) -> "Runs":
        """The groups in a slice of the rows, which must split none of them."""
        first, last = np.searchsorted(self.edges, rows.indices(int(self.edges[-1]))[:2])
        return Runs(self.edges[first : last + 1] - self.edges[first])
