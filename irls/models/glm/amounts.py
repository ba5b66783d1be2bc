"""The generalised linear model: independent rows whose mean is μ = g⁻¹(η) for a link g."""

import math
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.errors import IrlsError
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.models.glm.dispersion import pearson_sum
from irls.models.glm.null import null_model
from irls.models.glm.rivals import rival_starts
from irls.models.model import FitStatistics, Mean, Model, NullModel
from irls.optimize.newton import NewtonResult
from irls.options import Options
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.sources.totals import Totals

_TITLES = {
    ("binomial", "logit"): "Logistic regression",
    ("binomial", "probit"): "Probit regression",
    ("poisson", "log"): "Poisson regression",
    ("negative_binomial", "log"): "Negative binomial regression",
    ("tweedie", "log"): "Tweedie regression",
    ("gaussian", "identity"): "Linear regression",
}


@dataclass(frozen=True)
class Glm(Model):
    """A GLM for amounts. The models of events and of counts build on it."""

    _counts_events = False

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

    def has_sampling_weights(self, data: Data, is_penalised: bool) -> bool:
        return False  # an estimated dispersion absorbs the scale of the weights

    def null_model(self, data: Data) -> NullModel:
        return null_model(self, data)

    def rival_starts(self, rows: Rows, found: NewtonResult, strengths: Floats) -> list[Floats]:
        return rival_starts(self.family, rows, found, strengths)

    def dispersion(self, rows: Rows, gamma: Floats, df: float) -> float:
        """Pearson's χ² over its degrees of freedom, or 1 where the family fixes the dispersion."""
        if not self.family.estimates_dispersion:
            return 1.0
        return rows.sum(partial(pearson_sum, self.family, gamma)) / df

    def mean(self, eta: Floats) -> Floats:
        return self.family.link.linkinv(eta)

    def mean_interval(self, eta: Floats, error: Floats, reach: float) -> Floats:
        link, margin = self.family.link, reach * error
        low = np.maximum(eta - margin, 1e-308) if link.positive else eta - margin
        mean, ends = link.linkinv(eta), (link.linkinv(low), link.linkinv(eta + margin))
        highest = np.where(low == 1e-308, np.inf, np.maximum(*ends))
        highest = np.minimum(highest, self.family.largest_mean)
        return np.array([mean, np.abs(link.mu_eta(eta, mean)) * error, np.minimum(*ends), highest])

    def average_bounds(self, mean: Floats, error: Floats, reach: float) -> Floats:
        link = self.family.link
        eta = link.linkfun(mean)
        return self.mean_interval(eta, error / np.abs(link.mu_eta(eta, mean)), reach)[2:]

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

    def log_likelihood(self, sums: FitStatistics, loss: float) -> float:
        deviance = sums.deviance(loss)
        return self.family.log_likelihood(loss, deviance, sums.nobs, sums.weight) + sums.constant

    def pseudo_r_squared(self, sums: FitStatistics) -> float:
        """McFadden's 1 − ℓ/ℓ₀, which needs a likelihood of probabilities and not of densities."""
        if self.family.estimates_dispersion:
            return math.nan
        certain = self._loss_of_certainty(sums)
        return 1 - (sums.loss - certain) / (sums.null_loss - certain)

    def _loss_of_certainty(self, sums: FitStatistics) -> float:
        """The loss at which the log-likelihood would be zero."""
        return sums.constant

    def dispersion_df(self, df_finite: float) -> float:
        return df_finite if self.family.estimates_dispersion else math.inf

    def least_cost(self, totals: Totals) -> float:
        """The cost is −ℓ, or half the deviance where the dispersion is estimated."""
        return totals.saturated_loss if self.family.estimates_dispersion else totals.constant

    def are_consistent(self, sums: FitStatistics) -> bool:
        if self.family.estimates_dispersion:
            return sums.scale > 0 or sums.deviance(sums.loss) < 1e-9 * sums.weight
        return sums.scale > 0 and sums.null_loss != self._loss_of_certainty(sums)

    @property
    def title(self) -> str:
        return _TITLES.get((self.family.name, self.family.link.name), "Generalised linear model")

    def quantity(self, spec: Spec, sums: FitStatistics) -> str:
        return f"E({spec.response.factor.code})"

    def ratio_name(self, spec: Spec, sums: FitStatistics) -> str | None:
        """The ratio of two means of 0s and 1s is a ratio of risks, whatever the family."""
        name, is_risk = self.family.ratio_name, sums.is_indicator and not spec.has_offset
        return "risk ratio" if is_risk and name in ("rate ratio", "mean ratio") else name

    def level_counts(self, spec: Spec, sums: FitStatistics, position: int) -> Floats:
        events, total = sums.tallies[position]
        name = self.ratio_name(spec, sums)
        if not (self._counts_events or name == "risk ratio"):
            events = events * np.nan
        elif name == "rate ratio" and spec.has_offset:
            total = total * np.nan if sums.exposures is None else sums.exposures[position]
        return np.array([events, total])

    def response_facts(self, spec: Spec, sums: FitStatistics) -> dict[str, str]:
        weighted = ", weighted" if spec.inputs.weights else ""
        return {"Mean": formatting.number(sums.response / sums.weight) + weighted}

    def parameter_facts(self, sums: FitStatistics) -> dict[str, tuple[float, str]]:
        return {"Dispersion": (sums.scale, "Pearson")} if self.family.estimates_dispersion else {}

    @property
    def weights_meaning(self) -> str:
        return "inverse variances" if self.family.estimates_dispersion else "amounts of data"

    @property
    def finite_alternatives(self) -> str:
        return "ridge="
