"""D: a column for every level of some factors, stored as one integer a row for each factor."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints, RowIndex, consecutive
from irls.matrix.coded import Cells, Coded, Coding
from irls.matrix.design import Design

_DENSE_CELLS = 2  # for each row; a table this full is quicker to multiply than a list of the rows


@dataclass(frozen=True)
class Dummies:
    """The matrix D. `cache` keeps what a solver finds from the codes alone, for any weights."""

    factors: list[Cells]
    cache: dict[str, float] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def spans(self) -> list[slice]:
        """Each factor's columns."""
        return consecutive(cells.count for cells in self.factors)

    @property
    def n_columns(self) -> int:
        return sum(cells.count for cells in self.factors)

    @property
    def n_rows(self) -> int:
        return len(self.factors[0].codes)

    @cached_property
    def by_size(self) -> list[int]:
        """The factors, from the one with most levels to the one with fewest."""
        return sorted(range(len(self.factors)), key=lambda f: -self.factors[f].count)

    def take(self, rows: RowIndex) -> "Dummies":
        return Dummies([cells.take(rows) for cells in self.factors])

    def dot(self, effects: Floats, rows: RowIndex = slice(None)) -> Floats:
        """Dα in some rows, for a vector or for each column of a matrix."""
        pairs = zip(self.spans, self.factors, strict=True)
        total, *others = (effects[span].take(cells.codes[rows], axis=0) for span, cells in pairs)
        for other in others:
            total += other
        return total

    def sums(self, factor: int, weights: Floats, values: Floats | None = None) -> Floats:
        """One factor's part of D′w, or of D′WX for `values` of shape (rows, columns)."""
        if values is None:
            return np.asarray(self._indicators[factor] @ weights)
        weighted = copy.copy(self._indicators[factor])  # a new one would check every index again
        weighted.data = weights
        return np.asarray(weighted @ values)

    def tdot(self, weights: Floats, values: Floats | None = None) -> Floats:
        return np.concatenate([self.sums(f, weights, values) for f in range(len(self.factors))])

    def crossed(self, left: int, right: int, weights: Floats) -> Any:
        """The block of D′WD for two factors: an array if it is nearly full, and else sparse."""
        first, second = self.factors[left], self.factors[right]
        if first.count * second.count <= _DENSE_CELLS * self.n_rows:
            return first.crossed(second, weights)
        entries: Any = weights, (first.codes, second.codes)
        return scipy.sparse.coo_array(entries, (first.count, second.count))

    @cached_property
    def _indicators(self) -> list[Any]:
        ones, starts = np.ones(self.n_rows), np.arange(self.n_rows + 1, dtype=np.int32)
        entries: Any = [(ones, cells.codes, starts) for cells in self.factors]
        shapes = [(cells.count, self.n_rows) for cells in self.factors]
        return list(map(scipy.sparse.csc_array, entries, shapes))

    def beside(self, design: Design) -> Design:
        """The design [X, D]: these dummies as further coded columns of a design X."""
        coded = []
        for span, cells in zip(self.spans, self.factors, strict=True):
            levels: Ints = np.arange(cells.count)
            coding = Coding(design.n_stored + span.start + levels, cells.count, levels)
            coded.append(Coded(cells, coding, None))
        size = design.n_stored + self.n_columns
        return Design(design.n_rows, size, design.dense, [*design.coded, *coded])
