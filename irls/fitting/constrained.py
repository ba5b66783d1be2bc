"""The least loss with some coefficients held fixed, on which likelihood-ratio inference rests.

A refit is a few Newton steps from the fit's quadratic approximation. If those cannot be shown to
have converged, it is a whole new fit, with all the repairs of `solve`. `Fit.losses_holding` has
that rule for every estimator, and this module has the two steps of the ordinary one.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.distributions.likelihood import Likelihood
from irls.errors import ConvergenceError, warn
from irls.fitting.problem import Problem
from irls.fitting.separation import is_ruled_out
from irls.fitting.solve import Solution, solve
from irls.matrix.cholesky import Cholesky
from irls.optimize.control import NewtonResult
from irls.optimize.modified import Restricted
from irls.optimize.newton import minimize
from irls.sources.batch import Batch

Losses: TypeAlias = list[Callable[[float], float | None]]
"""From the held value to the least loss, or None if it was not found. A second searches harder."""

_MOST_COLUMNS = 400  # beyond this, changing coordinates costs more than it saves
_MOST_STEPS = 20
_PENALISED_TOLERANCE = 1e-10
_PENALISED_SHARE = 1e-7  # of χ². Half the last decrement is taken off, so far less error is left.
_REMEMBERED_MINIMA = 4
_ROUNDING_DECREMENT = 5e-3


class Plane:
    """The γ at which Rβ has some value, where `constraints` is R′, of shape (columns, equations).

    They are `origin` + `free`·u. The origin is the optimum of the fit's quadratic approximation,
    and in the coordinates u the Hessian is near the identity. A refit begins at `start`.
    """

    def __init__(self, best: Solution, constraints: Floats) -> None:
        self.gamma, self.constraints = best.gamma, best.basis.contract(constraints)
        root, count = np.linalg.cholesky(best.inverse_hessian), constraints.shape[1]
        q, r = np.linalg.qr(root.T @ self.constraints, mode="complete")
        self._toward = root @ scipy.linalg.solve_triangular(r[:count], q[:, :count].T).T
        self.free: Floats = root @ q[:, count:]
        self.start: Floats = np.zeros(self.free.shape[1])

    def origin(self, value: float) -> Floats:
        """γ + V·R′(RVR′)⁻¹(value − Rγ)."""
        return np.asarray(self.gamma + self._toward @ (value - self.gamma @ self.constraints))


def descents(problem: Problem, best: Solution, margin: float, plane: Plane) -> Losses:
    """The least loss in the plane, by Newton's method with none of the repairs of `solve`."""
    problem = _loosened(problem)
    if problem.penalty.depends_on_design:
        return _PenalisedRefit(problem, best, margin, plane).losses()
    control = replace(problem.control, max_iter=_MOST_STEPS, loss_only=True)

    def loss(value: float) -> float | None:
        if not problem.family.is_convex or len(best.gamma) > _MOST_COLUMNS:
            return None
        objective = Restricted(problem.objective(best.rows), plane.origin(value), plane.free)
        identity = Cholesky(np.eye(len(plane.start))) if control.hessian_cost else None
        newton = minimize(objective, plane.start, control, identity)
        is_valid = problem.family.allows_range(newton.point.eta_range)
        if not (is_valid and is_ruled_out(problem, newton)):
            return None
        plane.start = newton.point.beta
        return newton.point.loss

    return [loss]


def solve_holding(
    problem: Problem, best: Solution, margin: float, held: Floats, free: Ints, start: Floats | None
) -> float:
    """The loss of a whole new fit of the `free` coefficients, with the others' values in `held`."""
    problem, parameters = _loosened(problem), problem.parameters
    for together in (parameters.thresholds, *parameters.positions.T[parameters.nonparallel]):
        for column in np.setdiff1d(together, free)[:1].tolist():
            # The null model's other thresholds must go along with it, to stay in order.
            assert problem.null.coefficients is not None
            null = problem.null.coefficients.copy()
            null[together] += held[column] - null[column]
            null[column] = 0
            problem.null = replace(problem.null, coefficients=null)
    if held.any():
        problem.rows = problem.rows.apply(partial(shifted, problem.likelihood, held))
    refit = solve(problem, start, free)
    _warn_if_better(best, margin, refit.newton.point.loss, refit.beta + held)
    return refit.newton.point.loss


