"""The zero-inflated model (Lambert, 1992): a structural zero with probability π, or a count."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from irls.arrays import Floats, Mask
from irls.distributions.two_part.distribution import Part, TwoPart
from irls.distributions.two_part.likelihood import (
    ODDS_RISE,
    Derivatives,
    TwoPartLikelihood,
    chained,
    logistic,
)
from irls.families.two_part import Terms
from irls.matrix.by_part import Curvatures

NO_INFLATION = (
    "The count explains all the zeros, so the probability of a structural zero is estimated as 0, "
    "and the zero part is left out. This is the fit of irls.glm with the same family."
)


class _ZeroInflatedLikelihood(TwoPartLikelihood):
    zero_side = ODDS_RISE
    is_log_concave = False

    def _derivatives(self, y: Floats, eta: Floats, zeta: Floats, t: float) -> Derivatives:
        """With a = −log P(0) for the count, a zero is structural at the log odds ζ + a."""
        (zero, rest), is_zero = self.family.count_terms(eta, t, y), y == 0
        share, others, tail = logistic(zeta)
        structural, sampled, own_tail = logistic(np.where(is_zero, zeta + zero.value, -np.inf))
        lowest = np.where(is_zero, np.minimum(zero.value, -zeta), zero.value)
        loss = (np.maximum(zeta, 0) + lowest) + (tail - own_tail) + rest.value
        doubt = structural * sampled
        own = chained(zero, sampled, np.sqrt(doubt), rest)
        by_zeta = np.where(is_zero, structural * others * np.expm1(-zero.value), share)
        second = by_zeta * (others - structural)
        entries = [own.eta_eta, -doubt * zero.eta, second, own.eta_t, -doubt * zero.t, own.t_t]
        return Derivatives(loss, [own.eta, by_zeta, own.t], Curvatures(entries))

    def _odds_of_positive(self, eta: Floats, zeta: Floats, t: float) -> tuple[Any, list[Any]]:
        (zero, _), (share, others, _) = self.family.count_terms(eta, t), logistic(zeta)
        chance, ratio = share + others * np.exp(-zero.value), 1 / np.expm1(zero.value)
        odds = -others * np.expm1(-zero.value) / np.maximum(chance, 1e-300)
        return odds, [ratio * zero.eta, -share, ratio * zero.t]

    def first_guess(self, share: float) -> float:
        return math.log(share / (2 - share))  # half of the zeros

    def _may_fall(self, y: Floats) -> Mask:
        return np.asarray(y == 0)

    def _odds_sides(self, y: Floats) -> tuple[Any, Any]:
        return True, y == 0


@dataclass(frozen=True)
class ZeroInflated(TwoPart):
    kind = "zero_inflated"
    title = "Zero-inflated model"
    bases = "negative_binomial", "poisson"
    likelihood_class = _ZeroInflatedLikelihood
    separation_advice = (
        " This is common where there is little or no inflation. Try zeros='1', and compare the bic "
        "with that of irls.glm."
    )
    odds_sign = -1

    def parts(self, response: str) -> tuple[Part, Part]:
        count = Part("count", f"E({response} | no structural zero)", "rate ratio")
        return count, Part("zero", "P(structural zero)", "odds ratio")

    def _count_factor(self, eta: Floats, t: float) -> Terms:
        if not self.predicts_zero:
            return Terms(mean := np.exp(eta), mean, 0.0, mean)
        zero, _ = self.family.count_terms(eta, t)
        chance = np.exp(-zero.value)
        return chained(zero, chance, np.sqrt(chance), Terms(-np.expm1(-zero.value)))

    def limit_notes(self) -> list[str]:
        return [NO_INFLATION] * (not self.family.has_zeros) + super().limit_notes()
