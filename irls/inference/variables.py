"""The model's variables as the user gave them: their typical values, and setting them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.column import Column, Labels, as_labels, take
from irls.columns.read import read_column
from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError, listing
from irls.formula.learning import Extent, Moments
from irls.formula.spec import Spec
from irls.inference.fit import Fit
from irls.sources.batch import Batch
from irls.sources.rows import Sums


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


def describe(fit: Fit) -> dict[str, Variable]:
    """Every column that the terms and the offset use, weighted, in one pass."""
    spec = fit.record.spec
    names = spec.used_columns
    as_factors = {factor.own_column for factor in spec.factors.values() if factor.levels}
    found = fit.problem.rows.sum_whole(partial(_describe, names, as_factors))
    return dict(zip(names, found, strict=True))


def _describe(names: list[str], as_factors: set[str | None], batch: Batch) -> Sums:
    table, found = batch.table, []
    for name in names:
        column, moments, extent, counts = table.columns[name], None, None, None
        is_factor = (
            name in as_factors
            or isinstance(column, Labels)
            or (getattr(column, "dtype", None) == np.bool_)
        )
        if is_factor:
            labels = as_labels(column)
            sums = np.bincount(labels.codes, batch.weights, len(labels.levels)).tolist()
            counts = +Counter(dict(zip(labels.levels, sums, strict=True)))
        elif is_numeric(column):
            x = table.numbers(name)
            moments, extent = Moments.of(x, batch.weights), Extent(x.min(), x.max())
            if extent.low >= 0 and extent.high <= 1 and not (x * (1 - x)).any():
                counts = +Counter({0: batch.total(1 - x), 1: batch.total(x)})
        found.append(Variable(take(column, np.zeros(1, np.intp)), moments, extent, counts))
    return Sums(found)


def constant_column(name: str, value: Any, like: Column, n_rows: int) -> Column:
    """A column with one value in every row, of the same kind as `like`."""
    if isinstance(like, Labels):
        levels = like.levels if value in like.levels else [*like.levels, value]
        codes = np.full(n_rows, levels.index(value), np.intp)
        return Labels(codes, levels, like.declared, like.ordered)
    is_number = isinstance(value, int | float | np.number | np.bool_)
    if is_numeric(like) and not is_number:
        raise IrlsError(f"{name} holds numbers, so it cannot be set to {value!r}.")
    column, missing = read_column(name, np.array([value]) if is_number else pd.Series([value]))
    if missing is not None:
        raise IrlsError(f"{name} cannot be set to a missing value.")
    if isinstance(column, np.ndarray):
        return np.full(n_rows, column[0])
    return take(column, np.zeros(n_rows, np.intp))


def setting(table: Table, values: Mapping[str, Any]) -> Table:
    """These rows with each named column set to one value."""
    return table.assign(
        {
            name: constant_column(name, value, table.columns[name], table.n_rows)
            for name, value in values.items()
        }
    )


def require_variables(option: str, names: Any, spec: Spec) -> None:
    """Refuse names that are not columns of the model."""
    known = spec.used_columns
    if unknown := [name for name in names if name not in known]:
        raise IrlsError(
            f"{option} names {listing(unknown)}, which the model does not use. "
            f"Its variables are {listing(known)}."
        )
