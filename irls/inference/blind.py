"""Directions of the coefficients on which a sandwich has no information.

If a direction moves the rows of one cluster only, the fit makes that cluster's score along it
exactly zero, whatever the response. The sandwich then reports no variance where there is plenty
(MacKinnon, Nielsen and Webb 2023, on one treated cluster). Without clusters, the same holds for a
row of leverage 1. We call such directions blind.

Only whether an estimate involves any of them matters, so one arbitrary mixture stands for all.
"""

from functools import partial

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Array, Floats
from irls.families.family import Family
from irls.inference.clusters import identify
from irls.matrix.basis import Basis
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

TOLERANCE = 1e-8  # the share of a direction's information that may lie outside its cluster or row
_NOISE = 1e-6  # in model-based standard errors


def of_rows(rows: Rows, family: Family, gamma: Floats, inverse: Floats) -> Floats:
    """A mixture of the directions (X′WX)⁻¹x, over the rows x that have leverage 1."""
    return _cleaned(inverse @ rows.sum(partial(_pinned_rows, family, gamma, inverse)), inverse)


def _pinned_rows(family: Family, gamma: Floats, inverse: Floats, batch: Batch) -> Floats:
    curvature = batch.derivatives(family, gamma, expected=True).curvature
    pinned = batch.leverage(curvature, inverse) > 1 - TOLERANCE
    # Shares taken from the rows' own values differ between rows in any block or partition.
    keys = pd.util.hash_array(batch.design.dot(_shares(len(gamma)) * np.sqrt(inverse.diagonal())))
    return batch.design.tdot(pinned * np.sqrt(batch.per_copy(curvature)) * (2 + _marks(keys, 0)))


def of_clusters(rows: Rows, family: Family, gamma: Floats, inverse: Floats, column: str) -> Floats:
    """A mixture of the directions that move one cluster of `column` only.

    Give each cluster an arbitrary mark r. If d is a sum of such directions, r·Xd is again a
    combination of the columns of X. Any other d passes that test only for some marks, so marks
    are drawn until one more draw rules nothing out. Each draw takes one pass over the rows.
    """
    draws: list[Sums] = []
    count = len(gamma) + 1
    while True:
        draws.append(rows.sum_whole(partial(_grams, family, gamma, rows.basis, column, len(draws))))
        before, (count, mixture) = count, _passing(draws, inverse)
        if not 0 < count < before:
            return _cleaned(mixture, inverse)


def _grams(
    family: Family, gamma: Floats, basis: Basis, column: str, draw: int, batch: Batch
) -> Sums:
    """X′WX, X′WrX and X′Wr²X."""
    codes, hashes = identify(batch.table.columns[column])
    marks, batch = _marks(hashes, draw).take(codes), batch.along(basis)
    curvature = batch.derivatives(family, gamma, expected=True).curvature
    return Sums(batch.design.gram(curvature * marks**power) for power in range(3))


def _passing(draws: list[Sums], inverse: Floats) -> tuple[int, Floats]:
    """The number of directions that pass for every draw, and a mixture of them."""
    information = draws[0][0].to_array()
    sizes = information.diagonal()
    # A column over whose rows no mark varies is such a direction itself. Setting those aside
    # leaves a small problem even with thousands of clusters' dummies.
    variances = sum(
        second.to_array().diagonal() / sizes - (first.to_array().diagonal() / sizes) ** 2
        for _, first, second in draws
    )
    alone = np.asarray(variances < 1e-13)
    rest = np.flatnonzero(~alone)
    mixture = alone * _shares(len(sizes)) / np.sqrt(sizes)
    if not len(rest):
        return len(sizes), mixture
    left_over = np.zeros((len(rest), len(rest)))  # the squares of r·X's residuals on X
    for _, first, second in draws:
        cross = first.to_array()[:, rest]
        left_over += second.to_array()[np.ix_(rest, rest)] - cross.T @ inverse @ cross
    _, directions = scipy.linalg.eigh(
        left_over, information[np.ix_(rest, rest)], subset_by_value=(-np.inf, TOLERANCE)
    )
    mixture[rest] = directions @ _shares(directions.shape[1])
    return int(alone.sum()) + directions.shape[1], mixture


def normalized(rows: Rows, mixture: Floats) -> Floats | None:
    """The mixture scaled to move η by 1, as a root mean square; None if it is empty."""
    if not mixture.any():
        return None
    return np.asarray(mixture / np.sqrt(rows.sum(partial(_squares_of_eta, mixture)) / rows.n_rows))


def _squares_of_eta(direction: Floats, batch: Batch) -> float:
    return float(np.sum(batch.design.dot(direction) ** 2))


def _marks(hashes: Array, draw: int) -> Floats:
    """An arbitrary number from 0 to 1 for each hash, and another in each draw."""
    return np.asarray(pd.util.hash_array(hashes + np.uint64(draw)) / 2.0**64)


def _shares(count: int) -> Floats:
    return np.random.default_rng(count).uniform(1, 2, count)


def _cleaned(mixture: Floats, inverse: Floats) -> Floats:
    """The mixture with exact zeros in the coordinates that only rounding error moves."""
    return np.where(np.abs(mixture) > _NOISE * np.sqrt(inverse.diagonal()), mixture, 0.0)
