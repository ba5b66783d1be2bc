"""A model's coded rows, and passes over them in cache-sized blocks."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from irls.arrays import Floats
from irls.columns.output import Names, labelled
from irls.errors import IrlsError
from irls.matrix.basis import Basis
from irls.progress import count_pass
from irls.sources.batch import Batch
from irls.sources.partitions import InMemory, Partitions
from irls.threads import in_threads, joined_blocks

R = TypeVar("R")


@dataclass(slots=True)
class Rows:
    """All the rows, seen in the coordinates of `basis`, with a `sample` of them if they are many.

    A function given to a pass may run on a Dask worker, so it must not capture the `Rows`.
    """

    partitions: Partitions[Batch]
    n_rows: int
    basis: Basis
    sample: Batch | None = None
    is_sample: bool = False

    @classmethod
    def of(cls, batch: Batch) -> "Rows":
        """One batch in memory as rows, whose passes the progress bar does not count."""
        return cls(InMemory(batch), len(batch), Basis.of(batch.design.n_columns), is_sample=True)

    def along(self, basis: Basis) -> "Rows":
        """The same rows in other coordinates."""
        return Rows(self.partitions, self.n_rows, basis, self.sample, self.is_sample)

    def sample_or_all(self) -> "Rows":
        """The `sample` in the same coordinates, or these rows if they have none."""
        return self if self.sample is None else Rows.of(self.sample).along(self.basis)

    def in_own_columns(self) -> "Rows":
        return self.along(Basis.of(self.basis.n_columns))

    def apply(self, function: Callable[[Batch], Batch]) -> "Rows":
        """These rows changed by a function, which sees the model's own columns."""
        sample = None if self.sample is None else function(self.sample)
        return replace(self, partitions=self.partitions.apply(function), sample=sample)

    def sum(self, function: Callable[[Batch], R]) -> R:
        """The sum of a function over all blocks, in a fixed order."""
        return self.sum_partitions(partial(sum_blocks, function, self.basis))

    def sum_partitions(self, function: Callable[[Batch], R]) -> R:
        """The sum of a function over whole partitions, in the model's own columns."""
        total = self.partitions.reduce(function)
        if not self.is_sample:
            count_pass()
        return total

    def each(self, function: Callable[[Batch], Floats], names: Names) -> Any:
        """A Series or frame with the data's index, from a function of each block."""
        return self.partitions.each(partial(_each, function, self.basis, names), names)

    def in_one_batch(self, purpose: str) -> Batch:
        """All the rows as one batch, which only data in memory can give."""
        if not isinstance(self.partitions, InMemory):
            raise IrlsError(
                f"{purpose} needs all the rows at once, and irls does not collect them from Dask. "
                "Use a pandas sample of the data."
            )
        batch: Batch = self.partitions.part
        return batch


class Sums(tuple[Any, ...]):
    """Several results of a pass, which add element by element."""

    def __add__(self, other: tuple[Any, ...]) -> "Sums":
        return Sums(a + b for a, b in zip(self, other, strict=True))


def sum_blocks(function: Callable[[Batch], R], basis: Basis, batch: Batch) -> R:
    """The sum of a function over the blocks of a batch, computed in threads."""
    if batch.is_one_block:
        return function(batch.along(basis))
    results = in_threads(lambda rows: function(_block(batch, basis, rows)), batch.blocks())
    total: R = functools.reduce(operator.add, results)
    return total


def map_blocks(function: Callable[[Batch], Floats], basis: Basis, batch: Batch) -> Floats:
    """A function's values for each row of a batch, computed block by block in threads."""
    if batch.is_one_block:
        return function(batch.along(basis))
    return joined_blocks(lambda rows: function(_block(batch, basis, rows)), batch.blocks())


def _block(batch: Batch, basis: Basis, rows: slice) -> Batch:
    block = batch.take(rows)
    block.design = block.design.widened()
    return block.along(basis)


def _each(function: Callable[[Batch], Floats], basis: Basis, names: Names, batch: Batch) -> Any:
    values = map_blocks(function, basis, batch)
    return labelled(values, batch.table.index, names)
