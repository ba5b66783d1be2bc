"""Plots of responses against their fitted distribution: quantiles, and the rootogram."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irls.arrays import Mask
from irls.report.plots import canvas
from irls.report.plots.checks import draw_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_quantiles(ax: "Axes | None", table: pd.DataFrame, remark: str, label: str) -> "Axes":
    ax = canvas.open_axes(ax)
    x, y = table["expected"].to_numpy(), table["observed"].to_numpy()
    artists = draw_points(ax, x, y, _outside(table), "residual", markersize=4)
    if "low" in table:
        artists.append(ax.fill_between(x, table["low"], table["high"], **_band(ax)))
    ax.axline((0, 0), slope=1, **canvas.guide(ax))
    canvas.label_axes(ax, "Normal quantile" + remark, label)
    canvas.legend_on_top(ax, artists)
    return ax


def draw_rootogram(ax: "Axes | None", table: pd.DataFrame, remark: str, response: str) -> "Axes":
    """Bars hang from the expected frequencies, and so end at zero where the two agree."""
    ax, roots, x = canvas.open_axes(ax), table**0.5, np.arange(len(table))
    top, outside = roots["expected"].to_numpy(), _outside(table)
    heights = roots["observed"].to_numpy()
    artists: list[Any] = []
    for k, (bars, label) in enumerate([(~outside, "observed"), (outside, "outside the band")]):
        if bars.any():
            look: dict[str, Any] = {"color": canvas.colour(k), "alpha": 0.7, "label": label}
            artists.append(ax.bar(x[bars], -heights[bars], bottom=top[bars], **look))
    artists += ax.plot(x, top, "o-", color=canvas.ink(ax), markersize=4, label="expected")
    if "low" in table:
        edges = np.add.outer(x, [-0.5, 0.5]).ravel()
        low, high = (np.repeat(top - roots[end].to_numpy(), 2) for end in ("high", "low"))
        artists.append(ax.fill_between(edges, low, high, **_band(ax)))
    ax.axhline(0, **canvas.guide(ax))
    ax.use_sticky_edges = False
    _label_counts(ax, table.index[:-1].astype(int).tolist())
    canvas.label_axes(ax, response + remark, "Square root of the frequency")
    canvas.legend_on_top(ax, artists)
    return ax


def _label_counts(ax: "Axes", bounds: list[int]) -> None:
    """Name the last bar, which has the higher counts, and as many others as there is room for."""
    starts = [0, *(bound + 1 for bound in bounds)]
    names = [f"{a}" if a == b else f"{a}–{b}" for a, b in zip(starts, bounds, strict=False)]
    names[0] = f"≤{bounds[0]}" if bounds[0] else "0"
    names.append(f"{starts[-1]}+")
    step = sum(len(name) + 2 for name in names) // 60 + 1
    shown = [*range(0, max(len(bounds) - step + 1, 1), step), len(bounds)]
    ax.set_xticks(shown, [names[k] for k in shown])


def _outside(table: pd.DataFrame) -> Mask:
    within = table["observed"].between(table.get("low", -np.inf), table.get("high", np.inf))
    return ~within.to_numpy()


def _band(ax: "Axes") -> dict[str, Any]:
    look = {"color": canvas.ink(ax), "alpha": 0.15, "linewidth": 0, "zorder": 0.9}
    return look | {"label": "95% band"}
