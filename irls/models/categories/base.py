"""What the multinomial and the ordinal model share."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats
from irls.errors import IrlsError, listing
from irls.families.categorical import Categorical
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.stacked import RowMatrices, Stacked, StackedGram
from irls.models.glm import find_glm
from irls.models.glm.binomial import small_groups_note
from irls.models.glm.weights import are_sampling_weights
from irls.models.likelihood import Likelihood
from irls.models.model import FitStatistics, Model
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums
from irls.sources.totals import BY_OUTCOME, Totals

_LOGIT = find_glm("binomial", "logit")


class Derivatives(NamedTuple):
    """Each row's loss and its derivatives in η, per unit weight.

    `ends` bound the binomial η of every comparison, as `Point.eta_range` does in a binomial fit.
    """

    loss: Floats
    score: Floats
    curvature: RowMatrices | None
    ends: list[float]


@dataclass(frozen=True)
class CategoryModel(Model):
    """Independent rows, each with one of `n_outcomes` and with several linear predictors."""

    family: Categorical
    n_outcomes: int = 0

    has_outcomes = True
    most_outcomes: ClassVar[int]

    @abstractmethod
    def predictors(self, batch: Batch) -> Stacked: ...

    @abstractmethod
    def row_derivatives(self, eta: Floats, batch: Batch, with_curvature: bool) -> Derivatives:
        """The loss at `eta`, which it may overwrite. Excluded comparisons are at their limit."""

    @abstractmethod
    def even_weights(self, batch: Batch) -> RowMatrices:
        """Whole weights under which every comparison counts, unless it is excluded."""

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

    def has_sampling_weights(self, data: Data, is_penalised: bool) -> bool:
        return are_sampling_weights(data, self.family, is_penalised, None)

    # Fitting

    def arranged(self, rows: Rows, spec: Spec) -> Rows:
        basis = Basis.of(len(self.parameters(spec)))
        return rows.apply(partial(replace, basis=basis)).along(basis)

    def likelihood(self, rows: Rows, scoring: bool = False) -> Likelihood:
        return Likelihood(rows, self.family, self._sums)

    def _sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        predictors = self.predictors(batch)
        eta = self._eta(predictors, batch, beta)
        loss, score, curvature, ends = self.row_derivatives(eta, batch, with_hessian)
        sums = batch.total(loss), predictors.tdot(batch.weighted(score)), ends
        if curvature is None:
            return Sums(sums)
        weights = curvature if batch.weights is None else curvature * batch.weights
        return Sums((*sums, predictors.gram(weights)))

    @property
    def has_one_information(self) -> bool:
        return True

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        eta = self._eta(self.predictors(batch), batch, gamma)
        return batch.weighted(self.row_derivatives(eta, batch, False).score)

    def curvature(self, batch: Batch, gamma: Floats) -> Any:
        eta = self._eta(self.predictors(batch), batch, gamma)
        curvature = self.row_derivatives(eta, batch, True).curvature
        assert curvature is not None
        return curvature * batch.row_weights

    def _eta(self, predictors: Stacked, batch: Batch, gamma: Floats) -> Floats:
        eta = predictors.dot(gamma)
        if batch.offset is not None:
            eta += batch.offset
        return eta

    def even_gram(self, batch: Batch) -> StackedGram:
        return self.predictors(batch).gram(self.even_weights(batch) * batch.row_weights)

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
        predictors, weights = self.predictors(batch), self.even_weights(batch)
        target = weights.times(predictors.own_dot(beta))
        return Sums((predictors.gram(weights), predictors.tdot(target)))

    def dispersion(self, rows: Rows, gamma: Floats, df: float) -> float:
        return 1.0

    @staticmethod
    def _entropy(totals: Totals) -> float:
        """The loss of predicting each outcome's share of the rows."""
        return -float(scipy.special.xlogy(totals.outcomes, totals.outcomes / totals.weight).sum())

    # Predicting

    def mean_interval(self, eta: Floats, error: Floats, reach: float) -> Floats:
        """Here `eta` is the log odds of one outcome against all the others."""
        return _LOGIT.mean_interval(eta, error, reach)

    def average_bounds(self, mean: Floats, error: Floats, reach: float) -> Floats:
        is_rounded = ((mean == 0) | (mean == 1)) & np.isfinite(error)
        return np.where(is_rounded, mean, _LOGIT.average_bounds(mean, error, reach))

    # Figures

    def log_likelihood(self, sums: FitStatistics, loss: float) -> float:
        return -loss

    def pseudo_r_squared(self, sums: FitStatistics) -> float:
        return 1 - sums.loss / sums.null_loss

    def dispersion_df(self, df_finite: float) -> float:
        return math.inf

    def least_cost(self, totals: Totals) -> float:
        return 0.0

    def are_consistent(self, sums: FitStatistics) -> bool:
        return sums.scale == 1 and sums.null_loss > 0 and bool((sums.outcomes > 0).all())

    # Words

    def ratio_name(self, spec: Spec, sums: FitStatistics) -> str | None:
        return self.family.ratio_name

    def response_facts(self, spec: Spec, sums: FitStatistics) -> dict[str, str]:
        pairs = zip(spec.response.outcomes, sums.outcomes, strict=True)
        counts = (f"{formatting.level(level)} ({formatting.total(n)})" for level, n in pairs)
        return {"Outcomes": listing(counts, 12, str) + ", weighted" * bool(spec.inputs.weights)}

    def parameter_facts(self, sums: FitStatistics) -> dict[str, tuple[float, str]]:
        return {}

    @property
    def weights_meaning(self) -> str:
        return "numbers of rows"

    @property
    def finite_alternatives(self) -> str:
        return "ridge="

    def bias_note(self, spec: Spec, sums: FitStatistics, n_levels: dict[str, int]) -> str | None:
        return small_groups_note(n_levels, sums.nobs, "Leave it out, and pass it as cluster=.")

    def outcome_counts(self, sums: FitStatistics, position: int) -> Floats:
        """The weight of each outcome in each cell of a term of factors: (outcomes, cells)."""
        return sums.tallies[position][BY_OUTCOME:]
