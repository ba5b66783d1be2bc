"""What the rest of the package may ask of a model.

A model turns rows and coefficients into a loss and into predictions, and has the words that
describe its fit. The solver, the covariances, the effects and the reports know it only through
this interface.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from irls.arrays import Floats, Mask
from irls.errors import counted
from irls.families.family import Family
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.matrix.design import Design
from irls.matrix.dummies import Dummies
from irls.matrix.equations import Equations, Linear
from irls.matrix.explicit import Explicit
from irls.matrix.gram import Gram
from irls.matrix.stacked import Stacked, StackedGram
from irls.models.likelihood import Likelihood, glm_sums, stopping_rule
from irls.models.parameters import Parameters
from irls.optimize.newton import Control, NewtonResult
from irls.optimize.objective import Objective, Point
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.sources.totals import Totals


@dataclass(frozen=True, slots=True)
class NullModel:
    """The fit with only an intercept and the offset, which sets the start and the scale of a loss.

    With huge counts the loss is measured from a perfect fit's, so that it keeps its digits. `model`
    and `totals` are then changed to match, and `loss_shift` is what has been taken off. A model
    that has no single `intercept` gives all its `coefficients`.
    """

    model: "Model"
    totals: Totals
    intercept: float
    loss: float
    loss_shift: float
    coefficients: Floats | None = None


@dataclass(frozen=True, slots=True)
class FitStatistics:
    """The sums over the rows from which a fit's figures follow.

    `weight` and `response` are the weighted sums of 1 and of y. The three losses have no penalty,
    `loss_shift` has been taken off each, and `constant` completes the log-likelihood. `scale` is
    the dispersion, and `df_finite` the residual degrees of freedom of the rows not at a limit.

    For each term made of factors, `tallies` has an array of shape (2, cells) with the response and
    the weight in each cell. In a model of rates, `exposures` has the cells' exposure likewise.
    `is_indicator` says that the response is 0 or 1 in every row. `outcomes`, and the further rows
    of `tallies`, are as in `Totals`.
    """

    nobs: int
    weight: float
    response: float
    loss: float
    null_loss: float
    saturated_loss: float
    loss_shift: float
    constant: float
    scale: float
    df_finite: float
    tallies: list[Floats]
    exposures: list[Floats] | None
    is_indicator: bool
    outcomes: Floats
    ungrouped_loss: float = math.nan
    """With a random intercept, the least loss without it."""
    explained_within: float = math.nan
    """Under fixed effects, the sum of squares that the slopes explain beyond them."""

    def deviance(self, loss: float) -> float:
        return max(2 * (loss - self.saturated_loss), 0.0)


class Mean(NamedTuple):
    """One prediction μ for each row, with its `gradient` in the row's η, which is 0 `at_limit`.

    `bend` multiplies a change in η by the matrix of second derivatives.
    """

    value: Floats
    gradient: Floats
    bend: Callable[[Any], Floats]
    at_limit: Mask
    by_spread: tuple[Floats, Floats] | None = None
    """The derivatives of μ and of its `gradient` in a random intercept's σ, which comes last."""


WithLimits: TypeAlias = Callable[[Floats, Any], Floats]
"""Writes ±inf or NaN over one linear predictor, given the matrix that makes it."""


