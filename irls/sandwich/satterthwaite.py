"""The degrees of freedom of clustered HC2 errors (Pustejovsky and Tipton, 2018).

Take coordinates in which the clusters' informations H sum to I, and q contrasts C with C′C = I.
If the model's own variances are right, the contrasts' estimated covariance has the total variance

    Σ over all pairs of clusters g, h of tr(P²) + (tr P)²,

where P = C′HC within a cluster, and P = −b_g′b_h between two, for b = H(I − H)^(−½)C. A Wishart
matrix has that variance if its degrees of freedom are q(q + 1) over the total. For one contrast,
they are Satterthwaite's (Bell and McCaffrey, 2002).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls.arrays import Floats, chunks
from irls.matrix.explicit import Explicit, cross_product, inverse_root, scale_rows, to_dense
from irls.sandwich.cluster_roots import BLOCK_VALUES, ClusterRoots
from irls.sandwich.degrees import Bound, DegreesOfFreedom
from irls.sandwich.null_space import TOLERANCE
from irls.threads import in_threads

# Counts of multiplications, which are about a tenth of a second and 30 microseconds.
_AFFORDABLE, _QUICK = 1e9, 2e5
_MOST_PAIRS = 2**24
_MOST_BOUNDED = 200  # columns, as a bound takes their square in a file


@dataclass(frozen=True)
class Satterthwaite(DegreesOfFreedom):
    """With several `ways` of clustering, an estimate has the least of theirs.

    An estimate with the gradient c in γ moves with the sum of the scores s as (`bread`·c)′s does.
    """

    ways: tuple["Way", ...]
    bread: Floats

    def of(self, gradients: Explicit) -> Floats:
        size = max(1, BLOCK_VALUES // max(len(self.bread), *(way.width for way in self.ways)))

        def of_block(rows: slice) -> Floats:
            return self._degrees(np.nan_to_num(gradients[rows] @ self.bread.T).T[:, :, None])

        return np.concatenate(list(in_threads(of_block, chunks(gradients.shape[0], size))))

    def joint(self, constraints: Floats) -> float:
        return float(self._degrees((self.bread @ constraints)[:, None])[0])

    @property
    def is_quick(self) -> bool:
        return sum(way.cost for way in self.ways) <= _QUICK

    def bounds(self) -> tuple[Bound, ...]:
        is_narrow = 0 < len(self.bread) <= _MOST_BOUNDED
        return tuple(way.bound(self.bread) for way in self.ways if is_narrow)

    def _degrees(self, contrasts: Floats) -> Floats:
        """Each test's degrees of freedom, from `contrasts` of shape (scores, tests, q)."""
        q = contrasts.shape[2]
        total = np.max([way.variance(contrasts) for way in self.ways], axis=0)
        return np.asarray(np.maximum(q * (q + 1) / total, 1))


