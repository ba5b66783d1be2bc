"""The default quadrature for an intercept and a slope, against sums over a fine grid."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, gammaln, log_expit, log_ndtr, logsumexp

import irls
from irls.fitting.mixed import quadrature

N_GROUPS, SIZE, FORMULA = 30, 6, "y ~ x + (x | g)"
MODELS = ["logit", "probit", "poisson", "negative_binomial", "ordinal"]


def simulate(model):
    rng, g = np.random.default_rng(3), np.arange(N_GROUPS).repeat(SIZE)
    x = rng.choice([-1.0, 0.0, 1.0, 2.0], len(g))
    a, b = np.array([[1.3, 0], [0.3, 0.9]]) @ rng.normal(size=(2, N_GROUPS))
    eta = 0.3 + 0.4 * x + a[g] + b[g] * x
    latent, mean = eta + rng.logistic(size=len(g)), np.exp(eta / 2)
    y = {
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.poisson(mean * rng.gamma(3, 1 / 3, len(g))),
        "ordinal": np.digitize(latent, [-0.5, 1.5]),
    }.get(model, latent > 0)
    return pd.DataFrame({"y": y.astype(int), "x": x, "g": g})


def log_density(model, y, eta, own):
    """`own` is the intercept and any log θ, or the thresholds."""
    if model == "ordinal":
        cuts = np.array([-np.inf, *own, np.inf])
        return np.log((expit(cuts[y + 1] - eta) - expit(cuts[y] - eta)).clip(min=1e-300))
    eta = eta + own[0]
    if model == "poisson":
        return y * eta - np.exp(eta) - gammaln(y + 1)
    if model == "negative_binomial":
        theta, odds = np.exp(own[1]), eta - own[1]
        constant = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1)
        return constant + y * odds + (y + theta) * log_expit(-odds)
    return (log_expit if model == "logit" else log_ndtr)((2 * y - 1) * eta)


def likelihood(model, data, step):
    """The trapezoid rule, whose error falls exponentially for a smooth integrand.

    Its argument is the slope, the effects' Cholesky factor, and the `own` of `log_density`.
    """
    u, v = np.mgrid[-7:7:step, -7:7:step].reshape(2, -1)
    u, v = u[u**2 + v**2 < 49], v[u**2 + v**2 < 49]
    prior = np.log(step**2 / (2 * np.pi)) - (u**2 + v**2) / 2
    counts = pd.crosstab(data.g, [data.x, data.y])
    x, y = (counts.columns.get_level_values(name).to_numpy()[:, None] for name in "xy")
    counts = counts.to_numpy(float)

    def llf(point):
        slope, a, b, c, *own = point
        eta = a * u + x * (slope + b * u + c * v)
        return logsumexp(counts @ log_density(model, y, eta, own) + prior, axis=1).sum()

    return llf


@cache
def fitted(model):
    """The fit, its point, the names of the point's coefficients by place, and the likelihood."""
    data = simulate(model)
    if model in ("logit", "probit", "ordinal"):
        fit = getattr(irls, model)(FORMULA, data)
    else:
        fit = irls.glm(FORMULA, data, model)
    own = fit.params.drop("x")
    factor = np.linalg.cholesky(fit.group_covariance["g"])[np.tril_indices(2)]
    theta = [np.log(fit.theta)] if model == "negative_binomial" else []
    point = np.array([fit.params["x"], *factor, *own, *theta])
    return fit, point, {0: "x"} | dict(enumerate(own.index, 4)), likelihood(model, data, 0.15)


@cache
def derivatives(model, h=1e-3):
    """The gradient, and the inverse of minus the Hessian."""
    _, point, _, llf = fitted(model)
    steps, middle = h * np.eye(len(point)), llf(point)
    up, down = (np.array([llf(point + sign * step) for step in steps]) for sign in (1, -1))
    hessian = np.diag(own := up + down - 2 * middle)
    for i, j in zip(*np.triu_indices(len(point), 1), strict=True):
        both = llf(point + steps[i] + steps[j]) + llf(point - steps[i] - steps[j]) - 2 * middle
        hessian[i, j] = hessian[j, i] = (both - own[i] - own[j]) / 2
    return (up - down) / (2 * h), np.linalg.inv(-hessian / h**2)


@pytest.mark.parametrize("model", MODELS)
def test_the_likelihood_is_the_integral(model):
    fit, point, _, llf = fitted(model)
    finer = likelihood(model, simulate(model), 0.07)(point)
    assert llf(point) == pytest.approx(finer, abs=1e-6)
    assert fit.quadrature > 1
    assert fit.llf == pytest.approx(finer, abs=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_the_estimate_is_the_maximum(model):
    gradient, covariance = derivatives(model)
    assert np.linalg.eigvalsh(covariance)[0] > 0
    assert_allclose(covariance @ gradient / np.sqrt(covariance.diagonal()), 0, atol=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_the_errors_are_those_of_the_hessian(model):
    fit, _, names, _ = fitted(model)
    errors = np.sqrt(derivatives(model)[1].diagonal())
    assert_allclose(fit.bse[list(names.values())], errors[list(names)], rtol=1e-3)
    if model == "negative_binomial":
        assert fit.theta_se == pytest.approx(fit.theta * errors[-1], rel=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_taking_a_few_groups_at_a_time_changes_nothing(model, monkeypatch):
    whole = fitted(model)[1]
    monkeypatch.setattr(quadrature, "_CHUNK_VALUES", 2000)
    assert_allclose(fitted.__wrapped__(model)[1], whole, rtol=1e-6)
