"""Links: how the mean μ follows from the linear predictor η."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from irls.arrays import Floats

SMALLEST_MEAN = 1e-150  # keeps a curvature above 0 when exp(η) underflows


class Link(ABC):
    """A link function, its inverse and their derivatives."""

    name: ClassVar[str]
    positive: ClassVar[bool] = False
    """Whether only η > 0 gives a mean."""

    @abstractmethod
    def linkfun(self, mean: Floats) -> Floats:
        """η = g(μ), the link function itself. The methods are named as in R."""

    @abstractmethod
    def linkinv(self, eta: Floats) -> Floats:
        """μ, the inverse link."""

    @abstractmethod
    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        """μ′ = dμ/dη."""

    @abstractmethod
    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        """The derivative of log |μ′| in η, which is μ″/μ′."""


class Identity(Link):
    name = "identity"

    def linkfun(self, mean: Floats) -> Floats:
        return mean

    def linkinv(self, eta: Floats) -> Floats:
        return eta

    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        return np.ones_like(eta)

    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)


class Log(Link):
    name = "log"

    def linkfun(self, mean: Floats) -> Floats:
        return np.log(mean)

    def linkinv(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        return mean

    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)


class Inverse(Link):
    name = "inverse"
    positive = True

    def linkfun(self, mean: Floats) -> Floats:
        return 1 / mean

    def linkinv(self, eta: Floats) -> Floats:
        return np.where(eta > 0, 1 / eta, np.nan)

    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        return -(mean**2)

    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        return -2 / eta


class InverseSquared(Link):
    name = "inverse_squared"
    positive = True

    def linkfun(self, mean: Floats) -> Floats:
        return 1 / mean**2

    def linkinv(self, eta: Floats) -> Floats:
        return 1 / np.sqrt(eta)

    def mu_eta(self, eta: Floats, mean: Floats) -> Floats:
        return -0.5 * mean * mean**2

    def mu_eta_log_slope(self, eta: Floats) -> Floats:
        return -1.5 / eta
