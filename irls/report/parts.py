"""What a document is made of. It is all plain text, which each output form escapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

_NUMBER = re.compile(r"[-(<>]*\d[\d,]*(?P<tail>(\.\d+)?(e[-+]\d+)?\)?\**)")
_FIGURES = re.compile(r"(?:[-+–\d.,e<>()\[\]*/% ]|inf|to)+")


class Nested(str):
    """A row's label that is indented under a heading."""


class Cell(NamedTuple):
    """`padding` is the number of digits' widths to leave on the right, to line up the points."""

    text: str
    padding: int = 0


@dataclass(frozen=True)
class Facts:
    """Labelled lines."""

    lines: dict[str, str]


@dataclass(frozen=True)
class Grid:
    """A table with labels in its first column, and a rule between its sections of rows.

    If it is too wide for the page, it may continue below from any of the columns in `breaks`.
    """

    header: list[str]
    sections: list[list[list[str]]]
    breaks: tuple[int, ...] = ()
    title: str = ""

    def aligned(self) -> Iterator[list[list[Cell]]]:
        """Each section's rows, with the decimal points of each column lined up."""
        for rows in filter(None, self.sections):
            labels, *columns = zip(*rows, strict=True)
            cells = [[Cell(label) for label in labels], *map(_line_up, columns)]
            yield [list(row) for row in zip(*cells, strict=True)]


@dataclass(frozen=True)
class Notes:
    """Paragraphs of small print."""

    paragraphs: list[str]


Part: TypeAlias = Facts | Grid | Notes


def _line_up(column: tuple[str, ...]) -> list[Cell]:
    tails = {text: len(found["tail"]) for text in column if (found := _NUMBER.fullmatch(text))}
    longest = max(tails.values(), default=0)
    return [Cell(text, longest - tails.get(text, longest)) for text in column]


def is_figure(text: str) -> bool:
    """Whether a cell has only numbers, with any interval. Such a cell is never wrapped."""
    return bool(_FIGURES.fullmatch(text))


def visible(text: str) -> str:
    r"""The text with newlines and other unprintable characters spelt out, as in \n."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
