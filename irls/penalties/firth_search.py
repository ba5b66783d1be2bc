"""The lowest of the several minima that Firth's loss can have on few rows.

The penalty, −½ log det X′WX, rewards a fit for keeping some telling rows near p = ½, and each
choice of those rows can make a minimum. From one minimum, the search descends again from the plain
estimate, with such a row released or another pinned and, in a small model, with random rows pinned.
It can miss the lowest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats
from irls.families.binomial import logit_derivatives
from irls.matrix.cholesky import factorize
from irls.optimize.newton import Control, NewtonResult, minimize
from irls.optimize.restricted import Restricted
from irls.optimize.scouts import scout
from irls.optimize.surfaces import FewRows
from irls.penalties.firth_loss import FirthLoss, FirthSurface
from irls.sources.batch import Batch
from irls.sources.rows import Rows

MAX_ROWS, MAX_COLUMNS = 2000, 200
_MOST_ROWS_AT_ONCE = 250  # the exact Hessian takes a matrix of rows by rows
_TELLING_VARIANCE = 8  # of a row's η given the others; below it, one row cannot make a minimum
_MOST_RELEASED, _MOST_PINNED = 4, 12
_SUBSETS, _MOST_FREE_FOR_SUBSETS = 24, 4  # with more coefficients, a random subset seldom tells
_RELEASES = (20, 6)  # in η, toward the row's outcome
_FAR = 2.5  # the |η| beyond which a row has little weight
_ROUGH_TOLERANCE, _LEAST_GAIN = 1e-3, 1e-5


def are_searched(rows: Rows) -> bool:
    return rows.n_rows <= MAX_ROWS and len(rows.basis) <= MAX_COLUMNS


@dataclass(frozen=True, slots=True)
class Optima:
    """The search on some distinct rows."""

    rows: FewRows

    @classmethod
    def of(cls, rows: Rows) -> "Optima":
        return cls(FewRows.of(rows.sum(Batch.as_table), pool=True))

    def lowest(self, newton: NewtonResult, objective: Restricted, control: Control) -> NewtonResult:
        """A path that ends on a minimum from which no move leads lower.

        If a lower loss is met but no minimum, the path that is returned has not converged.
        """
        if not (moves := list(self._moves(newton, objective, control))):
            return newton
        ends, losses = self.scout([newton.point.beta, *moves], objective, control, _ROUGH_TOLERANCE)
        better = newton
        for k in np.argsort(losses)[: np.count_nonzero(losses < losses[0] - _LEAST_GAIN)]:
            better = newton.unless_beaten_by(minimize(objective, ends[k], control), _LEAST_GAIN)
            if better.converged:
                break
        is_final = better is newton or not better.converged
        return better if is_final else self.lowest(better, objective, control)

    def scout(
        self, starts: list[Floats], objective: Restricted, control: Control, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Where each start leads, and the loss there."""
        if len(self.rows.y) <= _MOST_ROWS_AT_ONCE and len(starts[0]):
            rows = self.rows.restricted(objective.origin, objective.free)
            return scout(FirthSurface(rows, self.rows), np.array(starts), tolerance)
        control = replace(control, tolerance=tolerance)
        ends = [minimize(objective, start, control).point for start in starts]
        return np.array([end.beta for end in ends]), np.array([end.loss for end in ends])

    def _moves(
        self, newton: NewtonResult, objective: Restricted, control: Control
    ) -> Iterator[Floats]:
        """Other starts. There are none if no row is telling, as is usual."""
        rows, x, beta = self.rows, self.rows.design, newton.point.beta
        eta = rows.eta(objective.origin + objective.free @ beta)
        curvature = logit_derivatives(eta, np.zeros_like(eta)).curvature
        information = factorize(rows.gram(rows.weights * curvature))
        if information is None or newton.curvature is None or not len(beta):
            return
        variance = rows.weights * (x @ information.inverse() * x).sum(axis=1)
        leverage = variance * curvature
        rest = 1 - leverage  # none is left of a row that alone has its level, and it has no rival
        telling = np.flatnonzero((variance > _TELLING_VARIANCE * rest) & (rest > 1e-10))
        far = telling[np.abs(eta[telling]) > _FAR]
        pinned = telling[np.argsort(-leverage[telling])][:_MOST_RELEASED]
        loose = far[np.argsort(-variance[far])][:_MOST_PINNED]
        if len(telling):
            yield from self._toward_plain(objective, beta, control)
        sides = np.where(rows.y > 0.5, 1.0, -1.0)
        if len(telling) and len(beta) <= _MOST_FREE_FOR_SUBSETS:
            subsets = (
                np.random.default_rng(0).random((_SUBSETS, len(eta))).argsort()[:, : len(beta)]
            )
            gaps = (sides - eta)[subsets, None]
            yield from beta + (np.linalg.pinv(x[subsets] @ objective.free) @ gaps)[..., 0]
        shifts = [(row, sides[row] * size) for size in _RELEASES for row in pinned]
        shifts += [(row, sides[row] - eta[row]) for row in loose]
        for row, shift in shifts:
            direction = newton.curvature.solve(normal := x[row] @ objective.free)
            reach = normal @ direction
            if reach > 1e-9 * variance[row]:  # or else the constraints fix its η
                yield beta + direction * (shift / reach)

    def _toward_plain(self, objective: Restricted, start: Floats, control: Control) -> list[Floats]:
        """On the way to the plain estimate, which may be infinite: the loss's dips, and the end."""
        assert isinstance(objective.objective, FirthLoss)
        plain = replace(objective, objective=objective.objective.likelihood)
        betas = minimize(plain, start, Control(25, tolerance=0.01, noise=0)).betas
        _, found = self.scout(betas, objective, control, tolerance=math.inf)  # so it takes no step
        losses = [*found, math.inf]
        return [
            betas[i]
            for i in range(1, len(betas))
            if losses[i] < losses[i + 1]
            and (losses[i] < losses[i - 1] or losses[i + 1] == math.inf)
        ]
