"""The coordinates in which a model is fitted."""

from dataclasses import dataclass

import numpy as np
import scipy

from irls.arrays import Floats, Ints


@dataclass(frozen=True, slots=True)
class Basis:
    """β = Tγ, where the solver works on γ with the design XT.

    Coordinate k is the model's column `columns[k]`. If k is in `replaced`, it is that column
    less its projection on earlier ones, given by a column of `combinations`. Leaving columns
    out handles aliasing; replacing them keeps epoch seconds and year³ well conditioned.
    """

    n_columns: int
    columns: Ints
    replaced: Ints
    combinations: Floats

    @classmethod
    def of(cls, n_columns: int, columns: Ints | None = None) -> "Basis":
        """The model's own columns: all, or those given."""
        columns = np.arange(n_columns) if columns is None else columns
        return cls(n_columns, columns, np.empty(0, np.intp), np.empty((n_columns, 0)))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def is_identity(self) -> bool:
        return len(self.columns) == self.n_columns and not len(self.replaced)

    def expand(self, gamma: Floats) -> Floats:
        """β = Tγ, for a vector or for each column of a matrix."""
        if self.is_identity:
            return gamma
        beta = np.zeros((self.n_columns, *gamma.shape[1:]))
        beta[self.columns] = gamma
        if len(self.replaced):
            beta[self.columns[self.replaced]] = 0
            beta += self.combinations @ gamma[self.replaced]
        return beta

    def expand_covariance(self, covariance: Floats) -> Floats:
        """TVT′: a covariance of γ as one of β."""
        return self.expand(self.expand(covariance).T)

    def contract(self, sums: Floats) -> Floats:
        """T′v: a gradient or constraint in β as one in γ."""
        contracted = sums[self.columns]
        contracted[self.replaced] = self.combinations.T @ sums
        return contracted

    def locate(self, beta: Floats) -> Floats:
        """The γ whose β agrees with `beta` on this basis's columns."""
        if not len(self.replaced):
            return beta[self.columns]
        triangle = self.expand(np.eye(len(self)))[self.columns]
        return scipy.linalg.solve_triangular(triangle, beta[self.columns])

    def replacing(self, coordinates: Ints, gammas: Floats) -> "Basis":
        """This basis with some coordinates replaced by the combinations in `gammas`' columns."""
        kept = ~np.isin(self.replaced, coordinates)
        replaced = np.concatenate([self.replaced[kept], coordinates])
        combinations = np.hstack([self.combinations[:, kept], self.expand(gammas)])
        return Basis(self.n_columns, self.columns, replaced, combinations)

    def including(self, columns: Ints) -> "Basis":
        """This basis with some more of the model's own columns."""
        merged = np.union1d(self.columns, columns)
        replaced = np.searchsorted(merged, self.columns[self.replaced])
        return Basis(self.n_columns, merged, replaced, self.combinations)

    def without(self, coordinates: Ints) -> "Basis":
        """This basis less some coordinates."""
        kept = ~np.isin(self.replaced, coordinates)
        replaced = self.replaced[kept] - np.searchsorted(np.sort(coordinates), self.replaced[kept])
        columns = np.delete(self.columns, coordinates)
        return Basis(self.n_columns, columns, replaced, self.combinations[:, kept])
