"""The predicted mean against one variable, as `plot_effect` draws it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls.effects.grid import ReferenceGrid, axis_points
from irls.effects.variables import Variable, read_at, require_variables
from irls.errors import IrlsError
from irls.inference.fitted import FittedModel

MAX_LEVELS, MAX_SERIES = 60, 8
CURVE_POINTS = 401


@dataclass(frozen=True)
class Curves:
    """For each value of `by`, a table of estimates and bounds with a row for each point of `x`.

    `x` is an array for a number, and a list of levels for a factor.
    """

    x: Any
    series: list[tuple[Any, pd.DataFrame]]
    held: dict[str, Any]


def effect_curves(
    fitted: FittedModel,
    variables: Mapping[str, Variable],
    variable: str,
    by: str | None,
    at: Any,
    alpha: float,
) -> Curves:
    varying = [variable] if by is None else [variable, by]
    require_variables("plot_effect", varying, fitted.spec)
    if variable == by:
        raise IrlsError(f"by={by!r} is the variable on the x axis. Name another, or leave it out.")
    at = read_at(at, fitted.spec)
    grid = ReferenceGrid.of(fitted, variables, varying, at)
    grids = [(None, grid)]
    if by is not None:
        grids = [(v, grid.holding({by: v})) for v in _values(by, variables[by], at, MAX_SERIES)]
    if variables[variable].counts is None and variables[variable].extent is not None:
        x = axis_points(variables[variable], CURVE_POINTS)
        if variable in at:
            if np.asarray(at[variable]).dtype.kind not in "fiu":
                raise IrlsError(f"at must give numbers for {variable}, as [low, high].")
            x = np.linspace(min(at[variable]), max(at[variable]), CURVE_POINTS)
            if x[0] == x[-1]:
                raise IrlsError(f"at must give a range for {variable}, as [low, high].")
        return Curves(x, [(v, g.intervals({variable: x}, alpha)) for v, g in grids], grid.held)
    levels = _values(variable, variables[variable], at, MAX_LEVELS)
    series = [
        (value, pd.concat([each.holding({variable: v}).intervals({}, alpha) for v in levels]))
        for value, each in grids
    ]
    return Curves(levels, series, grid.held)


def _values(name: str, variable: Variable, at: Mapping[str, list[Any]], limit: int) -> list[Any]:
    """Those in `at`; else a factor's levels, or a number's mean and a deviation to each side."""
    if name in at:
        values = at[name]
    elif variable.counts is not None:
        values = variable.values
    elif variable.moments is not None and variable.extent is not None:
        spread = np.sqrt(variable.moments.squares / variable.moments.count)
        three = variable.typical + spread * np.array([-1, 0, 1])
        values = np.unique(three.clip(variable.extent.low, variable.extent.high)).tolist()
    else:
        raise IrlsError(f"{name} is neither a number nor a factor. Give its values in at=.")
    if not 0 < len(values) <= limit:
        raise IrlsError(
            f"{name} has {len(values):,} values, but the plot can show 1 to {limit}. "
            f"Choose them with at={{{name!r}: [...]}}."
        )
    return values
