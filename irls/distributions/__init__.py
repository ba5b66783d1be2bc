"""The distributions of a response, and their registry."""

from collections.abc import Collection, Sequence

from irls.distributions.categorical import CategoricalDistribution
from irls.distributions.events import BinomialGlm, PoissonGlm
from irls.distributions.glm import Glm
from irls.distributions.multinomial import Multinomial
from irls.distributions.nonparallel import Nonparallel
from irls.distributions.ordinal import Ordinal
from irls.distributions.two_part.distribution import TwoPart
from irls.distributions.two_part.hurdle import Hurdle
from irls.distributions.two_part.zero_inflated import ZeroInflated
from irls.errors import IrlsError, require_choice
from irls.families import find_family
from irls.families.categorical import Categorical, Ordered, Unordered
from irls.families.links import Log
from irls.families.two_part import TwoPartFamily

_GLMS: dict[str, type[Glm]] = {
    "binomial": BinomialGlm,
    "quasibinomial": BinomialGlm,
    "poisson": PoissonGlm,
}
CATEGORICAL: dict[str, tuple[type[CategoricalDistribution], type[Categorical]]] = {
    "multinomial": (Multinomial, Unordered),
    "ordinal": (Ordinal, Ordered),
}
TWO_PART: dict[str, type[TwoPart]] = {"hurdle": Hurdle, "zero_inflated": ZeroInflated}


def find_glm(
    family: str, link: str | None, power: float | None = None, theta: float | None = None
) -> Glm:
    """The GLM of this family, with this link or else R's default."""
    found = find_family(family, link, power, theta)
    return _GLMS.get(family, Glm)(found)


def find_categorical(name: str, link: str) -> CategoricalDistribution:
    distribution, family = CATEGORICAL[name]
    links = {each.name: each for each in family.links}
    require_choice("link", link, links)
    return distribution(family(links[link]))  # type: ignore[arg-type]


def find_two_part(name: str, family: str) -> TwoPart:
    require_choice("family", family, TWO_PART[name].bases)
    return TWO_PART[name](TwoPartFamily(Log(), name, family, is_joint=family != "poisson"))


def find_ordinal(link: str, nonparallel: str | Sequence[str] | None) -> CategoricalDistribution:
    """The ordinal model, in which the `nonparallel` terms have a slope at each threshold."""
    parallel = find_categorical("ordinal", link)
    names = [nonparallel] if isinstance(nonparallel, str) else nonparallel
    if names is None:
        return parallel
    if not (isinstance(names, Collection) and all(isinstance(name, str) for name in names)):
        raise IrlsError(
            f"nonparallel={nonparallel!r} must name terms of the formula, as in ['country']."
        )
    return Nonparallel(parallel.family, names=tuple(map(str, names))) if len(names) else parallel
