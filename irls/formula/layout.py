"""The names of a model's columns, in patsy's order, and the blocks that compute them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from irls.arrays import Array
from irls.formula.factor import Factor
from irls.formula.levels import Contrast
from irls.formula.terms import Subterm, Term
from irls.matrix.coded import Coding

_ONE_CELL = 1, np.zeros(1, np.intp)
_MAX_DENSE_DUMMIES = 9  # beyond this, sums by code beat BLAS
_MAX_MERGED_CELLS = 1024
_MAX_CELL_PAIRS = 2**16


@dataclass(slots=True)
class Product:
    """Model columns that are a product of numeric columns and, if `coding`, categorical factors.

    `numeric` pairs each numeric factor's code with the column that is used, or None for all.
    """

    columns: list[int]
    numeric: tuple[tuple[str, int | None], ...]
    categorical: tuple[str, ...] = ()
    coding: Coding | None = None
    is_coded: bool = False


def lay_out(
    terms: Sequence[Term], factors: Mapping[str, Factor]
) -> tuple[list[str], list[Product]]:
    names: list[str] = []
    blocks: list[Product] = []
    for term in terms:
        for subterm in term.subterms:
            new_names, new_blocks = _subterm(factors, subterm, len(names))
            names += new_names
            blocks += new_blocks
    n_levels = {code: len(f.levels.values) for code, f in factors.items() if f.levels}
    return names, _choose_storage(blocks, n_levels)


def _subterm(
    factors: Mapping[str, Factor], subterm: Subterm, start: int
) -> tuple[list[str], list[Product]]:
    if not subterm:
        return ["Intercept"], [Product([0], ())]
    factor = factors[subterm[0][0]]
    if len(subterm) > 1 or factor.levels is not None:
        return _product(factors, subterm, start)
    columns = list(range(start, start + factor.width))
    return _numbered(factor), [Product(columns, ((factor.code, None),))]


def _product(
    factors: Mapping[str, Factor], subterm: Subterm, start: int
) -> tuple[list[str], list[Product]]:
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
        blocks.append(Product(columns.tolist(), numeric, tuple(contrasts), coding))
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


def _choose_storage(blocks: list[Product], n_levels: Mapping[str, int]) -> list[Product]:
    """The blocks, each marked as coded or dense, with small factors merged into one code a row.

    X′WX takes a pass for each pair of coded blocks, so fewer blocks is much faster.
    """
    if not n_levels:
        return blocks
    largest = max((block.coding.n_cells for block in blocks if block.coding), default=1)
    limit = min(_MAX_MERGED_CELLS, _MAX_CELL_PAIRS // largest)
    alone: list[Product] = []
    groups: list[list[Product]] = []
    for block in sorted(blocks, key=lambda block: block.coding.n_cells if block.coding else 0):
        if block.coding is None or block.numeric:
            block.is_coded = block.coding is not None and len(block.columns) > 2
            alone.append(block)
            continue
        for group in groups:
            own = _factors(group)
            joint = _factors([*group, block])
            n_cells = math.prod(n_levels[code] for code in joint)
            if n_cells <= (_MAX_MERGED_CELLS if {*own} <= {*block.categorical} else limit):
                group.append(block)
                break
        else:
            groups.append([block])
    for group in groups:
        if sum(len(block.columns) for block in group) > _MAX_DENSE_DUMMIES:
            group[:] = [_merged(group, n_levels) if len(group) > 1 else group[0]]
            group[0].is_coded = True
    return sorted(alone + [b for group in groups for b in group], key=lambda b: b.columns[0])


def _factors(blocks: list[Product]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(code for block in blocks for code in block.categorical))


def _merged(blocks: list[Product], n_levels: Mapping[str, int]) -> Product:
    """One block whose cells are the combinations of all these blocks' factors."""
    factors = _factors(blocks)
    shape = [n_levels[code] for code in factors]
    levels = dict(zip(factors, np.unravel_index(range(math.prod(shape)), shape, "F"), strict=True))
    parts = []
    for block in blocks:
        assert block.coding is not None
        own = [levels[code] for code in block.categorical]
        cell = np.ravel_multi_index(own, [n_levels[code] for code in block.categorical], order="F")
        parts.append(block.coding.matrix()[cell])
    columns = [column for block in blocks for column in block.columns]
    coding = Coding(np.array(columns), math.prod(shape), np.hstack(parts, dtype=np.float64))
    return Product(columns, (), factors, coding)
