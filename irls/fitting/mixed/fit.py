"""A fit with random effects, as the layers above see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.blocks.random_effects import RandomEffects
from irls.blocks.structure import Component
from irls.coefficients.null_space import NullSpace
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError, warn
from irls.families.family import Family
from irls.fitting.constrained import Losses, Plane, shifted
from irls.fitting.dispersion import overdispersion
from irls.fitting.fit import Fit, Trace
from irls.fitting.mixed import identification
from irls.fitting.mixed.accuracy import laplace_bias
from irls.fitting.mixed.components import ComponentProfile
from irls.fitting.mixed.degrees import Satterthwaite
from irls.fitting.mixed.effects import AtOptimum
from irls.fitting.mixed.groupings import Groupings
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, in_parts
from irls.fitting.mixed.solve import NODE_COUNTS, Optimum, Search, inverse_hessian
from irls.fitting.mixed.working import information_slopes
from irls.fitting.model import Model
from irls.fitting.ordinary import Newton
from irls.fitting.problem import Problem, build_problem
from irls.fitting.solve import Solution, solve
from irls.fitting.theta import NOT_OVERDISPERSED
from irls.formula.encode import Encoder
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.options import Information
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows


@dataclass(frozen=True)
class MarginalMaximum(Newton):
    """The maximum of the marginal likelihood, or for a linear model of the restricted one."""

    def ungrouped(self, problem: Problem) -> Solution:
        """The fit without the random effects, which gives the start, the aliasing and any limit."""
        return solve(problem)

    def fit(self, model: Model, data: Data, start: Floats | None) -> "MixedFit":
        block = model.block.random
        assert block is not None
        groupings = Groupings.of(data.spec, data.rows)
        identification.require_several_groups(groupings.levels)
        if data.totals.lowest < data.totals.highest:
            counts = groupings.rows.sum_partitions(
                partial(identification.count_groups, model.family)
            )
            order = [data.spec.inputs.random.index(each.columns) for each in groupings.levels]
            identification.require_variation(
                data.spec, model.family, groupings.levels, counts[order]
            )
        n_groups = min(len(each.levels) for each in groupings.levels)
        data = replace(
            data, spec=groupings.spec, row_counts=replace(data.row_counts, groups=n_groups)
        )
        problem = build_problem(replace(data, rows=groupings.rows), model)
        plain = Fit(model, problem, self.ungrouped(problem), data)
        if problem.family.is_least_squares:
            if not plain.statistics.scale > 0:
                raise IrlsError(
                    "The terms fit every row exactly, so no variance is left for the groups."
                )
            weight = data.totals.weight / data.totals.nobs
            groupings = groupings.scaled(math.sqrt(plain.statistics.scale / weight))
        marginal = MarginalLikelihood(
            problem.family,
            problem.likelihood,
            groupings.structure,
            _count_nodes(block, groupings),
            block.is_chosen,
            block.is_reml,
            precision=_precision(plain),
        )
        rows = groupings.arranged(plain.finite_rows, problem.likelihood)
        loss = MarginalLoss(marginal, in_parts(rows))
        identification.require_identified(loss)
        identification.require_apart_from_terms(loss, groupings.levels, plain.gamma)
        start = None if start is None else plain.basis.locate(start)
        search = Search(problem, loss, len(plain.gamma), self.tol)
        optimum = search.optimum(plain.gamma, plain.statistics.scale, start)
        fit = MixedFit(plain, groupings, rows, optimum, data)
        if block.has_dispersion and math.isinf(fit.family.nuisance.get("theta", 0)):
            warn(NOT_OVERDISPERSED)
        return fit


def _penalty_scale(problem: Problem) -> float:
    """A rough dispersion. The ordinary loss leaves that out, and the marginal one does not."""
    deviance = 2 * (problem.null.loss - problem.totals.saturated_loss)
    return deviance / problem.totals.nobs if problem.family.estimates_dispersion else 1.0


def _precision(plain: Fit) -> Floats | None:
    """That of the normal prior on γ that a smooth's penalty stands for."""
    if not (strengths := plain.problem.strengths).any():
        return None
    contract = plain.basis.contract
    return contract(contract(np.diag(strengths / _penalty_scale(plain.problem))).T)


def _count_nodes(block: RandomEffects, groupings: Groupings) -> int:
    """The nodes for each effect, or 0 for as many as it takes."""
    if len(groupings.levels) == 1 and groupings.structure.n_effects in NODE_COUNTS:
        return block.n_nodes
    if block.n_nodes > 1:
        raise IrlsError(
            "Quadrature is for one grouping with up to three random effects. This model gets "
            "Laplace's approximation: drop quadrature=."
        )
    return 1


