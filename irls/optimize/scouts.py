"""Newton's method from many starts at once, to see where each leads.

Nothing here vouches for a minimum. The ends are starts for `minimize`, which does.
"""

import numpy as np
from scipy.linalg import lapack

from irls.arrays import Floats, Mask
from irls.optimize.surfaces import FewRows, Points, Surface

_MOST_STEPS = 60
_STRIDE = 8  # a step may change a row's η by this, plus that η's own size
_SAME_BASIN = 0.1  # a squared distance, in standard errors
_LIFTS = (0.5, 1, 2)  # the shares of the rows' negative curvature that are taken out, in turn


def scout(surface: Surface, starts: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Where each descent ends, and its loss there. One that nears the lowest ends with it."""
    rows, betas, steps = surface.rows, starts.copy(), np.zeros_like(starts)
    losses, decrements = np.full(len(starts), np.inf), np.zeros(len(starts))
    moving, joined = np.arange(len(starts)), []
    for _ in range(_MOST_STEPS):
        trials = betas[moving] + steps[moving]
        points = surface.at(trials)
        steps[moving] /= 3  # which stands where the trial has failed
        decrements[moving] /= 3
        better = np.flatnonzero(points.losses < losses[moving])
        moved = moving[better]
        betas[moved], losses[moved] = trials[better], points.losses[better]
        points, lowest = Points(*(values[better] for values in points)), losses.argmin()
        steps[moved], convex = _steps(rows, points)
        falls = -(points.gradients * steps[moved]).sum(axis=1)
        decrements[moved] = np.where(convex, falls, 100 * falls)  # a saddle is slow to leave
        gaps = (betas[moved] + steps[moved] - betas[lowest])[:, None]
        near = (gaps @ points.hessians * gaps).sum(axis=(1, 2)) < _SAME_BASIN
        if len(followers := moved[near & convex & (falls > tolerance) & (moved != lowest)]):
            decrements[followers] = 0
            joined.append((followers, lowest))
        if not len(moving := np.flatnonzero(decrements > tolerance)):
            break
        reach = np.abs(steps[moving] @ rows.design.T) / (_STRIDE + np.abs(rows.eta(betas[moving])))
        steps[moving] /= reach.max(axis=1, initial=1, keepdims=True)
    for followers, leader in reversed(joined):
        betas[followers], losses[followers] = betas[leader], losses[leader]
    return betas, losses


def _steps(rows: FewRows, points: Points) -> tuple[Floats, Mask]:
    """Newton's steps, and which Hessians did not have to be made positive definite first."""
    steps, convex = -points.gradients, np.ones(len(points.losses), bool)
    for k, hessian in enumerate(points.hessians):
        _, step, failed = lapack.dposv(hessian, steps[k])
        if failed:
            convex[k], lift = False, rows.gram(np.maximum(-points.curvatures[k], 0))
            for share in _LIFTS:
                _, step, failed = lapack.dposv(hessian + share * lift, steps[k])
                if not failed:
                    break
        if not failed:
            steps[k] = step
    return steps, convex
