"""A factor's steps, evaluated by R's three-valued logic.

pandas takes `NaN > 0` for False. So a step that is not written for missing values runs on the
rows that have none, and which rows are missing is carried beside each value.
"""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Mask
from irls.columns.column import Column, gaps_in, take
from irls.formula.learning import TransformState, Unlearned
from irls.formula.steps import Rule, Step

MARKED = ""
"""The cause of a gap that the code makes on purpose."""

_UNLEARNED = object()


@dataclass(slots=True)
class Partial:
    """A value, and the rows in which each column's gaps leave it missing. There it is arbitrary."""

    value: Any
    causes: dict[str, Mask]

    @property
    def gaps(self) -> Any:
        return reduce(operator.or_, self.causes.values(), np.False_)


@dataclass
class Evaluation:
    """With no `state`, transforms are not run, and their values cannot save a row."""

    columns: Mapping[str, Column]
    n_rows: int
    lookups: dict[str, Any]
    state: TransformState | None

    def causes(self, step: Step) -> dict[str, Mask]:
        """The rows in which the value is missing, by cause."""
        if step.rule in (Rule.STRICT, Rule.TRANSFORM):
            return _blame([Partial(None, self.causes(operand)) for operand in step.operands])
        return self.of(step).causes

    def of(self, step: Step) -> Partial:
        if step.rule is Rule.NAME and step.name in self.columns:
            gaps = gaps_in(self.columns[step.name])
            return Partial(self._run(step, []), {} if gaps is None else {step.name: gaps})
        operands = [self.of(operand) for operand in step.operands]
        if step.rule in (Rule.NAME, Rule.STRICT, Rule.TRANSFORM, Rule.STATISTIC):
            return self._strict(step, operands)
        if step.rule in (Rule.OR, Rule.AND):
            return self._logical(step, operands)
        if step.rule in (Rule.SELECT, Rule.WHERE, Rule.MASK, Rule.CASES):
            return self._choice(step, operands)
        return self._handler(step, operands)

    def _run(self, step: Step, values: list[Any]) -> Any:
        unlearned = step.rule is Rule.TRANSFORM and self.state is None
        if unlearned or any(value is _UNLEARNED for value in values):
            return _UNLEARNED
        return eval(step.program, self.lookups | {f"_{i}": v for i, v in enumerate(values)})

    def _strict(self, step: Step, operands: list[Partial]) -> Partial:
        causes = _blame(operands)
        if not causes:
            return Partial(self._run(step, [operand.value for operand in operands]), {})
        known = ~Partial(None, causes).gaps
        rows = np.flatnonzero(known)
        values = [
            _plain(take(o.value, rows)) if _has_rows(o.value, self.n_rows) else o.value
            for o in operands
        ]
        try:
            with (self.state or TransformState([])).within(rows):
                value = self._run(step, values)
        except Exception as error:
            if len(rows) or isinstance(error, Unlearned):
                raise
            value = pd.Series([], dtype=float)  # much code cannot run on no rows
        if isinstance(value, pd.api.extensions.ExtensionArray | pd.Index):
            value = pd.Series(value)
        if not _has_rows(value, len(rows)):
            # A statistic, such as x.mean(), has a value in every row.
            return Partial(value, {} if np.isscalar(value) or _is_time(value) else causes)
        if len(rows):
            return Partial(take(value, (np.cumsum(known) - 1).clip(0)), causes)
        if isinstance(value, pd.Series):
            return Partial(_plain(_nullable(value).reindex(range(self.n_rows))), causes)
        return Partial(np.zeros((self.n_rows, *np.shape(value)[1:]), value.dtype), causes)

    def _logical(self, step: Step, operands: list[Partial]) -> Partial:
        values, decided = [_truth(operand) for operand in operands], np.False_
        for operand, value in zip(operands, values, strict=True):
            if value is not _UNLEARNED and np.asarray(value).dtype == bool:
                decided = decided | ((np.asarray(value) == (step.rule is Rule.OR)) & ~operand.gaps)
        return Partial(self._run(step, values), _blame(operands, ~decided))

    def _choice(self, step: Step, operands: list[Partial]) -> Partial:
        count = len(operands) // 2
        tested = range(count) if step.rule is Rule.SELECT else range(1, len(operands), 2)
        values = [_truth(o) if i in tested else _plain(o.value) for i, o in enumerate(operands)]
        value = self._run(step, values)
        options = [self._marked(o) for i, o in enumerate(operands) if i not in tested]
        if len(options) == len(tested):  # np.select gives 0 by default, and pandas NaN
            options.append(self._marked(Partial(0 if step.rule is Rule.SELECT else None, {})))
        if step.rule in (Rule.MASK, Rule.CASES):  # the column itself is the last resort
            options.append(options.pop(0))
        is_open, found = np.ones(self.n_rows, bool), []
        for i, option in zip(tested, options, strict=False):
            found.append(Partial(None, _blame([operands[i]], is_open)))
            if values[i] is _UNLEARNED:
                found.append(Partial(None, _blame([option], is_open)))
                continue
            is_open = is_open & ~operands[i].gaps
            chosen = np.asarray(values[i], bool).ravel()
            found.append(Partial(None, _blame([option], is_open & chosen)))
            is_open &= ~chosen
        found.append(Partial(None, _blame(options[-1:], is_open)))
        return Partial(_plain(value), _blame(found))

    def _marked(self, option: Partial) -> Partial:
        if pd.api.types.is_scalar(option.value) and pd.isna(option.value):
            return Partial(option.value, {MARKED: np.ones(self.n_rows, bool)})
        return option

    def _handler(self, step: Step, operands: list[Partial]) -> Partial:
        """A step that is written for missing values, and is shown them."""
        values = [_with_gaps(operand) for operand in operands]
        if step.rule is Rule.FILL and len(values) == 2:
            values[0] = _fillable(*values)
        value, causes = self._run(step, values), _blame(operands)
        if step.rule is Rule.NEVER:
            causes = {}
        elif step.rule is Rule.FILL:
            causes = _blame(operands, reduce(np.logical_and, [o.gaps for o in operands]))
        elif _has_rows(value, self.n_rows):
            gaps = _is_missing(value)
            causes = _blame(operands, gaps)
            if step.rule is Rule.RECODE and (made := gaps & ~_is_missing(values[0])).any():
                causes = _blame([Partial(None, causes), Partial(None, {MARKED: made})])
        elif value is not _UNLEARNED:
            causes = {}
        return Partial(value if causes else _plain(value), causes)


