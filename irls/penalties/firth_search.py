"""A search for the lowest of the several minima that Firth's loss can have on few rows.

The penalty, −½ log det X′WX, rewards a fit for keeping influential rows near p = ½, where their
weight p(1 − p) is largest, and each choice of those rows can make a local minimum. To pin a row is
to move its η near 0, and to release it is to move η far toward its outcome. From one minimum, the
search restarts toward the unpenalised estimate, with one row released or pinned and, in a small
model, with random rows pinned. It is a heuristic, and can miss the lowest minimum.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, Mask
from irls.distributions.likelihood import Loss
from irls.families.binomial import logit_derivatives
from irls.families.family import Family
from irls.matrix.basis import Basis
from irls.optimize.control import Control, NewtonResult
from irls.optimize.modified import Restricted
from irls.optimize.multistart import FewRows, descend_from_each
from irls.optimize.newton import minimize
from irls.penalties.firth_loss import FirthLoss, FirthSurface
from irls.sources.batch import Batch
from irls.sources.rows import Rows

MAX_ROWS, MAX_COLUMNS = 2000, 200
_MOST_ROWS_AT_ONCE = 250  # the exact Hessian takes a matrix of rows by rows
# A row is influential if w·Var(η)/(1 − h), its η's variance given the other rows, is above this.
_INFLUENTIAL_VARIANCE = 8
_MOST_RELEASED, _MOST_PINNED = 4, 12
_SUBSETS, _MOST_FREE_FOR_SUBSETS = 24, 4  # with more coefficients, random subsets seldom help
_RELEASES = (20, 6)  # in η, toward the row's outcome
_FAR = 2.5  # the |η| beyond which a row has little weight
# Leverages under Firth's Hessian, in which a row that alone sets a coefficient has the most, ½.
_HIGH_LEVERAGE, _FULL_LEVERAGE = 0.1, 0.4999
_ROUGH_TOLERANCE, _LEAST_GAIN = 1e-3, 1e-5


def are_searched(rows: Rows) -> bool:
    return rows.n_rows <= MAX_ROWS and len(rows.basis) <= MAX_COLUMNS


def without_outliers(unpenalised: Loss, found: NewtonResult, control: Control) -> list[Floats]:
    """The optimum with any rows of high leverage released. One far value can pin a whole slope.

    On few rows, only those of full leverage are released, as `FirthSearch` tries the others.
    """
    assert found.curvature is not None
    basis, beta = unpenalised.rows.basis, found.point.beta
    least = _FULL_LEVERAGE if are_searched(unpenalised.rows) else _HIGH_LEVERAGE
    is_high = partial(_has_leverage, least, unpenalised.family, beta, found.curvature.inverse())
    if not unpenalised.rows.sum(partial(_count, is_high)):
        return []
    rows = replace(unpenalised.rows, sample=None).apply(partial(_released, is_high, basis))
    rough = replace(control, tolerance=_ROUGH_TOLERANCE, approximate=False)
    return [minimize(FirthLoss(replace(unpenalised, rows=rows)), beta, rough).point.beta]


def _has_leverage(
    least: float, family: Family, beta: Floats, inverse: Floats, batch: Batch
) -> Mask:
    return batch.leverage(batch.derivatives(family, beta).curvature, inverse) > least


def _count(is_high: Callable[[Batch], Mask], batch: Batch) -> int:
    return int(np.count_nonzero(is_high(batch)))


def _released(is_high: Callable[[Batch], Mask], basis: Basis, batch: Batch) -> Batch:
    """The rows keep a trace of their weight, as one may be all that its level has."""
    return replace(batch, weights=batch.weighted(np.where(is_high(batch.along(basis)), 1e-30, 1.0)))


@dataclass(frozen=True, slots=True)
class FirthSearch:
    """The search among local minima, on the data's distinct `rows`."""

    rows: FewRows

    @classmethod
    def of(cls, rows: Rows) -> "FirthSearch":
        return cls(FewRows.of(rows.sum(Batch.as_table), pool=True))

    def lowest(self, newton: NewtonResult, objective: Restricted, control: Control) -> NewtonResult:
        """The descent `newton`, continued to a minimum from which no restart leads lower.

        If a restart finds a lower loss but no minimum, the result is marked as not converged.
        """
        starts = [newton.point.beta, *self._other_starts(newton, objective, control)]
        if len(starts) == 1:
            return newton
        ends, losses = self.descend_from_each(starts, objective, control, _ROUGH_TOLERANCE)
        better = newton
        for k in np.argsort(losses)[: np.count_nonzero(losses < losses[0] - _LEAST_GAIN)]:
            better = newton.unless_beaten_by(minimize(objective, ends[k], control), _LEAST_GAIN)
            if better.converged:
                break
        is_final = better is newton or not better.converged
        return better if is_final else self.lowest(better, objective, control)

    def descend_from_each(
        self, starts: list[Floats], objective: Restricted, control: Control, tolerance: float
    ) -> tuple[Floats, Floats]:
        """Descend roughly from each of k starts. Return the end points, (k, p), and the losses."""
        if len(self.rows.y) <= _MOST_ROWS_AT_ONCE and len(starts[0]):
            rows = self.rows.restricted(objective.origin, objective.free)
            return descend_from_each(FirthSurface(rows, self.rows), np.array(starts), tolerance)
        control = replace(control, tolerance=tolerance)
        ends = [minimize(objective, start, control).point for start in starts]
        return np.array([end.beta for end in ends]), np.array([end.loss for end in ends])

    def _other_starts(
        self, newton: NewtonResult, objective: Restricted, control: Control
    ) -> Iterator[Floats]:
        """Starts that may lead to other minima. Usually no row is influential, and none is made."""
        rows, x, beta = self.rows, self.rows.design, newton.point.beta
        eta = rows.eta(objective.origin + objective.free @ beta)
        curvature = logit_derivatives(eta, np.zeros_like(eta)).curvature
        of_eta = rows.variances(rows.weights * curvature)
        if of_eta is None or newton.curvature is None or not len(beta):
            return
        variance = rows.weights * of_eta
        leverage = variance * curvature
        rest = 1 - leverage  # a row alone in its level has h = 1, and cannot make a second minimum
        influential = np.flatnonzero((variance > _INFLUENTIAL_VARIANCE * rest) & (rest > 1e-10))
        far = influential[np.abs(eta[influential]) > _FAR]
        to_release = influential[np.argsort(-leverage[influential])][:_MOST_RELEASED]
        to_pin = far[np.argsort(-variance[far])][:_MOST_PINNED]
        if len(influential):
            yield from self._toward_unpenalised(objective, beta, control)
        sides = np.where(rows.y > 0.5, 1.0, -1.0)
        if len(influential) and len(beta) <= _MOST_FREE_FOR_SUBSETS:
            orders = np.random.default_rng(0).random((_SUBSETS, len(eta))).argsort()
            subsets = orders[:, : len(beta)]
            gaps = (sides - eta)[subsets, None]
            yield from beta + (np.linalg.pinv(x[subsets] @ objective.free) @ gaps)[..., 0]
        shifts = [(row, sides[row] * size) for size in _RELEASES for row in to_release]
        shifts += [(row, sides[row] - eta[row]) for row in to_pin]
        for row, shift in shifts:  # move along H⁻¹x, which shifts this η at the least cost in loss
            normal = x[row] @ objective.free
            direction = newton.curvature.solve(normal)
            rate = normal @ direction
            if rate > 1e-9 * variance[row]:  # or else the constraints fix its η
                yield beta + direction * (shift / rate)

    def _toward_unpenalised(
        self, objective: Restricted, start: Floats, control: Control
    ) -> list[Floats]:
        """The iterates of the unpenalised fit at which Firth's loss dips, and the last one."""
        assert isinstance(objective.objective, FirthLoss)
        unpenalised = replace(objective, objective=objective.objective.unpenalised)
        betas = minimize(unpenalised, start, Control(25, tolerance=0.01, noise=0)).betas
        _, found = self.descend_from_each(
            betas, objective, control, math.inf
        )  # so it takes no step
        losses = [*found, math.inf]
        return [
            betas[i]
            for i in range(1, len(betas))
            if losses[i] < losses[i + 1]
            and (losses[i] < losses[i - 1] or losses[i + 1] == math.inf)
        ]
