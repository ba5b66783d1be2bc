"""Adaptive Gauss–Hermite quadrature, for one grouping with up to three effects.

A group's integrand is exp(h(u)), where h(u) = −Σ loss(η + Au) − u′u/2. The nodes are m + Cx, for
its mode m and CC′ = M⁻¹, so that one node gives Laplace's approximation (Liu and Pierce, 1994).

If σ is large, the integrand of a group with one outcome has a cliff. Gauss's rule then needs of the
order of σ² nodes, and evenly spaced ones only of σ (Trefethen and Weideman, 2014).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.given_effects import GivenEffects
from irls.families.family import RowDerivatives
from irls.families.normal import normal_nodes
from irls.fitting.mixed.integral import Integral
from irls.fitting.mixed.modes import Modes
from irls.fitting.nodes import score_covariance
from irls.matrix.elimination import product, transposed, whitening
from irls.matrix.runs import Runs

_HALF_WIDTH = 7.0  # in standard deviations, beyond which a normal density is negligible
_CHUNK_VALUES = 2**17


@dataclass
class Nodes:
    """Some whole groups at their nodes, which are `centres` + `scales`·`points`.

    `z` is (effects, rows), `points` (effects, nodes), and `logs` has the nodes' log weights.
    """

    response: GivenEffects
    runs: Runs
    z: Floats
    factor: Floats
    centres: Floats
    scales: Floats
    points: Floats
    logs: Floats

    def __post_init__(self) -> None:
        runs, columns = self.runs, self.factor.T @ self.z
        # Each row's u is this matrix times (1, x).
        self._affine = runs.spread(np.concatenate([self.centres[:, None], self.scales], axis=1))
        self._basis = np.vstack([np.ones_like(self.logs), self.points])
        self.shifts = self._basis.T @ (columns[:, None] * self._affine).sum(axis=0)
        self.effects = self.centres[:, None] + np.einsum("abg,bk->akg", self.scales, self.points)
        self.rows: RowDerivatives = self.response.at(self.shifts)
        logs = self.logs[:, None] - runs.sums(self.rows.loss) - (self.effects**2).sum(axis=0) / 2
        largest = np.fmax.reduce(logs, axis=0)
        terms = np.exp(logs - largest)
        self.slopes = self.response.slopes(self.shifts, self.rows)
        if not (terms > 1e-100).all():  # far out a row's derivatives may overflow, to no effect
            is_idle = ~(terms > 1e-100)
            terms[is_idle], in_rows = 0, runs.spread(is_idle)
            for values in (*self.rows, *(each for slopes in self.slopes for each in slopes)):
                values[in_rows] = 0
        total = terms.sum(axis=0)
        self.shares = terms / total
        self.row_shares = runs.spread(self.shares)
        volumes = np.log(np.abs(self.scales.diagonal())).sum()
        self.loss = float(-(largest + np.log(total)).sum() - volumes)

    def mean(self, values: Floats) -> Floats:
        """Each row's mean over the nodes."""
        return np.asarray(np.einsum("kn,kn->n", self.row_shares, values))

    @cached_property
    def score_sums(self) -> Floats:
        """Z′score, of shape (effects, nodes, groups)."""
        score = self.rows.score
        return np.array([self.runs.sums(score if (z == 1).all() else score * z) for z in self.z])

    def means(self) -> list[Floats]:
        """The parts of an `Integral`, from `score` to `by_system`, with the `other` last."""
        weighted = self.score_sums * self.shares
        slopes = np.einsum("ab,akg->bkg", self.factor, weighted) - self.effects * self.shares
        # dC is −C times the upper triangle of C′·dM·C, with half its diagonal.
        moments = product(transposed(self.scales), np.einsum("akg,bk->abg", slopes, self.points))
        lower = np.tril_indices(len(moments), -1)
        moments[lower] = transposed(moments)[lower]
        moments += np.eye(len(moments))[:, :, None]
        return [
            self.mean(self.rows.score),
            np.einsum("akg,bkg->abg", weighted, self.effects),
            slopes.sum(axis=1),
            product(self.scales, product(moments, transposed(self.scales))),
            *(self.mean(each.loss) for each in self.slopes),
        ]

    def hessian(self, n_own: int, places: Ints) -> Floats:
        """The mean information less the scores' covariance (Louis, 1982), if the nodes are enough.

        It is for the `n_own` coefficients, and then the entries of Λ at `places`.
        """
        (own, x), *others = self.response.jacobians()
        (a, b), size = places.T, n_own + len(places)
        basis, z, width = self._basis, self.z[a], len(self._basis)
        moments = (basis[:, None] * basis).reshape(width**2, -1) @ (
            self.row_shares * self.rows.curvature
        )
        moments = moments.reshape(width, width, -1)
        beside = product(self._affine, moments)  # the means of W·u·(1, x′)
        squares = product(beside, transposed(self._affine))
        mean = np.zeros((size, size))  # its upper triangle
        mean[own, own] = (x.T * moments[0, 0]) @ x
        mean[own, n_own:] = x.T @ (z * beside[b, 0]).T
        mean[n_own:, n_own:] = np.einsum("in,jn,ijn->ij", z, z, squares[b][:, b])
        mean[n_own:, :n_own] = mean[:n_own, n_own:].T
        scores = np.zeros((*self.shares.shape, size))
        scores[:, :, own] = self.runs.products(self.rows.score, x)
        scores[:, :, n_own:] = np.moveaxis(self.score_sums[a] * self.effects[b], 0, -1)
        for (columns, values), slopes in zip(others, self.slopes, strict=True):
            scores[:, :, columns] -= self.runs.products(slopes.loss, values)
            first, cross = basis @ (self.row_shares * slopes.score), np.zeros_like(mean)
            cross[own, columns] = (x.T * first[0]) @ values
            cross[n_own:, columns] = z * (self._affine * first).sum(axis=1)[b] @ values
            mean -= cross + cross.T
            mean[columns, columns] += (values.T * self.mean(slopes.second)) @ values
        return mean - score_covariance(scores, self.shares, np.ones(len(self.runs)))


