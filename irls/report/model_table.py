"""Several fits, or frames of their estimates, side by side."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

from irls.errors import IrlsError, listing, require_choice
from irls.report import layouts
from irls.report.document import Document
from irls.report.footer import STATISTICS, Line, footer, sentences
from irls.report.model_column import ModelColumn, sharing_rows
from irls.report.names import Labels, Name, Selectors, matching, select, selectors
from irls.report.parts import Grid, Notes

Layout: TypeAlias = Literal["stacked", "clinical"]

STARS = (0.05, 0.01, 0.001)


@dataclass(frozen=True, kw_only=True)
class Style:
    """The arguments of `irls.table` that choose what is shown, checked before any refit."""

    layout: Layout
    keep: Selectors
    drop: Selectors
    stars: bool | Sequence[float]
    labels: Labels
    digits: int | None
    stats: str | Sequence[str] | None
    indicate: Mapping[str, Selectors] | None

    def __post_init__(self) -> None:
        require_choice("layout", self.layout, get_args(Layout))
        _star_levels(self.stars)
        if not (self.indicate is None or isinstance(self.indicate, Mapping)):
            raise IrlsError("indicate must be a dict, as in indicate={'Year effects': 'year'}.")


@dataclass(frozen=True)
class _Rows:
    """The rows of a table, after `keep`, `drop` and `indicate`.

    `shown` rows have estimates. `yes_no` are the rows that say which models have some terms, and
    `folded` are the terms with too many levels, which get such a row. `hidden` terms have estimates
    that appear nowhere. `wanted` terms were not left out by the user, even if they have no
    estimate.
    """

    shown: list[Name]
    yes_no: list[list[str]]
    folded: list[str]
    hidden: list[str]
    wanted: set[str]
    has_intercept: bool


def side_by_side(columns: list[ModelColumn], headings: list[str], style: Style) -> Document:
    """The table: the estimates, a Yes or No for groups of terms, each fit's figures, and notes."""
    columns, labels = sharing_rows(columns), style.labels
    rows, is_clinical = _choose_rows(columns, style), style.layout == "clinical"
    columns = _with_response_labels(columns, labels)
    titles = [
        f"{h} {c.outcome}" if h and c.outcome else h or c.outcome
        for h, c in zip(headings, columns, strict=True)
    ]

    def whose(places: list[int]) -> str:
        """Some columns by name. A model's heading stands for all of its outcomes."""
        others = {heading for i, heading in enumerate(headings) if i not in places}
        names = (titles[i] if headings[i] in {*others, ""} else headings[i] for i in places)
        return ", ".join(dict.fromkeys(names))

    below, noted = footer(columns, style.stats, labels, is_clinical)
    if is_clinical:
        outcomes = _outcome_titles(columns)
        if outcomes == [column.footer["Modelled"] for column in columns] and all(outcomes):
            below, noted = ([n for n in lines if n.name != "modelled"] for lines in (below, noted))
        grids = _clinical_grids(columns, headings, outcomes, rows, below, style)
        legend = layouts.clinical_legend(columns)
    else:
        stars = _star_levels(style.stars)
        body = layouts.stacked(columns, titles, rows.shown, labels, style.digits, stars)
        grids = [body.grid(rows.yes_no, [[line.label, *line.cells] for line in below])]
        legend = layouts.stacked_legend(columns, titles, stars)

    notes = [legend, " ".join(sentences(noted, whose)), *_differences(columns, titles)]
    if rows.hidden:
        terms = (labels.get(term, term) for term in rows.hidden)
        notes.append(f"Estimates not shown belong to {listing(terms, 20, str)}.")
    rebased = listing(_with_other_references(columns, rows.shown), show=str)
    if rebased and not is_clinical:
        notes.append(f"Caution: the fits measure {rebased} from different reference levels.")
    if rows.folded:
        notes.append("Terms with many levels take one line each. keep= or tidy() shows them.")
    notes += _cautions(columns, whose, rows.has_intercept, rows.wanted)
    return Document("", [*grids, Notes([*filter(None, notes)])])


