"""A count's log-likelihood as a deviance plus Stirling's remainders, so that nothing cancels.

This is Loader's saddle-point form (2000, "Fast and accurate computation of binomial
probabilities").
"""

from collections.abc import Callable

import numpy as np
import scipy

from irls.arrays import Floats

_LARGE = 1e3  # above this, the asymptotic series below are exact to rounding error


def divergence(count: Floats | float, log_mean: Floats) -> Floats:
    """y·log(y/μ) − y + μ, which is half the Poisson deviance."""
    gap = log_mean - np.log(count + (count == 0))
    return np.where(count == 0, np.exp(log_mean), count * (np.expm1(gap) - gap))


def factorial_rest(n: Floats) -> Floats:
    """log n! − (n·log n − n)."""
    rest = scipy.special.gammaln(n + 1) - n * (np.log(n + (n == 0)) - 1)
    if (large := n > _LARGE).any():
        n = n[large]
        rest[large] = np.log(2 * np.pi * n) / 2 + 1 / (12 * n) - 1 / (360 * n**3)
    return np.asarray(rest)


def digamma_rest(n: Floats) -> Floats:
    """ψ(n) − log n."""
    rest = scipy.special.digamma(n) - np.log(n)
    if (large := n > _LARGE).any():
        n = n[large]
        rest[large] = -1 / (2 * n) - 1 / (12 * n**2) + 1 / (120 * n**4)
    return np.asarray(rest)


def trigamma_rest(n: Floats) -> Floats:
    """ψ′(n) − 1/n."""
    n, position = np.unique(n, return_inverse=True)  # trigamma is slow
    series = 1 / (2 * n**2) + 1 / (6 * n**3) - 1 / (30 * n**5)
    return np.where(n > _LARGE, series, scipy.special.zeta(2, n) - 1 / n)[position]


def by_count(function: Callable[[Floats], Floats], counts: Floats) -> Floats:
    """A slow function of each count, looked up in a table if they are small whole numbers."""
    if (
        counts.max(initial=0) < counts.size / 4
        and ((whole := counts.astype(np.intp)) == counts).all()
    ):
        return function(np.arange(whole.max() + 1.0)).take(whole, axis=-1)
    return function(counts)
