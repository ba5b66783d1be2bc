"""The cumulative link model (McCullagh, 1980): P(y ≤ j) = F(θⱼ − x′β − offset).

Its linear predictors are ηⱼ = x′β + offset − θⱼ, so that P(y ≤ j) = F(−ηⱼ).
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats, Ints, Mask
from irls.coefficients.limit import Limit
from irls.distributions.categorical import (
    CategoricalDistribution,
    CategoricalLikelihood,
    Derivatives,
)
from irls.distributions.description import Description
from irls.distributions.distribution import WithLimits
from irls.distributions.given_effects import GivenEffects, Jacobian
from irls.distributions.likelihood import Likelihood, NullModel
from irls.distributions.mean import Mean
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import ConvergenceError, IrlsError, listing
from irls.families.family import RowDerivatives
from irls.families.probability_links import Tails
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.equations import Equations, Linear
from irls.matrix.explicit import Explicit, join, row_kronecker, to_dense
from irls.matrix.stacked import RowMatrices, Stacked, sparse_group_sums
from irls.optimize.control import Control
from irls.optimize.newton import minimize
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.totals import BY_OUTCOME

_FAR = 1e100  # stands for an infinite threshold, and keeps 0 × ∞ out of the arithmetic
_FEW_OUTCOMES = 32
_TITLES = {"logit": "Ordinal logistic regression", "probit": "Ordinal probit regression"}
_SIDES = np.array([[1.0], [-1.0]])


@dataclass
class _Between(Stacked):
    """η at the threshold below each row's outcome and at the one above, of shape (2, rows).

    β has the slopes and then the thresholds, which stand in for X's first column, the intercept.
    """

    outcomes: Cells

    @classmethod
    def of(cls, batch: Batch, n_outcomes: int) -> "_Between":
        assert batch.basis is not None
        return cls(batch.design, batch.basis, Cells((), batch.y.astype(np.intp), n_outcomes))

    def split(self, beta: Floats) -> tuple[Floats, Floats]:
        """The coefficients of X's columns, and the thresholds with a zero at each end."""
        zero, n_slopes = np.zeros_like(beta[:1]), self.design.n_columns - 1
        slopes, thresholds = beta[:n_slopes], beta[n_slopes:]
        return np.concatenate([zero, slopes]), np.concatenate([zero, thresholds, zero])

    def own_dot(self, beta: Floats) -> Floats:
        slopes, thresholds = self.split(beta)
        cuts = np.array([thresholds[:-1], thresholds[1:]]).take(self.outcomes.codes, axis=1)
        return np.asarray(np.subtract(self.design.dot(slopes), cuts, out=cuts))

    def own_tdot(self, values: Floats) -> Floats:
        below, above = map(self.outcomes.sums, values)
        return np.concatenate(
            [self.design.tdot(values[0] + values[1])[1:], -below[1:] - above[:-1]]
        )

    def own_gram(self, weights: RowMatrices) -> tuple[list[Any], Callable[[list[Any]], Floats]]:
        """One X′WX for the slopes. The thresholds' own block is tridiagonal."""
        scaled, sums = weights.scale * weights.outer, self.outcomes.sums
        own, shared = weights.diagonal + scaled * weights.outer, scaled[0] * weights.outer[1]
        below, above = own + shared
        by_outcome = self.design.tdot_by_cell(self.outcomes, [below, above])
        parts = [
            self.design.gram(np.maximum(below + above, 0)),
            -(by_outcome[0][1:] + by_outcome[1][:-1]),
            sums(own[0])[1:] + sums(own[1])[:-1],
            sums(shared)[1:-1],
        ]
        return parts, _assembled

    def own_group_sums(self, groups: Cells, values: Floats) -> Any:
        places = np.tile(groups.codes, 2), np.append(self.outcomes.codes, self.outcomes.codes + 1)
        shape = groups.count, self.outcomes.count + 1
        thresholds = scipy.sparse.csr_array((-values.ravel(), places), shape)[:, 1:-1]
        slopes = sparse_group_sums(self.design, groups, values.sum(axis=0))[:, 1:]
        return scipy.sparse.hstack([slopes, thresholds])

    def own_rows(self, values: Floats) -> Explicit:
        slopes = row_kronecker(values.sum(axis=2, keepdims=True), self.design.explicit()[:, 1:])
        count, places = slopes.shape[0], self.outcomes.codes.repeat(values.shape[1])[:, None]
        entries: Any = -values.ravel(), (places + np.arange(2)).ravel(), 2 * np.arange(count + 1)
        thresholds = scipy.sparse.csr_array(entries, (count, self.outcomes.count + 1))[:, 1:-1]
        is_few = self.outcomes.count <= _FEW_OUTCOMES
        return join([slopes, thresholds.toarray() if is_few else thresholds], axis=1)


