"""Binomial fits under every link, against R's glm."""

import pytest

import irls
from tests.reference import cases
from tests.reference.compare import against_r, assert_fit, fit


@against_r("fit", cases.LOGIT)
def test_logit(case, r):
    assert_fit(fit(case.model), case.model, r, rtol=1e-7)


@against_r("fit", cases.LINKS)
def test_other_binomial_links(case, r):
    assert_fit(fit(case.model), case.model, r)


def test_a_log_link_on_the_boundary_points_to_poisson(data):
    for frame, formula in [(data, "y ~ x"), (data.assign(y=data.y | (data.g == "b")), "y ~ g")]:
        with pytest.raises(irls.IrlsError, match=r"boundary.*'poisson' on a 0/1"):
            irls.glm(formula, frame, "binomial", "log")
