"""What the rest of the package may ask of a model.

A model turns rows and coefficients into a loss and into predictions, and has the words that
describe its fit. The solver, the covariances, the effects and the reports know it only through
this interface.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from irls.arrays import Floats, Mask
from irls.families.family import Family
from irls.formula.factor import Factor
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.models.likelihood import Likelihood
from irls.optimize.newton import Control, NewtonResult
from irls.optimize.objective import Objective, Point
from irls.options import Options
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.sources.totals import Totals


@dataclass(frozen=True, slots=True)
class NullModel:
    """The fit with only an intercept and the offset, which sets the start and the scale of a loss.

    With huge counts the loss is measured from a perfect fit's, so that it keeps its digits. `model`
    and `totals` are then changed to match, and `loss_shift` is what has been taken off.
    """

    model: "Model"
    totals: Totals
    intercept: float
    loss: float
    loss_shift: float


@dataclass(frozen=True, slots=True)
class FitStatistics:
    """The sums over the rows from which a fit's figures follow.

    `weight` and `response` are the weighted sums of 1 and of y. The three losses have no penalty,
    `loss_shift` has been taken off each, and `constant` completes the log-likelihood. `scale` is
    the dispersion, and `df_finite` the residual degrees of freedom of the rows not at a limit.

    For each term made of factors, `tallies` has an array of shape (2, cells) with the response and
    the weight in each cell. In a model of rates, `exposures` has the cells' exposure likewise.
    `is_indicator` says that the response is 0 or 1 in every row.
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

    def deviance(self, loss: float) -> float:
        return max(2 * (loss - self.saturated_loss), 0.0)


class Columns(Protocol):
    """A matrix X of shape (rows, coefficients), of which a gradient needs only X′v."""

    def tdot(self, vector: Floats) -> Floats: ...


@dataclass(frozen=True)
class Model(ABC):
    """A likelihood for rows that have a linear predictor η = Xβ + offset.

    `family` gives one row's loss and its derivatives in η, which is all the arithmetic that the
    solver and the sandwich need. It also says which way, if any, a row can be separated.
    """

    family: Family

    # Reading the data

    @abstractmethod
    def check_options(self, options: Options) -> None:
        """Refuse the options that mean nothing for this model."""

    @abstractmethod
    def learn_response(self, factor: Factor, levels: list[Any] | None, event: Any) -> Response:
        """How to read the left side, which has these `levels` if it is a factor."""

    @abstractmethod
    def has_sampling_weights(self, data: Data, is_penalised: bool) -> bool:
        """Whether model-based errors would misread the weights. Unclear cases are refused."""

    # Fitting

    def likelihood(self, rows: Rows, scoring: bool = False) -> Likelihood:
        """The loss on these rows. With `scoring`, its Hessian is the expected information."""
        return Likelihood(rows, self.family, scoring)

    @abstractmethod
    def null_model(self, data: Data) -> NullModel:
        """The fit with only an intercept and the offset."""

    @abstractmethod
    def stopping_rule(self, null: NullModel, n_rows: int, max_iter: int, tol: float) -> Control:
        """When Newton's method may stop, on the scale of the null model's deviance."""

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
    ) -> "Model | None":
        """The model with its parameters besides β estimated, or None if it has none.

        `optimum` is the fit before that, and `objective` gives the loss of any trial model.
        """
        return None

    @abstractmethod
    def dispersion(self, rows: Rows, gamma: Floats, df: float) -> float:
        """The factor on the inverse information that gives the model-based covariance."""

    def overdispersion(self, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
        """The dispersion that the rows show, if the model's is clearly wrong, and otherwise NaN."""
        return math.nan

    def exposures(self, data: Data) -> list[Floats] | None:
        """In a model of rates, the exposure in each cell of each term made of factors."""
        return None

    # Predicting

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """Each row's prediction μ."""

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
    def sum_means(self, x: Columns, eta: Floats, weights: Floats) -> tuple[float, Floats]:
        """Σwμ, and its gradient in the coefficients."""

    @abstractmethod
    def slope_weights(self, eta: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's w·dμ/dη and w·d²μ/dη², which the chain rule makes into slopes."""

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

    def overdispersion_note(self, dispersion: float) -> str | None:
        return None

    def bias_note(self, spec: Spec, sums: FitStatistics, df_model: int) -> str | None:
        """Why the maximum-likelihood estimates are badly biased, if they are."""
        return None

    def notes(self) -> list[str]:
        """Anything else that a summary should say of this fit."""
        return []
