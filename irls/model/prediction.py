"""A record applied to new rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, chunks
from irls.columns.frames import Frame
from irls.columns.table import Table, read_table
from irls.errors import IrlsError, counted, warn
from irls.formula.encode import Encoder
from irls.formula.spec import Inputs, Spec
from irls.matrix.design import Design
from irls.model.record import Record
from irls.sources.batch import Batch, make_batch
from irls.sources.on_dask import OnDask, is_dask, schema_of
from irls.threads import in_threads

Output: TypeAlias = Callable[[Record, Design, Floats], Floats]
"""Values of the shape (columns, rows), from the rows' design and linear predictor."""


def linear(record: Record, design: Design, eta: Floats) -> Floats:
    return eta


def mean(record: Record, design: Design, eta: Floats) -> Floats:
    return record.family.link.mean(eta)


def require_rowwise(spec: Spec) -> None:
    """Refuse to evaluate, on other rows, a factor that is not a function of its row alone."""
    for factor in (*spec.factors.values(), *spec.offsets):
        if not factor.rowwise:
            raise IrlsError(
                f"{factor.code} depends on other rows, so it cannot be evaluated on new ones. "
                "Refit with center(x) or standardize(x), which remember the fitted rows' "
                "statistics, or put the number itself, or a ready column, in the formula."
            )


def predict(record: Record, new: Any, offset: Any, output: Output, names: Sequence[str]) -> Any:
    """`output` on each row of `new`: a Series if it has one name, else a frame."""
    spec = _with_offset(record.spec, offset)
    require_rowwise(spec)
    work = partial(_predict_frame, record, spec, offset, output, names)
    if not is_dask(new):
        return work(new)
    if np.ndim(offset):
        raise IrlsError("With Dask, offset must be a number or the name of a column.")
    work(schema_of(new))  # so that an absent column is refused now, and not on a worker
    source = OnDask.of(new, [*spec.variables, *spec.offset_columns])
    frame = source.frame(lambda part: pd.DataFrame(work(part)), names)
    return frame[names[0]] if len(names) == 1 else frame


def _with_offset(spec: Spec, offset: Any) -> Spec:
    """The spec with `offset`, if given, in place of the whole offset that was fitted."""
    if offset is None:
        if spec.inputs.offset == "(offset)":
            raise IrlsError(
                "The fit's offset was an array, so new rows need theirs: pass offset= to predict, "
                "or fit with the offset as a column."
            )
        return spec
    if not spec.offset_columns:
        raise IrlsError("The model was fitted without an offset, so predict cannot take one.")
    name = offset if isinstance(offset, str) else "(offset)"
    return replace(spec, offsets=(), inputs=Inputs(offset=name))


def _predict_frame(
    record: Record, spec: Spec, offset: Any, output: Output, names: Sequence[str], new: Any
) -> Any:
    frame, given = Frame(new), {}
    if spec.inputs.offset == "(offset)":
        repeated = offset if np.ndim(offset) else np.full(len(frame), offset)
        given["(offset)"] = frame.align("offset", repeated)
    table = _read(spec, frame, [*spec.variables, *spec.offset_columns], given)
    values = np.full((len(names), len(frame)), np.nan)
    if table.n_rows:
        encoder = Encoder(spec, table)
        design = encoder.design()
        eta = determined_eta(record, design, encoder.offset())
        values[:, slice(None) if table.kept is None else table.kept] = _by_blocks(
            lambda block, rows: output(record, block, eta[rows]), design
        )
    if len(names) == 1:
        return pd.Series(values[0], index=frame.index, name=names[0], copy=False)
    return pd.DataFrame(values.T, index=frame.index, columns=list(names), copy=False)


def _by_blocks(function: Callable[[Design, slice], Floats], design: Design) -> Floats:
    """A function's values for each row, computed in cache-sized blocks."""
    blocks = chunks(design.n_rows, design.block_rows)
    parts = in_threads(lambda rows: function(design.take(rows).widened(), rows), blocks)
    return np.concatenate(list(parts), axis=-1)


def _read(
    spec: Spec, frame: Frame, names: list[str], given: dict[str, Any], weights: Sequence[str] = ()
) -> Table:
    values = {name: given[name] if name in given else frame[name] for name in names}
    bare = [f.expression.column for f in spec.factors.values() if f.levels is None]
    exact = {f.expression.labelled for f in spec.factors.values()}
    stack = [name for name in dict.fromkeys(bare) if name is not None and name not in exact]
    return read_table(values, frame.index, stack, weights)


def determined_eta(record: Record, design: Design, offset: Floats | None) -> Floats:
    """The linear predictor of new rows, with a warning about any that it cannot be given for."""
    eta = _by_blocks(lambda block, rows: record.estimate.eta(block, None), design)
    if offset is not None:
        eta += offset
    if unknown := np.count_nonzero(np.isnan(eta)):
        warn(
            f"The fit does not determine the prediction for {counted(unknown, 'row')}, which get "
            "NaN: they break a collinearity of the fitted rows, or their limit under separation "
            "is ambiguous. Drop the aliased terms, or use firth=True or ridge=."
        )
    link = record.family.link.name
    outside = ~record.family.allows_eta(eta)
    if invalid := np.count_nonzero(outside) - unknown:
        warn(
            f"The {link} link gives no valid mean for {counted(invalid, 'row')}, which get NaN. "
            "They lie outside the range of the fitted rows."
        )
        eta[outside] = np.nan
    return eta


def held_out(record: Record, data: Any) -> Batch:
    """New rows with their response and weights, coded as the fitted ones were."""
    spec = _with_offset(record.spec, None)
    require_rowwise(spec)
    if is_dask(data):
        raise IrlsError("Held-out data must be in memory. Call .compute() on the Dask frame.")
    frame, inputs = Frame(data), replace(spec.inputs, cluster=())
    for option in ("weights", "freq_weights"):
        if (name := getattr(inputs, option)) is not None and name not in frame:
            warn(
                f"The held-out data has no column for {option} ({name}), so its rows count equally."
            )
            absent: dict[str, Any] = {option: None}
            inputs = replace(inputs, **absent)
    weights = [name for name in inputs.columns if name != inputs.offset]
    names = [*spec.response.factor.columns, *spec.variables, *spec.offset_columns, *weights]
    table = _read(spec, frame, names, {}, weights)
    batch = make_batch(replace(spec, inputs=inputs), record.family, {}, table)
    if batch is None:
        raise IrlsError("The held-out data has no complete rows. Check its missing values.")
    return batch
