"""The parts of a formula that patsy does not know: what follows a bar, and random terms."""

import ast
import re
from typing import NamedTuple

from irls.errors import IrlsError
from irls.formula.parse import QUOTED
from irls.options import Zeros

_LOGICAL_OR = "A logical or is written I((a == 1) | (b == 1))."


class RandomText(NamedTuple):
    """A random term: the formula for its columns, and the columns that name its groups."""

    formula: str
    grouping: tuple[str, ...]
    is_correlated: bool
    part: int = 0


class Bars(NamedTuple):
    """The formula with blanks for its bars, so that all else keeps its place in the text.

    Each of the `absorbed` factors is one column, or the combination of several.
    """

    text: str
    absorbed: tuple[tuple[str, ...], ...] = ()
    random: tuple[RandomText, ...] = ()

    @property
    def groupings(self) -> tuple[tuple[str, ...], ...]:
        return tuple(dict.fromkeys(term.grouping for term in self.random))

    @property
    def columns(self) -> list[str]:
        return [name for factor in (*self.absorbed, *self.groupings) for name in factor]


def split_bars(text: str) -> Bars:
    if "|" not in text:
        return Bars(text)
    bars, randoms = _find_bars(text)
    if bars[1:]:
        raise IrlsError(
            "The formula has more than one bar. Join the fixed effects with +, as in "
            f"'y ~ x | firm + year'. irls fits no instrumental variables. {_LOGICAL_OR}"
        )
    absorbed = _factors(text[bars[0] + 1 :]) if bars else ()
    random = _random_terms(text, randoms)
    if absorbed and random:
        raise IrlsError(
            "A model takes fixed effects after a bar, or random terms, and not both. Make "
            "the fixed effects terms, as in + C(year)."
        )
    for start, _, end in randoms:
        before = text[:start].rstrip()
        before = before[:-1] if before.endswith("+") else before + "1"
        text = before.ljust(end) + text[end:]
    return Bars(text[: bars[0]] if bars else text, absorbed, random)


_NO_BAR = (
    "A two-part model takes no bar. Pass the terms of its zero part as zeros='x + z' or zeros='1', "
    "and write fixed effects as terms, C(firm)."
)


def split_parts(text: str, zeros: Zeros | None) -> tuple[Bars, str | None]:
    """A formula's bars, with the random terms of any zero part too, and that part's own formula."""
    if zeros and "|" in text and _find_bars(text)[0]:
        raise IrlsError(_NO_BAR)
    bars = split_bars(text)
    if zeros is None:
        return bars, None
    own = bars._replace(random=bars.random * zeros.takes_random_terms)
    if zeros.text is not None:
        own = split_bars(f"{text.partition('~')[0]}~ {zeros.text.strip().removeprefix('~')}")
    if own.absorbed:
        raise IrlsError(_NO_BAR)
    if own.random and not zeros.takes_random_terms:
        raise IrlsError(
            "A zero-inflated model takes random terms only in its count. Leave them out of zeros=, "
            "or use irls.hurdle, which takes them in both parts."
        )
    spelt = {frozenset(grouping): grouping for grouping in bars.groupings}
    random = (
        term._replace(grouping=spelt.get(frozenset(term.grouping), term.grouping), part=1)
        for term in own.random
    )
    return bars._replace(random=(*bars.random, *random)), own.text


def _find_bars(text: str) -> tuple[list[int], list[tuple[int, int, int]]]:
    """The places of the bars outside any bracket, and the start, bar and end of each `(a | b)`."""
    masked = QUOTED.sub(lambda found: "_" * len(found[0]), text)
    bars, randoms = [], []
    opened: list[int] = []
    bar_in: dict[int, int] = {}  # by the place of an outermost bracket
    for found in re.compile(r"[][(){}|]").finditer(masked, masked.find("~") + 1):
        if found[0] in "([{":
            opened.append(found.start())
        elif found[0] == "|":
            if not opened:
                bars.append(found.start())
            elif len(opened) == 1:
                bar_in.setdefault(opened[0], found.start())
        elif opened and (start := opened.pop()) in bar_in and _is_term(masked, start, found.end()):
            randoms.append((start, bar_in[start], found.end()))
    return bars, randoms


def _is_term(text: str, start: int, end: int) -> bool:
    """Whether these brackets stand alone in a sum, and are no function's or operator's."""
    return text[:start].rstrip()[-1:] in "+~" and text[end:].lstrip()[:1] in "-+|"


def _random_terms(text: str, places: list[tuple[int, int, int]]) -> tuple[RandomText, ...]:
    """A term for each grouping. Its formula has blanks for the others, to keep its place."""
    spelt: dict[frozenset[str], tuple[str, ...]] = {}
    terms, left = [], text.find("~") + 1
    for start, bar, end in places:
        is_correlated, slopes = text[bar + 1] != "|", text[start + 1 : bar]
        if not slopes.strip():
            raise IrlsError(f"{text[start:end]} has no term. For an intercept, write (1 | group).")
        formula = text[:left].ljust(start + 1) + slopes
        for columns in _factors(text[bar + 2 - is_correlated : end - 1]):
            grouping = spelt.setdefault(frozenset(columns), columns)  # a:b and b:a are one
            terms.append(RandomText(formula, grouping, is_correlated))
    return tuple(terms)


def _factors(text: str) -> tuple[tuple[str, ...], ...]:
    """The columns of each factor in a sum such as `firm + state:year + a^b`.

    `a/b` stands for `a + a:b`.
    """

    def columns(node: ast.expr) -> list[str]:
        match node:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return [name]
            case ast.Call(ast.Name("C"), [inner], []):
                return columns(inner)
            case ast.BinOp(left, ast.MatMult(), right):
                return columns(left) + columns(right)
        raise SyntaxError

    def terms(node: ast.expr) -> list[list[str]]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return terms(node.left) + terms(node.right)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            outer = terms(node.left)
            return outer + [outer[-1] + inner for inner in terms(node.right)]
        return [columns(node)]

    # Python's @ binds as tightly as a formula's colon does.
    code = re.sub(rf"({QUOTED.pattern})|[:^]", lambda found: found[1] or "@", text)
    try:
        found = terms(ast.parse(f"({code})", mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        raise IrlsError(
            f"Cannot read {text.strip()!r} after the bar. It takes columns, joined by +, a:b "
            "for a combination, and a/b for b within a. Write Q('a name') for an odd name, and "
            "compute anything else as a column. Offsets and slopes go before the bar. "
            f"{_LOGICAL_OR}"
        ) from None
    return tuple({frozenset(each): tuple(dict.fromkeys(each)) for each in found}.values())
