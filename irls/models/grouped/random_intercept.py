"""A GLM whose groups have intercepts drawn from a normal distribution."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from irls.arrays import Floats, Ints, Mask, chunks
from irls.errors import IrlsError
from irls.formula.spec import Spec
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.matrix.explicit import Explicit, centre, join, row_kronecker
from irls.matrix.gram import Gram
from irls.models.glm.amounts import Glm
from irls.models.glm.binomial import BinomialGlm
from irls.models.glm.counts import PoissonGlm
from irls.models.grouped.nodes import group_weights
from irls.models.grouped.quadrature import Integral, normal_nodes
from irls.models.likelihood import Likelihood
from irls.models.model import FitStatistics, Mean, Model, WithLimits
from irls.models.parameters import Parameters
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}
_LOOSE, _TIGHT = 3e-3, 1e-7
_MOST_GAUSS_NODES = 21


@dataclass(frozen=True)
class _WithSpread:
    """X, for coefficients that end in σ, on which no row's η depends."""

    design: Design

    def dot(self, theta: Floats) -> Floats:
        return self.design.dot(theta[:-1])

    def take(self, rows: Ints) -> "_WithSpread":
        return _WithSpread(self.design.take(rows))

    def group_sums(self, groups: Cells, scores: Floats) -> tuple[Floats, Any]:
        dense, coded = self.design.group_sums(groups, scores[0])
        return np.column_stack([groups.sums(scores[1]), dense]), coded

    def group_order(self) -> Ints:
        return np.append(self.design.group_order() + 1, 0)


