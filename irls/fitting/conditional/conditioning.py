"""The exact probability of which rows of a group are its events, given how many are.

Give the rows any common intercept, and let S be their number of events if they are independent.
The conditional likelihood is then P(y)/P(S = m), whatever the intercept. The discrete Fourier
transform of S's distribution is a product over the rows, so P(S = m) is a sum over nodes on a
circle in the complex plane (Hong, 2013). With the intercept at which S has the mean m, nothing
cancels or underflows, and however large the group, all but some 26 nodes are below rounding error.
"""

from typing import NamedTuple

import numpy as np

from irls.arrays import Array, Floats
from irls.families.binomial import logit_derivatives
from irls.fitting.nodes import falling_roots, score_covariance
from irls.matrix.runs import Runs

_NEGLIGIBLE = 40  # on the log scale
_FAR = 1e6  # the |η| given to a row whose outcome is certain


class Conditioned(NamedTuple):
    """Each group's `loss`, and each row's `score`, which is y less its conditional probability.

    The rest gives the Hessian: each node's `shares` of its group's likelihood, and each row's score
    at each node and mean `curvature`.
    """

    loss: Floats
    score: Floats
    shares: Array
    node_scores: Array
    curvature: Floats

    def hessian(self, runs: Runs, x: Floats, weights: Floats) -> Floats:
        """The sum of the groups' Hessians, with these `weights`, for x of shape (rows, columns)."""
        gram = np.dot(x.T * (self.curvature * runs.spread(weights)), x)
        if not np.iscomplexobj(self.shares):
            (means,) = runs.products(self.node_scores, x)
            return np.asarray(gram - np.dot(means.T * weights, means))
        real, imaginary = (
            runs.products(part, x) for part in (self.node_scores.real, self.node_scores.imag)
        )
        return np.asarray(gram + score_covariance(real + 1j * imaginary, self.shares, weights))


def conditioned(runs: Runs, eta: Floats, y: Floats, is_certain: Array | None) -> Conditioned:
    """Rows that `is_certain` marks are at their limit, where they have their outcome for sure."""
    events = runs.sums(y)
    if is_certain is None and (events == 1).all():
        return _one_event(runs, eta, y)
    eta = eta - runs.spread(_middle(runs, eta, y, is_certain))
    if is_certain is not None:
        eta = np.where(is_certain, _FAR * (2 * y - 1), eta)

    def excess(intercepts: Floats) -> tuple[Floats, Floats]:
        _, score, curvature = logit_derivatives(eta + runs.spread(intercepts), y)
        return runs.sums(score), runs.sums(curvature)

    eta += runs.spread(falling_roots(excess, np.zeros(len(runs)), 0.3))
    loss, score, variance = logit_derivatives(eta, y)
    counts, turns = _nodes(runs.sums(variance), np.maximum(events, runs.sizes - events))
    # An event's factor is divided by its node, so that the product is the transform of S − m.
    turned = runs.spread(turns)
    turned.imag *= 1 - 2 * y
    turned *= np.abs(score)
    factors = turned + (1 - np.abs(score))
    terms = runs.reduce(np.multiply, factors)
    terms[1:] *= 2  # each node stands for its conjugate too
    total = terms.real.sum(axis=0)
    shares = terms / total
    flipped = np.divide(turned, factors, out=turned)  # the chance of the other outcome
    weighted = np.multiply(runs.spread(shares), flipped, out=factors)
    signs = 2 * y - 1
    mean = weighted.real.sum(axis=0)
    curvature = mean - np.einsum("kn,kn->n", weighted, flipped).real
    return Conditioned(
        runs.sums(loss) + np.log(total / counts), signs * mean, shares, signs * flipped, curvature
    )


def _one_event(runs: Runs, eta: Floats, y: Floats) -> Conditioned:
    """With one event in each group, the probabilities are a softmax."""
    eta = eta - runs.spread(runs.reduce(np.maximum, eta))
    odds, events = np.exp(eta), np.flatnonzero(y)
    own, odds[events] = odds[events], 0
    others = runs.sums(odds)
    total = own + others
    odds /= runs.spread(total)
    score = -odds
    score[events], odds[events] = others / total, own / total
    return Conditioned(
        np.log(total) - eta[events], score, np.ones((1, len(runs))), odds[None], odds
    )


def _middle(runs: Runs, eta: Floats, y: Floats, is_certain: Array | None) -> Floats:
    """Halfway between the lowest event and the highest other row, or 0 if all are certain."""
    lowest, highest = np.where(y == 1, eta, np.inf), np.where(y == 0, eta, -np.inf)
    if is_certain is not None:
        lowest[is_certain], highest[is_certain] = np.inf, -np.inf
    middle = (runs.reduce(np.minimum, lowest) + runs.reduce(np.maximum, highest)) / 2
    return np.where(np.isfinite(middle), middle, 0)


def _nodes(variance: Floats, widest: Floats) -> tuple[Floats, Array]:
    """For each group an odd number N, and the first few Nth roots of unity, as (nodes, groups).

    Their sum also counts S = m ± N, which is impossible beyond the `widest` gap between S and m,
    and negligible beyond Bernstein's bound. The term at the angle t is at most
    exp(−variance·(1 − cos t)).
    """
    bound = _NEGLIGIBLE / 3 + np.sqrt(_NEGLIGIBLE**2 / 9 + 2 * _NEGLIGIBLE * variance) + 1
    half = np.ceil(np.minimum(widest, bound) / 2)
    angle = np.arccos(np.maximum(1 - _NEGLIGIBLE / variance, -1))
    most = int(np.nan_to_num(np.minimum(half, (2 * half + 1) * angle / (2 * np.pi) + 1)).max())
    counts = 2 * np.maximum(half, most) + 1
    distinct, places = np.unique(counts, return_inverse=True)
    return counts, np.exp(2j * np.pi * np.arange(most + 1)[:, None] / distinct).take(places, axis=1)
