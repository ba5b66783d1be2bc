"""A factor of the formula: what it has learned, and its value on rows."""

import builtins
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, Mask
from irls.columns.column import Column, Labels, as_labels, as_pandas, gaps_in, has_text
from irls.columns.read import read_column
from irls.columns.spaces import trim, trimmed
from irls.columns.table import LARGEST, Table
from irls.columns.types import NARROW, ColumnType, cast
from irls.errors import IrlsError, counted, listing
from irls.formula.expression import Expression
from irls.formula.learning import TransformState, Unlearned
from irls.formula.levels import C, Categorical, Levels
from irls.formula.missing import INVALID, MARKED, TRANSFORM_LAST, UNCLEAR, Evaluation, with_nan
from irls.formula.names import PROVIDED, TRANSFORMS, thaw
from irls.formula.parse import FormulaError
from irls.formula.precision import Precision, at_precision
from irls.formula.steps import Step, steps_of

Value: TypeAlias = Floats | Categorical
"""A numeric factor's value has the shape (columns, rows)."""

RULES = 3
"""The version of the rules for gaps, spaces and precision that a new fit follows."""


@dataclass(slots=True)
class Factor:
    """One expression of a formula. It is categorical with `levels`, or has `width` numeric columns.

    `variables` has copies of the caller's variables, and `types` the columns' types at the fit.
    `rowwise` is false if a row's value depends on other rows. `rules` is 1 for a factor from a
    version 1 file, which keeps that version's handling of gaps, spaces and precision.
    `witnesses` show whether the caller's own code still does what it did at the fit.
    """

    expression: Expression
    columns: tuple[str, ...]
    variables: dict[str, Any] = field(default_factory=dict)
    learned: list[Any] = field(default_factory=list)
    rowwise: bool = True
    width: int = 1
    levels: Levels | None = None
    types: dict[str, ColumnType] = field(default_factory=dict)
    rules: int = RULES
    witnesses: tuple["Witness", ...] = ()
    trims: bool = True  # whether text loses its outer spaces; __post_init__ sets it

    def __post_init__(self) -> None:
        self.trims = self.expression.labelled is None and not self.reads_spaces

    @property
    def reads_spaces(self) -> bool:
        """Whether the factor may rely on the outer spaces of text."""
        in_variables = any(map(_needs_spaces, self.variables.values()))
        return self.rules == 1 or self.expression.reads_spaces or in_variables

    @property
    def fills_gaps(self) -> bool:
        """Whether the value that the user's function gives for a missing input is a fill."""
        return False

    @property
    def code(self) -> str:
        return self.expression.code

    @property
    def own_column(self) -> str | None:
        """The column that the factor is, bare or in `C()`, if it is one."""
        return self.expression.column or self.expression.labelled

    @property
    def text_columns(self) -> list[str]:
        """The columns that were text at the fit, and so stay text whatever they look like."""
        typed = [name for name, fitted in self.types.items() if fitted.get("kind") == "text"]
        is_text = self.levels and has_text(self.levels.values)
        return [self.own_column, *typed] if self.own_column and is_text else typed

    @property
    def steps(self) -> Step | None:
        """The code's steps, or None if it can simply be run on the complete rows."""
        if self.expression.column is not None or self.rules == 1:
            return None
        return steps_of(self.code, self.variables)

    def gaps(self, table: Table) -> dict[str, Mask]:
        """A mask of missing rows for each column to blame, or for the code if it makes the gap."""
        if (steps := self.steps) is None:
            found = {name: gaps_in(table.columns[name]) for name in self.columns}
            return {name: rows for name, rows in found.items() if rows is not None}
        try:
            with np.errstate(all="ignore"):
                causes = self._evaluation(table, None).causes(steps)
        except Warning:
            raise
        except Exception as error:
            raise self._failure(table, error) from error
        causes.pop(INVALID, None)  # those rows stay, so that `evaluate` refuses them
        unclear = causes.pop(UNCLEAR, None)  # so do these, unless an old file says otherwise
        if unclear is not None and self.rules < RULES:
            causes[MARKED] = unclear | causes.get(MARKED, False)
        return {self.code if name == MARKED else name: rows for name, rows in causes.items()}

    def evaluate(self, table: Table, state: TransformState | None = None) -> Value:
        """The factor's value on these rows. Only the fit, while it learns, gives a `state`."""
        if state is None:
            for witness in self.witnesses:
                if not agree(self._evaluate(witness.table, None), witness.value):
                    raise self.refusal(
                        "it no longer gives the values that it gave at the fit, so a function of "
                        "yours, or something that it reads, has changed. Undo that, or fit again"
                    )
        return self._evaluate(table, state)

    def _evaluate(self, table: Table, state: TransformState | None) -> Value:
        if (name := self.expression.column) is not None:
            return self._checked(self._column(table, name), table.n_rows)
        try:
            result = self.run(table, state or TransformState(self.learned))
            if isinstance(result, Categorical):
                return self._checked(result, table.n_rows)
            if not hasattr(result, "dtype"):
                result = np.asarray(result)
            if result.ndim == 0:
                raise IrlsError("it gives a single value, not one for each row")
            column, missing = read_column(self.code, result)
        except Unlearned:
            if state is None:
                raise self.refusal("what it learned at the fit is missing. Fit again") from None
            raise
        except Warning:
            raise
        except Exception as error:
            raise self._failure(table, error) from error
        if missing is not None:
            raise self.refusal(_gives_nan(missing))
        return self._checked(column, table.n_rows)

    def refusal(self, reason: object) -> FormulaError:
        """The error that says why this factor cannot be used."""
        return FormulaError(f"Cannot use {self.code}: {str(reason).rstrip('.')}.", self.code)

    def run(self, table: Table, state: TransformState) -> Any:
        """What the code returns on these rows, unchecked."""
        with np.errstate(all="ignore"):
            if (steps := self.steps) is None or not self._may_have_gaps(steps, table):
                return eval(self.expression.program, self._lookups(table, state))
            result = self._evaluation(table, state).of(steps)
        if UNCLEAR in result.causes:
            raise IrlsError(self._fill_or_comparison(table, result.causes[UNCLEAR]))
        made_nan = {INVALID, MARKED} if steps.has_user_code else {INVALID}
        if result.causes and result.causes.keys() <= made_nan:
            if getattr(getattr(result.value, "dtype", None), "kind", "O") in "fiu":
                return with_nan(result)
            raise IrlsError(_gives_nan(result.gaps))
        if MARKED in result.causes and steps.mixes_rows and state.learned:
            raise IrlsError(TRANSFORM_LAST)
        if result.causes:
            names = listing(name or self.code for name in result.causes if name != INVALID)
            raise IrlsError(
                f"it has no value in {counted(result.gaps.sum(), 'row')}, where {names} is "
                "missing. Fill those values in, or drop the rows"
            )
        return result.value

    def _fill_or_comparison(self, table: Table, rows: Mask) -> str:
        unclear = table.take(np.flatnonzero(rows))
        names = [name for name in self.columns if gaps_in(unclear.columns[name]) is not None]
        drop = f"pass data.dropna(subset={names!r}), or " if names else ""
        return (
            f"your function gives a value in {counted(unclear.n_rows, 'row')} where "
            f"{listing(names, show=str) or 'its input'} is missing. That may be a fill, or a "
            "comparison that takes NaN for False. To keep those rows, fill the input before the "
            "function sees it, with .fillna(...), or make the term a column of the data. To drop "
            f"them, {drop}have the function return NaN there"
        )

    def _may_have_gaps(self, steps: Step, table: Table) -> bool:
        """Whether a missing value could arise on these rows, so the code must run in steps."""
        # fillna always runs in steps, so that its type does not depend on having gaps to fill.
        if steps.makes_gaps or steps.hides_nan or steps.mixes_rows or "fillna" in self.code:
            return True
        return any(gaps_in(table.columns[name]) is not None for name in self.columns)

    def _evaluation(self, table: Table, state: TransformState | None) -> Evaluation:
        columns = {name: table.columns[name] for name in self.columns}
        all_rows = None
        if table.all_rows is not None and self.steps and self.steps.sees_all_rows:
            all_rows = self._evaluation(table.all_rows, None)
        lookups = self._lookups(table, state)
        return Evaluation(
            columns, table.n_rows, lookups, state, all_rows, table.kept, self.fills_gaps
        )

    def _lookups(self, table: Table, state: TransformState | None) -> dict[str, Any]:
        """The three functions by which the rewritten code finds its names."""

        def function(name: str) -> Any:
            if name in self.variables:
                return thaw(self.variables[name])
            if name in TRANSFORMS:
                return partial(TRANSFORMS[name], state)
            return PROVIDED[name] if name in PROVIDED else getattr(builtins, name)

        def narrow(name: str) -> Any:
            kind = self.types.get(name, {}).get("kind")
            return kind if kind in NARROW else None

        def value(name: str, precision: int = Precision.FLOAT64) -> Any:
            if name not in self.columns:
                return function(name)
            # A library's function, as after `from numpy import log1p`, is not the user's.
            has_function = FunctionType in map(type, self.variables.values())
            if precision == Precision.USER_FUNCTION and not has_function:
                precision = Precision.FLOAT64
            if precision == Precision.FLOAT64 or self.rules == 1:
                return as_pandas(self._column(table, name))
            return at_precision(self._column(table, name), Precision(precision), narrow(name))

        def labels(name: str) -> Any:
            if name not in self.columns:
                return function(name)
            column: Any = self._column(table, name)
            return as_labels(column.astype(narrow(name)) if narrow(name) else column)

        return {"_function": function, "_value": value, "_labels": labels}

    def _column(self, table: Table, name: str) -> Column:
        column = table.columns[name]
        column = trimmed(column) if self.trims and isinstance(column, Labels) else column
        return cast(name, column, self.types[name]) if name in self.types else column

    def _failure(self, table: Table, error: Exception) -> FormulaError:
        if isinstance(error, IrlsError):
            return self.refusal(error)
        reason = f"{type(error).__name__}: {error}"
        for name in self.columns:
            column = table.columns[name]
            if isinstance(column, Labels) and has_text(column.levels):
                hint = f"The column {name!r} holds text; if it should be numbers, use pd.to_numeric"
                return self.refusal(f"{reason}. {hint}")
        return self.refusal(reason)

    def _checked(self, column: Any, n_rows: int) -> Value:
        if isinstance(column, pd.Series):
            raise self.refusal(
                f"it holds times ({column.dtype}), which have no natural unit. Use a number, such "
                "as t.dt.year, I((t - pd.Timestamp('2020-01-01')).dt.days) or, for a duration, "
                f"t.dt.days. For one level per value write C({self.code})"
            )
        if isinstance(column, pd.DataFrame):
            column = column.to_numpy(dtype=np.float64)
        if isinstance(column, Labels) or (
            getattr(column, "dtype", None) == np.bool_ and column.ndim == 1
        ):
            column = C(as_labels(column))
        found = len(column.labels if isinstance(column, Categorical) else column)
        if found != n_rows:
            raise self.refusal(
                f"it has {counted(found, 'value')} for {counted(n_rows, 'row')}. "
                "Make it a column of the data"
            )
        if isinstance(column, Categorical):
            return column
        values = np.ascontiguousarray(np.atleast_2d(column.T), dtype=np.float64)
        for row in values:
            if not 1 / LARGEST < row.dot(row) < LARGEST:
                self._check_size(row)
        return values

    def _check_size(self, values: Floats) -> None:
        if bad := np.count_nonzero(~np.isfinite(values)):
            raise self.refusal(
                f"it is infinite or NaN in {counted(bad, 'row')}. Drop or recode those rows, or "
                "change the expression"
            )
        largest = np.abs(values).max(initial=0)
        if largest > LARGEST or (0 < largest < 1 / LARGEST and len(values) > 10):
            raise self.refusal(f"its values, up to {largest:.3g}, are too extreme. Rescale it")


