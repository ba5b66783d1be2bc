"""One column of a table of models: the figures of a fit, or of a frame of estimates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from irls import formatting
from irls.report.frames import read_estimates
from irls.report.names import Labels, Name, Piece
from irls.report.provenance import Provenance


@dataclass(frozen=True)
class Entry:
    """An estimate with its error, bounds and test, or a `remark` in its place."""

    estimate: float = math.nan
    std_error: float = math.nan
    conf_low: float = math.nan
    conf_high: float = math.nan
    p_value: float = math.nan
    remark: str = ""


def entries_of(frame: pd.DataFrame) -> list[Entry]:
    figures = frame[["estimate", "std_error", "conf_low", "conf_high", "p_value"]]
    return [Entry(*row) for row in figures.to_numpy().tolist()]


class RandomLine(NamedTuple):
    """A line on one grouping's random effects: its "Groups", an "SD", a "Corr" or its "ICC"."""

    kind: str
    grouping: str
    terms: tuple[str, ...] = ()

    def label(self, labels: Labels) -> str:
        grouping, *terms = (labels.get(name, name) for name in (self.grouping, *self.terms))
        return formatting.random_term(self.kind, grouping, tuple(terms))


@dataclass(frozen=True)
class ModelColumn:
    """One model's part of a table.

    `entries` and `counts` are keyed by the labels of `names`, and a name may have neither. If the
    column `has_ratios`, its entries are their logarithms. `footer` has lines by their label, and
    `statistics` the figures that `stats=` can ask for. `long_terms` have too many rows to read.

    The `source` is one fit, many crude fits, or a frame, which may leave out terms of its fit. Fits
    of the same data have the same `fingerprint`. `curve_notes` lists the terms that each note is
    about, so that the note is left out when they are.

    A fit has a column for each `outcome`, part or threshold with its own slopes. `modelled` gives
    that line of the footer under another name for the `response`. `own_cells` are the user's.
    """

    names: list[Name]
    entries: dict[str, Entry]
    footer: dict[str, str]
    statistics: dict[str, str]
    notes: list[str]
    has_ratios: bool
    has_errors: bool = field(default=True, kw_only=True)
    confidence: str = "95%"
    source: Literal["fit", "frame", "crude"] = "fit"
    fingerprint: dict[str, int] = field(default_factory=dict)
    baseline_note: str | None = None
    curve_notes: dict[str, list[str]] = field(default_factory=dict)
    long_terms: tuple[str, ...] = ()
    counts: dict[str, str] = field(default_factory=dict)
    counts_heading: str = ""
    absorbed: list[Name] = field(default_factory=list)
    random: dict[RandomLine, str] = field(default_factory=dict)
    outcome: str = ""
    response: Name | None = None
    modelled: Callable[[str], str] | None = None
    own_cells: dict[str, str] = field(default_factory=dict)

    @cached_property
    def shows_intervals(self) -> bool:
        """Whether intervals take the place of errors: for ratios, or in a frame that has none."""
        lacks_errors = all(math.isnan(entry.std_error) for entry in self.entries.values())
        return self.has_ratios or (self.source == "frame" and lacks_errors)


def absorbed_name(columns: Sequence[str]) -> Name:
    name, pieces = ":".join(columns), tuple(Piece(column, column, "all") for column in columns)
    return Name(name, name, frozenset(columns), pieces)


def frame_column(frame: pd.DataFrame) -> ModelColumn:
    found, source = read_estimates(frame), Provenance.of(frame)
    figures = found.figures
    if source.shows_intervals:
        figures["std_error"] = np.nan
    if found.null is None:  # nobody asks whether a risk is zero
        figures["p_value"] = np.nan
    elif found.null == 1:
        on_scale = ["estimate", "conf_low", "conf_high"]
        with np.errstate(all="ignore"):
            figures[on_scale] = np.log(figures[on_scale])
    entries: dict[str, Entry] = {}
    for name, entry in zip(found.names, entries_of(figures), strict=True):
        is_reference = name.kind == "reference" and entry.estimate == 0
        is_curve = name.kind == "curve" and math.isnan(entry.estimate)
        entries[name.label] = Entry(remark=name.kind) if is_reference or is_curve else entry
    return ModelColumn(
        found.names,
        entries,
        {**source.footer, "Estimates": found.kind},
        {"nobs": source.footer.get("Rows", "")},
        source.cautions,
        has_ratios=found.null == 1,
        confidence=found.confidence,
        source="frame",
        absorbed=[*map(absorbed_name, source.absorbed)],
    )


def sharing_rows(columns: list[ModelColumn]) -> list[ModelColumn]:
    """The columns, with each marginal effect in the row of the coefficient that compares the same.

    Fits may spell a factor differently, as `g` and `C(g)`. The nearest fit on the left decides.
    """

    def rows_of(column: ModelColumn) -> dict[tuple[str, str], Name]:
        names = column.names if column.source == "fit" else []
        return {contrast: name for name in names for contrast in name.contrasts}

    rows = {key: name for column in columns[::-1] for key, name in rows_of(column).items()}
    shared = []
    for column in columns:
        rows |= rows_of(column)
        if column.source == "frame":
            names, entries = [], {}
            for own in column.names:
                name = next((rows[key] for key in own.contrasts if key in rows), own)
                is_taken = name.label in entries or name.label in column.entries
                names.append(own if is_taken else name)
                entries[names[-1].label] = column.entries[own.label]
            column = replace(column, names=names, entries=entries)
        shared.append(column)
    return shared
