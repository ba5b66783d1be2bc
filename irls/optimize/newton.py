"""Newton's method with step-halving. For a GLM, each step is one weighted least-squares fit."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from irls.arrays import Floats
from irls.matrix.cholesky import Factorization, factorize
from irls.optimize.objective import Curvature, Objective, Point
from irls.optimize.shortcuts import Hessians, hessian_pays

# A failed step is divided by each in turn. Where the loss is nearly linear, it is far too long.
DIVISORS = (2,) * 12 + (16,) * 13
DAMPINGS = (1e-6, 1e-3, 1.0, 1e3)
_CREEPING = 0.2  # toward a minimum at infinity, each step leaves about 1/e of the decrement


@dataclass(frozen=True, slots=True)
class Control:
    """When to stop, and when a Hessian is worth computing."""

    max_iter: int
    tolerance: float  # on the Newton decrement g′H⁻¹g, which is twice the loss still to be gained
    noise: float  # smaller differences in the loss are rounding error
    hessian_cost: float = 0.0  # in gradient-only passes; at 0, every step gets a new Hessian
    approximate: bool = False  # the objective's Hessian is not exact, so recent steps correct it
    steady: bool = False  # the Hessian too must have stopped changing
    loss_only: bool = False  # no errors are wanted, so the last point needs no Hessian
    patience: int = 0  # if not 0, pause after this many steps in a row that gain little
    last_step: Callable[[Point], float] | None = None
    """The decrement below which a step from this point is taken unchecked, and ends the descent."""

    def tolerance_at(self, point: Point) -> float:
        return max(self.tolerance, self.last_step(point) if self.last_step else 0)

    def steadied(self) -> "Control":
        """For far rows. Each step takes about a factor e off their weight, until it underflows."""
        return Control(self.max_iter + 1000, self.tolerance, self.noise, steady=True)


@dataclass(slots=True)
class NewtonResult:
    """The iterates of one descent and their losses, from the start to the last `point`."""

    point: Point
    betas: list[Floats]
    losses: list[float]
    decrements: list[float] = field(default_factory=list)
    converged: bool = False
    paused: bool = False
    curvature: Factorization | None = None  # the factorised Hessian at the optimum
    scored: bool = False  # that Hessian is the expected information, and not the observed

    @property
    def n_steps(self) -> int:
        return len(self.betas) - 1

    @property
    def is_stuck(self) -> bool:
        """Whether the last step was lost in rounding, as the next would be."""
        losses, decrements = self.losses, self.decrements
        return len(decrements) > 1 and losses[-1] == losses[-2] and decrements[-1] == decrements[-2]

    def has_crept(self, n_steps: int) -> bool:
        """Whether the decrement fell only slowly in each of the last few steps."""
        recent = self.decrements[-n_steps - 1 :]
        return len(recent) > n_steps > 0 and all(b > _CREEPING * a for a, b in pairwise(recent))

    def move_to(self, point: Point) -> None:
        self.point = point
        self.betas.append(point.beta)
        self.losses.append(point.loss)

    def continued_by(self, more: "NewtonResult") -> "NewtonResult":
        """This descent, and then one that started where it ended."""
        betas, losses = self.betas[:-1] + more.betas, self.losses[:-1] + more.losses
        return replace(more, betas=betas, losses=losses)

    def unless_beaten_by(self, other: "NewtonResult", margin: float) -> "NewtonResult":
        """This descent, continued by the `other` if that ends lower by more than `margin`.

        If only the other has converged, it also wins a tie.
        """
        margin = -margin if other.converged and not self.converged else margin
        if not other.point.loss < self.point.loss - margin:
            return self
        skipped = sum(loss >= self.point.loss for loss in other.losses[:-1])
        betas, losses = other.betas[skipped:], other.losses[skipped:]
        return replace(other, betas=self.betas + betas, losses=self.losses + losses)


def minimize(
    objective: Objective, start: Floats | Point, control: Control, guess: Curvature | None = None
) -> NewtonResult:
    """Descend from `start`. `guess` is an approximate Hessian for the first steps."""
    point = start if isinstance(start, Point) else objective.at(start, with_hessian=guess is None)
    newton = NewtonResult(point, [point.beta], [point.loss])
    hessians = Hessians(guess, control.approximate)

    while math.isfinite(point.loss):
        step = None
        if hessian := hessians.at(point):  # H = X′WX, unless it is singular
            step = -hessian.solve(point.gradient)  # β ← β − H⁻¹g
            newton.decrements.append(-float(point.gradient.dot(step)))
            if _has_converged(objective, newton, step, control):
                newton.converged, newton.curvature = True, hessians.exact
                if control.last_step and newton.decrements[-1] > control.tolerance:
                    loss, flat = point.loss - newton.decrements[-1] / 2, np.zeros_like(step)
                    newton.move_to(point._replace(beta=point.beta + step, loss=loss, gradient=flat))
                break
        if newton.n_steps >= control.max_iter or (newton.is_stuck and not control.steady):
            break
        if newton.has_crept(control.patience):
            newton.paused = True
            break
        if (better := _next_point(objective, newton, step, control)) is None:
            break
        newton.move_to(point := better)
    return newton


def _has_converged(
    objective: Objective, newton: NewtonResult, step: Floats, control: Control
) -> bool:
    """Whether the decrement meets the tolerance, or is rounding error that will not fall."""
    if newton.point.hessian is None and not (control.loss_only or newton.point.solver):
        return False
    last = newton.decrements[-1]
    stalled = len(newton.decrements) > 1 and newton.decrements[-2] <= last <= control.noise
    is_small = last <= control.tolerance_at(newton.point) or stalled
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


def _next_point(
    objective: Objective, newton: NewtonResult, step: Floats | None, control: Control
) -> Point | None:
    """A point with no more loss: along Newton's step if there is one, or else a damped step."""
    point, better = newton.point, None
    if step is not None:
        fresh, cost = point.hessian is not None, control.hessian_cost
        tolerance = control.tolerance_at(point)
        renew = hessian_pays(newton.decrements, fresh, tolerance, cost, control.loss_only)
        better = _halve(objective, point, step, renew, control)
    return better or _damped_point(objective, point, newton.betas[0], control)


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
