"""The binomial family: y is a proportion, most often 0 or 1."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.errors import IrlsError
from irls.families.family import Family, Terms
from irls.families.probability_links import (
    Cauchit,
    CLogLog,
    Logit,
    LogProbability,
    ProbabilityLink,
    Probit,
)
from irls.families.saddle_point import divergence, factorial_rest

_HALF, _ONE = np.array(0.5), np.array(1.0)  # arrays, which NumPy need not convert


def logit_terms(eta: Floats, y: Floats) -> Terms:
    """Loss log(1 + e^η) − yη, score y − p and curvature p(1 − p), exact in both tails."""
    odds = np.exp(-np.abs(eta))  # of the less likely outcome, so at most 1
    surprise = y - (_HALF + np.copysign(_HALF, eta))  # y less the more likely outcome
    loss = np.log1p(odds)
    loss -= surprise * eta
    total = odds + _ONE
    unlikely = np.divide(odds, total, out=odds)
    surprise += np.copysign(unlikely, eta)
    return Terms(loss, surprise, np.divide(unlikely, total, out=total))


@dataclass(frozen=True)
class Binomial(Family):
    link: ProbabilityLink

    name = "binomial"
    links = (Logit(), Probit(), CLogLog(), LogProbability(), Cauchit())
    support = "between 0 and 1"
    models_events = True
    non_convex_links = ("cauchit",)
    quasi_name: ClassVar[str | None] = "quasibinomial"
    ratio_names: ClassVar = {"logit": "odds ratio", "log": "risk ratio", "cloglog": "hazard ratio"}

    def terms(self, eta: Floats, y: Floats, expected: bool = False) -> Terms:
        if self.is_canonical:
            return logit_terms(eta, y)
        log_p, log_q, over_p, over_q = self.link.tails(eta)
        others = 1 - y
        pull_up, pull_down = y * over_p, others * over_q
        if expected:
            curvature = over_p * over_q
        else:
            bend = self.link.bend(eta)
            curvature = pull_up * (over_p - bend) + pull_down * (over_q + bend)
        loss = -(y * log_p + others * log_q)
        loss[loss > 1e150] = np.inf  # tails stay finite, so that 0 × log 0 is 0
        return Terms(loss, pull_up - pull_down, curvature)

    def loss(self, y: Floats, mean: Floats, eta: Floats) -> Floats:
        return self.terms(eta, y).loss

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def variance_slope(self, mean: Floats) -> Floats:
        return 1 - 2 * mean

    def saturated_loss(self, y: Floats) -> Floats:
        return np.asarray(scipy.special.entr(y) + scipy.special.entr(1 - y))

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        log_p, log_q, _, _ = self.link.tails(eta)
        # Past the log link's wall at p = 1, only the loss itself is defined.
        inside = divergence(y, log_p) + divergence(1 - y, log_q)
        return np.where((y * y != y) & (log_p <= 0), inside, self.terms(eta, y).loss)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        """The weights are the numbers of trials."""
        events, others = y * weights, (1 - y) * weights
        return factorial_rest(weights) - factorial_rest(events) - factorial_rest(others)

    def allows(self, y: Floats) -> Mask:
        return (y >= 0) & (y <= 1)

    def allows_eta(self, eta: Floats) -> Mask:
        return eta < -1e-10 if isinstance(self.link, LogProbability) else ~np.isnan(eta)

    @property
    def takes_firth(self) -> bool:
        return self.is_canonical and not self.estimates_dispersion

    def domain_error(self, started: bool) -> IrlsError:
        if not (started and isinstance(self.link, LogProbability)):
            return super().domain_error(started)
        return IrlsError(
            "With the log link, the best fit puts some probabilities at 1, on the boundary, where "
            "standard errors are not valid. For risk ratios use the family 'poisson' with "
            "cov_type='HC0' (modified Poisson regression), on a 0/1 response or, in place of "
            "trials=, on the events with offset(log(trials))."
        )

    def side(self, y: Floats) -> Floats:
        reaches_one = not isinstance(self.link, LogProbability)
        return np.asarray(1.0 * ((y == 1) & reaches_one) - (y == 0))


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    estimates_dispersion = True
    quasi_name = None

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        return np.nan
