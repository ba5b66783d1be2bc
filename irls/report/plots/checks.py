"""Plots that check a fit: its cost, ROC curve, calibration and binned residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irls.arrays import Array, Floats, Mask
from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

RISK_BARS = 50
ROC_STEPS = 2000  # for each unit that the curve travels, which is finer than a printed dot


def draw_cost(ax: "Axes | None", costs: Floats) -> "Axes":
    ax = canvas.open_axes(ax)
    ax.plot(np.arange(len(costs)), costs, "o-", color=canvas.colour(len(ax.lines)))
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    canvas.label_axes(ax, "Iteration", "Cost J")
    return ax


def draw_roc(ax: "Axes | None", curve: pd.DataFrame, label: str) -> "Axes":
    ax = canvas.open_axes(ax)
    x, y = (curve[name].to_numpy() for name in ("false_positive_rate", "true_positive_rate"))
    if len(x) > 4 * ROC_STEPS:  # keep both ends of every step that crosses a mark
        moves = np.diff(np.floor((x + y) * ROC_STEPS)) > 0
        kept = np.append(True, moves) | np.append(moves, True)
        x, y = x[kept], y[kept]
    index = canvas.series_drawn(ax)
    lines = ax.plot(x, y, color=canvas.colour(index), linestyle=canvas.dashes(index), label=label)
    _draw_diagonal(ax, index)
    ax.set_aspect("equal")
    canvas.label_axes(ax, "False positive rate", "True positive rate")
    canvas.legend(ax, lines, loc="lower right", fontsize="small")
    return ax


def draw_calibration(
    ax: "Axes | None",
    table: pd.DataFrame,
    curve: pd.DataFrame,
    risks: pd.DataFrame,
    text: str,
    quantity: str,
) -> "Axes":
    ax = canvas.open_axes(ax)
    index = canvas.series_drawn(ax)
    colour, lines = canvas.colour(index), _draw_bins(ax, table, text, is_joined=curve.empty)
    if not curve.empty:
        along, smooth, low, high = curve.to_numpy().T
        ax.plot(along, smooth, color=colour, linestyle=canvas.dashes(index))
        ax.fill_between(along, low, high, color=colour, alpha=0.15, linewidth=0)
    _draw_diagonal(ax, index)
    top = min(max(ax.dataLim.x1, ax.dataLim.y1), 1)  # a rare event does not need the whole square
    _draw_risks(ax, risks, top, index)
    ax.set(xlim=(-0.04 * top, 1.04 * top), ylim=(-0.3 * top, 1.04 * top))
    ax.locator_params(axis="x", nbins=6)
    ax.set_yticks([tick for tick in ax.get_xticks() if 0 <= tick <= 1.04 * top])
    canvas.label_axes(ax, f"Predicted {quantity}", "Observed proportion")
    canvas.legend_on_top(ax, lines)
    return ax


def _draw_risks(ax: "Axes", risks: pd.DataFrame, top: float, index: int) -> None:
    """Histograms along the foot of the axes: the events' upwards, and the others' downwards.

    Each has its own scale, so that rare events show. A last bar has all the risks above `top`.
    """
    from matplotlib.patches import StepPatch

    edges, foot = np.arange(RISK_BARS + 2) * top / RISK_BARS, ax.get_xaxis_transform()
    look = {"color": canvas.colour(index), "alpha": 0.5, "linewidth": 0, "transform": foot}
    for name, base, height in (("events", 0.078, 0.062), ("others", 0.072, -0.062)):
        bars = np.histogram(risks["predicted"].clip(upper=edges[-1]), edges, weights=risks[name])[0]
        tops = base + height * bars / (bars.max() or 1)
        ax.add_artist(StepPatch(tops, edges, baseline=base, **look))
        if not index:
            place: dict[str, Any] = {"ha": "right", "va": "center", "transform": ax.transAxes}
            ax.text(-0.01, base + height / 2, name, fontsize="x-small", **place)


def draw_mean_calibration(
    ax: "Axes | None", table: pd.DataFrame, text: str, quantity: str
) -> "Axes":
    ax = canvas.open_axes(ax)
    lines = _draw_bins(ax, table, text, is_joined=True)
    _draw_diagonal(ax, canvas.series_drawn(ax), through=table["predicted"].min())
    canvas.label_axes(ax, f"Predicted {quantity}", f"Observed {quantity}")
    canvas.legend_on_top(ax, lines)
    return ax


def _draw_bins(ax: "Axes", table: pd.DataFrame, label: str, is_joined: bool) -> "list[Line2D]":
    index = canvas.series_drawn(ax)
    colour, marker = canvas.colour(index), canvas.marker(index)
    x, y = table["predicted"].to_numpy(), table["observed"].to_numpy()
    ax.vlines(x, table["conf_low"], table["conf_high"], color=colour, linewidth=1)
    return ax.plot(x, y, marker=marker, linewidth=int(is_joined), color=colour, label=label)


def _draw_diagonal(ax: "Axes", index: int, through: float = 0) -> None:
    if not index:
        ax.axline((through, through), slope=1, **canvas.guide(ax))


def draw_residuals(ax: "Axes | None", table: pd.DataFrame, along: str, response: str) -> "Axes":
    x, residual, error = table.to_numpy().T
    ax = canvas.open_axes(ax)
    lines = draw_points(ax, x, residual, np.abs(residual) > 2 * error, "bin mean")
    look = {"color": canvas.ink(ax), "alpha": 0.15, "zorder": 0.9, "label": "±2 standard errors"}
    band: Artist
    if len(x) > 1:
        band = ax.fill_between(x, -2 * error, 2 * error, linewidth=0, **look)
    else:
        band = ax.vlines(x, -2 * error, 2 * error, linewidth=10, **look)
    ax.axhline(0, **canvas.guide(ax))
    canvas.label_axes(ax, along, f"Mean residual of {response}")
    canvas.legend_on_top(ax, [*lines, band])
    return ax


def draw_levels(
    ax: "Axes | None", table: pd.DataFrame, along: str, quantity: str, bounds: tuple[float, float]
) -> "Axes":
    """Each level's actual mean, over the range that the model expects of it within `bounds`."""
    actual, expected, error = table.to_numpy().T
    ax, x = canvas.open_axes(ax), np.arange(len(table))
    lines = draw_points(ax, x, actual, np.abs(actual - expected) > 2 * error, "actual")
    look = {"color": canvas.ink(ax), "zorder": 0.9}
    marks = ax.hlines(expected, x - 0.3, x + 0.3, label="expected", **look)
    edges = np.add.outer(x, [-0.3, 0.3, np.nan]).ravel()  # NaN parts one level from the next
    low, high = (np.repeat(expected + k * error, 3).clip(*bounds) for k in (-2, 2))
    band = ax.fill_between(
        edges, low, high, linewidth=0, alpha=0.15, label="±2 standard errors", **look
    )
    canvas.label_categories(ax, [canvas.show_value(level) for level in table.index])
    canvas.label_axes(ax, along, quantity)
    canvas.legend_on_top(ax, [*lines, marks, band])
    return ax


def draw_points(
    ax: "Axes", x: Array, y: Floats, outside: Mask, label: str, **look: Any
) -> "list[Artist]":
    """Dots, and crosses for those that lie `outside` the band."""
    lines = ax.plot(x[~outside], y[~outside], "o", color=canvas.colour(0), label=label, **look)
    if outside.any():
        lines += ax.plot(
            x[outside], y[outside], "X", color=canvas.colour(1), label="outside the band", **look
        )
    return [*lines]