class MixedFit(Fit):
    """γ ends in the variance parameters. The coordinates of `finite_rows` are the others."""

    def __init__(
        self, plain: Fit, groupings: Groupings, rows: Rows, optimum: Optimum, data: Data
    ) -> None:
        psi, hessian = optimum.newton.point.beta, optimum.newton.point.hessian
        marginal, own, count = optimum.loss.marginal, plain.basis, optimum.loss.marginal.n_variances
        assert hessian is not None
        self._plain, self._groupings, self._ungrouped_loss = (
            plain,
            groupings,
            optimum.ungrouped_loss,
        )
        self._n_fixed, theta = len(plain.gamma), psi[len(psi) - len(marginal.structure) :]
        self._marginal = marginal = replace(marginal, sd=float(np.linalg.norm(theta)))
        self._sums = AtOptimum.of(optimum.loss, psi, groupings.levels)
        inverse, fixed = inverse_hessian(hessian, self._n_fixed), slice(self._n_fixed)
        prior = 0.0 if marginal.precision is None else marginal.precision
        self._working_inverse = np.linalg.inv(self._sums.information + prior)
        if marginal.kind.is_linear:  # as in lme4, since the two kinds of estimate are uncorrelated
            of_variances = inverse[fixed.stop :, fixed.stop :]
            inverse = scipy.linalg.block_diag(self._working_inverse, of_variances)

        def padded(space: NullSpace) -> NullSpace:
            return NullSpace(np.pad(space.directions, ((0, count), (0, 0))))

        rank, limit = plain.solution.rank, plain.limit
        if rank and rank.null_space:
            rank = replace(rank, null_space=padded(rank.null_space))
        limit = limit and replace(limit, null_space=padded(limit.null_space))
        columns = np.append(own.columns, own.n_columns + np.arange(count))
        combinations = np.pad(own.combinations, ((0, count), (0, 0)))
        basis = Basis(own.n_columns + count, columns, own.replaced, combinations)
        assert plain.block.random is not None
        self._given_block = plain.block.random
        is_in_doubt = marginal.n_nodes == 1 and not self._given_block.n_nodes
        self.random: RandomEffects = replace(
            self._given_block,
            n_nodes=marginal.n_nodes,
            structure=marginal.structure,
            theta=theta,
            effects=self._sums.effects,
            laplace_bias=laplace_bias(optimum.loss, psi, inverse) if is_in_doubt else 0.0,
        )
        family = plain.family
        if self.random.has_dispersion:
            family = _with_dispersion(family, psi[fixed.stop], inverse[fixed.stop, fixed.stop])
        parameters = self.random.parameters(plain.parameters)
        problem = replace(
            plain.problem,
            likelihood=replace(marginal, family=family),
            parameters=parameters,
            strengths=np.pad(plain.problem.strengths / _penalty_scale(plain.problem), (0, count)),
        )
        solution = Solution(rows, basis, optimum.newton, inverse, rank, limit)
        super().__init__(plain.model, problem, solution, data, self.random)

    @cached_property
    def rows(self) -> Rows:
        """The rows in their own order, each with its groups' effects."""
        return self._with_effects(self._plain.rows)

    def _with_effects(self, rows: Rows) -> Rows:
        return replace(rows, sample=None).apply(partial(_with_effects, self.spec, self.random))

    def inverse_information(self, kind: Information = "expected") -> Floats:
        return self.solution.inverse_hessian

    def working_inverse(self, expected: bool = False) -> Floats:
        return np.pad(self._working_inverse, (0, self._marginal.n_variances))

    def overdispersion(self) -> float:
        """The dispersion about the groups' own means, if 1 is clearly wrong, and otherwise NaN."""
        if (
            self.statistics.is_indicator
            or self.random.has_dispersion
            or self._plain.parameters.shape
        ):
            return math.nan
        sums = replace(self.statistics, df_finite=self.df_finite - self._sums.n_effective)
        rows = self._with_effects(self._plain.finite_rows)
        return overdispersion(self.family, rows, self.gamma[: self._n_fixed], sums)

    def degrees(self, covariance: Floats) -> Satterthwaite:
        sums, structure, first = self._sums, self.random.structure, self._n_fixed
        inverse = self._working_inverse
        if is_linear := self._marginal.kind.is_linear:
            by_sigma, by_entries = information_slopes(
                sums.information, sums.between, self.random.factors
            )
            slopes = np.array([by_sigma, *structure.pack(by_entries)])
            of_variances = covariance[first:, first:]
        else:
            slopes, of_variances = sums.by_covariances(structure, inverse)
        parts = Satterthwaite.parts(inverse, slopes, of_variances)
        most = self.family.dispersion_df(max(self._plain.df_finite, 1))
        return Satterthwaite(self.basis, *parts, is_linear, self.statistics.nobs, most)

    def _statistics(self) -> FitStatistics:
        """With a dispersion the loss is the whole negative log-likelihood, and is restated here."""
        sums, scale, shift = self._plain.statistics, 1.0, 0.0
        if self.family.estimates_dispersion:
            sums = replace(sums, saturated_loss=0.0, constant=0.0)
            scale = math.exp(2 * self.gamma[self._n_fixed])
        elif self.random.has_dispersion:
            best = Data.of(
                self.spec, self.row_counts, self.data.rows, self.family
            ).totals.saturated_log_likelihood
            sums, shift = replace(sums, saturated_loss=0.0, constant=best, loss_shift=0.0), best
        if self.random.is_reml:  # a smooth's bends are integrated out, under their prior
            strengths = self.problem.strengths
            shift -= float(np.log(strengths[strengths > 0] / (2 * math.pi)).sum()) / 2
        else:
            shift -= self._quadratic_penalty()
        return replace(
            sums,
            loss=self.least_loss + shift,
            null_loss=math.nan,
            scale=scale,
            df_finite=self.df_finite,
            ungrouped_loss=self._ungrouped_loss + shift,
        )

    def trace(self) -> Trace:
        trace = super().trace()
        if not self.random.has_dispersion:
            return trace
        costs = np.minimum.accumulate(self.solution.newton.losses) / self.statistics.nobs
        return replace(trace, costs=costs)

    # Refits

    def without_random(self, grouping: tuple[str, ...], name: str | None) -> tuple[float, int]:
        """The least loss without a grouping's effects, or its term of this `name`, and the number
        of variance parameters that go with them.
        """
        kept = []
        for term in self.spec.random:
            if term.grouping == grouping:
                own = (t for t in term.terms if name not in (None, self.spec.random_name(term, t)))
                term = replace(term, terms=tuple(own))
            kept += [term] if term.terms else []
        if not kept:
            return self.statistics.ungrouped_loss, len(self.random.theta)
        inputs = replace(
            self.spec.inputs, group=(), cluster=(), random=tuple({t.grouping: 0 for t in kept})
        )
        block = self._given_block
        if self.random.n_nodes == 1:  # the smaller model might get quadrature
            block = replace(block, n_nodes=1)
        spec = replace(self.spec, random=tuple(kept), inputs=inputs)
        model = replace(self.model, block=block, estimator=self.model.estimator.at_fixed_penalty)
        smaller = self.refit(spec, model, lambda batch: batch)
        loss = self.statistics.loss + smaller.least_loss - self.least_loss
        return loss, len(self.gamma) - len(smaller.gamma)

    def _search(self) -> Search:
        loss = MarginalLoss(self._marginal, in_parts(self.finite_rows))
        return Search(self._plain.problem, loss, self._n_fixed)

    def component_losses(self, component: Component) -> Callable[[float], float]:
        """The least loss as a function of a standard deviation, a correlation or a share."""
        return ComponentProfile(self._search(), self.gamma, component, self._residual_variance)

    def component_value(self, psi: Floats, component: Component) -> float:
        factors = self._marginal.factors(psi)
        return self.random.structure.value(factors, component, self._residual_variance(psi))

    def _residual_variance(self, psi: Floats) -> float:
        family, sums = self.family, self.statistics
        if self.random.has_dispersion:
            kappa = psi[self._n_fixed]
            family, sums = (
                _with_dispersion(family, kappa, 0),
                replace(sums, scale=math.exp(2 * kappa)),
            )
        return self.random.residual_variance(family, sums)

    def _descents(self, plane: Plane) -> Losses:
        search, fixed = self._search(), slice(self._n_fixed)
        root = np.linalg.cholesky(self.solution.inverse_hessian[fixed, fixed])
        free = root @ scipy.linalg.null_space(plane.constraints[fixed].T @ root)

        def loss(value: float) -> float:
            origin = plane.origin(value)
            # The variances' quadratic approximation can be far out, where they hardly move at all.
            moves = (origin - self.gamma)[fixed.stop :]
            origin[fixed.stop :] -= moves - moves.clip(-0.2, 0.2)
            return search.least_holding(origin, free)

        return [loss]

    def _solve_holding(self, held: Floats, free: Ints, start: Floats | None) -> float:
        plain, count = self._plain.problem, self._marginal.n_variances
        rows = plain.rows.apply(partial(shifted, plain.likelihood, held[:-count]))
        problem = replace(plain, rows=rows)
        solution = solve(problem, None, free[:-count])
        marginal = replace(self._marginal, n_nodes=_count_nodes(self._given_block, self._groupings))
        loss = MarginalLoss(
            marginal, in_parts(self._groupings.arranged(solution.rows, plain.likelihood))
        )
        search = Search(problem, loss, len(solution.gamma))
        return search.optimum(solution.gamma, self._plain.statistics.scale).newton.point.loss


def _with_dispersion(family: Family, kappa: float, variance: float) -> Family:
    """The family with the θ that this dispersion stands for, if it has one to estimate."""
    if not kappa:
        return family.with_nuisance(theta=math.inf, theta_se=math.nan)
    return family.with_nuisance(
        theta=float(kappa**-2), theta_se=float(2 * abs(kappa) ** -3 * variance**0.5)
    )


def _with_effects(spec: Spec, block: RandomEffects, batch: Batch) -> Batch:
    shift = block.shift(block.of_rows(Encoder(spec, batch.table)))
    return replace(batch, effects=np.asarray(shift), random=None)
