"""What the two-part distributions share: E(y) and P(y > 0) are products of one factor from each."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats
from irls.coefficients.limit import Limit
from irls.distributions.averaging import averaged
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution, WithLimits
from irls.distributions.glm import Glm
from irls.distributions.mean import Mean
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.distributions.two_part.likelihood import FAR, TwoPartLikelihood, logistic
from irls.errors import IrlsError
from irls.families.binomial import Binomial
from irls.families.counts import Poisson
from irls.families.laws import Law, WithZeros
from irls.families.links import Log
from irls.families.probability_links import Logit
from irls.families.two_part import Terms, TwoPartFamily
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.matrix.equations import Equations
from irls.options import Options

AT_LIMIT = {
    math.inf: (
        "The counts are not overdispersed, so θ is infinite and the negative binomial reduces to "
        "Poisson. This is the fit with the family 'poisson'."
    ),
    0.0: (
        "θ is 0, where the truncated negative binomial is the logarithmic series. The rate "
        "vanishes with θ, so the intercept shown is that of log(rate/θ). The slopes, means and "
        "likelihood are the exact limits."
    ),
}


class Part(NamedTuple):
    """A part's name, what it models in words, and what its exponentiated coefficients are."""

    name: str
    quantity: str
    ratio_name: str


@dataclass(frozen=True)
class TwoPart(Distribution):
    """Its predictions are E(y), or P(y = 0) if it `predicts_zero`."""

    family: TwoPartFamily
    columns: tuple[tuple[int, ...], ...] = ()
    predicts_zero: bool = False

    title: ClassVar[str]
    bases: ClassVar[tuple[str, ...]]
    likelihood_class: ClassVar[type[TwoPartLikelihood]]
    separation_advice: ClassVar[str] = ""
    odds_sign: ClassVar[int]
    """+1 if ζ is the log odds of reaching the count, and −1 if of not reaching it."""

    @abstractmethod
    def parts(self, response: str) -> tuple[Part, Part]: ...

    @abstractmethod
    def _count_factor(self, eta: Floats, t: float) -> Terms:
        """For a row that reaches the count: its mean, or if it `predicts_zero` its P(y > 0)."""

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        return Response(factor)

    def for_spec(self, spec: Spec) -> Self:
        columns = (spec.part(part.terms)[1] for part in spec.parts)
        return replace(self, columns=tuple(tuple(each.tolist()) for each in columns))

    @property
    def likelihood(self) -> TwoPartLikelihood:
        return self.likelihood_class(self.family, self.columns)

    def parameters(self, spec: Spec) -> Parameters:
        parts = [part.name for part in self.parts("")][: 1 + self.family.has_zeros]
        predictors, columns = self.likelihood.places
        pairs = zip(predictors.tolist(), columns.tolist(), strict=True)
        names = [f"{parts[k]}:{spec.column_names[j]}" if k < 2 else "log(theta)" for k, j in pairs]
        places = np.full((3, len(spec.column_names)), -1)
        places[predictors, columns] = np.arange(len(names))
        equations = Equations.of(places, 1.0, len(names))
        nuisance = range(len(names) - self.family.is_joint, len(names))
        return Parameters(
            spec, names, places[: len(parts)], parts, equations=equations, nuisance=nuisance
        )

    # Predicting

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        """Where one part makes a zero certain, the other need not be determined."""
        assert parameters.equations is not None
        for k in range(2):
            with_limits(eta[k], parameters.equations.one(k).on(design))
        eta[0, np.isnan(eta[0]) & np.isneginf(self.odds_sign * eta[1])] = -np.inf
        if self.odds_sign < 0:
            eta[1, np.isnan(eta[1]) & np.isneginf(eta[0])] = np.inf
        return eta

    def reaching(self, eta: Floats) -> Floats:
        """The log odds that a row reaches the count or amount."""
        if not self.family.has_zeros:
            return np.full(eta.shape[1:], np.inf)
        return np.asarray(self.odds_sign * eta[1])

    @staticmethod
    def log_theta(eta: Floats) -> float:
        """The third predictor, which is the same in every row that has one."""
        return float(np.fmax.reduce(eta[2], initial=-np.inf))

    def _of_count(self, eta: Floats) -> list[Mean]:
        own, at_limit = self._count_factor(eta[0], self.log_theta(eta)), np.isinf(eta[0])
        moves = ~at_limit
        gradient = np.array([own.eta * moves, 0 * moves, own.t * moves])
        second = np.array([own.eta_eta * moves, 0 * moves, own.eta_t * moves])
        value = np.where(np.isnan(eta[0]), np.nan, own.value)
        return [Mean(value, gradient, lambda rise: second * rise[0], np.all(gradient == 0, axis=0))]

    def _of_zeros(self, eta: Floats) -> list[Mean]:
        reaching, gradient = self.reaching(eta), np.zeros_like(eta)
        share, rest, _ = logistic(reaching)
        gradient[1] = self.odds_sign * share * rest
        second = gradient * self.odds_sign * (rest - share)
        return [Mean(share, gradient, lambda rise: second * rise[1], np.isinf(reaching))]

    def mean(self, eta: Floats) -> Floats:
        return self.means(eta)[0].value

    def means(self, eta: Floats) -> list[Mean]:
        return [self._product(*self._of_count(eta), *self._of_zeros(eta))]

    def averaged_means(self, eta: Floats, variances: Floats) -> Iterable[Mean]:
        """The two parts' random effects are independent, so each factor is averaged alone."""
        (count,) = averaged(self._of_count, eta, variances[0], "log", 0)
        (zeros,) = averaged(self._of_zeros, eta, variances[1], "logit", 1)
        return [self._product(count, zeros)]

    def _product(self, u: Mean, w: Mean) -> Mean:
        sign, is_zero = -1 if self.predicts_zero else 1, (u.value == 0) | (w.value == 0)
        value = self.predicts_zero + sign * np.where(is_zero, 0, u.value * w.value)
        gradient = sign * (u.gradient * w.value + u.value * w.gradient)
        at_limit = (u.at_limit & w.at_limit) | is_zero
        mean = Mean(value, gradient, partial(_product_hessian, sign, u, w), at_limit)
        if not (u.by_variance and w.by_variance):
            return mean
        ((u_v,), (u_eta_v,), ((u_v_v,),)), ((w_v,), (w_eta_v,), ((w_v_v,),)) = (
            u.by_variance,
            w.by_variance,
        )
        first = [u_v * w.value, u.value * w_v]
        second = [u_eta_v * w.value + u_v * w.gradient, u.gradient * w_v + u.value * w_eta_v]
        third = [[u_v_v * w.value, u_v * w_v], [u_v * w_v, u.value * w_v_v]]
        return mean._replace(
            by_variance=(sign * np.array(first), sign * np.array(second), sign * np.array(third))
        )

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        rest = self._count_law(eta[0], self.log_theta(eta))
        return WithZeros(rest, logistic(self.reaching(eta))[0])

    def partly_averaged(self, eta: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Every probability is linear in that of reaching the count, so its mean will do."""
        if variance.ndim == 1 or not variance[1].any():
            return eta, variance
        (share,) = averaged(self._of_zeros, eta, variance[1], "logit", 1)
        zeta = self.odds_sign * scipy.special.logit(share.value)
        return np.array([eta[0], zeta, eta[2]]), variance * [[1], [0], [0]]

    def _count_law(self, eta: Floats, t: float) -> Any:
        return self.family.untruncated(eta, t)

    def losses(self, y: Floats, eta: Floats) -> Floats:
        """Each row's negative log-likelihood."""
        first, zeta = eta[0].clip(-1e3, 1e3), (self.odds_sign * self.reaching(eta)).clip(-FAR, FAR)
        return self.likelihood.derivatives(y, first, zeta, self.log_theta(eta)).loss

    def eta_of(self, mean: Floats) -> Floats:
        raise IrlsError(
            "A two-part model is scored only on levels and groups that it knows. For the others, "
            "compare predict() or predict_distribution() with the response."
        )

    def bounds(self, mean: Floats, error: Floats, critical: Any) -> Floats:
        family = Binomial(Logit()) if self.predicts_zero else Poisson(Log())
        return Glm(family).bounds(mean, error, critical)

    # Words

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        family, name, facts = self.family, spec.response.factor.code, {}
        parts = self.parts(name)
        if family.is_gamma:
            facts["Dispersion"] = family.dispersion, "" if family.is_joint else "Pearson"
        elif family.nuisance:
            error = f"std err {formatting.number(family.theta_se)}"
            facts["Theta"] = family.theta, error if math.isfinite(family.theta_se) else ""
        whole = Part("", f"P({name} = 0)" if self.predicts_zero else f"E({name})", "ratio")
        own = whole if predictor is None else parts[predictor]
        weighted = ", weighted" if spec.inputs.weights else ""
        return Description(
            title=self.title,
            family=family.label,
            quantity=own.quantity,
            ratio_name=own.ratio_name,
            response_facts={"Mean": formatting.number(sums.response / sums.weight) + weighted},
            weights_meaning="numbers of rows",
            parameter_facts=facts if not predictor else {},
            link=("log", "logit")[predictor or 0],
            notes=self.limit_notes(),
            finite_alternatives="fewer terms in that part",
            separation="one part predicts some rows with certainty",
            separation_advice=self.separation_advice,
            undetermined_advice="Drop the aliased terms, or merge sparse levels.",
            overdispersion=(
                "The positive counts are overdispersed: Pearson's dispersion is {dispersion:.3g} "
                "where the poisson family assumes 1. The errors are too small, and the estimates "
                "biased. Use the family 'negative_binomial'."
            ),
        )

    def limit_notes(self) -> list[str]:
        """What the fit has turned out to be, if that is a simpler model."""
        family = self.family
        is_at_limit = family.base == "negative_binomial" and not family.is_joint
        return [AT_LIMIT[family.theta]] if is_at_limit else []

    def level_counts(self, spec: Spec, sums: FitStatistics, term: int, predictor: int) -> Floats:
        """A level's zeros are not tallied, so only its rows are given."""
        total = sums.tallies[term][1]
        return np.array([total * np.nan, total])


def _product_hessian(sign: int, u: Mean, w: Mean, rise: Floats) -> Floats:
    own = w.value * u.hessian_times(rise) + u.value * w.hessian_times(rise)
    cross = u.gradient * (w.gradient[1] * rise[1]) + w.gradient * (u.gradient[0] * rise[0])
    return np.asarray(sign * (own + cross))
