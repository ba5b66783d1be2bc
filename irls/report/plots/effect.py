"""The predicted mean against one variable, with its confidence band."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


def draw_effect(
    ax: "Axes | None",
    x: Floats | list[Any],
    series: Sequence[tuple[Any, pd.DataFrame]],
    labels: tuple[str, str],
    by: str | None,
    held: Mapping[str, Any],
    null: int | None,
) -> "Axes":
    """A curve for each series if `x` is an array, and otherwise a point for each of its levels.

    `null` is 1 for ratios, 0 for differences and None for predictions.
    """
    ax, artists = canvas.open_axes(ax), []
    for index, (value, table) in enumerate(series):
        if isinstance(x, np.ndarray):
            artists.append(_draw_curve(ax, x, table, index))
        else:
            shift = (index - (len(series) - 1) / 2) * min(0.15, 0.7 / len(series))
            artists.append(_draw_points(ax, np.arange(len(x)) + shift, table, index))
        if by is not None:
            artists[-1].set_label(canvas.show_value(value))
    if isinstance(x, list):
        canvas.label_categories(ax, [canvas.show_value(level) for level in x])
    if null is not None:
        ax.axhline(null, **canvas.guide(ax))
    if null == 1:
        ax.set_yscale("log")
        canvas.ratio_ticks(ax.yaxis)
    canvas.label_axes(ax, *labels)
    canvas.note_held(ax, held)
    if by is not None:
        canvas.legend_on_top(ax, artists, title=by)
    return ax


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
    return ax.plot(x, mean, color=colour, linestyle=canvas.dashes(index))[0]


def _draw_points(ax: "Axes", x: Floats, table: pd.DataFrame, index: int) -> "Artist":
    colour = canvas.colour(index)
    ax.vlines(x, table["conf_low"], table["conf_high"], color=colour)
    return ax.plot(x, table["estimate"].to_numpy(), canvas.marker(index), color=colour)[0]
