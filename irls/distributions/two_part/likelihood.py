"""What the likelihoods of the two-part models share.

A row has three predictors: the count's or amount's η, the zero part's log odds ζ, and t = log θ.
"""

import math
import operator
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np

from irls.arrays import Floats, Ints, Mask, chunks
from irls.coefficients.limit import Limit
from irls.distributions.given_effects import GivenEffects, Jacobian
from irls.distributions.likelihood import Likelihood, Loss, NullModel
from irls.distributions.parameters import Parameters
from irls.families.family import RowDerivatives
from irls.families.two_part import Terms, TwoPartFamily
from irls.matrix.basis import Basis
from irls.matrix.by_part import ByPart, ChosenPredictors, Curvatures
from irls.matrix.cholesky import factorize
from irls.matrix.design import Design
from irls.matrix.explicit import Explicit, to_dense
from irls.matrix.stacked import RowMatrices, StackedGram
from irls.optimize.control import Control
from irls.optimize.modified import with_positive_curvature
from irls.optimize.newton import minimize
from irls.optimize.objective import Point
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums

COUNT_FALLS, ODDS_FALL, ODDS_RISE, _THETA = range(4)
"""A row's comparisons. ζ has two, as a zero-inflated model can take a zero to either side."""
_PREDICTOR = np.array([0, 1, 1, 2])
FAR = 1e100
_CHUNK_ROWS = 2**14  # a row has dozens of intermediate values


class Derivatives(NamedTuple):
    """Each row's loss per unit weight, its `gradient` in η, ζ and t, and the second derivatives."""

    loss: Floats
    gradient: list[Any]
    curvatures: Curvatures


def logistic(zeta: Floats) -> tuple[Floats, Floats, Floats]:
    """The probability π, 1 − π, and log(1 + exp(−|ζ|)), none of which loses digits in a tail."""
    odds, is_high = np.exp(-np.abs(zeta)), zeta > 0
    larger = 1 / (1 + odds)
    smaller = odds * larger
    return np.where(is_high, larger, smaller), np.where(is_high, smaller, larger), np.log1p(odds)


def chained(zero: Terms, first: Any, root: Any, rest: Terms) -> Terms:
    """The derivatives of f(`zero`) + `rest`, where f′ is `first` and f″ is −`root`²."""
    by_eta, by_t = root * zero.eta, root * zero.t
    return Terms(
        rest.value,
        first * zero.eta + rest.eta,
        first * zero.t + rest.t,
        first * zero.eta_eta - by_eta**2 + rest.eta_eta,
        first * zero.eta_t - by_eta * by_t + rest.eta_t,
        first * zero.t_t - by_t**2 + rest.t_t,
    )


