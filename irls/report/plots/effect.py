"""The predicted mean against one variable, with its confidence band."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.inference.fit import Fit
from irls.inference.section import Section, axis_points, read_at
from irls.inference.variables import Variable, describe, require_variables
from irls.report.description import modelled
from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_LEVELS = 60
CURVE_POINTS = 401


def draw_effect(
    ax: "Axes | None", fit: Fit, variable: str, by: str | None, at: Any, alpha: float
) -> "Axes":
    record, variables = fit.record, describe(fit)
    varying = [variable] if by is None else [variable, by]
    require_variables("plot_effect", varying, record.spec)
    if variable == by:
        raise IrlsError(f"by={by!r} is the variable on the x axis. Name another, or leave it out.")
    at = read_at(at, record)
    section = Section.of(record, variables, varying, at)
    groups: list[dict[str, Any]] = [{}]
    if by is not None:
        groups = [{by: value} for value in _values(by, variables[by], at, len(canvas.PALETTE))]
    sections = [section.holding(group) for group in groups]

    is_curve = variables[variable].counts is None and variables[variable].extent is not None
    if is_curve:
        x = axis_points(variables[variable], CURVE_POINTS)
        if variable in at:
            if np.asarray(at[variable]).dtype.kind not in "fiu":
                raise IrlsError(f"at must give numbers for {variable}, as [low, high].")
            x = np.linspace(np.min(at[variable]), np.max(at[variable]), CURVE_POINTS)
            if x[0] == x[-1]:
                raise IrlsError(f"at must give a range for {variable}, as [low, high].")
        tables = [each.intervals({variable: x}, alpha) for each in sections]
    else:
        levels = _values(variable, variables[variable], at, MAX_LEVELS)
        tables = [
            pd.concat([each.holding({variable: level}).intervals({}, alpha) for level in levels])
            for each in sections
        ]

    ax, artists = canvas.open_axes(ax), []
    for index, (table, group) in enumerate(zip(tables, groups, strict=True)):
        if is_curve:
            artists.append(_draw_curve(ax, x, table, index))
        else:
            shift = (index - (len(groups) - 1) / 2) * min(0.15, 0.7 / len(groups))
            artists.append(_draw_points(ax, np.arange(len(levels)) + shift, table, index))
        if by is not None:
            artists[-1].set_label(canvas.show_value(group[by]))
    if not is_curve:
        canvas.label_categories(ax, [canvas.show_value(level) for level in levels])
    canvas.label_axes(ax, variable, modelled(record))
    canvas.note_held(ax, section.held)
    if by is not None:
        canvas.legend_on_top(ax, artists, title=by)
    return ax


def _values(name: str, variable: Variable, at: Mapping[str, Any], limit: int) -> list[Any]:
    """Those in `at`; else a factor's levels, or a number's mean and a deviation to each side."""
    if name in at:
        values = list(at[name]) if np.ndim(at[name]) else [at[name]]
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


def without_jumps(values: Floats) -> Floats:
    """A curve with a gap wherever one step dwarfs both its neighbours, as at a jump."""
    steps = np.abs(np.diff(values))
    beside = np.maximum(np.append(steps[1:], np.inf), np.append(np.inf, steps[:-1]))
    span = np.fmax.reduce(values) - np.fmin.reduce(values)
    jumps = (steps > 50 * beside) & (steps > 0.02 * span)
    return np.where(np.append(jumps, False), np.nan, values)


def _draw_curve(ax: "Axes", x: Floats, table: pd.DataFrame, index: int) -> "Artist":
    colour, mean = canvas.colour(index), without_jumps(table["estimate"].to_numpy())
    ax.fill_between(x, table["conf_low"], table["conf_high"], color=colour, alpha=0.2, linewidth=0)
    return ax.plot(x, mean, color=colour, linestyle=canvas.DASHES[index])[0]


def _draw_points(ax: "Axes", x: Floats, table: pd.DataFrame, index: int) -> "Artist":
    colour = canvas.colour(index)
    ax.vlines(x, table["conf_low"], table["conf_high"], color=colour)
    return ax.plot(x, table["estimate"].to_numpy(), canvas.MARKERS[index], color=colour)[0]
