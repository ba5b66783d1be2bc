"""Each cluster's information A, as a few rows Z with Z′Z = A.

The small-sample corrections need nothing else. Z has no more rows than the cluster has, and is
never much larger than A. Of very many clusters, a sample is enough: one that is left out has a
leverage under 0.02, so its own correction is under 1%.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Array, Floats, Ints, chunks
from irls.matrix.explicit import Explicit, cross_product, is_sparse, join, square_root
from irls.matrix.runs import Runs
from irls.sandwich.clusters import Clusters, Partition
from irls.sandwich.scores import GroupScores, WithRoot
from irls.sources.batch import Batch
from irls.threads import in_threads

R = TypeVar("R")

SAMPLE_SIZE = 1000
BLOCK_VALUES = 2**19
_SURELY_SAMPLED = 0.02  # a leverage
_PROBES = 16
_WORTH_CONDENSING = 32  # rows


@dataclass(frozen=True)
class ClusterRoots:
    """The rows Z of some clusters in one `matrix`, in which each cluster has one of the `runs`.

    `places` has their positions among all the clusters, and `multiples` how many clusters each
    stands for. `whitening` is an L for which LL′ is the inverse of the total information.
    """

    matrix: Explicit
    runs: Runs
    places: Ints
    multiples: Floats
    whitening: Floats

    def by_size(self, values_per_row: Callable[[int], int]) -> Iterator[tuple[Ints, Ints]]:
        """Batches of clusters of equal size: their numbers, and their rows as (clusters, size).

        A batch fits in the cache if the work on a row takes `values_per_row` for that size.
        """
        sizes = self.runs.sizes
        for size in np.unique(sizes).tolist():
            clusters = np.flatnonzero(sizes == size)
            most = max(1, BLOCK_VALUES // (size * max(values_per_row(size), 1)))
            for part in chunks(len(clusters), most):
                yield clusters[part], self.runs.starts[clusters[part], None] + np.arange(size)


class WorkingModels(NamedTuple):
    """A linear model that has a fit's hat matrix. Its first `size` `scores` are those wanted.

    Each of the `models` has its rows in some clusters, and an L for which LL′ is its bread.
    """

    scores: WithRoot
    size: int
    models: list[tuple[Clusters, Floats]]


def find_roots(
    clusters: Clusters, ids: list[Array], scores: WithRoot, whitening: Floats
) -> list[ClusterRoots]:
    """For each way of clustering, the roots of all the clusters with these `ids`, or a sample."""
    multiples: list[Floats] = [np.ones(len(each)) for each in ids]
    if max(map(len, ids)) > SAMPLE_SIZE:
        for way, sums in enumerate(clusters.sums(_Leverages(scores, _probes(whitening)))):
            if len(sums.ids) > SAMPLE_SIZE:
                multiples[way] = _sample(sums.dense[:, 0], sums.ids)
    found = []
    for way, (own, counts) in enumerate(zip(ids, multiples, strict=True)):
        sampled = np.flatnonzero(counts)
        parts = clusters.reduce(partial(_gather, scores, way, pd.Index(own[sampled])))
        matrix, codes = _condensed(*_merged(parts))
        runs = _runs_of(codes)
        places = sampled[codes[runs.starts]]
        found.append(ClusterRoots(matrix, runs, places, counts[places], whitening))
    return found


def total_information(scores: WithRoot, batch: Batch) -> Floats:
    """Z′Z over all the rows of a partition."""
    grams = _in_blocks(scores, batch, lambda root, _: cross_product(root, root))
    total: Floats = functools.reduce(operator.add, grams)
    return total


def _in_blocks(
    scores: WithRoot, batch: Batch, function: Callable[[Explicit, slice], R]
) -> Iterator[R]:
    """A function of the root of each block of rows, and of the block's place."""
    first = slice(min(len(batch), 8) if batch.runs is None else int(batch.runs.edges[1]))
    size = len(batch)
    if size > SAMPLE_SIZE:
        size = max(1, BLOCK_VALUES * first.stop // max(scores.root(batch.take(first)).size, 1))
    blocks = chunks(len(batch), size) if batch.runs is None else batch.runs.blocks(size)
    return in_threads(lambda rows: function(scores.root(batch.take(rows)), rows), blocks)


# The sample


def _probes(whitening: Floats) -> Floats:
    """A few columns M for which ‖ZM‖² is near the leverage ‖ZL‖² (Hutchinson, 1989)."""
    rank = whitening.shape[1]
    if rank <= _PROBES:
        return whitening
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(rank, _PROBES)))[0]
    return np.asarray(whitening @ axes * np.sqrt(rank / _PROBES))


