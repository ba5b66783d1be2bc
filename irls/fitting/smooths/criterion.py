"""The restricted likelihood of the smoothing parameters, in a fit's working linear mixed model.

A curve's bends b are random effects with the variance φσ², so their penalty is λ = 1/σ². With the
other coefficients at their best, the loss in b is about a constant − r′b + ½b′Qb.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls.arrays import Floats, Ints
from irls.matrix.cholesky import factorize
from irls.optimize.control import Control
from irls.optimize.modified import Downhill
from irls.optimize.newton import minimize
from irls.optimize.objective import Point

_STRAIGHT = 3e-4  # a σ that stands for 0, as the bends then have its square in degrees of freedom
_CLEARLY = 0.5  # the gain in the restricted log-likelihood for which a curve is made straight
_CONTROL = Control(max_iter=200, tolerance=1e-9, noise=1e-8)


@dataclass
class Criterion:
    """An `Objective` in one t for each curve, whose σ is sinh(t) in the curve's own unit.

    So a straight line is an ordinary minimum at t = 0, and far from it t is like log σ.
    """

    precision: Floats
    """Q."""
    pull: Floats
    """r."""
    fitted: Floats
    """The fit's own b."""
    curves: Ints
    """The curve of each bend."""
    drift: Floats
    """The gradient in b of half the log-determinant of the Hessian, as the weights change."""
    straight_loss: float
    """Half the deviance at b = 0."""
    df_dispersion: float
    """Infinite if φ is 1. Otherwise φ is the penalised deviance over this."""

    @cached_property
    def _members(self) -> Floats:
        return np.asarray(np.unique(self.curves)[:, None] == self.curves, np.float64)

    @cached_property
    def _units(self) -> Floats:
        return np.asarray((self._members @ self.precision.diagonal()).clip(min=1e-300) ** -0.5)

    def sds(self, t: Floats) -> Floats:
        return np.asarray(self._units * np.hypot(np.sinh(t), _STRAIGHT))

    def locate(self, sds: Floats) -> Floats:
        return np.asarray(np.arcsinh(np.sqrt(((sds / self._units) ** 2 - _STRAIGHT**2).clip(0))))

    def bends(self, t: Floats) -> Floats:
        """The likeliest b."""
        sd = self.sds(t) @ self._members
        system = self.precision * np.outer(sd, sd) + np.eye(len(sd))
        return np.asarray(sd * np.linalg.solve(system, sd * self.pull))

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        """With D = diag(σ) and M = I + DQD, the bends are Du for u = M⁻¹Dr."""
        members, failure = self._members, Point(beta, math.inf, 0 * beta, None, (0, 0))
        sd = self.sds(beta) @ members
        cholesky = factorize(self.precision * np.outer(sd, sd) + np.eye(len(sd)))
        if cholesky is None:
            return failure
        inverse, u = cholesky.inverse(), cholesky.solve(sd * self.pull)
        loss, scale = -float(u @ (sd * self.pull)) / 2, 1.0
        if self.df_dispersion < math.inf:
            # An exact fit would leave only rounding error.
            left = max(self.straight_loss + loss, 0) + 1e-12 * self.straight_loss + 1e-300
            loss, scale = self.df_dispersion / 2 * math.log(left), 2 * left / self.df_dispersion
        # The drift holds only near the fit, so it levels off.
        rise = math.tanh(float(self.drift @ (sd * u - self.fitted)))
        loss += cholesky.log_determinant() / 2 + rise
        # The derivatives in log σ, and then in t.
        hat, drift = (
            np.eye(len(sd)) - inverse,
            2 * (1 - rise**2) * u * (inverse @ (sd * self.drift)),
        )
        gradient = members @ (hat.diagonal() - u**2 / scale + drift)
        hessian = members @ (4 * np.outer(u, u) / scale * hat - 2 * hat**2) @ members.T
        squares = np.sinh(beta) ** 2 + _STRAIGHT**2
        slope = np.sinh(2 * beta) / 2 / squares
        hessian = hessian * np.outer(slope, slope) + np.diag(gradient * np.cosh(2 * beta) / squares)
        return Point(beta, loss, gradient * slope, hessian, (0, 0))

    def information(self, beta: Floats) -> None:
        return None

    def best(self, near: Floats | None) -> Point:
        """The minimum `near` some t. A curve that has none, or is straight there, starts half bent.

        A straight line may be a second minimum. It is taken only if it is clearly the lower, as the
        working model is not exact so far away.
        """
        start = self._half_bent()
        if near is not None:
            start = np.where(near > 0.01, near, start)
        point = minimize(Downhill(self, 0), start, _CONTROL).point
        for k in range(len(start)):
            straight = self.straightened(point.beta, k)
            point = straight if straight.loss < point.loss - _CLEARLY else point
        return point._replace(beta=np.abs(point.beta))

    def straightened(self, t: Floats, curve: int) -> Point:
        return self.at(t * (np.arange(len(t)) != curve), with_hessian=False)

    def _half_bent(self) -> Floats:
        """The t at which half of each curve's directions are shrunk by less than half."""
        blocks = (self.precision[own][:, own] for own in self._members > 0)
        middles = np.array([np.median(np.abs(np.linalg.eigvalsh(block))) for block in blocks])
        return np.asarray(np.arcsinh(((middles + 1e-300) ** -0.5 / self._units).clip(max=1e7)))
