"""The family of a two-part model, and the loss of its count or amount in η and t = log θ."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.errors import IrlsError
from irls.families.counts import Poisson
from irls.families.saddle_point import by_count, digamma_rest, factorial_rest, trigamma_rest

_TINY_THETA = 1e-100  # stands for 0
_MOST_ETA = 300.0


class Terms(NamedTuple):
    """A function of η and t for each row, with its first and second derivatives."""

    value: Any
    eta: Any = 0.0
    t: Any = 0.0
    eta_eta: Any = 0.0
    eta_t: Any = 0.0
    t_t: Any = 0.0


@dataclass(frozen=True)
class TwoPartFamily(Poisson):
    """The `base` family of a `model`, which is "hurdle" or "zero_inflated".

    If it `is_joint`, t is the last coefficient. For the gamma family, that is −log(`dispersion`).
    At θ = 0, where a truncated count is the logarithmic series, η is log(rate/θ).
    """

    model: str
    base: str
    is_joint: bool
    theta: float = math.inf
    theta_se: float = field(default=math.nan, compare=False)
    dispersion: float = 1.0
    has_zeros: bool = True
    """False for a zero-inflated model that has turned out to have no structural zeros."""
    gain: float = 0.0
    """What the likeliest dispersion adds to the log-likelihood at Pearson's."""

    name = "two_part"
    quasi_name = fractions = None
    wider_families = ""

    @property
    def label(self) -> str:
        return f"{self.model.replace('_', '-')} {self.base}"

    @property
    def is_gamma(self) -> bool:
        return self.base == "gamma"

    @property
    def nuisance(self) -> dict[str, float]:
        if self.is_gamma:
            return {"dispersion": self.dispersion}
        return {"theta": self.theta, "theta_se": self.theta_se} if self.base != "poisson" else {}

    @property
    def extra_parameters(self) -> int:  # type: ignore[override]
        return int(self.base != "poisson" and not self.is_joint)

    @property
    def counts_events(self) -> bool:  # type: ignore[override]
        return not self.is_gamma

    @property
    def has_one_information(self) -> bool:
        return False

    @property
    def needs_its_variance(self) -> bool:
        return self.base == "poisson"

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        return self.gain - loss

    def is_certain(self, y: Floats) -> bool:
        return True

    def allows(self, y: Floats) -> Mask:
        return np.asarray((y >= 0) & (self.is_gamma or y == np.rint(y)))

    def check_response(self, name: str, y: Floats) -> None:
        if not (allowed := self.allows(y)).all():
            value, fix = y[~allowed][0], "Correct or drop those rows."
            if value > 0:
                fix = (
                    "For amounts use irls.hurdle(..., family='gamma'). For rates, model the counts "
                    "with offset(log(exposure))."
                )
            what = "zero or more" if value < 0 else f"a count for the {self.base} family"
            raise IrlsError(f"The response {name} must be {what}, but has {value:g}. {fix}")

    # A count's loss is that of a zero, and a rest which is 0 at y = 0.

    def natural(self, eta: Floats, t: float) -> tuple[Floats, float]:
        """The logarithm of the rate or mean, and θ or the gamma's shape."""
        eta = eta.clip(-_MOST_ETA, _MOST_ETA)
        if self.is_joint:
            return eta, math.exp(min(max(t, -100), 100))
        if self.theta == 0:
            return eta + math.log(_TINY_THETA), _TINY_THETA
        return eta, 1 / self.dispersion if self.is_gamma else self.theta

    def count_terms(self, eta: Floats, t: float, y: Floats | None = None) -> tuple[Terms, Terms]:
        """−log P(0), and −log(P(y)/P(0)) if y is given, for the count before any truncation."""
        eta, theta = self.natural(eta, t)
        rate = np.exp(eta)
        if theta == math.inf:
            zero = Terms(rate, rate, 0.0, rate)
            return zero, zero if y is None else Terms(by_count(_log_factorial, y) - y * eta, -y)
        q = theta / (rate + theta)
        log_ratio, p, slope = np.log1p(rate / theta), rate / (rate + theta), rate * q
        by_t, cross = theta * log_ratio - slope, slope * p
        zero = Terms(theta * log_ratio, slope, by_t, slope * q, cross, by_t - cross)
        if y is None:
            return zero, zero
        own, own_t, own_t_t = by_count(partial(_free_of_eta, theta), y)
        bend = y * p * q
        value = y * (log_ratio - eta) + own
        return zero, Terms(value, -y * q, own_t - y * p, bend, -bend, bend + own_t_t)

    def untruncated(self, eta: Floats, t: float) -> Any:
        """The count or amount in `scipy.stats`."""
        eta, theta = self.natural(eta, t)
        if self.is_gamma:
            return scipy.stats.gamma(theta, scale=np.exp(eta) / theta)
        if theta == math.inf:
            return scipy.stats.poisson(np.exp(eta))
        # The floor keeps a chance of y > 0 in a rounded probability, for a hurdle to divide by.
        return scipy.stats.nbinom(theta, 1 / (1 + np.maximum(np.exp(eta) / theta, 1e-15)))

    def gamma_terms(self, eta: Floats, t: float, y: Floats) -> Terms:
        """The negative logarithm of the density of a positive amount."""
        eta, shape = self.natural(eta, t)
        log_y, k = np.log(y), np.array([shape])
        gap = log_y - eta
        excess = shape * np.expm1(gap)
        by_shape = excess - shape * gap
        by_t = by_shape + shape * digamma_rest(k)
        value = by_shape + log_y + (factorial_rest(k) - np.log(k))
        t_t = by_t + shape**2 * trigamma_rest(k)
        return Terms(value, -excess, by_t, excess + shape, -excess, t_t)


def _log_factorial(y: Floats) -> Floats:
    return np.asarray(scipy.special.gammaln(y + 1))


def _free_of_eta(theta: float, y: Floats) -> Floats:
    """log(y!·θʸ·Γ(θ)/Γ(y + θ)) and its two derivatives in log θ, which do not cancel at large θ."""
    counts, log_ratio = np.append(y + theta, theta), np.log1p(y / theta)
    functions = factorial_rest, digamma_rest, trigamma_rest
    rise, slope, bend = (rest[:-1] - rest[-1] for rest in (each(counts) for each in functions))
    first = y - theta * (slope + log_ratio)
    value = _log_factorial(y) + y - rise - (y + theta - 1) * log_ratio
    return np.array([value, first, first - y**2 / (y + theta) - theta**2 * bend])
