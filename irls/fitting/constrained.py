"""The least loss with some coefficients held fixed, on which likelihood-ratio inference rests.

A refit starts from the fit's quadratic approximation where it can, and so takes few steps.
Otherwise it is a whole new fit, with all the repairs of `solve`.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, warn
from irls.fitting.problem import Problem
from irls.fitting.rank import constraints_removing
from irls.fitting.separation import is_ruled_out
from irls.fitting.solve import Solution, solve
from irls.matrix.cholesky import Cholesky
from irls.models.model import Model
from irls.optimize.newton import NewtonResult, minimize
from irls.optimize.restricted import Restricted
from irls.optimize.tilted import Tilted
from irls.sources.batch import Batch

_MOST_COLUMNS = 400  # beyond this, changing coordinates costs more than it saves
_MOST_STEPS = 20
_PENALISED_TOLERANCE = 1e-10
_PENALISED_SHARE = 1e-7  # of χ². Half the last decrement is taken off, so far less error is left.
_FAR = 10  # the χ² from which a refit first follows the penalty's tangent
_REMEMBERED_MINIMA = 4
_ROUNDING_DECREMENT = 5e-3


def loss_without(
    problem: Problem, best: Solution, margin: float, columns: Ints
) -> tuple[float, int]:
    """The least loss with these coefficients at zero, and how many parameters that removes."""
    if not len(columns):
        return best.newton.point.loss, 0
    if problem.penalty.depends_on_design:
        held = constraints_removing(columns, len(problem.rows.basis), best.collinearity)
        if not held.shape[1]:
            return best.newton.point.loss, 0
        return _PenalisedRefit(problem, best, margin, held).losses()[-1](0), held.shape[1]
    is_whole = len(best.gamma) == len(problem.rows.basis)  # no column left out could stand in
    quick = _OrdinaryRefit.of(problem, best, columns) if is_whole else None
    if quick and (loss := quick.loss(0)) is not None:
        return loss, len(columns)
    refit = solve(_loosened(problem), columns=np.delete(problem.rows.basis.columns, columns))
    _warn_if_better(best, margin, refit.newton.point.loss, refit.beta)
    return refit.newton.point.loss, best.n_parameters - refit.n_parameters


def profile_losses(
    problem: Problem, best: Solution, margin: float, column: int
) -> list[Callable[[float], float]]:
    """Functions from one coefficient's value to the least loss. A second one searches harder."""
    if problem.penalty.depends_on_design:
        held = problem.rows.basis.picking(column)[:, None]
        return _PenalisedRefit(problem, best, margin, held).losses()
    quick = _OrdinaryRefit.of(problem, best, np.array([column]))

    def loss(value: float) -> float:
        least = None if quick is None else quick.loss(value)
        return _loss_with_repairs(problem, best, margin, column, value) if least is None else least

    return [loss]


def _loss_with_repairs(
    problem: Problem, best: Solution, margin: float, column: int, value: float
) -> float:
    """A whole new fit of the other columns, with this one's part of η in the offset."""
    problem, basis = _loosened(problem), best.rows.basis
    unit = problem.rows.basis.picking(column)
    rows, start = problem.rows, None
    columns = np.delete(rows.basis.columns, best.aliased)
    if best.limit is None or column not in best.limit.columns:
        # The other coefficients can still take the separated rows to their limit.
        rows, columns = best.rows.along(rows.basis), basis.columns
        problem.totals = replace(problem.totals, tallies=[])
        drift = basis.expand(best.inverse_hessian @ basis.picking(column))
        start = best.beta + drift / drift[column] * (value - best.beta[column])
        start[column] = 0
    if column in (thresholds := problem.parameters.thresholds):
        # The null model's others must go along with it, to stay in order.
        assert problem.null.coefficients is not None
        null = problem.null.coefficients.copy()
        null[thresholds] += value - null[column]
        problem.null = replace(problem.null, coefficients=null - value * unit)
    problem.rows = rows.apply(partial(shifted, problem.model, value * unit))
    refit = solve(problem, start, columns[columns != column])
    _warn_if_better(best, margin, refit.newton.point.loss, refit.beta + value * unit)
    return refit.newton.point.loss


def shifted(model: Model, beta: Floats, batch: Batch) -> Batch:
    """The rows with Xβ added to the offset, which is how coefficients are held fixed."""
    return replace(batch, offset=model.predictors(batch).dot(beta) + batch.row_offsets)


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


