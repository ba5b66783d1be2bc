"""Partial proportional odds (Peterson and Harrell, 1990): P(y ≤ j) = F(θⱼ − x′βⱼ − offset).

Only some terms' slopes differ between the thresholds. As in R's `ordinal::clm`, the likelihood
keeps a row's own two thresholds in order, and nothing keeps its others from crossing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats, Ints, Mask
from irls.coefficients.limit import Limit
from irls.distributions.categorical import Derivatives
from irls.distributions.description import Description
from irls.distributions.distribution import Predictor
from irls.distributions.likelihood import Likelihood
from irls.distributions.ordinal import Ordinal, OrdinalLikelihood
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError, SeparationError, counted, listing, warn
from irls.formula.parse import MAX_COLUMNS
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.matrix.explicit import Explicit, row_kronecker
from irls.matrix.stacked import RowMatrices, Stacked, sparse_group_sums
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums
from irls.sources.totals import BY_OUTCOME

_REMEDY = "Merge sparse outcomes or levels, or take the term out of nonparallel=."


@dataclass
class _Between(Stacked):
    """η at the threshold below each row's outcome and at the one above, of shape (2, rows)."""

    equations: Equations
    y: Ints

    def _by_threshold(self, values: Floats) -> Floats:
        """Values of shape (2, rows, ...) as (thresholds, rows, ...), with 0 at a row's others."""
        spread, rows = np.zeros((self.equations.shape[0] + 2, *values.shape[1:])), self._rows
        spread[self.y, rows], spread[self.y + 1, rows] = values
        return spread[1:-1]

    @property
    def _rows(self) -> Ints:
        return np.arange(len(self.y))

    def own_dot(self, beta: Floats) -> Floats:
        eta = self.design.dot(np.pad(self.equations.by_column(beta), ((0, 0), (1, 1))))
        return np.array([eta[self._rows, self.y], eta[self._rows, self.y + 1]])

    def own_tdot(self, values: Floats) -> Floats:
        return self.equations.on(self.design).tdot(self._by_threshold(values))

    def own_gram(self, weights: RowMatrices) -> tuple[list[Any], Callable[[list[Any]], Floats]]:
        """One X′WX for each threshold, and one for each outcome that lies between two."""
        scaled = weights.scale * weights.outer
        own = self._by_threshold(weights.diagonal + scaled * weights.outer)
        shared = np.equal.outer(np.arange(1, len(own)), self.y) * (scaled[0] * weights.outer[1])
        return self.design.grams(np.vstack([own, shared])), partial(_assembled, self.equations)

    def own_group_sums(self, groups: Cells, values: Floats) -> Any:
        sums = [sparse_group_sums(self.design, groups, v) for v in self._by_threshold(values)]
        return scipy.sparse.hstack(sums) @ self.equations.loadings

    def own_rows(self, values: Floats) -> Explicit:
        factors = self._by_threshold(values.transpose(2, 0, 1)).transpose(1, 2, 0)
        return row_kronecker(factors, self.design.explicit()) @ self.equations.loadings


def _assembled(equations: Equations, grams: list[Any]) -> Floats:
    (count,), size, arrays = equations.shape, grams[0].n_columns, [g.to_array() for g in grams]
    blocks, j = np.zeros((count, size, count, size)), np.arange(count)
    blocks[j, :, j] = arrays[:count]
    blocks[j[1:], :, j[:-1]] = blocks[j[:-1], :, j[1:]] = arrays[count:]
    return np.asarray(equations.loadings.T @ blocks.reshape(count * size, -1) @ equations.loadings)


@dataclass(frozen=True)
class _Cuts:
    """For some `rows`, η at one of the `thresholds`, which are numbered from 1."""

    design: Design
    equations: Equations
    rows: Ints
    thresholds: Ints

    def dot(self, beta: Floats) -> Floats:
        eta = np.zeros((len(self.rows), *beta.shape[1:]))
        sets = np.split(self.equations.loadings @ beta, self.equations.shape[0])
        for threshold, coefficients in enumerate(sets, 1):
            chosen = self.thresholds == threshold
            eta[chosen] = self.design.take(self.rows[chosen]).dot(coefficients)
        return eta

    def take(self, rows: Ints) -> "_Cuts":
        return replace(self, rows=self.rows[rows], thresholds=self.thresholds[rows])


