"""Cox and Reid's (1987) adjustment of the negative binomial's θ for fixed effects.

Each effect takes up some of its rows' variance, so maximum likelihood makes θ far too large in a
short panel. The adjustment adds −½ log det D′WD to the log-likelihood, as REML does in a linear
model. The determinant is taken from the diagonal, which is exact for one factor.
"""

import numpy as np
import scipy

from irls.arrays import Floats
from irls.matrix.connections import count_effects, levels_in_use
from irls.matrix.dummies import Dummies
from irls.sources.rows import Rows


class CoxReid:
    """The adjustment as a function of log θ and the coefficients, where W = μθ/(μ + θ)."""

    def __init__(self, rows: Rows, effects: Dummies) -> None:
        self.batch, self.effects = rows.whole("A fit with fixed effects"), effects
        self.per_level = count_effects(effects) / sum(levels_in_use(effects))

    def value(self, log_theta: float, gamma: Floats) -> float:
        sizes = self.effects.tdot(self._weights(log_theta, gamma)[0])
        return float(-self.per_level / 2 * np.log(sizes[sizes > 0]).sum())

    def score(self, log_theta: float, gamma: Floats) -> float:
        """The derivative in log θ, with μ held fixed: −½ Σ h·μ/(μ + θ), for the leverages h."""
        weights, mean = self._weights(log_theta, gamma)
        shares = scipy.special.expit(np.log(mean) - log_theta)
        return -self._sum_of_means(weights, shares) / 2

    def excess(self, gamma: Floats) -> float:
        """Σ h·μ: the squares that the effects take out of the residuals of the Poisson fit."""
        return self._sum_of_means(*self._weights(np.inf, gamma))

    def _weights(self, log_theta: float, gamma: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(self.batch.eta(gamma))
        return self.batch.weighted(mean / (1 + mean * np.exp(-log_theta))), mean

    def _sum_of_means(self, weights: Floats, values: Floats) -> float:
        sizes, sums = self.effects.tdot(weights), self.effects.tdot(weights * values)
        return float(self.per_level * (sums[sizes > 0] / sizes[sizes > 0]).sum())