def _blame(operands: list[Partial], rows: Any = np.True_) -> dict[str, Mask]:
    """The causes of the operands' gaps, among these rows."""
    causes: dict[str, Mask] = {}
    for operand in operands:
        for name, gaps in operand.causes.items():
            if (gaps := gaps & rows).any():
                causes[name] = gaps | causes.get(name, False)
    return causes


def _has_rows(value: Any, count: int) -> bool:
    return getattr(value, "ndim", 0) > 0 and len(value) == count


def _is_time(value: Any) -> bool:
    return isinstance(value, pd.Timestamp | pd.Timedelta)


def _is_missing(value: Any) -> Mask:
    return np.asarray(np.asarray(pd.isna(value)).reshape(len(value), -1).any(axis=1))


def _plain(value: Any) -> Any:
    """The value in the type that it would have had with no gaps."""
    if not isinstance(value, pd.Series):
        return value
    if isinstance(value.dtype, pd.BooleanDtype):
        return value.fillna(False).astype(bool)
    return value.infer_objects() if value.dtype == object and _is_logical(value) else value


def _is_logical(value: "pd.Series[Any]") -> bool:
    return pd.api.types.infer_dtype(value) == "boolean"


def _nullable(value: "pd.Series[Any]") -> "pd.Series[Any]":
    return value.astype("boolean") if value.dtype == bool else value


def _truth(condition: Partial) -> Any:
    """A condition with no gaps. One that is missing in every row may have come as floats."""
    if condition.gaps.all() and condition.value is not _UNLEARNED:
        return pd.Series(~condition.gaps)
    return _plain(condition.value)


def _with_gaps(operand: Partial) -> Any:
    value = operand.value
    if not operand.causes or value is _UNLEARNED:
        return value
    if isinstance(value, pd.Series):
        return _nullable(value).mask(operand.gaps)
    gap: Any = np.nan if value.dtype.kind in "fiub" else None
    return np.where(operand.gaps, gap, value.T).T


def _fillable(column: Any, filling: Any) -> Any:
    """The column in a type that can hold the filling, which pandas would refuse otherwise."""
    if not isinstance(column, pd.Series):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype) and isinstance(filling, str):
        return column if filling in column.cat.categories else column.cat.add_categories(filling)
    if column.dtype.kind == "b" and type(filling) in (int, float):
        return column.astype(float)
    if isinstance(filling, str) and column.dtype.kind in "bf":
        return column.astype(object)
    return column
