"""The events and totals at each value of a 0/1 column, which the fit treats as a number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

_Amounts: TypeAlias = Callable[[Batch], Floats]
Indicators: TypeAlias = dict[str, Floats]
"""By term, the sums of wy, w and w·exp(offset) where it is 0 and where it is 1: shape (3, 2).
Several outcomes add a row each, with their weights."""


def row_amounts(batch: Batch) -> Floats:
    """Each row's wy, w and w·exp(offset), and its weight in each outcome: (amounts, rows)."""
    in_outcome = np.equal.outer(np.arange(batch.n_outcomes), batch.y)
    amounts = np.vstack([batch.y, np.ones(len(batch)), np.exp(batch.first_offsets), in_outcome])
    return batch.weighted(amounts)


def tally_indicators(spec: Spec, rows: Rows, amounts: _Amounts = row_amounts) -> Indicators:
    """Find the terms that are one column of 0s and 1s, and tally them, in at most one pass."""
    names = {
        int(columns[0]): term.name
        for term, columns in spec.term_columns.items()
        if len(term.factors) == len(columns) == 1 and term not in spec.factor_terms
    }
    columns = np.array(list(names), np.intp)
    if len(columns) and rows.sample is not None:  # a sample rules out most columns at once
        columns = columns[_tally(columns, amounts, rows.sample)[0] == 0]
    if not len(columns):
        return {}
    others, sums = rows.sum(partial(_tally, columns, amounts))
    is_indicator = (others == 0) & (sums[:, 1] > 0).all(axis=1)
    return {names[j]: t for j, t in zip(columns[is_indicator], sums[is_indicator], strict=True)}


def _tally(columns: Ints, amounts_of: _Amounts, batch: Batch) -> Sums:
    """For each column, the rows that are neither 0 nor 1, and the sums of `Indicators`."""
    picker = np.equal.outer(np.arange(batch.design.n_columns), columns).astype(np.float64)
    x, amounts = batch.design.dot(picker), amounts_of(batch)
    zeros, ones = x == 0, x == 1
    sums = np.stack([(amounts @ zeros).T, (amounts @ ones).T], axis=2)
    return Sums((np.count_nonzero(~(zeros | ones), axis=0), sums))


def indicator_counts(fitted: FittedModel, sums: Floats) -> Floats:
    """The events and the totals at 0 and at 1, as the model counts a factor's: shape (2, 2)."""
    as_factor = replace(
        fitted.statistics, tallies=[np.delete(sums, 2, axis=0)], exposures=[sums[2]]
    )
    return fitted.level_counts(0, as_factor)
