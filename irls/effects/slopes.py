"""Sums of the slopes of predictions in one variable, and their gradients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints
from irls.effects.counterfactuals import Counterfactual
from irls.effects.derivatives import changes_level, derivative
from irls.effects.variables import Variable
from irls.formula.encode import Encoder
from irls.matrix.design import Design


@dataclass(frozen=True)
class _Tangent:
    """∂X/∂x by the product rule: for each factor of x, some columns with its derivative in its
    place. Each row is multiplied by its `scale`.
    """

    n_columns: int
    parts: list[tuple[Ints, Design]]
    scale: Floats

    def dot(self, beta: Floats) -> Floats:
        return self.scale * sum(design.dot(beta[columns]) for columns, design in self.parts)

    def tdot(self, vector: Floats) -> Floats:
        sums = np.zeros(self.n_columns)
        for columns, design in self.parts:
            sums[columns] += design.tdot(vector * self.scale)
        return sums


@dataclass(frozen=True)
class LinearSlope:
    """βⱼ·μ′, for a variable that is the model's `column` j and is in no other."""

    column: int

    def sums(self, rows: Counterfactual) -> Floats:
        beta, (steepness, gradient) = rows.fitted.estimate.finite_part, rows.steepness
        value = beta[self.column] * steepness + 0 * rows.eta.sum()  # NaN if a row has no mean
        gradient = beta[self.column] * gradient
        gradient[self.column] += steepness
        ones = np.broadcast_to(1.0, (1, len(rows.weights)))
        tangent = _Tangent(len(beta), [(np.array([self.column]), Design.of(ones))], ones[0])
        return rows.sums([value, 0, 0, 1], gradient, tangent)[None]


@dataclass(frozen=True)
class Slope:
    """μ′·∂η/∂x by the chain rule. An elasticity is that times x/μ."""

    name: str
    variable: Variable
    is_elasticity: bool = False

    def sums(self, rows: Counterfactual) -> Floats:
        estimate, eta, x = rows.fitted.estimate, rows.eta, rows.table.numbers(self.name)
        tangent, rise, jumps, moves = self._tangent(rows)
        rise += tangent.dot(estimate.finite_part)
        if not estimate.is_ordinary:
            relative = replace(tangent, scale=np.where(np.abs(x) > 0, np.abs(x), self._spread))
            rise[estimate.is_left_by(relative, eta)] = np.nan
        rise[np.isnan(eta)] = np.nan
        pull, bend = rows.slopes
        if self.is_elasticity:
            mean, x = rows.fitted.model.mean(eta), np.nan_to_num(x)
            pull, bend = x * pull / mean, x * (bend - pull**2 / (rows.weights * mean)) / mean
        gradient = rows.design.tdot(bend * rise) + tangent.tdot(pull)
        return rows.sums([pull.dot(rise), 0, jumps, moves], gradient, tangent)[None]

    @property
    def _spread(self) -> float:
        return self.variable.spread or 1.0

    def _tangent(self, rows: Counterfactual) -> tuple[_Tangent, Floats, bool, bool]:
        """∂X/∂x and the offset's slope; whether any row is at a jump, and whether any moves."""
        spec, table, name = rows.fitted.spec, rows.table, self.name
        parts: list[Any] = []
        jumps, moves = False, name in spec.inputs.offset_columns
        rise = np.full(table.n_rows, float(moves))
        for factor in (*spec.factors.values(), *spec.offsets):
            if name not in factor.columns:
                continue
            if factor.levels is not None:
                jumps = jumps or changes_level(spec, factor, table, name, self.variable)
                continue
            slopes = derivative(factor, table, name, self.variable)
            if (is_jump := np.isnan(slopes)).any():
                jumps, slopes[is_jump] = True, 0
            moves = moves or bool(slopes.any())
            if factor.code not in spec.factors:
                rise += slopes[0]
                continue
            part, columns = spec.part(term for term in spec.terms if factor.code in term.factors)
            values = {code: rows.value(code) for code in part.factors if code != factor.code}
            parts.append((columns, Encoder(part, table, values | {factor.code: slopes}).design()))
        return _Tangent(len(spec.column_names), parts, np.ones(table.n_rows)), rise, jumps, moves
