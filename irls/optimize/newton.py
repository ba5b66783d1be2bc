"""Newton's method with step-halving. For a GLM each step is that of IRLS, as in `irls/step.py`."""

import math
from collections.abc import Iterator

import numpy as np

from irls.arrays import Floats
from irls.matrix.cholesky import factorize
from irls.optimize.control import Control, NewtonResult
from irls.optimize.objective import Curvature, Objective, Point
from irls.optimize.shortcuts import Shortcuts

# A failed step is divided by each in turn. Where the loss is nearly linear, it is far too long.
DIVISORS = (2,) * 12 + (16,) * 13
DAMPINGS = (1e-6, 1e-3, 1.0, 1e3)


def minimize(
    objective: Objective, start: Floats | Point, control: Control, guess: Curvature | None = None
) -> NewtonResult:
    """Descend from `start`. `guess` is an approximate Hessian for the first steps."""
    point = start if isinstance(start, Point) else objective.at(start, with_hessian=guess is None)
    newton = NewtonResult(point, [point.beta], [point.loss])
    shortcuts = Shortcuts(newton, control, guess)

    while math.isfinite(newton.point.loss):
        hessian, gradient, step = shortcuts.hessian(), newton.point.gradient, None
        if hessian is not None:  # X′WX, unless that is singular
            step = -hessian.solve(gradient)  # (X′WX)⁻¹X′W(z − η)
            newton.decrements.append(-float(gradient.dot(step)))
            if shortcuts.may_end() and _has_converged(objective, newton, step, shortcuts):
                shortcuts.end(step)
                break
        if newton.n_steps >= control.max_iter or (newton.is_stuck and not control.steady):
            break
        if shortcuts.pause():
            break
        better = None
        if step is not None:
            better = _halve(objective, newton.point, step, shortcuts.needs_hessian(), control)
        better = better or _damped_point(objective, newton.point, newton.betas[0], control)
        if better is None:
            break
        newton.move_to(better)
    return newton


def _has_converged(
    objective: Objective, newton: NewtonResult, step: Floats, shortcuts: Shortcuts
) -> bool:
    """Whether the decrement meets the tolerance, or is rounding error that will not fall."""
    control, last = shortcuts.control, newton.decrements[-1]
    stalled = len(newton.decrements) > 1 and newton.decrements[-2] <= last <= control.noise
    is_small = last <= shortcuts.tolerance() or stalled
    return is_small and (not control.steady or is_steady(objective, newton.point, step))


def is_steady(objective: Objective, point: Point, step: Floats) -> bool:
    """Whether a step leaves the Hessian as it is.

    A far outlier can dominate the Hessian while it has almost no loss. The decrement is then
    tiny although the optimum is far away, and each step takes a share of that row's weight.
    """
    moved = objective.at(point.beta + step, with_hessian=True)
    before, after = (each.solver or each.hessian for each in (point, moved))
    assert before is not None and after is not None
    return bool(np.allclose(after.diagonal(), before.diagonal(), rtol=1e-7, atol=0))


def _halve(
    objective: Objective, point: Point, step: Floats, with_hessian: bool, control: Control
) -> Point | None:
    """The first of the step, its half, its quarter, ... that does not raise the loss."""
    for divisor in DIVISORS:
        trial = objective.at(point.beta + step, with_hessian)
        if trial.loss <= point.loss + control.noise:
            return trial
        step, with_hessian = step / divisor, True
    return None


def _damped_point(
    objective: Objective, point: Point, start: Floats, control: Control
) -> Point | None:
    """A lower point by a damped step, for when H is not positive definite or its step fails."""
    for step in _damped_steps(objective, point, start):
        if -point.gradient @ step <= control.tolerance:
            return None
        if (better := _halve(objective, point, step, True, control)) is not None:
            return better if better.loss < point.loss else None
    return None


def _damped_steps(objective: Objective, point: Point, start: Floats) -> Iterator[Floats]:
    """Levenberg's (1944) steps −(H + λA)⁻¹g for rising λ, where A is the information at `start`."""
    information = objective.information(start)
    if information is None or factorize(information) is None:
        return
    hessian = objective.at(point.beta, True).hessian if point.hessian is None else point.hessian
    assert hessian is not None
    for damping in DAMPINGS:
        if (curvature := factorize(hessian + damping * information)) is not None:
            yield -curvature.solve(point.gradient)
