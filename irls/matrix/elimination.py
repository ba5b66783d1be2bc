"""Solving with I + A′WA for random effects, by eliminating one grouping after another.

The first grouping's part is block diagonal, with a small block for each group. If the groupings
are nested, so is the next one's after that. If they are crossed, what is left is one dense matrix.
The inverse is found only where A′WA is not zero (Takahashi, Fagan and Chen, 1973).
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
import scipy
from scipy.linalg import blas, lapack

from irls.arrays import Floats
from irls.matrix.random_design import Blocks, RandomDesign
from irls.matrix.runs import Runs

_PAIR_COST = 300  # in multiplications of a dense product
_MOST_DENSE_VALUES = 2**27


class System:
    """A factorised matrix. This one has no rows, which is what the last elimination leaves."""

    log_determinant = 0.0

    def solve(self, right: Floats) -> Floats:
        return right

    def inverse(self) -> Blocks:
        return {}


def factorizer(design: RandomDesign) -> Callable[[Blocks], System]:
    """A function that factorises I + B, for blocks of this design."""
    if not design.shapes:
        return lambda blocks: System()
    if not design.is_nested:
        return partial(_Crossed, _Border(design))
    children = {
        p: Runs.of_sizes(np.bincount(cells.second)) for p, cells in design.crossings.items()
    }
    return partial(_Nested, children, 0)


def whitening(blocks: Floats) -> Floats:
    """For each group's block B, the lower triangular R for which R(I + B)R′ = I."""
    root = np.zeros_like(blocks)
    root[0, 0] = 1 / np.sqrt(1 + blocks[0, 0])
    for a in range(1, len(blocks)):
        loadings = (root[:a, :a] * blocks[:a, a]).sum(axis=1)
        root[a, a] = 1 / np.sqrt(1 + np.maximum(blocks[a, a] - (loadings**2).sum(axis=0), 0))
        root[a, :a] = (loadings[:, None] * root[:a, :a]).sum(axis=0) * -root[a, a]
    return root


def product(left: Floats, right: Floats) -> Floats:
    """The matrix product for each cell, which is the last axis."""
    return np.asarray(left * right if len(right) == 1 else np.einsum("abc,bdc->adc", left, right))


def transposed(blocks: Floats) -> Floats:
    return blocks.swapaxes(0, 1)


def _times(blocks: Floats, vectors: Floats) -> Floats:
    """Each group's block times its vector, for vectors of shape (..., effects, groups)."""
    if blocks.shape[1] == 1:
        return np.asarray(blocks[:, 0] * vectors)
    return np.asarray(np.einsum("abg,...bg->...ag", blocks, vectors))


class _Eliminated(System):
    """[[D, B], [B′, C]], where R whitens D, RB is the border, and the `rest` is C − B′D⁻¹B."""

    def __init__(self, own: Floats) -> None:
        self.root = whitening(own)
        self.log_determinant = -2 * float(np.log(self.root.diagonal()).sum())

    def _solve_rest(self, whitened: Floats, right: Floats) -> tuple[Floats, Floats]:
        """The solution in the later groupings, and the border times that."""
        raise NotImplementedError

    def solve(self, right: Floats) -> Floats:
        lead, shape = right.shape[:-1], self.root.shape[1:]
        size = shape[0] * shape[1]
        whitened = _times(self.root, right[..., :size].reshape(*lead, *shape))
        rest = right[..., size:]
        if rest.shape[-1]:
            rest, through = self._solve_rest(whitened, rest)
            whitened -= through
        own = _times(transposed(self.root), whitened)
        return np.concatenate([own.reshape(*lead, size), rest], axis=-1)

    def _own_inverse(self, through_rest: Floats | float) -> Floats:
        """R′(I + T)R, where T is each group's block of the border times the rest's inverse."""
        middle = through_rest + np.eye(len(self.root))[:, :, None]
        return product(transposed(self.root), product(middle, self.root))


