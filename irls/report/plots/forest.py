"""A forest plot: each coefficient, or its ratio, with its interval."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irls.arrays import Floats, Mask
from irls.errors import IrlsError, require_choice
from irls.model.record import Record
from irls.report.plots import canvas
from irls.report.ratios import ratio_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS = 100
_LARGEST_LOG = 230  # a ratio beyond 1e100 would overflow the axis's own arithmetic


def draw_coefficients(
    ax: "Axes | None",
    record: Record,
    tidy: pd.DataFrame,
    terms: str | Sequence[str] | None,
    alpha: float,
) -> "Axes":
    name = record.ratio_name
    table = ratio_table(record, tidy) if name else tidy.iloc[int(record.spec.has_intercept) :]
    table = _select(record, table, terms)
    labels = table["term"].tolist()
    values = table[[table.columns[1], "conf_low", "conf_high"]].to_numpy(dtype=np.float64).T
    drawable = np.abs(np.log(values)) < _LARGEST_LOG if name else np.isfinite(values)
    estimate, low, high = np.where(drawable, values, np.nan)
    null, rows = float(bool(name)), np.arange(len(table))

    ax, colour = canvas.open_axes(ax, rows=len(rows)), canvas.colour(0)
    ax.set_xscale("log" if name else "linear")
    ax.axvline(null, **canvas.guide(ax))
    ax.hlines(rows, low, high, color=colour)
    is_reference = (estimate == null) & np.isnan(values[1:]).all(axis=0)
    for shown, fill in ((~is_reference, "full"), (is_reference, "none")):
        ax.plot(estimate[shown], rows[shown], "s", color=colour, fillstyle=fill, markersize=5)
    _draw_open_intervals(ax, values, drawable)
    if name:
        _ratio_ticks(ax)

    for row in np.flatnonzero(~drawable[0]):
        labels[row] += _why_missing(tidy, labels[row], values[0, row])
    ax.set_yticks(rows, labels, **canvas.LITERAL)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    room = canvas.size_in_points(ax)[1] / len(rows)
    for text in ax.get_yticklabels():
        text.set_fontsize(min(float(text.get_fontsize()), 0.8 * room))
    what = f"{(name or 'coefficient').capitalize()} for {record.spec.response.factor.code}"
    if record.spec.response.other is not None:
        what += f" = {record.spec.response.event}"
    canvas.label_axes(ax, f"{what} ({100 * (1 - alpha):g}% CI)", "")
    return ax


def _select(record: Record, table: pd.DataFrame, terms: str | Sequence[str] | None) -> pd.DataFrame:
    spec = record.spec
    if terms is not None:
        known = {term.name: term for term in spec.terms[spec.has_intercept :]}
        wanted = np.zeros(len(table), bool)
        for name in [terms] if isinstance(terms, str) else terms:
            require_choice("terms", name, known)
            labels = table["term"]
            wanted |= labels.isin([spec.column_names[j] for j in spec.term_columns[known[name]]])
            wanted |= labels == f"{name} (curve)"
            wanted |= labels.str.startswith(f"{name}[") & labels.str.endswith(" (reference)")
        table = table[np.asarray(wanted)]
    if not len(table):
        raise IrlsError("There is no coefficient to plot besides the intercept. Add a term.")
    if len(table) > MAX_ROWS:
        raise IrlsError(
            f"A legible plot holds up to {MAX_ROWS} coefficients, not {len(table):,}. "
            "Choose some with terms=[...]."
        )
    return table


def _why_missing(tidy: pd.DataFrame, label: str, shown: float) -> str:
    coefficients = tidy["estimate"][tidy["term"] == label]
    if not np.isfinite(coefficients).all():
        return " (no finite estimate)"
    return " (off the scale)" if not np.isnan(shown) else " (baseline)" * len(coefficients)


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


def _ratio_ticks(ax: "Axes") -> None:
    """Plain numbers such as 0.5, 1 and 2, far enough apart for any range."""
    from matplotlib import ticker

    low, high = ax.get_xlim()
    locator: ticker.Locator = ticker.LogLocator(numticks=6)
    if high / low < 6:
        locator = ticker.MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    elif high / low < 300:
        locator = ticker.LogLocator(subs=(1, 2, 5) if high / low < 60 else (1, 3), numticks=99)
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:.10g}"))
    ax.xaxis.set_minor_locator(ticker.NullLocator())
