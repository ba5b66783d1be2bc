"""The names of rows: how a user picks some out, and gives them other words."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from irls.errors import IrlsError, listing
from irls.formatting import plain_bins

Selector: TypeAlias = str | re.Pattern[str]
Selectors: TypeAlias = Selector | Sequence[Selector] | None

WORD = re.compile(r"(?<![\w.'\"])\w+(?![\w(])")
"""A word of a factor's code that may be a column: no function, attribute or quoted text."""


class Piece(NamedTuple):
    """One factor of a row's term. It has a `column` if it is that column, bare or in `C()`."""

    code: str
    column: str | None = None
    level: str = ""


@dataclass(frozen=True)
class Name:
    """A row's printed `label`, with its `term`, the data's `variables`, and the term's factors.

    `contrasts` are the (variable, contrast) pairs of the marginal effects that belong in the row.
    `settings` are the (column, value) pairs at which it holds. `exact` is a coefficient's name in
    `params`, which differs from its label in how bins are spelt. If an interaction has one row,
    that `is_only_row`, and is labelled without its levels. `kind` is 'reference' or 'curve' for a
    frame's row that stands for a reference level or a whole spline.
    """

    label: str
    term: str
    variables: frozenset[str] = frozenset()
    pieces: tuple[Piece, ...] = ()
    contrasts: tuple[tuple[str, str], ...] = ()
    settings: tuple[tuple[str, str], ...] = ()
    exact: str = ""
    is_only_row: bool = False
    kind: str = ""

    @property
    def level(self) -> str:
        return " × ".join(piece.level for piece in self.pieces if piece.level)

    @property
    def spellings(self) -> list[str]:
        """The texts that name this row alone. A level of `C(g)` is also known as `g[level]`."""
        column = self.pieces[0].column if len(self.pieces) == 1 and self.level else None
        is_level = column and self.term == self.pieces[0].code
        return [self.label, self.exact, f"{column}[{self.level}]" if is_level else ""]

    def is_called(self, text: str) -> bool:
        return text == self.term or plain_bins(text) in map(plain_bins, self.spellings)


def matching(wanted: Selector, names: Sequence[Name]) -> list[Name]:
    """The rows of this coefficient or term; failing that, of every term that uses this column."""
    if isinstance(wanted, re.Pattern):
        return [name for name in names if wanted.search(name.label) or wanted.search(name.exact)]
    if not (isinstance(wanted, str) and wanted):
        return []
    found = [name for name in names if name.is_called(wanted)]
    return found or [name for name in names if wanted in name.variables]


def selectors(selection: Selectors) -> list[Selector]:
    if isinstance(selection, str) or not isinstance(selection, Iterable):
        return [selection]  # type: ignore[list-item]
    return list(selection)


def select(option: str, selection: Selectors, names: Sequence[Name]) -> list[Name]:
    """The rows that are asked for, in the order in which they are."""
    chosen: list[Name] = []
    for wanted in selectors(selection):
        if not (found := matching(wanted, names)):
            raise IrlsError(
                f"{option} has {wanted!r}, which is no coefficient, term or variable here. Choose "
                f"among {listing(name.label for name in names)}, or pass a pattern made by "
                "re.compile."
            )
        chosen += found
    return list(dict.fromkeys(chosen))


class Labels:
    """The user's words for coefficients, terms and columns."""

    def __init__(self, labels: Mapping[str, str] | None) -> None:
        if not (labels is None or isinstance(labels, Mapping)):
            raise IrlsError("labels must be a dict, as in labels={'bmi': 'Body mass index'}.")
        self._texts = {plain_bins(str(name)): str(text) for name, text in (labels or {}).items()}

    def require_known(self, names: Sequence[Name], others: Iterable[str]) -> None:
        known = {*others}
        for name in names:
            known |= {*name.spellings, name.term, *name.variables}
            known |= {piece.code for piece in name.pieces} | dict(name.settings).keys()
        if unknown := sorted(self._texts.keys() - {*map(plain_bins, known)}):
            terms = dict.fromkeys(name.term for name in names)
            raise IrlsError(
                f"labels has {listing(unknown)}, which is no coefficient, term or variable here. "
                f"The terms are {listing(terms, 20)}."
            )

    def get(self, name: str, default: str = "") -> str:
        return self._texts.get(plain_bins(name), default)

    def own(self, name: Name) -> str:
        """The user's label for this row itself, and not for its term or columns; or empty."""
        return next(filter(None, map(self.get, name.spellings)), "")

    def row(self, name: Name) -> str:
        """A row's whole label: 'Race: black', 'Age × Race: black'."""
        if own := self.own(name):
            return own
        if term := self.get(name.term):
            text = term if name.is_only_row else _with_level(term, name.level)
        else:
            words = [self._piece(piece, name) for piece in name.pieces]
            if not any([*words, *(self.get(column) for column, _ in name.settings)]):
                return name.label
            pairs = zip(words, name.pieces, strict=True)
            text = " × ".join(_with_level(word or p.column or p.code, p.level) for word, p in pairs)
        return self._at(text, name)

    def level(self, name: Name) -> str:
        """A row's label under the heading of its term."""
        return self.own(name) or self._at(name.level, name) or self.row(name)

    def _at(self, text: str, name: Name) -> str:
        return with_settings(text, [(self.get(c, c), value) for c, value in name.settings])

    def heading(self, name: Name) -> str:
        """The label of a row's term."""
        words = (self._piece(piece, name) or piece.column or piece.code for piece in name.pieces)
        return self.get(name.term) or " × ".join(words)

    def _piece(self, piece: Piece, name: Name) -> str:
        if text := self.get(piece.code) or self.get(piece.column or ""):
            return text

        # log(income) is not income, so the label goes inside the code.
        def word(found: re.Match[str]) -> str:
            return self.get(found[0], found[0]) if found[0] in name.variables else found[0]

        code = WORD.sub(word, piece.code)
        return "" if code == piece.code else code


def _with_level(text: str, level: str) -> str:
    return f"{text}: {level}" if level else text


def with_settings(text: str, settings: Iterable[tuple[str, str]]) -> str:
    """'age (sex = f)', or 'sex = f' if there is no text."""
    where = ", ".join(f"{column} = {value}" for column, value in settings)
    return f"{text} ({where})" if text and where else text or where
