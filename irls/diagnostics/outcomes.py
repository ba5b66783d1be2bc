"""Predictions beside what happened, on the fitted rows or on held-out ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats, Ints, count_fractions
from irls.columns.column import example_rows
from irls.diagnostics.bins import sort_into_ties
from irls.diagnostics.residuals import fitted_eta
from irls.effects.new_rows import held_out
from irls.effects.prediction import Predicted, determined_eta, mean
from irls.effects.unseen import REFUSED, Unseen
from irls.errors import IrlsError, counted
from irls.fitting.fit import Fit
from irls.formula.encode import Encoder
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch, row_weights
from irls.sources.rows import map_blocks


def outcome_labels(fitted: FittedModel) -> tuple[Any, Any]:
    """The response's two values: the other one, then the event."""
    response = fitted.spec.response
    return (0, 1) if response.other is None else (response.other, response.event)


def held_out_rows(
    fitted: FittedModel,
    data: Any,
    unseen: Unseen = REFUSED,
    weights: bool = True,
    also: Sequence[str] = (),
) -> tuple[Batch, Floats]:
    """The complete rows of `data` that the fit can predict, without X, and their η."""
    fitted = fitted.for_rows
    batch, encoder = held_out(fitted, data, weights, also)
    shape = fitted.parameters.shape
    eta = unseen.values(fitted, partial(_eta, fitted), shape, encoder, are_eta=True)
    known = np.flatnonzero(~np.isnan(np.atleast_2d(eta)).any(axis=0))
    if not len(known):
        raise IrlsError("The fit predicts none of the held-out rows. Check their columns.")
    return (batch, eta) if len(known) == len(batch) else (batch.keeping(known), eta[..., known])


def _eta(fitted: FittedModel, encoder: Encoder) -> Floats:
    rows = fitted, encoder.design(), encoder.offset()
    if fitted.block.random and fitted.block.random.effects:
        predicted = Predicted.of(*rows, encoder.table)
        if predicted.spread and predicted.spread.variance.any():
            return fitted.distribution.eta_of(mean(predicted))
        return predicted.eta
    return determined_eta(*rows)


def with_chosen_weights(fitted: FittedModel, batch: Batch, weights: bool) -> Batch:
    """Fitted rows, with or without the fit's `weights`. Trials and frequencies always count."""
    if weights or not fitted.spec.inputs.weights:
        return batch
    others, _ = row_weights(replace(fitted.spec.inputs, weights=None), batch.table)
    return replace(batch, weights=others)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Coverage:
    """What a check of predictions says of its rows.

    Attributes
    ----------
    nobs : int
        The rows used, each counted as often as its frequency weight says.
    n_dropped : int
        The rows left out: incomplete or weightless ones, and those with no prediction.
    weighted_by : str or None
        The fit's `weights`, if they were applied.
    """

    nobs: int
    n_dropped: int
    weighted_by: str | None

    @staticmethod
    def of_fit(fitted: FittedModel, weights: bool) -> "Coverage":
        counts, column = fitted.row_counts, fitted.spec.inputs.weights
        removed = counts.perfect + counts.singletons + counts.separated
        return Coverage(
            nobs=fitted.statistics.nobs,
            n_dropped=counts.incomplete + counts.weightless + counts.outside + removed,
            weighted_by=column.label if column and weights else None,
        )

    @property
    def remark(self) -> str:
        """A further line for a printout, unless all the rows count and count equally."""
        if not (self.n_dropped or self.weighted_by):
            return ""
        rows = f"{counted(self.nobs, 'row')} used, {self.n_dropped:,} left out"
        return f"\n{rows}; {self.weighting}"

    @property
    def weighting(self) -> str:
        return "unweighted" if self.weighted_by is None else f"weighted by {self.weighted_by}"


