"""A fit with a random intercept, as the layers above see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import cast

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints
from irls.blocks.block import GroupEffects
from irls.blocks.random_intercept import RandomIntercept
from irls.coefficients.null_space import NullSpace
from irls.distributions.statistics import FitStatistics
from irls.errors import ConvergenceError, IrlsError, SeparationError
from irls.families.family import Family
from irls.fitting.constrained import Losses, Plane, shifted
from irls.fitting.dispersion import overdispersion
from irls.fitting.fit import Fit
from irls.fitting.mixed.degrees import BetweenGroups
from irls.fitting.mixed.likelihood import MarginalLikelihood
from irls.fitting.mixed.solve import (
    MAX_HELD_SD,
    MAX_SD,
    Optimum,
    convergence_error,
    find_optimum,
    fine_control,
    objective_near,
)
from irls.fitting.model import Model
from irls.fitting.ordinary import Newton
from irls.fitting.problem import Problem, build_problem
from irls.fitting.solve import Solution
from irls.formula.groupings import Grouping
from irls.formula.inputs import Inputs
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.optimize.modified import Downhill, Restricted
from irls.optimize.newton import minimize
from irls.options import Information
from irls.sources.batch import Batch
from irls.sources.grouped import group_codes, require_whole_groups
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums


@dataclass(frozen=True)
class Quadrature(Newton):
    """Newton's method on the marginal likelihood, by adaptive Gauss–Hermite quadrature."""

    def fit(self, model: Model, data: Data, start: Floats | None) -> "MixedFit":
        block, inputs = cast(RandomIntercept, model.block), data.spec.inputs
        require_whole_groups(inputs, data.rows.partitions.apply(Batch.get_table))
        counts = data.rows.sum_partitions(partial(_count_groups, inputs, model.family))
        _require_estimable_sd(data, *counts)
        problem = build_problem(data, model)
        marginal = MarginalLikelihood(problem.family, block.n_nodes, block.is_chosen)
        optimum = find_optimum(problem, marginal, None, start)
        data = replace(data, row_counts=replace(data.row_counts, groups=counts[0]))
        return MixedFit(model, problem, optimum, data)


def _count_groups(inputs: Inputs, family: Family, batch: Batch) -> Sums:
    """The groups, those of more than one trial, and those whose rows could not all be certain."""
    codes, _ = group_codes(inputs, batch.table)
    sizes = np.bincount(codes, batch.row_weights)
    balance = np.bincount(codes, batch.weighted(family.side(batch.y)))
    n_mixed = np.count_nonzero(np.abs(balance) < sizes)
    return Sums((len(sizes), np.count_nonzero(sizes > 1), n_mixed))


def _require_estimable_sd(data: Data, n_groups: int, n_large: int, n_mixed: int) -> None:
    name, response = data.spec.inputs.group_name, data.spec.response
    if n_groups < 2:
        raise IrlsError(f"{name} has one level in the rows used. Drop (1 | {name}).")
    if response.event is not None and not n_large:
        raise IrlsError(
            f"Every group of {name} has one row, and a 0/1 response cannot then show how groups "
            f"differ. Drop (1 | {name})."
        )
    if response.event is not None and not n_mixed and data.totals.lowest < data.totals.highest:
        raise SeparationError(
            f"{response.factor.code} never varies within a group of {name}, so the groups' "
            "standard deviation has no finite estimate. Keep one row for each group, and drop the "
            "random intercept."
        )


def _padded(space: NullSpace) -> NullSpace:
    return NullSpace(np.pad(space.directions, ((0, 1), (0, 0))))


