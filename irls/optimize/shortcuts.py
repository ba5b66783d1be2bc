"""What saves passes over large data. With the default `Control`, none of it applies.

An old Hessian is reused with BFGS corrections while that pays, a tiny last step is taken without a
pass to check it, and a descent that converges only linearly is paused to look for separation.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from irls.arrays import Floats
from irls.matrix.cholesky import Factorization, factorize
from irls.optimize.control import Control, NewtonResult
from irls.optimize.objective import Curvature

_REMEMBERED_STEPS = 4
_LINEAR_RATE = 0.2  # toward a minimum at infinity, each step leaves about 1/e of the decrement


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


class Shortcuts:
    """Those of one descent, which is recorded in `newton`."""

    def __init__(self, newton: NewtonResult, control: Control, guess: Curvature | None) -> None:
        self.newton, self.control, self._current = newton, control, guess
        self._exact: Factorization | None = None
        self._recent: list[tuple[Floats, Floats]] = []

    def hessian(self) -> Curvature | None:
        """The last point's own Hessian, or else the one before, corrected by the step since."""
        point = self.newton.point
        if point.solver is not None:
            return point.solver
        self._recent = [*self._recent[-_REMEMBERED_STEPS:], (point.beta, point.gradient)]
        if point.hessian is None:
            self._exact = None
            self._correct(self._recent[-2:])
        else:
            self._current = self._exact = factorize(point.hessian)
            if self.control.approximate:
                self._correct(self._recent)
        return self._current

    def _correct(self, visited: list[tuple[Floats, Floats]]) -> None:
        for (beta, gradient), (next_beta, next_gradient) in pairwise(visited):
            step, rise = next_beta - beta, next_gradient - gradient
            if self._current is not None and step @ rise > 0:
                self._current = _BfgsUpdate(self._current, step, rise)

    def needs_hessian(self) -> bool:
        """Whether the next point needs its own: it is likely the last, or the old one is too slow.

        The steps left are forecast from the ratio of the last two decrements.
        """
        decrements, cost = self.newton.decrements, self.control.hessian_cost
        if not cost or decrements[-1] <= self.tolerance():
            return True
        if len(decrements) < 2:
            return False
        rate = decrements[-1] / decrements[-2]
        if not 0 < rate < 0.5:
            return True
        if self.newton.point.hessian is not None:
            rate *= 0.01  # a new Hessian converges faster than the old one, whose rate was measured
        steps_left = math.log(self.tolerance() / decrements[-1]) / math.log(rate)
        return steps_left >= cost + 2 or (steps_left <= 0.95 and not self.control.loss_only)

    def tolerance(self) -> float:
        control = self.control
        if control.last_step is None:
            return control.tolerance
        return max(control.tolerance, control.last_step(self.newton.point))

    def may_end(self) -> bool:
        """Standard errors need the last point's own Hessian."""
        point = self.newton.point
        return point.hessian is not None or point.solver is not None or self.control.loss_only

    def end(self, step: Floats) -> None:
        """Mark the descent as converged. A step that is still above the tolerance is added."""
        newton, point, decrement = self.newton, self.newton.point, self.newton.decrements[-1]
        newton.converged, newton.curvature = True, self._exact
        if self.control.last_step and decrement > self.control.tolerance:
            loss, flat = point.loss - decrement / 2, np.zeros_like(step)
            newton.move_to(point._replace(beta=point.beta + step, loss=loss, gradient=flat))

    def pause(self) -> bool:
        """Mark the descent as paused, if the decrement fell only slowly in each recent step."""
        count = self.control.patience
        if count and len(self.newton.decrements) > count:
            recent = pairwise(self.newton.decrements[-count - 1 :])
            self.newton.paused = all(after > _LINEAR_RATE * before for before, after in recent)
        return self.newton.paused
