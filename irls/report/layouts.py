"""The two layouts of a table of models: the economist's and the clinical journal's."""

import math
from dataclasses import dataclass

from irls import formatting
from irls.report.model_column import Entry, ModelColumn
from irls.report.names import Labels, Name
from irls.report.parts import Grid, Nested

_ABBREVIATIONS = {
    "odds ratios": ("OR", "odds ratio"),
    "risk ratios": ("RR", "risk ratio"),
    "rate ratios": ("IRR", "rate ratio"),
    "hazard ratios": ("HR", "hazard ratio"),
    "mean ratios": ("MR", "mean ratio"),
}


@dataclass(frozen=True)
class Body:
    """A table's `header` and `rows`.

    `places` has the column of each model's estimates, and `starts` the first column of each.
    """

    header: list[str]
    rows: list[list[str]]
    places: list[int]
    starts: list[int]

    def grid(self, *sections: list[list[str]]) -> Grid:
        """The table, with further sections whose rows have a label and a cell for each model."""

        def placed(row: list[str]) -> list[str]:
            cells = dict(zip([0, *self.places], row, strict=True))
            return [cells.get(place, "") for place in range(len(self.header))]

        below = ([*map(placed, rows)] for rows in sections)
        return Grid(self.header, [self.rows, *below], tuple(self.starts[1:]))


def _figure(value: float, is_log: bool, decimals: int) -> str:
    """A figure with so many decimals, unless it is too large for them or a ratio too small."""
    if not math.isfinite(value):
        return formatting.ratio(value) if is_log else formatting.number(value)
    if not is_log:
        return f"{value:z.{decimals}f}" if abs(value) < 1e12 else formatting.number(value)
    is_plain = math.log(0.5) - decimals * math.log(10) < value < math.log(1e6)
    return f"{math.exp(value):.{decimals}f}" if is_plain else formatting.ratio(value, 2, 0)


def stacked(
    columns: list[ModelColumn],
    headings: list[str],
    names: list[Name],
    labels: Labels,
    digits: int | None,
    stars: list[float],
) -> Body:
    """Each estimate with its stars, above its error or, for a ratio, its interval."""

    def cells(entry: Entry | None, column: ModelColumn) -> tuple[str, str]:
        is_log = column.has_ratios
        if entry is None or entry.remark:
            return entry.remark if entry else "", ""

        def show(value: float, significant: int, error: float = entry.std_error) -> str:
            if digits is not None:
                return _figure(value, is_log, digits)
            return (formatting.ratio if is_log else formatting.number)(value, significant, 3, error)

        if column.shows_intervals:
            spread = f"[{show(entry.conf_low, 3)}, {show(entry.conf_high, 3)}]"
        else:
            spread = f"({show(entry.std_error, 4, math.nan)})"
        starred = show(entry.estimate, 4) + "*" * sum(entry.p_value < level for level in stars)
        return starred, spread if math.isfinite(entry.estimate) and column.has_errors else ""

    rows = []
    for name in names:
        pairs = [cells(column.entries.get(name.label), column) for column in columns]
        estimates, spreads = zip(*pairs, strict=True)
        rows.append([labels.row(name), *estimates])
        if any(spreads):
            rows.append(["", *spreads])
    places = list(range(1, len(columns) + 1))
    return Body(["", *headings], rows, places, places)


def stacked_legend(columns: list[ModelColumn], headings: list[str], stars: list[float]) -> str:
    sentences = []
    if any(column.has_errors and not column.shows_intervals for column in columns):
        sentences.append("Standard errors in parentheses.")
    levels = {
        h: c.confidence
        for h, c in zip(headings, columns, strict=True)
        if c.shows_intervals and c.has_errors
    }
    distinct = {*levels.values()}
    if len(distinct) == 1:
        sentences.append(f"{distinct.pop() or 'Confidence'} intervals in brackets.")
    elif levels:
        each = ", ".join(f"{level} for {heading}" for heading, level in levels.items() if level)
        sentences.append(f"Confidence intervals in brackets: {each}.")
    if stars and any(map(_has_tests, columns)):
        key = (f"{'*' * count} p < {level:g}" for count, level in enumerate(stars, 1))
        sentences.append(", ".join(key) + ".")
    return " ".join(sentences)


