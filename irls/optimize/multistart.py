"""Multi-start Newton's method: rough descents from many starts at once, to find local minima.

On few rows NumPy's overhead is the main cost, so the loss is evaluated at all the points in one
call. Convergence is not checked: the end points are starts for `minimize`, which does check it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from irls.arrays import Floats, Mask
from irls.matrix.cholesky import factorize

_MOST_STEPS = 60
_MOST_ETA_STEP = 8  # a step may change a row's η by this, plus that η's own size
_SAME_BASIN = 0.1  # descents this close, in squared standard errors, share a minimum
_SHIFTS = (0.5, 1, 2)  # multiples of its negative part that are added to an indefinite Hessian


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

    def variances(self, weights: Floats) -> Floats | None:
        """x′(X′WX)⁻¹x for each row x, or None if X′WX is not positive definite."""
        cholesky = factorize(self.gram(weights))
        if cholesky is None:
            return None
        return np.asarray((self.design @ cholesky.inverse() * self.design).sum(axis=1))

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


def descend_from_each(surface: Surface, starts: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Descend from each row of `starts`, of shape (k, p). Return the k end points and losses.

    A descent that is heading for the lowest point so far is stopped, and shares that one's result.
    """
    rows, betas, steps = surface.rows, starts.copy(), np.zeros_like(starts)
    losses, decrements = np.full(len(starts), np.inf), np.zeros(len(starts))
    moving, joined = np.arange(len(starts)), []
    for _ in range(_MOST_STEPS):
        trials = betas[moving] + steps[moving]
        points = surface.at(trials)
        steps[moving] /= 3  # backtrack; a successful trial gets a new step below
        decrements[moving] /= 3
        better = np.flatnonzero(points.losses < losses[moving])
        moved = moving[better]
        betas[moved], losses[moved] = trials[better], points.losses[better]
        points, lowest = Points(*(values[better] for values in points)), losses.argmin()
        steps[moved], convex = _steps(rows, points)
        falls = -(points.gradients * steps[moved]).sum(axis=1)
        decrements[moved] = np.where(convex, falls, 100 * falls)  # keep going near a saddle
        gaps = (betas[moved] + steps[moved] - betas[lowest])[:, None]
        near = (gaps @ points.hessians * gaps).sum(axis=(1, 2)) < _SAME_BASIN
        followers = moved[near & convex & (falls > tolerance) & (moved != lowest)]
        if len(followers):
            decrements[followers] = 0
            joined.append((followers, lowest))
        moving = np.flatnonzero(decrements > tolerance)
        if not len(moving):
            break
        allowed = _MOST_ETA_STEP + np.abs(rows.eta(betas[moving]))
        overshoot = np.abs(steps[moving] @ rows.design.T) / allowed
        steps[moving] /= overshoot.max(axis=1, initial=1, keepdims=True)
    for followers, leader in reversed(joined):
        betas[followers], losses[followers] = betas[leader], losses[leader]
    return betas, losses


def _steps(rows: FewRows, points: Points) -> tuple[Floats, Mask]:
    """The steps −H⁻¹g, of shape (k, p), and which H were positive definite without a shift."""
    steps, convex = -points.gradients, np.ones(len(points.losses), bool)
    for k, hessian in enumerate(points.hessians):
        _, step, failed = lapack.dposv(hessian, steps[k])
        if failed:
            convex[k], negative_part = False, rows.gram(np.maximum(-points.curvatures[k], 0))
            for share in _SHIFTS:
                _, step, failed = lapack.dposv(hessian + share * negative_part, steps[k])
                if not failed:
                    break
        if not failed:
            steps[k] = step
    return steps, convex
