"""A large covariance in far fewer than p² numbers, where its structure allows.

Each form is found from the matrix alone, and is used only if it gives the matrix back.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy
from scipy.linalg import lapack

from irls.arrays import Floats, Ints, chunks
from irls.errors import IrlsError

_MOST_RANK = 800
_ROUNDING = 1e-14  # of the largest singular value; smaller ones are rounding error
_NEGLIGIBLE = 1e-10  # an entry of the inverse of the correlation matrix
_TOLERANCE = 1e-12  # in the correlations
_AXES = 12


@dataclass(frozen=True, slots=True)
class LowRank:
    """diag(`diagonal`) + F′·diag(`weights`)·F, where F is `factors`.

    One large factor gives this form: its levels covary only through the few other columns.
    Those may be nearly collinear, which magnifies any error, so their `rows` are kept `exact`.
    """

    diagonal: Floats
    weights: Floats
    factors: Floats
    exact: Ints
    rows: Floats

    def to_array(self) -> Floats:
        matrix = (self.factors.T * self.weights) @ self.factors
        matrix[np.diag_indices(len(matrix))] += self.diagonal
        matrix[:, self.exact], matrix[self.exact] = self.rows.T, self.rows
        return matrix


@dataclass(frozen=True, slots=True)
class SparseInverse:
    """The inverse of the symmetric matrix whose lower triangle is `lower`.

    Model-based errors give this form with several large factors, as X′WX is then mostly zeros.
    Inverting magnifies rounding errors along the longest `axes` of the correlations, so the
    covariance's true products with those, their `images`, are kept to put that right.
    """

    lower: "scipy.sparse.csr_array"
    axes: Floats
    images: Floats

    def to_array(self) -> Floats:
        root, failed = lapack.dpotrf(self.lower.toarray(order="F"), lower=True, overwrite_a=True)
        if failed:
            raise IrlsError("The covariance in the model's file is damaged. Save the model again.")
        matrix = _mirrored(lapack.dpotri(root, lower=True, overwrite_c=True)[0]).T
        duals, gaps = self.axes * matrix.diagonal(), self.images - self.axes @ matrix
        gaps -= gaps @ self.axes.T @ duals / 2
        for rows in chunks(len(matrix), 256):
            matrix[rows] += gaps[:, rows].T @ duals + duals[:, rows].T @ gaps
        return matrix


@dataclass(frozen=True, slots=True)
class Triangle:
    """Each row as far as the diagonal, for a matrix with neither structure."""

    rows: list[Floats]

    def to_array(self) -> Floats:
        matrix = np.empty((len(self.rows), len(self.rows)))
        for i, row in enumerate(self.rows):
            matrix[i, : i + 1] = row
        return _mirrored(matrix)


Compact: TypeAlias = LowRank | SparseInverse | Triangle


@dataclass(frozen=True, slots=True)
class _Correlations:
    """The covariance over its `scale` on both sides, without a copy of it."""

    covariance: Floats
    scale: Floats

    def __matmul__(self, vectors: Floats) -> Floats:
        return self.covariance @ (vectors / self.scale[:, None]) / self.scale[:, None]


def compact(covariance: Floats, model_based: bool) -> Compact:
    """The smallest form that gives the covariance back."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    scale[scale == 0] = 1
    correlations = _Correlations(covariance, scale)
    return (
        _low_rank(correlations)
        or (_sparse_inverse(correlations) if model_based else None)
        or Triangle([row[: i + 1] for i, row in enumerate(covariance)])
    )


def _mirrored(matrix: Floats) -> Floats:
    """Copy the lower triangle over the upper, in place."""
    for rows in chunks(len(matrix), 256):
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
        matrix[rows, rows] = np.tril(matrix[rows, rows]) + np.tril(matrix[rows, rows], -1).T
    return matrix