@dataclass(frozen=True)
class RandomIntercept(Glm):
    """The last coefficient is the intercepts' standard deviation σ.

    `is_chosen` says that the user chose the `n_nodes`, which may then be too few to be exact.
    `mean` is a row's given its group's intercept, and `means` averages over those of this `sd`.
    """

    n_nodes: int = 0
    is_chosen: bool = False
    sd: float = 0.0

    @property
    def plain(self) -> Glm:
        """The same model without the groups."""
        raise NotImplementedError

    def check_options(self, options: Options) -> None:
        super().check_options(options)
        if options.firth or options.ridge:
            raise IrlsError("A random intercept takes no penalty. Drop firth= and ridge=.")

    def parameters(self, spec: Spec) -> Parameters:
        size = len(spec.column_names)
        names, places = [*spec.column_names, f"sd({spec.inputs.group_name})"], np.arange(size)
        return Parameters(
            spec, names, places[None], equations=Equations.of(places, 1.0, size + 1), n_hidden=1
        )

    def check_weights(self, data: Data) -> None:
        with suppress(IrlsError):  # the weights' meaning is unclear
            if not (data.spec.inputs.weights and self.has_sampling_weights(data, False)):
                return
        raise IrlsError(
            "With a random intercept, a weight must be an amount of data: sampling weights would "
            "change the estimate of the groups' spread. Pass counts of rows as freq_weights=. For "
            "sampling weights, drop (1 | group) and pass it as cluster=."
            + " For the totals behind rounded shares or rates, pass cov_type='nonrobust'."
            * bool(data.totals.n_fractional)
        )

    # Fitting

    def integral(self, batch: Batch, theta: Floats, is_tight: bool = False) -> Integral:
        tolerance = _TIGHT if self.is_chosen or is_tight else _LOOSE
        is_even = self.n_nodes > _MOST_GAUSS_NODES and not self.is_chosen
        return Integral(self.family, batch, theta, self.n_nodes, tolerance, is_even)

    def for_spread(self, sd: float) -> Self:
        """This model with nodes enough for another σ. Wider intercepts need more."""
        if self.is_chosen or sd <= self.sd:
            return self
        per_sd = 20 if self.family.link.name in ("logit", "probit") else 30
        return replace(self, sd=sd, n_nodes=max(self.n_nodes, int(per_sd * sd) + 5))

    def require_same_quadrature(self, other: "RandomIntercept") -> None:
        """Counts of nodes that the fits chose themselves are both enough, and so may differ."""
        if (self.is_chosen or other.is_chosen) and self.n_nodes != other.n_nodes:
            raise IrlsError(
                f"The fits use {self.n_nodes} and {other.n_nodes} quadrature points, so their "
                "likelihoods differ by the error of that too. Give both the same quadrature=, or "
                "neither."
            )

    def likelihood(self, rows: Rows, scoring: bool = False) -> Likelihood:
        return Likelihood(rows, self.family, self._sums)

    def _sums(self, theta: Floats, complete: bool, with_hessian: bool, batch: Batch) -> Sums:
        integral = self.integral(batch, theta)
        by_row, by_sd = integral.scores()
        sums = integral.loss, np.append(batch.design.tdot(by_row), by_sd.sum()), [0.0]
        if not with_hessian:
            return Sums(sums)
        return Sums((*sums, Gram.of(integral.hessian(np.ones(len(by_sd)), complete))))

    def predictors(self, batch: Batch) -> Any:
        return _WithSpread(batch.design)

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> _WithSpread:
        return _WithSpread(batch.design)

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        """Of shape (2, rows): the scores of η, and that of σ in each group's first row."""
        integral, scores = self.integral(batch, gamma), np.zeros((2, len(batch)))
        scores[0], scores[1, integral.runs.starts] = integral.scores()
        return scores

    def informations(
        self, batch: Batch, gamma: Floats, factors: Iterable[Floats]
    ) -> Iterable[Gram]:
        integral = replace(self, n_nodes=max(self.n_nodes, 15)).integral(batch, gamma)
        return [Gram.of(integral.hessian(group_weights(integral.runs, f))) for f in factors]

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """That of the working linear mixed model at the groups' modes (Breslow and Clayton, 1993).

        A group's observed information will not do: it is often indefinite, and so is no share of
        the whole. Each row has one row of Z for the coefficients, and one for σ.
        """
        integral = self.integral(batch, gamma, is_tight=True)
        runs, weights, scales = integral.runs, integral.expected, integral.scales
        slopes = centre(batch.design.explicit(np.sqrt(weights)), weights, runs, 1 - scales)
        by_sd = np.zeros((len(batch), 2, 1))
        by_sd[runs.starts, 1, 0] = runs.sums(weights) * scales**2
        first = np.broadcast_to([[1.0], [0.0]], by_sd.shape)
        return join([row_kronecker(first, slopes), by_sd.reshape(-1, 1)], axis=1)

    def overdispersion(self, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
        """That of the rows about their own groups' means."""
        return self.plain.overdispersion(rows, gamma[:-1], sums)

    # Predicting

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        return with_limits(eta, parameters.on(design))

    def means(self, eta: Floats) -> list[Mean]:
        """E μ(η + σz), and its derivatives in η and in σ."""
        sums = np.empty((5, len(eta)))
        nodes, weights = _averaging_nodes(self.sd, self.family.link.name)
        for rows in chunks(len(eta), 2**16 // len(nodes) + 1):
            (at,) = self.plain.means(eta[rows] + self.sd * nodes[:, None])
            second = at.bend(1.0)
            sums[:3, rows] = weights @ at.value, weights @ at.gradient, weights @ second
            sums[3:, rows] = (weights * nodes) @ at.gradient, (weights * nodes) @ second
        mean, slope, second, by_sd, slope_by_sd = sums
        mean = np.where(np.isinf(eta), self.mean(eta), mean)  # the weights sum to 1 only nearly
        return [
            Mean(mean, slope, partial(np.multiply, second), np.isinf(eta), (by_sd, slope_by_sd))
        ]

    def icc(self, sums: FitStatistics) -> float:
        """The groups' share of the variance, on the scale of the link (Nakagawa et al., 2017).

        A rate times its weight is a count, so `response` is the total count in any unit of time.
        """
        own = _LATENT_VARIANCES.get(self.family.link.name)
        own = math.log1p(sums.nobs / sums.response) if own is None else own
        return self.sd**2 / (self.sd**2 + own)

    # Figures and words

    @property
    def nuisance(self) -> dict[str, float]:
        return {"group_sd": self.sd}

    def restored(self, nuisance: dict[str, float]) -> Self:
        return replace(self, sd=nuisance["group_sd"])

    @property
    def title(self) -> str:
        return f"{self.plain.title} with a random intercept"

    def parameter_facts(self, sums: FitStatistics) -> dict[str, tuple[float, str]]:
        return {"Group SD": (self.sd, ""), "ICC": (self.icc(sums), "on the scale of the link")}

    def overdispersion_note(self, dispersion: float) -> str:
        return (
            f"The counts are overdispersed within groups: Pearson's dispersion is {dispersion:.3g} "
            f"where the {self.family.name} family assumes 1, so the errors of terms that vary "
            "within groups are too small. Pass the groups as cluster= too."
        )

    @property
    def finite_alternatives(self) -> str:
        return "a model without (1 | group) and with ridge="

    def notes(self) -> list[str]:
        if self.sd:
            return []
        return [
            "The groups differ no more than chance would make them: their standard deviation is "
            "estimated as 0, so this is the ordinary fit."
        ]


def _averaging_nodes(sd: float, link: str) -> tuple[Floats, Floats]:
    """Nodes that give a mean over the intercepts to about ten digits.

    The wider the intercepts spread, the more a probability looks like a step to them, for which
    evenly spaced nodes do better than Gauss's (Trefethen and Weideman, 2014).
    """
    if link == "log" or sd < 0.5:
        return normal_nodes(int(21 + 2 * sd**2))
    spacing = min(0.7, (0.35 if link == "cloglog" else 0.7) / sd)
    half = np.arange(spacing, 7.5 + min(sd, 4), spacing)
    nodes = np.concatenate([-half[::-1], [0], half])
    return nodes, np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()


@dataclass(frozen=True)
class MixedBinomial(RandomIntercept, BinomialGlm):
    @property
    def plain(self) -> Glm:
        return BinomialGlm(self.family)


@dataclass(frozen=True)
class MixedPoisson(RandomIntercept, PoissonGlm):
    @property
    def plain(self) -> Glm:
        return PoissonGlm(self.family)


def with_random_intercept(model: Model, n_nodes: int | None) -> RandomIntercept:
    """This model with a random intercept. Without `n_nodes`, the fit chooses them."""
    family = model.family
    if (family.name, family.link.name) == ("poisson", "log"):
        return MixedPoisson(family, n_nodes or 0, n_nodes is not None)
    if family.name == "binomial" and family.link.name in _LATENT_VARIANCES:
        return MixedBinomial(family, n_nodes or 0, n_nodes is not None)
    raise IrlsError(
        "A random intercept is for irls.logit and irls.probit, and for irls.glm with the cloglog "
        "link or the family 'poisson'. For this model, drop (1 | group), and pass the group as "
        "cluster=."
    )
