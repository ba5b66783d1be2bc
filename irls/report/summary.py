"""The summary of one fit, and the shorter overview that is its `repr`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats, Ints, Mask
from irls.errors import counted
from irls.report.document import Document
from irls.report.parts import Facts, Grid, Notes

OVERVIEW_ROWS = 20


@dataclass(frozen=True)
class Coefficients:
    """A `tidy` table with 1 − `alpha` intervals, and how to show it.

    Beside a coefficient that is not `finite`, what does not exist is left empty, as is all of a
    `blank` row. With a `ratio_name`, the figures are exponentiated. Each key of `folded` is a line
    that takes the place of some coefficients, after all the others.
    """

    tidy: pd.DataFrame
    alpha: float
    finite: Mask
    blank: Mask
    ratio_name: str | None
    statistic_name: str | None
    has_p_values: bool
    folded: Mapping[str, Ints]


def summarise(
    title: str, above: dict[str, str], table: Coefficients, below: dict[str, str], notes: list[str]
) -> Document:
    if table.folded:
        notes = [*notes, "Terms with many levels take one line each. tidy() has every coefficient."]
    return Document(title, [Facts(above), _grid(table), Facts(below), Notes(notes)])


def overview(
    title: str,
    facts: dict[str, str],
    names: Sequence[str],
    figures: tuple[Floats, Floats, Mask],
    folded: Mapping[str, Ints],
    notes: list[str],
) -> Document:
    """The first coefficients. `figures` are the estimates, their errors, and which are finite."""
    (values, errors, finite), listed, rows = figures, _unfolded(len(names), folded), []
    for j in listed[:OVERVIEW_ROWS]:
        value = formatting.number(values[j], error=errors[j])
        error = formatting.number(errors[j]) if finite[j] else ""
        rows.append([formatting.readable(names[j]), value, error])
    hidden = len(listed) - len(rows)
    more = counted(hidden, "more coefficient") + " and " if hidden else ""
    advice = f"summary() has {more}the details." + " tidy() has every level." * bool(folded)
    grid = Grid(["", "estimate", "std err"], [rows + [[line, "", ""] for line in folded]])
    return Document(title, [Facts(facts), grid, Notes([*notes, advice])])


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
    header, cells = zip(*columns, strict=True)
    names = table.tidy["term"].tolist()
    rows = [
        [formatting.readable(names[j]), *(column[j] for column in cells)]
        for j in _unfolded(len(names), table.folded)
    ]
    return Grid(["", *header], [rows + [[line, *[""] * len(header)] for line in table.folded]])


def _unfolded(count: int, folded: Mapping[str, Ints]) -> list[int]:
    hidden = {j for columns in folded.values() for j in columns.tolist()}
    return [j for j in range(count) if j not in hidden]
