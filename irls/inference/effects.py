"""Average marginal effects: change one variable in every row, and see the mean prediction move."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.column import as_labels
from irls.errors import IrlsError, listing, warn
from irls.formula.spec import Spec
from irls.inference.changes import may_jump, plan_change
from irls.inference.counterfactuals import GRADIENT, JUMPS, LIMITS, MOVES, VALUE, Change, Scene
from irls.inference.distributions import wald_columns
from irls.inference.fit import Fit
from irls.inference.section import Section
from irls.inference.variables import Variable, describe, require_variables, setting
from irls.model.prediction import require_rowwise
from irls.model.record import Record
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

MAX_GROUPS = 1000


def marginal_effects(fit: Fit, at: Any, by: str | list[str] | None, alpha: float) -> pd.DataFrame:
    """The table of effects, for each combination of `at` and each group of `by`."""
    record, variables = fit.record, describe(fit)
    require_rowwise(record.spec)
    groups = [by] if isinstance(by, str) else list(by or [])
    require_variables("by", groups, record.spec)
    plans = [plan_change(record, name, variables[name]) for name in record.spec.variables]
    changes = [change for change, _ in plans]
    labels = [(change.name, label) for change, contrasts in plans for label in contrasts]

    settings, blocks, stepped = [], [], set()
    for fixed in _scenarios(at, record.spec):
        for group, sums in _measure(fit, variables, at, fixed, groups, changes):
            for (name, label), row in zip(labels, sums, strict=True):
                is_flat = label == "dY/dX" and not row[MOVES] and may_jump(record.spec, name)
                if row[JUMPS] > 0 or is_flat:
                    stepped.add(name)
                    row[:] = np.nan
            settings.append(fixed | group)
            blocks.append(sums)
    values = np.stack(blocks, axis=1)
    undetermined = np.flatnonzero(np.isnan(values[:, :, VALUE]).any(axis=1))
    _warn_of_missing_effects([labels[row][0] for row in undetermined], stepped)
    figures = _delta_method(record, values.reshape(-1, values.shape[2]), alpha)
    table = _tabulate(labels, settings, figures)
    table.attrs.update(
        nobs=record.statistics.nobs,
        cov_type=record.method.cov_type,
        n_clusters=record.statistics.n_clusters,
    )
    return table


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


def _tabulate(
    labels: list[tuple[str, str]], settings: list[dict[str, Any]], figures: dict[str, Floats]
) -> pd.DataFrame:
    """A row for each effect in each setting."""
    rows = list(itertools.product(labels, settings))
    head = {key: [label[i] for label, _ in rows] for i, key in enumerate(("variable", "contrast"))}
    for name in settings[0]:
        taken = name in ("variable", "contrast", *figures)
        head[f"{name}_" if taken else name] = [setting[name] for _, setting in rows]
    return pd.DataFrame({**head, **figures}, copy=False)


def _scenarios(at: Any, spec: Spec) -> list[dict[str, Any]]:
    if at is None or (isinstance(at, str) and at == "mean"):
        return [{}]
    if not isinstance(at, Mapping):
        raise IrlsError(f"at={at!r} is not known. Use 'mean', or a dict of columns and values.")
    require_variables("at", at, spec)
    choices = [list(values) if np.ndim(values) else [values] for values in at.values()]
    if not all(choices):
        raise IrlsError("at needs at least one value for each column.")
    return [dict(zip(at, values, strict=True)) for values in itertools.product(*choices)]


def _measure(
    fit: Fit,
    variables: dict[str, Variable],
    at: Any,
    fixed: dict[str, Any],
    by: list[str],
    changes: list[Change],
) -> list[tuple[dict[str, Any], Floats]]:
    """For each group, a row for each effect: its mean, its count of limits, and its gradient."""
    rows: Rows = fit.problem.rows
    keys = rows.sum_whole(partial(_groups, by)).keys if by else {()}
    if len(keys) > MAX_GROUPS:
        raise IrlsError(f"by= makes {len(keys):,} groups, over the limit of {MAX_GROUPS:,}.")
    ranks = [{value: i for i, value in enumerate(variables[name].values)} for name in by]
    measured = []
    for key in sorted(keys, key=lambda key: [r.get(v, v) for r, v in zip(ranks, key, strict=True)]):
        group = dict(zip(by, key, strict=True))
        if isinstance(at, str):
            typical = Section.of(fit.record, variables, (), group).table({})
            scene = Scene(fit.record, typical, np.ones(1))
            sums, weight = scene.measure(changes), 1.0
        else:
            sums, weight = rows.sum(partial(_measure_block, fit.record, fixed, group, changes))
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
    record: Record,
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
    return Sums((Scene(record, setting(table, fixed), weights).measure(changes), weights.sum()))


def _delta_method(record: Record, values: Floats, alpha: float) -> dict[str, Floats]:
    """Errors from √(g′Vg), unless rows move to or from a limit, or along a blind direction."""
    estimate, effects = record.estimate, values[:, VALUE]
    gradients, moves = np.split(values[:, GRADIENT:], [len(estimate.basis)], axis=1)
    errors = np.sqrt(((gradients @ estimate.covariance) * gradients).sum(axis=1))
    errors[(np.abs(values[:, LIMITS]) > 1e-12) | np.isnan(effects)] = np.nan
    errors[estimate.is_blind(moves.T)] = np.nan
    return wald_columns(record, effects, errors, alpha)
