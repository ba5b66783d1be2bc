"""The models. Each peer gets the same table, formula, zero part and options."""

from typing import NamedTuple

import numpy as np

from tests.reference.datasets import load


class Case(NamedTuple):
    data: str
    model: str
    family: str
    formula: str
    zeros: str
    freq_weights: str | None = None

    @property
    def peer(self):
        """pscl leaves the weights out of its gradient in θ, and so stops short with them."""
        is_plain = "|" not in self.formula and self.family != "gamma" and not self.freq_weights
        return "pscl" if is_plain else "glmmTMB"

    def table(self):
        table = load(self.data).head(2000)
        return table.assign(copies=1 + np.arange(len(table)) % 3)


ARTICLES = "fem + mar + kid5 + phd + ment"
VISITS = "health + chronic + gender + school + insurance"
TRIPS = "quality + ski + income + costC"
TICKS = "TICKS ~ I(HEIGHT / 100 - 4) + I(YEAR - 96)"
CASES = {
    f"{name} {model} {family}": Case(data, model, family, *rest)
    for name, (data, *rest) in {
        "articles": ("pscl/bioChemists", f"art ~ {ARTICLES}", ARTICLES),
        "copies": ("pscl/bioChemists", "art ~ fem * kid5 + ment", "ment", "copies"),
        "visits": ("AER/NMES1988", f"visits ~ {VISITS}", "chronic + insurance + school"),
        "trips": ("AER/RecreationDemand", f"trips ~ {TRIPS}", "quality + income"),
        "offsets": (
            "AER/NMES1988",
            "visits ~ chronic + gender + offset(log(age))",
            "chronic + offset(log(age))",
        ),
    }.items()
    for model in ("hurdle", "zero_inflated")
    for family in ("negative_binomial", "poisson")
} | {
    "hours": Case("AER/PSID1976", "hurdle", "gamma", "hours ~ youngkids + education", "age + city"),
    "ticks hurdle poisson": Case(
        "lme4/grouseticks",
        "hurdle",
        "poisson",
        f"{TICKS} + (1 | BROOD)",
        "I(YEAR - 96) + (1 | BROOD)",
    ),
    "ticks hurdle": Case(
        "lme4/grouseticks", "hurdle", "negative_binomial", f"{TICKS} + (1 | BROOD)", "I(YEAR - 96)"
    ),
    "fruits crossed": Case(
        "lme4/Arabidopsis",
        "zero_inflated",
        "negative_binomial",
        "Q('total.fruits') ~ nutrient + amd + (1 | popu) + (1 | gen)",
        "nutrient",
    ),
    "seizures": Case(
        "MASS/epil", "zero_inflated", "poisson", "y ~ lbase + trt + (1 | subject)", "1"
    ),
    "ticks as amounts": Case(
        "lme4/grouseticks", "hurdle", "gamma", f"{TICKS} + (1 | LOCATION)", "(1 | LOCATION)"
    ),
}
