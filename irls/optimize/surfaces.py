"""Losses at many points at once, on rows so few that a call costs more than its arithmetic."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from irls.arrays import Floats


@dataclass(frozen=True, slots=True)
class FewRows:
    """Rows as plain arrays."""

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
        """X′WX for each row of `weights`."""
        return (self.design.T * weights[..., None, :]) @ self.design

    def restricted(self, origin: Floats, free: Floats) -> "FewRows":
        """These rows as functions of γ, where β = origin + free·γ."""
        return replace(self, design=self.design @ free, offset=self.eta(origin))


class Points(NamedTuple):
    """A loss at several points. `curvatures` are the rows' own parts of each Hessian."""

    losses: Floats
    gradients: Floats
    hessians: Floats
    curvatures: Floats


class Surface(Protocol):
    @property
    def rows(self) -> FewRows: ...

    def at(self, betas: Floats) -> Points:
        """The loss at each row of `betas`, with its exact derivatives."""
