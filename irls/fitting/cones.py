"""The geometry of separation. A row of `normals` is a data row signed by its outcome.

A direction u separates the rows with normal·u > 0, provided that none has normal·u < 0.
"""

import contextlib
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Mask, triangle
from irls.errors import ConvergenceError

TOLERANCE = 1e-9
_WORKING_ROWS = 400


def unit_rows(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def whitening(normals: Floats) -> Floats:
    """A change of coordinates that spreads the rows evenly, so that tolerances mean something."""
    transform = np.eye(normals.shape[1])
    for _ in range(3):  # repeated, because outliers dominate the first round
        root = triangle(unit_rows(normals @ transform))
        if len(root) < len(transform) or not root.diagonal().all():
            break
        transform = transform @ np.linalg.inv(root)
    return transform


def search(normals: Floats) -> tuple[Floats, Floats]:
    """A direction that separates every row, or else some rows that no direction separates.

    The linear programme runs on a few rows at a time, and adds those that its answer fails.
    """
    batch = max(_WORKING_ROWS, 2 * normals.shape[1])
    working = np.arange(0, len(normals), max(1, len(normals) // batch))
    while True:
        direction = _widest_separation(normals[working])
        margins = normals @ direction
        if (stuck := margins[working] < 0.5).any():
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
            "Use firth=True or ridge=, or a simpler model."
        )
    return np.asarray(solution.x[:size])


def spanned(rays: Floats, points: Floats) -> Mask:
    """Which unit `points` are non-negative combinations of `rays`.

    By Farkas' lemma, these are the points that every separating direction moves upward.
    """
    inside, open_ = np.zeros(len(points), bool), np.arange(len(points))
    while len(open_):
        settled, within, _ = _settle(rays, points[open_])
        inside[open_[settled]] = within
        open_ = open_[~settled]
    return inside


def extreme_rays(normals: Floats, direction: Floats, most: float = np.inf) -> Floats:
    """The fewest unit rows that span the same cone as all. `direction` separates every row.

    On a curved surface every row is extreme, so the search gives up at twice `most` rows.
    """
    rays, heights = [0], normals @ direction
    open_ = normals[1:]
    while len(open_):
        if len(rays) > 2 * most:
            return normals[rays]
        settled, within, outward = _settle(normals[rays], open_)
        if not within and (ray := int(np.argmax(normals @ outward / heights))) not in rays:
            rays.append(ray)
        else:
            open_ = open_[~settled] if within else open_[1:]
    if len(rays) > len(direction):  # the first row, or a tie on a face, may be needless
        for ray in rays.copy():
            if spanned(normals[[other for other in rays if other != ray]], normals[[ray]])[0]:
                rays.remove(ray)
    return normals[sorted(rays)]


def _settle(rays: Floats, points: Floats) -> tuple[Mask, bool, Floats]:
    """Decide the first point, and every other that the same proof covers."""
    amounts = _nearest_combination(rays, points[0])
    outward = points[0] - amounts @ rays
    distance = float(np.linalg.norm(outward))
    within = bool(distance <= TOLERANCE)
    if within:
        face = rays[amounts > 0]
        shares = points @ np.linalg.pinv(face)
        settled = np.abs(shares @ face - points).max(axis=1) <= TOLERANCE
        settled &= (shares >= -TOLERANCE).all(axis=1)
    else:
        settled = points @ outward > max(TOLERANCE * distance, 1e-11)
    settled[0] = True
    return settled, within, outward


def _nearest_combination(rays: Floats, point: Floats) -> Floats:
    """The non-negative amounts of the rays that come closest to a point."""
    # SciPy's fast solver can stop short on degenerate cones, so its answer is checked.
    with contextlib.suppress(RuntimeError):
        amounts = scipy.optimize.nnls(rays.T, point)[0]
        outward = point - amounts @ rays
        if (rays @ outward).max() <= 1e-12 and abs(outward @ (point - outward)) <= 1e-12:
            return amounts
    return scipy.optimize.lsq_linear(rays.T, point, (0, np.inf), method="bvls", tol=1e-13).x
