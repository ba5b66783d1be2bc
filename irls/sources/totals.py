"""The sums over the rows that do not depend on the coefficients."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, count_fractions
from irls.families.family import Family
from irls.formula.inputs import OptionColumn
from irls.matrix.coded import Cells
from irls.sources.batch import Batch

BY_OUTCOME = 2


@dataclass(slots=True)
class Totals:
    """Sums and extremes over the rows, which add across batches.

    `weight`, `response` and `offset` are Σw, Σwy and Σw·offset. `lowest` and `highest` bound y, and
    `lightest` is the least w. `n_fractional` counts the responses that are not whole counts. For
    each term made of factors, `tallies` has Σwy and Σw by cell, of shape (2, cells). If the
    response has several outcomes, their weights follow from the row `BY_OUTCOME`, and `outcomes`
    has their weights over all the rows.
    """

    nobs: float
    weight: float
    response: float
    offset: float
    saturated_loss: float
    saturated_log_likelihood: float
    n_fractional: int
    lowest: float
    highest: float
    lightest: float
    tallies: list[Floats]
    outcomes: Floats

    @property
    def constant(self) -> float:
        """The part of the log-likelihood that the loss leaves out."""
        return self.saturated_log_likelihood + self.saturated_loss

    @property
    def is_indicator(self) -> bool:
        """Whether the response is 0 or 1 in every row."""
        return not self.n_fractional and (self.lowest, self.highest) == (0, 1)

    @classmethod
    def of(cls, family: Family, trials_column: OptionColumn | None, batch: Batch) -> "Totals":
        y, weights = batch.y, batch.weights
        saturated_loss, best, n_fractional = 0.0, 0.0, 0
        if not family.is_certain(y):
            trials = None if trials_column is None else batch.table.numbers(trials_column.key)
            # Trials are the size of a binomial count, and other weights then repeat the count.
            repeated = batch.row_weights
            size = batch.per_copy(repeated) if trials is None else trials
            saturated_loss = batch.total(family.saturated_loss(y))
            best = float(family.constant(y, size) @ (repeated / size))
            n_fractional = count_fractions(y if trials is None else y * trials)
        weighted_y = batch.weighted(y)
        groups = [cells.widened() for cells in batch.groups]
        tallies = [np.array([cells.sums(weighted_y), cells.sums(weights)]) for cells in groups]
        by_outcome: Floats = np.empty(0)
        if batch.n_outcomes:
            outcomes = Cells((), y.astype(np.intp), batch.n_outcomes)
            by_outcome, crossed = (
                outcomes.sums(weights),
                (outcomes.crossed(c, weights) for c in groups),
            )
            tallies = [np.vstack(parts) for parts in zip(tallies, crossed, strict=True)]
        return cls(
            len(y) if batch.freq_weights is None else float(batch.freq_weights.sum()),
            len(y) if weights is None else float(weights.sum()),
            float(weighted_y.sum()),
            0.0 if batch.offset is None else batch.total(batch.first_offsets),
            saturated_loss,
            best,
            n_fractional,
            float(y.min()),
            float(y.max()),
            1.0 if weights is None else float(weights.min()),
            tallies,
            by_outcome,
        )

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(
            self.nobs + other.nobs,
            self.weight + other.weight,
            self.response + other.response,
            self.offset + other.offset,
            self.saturated_loss + other.saturated_loss,
            self.saturated_log_likelihood + other.saturated_log_likelihood,
            self.n_fractional + other.n_fractional,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            min(self.lightest, other.lightest),
            [mine + theirs for mine, theirs in zip(self.tallies, other.tallies, strict=True)],
            self.outcomes + other.outcomes,
        )
