"""The summary of one fit, and the shorter overview that is its `repr`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats, Mask
from irls.errors import counted
from irls.report.document import Document
from irls.report.parts import Facts, Grid, Nested, Notes

OVERVIEW_ROWS = 20


class Section(NamedTuple):
    """Coefficients under one heading: those at `places`, then a `folded` line for each long term.

    `labels` has the label of every coefficient of the model, by place.
    """

    heading: str
    places: list[int]
    folded: list[str]
    labels: Sequence[str]

    def rows(self, cells: Callable[[int], list[str]], width: int) -> list[list[str]]:
        rows = [[self.labels[j], *cells(j)] for j in self.places]
        rows += [[line, *[""] * width] for line in self.folded]
        if not self.heading:
            return rows
        return [[self.heading, *[""] * width], *([Nested(label), *rest] for label, *rest in rows)]


@dataclass(frozen=True)
class Coefficients:
    """A `tidy` table with 1 − `alpha` intervals, and how to show it.

    Beside a coefficient that is not `finite`, what does not exist is left empty, as is all of a
    `blank` row. With a `ratio_name`, the figures are exponentiated.
    """

    tidy: pd.DataFrame
    alpha: float
    finite: Mask
    blank: Mask
    ratio_name: str | None
    statistic_name: str | None
    has_p_values: bool
    sections: list[Section]


def summarise(
    title: str, above: dict[str, str], table: Coefficients, below: dict[str, str], notes: list[str]
) -> Document:
    if any(section.folded for section in table.sections):
        notes = [*notes, "Terms with many levels take one line each. tidy() has every coefficient."]
    figures = [Facts(below)] if below else []  # a pooled result may have none
    return Document(title, [Facts(above), _grid(table), *figures, Notes(notes)])


def overview(
    title: str,
    facts: dict[str, str],
    figures: tuple[Floats, Floats, Mask],
    sections: list[Section],
    notes: list[str],
) -> Document:
    """The first coefficients. `figures` are the estimates, their errors, and which are finite."""
    values, errors, finite = figures

    def cells(j: int) -> list[str]:
        error = formatting.number(errors[j]) if finite[j] else ""
        return [formatting.number(values[j], error=errors[j]), error]

    grid, n_left = _first_rows(["estimate", "std err"], cells, sections, OVERVIEW_ROWS)
    more = counted(n_left, "more coefficient") + " and " if n_left else ""
    advice = f"summary() has {more}the details."
    if any(section.folded for section in sections):
        advice += " tidy() has every level."
    return Document(title, [Facts(facts), grid, Notes([*notes, advice])])


def selection(
    title: str,
    facts: dict[str, str],
    values: Floats,
    ratio_name: str | None,
    sections: list[Section],
    room: int,
    notes: list[str],
) -> Document:
    """Estimates without errors, for as many rows as there is `room` for."""
    show = formatting.ratio if ratio_name else formatting.number
    header = [ratio_name or "estimate"]
    grid, n_left = _first_rows(header, lambda j: [show(values[j])], sections, room)
    more = [f"params has {counted(n_left, 'more nonzero coefficient')}."] if n_left else []
    return Document(title, [Facts(facts), grid, Notes([*more, *notes])])


def _first_rows(
    header: list[str], cells: Callable[[int], list[str]], sections: list[Section], room: int
) -> tuple[Grid, int]:
    """A table of as many coefficients as there is `room` for, and the number left out."""
    shown = []
    for section in sections:
        if room > 0:
            shown.append(section._replace(places=section.places[:room]).rows(cells, len(header)))
        room -= len(section.places)
    return Grid(["", *header], shown), max(-room, 0)


def _degrees(df: float) -> str:
    return "" if np.isnan(df) else f"{df:,.{1 if df < 1000 else 0}f}"


def _grid(table: Coefficients) -> Grid:
    on_scale = formatting.ratio if table.ratio_name else formatting.number
    errors = table.tidy["std_error"].to_numpy()

    def column(name: str, show: Callable[[float, float], str]) -> list[str]:
        values = table.tidy[name].to_numpy()
        blank = np.isnan(values) & ~table.finite & (name != "estimate") | table.blank
        return ["" if b else show(v, e) for v, e, b in zip(values, errors, blank, strict=True)]

    estimates = column("estimate", lambda value, error: on_scale(value, error=error))
    columns = [(table.ratio_name or "estimate", estimates)]
    if not table.ratio_name:
        columns.append(("std err", column("std_error", lambda v, _: formatting.number(v))))
    if name := table.statistic_name:
        columns.append((name, column("statistic", lambda v, _: formatting.statistic(v))))
    if table.has_p_values:
        columns.append(("p-value", column("p_value", lambda v, _: formatting.p_value(v))))
    for name, share in (("conf_low", table.alpha / 2), ("conf_high", 1 - table.alpha / 2)):
        bounds = column(name, lambda value, error: on_scale(value, digits=3, error=error))
        columns.append((formatting.percent(share), bounds))
    if "df" in table.tidy:
        columns.append(("df", column("df", lambda v, _: _degrees(v))))
    if "fmi" in table.tidy:
        columns.append(("fmi", column("fmi", lambda v, _: "" if np.isnan(v) else f"{v:.3f}")))
    header, cells = zip(*columns, strict=True)

    def row(j: int) -> list[str]:
        return [column[j] for column in cells]

    return Grid(["", *header], [section.rows(row, len(header)) for section in table.sections])