def _assembled(parts: list[Any]) -> Floats:
    gram, cross, diagonal, beside = parts
    thresholds = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    return np.block([[gram.to_array()[1:, 1:], cross[:, 1:].T], [cross[:, 1:], thresholds]])


@dataclass(frozen=True)
class _Cuts:
    """For some `rows`, η at one of the `thresholds`, which are numbered from 1."""

    predictors: _Between
    rows: Ints
    thresholds: Ints

    def dot(self, beta: Floats) -> Floats:
        (slopes, thresholds), design = self.predictors.split(beta), self.predictors.design
        is_few = len(self.rows) < design.n_rows
        linear = design.take(self.rows).dot(slopes) if is_few else design.dot(slopes)[self.rows]
        return np.asarray(linear - thresholds[self.thresholds])

    def take(self, rows: Ints) -> "_Cuts":
        return _Cuts(self.predictors, self.rows[rows], self.thresholds[rows])


class _OrdinalRows(GivenEffects):
    """η is at one of a row's thresholds. If it has two, their gap is a second predictor."""

    n_others = 1

    def __init__(self, likelihood: "OrdinalLikelihood", batch: Batch, gamma: Floats) -> None:
        self._link, self._batch = likelihood.family.link, batch
        self._predictors, self._is_open = likelihood.predictors(batch), likelihood.is_open(batch)
        below, above = likelihood.eta(self._predictors, batch, gamma)
        has_low, has_both = self._is_open[0], self._is_open.all(axis=0)
        self.eta, self._gap = np.where(has_low, below, above), np.where(has_both, below - above, 0)
        # The derivatives of η, and of the gap's logarithm, in the predictors at both thresholds.
        per_gap = np.divide(1, self._gap, out=np.zeros(len(batch)), where=has_both)
        self._chains = np.array([[has_low, ~has_low], [per_gap, -per_gap]])

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        (has_low, has_high), link, cut = self._is_open, self._link, -(self.eta + shift)
        low = np.where(has_low, cut, -_FAR)
        high = np.where(has_high, cut + self._gap * (1 + step), _FAR)
        log_p, (up, down) = _scores(link.tails(low), link.tails(high))
        score = up + down
        curvature = score**2 + up * link.mu_eta_log_slope(low) + down * link.mu_eta_log_slope(high)
        return RowDerivatives(*map(self._batch.weighted, (-log_p, score, np.maximum(curvature, 0))))

    def tdot(self, values: list[Floats]) -> Floats:
        return self._predictors.tdot(self._chains[0] * values[0] + self._chains[1] * values[1])

    def jacobians(self) -> list[Jacobian]:
        columns, rows = slice(len(self._predictors.basis)), self._predictors.rows
        return [Jacobian(columns, to_dense(rows(chain.T[:, None]))) for chain in self._chains]


