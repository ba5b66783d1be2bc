"""What the fit gives for each of its own rows: fitted values and residuals."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.errors import whole_number
from irls.families.family import Terms
from irls.inference.bins import bin_starts, sort_into_ties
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


def residuals(kind: Callable[["Residuals"], Floats], record: Record, batch: Batch) -> Floats:
    return kind(Residuals(record, batch))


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
        if self.record.is_binary:
            return self._signed_root(2 * self.terms.loss)
        loss = self.record.family.half_deviance(self.eta, self.batch.y)
        return self._signed_root(2 * np.maximum(loss, 0))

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


def binned_residuals(
    record: Record, batch: Batch, mean: Floats, along: Floats, bins: int
) -> pd.DataFrame:
    """In bins of `along`: its mean `x`, the mean `residual`, and that one's `std_error`."""
    bins = whole_number("bins", bins, 1)
    family, weights = record.family, batch.row_weights
    variances = record.statistics.scale * weights * family.variance(mean)
    name = record.spec.inputs.weights
    if name is not None and record.method.is_robust and not family.estimates_dispersion:
        variances *= batch.table.numbers(name)  # a sampling weight adds no precision
    order, runs = sort_into_ties(along, floor=0)
    starts = runs[bin_starts(np.add.reduceat(weights[order], runs), len(batch), bins)]
    total, x, residual, variance = (
        np.add.reduceat(amounts[order], starts)
        for amounts in (weights, weights * along, weights * (batch.y - mean), variances)
    )
    return pd.DataFrame({"x": x, "residual": residual, "std_error": variance**0.5}).div(total, 0)
