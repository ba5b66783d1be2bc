"""The slopes' columns less what the effects explain of them, and which of those are aliased."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, RowIndex, chunks
from irls.coefficients.null_space import NullSpace
from irls.distributions.likelihood import Likelihood
from irls.distributions.parameters import Parameters
from irls.fitting.aliasing import choose_aliased
from irls.fitting.rank import Rank, weighted_rank
from irls.matrix.absorbing import THREADED_ROWS, Absorbing
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.design import Design
from irls.matrix.dummies import Dummies
from irls.sources.batch import Batch
from irls.sources.rows import Rows
from irls.threads import in_blocks, in_threads

ACCURATE, EXACT = 1e-8, 1e-12
_BLOCK_ROWS = 2**15
_ROUNDING = 1e-12  # of a column as it was given
_UNSOLVED = 1e-8  # of a column once the largest factor is taken out of it
_MOST_INFLATION = 1e4
_INVOLVED = 1e-6


@dataclass
class Within:
    """`x` = XT − D·`means`, of shape (rows, coordinates), for the T of `basis`.

    Any such matrix gives the same fit. `noise` bounds the length of each column's error.
    """

    x: Floats
    means: Floats
    basis: Basis
    noise: Floats

    @classmethod
    def of(
        cls,
        design: Design,
        rows: RowIndex,
        dummies: Dummies,
        basis: Basis,
        weights: Floats | None = None,
    ) -> "Within":
        """Some rows, less their weighted means in the levels of the largest factor."""
        n_rows, largest = dummies.n_rows, dummies.by_size[0]
        transform = basis.expand(np.eye(len(basis)))
        weights = np.ones(n_rows) if weights is None else weights
        x, blocks = np.empty((n_rows, len(basis))), chunks(n_rows, _BLOCK_ROWS)

        def fill(block: slice) -> Floats:
            values = design.take(block if isinstance(rows, slice) else rows[block]).dot(transform)
            x[block] = values
            return _squares(values, weights[block])

        lengths = np.sqrt(sum(in_threads(fill, blocks)))
        means = np.zeros((dummies.n_columns, len(basis)))
        own, totals = means[dummies.spans[largest]], dummies.sums(largest, weights)
        own[:] = dummies.sums(largest, weights, x) / totals.clip(min=1e-300)[:, None]

        def centre(block: slice) -> Floats:
            x[block] -= own.take(dummies.factors[largest].codes[block], axis=0)
            return _squares(x[block], weights[block])

        centred = np.sqrt(sum(in_threads(centre, blocks)))
        return cls(x, means, basis, _ROUNDING * lengths + _UNSOLVED * centred)

    def less_effects(self, matrix: Absorbing, share: float) -> "Within":
        """The residuals of each column's regression on D, under the weights of their `matrix`.

        They are written over `x`, which on millions of rows is most of the fit's memory.
        """
        dummies, solve = matrix.dummies, partial(matrix.of_effects.solve, share=share)
        # What the effects explain may be mere rounding error, which no solver can reduce further.
        floors = (1e-3 * share) ** 2 * matrix.gram.diagonal()
        solved = in_threads(
            lambda j: solve(matrix.cross[:, j], floor=floors[j]),
            range(len(floors)),
            len(self.x) > THREADED_ROWS,
        )
        means = np.array(list(solved)).reshape(len(floors), dummies.n_columns).T.copy()

        def fill(block: slice) -> None:
            self.x[block] -= dummies.dot(means, block)

        list(in_threads(fill, chunks(len(self.x), _BLOCK_ROWS)))
        return replace(self, means=self.means + means)

    def gram(self, weights: Floats) -> Floats:
        def block(rows: slice) -> Floats:
            return np.asarray(np.dot(self.x[rows].T * weights[rows], self.x[rows]))

        return np.asarray(sum(in_threads(block, chunks(len(weights), _BLOCK_ROWS))))

    def leverages(self, weights: Floats, inverse: Floats) -> Floats:
        def block(rows: slice) -> Floats:
            x = self.x[rows]
            return np.asarray(weights[rows] * np.einsum("ij,ij->i", np.dot(x, inverse), x))

        return in_blocks(block, len(weights), _BLOCK_ROWS)

    def is_clear(self, gram: Floats, before: Floats) -> bool:
        """Whether `gram` shows every column well apart from the others, given the squares that the
        columns had `before` the effects were taken out.
        """
        if (cholesky := factorize(gram)) is None:
            return False
        return bool((before * cholesky.inverse().diagonal() < _MOST_INFLATION).all())

    def ranked(
        self, likelihood: Likelihood, parameters: Parameters, dummies: Dummies, weights: Floats
    ) -> tuple["Within", Rank, Floats]:
        """Well-conditioned columns without the aliased ones, the rank, and the effects that each
        direction of its null space amounts to. These columns must be some of the model's own,
        and their noise be for these `weights`.
        """
        columns, size = self.basis.columns, self.basis.n_columns
        noise = np.zeros(size)
        noise[columns] = self.noise
        within = self.less_effects(Absorbing.of(dummies, weights, self.x), EXACT)
        within.x[:, np.sqrt(_squares(within.x, weights)) <= noise[columns]] = 0
        dense = replace(Design.of(within.x.T).dense, columns=columns)
        rows = Rows.of(Batch(Design(len(weights), size, dense, []), weights, weights))
        find = partial(weighted_rank, likelihood, rows, of_levels=np.zeros(size, bool), noise=noise)
        rank = _cleaned(find(columns))
        if len(columns) == size:
            rank = choose_aliased(parameters, rank, find)
        transform = rank.basis.expand(np.eye(len(rank.basis)))[columns]
        directions = np.empty((size, 0)) if rank.null_space is None else rank.null_space.directions
        clear = Within(
            within.x @ transform, within.means @ transform, rank.basis, noise[rank.basis.columns]
        )
        return clear, rank, within.means @ directions[columns]


def _squares(x: Floats, weights: Floats) -> Floats:
    return np.asarray(weights @ np.square(x))


def _cleaned(rank: Rank) -> Rank:
    """The rank, with zeros in its null space where only the solver's error involves a column."""
    if rank.null_space is None:
        return rank
    directions, sizes = rank.null_space.directions, np.where(rank.sizes > 0, rank.sizes, 1)
    is_involved = np.abs(directions) * sizes[:, None] > _INVOLVED
    return replace(rank, null_space=NullSpace(directions * is_involved))
