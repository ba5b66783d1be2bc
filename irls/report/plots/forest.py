"""A forest plot: each coefficient, ratio or other estimate with its interval."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irls.arrays import Floats, Mask
from irls.errors import IrlsError
from irls.report.frames import read_estimates
from irls.report.names import Name
from irls.report.plots import canvas
from irls.report.provenance import Provenance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 100
_LARGEST_LOG = 230  # a ratio beyond 1e100 would overflow the axis's own arithmetic


def plot_estimates(frame: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """A forest plot of a frame of estimates, with its rows from top to bottom.

    Ratios get a log axis and a line at 1, and differences a line at 0. A row that has no estimate
    or no interval says so in its label.

    Parameters
    ----------
    frame : DataFrame
        From `margins`, `marginal_effects`, `estimate`, `odds_ratios` or `tidy`. It may have been
        filtered or sorted.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> irls.plot_estimates(fit.odds_ratios()).get_xscale()
    'log'
    """
    if not isinstance(frame, pd.DataFrame):
        raise IrlsError(
            f"plot_estimates takes a frame such as fit.odds_ratios(), not {type(frame).__name__}."
        )
    if not 0 < len(frame) <= MAX_ROWS:
        raise IrlsError(
            f"A plot holds from 1 to {MAX_ROWS} rows, not {len(frame):,}. Filter the frame to suit."
        )
    found = read_estimates(frame)
    table = found.figures[["estimate", "conf_low", "conf_high"]]
    table.insert(0, "term", [name.label for name in found.names])
    remarks = [
        _remark(found.null, name, *figures)
        for name, figures in zip(found.names, table.iloc[:, 1:].to_numpy(), strict=True)
    ]
    label = found.kind[:1].upper() + found.kind[1:]
    if quantity := Provenance.of(frame).quantity:
        label += f", {quantity}"
    interval = f"{found.confidence} CI" if found.confidence else "with confidence intervals"
    with np.errstate(all="ignore"):  # the logarithm of a ratio of 0
        return draw_forest(ax, table.assign(remark=remarks), found.null, f"{label} ({interval})")


def _remark(null: float | None, name: Name, estimate: float, low: float, high: float) -> str:
    if np.isnan(estimate):
        return "" if name.kind == "curve" else "no estimate"
    if np.isinf(estimate) or (null == 1 and estimate == 0):
        return f"estimate {estimate:g}"
    is_reference = estimate == null
    return "no interval" if np.isnan([low, high]).all() and not is_reference else ""


def draw_forest(ax: "Axes | None", table: pd.DataFrame, null: float | None, label: str) -> "Axes":
    """`table` has a `term`, a figure with its two bounds, and a `remark` for each row.

    `null` is the figure under no effect: 1 for ratios, 0 for differences, and None for levels.
    """
    are_ratios = null == 1
    if not len(table):
        raise IrlsError("There is no coefficient to plot besides the intercept. Add a term.")
    if len(table) > MAX_ROWS:
        raise IrlsError(
            f"A legible plot holds up to {MAX_ROWS} coefficients, not {len(table):,}. "
            "Choose some with terms=[...]."
        )
    labels, values = table["term"].tolist(), table.iloc[:, 1:4].to_numpy(dtype=np.float64).T
    drawable = np.abs(np.log(values)) < _LARGEST_LOG if are_ratios else np.isfinite(values)
    estimate, low, high = np.where(drawable, values, np.nan)
    rows = np.arange(len(table))

    ax, colour = canvas.open_axes(ax, rows=len(rows)), canvas.colour(0)
    ax.set_xscale("log" if are_ratios else "linear")
    if null is not None:
        ax.axvline(null, **canvas.guide(ax))
    ax.hlines(rows, low, high, color=colour)
    is_reference = (estimate == null) & np.isnan(values[1:]).all(axis=0)
    for shown, fill in ((~is_reference, "full"), (is_reference, "none")):
        ax.plot(estimate[shown], rows[shown], "s", color=colour, fillstyle=fill, markersize=5)
    _draw_open_intervals(ax, values, drawable)
    if are_ratios:
        canvas.ratio_ticks(ax.xaxis)

    is_off_scale = ~drawable[0] & ~np.isnan(values[0])
    for row, remark in enumerate(table["remark"]):
        if remark or is_off_scale[row]:
            labels[row] += f" ({remark or 'off the scale'})"
    ax.set_yticks(rows, labels, **canvas.LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    room = canvas.size_in_points(ax)[1] / len(rows)
    for text in ax.get_yticklabels():
        text.set_fontsize(min(float(text.get_fontsize()), 0.8 * room))
    canvas.label_axes(ax, label, "")
    return ax


def _draw_open_intervals(ax: "Axes", values: Floats, drawable: Mask) -> None:
    """An interval with only one bound runs to an arrowhead at the edge of the axes."""
    one_sided = np.flatnonzero((drawable[1] != drawable[2]) & ~np.isnan(values[1:]).any(axis=0))
    bounds = np.where(drawable[1], values[1], values[2])[one_sided]
    if not len(bounds):
        return
    colour = canvas.colour(0)
    ax.plot(bounds, one_sided, "|", color=colour)
    ax.margins(x=0.2)
    left, right = ax.set_xlim(ax.get_xlim())
    for row, bound in zip(one_sided, bounds, strict=True):
        edge, head = (right, ">") if drawable[1, row] else (left, "<")
        ax.plot([bound, edge], [row, row], marker=head, markevery=[1], color=colour, clip_on=False)
