"""Families and links: each row's loss, score and curvature as functions of η."""

from typing import Literal, TypeAlias

from irls.errors import require_choice
from irls.families.binomial import Binomial, QuasiBinomial
from irls.families.continuous import Gamma, Gaussian, InverseGaussian
from irls.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from irls.families.family import Family

FamilyName: TypeAlias = Literal[
    "binomial",
    "quasibinomial",
    "poisson",
    "quasipoisson",
    "negative_binomial",
    "gaussian",
    "gamma",
    "inverse_gaussian",
]
LinkName: TypeAlias = Literal[
    "logit", "probit", "cloglog", "cauchit", "log", "identity", "inverse", "inverse_squared"
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Binomial,
        QuasiBinomial,
        Poisson,
        QuasiPoisson,
        NegativeBinomial,
        Gaussian,
        Gamma,
        InverseGaussian,
    )
}
_WITH_LINKS = {
    name: {link.name: family(link) for link in family.links} for name, family in FAMILIES.items()
}


def find_family(name: str, link: str | None) -> Family:
    """The family of this name, with this link or else R's default."""
    require_choice("family", name, FAMILIES)
    choices = _WITH_LINKS[name]
    link = FAMILIES[name].links[0].name if link is None else link
    require_choice("link", link, choices)
    return choices[link]
