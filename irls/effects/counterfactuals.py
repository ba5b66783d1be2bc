"""Rows as they would be with some variables changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from irls import formatting
from irls.arrays import Floats, Ints
from irls.columns.column import Column
from irls.columns.table import Table
from irls.distributions.mean import Mean, Spread
from irls.effects.variables import constant_column
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.factor import Value
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design

VALUE, LIMITS, JUMPS, MOVED, GRADIENT = range(5)
"""The places in the vector of sums that a measure gives for one quantity.

VALUE     Σwμ, or the same sum of slopes.
LIMITS    The number of rows that a change takes to an infinite η.
JUMPS     Positive if some row sits at a jump of the prediction.
MOVED     Positive if a slope's variable moves some row.
GRADIENT  From here, the value's gradient in β.
"""


@dataclass(frozen=True)
class Shift:
    """Add `amount` to each row's own value of a variable."""

    amount: float


@dataclass
class Setting:
    """New values for some variables: one for all the rows, or a `Shift` of each row's own."""

    values: Mapping[str, Any]
    row: Design | None = None
    """The changed columns, once coded, if they are the same in every row."""

    def column(self, name: str, table: Table) -> Column:
        value = self.values[name]
        if not isinstance(value, Shift):
            return constant_column(name, value, table.columns[name], table.n_rows)
        return table.numbers(name) + value.amount

    def of(self, table: Table) -> Table:
        return table.assign({name: self.column(name, table) for name in self.values})

    def fixes(self, names: Any) -> bool:
        """Whether it gives each of these variables one value in all the rows."""
        return all(n in self.values and not isinstance(self.values[n], Shift) for n in names)

    def __str__(self) -> str:
        return ", ".join(
            f"{name} changed by {value.amount:g}"
            if isinstance(value, Shift)
            else f"{name} set to {formatting.value(value)}"
            for name, value in self.values.items()
        )


@dataclass(frozen=True)
class Patched:
    """A design with some `columns` replaced by a `part`, whose one row may stand for all."""

    base: "Design | Patched"
    columns: Ints
    part: Design

    def dot(self, beta: Floats) -> Floats:
        return self.base.dot(_without(beta, self.columns)) + self.part.dot(beta[self.columns])

    def tdot(self, vector: Floats) -> Floats:
        sums, is_shared = self.base.tdot(vector), self.part.n_rows == 1
        sums[self.columns] = self.part.tdot(vector.sum(0, keepdims=True) if is_shared else vector)
        return sums

    def take(self, rows: Ints) -> "Patched":
        part = self.part if self.part.n_rows == 1 else self.part.take(rows)
        return Patched(self.base.take(rows), self.columns, part)


def _without(beta: Floats, columns: Ints) -> Floats:
    rest = beta.copy()
    rest[columns] = 0
    return rest


@dataclass
class Counterfactual:
    """Some rows, coded in the model's own columns, under a `setting` of their `source` table.

    `linear` is Xβ for the finite part of β, with the shape of η.
    A change of some variables codes only the terms that use them, and keeps the rest.
    """

    fitted: FittedModel
    source: Table
    design: Design | Patched
    linear: Floats
    offset: Floats | None
    weights: Floats
    setting: Setting = field(default_factory=lambda: Setting({}))
    _linear_without: dict[bytes, Floats] = field(default_factory=dict, init=False)
    _values: dict[str, Value] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, fitted: FittedModel, table: Table, design: Design, offset: Any, weights: Floats
    ) -> "Counterfactual":
        linear = fitted.parameters.on(design).dot(fitted.estimate.finite_part)
        return cls(fitted, table, design, linear, offset, weights)

    @property
    def by_column(self) -> Floats:
        """The finite part of β, with a row for each column of X."""
        return self.fitted.parameters.by_column(self.fitted.estimate.finite_part)

    @property
    def predictors(self) -> Any:
        """The matrix that takes the coefficients to η."""
        return self.fitted.parameters.on(self.design)

    @cached_property
    def table(self) -> Table:
        return self.setting.of(self.source)

    def under(self, setting: Setting) -> "Counterfactual":
        """These rows with some variables changed."""
        if not setting.values:
            return self
        spec, beta = self.fitted.spec, self.by_column
        part, columns = spec.part_using(setting.values)
        changed = replace(self, source=self.table, setting=setting)
        factors = (*part.factors.values(), *spec.offsets)
        if any(factor.gaps(changed.table) for factor in factors if len(factor.columns) > 1):
            # As when a dose is asked of those who have none. Every sum is then NaN.
            return replace(changed, weights=self.weights * np.nan)
        try:
            coded = self._coded(part, changed)
            if setting.values.keys() & spec.offset_columns:
                changed.offset = Encoder(spec, changed.table).offset()
        except IrlsError as error:
            raise IrlsError(f"The model has no prediction with {setting}. {error}") from None
        changed.design = Patched(self.design, columns, coded)
        changed.linear = self.linear_without(columns) + coded.dot(beta[columns]).T
        return changed

    def linear_without(self, columns: Ints) -> Floats:
        """Xβ without these columns, computed once."""
        key = columns.tobytes()
        if key not in self._linear_without:
            self._linear_without[key] = self.design.dot(_without(self.by_column, columns)).T
        return self._linear_without[key]

    def _coded(self, part: Spec, changed: "Counterfactual") -> Design:
        """The columns of `part` in the `changed` rows, evaluating no spline more than it must."""
        setting = changed.setting
        if setting.fixes(part.variables):
            if setting.row is None:
                setting.row = Encoder(part, setting.of(self.table.take(slice(1)))).design()
            return setting.row
        values = {}
        for code, factor in part.factors.items():
            if setting.values.keys().isdisjoint(factor.columns):
                values[code] = self.value(code)
            elif factor.levels is None and setting.fixes(factor.columns):
                one = Encoder(part, setting.of(self.table.take(slice(1)))).numbers(factor)
                values[code] = one.repeat(len(self.weights), axis=1)
        return Encoder(part, changed.table, values).design().widened()

    def value(self, code: str) -> Value:
        """A factor's value in these rows, computed once."""
        if code not in self._values:
            self._values[code] = self.fitted.spec.factors[code].evaluate(self.table)
        return self._values[code]

    @cached_property
    def eta(self) -> Floats:
        """±inf at a limit, and NaN where the fit gives no mean."""
        eta = self.linear.copy() if self.offset is None else self.linear + self.offset
        eta = self.fitted.with_limits(eta, self.design)
        eta[~self.fitted.family.allows_eta(eta)] = np.nan
        return eta

    @cached_property
    def spread(self) -> Spread | None:
        """That of any random effects, over which the predictions are averaged."""
        block = self.fitted.block
        return block.random.spread(Encoder(self.fitted.spec, self.table)) if block.random else None

    @cached_property
    def _only_mean(self) -> list[Mean]:
        return list(self.fitted.means(self.eta, self.spread))

    @property
    def means(self) -> Iterable[Mean]:
        """The prediction. Those of several outcomes are too large to keep, and come in turn."""
        return self.fitted.means(self.eta, self.spread) if self.eta.ndim > 1 else self._only_mean

    @cached_property
    def summed_derivative(self) -> tuple[float, Floats]:
        """Σwμ′, and its gradient Σwμ″x, in a model with one η."""
        (mean,) = self.means
        gradient = self.design.tdot(mean.hessian_times(self.weights))
        return float(mean.gradient.dot(self.weights)), gradient


class Measure(Protocol):
    def sums(self, rows: Counterfactual) -> Floats:
        """The sums of some quantities, of shape (quantities, outcomes, sums). An amount, or the
        probability of an event, counts as one outcome.
        """
