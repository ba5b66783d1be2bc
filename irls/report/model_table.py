"""Several fits, or their marginal effects, side by side."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from irls import formatting
from irls.errors import IrlsError, listing
from irls.report.document import Document
from irls.report.parts import Grid, Notes
from irls.report.provenance import Provenance

Selector: TypeAlias = str | re.Pattern[str]
Selectors: TypeAlias = Selector | Sequence[Selector] | None

STARS = (0.05, 0.01, 0.001)

_FIGURES = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
_FOOTER = [
    *("Modelled", "Family", "Link", "Penalty", "Estimates", "Errors", "Clusters", "Rows"),
    *("Log-likelihood", "AIC", "BIC", "Pseudo R-squared", "Dispersion", "Theta"),
]


@dataclass(frozen=True)
class Entry:
    """One estimate, the term and columns that it belongs to, and the error or interval under it."""

    term: str
    variables: set[str]
    estimate: str
    spread: str
    p_value: float


@dataclass(frozen=True)
class ModelColumn:
    """One model's entries by row label, its lines of the footer, and its cautions."""

    entries: dict[str, Entry]
    footer: dict[str, str]
    notes: list[str]
    fingerprint: dict[str, int] = field(default_factory=dict)
    has_ratios: bool = False
    baseline_note: str | None = None


def effects_column(effects: pd.DataFrame) -> ModelColumn:
    """A frame of `marginal_effects()`. A slope shares its row with the variable's coefficient."""
    if lacking := [name for name in ("variable", "contrast", *_FIGURES) if name not in effects]:
        raise IrlsError(
            f"This frame lacks the columns {listing(lacking)}. irls.table takes results, and the "
            "frames that marginal_effects() returns."
        )
    # The columns of at= and by= lie between the labels and the figures.
    settings = list(effects.loc[:, "contrast":"estimate"].columns[1:-1])
    entries = {}
    for row in effects.to_dict("records"):
        variable = str(row["variable"])
        label = variable if row["contrast"] == "dY/dX" else f"{variable}: {row['contrast']}"
        if settings:
            label += f" ({', '.join(f'{name} = {row[name]}' for name in settings)})"
        if label in entries:
            raise IrlsError(f"The frame has two rows for {label}. Pass each fit's frame by itself.")
        entries[label] = entry(variable, {variable}, row, exponentiate=False)
    source = Provenance.of(effects)
    return ModelColumn(entries, {**source.footer, "Estimates": "marginal effects"}, source.cautions)


def entry(term: str, variables: set[str], row: Mapping[Any, float], exponentiate: bool) -> Entry:
    on_scale, error = formatting.ratio if exponentiate else formatting.number, row["std_error"]
    if exponentiate:
        low, high = (on_scale(row[end], 3, 3, error) for end in ("conf_low", "conf_high"))
        spread = f"[{low}, {high}]"
    else:
        spread = f"({formatting.number(error, 4, 3)})"
    spread = spread if math.isfinite(row["estimate"]) else ""
    return Entry(term, variables, on_scale(row["estimate"], 4, 3, error), spread, row["p_value"])


def side_by_side(
    columns: list[ModelColumn], names: list[str], keep: Selectors, drop: Selectors, stars: Any
) -> Document:
    """The table: two rows for each estimate, the figures of each fit, and the notes."""
    levels = _star_levels(stars)
    everything = list(dict.fromkeys(label for column in columns for label in column.entries))
    kept = everything if keep is None else _select("keep", keep, columns)
    dropped = set() if drop is None else set(_select("drop", drop, columns))
    labels, body = [label for label in kept if label not in dropped], []
    for label in labels:
        entries = [column.entries.get(label) for column in columns]
        body.append([label, *(_starred(cell, levels) if cell else "" for cell in entries)])
        if any(spreads := [cell.spread if cell else "" for cell in entries]):
            body.append(["", *spreads])
    footer = [[label, *(column.footer.get(label, "") for column in columns)] for label in _FOOTER]
    footer = [row for row in footer if any(row[1:]) and set(row) != {"Estimates", "coefficients"}]

    notes, shown = [_legend(columns, levels), *_differences(columns, names)], set(labels)
    if hidden := {e.term: None for c in columns for k, e in c.entries.items() if k not in shown}:
        notes.append(f"Estimates not shown belong to {listing(hidden, 20, str)}.")
    applies_to: dict[str, list[str]] = {}
    for name, column in zip(names, columns, strict=True):
        shows_baseline = "Intercept" in shown or "Intercept" not in column.entries
        for note in filter(None, [*column.notes, column.baseline_note if shows_baseline else None]):
            applies_to.setdefault(note, []).append(name)
    for note, models in applies_to.items():
        notes.append(note if len(models) == len(names) else f"For {', '.join(models)}: {note}")
    return Document("", [Grid(["", *names], [body, footer]), Notes(notes)])


def _star_levels(stars: Any) -> list[float]:
    if stars is None or isinstance(stars, bool):
        return list(STARS) if stars else []
    if isinstance(stars, list | tuple) and all(isinstance(p, float) and 0 < p < 1 for p in stars):
        return sorted(set(stars), reverse=True)
    raise IrlsError(f"stars={stars!r} must be False, or p-values such as (0.1, 0.05, 0.01).")


def _starred(entry: Entry, levels: list[float]) -> str:
    return entry.estimate + "*" * sum(entry.p_value < level for level in levels)


def _select(option: str, selection: Selectors, columns: list[ModelColumn]) -> list[str]:
    """The labels that are asked for, in the order in which they are."""
    entries = {label: entry for column in columns for label, entry in column.entries.items()}
    labels: list[str] = []
    for wanted in [selection] if isinstance(selection, str | re.Pattern) else selection or ():
        if isinstance(wanted, re.Pattern):
            found = list(filter(wanted.search, entries))
        else:
            found = [label for label, entry in entries.items() if wanted in (label, entry.term)]
            found = found or [label for label, e in entries.items() if wanted in e.variables]
        if not found:
            raise IrlsError(
                f"{option} has {wanted!r}, which is no coefficient, term or variable of these "
                f"fits. Choose among {listing(entries)}, or pass a pattern made by re.compile."
            )
        labels += found
    return list(dict.fromkeys(labels))


def _legend(columns: list[ModelColumn], levels: list[float]) -> str:
    sentences = []
    if not all(column.has_ratios for column in columns):
        sentences.append("Standard errors in parentheses.")
    if any(column.has_ratios for column in columns):
        sentences.append("95% intervals in brackets.")
    tested = any(not math.isnan(e.p_value) for c in columns for e in c.entries.values())
    if levels and tested:
        key = (f"{'*' * count} p < {level:g}" for count, level in enumerate(levels, 1))
        sentences.append(", ".join(key) + ".")
    return " ".join(sentences)


def _differences(columns: list[ModelColumn], names: list[str]) -> Iterator[str]:
    """A note on the first two fits, if any, that are not of the same data."""
    for (name, one), (other_name, other) in itertools.combinations(
        zip(names, columns, strict=True), 2
    ):
        sizes = one.footer.get("Rows"), other.footer.get("Rows")
        if all(sizes) and sizes[0] != sizes[1]:
            how = f"use different rows ({sizes[0]} and {sizes[1]})"
        elif all(other.fingerprint.get(key, own) == own for key, own in one.fingerprint.items()):
            continue
        elif one.footer["Modelled"] != other.footer["Modelled"]:
            how = "model different responses"
        else:
            how = "use different rows or weights, though equally many"
        yield f"Caution: {name} and {other_name} {how}, so their fit statistics are not comparable."
        return
