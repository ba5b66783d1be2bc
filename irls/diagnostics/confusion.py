"""Predicted classes against observed ones: the confusion matrix and its rates."""

import html
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, count_fractions
from irls.columns.output import index_of, likeliest
from irls.diagnostics.calibration import wilson
from irls.diagnostics.outcomes import Coverage, Outcomes, outcome_labels, with_chosen_weights
from irls.diagnostics.residuals import fitted_eta
from irls.errors import IrlsError
from irls.inference.fitted import FittedModel
from irls.matrix.coded import Cells
from irls.sources.batch import Batch

Count: TypeAlias = Callable[[Batch, Floats], Floats]
"""From rows and their η, the weight in each cell: observed by row, and predicted by column."""


class RemarkedFrame(pd.DataFrame):
    """A frame that prints the `Coverage` in its `attrs`. Frames made from it are plain ones."""

    def __repr__(self) -> str:
        return super().__repr__() + remark_of(self)

    def _repr_html_(self) -> str | None:
        table = pd.DataFrame(self)._repr_html_()  # type: ignore[operator]
        return table and f"{table}<p>{html.escape(remark_of(self))}</p>"


def remark_of(frame: pd.DataFrame) -> str:
    fields = {name: frame.attrs.get(name) for name in Coverage.__dataclass_fields__}
    return Coverage(**fields).remark  # type: ignore[arg-type]


def remarked(frame: pd.DataFrame, coverage: Coverage) -> pd.DataFrame:
    frame = RemarkedFrame(frame) if coverage.remark else frame
    frame.attrs = dict(vars(coverage).items())
    return frame


def event_counts(fitted: FittedModel, threshold: float, batch: Batch, eta: Floats) -> Floats:
    called = fitted.distribution.mean(eta) >= threshold
    return np.array(
        [[batch.total(y * side) for side in (~called, called)] for y in (1 - batch.y, batch.y)]
    )


def outcome_counts(fitted: FittedModel, batch: Batch, eta: Floats) -> Floats:
    """The `Count` of several outcomes, of which the likeliest is predicted."""
    codes = batch.y, likeliest(fitted.distribution.mean(eta))
    if np.isnan(codes[1]).any():
        raise IrlsError(
            "Some rows have no likeliest outcome, as their probabilities are NaN. Pass the rows "
            "where predict() gives numbers as data=."
        )
    observed, predicted = (Cells((), each.astype(np.intp), batch.n_outcomes) for each in codes)
    return observed.crossed(predicted, batch.weights)


def fitted_counts(count: Count, fitted: FittedModel, weights: bool, batch: Batch) -> Floats:
    return count(with_chosen_weights(fitted, batch, weights), fitted_eta(fitted, batch))


def confusion_table(fitted: FittedModel, counts: Floats, coverage: Coverage) -> pd.DataFrame:
    labels = fitted.spec.response.outcomes or outcome_labels(fitted)
    are_whole = not count_fractions(counts) and counts.sum() > 0.5
    table = pd.DataFrame(
        np.rint(counts).astype(np.int64) if are_whole else counts,
        index=index_of(labels, "observed"),
        columns=index_of(labels, "predicted"),
        copy=False,
    )
    return remarked(table, coverage)


def rates(outcomes: Outcomes, threshold: float) -> pd.DataFrame:
    """Each rate is the share of some rows that are called rightly. It is NaN if there are none."""
    events, others = outcomes.events, outcomes.others
    called = outcomes.by_row(outcomes.fitted.distribution.mean(outcomes.eta) >= threshold)
    parts = {
        "sensitivity": (events * called, events),
        "specificity": (others * ~called, others),
        "ppv": (events * called, (events + others) * called),
        "npv": (others * ~called, (events + others) * ~called),
    }
    first = np.zeros(1, np.intp)
    shares = np.array([right.sum() / among.sum() for right, among in parts.values()])
    sizes = np.concatenate([outcomes.effective_sizes(among, first) for _, among in parts.values()])
    low, high = wilson(shares, sizes)
    columns = {"estimate": shares, "conf_low": low, "conf_high": high}
    return remarked(pd.DataFrame(columns, index_of(list(parts))), outcomes.coverage)
