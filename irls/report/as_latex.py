"""A document as a LaTeX fragment that needs only the booktabs package."""

import re
from collections.abc import Iterable, Sequence

from irls.report.latex_letters import definitions, spelt
from irls.report.parts import Cell, Facts, Grid, Nested, Part, visible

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


def as_latex(title: str, parts: Sequence[Part]) -> str:
    texts = [rf"\textbf{{{_escape(title)}}}"] if title else []
    for part in parts:
        if isinstance(part, Facts):
            rows = [_row([_escape(label), _signed(text)]) for label, text in part.lines.items()]
            texts.append(_tabular(r"p{0.24\linewidth}p{0.72\linewidth}", rows))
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


def _grid(grid: Grid) -> str:
    lines = [r"\toprule", _row(map(_escape, grid.header))]
    for rows in grid.aligned():
        lines.append(r"\midrule")
        lines += [_row([_label(label.text), *map(_figure, cells)]) for label, *cells in rows]
    return _tabular("l" + "r" * (len(grid.header) - 1), [*lines, r"\bottomrule"])


def _label(text: str) -> str:
    return rf"\quad {_escape(text)}" if isinstance(text, Nested) else _escape(text)


def _figure(cell: Cell) -> str:
    return _signed(cell.text) + (rf"\phantom{{{'0' * cell.padding}}}" if cell.padding else "")


def _row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _tabular(columns: str, lines: list[str]) -> str:
    return "\n".join([rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}", *lines, r"\end{tabular}"])
