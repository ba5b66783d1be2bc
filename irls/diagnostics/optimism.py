"""How much better one refit scores on its resample than on the rows themselves."""

import math

import numpy as np

from irls.arrays import Floats
from irls.diagnostics.bins import sort_into_ties
from irls.diagnostics.scoring import calibration_slope, scores
from irls.families.binomial import logit_derivatives
from irls.families.family import RowDerivatives
from irls.fitting.refits import reweighted
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch

SLOPE = "calibration_slope"
_LAST_STEP = 1e-3  # the error that it leaves in a slope is about its square


def figures(fitted: FittedModel, batch: Batch, eta: Floats) -> dict[str, float]:
    """The scores, and the calibration slope if the model has one."""
    if fitted.distribution.is_categorical:
        return scores(fitted, batch, eta)
    return scores(fitted, batch, eta) | {SLOPE: calibration_slope(fitted, batch, eta)}


def optimism(fitted: FittedModel, batch: Batch, shares: Floats, eta: Floats) -> dict[str, float]:
    """The `figures` on a resample, which has `shares` of the rows, less those on all the rows."""
    family, drawn = fitted.family, reweighted(batch, shares)
    if family.is_probability and family.is_canonical and not fitted.distribution.is_categorical:
        own, tested = _of_logit(fitted, (drawn, batch), eta)
    else:
        own, tested = figures(fitted, drawn, eta), figures(fitted, batch, eta)
    if math.isnan(own.get(SLOPE, 0)):
        own[SLOPE] = 1.0  # a fit's slope on its own rows is 1, which separation leaves undefined
    return {name: own[name] - tested[name] for name in own}


def _of_logit(
    fitted: FittedModel, batches: tuple[Batch, Batch], eta: Floats
) -> list[dict[str, float]]:
    """The `figures` of the same rows under two sets of weights, which share one pass and one sort.

    Scoring is most of a bootstrap's time, and this halves the whole.
    """
    family, y, (order, starts) = fitted.family, batches[0].y, sort_into_ties(eta)
    at_eta, sorted_y = logit_derivatives(eta, y), y[order]
    by_row = {
        "deviance": 2 * (at_eta.loss if family.is_certain(y) else family.half_deviance(eta, y)),
        "log_loss": at_eta.loss,
        "brier": at_eta.score**2 + y * (1 - y),
        "accuracy": np.abs(y - (fitted.distribution.mean(eta) < 0.5)),
    }
    found = []
    for batch in batches:
        weights = batch.row_weights
        total, in_order = weights.sum(), weights[order]
        events = in_order * sorted_y
        others = in_order - events
        if len(starts) < len(y):
            events, others = np.add.reduceat(events, starts), np.add.reduceat(others, starts)
        below = others.cumsum()
        auc = (events @ below - events @ others / 2) / (events.sum() * below[-1])
        means = {name: values @ weights / total for name, values in by_row.items()}
        found.append(means | {"auc": auc, SLOPE: _logit_slope(fitted, batch, eta, at_eta)})
    return found


def _logit_slope(fitted: FittedModel, batch: Batch, eta: Floats, at_eta: RowDerivatives) -> float:
    """The calibration slope of a logit, by a few Newton steps from 1, which it is near."""
    x, slope, line, at_line = eta - eta.mean(), 1.0, eta, at_eta
    for _ in range(4):
        score, curvature = batch.weighted(at_line.score), batch.weighted(at_line.curvature)
        total, weighted_x, total_score = curvature.sum(), curvature * x, score.sum()
        centre = weighted_x.sum() / total
        information = weighted_x @ x - centre**2 * total
        if not information > 1e-6 * total:
            break
        step = (score @ x - centre * total_score) / information
        shift, slope = total_score / total - centre * step, slope + step
        if abs(step) + abs(shift) < _LAST_STEP:
            return float(slope)
        line = line + (shift + step * x)
        at_line = logit_derivatives(line, batch.y)
    return calibration_slope(fitted, batch, eta)
