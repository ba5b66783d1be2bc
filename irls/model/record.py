"""All that a fit is, apart from its rows."""

import math
from dataclasses import dataclass

from irls.arrays import Floats
from irls.families.family import Family
from irls.formula.census import Census
from irls.formula.spec import Spec
from irls.model.estimate import Estimate


@dataclass(frozen=True, slots=True)
class Method:
    """How the coefficients and their covariance are estimated."""

    cov_type: str
    information: str
    firth: bool
    ridge: float

    @property
    def is_robust(self) -> bool:
        return self.cov_type != "nonrobust"


@dataclass(frozen=True, slots=True)
class Statistics:
    """Sums over the rows. Losses are unpenalised, and `constant` completes the log-likelihood.

    `weight` and `response` are the weighted counts of rows and of events. `tallies` has the same
    two, in the other order, for each cell of each term made of factors.
    """

    nobs: int
    weight: float
    response: float
    loss: float
    null_loss: float
    saturated_loss: float
    constant: float
    scale: float
    theta_se: float
    n_clusters: tuple[int, ...]
    tallies: list[Floats]


@dataclass(frozen=True, slots=True)
class Trace:
    """The cost and the coefficients at the start and after each step."""

    costs: Floats
    coefficients: Floats


@dataclass(frozen=True, slots=True)
class Record:
    spec: Spec
    family: Family
    method: Method
    census: Census
    estimate: Estimate
    statistics: Statistics
    trace: Trace

    def log_likelihood(self, loss: float) -> float:
        sums = self.statistics
        deviance = self.deviance(loss)
        return self.family.log_likelihood(loss, deviance, sums.nobs, sums.weight) + sums.constant

    def deviance(self, loss: float) -> float:
        return max(2 * (loss - self.statistics.saturated_loss), 0.0)

    @property
    def is_binary(self) -> bool:
        """Whether every response is 0 or 1, for only then has a perfect binomial fit no loss."""
        return self.family.models_events and not self.statistics.saturated_loss

    @property
    def df_model(self) -> int:
        return self.estimate.n_parameters - self.spec.has_intercept

    @property
    def df_resid(self) -> int:
        return self.statistics.nobs - self.estimate.n_parameters

    @property
    def df_finite(self) -> float:
        """The residual degrees of freedom of the rows and coefficients that are not at a limit."""
        at_limit = self.estimate.limit.nobs if self.estimate.limit else 0
        return self.statistics.nobs - at_limit - len(self.estimate.basis)

    @property
    def df_inference(self) -> float:
        """The degrees of freedom of t and F tests; infinite where they are z and χ² tests."""
        uses_dispersion = self.family.estimates_dispersion and not self.method.is_robust
        return self.df_finite if uses_dispersion else math.inf

    def information_criterion(self, price: float) -> float:
        """−2·llf plus `price` per parameter. A ridge's parameters cannot be counted so."""
        count = self.estimate.n_parameters + self.family.extra_parameters
        llf = self.log_likelihood(self.statistics.loss)
        return math.nan if self.method.ridge else price * count - 2 * llf


@dataclass(frozen=True, slots=True)
class Keepsakes:
    """What a fit works out from its rows only when asked, and `save` therefore has to keep.

    `fingerprint` tells whether two fits used the same rows. The others are None unless the fit is
    Firth's: its p-values, its overall χ², and its 95% profile intervals.
    """

    fingerprint: dict[str, int]
    p_values: Floats | None
    chi_squared: float | None
    intervals: Floats | None