def _with_response_labels(columns: list[ModelColumn], labels: Labels) -> list[ModelColumn]:
    """The user's words in the line on what is modelled. A frame follows the fit that it matches."""
    texts = {
        column.footer["Modelled"]: column.modelled(labels.row(column.response))
        for column in columns
        if column.response and column.modelled
    }
    own = [column.footer.get("Modelled", "") for column in columns]
    return [
        replace(
            column, footer=column.footer | {"Modelled": labels.get(text, texts.get(text, text))}
        )
        for column, text in zip(columns, own, strict=True)
    ]


def _outcome_titles(columns: list[ModelColumn]) -> list[str]:
    """What each column's outcome models. Thresholds model one thing, and so go by their names."""
    pairs = [(column.footer["Modelled"], column.outcome) for column in columns]
    uses = Counter(modelled for modelled, outcome in set(pairs) if outcome)
    return [modelled if outcome and uses[modelled] == 1 else outcome for modelled, outcome in pairs]


def _clinical_grids(
    columns: list[ModelColumn],
    headings: list[str],
    outcomes: list[str],
    rows: _Rows,
    below: list[Line],
    style: Style,
) -> list[Grid]:
    """A table for each outcome. Rows of the footer that they would repeat are given in the last."""
    panels: dict[str, list[int]] = {}
    for place, title in enumerate(outcomes):
        panels.setdefault(title, []).append(place)
    feet = [rows.yes_no, [[line.label, *line.cells] for line in below]]
    grids, later = list[Grid](), dict[tuple[str, ...], list[list[str]]]()
    for title, places in reversed(panels.items()):
        own, names = [columns[i] for i in places], [headings[i] for i in places]
        shown = [name for name in rows.shown if any(name.label in c.entries for c in own)]
        body = layouts.clinical(own, names, shown, style.labels, style.digits)
        cut = [[[label, *(cells[i] for i in places)] for label, *cells in part] for part in feet]
        given = later.setdefault(tuple(names), [])
        cut = [[row for row in part if any(row[1:]) and row not in given] for part in cut]
        if not given:
            given += itertools.chain(*cut)
        grids.insert(0, replace(body.grid(*cut), title=title))
    return grids


def _choose_rows(columns: list[ModelColumn], style: Style) -> _Rows:
    labels, indicate = style.labels, style.indicate or {}
    known: dict[str, Name] = {}
    for column in sorted(columns, key=lambda column: column.source == "crude"):
        known |= {name.label: name for name in column.names if name.label not in known}
    every_name = [name for column in columns for name in column.names]
    others = [*STATISTICS, *(n.term for c in columns for n in c.absorbed)]
    others += [column.footer.get("Modelled", "") for column in columns]
    others += [text for c in columns if (n := c.response) for text in (n.label, *n.variables)]
    others += [name for c in columns for line in c.random for name in (line.grouping, *line.terms)]
    labels.require_known(every_name, others)
    estimated = {label: None for label in known if any(label in c.entries for c in columns)}

    def chosen(option: str, selection: Selectors) -> dict[str, None]:
        found = () if selection is None else select(option, selection, every_name)
        return dict.fromkeys(name.label for name in found)

    kept = known if style.keep is None else chosen("keep", style.keep)
    dropped = chosen("drop", style.drop)
    yes_no, indicated = _indicator_rows(columns, indicate, every_name)
    wanted = kept.keys() - dropped - indicated
    shown = [known[label] for label in kept if label in wanted and label in estimated]
    long = {term for column in columns for term in column.long_terms if style.keep is None}
    folded = {name.term: name for name in shown if name.term in long}
    lines = {f"{labels.heading(name)} effects": term for term, name in folded.items()}
    yes_no += _indicator_rows(columns, lines, every_name)[0]
    accounted = {name.label for name in shown} | indicated
    return _Rows(
        shown=[name for name in shown if name.term not in folded],
        yes_no=yes_no + _absorbed_rows(columns, labels, indicate) + _own_rows(columns),
        folded=list(folded),
        hidden=list({known[label].term: None for label in estimated if label not in accounted}),
        wanted={name.term for name in every_name if name.label in wanted},
        has_intercept="Intercept" in accounted,
    )


