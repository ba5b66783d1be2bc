"""A random intercept: each group's own, drawn from a normal distribution."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import ClassVar, Self

import numpy as np
import scipy

from irls.arrays import Floats, chunks
from irls.blocks.block import Block, GroupEffects, Need
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution, Mean
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


@dataclass(frozen=True)
class RandomIntercept(Block):
    """The intercepts have the standard deviation `sd`, and were integrated out at `n_nodes`.

    `is_chosen` says that the user chose that count, which may then be too few to be exact.
    """

    n_nodes: int = 0
    is_chosen: bool = False
    sd: float = 0.0
    effects: GroupEffects | None = None

    kind = "random_intercept"
    has_effects = True
    refusals: ClassVar[dict[Need, str]] = {
        "penalty": "A random intercept takes no penalty. Drop firth= and ridge=.",
        "sampling weights": (
            "With a random intercept, a weight must be an amount of data: sampling weights would "
            "change the estimate of the groups' spread. Pass counts of rows as freq_weights=. For "
            "sampling weights, drop (1 | group) and pass it as cluster=.{totals}"
        ),
        "influence": (
            "A row's influence runs through its group's effect too, which is not worked out. "
            "Use the residuals, or refit without a doubtful row or group."
        ),
        "refits": (
            "validate() does not refit a random intercept. Use score() on held-out rows, or "
            "validate the model without it, with its groups as group=."
        ),
    }

    @classmethod
    def of(cls, family: Family, n_nodes: int | None) -> "RandomIntercept":
        """The block for this family. Without `n_nodes`, the fit chooses them."""
        is_binomial = family.name == "binomial" and family.link.name in _LATENT_VARIANCES
        if not (is_binomial or family.name == "poisson"):
            raise IrlsError(
                "A random intercept is for irls.logit and irls.probit, and for irls.glm with the "
                "cloglog link or the family 'poisson'. For this model, drop (1 | group), and pass "
                "the group as cluster=."
            )
        return cls(int(n_nodes or 0), n_nodes is not None)

    def require_comparable(self, larger: Block) -> None:
        """Counts of nodes that the fits chose themselves are both enough, and so may differ."""
        assert isinstance(larger, RandomIntercept)
        if (self.is_chosen or larger.is_chosen) and self.n_nodes != larger.n_nodes:
            raise IrlsError(
                f"The fits use {self.n_nodes} and {larger.n_nodes} quadrature points, so their "
                "likelihoods differ by the error of that too. Give both the same quadrature=, or "
                "neither."
            )

    def parameters(self, own: Parameters) -> Parameters:
        return own.with_variances([f"sd({own.spec.inputs.group_name})"])

    @property
    def variances(self) -> dict[str, float]:
        return {"group_sd": self.sd}

    def with_variances(self, variances: Mapping[str, float]) -> Self:
        return replace(self, sd=variances["group_sd"])

    @property
    def random_effects(self) -> GroupEffects | None:
        return self.effects

    def without_random_effects(self) -> Self:
        return replace(self, effects=None)

    def means(self, distribution: Distribution, eta: Floats) -> list[Mean]:
        """E μ(η + σz), and its derivatives in η and in σ."""
        sums = np.empty((5, len(eta)))
        nodes, weights = _averaging_nodes(self.sd, distribution.family.link.name)
        for rows in chunks(len(eta), 2**16 // len(nodes) + 1):
            (at,) = distribution.means(eta[rows] + self.sd * nodes[:, None])
            second = at.hessian_times(1.0)
            sums[:3, rows] = weights @ at.value, weights @ at.gradient, weights @ second
            sums[3:, rows] = (weights * nodes) @ at.gradient, (weights * nodes) @ second
        mean, slope, second, by_sd, slope_by_sd = sums
        at_limit = np.isinf(eta)
        mean = np.where(at_limit, distribution.mean(eta), mean)  # the weights sum to 1 only nearly
        by_variances = by_sd[None], slope_by_sd[None]
        return [Mean(mean, slope, partial(np.multiply, second), at_limit, by_variances)]

    def icc(self, family: Family, sums: FitStatistics) -> float:
        """The groups' share of the variance, on the scale of the link (Nakagawa et al., 2017).

        A rate times its weight is a count, so `response` is the total count in any unit of time.
        """
        own = _LATENT_VARIANCES.get(family.link.name)
        own = math.log1p(sums.nobs / sums.response) if own is None else own
        return self.sd**2 / (self.sd**2 + own)

    @property
    def warnings(self) -> list[str]:
        if self.sd:
            return []
        return [
            "The groups differ no more than chance would make them: their standard deviation is "
            "estimated as 0, so this is the ordinary fit."
        ]

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        method = f"{self.n_nodes} quadrature points"
        if self.n_nodes == 1:
            method = "Laplace's approximation"
        icc = self.icc(family, sums), "on the scale of the link"
        return replace(
            words,
            title=f"{words.title} with a random intercept",
            parameter_facts={"Group SD": (self.sd, ""), "ICC": icc},
            finite_alternatives="a model without (1 | group) and with ridge=",
            undetermined_advice="Drop the aliased terms, or merge sparse levels.",
            overdispersion=(
                "The counts are overdispersed within groups: Pearson's dispersion is "
                f"{{dispersion:.3g}} where the {family.name} family assumes 1, so the errors of "
                "terms that vary within groups are too small. Pass the groups as cluster= too."
            ),
            grouping="groups",
            grouping_facts={
                "Groups": f"{spec.inputs.group_name}: {counts.groups:,} used; {method}"
            },
        )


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


@cache
def normal_nodes(count: int) -> tuple[Floats, Floats]:
    """Nodes and weights that average over a standard normal. Weightless nodes are left out."""
    nodes, weights = scipy.special.roots_hermitenorm(count)
    return nodes[weights > 1e-200], weights[weights > 1e-200] / weights.sum()
