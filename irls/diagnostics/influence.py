"""How far each row pulls the fit, by R's one-step approximations to leaving it out."""

from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.diagnostics.residuals import Residuals
from irls.errors import IrlsError
from irls.fitting.fit import Fit
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch

COLUMNS = ("leverage", "cooks_distance", "std_resid_deviance", "std_resid_pearson")
MAX_DFBETAS_VALUES = 500_000_000


def influence(fitted: FittedModel, fit: Fit) -> Any:
    inverse = _unpenalised_inverse(fit, "influence()")
    return fit.rows.each(partial(_influence, fitted, inverse, _weight_unit(fit, fitted)), COLUMNS)


def dfbetas(fitted: FittedModel, fit: Fit) -> Any:
    rows, names = fit.rows, fitted.spec.column_names
    if rows.partitions.in_memory and rows.n_rows * len(names) > MAX_DFBETAS_VALUES:
        raise IrlsError(
            f"dfbetas() would have {rows.n_rows * len(names):,} values, over the limit of "
            f"{MAX_DFBETAS_VALUES:,}. Use influence(), whose cooks_distance sums them up."
        )
    inverse, estimate = _unpenalised_inverse(fit, "dfbetas()"), fitted.estimate
    by_coefficient = estimate.basis.expand(inverse).T
    errors = np.sqrt(estimate.basis.expand(by_coefficient).diagonal())
    errors *= np.sqrt(_weight_unit(fit, fitted))
    in_errors = by_coefficient / np.where(estimate.finite, errors, np.nan)
    return rows.each(partial(_dfbetas, fitted, inverse, in_errors), names)


def _unpenalised_inverse(fit: Fit, what: str) -> Floats:
    if fit.penalty.keeps_finite:
        fix = "without firth= and ridge="
        if fit.penalty.without_errors:
            fix = "by irls.logit or irls.glm"
        raise IrlsError(
            f"{what} approximates leaving a row out of an unpenalised fit. Refit {fix}."
        )
    return fit.inverse_information()


def _weight_unit(fit: Fit, fitted: FittedModel) -> float:
    """The mean sampling weight, by which they are divided, as in R's `svyglm`; otherwise 1."""
    column = fit.spec.inputs.weights
    if not (fitted.covariance.sampling_weights and column):
        return 1.0
    return fit.rows.sum_partitions(partial(_sum_of, column.key)) / fit.statistics.nobs


def _sum_of(column: str, batch: Batch) -> float:
    weights = batch.table.numbers(column)
    return float(weights.sum() if batch.freq_weights is None else weights @ batch.freq_weights)


def _leverage(residuals: Residuals, inverse: Floats) -> Floats:
    design = residuals.batch.design.along(residuals.fitted.estimate.basis)
    leverage = design.leverage(residuals.weighted(residuals.derivatives.curvature), inverse)
    leverage[leverage > 1 - 1e-12] = 1
    return leverage


def _influence(fitted: FittedModel, inverse: Floats, unit: float, batch: Batch) -> Floats:
    residuals = Residuals(fitted, batch)
    leverage = _leverage(residuals, inverse)
    rest = np.where(leverage < 1, 1 - leverage, np.nan)
    spread = np.sqrt(unit * fitted.statistics.scale * rest)
    deviance, pearson = residuals.deviance() / spread, residuals.pearson() / spread
    cooks = pearson**2 * leverage / (rest * len(fitted.estimate.basis))
    return np.array([leverage, cooks, deviance, pearson])


def _dfbetas(fitted: FittedModel, inverse: Floats, in_errors: Floats, batch: Batch) -> Floats:
    """The one-step change (X′WX)⁻¹x·√w·r/(1 − h) for the Pearson residual r, as in R 4.6.

    An estimated dispersion is that of the other rows.
    """
    residuals, sums = Residuals(fitted, batch), fitted.statistics
    leverage, residual = _leverage(residuals, inverse), residuals.pearson()
    deleted = np.where(leverage < 1, residual / (1 - leverage), 0)
    change = np.sqrt(residuals.weighted(residuals.derivatives.curvature)) * deleted
    if fitted.family.link.positive:  # η falls as the mean rises
        change = -change
    if fitted.df_dispersion < np.inf:
        change /= np.sqrt((sums.scale * sums.df_finite - residual * deleted) / (sums.df_finite - 1))
    return np.asarray(batch.design.along(fitted.estimate.basis).dot(in_errors).T * change)
