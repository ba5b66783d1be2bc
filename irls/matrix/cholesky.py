"""Solving with X′WX, whose largest factor is a diagonal block that needs no factorising."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from irls.arrays import Floats, Ints

_SMALLEST_PIVOT = 1e-13  # a pivot below this share of its diagonal entry is mostly rounding error
_WORTH_ELIMINATING = 100


@dataclass(slots=True)
class Cholesky:
    """The factorisation A = LL′, where L is `lower`."""

    lower: Floats

    def solve(self, vector: Floats) -> Floats:
        return lapack.dpotrs(self.lower, vector, True)[0] if len(vector) else vector

    def inverse(self) -> Floats:
        if not len(self.lower):
            return self.lower
        root: Floats = lapack.dtrtri(self.lower, lower=1)[0]
        return root.T @ root

    def log_determinant(self) -> float:
        return 2 * float(np.log(self.lower.diagonal()).sum())


@dataclass(slots=True)
class Eliminated:
    """A = [[D, B], [B′, C]] with D diagonal, through the Schur complement C − B′D⁻¹B."""

    block: slice
    rest: Ints
    diagonal: Floats
    ratios: Floats  # D⁻¹B
    complement: Cholesky

    def solve(self, vector: Floats) -> Floats:
        solution = np.empty_like(vector)
        rest = self.complement.solve(vector[self.rest] - vector[self.block] @ self.ratios)
        solution[self.rest] = rest
        solution[self.block] = vector[self.block] / self.diagonal - self.ratios @ rest
        return solution

    def inverse(self) -> Floats:
        spread = np.zeros((len(self.rest) + len(self.diagonal), len(self.rest)))
        spread[self.rest], spread[self.block] = np.eye(len(self.rest)), -self.ratios
        inverse = spread @ self.complement.inverse() @ spread.T
        inverse[self.block, self.block][np.diag_indices(len(self.diagonal))] += 1 / self.diagonal
        return inverse

    def log_determinant(self) -> float:
        return float(np.log(self.diagonal).sum()) + self.complement.log_determinant()


Factorization: TypeAlias = Cholesky | Eliminated


def factorize(matrix: Floats) -> Factorization | None:
    """Factorise a symmetric matrix; None unless it is safely positive definite."""
    diagonal = matrix.diagonal()
    block = _diagonal_block(matrix) if len(matrix) > _WORTH_ELIMINATING else None
    if block is None:
        return _cholesky(matrix, diagonal)
    if not diagonal.min() > 0:
        return None
    rest = np.r_[: block.start, block.stop : len(matrix)]
    beside = matrix[rest, block].T
    ratios = beside / diagonal[block, None]
    complement = _cholesky(matrix[np.ix_(rest, rest)] - beside.T @ ratios, diagonal[rest])
    return complement and Eliminated(block, rest, diagonal[block].copy(), ratios, complement)


def _cholesky(matrix: Floats, scale: Floats) -> Cholesky | None:
    if not len(matrix):
        return Cholesky(matrix)
    lower, failed = lapack.dpotrf(matrix.T, True)
    pivots = lower.diagonal() ** 2 / scale
    sound = not failed and pivots[pivots.argmin()] > _SMALLEST_PIVOT
    return Cholesky(lower) if sound else None


def _diagonal_block(matrix: Floats) -> slice | None:
    """The longest run of columns whose block is diagonal, as that of one factor's dummies is."""
    edges = np.r_[0, np.flatnonzero(matrix.diagonal(1)) + 1, len(matrix)]
    longest = int(np.argmax(np.diff(edges)))
    block = slice(int(edges[longest]), int(edges[longest + 1]))
    size = block.stop - block.start
    if size < _WORTH_ELIMINATING or np.count_nonzero(matrix[block, block] != 0) > size:
        return None
    return block
