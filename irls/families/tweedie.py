"""The Tweedie family, for amounts whose variance is a power of their mean."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, Mask
from irls.families.family import Family, RowDerivatives
from irls.families.links import Log


@dataclass(frozen=True)
class Tweedie(Family):
    """Variance φμᵖ (Jørgensen, 1987). Below p = 2 the response can be exactly zero.

    The density has no closed form, so as in R's `statmod::tweedie` there is no log-likelihood.
    """

    power: float = 1.5

    name = "tweedie"
    links = (Log(),)
    observed_under_effects = True
    canonical_link = None
    support = "zero or more (above zero, if power is 2 or more)"
    estimates_dispersion = True
    with_distribution = "the family 'gamma', or if there are zeros irls.hurdle with that family"

    @property
    def fixed(self) -> dict[str, float]:
        return {"power": self.power}

    @property
    def is_convex(self) -> bool:
        return self.power <= 2

    def _loss(self, y: Floats, eta: Floats) -> Floats:
        """The integral of (t − y)/tᵖ from y to μ, in a form that keeps its digits at any p."""
        base, rise = y + (y == 0), 2 - self.power
        gap = eta - np.log(base)
        loss: Floats = base**rise * (_growth(rise, gap) - _growth(rise - 1, gap))
        return np.where(y == 0, np.exp(rise * eta) / rise, loss) if rise > 0 else loss

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        # The powers of μ come from η, as μ itself underflows long before they do.
        power = self.power
        down, up = np.exp((2 - power) * eta), y * np.exp((1 - power) * np.where(y == 0, 0, eta))
        curvature = down if expected else (2 - power) * down + (power - 1) * up
        return RowDerivatives(self._loss(y, eta), up - down, curvature)

    def variance(self, mean: Floats) -> Floats:
        return mean**self.power

    def constant(self, y: Floats, weights: Floats) -> Floats:
        return np.zeros_like(y)

    def allows(self, y: Floats) -> Mask:
        return y >= 0 if self.power < 2 else y > 0

    def side(self, y: Floats) -> Floats:
        return super().side(y) if self.power < 2 else np.zeros_like(y)


def _growth(rate: float, time: Floats) -> Floats:
    """The integral of exp(rate·s) from 0 to `time`."""
    return np.expm1(rate * time) / rate if rate else time
