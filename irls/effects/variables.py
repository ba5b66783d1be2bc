"""The model's variables as the user gave them: their typical values, and setting them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.column import Column, Labels, as_labels, gaps_in, take
from irls.columns.read import read_column
from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError, listing
from irls.formula.learning import Extent, Moments
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums


@dataclass
class Variable:
    """A column over the fitted rows.

    A number has `moments` and an `extent`. A factor, a boolean or a 0/1 number has the weight of
    each of its values in `counts`. `example` is one row of the column, which shows its type.
    """

    example: Column
    moments: Moments | None
    extent: Extent | None
    counts: Counter[Any] | None

    def __add__(self, other: "Variable") -> "Variable":
        return Variable(
            self.example,
            self.moments and other.moments and self.moments + other.moments,
            self.extent and other.extent and self.extent + other.extent,
            None if self.counts is None or other.counts is None else self.counts + other.counts,
        )

    @property
    def values(self) -> list[Any]:
        """The distinct values in their declared order, else sorted."""
        counts = self.counts or Counter()
        declared = isinstance(self.example, Labels) and self.example.declared
        if declared and counts.keys() <= set(self.example.levels):  # type: ignore[union-attr]
            return [level for level in self.example.levels if level in counts]  # type: ignore[union-attr]
        return sorted(counts, key=lambda value: (isinstance(value, str), value))

    @property
    def typical(self) -> Any:
        """The mean of a number, the commonest value of a factor, and otherwise None."""
        if self.moments is not None:
            return float(self.moments.mean)
        if self.counts is not None:
            return max(self.values, key=self.counts.__getitem__)
        return None


def describe(spec: Spec, rows: Rows) -> dict[str, Variable]:
    """Every column that the terms and the offset use, weighted, in one pass."""
    names = spec.used_columns
    as_factors = {factor.own_column for factor in spec.factors.values() if factor.levels}
    # A number is a factor if an expression such as x.astype("category") gives each value a level.
    n_levels = {
        factor.columns[0]: len(factor.levels.values)
        for factor in spec.factors.values()
        if factor.levels and len(factor.columns) == 1
    }
    found = rows.sum_whole(partial(_describe, names, as_factors, n_levels))
    variables = dict(zip(names, found, strict=True))
    for name, variable in variables.items():
        if variable.moments is not None and variable.counts and variable.counts.keys() - {0, 1}:
            if len(variable.counts) <= n_levels[name]:
                variable.moments = variable.extent = None
            else:
                variable.counts = None
    return variables


def _describe(
    names: list[str], as_factors: set[str | None], n_levels: dict[str, int], batch: Batch
) -> Sums:
    table, found = batch.table, []
    for name in names:
        column, weights, moments, extent, counts = (
            table.columns[name],
            batch.weights,
            None,
            None,
            None,
        )
        example = take(column, np.zeros(1, np.intp))
        if (gaps := gaps_in(column)) is not None:
            column, weights = take(column, np.flatnonzero(~gaps)), batch.row_weights[~gaps]
        is_boolean = getattr(column, "dtype", None) == np.bool_
        if name in as_factors or isinstance(column, Labels) or is_boolean:
            counts = _counts(column, weights)
        elif is_numeric(column):
            x = np.asarray(column, dtype=np.float64)
            moments = Moments.of(x, weights) if len(x) else Moments(1e-300, x.sum(), x.sum())
            extent = Extent(x.min(initial=np.inf), x.max(initial=-np.inf))
            is_indicator = extent.low >= 0 and extent.high <= 1 and not (x * (1 - x)).any()
            if is_indicator:
                counts = _counts(x == 1, weights)
                counts = Counter({int(value): weight for value, weight in counts.items()})
            elif name in n_levels and len(pd.unique(x)) <= n_levels[name]:
                counts = _counts(column, weights)
        found.append(Variable(example, moments, extent, counts))
    return Sums(found)


def _counts(column: Column, weights: Floats | None) -> Counter[Any]:
    labels = as_labels(column)
    sums = np.bincount(labels.codes, weights, len(labels.levels)).tolist()
    return +Counter(dict(zip(labels.levels, sums, strict=True)))


def column_of(values: list[Any], like: Column) -> Column:
    """A column with these values, of the same kind as `like`."""
    if isinstance(like, Labels):
        levels = list(dict.fromkeys([*like.levels, *values]))
        positions = {level: position for position, level in enumerate(levels)}
        return Labels(np.array([positions[v] for v in values]), levels, like.declared, like.ordered)
    is_number = isinstance(values[0], int | float | np.number | np.bool_)
    return read_column("at", np.array(values) if is_number else pd.Series(values))[0]


def constant_column(name: str, value: Any, like: Column, n_rows: int) -> Column:
    """A column with one value in every row, of the same kind as `like`."""
    if is_numeric(like) and not isinstance(value, int | float | np.number | np.bool_):
        raise IrlsError(f"{name} holds numbers, so it cannot be set to {value!r}.")
    if pd.isna(value) is True or (isinstance(value, str) and not value.strip()):
        raise IrlsError(f"{name} cannot be set to a missing value.")
    return take(column_of([value], like), np.zeros(n_rows, np.intp))


def setting(table: Table, values: Mapping[str, Any]) -> Table:
    """These rows with each named column set to one value."""
    return table.assign(
        {
            name: constant_column(name, value, table.columns[name], table.n_rows)
            for name, value in values.items()
        }
    )


def read_at(at: Any, spec: Spec, other_forms: str = "") -> dict[str, list[Any]]:
    """The user's `at`, as a list of values for each of some columns of the model."""
    if at is not None and not isinstance(at, Mapping):
        raise IrlsError(f"at={at!r} is not known. Use {other_forms}a dict of columns and values.")
    require_variables("at", at or {}, spec)
    choices = {name: list(v) if np.ndim(v) else [v] for name, v in (at or {}).items()}
    if not all(choices.values()):
        raise IrlsError("at needs at least one value for each column.")
    return choices


def require_variables(option: str, names: Any, spec: Spec) -> None:
    """Refuse names that are not columns of the model."""
    known = spec.used_columns
    if unknown := [name for name in names if name not in known]:
        raise IrlsError(
            f"{option} names {listing(unknown)}, which the model does not use. "
            f"Its variables are {listing(known)}."
        )
