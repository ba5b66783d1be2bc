"""What the fit gives for each of its own rows: fitted values and residuals."""

from functools import cached_property
from typing import Literal

import numpy as np

from irls.arrays import Floats
from irls.families.family import Terms
from irls.model.prediction import Output
from irls.model.record import Record
from irls.sources.batch import Batch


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


def residuals(
    kind: Literal["response", "pearson", "deviance"], record: Record, batch: Batch
) -> Floats:
    values: Floats = getattr(Residuals(record, batch), kind)()
    return values


class Residuals:
    """The residuals of some fitted rows; with frequency weights, those of one copy."""

    def __init__(self, record: Record, batch: Batch) -> None:
        self.record, self.batch, self.eta = record, batch, fitted_eta(record, batch)

    @cached_property
    def terms(self) -> Terms:
        return self.record.family.terms(self.eta, self.batch.y, expected=True)

    def response(self) -> Floats:
        return self.batch.y - self.record.family.link.mean(self.eta)

    def pearson(self) -> Floats:
        return self._signed_root(self.terms.pearson_squares())

    def deviance(self) -> Floats:
        loss = self.terms.loss
        if not self.record.is_binary:
            loss = np.maximum(loss - self.record.family.saturated_loss(self.batch.y), 0)
        return self._signed_root(2 * loss)

    def weighted(self, values: Floats) -> Floats:
        """Values times the weight of one copy of each row, which is zero at a limit."""
        values = self.batch.per_copy(self.batch.weighted(values))
        return (
            values
            if self.record.estimate.limit is None
            else np.where(np.isinf(self.eta), 0, values)
        )

    def _signed_root(self, squares: Floats) -> Floats:
        # The score has the sign of y − μ even where that difference rounds to zero.
        score = self.terms.score
        sign = -score if self.record.family.link.positive else score
        return np.copysign(np.sqrt(self.weighted(squares)), sign)
