"""The multinomial logit: P(y = k) = exp(ηₖ)/Σⱼexp(ηⱼ), with η = 0 for the baseline outcome."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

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
from irls.distributions.likelihood import Likelihood, NullModel
from irls.distributions.mean import Mean
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError, listing
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.matrix.explicit import Explicit, row_kronecker
from irls.matrix.stacked import RowMatrices, Stacked, sparse_group_sums
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.totals import BY_OUTCOME

_MANY_VALUES = 10


@dataclass
class _ByOutcome(Stacked):
    """η for every outcome, of shape (outcomes, rows). The `baseline`'s is zero."""

    baseline: int
    y: Floats

    def essential(self, eta: Floats) -> Floats:
        """Each η is taken against that of the row's own outcome, which is never ruled out."""
        return np.asarray(eta - eta[self.y.astype(np.intp), np.arange(len(self.y))])

    def by_column(self, beta: Floats) -> Floats:
        """The coefficients as (outcomes, columns), and any further axes of β."""
        sets, at = beta.reshape(-1, self.design.n_columns, *beta.shape[1:]), self.baseline
        return np.concatenate([sets[:at], np.zeros_like(sets[:1]), sets[at:]])

    def own_dot(self, beta: Floats) -> Floats:
        return np.ascontiguousarray(self.design.dot(self.by_column(beta).T).T)

    def own_tdot(self, values: Floats) -> Floats:
        return np.delete(self.design.tdot(values.T).T, self.baseline, axis=0).ravel()

    def own_gram(self, weights: RowMatrices) -> tuple[list[Any], Callable[[list[Any]], Floats]]:
        """Adding one number to all of a row's η changes nothing, so the rows of W sum to zero.

        One X′diag(−Wⱼₖ)X for each pair of outcomes then gives the diagonal blocks too, as sums in
        which nothing cancels.
        """
        outer, scaled = weights.outer, weights.outer * -weights.scale
        pairs = np.concatenate([scaled[k] * outer[k + 1 :] for k in range(len(outer) - 1)])
        return self.design.grams(pairs), partial(_assembled, len(outer), self.baseline)

    def own_group_sums(self, groups: Cells, values: Floats) -> Any:
        others = np.delete(values, self.baseline, axis=0)
        return scipy.sparse.hstack([sparse_group_sums(self.design, groups, v) for v in others])

    def own_rows(self, values: Floats) -> Explicit:
        return row_kronecker(np.delete(values, self.baseline, axis=2), self.design.explicit())


def _assembled(n_outcomes: int, baseline: int, grams: list[Any]) -> Floats:
    size, every = grams[0].n_columns, np.arange(n_outcomes)
    blocks, (j, k) = np.zeros((n_outcomes, n_outcomes, size, size)), np.triu_indices(n_outcomes, 1)
    blocks[j, k] = blocks[k, j] = [-gram.to_array() for gram in grams]
    blocks[every, every] = -blocks.sum(axis=1)
    others = np.delete(every, baseline)
    return blocks[np.ix_(others, others)].transpose(0, 2, 1, 3).reshape(len(others) * size, -1)


@dataclass(frozen=True)
class _Rivals:
    """For some `rows`, the η of a `rival` outcome less that of the row's `own`."""

    predictors: _ByOutcome
    rows: Ints
    rival: Ints
    own: Ints

    def dot(self, beta: Floats) -> Floats:
        if beta.ndim == 1:
            eta = self.predictors.own_dot(beta)
            return np.asarray(eta[self.rival, self.rows] - eta[self.own, self.rows])
        total = np.zeros((len(self.rows), beta.shape[1]))
        for outcome, coefficients in enumerate(self.predictors.by_column(beta)):
            for sign, outcomes in ((1, self.rival), (-1, self.own)):
                chosen = np.flatnonzero(outcomes == outcome)
                design = self.predictors.design.take(self.rows[chosen])
                total[chosen] += sign * design.dot(coefficients)
        return total

    def take(self, rows: Ints) -> "_Rivals":
        return _Rivals(self.predictors, self.rows[rows], self.rival[rows], self.own[rows])


