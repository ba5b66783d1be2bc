"""A forest plot: each coefficient, ratio or other estimate with its interval."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats, Mask
from irls.errors import IrlsError
from irls.report.frames import read_estimates
from irls.report.layouts import short_p_value, with_interval
from irls.report.model_column import Entry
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
    or no interval says so in its label. Each estimate and interval is printed beside its row, and
    for the subgroups of ``odds_ratios(by=)`` so are the counts and the interaction's p-value.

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
        table = table.assign(remark=remarks)
        return draw_forest(ax, table, found.null, f"{label} ({interval})", _of_subgroups(frame))


def _of_subgroups(frame: pd.DataFrame) -> dict[str, list[str]]:
    """The counts on both sides of each ratio, and each interaction's p-value in its first row."""
    if "p_interaction" not in frame:
        return {}

    def counts(prefix: str) -> list[str]:
        pairs = frame.reindex(columns=[f"{prefix}events", f"{prefix}total"]).to_numpy(np.float64)
        return ["/".join(map(formatting.total, pair[np.isfinite(pair)])) for pair in pairs]

    sides = zip(counts(""), counts("reference_"), strict=True)
    totals, has_events = (
        Provenance.of(frame).totals,
        "events" in frame and frame["events"].notna().any(),
    )
    heading = f"Events/{totals}" if has_events else totals.capitalize()
    tests = frame["p_interaction"].astype(np.float64)
    return {
        heading: [" vs ".join(pair) if all(pair) else "" for pair in sides],
        "p for\ninteraction": [*map(short_p_value, tests.mask(tests == tests.shift()))],
    }


def _remark(null: float | None, name: Name, estimate: float, low: float, high: float) -> str:
    if np.isnan(estimate):
        return "" if name.kind == "curve" else "no estimate"
    if np.isinf(estimate) or (null == 1 and estimate == 0):
        return f"estimate {estimate:g}"
    is_reference = estimate == null
    return "no interval" if np.isnan([low, high]).all() and not is_reference else ""


def draw_forest(
    ax: "Axes | None",
    table: pd.DataFrame,
    null: float | None,
    label: str,
    further: Mapping[str, list[str]] | None = None,
) -> "Axes":
    """`table` has a `term`, a figure with its two bounds, and a `remark` for each row.

    `null` is the figure under no effect: 1 for ratios, 0 for differences, and None for levels.
    `further` columns of text, by heading, follow that of the figures.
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

    is_new = ax is None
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
    figures = [*map(partial(_in_words, are_ratios), is_reference, values.T)]
    heading = ("Ratio" if are_ratios else "Estimate") + " (CI)" * bool(
        np.isfinite(values[1:]).any()
    )
    texts = _print_columns(ax, {heading: figures, **(further or {})})
    if is_new:
        canvas.widen(ax, texts + max(t.get_window_extent().width for t in ax.get_yticklabels()))
    return ax


def _in_words(is_ratio: bool, is_reference: bool, figures: Floats) -> str:
    if is_reference or np.isnan(figures[0]):
        return "reference" if is_reference and is_ratio else ""
    estimate, low, high = np.log(figures) if is_ratio else figures
    text = with_interval(Entry(estimate, conf_low=low, conf_high=high), is_ratio, None)
    return text.removesuffix(" (no interval)")  # the row's label says so


def _print_columns(ax: "Axes", columns: Mapping[str, list[str]]) -> float:
    """Print columns of text to the right of the axes, and return their width in pixels."""
    size, left = float(ax.get_yticklabels()[0].get_fontsize()), 0.0
    style: dict[str, Any] = {
        "textcoords": "offset points",
        "fontsize": size,
        "annotation_clip": False,
    }
    style |= {"color": canvas.ink(ax), **canvas.LITERAL}
    for heading, cells in columns.items():
        if not any(cells):
            continue
        left += size
        beside = ("axes fraction", "data")
        texts = [
            ax.annotate(text, (1, row), (left, 0), beside, va="center", **style)
            for row, text in enumerate(cells)
        ]
        texts.append(ax.annotate(heading, (1, 1), (left, 2), "axes fraction", va="bottom", **style))
        left += max(text.get_window_extent().width for text in texts) * 72 / ax.figure.dpi
    return left * ax.figure.dpi / 72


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
