"""Reading rows that the fit never saw, from any kind of frame, and answering in the same kind."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats
from irls.columns.frames import Frame, as_table, library_of
from irls.columns.output import Names, labelled, shape_of
from irls.columns.table import Table
from irls.errors import IrlsError, listing, warn
from irls.formula.encode import Encoder
from irls.formula.inputs import Inputs, OptionColumn, require_column
from irls.formula.reading import read_used
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch, make_batch
from irls.sources.on_dask import OnDask, is_dask, schema_of
from irls.threads import serial_blas


def for_each_row(
    spec: Spec,
    new: Any,
    offset: Any,
    compute: Callable[[Encoder], Floats],
    names: Names,
    group: tuple[str, ...] = (),
    freq_weights: OptionColumn | None = None,
    weights: OptionColumn | None = None,
) -> Any:
    """`compute` on the complete rows of `new`, and NaN in the others.

    Its table also has the `group` columns, and the `freq_weights` and `weights` if `new` has them.
    """
    spec = _with_offset(spec, offset)
    require_rowwise(spec)
    new = as_table(new, [*spec.used_columns, *group, *([weights.key] if weights else [])])
    freq_weights, weights = (
        column if column and column.key in frame_or_schema(new) else None
        for column in (freq_weights, weights)
    )
    inputs = Inputs(
        offset=spec.inputs.offset,
        absorbed=spec.inputs.absorbed,
        group=group,
        weights=weights,
        freq_weights=freq_weights,
    )
    columns = list(dict.fromkeys([*spec.used_columns, *group, *inputs.weight_columns]))
    work = partial(_for_frame, spec, inputs, columns, offset, compute, names)
    if library_of(new) == "polars":
        return _as_polars(work(new))
    if not is_dask(new):
        return work(new)
    if not (offset is None or np.isscalar(offset)):
        raise IrlsError("With Dask, offset must be a number or the name of a column.")
    work(schema_of(new))  # so that an absent column is refused now, and not on a worker
    return OnDask.of(new, columns).each(work, names)


def _for_frame(
    spec: Spec,
    inputs: Inputs,
    columns: list[str],
    offset: Any,
    compute: Callable[[Encoder], Floats],
    names: Names,
    new: Any,
) -> Any:
    frame, given = Frame(new), {}
    require_columns(frame, [*spec.variables, *inputs.grouping_columns, *inputs.group])
    column = inputs.offset
    if column and column.name is None:
        repeated = np.full(len(frame), offset) if np.isscalar(offset) else offset
        given[column.key] = frame.align("offset", repeated)
    elif isinstance(offset, str):
        require_column("offset", offset, frame, in_formula=False)
    # Holding BLAS to one thread would take a tenth of the time of a single row.
    with serial_blas if len(frame) > 1 else nullcontext(), np.errstate(all="ignore"):
        table = read_used(frame, given, columns, spec.right_side, inputs)
        values = compute(Encoder(spec, table)) if table.n_rows else np.empty(shape_of(names, 0))
    return _in_all_rows(table, values, names)


def _in_all_rows(table: Table, values: Floats, names: Names) -> Any:
    """The values of a table's rows, with NaN in those of its frame that it left out."""
    assert table.frame_index is not None
    if table.kept is not None:
        complete, values = values, np.full(shape_of(names, len(table.frame_index)), np.nan)
        values[..., table.kept] = complete
    return labelled(values, table.frame_index, names)


def in_kind_of(data: Any, table: Table, values: Floats, names: Names) -> Any:
    """The values of a `table` that was read from `data`, as `for_each_row` would give them."""
    found = _in_all_rows(table, values, names)
    return _as_polars(found) if library_of(data) == "polars" else found


def _as_polars(result: Any) -> Any:
    """Polars marks a missing value with null, where pandas has NaN."""
    import polars as pl

    if result.ndim == 1:
        if result.dtype.kind in "fiub":
            return pl.Series(str(result.name), result.to_numpy(), nan_to_null=True)
        labels = (formatting.level(v) if isinstance(v, pd.Interval) else v for v in result)
        return pl.Series(
            str(result.name), [None if pd.isna(v) else v for v in labels], strict=False
        )
    return pl.DataFrame([_as_polars(result[name]) for name in result])


