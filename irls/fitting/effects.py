"""The estimated effects of groups: fixed effects, and random intercepts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints, consecutive
from irls.fitting import cones
from irls.formula.groupings import Absorbed, Grouping
from irls.matrix.equations import Linear

PROBES = 3
_SAME = 1e-6


@dataclass(frozen=True)
class RowsAtLimit:
    """A way to recognise the rows that the fit predicts perfectly, and any that share their limit.

    The `probes` are arbitrary directions of the slopes and effects that move no finite row. Two
    rows that they all move in the same proportion go to infinity together. The `signatures` are
    those moves at unit length, with the sign of a row that goes to +inf.
    """

    probes: Floats
    signatures: Floats

    def limits(self, design: Linear) -> Floats:
        """Each row's η: ±inf, or NaN if it is not recognised."""
        moves = cones.unit_rows(design.dot(self.probes.T))
        nearest = partial(scipy.spatial.KDTree(self.signatures).query, distance_upper_bound=_SAME)
        rises, falls = nearest(moves)[0] < _SAME, nearest(-moves)[0] < _SAME
        return np.select([rises, falls], [np.inf, -np.inf], np.nan)


@dataclass(frozen=True)
class Effects:
    """The finite `values` of the `absorbed` levels, all the factors' in one array.

    The values of the `unknown` levels mean something only in a sum. `free` finds an arbitrary
    direction of the slopes and the effects that moves no finite row, so a row that it moves has no
    prediction, unless it is `at_limit`. For each direction of the slopes' limit, `following` has
    the change in the effects. `n_levels` counts each factor's levels in the rows used, and
    `n_parameters` the effects that are not redundant. If `infinite_levels_decide`, a row of such a
    level is infinite whatever the slopes' limit, because `following` says nothing of the level.
    """

    absorbed: Absorbed
    values: Floats
    unknown: Ints
    free: Callable[[], Floats]
    at_limit: Callable[[], RowsAtLimit | None]
    following: Floats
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
class GroupEffects:
    """Each group's likeliest random intercept, its `errors` given the coefficients, and its
    `slopes` in them, of shape (groups, γ).
    """

    grouping: Grouping
    values: Floats
    errors: Floats
    slopes: Floats