@dataclass(frozen=True)
class MultinomialLikelihood(CategoricalLikelihood):
    """A row compares its outcome with each rival. Separation rules some of those rivals out."""

    baseline: int

    def null_model(self, data: Data) -> NullModel:
        totals, beta = data.totals, np.zeros((self.n_outcomes - 1, len(data.spec.column_names)))
        if not data.spec.has_intercept:
            loss = totals.weight * math.log(self.n_outcomes)
            return NullModel(self.family, totals, 0.0, loss, 0.0, beta.ravel())
        log_odds = np.log(totals.outcomes / totals.outcomes[self.baseline])
        beta[:, 0] = np.delete(log_odds, self.baseline)
        return NullModel(self.family, totals, 0.0, self._entropy(totals), 0.0, beta.ravel())

    def hessian_cost(self, design: Design) -> float:
        return design.gram_cost * self.n_outcomes

    def predictors(self, batch: Batch) -> _ByOutcome:
        assert batch.basis is not None
        return _ByOutcome(batch.design, batch.basis, self.baseline, batch.y)

    def row_derivatives(self, eta: Floats, batch: Batch, with_curvature: bool) -> Derivatives:
        """The loss is −log p_y, the score is 1ᵧ − p, and the curvature is diag(p) − pp′."""
        if batch.excluded is not None:
            eta[batch.excluded] = -np.inf
        eta -= eta.max(axis=0)
        lowest = eta.min() if batch.excluded is None else eta.min(where=~batch.excluded, initial=0)
        own = batch.y.astype(np.intp) * len(batch) + np.arange(len(batch))
        observed, p = eta.take(own), np.exp(eta, out=eta)
        total = p.sum(axis=0)
        p /= total
        score = -p
        score.ravel()[own] = 0
        score.ravel()[own] = -score.sum(axis=0)  # 1 − p would lose its digits
        curvature = RowMatrices(p, p, -1.0) if with_curvature else None
        ends = [float(lowest) - math.log(len(p)), 0.0]
        return Derivatives(np.log(total) - observed, score, curvature, ends)

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """diag(p) − pp′ is the sum over the outcomes k of pₖ(1ₖ − p)(1ₖ − p)′."""
        curvature = self.curvature(batch, gamma)
        scores = np.eye(self.n_outcomes) - curvature.outer.T[:, None]
        return self.predictors(batch).rows(scores * np.sqrt(curvature.diagonal).T[..., None])

    def comparison_weights(self, batch: Batch) -> RowMatrices:
        is_open = np.ones((self.n_outcomes, len(batch)))
        if batch.excluded is not None:
            is_open -= batch.excluded
        return RowMatrices(is_open * is_open.sum(axis=0), is_open, -1.0)

    def sides(self, batch: Batch) -> Floats:
        return np.equal.outer(np.arange(self.n_outcomes), batch.y) - 1.0

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> _Rivals:
        chosen = np.ones((self.n_outcomes, len(batch)), bool) if chosen is None else chosen
        rival, rows = np.nonzero(chosen)
        return _Rivals(self.predictors(batch), rows, rival, batch.y[rows].astype(np.intp))

    def one_sided_cells(self, tally: Floats) -> Mask:
        return np.asarray(tally[BY_OUTCOME:] == 0)

    def eta_at_limit(self, eta: Floats, separated: Mask, batch: Batch) -> Floats:
        eta[separated] = -np.inf
        return eta


