"""The names of a model's columns, in patsy's order, and the blocks that compute them."""

import itertools
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from irls.arrays import Array
from irls.formula.blocks import Block, choose_storage
from irls.formula.factor import Factor
from irls.formula.levels import Contrast
from irls.formula.terms import Subterm, Term
from irls.matrix.coded import Coding

_ONE_CELL = 1, np.zeros(1, np.intp)


def lay_out(terms: Sequence[Term], factors: Mapping[str, Factor]) -> tuple[list[str], list[Block]]:
    names: list[str] = []
    blocks: list[Block] = []
    for term in terms:
        for subterm in term.subterms:
            new_names, new_blocks = _subterm(factors, subterm, len(names))
            names += new_names
            blocks += new_blocks
    n_levels = {code: len(f.levels.values) for code, f in factors.items() if f.levels}
    return names, choose_storage(blocks, n_levels)


def _subterm(
    factors: Mapping[str, Factor], subterm: Subterm, start: int
) -> tuple[list[str], list[Block]]:
    if not subterm:
        return ["Intercept"], [Block([0], ())]
    factor = factors[subterm[0][0]]
    if len(subterm) > 1 or factor.levels is not None:
        return _product(factors, subterm, start)
    columns = list(range(start, start + factor.width))
    return _numbered(factor), [Block(columns, ((factor.code, None),))]


def _product(
    factors: Mapping[str, Factor], subterm: Subterm, start: int
) -> tuple[list[str], list[Block]]:
    """The columns of a product of factors, in which the leftmost varies fastest."""
    labels: list[list[str]] = []
    contrasts: dict[str, tuple[int, Contrast]] = {}
    for code, full in subterm:
        if levels := factors[code].levels:
            contrasts[code] = len(levels.values), levels.contrast(full)
            labels.append([code + suffix for suffix in contrasts[code][1].suffixes])
        else:
            labels.append(_numbered(factors[code]))
    names = [":".join(parts[::-1]) for parts in itertools.product(*labels[::-1])]
    if not names:
        return [], []
    grid = start + np.arange(len(names)).reshape([len(part) for part in labels], order="F")
    n_cells, contrast = reduce(
        _cross, [(n, c.values) for n, c in contrasts.values()] or [_ONE_CELL]
    )
    choices: list[Any] = [
        [slice(None)] if code in contrasts else range(len(part))
        for (code, _), part in zip(subterm, labels, strict=True)
    ]
    blocks = []
    for choice in itertools.product(*choices):
        columns = np.ravel(grid[choice], order="F")
        numeric = tuple(
            (code, column)
            for (code, _), column in zip(subterm, choice, strict=True)
            if isinstance(column, int)
        )
        coding = Coding(columns, n_cells, contrast) if contrasts else None
        blocks.append(Block(columns.tolist(), numeric, tuple(contrasts), coding))
    return names, blocks


def _numbered(factor: Factor) -> list[str]:
    if factor.width == 1:
        return [factor.code]
    return [f"{factor.code}[{column}]" for column in range(factor.width)]


def _cross(left: tuple[int, Array], right: tuple[int, Array]) -> tuple[int, Array]:
    """The cells and contrast of two factors' interaction, the left one varying fastest."""
    (n_left, first), (n_right, second) = left, right
    if first.ndim == second.ndim == 1:
        return n_left * n_right, (n_left * second[:, None] + first).ravel()
    first, second = (c if c.ndim == 2 else np.eye(n)[:, c] for n, c in (left, right))
    return n_left * n_right, np.kron(second, first)
