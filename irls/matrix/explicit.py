"""Matrices with every row written out: as an array, or sparsely if most entries are zero."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import scipy
from scipy.linalg import lapack

from irls.arrays import Floats, Ints
from irls.matrix.runs import Runs

Explicit: TypeAlias = Any
"""A NumPy array or a `csr_array`. The `size` of either is the number of values that it stores."""

_DEPENDENT = 1e-11  # the share of a column's square that the other columns may leave


def is_sparse(matrix: Explicit) -> bool:
    return not isinstance(matrix, np.ndarray)


def to_dense(matrix: Explicit) -> Floats:
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix)


def scale_rows(matrix: Explicit, factors: Floats) -> Explicit:
    if not is_sparse(matrix):
        return matrix * factors[:, None]
    scaled = matrix.copy()
    scaled.data *= factors.repeat(np.diff(matrix.indptr))
    return scaled


def join(parts: Sequence[Explicit], axis: int) -> Explicit:
    """Matrices one above the other (axis 0) or side by side (axis 1)."""
    if len(parts) == 1:
        return parts[0]
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts, axis)
    stack = scipy.sparse.hstack if axis else scipy.sparse.vstack
    return stack([scipy.sparse.csr_array(part) for part in parts], format="csr")


def row_kronecker(factors: Floats, matrix: Explicit) -> Explicit:
    """Fᵢ ⊗ xᵢ′ for each row xᵢ, one above the other. `factors` has the shape (rows, J, K)."""
    n_rows, height, width = factors.shape
    if not is_sparse(matrix):
        products = factors[..., None] * np.ascontiguousarray(matrix)[:, None, None]
        return products.reshape(n_rows * height, width * matrix.shape[1])
    repeated = matrix[np.arange(n_rows).repeat(height)]
    return join([scale_rows(repeated, factors[..., k].ravel()) for k in range(width)], axis=1)


def centre(root: Explicit, weights: Floats, runs: Runs, shares: Floats | float = 1.0) -> Explicit:
    """√w·(x − share·x̄) from the rows √w·x, where x̄ is the weighted mean of a row's group."""
    totals = runs.sums(weights)
    entries: Any = np.sqrt(weights), np.arange(len(weights)), runs.edges
    sums = scipy.sparse.csr_array(entries, (len(runs), len(weights)))
    factors = np.divide(shares, totals, out=np.zeros(len(runs)), where=totals > 0)
    spread = sums.T.tocsr() if is_sparse(root) else sums.T
    return root - spread @ scale_rows(sums @ root, factors)


def cross_product(left: Explicit, right: Explicit) -> Floats:
    """left′·right, as an array."""
    if is_sparse(left) and 16 * left.size > left.shape[0] * left.shape[1]:  # BLAS is then quicker
        left, right = (to_dense(left),) * 2 if left is right else map(to_dense, (left, right))
    return to_dense(left.T @ right) if is_sparse(left) else np.dot(left.T, to_dense(right))


def square_root(matrix: Floats) -> Floats:
    """An R with R′R = a positive semidefinite matrix, and as few rows as its rank."""
    scales = np.sqrt(matrix.diagonal()).clip(min=1e-150)
    upper, order = _pivoted_cholesky(matrix, scales, tolerance=-1)  # LAPACK's own, for rounding
    root = np.empty_like(upper)
    root[:, order] = upper
    return np.asarray(root * scales)


def triangular_root(columns: Floats) -> Floats:
    """The upper triangular R with R′R = X′X."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


def inverse_root(matrix: Floats, squares: Floats) -> Floats:
    """An L for which LL′ is a generalised inverse of a positive semidefinite matrix.

    A column counts as dependent if what the others leave of it is nothing beside its `squares`.
    """
    scales = np.sqrt(squares).clip(min=1e-150)
    upper, order = _pivoted_cholesky(matrix, scales, _DEPENDENT)
    root, rank = np.zeros(upper.shape[::-1]), len(upper)
    root[order[:rank]] = scipy.linalg.solve_triangular(upper[:, :rank], np.eye(rank))
    return np.asarray(root / scales[:, None])


def _pivoted_cholesky(matrix: Floats, scales: Floats, tolerance: float) -> tuple[Floats, Ints]:
    if not len(matrix):
        return matrix, np.empty(0, np.intp)
    upper, order, rank, _ = lapack.dpstrf(matrix / scales / scales[:, None], tol=tolerance)
    return np.triu(upper[:rank]), order - 1