@dataclass(frozen=True)
class Multinomial(CategoricalDistribution):
    baseline: int = 0

    kind = "multinomial"
    most_outcomes = 100

    def check_options(self, options: Options) -> None:
        if options.offset is not None:
            raise _offset_error()

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        assert seen is not None
        self._require_few(factor.code, seen.counts)
        if len(seen.counts) > max(_MANY_VALUES, sum(seen.counts.values()) / 2):
            raise IrlsError(
                f"The response {factor.code} has another value in almost every row, so its values "
                "are no categories. Model an amount with irls.glm, or group the values first."
            )
        return Response.from_outcomes(factor, seen, None, options.reference)

    def for_spec(self, spec: Spec) -> Self:
        if spec.has_offset:
            raise _offset_error()
        return replace(super().for_spec(spec), baseline=spec.response.baseline)

    def parameters(self, spec: Spec) -> Parameters:
        outcomes = [k for i, k in enumerate(spec.response.outcomes) if i != self.baseline]
        names = [f"{formatting.level(k)}:{name}" for k in outcomes for name in spec.column_names]
        places = np.arange(len(names)).reshape(len(outcomes), -1)
        equations = Equations.of(np.insert(places, self.baseline, -1, axis=0), 1.0, len(names))
        return Parameters(spec, names, places, outcomes, equations=equations)

    @property
    def likelihood(self) -> Likelihood:
        return MultinomialLikelihood(self.family, self.n_outcomes, self.baseline)

    # Predicting

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        """An outcome has no chance if another's η outgrows its own. The rest share the row."""
        assert parameters.equations is not None
        gaps, loses = {}, np.zeros(eta.shape, bool)
        for j, k in itertools.combinations(range(self.n_outcomes), 2):
            difference = parameters.equations.one(j, less=k).on(design)
            gap = with_limits(np.zeros(eta.shape[1]), difference)
            loses[k] |= gap == np.inf
            loses[j] |= gap == -np.inf
            gaps[j, k] = np.isnan(gap)
        for (j, k), is_unknown in gaps.items():
            eta[:, is_unknown & ~(loses[j] | loses[k])] = np.nan
        eta[loses] = -np.inf
        return eta

    def contrasts(self, equations: Equations, eta: Floats) -> Iterator[tuple[Equations, Mask]]:
        for j, k in itertools.combinations(range(self.n_outcomes), 2):
            yield equations.one(j, less=k), np.isfinite(eta[j] - eta[k])

    def mean(self, eta: Floats) -> Floats:
        weights = np.exp(eta - np.fmax.reduce(eta, axis=0))
        return np.where(eta == -np.inf, 0.0, weights / weights.sum(axis=0))

    def eta_of(self, mean: Floats) -> Floats:
        return np.log(mean)

    def means(self, eta: Floats) -> Iterator[Mean]:
        p, is_out = self.mean(eta), eta == -np.inf
        is_certain = is_out.sum(axis=0) == len(p) - 1
        for k in range(len(p)):
            away = -p
            away[k] = 0
            away[k] = -away.sum(axis=0)
            gradient = p[k] * away
            yield Mean(
                p[k], gradient, partial(_hessian_times, p, k, gradient), is_out[k] | is_certain
            )

    def predictors(self, spec: Spec) -> dict[Any, Equations]:
        equations, outcomes = self.parameters(spec).equations, spec.response.outcomes
        assert equations is not None
        return {k: equations.one(i) for i, k in enumerate(outcomes) if i != self.baseline}

    # Words

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        others = [*map(formatting.level, spec.response.outcomes)]
        baseline = others.pop(self.baseline)
        shown = "each outcome" if predictor is None else others[predictor]
        quantity = f"{spec.response.factor.code}: {shown} against {baseline}"
        words = self._description(spec, sums, "Multinomial logistic regression", quantity)
        if limit is None:
            return words
        cause, advice = self._separation(spec, sums, limit.null_space.directions)
        return replace(words, separation=cause, separation_advice=advice)

    def level_counts(self, spec: Spec, sums: FitStatistics, term: int, predictor: int) -> Floats:
        """A ratio compares one outcome with the baseline, so the total is of those two."""
        counts = sums.tallies[term][BY_OUTCOME:]
        own = np.delete(counts, self.baseline, axis=0)[predictor]
        return np.array([own, own + counts[self.baseline]])

    def _separation(self, spec: Spec, sums: FitStatistics, directions: Floats) -> tuple[str, str]:
        """Outcomes whose coefficients grow alike have finite ones against each other."""
        outcomes, sets = spec.response.outcomes, directions.reshape(self.n_outcomes - 1, -1)
        sets = np.insert(sets, self.baseline, 0, axis=0)
        alike = np.array([np.isclose(sets, own, rtol=1e-7, atol=0).all(axis=1) for own in sets])
        largest, advice = alike[alike.sum(axis=1).argmax()], ""
        apart = [
            formatting.level(k) for k, is_in in zip(outcomes, largest, strict=True) if not is_in
        ]
        which = listing(apart, show=str) if largest.sum() > 1 else "an outcome"
        if largest.sum() > alike[self.baseline].sum() == 1:
            better = {spec.response.factor.code: outcomes[largest.argmax()]}
            advice = f" With reference={better!r}, some outcomes have finite coefficients."
        absences = listing(self._absences(spec, sums), 3, str)
        return f"the model rules out {which} in some rows{absences and f' ({absences})'}", advice

    def _absences(self, spec: Spec, sums: FitStatistics) -> Iterator[str]:
        for position, term in enumerate(spec.factor_terms):
            if len(term.factors) == 1 and (levels := spec.factors[term.name].levels):
                for k, cell in np.argwhere(sums.tallies[position][BY_OUTCOME:] == 0):
                    pair = spec.response.outcomes[k], levels.values[cell]
                    outcome, level = map(formatting.level, pair)
                    yield f"{outcome} never occurs where {term.name} is {level}"


def _hessian_times(p: Floats, k: int, gradient: Floats, rise: Floats) -> Floats:
    """The gradient in η of pₖ(riseₖ − p′rise), which is the slope of pₖ along `rise`."""
    above = rise - (p * rise).sum(axis=0)
    return np.asarray(gradient * above[k] - p[k] * p * above)


def _offset_error() -> IrlsError:
    return IrlsError(
        "A multinomial model has an equation for each outcome, and one offset for them all would "
        "depend on the baseline. Make the offset a term of the formula."
    )
