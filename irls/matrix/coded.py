"""Design columns stored as one integer a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from irls.arrays import Array, Floats, Ints, RowIndex


@dataclass(slots=True)
class Cells:
    """Which of `count` combinations of the named factors' levels each row has."""

    factors: tuple[str, ...]
    codes: Ints
    count: int

    def sums(self, values: Floats | None) -> Floats:
        """The sum of `values` in each cell, or the number of rows."""
        sums = np.zeros(self.count)
        np.add.at(sums, self.codes, 1.0 if values is None else values)
        return sums

    def crossed(self, other: "Cells", values: Floats | None) -> Floats:
        """The sum of `values` in each pair of cells, of shape (these cells, the other's)."""
        pairs = np.multiply(self.codes, other.count, dtype=np.intp)
        pairs += other.codes
        return Cells((), pairs, self.count * other.count).sums(values).reshape(-1, other.count)

    def indicator(self, values: Floats) -> "scipy.sparse.csc_array":
        """The sparse (cells, rows) matrix that has each row's value in its cell."""
        entries: Any = values, self.codes, np.arange(len(values) + 1)
        return scipy.sparse.csc_array(entries, shape=(self.count, len(values)))

    def take(self, rows: RowIndex) -> "Cells":
        return Cells(self.factors, self.codes[rows], self.count)

    def widened(self) -> "Cells":
        """These cells with codes of the index type, which NumPy would convert at each use."""
        return Cells(self.factors, self.codes.astype(np.intp, copy=False), self.count)


@dataclass(frozen=True, slots=True)
class Coding:
    """How cells become the model's `columns`.

    `contrast` is a (cells, columns) matrix or, for dummies, the cell that each column marks.
    """

    columns: Ints
    n_cells: int
    contrast: Array

    def expand(self, beta: Floats) -> Floats:
        """Each cell's effect, from the whole model's coefficients."""
        if self.contrast.ndim == 2:
            return np.asarray(self.contrast @ beta[self.columns])
        effects = np.zeros((self.n_cells, *beta.shape[1:]))
        effects[self.contrast] = beta[self.columns]
        return effects

    def matrix(self) -> Floats:
        """The contrast as a (cells, columns) matrix."""
        if self.contrast.ndim == 2:
            return self.contrast
        return np.asarray(np.arange(self.n_cells)[:, None] == self.contrast, dtype=np.float64)

    def contract(self, sums: Floats) -> Floats:
        """Sums by column, from sums by cell along the first axis."""
        return np.asarray(
            self.contrast.T @ sums if self.contrast.ndim == 2 else sums[self.contrast]
        )


@dataclass(slots=True)
class Coded:
    """The columns of a factor or an interaction of factors, times `values` if it has any."""

    cells: Cells
    coding: Coding
    values: Floats | None

    def take(self, rows: RowIndex) -> "Coded":
        values = None if self.values is None else self.values[rows]
        return Coded(self.cells.take(rows), self.coding, values)

    def widened(self) -> "Coded":
        return replace(self, cells=self.cells.widened())

    def times(self, vector: Floats) -> Floats:
        """Each row of `vector` multiplied by that row's value, if there are `values`."""
        return vector if self.values is None else (vector.T * self.values).T

    def dot(self, beta: Floats) -> Floats:
        return self.times(self.coding.expand(beta).take(self.cells.codes, axis=0))

    def tdot(self, vector: Floats) -> Floats:
        if vector.ndim == 2:
            return self.coding.contract(np.array([*map(self.cells.sums, self.times(vector).T)]).T)
        return self.coding.contract(self.cells.sums(self.times(vector)))

    def cross(self, other: "Coded", weights: Floats) -> Floats:
        """Weighted sums by pair of cells; only the diagonal, if both have the same cells."""
        weights = self.times(other.times(weights))
        if self.cells.factors == other.cells.factors:
            return self.cells.sums(weights)
        return self.cells.crossed(other.cells, weights)
