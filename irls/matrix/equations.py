"""Several linear predictors for each row, all made from the columns of one X."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import scipy

from irls.arrays import Floats, Ints


class Linear(Protocol):
    """A matrix that is known by its products, and need never be formed."""

    def dot(self, beta: Floats) -> Floats: ...

    def take(self, rows: Ints) -> Self: ...


@dataclass(frozen=True)
class Equations:
    """ηₖ = X·Mₖβ, where the sparse `loadings` stack the matrices Mₖ, of shape (columns, β).

    They are the constraint matrices of a vector GLM (Yee and Hastie, 2003). `shape` is
    (equations,), or () for a single one.
    """

    loadings: "scipy.sparse.csr_array"
    shape: tuple[int, ...]

    @classmethod
    def of(cls, places: Ints, signs: Floats | float, n_parameters: int) -> "Equations":
        """Each column of each equation takes ± the coefficient at its place, or none at −1."""
        used = np.flatnonzero(places >= 0)
        values = np.broadcast_to(signs, places.shape).ravel()[used]
        entries: Any = values, places.ravel()[used], np.append(0, np.cumsum(places >= 0))
        return cls(scipy.sparse.csr_array(entries, (places.size, n_parameters)), places.shape[:-1])

    def widened(self, n_parameters: int) -> "Equations":
        """The same, for coefficients that go on with some that no η depends on."""
        loadings: Any = self.loadings.copy()
        loadings.resize((loadings.shape[0], n_parameters))
        return Equations(loadings, self.shape)

    def by_column(self, beta: Floats) -> Floats:
        """The coefficients of X's columns, of shape (columns, equations)."""
        loaded: Floats = self.loadings @ beta
        return loaded.reshape(*self.shape, -1).T if self.shape else loaded

    def gather(self, sums: Floats) -> Floats:
        """A gradient in β, from one in the coefficients `by_column`."""
        return np.asarray(sums.T.ravel() @ self.loadings)

    def one(self, equation: int, less: int | None = None) -> "Equations":
        """One of the equations, or its difference from another."""
        size = self.loadings.shape[0] // self.shape[0]
        loadings = self.loadings[equation * size : (equation + 1) * size]
        return Equations(loadings if less is None else loadings - self.one(less).loadings, ())

    def on(self, design: Any) -> "Predictors":
        return Predictors(self, design)


@dataclass(frozen=True)
class Predictors:
    """The matrix that takes β to the η of some rows, of shape (equations, rows)."""

    equations: Equations
    design: Any

    def dot(self, beta: Floats) -> Floats:
        eta: Floats = self.design.dot(self.equations.by_column(beta))
        return eta.T if self.equations.shape else eta

    def tdot(self, values: Floats) -> Floats:
        return self.equations.gather(self.design.tdot(values.T))

    def take(self, rows: Ints) -> "Predictors":
        return replace(self, design=self.design.take(rows))