class _Nested(_Eliminated):
    """The groupings from `level` on. `children` has each group's groups in a finer grouping."""

    def __init__(self, children: dict[tuple[int, int], Runs], level: int, blocks: Blocks) -> None:
        super().__init__(blocks[level, level])
        self.level = level
        self.children = {k: runs for (j, k), runs in children.items() if j == level < k}
        self.border = {k: product(self.root, blocks[level, k]) for k in self.children}
        rest = {
            (j, k): blocks[j, k]
            - self.children[j].sums(product(transposed(self.border[j]), self.border[k]))
            for j, k in combinations_with_replacement(self.children, 2)
        }
        self.rest = _Nested(children, level + 1, rest) if rest else System()
        self.log_determinant += self.rest.log_determinant

    def _solve_rest(self, whitened: Floats, right: Floats) -> tuple[Floats, Floats]:
        lead = right.shape[:-1]
        sums = [
            runs.sums(_times(transposed(self.border[k]), whitened))
            for k, runs in self.children.items()
        ]
        flat = [each.reshape(*lead, -1) for each in sums]
        rest = self.rest.solve(right - np.concatenate(flat, axis=-1))
        through, start = np.zeros_like(whitened), 0
        for (k, runs), each, part in zip(self.children.items(), sums, flat, strict=True):
            own, start = rest[..., start : start + part.shape[-1]], start + part.shape[-1]
            through += _times(self.border[k], runs.spread(own.reshape(each.shape)))
        return rest, through

    def inverse(self) -> Blocks:
        inverse, level, through_rest = self.rest.inverse(), self.level, np.zeros_like(self.root)
        for k in self.children:
            reached = np.zeros_like(self.border[k])
            for j in self.children:
                block = inverse[j, k] if j <= k else transposed(inverse[k, j])
                reached += product(self.border[j], self.children[min(j, k)].spread(block))
            through_rest += product(reached, transposed(self.border[k]))
            inverse[level, k] = -product(transposed(self.root), reached)
        inverse[level, level] = self._own_inverse(through_rest)
        return inverse


class _Border:
    """Where the first grouping meets the others: entries of a sparse matrix, sorted by group.

    If a group meets few of the other effects, products are summed over its `pairs` of entries.
    Otherwise the border is stored whole.
    """

    def __init__(self, design: RandomDesign) -> None:
        self.design, self.later = design, range(1, len(design.shapes))
        self.n_groups, self.size = design.shapes[0][1], design.size - design.edges[1]
        self.places: dict[tuple[int, int], Any] = {}  # of each block's entries, in the rest
        groups, columns = [], []
        for (j, k), cells in design.crossings.items():
            if j:
                rows = self._columns(j, cells.first)[:, None]
                self.places[j, k] = np.maximum(rows, own := self._columns(k, cells.second))
                self.places[j, k] += self.size * np.minimum(rows, own)
            elif k:
                columns.append(self._columns(k, cells.second).ravel())
                groups.append(np.tile(cells.first, design.shapes[k][0]))
        self.widths = [len(each) for each in columns]
        self.order = np.argsort(np.concatenate(groups) * self.size + np.concatenate(columns))
        self.groups, self.columns = (np.concatenate(each)[self.order] for each in (groups, columns))
        self.runs = Runs.of_sizes(np.bincount(self.groups))
        n_pairs, n_values = (self.runs.sizes**2).sum() // 2, self.n_groups * self.size
        self.is_dense = n_values * self.size < 2 * _PAIR_COST * n_pairs
        self.is_dense &= n_values < max(_MOST_DENSE_VALUES, 4 * n_pairs)
        if self.is_dense:
            self.flat = self.groups * self.size + self.columns
            return
        # Each entry is paired with itself, and with the later ones of its group.
        entries = np.arange(len(self.groups))
        self.pairs = Runs.of_sizes(self.runs.spread(self.runs.edges[1:]) - entries)
        self.partners = np.arange(self.pairs.edges[-1]) + self.pairs.spread(
            entries - self.pairs.starts
        )
        self.flat = self.pairs.spread(self.columns * self.size) + self.columns[self.partners]

    def _columns(self, k: int, groups: Any) -> Any:
        (width, count), start = self.design.shapes[k], self.design.edges[k] - self.design.edges[1]
        return start + count * np.arange(width)[:, None] + groups

    def matrix(self, values: Floats) -> Any:
        """The border, from its entries' values of shape (effects, entries)."""
        shape = len(values) * self.n_groups, self.size
        if self.is_dense:
            dense = np.zeros((len(values), self.n_groups * self.size))
            dense[:, self.flat] = values
            return dense.reshape(shape)
        edges = Runs.of_sizes(np.tile(self.runs.sizes, len(values))).edges
        stored: Any = values.ravel(), np.tile(self.columns, len(values)), edges
        return scipy.sparse.csr_array(stored, shape)

    def negative_gram(self, values: Floats, matrix: Any) -> Floats:
        """The upper triangle of −B′B."""
        if self.is_dense:
            return np.asarray(blas.dsyrk(-1.0, matrix.T, lower=True).T)
        products = self.pairs.spread(-values[0]) * values[0].take(self.partners)
        for each in values[1:]:
            products -= self.pairs.spread(each) * each.take(self.partners)
        sums: Any = np.bincount(self.flat, products, self.size**2)
        return np.asarray(sums.reshape(self.size, -1))

    def times(self, values: Floats, matrix: Any, upper: Floats) -> Floats:
        """The border times a symmetric matrix with this `upper` triangle, at its own entries."""
        if self.is_dense:
            whole = blas.dsymm(1.0, upper.T, matrix.T, lower=True).T
            return np.asarray(whole.reshape(len(values), -1).take(self.flat, axis=1))
        stored: Any = upper.take(self.flat), self.partners, self.pairs.edges
        half = scipy.sparse.csr_array(stored, (len(self.groups),) * 2)
        twice = upper.diagonal()[self.columns] * values
        return np.asarray([half @ each + each @ half for each in values] - twice)


