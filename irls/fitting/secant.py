"""Steps without a new Hessian, for data so large that one costs several passes."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from irls.arrays import Floats


class Curvature(Protocol):
    """A Hessian, exact or not, that can be solved with."""

    def solve(self, vector: Floats) -> Floats: ...


@dataclass(slots=True)
class _Corrected:
    """The BFGS update: `old`, changed to map the `step` taken to the `rise` in gradient."""

    old: Curvature
    step: Floats
    rise: Floats

    def solve(self, vector: Floats) -> Floats:
        scale = self.step @ self.rise
        share = self.step @ vector / scale
        rest = self.old.solve(vector - share * self.rise)
        return rest + self.step * float(share - self.rise @ rest / scale)


def corrected(curvature: Curvature, recent: list[tuple[Floats, Floats]]) -> Curvature:
    """A Hessian improved by what the steps between these (β, gradient) pairs have shown."""
    for (beta, gradient), (next_beta, next_gradient) in pairwise(recent):
        step, rise = next_beta - beta, next_gradient - gradient
        if step @ rise > 0:
            curvature = _Corrected(curvature, step, rise)
    return curvature


def hessian_pays(decrements: list[float], fresh: bool, tolerance: float, cost: float) -> bool:
    """Whether the next point needs a Hessian: it is likely the last, or the old one is too slow.

    `cost` is a Hessian's price in passes without one, and `fresh` says that this point had one.
    """
    if not cost or decrements[-1] <= tolerance:
        return True
    if len(decrements) < 2:
        return False
    rate = decrements[-1] / decrements[-2]
    if not 0 < rate < 0.5:
        return True
    if fresh:
        rate *= 0.01  # it does better than the one whose rate was measured
    steps_left = math.log(tolerance / decrements[-1]) / math.log(rate)
    return not 0.95 < steps_left < cost + 2
