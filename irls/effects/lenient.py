"""A factor's value on made-up rows, some of which may lie outside its domain."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats, Mask
from irls.columns.table import Table
from irls.formula.factor import Factor
from irls.formula.learning import TransformState
from irls.formula.names import TRANSFORMS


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
        masks.append(finite := np.isfinite(values).reshape(len(values), -1).all(axis=1))
        if not finite.all():
            values = np.nan_to_num(
                values[np.where(finite, np.arange(len(finite)), finite.argmax())]
            )
        return transform(state, values, *arguments, **options)

    transforms = {name: partial(lenient, transform) for name, transform in TRANSFORMS.items()}
    value = replace(factor, variables=transforms | factor.variables).run(table, state)
    # Beside missing values a transform sees only some rows, and its mask cannot be placed.
    return value, np.all([mask for mask in masks if len(mask) == table.n_rows], axis=0)
