"""The hurdle model (Cragg, 1971; Mullahy, 1986): a logit for y > 0, and a model of the rest."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.distributions.two_part.distribution import Part, TwoPart
from irls.distributions.two_part.likelihood import (
    COUNT_FALLS,
    FAR,
    ODDS_FALL,
    ODDS_RISE,
    Derivatives,
    TwoPartLikelihood,
    chained,
    logistic,
)
from irls.families.laws import AboveZero
from irls.families.two_part import Terms
from irls.matrix.by_part import Curvatures
from irls.sources.batch import Batch

_NO_RATE = -28.0  # below this η, a count of 1 has only rounding error for its derivatives


class _HurdleLikelihood(TwoPartLikelihood):
    zero_side = ODDS_FALL

    def _derivatives(self, y: Floats, eta: Floats, zeta: Floats, t: float) -> Derivatives:
        is_positive, (share, rest, tail) = y > 0, logistic(zeta)
        counts = is_positive & (eta > -FAR)
        if self.family.is_gamma:
            own = self.family.gamma_terms(eta * counts, t, y + ~is_positive)
        else:
            counts &= (y > 1) | (eta > _NO_RATE + min(t, 0))
            own = self._truncated(eta * counts, t, y)
        own = Terms(*(each * counts for each in own))
        loss = own.value + tail + np.maximum(np.where(is_positive, -zeta, zeta), 0)
        curvatures = Curvatures([own.eta_eta, None, share * rest, own.eta_t, None, own.t_t])
        return Derivatives(loss, [own.eta, np.where(is_positive, -rest, share), own.t], curvatures)

    def _truncated(self, eta: Floats, t: float, y: Floats) -> Terms:
        """With a = −log P(0), the loss is the count's own plus log(1 − exp(−a))."""
        zero, rest = self.family.count_terms(eta, t, y)
        positive = -np.expm1(-zero.value)
        own = chained(zero, 1 / positive, np.sqrt(1 - positive) / positive, rest)
        return own._replace(value=rest.value + zero.value + np.log(positive))

    def _odds_of_positive(self, eta: Floats, zeta: Floats, t: float) -> tuple[Any, list[Any]]:
        share, rest, _ = logistic(zeta)
        return share * rest, [0 * zeta, 1.0, 0.0]  # only scale × gradient² counts

    def first_guess(self, share: float) -> float:
        return math.log((1 - share) / share)

    def _may_fall(self, y: Floats) -> Mask:
        return np.asarray((y == 1) & (not self.family.is_gamma))

    def _odds_sides(self, y: Floats) -> tuple[Any, Any]:
        return y == 0, y > 0

    def _has_count(self, y: Floats) -> Mask:
        return y > 0

    def with_one_predictor(self, batch: Batch, parts: list[tuple[int, ...]]) -> Batch:
        """Each row for its zero part, and the positive ones again for their count or amount."""
        rows = np.append(np.arange(len(batch)), np.flatnonzero(batch.y))
        both, on_zeros = batch.keeping(rows), np.arange(len(rows)) < len(batch)
        other = np.zeros((4, len(rows)), bool)
        other[COUNT_FALLS], other[ODDS_RISE] = on_zeros, ~on_zeros
        assert both.random is not None
        pairs = zip(both.random.values, parts, strict=True)
        values = [z * np.equal.outer(own, on_zeros) for z, own in pairs]
        return replace(both.excluding(other), random=replace(both.random, values=values))

    def effects_on_zeros(self, batch: Batch) -> Mask:
        assert batch.excluded is not None
        return np.asarray(batch.excluded[COUNT_FALLS])


@dataclass(frozen=True)
class Hurdle(TwoPart):
    kind = "hurdle"
    title = "Hurdle model"
    bases = "negative_binomial", "poisson", "gamma"
    likelihood_class = _HurdleLikelihood
    odds_sign = 1

    def parts(self, response: str) -> tuple[Part, Part]:
        positive = Part("positive", f"rate of {response}, truncated at 0", "rate ratio")
        if self.family.is_gamma:
            positive = Part("positive", f"E({response} | {response} > 0)", "mean ratio")
        return positive, Part("any", f"P({response} > 0)", "odds ratio")

    def _count_law(self, eta: Floats, t: float) -> Any:
        if self.family.theta == 0:
            return scipy.stats.logser(logistic(eta)[0].clip(1e-300, 1 - 1e-16))
        rest = self.family.untruncated(eta, t)
        return rest if self.family.is_gamma else AboveZero(rest)

    def _count_factor(self, eta: Floats, t: float) -> Terms:
        if self.predicts_zero:
            return Terms(np.ones_like(eta))
        if self.family.is_gamma:
            return Terms(mean := np.exp(eta), mean, 0.0, mean)
        zero, _ = self.family.count_terms(eta, t)
        odds, positive = 1 / np.expm1(zero.value), -np.expm1(-zero.value)
        mean = np.exp(self.family.natural(eta, t)[0]) / positive
        log = chained(zero, odds, np.sqrt(1 - positive) / positive, Terms(0.0, -1.0))  # of 1/mean
        second = log.eta**2 - log.eta_eta, log.eta * log.t - log.eta_t
        return Terms(mean, -mean * log.eta, -mean * log.t, mean * second[0], mean * second[1])
