"""Refits that start from the fit's quadratic approximation, and so take few steps."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, warn
from irls.fitting.newton import Path, minimize
from irls.fitting.optima import Optima, are_searched
from irls.fitting.problem import Problem
from irls.fitting.separation import is_ruled_out
from irls.inference.fit import Fit
from irls.matrix.cholesky import Cholesky
from irls.objectives.restricted import Restricted

_MOST_COLUMNS = 400  # beyond this, changing coordinates costs more than it saves
_MOST_STEPS = 20
_PENALISED_TOLERANCE = 1e-10
_REMEMBERED_MINIMA = 4
_ROUNDING_DECREMENT = 5e-3


def loosened(problem: Problem) -> Problem:
    """The loss converges with the square of the error in β, so it needs fewer steps."""
    control = problem.control
    tolerance = max(control.tolerance, min(1e-4 * control.noise, 1e6 * control.tolerance))
    return replace(
        problem, control=replace(control, tolerance=tolerance, max_iter=control.max_iter + 200)
    )


def warn_if_better(fit: Fit, loss: float, beta: Floats) -> None:
    """A refit that beats the fit has met an optimum that the fit's search missed."""
    margin = 1e-4 * fit.record.statistics.scale + fit.problem.control.noise
    if loss < fit.solution.path.point.loss - margin:
        warn(
            "The likelihood has a higher peak than this estimate, so its tests and intervals are "
            f"not reliable. Refit with start={beta.tolist()}."
        )


class _Refit:
    """The fit with Rβ held at a value, where `constraints` is R′, of shape (columns, equations).

    In coordinates whitened by the covariance, the Hessian is near the identity, and the optimum
    near the closest point that meets the constraints. Each refit starts where the last ended.
    """

    def __init__(self, fit: Fit, constraints: Floats) -> None:
        self.problem, self.solution = loosened(fit.problem), fit.solution
        self.constraints = fit.solution.rows.basis.contract(constraints)
        root, count = np.linalg.cholesky(fit.solution.inverse_hessian), constraints.shape[1]
        q, r = np.linalg.qr(root.T @ self.constraints, mode="complete")
        self.drift = root @ scipy.linalg.solve_triangular(r[:count], q[:, :count].T).T
        self.free = root @ q[:, count:]
        self.start: Floats = np.zeros(self.free.shape[1])

    def objective(self, value: float) -> Restricted:
        origin = self.solution.gamma + self.drift @ (value - self.solution.gamma @ self.constraints)
        return Restricted(self.problem.objective(self.solution.rows), origin, self.free)


class OrdinaryRefit(_Refit):
    @classmethod
    def of(cls, fit: Fit, columns: Ints) -> "OrdinaryRefit | None":
        """None unless the fit has one optimum that needed no repairs, for then so has the refit."""
        basis = fit.solution.rows.basis
        is_plain = basis.is_identity and fit.solution.limit is None and fit.problem.family.is_convex
        if is_plain and len(basis) <= _MOST_COLUMNS:
            with contextlib.suppress(np.linalg.LinAlgError):
                return cls(fit, np.eye(len(basis))[:, columns])
        return None

    def loss(self, value: float) -> float | None:
        """The least loss, or None unless Newton's method can vouch for it."""
        problem = self.problem
        control = replace(problem.control, max_iter=_MOST_STEPS, loss_only=True)
        identity = Cholesky(np.eye(len(self.start))) if control.hessian_cost else None
        path = minimize(self.objective(value), self.start, control, identity)
        if not (is_ruled_out(problem, path) and problem.family.allows_range(path.point.eta_range)):
            return None
        self.start = path.point.beta
        return path.point.loss


def _is_settled(path: Path) -> bool:
    """Far from the fit, X′WX is all but singular, and its rounding error can end a descent."""
    return path.converged or (path.is_stuck and path.decrements[-1] < _ROUNDING_DECREMENT)


class FirthRefit(_Refit):
    """Firth's loss, under the whole model's penalty. It can have several minima."""

    def __init__(self, fit: Fit, constraints: Floats) -> None:
        super().__init__(fit, constraints)
        self.control = replace(self.problem.control, tolerance=_PENALISED_TOLERANCE)
        self.fit = fit
        self.minima: list[Floats] = []

    def losses(self) -> list[Callable[[float], float]]:
        """The nearest minimum as a function of the value and, on few rows, the lowest."""
        efforts = (False, True) if are_searched(self.solution.rows) else (False,)
        return [partial(self._loss, search) for search in efforts]

    @cached_property
    def _optima(self) -> Optima:
        return Optima.of(self.solution.rows)

    def _loss(self, search: bool, value: float) -> float:
        objective, control = self.objective(value), self.control
        start = self.start
        if are_searched(self.solution.rows):
            starts = [start, *self.minima[-_REMEMBERED_MINIMA:]]
            ends, losses = self._optima.scout(starts, objective, control, control.tolerance)
            start = ends[losses.argmin()]
        path = nearest = minimize(objective, start, control)
        if not _is_settled(path):
            path = minimize(objective, self._near_zero(objective), control)
        if search and path.converged:
            path = self._optima.lowest(path, objective, control)
            if path is not nearest:
                self.minima.append(path.point.beta)
        if not _is_settled(path):
            raise ConvergenceError("A constrained Firth fit did not converge. Simplify the model.")
        gamma = objective.origin + objective.free @ path.point.beta
        warn_if_better(self.fit, path.point.loss, self.solution.rows.basis.expand(gamma))
        self.start = path.point.beta
        return path.point.loss - path.decrements[-1] / 2

    def _near_zero(self, objective: Restricted) -> Floats:
        """The smallest coefficients that meet the constraints."""
        return np.asarray(np.linalg.lstsq(self.free, -objective.origin, None)[0])
