"""Families and links: each row's loss, score and curvature as functions of η."""

import math
from numbers import Real
from typing import Any, Literal, TypeAlias

from irls.errors import IrlsError, require_choice
from irls.families.binomial import Binomial, QuasiBinomial
from irls.families.continuous import Gamma, Gaussian, InverseGaussian
from irls.families.counts import FixedNegativeBinomial, NegativeBinomial, Poisson, QuasiPoisson
from irls.families.family import Family
from irls.families.truncated import TruncatedPoisson
from irls.families.tweedie import Tweedie

FamilyName: TypeAlias = Literal[
    "binomial",
    "quasibinomial",
    "poisson",
    "quasipoisson",
    "negative_binomial",
    "truncated_poisson",
    "gaussian",
    "gamma",
    "inverse_gaussian",
    "tweedie",
]
LinkName: TypeAlias = Literal[
    "logit",
    "probit",
    "cloglog",
    "cauchit",
    "log",
    "log_rate",
    "identity",
    "inverse",
    "inverse_squared",
]

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Binomial,
        QuasiBinomial,
        Poisson,
        QuasiPoisson,
        NegativeBinomial,
        TruncatedPoisson,
        Gaussian,
        Gamma,
        InverseGaussian,
        Tweedie,
    )
}
_WITH_LINKS = {
    name: {link.name: family(link) for link in family.links} for name, family in FAMILIES.items()
}


def find_family(name: str, link: str | None, power: Any = None, theta: Any = None) -> Family:
    """The family of this name, with this link or else R's default."""
    require_choice("family", name, FAMILIES)
    choices = _WITH_LINKS[name]
    link = FAMILIES[name].links[0].name if link is None else link
    require_choice("link", link, choices)
    for option, value, owner in (
        ("power", power, "tweedie"),
        ("theta", theta, "negative_binomial"),
    ):
        if value is not None and name != owner:
            raise IrlsError(f"{option}= is for the {owner} family, not {name}. Drop it.")
    if name == "tweedie":
        if not (_is_positive(power) and power >= 1):
            raise IrlsError(
                f"The tweedie family needs power=, a number of 1 or more, and has {power!r}. For "
                "amounts with exact zeros it lies between 1 and 2, as power=1.5 does."
            )
        return Tweedie(choices[link].link, float(power))
    if theta is None:
        return choices[link]
    if not _is_positive(theta):
        raise IrlsError(f"theta={theta!r} must be a finite number above zero.")
    return FixedNegativeBinomial(choices[link].link, float(theta))


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf
