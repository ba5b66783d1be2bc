"""What the fit gives for each of its own rows: fitted values and residuals."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from irls.arrays import Floats
from irls.effects.prediction import Output, Predicted
from irls.families.family import RowDerivatives
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch


def fitted_eta(fitted: FittedModel, batch: Batch) -> Floats:
    """The fitted rows' linear predictor. A separated row goes to the side of its outcome."""
    estimate, likelihood = fitted.estimate, fitted.distribution.likelihood
    if fitted.parameters.equations is None:
        eta = batch.along(estimate.basis).eta(estimate.gamma)
    else:
        eta = fitted.parameters.on(batch.design).dot(estimate.finite_part) + batch.row_offsets
        eta += 0 if batch.effects is None else batch.effects
    if estimate.limit is None or fitted.block.n_levels:  # with fixed effects, such rows are removed
        return eta
    limit = estimate.limit.of_first(len(fitted.parameters) - len(fitted.parameters.variances))
    settled = likelihood.eta_at_limit(eta, likelihood.separated(limit, batch), batch)
    return fitted.with_limits(eta, batch.design) if settled is None else settled


def fitted_output(output: Output, fitted: FittedModel, batch: Batch) -> Floats:
    return output(Predicted(fitted, batch.design, fitted_eta(fitted, batch), batch.offset))


def residuals(kind: Callable[["Residuals"], Floats], fitted: FittedModel, batch: Batch) -> Floats:
    return kind(Residuals(fitted, batch))


class Residuals:
    """The residuals of some fitted rows; with frequency weights, those of one copy."""

    def __init__(self, fitted: FittedModel, batch: Batch) -> None:
        self.fitted, self.batch, self.eta = fitted, batch, fitted_eta(fitted, batch)

    @cached_property
    def derivatives(self) -> RowDerivatives:
        return self.fitted.family.derivatives(self.eta, self.batch.y, expected=True)

    def response(self) -> Floats:
        return self.batch.y - self.fitted.distribution.mean(self.eta)

    def pearson(self) -> Floats:
        return self._signed_root(self.derivatives.pearson_squares())

    def deviance(self) -> Floats:
        if self.fitted.family.is_certain(self.batch.y):
            return self._signed_root(2 * self.derivatives.loss)
        loss = self.fitted.family.half_deviance(self.eta, self.batch.y)
        return self._signed_root(2 * np.maximum(loss, 0))

    def weighted(self, values: Floats) -> Floats:
        """Values times the weight of one copy of each row, which is zero at a limit."""
        values = self.batch.per_copy(self.batch.weighted(values))
        return np.where(np.isinf(self.eta), 0, values) if self.fitted.estimate.limit else values

    def _signed_root(self, squares: Floats) -> Floats:
        # The score has the sign of y − μ even where that difference rounds to zero.
        score = self.derivatives.score
        sign = -score if self.fitted.family.link.positive else score
        return np.copysign(np.sqrt(self.weighted(squares)), sign)
