"""A survey's tallies without its weights: the people who were asked, not those they stand for."""

from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.effects.indicators import row_amounts, tally_indicators
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums


def tally_unweighted(spec: Spec, rows: Rows) -> dict[str, Floats]:
    """By term, the sums of `row_amounts` at each level of a factor or a 0/1 column."""
    factors = zip(spec.factor_terms, rows.sum(partial(_tally, spec)), strict=True)
    found = {term.name: sums for term, sums in factors if len(term.factors) == 1}
    return found | tally_indicators(spec, rows, partial(_amounts, spec))


def _amounts(spec: Spec, batch: Batch) -> Floats:
    """Trials and frequencies still count."""
    assert spec.inputs.weights is not None
    weights = batch.row_weights / batch.table.numbers(spec.inputs.weights.key)
    return row_amounts(replace(batch, weights=weights))


def _tally(spec: Spec, batch: Batch) -> Sums:
    amounts = _amounts(spec, batch)
    return Sums(np.array([*map(cells.sums, amounts)]) for cells in batch.groups)
