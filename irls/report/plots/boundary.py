"""The rows as + and o, and where the prediction crosses the threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from irls.arrays import Floats
from irls.report.plots import canvas
from irls.report.plots.effect import without_jumps

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_MARKERS = 1500
MIN_MARKERS = 200  # of each outcome, so that a rare one stays visible


@dataclass(frozen=True)
class BoundaryPicture:
    """All that is drawn, along the one or two axes of the `grid`.

    `surface` has a value for each node of the grid: with one axis the predicted probability, and
    with two a number that is positive above the threshold. `pieces` are the boundary's points.
    `columns` and `response` are the rows, and `outcomes` name the events and the others.
    """

    grid: dict[str, Floats]
    surface: Floats
    pieces: list[Floats]
    threshold: float
    columns: list[Floats]
    response: Floats
    outcomes: tuple[str, str]
    quantity: str
    held: Mapping[str, Any]


def draw_boundary(ax: "Axes | None", picture: BoundaryPicture) -> "Axes":
    ax, names, y = canvas.open_axes(ax), list(picture.grid), picture.response
    if len(names) == 1:
        markers = _draw_rows(ax, picture.outcomes, y, picture.columns[0], y)
        lines = _draw_crossings(ax, picture)
        canvas.label_axes(ax, names[0], picture.quantity)
    else:
        markers = _draw_rows(ax, picture.outcomes, y, *picture.columns)
        lines = _draw_pieces(ax, picture)
        canvas.label_axes(ax, *names)
    canvas.note_held(ax, picture.held)
    canvas.legend_on_top(ax, markers + lines)
    return ax


def _draw_rows(
    ax: "Axes", labels: tuple[str, str], response: Floats, x: Floats, y: Floats
) -> "list[Artist]":
    """Mark events and non-events, or a repeatable sample of them. A row of trials may be both."""
    from matplotlib import rcParams

    rng = np.random.default_rng(0)
    drawn: list[Artist] = []
    crowded = len(response) > 400
    for index, (marker, present) in enumerate((("+", response > 0), ("o", response < 1))):
        rows, label = np.flatnonzero(present), labels[index]
        quota = max(MIN_MARKERS, MAX_MARKERS * len(rows) // len(response))
        if len(rows) > quota:
            label += f" ({quota:,} of {len(rows):,})"
            rows = rng.choice(rows, quota, replace=False)
        drawn += ax.plot(
            x[rows],
            y[rows],
            linestyle="none",
            marker=marker,
            color=canvas.colour(index),
            markerfacecolor="none",
            markersize=rcParams["lines.markersize"] * (1.3, 1)[index] * (0.65 if crowded else 1),
            markeredgewidth=0.7 if crowded else 1.3,
            zorder=2.2 - index / 10,
            label=label,
        )
    return drawn


def _draw_pieces(ax: "Axes", picture: BoundaryPicture) -> "list[Artist]":
    """The boundary, and a tint on the side of the events, which also shows where p jumps."""
    from matplotlib.patches import Patch

    threshold = picture.threshold
    key: list[Artist] = []
    if (picture.surface >= 0).any() and min(picture.surface.shape) > 1:
        colour, alpha = canvas.colour(0), 0.12
        key.append(Patch(facecolor=colour, alpha=alpha, label=f"p > {threshold:g}"))
        tint = ax.contourf(
            *picture.grid.values(), picture.surface.T, [0, 2], colors=[colour], alpha=alpha
        )
        tint.sticky_edges.x[:] = tint.sticky_edges.y[:] = []  # keep the margins
        ax.autoscale_view()
    gap = np.full((1, 2), np.nan)
    parts = [part for piece in picture.pieces for part in (gap, piece)][1:]
    x, y = np.concatenate([gap[:0], *parts]).T
    label = f"p = {threshold:g}" + ("" if parts else " (not met)")
    return [*ax.plot(x, y, "-", color=canvas.ink(ax), zorder=3, label=label), *key]


def _draw_crossings(ax: "Axes", picture: BoundaryPicture) -> "list[Artist]":
    """The fitted curve of a single predictor, and the points where it meets the threshold."""
    ((name, x),), mean, threshold = picture.grid.items(), picture.surface, picture.threshold
    lines = ax.plot(x, without_jumps(mean), "-", color=canvas.ink(ax), label="fitted")
    ax.axhline(threshold, **canvas.guide(ax))
    crossings = [float(piece.item()) for piece in picture.pieces]
    label = f"p = {threshold:g}" + ("" if crossings else " (not met)")
    if 0 < len(crossings) <= 3:
        label += f" at {name} = {', '.join(map(canvas.show_value, crossings))}"
    heights = [threshold] * len(crossings)
    lines += ax.plot(crossings, heights, "D", color=canvas.colour(2), zorder=3, label=label)
    return [*lines]
