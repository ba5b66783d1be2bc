"""The check of Laplace's approximation, and the advice that comes with it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irls
from tests.support import reloaded, warns

pytestmark = pytest.mark.filterwarnings("ignore:The groups of", "ignore:The fit is singular")


def small_groups(n_groups=1000, size=4, of_z=0.0, of_item=0.5):
    """The slope of x is 1."""
    rng, g = np.random.default_rng(0), np.arange(n_groups * size) // size
    (x, z, w), item = rng.normal(size=(3, len(g))), rng.integers(20, size=len(g))
    a, b, c = rng.normal(size=(3, n_groups))[:, g]
    eta = 1.5 * a + (1 + b) * x + of_z * c * z + rng.normal(0, of_item, 20)[item] - 0.5
    y = rng.logistic(size=len(g)) < eta
    return pd.DataFrame({"y": y, "x": x, "z": z, "w": w, "g": g, "item": item})


def covers(fit, slope):
    low, high = fit.conf_int().loc["x"]
    return low < slope < high


def test_a_failure_in_pairs_is_reported_and_its_advice_finds_the_truth():
    rng, family = np.random.default_rng(0), np.arange(1200) // 2
    data = pd.DataFrame({"family": family, "town": family // 20, "x": rng.normal(size=1200)})
    effects = rng.normal(0, 1.5, 600)[family] + rng.normal(0, 0.5, 30)[data.town]
    data["y"] = rng.logistic(size=1200) < 0.7 * data.x - 3 + effects
    with warns("Laplace's approximation is poor.*Pass town as cluster="):
        fit = irls.logit("y ~ x + (1 | town/family)", data)
    assert fit.group_sd["town:family", "Intercept"] > 3 * 1.5
    assert covers(irls.logit("y ~ x + (1 | family)", data, cluster="town"), 0.7)
    assert covers(irls.logit("y ~ x", data, cluster=["town", "family"]), 0.7 / 1.2)


def test_a_failure_beside_a_crossed_grouping_is_measured_in_standard_errors():
    data = small_groups()
    with warns("Laplace's approximation is poor.*as cluster=.*as a factor"):
        fit = irls.logit("y ~ x + (x | g) + (1 | item)", data)
    exact, rough = (irls.logit("y ~ x + C(item) + (x | g)", data, quadrature=n) for n in (None, 1))
    bias = (exact.params["x"] - rough.params["x"]) / fit.bse["x"]
    assert fit._random.laplace_bias == pytest.approx(bias, rel=0.35)
    assert covers(exact, 1)


def test_the_same_groups_are_no_concern_if_they_are_few():
    fit = irls.logit("y ~ x + (x | g) + (1 | item)", small_groups(60, 6))
    assert 0 < fit._random.laplace_bias < 0.3


def test_one_grouping_with_four_effects_is_checked(path):
    with warns("Laplace's approximation is poor.*at most three, which then get quadrature.$"):
        fit = irls.logit("y ~ x + (x + z + w | g)", small_groups(of_z=1))
    assert "Laplace's approximation is poor" in str(reloaded(fit, path).summary())


def test_three_effects_get_the_maximum_of_the_integral():
    data = small_groups(60, 8, of_z=1, of_item=0)
    fit = irls.logit("y ~ x + (x + z | g)", data)
    u = np.mgrid[-6:6:0.4, -6:6:0.4, -6:6:0.4].reshape(3, -1)
    weights = np.exp(-(u**2).sum(axis=0) / 2) * (0.4 / np.sqrt(2 * np.pi)) ** 3
    z, signs = np.column_stack([np.ones(480), data.x, data.z]), 2 * data[["y"]].to_numpy() - 1

    def llf(point):
        factor = np.zeros((3, 3))
        factor[np.tril_indices(3)] = point[2:]
        eta = (z[:, :2] @ point[:2])[:, None] + z @ factor @ u
        return np.log(expit(signs * eta).reshape(60, 8, -1).prod(axis=1) @ weights).sum()

    factor = np.linalg.cholesky(fit.group_covariance["g"])
    point = np.append(fit.params, factor[np.tril_indices(3)])
    at_point = llf(point)
    assert fit.llf == pytest.approx(at_point, abs=0.01)
    assert max(abs(llf(point + step) - at_point) for step in 1e-5 * np.eye(8)) < 0.05 * 1e-5
