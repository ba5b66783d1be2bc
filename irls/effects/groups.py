"""Predictions that depend on a row's group: a choice within it, or its random effects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.columns.frames import Frame, as_table
from irls.columns.output import Names, labelled, shape_of
from irls.columns.table import Table
from irls.effects.intervals import bounded
from irls.effects.new_rows import for_each_row, frame_or_schema, require_columns
from irls.effects.unseen import Unseen
from irls.errors import IrlsError, counted, listing, warn
from irls.formula.encode import Encoder
from irls.formula.inputs import GROUP, Inputs
from irls.formula.reading import read_used
from irls.inference.distributions import critical_value
from irls.inference.fitted import FittedModel
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.sources.batch import Batch, row_weights
from irls.sources.grouped import group_codes, require_whole_groups
from irls.sources.on_dask import OnDask, is_dask

InGroups: TypeAlias = Callable[[FittedModel, Design, Floats | None, Table], Floats]
"""Values for some whole groups, from their design, their offset and their columns."""


def predict_in_groups(
    fitted: FittedModel,
    new: Any,
    offset: Any,
    compute: InGroups,
    names: Names,
    reads_groups: bool,
    unseen: Unseen,
) -> Any:
    """`compute` on the rows of `new`, which needs the group's columns if it `reads_groups`."""
    inputs = fitted.spec.inputs
    group = inputs.group_columns if reads_groups else ()
    if group == (GROUP.key,):
        raise IrlsError("The fit's groups were an array. To predict, fit with them as a column.")
    if inputs.random and not all(
        name in frame_or_schema(as_table(new, [*group])) for name in group
    ):
        raise IrlsError(
            f"To predict for known groups, the new rows need the columns {listing(group)}. To "
            "average over the groups, pass marginal=True."
        )
    are_rivals = reads_groups and fitted.block.absorbs_intercept  # a group's rows share one choice
    if are_rivals and is_dask(new):
        require_columns(frame_or_schema(new), list(group))
        require_whole_groups(inputs, OnDask.of(new, group).apply(partial(_groups_of, group)))
    of_encoded = partial(_of_encoded, fitted, compute)
    values = partial(unseen.values, fitted, of_encoded, shape_of(names, 0)[:-1])
    freq_weights = inputs.freq_weights if are_rivals else None
    return for_each_row(fitted.spec, new, offset, values, names, group, freq_weights)


def _groups_of(group: tuple[str, ...], data: Any) -> Table:
    return read_used(Frame(data), {}, list(group), [], Inputs(group=group))


def _of_encoded(fitted: FittedModel, compute: InGroups, encoder: Encoder) -> Floats:
    return compute(fitted, encoder.design(), encoder.offset(), encoder.table)


def of_fitted_groups(fitted: FittedModel, compute: InGroups, names: Names, batch: Batch) -> Any:
    """`compute` on a partition of the fitted rows, with their labels."""
    values = compute(fitted, batch.design, batch.offset, batch.table)
    return labelled(values, batch.table.index, names)


def choice_linear(
    fitted: FittedModel, design: Design, offset: Floats | None, table: Table
) -> Floats:
    """Xβ + offset. Only its differences within a group mean anything, so aliasing does no harm."""
    return replace(fitted.estimate, collinearity=None).eta(design, offset)


def choices(
    alpha: float | None, fitted: FittedModel, design: Design, offset: Floats | None, table: Table
) -> Floats:
    """Each row's probability of being its group's one choice; with `alpha`, its interval too.

    That is pᵢ = exp(ηᵢ) / Σⱼ exp(ηⱼ) over the group, with the gradient pᵢ(xᵢ − Σⱼ pⱼxⱼ).
    A row with a frequency stands for that many rivals, each of which has this probability.
    """
    column = fitted.spec.inputs.freq_weights
    column = column if column and column.key in table.columns else None
    _, counts = row_weights(Inputs(freq_weights=column), table)
    frequencies = 1.0 if counts is None else counts
    codes, hashes = group_codes(fitted.spec.inputs, table)
    groups, estimate = Cells((), codes, len(hashes)), fitted.estimate
    x, limit = design.by_row(), estimate.limit
    # Each row is compared with its group's best, which under separation is the one that grows most.
    height = design.dot(estimate.finite_part) + (0 if offset is None else offset)
    if limit is not None:
        growth = design.dot(limit.heading)
        is_top = growth >= growth[_best(groups, growth)] - 1e-9 * np.abs(growth).max()
        height = np.where(is_top, height, -np.inf)
    best = _best(groups, height)
    x -= x[best]
    odds = np.exp(estimate.eta(Design.of(x.T), None if offset is None else offset - offset[best]))
    p = np.where(odds == 0, 0, odds / groups.sums(frequencies * odds)[codes])
    if unknown := np.count_nonzero(np.isnan(p)):
        warn(
            f"The fit does not determine the choice among {counted(unknown, 'row')}, given as NaN: "
            "an aliased term varies within their group, or the limit under separation is "
            "ambiguous. Drop the aliased terms, or use ridge=."
        )
    if alpha is None:
        return p
    x -= (groups.indicator(frequencies * np.nan_to_num(p)) @ x)[codes]
    errors = np.where((p > 0) & (p < 1), p * estimate.eta_errors(Design.of(x.T)), np.nan)
    df = fitted.df_of_predictions(lambda: estimate.basis.contract(x.T).T)
    return bounded(fitted, p, errors, critical_value(alpha, df))


def _best(groups: Cells, values: Floats) -> Ints:
    """For each row, a row of its group that has the highest value."""
    highest, best = np.full(groups.count, -np.inf), np.zeros(groups.count, np.intp)
    np.maximum.at(highest, groups.codes, values)
    rows = np.flatnonzero(values == highest[groups.codes])
    best[groups.codes[rows]] = rows
    return best[groups.codes]