class MixedFit(Fit):
    """γ ends in σ. The coordinates of `finite_rows` are those of the other coefficients."""

    def __init__(self, model: Model, plain: Problem, optimum: Optimum, data: Data) -> None:
        self._plain, self._marginal = Fit(model, plain, optimum.plain, data), optimum.marginal
        marginal, newton, own = optimum.marginal, optimum.newton, optimum.rows.basis
        hessian = newton.point.hessian
        assert hessian is not None
        if not marginal.sd:  # the ordinary fit, in which σ is apart from the other coefficients
            of_sd = 1 / hessian[-1:, -1:].clip(min=1e-8)
            inverse: Floats = scipy.linalg.block_diag(self._plain.inverse_information(), of_sd)
        elif (cholesky := factorize(hessian)) is not None:
            inverse = cholesky.inverse()
        else:
            raise convergence_error(plain, newton)
        rank, limit = optimum.plain.rank, optimum.plain.limit
        if rank and rank.null_space:
            rank = replace(rank, null_space=_padded(rank.null_space))
        limit = limit and replace(limit, null_space=_padded(limit.null_space))
        columns = np.append(own.columns, own.n_columns)
        combinations = np.pad(own.combinations, ((0, 1), (0, 0)))
        basis = Basis(own.n_columns + 1, columns, own.replaced, combinations)
        self._effects = _group_effects(optimum, data)
        block = RandomIntercept(marginal.n_nodes, marginal.is_chosen, marginal.sd, self._effects)
        problem = replace(plain, likelihood=marginal, parameters=block.parameters(plain.parameters))
        solution = Solution(optimum.rows, basis, newton, inverse, rank, limit)
        super().__init__(model, problem, solution, data, block)

    @cached_property
    def rows(self) -> Rows:
        """The rows in their own order, each with its group's effect."""
        return _rows_with_effects(self._plain.rows, self._effects)

    def inverse_information(self, kind: Information = "expected") -> Floats:
        return self._solution.inverse_hessian

    def overdispersion(self) -> float:
        """The dispersion about the groups' own means, if 1 is clearly wrong, and otherwise NaN."""
        sd = self._marginal.sd
        if self.statistics.is_indicator:
            return math.nan
        n_effects = (1 - (self._effects.errors / sd) ** 2).sum() if sd else 0
        sums = replace(self.statistics, df_finite=self.df_finite - n_effects)
        rows = _rows_with_effects(self._plain.finite_rows, self._effects)
        return overdispersion(self.family, rows, self.gamma[:-1], sums)

    def degrees(self, covariance: Floats) -> BetweenGroups:
        return BetweenGroups.of_fit(self, self._marginal, covariance)

    def _statistics(self) -> FitStatistics:
        return replace(
            self._plain.statistics,
            loss=self.least_loss,
            null_loss=math.nan,
            df_finite=self.df_finite,
            ungrouped_loss=self._plain.statistics.loss,
        )

    # Refits

    def profile_losses(self, column: int) -> list[Callable[[float], float]]:
        """The profile of σ is taken to be flat beyond the largest value that the nodes can bear."""
        if column < self.basis.n_columns - 1:
            return super().profile_losses(column)
        loss = cache(super().profile_losses(column)[0])
        largest = max(self._marginal.sd, MAX_SD) if self._marginal.is_chosen else MAX_HELD_SD
        return [lambda sd: loss(min(sd, largest))]

    def _descents(self, plane: Plane) -> Losses:
        return [partial(self._descend, plane)]

    def _descend(self, plane: Plane, value: float) -> float:
        marginal, origin = self._marginal, plane.origin(value)
        holds_sd = bool(plane.constraints[-1].any())
        # Turn the free directions so that only the last moves σ.
        free = plane.free @ scipy.linalg.qr(plane.free[-1:].T)[0][:, ::-1]
        if not holds_sd:  # at σ = 0 its gradient is always zero, so no descent could leave it
            origin[-1] = max(abs(origin[-1]), 0.1)
        steps = 20 if marginal.is_chosen else 100  # with too few nodes, a far σ may have no minimum
        control = replace(fine_control(self.problem.control), tolerance=1e-9, max_iter=steps)
        while True:
            marginal = marginal.for_sd(min(abs(origin[-1]), MAX_HELD_SD))
            objective = Restricted(objective_near(marginal, self.finite_rows, origin), origin, free)
            start = np.zeros(free.shape[1])
            newton = minimize(objective if holds_sd else Downhill(objective), start, control)
            origin = origin + free @ newton.point.beta
            if marginal.for_sd(min(abs(origin[-1]), MAX_HELD_SD)).n_nodes < 1.2 * marginal.n_nodes:
                break
        if not (newton.converged or (newton.decrements and newton.decrements[-1] < 1e-6)):
            raise ConvergenceError("A refit with a coefficient held fixed did not converge.")
        return newton.point.loss

    def _solve_holding(self, held: Floats, free: Ints, start: Floats | None) -> float:
        plain = self._plain.problem
        rows = plain.rows.apply(partial(shifted, plain.likelihood, held[:-1]))
        optimum = find_optimum(replace(plain, rows=rows), self._marginal, free[:-1], None)
        return optimum.newton.point.loss


def _group_effects(optimum: Optimum, data: Data) -> GroupEffects:
    found = optimum.rows.sum(partial(_modes, optimum.marginal, optimum.newton.point.beta))
    values, errors, slopes = (np.concatenate(part) for part in zip(*found, strict=True))
    columns = data.spec.inputs.group
    levels = data.rows.sum_partitions(partial(_levels, columns))
    return GroupEffects(Grouping(columns, levels[0].append(levels[1:])), values, errors, slopes)


def _modes(marginal: MarginalLikelihood, theta: Floats, batch: Batch) -> list[tuple[Floats, ...]]:
    """Each group's likeliest intercept σm, its error, and its derivatives in the coefficients."""
    integral, sd = marginal.integral(batch, theta, is_tight=True), theta[-1]
    by_row, by_sd = integral.mode_slopes()
    (slopes,) = integral.runs.products(sd * by_row[None], batch.design.by_row())
    slopes = np.column_stack([slopes, integral.modes + sd * by_sd])
    return [(sd * integral.modes, sd * integral.scales, slopes)]


def _levels(columns: tuple[str, ...], batch: Batch) -> "list[pd.Index[int]]":
    """The groups' labels, as they first appear."""
    grouping, cells = Grouping.learn(batch.table, columns)
    return [grouping.levels[pd.unique(cells.codes)]]


def _rows_with_effects(rows: Rows, effects: GroupEffects) -> Rows:
    """The rows with their groups' effects. Any sample is left out, as it has no groups."""
    return replace(rows, sample=None).apply(partial(_with_effects, effects))


def _with_effects(effects: GroupEffects, batch: Batch) -> Batch:
    return replace(batch, effects=effects.values[effects.grouping.places(batch.table)])
