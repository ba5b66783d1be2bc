"""A loss evaluated at many points in one call. On few rows, NumPy's overhead is the main cost."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from irls.arrays import Floats


@dataclass(frozen=True, slots=True)
class FewRows:
    """A small data set as plain arrays. `design` has the shape (n, p), and the others (n,)."""

    design: Floats
    offset: Floats
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, tables: list[Floats], pool: bool = False) -> "FewRows":
        """The distinct rows of some `Batch.as_table` results, in an order that ignores the data's.

        With `pool`, rows that differ only in the response are one, with its mean.
        """
        table = np.vstack(tables)
        table = table[table[:, -1] > 0]
        keys = np.ascontiguousarray(table[:, : -1 - pool])
        as_bytes = keys.view(f"V{keys[0].nbytes}")[:, 0]  # far faster than unique(axis=0)
        _, first, distinct = np.unique(as_bytes, return_index=True, return_inverse=True)
        weights = np.bincount(distinct, table[:, -1]).astype(np.float64)
        y = np.bincount(distinct, table[:, -1] * table[:, -2]) / weights
        return cls(table[first, :-3], table[first, -3], y, weights)

    def eta(self, betas: Floats) -> Floats:
        return betas @ self.design.T + self.offset

    def gram(self, weights: Floats) -> Floats:
        """X′WX for each row of `weights`, which takes the shape (k, n) to (k, p, p)."""
        return (self.design.T * weights[..., None, :]) @ self.design

    def restricted(self, origin: Floats, free: Floats) -> "FewRows":
        """These rows with the coefficients u, where β = origin + free·u."""
        return replace(self, design=self.design @ free, offset=self.eta(origin))


class Points(NamedTuple):
    """A loss at k points, in arrays of the shapes (k,), (k, p), (k, p, p) and (k, n).

    `curvatures` is the diagonal W in the part of each Hessian that has the form X′WX.
    """

    losses: Floats
    gradients: Floats
    hessians: Floats
    curvatures: Floats


class Surface(Protocol):
    """A loss that can be evaluated at k points at once."""

    @property
    def rows(self) -> FewRows: ...

    def at(self, betas: Floats) -> Points:
        """The loss at each row of `betas`, of shape (k, p), with its exact derivatives."""
