"""Families for counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.families.family import Family
from irls.families.links import Log


class Poisson(Family):
    name = "poisson"
    links = (Log(),)
    support = "zero or more"
    quasi_name: ClassVar[str | None] = "quasipoisson"
    ratio_names: ClassVar = {"log": "rate ratio"}

    def loss(self, y: Floats, mean: Floats, eta: Floats) -> Floats:
        return mean - y * eta

    def variance(self, mean: Floats) -> Floats:
        return mean

    def variance_slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def saturated_loss(self, y: Floats) -> Floats:
        return np.asarray(y - y * np.log(y + (y == 0)))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.asarray(-weights * scipy.special.gammaln(y + 1))

    def allows(self, y: Floats) -> Mask:
        return y >= 0


class QuasiPoisson(Poisson):
    name = "quasipoisson"
    estimates_dispersion = True
    quasi_name = None

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        return np.nan


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """Variance μ + μ²/θ. With θ = ∞, where its estimation starts, it is the Poisson family."""

    theta: float = np.inf

    name = "negative_binomial"
    extra_parameters = 1

    @cached_property
    def is_canonical(self) -> bool:
        return self.theta == np.inf

    def loss(self, y: Floats, mean: Floats, eta: Floats) -> Floats:
        if self.theta == np.inf:
            return super().loss(y, mean, eta)
        return np.asarray((y + self.theta) * np.log1p(mean / self.theta) - y * eta)

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 + 2 * mean / self.theta

    def saturated_loss(self, y: Floats) -> Floats:
        return self.loss(y, y, np.log(y + (y == 0)))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        if self.theta == np.inf:
            return super().constant(y, weights)
        log_choose = -scipy.special.betaln(y + 1, self.theta) - np.log(y + self.theta)
        return np.asarray(weights * (log_choose - y * np.log(self.theta)))

    def theta_score(self, y: Floats, mean: Floats) -> Floats:
        """The derivative of each row's log-likelihood in θ."""
        theta, digamma = self.theta, scipy.special.digamma
        rise = digamma(y + theta) - digamma(theta)
        return np.asarray(rise - np.log1p(mean / theta) + (mean - y) / (mean + theta))

    def theta_curvature(self, y: Floats, mean: Floats) -> Floats:
        """Minus the second derivative in θ, with μ held fixed."""
        theta = self.theta
        distinct, position = np.unique(y, return_inverse=True)  # trigamma is slow
        fall = (scipy.special.zeta(2, theta) - scipy.special.zeta(2, distinct + theta))[position]
        return np.asarray(fall - mean / (theta * (mean + theta)) + (mean - y) / (mean + theta) ** 2)
