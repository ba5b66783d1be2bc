"""The Poisson distribution truncated at zero, for counts that are seen only if they are positive.

With the rate λ = exp(η), P(y) = λʸ/(y!·(exp(λ) − 1)). That is an exponential family whose natural
parameter is η, so the score is y − μ and the curvature is the variance (Grogger and Carson, 1991).
"""

from typing import ClassVar

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.families.family import Family, RowDerivatives
from irls.families.laws import AboveZero, Law
from irls.families.links import Link
from irls.families.saddle_point import divergence, factorial_rest

_LARGE = 40  # from this count on, its own rate gives a zero no chance in floating point


def _mean_less_one(eta: Floats) -> Floats:
    """μ − 1 = λ/(1 − exp(−λ)) − 1, without cancellation where the rate is small."""
    rate = np.exp(eta)
    series = rate * (1 / 2 + rate * (1 / 12 - rate**2 / 720))
    return np.where(rate < 1e-2, series, rate / -np.expm1(-rate) - 1)


def _variance(eta: Floats) -> Floats:
    """μ(1 + λ − μ), which is also dμ/dη."""
    rate, excess = np.exp(eta), _mean_less_one(eta)
    return (1 + excess) * np.where(rate < 1, rate - excess, 1 - 1 / scipy.special.exprel(rate))


class LogRate(Link):
    """η is the log of the rate before truncation."""

    name = "log_rate"

    def linkfun(self, mean: Floats) -> Floats:
        rate = mean + scipy.special.lambertw(-mean * np.exp(-mean)).real  # type: ignore[call-overload]
        excess = np.maximum(mean - 1, 0)  # near 1, Lambert's function is at its branch point
        series = excess * (2 - excess * (2 / 3 - excess * (4 / 9 - excess * 44 / 135)))
        return np.asarray(np.log(np.where(excess < 1e-3, series, rate)))

    def linkinv(self, eta: Floats) -> Floats:
        return 1 + _mean_less_one(eta)

    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        return _variance(eta)

    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        variance, mean = _variance(eta), self.linkinv(eta)
        return np.where(
            variance > 0, variance / mean + mean * (np.exp(eta) - variance) / variance, 1
        )


class TruncatedPoisson(Family):
    name = "truncated_poisson"
    links = (LogRate(),)
    canonical_link = "log_rate"
    support = "a whole number above zero"
    extreme_responses = (1.0, 2.0)
    counts_events = True
    is_truncated = True
    ratio_names: ClassVar = {"log_rate": "rate ratio"}

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        score = y - 1 - _mean_less_one(eta)
        return RowDerivatives(self._loss(y, eta), score, _variance(eta))

    def _loss(self, y: Floats, eta: Floats) -> Floats:
        """log(exp(λ) − 1) − yη, written as λ − log μ − (y − 1)η."""
        beyond_one = np.where(y > 1, (y - 1) * eta, 0)
        return np.asarray(np.exp(eta) - np.log1p(_mean_less_one(eta)) - beyond_one)

    def variance(self, mean: Floats) -> Floats:
        return _variance(self.link.linkfun(mean))

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return AboveZero(scipy.stats.poisson(np.maximum(np.exp(eta), 1e-100)))

    def saturated_loss(self, y: Floats) -> Floats:
        return self._loss(y, self.link.linkfun(y))

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        as_poisson = divergence(y, eta) + np.log(-np.expm1(-np.exp(eta)))
        return np.where(y > _LARGE, as_poisson, self._loss(y, eta) - self.saturated_loss(y))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        small = scipy.special.gammaln(y + 1) + self.saturated_loss(y)
        return -weights * np.where(y > _LARGE, factorial_rest(y), small)

    def allows(self, y: Floats) -> Mask:
        return np.asarray((y >= 1) & (y == np.rint(y)))

    def typical_mean(self, y: Floats) -> Floats:
        return np.maximum(y, 1.1)

    def side(self, y: Floats) -> Floats:
        return np.where(y == 1, -1.0, 0.0)