@dataclass(frozen=True)
class Model(ABC):
    """A likelihood for rows that have one linear predictor η = Xβ + offset, or several.

    The defaults are for one, whose loss and derivatives come from the `family`. With several, an
    array that has a value for each η has the shape (predictors, rows).
    """

    family: Family

    has_outcomes: ClassVar[bool] = False
    needs_intercept: ClassVar[bool] = False
    has_own_intercepts: ClassVar[bool] = False

    # Reading the data

    def check_options(self, options: Options) -> None:  # noqa: B027
        """Refuse the options that mean nothing for this model."""

    @abstractmethod
    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        """How to read the left side, whose levels were `seen` if it is a factor."""

    def for_spec(self, spec: Spec) -> Self:
        """This model with what it must know of the formula. One that it cannot fit is refused."""
        return self

    def prepared(self, data: Data) -> Data:
        """The data without any rows that the likelihood has no use for."""
        return data

    def parameters(self, spec: Spec) -> Parameters:
        return Parameters.of(spec)

    @abstractmethod
    def has_sampling_weights(self, data: Data, is_penalised: bool) -> bool:
        """Whether model-based errors would misread the weights. Unclear cases are refused."""

    def has_wrong_variance(self, data: Data) -> bool:
        """Whether the response cannot have the model's variance, so that errors must be robust."""
        return False

    def check_weights(self, data: Data) -> None:
        """Refuse sampling weights, if no kind of errors would make the fit right for them."""
        return

    # Fitting

    def arranged(self, rows: Rows, spec: Spec) -> Rows:
        """The rows as the likelihood takes them, with a coordinate for each coefficient."""
        return rows

    def likelihood(self, rows: Rows, scoring: bool = False) -> Likelihood:
        """The loss on these rows. With `scoring`, its Hessian is the expected information."""
        return Likelihood(rows, self.family, partial(glm_sums, self.family), scoring)

    @property
    def has_one_information(self) -> bool:
        """Whether the likelihood's Hessian is the only information that errors are taken from."""
        return self.family.is_canonical

    def hessian_cost(self, design: Design) -> float:
        """Roughly the time of a Hessian, in units of a pass that leaves it out."""
        return design.gram_cost

    def shrinkage(self, parameters: Parameters) -> Floats:
        """The S of a ridge's ½λβ′Sβ, or only its diagonal if it has nothing else."""
        diagonal = np.ones(len(parameters))
        diagonal[parameters.intercepts] = 0
        return diagonal

    def start(self, rows: Rows, beta: Floats) -> Floats:
        """A start near β, in the coordinates of these rows."""
        return rows.basis.locate(beta)

    @abstractmethod
    def null_model(self, data: Data) -> NullModel:
        """The fit with only an intercept and the offset."""

    def stopping_rule(self, null: NullModel, n_rows: int, max_iter: int, tol: float) -> Control:
        """When Newton's method may stop, on the scale of the null model's deviance."""
        return stopping_rule(self.family, n_rows, null.totals, null.loss, max_iter, tol)

    def rival_starts(self, rows: Rows, found: NewtonResult, strengths: Floats) -> list[Floats]:
        """Starts that may lead lower than `found`, under a ridge of these `strengths`."""
        return []

    def with_nuisance(
        self,
        rows: Rows,
        totals: Totals,
        optimum: Point,
        objective: Callable[["Model"], Objective],
        control: Control,
        effects: Dummies | None = None,
    ) -> "tuple[Model, Floats] | None":
        """The model with its parameters besides β estimated, and its γ. None if it has no others.

        `optimum` is the fit before that, and `objective` gives the loss of any trial model. Any
        fixed `effects` are those of these rows, which are then in memory.
        """
        return None

    def with_nuisance_fixed(self) -> "Model":
        """The model that keeps those parameters as they are."""
        return self

    @abstractmethod
    def dispersion(self, rows: Rows, gamma: Floats, df: float) -> float:
        """The factor on the inverse information that gives the model-based covariance."""

    def overdispersion(self, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
        """The dispersion that the rows show, if the model's is clearly wrong, and otherwise NaN."""
        return math.nan

    def exposures(self, data: Data) -> list[Floats] | None:
        """In a model of rates, the exposure in each cell of each term made of factors."""
        return None

    # What a sandwich is made of

    def predictors(self, batch: Batch) -> Design | Stacked:
        """The matrix that takes the coefficients to the rows' η."""
        return batch.design

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        """−d loss/dη, times the row's weight."""
        return batch.derivatives(self.family, gamma).score

    def curvature(self, batch: Batch, gamma: Floats) -> Any:
        """The W for which the `predictors`' Gram matrix is the information."""
        return batch.derivatives(self.family, gamma, expected=True).curvature

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """A matrix Z for which Z′Z is the information: √W·X, or several rows for each row.

        If a group's rows have one likelihood, it may be an approximation that is never indefinite.
        """
        return batch.design.explicit(np.sqrt(self.curvature(batch, gamma)))

    def informations(self, batch: Batch, gamma: Floats, factors: Iterable[Floats]) -> Iterable[Any]:
        """The information, with the rows' weights multiplied by each of some factors."""
        curvature, predictors = self.curvature(batch, gamma), self.predictors(batch)
        return [predictors.gram(curvature * factor) for factor in factors]

    # What aliasing and separation are found from. A comparison is a linear function of the
    # coefficients that lowers a row's loss as it goes to one side. In a GLM it is the row's η.

    def sides(self, batch: Batch) -> Floats:
        """For each comparison, +1 or −1 if its loss falls to 0 on that side, and otherwise 0."""
        return self.family.side(batch.y)

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> Linear:
        """A matrix with a row for each comparison, or for the `chosen` ones."""
        return batch.design if chosen is None else batch.design.take(np.flatnonzero(chosen))

    def even_gram(self, batch: Batch) -> Gram | StackedGram:
        """A matrix with the null space of the comparisons that are not excluded: here X′WX,
        for the rows' own weights.
        """
        weights, excluded = batch.row_weights, batch.excluded
        return batch.design.gram(weights if excluded is None else weights * ~excluded)

    def gains(self, batch: Batch, beta: Floats) -> Floats:
        """About how much loss each comparison would shed at its limit, per unit weight."""
        return self.family.derivatives(batch.eta(beta), batch.y).loss

    def rules_out_separation(self, rows: Rows, gamma: Floats) -> bool:
        """A cheap proof that no comparison is separated, if this model needs one."""
        return False

    def lopsided(self, tally: Floats) -> Mask:
        """In which cells of a factor the comparisons all have one side, given the cells' tally."""
        return np.asarray(self.family.side(tally[0] / tally[1]) != 0)

    # Predicting

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        """Write over the finite part's `eta` where it is infinite or not determined."""
        return with_limits(eta, design)

    def contrasts(self, equations: Equations, eta: Floats) -> Iterable[tuple[Equations, Mask]]:
        """Of several η, the single ones that predictions rest on, and where each is finite."""
        return ((equations.one(k), np.isfinite(values)) for k, values in enumerate(eta))

    def at_limit(self, eta: Floats, separated: Mask, batch: Batch) -> Floats | None:
        """The same for fitted rows, if their `separated` comparisons tell all."""
        eta[separated] = self.sides(batch)[separated] * np.inf
        return eta

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """Each row's prediction μ, or the probabilities of its outcomes."""

    def eta_of(self, mean: Floats) -> Floats:
        """An η that gives this `mean`."""
        return self.family.link.linkfun(mean)

    @abstractmethod
    def mean_interval(self, eta: Floats, error: Floats, reach: float) -> Floats:
        """μ, its error and its bounds, of shape (4, rows), for η ± `reach`·`error`."""

    @abstractmethod
    def average_bounds(self, mean: Floats, error: Floats, reach: float) -> Floats:
        """The bounds, of shape (2, averages), of average means. They stay in the mean's range."""

    @property
    def predicts_probability(self) -> bool:
        return self.family.largest_mean == 1

    @abstractmethod
    def means(self, eta: Floats) -> Iterable[Mean]:
        """The prediction, or that of each outcome in turn, with its derivatives."""

    def linear_predictors(self, spec: Spec) -> dict[Any, Equations]:
        """Of several η, those that a user is shown: by outcome, or a single one under None."""
        return {}

    def has_mean(self, eta: Floats) -> Mask:
        """Which linear predictors give a valid prediction."""
        return self.family.allows_eta(eta)

    # Figures

    @property
    def nuisance(self) -> dict[str, float]:
        """The estimates besides β and the dispersion, with their errors, by name."""
        return {}

    def without_errors(self) -> Self:
        """This model with no errors for its `nuisance` estimates."""
        return self

    def restored(self, nuisance: dict[str, float]) -> Self:
        """This model with the `nuisance` of a saved fit."""
        return self

    @abstractmethod
    def log_likelihood(self, sums: FitStatistics, loss: float) -> float:
        """The whole log-likelihood, constants included, of a fit with this loss."""

    @abstractmethod
    def pseudo_r_squared(self, sums: FitStatistics) -> float:
        """The share of the null model's loss that the fit removes, or NaN if it has no meaning."""

    @abstractmethod
    def dispersion_df(self, df_finite: float) -> float:
        """The degrees of freedom of the dispersion, which are infinite if it is known."""

    @abstractmethod
    def least_cost(self, totals: Totals) -> float:
        """What is taken off the loss to give the cost of `cost_trace`."""

    @abstractmethod
    def are_consistent(self, sums: FitStatistics) -> bool:
        """Whether a fit of this model could have given these sums."""

    # Words

    @property
    @abstractmethod
    def title(self) -> str:
        """The heading of a summary."""

    @abstractmethod
    def quantity(self, spec: Spec, sums: FitStatistics) -> str:
        """What is predicted: 'P(admitted = 1)', 'E(visits)'."""

    @abstractmethod
    def ratio_name(self, spec: Spec, sums: FitStatistics) -> str | None:
        """What an exponentiated coefficient is, if it is anything."""

    @abstractmethod
    def level_counts(self, spec: Spec, sums: FitStatistics, position: int) -> Floats:
        """The events and totals, of shape (2, cells), behind the ratios of a term of factors."""

    @abstractmethod
    def response_facts(self, spec: Spec, sums: FitStatistics) -> dict[str, str]:
        """A summary's line on the response: its mean, or its events."""

    @abstractmethod
    def parameter_facts(self, sums: FitStatistics) -> dict[str, tuple[float, str]]:
        """The parameters besides β by label, each with a remark for the summary."""

    @property
    @abstractmethod
    def weights_meaning(self) -> str:
        """What model-based errors take the weights for."""

    @property
    @abstractmethod
    def finite_alternatives(self) -> str:
        """The options that keep the estimates finite under separation."""

    @property
    def sets(self) -> list[Self]:
        """This model once for each set of coefficients, with its words and counts for that set."""
        return [self]

    @property
    def set_shown(self) -> int:
        return 0

    def separation(
        self, spec: Spec, sums: FitStatistics, directions: Floats, nobs: float
    ) -> tuple[str, str]:
        """What a limit fit does, and any advice that is particular to this model.

        Its coefficients grow in these `directions`, and `nobs` rows have no loss.
        """
        return f"the model predicts {counted(nobs, 'row')} perfectly", ""

    def overdispersion_note(self, dispersion: float) -> str | None:
        return None

    def bias_note(self, spec: Spec, sums: FitStatistics, n_levels: dict[str, int]) -> str | None:
        """Why the estimates are badly biased, if they are, given the factors that have a
        parameter for each level.
        """
        return None

    def notes(self) -> list[str]:
        """Anything else that a summary should say of this fit."""
        return []
