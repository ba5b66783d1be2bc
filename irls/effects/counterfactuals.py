"""Sums of predictions, and their gradients, with one variable changed in every row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.columns.column import Column
from irls.columns.table import Table
from irls.effects.derivatives import derivative
from irls.effects.variables import constant_column
from irls.formula.encode import Encoder
from irls.formula.factor import Factor
from irls.formula.parse import FormulaError
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design

VALUE, LIMITS, JUMPS, MOVES, GRADIENT = range(5)
"""The places in an effect's sums: Σwμ; Σw over the rows at a limit, at a jump, and that a slope's
variable moves; then ∇Σwμ and, where the covariance has blind directions, Σwx."""


class Counterfactual:
    """Some rows with their weights."""

    def __init__(self, fitted: FittedModel, table: Table, weights: Floats) -> None:
        self.fitted, self.table, self.weights = fitted, table, weights
        self.encoder, self.is_blind = Encoder(fitted.spec, table), fitted.estimate.blind is not None
        self.width = GRADIENT + len(fitted.estimate.basis) * (1 + self.is_blind)

    def measure(self, changes: "list[Change]") -> Floats:
        """One row of sums for each effect."""
        return np.concatenate([np.empty((0, self.width)), *(c.measure(self) for c in changes)])

    def sums(self, head: list[float], gradient: Floats, columns: Floats) -> Floats:
        return np.concatenate([head, gradient, columns if self.is_blind else []])

    def total(self, name: str, column: Column) -> Floats:
        """The sums with the variable `name` replaced by `column`."""
        table, factors = self.table.assign({name: column}), self.fitted.spec.factors.values()
        if any(factor.gaps(table) for factor in factors if len(factor.columns) > 1):
            return np.full(self.width, np.nan)  # as when a dose is asked of those who have none
        design, eta = self.predict(Encoder(self.fitted.spec, table))
        mean, gradient = self.fitted.model.sum_means(design, eta, self.weights)
        head = [mean, self.weights[np.isinf(eta)].sum(), 0, 0]
        return self.sums(head, gradient, design.tdot(self.weights) if self.is_blind else gradient)

    def predict(self, encoder: Encoder) -> tuple[Design, Floats]:
        """The design, in the estimate's coordinates, and the linear predictor."""
        design, estimate = encoder.design().widened(), self.fitted.estimate
        return design.along(estimate.basis), self.valid(estimate.eta(design, encoder.offset()))

    def valid(self, eta: Floats) -> Floats:
        """NaN where the link gives no mean, as for a probability above 1."""
        return np.where(self.fitted.model.has_mean(eta), eta, np.nan)

    @cached_property
    def unchanged(self) -> tuple[Design, Floats]:
        return self.predict(self.encoder)

    @cached_property
    def slopes(self) -> tuple[Floats, Floats]:
        """Each row's wμ′ and wμ″, which are zero at a limit."""
        return self.fitted.model.slope_weights(self.unchanged[1], self.weights)

    @cached_property
    def steepness(self) -> tuple[float, Floats]:
        """Σwμ′, and its gradient Σwμ″x."""
        (design, eta), (pull, bend) = self.unchanged, self.slopes
        return float(pull.sum() + 0 * eta.sum()), design.tdot(bend)


@dataclass(frozen=True)
class LinearSlope:
    """βⱼ·μ′, for a variable that is the model's `column` j and is in no other."""

    name: str
    column: int

    def measure(self, rows: Counterfactual) -> Floats:
        estimate, (steepness, gradient) = rows.fitted.estimate, rows.steepness
        picks = estimate.basis.picking(self.column)
        beta = picks.dot(estimate.gamma)
        return rows.sums([beta * steepness, 0, 0, 1], beta * gradient + picks * steepness, picks)[
            None
        ]


@dataclass(frozen=True)
class _Tangent:
    """∂X/∂x by the product rule: for each factor of x, the design with its derivative in its
    place, and a mask of the columns that it is in. Each row is multiplied by its `scale`.
    """

    parts: list[tuple[Design, Floats]]
    scale: Floats

    def dot(self, beta: Floats) -> Floats:
        return self.scale * sum(design.dot(beta * mask) for design, mask in self.parts)

    def tdot(self, vector: Floats) -> Any:
        return sum(mask * design.tdot(vector) for design, mask in self.parts)


