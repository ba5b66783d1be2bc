"""The negative binomial's θ, as the root of its profile score, like `MASS::glm.nb`'s."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy

from irls.arrays import Floats
from irls.errors import ConvergenceError, warn
from irls.families.counts import NegativeBinomial
from irls.families.family import Family
from irls.matrix.cholesky import Factorization, factorize
from irls.matrix.connections import count_effects, levels_in_use
from irls.matrix.dummies import Dummies
from irls.optimize.control import Control
from irls.optimize.newton import minimize
from irls.optimize.objective import Objective, Point
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums
from irls.sources.totals import Totals

_LARGE_THETA = 1e3  # times the mean; beyond it, the moment estimate is a sure guide
_LARGEST_THETA = 1e7  # beyond it, the extra variance is lost in rounding
_SECANT_STEPS, _SECANT_ERROR = 6, 1e-8
_STEP = 0.01  # in log θ, for a derivative
_LAST_STEP = 1e8  # times the tolerance. θ hardly depends on β, so its refits can end early.
NOT_OVERDISPERSED = (
    "The counts are not overdispersed, so θ is infinite and the negative binomial reduces to "
    "Poisson. This is the Poisson fit; use the family 'poisson'."
)


def estimate_theta(
    family: Family,
    rows: Rows,
    totals: Totals,
    poisson: Point,
    loss: Callable[[Family], Objective],
    control: Control,
    effects: Dummies | None = None,
) -> tuple[Family, Floats] | None:
    """The family at its best θ, and the coefficients there. None if it has no θ to estimate.

    `poisson` is the fit at θ = ∞, and `loss` gives the objective at any other. Any fixed `effects`
    are those of these rows, which are then in memory.
    """
    if not isinstance(family, NegativeBinomial) or family.fixed:
        return None
    adjustment = None if effects is None else CoxReid(rows, effects)
    profile = Profile(family, rows, loss, control, adjustment)
    return profile.peak(poisson, totals.response / totals.weight)


class CoxReid:
    """Cox and Reid's (1987) adjustment for fixed effects, −½ log det D′WD with W = μθ/(μ + θ).

    Each effect takes up some of its rows' variance, so without it θ is far too large in a short
    panel. The determinant is taken from the diagonal, which is exact for one factor.
    """

    def __init__(self, rows: Rows, effects: Dummies) -> None:
        self.batch, self.effects = rows.in_one_batch("A fit with fixed effects"), effects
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


@dataclass
class Profile:
    """The likelihood as a function of log θ, with the coefficients refitted at each value."""

    family: NegativeBinomial
    rows: Rows
    loss: Callable[[Family], Objective]
    control: Control
    adjustment: CoxReid | None = None
    _fits: dict[float, Point] = field(default_factory=dict)
    _scores: dict[float, float] = field(default_factory=dict)
    _curvature: Factorization | None = None

    def peak(self, poisson: Point, mean: float) -> tuple[NegativeBinomial, Floats]:
        """The family at the maximum-likelihood θ, with its standard error, and the coefficients."""
        self._fits[math.inf], mean = poisson, max(1, mean)
        # The score for 1/θ at the Poisson fit is ½Σ[(y − μ)² − y], which gives a moment estimate.
        # A few large counts can rule it and hide a second peak, so the search also starts at θ = 1.
        excess, squares = self.rows.sum(partial(_overdispersion, poisson.beta))
        excess += self.adjustment.excess(poisson.beta) if self.adjustment else 0
        ceiling = math.log(_LARGE_THETA * mean)
        first = self._from_sample(poisson.beta, ceiling)
        peaks = [_climb(self._score, 0, ceiling) if first is None else first]
        moment = math.log(squares / excess) if excess > 0 else math.inf
        if excess <= 0:
            peaks.append(math.inf)
        elif abs(moment - peaks[0]) > 1:
            peaks.append(_climb(self._score, moment, math.log(_LARGEST_THETA * mean)))
        best = peaks[0] if len(peaks) == 1 else max(peaks, key=self._log_likelihood)
        family, gamma = replace(self._at(best), from_saturated=False), self._nearest(best).beta
        if best < math.inf:
            information = self.rows.sum(partial(_total, family.theta_curvature, gamma))
            if self.adjustment:  # the effects move with θ, so only refits show its curvature
                fall = self._score(best - _STEP) - self._score(best + _STEP)
                information = fall / (2 * _STEP * family.theta**2)
            return replace(family, theta_se=information**-0.5), gamma
        warn(NOT_OVERDISPERSED)
        return family, gamma

    def _at(self, log_theta: float) -> NegativeBinomial:
        return replace(self.family, theta=math.exp(log_theta))

    def _nearest(self, log_theta: float) -> Point:
        known = self._fits
        return known.get(log_theta) or known[min(known, key=lambda each: abs(each - log_theta))]

    def _refit(self, log_theta: float) -> Point:
        if log_theta in self._fits:
            return self._fits[log_theta]
        control = self.control
        if self._curvature is not None:
            last_step = _LAST_STEP * control.tolerance
            control = replace(control, loss_only=True, last_step=lambda _: last_step)
        else:
            control = replace(control, hessian_cost=0)
        loss, start = self.loss(self._at(log_theta)), self._nearest(log_theta).beta
        newton = minimize(loss, start, control, self._curvature)
        if not newton.converged:
            raise ConvergenceError(
                f"The fit did not converge at θ = {math.exp(log_theta):.3g}. Raise max_iter, or "
                "use the family 'quasipoisson'."
            )
        return self._fits.setdefault(log_theta, newton.point)

    def _score(self, log_theta: float) -> float:
        if log_theta not in self._scores:
            gamma = self._refit(log_theta).beta
            self._scores[log_theta] = self._partial_score(self.rows, gamma, log_theta)
        return self._scores[log_theta]

    def _partial_score(self, rows: Rows, gamma: Floats, log_theta: float) -> float:
        family = self._at(log_theta)
        score = family.theta * rows.sum(partial(_total, family.theta_score, gamma))
        return score + self.adjustment.score(log_theta, gamma) if self.adjustment else score

    def _log_likelihood(self, log_theta: float) -> float:
        point = self._refit(log_theta)
        value = self.rows.sum(partial(_constant, self._at(log_theta))) - point.loss
        return value + self.adjustment.value(log_theta, point.beta) if self.adjustment else value

    def _from_sample(self, gamma: Floats, ceiling: float) -> float | None:
        """On large data, a few secant steps from the peak of a sample. None if they lead far."""
        sample = self.rows.sample
        if sample is None or not sample.y.any():
            return None
        rough = partial(self._partial_score, self.rows.sample_or_all(), gamma)
        near = _climb(rough, 0, ceiling, 1e-2)
        if near == math.inf:
            return None
        share = len(sample) / self.rows.n_rows
        slope, last = (rough(near + 0.01) - rough(near - 0.01)) / (0.02 * share), math.inf
        if self.control.hessian_cost:
            self._curvature = factorize(self.loss(self._at(near)).information(gamma))
        for _ in range(_SECANT_STEPS):
            step = -self._score(near) / slope if slope < 0 else math.inf
            if not abs(step) < 0.5:
                break
            if abs(step) * min(last, 1) < _SECANT_ERROR:  # which is about that of the next value
                return near + step
            slope = (self._score(near + step) - self._score(near)) / step
            near, last = near + step, abs(step)
        self._curvature = None
        return None


def _climb(
    score: Callable[[float], float], near: float, ceiling: float, tolerance: float = 1e-10
) -> float:
    """The first peak uphill of log θ = `near`; infinite if there is none below the ceiling."""
    while near < ceiling:
        here = score(near)
        far = near + math.copysign(1, here)
        if here * score(far) <= 0:
            low, high = sorted([near, far])
            return float(scipy.optimize.brentq(score, low, high, xtol=tolerance))
        near = far
    return math.inf


def _constant(family: NegativeBinomial, batch: Batch) -> float:
    best = float(family.constant(batch.y, batch.row_weights).sum())
    return best if family.from_saturated else best + batch.total(family.saturated_loss(batch.y))


def _total(function: Callable[[Floats, Floats], Floats], gamma: Floats, batch: Batch) -> float:
    return batch.total(function(batch.y, batch.eta(gamma)))


def _overdispersion(gamma: Floats, batch: Batch) -> Sums:
    mean = np.exp(batch.eta(gamma))
    return Sums((batch.total((batch.y - mean) ** 2 - batch.y), batch.total(mean**2)))
