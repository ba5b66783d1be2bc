"""Families for measurements. Their log-likelihoods set the dispersion as R's `logLik` does."""

import math

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.families.family import Family, RowDerivatives
from irls.families.laws import Law
from irls.families.links import SMALLEST_MEAN, Identity, Inverse, InverseSquared, Log


def _normal_log_likelihood(deviance: float, count: float) -> float:
    """−n/2·(log(2πφ) + 1), at the maximum-likelihood dispersion φ = deviance/n."""
    return -count / 2 * (math.log(2 * math.pi * deviance / count) + 1) if deviance else math.inf


class Gaussian(Family):
    name = "gaussian"
    links = (Identity(), Log())
    canonical_link = "identity"
    non_convex_links = ("log",)
    estimates_dispersion = True
    extra_parameters = 1

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        if self.is_canonical:
            return RowDerivatives((y - eta) ** 2 / 2, y - eta, np.ones_like(eta))
        mean = np.maximum(np.exp(eta), SMALLEST_MEAN)
        score = (y - mean) * mean
        return RowDerivatives((y - mean) ** 2 / 2, score, mean**2 if expected else mean**2 - score)

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return scipy.stats.norm(self.link.linkinv(eta), np.sqrt(scale / sizes))

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.log(weights) / 2

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        return _normal_log_likelihood(deviance, nobs)


class PositiveFamily(Family):
    """A family for a response above zero, with an estimated dispersion."""

    support = "above zero"
    estimates_dispersion = True
    extra_parameters = 1

    def allows(self, y: Floats) -> Mask:
        return y > 0

    def side(self, y: Floats) -> Floats:
        return np.zeros_like(y)


class Gamma(PositiveFamily):
    name = "gamma"
    links = (Inverse(), Log())
    observed_under_effects = True
    canonical_link = "inverse"

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        if self.is_canonical:
            return RowDerivatives(y * eta - 1 - np.log(y * eta), 1 / eta - y, eta**-2)
        ratio = y * np.exp(-eta)  # under the log link, μ′ and V cancel
        score, log_ratio = ratio - 1, np.log(ratio)
        if not ratio.min(initial=1) > 1e-300:  # it has underflowed in a far row
            log_ratio = np.where(ratio > 1e-300, log_ratio, np.log(y) - eta)
        return RowDerivatives(score - log_ratio, score, np.ones_like(ratio) if expected else ratio)

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return scipy.stats.gamma(sizes / scale, scale=self.link.linkinv(eta) * scale / sizes)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return -weights * np.log(y)

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        if not deviance:
            return math.inf
        shape = weight / deviance
        if shape > 1e4:  # Stirling's series, as the terms below cancel
            return weight * ((math.log(shape / (2 * math.pi)) - 1) / 2 - 1 / (12 * shape))
        return weight * (shape * (math.log(shape) - 1) - math.lgamma(shape) - 0.5)


class InverseGaussian(PositiveFamily):
    name = "inverse_gaussian"
    links = (InverseSquared(), Log())
    observed_under_effects = True
    canonical_link = "inverse_squared"
    non_convex_links = ("log",)

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        if self.is_canonical:
            mean = eta**-0.5
            return RowDerivatives((y / mean - 1) ** 2 / (2 * y), (mean - y) / 2, mean**3 / 4)
        inverse_mean = np.exp(-eta)  # μ itself can overflow in an outlying row
        gap = y * inverse_mean - 1
        curvature = inverse_mean if expected else inverse_mean * (2 * gap + 1)
        return RowDerivatives(gap**2 / (2 * y), gap * inverse_mean, curvature)

    def variance(self, mean: Floats) -> Floats:
        return mean * mean**2

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return scipy.stats.invgauss(self.link.linkinv(eta) * scale / sizes, scale=sizes / scale)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return weights * np.log(y) * -1.5

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        return _normal_log_likelihood(deviance, weight)
