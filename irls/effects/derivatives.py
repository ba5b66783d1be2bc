"""A factor on made-up rows, which may lie outside its domain, and its derivative row by row.

No one step suits every formula: log(x) needs one far below x, log(x + 1) one far above a tiny x,
and sin(wt) one far below the period. So each row starts with a step that suits the column's
spread, and shortens it until two central differences agree.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.columns.table import Table
from irls.effects.variables import Variable
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.factor import Factor
from irls.formula.learning import TransformState
from irls.formula.names import TRANSFORMS
from irls.formula.parse import FormulaError
from irls.formula.spec import Spec
from irls.formula.syntax import can_bend, can_jump

_FIRST_STEP = 1e-4  # of the spread
_SHRINK = 0.0713  # not a round number, so that no cycle fits two steps alike
_MOST_STEPS = 16
_AGREEMENT = 1e-6
_ROUNDING = 20  # units in the last place


def derivative(factor: Factor, table: Table, name: str, variable: Variable) -> Floats:
    """∂factor/∂name, of shape (columns, rows). It is NaN in a row where the factor jumps."""
    if factor.expression.column is not None:
        return np.ones((1, table.n_rows))
    table = Table({column: table.columns[column] for column in factor.columns}, table.n_rows)
    x, spread = table.numbers(name), variable.spread or 1.0
    best, least_gap = np.zeros((factor.width, len(x))), np.full(len(x), np.inf)
    has_value = ~np.isnan(x)  # nothing moves in the other rows
    rows: Ints = np.flatnonzero(has_value)
    difference = partial(_difference, factor, table, name, variable)
    shortest = 8 * np.spacing(np.abs(x))
    step = np.maximum(_FIRST_STEP * spread, shortest[rows] / _SHRINK**2)
    coarse, coarse_noise = difference(rows, step)
    first_size = np.full(len(x), np.nan)
    for _ in range(_MOST_STEPS):
        size = np.abs(coarse).max(axis=0)
        first_size[rows] = np.where(np.isnan(first_size[rows]), size, first_size[rows])
        # A step that left the domain has most likely crossed zero.
        is_outside = np.isnan(size) & (x[rows] != 0)
        step = _SHRINK * np.where(is_outside, np.minimum(step, 0.01 * np.abs(x[rows])), step)
        fine, noise = difference(rows, np.maximum(step, shortest[rows]))
        gap = np.abs(fine - coarse).max(axis=0)
        # Where rounding explains the gap, the longer step is the more accurate.
        is_noise = gap <= noise - coarse_noise
        gap[is_noise | (gap <= _AGREEMENT * size)] = 0
        better = gap < least_gap[rows]
        best[:, rows[better]] = np.where(is_noise, coarse, fine)[:, better]
        least_gap[rows[better]] = gap[better]
        is_open = (least_gap[rows] > 0) & (step * _SHRINK > shortest[rows])
        if not is_open.any():
            break
        rows, step = rows[is_open], step[is_open]
        coarse, coarse_noise = fine[:, is_open], noise[is_open]
    if np.isinf(least_gap[has_value]).any():
        raise IrlsError(
            f"{name} has no slope in some rows, where {factor.code} is at the edge of its "
            "domain, as sqrt(x) is at 0. Compare predict() at chosen values instead."
        )
    best[:, least_gap > 1e-3 * first_size] = np.nan  # across a jump, shorter steps only diverge
    if can_jump(factor.expression, factor.variables):
        best[:, _is_at_jump(factor, table, name, variable, shortest)] = np.nan
    return best


def _is_at_jump(factor: Factor, table: Table, name: str, variable: Variable, step: Floats) -> Mask:
    """Whether each row's value is about as far from its neighbours at `step` as at 1,000 steps.

    A central difference never looks at the row itself, which `x.replace(999, 0)` sets apart.
    """
    x, own = table.numbers(name), numbers_or_nan(factor, table)

    def distance(step: Floats) -> Floats:
        sides = (table.assign({name: side}) for side in _sides(factor, variable, x, step))
        return np.asarray(np.fmax(*(np.abs(numbers_or_nan(factor, side) - own) for side in sides)))

    near = distance(step)
    is_apart = near > _AGREEMENT * np.nan_to_num(np.abs(own)).max(axis=1, keepdims=True, initial=0)
    if is_apart.any():
        is_apart &= near > distance(1000 * step) / 2
    return np.asarray(is_apart.any(axis=0))


def _difference(
    factor: Factor, table: Table, name: str, variable: Variable, rows: Ints, step: Floats
) -> tuple[Floats, Floats]:
    """The central difference in these rows, and a bound on its rounding error."""
    if not len(rows):
        return np.empty((factor.width, 0)), step
    table = table if len(rows) == table.n_rows else table.take(rows)
    x = table.numbers(name)
    above, below = _sides(factor, variable, x, step)
    high, low = (numbers_or_nan(factor, table.assign({name: side})) for side in (above, below))
    slope = (high - low) / (above - below)
    scale = (np.abs(high) + np.abs(slope * x)).max(axis=0)
    return slope, _ROUNDING * np.finfo(high.dtype).eps * scale / step


def _sides(factor: Factor, variable: Variable, x: Floats, step: Floats) -> tuple[Floats, Floats]:
    """x ± step. Code with kinks, such as `x.clip(0)`, takes no step beyond the data's range."""
    step = (np.abs(x) + step) - np.abs(x)  # so that both sides are exactly as far
    above, below, edges = x + step, x - step, variable.edges
    has_kinks = can_bend(factor.expression, factor.variables)
    if edges is None or edges.low == edges.high or not has_kinks:
        return above, below
    return np.where(x == edges.high, x, above), np.where(x == edges.low, x, below)


