"""Families and links: each row's loss, score and curvature as functions of η."""

from irls.errors import require_choice
from irls.families.binomial import Binomial, QuasiBinomial
from irls.families.continuous import Gamma, Gaussian, InverseGaussian
from irls.families.counts import NegativeBinomial, Poisson, QuasiPoisson
from irls.families.family import Family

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


def find_family(name: str, link: str | None) -> Family:
    """The family of this name, with this link or else R's default."""
    require_choice("family", name, FAMILIES)
    family = FAMILIES[name]
    if link is None:
        return family(family.links[0])
    links = {known.name: known for known in family.links}
    require_choice("link", link, links)
    return family(links[link])
