"""How well the predictions tell events from the rest: the ROC curve and its area."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints
from irls.diagnostics.outcomes import Checked, Coverage, Outcomes, outcome_labels
from irls.errors import IrlsError
from irls.inference.distributions import critical_value
from irls.inference.fingerprint import row_bits

_DIFFERENT_ROWS = (
    "The models were fitted on different rows, so their AUCs cannot be paired. Fit both on the "
    "same complete rows, or pass rows to compare them on as data=."
)
_NEEDS_INDEPENDENCE = (
    "DeLong's interval needs independent rows, but this fit is clustered. Bootstrap "
    "whole clusters with irls.bootstrap, or refit without cluster= if the rows are independent."
)


@dataclass(frozen=True, eq=False)
class Roc(Coverage):
    """A receiver operating characteristic.

    Attributes
    ----------
    auc : float
        The chance that an event has a higher prediction than a non-event, ties counting half.
    curve : DataFrame
        The `false_positive_rate` and `true_positive_rate` when every row with a probability of
        at least `threshold` is called an event. It runs from (0, 0) to (1, 1).
    """

    auc: float
    curve: pd.DataFrame
    _interval: tuple[float, float] | None

    @property
    def auc_ci(self) -> tuple[float, float]:
        """DeLong's 95% interval for `auc`, cut off at 0 and 1."""
        if self._interval is None:
            raise IrlsError(_NEEDS_INDEPENDENCE)
        return self._interval

    def __repr__(self) -> str:
        low, high = self._interval or (math.nan, math.nan)
        interval = "" if math.isnan(low) else f" (95% CI {low:.3f} to {high:.3f})"
        return f"AUC = {self.auc:.3f}{interval}{self.remark}"


@dataclass(frozen=True, eq=False)
class AucComparison(Coverage):
    """DeLong's test that two models have the same AUC on the same rows.

    Attributes
    ----------
    auc : tuple
        The first model's and the second's.
    difference, std_error : float
        The first less the second, and its standard error.
    conf_int : tuple
        The 95% interval of the difference.
    statistic, p_value : float
        z, and its two-sided p-value.
    """

    auc: tuple[float, float]
    difference: float
    std_error: float
    conf_int: tuple[float, float]
    statistic: float
    p_value: float

    def __repr__(self) -> str:
        low, high = self.conf_int
        p_value = f"p = {self.p_value:.4g}" if self.p_value else "p < 1e-300"
        return (
            f"DeLong's test: AUC {self.auc[0]:.3f} against {self.auc[1]:.3f}, difference "
            f"{self.difference:.3f} (95% CI {low:.3f} to {high:.3f}), z = {self.statistic:.3f}, "
            f"{p_value}{self.remark}"
        )


class Placements(NamedTuple):
    """For each run of ties, the share of non-events that rank below it (`of_events`), and the
    share of events that rank above it (`of_others`). Ties count half.
    """

    auc: float
    true_rate: Floats
    false_rate: Floats
    of_events: Floats
    of_others: Floats


def placements(events: Floats, others: Floats) -> Placements:
    """The AUC and its placements, from each run's weight of outcomes, by rising prediction."""
    true_rate, false_rate = (sums / sums[-1] for sums in map(sums_from_top, (events, others)))
    of_events = 1 - (false_rate[:0:-1] + false_rate[-2::-1]) / 2
    of_others = (true_rate[:0:-1] + true_rate[-2::-1]) / 2
    auc = float(np.minimum(events @ of_events / events.sum(), 1))
    return Placements(auc, true_rate, false_rate, of_events, of_others)


def roc(outcomes: Outcomes) -> Roc:
    """The ROC curve, and its area with the variance of DeLong, DeLong and Clarke-Pearson (1988)."""
    auc, true_rate, false_rate, of_events, of_others = _placements(outcomes)
    variance = _variance(
        outcomes, outcomes.by_row(of_events - auc), outcomes.by_row(of_others - auc)
    )
    margin = critical_value(0.05, math.inf) * math.sqrt(variance)
    low, high = np.clip([auc - margin, auc + margin], 0, 1).tolist()

    thresholds = np.append(np.inf, outcomes.fitted.distribution.mean(outcomes.eta[::-1]))
    rates = {"false_positive_rate": false_rate, "true_positive_rate": true_rate}
    curve = pd.DataFrame({"threshold": thresholds, **rates}, copy=False)
    interval = None if outcomes.is_clustered else (low, high)
    return Roc(auc, curve, interval, **vars(outcomes.coverage))


def sums_from_top(amounts: Floats) -> Floats:
    """The cumulative `amounts` from the highest run down, starting at 0."""
    return np.append(0, np.cumsum(amounts[::-1]))


