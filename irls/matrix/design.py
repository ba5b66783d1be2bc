"""The design matrix X, offered as a few operations. A fit never forms its full array."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from irls.arrays import Array, Floats, Ints, Mask, RowIndex, chunks
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells, Coded, Coding
from irls.matrix.dense import Dense
from irls.matrix.explicit import Explicit, join
from irls.matrix.gram import Gram

BLOCK_ROWS = 2**16
_BLOCK_VALUES = 2**21
_FEW_COLUMNS = 32
_MEDIAN_ROWS = 31
_FAR = 1e3  # in typical sizes of the columns
_ROUNDING = 1e-13


@dataclass
class Design:
    """The n × p matrix X, as dense and coded columns. If `picked` is given, X has only those."""

    n_rows: int
    n_stored: int
    dense: Dense
    coded: list[Coded]
    picked: Ints | None = None

    @classmethod
    def of(cls, columns: Array) -> "Design":
        """The design with these columns, an array of shape (columns, rows)."""
        return cls(columns.shape[1], len(columns), Dense([columns], np.arange(len(columns))), [])

    @property
    def n_columns(self) -> int:
        return self.n_stored if self.picked is None else len(self.picked)

    @cached_property
    def block_rows(self) -> int:
        """The rows in a block: few enough to stay in cache, but many beside its tables by cell."""
        in_cache = min(BLOCK_ROWS, max(4096, _BLOCK_VALUES // (len(self.dense.columns) + 1)))
        counts = sorted({part.cells.factors: part.cells.count for part in self.coded}.values())
        return max(in_cache, counts[-1] * counts[-2] // 2) if len(counts) > 1 else in_cache

    @property
    def gram_cost(self) -> float:
        """Roughly the time of X′WX, in units of a pass that leaves it out."""
        dense, coded = len(self.dense.columns), len(self.coded)
        gram = dense * (0.7 + dense / 45) + coded * (dense + coded / 2) * 1.5
        return gram / (6 + 0.4 * dense + 2 * coded)

    def take(self, rows: RowIndex) -> "Design":
        """Some of the rows."""
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        coded = [part.take(rows) for part in self.coded]
        return Design(n_rows, self.n_stored, self.dense.take(rows), coded, self.picked)

    def widened(self) -> "Design":
        """X with float64 values and index-sized codes, so that a block converts them only once."""
        coded = [part.widened() for part in self.coded]
        return Design(self.n_rows, self.n_stored, self.dense.widened(), coded, self.picked)

    def along(self, basis: Basis) -> "Design":
        """XT: the design in the coordinates of `basis`."""
        if basis.is_identity:
            return self
        dense, picked = self.dense, basis.columns.copy()
        added = self.n_stored + np.arange(len(basis.replaced))
        if len(added):
            picked[basis.replaced] = added
            pieces = [*dense.pieces, self.dot(basis.combinations).T]
            dense = Dense(pieces, np.concatenate([dense.columns, added]))
        return Design(self.n_rows, self.n_stored + len(added), dense, self.coded, picked)

    def picking(self, chosen: Mask) -> "Design":
        """Only the `chosen` columns, copied so that the others cost nothing."""
        if chosen.all():
            return self
        places, dense = np.cumsum(chosen) - 1, self.dense.picking(chosen[self.dense.columns])
        coded = []
        for part in self.coded:
            columns, contrast = part.coding.columns, part.coding.contrast
            if (kept := chosen[columns]).any():
                coding = Coding(places[columns[kept]], part.coding.n_cells, contrast[..., kept])
                coded.append(replace(part, coding=coding))
        dense = Dense(dense.pieces, places[dense.columns])
        return Design(self.n_rows, int(chosen.sum()), dense, coded)

    def standardised(self, shares: Floats, has_intercept: bool) -> tuple["Design", Floats, Floats]:
        """The design (X − centres)/scales, the centres and the scales. Mean squares become 1.

        Only dense columns are centred, on the median of some rows, and only beside an intercept.
        `shares` weigh the rows.
        """
        columns, centres = self.dense.columns, np.zeros(self.n_columns)
        values = np.concatenate(self.dense.pieces, dtype=np.float64)
        if has_intercept:
            # One far value would drag the mean away from all the others, and cost their digits.
            some = values[:, np.linspace(0, self.n_rows - 1, _MEDIAN_ROWS).astype(np.intp)]
            centres[columns] = np.median(some, axis=1) * (columns > 0)
            values -= centres[columns, None]
        design = replace(self, dense=Dense([values], columns))
        scales = np.sqrt(design.square_sums(shares[:, None])[:, 0])
        is_constant = scales <= _ROUNDING * np.abs(centres)  # as in a total of shares
        values[is_constant[columns]], scales[is_constant] = 0, 1
        values /= scales[columns, None]
        coded = []
        for part in self.coded:  # a dummy stays a dummy, so a factor's columns share one scale
            scales[part.coding.columns] = scale = scales[part.coding.columns].max()
            if part.values is None:
                scales[part.coding.columns] = 1
            coded.append(part if part.values is None else replace(part, values=part.values / scale))
        return replace(design, coded=coded), centres, scales

    def typical_sizes(self) -> Floats:
        """Each column's usual distance from zero, to which far values add nothing."""
        some, sizes = self.take(slice(0, None, 1 + self.n_rows // 1000)), np.ones(self.n_columns)
        sizes[some.dense.columns] = np.concatenate([*map(typical_size, some.dense.pieces)])
        for part in some.coded:
            if part.values is not None:
                sizes[part.coding.columns] = typical_size(part.values)
        return sizes

    def equilibrating(self) -> Floats:
        """Row weights that shrink rows far beyond the typical sizes. All other rows get 1."""
        mixture = np.random.default_rng(0).uniform(1, 2, self.n_columns) / self.n_columns
        distances = np.abs(self.dot(mixture / self.typical_sizes()))
        return np.asarray(np.maximum(distances / _FAR, 1) ** -2)

    def square_sums(self, weights: Floats) -> Floats:
        """The diagonal of X′WX, for each column of `weights`."""
        coded = []
        for part in self.coded:
            contrast = part.coding.contrast
            coding = replace(part.coding, contrast=contrast**2 if contrast.ndim == 2 else contrast)
            coded.append(Coded(part.cells, coding, None if part.values is None else part.values**2))
        squares, total = replace(self, coded=coded), np.zeros((self.n_columns, weights.shape[1]))
        for rows in chunks(
            self.n_rows, max(64, _BLOCK_VALUES // 8 // (len(self.dense.columns) + 1))
        ):
            block = squares.take(rows).widened()
            block.dense = Dense([piece**2 for piece in block.dense.pieces], self.dense.columns)
            total += block.tdot(weights[rows])
        return total

    def dot(self, beta: Floats) -> Floats:
        """Xβ, for a vector or for each column of a matrix."""
        beta = self._stored(beta)
        total = self.dense.dot(beta)
        for part in self.coded:
            total += part.dot(beta)
        return total

    def to_array(self) -> Floats:
        """X itself, for the few uses that need only few rows or columns."""
        return self.dot(np.eye(self.n_columns))

    def by_row(self) -> Floats:
        """X as a new array of shape (rows, columns), whose rows are contiguous."""
        if self._is_stored_in_order:
            return self.dense.by_row()
        return np.ascontiguousarray(self.to_array())

    def explicit(self, factors: Floats | None = None) -> Explicit:
        """X with each row multiplied by its factor. It is sparse if it is mostly dummies."""
        factors = np.ones(self.n_rows) if factors is None else factors
        if self._is_stored_in_order:
            return self.dense.scaled(factors).T
        if self.n_columns <= _FEW_COLUMNS + 4 * (len(self.dense.columns) + len(self.coded)):
            return self.to_array() * factors[:, None]
        rows = np.arange(self.n_rows)
        coded = self._coded_sums(Cells((), rows, self.n_rows), factors)
        return join([self.dense.scaled(factors).T, coded], axis=1)[:, self.group_order()]

    @property
    def _is_stored_in_order(self) -> bool:
        return self.picked is None and self.dense.columns.tolist() == list(range(self.n_stored))

    def tdot(self, vector: Floats) -> Floats:
        """X′v, for a vector or for each column of a matrix."""
        total = np.empty((self.n_stored, *vector.shape[1:]))
        total[self.dense.columns] = self.dense.tdot(vector)
        for part in self.coded:
            total[part.coding.columns] = part.tdot(vector)
        return total if self.picked is None else total[self.picked]

    def tdot_by_cell(self, cells: Cells, vectors: list[Floats]) -> Floats:
        """X′v over the rows of each of a few cells, of shape (vectors, cells, columns)."""
        totals, dense = np.empty((len(vectors), self.n_stored, cells.count)), self.dense.by_row()
        for total, vector in zip(totals, vectors, strict=True):
            total[self.dense.columns] = (cells.indicator(vector) @ dense).T
            for part in self.coded:
                by_pair = part.cells.crossed(cells, part.times(vector))
                total[part.coding.columns] = part.coding.contract(by_pair)
        return (totals if self.picked is None else totals[:, self.picked]).transpose(0, 2, 1)

    def gram(self, weights: Floats) -> Gram:
        """X′WX."""
        return self.grams([weights])[0]

    def grams(self, several: Sequence[Floats] | Floats) -> list[Gram]:
        """X′WX for each of several W."""
        dense = self.dense.by_row() if self.coded else np.empty((0, 0))
        codings, grams = [part.coding for part in self.coded], []
        for weights, block in zip(several, self.dense.grams(several), strict=True):
            blocks = [block]
            for position, part in enumerate(self.coded):
                blocks.append(part.cells.indicator(part.times(weights)) @ dense)
                blocks += [part.cross(other, weights) for other in self.coded[: position + 1]]
            grams.append(Gram(blocks, self.n_stored, self.dense.columns, codings, self.picked))
        return grams

    def outer(self, values: Floats, scale: Floats | float) -> Gram:
        """Σ scale·gg′, where g is a row's x times its value."""
        return self.gram(scale * values**2)

    def quadratic(self, matrix: Floats) -> Floats:
        """diag(X A X′) for a symmetric A."""
        matrix = self._stored(self._stored(matrix).T)
        columns, dense = self.dense.columns, self.dense.scaled(np.ones(self.n_rows))
        beside = matrix[:, columns]
        product = beside[columns].T @ dense
        for part in self.coded:
            product += part.dot(2 * beside).T
        total: Floats = np.einsum("ji,ji->i", product, dense)
        for position, part in enumerate(self.coded):
            for other in self.coded[: position + 1]:
                entries = part.times(other.times(_entries(matrix, part, other)))
                total += entries if other is part else 2 * entries
        return total

    def leverage(self, weights: Floats, inverse: Floats) -> Floats:
        """The diagonal of the hat matrix, w·x′(X′WX)⁻¹x, given that `inverse`."""
        return weights * self.quadratic(inverse)

    def group_sums(self, groups: Cells, vector: Floats) -> tuple[Floats, "scipy.sparse.csr_array"]:
        """Sums of v·x by group: of the dense columns, and sparsely of the coded ones.

        Both have the shape (groups, columns). `group_order` gives the order of their columns.
        """
        sums = [groups.sums(vector * column) for piece in self.dense.pieces for column in piece]
        return np.array(sums).reshape(len(sums), groups.count).T, self._coded_sums(groups, vector)

    def _coded_sums(self, groups: Cells, vector: Floats) -> "scipy.sparse.csr_array":
        coded: list[Any] = [scipy.sparse.csr_array((groups.count, 0))]
        for part in self.coded:
            entries = part.times(vector), (groups.codes, part.cells.codes)
            by_cell = scipy.sparse.csr_array(entries, shape=(groups.count, part.cells.count))
            contrast = part.coding.contrast
            coded.append(
                by_cell[:, contrast]
                if contrast.ndim == 1
                else by_cell @ scipy.sparse.csr_array(contrast)
            )
        return scipy.sparse.csr_array(scipy.sparse.hstack(coded, format="csr"))

    def group_order(self) -> Ints:
        """Where each of the design's columns stands among those of `group_sums`."""
        stored = np.concatenate([self.dense.columns, *(p.coding.columns for p in self.coded)])
        order = np.argsort(stored)
        return order if self.picked is None else order[self.picked]

    def _stored(self, beta: Floats) -> Floats:
        """Coefficients for all the stored columns, with zeros for those that are not picked."""
        if self.picked is None:
            return beta
        stored = np.zeros((self.n_stored, *beta.shape[1:]))
        stored[self.picked] = beta
        return stored

    @staticmethod
    def concatenate(designs: list["Design"]) -> "Design":
        """The rows of several designs of one model."""
        first = designs[0]
        pieces = [np.hstack([d.dense.scaled(np.ones(d.n_rows)) for d in designs])]
        coded = []
        for parts in zip(*(design.coded for design in designs), strict=True):
            codes = np.concatenate([part.cells.codes for part in parts])
            values = [part.values for part in parts if part.values is not None]
            cells = Cells(parts[0].cells.factors, codes, parts[0].cells.count)
            coded.append(Coded(cells, parts[0].coding, np.concatenate(values) if values else None))
        n_rows = sum(design.n_rows for design in designs)
        return Design(
            n_rows, first.n_stored, Dense(pieces, first.dense.columns), coded, first.picked
        )


def _entries(matrix: Floats, left: Coded, right: Coded) -> Floats:
    """x′Az for each row, where x and z are its columns in two coded parts, without their values."""
    if left.coding.contrast.ndim == right.coding.contrast.ndim == 1:
        rows, columns = (_marked_column(p.coding).take(p.cells.codes) for p in (left, right))
        return np.asarray(matrix[rows, columns] * ((rows >= 0) & (columns >= 0)))
    by_cell = left.coding.expand(right.coding.expand(matrix).T)
    return by_cell[left.cells.codes, right.cells.codes]


def _marked_column(coding: Coding) -> Array:
    """The dummy column of each cell, or −1 for a reference cell."""
    columns = np.full(coding.n_cells, -1)
    columns[coding.contrast] = coding.columns
    return columns


def typical_size(values: Array) -> Floats:
    """Along the last axis, the mean of the nonzero sizes that are not far above their mean."""
    sizes = np.abs(values)
    counts = np.count_nonzero(sizes, axis=-1, keepdims=True).clip(min=1)
    sizes *= sizes <= 1.5 * sizes.sum(axis=-1, keepdims=True) / counts
    counts = np.count_nonzero(sizes, axis=-1)
    return np.where(counts > 0, sizes.sum(axis=-1) / counts.clip(min=1), 1.0)
