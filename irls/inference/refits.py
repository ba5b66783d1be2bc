"""The least loss with some coefficients held fixed, on which likelihood-ratio inference rests."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Ints
from irls.errors import IrlsError
from irls.fitting.solve import solve
from irls.inference.fit import Fit
from irls.inference.nearby import FirthRefit, OrdinaryRefit, loosened, warn_if_better
from irls.model.record import Record
from irls.sources.batch import Batch


def require_likelihood(record: Record, what: str, instead: str) -> None:
    """Refuse likelihood-based inference for a fit whose likelihood is not to be used."""
    require_unbiased(record, what)
    if record.method.is_robust:
        raise IrlsError(
            f"{what} rests on the likelihood, which robust or clustered errors do not trust. "
            f"Use {instead}, or refit with cov_type='nonrobust' and without cluster."
        )


def require_unbiased(record: Record, what: str) -> None:
    if record.method.ridge:
        firth = "; for separated data, firth=True has valid tests" * record.family.takes_firth
        raise IrlsError(
            f"{what} is not valid for a ridge fit, whose estimates are biased on purpose. "
            f"Refit without ridge={firth}."
        )


def loss_without(fit: Fit, columns: Ints) -> tuple[float, int]:
    """The least loss with these coefficients at zero, and how many parameters then remain."""
    n_parameters = fit.solution.n_parameters
    if not len(columns):
        return fit.solution.path.point.loss, n_parameters
    if fit.problem.firth:
        held = fit.record.estimate.estimable_within(columns)
        if not held.shape[1]:
            return fit.solution.path.point.loss, n_parameters
        return FirthRefit(fit, held).losses()[-1](0), n_parameters - held.shape[1]
    if (nearby := OrdinaryRefit.of(fit, columns)) and (loss := nearby.loss(0)) is not None:
        return loss, n_parameters - len(columns)
    kept = np.delete(fit.problem.rows.basis.columns, columns)
    solution = solve(loosened(fit.problem), columns=kept)
    warn_if_better(fit, solution.path.point.loss, solution.beta)
    return solution.path.point.loss, solution.n_parameters


def profile_losses(fit: Fit, column: int) -> list[Callable[[float], float]]:
    """The least loss as a function of one coefficient. A second function searches harder."""
    if fit.problem.firth:
        return FirthRefit(fit, fit.problem.rows.basis.picking(column)[:, None]).losses()
    nearby = OrdinaryRefit.of(fit, np.array([column]))

    def loss(value: float) -> float:
        least = None if nearby is None else nearby.loss(value)
        return _loss_with_repairs(fit, column, value) if least is None else least

    return [loss]


def _loss_with_repairs(fit: Fit, column: int, value: float) -> float:
    """A whole new fit of the other columns, with this one's part of η in the offset."""
    problem, solution, estimate = loosened(fit.problem), fit.solution, fit.record.estimate
    unit = problem.rows.basis.picking(column)
    rows, start = problem.rows, None
    columns = np.delete(rows.basis.columns, estimate.aliased)
    if estimate.finite[column]:
        # The other coefficients can still take the separated rows to their limit.
        rows, columns = solution.rows.along(rows.basis), estimate.basis.columns
        problem.totals = replace(problem.totals, tallies=[])
        drift = estimate.basis.expand(solution.inverse_hessian @ estimate.basis.picking(column))
        start = solution.beta + drift / drift[column] * (value - solution.beta[column])
    problem.rows = rows.apply(partial(Batch.shifted, beta=value * unit))
    refit = solve(problem, start, columns[columns != column])
    warn_if_better(fit, refit.path.point.loss, refit.beta + value * unit)
    return refit.path.point.loss