@dataclass(frozen=True)
class Slope:
    """μ′·∂η/∂x by the chain rule, for a variable with this `spread`."""

    name: str
    spread: float

    def measure(self, rows: Counterfactual) -> Floats:
        spec, estimate, table = rows.fitted.spec, rows.fitted.estimate, rows.table
        (design, eta), (pull, bend), x = rows.unchanged, rows.slopes, table.numbers(self.name)
        parts, jumps, moves = [], False, self.name in spec.inputs.offset_columns
        rise = np.full(len(x), float(moves))
        for factor in (*spec.factors.values(), *spec.offsets):
            if self.name not in factor.columns:
                continue
            if factor.levels is not None:
                jumps = jumps or self._changes_level(rows, factor)
                continue
            values = derivative(factor, table, self.name, self.spread)
            jumps, moves = jumps or bool(np.isnan(values).any()), moves or bool(values.any())
            if factor.code in spec.factors:
                known = rows.encoder.values | {factor.code: np.nan_to_num(values)}
                parts.append((Encoder(spec, table, known).design(), spec.columns_with(factor)))
            else:
                rise += values[0]
        tangent = _Tangent(parts, np.ones(len(x)))
        rise += tangent.dot(estimate.basis.expand(estimate.gamma))
        relative = replace(tangent, scale=np.where(np.abs(x) > 0, np.abs(x), self.spread))
        rise[np.isnan(eta) | estimate.is_left_by(relative, eta)] = np.nan
        zero, contract = np.zeros(estimate.basis.n_columns), estimate.basis.contract
        gradient = design.tdot(bend * rise) + contract(zero + tangent.tdot(pull))
        columns = contract(zero + tangent.tdot(rows.weights)) if rows.is_blind else zero
        return rows.sums([pull.dot(rise), 0, jumps, moves], gradient, columns)[None]

    def _changes_level(self, rows: Counterfactual, factor: Factor) -> bool:
        """Whether some row lies on the edge between two of a factor's levels."""
        x = rows.table.numbers(self.name)
        step = 1e-12 * np.where(x == 0, self.spread, np.abs(x))
        sides = (
            Encoder(rows.fitted.spec, rows.table.assign({self.name: x + s})) for s in (step, -step)
        )
        try:
            above, below = (encoder.cells((factor.code,)).codes for encoder in sides)
        except FormulaError:
            return True
        return bool((above != below).any())


@dataclass(frozen=True)
class Contrasts:
    """Each of `values` against the first."""

    name: str
    values: list[Any]

    def measure(self, rows: Counterfactual) -> Floats:
        like, n_rows = rows.table.columns[self.name], rows.table.n_rows
        columns = (constant_column(self.name, value, like, n_rows) for value in self.values)
        sums = np.array([rows.total(self.name, column) for column in columns])
        return np.asarray(sums[1:] - sums[0])


@dataclass(frozen=True)
class _Shifted:
    """A design in which some `columns` have the values `coding` in every row."""

    design: Design
    columns: Ints
    coding: Floats

    def tdot(self, vector: Floats) -> Floats:
        sums = self.design.tdot(vector)
        sums[self.columns] = self.coding * vector.sum()
        return sums


@dataclass(frozen=True)
class Shifts:
    """The same, for a variable that is a term of its own, with these `columns`, and in no other.

    `codings` has a row for each value. A value then only shifts η, and nothing is coded again.
    """

    name: str
    columns: Ints
    codings: Floats

    def measure(self, rows: Counterfactual) -> Floats:
        design, gamma = rows.unchanged[0], rows.fitted.estimate.gamma
        offset = 0.0 if (given := rows.encoder.offset()) is None else given
        own = np.zeros_like(gamma)
        own[self.columns] = gamma[self.columns]
        rest, sums = design.dot(gamma - own) + offset, np.zeros((len(self.codings), rows.width))
        for row, coding in zip(sums, self.codings, strict=True):
            eta = rows.valid(rest + coding.dot(own[self.columns]))
            shifted, columns = _Shifted(design, self.columns, coding), np.zeros_like(gamma)
            mean, gradient = rows.fitted.model.sum_means(shifted, eta, rows.weights)
            columns[self.columns] = coding
            row[:] = rows.sums([mean, 0, 0, 0], gradient, columns)
        return np.asarray(sums[1:] - sums[0])


Change: TypeAlias = LinearSlope | Slope | Contrasts | Shifts
