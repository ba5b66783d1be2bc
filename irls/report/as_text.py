"""A document as plain text, and as Markdown."""

import re
import textwrap
from collections.abc import Sequence
from itertools import chain

from irls.report.parts import Facts, Grid, Nested, Part, visible
from irls.report.wrapping import GAP, Block, Page

WIDTH = 80
_KEPT_SPACE = "\ue000"  # tabulate strips real spaces; `visible` keeps this out of users' text

# Markdown's dialects agree on a backslash before only a few characters, and on all entities.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>&|$^{~]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
# What could open a block: a space, a sign that is not already an escape, or a list's "1." or "a)".
_BLOCK_MARKER = re.compile(r"^([^\W_]+(?=[.)](?: |$))|)(?![\\&])([ -/:-@[-`{-~])")


def as_text(title: str, parts: Sequence[Part]) -> str:
    texts = []
    for part in parts:
        if isinstance(part, Facts):
            indent = max(map(len, part.lines)) + GAP
            lines = [_wrap(text, label.ljust(indent)) for label, text in part.lines.items()]
            texts.append("\n".join(lines))
        elif isinstance(part, Grid):
            texts.append(_text_grid(part))
        else:
            texts += map(_wrap, part.paragraphs)
    heading = [_wrap(title) + "\n" + "=" * min(len(title), WIDTH) + "\n"] if title else []
    return "".join([*heading, "\n\n".join(texts)])


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(
        visible(text),
        WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
    )


def _text_grid(grid: Grid) -> str:
    """A table as aligned text, on the narrowest page that holds it."""
    labels = 24 if grid.breaks else 12  # one model is worth squeezing into the usual width
    pages = [Page(width, labels, lambda text: len(visible(text))) for width in (WIDTH, 100, 120)]
    page = next((page for page in pages if page.holds(grid)), pages[-1])
    title = _wrap(grid.title) + "\n" if grid.title else ""
    return title + "\n\n".join(map(_text_block, page.blocks(grid)))


def _text_block(block: Block) -> str:
    padded = [
        [[_indent(text) + visible(text) + _KEPT_SPACE * gap for text, gap in row] for row in rows]
        for rows in block
    ]
    lines = _tabulate([row for row in chain(*padded) if len(row) > 1], "plain").split("\n")
    rule, remaining, output = "-" * max(map(len, lines)), iter(lines), []
    for rows in padded:
        output += [next(remaining) if cells else label for label, *cells in rows] + [rule]
    return "\n".join(line.replace(_KEPT_SPACE, " ").rstrip() for line in output)


def _indent(text: str, space: str = _KEPT_SPACE * 2) -> str:
    return space if isinstance(text, Nested) else ""


def as_markdown(title: str, parts: Sequence[Part]) -> str:
    texts = [f"**{_escape(title)}**"] if title else []
    for part in parts:
        if isinstance(part, Facts):
            lines = [f"- **{_escape(key)}:** {_escape(text)}" for key, text in part.lines.items()]
            texts.append("\n".join(lines))
        elif isinstance(part, Grid):
            texts += [f"**{_escape(part.title)}**"] if part.title else []
            rows = [[_indent(t, "&emsp;") + _escape(t) for t in r] for r in chain(*part.sections)]
            texts.append(_tabulate(rows, "pipe", [_escape(name) for name in part.header]))
        else:
            texts += map(_paragraph, part.paragraphs)
    return "\n\n".join(texts)


def _paragraph(text: str) -> str:
    return _BLOCK_MARKER.sub(lambda found: f"{found[1]}&#{ord(found[2])};", _escape(text))


def _escape(text: str) -> str:
    def literal(found: re.Match[str]) -> str:
        mark = found[0]
        if mark == "~" and text.count(mark) == 1:  # it takes two to strike through
            return mark
        return "\\" + mark if mark in "*_[]" else _MARKDOWN_ENTITIES.get(mark, f"&#{ord(mark)};")

    return _MARKDOWN_MARKUP.sub(literal, visible(text))


def _tabulate(rows: list[list[str]], style: str, header: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(rows, header, style, disable_numparse=True, colalign=alignment)
