"""Families of a response whose values are the codes 0, 1, 2, ... of its outcomes.

Any two outcomes, and the two sides of any threshold, are compared by a binomial model. So the link
and the tails are the binomial's, and the model puts the comparisons together.
"""

from typing import ClassVar

from irls.arrays import Floats
from irls.families.binomial import Binomial
from irls.families.probability_links import CLogLog, Logit, Probit


class Categorical(Binomial):
    ratio_names: ClassVar = {"logit": "odds ratio"}

    fractions = None

    @property
    def has_one_information(self) -> bool:
        return True

    def check_response(self, name: str, y: Floats) -> None:
        """Every code is valid."""

    def is_certain(self, y: Floats) -> bool:
        return True

    @property
    def takes_firth(self) -> bool:
        return False


class Unordered(Categorical):
    name = "multinomial"
    links = (Logit(),)


class Ordered(Categorical):
    name = "ordinal"
    links = (Logit(), Probit(), CLogLog())
