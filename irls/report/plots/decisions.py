"""Plots that help to choose a threshold: the decision curve, and precision against recall."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_net_benefit(ax: "Axes | None", table: pd.DataFrame, label: str) -> "Axes":
    ax = canvas.open_axes(ax)
    x, model, everyone, nobody = table.sort_values("threshold").to_numpy().T
    lines, marker = [], "o" if len(x) == 1 else ""
    if not canvas.series_drawn(ax):
        lines += ax.plot(x, everyone, marker=marker, label="Treat all", **canvas.guide(ax))
        lines += ax.plot(x, nobody, label="Treat none", color=canvas.ink(ax), linewidth=0.5)
    references = [line for line in ax.lines if str(line.get_label()).startswith("Treat ")]
    index = max(canvas.series_drawn(ax) - len(references), 0)  # at first there is no legend
    look = {"color": canvas.colour(index), "linestyle": canvas.dashes(index)}
    # Treating all has the benefit 1 − (1 − prevalence)/(1 − threshold), which depends on the rows.
    shares = [
        (1 - y) * (1 - t) for t, y in (np.asarray(line.get_xydata())[0] for line in references[:1])
    ]
    if not np.allclose(shares, (1 - everyone[0]) * (1 - x[0])):
        style = {"color": look["color"], "linestyle": ":", "linewidth": 1}
        lines += ax.plot(x, everyone, marker=marker, label=f"Treat all, {label}", **style)
    lines += ax.plot(x, model, marker=marker, label=label, **look)
    if (top := ax.dataLim.y1) > 0:  # treating all falls without bound, and would flatten the rest
        ax.set_ylim(-0.2 * top, 1.05 * top)
    canvas.label_axes(ax, "Threshold probability", "Net benefit")
    canvas.legend(ax, lines, loc="upper right", fontsize="small")
    return ax


def draw_precision_recall(ax: "Axes | None", curve: pd.DataFrame, label: str) -> "Axes":
    """Steps, whose area is the average precision, over a line at the prevalence."""
    ax = canvas.open_axes(ax)
    index, precision = canvas.series_drawn(ax), curve["precision"].to_numpy()
    x, y = np.append(0, curve["recall"]), np.append(precision[0], precision)
    look = {"color": canvas.colour(index), "linestyle": canvas.dashes(index)}
    lines = ax.plot(x, y, drawstyle="steps-pre", label=label, **look)
    if not index:
        ax.axhline(precision[-1], **canvas.guide(ax))
    ax.set_ylim(0, 1.04 * ax.dataLim.y1)
    canvas.label_axes(ax, "Recall", "Precision")
    canvas.legend_on_top(ax, lines)
    return ax