@dataclass(frozen=True)
class TwoPartLikelihood(Likelihood):
    """`columns` has the columns of X in each of the two parts.

    Each row's loss has the term `barrier`·(θ²/800 + 20/θ). It is too small to move an estimate, but
    stops a θ that is on its way to 0 or ∞ while the arithmetic still holds.
    """

    family: TwoPartFamily
    columns: tuple[tuple[int, ...], ...]
    barrier: float = 1e-13

    zero_side: ClassVar[int]
    """The comparison that makes a zero certain."""

    @abstractmethod
    def _derivatives(self, y: Floats, eta: Floats, zeta: Floats, t: float) -> Derivatives: ...

    @abstractmethod
    def _odds_of_positive(self, eta: Floats, zeta: Floats, t: float) -> tuple[Any, list[Any]]:
        """The odds of y > 0, and the gradient of log P(y > 0)."""

    @abstractmethod
    def first_guess(self, share: float) -> float:
        """A ζ to start from, if this `share` of the rows are zeros."""

    @cached_property
    def places(self) -> Ints:
        """Each coefficient's predictor and column."""
        count, zeros = self.columns
        parts = count, zeros * self.family.has_zeros, (0,) * self.family.is_joint
        return (
            np.array([(k, j) for k, part in enumerate(parts) for j in part], int).reshape(-1, 2).T
        )

    def barrier_at(self, t: float) -> Terms:
        gap, size = min(max(t - math.log(20), -100), 100), self.barrier * self.family.is_joint
        high, low = size * math.exp(2 * gap) / 2, size * math.exp(-gap)
        return Terms(high + low, t=2 * high - low, t_t=4 * high + low)

    def derivatives(self, y: Floats, eta: Floats, zeta: Floats, t: float) -> Derivatives:
        loss, (*gradient, by_t), curvatures = self._derivatives(y, eta, zeta, t)
        entries, barrier = curvatures.entries, self.barrier_at(t)
        if not self.family.is_joint:
            return Derivatives(loss, [*gradient, 0 * loss], Curvatures(entries[:3] + [None] * 3))
        curvatures = Curvatures([*entries[:5], entries[5] + barrier.t_t])
        return Derivatives(loss + barrier.value, [*gradient, by_t + barrier.t], curvatures)

    def arguments(self, eta: Floats, batch: Batch) -> tuple[Floats, Floats, float]:
        """η, ζ and t from the rows' predictors without the offset. Excluded ones are far out."""
        eta = eta if batch.offset is None else eta + batch.offset
        if batch.excluded is not None:
            for comparison, limit in ((COUNT_FALLS, -FAR), (ODDS_FALL, -FAR), (ODDS_RISE, FAR)):
                eta[_PREDICTOR[comparison], batch.excluded[comparison]] = limit
        if not self.family.has_zeros:
            eta[1] = -FAR
        return eta[0], eta[1], float(eta[2, 0])

    # The loss

    def arranged(self, rows: Rows, parameters: Parameters) -> Rows:
        basis = Basis.of(self.places.shape[1])
        return rows.apply(partial(replace, basis=basis)).along(basis)

    def predictors(self, batch: Batch) -> ByPart:
        assert batch.basis is not None
        return ByPart(batch.design, batch.basis, self.places)

    def on(self, rows: Rows, expected: bool = False) -> Loss:
        return _CautiousLoss(self, rows, expected)

    def start(self, rows: Rows, beta: Floats) -> Floats:
        """With some coefficients left out, the others make up for them, and so keep to β's peak."""
        if len(basis := rows.basis) == len(beta):
            return basis.locate(beta)
        gram = basis.contract(rows.in_own_columns().sum(self.comparison_gram).to_array())
        cholesky = factorize(basis.contract(gram.T))
        return basis.locate(beta) if cholesky is None else cholesky.solve(gram @ beta)

    def hessian_cost(self, design: Design) -> float:
        return 0.0  # the rows' derivatives cost more, so every step gets a Hessian

    def sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        sums = partial(self._sums, beta, expected, with_hessian)
        blocks = chunks(len(batch), _CHUNK_ROWS)
        if not blocks[1:]:
            return sums(batch)
        total: Sums = reduce(operator.add, (sums(batch.take(rows)) for rows in blocks))
        return total

    def _sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        """The range of η is made of the logarithm of the least gain, and the largest |ζ|."""
        predictors = self.predictors(batch)
        eta, zeta, t = self.arguments(predictors.dot(beta), batch)
        loss, gradient, curvatures = self.derivatives(batch.y, eta, zeta, t)
        is_finite, may_fall = np.abs(zeta) < FAR, self._may_fall(batch.y) & (eta > -FAR)
        least = min(
            np.abs(each).min(where=chosen, initial=1)
            for each, chosen in ((gradient[0], may_fall), (gradient[1], is_finite))
        )
        ends = [math.log(least + 1e-300), float(np.abs(zeta).max(where=is_finite, initial=0))]
        sums = batch.total(loss), -predictors.tdot(batch.weighted(np.array(gradient))), ends
        if not with_hessian:
            return Sums(sums)
        weights: Any = self._information(batch.y, eta, zeta, t) if expected else curvatures
        weights = weights if batch.weights is None else weights * batch.weights
        return Sums((*sums, predictors.gram(weights)))

    def null_model(self, data: Data) -> NullModel:
        """Its `coefficients` are only a start, as its optimum is often at a limit."""
        intercepts = replace(self, columns=tuple((0,) * (0 in own) for own in self.columns))
        basis, totals = Basis.of(intercepts.places.shape[1]), data.totals
        rows = Rows(data.rows.partitions.apply(partial(_tallied, basis)), data.rows.n_rows, basis)
        positive, offset, zeros_offset = rows.sum(_of_positive)
        zeta = self.first_guess(1 - positive / totals.weight) - zeros_offset / totals.weight
        start = np.array([math.log(totals.response / positive) - offset / positive, zeta, 0])
        control = Control(100, 1e-8, 1e-12 * totals.weight)
        loss = minimize(intercepts.on(rows), start[intercepts.places[0]], control).point.loss
        coefficients = np.where(self.places[1] == 0, start[self.places[0]], 0)
        return NullModel(self.family, totals, 0.0, loss, 0.0, coefficients)

    def given_effects(self, batch: Batch, coefficients: Floats) -> GivenEffects:
        return _TwoPartRows(self, batch, coefficients)

    def effects_on_zeros(self, batch: Batch) -> Mask:
        """The rows in which random effects shift ζ, and not η."""
        return np.zeros(len(batch), bool)

    # Each row's score and information

    def _at(self, batch: Batch, gamma: Floats) -> tuple[Floats, Floats, Floats, float]:
        return batch.y, *self.arguments(self.predictors(batch).dot(gamma), batch)

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        return batch.weighted(-np.array(self.derivatives(*self._at(batch, gamma)).gradient))

    def curvature(self, batch: Batch, gamma: Floats) -> RowMatrices:
        return self._information(*self._at(batch, gamma)) * batch.row_weights

    def _information(self, y: Floats, eta: Floats, zeta: Floats, t: float) -> RowMatrices:
        """The expected information in whether y is positive, and then in its value if it is.

        Of the latter, that on t is taken to stand apart, and is only of the right size.
        """
        odds, gradient = self._odds_of_positive(eta, zeta, t)
        if self.family.is_gamma:
            on_eta, on_t = self.family.natural(eta, t)[1], 0.5
        else:
            zero, _ = self.family.count_terms(eta, t)
            slope = zero.eta / -np.expm1(-zero.value)
            on_eta = np.maximum(slope - slope**2 * np.exp(-zero.value), 0)
            on_t = zero.eta_t / zero.eta / 2 * zero.eta_t / zero.eta
        diagonal = np.array(np.broadcast_arrays(on_eta, 0 * y, on_t)) * ((y > 0) & (eta > -FAR))
        diagonal[2] += self.barrier_at(t).t_t
        return RowMatrices(diagonal, np.array(np.broadcast_arrays(*gradient)), odds)

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        information, root = self.curvature(batch, gamma), np.zeros((len(batch), 3, 3))
        root[:, 0, 0], _, root[:, 2, 2] = np.sqrt(information.diagonal)
        root[:, 1] = (information.outer * np.sqrt(information.scale)).T
        return self.predictors(batch).rows(root)

    # Aliasing and separation

    @abstractmethod
    def _may_fall(self, y: Floats) -> Mask:
        """The rows whose count part has no loss at a rate of 0."""

    @abstractmethod
    def _odds_sides(self, y: Floats) -> tuple[Any, Any]:
        """The rows whose loss stays finite as ζ goes to −∞, and those as it goes to +∞."""

    def _has_count(self, y: Floats) -> Mask:
        return np.ones(len(y), bool)

    def sides(self, batch: Batch) -> Floats:
        sides, y = np.zeros((4, len(batch))), batch.y
        sides[COUNT_FALLS], (sides[ODDS_FALL], sides[ODDS_RISE]) = (
            self._may_fall(y),
            self._odds_sides(y),
        )
        sides[:ODDS_RISE] *= -1
        return sides

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> ChosenPredictors:
        kinds, rows = np.nonzero(np.ones((4, len(batch)), bool) if chosen is None else chosen)
        return ChosenPredictors(self.predictors(batch), rows, _PREDICTOR[kinds])

    def comparison_gram(self, batch: Batch) -> StackedGram:
        is_open = np.ones((4, len(batch)), bool) if batch.excluded is None else ~batch.excluded
        count, odds = is_open[COUNT_FALLS] & self._has_count(batch.y), is_open[1:3].all(axis=0)
        weights: Any = Curvatures([count, None, odds, None, None, is_open[_THETA]])
        return self.predictors(batch).gram(weights * batch.row_weights)

    def gains(self, batch: Batch, beta: Floats) -> Floats:
        """A score shows the gain only toward the side that ζ is on, or that suits a sure zero."""
        y, eta, zeta, t = self._at(batch, beta)
        loss, gradient, _ = self.derivatives(y, eta, zeta, t)
        gains, rises = np.abs(gradient)[_PREDICTOR], zeta > 0
        rises |= (y == 0) & (loss < 1e-6) & (self.zero_side == ODDS_RISE)
        gains[ODDS_FALL, rises] = gains[ODDS_RISE, ~rises] = 1
        return np.asarray(gains)

    def one_sided_cells(self, tally: Floats) -> Mask:
        return np.zeros(tally.shape[1], bool)

    def separated(self, limit: Limit, batch: Batch) -> Mask:
        rise = self.comparisons(batch).dot(limit.heading)
        return super().separated(limit, batch) & (rise.reshape(4, -1) * self.sides(batch) > 0)

    def has_no_loss(self, separated: Mask, batch: Batch) -> Mask:
        return np.asarray((batch.y == 0) & (separated[self.zero_side] | separated[COUNT_FALLS]))

    def eta_at_limit(self, eta: Floats, separated: Mask, batch: Batch) -> None:
        """A part that a row's loss ignores may be infinite too."""


