"""What the fit gives for each of its own rows: fitted values, residuals and influence."""

from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.inference.covariance import inverse_information
from irls.inference.fit import Fit
from irls.model.prediction import Output
from irls.model.record import Record
from irls.sources.batch import Batch

INFLUENCE_COLUMNS = ("leverage", "cooks_distance", "std_resid_deviance", "std_resid_pearson")
MAX_DFBETAS_VALUES = 500_000_000


def fitted_eta(record: Record, batch: Batch) -> Floats:
    """The fitted rows' linear predictor. A separated row goes to the side of its outcome."""
    estimate = record.estimate
    eta = batch.along(estimate.basis).eta(estimate.gamma)
    if estimate.limit is not None:
        rows = estimate.limit.reaches(batch.design)
        eta[rows] = record.family.side(batch.y[rows]) * np.inf
    return eta


def fitted(output: Output, record: Record, batch: Batch) -> Floats:
    return output(record, batch.design, fitted_eta(record, batch))


def residuals(kind: str, record: Record, batch: Batch) -> Floats:
    """Response, Pearson or deviance residuals; with frequency weights, those of one copy."""
    family, y, eta = record.family, batch.y, fitted_eta(record, batch)
    difference = y - family.link.mean(eta)
    if kind == "response":
        return difference
    loss, score, curvature = family.terms(eta, y, expected=True)
    if kind == "pearson":
        squares = np.where(score == 0, 0, score**2 / curvature)
    else:
        squares = 2 * (loss - family.saturated_loss(y)).clip(min=0)
    size = np.sqrt(batch.per_copy(batch.weighted(squares)))
    sign = -score if family.link.positive else score  # the difference may have rounded to zero
    return np.where(np.isinf(eta), 0, np.copysign(size, sign))


def _leverage(record: Record, inverse: Floats, batch: Batch) -> Floats:
    eta = fitted_eta(record, batch)
    weights = batch.per_copy(batch.weighted(record.family.terms(eta, batch.y, True).curvature))
    leverage = weights * batch.design.along(record.estimate.basis).quadratic(inverse)
    return np.where(np.isinf(eta), 0, np.where(leverage > 1 - 1e-12, 1, leverage))


def _influence(record: Record, inverse: Floats, batch: Batch) -> Floats:
    leverage = _leverage(record, inverse, batch)
    rest = np.where(leverage < 1, 1 - leverage, np.nan)
    spread = np.sqrt(record.statistics.scale * rest)
    deviance, pearson = (
        residuals(kind, record, batch) / spread for kind in ("deviance", "pearson")
    )
    cooks = pearson**2 * leverage / (rest * len(record.estimate.basis))
    return np.array([leverage, cooks, deviance, pearson])


def _unpenalised_inverse(fit: Fit, what: str) -> Floats:
    if fit.problem.is_penalised:
        raise IrlsError(
            f"{what} approximates leaving a row out of an unpenalised fit. "
            "Refit without firth= and ridge=."
        )
    return inverse_information(fit.problem, fit.solution)


def influence(fit: Fit) -> Any:
    inverse = _unpenalised_inverse(fit, "influence()")
    return fit.problem.rows.frame(partial(_influence, fit.record, inverse), INFLUENCE_COLUMNS)


def dfbetas(fit: Fit) -> Any:
    rows, names = fit.problem.rows, fit.record.spec.column_names
    if rows.partitions.in_memory and rows.n_rows * len(names) > MAX_DFBETAS_VALUES:
        raise IrlsError(
            f"dfbetas() would have {rows.n_rows * len(names):,} values, over the limit of "
            f"{MAX_DFBETAS_VALUES:,}. Use influence(), whose cooks_distance sums them up."
        )
    inverse = _unpenalised_inverse(fit, "dfbetas()")
    return rows.frame(partial(_dfbetas, fit.record, inverse), names)


def _dfbetas(record: Record, inverse: Floats, batch: Batch) -> Floats:
    """R's one-step formula, which uses deviance residuals and the leave-one-out spread."""
    estimate, sums = record.estimate, record.statistics
    eta, leverage = fitted_eta(record, batch), _leverage(record, inverse, batch)
    residual = residuals("deviance", record, batch)
    deleted = np.where(leverage < 1, residual / (1 - leverage), 0)
    df = sums.nobs - (estimate.limit.nobs if estimate.limit else 0) - len(estimate.basis) - 1
    spread = np.sqrt((record.deviance(sums.loss) - residual * deleted) / df)
    weights = batch.per_copy(batch.weighted(record.family.terms(eta, batch.y, True).curvature))
    pull = np.where(np.isinf(eta), 0, np.sqrt(weights)) * deleted / spread
    by_coefficient = estimate.basis.expand(inverse)
    errors = np.sqrt(estimate.basis.expand(by_coefficient.T).diagonal())
    changes = batch.design.along(estimate.basis).dot(by_coefficient.T).T
    return np.asarray(changes * pull / np.where(estimate.finite, errors, np.nan)[:, None])
