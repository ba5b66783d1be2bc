"""A document as HTML. Styles are inline and name no colour, so they suit any page or theme."""

import html
from collections.abc import Sequence

from irls.report.parts import Cell, Facts, Grid, Nested, Part, is_figure, visible

# The classes stop a notebook from reading $x$ as mathematics.
_FRAME = '<div class="irls tex2jax_ignore mathjax_ignore">'
_TABLE = (
    '<table style="border-collapse:collapse;border:0;margin:0 0 1em;table-layout:auto;'
    'font-variant-numeric:tabular-nums">'
)
_ROW = '<tr style="background:none;border:0">'
_NARROWER_THAN_A_DIGIT = {"*": 0.3, ")": 0.4, "-": 0.4}
_PROSE = "max-width:46em;white-space:pre-wrap;text-align:left"


def as_html(title: str, parts: Sequence[Part]) -> str:
    lines = [_FRAME, *_title(title)]
    for part in parts:
        if isinstance(part, Facts):
            lines += _facts(part)
        elif isinstance(part, Grid):
            lines += [*_title(part.title), *_grid(part)]
        else:
            style = f"{_PROSE};margin:0 0 .5em;font-size:90%"
            lines += [_element("p", text, style) for text in part.paragraphs]
    return "\n".join([*lines, "</div>"])


def _title(text: str) -> list[str]:
    return [_element("p", text, f"{_PROSE};margin:0 0 .5em;font-weight:bold")] if text else []


def _element(tag: str, text: str, style: str, scope: str = "") -> str:
    attributes = f'style="{style}"' + (f' scope="{scope}"' if scope else "")
    return f"<{tag} {attributes}>{html.escape(visible(text), quote=False)}</{tag}>"


def _facts(facts: Facts) -> list[str]:
    style = f"{_PROSE};padding:.1em 1.2em .1em 0;vertical-align:top"
    rows = [
        f"{_ROW}{_element('th', label, style, 'row')}{_element('td', text, style)}</tr>"
        for label, text in facts.lines.items()
    ]
    return [_TABLE, *rows, "</table>"]


def _grid(grid: Grid) -> list[str]:
    names = "".join(
        _element("th", name, _cell_style(name, column), "col")
        for column, name in enumerate(grid.header)
    )
    lines = [_TABLE, '<thead style="border-top:2px solid">', f"{_ROW}{names}</tr>", "</thead>"]
    for rows in grid.aligned():
        lines += ['<tbody style="border:solid;border-width:1px 0">', *map(_row, rows), "</tbody>"]
    return [*lines, "</table>"]


def _row(row: list[Cell]) -> str:
    indent = ";padding-left:1em" if isinstance(row[0].text, Nested) else ""
    label = _element(
        "th", row[0].text, f"{_cell_style(row[0].text, 0)};font-weight:normal{indent}", "row"
    )
    cells = (
        _element("td", cell.text, _cell_style(cell.text, 1, _padding(cell))) for cell in row[1:]
    )
    return f"{_ROW}{label}{''.join(cells)}</tr>"


def _padding(cell: Cell) -> float:
    decimals = cell.text.partition(".")[2]
    return cell.padding + sum(_NARROWER_THAN_A_DIGIT.get(mark, 0) for mark in decimals)


def _cell_style(text: str, column: int, padding: float = 0) -> str:
    side, gap = ("right", "1.4em") if column else ("left", "0")
    wrap = "pre" if is_figure(text) else "pre-wrap"
    return f"text-align:{side};white-space:{wrap};padding:.2em {padding:g}ch .2em {gap}"
