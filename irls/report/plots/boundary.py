"""The rows as + and o, and where the prediction crosses the threshold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.report.plots import canvas
from irls.report.plots.effect import without_jumps
from irls.report.plots.scatter import marked_rows, marker_style, note_absence, to_the_edges

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_BOUNDARY = "boundary"
_COLUMNS: "WeakKeyDictionary[Artist, Any]" = WeakKeyDictionary()  # a user may relabel the axes


@dataclass(frozen=True)
class BoundaryPicture:
    """All that is drawn, along the one or two axes of the `grid`.

    With one axis, `curve` is the predicted probability along it. With two, `excess_on` gives, for
    the nodes of any grid, a number that is positive above the threshold. `pieces` are the
    boundary's points, and `absence` says why there are none. `columns` and `response` are the rows,
    and `outcomes` name the events and the others.
    """

    grid: dict[str, Floats]
    curve: Floats | None
    excess_on: Callable[[dict[str, Floats]], Floats]
    pieces: list[Floats]
    absence: str
    threshold: float
    columns: list[Floats]
    response: Floats
    outcomes: tuple[str, str]
    quantity: str
    held: Mapping[str, Any]


def axes_in_use(ax: "Axes | None") -> tuple[str | None, str | None]:
    """The columns of a boundary that is already drawn here."""
    drawn = [] if ax is None else [line for line in ax.lines if line.get_gid() == _BOUNDARY]
    return _COLUMNS.get(drawn[0], (None, None)) if drawn else (None, None)


def draw_boundary(
    ax: "Axes | None", picture: BoundaryPicture, label: str | None, legend: bool
) -> "Axes":
    """A boundary with a `label` is one of several, so it gets a colour of its own and no tint."""
    ax, names = canvas.open_axes(ax), list(picture.grid)
    labels = (*names, picture.quantity)[:2]
    used = axes_in_use(ax)
    if used[0] is not None and list(used[: len(names)]) != names:
        raise IrlsError(
            f"These axes show {used[1]} against {used[0]}, and this boundary is of {labels[1]} "
            f"against {labels[0]}. Give it the same x= and y=, or axes of its own."
        )
    earlier = sum(line.get_gid() == _BOUNDARY for line in ax.lines)
    is_alone = label is None and not earlier
    colour = canvas.ink(ax) if is_alone else canvas.colour(2 + earlier)
    style = {"color": colour, "linestyle": canvas.dashes(earlier), "gid": _BOUNDARY}
    x, y = [*picture.columns, picture.response][:2]  # with one column, the response is the height
    artists = _draw_rows(ax, picture.outcomes, picture.response, x, y)
    if picture.curve is None:
        artists += _draw_pieces(ax, picture, label, style)
    else:
        artists += _draw_crossings(ax, picture, picture.curve, label, style)
    _COLUMNS.update({line: labels for line in ax.lines if line.get_gid() == _BOUNDARY})
    is_tinted = is_alone and picture.curve is None and min(map(len, picture.grid.values())) > 1
    tint = {"color": canvas.colour(0), "alpha": 0.12}
    if is_tinted and (picture.excess_on(picture.grid) >= 0).any():
        from matplotlib.patches import Patch

        artists.append(Patch(linewidth=0, label=f"p > {picture.threshold:g}", **tint))
    if picture.absence and is_alone:
        note_absence(ax, picture.absence)
    canvas.label_axes(ax, *labels)
    canvas.note_held(ax, picture.held)
    if legend:
        canvas.legend_on_top(ax, artists)
    if is_tinted:  # last, as the legend moves the top of the axes
        _fill_axes(ax, picture, tint)
    return ax


def _fill_axes(ax: "Axes", picture: BoundaryPicture, tint: dict[str, Any]) -> None:
    """Tint the side of the events out to the edges. That also shows where p jumps."""
    with to_the_edges(ax, picture.grid) as grid:
        excess = picture.excess_on(grid)
        if (excess >= 0).any():
            ax.contourf(
                *grid.values(), excess.T, [0, 2], colors=[tint["color"]], alpha=tint["alpha"]
            )


def _draw_rows(
    ax: "Axes", labels: tuple[str, str], response: Floats, x: Floats, y: Floats
) -> "list[Artist]":
    """Mark events and non-events. A row of trials may be both."""
    drawn: list[Artist] = []
    for index, (marker, present) in enumerate((("+", response > 0), ("o", response < 1))):
        rows, share = marked_rows(present)
        points = np.column_stack([x[rows], y[rows]])
        if any(np.array_equal(line.get_xydata(), points) for line in ax.lines):
            continue  # another model of the same rows has drawn them
        is_named = any(line.get_marker() == marker for line in ax.lines)
        style = marker_style(marker, index, len(response), (1.3, 1)[index])
        lines = ax.plot(*points.T, label="_" if is_named else labels[index] + share, **style)
        drawn += [] if is_named else lines
    return drawn


def _draw_pieces(
    ax: "Axes", picture: BoundaryPicture, label: str | None, style: dict[str, Any]
) -> "list[Artist]":
    gap = np.full((1, 2), np.nan)
    parts = [part for piece in picture.pieces for part in (gap, piece)][1:]
    x, y = np.concatenate([gap[:0], *parts]).T
    label = (label or f"p = {picture.threshold:g}") + ("" if parts else " (not met)")
    return [*ax.plot(x, y, zorder=3, label=label, **style)]


def _draw_crossings(
    ax: "Axes", picture: BoundaryPicture, mean: Floats, label: str | None, style: dict[str, Any]
) -> "list[Artist]":
    """The fitted curve of a single predictor, and the points where it meets the threshold."""
    ((name, x),), threshold = picture.grid.items(), picture.threshold
    lines = ax.plot(x, without_jumps(mean), label=label or "fitted", **style)
    ax.axhline(threshold, **canvas.guide(ax))
    crossings = [float(piece.item()) for piece in picture.pieces]
    text = f"p = {threshold:g}" + ("" if crossings else " (not met)")
    if 0 < len(crossings) <= 3:
        text += f" at {name} = {', '.join(map(canvas.show_value, crossings))}"
    colour = canvas.colour(2) if style["color"] == canvas.ink(ax) else style["color"]
    lines += ax.plot(
        crossings, [threshold] * len(crossings), "D", color=colour, zorder=3, label=text
    )
    return [*lines]