@dataclass(frozen=True, slots=True)
class Checked:
    """Some rows with their response and their linear predictor."""

    fitted: FittedModel
    batch: Batch
    eta: Floats
    coverage: Coverage

    @classmethod
    def own(cls, fitted: FittedModel, fit: Fit, what: str, weights: bool) -> "Checked":
        batch = fit.rows.in_one_batch(what)
        if fitted.block.random and not fitted.block.random.effects:
            batch = replace(batch, effects=None)
        eta = map_blocks(partial(fitted_eta, fitted), fit.rows.basis, batch)
        return cls(
            fitted,
            with_chosen_weights(fitted, batch, weights),
            eta,
            Coverage.of_fit(fitted, weights),
        )

    @classmethod
    def held_out(
        cls, fitted: FittedModel, data: Any, unseen: Unseen, weights: bool, also: Sequence[str]
    ) -> "Checked":
        batch, eta = held_out_rows(fitted, data, unseen, weights, also)
        column, table = fitted.spec.inputs.weights, batch.table
        label = column.label if column and weights and column.key in table.columns else None
        assert table.frame_index is not None
        n_dropped = len(table.frame_index) - len(batch)
        coverage = Coverage(nobs=batch.nobs, n_dropped=n_dropped, weighted_by=label)
        return cls(fitted, batch, eta, coverage)

    def require_clear_weights(self) -> None:
        """Refuse weights that differ between the outcomes and never within one.

        They may undo a sampling by outcome or only balance the classes, and a model that is
        calibrated by one reading is far off by the other.
        """
        column = self.fitted.spec.inputs.weights
        if column is None or self.coverage.weighted_by is None:
            return
        weights = self.batch.table.numbers(column.key)
        codes, outcomes = pd.factorize(self.batch.y)
        by_outcome = weights[example_rows(codes, len(outcomes))]
        # Where most rows have an outcome to themselves, any weights would seem to follow it.
        is_shown = 2 * len(outcomes) <= self.batch.nobs and np.ptp(by_outcome) > 1e-9 * weights[0]
        if is_shown and np.allclose(weights, by_outcome[codes], rtol=1e-9, atol=0):
            raise IrlsError(
                f"The weights ({column.label}) depend only on the outcome. If they are a sample's "
                "weights, as in a case-control study, pass weights=True. If they only balance the "
                "classes, pass weights=False, so that the rows count as they occur."
            )

    def keeping(self, rows: Ints) -> "Checked":
        batch, n_dropped = self.batch.keeping(rows), self.coverage.n_dropped + len(self.batch)
        coverage = replace(self.coverage, nobs=batch.nobs, n_dropped=n_dropped - len(rows))
        return Checked(self.fitted, batch, self.eta[..., rows], coverage)


@dataclass(frozen=True, slots=True)
class Outcomes:
    """The weight of `events` and `others` in each row, by rising prediction.

    Rows with equal predictions form a run: `starts` has each run's first row, and `eta` its
    linear predictor. If `are_counts`, each unit of weight is an independent trial. Otherwise the
    weights only say how much a row matters, and it stands for `freq_weights` observations.
    `order` has each row's place before sorting.
    """

    fitted: FittedModel
    eta: Floats
    starts: Ints
    events: Floats
    others: Floats
    freq_weights: Floats | float
    are_counts: bool
    order: Ints
    coverage: Coverage

    @classmethod
    def of(cls, rows: Checked) -> "Outcomes":
        fitted, batch, eta = rows.fitted, rows.batch, rows.eta
        order, starts = sort_into_ties(eta)
        y = batch.y[order]
        weights = 1.0 if batch.weights is None else batch.weights[order]
        freq_weights = 1.0 if batch.freq_weights is None else batch.freq_weights[order]
        events, others = y * weights, (1 - y) * weights
        trusted = fitted.covariance.trusts_likelihood and fitted.df_dispersion == math.inf
        are_counts = bool(trusted or np.all(weights == freq_weights))
        are_counts = are_counts and not (count_fractions(events) or count_fractions(others))
        amounts = events, others, freq_weights, are_counts
        return cls(fitted, eta[order[starts]], starts, *amounts, order, rows.coverage)

    @property
    def is_clustered(self) -> bool:
        return bool(self.fitted.spec.inputs.cluster)

    def effective_sizes(self, amounts: Floats, starts: Ints) -> Floats:
        """How many trials the `amounts` in each stretch of rows are worth. NaN under clustering."""
        totals = np.add.reduceat(amounts, starts)
        if self.is_clustered:
            return totals * np.nan
        if self.are_counts:
            return totals
        squares = np.add.reduceat(amounts**2 / self.freq_weights, starts)
        return np.asarray(totals**2 / squares)  # Kish's effective sample size

    def by_run(self, amounts: Floats) -> Floats:
        """The sum of a row's amount over each run."""
        return amounts if len(amounts) == len(self.eta) else np.add.reduceat(amounts, self.starts)

    def run_totals(self) -> tuple[Floats, Floats]:
        """The weight of events, and of others, in each run."""
        return self.by_run(self.events), self.by_run(self.others)

    def by_row(self, values: Array) -> Array:
        """A run's value for each of its rows."""
        return np.repeat(values, np.diff(self.starts, append=len(self.events)))
