"""The coefficients of a factor of periods, with time along the x axis."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_event_study(
    ax: "Axes | None", table: pd.DataFrame, labels: tuple[str, str], base_label: str
) -> "Axes":
    """`table` is indexed by period, and has an `estimate`, its bounds and `is_base`."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.ticker import MaxNLocator

    ax, periods = canvas.open_axes(ax), table.index.to_numpy()
    colour = canvas.colour(sum(line.get_gid() == "estimates" for line in ax.lines))
    shown = table[["estimate", "conf_low", "conf_high"]].replace([np.inf, -np.inf], np.nan)
    is_base, is_missing = table["is_base"].to_numpy(), shown["estimate"].isna().to_numpy()
    ax.axhline(0, **canvas.guide(ax))
    ax.vlines(periods, shown["conf_low"], shown["conf_high"], color=colour)
    ax.plot(periods[~is_base], shown["estimate"][~is_base], "o", color=colour, gid="estimates")
    base = ax.plot(periods[is_base], [0] * is_base.sum(), "o", color=colour, fillstyle="none")
    base[0].set_label(base_label)
    others = []
    if is_missing.any():
        zeros = np.zeros(is_missing.sum())
        others = ax.plot(periods[is_missing], zeros, "x", color=canvas.ink(ax), label="no estimate")
    if periods.dtype.kind in "iuf" and not (periods % 1).any():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    elif periods.dtype.kind == "M":
        ticks = AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(ticks)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
    canvas.label_axes(ax, *labels)
    if ax.get_legend() is None:
        canvas.legend_on_top(ax, [*base, *others])
    return ax
