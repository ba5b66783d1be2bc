"""The middle of the clustered sandwich, from sums of scores by cluster."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Array, Floats, Ints
from irls.columns.identify import all_as_one, identify, intersection, is_text
from irls.errors import IrlsError
from irls.formula.inputs import OptionColumn
from irls.formula.learning import TYPES_DIFFER
from irls.matrix.coded import Cells
from irls.matrix.explicit import Explicit, join, to_dense
from irls.progress import count_pass
from irls.sandwich.scores import Scores, Summable
from irls.sources.batch import Batch
from irls.sources.partitions import InMemory, Partitions
from irls.sources.rows import Rows, Sums

T = TypeVar("T")


class Meats(NamedTuple):
    """Σ over clusters of (Σ score)(Σ score)′ for each column, and then for each intersection of
    columns, with the `counts` of their clusters and their `signs` in the whole.
    """

    matrices: list[Floats]
    counts: list[int]
    signs: list[int]

    @classmethod
    def of(
        cls, columns: tuple[OptionColumn, ...], matrices: list[Floats], counts: list[int]
    ) -> "Meats":
        for column, count in zip(columns, counts, strict=False):
            if count < 2:
                raise IrlsError(
                    f"cluster ({column.label}) has only one cluster in the rows used. "
                    "Clustered errors need at least two."
                )
        return cls(matrices, counts, [(-1) ** (len(way) + 1) for way in subsets(columns)])

    def combined(self, by_fewest: bool = False) -> Floats:
        """Their sum by inclusion and exclusion (Cameron, Gelbach and Miller, 2011).

        Each is multiplied by G/(G − 1), for its own number of clusters or else `by_fewest`.
        """
        counts = np.minimum(self.counts, min(self.counts) if by_fewest else np.inf)
        return np.tensordot(self.signs * counts / (counts - 1), self.matrices, 1)


class Partition(NamedTuple):
    """A `batch`, and for each of the `ways` of clustering, its rows' clusters with their ids.

    `are_text` says of each column that makes the clusters whether its values are text.
    """

    batch: Batch
    ways: list[tuple[Cells, Array]]
    are_text: list[bool]


@dataclass(frozen=True)
class Clusters:
    """Rows that know their clusters, so that in memory several passes look them up only once."""

    partitions: Partitions[Partition]

    @classmethod
    def of(cls, rows: Rows, ways: Sequence[Sequence[OptionColumn]]) -> "Clusters":
        """Each way's clusters are the combinations of its columns."""
        return cls(rows.partitions.apply(partial(_identified, ways)))

    @classmethod
    def in_memory(cls, batch: Batch, clusters: Cells) -> "Clusters":
        ids = pd.util.hash_array(np.arange(clusters.count))
        return cls(InMemory(Partition(batch, [(clusters, ids)], [])))

    def reduce(self, function: Callable[[Partition], T]) -> T:
        total = self.partitions.reduce(function)
        count_pass()
        return total

    def sums(self, scores: Summable) -> list["ClusterSums"]:
        """The scores by cluster, in each way."""
        return list(self.reduce(partial(_score_sums, scores)))


def cluster_meats(rows: Rows, scores: Scores, columns: tuple[OptionColumn, ...]) -> Meats:
    ways = Clusters.of(rows, subsets(columns)).sums(scores)
    return Meats.of(columns, [way.gram() for way in ways], [way.count for way in ways])


def subsets(items: Sequence[T]) -> list[tuple[T, ...]]:
    """Each item alone, and then each pair and the triple."""
    return [s for size in range(len(items)) for s in itertools.combinations(items, size + 1)]


@dataclass
class ClusterSums:
    """Each cluster's scores. Its `id` is a hash of its label, and so alike in all partitions."""

    ids: Array
    dense: Floats
    coded: Any
    order: Ints
    are_text: list[bool]

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        if self.are_text != other.are_text:  # 7 and "7" would be two clusters
            raise IrlsError(f"cluster: {TYPES_DIFFER}")
        both = replace(
            self,
            dense=np.vstack([self.dense, other.dense]),
            coded=scipy.sparse.vstack([self.coded, other.coded], format="csr"),
        )
        return both.merged(np.concatenate([self.ids, other.ids]))

    def merged(self, ids: Array) -> "ClusterSums":
        """The sums over the clusters that share one of these `ids`."""
        codes, ids = pd.factorize(ids)
        merge = Cells((), codes, len(ids)).indicator(np.ones(len(codes))).tocsr()
        return replace(self, ids=ids, dense=merge @ self.dense, coded=merge @ self.coded)

    @property
    def count(self) -> int:
        return len(self.ids)

    def explicit(self, places: Ints, as_sparse: bool) -> Explicit:
        """The scores of the clusters at these places, with a row for each."""
        coded = self.coded[places] if self.coded.shape[1] else np.empty((len(places), 0))
        matrix = join([self.dense[places], coded if as_sparse else to_dense(coded)], axis=1)
        return (scipy.sparse.csr_array(matrix) if as_sparse else matrix)[:, self.order]

    def gram(self, factors: Floats | None = None) -> Floats:
        """Σ factor·ss′ over the clusters' scores s."""
        dense, coded = self.dense, self.coded
        if factors is not None:
            dense, coded = (scipy.sparse.diags_array(np.sqrt(factors)) @ m for m in (dense, coded))
        if coded.nnz * 20 > coded.shape[0] * coded.shape[1]:
            full = np.hstack([dense, coded.toarray()])
            gram = full.T @ full
        else:
            cross = coded.T @ dense
            gram = np.block([[dense.T @ dense, cross.T], [cross, (coded.T @ coded).toarray()]])
        return np.asarray(gram[np.ix_(self.order, self.order)])


def _identified(ways: Sequence[Sequence[OptionColumn]], batch: Batch) -> Partition:
    columns = {column: batch.table.columns[column.key] for way in ways for column in way}
    known = {column: identify(values) for column, values in columns.items()}
    are_text = [
        is_text(f"{column.option.split()[-1]} ({column.label})", values)
        for column, values in columns.items()
    ]
    found = (
        functools.reduce(intersection, [known[c] for c in way] or [all_as_one(len(batch))])
        for way in ways
    )
    cells = [(Cells((), codes, len(ids)).widened(), ids) for codes, ids in found]
    return Partition(batch, cells, are_text)


def _score_sums(scores: Summable, part: Partition) -> Sums:
    by_group, sums = scores.by_group(part.batch), []
    for groups, ids in part.ways:
        (dense, coded, order), sizes = by_group(groups), groups.sums(part.batch.weights)
        if not sizes.all():  # a level with no rows, or a cluster whose rows are all separated
            has_rows = sizes > 0
            ids, dense, coded = ids[has_rows], dense[has_rows], coded[has_rows]
        sums.append(ClusterSums(ids, dense, coded, order, part.are_text))
    return Sums(sums)
