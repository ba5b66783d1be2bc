"""Fitting a table to a page: long text wraps, and columns that find no room continue below."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import TypeAlias

from irls.report.parts import Cell, Grid, Nested, is_figure

GAP = 2
_INDENT = 2
_ROOMY_LABELS = 30
# A line does not break after a sign such as =, or inside (95% CI) or a bin.
_WORD = re.compile(r"(?:p )?[=<>|] \S+|(?:[(\[][-\d.,% CI]+[)\]]|\S)+")

Line: TypeAlias = list[Cell]
"""A printed line. If it has one cell, that is a label which may run on across the columns."""
Block: TypeAlias = list[list[Line]]
"""Some columns of a table, as sections of lines. The first section is the header."""


@dataclass(frozen=True)
class Page:
    """The room across a page, and the least that labels need, in widths of a digit.

    If it `stacks_intervals`, an interval may go under its estimate.
    """

    width: float
    narrowest_labels: float
    measure: Callable[[str], float]
    stacks_intervals: bool = False

    def holds(self, grid: Grid) -> bool:
        return self._holds(_sections(grid))

    def blocks(self, grid: Grid) -> list[Block]:
        """The table in one block if the page holds it, and otherwise in as few as it takes."""
        whole = _sections(grid)
        groups = [*map(range, (1, *grid.breaks), (*grid.breaks, len(grid.header)))]
        for count in range(1, len(groups) + 1):
            size = -(-len(groups) // count)
            chosen = (chain(*groups[i : i + size]) for i in range(0, len(groups), size))
            parts = [_columns(whole, [0, *columns]) for columns in chosen]
            if all(map(self._holds, parts)):
                break
        return [*map(self._block, parts)]

    def _holds(self, sections: Block) -> bool:
        labels, widths = self._widths(sections)
        return self._left(widths) >= min(labels, self.narrowest_labels)

    def _left(self, widths: Sequence[float]) -> float:
        return self.width - sum(widths) - GAP * len(widths)

    def _size(self, text: str) -> float:
        return self.measure(text) + _INDENT * isinstance(text, Nested)

    def _widths(self, sections: Block) -> tuple[float, list[float]]:
        """The widest label, and each column's width. The widest text is the first to wrap."""
        labels, *columns = zip(*chain(*sections), strict=True)
        widest = max(self._size(label.text) for label in labels)
        most = [max(self.measure(text) + gap for text, gap in column) for column in columns]
        least = [
            max(self.measure(word) + gap for text, gap in column for word in self._words(text))
            for column in columns
        ]
        for limit in range(int(self.width), -1, -1):
            widths = [max(low, min(high, limit)) for low, high in zip(least, most, strict=True)]
            if self._left(widths) >= min(widest, _ROOMY_LABELS):
                break
        return widest, widths

    def _block(self, sections: Block) -> Block:
        widths = self._widths(sections)[1]
        room = max(self._left(widths), self.narrowest_labels)
        return [
            [line for row in rows for line in self._lines(row, room, widths, not place)]
            for place, rows in enumerate(sections)
        ]

    def _lines(self, row: Line, room: float, widths: list[float], is_header: bool) -> list[Line]:
        """A row's lines. Its figures stand beside the end of its label, or else under it."""
        (label, _), *cells = row
        *above, last = self._wrap(label, room)
        is_heading = not any(cell.text for cell in cells)
        if len(above) > (not is_heading) or max(map(self._size, [*above, last])) > room:
            above, last = self._wrap(label, self.width), ""
        columns = [
            [Cell(text, cell.padding) for text in self._wrap(cell.text, width)]
            for cell, width in zip(cells, widths, strict=True)
        ]
        order = -1 if is_header else 1  # headings stand on the rule
        lines = zip_longest([Cell(last)], *(c[::order] for c in columns), fillvalue=Cell(""))
        shown = [list(line) for line in lines if not above or any(cell.text for cell in line)]
        return [[Cell(text)] for text in above] + shown[::order]

    def _wrap(self, text: str, width: float) -> list[str]:
        if self._size(text) <= width:
            return [text]
        kind, (first, *words) = type(text), self._words(text)
        lines = [first]
        for word in words:
            if self._size(kind(longer := f"{lines[-1]} {word}")) <= width:
                lines[-1] = longer
            else:
                lines.append(word)
        return [*map(kind, lines)]

    def _words(self, text: str) -> list[str]:
        """The pieces that are never cut."""
        if is_figure(text):
            return re.split(r" (?=\()", text) if self.stacks_intervals else [text]
        return _WORD.findall(text) or [text]


def _sections(grid: Grid) -> Block:
    return [[[*map(Cell, grid.header)]], *grid.aligned()]


def _columns(sections: Block, places: list[int]) -> Block:
    """Some columns, without the rows that have cells only in the others."""

    def is_kept(row: Line) -> bool:
        filled = {place for place, cell in enumerate(row) if place and cell.text}
        return not filled or not filled.isdisjoint(places)

    header, *body = sections
    kept = [header, *filter(None, ([*filter(is_kept, rows)] for rows in body))]
    return [[[row[place] for place in places] for row in rows] for rows in kept]
