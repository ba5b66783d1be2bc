"""Quasi-Newton steps, for data so large that a new Hessian costs several passes."""

import math
from dataclasses import dataclass
from itertools import pairwise

from irls.arrays import Floats
from irls.matrix.cholesky import Factorization, factorize
from irls.optimize.objective import Curvature, Point

_REMEMBERED_STEPS = 4


@dataclass(slots=True)
class _BfgsUpdate:
    """The Hessian `old`, updated so that H·step = rise, the change in the gradient over that step.

    `solve` is one level of the two-loop recursion of L-BFGS (Nocedal, 1980).
    """

    old: Curvature
    step: Floats
    rise: Floats

    def solve(self, vector: Floats) -> Floats:
        scale = self.step @ self.rise
        share = self.step @ vector / scale
        rest = self.old.solve(vector - share * self.rise)
        return rest + self.step * float(share - self.rise @ rest / scale)


class Hessians:
    """The Hessian at each point in turn: its own, or the last one corrected by the step since.

    If the objective's own is only `approximate`, the recent steps correct that too.
    """

    def __init__(self, guess: Curvature | None, approximate: bool) -> None:
        self.current, self.approximate = guess, approximate
        self.exact: Factorization | None = None
        self.recent: list[tuple[Floats, Floats]] = []

    def at(self, point: Point) -> Curvature | None:
        if point.solver is not None:
            return point.solver
        self.recent = [*self.recent[-_REMEMBERED_STEPS:], (point.beta, point.gradient)]
        if point.hessian is None:
            self.exact = None
            self._correct(self.recent[-2:])
        else:
            self.current = self.exact = factorize(point.hessian)
            if self.approximate:
                self._correct(self.recent)
        return self.current

    def _correct(self, visited: list[tuple[Floats, Floats]]) -> None:
        for (beta, gradient), (next_beta, next_gradient) in pairwise(visited):
            step, rise = next_beta - beta, next_gradient - gradient
            if self.current is not None and step @ rise > 0:
                self.current = _BfgsUpdate(self.current, step, rise)


def hessian_pays(
    decrements: list[float], fresh: bool, tolerance: float, cost: float, loss_only: bool
) -> bool:
    """Whether the next point needs a Hessian: it is likely the last, or the old one is too slow.

    `cost` is a Hessian's time in gradient-only passes, and `fresh` says that this point had one.
    The steps left are forecast from the ratio of the last two decrements.
    """
    if not cost or decrements[-1] <= tolerance:
        return True
    if len(decrements) < 2:
        return False
    rate = decrements[-1] / decrements[-2]
    if not 0 < rate < 0.5:
        return True
    if fresh:
        rate *= 0.01  # a new Hessian converges faster than the old one, whose rate was measured
    steps_left = math.log(tolerance / decrements[-1]) / math.log(rate)
    return steps_left >= cost + 2 or (steps_left <= 0.95 and not loss_only)
