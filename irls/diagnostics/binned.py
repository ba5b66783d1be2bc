"""Mean residuals in bins of a number, or in the levels of a factor."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints
from irls.columns.column import as_labels
from irls.columns.output import index_of
from irls.columns.table import is_numeric
from irls.diagnostics.bins import bin_starts, sort_into_ties
from irls.diagnostics.outcomes import Checked
from irls.errors import IrlsError, whole_number
from irls.formula.encode import Encoder
from irls.formula.groupings import Grouping
from irls.formula.levels import Categorical, LevelCounts
from irls.matrix.coded import Cells

MAX_BINS = 60

Totals: TypeAlias = Callable[[Checked, Cells], Floats]
"""Each cell's expected total and the variance of its residual, of shape (2, cells)."""


def binned_residuals(
    rows: Checked, variable: str | None, bins: int | None, totals: Totals
) -> pd.DataFrame:
    """In bins of a variable or of the fitted mean: its mean `x`, the mean `residual`, and that
    one's `std_error` (Gelman and Hill, 2007).
    """
    batch, weights = rows.batch, rows.batch.row_weights
    random = rows.fitted.block.random
    spread = random.spread(Encoder(rows.fitted.spec, batch.table)) if random else None
    (mean,) = rows.fitted.means(rows.eta, spread)
    along = mean.value if variable is None else batch.table.numbers(variable)
    order, runs = sort_into_ties(along, floor=0)
    if bins is None:
        bins = min(math.isqrt(_count_units(rows, order, runs)), MAX_BINS)
    bins = whole_number("bins", bins, 1)
    starts = runs[bin_starts(np.add.reduceat(weights[order], runs), len(batch), bins)]
    cells = _cells(order, starts)
    actual, expected, error = _compared(rows, cells, totals)
    x = cells.sums(weights * along) / cells.sums(weights)
    return pd.DataFrame({"x": x, "residual": actual - expected, "std_error": error})


def _cells(order: Ints, starts: Ints) -> Cells:
    """Each row's stretch, of those that start at these places in the `order`."""
    codes = np.empty(len(order), np.intp)
    codes[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    return Cells((), codes, len(starts))


def _count_units(rows: Checked, order: Ints, runs: Ints) -> int:
    """The observations. With random effects, a group's rows that share a value count once."""
    counts, table = [rows.batch.nobs], rows.batch.table
    for columns in rows.fitted.spec.inputs.random:
        groups = Grouping.learn(table, columns)[1].codes.astype(np.int64)
        counts.append(len(np.unique(groups * len(runs) + _cells(order, runs).codes)))
    return min(counts)


def is_factor(rows: Checked, variable: str) -> bool:
    """Whether a column holds labels, or numbers that the model takes for labels."""
    spec = rows.fitted.spec
    as_levels = (factor.own_column for factor in spec.factors.values() if factor.levels)
    is_number = is_numeric(rows.batch.table.columns[variable], allow_bool=False)
    return not is_number or variable in (*as_levels, *spec.inputs.grouping_columns)


def actual_and_expected(rows: Checked, variable: str, totals: Totals) -> pd.DataFrame:
    """For each level: the mean response, the mean prediction, and their gap's `std_error`."""
    labels = as_labels(rows.batch.table.columns[variable])
    if labels.codes.min() < 0:  # the rows were kept, as by x.fillna(...) in the formula
        codes = np.where(labels.codes < 0, len(labels.levels), labels.codes.astype(np.intp))
        labels = replace(labels, codes=codes, levels=[*labels.levels, "(missing)"])
    levels = LevelCounts.of(Categorical(labels), None).present
    if len(levels) > MAX_BINS:
        raise IrlsError(
            f"{variable} has {len(levels):,} levels, and at most {MAX_BINS} can be drawn. "
            "Recode it into wider groups, and pass those rows as data=."
        )
    cells, shown = Cells((), labels.codes, len(labels.levels)), map(labels.levels.index, levels)
    figures = _compared(rows, cells, totals).T[list(shown)]
    return pd.DataFrame(figures, index_of(levels, variable), ["actual", "expected", "std_error"])


def _compared(rows: Checked, cells: Cells, totals: Totals) -> Floats:
    """For each cell, the mean response, the mean prediction, and the error of their difference."""
    batch, (expected, variance) = rows.batch, totals(rows, cells)
    sums = np.array([cells.sums(batch.weighted(batch.y)), expected, np.sqrt(variance)])
    return np.asarray(sums / cells.sums(batch.row_weights))


def expected_totals(rows: Checked, cells: Cells) -> Floats:
    """The `Totals` of independent rows: Σwμ and φΣwV(μ)."""
    fitted, batch, mean = rows.fitted, rows.batch, rows.fitted.distribution.mean(rows.eta)
    variances = fitted.statistics.scale * batch.row_weights * fitted.family.variance(mean)
    column = fitted.spec.inputs.weights if rows.coverage.weighted_by else None
    if column and not fitted.covariance.trusts_likelihood and fitted.df_dispersion == math.inf:
        variances *= batch.table.numbers(column.key)  # a sampling weight adds no precision
    return np.array([cells.sums(batch.weighted(mean)), cells.sums(variances)])