class Way:
    """One way of clustering."""

    def __init__(self, roots: ClusterRoots) -> None:
        self.roots, (n_scores, self.rank) = roots, roots.whitening.shape
        self.count, self.height = len(roots.runs), int(roots.runs.sizes.max(initial=0))
        self.n_axes = min(self.count, self.rank)
        stack = self.count * self.height * n_scores
        # A sample of the clusters lacks most of the pairs.
        self.has_pairs = bool((roots.multiples == 1).all()) and (
            stack <= _MOST_PAIRS / 4
            and max(4 * stack * self.height, self.count * self.n_axes * self.rank**2) < _AFFORDABLE
        )
        self.width = self.count * max(self.height, self.rank) if self.has_pairs else self.height
        self.cost = stack + self.width * self.n_axes if self.has_pairs else roots.matrix.size

    def variance(self, contrasts: Floats) -> Floats:
        """The total variance for each test, from `contrasts` of shape (scores, tests, q)."""
        extra = len(self.roots.whitening) - len(contrasts)  # fixed effects, which no test involves
        contrasts = np.pad(contrasts, ((0, extra), (0, 0), (0, 0))) if extra else contrasts
        pairs = (self.n_axes * contrasts.shape[2]) ** 2
        work = pairs * max(self.count, self.rank)
        if self.has_pairs and pairs <= _MOST_PAIRS and work <= 10 * _AFFORDABLE:
            return self._exact(contrasts)
        return self._approximate(contrasts)

    def bound(self, bread: Floats) -> Bound:
        """By Cauchy and Schwarz's inequality, Σ (c′Hc)² is at most c′(Σ H²)c."""
        roots, size = self.roots, len(bread)
        information = self._information[:size, :size]
        whitening = inverse_root(information, information.diagonal())
        contrasts = np.pad(whitening, ((0, len(roots.whitening) - size), (0, 0)))
        squares = np.zeros((whitening.shape[1],) * 2)
        for clusters, rows in roots.by_size(lambda height: self.rank * (1 + size // height)):
            z = roots.matrix[rows.ravel()]
            whitened, part = (
                (z @ m).reshape(*rows.shape, -1) for m in (roots.whitening, contrasts)
            )
            products = (
                whitened.swapaxes(1, 2) @ part * np.sqrt(roots.multiples[clusters, None, None])
            )
            squares += np.tensordot(products, products, ((0, 1), (0, 1)))
        shares, axes = np.linalg.eigh(squares)
        return Bound(bread.T @ information @ whitening @ axes, shares.clip(1e-15, 1))

    @cached_property
    def _eigenvectors(self) -> tuple[Floats, Floats]:
        """Each cluster's Z turned to the eigenvectors of its H, as (clusters, rows, scores), and
        the matrix that takes ZC to b, as (clusters, coordinates, rows).
        """
        runs, matrix = self.roots.runs, to_dense(self.roots.matrix)
        z = np.zeros((self.count, self.height, matrix.shape[1]))
        z[np.arange(self.height) < runs.sizes[:, None]] = matrix
        whitened = z @ self.roots.whitening
        leverages, axes = np.linalg.eigh(whitened @ whitened.swapaxes(1, 2))
        axes *= (1 - leverages > TOLERANCE)[:, None]  # as in `bias_reduction`
        gains = np.maximum(1 - leverages, TOLERANCE) ** -0.5
        return axes.swapaxes(1, 2) @ z, whitened.swapaxes(1, 2) @ axes * gains[:, None]

    def _exact(self, contrasts: Floats) -> Floats:
        (z, to_b), (n_scores, tests, q) = self._eigenvectors, contrasts.shape
        z = z.reshape(-1, n_scores)
        moves = z @ _normalised(contrasts, z.T @ z).reshape(n_scores, -1)
        moves = moves.reshape(self.count, self.height, tests * q)
        b = (to_b @ moves).reshape(self.count, self.rank, tests, q)
        # The pairs are summed with a cluster's own pair among them, which is then taken off.
        between = _over_all_pairs(b.transpose(2, 0, 1, 3)) - _within(b)[0].sum(axis=0)
        within = _within(moves.reshape(self.count, self.height, tests, q))[0].sum(axis=0)
        return np.asarray(within + np.maximum(between, 0))

    @cached_property
    def _information(self) -> Floats:
        roots = self.roots
        weighted = scale_rows(roots.matrix, roots.runs.spread(roots.multiples))
        return cross_product(weighted, roots.matrix)

    def _approximate(self, contrasts: Floats) -> Floats:
        """The pairs' part is taken as if b were a multiple of C, as it is for a plain mean."""
        roots, (n_scores, tests, q) = self.roots, contrasts.shape
        contrasts = _normalised(contrasts, self._information).reshape(n_scores, -1)
        sums = np.zeros((3, tests))
        for clusters, rows in roots.by_size(lambda _: tests * q):
            moves = (roots.matrix[rows.ravel()] @ contrasts).reshape(*rows.shape, tests, q)
            own, traces = _within(moves)
            shares = own / np.maximum(1 - traces / q, TOLERANCE)
            sums += roots.multiples[clusters] @ np.array([own, shares, shares**2])
        within, shares, squares = sums
        return np.asarray(within + np.maximum(shares**2 - squares, 0) / (q * (q + 1)))


def _normalised(contrasts: Floats, information: Floats) -> Floats:
    """Contrasts for the same tests, whose own variance C′(Σ Z′Z)C is the identity."""
    pulled = np.tensordot(information, contrasts, 1)
    if contrasts.shape[2] == 1:
        return np.asarray(contrasts / np.sqrt((contrasts * pulled).sum(axis=0)))
    variances, axes = np.linalg.eigh(contrasts[:, 0].T @ pulled[:, 0])
    return np.asarray(contrasts @ (axes / np.sqrt(variances)))


def _within(moves: Floats) -> tuple[Floats, Floats]:
    """tr(P²) + (tr P)², and tr P, for each P = M′M. `moves` has M as (clusters, rows, tests, q)."""
    traces = np.einsum("grkq,grkq->gk", moves, moves)
    if moves.shape[3] == 1:
        return 2 * traces**2, traces
    moves = moves.swapaxes(1, 2)
    tall = moves if moves.shape[2] > moves.shape[3] else moves.swapaxes(2, 3)
    return ((tall.swapaxes(2, 3) @ tall) ** 2).sum(axis=(2, 3)) + traces**2, traces


def _over_all_pairs(b: Floats) -> Floats:
    """Σ tr(P²) + (tr P)² for P = b_g′b_h, where `b` is (tests, clusters, coordinates, q).

    The products are taken between clusters or between coordinates, whichever are fewer.
    """
    tests, count, rank, q = b.shape
    by_cluster, size = count <= rank, min(count, rank)
    flat = np.ascontiguousarray(b.swapaxes(1, 2) if by_cluster else b).reshape(tests, -1, size * q)
    products = (flat.swapaxes(1, 2) @ flat).reshape(tests, size, q, size, q)
    traces = np.einsum("kgshs->kgh", products) if by_cluster else products
    squares = (traces.reshape(tests, -1) ** 2).sum(axis=1)
    return np.asarray(np.einsum("kasbt,katbs->k", products, products) + squares)
