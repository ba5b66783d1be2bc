"""The gamma likelihood of perfect and nearly perfect fits."""

import math

import mpmath
import numpy as np
import pytest

import irls


def test_a_perfect_gamma_fit_has_an_infinite_likelihood():
    rows = {"y": [1, 1, 1], "x": [1, 2, 3], "shift": [0, 0, 0]}
    fit = irls.glm("y ~ 0 + x", rows, "gamma", "log", offset="shift")
    assert (fit.deviance, fit.llf) == (0, math.inf)


@pytest.mark.parametrize("noise", [1e-2, 1e-8])
def test_the_likelihood_of_a_nearly_perfect_gamma_fit(noise):
    x = np.linspace(1, 2, 20)
    y = (1 + noise * np.random.default_rng(0).normal(size=20)) / x
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "gamma")
    with mpmath.workdps(60):
        ratios = [mpmath.mpf(a) / b for a, b in zip(y, fit.fittedvalues, strict=True)]
        shape = 10 / sum(r - 1 - mpmath.log(r) for r in ratios)
        exact = sum(shape * (mpmath.log(shape * r) - r) - mpmath.loggamma(shape) for r in ratios)
    assert fit.llf == pytest.approx(float(exact) - np.log(y).sum(), rel=1e-7)