@dataclass(frozen=True)
class OrdinalLikelihood(CategoricalLikelihood):
    """A row lies between two thresholds. Separation takes one or both infinitely far from it."""

    def null_model(self, data: Data) -> NullModel:
        """Without an offset, the thresholds cut F at the outcomes' cumulative shares."""
        totals, n_slopes = data.totals, len(data.rows.basis) - (self.n_outcomes - 1)
        thresholds = self.family.link.linkfun(totals.outcomes.cumsum()[:-1] / totals.weight)
        loss = self._entropy(totals)
        if data.spec.has_offset:
            basis = Basis.of(len(data.rows.basis), np.arange(n_slopes, len(data.rows.basis)))
            start = thresholds + totals.offset / totals.weight
            control = Control(200, tolerance=1e-14 * loss, noise=1e-12 * loss)
            newton = minimize(self.on(data.rows.along(basis)), start, control)
            if not newton.converged:
                raise ConvergenceError(
                    "The model with only the thresholds and the offset cannot be fitted. Check "
                    "that the offset is on the scale of the link."
                )
            thresholds, loss = newton.point.beta, newton.point.loss
        return NullModel(
            self.family, totals, 0.0, loss, 0.0, np.append(np.zeros(n_slopes), thresholds)
        )

    def predictors(self, batch: Batch) -> Stacked:
        return _Between.of(batch, self.n_outcomes)

    def given_effects(self, batch: Batch, coefficients: Floats) -> GivenEffects:
        return _OrdinalRows(self, batch, coefficients)

    def is_open(self, batch: Batch) -> Mask:
        """Which of each row's two thresholds exist, and are not at their limit."""
        is_open = np.array([batch.y > 0, batch.y < self.n_outcomes - 1])
        return is_open if batch.excluded is None else is_open & ~batch.excluded

    def row_derivatives(self, eta: Floats, batch: Batch, with_curvature: bool) -> Derivatives:
        """The loss is −log P for P = F(high) − F(low). With g = ∇log P and the density f, the
        curvature is gg′ − diag(g·f′/f).
        """
        link, is_open = self.family.link, self.is_open(batch).astype(np.float64)
        cuts = np.multiply(eta, -is_open, out=eta)
        ends = [float(cuts.min()), float(cuts.max())]
        cuts += (is_open - 1) * (_FAR * _SIDES)
        log_p, score = _scores(link.tails(cuts[0]), link.tails(cuts[1]))
        if not with_curvature:
            return Derivatives(-log_p, score, None, ends)
        curvature = RowMatrices(score * link.mu_eta_log_slope(cuts), score, 1.0)
        return Derivatives(-log_p, score, curvature, ends)

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """From the Cholesky factor of each row's 2 × 2 curvature."""
        curvature, root = self.curvature(batch, gamma), np.zeros((len(batch), 2, 2))
        scaled = curvature.scale * curvature.outer
        below, above = np.maximum(curvature.diagonal + scaled * curvature.outer, 0)
        root[:, 0, 0] = np.sqrt(below)
        np.divide(scaled[0] * curvature.outer[1], root[:, 0, 0], root[:, 0, 1], where=below > 0)
        root[:, 1, 1] = np.sqrt(np.maximum(above - root[:, 0, 1] ** 2, 0))
        return self.predictors(batch).rows(root)

    def comparison_weights(self, batch: Batch) -> RowMatrices:
        is_open = self.is_open(batch).astype(np.float64)
        return RowMatrices(is_open, is_open, 0.0)

    def sides(self, batch: Batch) -> Floats:
        return np.asarray(_SIDES * self.is_open(replace(batch, excluded=None)))

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> Linear:
        is_upper, rows = np.nonzero(np.ones((2, len(batch)), bool) if chosen is None else chosen)
        return self._cuts(batch, rows, batch.y[rows].astype(np.intp) + is_upper)

    def _cuts(self, batch: Batch, rows: Ints, thresholds: Ints) -> Linear:
        return _Cuts(_Between.of(batch, self.n_outcomes), rows, thresholds)

    def one_sided_cells(self, tally: Floats) -> Mask:
        counts = tally[BY_OUTCOME:]
        return np.asarray(~counts[1:].any(axis=0) | ~counts[:-1].any(axis=0)) & counts.any(axis=0)

    def eta_at_limit(self, eta: Floats, separated: Mask, batch: Batch) -> None:
        """A row's two comparisons do not settle its other thresholds."""


