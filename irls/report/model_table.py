"""Several fits, or frames of their estimates, side by side."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from irls.errors import IrlsError, listing, require_choice
from irls.report import layouts
from irls.report.document import Document
from irls.report.model_column import ModelColumn, sharing_rows
from irls.report.names import Labels, Name, Selectors, matching, select, selectors
from irls.report.parts import Grid, Notes

Layout: TypeAlias = Literal["stacked", "clinical"]

STARS = (0.05, 0.01, 0.001)

_DESCRIPTION = "Modelled Family Link Method Penalty Estimates Errors Clusters Groups".split()
_USUAL_STATISTICS = (
    "nobs llf aic bic qic prsquared rsquared rsquared_within scale theta group_sd "
    "working_correlation"
).split()
STATISTICS = {
    "nobs": "Rows",
    "df_model": "Model df",
    "df_resid": "Residual df",
    "llf": "Log-likelihood",
    "llnull": "Null log-likelihood",
    "llr": "Overall chi2",
    "llr_pvalue": "Overall p-value",
    "prsquared": "Pseudo R-squared",
    "rsquared": "R-squared",
    "rsquared_within": "Within R-squared",
    "aic": "AIC",
    "bic": "BIC",
    "qic": "QIC",
    "deviance": "Deviance",
    "null_deviance": "Null deviance",
    "scale": "Dispersion",
    "n_iter": "Iterations",
    "theta": "Theta",
    "group_sd": "Group SD",
    "theta_se": "Theta's std err",
    "working_correlation": "Working correlation",
}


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
    columns, labels, digits = sharing_rows(columns), style.labels, style.digits
    rows = _choose_rows(columns, style)
    if style.layout == "clinical":
        body = layouts.clinical(columns, headings, rows.shown, labels, digits)
    else:
        stars = _star_levels(style.stars)
        body = layouts.stacked(columns, headings, rows.shown, labels, digits, stars)

    notes = [body.legend, *_differences(columns, headings)]
    if rows.hidden:
        titles = (labels.get(term, term) for term in rows.hidden)
        notes.append(f"Estimates not shown belong to {listing(titles, 20, str)}.")
    rebased = listing(_with_other_references(columns, rows.shown), show=str)
    if style.layout == "stacked" and rebased:
        notes.append(f"Caution: the fits measure {rebased} from different reference levels.")
    if rows.folded:
        notes.append("Terms with many levels take one line each. keep= or tidy() shows them.")
    notes += _cautions(columns, headings, rows.has_intercept, rows.wanted)
    sections = [body.rows, body.placed(rows.yes_no), body.placed(_footer(columns, style))]
    return Document("", [Grid(body.header, sections), Notes(notes)])


def _choose_rows(columns: list[ModelColumn], style: Style) -> _Rows:
    labels, indicate = style.labels, style.indicate or {}
    known: dict[str, Name] = {}
    for column in sorted(columns, key=lambda column: column.source == "crude"):
        known |= {name.label: name for name in column.names if name.label not in known}
    every_name = [name for column in columns for name in column.names]
    others = [*STATISTICS, *(n.term for c in columns for n in c.absorbed)]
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
        yes_no=yes_no + _absorbed_rows(columns, labels, indicate),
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


def _footer(columns: list[ModelColumn], style: Style) -> list[list[str]]:
    """What each model is, and then its statistics."""
    is_clinical = style.layout == "clinical"
    usual = ["nobs"] if is_clinical else _USUAL_STATISTICS
    of_frames = (line for column in columns if column.source == "frame" for line in column.footer)
    lines = [line for line in dict.fromkeys([*_DESCRIPTION, *of_frames]) if line != "Rows"]
    if style.stats is None:
        lines += [STATISTICS[name] for name in usual] + ["Residual SD"] * (not is_clinical)
    if is_clinical and all(column.footer["Estimates"].endswith(" ratios") for column in columns):
        lines = [line for line in lines if line not in ("Family", "Link", "Estimates")]
    relabelled = {line: style.labels.get(name, line) for name, line in STATISTICS.items()}
    footers, variances = [column.footer for column in columns], []
    if any(
        c.random and c.source == "fit" and (is_clinical or "Group SD" not in c.footer)
        for c in columns
    ):
        variances = _random_rows(columns, style)
        footers = [
            c.footer | {"Groups": "", "Group SD": ""} if c.random else c.footer for c in columns
        ]
    rows = [[relabelled.get(line, line), *(f.get(line, "") for f in footers)] for line in lines]
    rows += variances
    rows = [row for row in rows if any(row[1:]) and set(row) != {"Estimates", "coefficients"}]
    available = dict.fromkeys(name for column in columns for name in column.statistics)
    for name in () if style.stats is None else selectors(style.stats):
        if not isinstance(name, str) or name not in available:
            raise IrlsError(
                f"stats has {name!r}, which is no column of glance() here. Choose among "
                f"{listing(available, 30)}."
            )
        label = style.labels.get(name, STATISTICS.get(name, name))
        rows.append([label, *(column.statistics.get(name, "") for column in columns)])
    return rows


def _random_rows(columns: list[ModelColumn], style: Style) -> list[list[str]]:
    """Each grouping's count and, unless `stats=` chooses the statistics, its variances."""
    kinds = ["SD", "Corr", "ICC", "Variance share"] * (style.stats is None) + ["Groups"]
    lines = dict.fromkeys(line for c in columns for line in c.random if line.kind in kinds)
    return [
        [line.label(style.labels), *(column.random.get(line, "") for column in columns)]
        for line in sorted(lines, key=lambda line: kinds.index(line.kind))
    ]


def _with_other_references(columns: list[ModelColumn], shown: list[Name]) -> dict[str, None]:
    """The terms with a row that stands for different comparisons in different fits."""
    first = {name.label: name.contrasts for name in shown if name.exact}
    names = (name for column in columns if column.source == "fit" for name in column.names)
    return {n.term: None for n in names if first.get(n.label, n.contrasts) != n.contrasts}


def _cautions(
    columns: list[ModelColumn], headings: list[str], shows_intercept: bool, terms: set[str]
) -> list[str]:
    """Each model's notes, once, with the models that they are about unless that is all of them."""
    applies_to: dict[str, list[str]] = {}
    for heading, column in zip(headings, columns, strict=True):
        shows_baseline = shows_intercept or "Intercept" not in column.entries
        on_curves = (note for note, about in column.curve_notes.items() if terms & {*about})
        notes = [*column.notes, *on_curves, column.baseline_note if shows_baseline else None]
        for note in dict.fromkeys(filter(None, notes)):
            applies_to.setdefault(note, []).append(heading)
    return [
        note if len(models) == len(headings) else f"For {', '.join(models)}: {note}"
        for note, models in applies_to.items()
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
