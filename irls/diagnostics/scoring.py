"""How close predictions come to the response, in a few figures.

Only a fit's `distribution` is read, so `eta` may come from any coefficients.
"""

import math
from typing import cast

import numpy as np

from irls.arrays import Floats
from irls.columns.output import likeliest
from irls.diagnostics import recalibration
from irls.diagnostics.bins import sort_into_ties
from irls.diagnostics.discrimination import placements
from irls.distributions.two_part.distribution import TwoPart
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch

_CERTAIN = 745  # beyond this η, a row's loss is lost in underflow


def scores(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    """Weighted means over the rows. An outcome that was given no chance has an infinite loss."""
    of_kind = _of_events if fitted.family.is_probability else _of_amounts
    of_kind = _of_two_parts if fitted.spec.parts else of_kind
    with np.errstate(all="ignore"):
        return (_of_outcomes if fitted.distribution.is_categorical else of_kind)(fitted, batch, eta)


def calibration_slope(fitted: FittedModel, batch: Batch, eta: Floats) -> float:
    """The slope of logit(p) in a logit, or for amounts that of η in the same GLM.

    It is NaN if it is not finite. Rows that are predicted perfectly say nothing of it. Beside
    terms, an amount's offset stays an offset: a wide range of exposures would otherwise give any
    model a slope near 1.
    """
    family, y, weights = fitted.family, batch.y, batch.row_weights
    offset = None
    with np.errstate(all="ignore"):
        if fitted.family.is_probability:
            family, eta = recalibration.LOGIT, recalibration.log_odds(family, eta)
        elif batch.offset is not None and len(fitted.parameters.slopes):
            eta, offset = eta - batch.offset, batch.offset
        counts = (weights > 0) & ~(family.side(y) * eta > _CERTAIN)
        if not np.isfinite(eta[counts]).all():
            return math.nan
        if not counts.all():
            eta, y, weights = eta[counts], y[counts], weights[counts]
            offset = None if offset is None else offset[counts]
        slope = recalibration.slope(family, eta, y, weights, offset)
    return slope if math.isfinite(slope) else math.nan


def _of_events(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    family, y, p = fitted.family, batch.y, fitted.distribution.mean(eta)
    log_loss = _mean_loss(fitted, batch, eta, family.derivatives(eta, y).loss)
    is_known = not np.isnan(eta).any()
    return {
        "deviance": 2 * log_loss if family.is_certain(y) else _deviance(fitted, batch, eta),
        "log_loss": log_loss,
        "brier": _mean(batch, y * (1 - p) ** 2 + (1 - y) * p**2),
        "auc": _auc(batch, eta) if is_known else math.nan,
        "accuracy": _mean(batch, np.where(p >= 0.5, y, 1 - y)) if is_known else math.nan,
    }


def _of_outcomes(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    p, observed = fitted.distribution.mean(eta), (batch.y.astype(np.intp), np.arange(len(batch)))
    log_loss = _mean(batch, -np.log(p[observed]))
    called = likeliest(p)
    p[observed] -= 1
    return {
        "deviance": 2 * log_loss,
        "log_loss": log_loss,
        "brier": _mean(batch, (p**2).sum(axis=0)),
        "accuracy": _mean(batch, np.where(np.isnan(called), np.nan, called == batch.y)),
    }


def _of_amounts(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    return {"deviance": _deviance(fitted, batch, eta), **_errors_of_mean(fitted, batch, eta)}


def _of_two_parts(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    """The deviance is −2 times the mean log-likelihood."""
    losses = cast(TwoPart, fitted.distribution).losses(batch.y, eta)
    return {"deviance": 2 * _mean(batch, losses), **_errors_of_mean(fitted, batch, eta)}


def _errors_of_mean(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    errors = batch.y - fitted.distribution.mean(eta)
    return {"mae": _mean(batch, np.abs(errors)), "rmse": math.sqrt(_mean(batch, errors**2))}


def _deviance(fitted: FittedModel, batch: Batch, eta: Floats) -> float:
    return 2 * _mean_loss(fitted, batch, eta, fitted.family.half_deviance(eta, batch.y))


def _mean_loss(fitted: FittedModel, batch: Batch, eta: Floats, losses: Floats) -> float:
    """The weighted mean of `losses`. At a limit, a row has no loss or an infinite one."""
    at_limit = np.isinf(eta)
    if at_limit.any():
        is_right = fitted.family.side(batch.y) * eta > 0
        losses = np.where(at_limit, np.where(is_right, 0, np.inf), losses)
    return _mean(batch, losses)


def _mean(batch: Batch, values: Floats) -> float:
    if batch.weights is None:
        return float(values.mean())
    return float(batch.total(np.where(batch.weights > 0, values, 0)) / batch.weights.sum())


def _auc(batch: Batch, eta: Floats) -> float:
    order, starts = sort_into_ties(eta)
    events, others = (
        np.add.reduceat(batch.weighted(y)[order], starts) for y in (batch.y, 1 - batch.y)
    )
    return placements(events, others).auc
