"""The null model, which is the default start and sets the scale of the stopping rule."""

import math
from dataclasses import replace

import numpy as np

from irls.errors import ConvergenceError
from irls.families.family import Family
from irls.fitting.newton import Control, minimize
from irls.fitting.problem import Problem
from irls.formula.response import one_value_error
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.dense import Dense
from irls.matrix.design import Design
from irls.objectives.likelihood import Likelihood
from irls.sources.batch import Batch
from irls.sources.rows import Rows
from irls.sources.totals import Totals

_ROUNDING = 1e-12
_MOST_CANCELLATION = 1e5
_LOG_OF_ZERO = -700  # finite, yet its exponential is lost beside any response


def pose(
    spec: Spec,
    family: Family,
    rows: Rows,
    totals: Totals,
    ridge: float,
    firth: bool,
    max_iter: int,
    tol: float,
) -> Problem:
    """Fit the null model, and state the problem with a stopping rule on its scale."""
    if totals.lowest == totals.highest and (
        family.side(np.array([totals.lowest])).any()
        or not (spec.has_offset or family.models_events)
    ):
        raise one_value_error(spec.response.factor.code, totals.lowest)
    intercept, loss = _null_model(spec, family, rows, totals)
    if _loss_cancels(rows, totals, loss):
        family, totals = replace(family, from_saturated=True), replace(totals, saturated_loss=0.0)
        intercept, loss = _null_model(spec, family, rows, totals)

    control = _control(family, rows, totals, loss, max_iter, tol)
    if not family.is_convex:
        rows = replace(rows, sample=None)  # a sample's fit could lead to another minimum
    if firth:
        control = replace(control, approximate=True)
    elif rows.sample is not None and rows.partitions.in_memory:
        control = replace(control, hessian_cost=rows.sample.design.gram_cost)
    return Problem(spec, family, rows, totals, ridge, firth, control, intercept, loss)


def _null_model(spec: Spec, family: Family, rows: Rows, totals: Totals) -> tuple[float, float]:
    """Its intercept and its loss."""
    mean = np.array([totals.response / totals.weight])
    eta = family.link.eta(mean)
    intercept = float(eta[0])
    if not math.isfinite(intercept):  # a log link on a mean of zero or less
        # The null model then tends to μ = 0, which is no place to start from.
        intercept = math.log(max(abs(totals.lowest), abs(totals.highest)))
        null_eta = intercept if spec.has_offset else _LOG_OF_ZERO
        return intercept, _fit_null(spec, family, rows, totals, null_eta)[1]
    is_linear_in_y = not (family.estimates_dispersion or family.from_saturated)
    if is_linear_in_y and spec.has_intercept and not spec.has_offset:
        return intercept, totals.weight * float(family.terms(eta, mean).loss[0])
    return _fit_null(spec, family, rows, totals, intercept)


def _loss_cancels(rows: Rows, totals: Totals, null_loss: float) -> bool:
    """Whether the loss is made of terms that dwarf the deviance, as it is with huge counts."""
    size = abs(totals.saturated_loss) + totals.response
    deviance = min(rows.n_rows, 2 * (null_loss - totals.saturated_loss))
    return bool(totals.saturated_loss) and size > _MOST_CANCELLATION * deviance


def _control(
    family: Family, rows: Rows, totals: Totals, loss: float, max_iter: int, tol: float
) -> Control:
    deviance = max(2 * (loss - totals.saturated_loss), _ROUNDING * abs(loss), 1e-200)
    noise = _ROUNDING * (deviance + abs(loss))
    if family.from_saturated:  # the rounding error in η, times the residuals
        noise += _ROUNDING * math.sqrt(totals.response * deviance) + _ROUNDING**2 * totals.response
    return Control(max_iter, tol**2 * min(rows.n_rows, deviance), noise)


def _fit_null(
    spec: Spec, family: Family, rows: Rows, totals: Totals, eta: float
) -> tuple[float, float]:
    """The best intercept given the offset, and its loss."""
    ones = replace(rows.apply(_intercept_only), basis=Basis.of(1))
    likelihood, start = Likelihood(ones, family), np.array([eta - totals.offset / totals.weight])
    point = likelihood.at(start, with_hessian=False)
    if not (math.isfinite(point.loss) and family.allows_range(point.eta_range)):
        start += eta - family.riskiest(point.eta_range)
        point = likelihood.at(start, with_hessian=False)
    if not spec.has_offset:
        return eta, point.loss
    path = minimize(likelihood, start, _control(family, rows, totals, point.loss, 200, 1e-8))
    if not path.converged:
        raise ConvergenceError(
            "The model with only an intercept and the offset cannot be fitted. Check that the "
            "offset is on the scale of the link, as log(exposure) is for a log link."
        )
    return float(path.point.beta[0]), path.point.loss


def _intercept_only(batch: Batch) -> Batch:
    ones = Dense([np.ones((1, len(batch)), bool)], np.zeros(1, np.intp))
    return replace(batch, design=Design(len(batch), 1, ones, []), groups=[])


def baseline_loss(problem: Problem) -> float:
    """The loss that the model is compared with. Without an intercept, as in R, η is the offset."""
    if problem.spec.has_intercept:
        return problem.null_loss
    zero = np.zeros(len(problem.rows.basis))
    return Likelihood(problem.rows, problem.family).at(zero, with_hessian=False).loss
