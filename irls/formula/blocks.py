"""Which of a spec's blocks are stored as numbers, and which as codes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from irls.matrix.coded import Coding

_MAX_DENSE_DUMMIES = 9  # beyond this, sums by code beat BLAS
_MAX_MERGED_CELLS = 1024
_MAX_CELL_PAIRS = 2**16


@dataclass(slots=True)
class Block:
    """Model columns that are a product of numeric columns and, if `coding`, categorical factors.

    `numeric` pairs each numeric factor's code with the column that is used, or None for all.
    """

    columns: list[int]
    numeric: tuple[tuple[str, int | None], ...]
    categorical: tuple[str, ...] = ()
    coding: Coding | None = None
    is_coded: bool = False


def choose_storage(blocks: list[Block], n_levels: Mapping[str, int]) -> list[Block]:
    """The blocks, each marked as coded or dense, with small factors merged into one code a row.

    X′WX takes a pass for each pair of coded blocks, so fewer blocks is much faster.
    """
    if not n_levels:
        return blocks
    largest = max((block.coding.n_cells for block in blocks if block.coding), default=1)
    limit = min(_MAX_MERGED_CELLS, _MAX_CELL_PAIRS // largest)
    alone: list[Block] = []
    groups: list[list[Block]] = []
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


def _factors(blocks: list[Block]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(code for block in blocks for code in block.categorical))


def _merged(blocks: list[Block], n_levels: Mapping[str, int]) -> Block:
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
    return Block(columns, (), factors, coding)
