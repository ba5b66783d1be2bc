"""Reading the `term` of `tidy` or `odds_ratios` back into its factors, levels and columns.

A frame has only this text, since its user may have saved it, or joined it to others.
"""

import re

from irls.report.names import WORD, Name, Piece

_COMPARISON = re.compile(r"([^:(][^:]*): (\+1|.+? vs .+?)(?: at (.+ = .+))?")
_SETTING = re.compile(r"(.+?) = (.+?)(?:, (?=[^,=]+ = )|$)")
_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"  # nested up to three deep
_FACTOR = re.compile(rf"((?:[^\[:()]|{_BRACKETS})+)(?:\[(?:T\.)?(.*?)\])?(?::(?! )|$)")
_COLUMN = re.compile(r"""(?:C\()?(?:(\w+)|Q\(["'](.+?)["']\))(?:\)|,.*)?""")


def read_term(text: str, label: str, settings: tuple[tuple[str, str], ...]) -> Name | None:
    """The name of 'rx[T.Lev]:sex' or 'rx: Lev vs Obs at sex = 1'. None for any other text."""
    if found := _COMPARISON.fullmatch(text):
        column, level, where = found.groups("")
        settings = (*_SETTING.findall(where), *settings)
        piece = Piece(column, column, level)
        return Name(label, column, frozenset([column]), (piece,), settings=settings)
    text = text.removesuffix(" (reference)").removesuffix(" (curve)")
    factors = list(_FACTOR.finditer(text))
    if not text or "".join(factor[0] for factor in factors) != text:
        return None
    pieces = tuple(Piece(factor[1], _column(factor[1]), factor[2] or "") for factor in factors)
    columns = (word for p in pieces for word in ([p.column] if p.column else WORD.findall(p.code)))
    term = ":".join(piece.code for piece in pieces)
    return Name(label, term, frozenset(columns), pieces, settings=settings)


def _column(code: str) -> str | None:
    """The column that a factor is, bare or in `C()`, if it is one."""
    found = _COLUMN.fullmatch(code)
    return (found[1] or found[2]) if found else None
