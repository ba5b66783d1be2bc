"""The least loss with some coefficients held fixed, on which likelihood-ratio inference rests."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, IrlsError
from irls.fitting.newton import minimize
from irls.fitting.optima import Optima
from irls.fitting.problem import Problem
from irls.fitting.separation import is_ruled_out
from irls.fitting.solve import solve
from irls.inference.fit import Fit
from irls.matrix.cholesky import Cholesky
from irls.model.record import Record
from irls.objectives.restricted import Restricted
from irls.sources.batch import Batch

_MOST_COLUMNS_NEARBY = 400  # beyond this, changing coordinates costs more than it saves
_MOST_STEPS_NEARBY = 20
_PENALISED_TOLERANCE = 1e-10


def require_likelihood(record: Record, what: str, instead: str) -> None:
    """Refuse likelihood-based inference for a fit whose likelihood is not to be used."""
    require_unbiased(record, what)
    if record.method.is_robust:
        raise IrlsError(
            f"{what} rests on the likelihood, which robust or clustered errors do not trust. "
            f"Use {instead}, or refit without cov_type and cluster."
        )


def require_unbiased(record: Record, what: str) -> None:
    if record.method.ridge:
        raise IrlsError(
            f"{what} is not valid for a ridge fit, whose estimates are biased on purpose. "
            "Refit without ridge=; for separated data, firth=True has valid tests."
        )


def loss_without(fit: Fit, columns: Ints) -> tuple[float, int]:
    """The least loss with these coefficients at zero, and how many parameters then remain."""
    n_parameters = fit.solution.n_parameters
    if not len(columns):
        return fit.solution.path.point.loss, n_parameters
    if fit.problem.firth:
        held = np.intersect1d(columns, fit.solution.rows.basis.columns)
        thorough = Optima.are_searched(fit.solution.rows)
        return _Nearby(fit, held).penalised_loss(0, thorough), n_parameters - len(held)
    if (nearby := _Nearby.if_ordinary(fit, columns)) and (loss := nearby.loss(0)) is not None:
        return loss, n_parameters - len(columns)
    kept = np.delete(fit.problem.rows.basis.columns, columns)
    solution = solve(_loosened(fit.problem), columns=kept)
    return solution.path.point.loss, solution.n_parameters


def profile_losses(fit: Fit, column: int) -> list[Callable[[float], float]]:
    """The least loss as a function of one coefficient. A second function searches harder."""
    if fit.problem.firth:
        penalised = _Nearby(fit, np.array([column])).penalised_loss
        efforts = (False, True) if Optima.are_searched(fit.solution.rows) else (False,)
        return [partial(penalised, thorough=thorough) for thorough in efforts]
    nearby = _Nearby.if_ordinary(fit, np.array([column]))

    def loss(value: float) -> float:
        least = None if nearby is None else nearby.loss(value)
        return _loss_with_repairs(fit, column, value) if least is None else least

    return [loss]


def _loss_with_repairs(fit: Fit, column: int, value: float) -> float:
    """A whole new fit of the other columns, with this one's part of η in the offset."""
    problem, solution, estimate = _loosened(fit.problem), fit.solution, fit.record.estimate
    unit = np.eye(1, estimate.basis.n_columns, column)[0]
    rows, start = problem.rows, None
    columns = np.delete(rows.basis.columns, estimate.aliased)
    if estimate.finite[column]:
        # The other coefficients can still take the separated rows to their limit.
        rows, columns = solution.rows.along(rows.basis), estimate.basis.columns
        problem.totals = replace(problem.totals, tallies=[])
        drift = estimate.basis.expand(solution.inverse_hessian @ estimate.basis.picking(column))
        start = solution.beta + drift / drift[column] * (value - solution.beta[column])
    problem.rows = rows.apply(partial(Batch.shifted, beta=value * unit))
    return solve(problem, start, columns[columns != column]).path.point.loss


def _loosened(problem: Problem) -> Problem:
    """The loss converges with the square of the error in β, so it needs fewer steps."""
    control = problem.control
    tolerance = max(control.tolerance, min(1e-4 * control.noise, 1e6 * control.tolerance))
    return replace(
        problem, control=replace(control, tolerance=tolerance, max_iter=control.max_iter + 200)
    )


class _Nearby:
    """Refits that start from the fit's quadratic approximation.

    In coordinates whitened by the covariance, its Hessian is the identity, and its optimum is the
    nearest point that meets the constraints.
    """

    def __init__(self, fit: Fit, columns: Ints) -> None:
        self.problem, self.solution, self.columns = _loosened(fit.problem), fit.solution, columns
        root, count = np.linalg.cholesky(fit.solution.inverse_hessian), len(columns)
        q, r = np.linalg.qr(fit.solution.rows.basis.expand(root)[columns].T, mode="complete")
        self.drift = root @ scipy.linalg.solve_triangular(r[:count], q[:, :count].T).T
        self.free = root @ q[:, count:]
        self.start: Floats = np.zeros(self.free.shape[1])

    @classmethod
    def if_ordinary(cls, fit: Fit, columns: Ints) -> "_Nearby | None":
        """Only if the fit has one finite optimum is the same sure to be true of the refit."""
        estimate, family = fit.record.estimate, fit.problem.family
        if (
            estimate.is_ordinary
            and family.is_convex
            and len(estimate.basis) <= _MOST_COLUMNS_NEARBY
        ):
            with contextlib.suppress(np.linalg.LinAlgError):
                return cls(fit, columns)
        return None

    @cached_property
    def optima(self) -> Optima:
        return Optima.of(self.solution.rows)

    def objective(self, value: float) -> Restricted:
        origin = self.solution.gamma + self.drift @ (value - self.solution.beta[self.columns])
        return Restricted(self.problem.objective(self.solution.rows), origin, self.free)

    def loss(self, value: float) -> float | None:
        """The least loss, or None unless Newton's method can vouch for it."""
        problem = self.problem
        control = replace(problem.control, max_iter=_MOST_STEPS_NEARBY, loss_only=True)
        identity = Cholesky(np.eye(len(self.start))) if control.hessian_cost else None
        path = minimize(self.objective(value), self.start, control, identity)
        if not (is_ruled_out(problem, path) and problem.family.allows_range(path.point.eta_range)):
            return None
        self.start = path.point.beta  # the next value is likely to be close
        return path.point.loss

    def penalised_loss(self, value: float, thorough: bool) -> float:
        """Firth's least loss, under the whole model's penalty.

        It can have several minima, and only a `thorough` search goes on from the first.
        """
        objective, basis = self.objective(value), self.solution.rows.basis
        control = replace(self.problem.control, tolerance=_PENALISED_TOLERANCE)
        path = minimize(objective, self.start, control)
        if not path.converged:
            plain = np.zeros(basis.n_columns)
            plain[self.columns] = value
            near_zero = np.linalg.lstsq(self.free, basis.locate(plain) - objective.origin, None)[0]
            path = minimize(objective, near_zero, control)
        if not path.converged:
            raise ConvergenceError("A constrained Firth fit did not converge. Simplify the model.")
        if thorough:
            path = self.optima.lowest(path, objective, control)
        self.start = path.point.beta
        return path.point.loss - path.decrements[-1] / 2
