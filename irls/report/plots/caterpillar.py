"""A caterpillar plot: the groups' random effects in order, each with its interval."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irls import formatting
from irls.report.plots import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS, _MOST_GROUPS = 50, 1000


def draw_caterpillar(ax: "Axes | None", effects: pd.DataFrame, grouping: str, label: str) -> "Axes":
    """`effects` has `estimate`, `conf_low` and `conf_high` for each group. Many go unnamed."""
    count = len(effects)
    ranks = np.linspace(0, count - 1, min(count, _MOST_GROUPS)).round().astype(int)
    shown, are_named = effects.sort_values("estimate").iloc[ranks], count <= _MOST_LABELS
    ax, colour = canvas.open_axes(ax, rows=(2 * count // 3 + 1) * are_named), canvas.colour(0)
    ax.axvline(0, **canvas.guide(ax))
    look = (1.2, 1.0, 4.0) if are_named else (0.6, 0.4, 1.5)
    ax.hlines(ranks + 1, shown["conf_low"], shown["conf_high"], colour, lw=look[0], alpha=look[1])
    ax.plot(shown["estimate"], ranks + 1, "o", color=colour, markersize=look[2])
    if are_named:
        ax.set_yticks(ranks + 1, map(formatting.level, shown.index), **canvas.LITERAL)
        ax.set_ylim(0.3, count + 0.7)
    else:
        some = f" ({len(shown):,} of {count:,} shown)" * (len(shown) < count)
        grouping += f", by rank{some}"
    canvas.label_axes(ax, label, grouping)
    return ax