def changes_level(spec: Spec, factor: Factor, table: Table, name: str, variable: Variable) -> bool:
    """Whether some row lies on the edge between two of a factor's levels."""
    x = table.numbers(name)
    step = 1e-12 * np.where(x == 0, variable.spread or 1.0, np.abs(x))
    sides = (x, *_sides(factor, variable, x, step))
    encoders = (Encoder(spec, table.assign({name: side})) for side in sides)
    try:
        own, above, below = (encoder.cells((factor.code,)).codes for encoder in encoders)
    except FormulaError:
        return True
    return bool(((own != above) | (own != below)).any())


def numbers_or_nan(factor: Factor, table: Table) -> Floats:
    """A numeric factor's value, of shape (columns, rows), with NaN in the rows that have none."""
    value, defined = run_leniently(factor, table)
    values = np.asarray(value)
    kind = np.result_type(values.dtype, np.float32 if values.dtype.kind == "f" else float)
    values = values.astype(kind, copy=False)
    values = values.reshape(table.n_rows, -1).T
    defined = defined & np.isfinite(values).all(axis=0)
    return values if defined.all() else np.where(defined, values, np.nan)


def run_leniently(factor: Factor, table: Table) -> tuple[Any, Mask]:
    """What a factor's code returns, and the rows in which its transforms had finite input.

    `Factor.evaluate` would refuse all the rows if one of them had no value.
    """
    state, masks = TransformState(factor.learned), [np.ones(table.n_rows, bool)]

    def lenient(transform: Callable[..., Any], x: Any, *arguments: Any, **options: Any) -> Any:
        values = np.asarray(x, float)
        finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
        masks.append(finite)
        if not finite.all():
            substitutes = np.where(finite, np.arange(len(finite)), finite.argmax())
            values = np.nan_to_num(values[substitutes])
        return transform(state, values, *arguments, **options)

    transforms = {name: partial(lenient, transform) for name, transform in TRANSFORMS.items()}
    value = replace(factor, variables=transforms | factor.variables).run(table, state)
    # Beside missing values a transform sees only some rows, and its mask cannot be placed.
    return value, np.all([mask for mask in masks if len(mask) == table.n_rows], axis=0)
