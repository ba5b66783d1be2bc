"""Rows in groups, arranged so that every pass sees whole groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats, Ints
from irls.columns.column import example_rows
from irls.columns.identify import arbitrary, identify_together, is_text
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.formula.inputs import GROUP, Inputs
from irls.formula.learning import TYPES_DIFFER
from irls.matrix.runs import Runs
from irls.sources.batch import Batch
from irls.sources.load import sample_share
from irls.sources.partitions import Partitions
from irls.sources.rows import Rows

MAX_REPEATED_ROWS = 50_000_000


def group_codes(inputs: Inputs, table: Table) -> tuple[Ints, Array]:
    """Each row's group, numbered as they first appear, and a hash of each group's label."""
    codes, hashes = identify_together([table.columns[key] for key in inputs.group])
    if codes[0] or np.diff(codes).min(initial=0) < 0 or codes[-1] + 1 < len(hashes):
        codes, used = pd.factorize(codes)
        hashes = hashes[used]
    return codes, hashes


def require_whole_groups(inputs: Inputs, tables: Partitions[Table]) -> None:
    """Refuse Dask partitions that split a group."""
    if tables.in_memory:
        return
    found = tables.reduce(partial(_hashes, inputs))
    if len({are_text for _, are_text in found}) > 1:  # 7 and "7" would be two groups
        raise IrlsError(f"{inputs.group_name}: {TYPES_DIFFER}")
    hashes = np.concatenate([each for each, _ in found] or [np.empty(0)])
    if len(np.unique(hashes)) < len(hashes):
        raise IrlsError(
            f"Some groups of {inputs.group_name} have rows in more than one of Dask's partitions. "
            f"Bring each group together first: data = data.shuffle(on={list(inputs.group)!r})"
            ".persist()."
        )


def _hashes(inputs: Inputs, table: Table) -> list[tuple[Array, tuple[bool, ...]]]:
    are_text = tuple(is_text(key, table.columns[key]) for key in inputs.group)
    return [(group_codes(inputs, table)[1], are_text)] if table.n_rows else []


def in_runs(inputs: Inputs, rows: Rows, repeats_rows: bool = False) -> Rows:
    """The rows sorted by group, and within it by any nested groupings.

    With `repeats_rows`, each comes as often as its frequency says.
    """
    return replace(rows, sample=None).apply(partial(_in_runs, inputs, repeats_rows))


def _in_runs(inputs: Inputs, repeats_rows: bool, batch: Batch) -> Batch:
    codes, hashes = group_codes(inputs, batch.table)
    columns = {key: batch.table.columns[key] for key in inputs.design_columns}
    table, batch = Table(columns, len(batch)), replace(batch, groups=[])
    keys = [*(batch.random.codes[:-1] if batch.random else ()), codes]
    is_sorted = all(np.count_nonzero(np.diff(key)) == key.max() for key in keys)
    order = None if is_sorted else np.lexsort(keys)
    if repeats_rows and (counts := batch.freq_weights) is not None:
        if counts.sum() > MAX_REPEATED_ROWS:
            raise IrlsError(
                f"The frequencies stand for {counts.sum():,.0f} rows, over the limit of "
                f"{MAX_REPEATED_ROWS:,}. Groups so large need no conditioning: use fixed effects."
            )
        order = np.arange(len(batch)) if order is None else order
        order = order.repeat(counts[order].astype(np.intp))
        batch = replace(batch, weights=batch.per_copy(batch.row_weights), freq_weights=None)
    if order is not None:
        batch, table, codes = batch.take(order), table.take(order), codes[order]
    runs = Runs.of_sizes(np.bincount(codes))
    for column in (*inputs.cluster, *filter(None, [inputs.strata])):
        clusters = identify_together([table.columns[column.key]])[0]
        if (clusters != runs.spread(clusters[runs.starts])).any():
            raise IrlsError(
                f"{column.option} ({column.label}) varies within a group of {inputs.group_name}, "
                "whose rows have one likelihood. Each of its levels must hold whole groups."
            )
    table = table.assign({GROUP.key: runs.spread(hashes.view(np.int64))})
    return replace(batch, runs=runs, source=table, where=None)


def with_sample(rows: Rows) -> Rows:
    """The rows with a sample of whole groups, if they are many."""
    if not (share := sample_share(rows.n_rows, len(rows.basis))):
        return rows
    sample = Batch.concatenate(rows.sum_partitions(partial(_sample, round(1 / share))))
    return replace(rows, sample=sample) if len(sample) < rows.n_rows / 3 else rows


def _sample(every: int, batch: Batch) -> list[Batch]:
    assert batch.runs is not None
    runs = Runs.of_sizes(batch.runs.sizes[::every])
    rows = np.arange(runs.edges[-1]) + runs.spread(batch.runs.starts[::every] - runs.starts)
    return [replace(batch.take(rows), runs=runs, source=None)]


def count_varying(group: Sequence[str], names: list[str], batch: Batch) -> Floats:
    """For each variable, the rows where it differs from one row of their group."""
    codes, hashes = identify_together(batch.table.columns[name] for name in group)
    examples = example_rows(codes, len(hashes))
    values = np.array([arbitrary(batch.table.columns[name]) for name in names])
    return np.asarray((values != values[:, examples[codes]]).sum(axis=1))
