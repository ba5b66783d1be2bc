"""A GLM's null model, which is the default start and sets the scale of the stopping rule."""

import math
from dataclasses import replace

import numpy as np

from irls.distributions.likelihood import Likelihood, NullModel, stopping_rule
from irls.errors import ConvergenceError
from irls.families.family import Family
from irls.formula.response import one_value_error
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.design import Design
from irls.optimize.newton import minimize
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.sources.totals import Totals

_MOST_CANCELLATION = 1e5
_LOG_OF_ZERO = -700  # finite, yet its exponential is lost beside any response


class GlmLikelihood(Likelihood):
    def null_model(self, data: Data) -> NullModel:
        return _null_model(self.family, data)


def _null_model(family: Family, data: Data) -> NullModel:
    """A response that never varies is refused."""
    spec, rows, totals = data.spec, data.rows, data.totals
    is_proportion = spec.response.event is not None  # a constant one still has a variance
    # Counts did vary if fixed effects have removed their zeros.
    did_vary = rows.n_rows < data.row_counts.used and not family.estimates_dispersion
    if totals.lowest == totals.highest and (
        family.side(np.array([totals.lowest])).any()
        or not (spec.has_offset or is_proportion or did_vary)
    ):
        raise one_value_error(spec.response.factor.code, totals.lowest)
    intercept, loss = _intercept_and_loss(spec, family, rows, totals)
    if not _loss_cancels(rows, totals, loss):
        return NullModel(family, totals, intercept, loss, loss_shift=0.0)
    family, shifted = replace(family, from_saturated=True), replace(totals, saturated_loss=0.0)
    intercept, loss = _intercept_and_loss(spec, family, rows, shifted)
    return NullModel(family, shifted, intercept, loss, totals.saturated_loss)


def _intercept_and_loss(
    spec: Spec, family: Family, rows: Rows, totals: Totals
) -> tuple[float, float]:
    """The null model's intercept and loss. Without an offset, the intercept is g(ȳ)."""
    mean = np.array([totals.response / totals.weight])
    eta = family.link.linkfun(mean)
    intercept = float(eta[0])
    if not math.isfinite(intercept):  # a log link on a mean of zero or less
        # The null model then tends to μ = 0, which is no place to start from.
        intercept = math.log(max(abs(totals.lowest), abs(totals.highest)))
        null_eta = intercept if spec.has_offset else _LOG_OF_ZERO
        return intercept, _fit_null(spec, family, rows, totals, null_eta)[1]
    is_linear_in_y = not (family.estimates_dispersion or family.from_saturated)
    if is_linear_in_y and (spec.has_intercept or spec.inputs.absorbed) and not spec.has_offset:
        return intercept, totals.weight * float(family.derivatives(eta, mean).loss[0])
    return _fit_null(spec, family, rows, totals, intercept)


def _loss_cancels(rows: Rows, totals: Totals, null_loss: float) -> bool:
    """Whether the loss's summands dwarf the deviance, so that rounding hides it (huge counts)."""
    size = abs(totals.saturated_loss) + totals.response
    deviance = min(rows.n_rows, 2 * (null_loss - totals.saturated_loss))
    return bool(totals.saturated_loss) and size > _MOST_CANCELLATION * deviance


def _fit_null(
    spec: Spec, family: Family, rows: Rows, totals: Totals, eta: float
) -> tuple[float, float]:
    """The best intercept given the offset, and its loss."""
    ones = replace(rows.apply(_intercept_only), basis=Basis.of(1))
    likelihood = GlmLikelihood(family).on(ones)
    start = np.array([eta - totals.offset / totals.weight])
    point = likelihood.at(start, with_hessian=False)
    if not (math.isfinite(point.loss) and family.allows_range(point.eta_range)):
        start += eta - family.riskiest(point.eta_range)
        point = likelihood.at(start, with_hessian=False)
    if not spec.has_offset:
        return eta, point.loss
    newton = minimize(
        likelihood, start, stopping_rule(family, rows.n_rows, totals, point.loss, 200, 1e-8)
    )
    if not newton.converged:
        raise ConvergenceError(
            "The model with only an intercept and the offset cannot be fitted. Check that the "
            "offset is on the scale of the link, as log(exposure) is for a log link."
        )
    return float(newton.point.beta[0]), newton.point.loss


def _intercept_only(batch: Batch) -> Batch:
    return replace(batch, design=Design.of(np.ones((1, len(batch)), bool)), groups=[])
