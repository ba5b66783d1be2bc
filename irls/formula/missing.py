"""A factor's steps, evaluated by R's three-valued logic.

pandas takes `NaN > 0` for False. So a step that is not written for missing values runs on the
rows that have none, and which rows are missing is carried beside each value.
"""

import operator
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Ints, Mask
from irls.columns.column import Column, gaps_in, take
from irls.errors import IrlsError
from irls.formula.learning import TransformState, Unlearned
from irls.formula.levels import Categorical
from irls.formula.steps import WINDOWS, Rule, Step

MARKED = ""
"""The cause of a gap that the code makes on purpose, as `x.mask(x == 999)` or a lag does."""

INVALID = "(invalid)"
"""The cause of a NaN made from values that are present, as by log(-1). It is an error if used."""

UNCLEAR = "(unclear)"
"""The cause for a value that the user's function gives where an input is missing. That may be a
fill or a comparison with NaN, so it is an error if used."""

TRANSFORM_LAST = (
    "a transform learns from the rows used, but a lag needs all the rows. Apply the transform "
    "last, as in center(x.shift()), or make the term a column of the data"
)
_UNLEARNED = object()
"""The value of a step that depends on a transform, while transforms are not being run."""

_COLUMN_LIKE = (list, pd.Index, pd.api.extensions.ExtensionArray)

Causes: TypeAlias = dict[str, Mask]
"""The missing rows of a value, for each column to blame, or for one of the causes above."""


@dataclass(slots=True)
class Masked:
    """A value with a mask of its missing rows for each cause. In those rows it may be anything."""

    value: Any
    causes: Causes

    @property
    def gaps(self) -> Any:
        return _gaps(self.causes)


