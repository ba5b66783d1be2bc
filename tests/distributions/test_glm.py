"""The other families against R, and a log link on a response that can be negative."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.reference import cases
from tests.reference.compare import against_r, assert_fit, fit
from tests.support import design_of, refuses


@against_r("fit", cases.FAMILIES)
def test_other_families(case, r):
    assert_fit(fit(case.model), case.model, r)


@pytest.fixture
def negative_mean(data):
    data["y"] = np.exp(data["x"]) - 2
    assert data["y"].mean() < 0
    return data


def test_a_log_link_on_a_response_with_a_negative_mean(negative_mean):
    x, y = design_of(negative_mean, "x"), negative_mean["y"]
    mean = np.exp(x @ irls.glm("y ~ x", negative_mean, "gaussian", "log").params)
    assert_allclose(x.T @ (mean * y), x.T @ mean**2, rtol=1e-9)
    assert ((y - mean) ** 2).sum() < (y**2).sum()


def test_the_null_deviance_of_a_response_with_a_negative_mean(negative_mean):
    fit = irls.glm("y ~ x", negative_mean, "gaussian", "log")
    assert fit.null_deviance == pytest.approx((negative_mean["y"] ** 2).sum(), rel=1e-12)


def test_a_log_link_on_a_negative_response_has_no_estimate(data):
    with refuses("no finite estimate for Intercept: .*zero or less.*another link"):
        irls.glm("y ~ 1", {"y": [-1, -2, -3, -1.5]}, "gaussian", "log")
    with refuses(r"no finite estimate for g\[T.c\]: "):
        irls.glm("I(pos - 3 * (g == 'c')) ~ g + x", data, "gaussian", "log")
