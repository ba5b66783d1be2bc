"""Predictions beside what happened, on the fitted rows or on held-out ones."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, count_fractions
from irls.errors import IrlsError
from irls.inference.bins import sort_into_ties
from irls.inference.fit import Fit
from irls.inference.residuals import fitted_eta
from irls.model.prediction import determined_eta, held_out
from irls.model.record import Record
from irls.sources.batch import Batch
from irls.sources.rows import map_blocks


def require_events(record: Record, what: str) -> None:
    """Refuse a family whose mean is not a probability."""
    if not record.family.models_events:
        raise IrlsError(
            f"{what} is about the probability of an event, so it has no meaning for the "
            f"{record.family.name} family. Use plot_effect() or plot_residuals()."
        )


def outcome_labels(record: Record) -> tuple[Any, Any]:
    """The response's two values: the other one, then the event."""
    response = record.spec.response
    return (0, 1) if response.other is None else (response.other, response.event)


def fitted_rows(fit: Fit, what: str) -> tuple[Batch, Floats]:
    """All the fitted rows, and their linear predictor."""
    rows = fit.problem.rows
    batch = rows.whole(what)
    return batch, map_blocks(partial(fitted_eta, fit.record), rows.basis, batch, batch.y.shape)


def held_out_rows(record: Record, data: Any) -> tuple[Batch, Floats]:
    """The complete rows of `data` that the fit can predict, and their linear predictor."""
    batch = held_out(record, data)
    eta = determined_eta(record, batch.design, batch.offset)
    known = np.flatnonzero(~np.isnan(eta))
    if not len(known):
        raise IrlsError("The fit predicts none of the held-out rows. Check their columns.")
    return (batch, eta) if len(known) == len(eta) else (batch.take(known), eta[known])


@dataclass(frozen=True, slots=True)
class Outcomes:
    """The weight of `events` and `others` in each row, by rising prediction.

    Rows with equal predictions form a run: `starts` has each run's first row, and `eta` its
    linear predictor. If `are_counts`, each unit of weight is an independent trial. Otherwise the
    weights only say how much a row matters, and each of its `copies` is one observation.
    """

    record: Record
    eta: Floats
    starts: Ints
    events: Floats
    others: Floats
    copies: Floats | float
    are_counts: bool

    @classmethod
    def of(cls, record: Record, batch: Batch, eta: Floats) -> "Outcomes":
        order, starts = sort_into_ties(eta)
        y = batch.y[order]
        weights = 1.0 if batch.weights is None else batch.weights[order]
        copies = 1.0 if batch.copies is None else batch.copies[order]
        events, others = y * weights, (1 - y) * weights
        trusted = not (record.method.is_robust or record.family.estimates_dispersion)
        are_counts = bool(trusted or np.all(weights == copies))
        are_counts = are_counts and not (count_fractions(events) or count_fractions(others))
        return cls(record, eta[order[starts]], starts, events, others, copies, are_counts)

    @property
    def is_clustered(self) -> bool:
        return bool(self.record.spec.inputs.cluster)

    def by_run(self, amounts: Floats) -> Floats:
        """The sum of a row's amount over each run."""
        return amounts if len(amounts) == len(self.eta) else np.add.reduceat(amounts, self.starts)

    def run_totals(self) -> tuple[Floats, Floats]:
        """The weight of events, and of others, in each run."""
        return self.by_run(self.events), self.by_run(self.others)

    def by_row(self, values: Floats) -> Floats:
        """A run's value for each of its rows."""
        return np.repeat(values, np.diff(self.starts, append=len(self.events)))
