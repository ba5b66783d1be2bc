"""Sums of predictions, and their gradients, with one variable changed in every row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.columns.column import Column
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.parse import FormulaError
from irls.inference.variables import constant_column
from irls.matrix.design import Design
from irls.model.record import Record


class Scene:
    """Some rows with their weights. Each sum is [Σwμ, Σw over rows at a limit, ∇Σwμ...]."""

    def __init__(self, record: Record, table: Table, weights: Floats) -> None:
        self.record, self.table, self.weights = record, table, weights

    def measure(self, changes: "list[Change]") -> Floats:
        """One row of sums for each effect."""
        sums = [change.measure(self) for change in changes]
        return np.concatenate([np.empty((0, 2 + len(self.record.estimate.basis))), *sums])

    def total(self, name: str, column: Column, weights: Floats) -> Floats:
        """The sums with the variable `name` replaced by `column`."""
        design, eta = self.predict(self.table.assign({name: column}))
        link, at_limit = self.record.family.link, np.isinf(eta)
        mean = link.mean(eta)
        pull = weights * link.slope(eta, mean)
        pull[at_limit] = 0
        return np.concatenate([[mean.dot(weights), weights[at_limit].sum()], design.tdot(pull)])

    def predict(self, table: Table) -> tuple[Design, Floats]:
        """The design, in the estimate's coordinates, and the linear predictor."""
        encoder, estimate = Encoder(self.record.spec, table), self.record.estimate
        design = encoder.design().widened()
        return design.along(estimate.basis), estimate.eta(design, encoder.offset())

    @cached_property
    def unchanged(self) -> tuple[Design, Floats]:
        return self.predict(self.table)

    @cached_property
    def steepness(self) -> tuple[float, Floats]:
        """Σwμ′, and its gradient Σwμ″x."""
        (design, eta), link = self.unchanged, self.record.family.link
        pull = self.weights * link.slope(eta, link.mean(eta))
        return float(pull.sum()), design.tdot(pull * link.bend(eta))


@dataclass(frozen=True)
class LinearSlope:
    """βⱼ·μ′, for a variable that is the model's `column` j and is in no other."""

    name: str
    column: int

    def measure(self, scene: Scene) -> Floats:
        estimate, (steepness, gradient) = scene.record.estimate, scene.steepness
        picks = estimate.basis.picking(self.column)
        beta = picks.dot(estimate.gamma)
        return np.concatenate([[beta * steepness, 0], beta * gradient + picks * steepness])[None]


@dataclass(frozen=True)
class Slope:
    """A central difference. The `step` is relative to each value, held in `least` to `most`."""

    name: str
    least: float
    most: float
    step: float = 1e-4

    def measure(self, scene: Scene) -> Floats:
        x = scene.table.numbers(self.name)
        step = np.abs(x).clip(self.least, self.most) * self.step
        above, below = x + step, x - step
        weights = scene.weights / (above - below)
        try:
            high, low = (scene.total(self.name, side, weights) for side in (above, below))
        except FormulaError as error:
            scene.total(self.name, x, weights)  # raises if the fault is not in the small change
            raise IrlsError(
                f"{self.name} has no slope in some rows, where {error.code} is at the edge of its "
                "domain, as sqrt(x) is at 0. Compare predict() at chosen values instead."
            ) from error
        return np.array([high - low])


@dataclass(frozen=True)
class Contrasts:
    """Each of `values` against the first."""

    name: str
    values: list[Any]

    def measure(self, scene: Scene) -> Floats:
        like, n_rows = scene.table.columns[self.name], scene.table.n_rows
        columns = (constant_column(self.name, value, like, n_rows) for value in self.values)
        sums = np.array([scene.total(self.name, column, scene.weights) for column in columns])
        return np.asarray(sums[1:] - sums[0])


@dataclass(frozen=True)
class Shifts:
    """The same, for a variable that is a term of its own, with these `columns`, and in no other.

    `codings` has a row for each value. A value then only shifts η, and nothing is coded again.
    """

    name: str
    columns: Ints
    codings: Floats

    def measure(self, scene: Scene) -> Floats:
        (design, eta), gamma = scene.unchanged, scene.record.estimate.gamma
        link, own = scene.record.family.link, np.zeros_like(gamma)
        own[self.columns] = gamma[self.columns]
        rest, sums = eta - design.dot(own), np.zeros((len(self.codings), 2 + len(gamma)))
        for row, coding in zip(sums, self.codings, strict=True):
            mean = link.mean(eta := rest + coding.dot(own[self.columns]))
            pull = scene.weights * link.slope(eta, mean)
            row[0], row[2:] = mean.dot(scene.weights), design.tdot(pull)
            row[2 + self.columns] = coding * pull.sum()
        return np.asarray(sums[1:] - sums[0])


Change: TypeAlias = LinearSlope | Slope | Contrasts | Shifts
