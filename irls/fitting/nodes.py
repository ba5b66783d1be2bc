"""Tools for a likelihood that is a sum over nodes, as the conditional and marginal ones are."""

from collections.abc import Callable

import numpy as np

from irls.arrays import Array, Floats
from irls.matrix.runs import Runs

_MOST_STEPS = 200


def falling_roots(
    function: Callable[[Floats], tuple[Floats, Floats]], start: Floats, tolerance: float
) -> Floats:
    """For every group at once, the root of a falling function, which also gives its −slope.

    Newton's steps are kept within a radius that doubles, and within the bracket found so far. They
    end once each would gain under `tolerance`², on the scale of a log-likelihood.
    """
    root, radius = start.copy(), np.full(len(start), 3.0)
    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    last = high
    for _ in range(_MOST_STEPS):
        value, steepness = function(root)
        low, high = np.where(value > 0, root, low), np.where(value < 0, root, high)
        newton = np.nan_to_num(value / steepness) + np.where(np.isinf(value), value, 0)
        is_near = np.abs(value * newton) <= tolerance**2
        step = newton.clip(-radius, radius)
        if is_near.all():
            return np.asarray(root + step)
        radius[step != newton] *= 2
        is_slow = (np.abs(step) > 0.9 * last) | (root + step <= low) | (root + step >= high)
        step = np.where(is_slow & ~is_near & np.isfinite(high - low), (low + high) / 2 - root, step)
        root, last = root + step, np.abs(step)
    return root


def score_covariance(sums: Array, shares: Array, weights: Floats) -> Floats:
    """Σ over groups of w times the covariance, over the nodes, of the group's score.

    `sums` has the shape (nodes, groups, coefficients), and `shares` (nodes, groups). The Hessian is
    the mean information over the nodes less this (Louis, 1982).
    """
    deviations = sums - np.einsum("kg,kgp->gp", shares, sums).real
    weighted = deviations * (shares * weights)[:, :, None]
    flat = deviations.reshape(shares.size, -1)
    return np.asarray(np.dot(weighted.reshape(flat.shape).T, flat).real)


def group_weights(runs: Runs, weights: Floats | None) -> Floats:
    return np.ones(len(runs)) if weights is None else weights[runs.starts]