@dataclass
class Evaluation:
    """Runs steps on some rows, which are those `kept` from `all_rows` if any were dropped.

    With no `state`, transforms are not run, so a row that depends on one counts as missing.
    """

    columns: Mapping[str, Column]
    n_rows: int
    lookups: dict[str, Any]
    state: TransformState | None
    all_rows: "Evaluation | None" = None
    kept: Ints | None = None
    user_code_fills: bool = False
    """Whether the user's code is known to fill the gaps that it gives a value for."""

    def causes(self, step: Step) -> Causes:
        """The rows in which the value is missing, by cause."""
        if step.rule in (Rule.STRICT, Rule.TRANSFORM):
            return _merged(map(self.causes, step.operands))
        return self.of(step).causes

    def of(self, step: Step) -> Masked:
        if step.rule is Rule.NAME and step.name in self.columns:
            gaps = gaps_in(self.columns[step.name])
            return Masked(self._run(step, []), {} if gaps is None else {step.name: gaps})
        if step.rule in (Rule.LAG, Rule.RANK) and self.all_rows is not None:
            return self._kept_from(self.all_rows.of(step), self.all_rows.n_rows)
        all_rows = self.all_rows
        if step.rule is Rule.USER_CODE and all_rows is not None:
            with suppress(Exception):  # it then runs on these rows, which reports any error
                on_all = all_rows._user_code(step, [*map(all_rows.of, step.operands)])
                if _has_rows(on_all.value, all_rows.n_rows) or np.isscalar(on_all.value):
                    return self._kept_from(on_all, all_rows.n_rows)
        result = self._apply(step, [self.of(operand) for operand in step.operands])
        nan_rows = _nan_rows(result.value, self.n_rows)
        return Masked(result.value, _with_invalid(result.causes, nan_rows))

    def _kept_from(self, result: Masked, n_rows: int) -> Masked:
        assert self.kept is not None
        if result.value is _UNLEARNED:
            raise IrlsError(TRANSFORM_LAST)
        value = take(result.value, self.kept) if _has_rows(result.value, n_rows) else result.value
        causes = _merged([{name: rows[self.kept] for name, rows in result.causes.items()}])
        return Masked(value if causes else _plain(value), causes)

    def _apply(self, step: Step, operands: list[Masked]) -> Masked:
        if step.rule in (Rule.NAME, Rule.STRICT, Rule.TRANSFORM, Rule.STATISTIC, Rule.RANK):
            return self._strict(step, operands)
        if step.rule is Rule.USER_CODE:
            try:
                return self._user_code(step, operands)
            except Exception as error:
                if not _causes_of(operands) or isinstance(error, Unlearned):
                    raise
                return self._strict(step, operands)  # it has no value for a missing input
        if step.rule in (Rule.OR, Rule.AND):
            return self._logical(step, operands)
        if step.rule in (Rule.SELECT, Rule.WHERE, Rule.MASK, Rule.CASES):
            return self._choice(step, operands)
        result = (self._lag if step.rule is Rule.LAG else self._handler)(step, operands)
        # These would take an unclear value for a gap, and so might fill it.
        unclear = {name: rows for name, rows in _causes_of(operands).items() if name == UNCLEAR}
        return Masked(result.value, _merged([result.causes, unclear]))

    def _run(self, step: Step, values: list[Any], **names: Any) -> Any:
        unlearned = step.rule is Rule.TRANSFORM and self.state is None
        if unlearned or any(value is _UNLEARNED for value in values):
            return _UNLEARNED
        names |= {f"_{i}": value for i, value in enumerate(values)}
        return eval(step.program, self.lookups | names)

    def _watched(self, step: Step, values: list[Any], n_rows: int) -> tuple[Any, Mask]:
        """The step's value, and the rows in which it hides a NaN that arose on the way."""
        hidden = np.zeros(n_rows, bool)

        def watch(value: Any) -> Any:
            np.logical_or(hidden, _nan_rows(value, n_rows), out=hidden)
            return value

        value = self._run(step, values, _watch=watch)
        if hidden.any() and not isinstance(value, Categorical):
            hidden &= _has_rows(value, n_rows) and ~_is_missing(value)
        return value, hidden

    def _strict(self, step: Step, operands: list[Masked]) -> Masked:
        """Run a step on the rows in which all its operands are present."""
        causes = _causes_of(operands)
        if not causes:
            value, hidden = self._watched(step, [o.value for o in operands], self.n_rows)
            return Masked(value, _with_invalid({}, hidden))
        known = ~_gaps(causes)
        rows, hidden = np.flatnonzero(known), np.zeros(self.n_rows, bool)
        values = [
            _plain(take(o.value, rows)) if _has_rows(o.value, self.n_rows) else o.value
            for o in operands
        ]
        try:
            with (self.state or TransformState([])).within(rows):
                value, hidden[rows] = self._watched(step, values, len(rows))
        except Exception as error:
            if len(rows) or isinstance(error, Unlearned):
                raise
            value = pd.Series([], dtype=float)  # much code cannot run on no rows
        causes = _with_invalid(causes, hidden)
        if isinstance(value, pd.api.extensions.ExtensionArray | pd.Index):
            value = pd.Series(value)
        if not _has_rows(value, len(rows)):
            # A statistic, such as x.mean(), has a value in every row.
            return Masked(value, {} if np.isscalar(value) or _is_time(value) else causes)
        if len(rows):
            return Masked(take(value, (np.cumsum(known) - 1).clip(0)), causes)
        if isinstance(value, pd.Series):
            return Masked(_plain(_nullable(value).reindex(range(self.n_rows))), causes)
        return Masked(np.zeros((self.n_rows, *np.shape(value)[1:]), value.dtype), causes)

    def _lag(self, step: Step, operands: list[Masked]) -> Masked:
        """Run a step that reads other rows. Gaps stay in place, so that no row moves."""

        def run(values: list[Any]) -> Any:
            value = self._run(step, values, _watch=lambda value: value)
            if step.rule is Rule.USER_CODE and isinstance(value, _COLUMN_LIKE):
                value = pd.Series(value) if len(value) == self.n_rows else value
            is_window = not WINDOWS.isdisjoint(step.program.co_names)
            if isinstance(value, pd.Series) and (is_window or len(value) == self.n_rows):
                # A window within groups lists the rows by group, with their positions last.
                positions = value.index.get_level_values(-1)
                if positions.is_unique and positions.isin(range(self.n_rows)).all():
                    return value.set_axis(positions).reindex(range(self.n_rows))
            return value

        values = [with_nan(operand) for operand in operands]
        value = run(values)
        if not _has_rows(value, self.n_rows):
            return Masked(value, _causes_of(operands) if value is _UNLEARNED else {})
        gaps = _is_missing(value)
        if any(INVALID in operand.causes for operand in operands):
            # A gap that goes once the invalid inputs are replaced is itself invalid.
            gaps &= _is_missing(run([*map(_without_invalid, values, operands)]))
        causes = _causes_of(operands, gaps)
        causes.pop(INVALID, None)
        return Masked(value, _merged([causes, {MARKED: gaps & ~_gaps(causes)}]))

    def _user_code(self, step: Step, operands: list[Masked]) -> Masked:
        """Run the user's code, which sees the gaps. Only NaN is a clear answer to one."""
        result = self._lag(step, operands)
        if np.isscalar(result.value):
            return result
        answered = _causes_of(operands, ~result.gaps)
        invalid = answered.pop(INVALID, np.False_)
        doubts: dict[str, Any] = {INVALID: invalid}
        if not self.user_code_fills:
            doubts[UNCLEAR] = _gaps(answered)
        return Masked(result.value, _merged([result.causes, doubts]))

    def _logical(self, step: Step, operands: list[Masked]) -> Masked:
        """Run `|` or `&`. One true side decides an or, and one false side an and."""
        values, decided = [_truth(operand) for operand in operands], np.False_
        for operand, value in zip(operands, values, strict=True):
            if value is not _UNLEARNED and np.asarray(value).dtype == bool:
                decided = decided | ((np.asarray(value) == (step.rule is Rule.OR)) & ~operand.gaps)
        return Masked(self._run(step, values), _causes_of(operands, ~decided))

    def _choice(self, step: Step, operands: list[Masked]) -> Masked:
        """Run `np.where` or its kin.

        A row needs its conditions up to the first that holds, and the option that this one chooses.
        """
        count = len(operands) // 2
        tested = range(count) if step.rule is Rule.SELECT else range(1, len(operands), 2)
        values = [_truth(o) if i in tested else _plain(o.value) for i, o in enumerate(operands)]
        value = self._run(step, values)
        options = [self._marked(o) for i, o in enumerate(operands) if i not in tested]
        if len(options) == len(tested):  # np.select gives 0 by default, and pandas NaN
            options.append(self._marked(Masked(0 if step.rule is Rule.SELECT else None, {})))
        if step.rule in (Rule.MASK, Rule.CASES):  # the column is used where no condition holds
            options.append(options.pop(0))
        is_open, found = np.ones(self.n_rows, bool), []
        for i, option in zip(tested, options, strict=False):
            found.append(_causes_of([operands[i]], is_open))
            if values[i] is _UNLEARNED:
                found.append(_causes_of([option], is_open))
                continue
            is_open = is_open & ~operands[i].gaps
            chosen = np.asarray(values[i], bool).ravel()
            found.append(_causes_of([option], is_open & chosen))
            is_open &= ~chosen
        found.append(_causes_of(options[-1:], is_open))
        return Masked(_plain(value), _merged(found))

    def _marked(self, option: Masked) -> Masked:
        if pd.api.types.is_scalar(option.value) and pd.isna(option.value):
            return Masked(option.value, {MARKED: np.ones(self.n_rows, bool)})
        return option

    def _handler(self, step: Step, operands: list[Masked]) -> Masked:
        """Run a step that is written for missing values, with NaN in its operands' gaps."""
        values = [with_nan(operand) for operand in operands]
        if step.rule is Rule.FILL and len(values) == 2:
            values[0] = _fillable(*values)
        value, causes = self._run(step, values), _causes_of(operands)
        if step.rule is Rule.NEVER:
            causes = {}
        elif step.rule is Rule.FILL:
            causes = _causes_of(operands, reduce(np.logical_and, [o.gaps for o in operands]))
            if INVALID in causes:  # another operand's gap does not excuse it
                causes = _merged([causes], ~causes[INVALID])
        elif _has_rows(value, self.n_rows):
            gaps = _is_missing(value)
            causes = _causes_of(operands, gaps)
            if step.rule is Rule.RECODE:
                causes = _merged([causes, {MARKED: gaps & ~_is_missing(values[0])}])
        elif value is not _UNLEARNED:
            causes = {}
        return Masked(value if causes else _plain(value), causes)


