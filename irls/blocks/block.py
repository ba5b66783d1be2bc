"""What the rest of the package may ask of a block. The base class adds nothing to the terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, Self, TypeAlias

import pandas as pd

from irls.arrays import Floats
from irls.coefficients.estimate import Estimate
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution
from irls.distributions.mean import Mean, Spread
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec

if TYPE_CHECKING:
    from irls.blocks.random_effects import RandomEffects

Need: TypeAlias = Literal[
    "penalty",
    "sampling weights",
    "whole weights",
    "means",
    "row errors",
    "influence",
    "refits",
    "distribution",
    "likelihood",
]


@dataclass(frozen=True)
class Block:
    """A part of η besides Xβ, such as an effect for each level of a factor.

    The formula declares it, and a fit returns it with its estimates.
    """

    kind: ClassVar[str] = "terms"
    """Its name in a saved file."""
    absorbs_intercept: ClassVar[bool] = False
    """Whether each level has a free intercept, so that the terms have none."""
    has_effects: ClassVar[bool] = False
    """Whether its levels' effects are estimated. The null model lacks them."""
    refusals: ClassVar[dict[Need, str]] = {}
    """What a model with this block cannot give or take, and why."""

    def require(self, need: Need, **words: str) -> None:
        """Raise any of the `refusals`, with `words` in its blanks."""
        if need in self.refusals:
            raise IrlsError(self.refusals[need].format(**words))

    def require_comparable(self, larger: "Block") -> None:
        """Refuse a likelihood-ratio test against a fit that has the `larger` block."""

    def parameters(self, own: Parameters) -> Parameters:
        """The distribution's `own` parameters, and any variances of this block's."""
        return own

    def count_parameters(self, estimate: Estimate) -> int:
        """The coefficients that are not aliased, and any effects that are not redundant."""
        return estimate.n_parameters

    @property
    def variances(self) -> dict[str, float]:
        """The estimates of its variance parameters, by name."""
        return {}

    def with_variances(self, variances: Mapping[str, float]) -> Self:
        return self

    @property
    def random(self) -> "RandomEffects | None":
        """This block, if its effects are random."""
        return None

    @property
    def n_levels(self) -> dict[str, int]:
        """For each factor that has a parameter for every level, its levels in the rows used."""
        return {}

    def level_effects(self) -> "dict[str, pd.Series[float]]":
        """For each factor that has a parameter for every level, the estimates of those."""
        return {}

    def as_columns(self, spec: Spec, estimate: Estimate) -> tuple[Spec, Estimate] | None:
        """A spec that codes any rows with this block's columns too, and their coefficients."""
        return None

    def means(
        self, distribution: Distribution, eta: Floats, spread: Spread | None
    ) -> Iterable[Mean]:
        """The predictions with their derivatives, averaged over the `spread` of η."""
        self.require("means")
        return distribution.means(eta)

    @property
    def warnings(self) -> list[str]:
        """What a user must know of its estimates, even without reading the summary."""
        return []

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        """The distribution's `words`, with what this block adds or changes."""
        return words