def _tallied(basis: Basis, batch: Batch) -> Batch:
    """The rows with only an intercept. Without an offset, those of one response become one."""
    y, weights = batch.y, batch.weights
    if batch.offset is None and y.max() < len(y) and ((counts := y.astype(np.intp)) == y).all():
        totals = np.bincount(counts, weights)
        y, weights = 1.0 * np.flatnonzero(totals), 1.0 * totals[totals > 0]
    return Batch(Design.of(np.ones((1, len(y)))), y, weights, batch.offset, basis=basis)


def _of_positive(batch: Batch) -> Floats:
    """The weight of the positive rows, their total offset, and that of the zero part."""
    is_positive = 1.0 * (batch.y > 0)
    offset = np.zeros((3, len(batch))) if batch.offset is None else batch.offset
    return np.array([*map(batch.total, (is_positive, is_positive * offset[0], offset[1]))])


@dataclass(slots=True)
class _CautiousLoss(Loss):
    """A loss that is not convex, made safe for Newton's method.

    Far out in ζ it is flat, whether or not that is a minimum. So no step may go far beyond the
    `reach` of those before it.
    """

    reach: float = math.inf

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = Loss.at(self, beta, with_hessian)
        if point.eta_range[1] > self.reach or not math.isfinite(point.loss):
            return point._replace(loss=math.inf)
        reach = 1.5 * point.eta_range[1] + 3
        self.reach = reach if self.reach == math.inf else max(reach, self.reach)
        return with_positive_curvature(point)


