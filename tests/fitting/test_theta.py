"""The negative binomial's θ, where it is hard to find or infinite."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.support import warned


def test_counts_without_overdispersion_reduce_to_poisson(data):
    fit = warned("reduces to Poisson", "w ~ x", data, "negative_binomial")
    assert fit.theta == np.inf
    assert_allclose(fit.params, irls.glm("w ~ x", data, "poisson").params)


def test_large_counts_do_not_hide_overdispersion():
    y = np.array([0, 0, 1, 9, 0, 14, 2, 0, 25, 3] * 4 + [5000, 5030, 4980])
    fit = irls.glm("y ~ g", {"y": y, "g": list("a" * 20 + "b" * 20 + "ccc")}, "negative_binomial")
    mean, thetas = (
        np.repeat([y[:40].mean(), y[40:].mean()], [40, 3]),
        np.logspace(-2, 6, 4001)[:, None],
    )
    profile = stats.nbinom.logpmf(y, thetas, thetas / (thetas + mean)).sum(axis=1)
    assert profile.max() <= fit.llf < profile.max() + 1e-3


def test_theta_far_from_its_moment_estimate():
    y, x = np.array([23, 6, 27, 0]), np.array([-3, -1, 3, 0])
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "negative_binomial")

    def loss(point):
        mean, theta = np.exp(point[0] + point[1] * x), np.exp(point[2])
        return -scipy.stats.nbinom.logpmf(y, theta, theta / (theta + mean)).sum()

    best = scipy.optimize.minimize(loss, [2, 0, 0], method="Nelder-Mead", tol=1e-10)
    assert_allclose([*fit.params, np.log(fit.theta)], best.x, atol=1e-6)
    assert fit.llf == pytest.approx(-best.fun, rel=1e-12)


def test_too_few_steps_for_theta():
    counts = {"y": [4, 0, 0, 0, 122], "x": [10, 0, 5, 1, 5]}
    with pytest.raises(irls.ConvergenceError, match=r"at θ = 1\. Raise max_iter"):
        irls.glm("y ~ x", counts, "negative_binomial", max_iter=4)
