"""The generalised linear model: independent rows whose mean is μ = g⁻¹(η) for a link g."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.coefficients.limit import Limit
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution
from irls.distributions.likelihood import Likelihood
from irls.distributions.mean import Mean
from irls.distributions.null import GlmLikelihood
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.options import Options

_TITLES = {
    ("binomial", "logit"): "Logistic regression",
    ("binomial", "probit"): "Probit regression",
    ("poisson", "log"): "Poisson regression",
    ("negative_binomial", "log"): "Negative binomial regression",
    ("tweedie", "log"): "Tweedie regression",
    ("gaussian", "identity"): "Linear regression",
}


@dataclass(frozen=True)
class Glm(Distribution):
    """The GLM of any `Family`. Those whose response can be an event are in `events.py`."""

    kind = "glm"

    def check_options(self, options: Options) -> None:
        for option, value in (("event", options.event), ("trials", options.trials)):
            if value is not None:
                name = self.family.name
                models = "binomial and Poisson" if option == "event" else "binomial"
                raise IrlsError(f"{option}= is for {models} models, not {name}. Drop it.")

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        return Response(factor)

    @property
    def likelihood(self) -> Likelihood:
        return GlmLikelihood(self.family)

    def mean(self, eta: Floats) -> Floats:
        return self.family.link.linkinv(eta)

    def bounds(self, mean: Floats, error: Floats, critical: Any) -> Floats:
        link = self.family.link
        eta = link.linkfun(mean)
        return mean_interval(self.family, eta, error / np.abs(link.mu_eta(eta, mean)), critical)[2:]

    def means(self, eta: Floats) -> list[Mean]:
        link, at_limit = self.family.link, np.isinf(eta)
        mean = link.linkinv(eta)
        slope = link.mu_eta(eta, mean)
        if at_limit.any():  # not in place, as the log link's slope is the mean itself
            slope = np.where(at_limit, 0, slope)

        @cache
        def second() -> Floats:
            return np.where(at_limit, 0, slope * link.mu_eta_log_slope(eta))

        return [Mean(mean, slope, lambda rise: second() * rise, at_limit)]

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        family, facts, notes = self.family, {}, []
        if family.estimates_dispersion:
            facts["Dispersion"] = sums.scale, "Pearson"
        if theta := family.nuisance.get("theta"):
            remark = "fixed" if family.fixed else ""
            if math.isfinite(error := family.nuisance["theta_se"]):
                remark = f"std err {formatting.number(error)}"
            facts["Theta"] = theta, remark
        if theta == math.inf:
            notes.append(
                "The data show no overdispersion: theta is infinite, and the fit reduces to "
                "Poisson."
            )
        shortfall = "about {root:.2g} times too small"
        advice = f"Use the family {family.wider_families}. In a panel, pass cluster=."
        advice += family.zeros_advice
        if family.is_truncated:
            shortfall = "too small and the estimates biased, since the counts are truncated"
            advice = "Robust or clustered errors do not mend that."
            notes.append(
                "The coefficients and ratios are those of the rate before truncation, which counts "
                "the unseen zeros. Predictions and margins are means of the positive counts."
            )
        weights = "inverse variances" if family.estimates_dispersion else "amounts of data"
        return Description(
            title=_TITLES.get((family.name, family.link.name), "Generalised linear model"),
            family=family.label,
            quantity=self._quantity(spec, sums),
            ratio_name=self._ratio_name(spec, sums),
            response_facts=self._response_facts(spec, sums),
            weights_meaning=weights,
            parameter_facts=facts,
            notes=notes,
            overdispersion=(
                "The counts are overdispersed: Pearson's dispersion is {dispersion:.3g} where the "
                f"{family.name} family assumes 1, so the errors are {shortfall}. {advice}"
            ),
        )

    def _quantity(self, spec: Spec, sums: FitStatistics) -> str:
        return f"E({spec.response.factor.code})"

    def _ratio_name(self, spec: Spec, sums: FitStatistics) -> str | None:
        """The ratio of two means of 0s and 1s is a ratio of risks, whatever the family."""
        name, is_risk = self.family.ratio_name, sums.is_indicator and not spec.has_offset
        return "risk ratio" if is_risk and name in ("rate ratio", "mean ratio") else name

    def level_counts(self, spec: Spec, sums: FitStatistics, term: int, predictor: int) -> Floats:
        events, total = sums.tallies[term]
        name = self._ratio_name(spec, sums)
        if not (self.family.counts_events or name == "risk ratio"):
            events = events * np.nan
        elif name == "rate ratio" and spec.has_offset:
            total = total * np.nan if sums.exposures is None else sums.exposures[term]
        return np.array([events, total])

    def _response_facts(self, spec: Spec, sums: FitStatistics) -> dict[str, str]:
        weighted = ", weighted" if spec.inputs.weights else ""
        return {"Mean": formatting.number(sums.response / sums.weight) + weighted}


def mean_interval(family: Family, eta: Floats, error: Floats, critical: Any) -> Floats:
    """μ, its error and its bounds, of shape (4, rows), for η ± `critical`·`error`."""
    link, margin = family.link, critical * error
    low = np.maximum(eta - margin, 1e-308) if link.positive else eta - margin
    mean, ends = link.linkinv(eta), (link.linkinv(low), link.linkinv(eta + margin))
    highest = np.where(low == 1e-308, np.inf, np.maximum(*ends))
    highest = np.minimum(highest, family.largest_mean)
    return np.array([mean, np.abs(link.mu_eta(eta, mean)) * error, np.minimum(*ends), highest])