class Witness(NamedTuple):
    """A few fitted rows, and a factor's value on them."""

    table: Table
    value: Value


def _gives_nan(rows: Mask) -> str:
    return (
        f"it gives NaN for {counted(rows.sum(), 'row')} whose values are all present. "
        "Drop those rows, or change the expression"
    )


def agree(one: Value, other: Value, tolerance: float = 1e-13) -> bool:
    """Whether two values are equal in every row, to nine digits or an absolute `tolerance`."""
    if isinstance(one, Categorical) and isinstance(other, Categorical):
        first, second = ([v.labels.levels[code] for code in v.labels.codes] for v in (one, other))
        return first == second
    if isinstance(one, Categorical) or isinstance(other, Categorical) or one.shape != other.shape:
        return False
    return np.allclose(one, other, 1e-9, tolerance)


def _needs_spaces(variable: Any) -> bool:
    """Whether a caller's variable holds text with outer spaces, or is code that might."""
    if isinstance(variable, dict | pd.Series):
        variable = variable.keys()
    if isinstance(variable, str):
        return bool(trim(variable) != variable)
    if not isinstance(variable, Collection):
        return isinstance(variable, FunctionType)
    is_numbers = getattr(getattr(variable, "dtype", None), "kind", "O") not in "OUT"
    return not is_numbers and any(isinstance(v, str) and trim(v) != v for v in variable)


def labels_of(value: Value) -> Labels:
    """A value as labels. A factor fitted on labels may meet them as numbers in new rows."""
    return value.labels if isinstance(value, Categorical) else as_labels(value[0])
