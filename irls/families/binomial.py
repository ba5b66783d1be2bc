"""The binomial family: y is a proportion, most often 0 or 1."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.errors import IrlsError, listing
from irls.families.family import Family, RowDerivatives
from irls.families.laws import Law
from irls.families.links import Link
from irls.families.probability_links import (
    Cauchit,
    CLogLog,
    Logit,
    LogProbability,
    ProbabilityLink,
    Probit,
)
from irls.families.saddle_point import divergence, factorial_rest

SEVERAL_OUTCOMES = "Use irls.multinomial, or irls.ordinal if they have an order"
# The textbook's formulas are quicker. Up to this η they lose under four digits of a row's loss.
_MILD_ETA, _MANY_ROWS = 7, 1000


def logit_derivatives(eta: Floats, y: Floats) -> RowDerivatives:
    """Loss log(1 + e^η) − yη, score y − p and curvature p(1 − p).

    Many rows with no high η take the textbook's formulas. The others are exact in both tails.
    """
    if eta.size > _MANY_ROWS and eta.max() < _MILD_ETA:
        odds = np.exp(eta)
        loss, total = np.log1p(odds), odds + 1
        loss -= y * eta
        p = np.divide(odds, total, out=odds)
        return RowDerivatives(loss, y - p, np.divide(p, total, out=total))
    odds = np.exp(-np.abs(eta))  # of the less likely outcome, so at most 1
    residual = y - (0.5 + np.copysign(0.5, eta))  # y less the more likely outcome
    loss = np.log1p(odds)
    loss -= residual * eta
    total = odds + 1
    unlikely = np.divide(odds, total, out=odds)
    residual += np.copysign(unlikely, eta)
    return RowDerivatives(loss, residual, np.divide(unlikely, total, out=total))


@dataclass(frozen=True)
class Binomial(Family):
    """The loss is −y·log p − (1 − y)·log(1 − p), and V(p) = p(1 − p)."""

    link: ProbabilityLink

    name = "binomial"
    links: ClassVar[tuple[Link, ...]] = (Logit(), Probit(), CLogLog(), LogProbability(), Cauchit())
    support = "between 0 and 1"
    canonical_link = "logit"
    largest_mean = 1.0
    non_convex_links = ("cauchit",)
    quasi_name: ClassVar[str | None] = "quasibinomial"
    counts_events = True
    fractions: ClassVar[str | None] = "shares of known totals"
    wider_families = "'quasibinomial'"
    ratio_names: ClassVar = {"logit": "odds ratio", "log": "risk ratio", "cloglog": "hazard ratio"}

    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        if self.is_canonical:
            return logit_derivatives(eta, y)
        log_p, log_q, over_p, over_q = self.link.tails(eta)
        others = 1 - y
        pull_up, pull_down = y * over_p, others * over_q
        if expected:
            curvature = over_p * over_q
        else:
            log_slope = self.link.mu_eta_log_slope(eta)
            curvature = pull_up * (over_p - log_slope) + pull_down * (over_q + log_slope)
        loss = -(y * log_p + others * log_q)
        loss[loss > 1e150] = np.inf  # `tails` gives a huge finite log 0, so that 0 × log 0 is 0
        return RowDerivatives(loss, pull_up - pull_down, curvature)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        return scipy.stats.binom(sizes.astype(np.int64), self.link.linkinv(eta))

    def saturated_loss(self, y: Floats) -> Floats:
        return np.asarray(scipy.special.entr(y) + scipy.special.entr(1 - y))

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        log_p, log_q, _, _ = self.link.tails(eta)
        # The log link can give p > 1, where only the loss itself is defined.
        inside = divergence(y, log_p) + divergence(1 - y, log_q)
        return np.where((y * y != y) & (log_p <= 0), inside, self.derivatives(eta, y).loss)

    def constant(self, y: Floats, weights: Floats) -> Floats:
        """The binomial log-probability at p = y, where the `weights` are the numbers of trials."""
        events, others = y * weights, (1 - y) * weights
        return factorial_rest(weights) - factorial_rest(events) - factorial_rest(others)

    def allows(self, y: Floats) -> Mask:
        return (y >= 0) & (y <= 1)

    def _recoding_advice(self, name: str, y: Floats) -> str:
        values = [int(v) if v.is_integer() else v for v in np.unique(y).tolist()]
        if len(values) == 2:
            raise which_event_error(name, values)
        return (
            f"Its values are {listing(values)}. Recode it to 0 and 1, as in "
            f"I({name} == {values[-1]!r}), or pass trials= if it counts successes. Are they "
            f"categories? {SEVERAL_OUTCOMES}."
        )

    def is_certain(self, y: Floats) -> bool:
        return not np.count_nonzero(y * y != y)

    def typical_mean(self, y: Floats) -> Floats:
        return 0.1 + 0.8 * y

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
            "standard errors are not valid. For risk ratios use the family 'poisson' on a 0/1 "
            "response (modified Poisson regression). In place of trials=, give the events and the "
            "others a row each, with their counts as freq_weights=."
        )

    def side(self, y: Floats) -> Floats:
        reaches_one = not isinstance(self.link, LogProbability)
        return np.asarray(1.0 * ((y == 1) & reaches_one) - (y == 0))


class QuasiBinomial(Binomial):
    name = "quasibinomial"
    estimates_dispersion = True
    quasi_name = None
    with_distribution = "the family 'binomial', with + (1 | row) if the counts are overdispersed"


def which_event_error(name: str, values: list[Any]) -> IrlsError:
    """The refusal of a response with two values, neither of which is plainly the event."""
    first, second = values
    return IrlsError(
        f"The response {name} has the values {first!r} and {second!r}, and which is the event "
        f"cannot be guessed. Pass event={second!r} to model P({name} = {second}), "
        f"or event={first!r} to model P({name} = {first})."
    )
