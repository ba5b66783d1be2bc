"""Design columns stored as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irls.arrays import Array, Floats, Ints, Mask, RowIndex, chunks

_LONG_RESULT = 512
_SMALL_GRAM_VALUES = 2**13
_GRAM_CHUNK_VALUES = 2**19


def _times(piece: Array, beta: Floats) -> Floats:
    # NumPy's matmul takes a slow path when it has to convert, or the inner dimension is 1.
    piece = piece.astype(np.float64, copy=False)
    product: Floats = np.multiply.outer(beta[0], piece[0]) if len(piece) == 1 else beta.T @ piece
    return product.T


def _sums(piece: Array, vector: Floats) -> Floats:
    """`piece @ vector`, in runs of rows: NumPy lets other threads work only if a result is long."""
    if vector.ndim == 2:
        return np.asarray(np.dot(piece, vector))
    if piece.size < 2**17 or not 3 <= len(piece) < _LONG_RESULT:
        return np.asarray(piece @ vector)
    n_runs = -(-_LONG_RESULT // len(piece))
    end = len(vector) - len(vector) % n_runs
    runs = piece[:, :end].reshape(len(piece), n_runs, -1).transpose(1, 0, 2)
    by_run = runs @ vector[:end].reshape(n_runs, -1, 1)
    return np.asarray(by_run.sum(axis=0)[:, 0] + piece[:, end:] @ vector[end:])


@dataclass(slots=True)
class Dense:
    """Columns held in `pieces` of shape (columns, rows), which are never copied together.

    `columns` gives the place in the model of each stored column. Dummies are stored as bytes.
    """

    pieces: list[Array]
    columns: Ints

    def take(self, rows: RowIndex) -> "Dense":
        if isinstance(rows, slice):
            return Dense([piece[:, rows] for piece in self.pieces], self.columns)
        # `take` would first copy the whole of a piece that is stored row by row.
        pieces = [p.T.take(rows, 0).T if p.flags.fnc else p.take(rows, 1) for p in self.pieces]
        return Dense(pieces, self.columns)

    def picking(self, chosen: Mask) -> "Dense":
        """The `chosen` ones of the stored columns."""
        masks = np.split(chosen, np.cumsum([len(piece) for piece in self.pieces[:-1]], dtype=int))
        pieces = [piece[mask] for piece, mask in zip(self.pieces, masks, strict=True)]
        return Dense(pieces, self.columns[chosen])

    def widened(self) -> "Dense":
        return Dense([piece.astype(np.float64, copy=False) for piece in self.pieces], self.columns)

    def dot(self, beta: Floats) -> Floats:
        beta = beta[self.columns]
        start = len(self.pieces[0])
        total = _times(self.pieces[0], beta[:start])
        for piece in self.pieces[1:]:
            total += _times(piece, beta[start : start + len(piece)])
            start += len(piece)
        return total

    def tdot(self, vector: Floats) -> Floats:
        if len(self.pieces) == 1:
            return _sums(self.pieces[0], vector)
        return np.concatenate([_sums(piece, vector) for piece in self.pieces])

    def scaled(self, factor: Floats, rows: slice = slice(None)) -> Floats:
        """All the columns as one array, each row of the data multiplied by its factor."""
        factor = factor[rows]
        if len(self.pieces) == 1:
            return np.asarray(self.pieces[0][:, rows] * factor)
        scaled, start = np.empty((len(self.columns), len(factor))), 0
        for piece in self.pieces:
            np.multiply(piece[:, rows], factor, out=scaled[start : start + len(piece)])
            start += len(piece)
        return scaled

    def by_row(self) -> Floats:
        """All the columns as one (rows, columns) array."""
        rows = np.empty((self.pieces[0].shape[1], len(self.columns)))
        return np.concatenate([piece.T for piece in self.pieces], axis=1, out=rows)

    def gram(self, weights: Floats) -> Floats:
        """X′WX. If large, as S·S′ with S = X′√W, which BLAS computes in half the operations."""
        piece = self.pieces[0]
        if len(self.pieces) == 1 and piece.size < _SMALL_GRAM_VALUES:
            return np.asarray((piece * weights).dot(piece.T))
        if weights.min() < 0:
            return self.gram(np.maximum(weights, 0)) - self.gram(np.maximum(-weights, 0))
        root, total = np.sqrt(weights), None
        for rows in chunks(len(weights), max(1024, _GRAM_CHUNK_VALUES // (len(self.columns) + 1))):
            scaled = self.scaled(root, rows)
            product = np.dot(scaled, scaled.T)  # unlike @, this lets other threads run
            total = product if total is None else np.add(total, product, out=total)
        return np.asarray(total)

    def grams(self, several: Sequence[Floats] | Floats) -> list[Floats]:
        """X′WX for each W. For many, the products of each pair of columns are worth forming."""
        size = len(self.columns)
        if not 0 < size < len(several):
            return [self.gram(weights) for weights in several]
        (left, right), weights = np.triu_indices(size), np.asarray(several)
        columns, sums = self.scaled(np.ones(weights.shape[1])), np.zeros((len(weights), len(left)))
        for rows in chunks(weights.shape[1], max(256, _GRAM_CHUNK_VALUES // 4 // len(left))):
            sums += weights[:, rows] @ (columns[left, rows] * columns[right, rows]).T
        grams = np.empty((len(weights), size, size))
        grams[:, left, right] = grams[:, right, left] = sums
        return list(grams)
