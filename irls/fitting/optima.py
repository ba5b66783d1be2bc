"""The lowest of the several minima that Firth's loss can have on few rows.

The penalty, −½ log det X′WX, rewards a fit for keeping some telling rows near p = ½, and each
choice of those rows can make a minimum. From one minimum, the search descends again from the plain
estimate, and with such a row released or another pinned. It is local, so it can miss the lowest.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats
from irls.families.binomial import logit_terms
from irls.fitting.newton import Control, Path, minimize
from irls.matrix.cholesky import factorize
from irls.objectives.firth import Firth
from irls.objectives.objective import Objective
from irls.objectives.restricted import Restricted
from irls.sources.batch import Batch
from irls.sources.rows import Rows

MAX_ROWS, MAX_COLUMNS = 2000, 200
_TELLING_VARIANCE = 8  # of a row's η given the others; below it, one row cannot make a minimum
_MOST_ROWS_MOVED = 5
_RELEASES = (20, 6)  # in η, toward the row's outcome
_FAR = 2.5  # the |η| beyond which a row has little weight
_ROUGH_TOLERANCE, _LEAST_GAIN = 1e-3, 1e-5


def are_searched(rows: Rows) -> bool:
    return rows.n_rows <= MAX_ROWS and len(rows.basis) <= MAX_COLUMNS


@dataclass(frozen=True, slots=True)
class Optima:
    """The distinct rows of the design, with their offsets, weights and commoner outcomes as ±1."""

    design: Floats
    offset: Floats
    weights: Floats
    sides: Floats

    @classmethod
    def of(cls, rows: Rows) -> "Optima":
        table = np.vstack(rows.sum(_as_array))
        keys = np.ascontiguousarray(table[:, :-2])
        as_bytes = keys.view(f"V{keys[0].nbytes}")[:, 0]  # far faster than unique(axis=0)
        _, first, distinct = np.unique(as_bytes, return_index=True, return_inverse=True)
        weights, events = (np.bincount(distinct, column) for column in table[:, -2:].T)
        sides = np.where(2 * events > weights, 1.0, -1.0)
        return cls(table[first, :-3], table[first, -3], weights.astype(float), sides)

    def lowest(self, path: Path, objective: Restricted, control: Control) -> Path:
        """A path that ends on a minimum from which no move leads lower."""
        better = lower_from(self._moves(path, objective), path, objective, control)
        return path if better is path else self.lowest(better, objective, control)

    def _moves(self, path: Path, objective: Restricted) -> Iterator[Floats]:
        """Other starts. There are none if no row is telling, as is usual."""
        x, beta = self.design, path.point.beta
        eta = x @ (objective.origin + objective.free @ beta) + self.offset
        curvature = logit_terms(eta, np.zeros_like(eta)).curvature
        information = factorize((x.T * (self.weights * curvature)) @ x)
        if information is None or path.curvature is None or not len(beta):
            return
        variance = self.weights * (x @ information.inverse() * x).sum(axis=1)
        leverage = variance * curvature
        rest = 1 - leverage  # none is left of a row that alone has its level, and it has no rival
        telling = np.flatnonzero((variance > _TELLING_VARIANCE * rest) & (rest > 1e-10))
        far = telling[np.abs(eta[telling]) > _FAR]
        pinned = telling[np.argsort(-leverage[telling])][:_MOST_ROWS_MOVED]
        loose = far[np.argsort(-variance[far])][:_MOST_ROWS_MOVED]
        if len(telling):
            yield from _toward_plain(objective, beta)
        shifts = [(row, self.sides[row] * size) for size in _RELEASES for row in pinned]
        shifts += [(row, self.sides[row] - eta[row]) for row in loose]
        for row, shift in shifts:
            direction = path.curvature.solve(normal := x[row] @ objective.free)
            reach = normal @ direction
            if reach > 1e-9 * variance[row]:  # or else the constraints fix its η
                yield beta + direction * (shift / reach)


def lower_from(
    starts: Iterable[Floats], path: Path, objective: Objective, control: Control
) -> Path:
    """The path, continued to the first lower minimum that one of these starts leads to.

    If a lower loss is met but no minimum, the path that is returned has not converged.
    """
    rough, other = replace(control, tolerance=_ROUGH_TOLERANCE), None
    for start in starts:
        if minimize(objective, start, rough).point.loss < path.point.loss - _LEAST_GAIN:
            other = minimize(objective, start, control)
            if other.converged:
                break
    if other is None:
        return path
    skipped = np.argmax(np.array(other.losses) < path.point.loss)
    betas, losses = other.betas[skipped:], other.losses[skipped:]
    return replace(other, betas=path.betas + betas, losses=path.losses + losses)


def _toward_plain(objective: Restricted, start: Floats) -> list[Floats]:
    """On the way to the plain estimate, which may be infinite: the loss's dips, and the end."""
    assert isinstance(objective.objective, Firth)
    plain = replace(objective, objective=objective.objective.likelihood)
    betas = minimize(plain, start, Control(25, tolerance=0.01, noise=0)).betas
    losses = [*(objective.at(beta, with_hessian=True).loss for beta in betas), math.inf]
    return [
        betas[i]
        for i in range(1, len(betas))
        if losses[i] < losses[i + 1] and (losses[i] < losses[i - 1] or losses[i + 1] == math.inf)
    ]


def _as_array(batch: Batch) -> list[Floats]:
    """The design's columns, then the offset, the weight and the weighted response."""
    columns = batch.design.to_array(), batch.row_offsets, batch.row_weights, batch.weighted(batch.y)
    return [np.column_stack(columns)]
