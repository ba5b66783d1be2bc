"""Directions of the coefficients on which a sandwich has no information.

If a direction moves the rows of one cluster only, the fit makes that cluster's score along it
exactly zero, whatever the response. The sandwich then reports no variance where there is plenty
(MacKinnon, Nielsen and Webb 2023, on one treated cluster). Without clusters, the same holds for a
row that has a coefficient to itself. Such directions are the meat's null space.

A few arbitrary mixtures stand for all of them. Each set of mixtures M is scaled so that MM′ is, on
average, the part of (X′WX)⁻¹ that lies in those directions: the variance that the sandwich misses.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Array, Floats, Ints
from irls.coefficients.null_space import NullSpace
from irls.columns.identify import identify_together
from irls.distributions.likelihood import Likelihood
from irls.matrix.basis import Basis
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

TOLERANCE = 1e-8  # the share of a direction's information that may lie outside its cluster or row
MIXTURES = 16
_NOISE = 1e-6  # in model-based standard errors
# Where a cluster's own information is not positive, as with a random intercept, a share can be
# negative. One below this is no rounding of zero, so its direction is not in the null space.
_INDEFINITE = -1e-6


def of_directions(directions: Floats, inverse: Floats) -> tuple[int, Floats]:
    """The dimension of the span of some known null `directions`, and mixtures of them."""
    if not directions.size:
        return 0, np.zeros((len(inverse), MIXTURES))
    root = np.linalg.cholesky(inverse)
    distinct = root @ scipy.linalg.orth(np.linalg.solve(root, directions), rcond=1e-6)
    mixtures = _mixtures(np.empty(0, np.intp), distinct, np.linalg.inv(inverse))
    return distinct.shape[1], _cleaned(mixtures, inverse)


def of_units(
    rows: Rows, likelihood: Likelihood, gamma: Floats, inverse: Floats, columns: list[str]
) -> tuple[int, Floats]:
    """The number of directions that move one cluster only, and mixtures of them.

    The clusters are those of `columns`. With none they are the rows, of which any that differ only
    in weight have scores in proportion, and so count as one.

    Give each cluster a random mark r, and multiply its rows of Xd by that. If d moves one cluster
    only, the result is a multiple of Xd. So if d is any sum of null directions, the result is
    still a combination of the columns of X. Any other d passes that test only for some marks, so
    marks are drawn until one more draw rules nothing out. Each draw takes one pass over the rows.
    """
    hashes = partial(_cluster_hashes, columns)
    if not columns:
        probe = rows.basis.expand(_shares(len(gamma)) * np.sqrt(inverse.diagonal()))
        hashes = partial(_row_hashes, likelihood, probe)
    draws: list[Sums] = []
    count = len(gamma) + 1
    while True:
        grams = partial(_grams, likelihood, gamma, rows.basis, hashes, len(draws))
        draws.append(rows.sum_partitions(grams))
        information = draws[0][0].to_array()
        alone, others = _passing(draws, information, inverse)
        before, count = count, len(alone) + others.shape[1]
        if not 0 < count < before:
            return count, _cleaned(_mixtures(alone, others, information), inverse)


def _grams(
    likelihood: Likelihood,
    gamma: Floats,
    basis: Basis,
    hashes: Callable[[Batch], Array],
    draw: int,
    batch: Batch,
) -> Sums:
    """X′WX, X′WrX and X′Wr²X."""
    marks, batch = _marks(hashes(batch), draw), batch.along(basis)
    return Sums(likelihood.informations(batch, gamma, [marks**power for power in range(3)]))


def _passing(draws: list[Sums], information: Floats, inverse: Floats) -> tuple[Ints, Floats]:
    """The directions that pass for every draw: single coordinates, and a matrix of others."""
    sizes = information.diagonal()
    # A column over whose rows no mark varies is such a direction itself. Setting those aside
    # leaves a small problem even with thousands of clusters' dummies.
    variances = sum(
        second.to_array().diagonal() / sizes - (first.to_array().diagonal() / sizes) ** 2
        for _, first, second in draws
    )
    is_alone = (variances > _INDEFINITE) & (variances < 1e-13)
    alone, rest = np.flatnonzero(is_alone), np.flatnonzero(~is_alone)
    if not len(rest):
        return alone, np.empty((len(sizes), 0))
    left_over = np.zeros((len(rest), len(rest)))  # the squares of r·X's residuals on X
    for _, first, second in draws:
        cross = first.to_array()[:, rest]
        left_over += second.to_array()[np.ix_(rest, rest)] - cross.T @ inverse @ cross
    _, directions = scipy.linalg.eigh(
        left_over, information[np.ix_(rest, rest)], subset_by_value=(_INDEFINITE, TOLERANCE)
    )
    others = np.zeros((len(sizes), directions.shape[1]))
    others[rest] = directions
    return alone, others


def _mixtures(alone: Ints, others: Floats, information: Floats) -> Floats:
    """DL⁻ᵀZ, for the directions D, the Cholesky factor L of D′X′WXD, and shares with ZZ′ ≈ I."""
    pulled = information @ others
    gram = np.block(
        [[information[np.ix_(alone, alone)], pulled[alone]], [pulled[alone].T, others.T @ pulled]]
    )
    shares = np.random.default_rng(0).normal(size=(len(gram), MIXTURES)) / np.sqrt(MIXTURES)
    if len(gram) <= MIXTURES:
        shares = np.linalg.qr(shares.T)[0].T  # with so few directions, ZZ′ can be I exactly
    shares = scipy.linalg.solve_triangular(scipy.linalg.cholesky(gram), shares)
    mixtures = others @ shares[len(alone) :]
    mixtures[alone] += shares[: len(alone)]
    return np.asarray(mixtures)


def scaled(
    rows: Rows, likelihood: Likelihood, count: int, mixtures: Floats, bread: Floats, meat: Floats
) -> tuple[NullSpace | None, Floats | None]:
    """The `uninformed` and `missed_root` of `Estimate`, from mixtures of `count` directions.

    The first is one mixture, scaled so that its moves of η have a root mean square of 1.
    """
    if not mixtures.any():
        return None, None
    one = mixtures @ _shares(MIXTURES)
    size = np.sqrt(rows.sum(partial(_squares_of_eta, likelihood, one)) / rows.n_rows)
    if not size:  # only a random intercept's σ is in the null space, as it is where σ = 0
        return None, None
    # Assume that the sandwich would exceed the model's variance in the null directions by the
    # same factor as it does in the others.
    inflation = np.vdot(bread, meat) / (len(bread) - count) if count < len(bread) else 1.0
    return NullSpace(one[:, None] / size), mixtures * np.sqrt(abs(inflation))


def _squares_of_eta(likelihood: Likelihood, direction: Floats, batch: Batch) -> float:
    return float(np.sum(likelihood.predictors(batch).dot(direction) ** 2))


def _marks(hashes: Array, draw: int) -> Floats:
    """An arbitrary number from 0 to 1 for each hash, and another in each draw."""
    return np.asarray(pd.util.hash_array(hashes + np.uint64(draw)) / 2.0**64)


def _shares(count: int) -> Floats:
    return np.random.default_rng(count).uniform(1, 2, count)


def _cleaned(mixtures: Floats, inverse: Floats) -> Floats:
    """The mixtures with exact zeros in the coordinates that only rounding error moves."""
    is_moved = np.linalg.norm(mixtures, axis=1) > _NOISE * np.sqrt(inverse.diagonal())
    return np.asarray(mixtures * is_moved[:, None])


def _row_hashes(likelihood: Likelihood, beta: Floats, batch: Batch) -> Array:
    """Hashes of the rows' own values, which are the same in any block or partition."""
    eta = np.atleast_2d(likelihood.predictors(batch).dot(beta)).sum(axis=0) + batch.first_offsets
    return np.asarray(pd.util.hash_array(pd.util.hash_array(eta) + pd.util.hash_array(batch.y)))


def _cluster_hashes(columns: list[str], batch: Batch) -> Array:
    codes, hashes = identify_together(batch.table.columns[name] for name in columns)
    return np.asarray(hashes.take(codes))
