"""Multi-start Newton's method: rough descents from many starts at once, to find local minima.

Convergence is not checked here. The end points are starts for `minimize`, which does check it.
"""

import numpy as np
from scipy.linalg import lapack

from irls.arrays import Floats, Mask
from irls.optimize.surfaces import FewRows, Points, Surface

_MOST_STEPS = 60
_MOST_ETA_STEP = 8  # a step may change a row's η by this, plus that η's own size
_SAME_BASIN = 0.1  # descents this close, in squared standard errors, share a minimum
_SHIFTS = (0.5, 1, 2)  # multiples of its negative part that are added to an indefinite Hessian


def scout(surface: Surface, starts: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Descend from each row of `starts`, of shape (k, p). Return the k end points and losses.

    A descent that is heading for the lowest point so far is stopped, and shares that one's result.
    """
    rows, betas, steps = surface.rows, starts.copy(), np.zeros_like(starts)
    losses, decrements = np.full(len(starts), np.inf), np.zeros(len(starts))
    moving, joined = np.arange(len(starts)), []
    for _ in range(_MOST_STEPS):
        trials = betas[moving] + steps[moving]
        points = surface.at(trials)
        steps[moving] /= 3  # backtrack; a successful trial gets a new step below
        decrements[moving] /= 3
        better = np.flatnonzero(points.losses < losses[moving])
        moved = moving[better]
        betas[moved], losses[moved] = trials[better], points.losses[better]
        points, lowest = Points(*(values[better] for values in points)), losses.argmin()
        steps[moved], convex = _steps(rows, points)
        falls = -(points.gradients * steps[moved]).sum(axis=1)
        decrements[moved] = np.where(convex, falls, 100 * falls)  # keep going near a saddle
        gaps = (betas[moved] + steps[moved] - betas[lowest])[:, None]
        near = (gaps @ points.hessians * gaps).sum(axis=(1, 2)) < _SAME_BASIN
        if len(followers := moved[near & convex & (falls > tolerance) & (moved != lowest)]):
            decrements[followers] = 0
            joined.append((followers, lowest))
        if not len(moving := np.flatnonzero(decrements > tolerance)):
            break
        allowed = _MOST_ETA_STEP + np.abs(rows.eta(betas[moving]))
        reach = np.abs(steps[moving] @ rows.design.T) / allowed
        steps[moving] /= reach.max(axis=1, initial=1, keepdims=True)
    for followers, leader in reversed(joined):
        betas[followers], losses[followers] = betas[leader], losses[leader]
    return betas, losses


def _steps(rows: FewRows, points: Points) -> tuple[Floats, Mask]:
    """The steps −H⁻¹g, of shape (k, p), and which H were positive definite without a shift."""
    steps, convex = -points.gradients, np.ones(len(points.losses), bool)
    for k, hessian in enumerate(points.hessians):
        _, step, failed = lapack.dposv(hessian, steps[k])
        if failed:
            convex[k], negative_part = False, rows.gram(np.maximum(-points.curvatures[k], 0))
            for share in _SHIFTS:
                _, step, failed = lapack.dposv(hessian + share * negative_part, steps[k])
                if not failed:
                    break
        if not failed:
            steps[k] = step
    return steps, convex
