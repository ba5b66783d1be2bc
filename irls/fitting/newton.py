"""Newton's method with step-halving. For a GLM, each step is one weighted least-squares fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.fitting.secant import Curvature, corrected, hessian_pays
from irls.matrix.cholesky import Factorization, factorize
from irls.objectives.objective import Objective, Point

MAX_HALVINGS = 25
MEMORY = 4
DAMPINGS = (1e-6, 1e-3, 1.0, 1e3)


@dataclass(frozen=True, slots=True)
class Control:
    """When to stop.

    `tolerance` bounds the Newton decrement g′H⁻¹g, which is twice the loss still to be gained.
    Differences in the loss below `noise` are rounding error. `hessian_cost` is the price of a
    Hessian in passes without one; at 0, every step is a plain Newton step. With `steady`, the
    Hessian too must have stopped changing. If it is only `approximate`, recent steps correct it.
    """

    max_iter: int
    tolerance: float
    noise: float
    hessian_cost: float = 0.0
    steady: bool = False
    approximate: bool = False


@dataclass(slots=True)
class Path:
    """Where the solver went. If it converged, `curvature` is the Hessian at the last point.

    That is the expected information if `scored`, and otherwise the observed.
    """

    betas: list[Floats]
    losses: list[float]
    point: Point
    curvature: Factorization | None = None
    decrement: float = math.inf
    scored: bool = False

    @property
    def converged(self) -> bool:
        return self.curvature is not None


def minimize(
    objective: Objective, start: Floats, control: Control, curvature: Curvature | None = None
) -> Path:
    """Descend from `start`. `curvature` is an approximate Hessian for the first steps."""
    point = objective.at(start, with_hessian=curvature is None)
    path = Path([start], [point.loss], point)
    decrements: list[float] = []
    recent = [(point.beta, point.gradient)]

    while math.isfinite(point.loss):
        exact = None
        if point.hessian is not None:
            curvature = exact = factorize(point.hessian)
        if curvature is not None and (control.approximate or not exact):
            curvature = corrected(curvature, recent if exact else recent[-2:])

        if curvature is not None:
            step = -curvature.solve(point.gradient)  # β ← β − H⁻¹g
            decrements.append(-float(point.gradient.dot(step)))
            done = exact and _is_small(decrements, control)
            if done and (not control.steady or is_steady(objective, point, step)):
                return Path(path.betas, path.losses, point, exact, decrements[-1])
        if len(path.betas) > control.max_iter:
            break

        better = None
        if curvature is not None:
            renew = hessian_pays(decrements, bool(exact), control.tolerance, control.hessian_cost)
            better = _halve(objective, point, step, renew, control)
        if (better := better or _rescue(objective, point, start, control)) is None:
            break
        path.point = point = better
        recent = [*recent[-MEMORY:], (point.beta, point.gradient)]
        path.betas.append(point.beta)
        path.losses.append(point.loss)
    return path


def _is_small(decrements: list[float], control: Control) -> bool:
    """Whether the last decrement meets the tolerance, or is rounding error that will not fall."""
    stalled = len(decrements) > 1 and decrements[-2] <= decrements[-1] <= control.noise
    return decrements[-1] <= control.tolerance or stalled


def is_steady(objective: Objective, point: Point, step: Floats) -> bool:
    """Whether a step leaves the Hessian as it is.

    A far outlier can dominate the Hessian while it has almost no loss. The decrement is then
    tiny although the optimum is far away, and each step takes a share of that row's weight.
    """
    before, after = point.hessian, objective.at(point.beta + step, with_hessian=True).hessian
    assert before is not None and after is not None
    return bool(np.allclose(after.diagonal(), before.diagonal(), rtol=1e-7, atol=0))


def _halve(
    objective: Objective, point: Point, step: Floats, with_hessian: bool, control: Control
) -> Point | None:
    """The first of the step, its half, its quarter, ... that does not raise the loss."""
    for _ in range(MAX_HALVINGS):
        trial = objective.at(point.beta + step, with_hessian)
        if trial.loss <= point.loss + control.noise:
            return trial
        step, with_hessian = step / 2, True
    return None


def _rescue(objective: Objective, point: Point, start: Floats, control: Control) -> Point | None:
    """A step from where the Hessian is singular or indefinite, or Newton's step is useless."""
    for step in _damped_steps(objective, point, start):
        if -point.gradient @ step <= control.tolerance:
            return None
        if (better := _halve(objective, point, step, True, control)) is not None:
            return better if better.loss < point.loss else None
    return None


def _damped_steps(objective: Objective, point: Point, start: Floats) -> Iterator[Floats]:
    """Levenberg's steps: the Hessian is blended with ever more of the starting information."""
    anchor = objective.information(start)
    if factorize(anchor) is None:
        return
    hessian = objective.at(point.beta, True).hessian if point.hessian is None else point.hessian
    assert hessian is not None
    for damping in DAMPINGS:
        if (curvature := factorize(hessian + damping * anchor)) is not None:
            yield -curvature.solve(point.gradient)