def _gaps(causes: Causes) -> Any:
    return reduce(operator.or_, causes.values(), np.False_)


def _merged(several: Iterable[Causes], rows: Any = np.True_) -> Causes:
    """All the causes that leave a gap among these rows."""
    merged: Causes = {}
    for causes in several:
        for name, all_gaps in causes.items():
            gaps = all_gaps & rows
            if gaps.any():
                merged[name] = gaps | merged.get(name, False)
    return merged


def _causes_of(operands: list[Masked], rows: Any = np.True_) -> Causes:
    """The causes of the operands' gaps, among these rows."""
    return _merged((operand.causes for operand in operands), rows)


def _with_invalid(causes: Causes, rows: Any) -> Causes:
    """The causes, with these rows marked invalid unless they are missing already."""
    return _merged([causes, {INVALID: rows & ~_gaps(causes)}]) if rows.any() else causes


def _without_invalid(value: Any, operand: Masked) -> Any:
    """An operand's value, with that of a complete row in place of each invalid one."""
    if (invalid := operand.causes.get(INVALID)) is None or not _has_rows(value, len(invalid)):
        return value
    return take(value, np.where(invalid, operand.gaps.argmin(), np.arange(len(invalid))))


def _nan_rows(value: Any, count: int) -> Any:
    """The mask of a value's NaNs if it is one column of `count` rows, and else False."""
    return np.asarray(pd.isna(value)) if _has_rows(value, count) and value.ndim == 1 else np.False_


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


def _truth(condition: Masked) -> Any:
    """A condition as plain booleans, even if it is missing in every row and so came as floats."""
    if condition.gaps.all() and condition.value is not _UNLEARNED:
        return pd.Series(~condition.gaps)
    return _plain(condition.value)


def with_nan(operand: Masked) -> Any:
    """The value with NaN, or its type's own mark, in the missing rows."""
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
