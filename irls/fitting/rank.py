"""Aliased and nearly aliased columns, found from Gram matrices alone.

X′X squares the condition number, so it cannot tell a column that is aliased from one that is
1e-8 away. A nearly aliased column is therefore replaced, on the rows, by its residual
on the earlier columns, and X′X is formed again. This is Gram-Schmidt with reorthogonalisation:
as accurate as QR, and it costs extra only for those columns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, Ints, Mask, chunks
from irls.coefficients.null_space import NullSpace
from irls.distributions.likelihood import Likelihood
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.sources.batch import Batch
from irls.sources.rows import Rows

ALIAS_TOLERANCE = 1e-11  # a residual below this share of its column's norm is aliased, as in R
MAX_INFLATION = 1e7  # a Gram matrix loses this factor of its precision, at most
_INDICATOR_NOISE = 1e-13
_MAX_ROUNDS = 12


@dataclass(frozen=True, slots=True)
class Rank:
    """A well-conditioned basis, the columns left out of it, and each column's root mean square."""

    basis: Basis
    dropped: Ints
    null_space: NullSpace | None
    sizes: Floats


def is_well_conditioned(gram: Floats, inverse: Floats) -> bool:
    """Whether every variance inflation factor is moderate."""
    return not len(gram) or bool((gram.diagonal() * inverse.diagonal()).max() < MAX_INFLATION)


def find_rank(
    likelihood: Likelihood, rows: Rows, columns: Ints, of_levels: Mask, sizes: Floats | None = None
) -> Rank:
    """Sort `columns` into independent and aliased, in order. Excluded rows do not count.

    `of_levels` marks the columns that depend on the rows' levels alone. Columns that share a far
    value look alike, so any aliasing must still show once such rows are weighed down.
    """
    rows = replace(rows, sample=None).apply(partial(replace, weights=None))
    rank = weighted_rank(likelihood, rows, columns, of_levels, sizes)
    if rank.null_space is None or not rank.null_space.directions[~of_levels].any():
        return rank
    rows = rows.apply(_equilibrated)
    if not rows.sum_partitions(_count_light):
        return rank
    other = weighted_rank(likelihood, rows, columns, np.zeros_like(of_levels), sizes)
    return other if len(other.dropped) < len(rank.dropped) else rank


def _equilibrated(batch: Batch) -> Batch:
    return replace(batch, weights=batch.design.equilibrating())


def _count_light(batch: Batch) -> int:
    return int(np.count_nonzero(batch.row_weights < 1))


def weighted_rank(
    likelihood: Likelihood,
    rows: Rows,
    columns: Ints,
    of_levels: Mask,
    sizes: Floats | None = None,
    noise: Floats | float = 0.0,
) -> Rank:
    """Sort `columns` into independent and aliased, in order, under the rows' weights.

    `noise` has the length of any error in each column.
    """
    basis = Basis.of(rows.basis.n_columns, columns)
    gram = rows.along(basis).sum(likelihood.comparison_gram).to_array()
    norms = np.zeros(basis.n_columns)
    norms[columns] = np.sqrt(gram.diagonal())
    sizes = norms / np.sqrt(rows.n_rows) if sizes is None else sizes
    dropped, directions = [], []
    for _ in range(_MAX_ROUNDS):
        floors = (ALIAS_TOLERANCE * norms + noise)[basis.columns] ** 2
        suspects, residuals, rss, rounding = _nearly_aliased(gram, floors)
        places = basis.columns[suspects]
        aliased = rss + rounding <= floors[suspects]
        # Counts are exact, so a dummy with nothing left but rounding error needs no second look.
        # That holds only if no numeric column has a part in its residual.
        aliased |= ~residuals[~of_levels[basis.columns]].any(axis=0) & (rss <= rounding)
        dropped.append(places[aliased])
        directions.append(basis.expand(residuals[:, aliased]))
        basis = basis.replacing(suspects[~aliased], residuals[:, ~aliased])
        basis = basis.without(suspects[aliased])
        if aliased.all():
            break
        gram = rows.along(basis).sum(likelihood.comparison_gram).to_array()
    found = np.hstack(directions)
    null_space = NullSpace(_tidied(found, sizes, norms)) if found.size else None
    return Rank(basis, np.sort(np.concatenate(dropped)), null_space, sizes)


