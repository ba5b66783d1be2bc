"""An elastic net's coefficients, and its held-out deviance, against the penalty."""

from typing import TYPE_CHECKING

import numpy as np

from irls.arrays import Floats
from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED = 6


def draw_path(
    ax: "Axes | None", penalties: Floats, values: Floats, names: list[str], step: int, label: str
) -> "Axes":
    """`values` has the shape (penalties, names). The largest at the chosen `step` are named."""
    ax = canvas.open_axes(ax)
    order = np.lexsort([-np.abs(values[-1]), -np.abs(values[step])])
    others = order[_NAMED:]
    if len(others):  # one broken line, as thousands of lines draw slowly
        x, y = np.append(penalties, np.nan), np.vstack([values[:, others], others * np.nan])
        ax.plot(np.tile(x, len(others)), y.T.ravel(), color=canvas.ink(ax), alpha=0.2, lw=0.7)
    lines = [
        ax.plot(penalties, values[:, j], color=canvas.colour(rank), label=names[j])[0]
        for rank, j in enumerate(order[:_NAMED])
    ]
    lines.append(ax.axvline(penalties[step], label="chosen", **canvas.guide(ax)))
    _label_axes(ax, label)
    canvas.legend_on_top(ax, lines)
    return ax


def draw_cv(
    ax: "Axes | None", penalties: Floats, deviances: Floats, marks: dict[str, int]
) -> "Axes":
    ax, (means, errors) = canvas.open_axes(ax), deviances
    colour = canvas.colour(0)
    lines = ax.plot(penalties, means, ".-", color=colour, label="mean ± 1 standard error")
    ax.fill_between(penalties, means - errors, means + errors, color=colour, alpha=0.2, lw=0)
    for rank, (label, step) in enumerate(marks.items(), 1):
        look = {"color": canvas.colour(rank), "linestyle": canvas.dashes(rank), "label": label}
        lines.append(ax.axvline(penalties[step], **look))
    _label_axes(ax, "Held-out deviance")
    canvas.legend_on_top(ax, lines)
    return ax


def _label_axes(ax: "Axes", y: str) -> None:
    ax.set_xscale("log")
    ax.xaxis.set_inverted(True)  # the model grows from left to right
    canvas.label_axes(ax, "Penalty", y)
