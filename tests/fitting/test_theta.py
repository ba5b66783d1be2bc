"""The negative binomial's θ, where it is hard to find or infinite."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.support import refuses, warned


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


def short_panel(units, rows=2):
    rng, g = np.random.default_rng(0), np.arange(units * rows) // rows
    x, z = rng.normal(size=(2, len(g)))
    amount = np.exp(2.5 + 0.3 * x + rng.normal(0, 0.5, units)[g]) * rng.gamma(2, 0.5, len(g))
    columns = {"g": g, "t": np.arange(len(g)) % rows, "x": x, "z": z, "amount": amount}
    return pd.DataFrame(columns).assign(count=rng.poisson(amount))


def test_theta_solves_the_adjusted_score_of_the_fit_with_dummies():
    data = short_panel(30, 3)
    fit = irls.glm("count ~ x | g", data, "negative_binomial")
    options = {"theta": fit.theta, "information": "observed"}
    dummies = irls.glm("count ~ x + C(g)", data, "negative_binomial", **options)
    mean, d = dummies.predict().to_numpy(), pd.get_dummies(data.g).to_numpy(float)

    def adjusted(theta):
        weights = mean * theta / (mean + theta)
        llf = stats.nbinom.logpmf(data["count"], theta, theta / (theta + mean)).sum()
        return llf - np.linalg.slogdet(d.T * weights @ d)[1] / 2

    assert abs(adjusted(fit.theta * 1.0001) - adjusted(fit.theta / 1.0001)) < 1e-9
    assert_allclose(
        fit.tidy().iloc[0, 1:3].astype(float), dummies.tidy().iloc[-1, 1:3].astype(float)
    )


@pytest.mark.parametrize("effects", ["g", "g + t"])
def test_theta_and_the_dispersion_are_near_the_truth(effects):
    data = short_panel(3000)
    counts = irls.glm(f"count ~ x | {effects}", data, "negative_binomial")
    amounts = irls.glm(f"amount ~ x | {effects}", data, "gamma", "log")
    assert counts.theta == pytest.approx(2, abs=3 * counts.theta_se) and counts.theta_se < 0.1
    assert amounts.scale == pytest.approx(0.5, rel=0.06)
    # The sandwich with the observed information is right here whatever the distribution.
    for fit, family in ((counts, ("negative_binomial",)), (amounts, ("gamma", "log"))):
        robust = irls.glm(fit.formula, data, *family, cluster="g")
        assert fit.bse["x"] == pytest.approx(robust.bse["x"], rel=0.05)


def test_lr_test_holds_theta_as_anova_does():
    data = short_panel(100)
    small, large = (irls.glm(f"count ~ {t} | g", data, "negative_binomial") for t in ("x", "x + z"))
    assert irls.lr_test(small, large).statistic == pytest.approx(large.anova().statistic["z"], 1e-5)
    small.save(file := io.StringIO())
    with refuses("larger's θ.*wald_test"):
        irls.lr_test(irls.load(io.StringIO(file.getvalue())), large)
