"""Huge counts and far rows, against sums in 60 digits and fits in log space."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import irls


@pytest.fixture
def huge():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=60), "z": rng.normal(size=60), "t": 1e13})
    data["k"] = rng.poisson(3e12 * np.exp(0.1 * data.x)).astype(float)
    return data


def exact_sum(function, *columns):
    with mpmath.workdps(60):
        return float(mpmath.fsum(function(*map(mpmath.mpf, row)) for row in np.array(columns).T))


def poisson_deviance(k, mean):
    return 2 * (k * mpmath.log(k / mean) - k + mean)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
@pytest.mark.parametrize(
    ("formula", "weights", "unit"),
    [
        ("k ~ x + z", None, 1),
        ("k ~ x + z + offset(log(t))", None, 1),
        ("I(k / t) ~ x + z", "t", 1e13),
    ],
)
def test_the_deviance_of_huge_counts(huge, family, formula, weights, unit):
    options = {"cov_type": "HC0"} if weights and family == "poisson" else {}
    fit = irls.glm(formula, huge, family, weights=weights, **options)
    exact = exact_sum(poisson_deviance, huge.k, unit * fit.fittedvalues)
    assert fit.deviance == pytest.approx(exact, rel=1e-7)
    assert (fit.resid_deviance**2).sum() == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize("options", [{}, {"link": "log"}, {"ridge": 1}, {"firth": True}])
def test_huge_trials(huge, options, tmp_path):
    huge["k"] = np.random.default_rng(2).binomial(10**13, 0.3, 60)
    fit = irls.glm("k ~ x", huge, "binomial", trials="t", **options)
    exact = exact_sum(
        lambda k, n, p: poisson_deviance(k, n * p) + poisson_deviance(n - k, n - n * p),
        *(huge.k, huge.t, fit.fittedvalues),
    )
    fit.save(tmp_path / "model.json")
    loaded = irls.load(tmp_path / "model.json")
    assert_allclose([fit.deviance, loaded.deviance, (fit.resid_deviance**2).sum()], exact, 1e-7)
    entropy = 60e13 * scipy.stats.bernoulli.entropy(0.3)
    gain = (fit.null_deviance - fit.deviance) / 2
    assert_allclose([fit.prsquared, loaded.prsquared], gain / entropy, atol=1e-15)
    if "ridge" not in options:
        assert fit.llr == pytest.approx(fit.tvalues["x"] ** 2, abs=1e-5)


def test_inference_on_huge_counts_is_that_of_the_normal_limit(huge):
    fit = irls.glm("k ~ x + z", huge, "poisson")
    exact = exact_sum(
        lambda k, mean: k * mpmath.log(mean) - mean - mpmath.loggamma(k + 1),
        huge.k,
        fit.fittedvalues,
    )
    assert fit.llf == pytest.approx(exact, abs=1e-5)
    assert fit.anova().statistic["z"] == pytest.approx(fit.tvalues["z"] ** 2, abs=1e-5)
    smaller = irls.glm("k ~ x", huge, "poisson")
    assert irls.lr_test(smaller, fit).statistic == pytest.approx(fit.tvalues["z"] ** 2, abs=1e-5)
    gaps = (fit.conf_int(method="profile") - fit.conf_int()).div(fit.bse, axis=0)
    assert_allclose(gaps, 0, atol=1e-5)


@pytest.mark.parametrize("theta", [5, 1e6, 1e12])
def test_a_negative_binomial_of_huge_counts(huge, theta):
    rng = np.random.default_rng(2)
    huge["k"] = rng.poisson(3e12 * rng.gamma(theta, 1 / theta, 60)).astype(float)
    fit = irls.glm("k ~ x", huge, "negative_binomial")

    def llf(size):
        def row(k, mean):
            choose = mpmath.loggamma(k + size) - mpmath.loggamma(size) - mpmath.loggamma(k + 1)
            return choose - k * mpmath.log1p(size / mean) - size * mpmath.log1p(mean / size)

        return exact_sum(row, huge.k, fit.fittedvalues)

    low, peak, high = (llf(mpmath.mpf(fit.theta * (1 + step))) for step in (-1e-3, 0, 1e-3))
    assert fit.llf == pytest.approx(peak, abs=1e-5)
    assert max(low, high) < peak
    error = 1e-3 * fit.theta / np.sqrt(2 * peak - low - high)
    assert fit.theta_se == pytest.approx(error, rel=1e-4)


def log_space_loss(family, eta, y, log_theta):
    if family == "poisson":
        return np.exp(eta) - y * eta
    if family == "gamma":
        return y * np.exp(-eta) + eta
    theta = np.exp(log_theta)
    rise = scipy.special.gammaln(y + theta) - scipy.special.gammaln(theta)
    return (y + theta) * np.logaddexp(eta, log_theta) - y * eta - theta * log_theta - rise


@pytest.mark.parametrize(
    ("family", "far"),
    [
        ("negative_binomial", 1200),
        ("negative_binomial", -1200),
        ("poisson", -1200),
        ("gamma", 1200),
    ],
)
@pytest.mark.filterwarnings("ignore:The counts are overdispersed")
def test_a_row_whose_mean_is_beyond_floating_point(family, far):
    rng = np.random.default_rng(3)
    x = rng.normal(size=12_000)
    y = np.exp(x) * rng.gamma(1, 1, len(x))
    y = y if family == "gamma" else rng.poisson(y)
    x[0], y[0] = far, 1
    fit = irls.glm("y ~ x", {"x": x, "y": y}, family, "log")
    best = scipy.optimize.minimize(
        lambda p: log_space_loss(family, p[0] + p[1] * x, y, p[2]).mean(), [0, 1, 0], tol=1e-9
    )
    assert abs(far * fit.params["x"]) > 750
    assert_allclose(fit.params, best.x[:2], atol=1e-5)
    assert np.isfinite([fit.deviance, fit.llf, *fit.bse, fit.resid_deviance[0]]).all()