def _low_rank(correlations: _Correlations) -> LowRank | None:
    """A randomised range finder (Halko, Martinsson and Tropp, 2011), on the correlations.

    The diagonal must be taken out first. Cut the columns into thirds a, b and c: the blocks
    between thirds have none of it, and give the low-rank part of block aa as Vab·Vcb⁺·Vca.
    """
    scale, rng = correlations.scale, np.random.default_rng(0)
    size, thirds = len(scale), [slice(start, None, 3) for start in range(3)]
    most = min(_MOST_RANK, size // 4)
    for width in sorted({min(width, most) for width in (40, 200, most)}):
        probes, sketches = rng.standard_normal((size, width)), []
        for third in thirds:
            only = np.zeros_like(probes)
            only[third] = probes[third]
            sketches.append(correlations @ only)
        if np.linalg.matrix_rank(sketches[0][thirds[1]], _ROUNDING * size * width) < width:
            break
    else:
        return None

    diagonal = correlations.covariance.diagonal() / scale**2
    for a, b, c in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        left, values, right = np.linalg.svd(probes[thirds[c]].T @ sketches[b][thirds[c]])
        kept = values > _ROUNDING * values[0]
        first, second = (
            sketches[b][thirds[a]] @ right[kept].T,
            sketches[c][thirds[a]] @ left[:, kept],
        )
        diagonal[thirds[a]] -= (first * second) @ (1 / values[kept])
    span = np.linalg.qr(sum(sketches) - diagonal[:, None] * probes)[0]
    weights, axes = np.linalg.eigh(span.T @ (correlations @ span - diagonal[:, None] * span))
    kept = np.abs(weights) > _ROUNDING * np.abs(weights).max(initial=1)
    weights, axes, probes = weights[kept], span @ axes[:, kept], rng.standard_normal((size, 4))
    found = (axes * weights) @ (axes.T @ probes) + diagonal[:, None] * probes
    if not _is_negligible(found - correlations @ probes):
        return None
    leverages = (axes**2).sum(axis=1)  # highest for the columns outside the factor
    exact = np.sort(np.argsort(-leverages)[: len(weights)])
    rows = correlations.covariance[exact]
    return LowRank(diagonal * scale**2, weights, axes.T * scale, exact, rows)


def _sparse_inverse(correlations: _Correlations) -> SparseInverse | None:
    """The covariance by its inverse, or None unless that is sparse and gives it back."""
    if (lower := _nonzeros_of_inverse(correlations.covariance, correlations.scale)) is None:
        return None
    scale, rng = correlations.scale[:, None], np.random.default_rng(0)
    axes: Floats = rng.standard_normal((len(scale), _AXES))
    for _ in range(4):  # subspace iteration
        axes = np.linalg.qr(correlations @ axes)[0]

    def off_axes(vectors: Floats) -> Floats:
        return vectors - axes @ (axes.T @ vectors)

    # If H is nearly the inverse of V, then VHV differs from V by as much as H⁻¹ does.
    inverse = lower + scipy.sparse.tril(lower, -1).T
    once = correlations @ off_axes(rng.standard_normal((len(scale), 4)))
    if not _is_negligible(off_axes(correlations @ (inverse @ (once * scale) * scale) - once)):
        return None
    return SparseInverse(lower, (axes / scale).T, (correlations @ axes * scale).T)


def _nonzeros_of_inverse(covariance: Floats, scale: Floats) -> "scipy.sparse.csr_array | None":
    """The inverse's lower triangle, or None if it is not sparse.

    It is computed in LAPACK's rectangular full packed format, which needs half the memory.
    """
    size = len(covariance)
    packed = lapack.dtrttf(covariance.T, uplo="L")[0]
    packed, failed = lapack.dpftrf(size, packed, uplo="L", overwrite_a=True)
    if failed:
        return None
    packed = lapack.dpftri(size, packed, uplo="L", overwrite_a=True)[0]
    # Each stretch holds part of a row from the triangle's last half, then a column from its first.
    half, even, entries, count = (size + 1) // 2, 1 - size % 2, [], 0
    for column, values in enumerate(packed.reshape(half, -1)):
        head = column + even
        i = np.r_[np.full(head, half + head - 1), column:size]
        j = np.r_[half : half + head, np.full(size - column, column)]
        kept = np.abs(values) * scale[i] * scale[j] > _NEGLIGIBLE
        entries.append((values[kept], i[kept], j[kept]))
        count += int(kept.sum())
        if count > size**2 / 16:
            return None
    values, i, j = map(np.concatenate, zip(*entries, strict=True))
    return scipy.sparse.csr_array((values, (i, j)), shape=(size, size))


def _is_negligible(errors: Floats) -> bool:
    """Whether an error matrix is negligible, from its products with random vectors (Freivalds)."""
    return bool(np.abs(errors).max() <= _TOLERANCE * np.sqrt(len(errors)))
