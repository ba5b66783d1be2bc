"""A reference grid: rows in which some variables vary, and the others are held still."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, Mask
from irls.columns.column import Column, as_pandas, plain_level
from irls.columns.table import Table
from irls.effects.derivatives import numbers_or_nan, run_leniently
from irls.effects.intervals import INTERVAL_COLUMNS, interval
from irls.effects.new_rows import require_rowwise
from irls.effects.prediction import Predicted
from irls.effects.variables import Variable, constant_column
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.factor import Factor
from irls.formula.levels import Categorical
from irls.inference.fitted import FittedModel


@dataclass(frozen=True)
class ReferenceGrid:
    """The model as a function of the variables that are not `held`."""

    fitted: FittedModel
    variables: Mapping[str, Variable]
    held: dict[str, Any]

    @classmethod
    def of(
        cls,
        fitted: FittedModel,
        variables: Mapping[str, Variable],
        varying: Collection[str],
        at: Mapping[str, list[Any]],
    ) -> "ReferenceGrid":
        """Hold all but the `varying` at `at`, else at their mean or commonest level."""
        require_rowwise(fitted.spec)
        held = {}
        for name in (name for name in variables if name not in varying):
            held[name], *others = values = at.get(name, [variables[name].typical])
            if held[name] is None:
                raise IrlsError(f"{name} has no typical value. Give it one in at=, or pass data=.")
            if others:
                raise IrlsError(f"at holds {name} still, so give it one value, not {values!r}.")
        return cls(fitted, variables, held)

    def holding(self, values: Mapping[str, Any]) -> "ReferenceGrid":
        return replace(self, held={**self.held, **values})

    def table(self, points: Mapping[str, Floats]) -> Table:
        """One row for each point; a single row if every variable is held."""
        instead = "Draw the average over them, with plot_effect(..., average=True)"
        self.fitted.block.require(
            "row errors", what="The prediction at a typical row", instead=instead
        )
        n_rows = max(map(len, points.values()), default=1)
        columns: dict[str, Column] = dict(points)
        for name, value in self.held.items():
            columns[name] = constant_column(name, value, self.variables[name].example, n_rows)
        return Table(columns, n_rows)

    def frame(self, points: Mapping[str, Floats]) -> pd.DataFrame:
        """A row for each point, as a frame that `predict` takes."""
        columns = self.table(points).columns.items()
        return pd.DataFrame(
            {n: c if isinstance(c, np.ndarray) else as_pandas(c) for n, c in columns}
        )

    def eta(self, points: Mapping[str, Floats]) -> Floats:
        """The linear predictor, NaN where the formula or the fit does not determine it."""
        table = self.table(points)
        rows, encoder = self._defined(table)
        eta = np.full((*self.fitted.parameters.shape, table.n_rows), np.nan)
        if len(rows):
            eta[..., rows] = self.fitted.eta(encoder.design(), encoder.offset())
        return eta

    def intervals(self, points: Mapping[str, Floats], alpha: float) -> list[pd.DataFrame]:
        """The columns of `predict_interval` by outcome; NaN where the formula has no value."""
        fitted, table = self.fitted, self.table(points)
        rows, encoder = self._defined(table)
        if not len(rows):
            raise IrlsError("The formula has no value at these points. Choose others with at=.")
        coded = encoder.design(), encoder.offset(), encoder.table
        predicted = Predicted.of(fitted.in_new_groups, *coded)
        if fitted.penalty.without_errors:
            means = np.atleast_2d(fitted.distribution.mean(predicted.eta))
            found = np.array([means, *[means * np.nan] * 3])
        else:
            found = interval(alpha, "mean", predicted).reshape(4, -1, len(rows))
        values = np.full((*found.shape[:2], table.n_rows), np.nan)
        values[..., rows] = found
        return [pd.DataFrame(v, columns=list(INTERVAL_COLUMNS)) for v in values.transpose(1, 2, 0)]

    def _defined(self, table: Table) -> tuple[Ints, Encoder]:
        """The rows where the formula has a value: `log(a - b)` has none on part of a grid."""
        spec, defined = self.fitted.spec, np.ones(table.n_rows, bool)
        for factor in spec.right_side:
            if factor.expression.column is not None:
                continue
            if not self.held.keys() >= {*factor.columns}:
                defined &= _has_value(factor, table)
            elif factor.levels is None and not _has_value(factor, table.take(slice(1))).all():
                held = ", ".join(f"{name} = {self.held[name]}" for name in factor.columns)
                raise IrlsError(f"{factor.code} has no value at {held}. Choose another with at=.")
        rows = np.flatnonzero(defined)
        return rows, Encoder(spec, table if defined.all() else table.take(rows))


def _has_value(factor: Factor, table: Table) -> Mask:
    try:
        if factor.levels is None:
            return np.asarray(~np.isnan(numbers_or_nan(factor, table)[0]))
        value, defined = run_leniently(factor, table)
    except Exception:
        return np.ones(table.n_rows, bool)  # the encoder meets the same error, and explains it
    labels = as_pandas(value.labels) if isinstance(value, Categorical) else pd.Series(value)
    return np.asarray(defined & labels.map(plain_level).isin(factor.levels.values))


def axis_points(variable: Variable, count: int) -> Floats:
    """Even steps over a number's range; if it spans magnitudes, even steps in its log too."""
    assert variable.extent is not None and variable.moments is not None
    low, high = float(variable.extent.low), float(variable.extent.high)
    points = np.linspace(low, high, count)
    if 0 <= 20 * low < high and variable.typical - low < (high - low) / 10:
        points = np.append(points, np.geomspace(low or variable.typical / 1000, high, count)[1:-1])
    return np.unique(points)