def _star_levels(stars: Any) -> list[float]:
    if stars is None or isinstance(stars, bool):
        return list(STARS) if stars else []
    if isinstance(stars, list | tuple) and all(isinstance(p, float) and 0 < p < 1 for p in stars):
        return sorted(set(stars), reverse=True)
    raise IrlsError(f"stars={stars!r} must be False, or p-values such as (0.1, 0.05, 0.01).")


def _indicator_rows(
    columns: list[ModelColumn], groups: Mapping[str, Selectors], every_name: list[Name]
) -> tuple[list[list[str]], set[str]]:
    """For each group of terms, whether each model has it; and the labels of the groups' rows."""
    rows, labels = [], set[str]()
    for text, group in groups.items():
        if not select("indicate", group, every_name + [n for c in columns for n in c.absorbed]):
            raise IrlsError(f"indicate has no term for {text!r}. Name one or more.")
        row = [str(text)]
        for column in columns:
            found = [
                matching(wanted, column.names + column.absorbed) for wanted in selectors(group)
            ]
            labels |= {name.label for names in found for name in names}
            answer = "Yes" if all(found) else "Partly" if any(found) else "No"
            is_known = column.source == "fit" or (column.source == "frame" and all(found))
            row.append(answer if is_known else "")
        rows.append(row)
    return rows, labels


def _absorbed_rows(
    columns: list[ModelColumn], labels: Labels, indicate: Mapping[str, Selectors]
) -> list[list[str]]:
    """Whether each model has each factor that some model absorbs, unless `indicate` says so."""
    asked = [wanted for group in indicate.values() for wanted in selectors(group)]
    factors = {name.variables: name for column in columns for name in column.absorbed}
    rows = []
    for variables, name in factors.items():
        if not any(matching(wanted, [name]) for wanted in asked):
            row = [f"{labels.heading(name)} fixed effects"]
            for column in columns:
                own = (n for n in column.names + column.absorbed if n.variables == variables)
                has_it = any(n.pieces and all(p.level for p in n.pieces) for n in own)
                row.append("Yes" if has_it else "" if column.source == "frame" else "No")
            rows.append(row)
    return rows


def _own_rows(columns: list[ModelColumn]) -> list[list[str]]:
    labels = dict.fromkeys(label for column in columns for label in column.own_cells)
    return [[label, *(column.own_cells.get(label, "") for column in columns)] for label in labels]


def _with_other_references(columns: list[ModelColumn], shown: list[Name]) -> dict[str, None]:
    """The terms with a row that stands for different comparisons in different fits."""
    first = {name.label: name.contrasts for name in shown if name.exact}
    names = (name for column in columns if column.source == "fit" for name in column.names)
    return {n.term: None for n in names if first.get(n.label, n.contrasts) != n.contrasts}


def _cautions(
    columns: list[ModelColumn],
    whose: Callable[[list[int]], str],
    shows_intercept: bool,
    terms: set[str],
) -> list[str]:
    """Each model's notes, once, with the models that they are about unless that is all of them."""
    applies_to: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        shows_baseline = shows_intercept or "Intercept" not in column.entries
        on_curves = (note for note, about in column.curve_notes.items() if terms & {*about})
        notes = [*column.notes, *on_curves, column.baseline_note if shows_baseline else None]
        for note in dict.fromkeys(filter(None, notes)):
            applies_to.setdefault(note, []).append(place)
    return [
        note if len(places) == len(columns) else f"For {whose(places)}: {note}"
        for note, places in applies_to.items()
    ]


def _differences(columns: list[ModelColumn], names: list[str]) -> Iterator[str]:
    """A note on the first two fits, if any, that are not of the same data."""
    named = zip(names, columns, strict=True)
    for (name, one), (other_name, other) in itertools.combinations(named, 2):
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
