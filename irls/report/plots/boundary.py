"""The rows as + and o, and where the prediction crosses the threshold."""

from typing import TYPE_CHECKING

import numpy as np

from irls.arrays import Floats
from irls.inference.boundary import Boundary
from irls.inference.outcomes import outcome_labels
from irls.model.record import Record
from irls.report.description import modelled
from irls.report.plots import canvas
from irls.report.plots.effect import without_jumps
from irls.sources.batch import Batch

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

MAX_MARKERS = 1500
MIN_MARKERS = 200  # of each outcome, so that a rare one stays visible


def draw_boundary(ax: "Axes | None", boundary: Boundary, batch: Batch, threshold: float) -> "Axes":
    ax = canvas.open_axes(ax)
    record, names = boundary.section.record, list(boundary.grid)
    columns = [batch.table.numbers(name) for name in names]
    if len(names) == 1:
        markers = _draw_rows(ax, record, batch.y, columns[0], batch.y)
        lines = _draw_crossings(ax, boundary, threshold)
        canvas.label_axes(ax, names[0], modelled(record))
    else:
        markers = _draw_rows(ax, record, batch.y, *columns)
        lines = _draw_pieces(ax, boundary, threshold)
        canvas.label_axes(ax, *names)
    canvas.note_held(ax, boundary.section.held)
    canvas.legend_on_top(ax, markers + lines)
    return ax


def _draw_rows(
    ax: "Axes", record: Record, response: Floats, x: Floats, y: Floats
) -> "list[Artist]":
    """Mark events and non-events, or a repeatable sample of them. A row of trials may be both."""
    from matplotlib import rcParams

    rng = np.random.default_rng(0)
    drawn: list[Artist] = []
    other, event = outcome_labels(record)
    name, crowded = record.spec.response.factor.code, len(response) > 400
    labels = f"{name} = {event}", f"{name} = {other}"
    if not record.is_binary or record.spec.inputs.trials:
        labels = f"{name}: some events", f"{name}: some non-events"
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


def _draw_pieces(ax: "Axes", boundary: Boundary, threshold: float) -> "list[Artist]":
    """The boundary, and a tint on the side of the events, which also shows where p jumps."""
    from matplotlib.patches import Patch

    key: list[Artist] = []
    if (boundary.excess >= 0).any() and min(boundary.excess.shape) > 1:
        colour, alpha = canvas.colour(0), 0.12
        key.append(Patch(facecolor=colour, alpha=alpha, label=f"p > {threshold:g}"))
        tint = ax.contourf(
            *boundary.grid.values(), boundary.excess.T, [0, 2], colors=[colour], alpha=alpha
        )
        tint.sticky_edges.x[:] = tint.sticky_edges.y[:] = []  # keep the margins
        ax.autoscale_view()
    gap = np.full((1, 2), np.nan)
    parts = [part for piece in boundary.pieces for part in (gap, piece)][1:]
    x, y = np.concatenate([gap[:0], *parts]).T
    label = f"p = {threshold:g}" + ("" if parts else " (not met)")
    return [*ax.plot(x, y, "-", color=canvas.ink(ax), zorder=3, label=label), *key]


def _draw_crossings(ax: "Axes", boundary: Boundary, threshold: float) -> "list[Artist]":
    """The fitted curve of a single predictor, and the points where it meets the threshold."""
    ((name, x),), section = boundary.grid.items(), boundary.section
    family, eta = section.record.family, section.eta(boundary.grid)
    mean = np.where(family.allows_eta(eta), family.link.mean(eta), np.nan)
    lines = ax.plot(x, without_jumps(mean), "-", color=canvas.ink(ax), label="fitted")
    ax.axhline(threshold, **canvas.guide(ax))
    crossings = [float(piece.item()) for piece in boundary.pieces]
    label = f"p = {threshold:g}" + ("" if crossings else " (not met)")
    if 0 < len(crossings) <= 3:
        label += f" at {name} = {', '.join(map(canvas.show_value, crossings))}"
    heights = [threshold] * len(crossings)
    lines += ax.plot(crossings, heights, "D", color=canvas.colour(2), zorder=3, label=label)
    return [*lines]