@dataclass(frozen=True)
class Ordinal(CategoricalDistribution):
    kind = "ordinal"
    most_outcomes = 1000
    needs_intercept = True

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        assert seen is not None
        name = factor.code
        self._require_few(name, seen.counts)
        if {name, factor.own_column} & {*(options.reference or ())}:
            raise IrlsError(
                f"An ordered response has no baseline. Take {name!r} out of reference=."
            )
        order = options.order
        if order is None and seen.is_ordered and seen.declared is None:
            raise IrlsError(
                f"Dask's partitions declare different categories of {name}, so its order is "
                "unclear. Pass the outcomes from lowest to highest as order=[...]."
            )
        if order is None and not seen.is_ordered:
            if not all(isinstance(level, int | float) for level in seen.counts):
                raise IrlsError(
                    f"The values of {name} have no order of their own, and sorting them would be a "
                    f"guess. They are {listing(seen.finish(), 20)}. Pass them from lowest to "
                    "highest as order=[...], or make the column an ordered categorical."
                )
            order = sorted(seen.counts)
        return Response.from_outcomes(factor, seen, order, None)

    def threshold_names(self, spec: Spec) -> list[str]:
        levels = map(formatting.level, spec.response.outcomes)
        return list(map("|".join, itertools.pairwise(levels)))

    def parameters(self, spec: Spec) -> Parameters:
        names = spec.column_names[1:] + self.threshold_names(spec)
        n_slopes = len(spec.column_names) - 1
        thresholds = range(n_slopes, len(names))
        places = np.tile(np.arange(-1, n_slopes), (len(thresholds), 1))
        places[:, 0] = thresholds
        equations = Equations.of(places, np.r_[-1.0, np.ones(n_slopes)], len(names))
        return Parameters(spec, names, places[:1], thresholds=thresholds, equations=equations)

    @property
    def likelihood(self) -> Likelihood:
        return OrdinalLikelihood(self.family, self.n_outcomes)

    # Predicting

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        assert parameters.equations is not None
        for threshold, values in enumerate(eta):
            with_limits(values, parameters.equations.one(threshold).on(design))
        return eta

    def _cuts(self, eta: Floats) -> Floats:
        """θⱼ − x′β, with a far threshold below the first outcome and one above the last."""
        edge = np.full_like(eta[:1], _FAR)
        return np.concatenate([-edge, np.clip(-eta, -_FAR, _FAR), edge])

    def mean(self, eta: Floats) -> Floats:
        tails = self.family.link.tails(self._cuts(eta))
        low, high = Tails(*(t[:-1] for t in tails)), Tails(*(t[1:] for t in tails))
        return np.exp(_between(low, high)[0])

    def eta_of(self, mean: Floats) -> Floats:
        return -self.family.link.linkfun(mean[:-1].cumsum(axis=0).clip(max=1))

    def means(self, eta: Floats) -> Iterator[Mean]:
        link, cuts = self.family.link, self._cuts(eta)
        density, is_far = link.mu_eta(cuts, link.linkinv(cuts)), np.abs(cuts) == _FAR
        log_slopes = -link.mu_eta_log_slope(cuts[1:-1])
        for k, p in enumerate(self.mean(eta)):
            gradient = np.zeros_like(cuts)
            gradient[k : k + 2] = _SIDES * density[k : k + 2]
            hessian_times = partial(np.multiply, gradient[1:-1] * log_slopes)
            yield Mean(p, gradient[1:-1], hessian_times, is_far[k] & is_far[k + 1])

    def predictors(self, spec: Spec) -> dict[Any, Equations]:
        places = np.arange(-1, len(spec.column_names) - 1)
        return {None: Equations.of(places, 1.0, len(self.parameters(spec)))}

    # Words

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        levels = list(map(formatting.level, spec.response.outcomes))
        levels[2:-1] = ["..."] if len(levels) > 5 else levels[2:-1]
        quantity = f"higher {spec.response.factor.code} ({' < '.join(levels)})"
        title = _TITLES.get(self.family.link.name, "Ordinal regression")
        return replace(
            self._description(spec, sums, title, quantity),
            separation="the model puts some rows on one side of a threshold with certainty",
        )

    def level_counts(self, spec: Spec, sums: FitStatistics, term: int, predictor: int) -> Floats:
        total = sums.tallies[term][BY_OUTCOME:].sum(axis=0)
        return np.array([total * np.nan, total])


def _scores(low: Tails, high: Tails) -> tuple[Floats, Floats]:
    """log(F(high) − F(low)), and its derivatives in η at the two thresholds."""
    log_p, spill = _between(low, high)
    score = np.empty((2, *log_p.shape))
    score[0] = low.slope_over_q + spill * (low.slope_over_p + low.slope_over_q)
    score[1] = -high.slope_over_p - spill * (high.slope_over_p + high.slope_over_q)
    return log_p, score


def _between(low: Tails, high: Tails) -> tuple[Floats, Floats]:
    """log(F(high) − F(low)) without cancellation in either tail, and r/(1 − r).

    The difference is F(high)·(1 − F(low))·(1 − r), where r is the odds at low over those at high.
    """
    log_ratio = (low.log_p - high.log_p) + (high.log_q - low.log_q)
    rest = -np.expm1(log_ratio)
    return high.log_p + low.log_q + np.log(rest), np.exp(log_ratio) / rest