@dataclass(frozen=True)
class _Leverages:
    """Each row's leverage, in the form of a score, so that it can be summed by cluster."""

    scores: WithRoot
    probes: Floats

    def by_group(self, batch: Batch) -> GroupScores:
        leverages = np.concatenate(list(_in_blocks(self.scores, batch, self._of_block)))
        return lambda groups: (
            groups.sums(leverages)[:, None],
            scipy.sparse.csr_array((groups.count, 0)),
            np.arange(1),
        )

    def _of_block(self, root: Explicit, rows: slice) -> Floats:
        moves = (root @ self.probes).reshape(rows.stop - rows.start, -1)
        return np.asarray(np.einsum("ij,ij->i", moves, moves))


def _sample(leverages: Floats, ids: Array) -> Floats:
    """How many clusters each one stands for, which is 0 outside the sample.

    It is a systematic sample with probabilities in proportion to leverage (Madow, 1949).
    """
    step = min(_SURELY_SAMPLED, leverages.sum() / SAMPLE_SIZE)
    chances = np.minimum(leverages / step, 1)
    # The hash breaks ties, so that no pattern in the order of the clusters can fall in step.
    order = np.argsort(leverages * (1 + 1e-9 * (ids / 2.0**64)))
    chosen = order[np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0]
    multiples: Floats = 1.0 * (chances == 1)
    multiples[chosen] = 1 / chances[chosen]
    return multiples


# The rows of the sampled clusters


def _gather(
    scores: WithRoot, way: int, wanted: "pd.Index[Any]", part: Partition
) -> list[tuple[Explicit, Ints]]:
    """Blocks of the roots of the `wanted` clusters, each with its rows' places among those."""
    cells, ids = part.ways[way]
    places = wanted.get_indexer(pd.Index(ids)).astype(np.min_scalar_type(-len(wanted) - 1))
    places = places.take(cells.codes)
    rows = np.flatnonzero(places >= 0)
    if not len(rows):
        return []
    rows = rows[np.argsort(places[rows], kind="stable")]
    batch, places = replace(part.batch, groups=[]).take(rows), places[rows]
    runs = part.batch.runs
    if runs is not None:  # a cluster holds whole groups, still in one piece
        batch.runs = _runs_of(runs.spread(np.arange(len(runs)))[rows])

    def condensed(root: Explicit, block: slice) -> tuple[Explicit, Ints]:
        return _condensed(root, places[block].repeat(root.shape[0] // len(places[block])))

    return list(_in_blocks(scores, batch, condensed))


def _merged(parts: list[tuple[Explicit, Ints]]) -> tuple[Explicit, Ints]:
    """One matrix, sorted by cluster."""
    matrices, codes = zip(*parts, strict=True)
    matrix, joined = join(matrices, axis=0), np.concatenate(codes)
    order = np.argsort(joined, kind="stable")
    return matrix[order], joined[order]


def _runs_of(codes: Ints) -> Runs:
    return Runs(np.append(np.flatnonzero(np.diff(codes, prepend=-1)), len(codes)))


def _condensed(matrix: Explicit, codes: Ints) -> tuple[Explicit, Ints]:
    """Z and its rows' `codes`, with a square root of Z′Z for each cluster where that is smaller."""
    runs, parts, done = _runs_of(codes), [], 0
    for cluster in np.flatnonzero(runs.sizes > _WORTH_CONDENSING).tolist():
        start, stop = runs.edges[cluster : cluster + 2].tolist()
        own, columns = used_columns(matrix[start:stop])
        if own.shape[1] ** 2 >= own.size:
            continue
        root: Explicit = square_root(cross_product(own, own))
        if is_sparse(matrix):
            root = scipy.sparse.csr_array(root)
            entries: Any = root.data, np.asarray(columns)[root.indices], root.indptr
            root = scipy.sparse.csr_array(entries, (root.shape[0], matrix.shape[1]))
        if done < start:
            parts.append((matrix[done:start], codes[done:start]))
        parts.append((root, np.full(root.shape[0], codes[start])))
        done = stop
    return _merged([*parts, (matrix[done:], codes[done:])]) if done else (matrix, codes)


def used_columns(matrix: Explicit) -> tuple[Explicit, Ints | slice]:
    """A sparse matrix without its empty columns, and the columns that are left."""
    if not is_sparse(matrix):
        return matrix, slice(None)
    columns = np.flatnonzero(np.bincount(matrix.indices))
    return matrix[:, columns], columns
