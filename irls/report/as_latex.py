"""A document as a LaTeX fragment that needs only the booktabs package."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from irls.report.latex_letters import definitions, spelt
from irls.report.parts import Cell, Facts, Grid, Nested, Part, visible
from irls.report.wrapping import Block, Line, Page

_LITERALS = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"$\sim$",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)
# A leading [ or * would be an argument of the \\ before it, and -- or ,, would be a ligature.
_NEEDS_BREAK = re.compile(r"^(?= *[\[*])|(?<=-)(?=-)|(?<=,)(?=,)|(?<= )(?= )")
_MINUS = re.compile(r"(?<![\w.])-(?=\d|inf)")

# In points: the text of an article, and a digit of Computer Modern in each size.
_TEXT_WIDTH = 345
_DIGITS = {"small": 4.625, "footnotesize": 4.25, "scriptsize": 3.99}
_WIDTHS = {
    character: width
    for width, characters in {
        0.6: "il.,:;[]|!'",
        0.8: " fjrstI()_",
        1.0: "0123456789*/–acegoz",
        1.6: "-+=<>~×w&",
        2.1: "mMW%@#—",
    }.items()
    for character in characters
}


def as_latex(title: str, parts: Sequence[Part]) -> str:
    texts = [rf"\textbf{{{_escape(title)}}}"] if title else []
    for part in parts:
        if isinstance(part, Facts):
            texts.append(_facts(part))
        elif isinstance(part, Grid):
            texts.append(_grid(part))
        else:
            texts += [rf"{{\footnotesize {_escape(text)}\par}}" for text in part.paragraphs]
    setup = r"\begin{flushleft}\small\setlength{\tabcolsep}{4pt}\setlength{\parskip}{1ex}"
    body = "\n\n".join(texts)
    return "\n".join([setup, *definitions(body), body, r"\end{flushleft}"])


def _escape(text: str) -> str:
    return _NEEDS_BREAK.sub("{}", spelt(visible(text).translate(_LITERALS)))


def _signed(text: str) -> str:
    """The text escaped for LaTeX, with a true minus sign before each negative number."""
    return _MINUS.sub("$-$", _escape(text))


def _facts(facts: Facts) -> str:
    longest = max(_measure(word) for label in facts.lines for word in label.split())
    share = min(max(longest * _DIGITS["small"] / _TEXT_WIDTH, 0.24), 0.6)
    rows = [
        rf"\raggedright {_escape(label)} & \raggedright {_signed(text)}\tabularnewline"
        for label, text in facts.lines.items()
    ]
    return _tabular(rf"p{{{share:.2f}\linewidth}}p{{{0.96 - share:.2f}\linewidth}}", rows)


def _grid(grid: Grid) -> str:
    """The table in the largest type in which it fits. Columns that still do not continue below."""
    pages = [(size, Page(_TEXT_WIDTH / digit, 18, _measure)) for size, digit in _DIGITS.items()]
    middle, roomy = pages[1]
    pages.append((middle, replace(roomy, stacks_intervals=True)))
    size, page = next(((size, page) for size, page in pages if page.holds(grid)), pages[1])
    tables = "\n\n".join(map(_block, page.blocks(grid)))
    if grid.title:
        tables = f"\\textbf{{{_escape(grid.title)}}}\\\\*[2pt]\n{tables}"
    return tables if size == "small" else f"{{\\{size}\n{tables}\\par}}"


def _measure(text: str) -> float:
    """A text's width in digits, or a little more."""
    return sum(_WIDTHS.get(c, 1.55 if c.isupper() else 1.12) for c in visible(text))


def _block(block: Block) -> str:
    header, *sections = block
    lines = [r"\toprule", *(_line(line, lambda cell: _escape(cell.text)) for line in header)]
    for section in sections:
        lines += [r"\midrule", *(_line(line, _figure) for line in section)]
    return _tabular("l" + "r" * (len(header[-1]) - 1), [*lines, r"\bottomrule"])


def _line(line: Line, show: Callable[[Cell], str]) -> str:
    label, *cells = line
    text = _label(label.text)
    return _row([text, *map(show, cells)] if cells else [rf"\rlap{{{text}}}"])


def _label(text: str) -> str:
    return rf"\quad {_escape(text)}" if isinstance(text, Nested) else _escape(text)


def _figure(cell: Cell) -> str:
    return _signed(cell.text) + (rf"\phantom{{{'0' * cell.padding}}}" if cell.padding else "")


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(columns: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *lines, r"\end{tabular}"])
