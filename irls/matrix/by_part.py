"""The design of a two-part model, whose three predictors each take some columns of one X.

They are the count's or amount's η, the zero part's log odds, and log θ, which has only X's first
column, the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.matrix.coded import Cells
from irls.matrix.explicit import Explicit, row_kronecker
from irls.matrix.stacked import RowMatrices, Stacked, sparse_group_sums

_PAIRS = (0, 0), (0, 1), (1, 1), (0, 2), (1, 2), (2, 2)


@dataclass(frozen=True)
class Curvatures:
    """For each row a symmetric 3 × 3 matrix, as its `entries` at the `_PAIRS`. None is 0."""

    entries: list[Any]

    @classmethod
    def of(cls, matrices: RowMatrices) -> "Curvatures":
        outer, diagonal = matrices.outer, np.broadcast_to(matrices.diagonal, matrices.outer.shape)
        return cls(
            [matrices.scale * outer[j] * outer[k] + (j == k) * diagonal[j] for j, k in _PAIRS]
        )

    def __mul__(self, factors: Floats) -> "Curvatures":
        return Curvatures([None if each is None else each * factors for each in self.entries])

    def times(self, values: Floats) -> Floats:
        product = np.zeros_like(values)
        for (j, k), entry in zip(_PAIRS, self.entries, strict=True):
            if entry is not None:
                product[j] += entry * values[k]
                product[k] += (j != k) * entry * values[j]
        return product


@dataclass
class ByPart(Stacked):
    """`places` has each coefficient's predictor and its column, and the shape (2, coefficients)."""

    places: Ints

    def by_column(self, beta: Floats) -> Floats:
        """The coefficients as (predictors, columns), and any further axes of β."""
        spread = np.zeros((3, self.design.n_columns, *beta.shape[1:]))
        spread[tuple(self.places)] = beta
        return spread

    def own_dot(self, beta: Floats) -> Floats:
        first, second, third = self.by_column(beta)
        constant = np.full(self.design.n_rows, third[0])
        return np.array([self.design.dot(first), self.design.dot(second), constant])

    def own_tdot(self, values: Floats) -> Floats:
        sums = np.zeros((3, self.design.n_columns))
        sums[0], sums[1], sums[2, 0] = *map(self.design.tdot, values[:2]), values[2].sum()
        return np.asarray(sums[tuple(self.places)])

    def own_gram(self, weights: Any) -> tuple[list[Any], Callable[[list[Any]], Floats]]:
        entries = (Curvatures.of(weights) if isinstance(weights, RowMatrices) else weights).entries
        parts = [
            0.0 if each is None else self.design.gram(each) if k < 2 else self.design.tdot(each)
            for (_, k), each in zip(_PAIRS, entries, strict=True)
        ]
        return parts, partial(_assembled, self.places, self.design.n_columns)

    @property
    def _picked(self) -> Ints:
        return np.asarray(self.places[0] * self.design.n_columns + self.places[1])

    def own_group_sums(self, groups: Cells, values: Floats) -> Any:
        parts = [sparse_group_sums(self.design, groups, each) for each in values]
        return scipy.sparse.hstack(parts, format="csr")[:, self._picked]

    def own_rows(self, values: Floats) -> Explicit:
        return row_kronecker(values, self.design.explicit())[:, self._picked]


def _assembled(places: Ints, size: int, parts: list[Any]) -> Floats:
    blocks = np.zeros((3, size, 3, size))
    for (j, k), part in zip(_PAIRS, parts, strict=True):
        if k == 2:
            blocks[j, :, 2, 0] = blocks[2, 0, j] = part
        elif not isinstance(part, float):
            blocks[j, :, k] = blocks[k, :, j] = part.to_array()
    return np.asarray(blocks[tuple(places)][:, places[0], places[1]])


@dataclass(frozen=True)
class ChosenPredictors:
    """For some `rows`, one of their predictors each."""

    matrix: ByPart
    rows: Ints
    predictors: Ints

    def dot(self, beta: Floats) -> Floats:
        values = np.zeros((len(self.rows), *beta.shape[1:]))
        for k, coefficients in enumerate(self.matrix.by_column(beta)):
            chosen = np.flatnonzero(self.predictors == k)
            values[chosen] = self.matrix.design.take(self.rows[chosen]).dot(coefficients)
        return values

    def take(self, rows: Ints) -> "ChosenPredictors":
        return ChosenPredictors(self.matrix, self.rows[rows], self.predictors[rows])
