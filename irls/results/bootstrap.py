"""Efron's (1979) bootstrap of any function of a frame, by row or by cluster."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.errors import IrlsError, listing, require_probability, warn, whole_number
from irls.inference.resamples import Resampler
from irls.progress import Progress
from irls.report.provenance import Provenance

_FEW_CLUSTERS = 20


def bootstrap(
    function: Callable[[Any], Any],
    data: Any,
    *,
    repeats: int = 1000,
    cluster: str | Sequence[str] | None = None,
    seed: int = 0,
    alpha: float = 0.05,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Percentile intervals for an analysis of several steps, which is repeated on resamples.

    Parameters
    ----------
    function : callable
        From a frame to a number or a Series. It must take every column from the frame that it is
        given, whose rows are numbered from 0.
    data : pandas or Polars frame
    repeats : int
        The number of resamples.
    cluster : str or list of str, optional
        The column whose clusters are drawn whole. A resample numbers them afresh, so a cluster
        that is drawn twice counts as two. List after it any other column that identifies the
        clusters or units within them, as in ``["school", "pupil"]``, to have it renumbered too.
    seed : int
        The same seed gives the same resamples.
    alpha : float
        One less the confidence level.
    progress : bool, optional
        Whether to show a bar. By default it appears after two seconds, in a terminal or notebook.

    Returns
    -------
    DataFrame
        A row for each number: its `estimate` on the data, `std_error`, `conf_low`, `conf_high`,
        and how many resamples `failed` to give it. Its `attrs` count the resamples by their
        `errors` and by their `warnings`.

    Examples
    --------
    >>> def slopes(rows):
    ...     return irls.glm("exam2 ~ exam1", rows, "gaussian").params
    >>> irls.bootstrap(slopes, students, repeats=50).columns.tolist()
    ['estimate', 'std_error', 'conf_low', 'conf_high', 'failed']
    """
    if not callable(function):
        raise IrlsError("irls.bootstrap takes a function of a frame first, and then the frame.")
    repeats = whole_number("repeats", repeats, 2)
    require_probability("alpha", alpha)
    rng, resampler = np.random.default_rng(whole_number("seed", seed, 0)), Resampler(data, cluster)
    estimate = _as_series(function(resampler.original()))
    trials = _Trials(function, estimate.index)
    with Progress("Bootstrap", progress, " resamples", repeats) as bar:
        draws = np.empty((repeats, len(estimate)))
        for row in draws:
            row[:] = trials.on(resampler.draw(rng))
            bar.advance()
    table = _summary(estimate, draws, alpha)
    table.attrs = trials.report(repeats, int(np.isnan(draws).any(axis=1).sum()))
    footer = {"Intervals": "bootstrap percentile"}
    Provenance(footer, [], "estimates", None, alpha, shows_intervals=True).attach(table)
    _check_resampled(table)
    if cluster is not None:
        renamed = _Trials(function, estimate.index).on(resampler.renumbered(rng))
        _check_clusters(table, renamed, resampler.count)
    return table


def _as_series(value: Any) -> "pd.Series[float]":
    try:
        series = value if isinstance(value, pd.Series) else pd.Series(value)
        if len(series):
            return series if series.dtype == float else series.astype(float)
    except (TypeError, ValueError):
        pass
    raise IrlsError(
        f"The function must return a number or a Series of numbers, and gave a "
        f"{type(value).__name__}. Pick them out, as in fit.params or frame['estimate']."
    )


class _Trials:
    """Runs the function on resamples, and counts what goes wrong in place of showing each case."""

    def __init__(self, function: Callable[[Any], Any], names: "pd.Index[Any]") -> None:
        self.function, self.names, self.n_warned = function, names, 0
        self.errors: Counter[str] = Counter()
        self.warnings: Counter[str] = Counter()

    def on(self, rows: Any) -> Floats:
        with warnings.catch_warnings(record=True) as caught:
            try:
                values = self._in_order(_as_series(self.function(rows)))
            except Exception as error:  # the function has worked on the data, so the rows did this
                self.errors[f"{type(error).__name__}: {error}"] += 1
                values = np.full(len(self.names), np.nan)
        self.warnings.update({str(each.message): 1 for each in caught})
        self.n_warned += bool(caught)
        return values

    def _in_order(self, values: "pd.Series[float]") -> Floats:
        if values.index.equals(self.names):
            return values.to_numpy()
        # If a factor has lost its reference level, the names that remain mean something else.
        if len(odd := self.names.symmetric_difference(values.index, sort=False)):
            raise IrlsError(f"The data and the resample do not both give {listing(odd)}.")
        return values.reindex(self.names).to_numpy()

    def report(self, repeats: int, failed: int) -> dict[Any, dict[str, int]]:
        """Warn once of the failures and once of the warnings, and give the counts of each."""
        cause = f" The commonest error was {_commonest(self.errors)}" if self.errors else ""
        if self.errors.total() == repeats:
            raise IrlsError(f"The function failed on every resample.{cause}")
        if failed:
            warn(
                f"{failed:,} of {repeats:,} resamples failed or gave NaN. The intervals rest on "
                f"the others, and may be too narrow. Merge rare levels, or use fewer terms.{cause}"
            )
        if self.n_warned:
            warn(
                f"{self.n_warned:,} of {repeats:,} resamples gave warnings, which the result's "
                f"attrs['warnings'] counts. The commonest was: {_commonest(self.warnings)}"
            )
        return {"errors": dict(self.errors), "warnings": dict(self.warnings)}


def _commonest(messages: Counter[str]) -> str:
    return messages.most_common(1)[0][0]


def _summary(estimate: "pd.Series[float]", draws: Floats, alpha: float) -> pd.DataFrame:
    """The bounds are draws, rounded outwards, so an infinite draw takes its place in the order."""
    frame = pd.DataFrame(draws)
    with np.errstate(invalid="ignore"):
        columns = {
            "estimate": estimate,
            "std_error": frame.std(),
            "conf_low": frame.quantile(alpha / 2, interpolation="lower"),
            "conf_high": frame.quantile(1 - alpha / 2, interpolation="higher"),
            "failed": frame.isna().sum(),
        }
    index = estimate.index  # named, it gives irls.table and irls.plot_estimates their labels
    index = index.rename("term") if index.names == [None] else index
    return pd.DataFrame({name: each.to_numpy() for name, each in columns.items()}, index)


def _check_resampled(table: pd.DataFrame) -> None:
    estimate, low, high = (table[name] for name in ("estimate", "conf_low", "conf_high"))
    is_outside = ((estimate < low) | (estimate > high)) & ~np.isclose(low, high)
    if is_outside.any():
        warn(
            "An estimate lies outside its own interval. The function must compute everything from "
            "the frame that it is given: a column or an array from outside is not resampled with "
            "its rows. If it does so, the estimate is too biased for percentile intervals."
        )


def _check_clusters(table: pd.DataFrame, renamed: Floats, count: int) -> None:
    """`renamed` is the estimate on the data when its clusters have other numbers."""
    noise = 0.01 * table["std_error"].fillna(0)
    if not np.isclose(renamed, table["estimate"], atol=noise, equal_nan=True).all():
        warn(
            "The function's answer changes when the clusters are renumbered, as they are in each "
            "resample, so the intervals may be wrong. Compute beforehand any column that depends "
            "on their labels, and seed any random step."
        )
    if count < _FEW_CLUSTERS:
        warn(
            f"With only {count} clusters, the bootstrap's intervals are too narrow. Where one fit "
            "answers the question, use its cluster=, whose intervals allow for that."
        )
