"""Refits with some coefficients held fixed, and the profile-likelihood intervals they give."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, IrlsError, warn
from irls.fitting.newton import minimize
from irls.fitting.problem import Problem
from irls.fitting.solve import solve
from irls.inference.distributions import critical_value
from irls.inference.fit import Fit
from irls.model.record import Record
from irls.objectives.restricted import Restricted
from irls.sources.batch import Batch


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


def _for_loss_only(problem: Problem) -> Problem:
    """The loss converges with the square of the error in β, so it needs fewer steps."""
    control = problem.control
    tolerance = max(control.tolerance, min(1e-4 * control.noise, 1e6 * control.tolerance))
    return replace(
        problem, control=replace(control, tolerance=tolerance, max_iter=control.max_iter + 200)
    )


def loss_without(fit: Fit, columns: Ints) -> tuple[float, int]:
    """The least loss with these coefficients at zero, and how many parameters then remain."""
    if not len(columns):
        return fit.solution.path.point.loss, fit.solution.n_parameters
    if fit.problem.firth:
        held = np.intersect1d(columns, fit.solution.rows.basis.columns)
        return _penalised_loss(fit, held, 0.0), fit.solution.n_parameters - len(held)
    kept = np.delete(fit.problem.rows.basis.columns, columns)
    solution = solve(_for_loss_only(fit.problem), columns=kept)
    return solution.path.point.loss, solution.n_parameters


def _penalised_loss(fit: Fit, columns: Ints, value: float) -> float:
    """Firth's loss, under the whole model's penalty, with these coefficients at `value`."""
    solution, basis = fit.solution, fit.solution.rows.basis
    # In coordinates whitened by the covariance, the nearest point that meets the constraints is
    # the optimum of the quadratic approximation.
    root = np.linalg.cholesky(solution.inverse_hessian)
    constraints = basis.expand(root)[columns]
    q, r = np.linalg.qr(constraints.T, mode="complete")
    gap = scipy.linalg.solve_triangular(
        r[: len(columns)], value - solution.beta[columns], trans="T"
    )
    origin = solution.gamma + root @ (q[:, : len(columns)] @ gap)
    free = root @ q[:, len(columns) :]
    objective = Restricted(fit.problem.objective(solution.rows), origin, free)
    # The penalised loss need not be convex, so start near the fit and also near β = 0.
    plain = np.zeros(basis.n_columns)
    plain[columns] = value
    starts = [
        np.zeros(free.shape[1]),
        np.linalg.lstsq(free, basis.locate(plain) - origin, rcond=None)[0],
    ]
    control, losses = _for_loss_only(fit.problem).control, []
    for start in starts:
        if (path := minimize(objective, start, control)).converged:
            losses.append(path.point.loss)
            if fit.problem.rows.n_rows > 1000:
                break
    if not losses:
        raise ConvergenceError("A constrained Firth fit did not converge. Simplify the model.")
    return min(losses)


def _profile(fit: Fit, column: int) -> Callable[[float], float]:
    """The least loss as a function of one coefficient."""
    if fit.problem.firth:
        return partial(_penalised_loss, fit, np.array([column]))
    problem, solution, estimate = _for_loss_only(fit.problem), fit.solution, fit.record.estimate
    unit = np.eye(1, estimate.basis.n_columns, column)[0]
    columns, drift = np.delete(problem.rows.basis.columns, estimate.aliased), None
    if estimate.finite[column]:
        # The other coefficients can still take the separated rows to their limit.
        problem = replace(problem, rows=solution.rows.along(problem.rows.basis))
        problem.totals = replace(problem.totals, tallies=[])
        columns = estimate.basis.columns
        drift = estimate.basis.expand(solution.inverse_hessian @ estimate.basis.contract(unit))

    def loss(value: float) -> float:
        start = None
        if drift is not None:
            start = solution.beta + drift / drift[column] * (value - solution.beta[column])
        held = replace(problem, rows=problem.rows.apply(partial(Batch.shifted, beta=value * unit)))
        return solve(held, start, columns[columns != column]).path.point.loss

    return loss


def profile_intervals(fit: Fit, alpha: float) -> Floats:
    """For each coefficient, the values that a likelihood-ratio test does not reject."""
    record, best = fit.record, fit.solution.path.point.loss
    require_likelihood(record, "A profile interval", "method='wald'")
    reach = critical_value(alpha, record.df_inference)
    values, errors = record.estimate.coefficients(), record.estimate.standard_errors()
    bounds = np.full((len(values), 2), np.nan)
    for column in np.delete(np.arange(len(values)), record.estimate.aliased):
        profile, value = _profile(fit, int(column)), values[column]

        def excess(at: float, profile: Callable[[float], float] = profile) -> float:
            """The root of the likelihood ratio, which is nearly linear, less its critical value."""
            return math.sqrt(max(2 * (profile(at) - best), 0) / record.statistics.scale) - reach

        if np.isfinite(value):
            step = reach * errors[column]
            bounds[column] = _root(excess, value, -step), _root(excess, value, step)
        else:
            bounds[column] = _open_interval(fit, int(column), value, excess)
        if np.isnan(bounds[column]).any():
            warn(
                f"A profile bound of {record.spec.column_names[column]} is NaN: no fit exists that "
                "far out, or none was found, so the interval may be open there. "
                "Use method='wald', or another link."
            )
    return bounds


def _open_interval(
    fit: Fit, column: int, limit: float, excess: Callable[[float], float]
) -> tuple[float, float]:
    if math.isnan(limit):  # every value is compatible with the limit
        return -math.inf, math.inf
    assert fit.solution.rank is not None
    inward = math.copysign(min(1, 1 / fit.solution.rank.sizes[column]), limit)
    bound = _root(excess, 0, -inward) if excess(0) < 0 else _root(lambda v: -excess(v), 0, inward)
    return (bound, limit) if limit > 0 else (limit, bound)


def _root(function: Callable[[float], float], origin: float, step: float) -> float:
    """Where a function that is negative at `origin` first turns positive, going by `step`."""
    along = cache(lambda distance: function(origin + distance * step))
    near, far, failures = 0.0, 1.0, 0
    while far < 1e12:
        try:
            if along(far) >= 0:
                distance = scipy.optimize.brentq(along, near, far, xtol=1e-9, rtol=1e-9)
                return origin + step * float(distance)
            near, far = far, far * (1.25 if far <= 1 else 2)
        except IrlsError:  # too far out for the link, or for the solver
            far, failures = (near + far) / 2, failures + 1
            if failures > 12:
                return math.nan
    return math.copysign(math.inf, step)