@dataclass(frozen=True)
class _NonparallelLikelihood(OrdinalLikelihood):
    """The loss is convex, and NaN where a row's own thresholds cross, so a step there is halved."""

    equations: Equations

    def hessian_cost(self, design: Design) -> float:
        return design.gram_cost * self.n_outcomes

    def predictors(self, batch: Batch) -> Stacked:
        assert batch.basis is not None
        return _Between(batch.design, batch.basis, self.equations, batch.y.astype(np.intp))

    def row_derivatives(self, eta: Floats, batch: Batch, with_curvature: bool) -> Derivatives:
        if batch.weights is not None:  # a row that a refit leaves out is free to cross
            eta[:, batch.weights == 0] = [[1], [-1]]
        return super().row_derivatives(eta, batch, with_curvature)

    def _cuts(self, batch: Batch, rows: Ints, thresholds: Ints) -> _Cuts:
        return _Cuts(batch.design, self.equations, rows, thresholds)


@dataclass(frozen=True)
class Nonparallel(Ordinal):
    """`names` are those of `nonparallel=`. The curves cross in `n_crossed` of the fitted rows."""

    names: tuple[str, ...] = ()
    n_crossed: int = 0
    equations: Equations | None = field(default=None, compare=False)

    def terms(self, spec: Spec) -> list[Term]:
        """The terms that are named, and those made of one column that is."""
        alone = [{name} for name in self.names]
        return [t for t in spec.terms[1:] if t.name in self.names or spec.variables_of(t) in alone]

    def for_spec(self, spec: Spec) -> Self:
        distribution = super().for_spec(spec)
        if self.equations is None:  # later specs are those of refits, which may lack the terms
            distribution._require_sound(spec)
        return replace(distribution, equations=distribution.parameters(spec).equations)

    def _require_sound(self, spec: Spec) -> None:
        if unknown := [name for name in self.names if not replace(self, names=(name,)).terms(spec)]:
            raise IrlsError(
                f"nonparallel names {listing(unknown)}, which is no term of the formula. Write it "
                f"in the formula too. The terms are {listing(t.name for t in spec.terms[1:])}."
            )
        if self.n_outcomes < 3:
            raise IrlsError(
                "With two outcomes there is one threshold, so no slopes can differ. Drop "
                "nonparallel=."
            )
        if (count := (self.n_outcomes - 1) * len(spec.column_names)) > MAX_COLUMNS:
            raise IrlsError(
                f"With nonparallel=, the columns times the thresholds are {count:,}, over the "
                f"limit of {MAX_COLUMNS:,}. Merge some outcomes or levels."
            )

    def parameters(self, spec: Spec) -> Parameters:
        """Each column's slope or slopes in turn, and then the thresholds."""
        cuts, names = self.threshold_names(spec), list[str]()
        differ = {j for term in self.terms(spec) for j in spec.term_columns[term]}
        places = np.empty((len(cuts), len(spec.column_names)), np.intp)
        for j, name in enumerate(spec.column_names[1:], 1):
            own = [f"{cut}:{name}" for cut in cuts] if j in differ else [name]
            places[:, j] = len(names) + np.arange(len(own))
            names += own
        places[:, 0] = thresholds = range(len(names), len(names) + len(cuts))
        signs = np.r_[-1.0, np.ones(len(spec.column_names) - 1)]
        equations = Equations.of(places, signs, thresholds.stop)
        return Parameters(
            spec, names + cuts, places, thresholds=thresholds, equations=equations, cuts=cuts
        )

    @property
    def likelihood(self) -> Likelihood:
        assert self.equations is not None
        return _NonparallelLikelihood(self.family, self.n_outcomes, self.equations)

    def examined(
        self, spec: Spec, sums: FitStatistics, aliased: Ints, rows: Rows, eta: Predictor
    ) -> Self:
        """Count the rows whose curves cross, and refuse the slopes that have no estimate."""
        parameters, absences = self.parameters(spec), listing(self._absences(spec, sums), 3, str)
        absences = absences and f" ({absences})"
        n_crossed, n_diverging = rows.sum(partial(_count_crossed, eta))
        if n_diverging:
            raise SeparationError(
                "The nonparallel slopes have no estimate: the likelihood rises without end as the "
                f"curves of {counted(n_diverging, 'row')} cross, as when a level lacks an outcome "
                f"between two others{absences}. {_REMEDY}"
            )
        is_aliased = np.isin(parameters.positions, aliased)
        if (is_partly := is_aliased.any(axis=0) & ~is_aliased.all(axis=0)).any():
            cuts = np.array(parameters.cuts)[is_aliased[:, is_partly].any(axis=1)]
            raise SeparationError(
                f"The rows do not determine all the nonparallel slopes at {listing(cuts, show=str)}"
                f": a level has no outcome on either side{absences}, or terms are collinear there. "
                + _REMEDY
            )
        return replace(self, n_crossed=round(n_crossed))

    def _absences(self, spec: Spec, sums: FitStatistics) -> Iterator[str]:
        for term, tally in zip(spec.factor_terms, sums.tallies, strict=True):
            if term in self.terms(spec) and len(term.factors) == 1:
                for cell, k in np.argwhere(tally[BY_OUTCOME:].T == 0):
                    pair = spec.response.outcomes[k], spec.levels_of(term.name)[1][cell]
                    outcome, level = map(formatting.level, pair)
                    yield f"{outcome} never occurs where {term.name} is {level}"

    # Predicting

    def _cuts(self, eta: Floats) -> Floats:
        """Every probability is made from these, so none is negative."""
        if (is_crossed := _crossings(eta).any(axis=0)).any():
            warn(
                "The curves of the nonparallel terms cross in some rows, which would make a "
                "probability negative. Those rows' probabilities are NaN, and so is any average "
                "over them. Keep to the rows where predict() gives numbers, or merge the outcomes."
            )
        return np.where(is_crossed, np.nan, super()._cuts(eta))

    def predictors(self, spec: Spec) -> dict[Any, Equations]:
        parameters = self.parameters(spec)
        return {
            cut: Equations.of(np.r_[-1, places[1:]], 1.0, len(parameters))
            for cut, places in zip(parameters.cuts, parameters.positions, strict=True)
        }

    # Words

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        words = super().describe(spec, sums, limit, predictor)
        facts = {"Nonparallel": listing((term.name for term in self.terms(spec)), 12, str)}
        crossing = (
            f"The curves of the nonparallel terms cross in {counted(self.n_crossed, 'fitted row')}"
            ", where a probability would be negative. Their predictions are NaN, and the "
            "likelihood overstates the fit. Merge sparse outcomes, take a term out of "
            "nonparallel=, or use irls.multinomial."
        )
        return replace(
            words,
            response_facts=words.response_facts | facts,
            warnings=[crossing] if self.n_crossed else [],
        )


def _crossings(eta: Floats) -> Mask:
    """For each outcome between two thresholds, the rows in which its probability is negative."""
    return np.asarray(eta[:-1] < eta[1:])


def _count_crossed(predictor: Predictor, batch: Batch) -> Sums:
    """The rows whose curves cross, and those of them that have an infinite η there."""
    eta = predictor(batch.design, None)
    crossed = _crossings(eta) & (batch.row_weights > 0)
    diverging = crossed & (np.isinf(eta[:-1]) | np.isinf(eta[1:]))
    copies = 1 if batch.freq_weights is None else batch.freq_weights
    return Sums(float(np.sum(each.any(axis=0) * copies)) for each in (crossed, diverging))
