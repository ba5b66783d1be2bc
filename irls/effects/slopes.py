"""Sums of the slopes of predictions in one variable, and their gradients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.mean import Spread
from irls.effects.counterfactuals import Counterfactual
from irls.effects.derivatives import changes_level, derivative
from irls.effects.variables import Variable
from irls.formula.encode import Encoder
from irls.matrix.design import Design

_LOG_TAILS = ("log", "logit", "cloglog")  # the links under which μ tends to exp(η) as it nears 0


@dataclass(frozen=True)
class _Tangent:
    """∂X/∂x by the product rule, with each row multiplied by its `scale`.

    Each factor that uses x adds a part: its terms' columns, coded with its derivative in its place.
    """

    n_columns: int
    parts: list[tuple[Ints, Design]]
    scale: Floats

    def dot(self, beta: Floats) -> Floats:
        total = np.zeros((*beta.shape[1:], len(self.scale)))
        for columns, design in self.parts:
            total += design.dot(beta[columns]).T
        return np.asarray(total * self.scale).T

    def tdot(self, vector: Floats) -> Floats:
        sums = np.zeros((self.n_columns, *vector.shape[1:]))
        for columns, design in self.parts:
            sums[columns] += design.tdot((vector.T * self.scale).T)
        return sums


@dataclass(frozen=True)
class LinearSlope:
    """βⱼ·μ′, for a variable that is the model's `column` j and is in no other."""

    column: int

    def sums(self, rows: Counterfactual) -> Floats:
        beta, (total, gradient) = rows.fitted.estimate.finite_part, rows.summed_derivative
        value = np.nan if np.isnan(rows.eta).any() else beta[self.column] * total
        gradient = beta[self.column] * gradient
        gradient[self.column] += total
        return np.array([[np.concatenate([[value, 0, 0, 1], gradient])]])


@dataclass(frozen=True)
class Slope:
    """μ′·∂η/∂x by the chain rule. An elasticity is that times x/μ."""

    name: str
    variable: Variable
    is_elasticity: bool = False

    def sums(self, rows: Counterfactual) -> Floats:
        """With r = ∂η/∂x, the slope is μ′r, and its gradient in β is μ″r·X + μ′·∂X/∂x."""
        fitted, eta, x = rows.fitted, rows.eta, rows.table.numbers(self.name)
        tangent, eta_x, jumps, moves = self._tangent(rows)
        eta_x = eta_x + fitted.parameters.on(tangent).dot(fitted.estimate.finite_part)
        has_tail = eta.ndim == 1 and fitted.family.link.name in _LOG_TAILS
        is_tail = np.isneginf(eta) & (has_tail and self.is_elasticity)
        if not fitted.estimate.is_ordinary:
            steps = np.where(np.abs(x) > 0, np.abs(x), self.variable.spread or 1.0)
            # An elasticity needs the slope of η even in a row whose mean is at 0.
            at = np.where(is_tail, 0, eta)
            eta_x[..., fitted.not_estimable_along(replace(tangent, scale=steps), at)] = np.nan
            # An infinite slope is a step, whose rise falls between the rows.
            is_step = 1.0 * np.isinf(fitted.estimate.coefficients())
            eta_x[fitted.parameters.on(tangent).dot(is_step) != 0] = np.nan
        eta_x[np.isnan(eta)] = np.nan
        sums, spread, rise = [], rows.spread, self._rise_in_spread(rows)
        for mean in rows.means:
            mu, mu_eta = mean.value, mean.gradient
            second, weights = mean.hessian_times(eta_x), rows.weights
            if is_tail.any():  # there μ, μ′ and μ″ vanish together, and only their ratios count
                mu, mu_eta = np.where(is_tail, 1, [mu, mu_eta])
                second = np.where(is_tail, eta_x, second)
            slope = np.atleast_2d(mu_eta * eta_x).sum(axis=0)
            if mean.by_variance and rise:  # x moves the variance v that μ is averaged over
                slope += (mean.by_variance[0] * rise.variance).sum(axis=0)
                second = second + np.einsum("v...n,vn->...n", mean.by_variance[1], rise.variance)
            if fitted.estimate.limit is not None:
                slope[np.isinf(mu)] = np.nan  # an infinite mean has no slope
            if self.is_elasticity:  # the quotient rule
                weights, second = weights * np.nan_to_num(x) / mu, second - mu_eta * slope / mu
            gradient = rows.predictors.tdot(second * weights)
            gradient += fitted.parameters.on(tangent).tdot(mu_eta * weights)
            if mean.by_variance and spread and rise:
                mu_v, mu_eta_v, mu_v_v = mean.by_variance
                slope_v = (mu_eta_v * eta_x).reshape(len(mu_v), -1, len(mu)).sum(axis=1)
                slope_v += (mu_v_v * rise.variance).sum(axis=1)
                slope_v -= slope * mu_v / mu if self.is_elasticity else 0
                by_variances = spread.chain(slope_v) + rise.chain(mu_v)
                gradient[fitted.parameters.variances] += by_variances @ weights
                moves = moves or bool(rise.variance.any())
            sums.append(np.concatenate([[slope.dot(weights), 0, jumps, moves], gradient]))
        return np.array([sums])

    def _rise_in_spread(self, rows: Counterfactual) -> Spread | None:
        """The derivative in x of the spread of any random effects, which x has if it is a slope."""
        block, spec, table = rows.fitted.block.random, rows.fitted.spec, rows.table
        if block is None:
            return None
        columns = block.columns(Encoder(spec, table))
        rises = [np.zeros_like(z) for z in columns]
        for factor in spec.factors_using(self.name) if self.name in spec.slope_variables else ():
            if factor.levels is None:  # the columns are linear in each factor
                slopes = np.nan_to_num(derivative(factor, table, self.name, self.variable))
                ends = (
                    block.columns(Encoder(spec, table, {factor.code: v}))
                    for v in (slopes, 0 * slopes)
                )
                for rise, moved, still in zip(rises, *ends, strict=True):
                    rise += 2 * (moved - still)
        return block.covariation(columns, rises)

    def _tangent(self, rows: Counterfactual) -> tuple[_Tangent, Floats, bool, bool]:
        """∂X/∂x and the offset's slope; whether any row is at a jump, and whether any moves."""
        spec, table, name = rows.fitted.spec, rows.table, self.name
        parts: list[Any] = []
        jumps, moves = False, name in spec.inputs.offset_columns
        eta_x = np.full(table.n_rows, float(moves)) * spec.offset_loadings(None)
        for factor in spec.right_side:
            if name not in factor.columns:
                continue
            if factor.levels is not None:
                jumps = jumps or changes_level(spec, factor, table, name, self.variable)
                continue
            slopes = derivative(factor, table, name, self.variable)
            is_jump = np.isnan(slopes)
            if is_jump.any():
                jumps, slopes[is_jump] = True, 0
            moves = moves or bool(slopes.any())
            if factor.code not in spec.factors:
                eta_x += slopes[0] * spec.offset_loadings(factor.code)
                continue
            part, columns = spec.part(term for term in spec.terms if factor.code in term.factors)
            values = {code: rows.value(code) for code in part.factors if code != factor.code}
            parts.append((columns, Encoder(part, table, values | {factor.code: slopes}).design()))
        return _Tangent(len(rows.by_column), parts, np.ones(table.n_rows)), eta_x, jumps, moves
