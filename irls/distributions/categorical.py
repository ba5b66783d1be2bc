"""What the multinomial and the ordinal distribution share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution
from irls.distributions.glm import Glm
from irls.distributions.likelihood import Likelihood
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError, listing
from irls.families.binomial import Binomial
from irls.families.categorical import Categorical
from irls.families.laws import Law, Places
from irls.families.probability_links import Logit
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.stacked import RowMatrices, Stacked, StackedGram
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums
from irls.sources.totals import Totals

_LOGIT = Glm(Binomial(Logit()))


class Derivatives(NamedTuple):
    """Each row's loss and its derivatives in η, per unit weight.

    `ends` bound the binomial η of every comparison, as `Point.eta_range` does in a binomial fit.
    """

    loss: Floats
    score: Floats
    curvature: RowMatrices | None
    ends: list[float]


@dataclass(frozen=True)
class CategoricalDistribution(Distribution):
    """Each row has one of `n_outcomes`, and several linear predictors."""

    family: Categorical
    n_outcomes: int = 0

    is_categorical = True
    most_outcomes: ClassVar[int]

    def _require_few(self, name: str, counts: dict[Any, float]) -> None:
        if len(counts) > self.most_outcomes:
            raise IrlsError(
                f"The response {name} has {len(counts):,} values, over the limit of "
                f"{self.most_outcomes:,} outcomes for the {self.family.name} model. Group them, as "
                "with pd.cut, or model an amount with irls.glm."
            )

    def for_spec(self, spec: Spec) -> Self:
        if spec.inputs.absorbed:
            raise IrlsError(
                f"The {self.family.name} model absorbs no fixed effects. Leave out the bar, and "
                f"write each factor as a term, as in + C({spec.inputs.grouping_columns[0]})."
            )
        return replace(self, n_outcomes=len(spec.response.outcomes))

    def bounds(self, mean: Floats, error: Floats, critical: Any) -> Floats:
        """They are built on the log odds of each outcome against all the others."""
        is_rounded = ((mean == 0) | (mean == 1)) & np.isfinite(error)
        return np.where(is_rounded, mean, _LOGIT.bounds(mean, error, critical))

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return Places(self.mean(eta))

    def _description(
        self, spec: Spec, sums: FitStatistics, title: str, quantity: str
    ) -> Description:
        pairs = zip(spec.response.outcomes, sums.outcomes, strict=True)
        counts = (f"{formatting.level(level)} ({formatting.total(n)})" for level, n in pairs)
        weighted = ", weighted" if spec.inputs.weights else ""
        return Description(
            title=title,
            family=self.family.label,
            quantity=quantity,
            ratio_name=self.family.ratio_name,
            response_facts={"Outcomes": listing(counts, 12, str) + weighted},
            weights_meaning="numbers of rows",
            small_groups_advice="Leave it out, and pass it as cluster=.",
        )


@dataclass(frozen=True)
class CategoricalLikelihood(Likelihood):
    family: Categorical
    n_outcomes: int

    @abstractmethod
    def predictors(self, batch: Batch) -> Stacked: ...

    @abstractmethod
    def row_derivatives(self, eta: Floats, batch: Batch, with_curvature: bool) -> Derivatives:
        """The loss at `eta`, which it may overwrite. Excluded comparisons are at their limit."""

    @abstractmethod
    def comparison_weights(self, batch: Batch) -> RowMatrices:
        """Whole weights under which every comparison counts, unless it is excluded."""

    def arranged(self, rows: Rows, parameters: Parameters) -> Rows:
        basis = Basis.of(len(parameters))
        return rows.apply(partial(replace, basis=basis)).along(basis)

    def sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        predictors = self.predictors(batch)
        eta = self.eta(predictors, batch, beta)
        loss, score, curvature, ends = self.row_derivatives(eta, batch, with_hessian)
        sums = batch.total(loss), predictors.tdot(batch.weighted(score)), ends
        if curvature is None:
            return Sums(sums)
        weights = curvature if batch.weights is None else curvature * batch.weights
        return Sums((*sums, predictors.gram(weights)))

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        eta = self.eta(self.predictors(batch), batch, gamma)
        return batch.weighted(self.row_derivatives(eta, batch, False).score)

    def curvature(self, batch: Batch, gamma: Floats) -> Any:
        eta = self.eta(self.predictors(batch), batch, gamma)
        curvature = self.row_derivatives(eta, batch, True).curvature
        assert curvature is not None
        return curvature * batch.row_weights

    def eta(self, predictors: Stacked, batch: Batch, gamma: Floats) -> Floats:
        eta = predictors.dot(gamma)
        if batch.offset is not None:
            eta += batch.offset
        return eta

    def comparison_gram(self, batch: Batch) -> StackedGram:
        return self.predictors(batch).gram(self.comparison_weights(batch) * batch.row_weights)

    def gains(self, batch: Batch, beta: Floats) -> Floats:
        """Far in a tail, a comparison's score is about the loss that it still has."""
        return np.abs(self.score(batch, beta)) / batch.row_weights

    def start(self, rows: Rows, beta: Floats) -> Floats:
        """With some coefficients left out, the others make up for them by least squares."""
        if len(rows.basis) == len(beta):
            return rows.basis.locate(beta)
        gram, sums = rows.sum(partial(self._normal_equations, beta))
        cholesky = factorize(gram.to_array())
        return rows.basis.locate(beta) if cholesky is None else cholesky.solve(sums)

    def _normal_equations(self, beta: Floats, batch: Batch) -> Sums:
        predictors, weights = self.predictors(batch), self.comparison_weights(batch)
        target = weights.times(predictors.own_dot(beta))
        return Sums((predictors.gram(weights), predictors.tdot(target)))

    @staticmethod
    def _entropy(totals: Totals) -> float:
        """The loss of predicting each outcome's share of the rows."""
        return -float(scipy.special.xlogy(totals.outcomes, totals.outcomes / totals.weight).sum())
