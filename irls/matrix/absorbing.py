"""Solving with [X, D]′W[X, D], where D has a column for each of very many levels.

The block of the largest factor is diagonal, so it is eliminated exactly. What remains, the Schur
complement S of the slopes and the other factors, is solved by preconditioned conjugate gradients
(Hestenes and Stiefel, 1952). A product with S costs a few passes over the rows' codes. The matrix
is singular, as the factors share a constant. That does no harm: any solution gives the same η.
"""

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import scipy

from irls.arrays import Floats, Ints, consecutive
from irls.errors import ConvergenceError
from irls.matrix.dummies import Dummies
from irls.threads import in_threads

Preconditioner: TypeAlias = Callable[[Floats], Floats]

THREADED_ROWS = 100_000
_MOST_DENSE = 200
_SINGULAR = 1e-11  # an eigenvalue, where the diagonal is about 1
_REGULARISATION = 1e-8
_LEAST_ITERATIONS = 40  # before a sparse factorisation is considered
_MOST_FILL = 3e7
_factorising = threading.Lock()


@dataclass
class Absorbing:
    """[X, D]′W[X, D] by its blocks. Its vectors have the slopes first, and then the effects.

    `sizes` is the diagonal D′w, `pairs` has the blocks between factors, `cross` is D′WX and `gram`
    is X′WX.
    """

    dummies: Dummies
    sizes: Floats
    pairs: dict[tuple[int, int], Any]
    cross: Floats
    gram: Floats
    _cache: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, dummies: Dummies, weights: Floats, x: Floats | None = None, gram: Floats | None = None
    ) -> "Absorbing":
        """The matrix for `x`, of shape (rows, columns). `gram` is X′WX, if that is known."""
        x = np.empty((len(weights), 0)) if x is None else x
        factors = range(len(dummies.factors))
        factor_pairs = list(itertools.combinations(factors, 2))
        tasks: list[Callable[[], Any]] = [partial(dummies.sums, f, weights, x) for f in factors]
        tasks += [partial(dummies.sums, f, weights) for f in factors]
        tasks += [partial(dummies.crossed, *pair, weights) for pair in factor_pairs]
        done = in_threads(lambda task: task(), tasks, len(weights) > THREADED_ROWS)
        cross, sizes = (np.concatenate([next(done) for _ in factors]) for _ in range(2))
        pairs = {}
        for (left, right), block in zip(factor_pairs, done, strict=True):
            pairs[left, right], pairs[right, left] = block, block.T
        return cls(dummies, sizes, pairs, cross, (x.T * weights) @ x if gram is None else gram)

    @cached_property
    def of_effects(self) -> "Absorbing":
        """D′WD alone."""
        return replace(self, cross=self.cross[:, :0], gram=self.gram[:0, :0])

    def solve(self, vector: Floats, share: float, floor: float = 0.0) -> Floats:
        """A solution whose residual is a `share` of the vector, or has a square below `floor`.

        Lengths are measured against the diagonal, so no unit or level's size matters.
        """
        slopes, sums = np.split(vector, [len(self.gram)])
        own = sums[self._largest] * self._reciprocals[self._largest]
        reduced = np.append(slopes, sums[self._others]) - self._eliminate(own)
        size = own @ sums[self._largest] + reduced @ self._jacobi(reduced)
        found = self._conjugate_gradients(reduced, max(share**2 * float(size), floor))
        effects = np.empty(len(self.sizes))
        effects[self._others] = found[len(slopes) :]
        effects[self._largest] = own - self._back_substitute(found)
        return np.append(found[: len(slopes)], effects)

    def size(self, vector: Floats) -> float:
        """The squared length of a vector's effects, as `solve` measures it."""
        return float(vector[len(self.gram) :] ** 2 @ self._reciprocals)

    def reduced_rank(self) -> int:
        """The rank of the Schur complement, which has the effects outside the largest factor."""
        scale = np.sqrt(self._reciprocals[self._others])
        values = np.linalg.eigvalsh(self._complement().toarray() * np.outer(scale, scale))
        return int(np.count_nonzero(values > _SINGULAR))

    def _conjugate_gradients(self, residual: Floats, target: float) -> Floats:
        solution, direction, previous = np.zeros_like(residual), 0.0 * residual, np.inf
        precondition = self._dense_inverse or self._jacobi
        for iteration in range(1000 + 10 * len(residual)):
            if not residual @ self._jacobi(residual) > target:
                # A far row can hide a slope's long step in a tiny residual, so slopes go last.
                solution[: len(self.gram)] += self._slopes_inverse @ residual[: len(self.gram)]
                return solution
            if iteration >= _LEAST_ITERATIONS and iteration == self._break_even:
                precondition, previous = self._sparse_inverse, np.inf
            preconditioned = precondition(residual)
            rho = float(residual @ preconditioned)
            direction = preconditioned + rho / previous * direction
            product = self._complement_times(direction)
            curvature = direction @ product
            if not (rho and curvature > 1e-15 * (direction @ (direction * self._diagonal))):
                return solution  # all that is left lies in the null space
            solution += rho / curvature * direction
            residual, previous = residual - rho / curvature * product, rho
        raise ConvergenceError(
            "The fixed effects could not be solved for, as their levels are barely connected or "
            "the weights span too many magnitudes. Absorb fewer factors."
        )

    # The complement S = B − C′diag(1/d)C, where d is the largest factor's diagonal, and C its
    # block with all the rest.

    @cached_property
    def _largest(self) -> slice:
        return self.dummies.spans[self.dummies.by_size[0]]

    @cached_property
    def _others(self) -> Ints:
        return np.delete(np.arange(len(self.sizes)), self._largest)

    @cached_property
    def _places(self) -> dict[int, slice]:
        """Where each other factor stands in a vector of S."""
        factors = sorted(self.dummies.by_size[1:])
        counts = (self.dummies.factors[f].count for f in factors)
        return dict(zip(factors, consecutive(counts, len(self.gram)), strict=True))

    @cached_property
    def _reciprocals(self) -> Floats:
        return _reciprocal(self.sizes)

    @cached_property
    def _diagonal(self) -> Floats:
        return np.append(self.gram.diagonal(), self.sizes[self._others])

    @cached_property
    def _other_cross(self) -> Floats:
        return self.cross[self._others]

    def _back_substitute(self, vector: Floats) -> Floats:
        """diag(1/d)·C·v: what a solution v of S takes from the largest factor's effects."""
        largest, total = (
            self.dummies.by_size[0],
            self.cross[self._largest] @ vector[: len(self.gram)],
        )
        for factor, place in self._places.items():
            total += self.pairs[largest, factor] @ vector[place]
        return np.asarray(total * self._reciprocals[self._largest])

    def _eliminate(self, effects: Floats) -> Floats:
        """C′u: what eliminating the largest factor's effects u takes from the other equations."""
        largest = self.dummies.by_size[0]
        parts = (self.pairs[factor, largest] @ effects for factor in self._places)
        return np.concatenate([effects @ self.cross[self._largest], *map(np.atleast_1d, parts)])

    def _complement_times(self, vector: Floats) -> Floats:
        slopes, effects = np.split(vector, [len(self.gram)])
        product = self._diagonal * vector
        product[: len(slopes)] = self.gram @ slopes + effects @ self._other_cross
        product[len(slopes) :] += self._other_cross @ slopes
        for left, right in itertools.permutations(self._places, 2):
            product[self._places[left]] += self.pairs[left, right] @ vector[self._places[right]]
        return product - self._eliminate(self._back_substitute(vector))

    # Preconditioners

    @cached_property
    def _slopes_inverse(self) -> Floats:
        own = self.cross[self._largest]
        within = self.gram - own.T @ (own * self._reciprocals[self._largest, None])
        return _pseudo_inverse(within, self.gram.diagonal())

    @cached_property
    def _other_reciprocals(self) -> Floats:
        return self._reciprocals[self._others]

    def _jacobi(self, vector: Floats) -> Floats:
        """The block Jacobi preconditioner: S's block for the slopes, and the effects' diagonal."""
        slopes, effects = np.split(vector, [len(self.gram)])
        return np.append(self._slopes_inverse @ slopes, effects * self._other_reciprocals)

    @cached_property
    def _dense_inverse(self) -> Preconditioner | None:
        """The pseudo-inverse of S as a preconditioner, if S is small, as with a factor of years.

        It also keeps the step exact beside a far value, where the diagonal alone does not.
        """
        if len(self._others) > _MOST_DENSE or any(map(scipy.sparse.issparse, self.pairs.values())):
            return None
        largest, n_slopes = self.dummies.by_size[0], len(self.gram)
        matrix = np.diag(self._diagonal)
        matrix[:n_slopes] = np.hstack([self.gram, self._other_cross.T])
        matrix[n_slopes:, :n_slopes] = self._other_cross
        for left, right in itertools.permutations(self._places, 2):
            matrix[self._places[left], self._places[right]] = self.pairs[left, right]
        border = np.hstack(
            [self.cross[self._largest], *(self.pairs[largest, f] for f in self._places)]
        )
        border *= np.sqrt(self._reciprocals[self._largest, None])
        return partial(np.matmul, _pseudo_inverse(matrix - border.T @ border, self._diagonal))

    def _border(self) -> "scipy.sparse.csr_array":
        blocks = [self.pairs[self.dummies.by_size[0], factor] for factor in self._places]
        return scipy.sparse.csr_array(scipy.sparse.hstack([*map(scipy.sparse.csr_array, blocks)]))

    def _complement(self) -> "scipy.sparse.csr_array":
        """The effects' block of S."""
        border, spans = self._border(), self.dummies.spans
        blocks: Any = [
            [
                scipy.sparse.diags_array(self.sizes[spans[left]])
                if left == right
                else scipy.sparse.csr_array(self.pairs[left, right])
                for right in self._places
            ]
            for left in self._places
        ]
        scaled = scipy.sparse.diags_array(self._reciprocals[self._largest]) @ border
        return scipy.sparse.csr_array(scipy.sparse.block_array(blocks) - border.T @ scaled)

    @property
    def _break_even(self) -> float:
        """The iterations that take as long as a sparse factorisation would.

        Levels that are linked like a chain need as many iterations as the chain is long, but then
        the factor has few entries. It has no more than the envelope of the matrix, in Cuthill and
        McKee's order, with any full columns last.
        """
        with _factorising:
            if "break-even" not in self.dummies.cache:
                self.dummies.cache["break-even"] = self._find_break_even()
        return self.dummies.cache["break-even"]

    def _find_break_even(self) -> float:
        if not self._places or (np.diff(self._border().indptr) ** 2.0).sum() > 10 * _MOST_FILL:
            return np.inf
        matrix = self._complement()
        is_full = np.diff(matrix.indptr) > max(30, 10 * np.median(np.diff(matrix.indptr)))
        sparse = scipy.sparse.csr_array(matrix[~is_full][:, ~is_full])
        order = scipy.sparse.csgraph.reverse_cuthill_mckee(sparse, symmetric_mode=True)
        (rows, columns), widths = sparse[order][:, order].nonzero(), np.zeros(len(order))
        np.maximum.at(widths, rows, rows - columns)
        widths = np.append(widths, np.zeros(is_full.sum())) + is_full.sum()
        if widths.sum() > _MOST_FILL:
            return np.inf
        iteration = 4 * len(self.pairs) * self.dummies.n_rows + 1e5
        return float(_LEAST_ITERATIONS + (widths @ widths) // iteration)

    def _sparse_inverse(self, vector: Floats) -> Floats:
        with _factorising:
            if "factor" not in self._cache:
                sizes = self.sizes[self._others]
                extra = scipy.sparse.diags_array(np.where(sizes > 0, _REGULARISATION * sizes, 1))
                matrix = scipy.sparse.csc_array(self._complement() + extra)
                self._cache["factor"] = scipy.sparse.linalg.splu(matrix, "MMD_AT_PLUS_A", 0.0)
            slopes, effects = np.split(vector, [len(self.gram)])
            return np.append(self._slopes_inverse @ slopes, self._cache["factor"].solve(effects))


def _reciprocal(values: Floats) -> Floats:
    """1/x, and 0 for a level or a column that has no weight."""
    return np.divide(1, values, out=np.zeros_like(values), where=values > 1e-300)


def _pseudo_inverse(matrix: Floats, diagonal: Floats) -> Floats:
    scale = np.sqrt(_reciprocal(diagonal))
    values, axes = np.linalg.eigh(matrix * np.outer(scale, scale))
    axes = scale[:, None] * axes[:, values > _SINGULAR]
    return np.asarray(axes / values[values > _SINGULAR] @ axes.T)
