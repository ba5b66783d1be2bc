"""Profile intervals against R, and where the profile is open or meets an edge."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import irls
from tests.fixtures.generate import extended
from tests.reference.compare import against_r, assert_table, fit
from tests.support import warns


@against_r("profile")
def test_profile_intervals(case, r):
    assert_table(fit(case.model).conf_int(method="profile", **case.args), r)


def critical_deviance(fit):
    return fit.deviance + fit.scale * scipy.stats.t.ppf(0.975, fit.df_resid) ** 2


def test_a_profile_that_levels_off_is_open():
    y = np.array([1, 2, 9, 0.1])
    fit = irls.glm("y ~ 1", {"y": y}, "gaussian", "log")
    margin = scipy.stats.t.ppf(0.975, 3) * scipy.stats.sem(y)
    assert margin > y.mean()
    assert_allclose(fit.conf_int(method="profile"), [[-np.inf, np.log(y.mean() + margin)]])


def test_a_profile_that_ends_at_the_edge_of_the_link():
    y = np.array([1, 2, 9, 0.1])
    fit = irls.glm("y ~ 1", {"y": y}, "inverse_gaussian")
    with warns("bound of Intercept is NaN.*may be open.*method='wald'"):
        low, high = fit.conf_int(method="profile").iloc[0]
    assert np.isnan(low) and (1 / y).sum() < critical_deviance(fit)  # the deviance at η = 0
    assert ((y * high**0.5 - 1) ** 2 / y).sum() == pytest.approx(critical_deviance(fit), rel=1e-7)


def test_a_profile_steps_back_from_probabilities_over_one():
    rows = {"y": [0, 1, 0, 1, 1, 0, 1, 1], "x": [0, 0, 0, 0, 1, 1, 1, 1]}
    bounds = irls.glm("y ~ x", rows, "binomial", "log").conf_int(method="profile")
    p = np.exp(bounds.loc["Intercept"])
    assert_allclose(-4 * np.log(4 * p * (1 - p)), scipy.stats.chi2.ppf(0.95, 1), rtol=1e-7)


def test_a_gamma_profile_far_from_the_estimate():
    y, x = np.array([3, 1, 2, 5, 23]), np.array([5, 0, 1, 4, 3])
    fit = irls.glm("y ~ x", {"y": y, "x": x}, "gamma")

    def excess(slope):
        part = slope * x - (slope * x).min()
        ratio = y * (part + scipy.optimize.brentq(lambda a: (y - 1 / (a + part)).sum(), 1e-9, 9))
        return 2 * (ratio - 1 - np.log(ratio)).sum() - critical_deviance(fit)

    expected = [scipy.optimize.brentq(excess, fit.params["x"], far) for far in (-5, 5)]
    assert_allclose(fit.conf_int(method="profile").loc["x"], expected, rtol=1e-7)


def test_a_coefficient_that_the_limit_leaves_free(data):
    data = extended(data)
    with warns("Separation"):
        fit = irls.logit("pure ~ g * x", data)
    assert_array_equal(fit.conf_int(method="profile").loc["g[T.c]:x"], [-np.inf, np.inf])