def both_outcomes(outcomes: Outcomes, what: str) -> tuple[Floats, Floats]:
    """The weight of events and of others in each run, if the rows have some of each."""
    events, others = outcomes.run_totals()
    if not (events.any() and others.any()):
        only = outcome_labels(outcomes.fitted)[bool(events.any())]
        raise IrlsError(
            f"{what} needs both outcomes, but {outcomes.fitted.spec.response.factor.code} "
            f"is {only!r} in every row. Pass more rows."
        )
    return events, others


def _placements(outcomes: Outcomes) -> Placements:
    return placements(*both_outcomes(outcomes, "A ROC curve"))


def _variance(outcomes: Outcomes, of_events: Floats, of_others: Floats) -> float:
    """The variance of an AUC or a difference, from each row's placements less their mean."""
    sides = (outcomes.events, of_events), (outcomes.others, of_others)
    if outcomes.are_counts:
        return sum(_variance_of_mean(*side) for side in sides)
    influences = sum(_influences(outcomes, *side) for side in sides)
    return float(np.sum(influences**2 / outcomes.freq_weights))


def _variance_of_mean(counts: Floats, deviations: Floats) -> float:
    """The variance of a mean, from deviations that each occur `counts` times."""
    n = round(counts.sum())
    return float(counts @ deviations**2) / (n * (n - 1)) if n > 1 else math.nan


def _influences(outcomes: Outcomes, weights: Floats, deviations: Floats) -> Floats:
    """Each row's influence on a weighted mean. The sum of their squares estimates its variance."""
    n = float(np.sum((weights > 0) * outcomes.freq_weights))
    correction = math.sqrt(n / (n - 1)) if n > 1 else math.nan
    return np.asarray(weights * deviations * correction / weights.sum())


def compare_auc(a: Checked, b: Checked, are_held_out: bool) -> AucComparison:
    """DeLong's paired test: a row's two placements are subtracted before they are averaged."""
    first, second = map(Outcomes.of, _paired(a, b, are_held_out))
    if first.is_clustered or second.is_clustered:
        raise IrlsError(_NEEDS_INDEPENDENCE)
    mine, theirs = _placements(first), _placements(second)
    runs = np.empty(len(second.order), np.intp)
    runs[second.order] = second.by_row(np.arange(len(second.eta)))
    runs, difference = runs[first.order], mine.auc - theirs.auc
    of_events = first.by_row(mine.of_events) - theirs.of_events[runs] - difference
    of_others = first.by_row(mine.of_others) - theirs.of_others[runs] - difference
    rows = replace(first, are_counts=first.are_counts and second.are_counts)
    error = math.sqrt(_variance(rows, of_events, of_others))
    z = float(np.divide(difference, error)) if difference else 0.0
    margin = critical_value(0.05, math.inf) * error
    return AucComparison(
        (mine.auc, theirs.auc),
        difference,
        error,
        (difference - margin, difference + margin),
        z,
        math.erfc(abs(z) / math.sqrt(2)),
        **vars(first.coverage),
    )


def _paired(a: Checked, b: Checked, are_held_out: bool) -> tuple[Checked, Checked]:
    """Two models' rows in one order. Of held-out rows, only those that both predict."""
    if are_held_out:
        _, mine, theirs = np.intersect1d(_places(a), _places(b), True, return_indices=True)
        if not len(mine):
            raise IrlsError("No held-out row has a prediction from both models. Check its gaps.")
        a, b = a.keeping(mine), b.keeping(theirs)
    else:
        b = _in_order_of(a, b)
    if not np.array_equal(a.batch.y, b.batch.y):
        raise IrlsError(
            "The models' responses differ, so their AUCs cannot be paired. Model the same event "
            "on the same rows."
        )
    if not np.allclose(a.batch.row_weights, b.batch.row_weights, rtol=1e-12, atol=0):
        raise IrlsError(
            "The models weight the rows differently, so their AUCs cannot be paired. Pass "
            "weights=False, or fit both with the same weights."
        )
    return a, b


def _in_order_of(a: Checked, b: Checked) -> Checked:
    """Fitted rows are matched by their labels, and must agree in the variables that both use."""
    mine, theirs = a.batch.table.index, b.batch.table.index
    if len(mine) != len(theirs):
        raise IrlsError(_DIFFERENT_ROWS)
    if theirs.is_unique and mine.is_unique:
        order = theirs.get_indexer(mine)
    else:  # a model of groups has sorted its rows
        order = np.argsort(_places(b))[np.argsort(np.argsort(_places(a)))]
    if not theirs[order].equals(mine):
        raise IrlsError(_DIFFERENT_ROWS)
    b = b.keeping(order)
    for name in {*a.fitted.spec.variables} & {*b.fitted.spec.variables}:
        first, second = (row_bits(rows.batch.table.columns[name]) for rows in (a, b))
        if not np.array_equal(first, second):
            raise IrlsError(_DIFFERENT_ROWS)
    return b


def _places(rows: Checked) -> Ints:
    """The rows' positions in the user's frame."""
    kept = rows.batch.table.kept
    return np.arange(len(rows.batch)) if kept is None else kept
