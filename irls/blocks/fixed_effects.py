"""Fixed effects: a free intercept for each level of the factors after the formula's bar."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, consecutive
from irls.blocks.block import Block, Need
from irls.coefficients.estimate import Estimate
from irls.coefficients.limit import SOLVER_SCALE, RowsAtLimit
from irls.coefficients.null_space import NullSpace
from irls.distributions.description import Description
from irls.distributions.statistics import FitStatistics
from irls.errors import counted
from irls.families.family import Family
from irls.formula.groupings import Absorbed, Grouping
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.matrix.basis import Basis


@dataclass(frozen=True)
class Effects:
    """The finite `values` of the `absorbed` levels, all the factors' in one array.

    The values of the `unknown` levels mean something only in a sum. `free` finds an arbitrary
    direction of the slopes and the effects that moves no finite row, so a row that it moves has no
    prediction, unless it is `at_limit`. In each direction of the slopes' limit, `effect_directions`
    has the change in the effects. `n_levels` counts each factor's levels in the rows used, and
    `n_parameters` the effects that are not redundant. If `infinite_levels_decide`, a row of such a
    level is infinite whatever the slopes' limit, as `effect_directions` says nothing of the level.
    """

    absorbed: Absorbed
    values: Floats
    unknown: Ints
    free: Callable[[], Floats]
    at_limit: Callable[[], RowsAtLimit | None]
    effect_directions: Floats
    n_levels: list[int]
    n_parameters: int
    infinite_levels_decide: bool = False

    @property
    def spans(self) -> list[slice]:
        return consecutive(len(grouping.levels) for grouping in self.absorbed.groupings)

    def series(self) -> "dict[str, pd.Series[float]]":
        """Each factor's effects. Those of the later factors are 0 at their first finite level."""
        values = self.values + self.absorbed.limits
        values[self.unknown] = np.nan
        first, *others = map(
            Grouping.series, self.absorbed.groupings, (values[s] for s in self.spans)
        )
        for effects in others:
            first += (base := next(iter(effects[np.isfinite(effects)]), 0.0))
            effects -= base
        return {str(effects.name): effects for effects in (first, *others)}


@dataclass(frozen=True)
class FixedEffects(Block):
    effects: Effects | None = None

    kind = "fixed_effects"
    absorbs_intercept = True
    has_effects = True
    refusals: ClassVar[dict[Need, str]] = {
        "penalty": (
            "A penalty needs a column for each effect, so firth= and ridge= do not go with a bar. "
            "Write the factors as terms, C(firm)."
        ),
        "row errors": (
            "{what} depends on the fixed effects of single levels, whose errors are not known. "
            "{instead}, or write the factors as terms, C(firm)."
        ),
        "influence": (
            "A row's influence runs through its group's effect too, which is not worked out. "
            "Use the residuals, or write the factors as terms, C(firm)."
        ),
        "refits": (
            "validate() cannot predict a held-out group, whose fixed effect is not known. Write "
            "the factors as terms, C(firm), or use score() on later rows of the same groups."
        ),
    }

    def count_parameters(self, estimate: Estimate) -> int:
        # An infinite slope does not count, as its rows were removed.
        return len(estimate.gamma) + (self.effects.n_parameters if self.effects else 0)

    @property
    def n_levels(self) -> dict[str, int]:
        if self.effects is None:
            return {}
        names = (grouping.name for grouping in self.effects.absorbed.groupings)
        return dict(zip(names, self.effects.n_levels, strict=True))

    def level_effects(self) -> "dict[str, pd.Series[float]]":
        return self.effects.series() if self.effects else {}

    def as_columns(self, spec: Spec, estimate: Estimate) -> tuple[Spec, Estimate] | None:
        """The estimate has the coefficients and then the effects, with no covariance."""
        if (effects := self.effects) is None:
            return None
        beta, limit = np.append(estimate.finite_part, effects.values), estimate.limit
        limit, of_slopes = (
            (None, None) if limit is None else limit.beside(effects.effect_directions)
        )
        direction = SOLVER_SCALE * effects.free()
        joint = Estimate(
            Basis.of(len(beta)),
            beta,
            beta[:0],
            estimate.aliased,
            collinearity=NullSpace(direction[:, None]) if direction.any() else None,
            limit=limit,
            at_limit=effects.at_limit(),
            slopes_limit=None if effects.infinite_levels_decide else of_slopes,
        )
        return replace(spec, absorbed=effects.absorbed), joint

    def describe(
        self, words: Description, family: Family, spec: Spec, counts: RowCounts, sums: FitStatistics
    ) -> Description:
        factors = (f"{name} ({counted(count, 'level')})" for name, count in self.n_levels.items())
        return replace(
            words,
            undetermined_advice=(
                "The fixed effects of levels that no fitted rows connect cannot be compared."
            ),
            grouping="fixed effects",
            grouping_facts={"Fixed effects": ", ".join(factors)},
            absorbed=[*map(list, spec.inputs.absorbed)],
            absorber="fixed effects",
            absorbed_within="their levels",
        )