def _with_offset(spec: Spec, offset: Any) -> Spec:
    """The spec with `offset`, if given, in place of the whole offset that was fitted."""
    if offset is None:
        if spec.inputs.offset and spec.inputs.offset.name is None:
            raise IrlsError(
                "The fit's offset was an array, so new rows need theirs: pass offset= to predict, "
                "or fit with the offset as a column."
            )
        return spec
    if not spec.offset_columns:
        raise IrlsError("The model was fitted without an offset, so predict cannot take one.")
    column = OptionColumn("offset", offset if isinstance(offset, str) else None)
    parts = (replace(spec.parts[0], offsets=()), spec.parts[1]) if spec.parts else ()
    kept = tuple(factor for factor in spec.offsets if parts and factor.code in parts[1].offsets)
    return replace(spec, offsets=kept, parts=parts, inputs=replace(spec.inputs, offset=column))


def frame_or_schema(data: Any) -> Frame:
    """The data, or if it is on Dask, its columns with no rows."""
    return Frame(schema_of(data) if is_dask(data) else data)


def require_columns(frame: Frame, names: list[str]) -> None:
    if lacking := [name for name in names if name not in frame]:
        raise IrlsError(
            f"{frame.describe_unknown(lacking[0])} The model needs {listing(names, 20)}."
        )


def require_rowwise(spec: Spec) -> None:
    """Refuse to evaluate, on other rows, a factor that is not a function of its row alone."""
    for factor in spec.right_side:
        if not factor.rowwise:
            raise IrlsError(
                f"{factor.code} depends on other rows, so it cannot be evaluated on new ones. "
                "Refit with center(x) or standardize(x), which remember the fitted rows' "
                "statistics, or put the number itself, or a ready column, in the formula."
            )


def for_new_rows(spec: Spec) -> Spec:
    """The spec, if other rows can supply all that it needs."""
    require_rowwise(spec)
    return _with_offset(spec, None)


def with_weights_in(frame: Frame, spec: Spec, what: str, with_trials: bool = False) -> Spec:
    """The spec without its clusters, and without the weights that a frame has no column for."""
    inputs = replace(spec.inputs, cluster=(), strata=None, subpop=None)
    trials = inputs.trials if with_trials else None
    for column in filter(None, (inputs.weights, inputs.freq_weights, trials)):
        if column.key not in frame:
            warn(
                f"{what} has no column for {column.option} ({column.label}), so its rows count "
                "equally."
            )
            absent: dict[str, Any] = {column.option: None}
            inputs = replace(inputs, **absent)
    return spec.with_inputs(inputs)


def held_out(
    fitted: FittedModel, data: Any, weights: bool, also: Sequence[str]
) -> tuple[Batch, Encoder]:
    """The response and weights of new rows, as a batch with no columns, and their encoder.

    The batch's table has the columns in `also` too.
    """
    if is_dask(data):
        raise IrlsError("Held-out data must be in memory. Call .compute() on the Dask frame.")
    frame, spec = Frame(data), for_new_rows(fitted.spec)
    if not weights:
        spec = spec.with_inputs(replace(spec.inputs, weights=None))
    spec = with_weights_in(frame, spec, "The held-out data")
    inputs = spec.inputs
    names = [*spec.response.factor.columns, *spec.used_columns, *inputs.weight_columns]
    require_columns(frame, list(inputs.group_columns))
    factors = [*spec.factors.values(), spec.response.factor, *spec.offsets]
    table = read_used(frame, {}, [*names, *inputs.group_columns, *also], factors, inputs)
    batch = make_batch(replace(spec.part(())[0], parts=spec.parts), fitted.family, {}, table)
    if batch is None:
        raise IrlsError("The held-out data has no complete rows. Check its missing values.")
    return batch, Encoder(spec, table)
