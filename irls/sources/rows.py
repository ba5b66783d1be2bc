"""A model's coded rows, and passes over them in cache-sized blocks."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from irls.arrays import Floats, chunks
from irls.errors import IrlsError
from irls.matrix.basis import Basis
from irls.progress import count_pass
from irls.sources.batch import Batch
from irls.sources.partitions import InMemory, Partitions
from irls.threads import in_threads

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
        return cls(InMemory(batch), len(batch), Basis.of(batch.design.n_columns), is_sample=True)

    def along(self, basis: Basis) -> "Rows":
        """The same rows in other coordinates."""
        return Rows(self.partitions, self.n_rows, basis, self.sample, self.is_sample)

    def apply(self, function: Callable[[Batch], Batch]) -> "Rows":
        """These rows changed by a function, which sees the model's own columns."""
        sample = None if self.sample is None else function(self.sample)
        return replace(self, partitions=self.partitions.apply(function), sample=sample)

    def sum(self, function: Callable[[Batch], R]) -> R:
        """The sum of a function over all blocks, in a fixed order."""
        return self.sum_whole(partial(sum_blocks, function, self.basis))

    def sum_whole(self, function: Callable[[Batch], R]) -> R:
        """The sum of a function over whole partitions, in the model's own columns."""
        total = self.partitions.reduce(function)
        if not self.is_sample:
            count_pass()
        return total

    def frame(self, function: Callable[[Batch], Floats], columns: Sequence[str]) -> Any:
        """A frame with the data's index, from a function that gives (columns, rows) values."""
        return self.partitions.frame(partial(_frame, function, self.basis, columns), columns)

    def whole(self, purpose: str) -> Batch:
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


def over_blocks(function: Callable[[Batch], R], basis: Basis, batch: Batch) -> Iterator[R]:
    """A function's result on each block of a batch, computed in threads."""

    def on_block(rows: slice) -> R:
        block = batch.take(rows)
        block.design = block.design.widened().along(basis)
        return function(block)

    return in_threads(on_block, chunks(len(batch), batch.design.block_rows))


def sum_blocks(function: Callable[[Batch], R], basis: Basis, batch: Batch) -> R:
    if len(batch) <= batch.design.block_rows:
        return function(batch.along(basis))
    total: R = functools.reduce(operator.add, over_blocks(function, basis, batch))
    return total


def _frame(
    function: Callable[[Batch], Floats], basis: Basis, columns: Sequence[str], batch: Batch
) -> pd.DataFrame:
    values = np.hstack([np.atleast_2d(part) for part in over_blocks(function, basis, batch)])
    return pd.DataFrame(values.T, index=batch.table.index, columns=list(columns), copy=False)
