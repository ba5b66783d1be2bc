"""Losses at many points at once, on rows so few that a call costs more than its arithmetic."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from irls.arrays import Floats
from irls.families.binomial import logit_terms
from irls.families.family import Family
from irls.matrix.cholesky import factorize
from irls.sources.batch import Batch


@dataclass(frozen=True, slots=True)
class FewRows:
    """Rows as plain arrays."""

    design: Floats
    offset: Floats
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, tables: list[Floats], pool: bool = False) -> "FewRows":
        """The distinct rows of some `as_table` results, in an order that ignores the data's.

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


def as_table(batch: Batch) -> list[Floats]:
    """The design's columns, then the offset, the response and the weight."""
    columns = batch.design.to_array(), batch.row_offsets, batch.y, batch.row_weights
    return [np.column_stack(columns)]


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


@dataclass(frozen=True, slots=True)
class LikelihoodSurface:
    """A family's loss plus ½β′Sβ, where S is `stiffness`."""

    rows: FewRows
    family: Family
    stiffness: Floats

    def at(self, betas: Floats) -> Points:
        rows, pull = self.rows, betas @ self.stiffness
        terms = self.family.terms(rows.eta(betas), rows.y)
        loss, score, curvature = (values * rows.weights for values in terms)
        losses = loss.sum(axis=1) + (pull * betas).sum(axis=1) / 2
        hessians = rows.gram(curvature) + self.stiffness
        return Points(losses, pull - score @ rows.design, hessians, curvature)


@dataclass(frozen=True, slots=True)
class FirthSurface:
    """Firth's loss on `rows`, which may be restricted, under the penalty of the `whole` design.

    With Q = X(X′WX)⁻¹X′, and W′ and W″ the derivatives of the weights in η, the penalty's Hessian
    is ½X′[W′(Q∘Q)W′ − W″diag(Q)]X.
    """

    rows: FewRows
    whole: FewRows

    def at(self, betas: Floats) -> Points:
        rows, x = self.rows, self.whole.design
        loss, residual, variance = logit_terms(rows.eta(betas), rows.y)
        losses, weights = loss @ rows.weights, variance * rows.weights
        inverses = self.whole.gram(weights)
        for k, cholesky in enumerate([factorize(information) for information in inverses]):
            losses[k] -= cholesky.log_determinant() / 2 if cholesky else -np.inf
            inverses[k] = cholesky.inverse() if cholesky else 0
        q = x @ inverses @ x.T
        leverage, skew = weights * q.diagonal(0, 1, 2), 0.5 - rows.y + residual  # ½ − p
        gradients = -(rows.weights * residual + leverage * skew) @ rows.design
        curvature, half_slope = weights + leverage * (3 * variance - 0.5), weights * skew
        q *= q
        middle = (rows.design.T * half_slope[:, None]) @ q * (2 * half_slope[:, None])
        hessians = (middle + rows.design.T * curvature[:, None]) @ rows.design
        return Points(losses, gradients, hessians, curvature)
