"""Rows sorted by cluster, and within it by time."""

from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError, counted
from irls.formula.encode import option_numbers
from irls.formula.inputs import Inputs, OptionColumn
from irls.matrix.runs import Runs
from irls.sources.batch import Batch
from irls.sources.grouped import group_codes, require_whole_groups
from irls.sources.rows import Rows


def in_clusters(inputs: Inputs, rows: Rows) -> Rows:
    """The rows with their `runs`, and with their `gaps` if they have a time."""
    inputs = replace(inputs, group=tuple(inputs.cluster_columns))
    require_whole_groups(inputs, rows.partitions.apply(Batch.get_table))
    return replace(rows, sample=None).apply(partial(_sorted, inputs))


def _sorted(inputs: Inputs, batch: Batch) -> Batch:
    table = batch.table
    codes, _ = group_codes(inputs, table)
    times = None if inputs.time is None else _times(inputs.time, table)
    table = Table({key: table.columns[key] for key in inputs.group}, len(batch))
    batch, runs, gaps = replace(batch, groups=[]), Runs.of_sizes(np.bincount(codes)), None
    if times is not None or np.diff(codes).min(initial=0) < 0:
        order = np.lexsort([codes] if times is None else [times, codes])
        batch, table = batch.take(order), table.take(order)
        gaps = None if times is None else _gaps(inputs, times[order], runs)
    return replace(batch, runs=runs, gaps=gaps, source=table, where=None)


def _times(time: OptionColumn, table: Table) -> Floats:
    if not is_numeric(table.columns[time.key]):
        raise IrlsError(
            f"time ({time.label}) must be numbers, as the correlation is that of rows 1 apart. "
            "Number the visits, or for dates count the days: (dates - dates.min()).dt.days."
        )
    return option_numbers(table, time)


def _gaps(inputs: Inputs, times: Floats, runs: Runs) -> Floats:
    gaps = np.diff(times, prepend=0)
    gaps[runs.starts] = np.inf
    if len(repeats := times[gaps == 0]):
        raise IrlsError(
            f"time repeats within a cluster of {inputs.cluster[0].label} in "
            f"{counted(len(repeats), 'row')}, as at {repeats[0]:.12g}, and AR(1) would give those "
            "a correlation of 1. Keep one row for each time, or pass correlation='exchangeable' "
            "without time=."
        )
    return gaps