class _TwoPartRows(GivenEffects):
    def __init__(self, likelihood: TwoPartLikelihood, batch: Batch, gamma: Floats) -> None:
        self._likelihood, self._batch = likelihood, batch
        self._predictors, family = likelihood.predictors(batch), likelihood.family
        self._on_zeros = on_zeros = likelihood.effects_on_zeros(batch)
        self._eta, self._zeta, self._t = likelihood.arguments(self._predictors.dot(gamma), batch)
        self.eta = np.where(on_zeros, self._zeta, self._eta)
        self._others = [1] * (family.has_zeros and not on_zeros.any()) + [2] * family.is_joint
        self.n_others = len(self._others)
        chains = [np.array([~on_zeros, on_zeros, 0 * on_zeros])]
        self._chains = chains + [np.outer(np.eye(3)[k], np.ones(len(batch))) for k in self._others]

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        on_zeros, (_, zeta, t) = self._on_zeros, step * np.eye(3)[[*self._others, 0][other]]
        eta, zeta = self._eta + shift * ~on_zeros, self._zeta + zeta + shift * on_zeros
        found = self._likelihood.derivatives(self._batch.y, eta, zeta, self._t + t)
        score = -np.where(on_zeros, found.gradient[1], found.gradient[0])
        curvature = np.where(on_zeros, found.curvatures.entries[2], found.curvatures.entries[0])
        return RowDerivatives(*map(self._batch.weighted, (found.loss, score, curvature)))

    def tdot(self, values: list[Floats]) -> Floats:
        return self._predictors.tdot(np.einsum("kpn,kn->pn", self._chains, values))

    def jacobians(self) -> list[Jacobian]:
        columns, rows = slice(len(self._predictors.basis)), self._predictors.rows
        return [Jacobian(columns, to_dense(rows(1.0 * c.T[:, None]))) for c in self._chains]
