"""From a formula and the user's data to a spec, coded rows and their totals."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Ints
from irls.columns.frames import Frame
from irls.columns.table import Table
from irls.families.family import Family
from irls.formula.parse import FormulaError
from irls.formula.plan import make_plan
from irls.formula.row_counts import RowCounts
from irls.formula.scan import Reader, learn_spec
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.options import Options
from irls.sources.batch import Batch, make_batch
from irls.sources.on_dask import OnDask, is_dask, plan_on_dask
from irls.sources.partitions import InMemory, Partitions
from irls.sources.rows import Rows, Sums, sum_blocks
from irls.sources.sampling import Sampling, count_units
from irls.sources.totals import Totals

_SAMPLE_RUN = 8  # neighbours share a cache line, so they cost no more than one row


@dataclass(slots=True)
class Data:
    spec: Spec
    row_counts: RowCounts
    rows: Rows
    totals: Totals
    sampling: Sampling | None = None

    @classmethod
    def of(cls, spec: Spec, row_counts: RowCounts, rows: Rows, family: Family) -> "Data":
        """Rows that are already coded, with their totals under this family."""
        return cls(spec, row_counts, rows, rows.sum(partial(Totals.of, family, spec.inputs.trials)))


def load_data(formula: str, data: Any, reader: Reader, is_absorbed: bool, options: Options) -> Data:
    """Read the used columns, learn the spec from them, and code the rows.

    If the intercept `is_absorbed` by the levels of some groups, the terms are coded without it.
    """
    in_memory, family = not is_dask(data), reader.family
    frames: Partitions[Any]
    if in_memory:
        frame = Frame(data)
        plan, frames = make_plan(formula, frame, options, in_memory), InMemory(frame)
    else:
        plan = plan_on_dask(formula, data, options)
        frames = OnDask.of(data, plan.columns)
    try:
        tables: Partitions[Table] = frames.apply(plan.read)
        spec, row_counts, values = learn_spec(
            plan, tables.reduce, in_memory, reader, is_absorbed, options
        )
        batches = tables.apply(partial(make_batch, spec, family, values))
        rows = Rows(batches, row_counts.used, Basis.of(len(spec.column_names)))
        share = 0.0 if is_absorbed else sample_share(rows.n_rows, len(rows.basis))
        count = partial(Totals.of, family, spec.inputs.trials)
        totals, samples = rows.sum_partitions(partial(_first_pass, count, rows.basis, share))
    except FormulaError as error:
        raise plan.locate(error) from error.__cause__
    if samples:
        rows.sample = Batch.concatenate(samples)
    return Data(
        spec, row_counts, rows, totals, count_units(plan, data) if spec.inputs.is_survey else None
    )


def sample_share(n_rows: int, n_columns: int) -> float:
    """The share of rows that is worth fitting first, for a start; 0 on small data."""
    size = max(4000, 25 * n_columns, min(n_rows // 24, 200_000))
    return size / n_rows if n_rows >= max(4 * size, 20_000) else 0.0


def _first_pass(count: Any, basis: Basis, share: float, batch: Batch) -> Sums:
    """A partition's totals, and a list with its `share` of the sample."""
    samples = []
    if share:
        sample = batch.take(_spread(len(batch), share))
        samples.append(replace(sample, source=None, groups=[]))
    return Sums((sum_blocks(count, basis, batch), samples))


def _spread(n_rows: int, share: float) -> Ints:
    """Short runs from all over the rows, jittered so that no period in the data matches theirs."""
    n_runs = max(1, round(n_rows * share / _SAMPLE_RUN))
    jitter = np.arange(n_runs) ** 2 * 0.6180339887498949 % 1
    starts = ((np.arange(n_runs) + jitter) * (n_rows / n_runs)).astype(np.intp)
    rows = (starts[:, None] + np.arange(_SAMPLE_RUN)).ravel()
    return rows[rows < n_rows]