class _Crossed(_Eliminated):
    def __init__(self, border: _Border, blocks: Blocks) -> None:
        super().__init__(blocks[0, 0])
        self.border, width = border, len(self.root)
        entries = np.concatenate([blocks[0, k].reshape(width, -1) for k in border.later], axis=1)
        self.roots = border.runs.spread(self.root)
        self.values = _times(self.roots, entries.take(border.order, axis=1))
        self.matrix = border.matrix(self.values)
        rest = border.negative_gram(self.values, self.matrix)
        flat = rest.reshape(-1)
        flat[:: border.size + 1] += 1
        for pair, places in border.places.items():
            flat[places] += blocks[pair]
        self.lower, failed = lapack.dpotrf(rest.T, lower=True, clean=False, overwrite_a=True)
        self.log_determinant += np.nan if failed else 2 * float(np.log(self.lower.diagonal()).sum())

    def _solve_rest(self, whitened: Floats, right: Floats) -> tuple[Floats, Floats]:
        right = right - whitened.reshape(*right.shape[:-1], -1) @ self.matrix
        if right.ndim == 1:  # LAPACK takes several times as long over one vector
            rest = blas.dtrsv(self.lower, blas.dtrsv(self.lower, right, lower=1), lower=1, trans=1)
        else:
            rest = lapack.dpotrs(self.lower, right.T, lower=True)[0]
        return rest.T, (self.matrix @ rest).T.reshape(whitened.shape)

    def inverse(self) -> Blocks:
        border, upper = self.border, lapack.dpotri(self.lower, lower=True)[0].T
        inverse = {pair: upper.take(places) for pair, places in border.places.items()}
        reached = border.times(self.values, self.matrix, upper)
        inverse[0, 0] = self._own_inverse(border.runs.sums(reached[:, None] * self.values))
        beside = np.empty_like(reached)
        beside[:, border.order] = -_times(transposed(self.roots), reached)
        parts = np.split(beside, np.cumsum(border.widths[:-1]), axis=1)
        for k, part in zip(border.later, parts, strict=True):
            inverse[0, k] = part.reshape(len(beside), border.design.shapes[k][0], -1)
        return inverse
