"""Average marginal effects: change one variable in every row, and see the mean prediction move."""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.column import as_labels
from irls.effects.changes import may_jump, plan_change
from irls.effects.counterfactuals import (
    GRADIENT,
    JUMPS,
    LIMITS,
    MOVES,
    VALUE,
    Change,
    Counterfactual,
)
from irls.effects.estimand import Estimand
from irls.effects.grid import ReferenceGrid
from irls.effects.prediction import require_rowwise
from irls.effects.variables import Variable, describe, read_at, require_variables, setting
from irls.errors import IrlsError, listing, warn
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

MAX_GROUPS = 1000


def marginal_effects(
    fitted: FittedModel, rows: Rows, at: Any, by: str | list[str] | None
) -> Estimand:
    """Each variable's effect, for each combination of `at` and each group of `by`."""
    variables = describe(fitted.spec, rows)
    require_rowwise(fitted.spec)
    groups = [by] if isinstance(by, str) else list(by or [])
    require_variables("by", groups, fitted.spec)
    plans = [plan_change(fitted, name, variables[name]) for name in fitted.spec.variables]
    changes = [change for change, _ in plans]
    labels = [(change.name, label) for change, contrasts in plans for label in contrasts]

    settings, blocks, stepped = [], [], set()
    for fixed in _scenarios(at, fitted.spec):
        for group, sums in _measure(fitted, rows, variables, at, fixed, groups, changes):
            for (name, label), row in zip(labels, sums, strict=True):
                is_flat = label == "dY/dX" and not row[MOVES] and may_jump(fitted.spec, name)
                if row[JUMPS] > 0 or is_flat:
                    stepped.add(name)
                    row[:] = np.nan
            settings.append(fixed | group)
            blocks.append(sums)
    values = np.stack(blocks, axis=1)
    undetermined = np.flatnonzero(np.isnan(values[:, :, VALUE]).any(axis=1))
    _warn_of_missing_effects([labels[row][0] for row in undetermined], stepped)
    values = values.reshape(-1, values.shape[2])
    jacobian, moves = np.split(values[:, GRADIENT:], [len(fitted.estimate.basis)], axis=1)
    return Estimand(_labels(labels, settings), values[:, VALUE], jacobian, values[:, LIMITS], moves)


def _warn_of_missing_effects(names: list[str], stepped: set[str]) -> None:
    if jumping := dict.fromkeys(name for name in names if name in stepped):
        warn(
            f"The effect of {listing(jumping, show=str)} is NaN: the prediction moves in steps, "
            "and has no slope. Make the step a column of the data to get its contrast."
        )
    if others := dict.fromkeys(name for name in names if name not in stepped):
        warn(
            f"The effect of {listing(others, show=str)} is NaN: changing it alone leads to rows "
            "that have no prediction, through aliased or separated terms, a missing value, or a "
            "mean outside the link's range. Compare predict() at chosen values instead."
        )


def _labels(effects: list[tuple[str, str]], settings: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """A row for each effect in each setting."""
    rows = list(itertools.product(effects, settings))
    head = {
        key: [effect[i] for effect, _ in rows] for i, key in enumerate(("variable", "contrast"))
    }
    for name in settings[0]:
        head[f"{name}_" if name in head else name] = [setting[name] for _, setting in rows]
    return head


def _scenarios(at: Any, spec: Spec) -> list[dict[str, Any]]:
    choices = read_at(None if isinstance(at, str) and at == "mean" else at, spec, "'mean', or ")
    return [dict(zip(choices, v, strict=True)) for v in itertools.product(*choices.values())]


def _measure(
    fitted: FittedModel,
    rows: Rows,
    variables: dict[str, Variable],
    at: Any,
    fixed: dict[str, Any],
    by: list[str],
    changes: list[Change],
) -> list[tuple[dict[str, Any], Floats]]:
    """For each group, a row for each effect: its mean, its count of limits, and its gradient."""
    keys = rows.sum_whole(partial(_groups, by)).keys if by else {()}
    if len(keys) > MAX_GROUPS:
        raise IrlsError(f"by= makes {len(keys):,} groups, over the limit of {MAX_GROUPS:,}.")
    ranks = [{value: i for i, value in enumerate(variables[name].values)} for name in by]
    measured = []
    for key in sorted(keys, key=lambda key: [r.get(v, v) for r, v in zip(ranks, key, strict=True)]):
        group = dict(zip(by, key, strict=True))
        if isinstance(at, str):
            typical = ReferenceGrid.of(
                fitted, variables, (), {k: [v] for k, v in group.items()}
            ).table({})
            sums, weight = Counterfactual(fitted, typical, np.ones(1)).measure(changes), 1.0
        else:
            sums, weight = rows.sum(partial(_measure_block, fitted, fixed, group, changes))
        measured.append((group, sums / weight))
    return measured


@dataclass
class _Groups:
    keys: set[tuple[Any, ...]]

    def __add__(self, other: "_Groups") -> "_Groups":
        return _Groups(self.keys | other.keys)


def _groups(by: list[str], batch: Batch) -> _Groups:
    columns = [as_labels(batch.table.columns[name]) for name in by]
    distinct = pd.DataFrame({i: labels.codes for i, labels in enumerate(columns)}).drop_duplicates()
    return _Groups(
        {
            tuple(labels.levels[code] for labels, code in zip(columns, codes, strict=True))
            for codes in distinct.to_numpy()
            if codes.min() >= 0  # a row whose value is missing is in no group
        }
    )


def _measure_block(
    fitted: FittedModel,
    fixed: dict[str, Any],
    group: dict[str, Any],
    changes: list[Change],
    batch: Batch,
) -> Sums:
    table, weights = batch.table, batch.row_weights
    for name, value in group.items():
        labels = as_labels(table.columns[name])
        code = labels.levels.index(value) if value in labels.levels else -2
        if not len(rows := np.flatnonzero(labels.codes == code)):
            return Sums((0.0, 0.0))
        table, weights = table.take(rows), weights[rows]
    return Sums(
        (Counterfactual(fitted, setting(table, fixed), weights).measure(changes), weights.sum())
    )