def recondition(basis: Basis, information: Callable[[Basis], Floats]) -> Basis:
    """A basis of the same columns in which the `information` is well conditioned."""
    for _ in range(_MAX_ROUNDS // 3):
        matrix = information(basis)
        if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
            break
        suspects, residuals, _, _ = _nearly_aliased(matrix, np.zeros(len(matrix)))
        if not len(suspects):
            break
        basis = basis.replacing(suspects, residuals)
    return basis


def _nearly_aliased(gram: Floats, floors: Floats) -> tuple[Ints, Floats, Floats, Floats]:
    """The columns that earlier ones nearly span, or leave with a sum of squares below `floors`.

    With these k indices come the matrix C, of shape (p, k), for which XC has their residuals, the
    k residual sums of squares, and a bound on the rounding error of those.
    """
    size, scale = len(gram), np.sqrt(gram.diagonal())
    used, empty = np.flatnonzero(scale), np.flatnonzero(scale == 0)
    gram = gram.take(used, 0).take(used, 1) if len(empty) else gram
    floors, cholesky = floors[used], factorize(gram)
    inverse = None if cholesky is None else cholesky.inverse()
    found: Ints
    unit: Floats
    pivots: Floats
    if (
        inverse is not None
        and is_well_conditioned(gram, inverse)
        and (floors * inverse.diagonal() < 1).all()
    ):
        found, unit, pivots = used[:0], np.empty((len(used), 0)), np.empty(0)
    else:
        found, unit, pivots = _sweep(
            gram / np.outer(scale[used], scale[used]), floors / scale[used] ** 2
        )
    suspects, squares = np.concatenate([used[found], empty]), scale[used[found]] ** 2
    residuals = np.zeros((size, len(suspects)))
    residuals[used, : len(found)] = unit / scale[used, None] * scale[used[found]]
    residuals[suspects, np.arange(len(suspects))] = 1
    rss, noise = pivots * squares, _INDICATOR_NOISE * (unit**2).sum(axis=0) * squares
    return suspects, residuals, np.pad(rss, (0, len(empty))), np.pad(noise, (0, len(empty)))


def _sweep(gram: Floats, floors: Floats) -> tuple[Ints, Floats, Floats]:
    """Gram-Schmidt in column order on a matrix with a unit diagonal, but for near aliases.

    It returns the first three results of `_nearly_aliased`, for columns of unit length.
    """
    size = len(gram)
    residuals, pivots, reciprocals = np.eye(size), np.zeros(size), np.zeros(size)
    for block in chunks(size, 48):
        done = slice(0, block.start)
        overlap = residuals[done, done].T @ gram[done, block]
        shares = reciprocals[done, None] * overlap
        residuals[done, block] = -residuals[done, done] @ shares
        remainder = gram[block, block] - overlap.T @ shares
        for k, j in enumerate(range(block.start, block.stop)):
            pivots[j], residual = remainder[k, k], residuals[: j + 1, j]
            if pivots[j] > max(floors[j], residual @ residual * 10 / MAX_INFLATION):
                reciprocals[j] = 1 / pivots[j]
                share = remainder[k, k + 1 :] * reciprocals[j]
                residuals[: j + 1, j + 1 : block.stop] -= np.outer(residual, share)
                remainder[k + 1 :, k + 1 :] -= np.outer(remainder[k + 1 :, k], share)
    suspects = np.flatnonzero(reciprocals == 0)
    return suspects, residuals[:, suspects], pivots[suspects]


def _tidied(directions: Floats, sizes: Floats, norms: Floats) -> Floats:
    """Round entries that are whole but for rounding error, and scale as `NullSpace` describes.

    `sizes` are of all the rows, and `norms` of those that gave the directions. An outlier among the
    others would make rounding error look large by the first alone.
    """
    sizes, rounded = np.where(sizes > 0, sizes, 1), np.rint(directions)
    for lengths in (norms, sizes):
        total = lengths @ np.abs(directions)
        is_noise = np.abs(directions - rounded) * lengths[:, None] < 1e-12 * total
        directions = np.where(is_noise, rounded, directions)
    return np.asarray(directions / total)