class _Refit:
    """The fit with Rβ held at a value, where `constraints` is R′, of shape (columns, equations).

    In coordinates whitened by the covariance, the Hessian is near the identity, and the optimum
    near the closest point that meets the constraints. `drift`, V·R′(RVR′)⁻¹, leads to that point,
    and the columns of `free` span the moves that keep Rβ. Each refit starts where the last ended.
    """

    def __init__(self, problem: Problem, best: Solution, constraints: Floats) -> None:
        self.problem, self.best = _loosened(problem), best
        self.constraints = best.rows.basis.contract(constraints)
        root, count = np.linalg.cholesky(best.inverse_hessian), constraints.shape[1]
        q, r = np.linalg.qr(root.T @ self.constraints, mode="complete")
        self.drift = root @ scipy.linalg.solve_triangular(r[:count], q[:, :count].T).T
        self.free = root @ q[:, count:]
        self.start: Floats = np.zeros(self.free.shape[1])

    def objective(self, value: float) -> Restricted:
        origin = self.best.gamma + self.drift @ (value - self.best.gamma @ self.constraints)
        return Restricted(self.problem.objective(self.best.rows), origin, self.free)


class _OrdinaryRefit(_Refit):
    """A few Newton steps from the quadratic approximation, with none of the repairs of `solve`."""

    @classmethod
    def of(cls, problem: Problem, best: Solution, columns: Ints) -> "_OrdinaryRefit | None":
        """The refit, or None unless the loss is convex and these coefficients are finite."""
        basis = best.rows.basis
        is_finite = best.limit is None or not np.isin(columns, best.limit.columns).any()
        if is_finite and problem.family.is_convex and len(basis) <= _MOST_COLUMNS:
            with contextlib.suppress(np.linalg.LinAlgError):
                return cls(problem, best, np.eye(basis.n_columns)[:, columns])
        return None

    def loss(self, value: float) -> float | None:
        """The least loss, or None unless convergence rules out separation and η is valid."""
        problem = self.problem
        control = replace(problem.control, max_iter=_MOST_STEPS, loss_only=True)
        identity = Cholesky(np.eye(len(self.start))) if control.hessian_cost else None
        newton = minimize(self.objective(value), self.start, control, identity)
        if not (
            is_ruled_out(problem, newton) and problem.family.allows_range(newton.point.eta_range)
        ):
            return None
        self.start = newton.point.beta
        return newton.point.loss


def _is_at_minimum(newton: NewtonResult) -> bool:
    """Whether it converged, or stalled just short on the rounding error of a near-singular X′WX."""
    return newton.converged or (newton.is_stuck and newton.decrements[-1] < _ROUNDING_DECREMENT)


class _PenalisedRefit(_Refit):
    """A refit under the whole model's penalty, which can give the loss several minima."""

    def __init__(self, problem: Problem, best: Solution, margin: float, held: Floats) -> None:
        super().__init__(problem, best, held)
        self.control = replace(self.problem.control, tolerance=_PENALISED_TOLERANCE)
        self.margin, self.search = margin, problem.penalty.search(best.rows)
        self.minima: list[Floats] = []

    def losses(self) -> list[Callable[[float], float]]:
        """The nearest minimum as a function of the value and, on few rows, the lowest."""
        return [partial(self._loss, hard) for hard in ((False, True) if self.search else (False,))]

    def _on_large_data(self, objective: Restricted) -> NewtonResult:
        """A descent that needs few passes for the penalty, which are the costly ones.

        The penalty hardly bends, so far from the optimum its tangent there leads most of the way.
        """
        move, start = objective.origin - self.best.gamma, self.start
        distance = float(move @ np.linalg.solve(self.best.inverse_hessian, move))  # about χ²
        tolerance, identity = _PENALISED_SHARE * distance, Cholesky(np.eye(len(start)))
        control = replace(
            self.control,
            tolerance=max(tolerance, _PENALISED_TOLERANCE),
            hessian_cost=3,
            loss_only=True,
        )
        if distance > _FAR:
            likelihood = self.problem.model.likelihood(self.best.rows)
            tangent = Tilted(likelihood, -likelihood.at(self.best.gamma, False).gradient)
            brief = replace(control, tolerance=tolerance / 10, max_iter=_MOST_STEPS)
            rough = minimize(replace(objective, objective=tangent), start, brief, identity)
            start = rough.point.beta if rough.converged else start
        return minimize(objective, start, control, identity)

    def _loss(self, looks_further: bool, value: float) -> float:
        objective, control, start = self.objective(value), self.control, self.start
        if self.search:
            starts = [start, *self.minima[-_REMEMBERED_MINIMA:]]
            ends, losses = self.search.scout(starts, objective, control, control.tolerance)
            start = ends[losses.argmin()]
        if self.best.rows.sample is None:
            newton = nearest = minimize(objective, start, control)
        else:
            newton = nearest = self._on_large_data(objective)
        if not _is_at_minimum(newton):  # try again from the smallest coefficients that are allowed
            smallest = np.linalg.lstsq(self.free, -objective.origin, None)[0]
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
        beta = self.best.rows.basis.expand(objective.origin + self.free @ newton.point.beta)
        _warn_if_better(self.best, self.margin, newton.point.loss, beta)
        self.start = newton.point.beta
        return newton.point.loss - newton.decrements[-1] / 2