def _has_tests(column: ModelColumn) -> bool:
    return any(not math.isnan(entry.p_value) for entry in column.entries.values())


def clinical(
    columns: list[ModelColumn],
    headings: list[str],
    names: list[Name],
    labels: Labels,
    digits: int | None,
) -> Body:
    """A heading for each variable, and a row for each level: counts, estimate, interval and p."""
    header, places, starts = [""], [], []
    cells: list[dict[str, str]] = []
    counts: dict[str, str] = {}
    counts_heading = ""
    for column, heading in zip(columns, headings, strict=True):
        starts.append(len(header))
        # Fits of the same rows share one column of counts.
        agree = all(counts.get(label, own) == own for label, own in column.counts.items())
        if column.counts and not (agree and counts_heading == column.counts_heading):
            counts_heading, counts = column.counts_heading, {}
            header.append(counts_heading)
            cells.append(counts)
        counts.update(column.counts)

        short = "ratio" if column.has_ratios else "estimate"
        short, _ = _ABBREVIATIONS.get(column.footer["Estimates"], (short, ""))
        title = f"{heading} {short}" if heading else short[0].upper() + short[1:]
        places.append(len(header))
        header.append(f"{title} ({f'{column.confidence} CI'.strip()})")
        entries = column.entries.items()
        cells.append({k: with_interval(entry, column.has_ratios, digits) for k, entry in entries})
        if _has_tests(column):
            header.append("p")
            cells.append({label: short_p_value(entry.p_value) for label, entry in entries})
    return Body(header, _rows_by_term(names, labels, cells), places, starts)


def clinical_legend(columns: list[ModelColumn]) -> str:
    kinds = dict.fromkeys(column.footer["Estimates"] for column in columns)
    key = [", ".join(_ABBREVIATIONS[kind]) for kind in kinds if kind in _ABBREVIATIONS]
    return "; ".join([*key, "CI, confidence interval."])


def _rows_by_term(
    names: list[Name], labels: Labels, cells: list[dict[str, str]]
) -> list[list[str]]:
    """Each term's rows, indented under a heading if it has levels. `cells` has the columns."""
    by_term: dict[str, list[Name]] = {}
    for name in names:
        by_term.setdefault(name.term, []).append(name)
    rows = []
    for group in by_term.values():
        # The first rows of an interaction without its main effects leave out some of its factors.
        widest = max(group, key=lambda name: len(name.pieces))
        is_one_line = widest.is_only_row and (len(widest.pieces) == 1 or labels.get(widest.term))
        is_nested = any(name.level for name in group) and not is_one_line
        if is_nested:
            rows.append([labels.heading(widest), *[""] * len(cells)])
        for name in group:
            is_clear = is_nested and len(name.pieces) == len(widest.pieces)
            text = labels.level(name) if is_clear else labels.row(name)
            label = Nested(text) if is_nested else text
            rows.append([label, *(column.get(name.label, "") for column in cells)])
    return rows


def with_interval(entry: Entry, is_log: bool, digits: int | None) -> str:
    """'1.43 (1.09–1.86)'. Figures that can be negative are joined by 'to'."""
    if entry.remark or math.isnan(entry.estimate):
        return entry.remark or "not estimable"
    decimals = _decimals(entry, is_log) if digits is None else digits
    figures = entry.estimate, entry.conf_low, entry.conf_high
    estimate, low, high = (_figure(value, is_log, decimals) for value in figures)
    if low == high == "NaN":
        return f"{estimate} (no interval)"
    return f"{estimate} ({low}{'–' if is_log else ' to '}{high})"


def _decimals(entry: Entry, is_log: bool) -> int:
    """Two, or as many as a narrow interval needs: '1.00 (1.00–1.00)' would say nothing."""
    width = entry.conf_high - entry.conf_low
    if math.isnan(width):  # with no interval, a small effect must not look like none
        width = abs(entry.estimate)
    if is_log:
        width *= math.exp(min(entry.estimate, 1))
    return min(max(2, math.ceil(math.log10(2 / width))), 10) if 1e-300 < width < math.inf else 2


def short_p_value(value: float) -> str:
    if math.isnan(value):
        return ""
    return "<0.001" if value < 0.001 else f"{value:.3f}"
