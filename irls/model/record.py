"""All that a fit is, apart from its rows."""

import math
from dataclasses import dataclass

import numpy as np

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
    two, in the other order, for each cell of each term made of factors, and `exposures` the cells'
    exposure in a model of rates. `df_finite` is the residual degrees of freedom of the rows that
    are not at a limit. `is_indicator` says that the response is 0 or 1 in every row.
    `overdispersion` is NaN unless Pearson's dispersion belies the family's. `entropy` is what has
    been taken off a binomial's three losses, so that huge trials lose no digits.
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
    df_finite: float
    cluster_df: int | None
    entropy: float
    is_indicator: bool
    exposures: list[Floats] | None
    overdispersion: float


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

    def chi_squared(self, gain: float) -> float:
        """A fall in the loss as a likelihood ratio, which is infinite for a perfect fit."""
        with np.errstate(all="ignore"):
            return float(np.divide(2 * gain, self.statistics.scale))

    @property
    def is_binary(self) -> bool:
        """Whether every response is 0 or 1, for only then has a perfect binomial fit no loss."""
        sums = self.statistics
        return self.family.models_events and not (sums.saturated_loss or sums.entropy)

    @property
    def df_model(self) -> int:
        return self.estimate.n_parameters - self.spec.has_intercept

    @property
    def df_resid(self) -> int:
        return self.statistics.nobs - self.estimate.n_parameters

    @property
    def df_inference(self) -> float:
        """The degrees of freedom of t and F tests; infinite where they are z and χ² tests."""
        if self.statistics.cluster_df is not None:
            return self.statistics.cluster_df
        uses_dispersion = self.family.estimates_dispersion and not self.method.is_robust
        return self.statistics.df_finite if uses_dispersion else math.inf

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is. A model of counts on 0s and 1s is one of risks."""
        name = self.family.ratio_name
        is_risk = self.statistics.is_indicator and not self.spec.has_offset
        return "risk ratio" if is_risk and name in ("rate ratio", "mean ratio") else name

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
