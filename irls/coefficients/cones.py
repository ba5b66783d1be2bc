"""The geometry of separation (Albert and Anderson, 1984), as convex cones.

`normals` has the shape (rows, dimensions). Each is a data row x times +1 or −1, by its outcome. A
direction u separates the rows with normal·u > 0, provided that none has normal·u < 0. Thousands of
levels with one outcome give as many dimensions, but few of them share a row, so the work is done on
independent blocks.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints, Mask, triangle
from irls.errors import ConvergenceError

TOLERANCE = 1e-9
_WORKING_ROWS = 400
_MOST_STRETCH = 1e5  # an inverse may magnify rounding error this much, and stay within tolerance


def unit_rows(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def transformed(vectors: Floats, transform: Floats) -> Floats:
    """Unit rows in other coordinates, with zeros in place of rounding error."""
    vectors = unit_rows(_product(vectors, transform))
    vectors[np.abs(vectors) < TOLERANCE / 10] = 0
    return vectors


def _product(left: Floats, right: Floats) -> Floats:
    is_sparse = np.count_nonzero(left) < left.size / 50
    return np.asarray((scipy.sparse.csr_array(left) if is_sparse else left) @ right)


def _blocks(rows: Floats) -> Iterator[tuple[Ints, Ints]]:
    """The row and column indices of each block, if the matrix is permuted to be block diagonal."""
    (row, column), size = np.nonzero(rows), rows.shape[1]
    first = np.argmax(rows != 0, axis=1)
    linked = np.zeros((size, size), bool)
    linked[first[row], column] = True
    count, labels = scipy.sparse.csgraph.connected_components(scipy.sparse.csr_array(linked))
    row_labels = np.where(rows.any(axis=1), labels[first], -1)
    for label in range(count):
        yield np.flatnonzero(row_labels == label), np.flatnonzero(labels == label)


def whitening(normals: Floats) -> Floats:
    """A square A that makes the columns of normals·A about orthonormal, so that tolerances hold."""
    transform = np.eye(normals.shape[1])
    for rows, columns in _blocks(normals):
        if len(columns) > 1:
            transform[np.ix_(columns, columns)] = _block_whitening(normals[np.ix_(rows, columns)])
    return transform


def _block_whitening(normals: Floats) -> Floats:
    if (inverse := _inverse(unit_rows(normals))) is not None:
        return inverse
    transform = np.eye(normals.shape[1])
    for _ in range(3):  # repeated, because outliers dominate the first round
        root = triangle(unit_rows(normals @ transform))
        if len(root) < len(transform) or not root.diagonal().all():
            break
        transform = transform @ np.linalg.inv(root)
    return transform


def _inverse(rows: Floats) -> Floats | None:
    """The inverse of these unit rows, or None unless they are square and well conditioned."""
    if rows.shape == (1, 1):
        return 1 / rows
    if len(rows) == rows.shape[1]:
        with contextlib.suppress(RuntimeError):  # they are singular
            factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(rows))
            inverse = factors.solve(np.eye(len(rows)))
            if np.abs(inverse).max() < _MOST_STRETCH:
                return np.asarray(inverse)
    return None


def search(normals: Floats) -> tuple[Floats, Floats]:
    """A direction u, and some rows that no direction separates. If there are none, u separates all.

    The linear programme runs on a few rows at a time, and adds those that its answer fails.
    """
    direction = unit_rows(normals.sum(axis=0, keepdims=True))[0]
    least = (normals @ direction).min()
    if least > 1e-4:  # as is usual, once the rows are whitened
        return direction / least, normals[:0]
    batch = max(_WORKING_ROWS, 2 * normals.shape[1])
    working = np.arange(0, len(normals), max(1, len(normals) // batch))
    while True:
        direction = _widest_separation(normals[working])
        margins = normals @ direction
        stuck = margins[working] < 0.5
        if stuck.any():
            return direction, normals[working[stuck]]
        if margins.min() > 1e-3:
            return direction, normals[:0]
        working = np.union1d(working, np.argsort(margins)[:batch])


def _widest_separation(normals: Floats) -> Floats:
    """Maximise Σt subject to normals·u ≥ t and 0 ≤ t ≤ 1. Then t is 1 on every separable row."""
    count, size = normals.shape
    blocks = [scipy.sparse.csr_array(-normals), scipy.sparse.eye_array(count, format="csr")]
    constraints: Any = scipy.sparse.hstack(blocks)
    solution = scipy.optimize.linprog(
        np.r_[np.zeros(size), -np.ones(count)],
        A_ub=constraints,
        b_ub=np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    if solution.x is None or not solution.success:
        raise ConvergenceError(
            "The test for separation failed: the rows are separated, or all but. "
            "Use a simpler model or, without cov_type and cluster, firth=True (logit only) or "
            "ridge=."
        )
    return np.asarray(solution.x[:size])


@dataclass(frozen=True, slots=True)
class Cone:
    """The non-negative combinations of some unit rows, in coordinates that make most redundant.

    Multiplying by `axes` turns some outermost rows into the unit vectors, so that any other row
    with no negative entry is redundant. The remaining rows are the `rays`, and `kept` has their
    indices.
    """

    axes: Floats
    kept: Ints
    rays: Floats
    blocks: list[tuple[Ints, Ints]]

    @classmethod
    def of(cls, normals: Floats, direction: Floats) -> "Cone":
        """The cone of the `normals`, given a `direction` with normal·direction > 0 for all."""
        axes, needed = np.eye(len(direction)), np.zeros(len(normals), bool)
        heights = normals @ direction
        for rows, columns in _blocks(normals):
            block = normals[np.ix_(rows, columns)]
            corners = _corners(block / heights[rows, None])
            if (inverse := _inverse(block[corners])) is None:
                needed[rows] = True
            else:
                axes[np.ix_(columns, columns)], needed[rows[corners]] = inverse, True
        rays = transformed(normals, axes)
        kept = np.flatnonzero(needed | (rays < 0).any(axis=1))
        return cls(axes, kept, rays[kept], list(_blocks(rays[kept])))

    def holds(self, points: Floats) -> Mask:
        """Which points are in the cone.

        By Farkas' lemma, these are the points that every separating direction moves upward.
        """
        points = transformed(points, self.axes)
        bounded = (self.rays >= 0).all(axis=0)
        inside = np.asarray((points >= -TOLERANCE)[:, bounded].all(axis=1))
        for rows, columns in self.blocks:
            rays = self.rays[np.ix_(rows, columns)]
            if rays.tolist() != [[1]]:  # on a single axis, the sign test above has decided
                pending = np.flatnonzero(inside & points[:, columns].any(axis=1))
                inside[pending] = spanned(rays, points[np.ix_(pending, columns)])
        return inside


def _corners(points: Floats) -> Ints:
    """The indices of one outermost point for each dimension, by QR with column pivoting."""
    count, size = points.shape
    if count <= size:
        return np.arange(count)
    return np.asarray(scipy.linalg.qr(points.T, mode="r", pivoting=True)[1][:size], np.intp)


def spanned(rays: Floats, points: Floats) -> Mask:
    """Which `points`, of at most unit length, are non-negative combinations of `rays`."""
    if not len(rays):
        return np.asarray(~points.any(axis=1))
    inside, pending = np.zeros(len(points), bool), np.arange(len(points))
    while len(pending):
        decided, within, _ = _classify(rays, points[pending])
        inside[pending[decided]] = within
        pending = pending[~decided]
    return inside


def extreme_rays(normals: Floats, direction: Floats, most: float = np.inf) -> Floats:
    """The fewest unit rows that span the same cone as all. `direction` separates every row.

    On a curved surface every row is extreme, so the search gives up at twice `most` rows.
    """
    cone, extreme = Cone.of(normals, direction), []
    lengths = np.linalg.norm(_product(normals, cone.axes), axis=1)
    heights = (normals @ direction / lengths)[cone.kept]
    for rows, columns in cone.blocks:
        if len(rows):
            chosen = _extreme(cone.rays[np.ix_(rows, columns)], heights[rows], most)
            extreme.append(cone.kept[rows[chosen]])
    return normals[np.sort(np.concatenate(extreme))]


def _extreme(normals: Floats, heights: Floats, most: float) -> list[int]:
    """The indices of one block's extreme rays. `heights` are their products with the direction.

    While some row is outside the cone so far, the row that lies furthest out that way is added.
    """
    rays = [0]
    pending = normals[1:]
    while len(pending):
        if len(rays) > 2 * most:
            return rays
        decided, within, outward = _classify(normals[rays], pending)
        ray = None if within else int(np.argmax(normals @ outward / heights))
        if ray is not None and ray not in rays:
            rays.append(ray)
        else:
            pending = pending[~decided] if within else pending[1:]
    if len(rays) > normals.shape[1]:  # the first row, or a tie on a face, may be needless
        for ray in rays.copy():
            if spanned(normals[[other for other in rays if other != ray]], normals[[ray]])[0]:
                rays.remove(ray)
    return rays


def _classify(rays: Floats, points: Floats) -> tuple[Mask, bool, Floats]:
    """The points decided along with the first, whether they are in the cone, and its residual.

    The first point is projected on the cone. If it is inside, so is every non-negative combination
    of the rays that it used. If not, its residual r has r·ray ≤ 0, so any x with r·x > 0 is
    outside.
    """
    amounts = _nearest_combination(rays, points[0])
    outward = points[0] - amounts @ rays
    distance = float(np.linalg.norm(outward))
    within = bool(distance <= TOLERANCE)
    if within:
        face = rays[amounts > 0]
        shares = points @ np.linalg.pinv(face)
        decided = np.abs(shares @ face - points).max(axis=1) <= TOLERANCE
        decided &= (shares >= -TOLERANCE).all(axis=1)
    else:
        decided = points @ outward > max(TOLERANCE * distance, 1e-11)
    decided[0] = True
    return decided, within, outward


def _nearest_combination(rays: Floats, point: Floats) -> Floats:
    """The a ≥ 0 that minimises ‖a·rays − point‖, by non-negative least squares."""
    # SciPy's fast solver can stop short on degenerate cones, so its answer is checked.
    with contextlib.suppress(RuntimeError):
        amounts = scipy.optimize.nnls(rays.T, point)[0]
        outward = point - amounts @ rays
        if (rays @ outward).max() <= 1e-12 and abs(outward @ (point - outward)) <= 1e-12:
            return amounts
    return scipy.optimize.lsq_linear(rays.T, point, (0, np.inf), method="bvls", tol=1e-13).x
