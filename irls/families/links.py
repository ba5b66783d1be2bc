"""Links: how the mean μ follows from the linear predictor η."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from irls.arrays import Floats


class Link(ABC):
    """A link function, its inverse and their derivatives."""

    name: ClassVar[str]
    positive: ClassVar[bool] = False
    """Whether only η > 0 gives a mean."""

    @abstractmethod
    def eta(self, mean: Floats) -> Floats:
        """The link function itself."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """μ, the inverse link."""

    @abstractmethod
    def slope(self, eta: Floats, mean: Floats) -> Floats:
        """μ′ = dμ/dη."""

    @abstractmethod
    def bend(self, eta: Floats) -> Floats:
        """μ″/μ′."""


class Identity(Link):
    name = "identity"

    def eta(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return np.ones_like(eta)

    def bend(self, eta: Floats) -> Floats:
        return np.zeros_like(eta)


class Log(Link):
    name = "log"

    def eta(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return mean

    def bend(self, eta: Floats) -> Floats:
        return np.ones_like(eta)


class Inverse(Link):
    name = "inverse"
    positive = True

    def eta(self, mean: Floats) -> Floats:
        return 1 / mean

    def mean(self, eta: Floats) -> Floats:
        return np.where(eta > 0, 1 / eta, np.nan)

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return -(mean**2)

    def bend(self, eta: Floats) -> Floats:
        return -2 / eta


class InverseSquared(Link):
    name = "inverse_squared"
    positive = True

    def eta(self, mean: Floats) -> Floats:
        return 1 / mean**2

    def mean(self, eta: Floats) -> Floats:
        return 1 / np.sqrt(eta)

    def slope(self, eta: Floats, mean: Floats) -> Floats:
        return -0.5 * mean * mean**2

    def bend(self, eta: Floats) -> Floats:
        return -1.5 / eta