def shifted(likelihood: Likelihood, beta: Floats, batch: Batch) -> Batch:
    """The rows with Xβ added to the offset, which is how coefficients are held fixed."""
    return replace(batch, offset=likelihood.predictors(batch).dot(beta) + batch.row_offsets)


def _loosened(problem: Problem) -> Problem:
    """The problem with a looser tolerance, as the loss's error is the square of the error in β."""
    control = problem.control
    tolerance = max(control.tolerance, min(1e-4 * control.noise, 1e6 * control.tolerance))
    return replace(
        problem, control=replace(control, tolerance=tolerance, max_iter=control.max_iter + 200)
    )


def _warn_if_better(best: Solution, margin: float, loss: float, beta: Floats) -> None:
    """A refit that beats the fit by over `margin` has met an optimum that the fit missed."""
    if loss < best.newton.point.loss - margin:
        warn(
            "The likelihood has a higher peak than this estimate, so its tests and intervals are "
            f"not reliable. Refit with start={beta.tolist()}."
        )


def _is_at_minimum(newton: NewtonResult) -> bool:
    """Whether it converged, or stalled just short on the rounding error of a near-singular X′WX."""
    return newton.converged or (newton.is_stuck and newton.decrements[-1] < _ROUNDING_DECREMENT)


class _PenalisedRefit:
    """A refit under the whole model's penalty, which can give the loss several minima."""

    def __init__(self, problem: Problem, best: Solution, margin: float, plane: Plane) -> None:
        self.problem, self.best, self.plane = problem, best, plane
        self.control = replace(self.problem.control, tolerance=_PENALISED_TOLERANCE)
        self.margin, self.search = margin, problem.penalty.search(best.rows)
        self.minima: list[Floats] = []

    def losses(self) -> Losses:
        """The nearest minimum as a function of the value and, on few rows, the lowest."""
        return [partial(self._loss, hard) for hard in ((False, True) if self.search else (False,))]

    def _on_large_data(self, objective: Restricted) -> NewtonResult:
        """A descent that needs few passes for the penalty, which are the costly ones."""
        move, start = objective.origin - self.best.gamma, self.plane.start
        distance = float(move @ np.linalg.solve(self.best.inverse_hessian, move))  # about χ²
        tolerance, identity = _PENALISED_SHARE * distance, Cholesky(np.eye(len(start)))
        control = replace(
            self.control,
            tolerance=max(tolerance, _PENALISED_TOLERANCE),
            hessian_cost=3,
            loss_only=True,
        )
        return minimize(objective, start, control, identity)

    def _loss(self, looks_further: bool, value: float) -> float:
        plane, control, start = self.plane, self.control, self.plane.start
        whole = self.problem.objective(self.best.rows)
        objective = Restricted(whole, plane.origin(value), plane.free)
        if self.search:
            starts = [start, *self.minima[-_REMEMBERED_MINIMA:]]
            ends, losses = self.search.descend_from_each(
                starts, objective, control, control.tolerance
            )
            start = ends[losses.argmin()]
        if self.best.rows.sample is None:
            newton = nearest = minimize(objective, start, control)
        else:
            newton = nearest = self._on_large_data(objective)
        if not _is_at_minimum(newton):  # try again from the smallest coefficients that are allowed
            smallest = np.linalg.lstsq(plane.free, -objective.origin, None)[0]
            newton = minimize(objective, smallest, control)
        if self.search and looks_further and newton.converged:
            newton = self.search.lowest(newton, objective, control)
            if newton is not nearest:
                self.minima.append(newton.point.beta)
        if not _is_at_minimum(newton):
            name = self.problem.penalty.label
            raise ConvergenceError(
                f"A constrained {name} fit did not converge. Simplify the model."
            )
        beta = self.best.rows.basis.expand(objective.origin + plane.free @ newton.point.beta)
        _warn_if_better(self.best, self.margin, newton.point.loss, beta)
        plane.start = newton.point.beta
        return newton.point.loss - newton.decrements[-1] / 2
