"""Design columns stored as numbers."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Array, Floats, Ints, Selection, chunks

_SMALL_GRAM_VALUES = 2**13
_GRAM_CHUNK_VALUES = 2**19


def _times(piece: Array, beta: Floats) -> Floats:
    # NumPy's matmul takes a slow path when the inner dimension is 1.
    product: Floats = np.multiply.outer(piece[0], beta[0]) if len(piece) == 1 else piece.T @ beta
    return product


@dataclass(slots=True)
class Dense:
    """Columns held in `pieces` of shape (columns, rows), which are never copied together.

    `columns` gives the place in the model of each stored column. Dummies are stored as bytes.
    """

    pieces: list[Array]
    columns: Ints

    def take(self, rows: Selection) -> "Dense":
        pieces = [p[:, rows] if isinstance(rows, slice) else p.take(rows, 1) for p in self.pieces]
        return Dense(pieces, self.columns)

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
            return np.asarray(self.pieces[0] @ vector)
        return np.concatenate([piece @ vector for piece in self.pieces])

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

    def gram(self, weights: Floats) -> Floats:
        """X′WX. If large, as S·S′ with S = X′√W, which BLAS computes in half the operations."""
        if len(self.pieces) == 1 and (piece := self.pieces[0]).size < _SMALL_GRAM_VALUES:
            return np.asarray((piece * weights) @ piece.T)
        if weights.min() < 0:
            return self.gram(np.maximum(weights, 0)) - self.gram(np.maximum(-weights, 0))
        root, total = np.sqrt(weights), None
        for rows in chunks(len(weights), max(1024, _GRAM_CHUNK_VALUES // (len(self.columns) + 1))):
            scaled = self.scaled(root, rows)
            product = scaled @ scaled.T
            total = product if total is None else np.add(total, product, out=total)
        return np.asarray(total)
