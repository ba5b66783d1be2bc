"""Families for counts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.families.family import Family, RowDerivatives
from irls.families.laws import Law
from irls.families.links import SMALLEST_MEAN, Log
from irls.families.saddle_point import (
    by_count,
    digamma_rest,
    divergence,
    factorial_rest,
    trigamma_rest,
)


class Poisson(Family):
    name = "poisson"
    links = (Log(),)
    canonical_link = "log"
    support = "zero or more"
    quasi_name: ClassVar[str | None] = "quasipoisson"
    counts_events = True
    fractions: ClassVar[str | None] = "rates over known exposures"
    wider_families = "'quasipoisson', or with many rows for each coefficient 'negative_binomial'"
    # Plain overdispersion has more zeros than Poisson's too, so that fit cannot tell the two apart.
    zeros_advice = (
        " If the negative binomial's plot_rootogram() still shows too many zeros, use irls.hurdle "
        "or irls.zero_inflated."
    )
    ratio_names: ClassVar = {"log": "rate ratio"}

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        mean = np.maximum(np.exp(eta), SMALLEST_MEAN)
        return RowDerivatives(mean - y * eta, y - mean, mean)

    def variance(self, mean: Floats) -> Floats:
        return mean

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return scipy.stats.poisson(sizes * np.exp(eta))

    def saturated_loss(self, y: Floats) -> Floats:
        return np.asarray(y - y * np.log(y + (y == 0)))

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        return divergence(y, eta)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -weights * by_count(factorial_rest, y)

    def allows(self, y: Floats) -> Mask:
        return y >= 0


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    estimates_dispersion = True
    quasi_name = None
    with_distribution = "the family 'negative_binomial'"


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Variance μ + μ²/θ. With θ = ∞, where its estimation starts, it is the Poisson family.

    A row is like y events in y + θ trials, at odds μ/θ. Written so, it never needs μ itself,
    which can overflow in an outlying row whose loss is still moderate.
    """

    theta: float = np.inf
    theta_se: float = field(default=np.nan, compare=False)

    name = "negative_binomial"
    observed_under_effects = True
    extra_parameters = 1
    fractions = None
    wider_families = "'quasipoisson', or with many rows for each coefficient drop theta="

    @property
    def nuisance(self) -> dict[str, float]:
        return {"theta": self.theta, "theta_se": self.theta_se}

    def with_nuisance_fixed(self) -> Family:
        return FixedNegativeBinomial(self.link, self.theta)

    @cached_property
    def is_canonical(self) -> bool:
        return self.theta == np.inf

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        if self.is_canonical:
            return super().derivatives(eta, y, expected)
        log_p, log_q = self._log_shares(eta)
        pull_up, p = y * (q := np.exp(log_q)), np.exp(log_p)
        pull_down = self.theta * p
        curvature = pull_down if expected else pull_up * p + pull_down * q
        return RowDerivatives(-(y * log_p + self.theta * log_q), pull_up - pull_down, curvature)

    def _log_shares(self, eta: Floats) -> tuple[Floats, Floats]:
        """The logarithms of μ/(μ + θ) and θ/(μ + θ)."""
        log_odds = eta - np.log(self.theta)
        rest = np.log1p(np.exp(-np.abs(log_odds)))
        return np.minimum(log_odds, 0) - rest, -np.maximum(log_odds, 0) - rest

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        if self.is_canonical:
            return super().law(eta, scale, sizes)
        return scipy.stats.nbinom(self.theta, np.exp(self._log_shares(eta)[1]))

    def saturated_loss(self, y: Floats) -> Floats:
        if self.is_canonical:
            return super().saturated_loss(y)
        events = y * np.log1p(self.theta / (y + (y == 0)))
        return np.asarray(events + self.theta * np.log1p(y / self.theta))

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        if self.is_canonical:
            return super().half_deviance(eta, y)
        (log_p, log_q), log_trials = self._log_shares(eta), np.log(y + self.theta)
        return divergence(y, log_trials + log_p) + divergence(self.theta, log_trials + log_q)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        if self.is_canonical:
            return super().constant(y, weights)

        def rest(y: Floats) -> Floats:
            rise = self._rise(factorial_rest, y)
            return np.asarray(rise - factorial_rest(y) - np.log1p(y / self.theta))

        return weights * by_count(rest, y)

    def theta_score(self, y: Floats, eta: Floats) -> Floats:
        """The derivative of each row's log-likelihood in θ."""
        log_ratio = self._log_ratio(y, eta)
        return by_count(partial(self._rise, digamma_rest), y) + (log_ratio - np.expm1(log_ratio))

    def theta_curvature(self, y: Floats, eta: Floats) -> Floats:
        """Minus the second derivative in θ, with μ held fixed."""
        rise = by_count(partial(self._rise, trigamma_rest), y)
        return np.asarray(-rise - np.expm1(self._log_ratio(y, eta)) ** 2 / (y + self.theta))

    def _rise(self, function: Callable[[Floats], Floats], y: Floats) -> Floats:
        """f(y + θ) − f(θ)."""
        return function(y + self.theta) - function(np.array([self.theta]))

    def _log_ratio(self, y: Floats, eta: Floats) -> Floats:
        """The logarithm of (y + θ)/(μ + θ)."""
        return np.asarray(np.log1p(y / self.theta) + self._log_shares(eta)[1])


class FixedNegativeBinomial(NegativeBinomial):
    """θ is given, as in `MASS::negative.binomial`, so AIC does not count it."""

    extra_parameters = 0

    @property
    def fixed(self) -> dict[str, float]:
        return {"theta": self.theta}
