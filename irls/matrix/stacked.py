"""The design of a likelihood in which each row has several linear predictors.

As one matrix it would have rows × predictors × coefficients entries. Its products are made from
those of X, so it takes no more memory than X does.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.explicit import Explicit, join


@dataclass(frozen=True, slots=True)
class RowMatrices:
    """For each row, diag(d) + s·uu′. `diagonal` and `outer` have the shape (predictors, rows)."""

    diagonal: Floats | float
    outer: Floats
    scale: Floats | float

    def __mul__(self, factors: Floats) -> "RowMatrices":
        return RowMatrices(self.diagonal * factors, self.outer, self.scale * factors)

    def times(self, values: Floats) -> Floats:
        along = self.scale * (self.outer * values).sum(axis=0)
        return np.asarray(self.diagonal * values + self.outer * along)


@dataclass(slots=True)
class StackedGram:
    """X′WX as `parts`, which are summed over batches and put together by `assemble` once.

    `beside` and `among` are the products of the `basis`'s replaced coordinates: with the model's
    own, and with each other.
    """

    parts: list[Any]
    assemble: Callable[[list[Any]], Floats]
    basis: Basis
    beside: Floats
    among: Floats

    def __add__(self, other: "StackedGram") -> "StackedGram":
        parts = [a + b for a, b in zip(self.parts, other.parts, strict=True)]
        beside, among = self.beside + other.beside, self.among + other.among
        return replace(self, parts=parts, beside=beside, among=among)

    def to_array(self) -> Floats:
        gram: Floats = self.assemble(self.parts)
        columns, replaced = self.basis.columns, self.basis.replaced
        if self.basis.is_identity:
            return gram
        gram = gram.take(columns, 0).take(columns, 1)
        if len(replaced):
            gram[replaced], gram[:, replaced] = self.beside[:, columns], self.beside[:, columns].T
            gram[np.ix_(replaced, replaced)] = self.among
        return gram


@dataclass
class Stacked(ABC):
    """The matrix that takes γ, in the coordinates of `basis`, to η of shape (predictors, rows).

    A subclass works in the model's own coefficients β. As in `Design.along`, a replaced coordinate
    is computed on the rows before any product, so that near collinearity costs no digits.
    """

    design: Design
    basis: Basis

    @abstractmethod
    def own_dot(self, beta: Floats) -> Floats: ...

    @abstractmethod
    def own_tdot(self, values: Floats) -> Floats: ...

    @abstractmethod
    def own_gram(self, weights: RowMatrices) -> tuple[list[Any], Callable[[list[Any]], Floats]]:
        """The parts of a `StackedGram`, and the function that assembles them."""

    @abstractmethod
    def own_group_sums(self, groups: Cells, values: Floats) -> Any:
        """Each group's sum of the rows' gradients in β, as a sparse matrix of shape (groups, β)."""

    @abstractmethod
    def own_rows(self, values: Floats) -> Explicit:
        """Each row's gradient in β for J sets of `values`, of shape (rows, J, η): J rows each."""

    def rows(self, values: Floats) -> Explicit:
        """Each row's gradient in γ for J sets of `values`, of shape (rows, J, η): J rows each."""
        own, basis = self.own_rows(values), self.basis
        if basis.is_identity:
            return own
        return join([own @ basis.combinations, own], axis=1)[:, self.group_order()]

    def essential(self, eta: Floats) -> Floats:
        """η less any part that the likelihood ignores, which would only cost it digits."""
        return eta

    @cached_property
    def _replacements(self) -> list[Floats]:
        return [self.essential(self.own_dot(each)) for each in self.basis.combinations.T]

    def dot(self, gamma: Floats) -> Floats:
        plain = gamma.copy()
        plain[self.basis.replaced] = 0
        eta = self.own_dot(self.basis.expand(plain))
        for coordinate, values in zip(self.basis.replaced, self._replacements, strict=True):
            eta += gamma[coordinate] * values
        return eta

    def tdot(self, values: Floats) -> Floats:
        sums = self.own_tdot(values)[self.basis.columns]
        sums[self.basis.replaced] = [np.vdot(each, values) for each in self._replacements]
        return sums

    def gram(self, weights: RowMatrices) -> StackedGram:
        beside, among, replacements = [], [], self._replacements
        for weighted in map(weights.times, replacements):
            beside.append(self.own_tdot(weighted))
            among.append([np.vdot(weighted, each) for each in replacements])
        return StackedGram(*self.own_gram(weights), self.basis, np.array(beside), np.array(among))

    def outer(self, values: Floats, scale: Floats | float) -> StackedGram:
        """Σ scale·gg′, where g is a row's gradient in γ, given its gradient in η as `values`."""
        return self.gram(RowMatrices(0.0, values, scale))

    def group_sums(self, groups: Cells, values: Floats) -> tuple[Floats, "scipy.sparse.csr_array"]:
        """Each group's sum of gradients: dense for the replaced coordinates, and sparse for β.

        `group_order` gives the place of each coordinate of γ among those columns.
        """
        dense = [groups.sums((each * values).sum(axis=0)) for each in self._replacements]
        own = scipy.sparse.csr_array(self.own_group_sums(groups, values))
        return np.array(dense).reshape(len(dense), groups.count).T, own

    def group_order(self) -> Ints:
        order = len(self.basis.replaced) + self.basis.columns
        order[self.basis.replaced] = np.arange(len(self.basis.replaced))
        return order


def sparse_group_sums(design: Design, groups: Cells, vector: Floats) -> "scipy.sparse.csr_array":
    """Sums of v·x by group, as one matrix of shape (groups, columns)."""
    dense, coded = design.group_sums(groups, vector)
    parts: Any = [scipy.sparse.csr_array(dense), coded]
    return scipy.sparse.csr_array(scipy.sparse.hstack(parts, format="csr")[:, design.group_order()])