def at_nodes(
    modes: Modes, response_of: Callable[[slice], GivenEffects], n_nodes: int, is_even: bool
) -> Iterator[tuple[slice, Nodes]]:
    """The groups at `n_nodes` for each effect, a few at a time, with their rows."""
    design, (centres,) = modes.design, modes.design.split(modes.effects)
    scales = transposed(whitening(modes.scaled_gram[0, 0]))
    points: Floats
    if is_even:
        centres, scales = _extent(modes, centres[0], scales[0, 0])
        points = np.linspace(-1, 1, n_nodes)[None]
        logs = np.full(n_nodes, np.log(2 / (n_nodes - 1) / np.sqrt(2 * np.pi)))
    else:
        nodes, weights = normal_nodes(n_nodes)
        grid = np.indices([len(nodes)] * len(centres)).reshape(len(centres), -1)
        points, logs = nodes[grid], (np.log(weights) + nodes**2 / 2)[grid].sum(axis=0)
    chunks = design.runs.blocks(max(_CHUNK_VALUES // len(logs), 1))
    for rows in chunks:
        groups = slice(design.codes[0][rows.start], design.codes[0][rows.stop - 1] + 1)
        response = response_of(rows) if chunks[1:] else modes.response
        own = response, design.runs.take(rows), design.values[0][:, rows], modes.factors[0]
        yield rows, Nodes(*own, centres[:, groups], scales[:, :, groups], points, logs)


def _extent(modes: Modes, centres: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """The middle and half the width of the range where an integrand counts, by bisection."""
    runs, column = modes.design.runs, modes.factors[0][0] * modes.design.values[0][0]
    ceiling = runs.sums(modes.rows.loss) + (centres**2 + _HALF_WIDTH**2) / 2
    far = np.array([[-_HALF_WIDTH], [_HALF_WIDTH]])
    near = far * scales
    for _ in range(5):
        middle = far * np.sqrt(near / far)
        losses = modes.response.at(column * runs.spread(centres + middle)).loss
        is_inside = runs.sums(losses) + (centres + middle) ** 2 / 2 < ceiling
        near, far = np.where(is_inside, middle, near), np.where(is_inside, far, middle)
    return (centres + far.mean(axis=0))[None], np.diff(far, axis=0)[None] / 2


def by_quadrature(
    modes: Modes,
    chunks: Iterator[tuple[slice, Nodes]],
    is_even: bool,
    hessian: Callable[[Nodes], Floats] | None,
) -> Integral:
    loss, means, hessians = 0.0, [], []
    for _, nodes in chunks:
        loss += nodes.loss
        means.append(nodes.means())
        hessians += [hessian(nodes)] if hessian else []
    score, by_factor, by_modes, by_system, *other = (
        np.concatenate(part, axis=-1) for part in zip(*means, strict=True)
    )
    if is_even:  # the sum does not depend on where exactly its nodes are
        by_modes[:], by_system[:] = 0, 0
    parts = score, other, [by_factor], by_modes.ravel(), {(0, 0): by_system}
    return Integral(modes, loss, *parts, np.sum(hessians, axis=0) if hessian else None)
