"""Variance inflation factors, against R's car."""

from numpy.testing import assert_allclose

import irls
from tests.reference.compare import against_r, assert_table, fit


@against_r("vif")
def test_vif(case, r):
    assert_table(fit(case.model).vif(), r)


def test_vif_ignores_robust_errors(data):
    found = irls.glm("y ~ x + count", data, "gaussian", cov_type="HC1").vif().iloc[:, 0]
    assert_allclose(found, 1 / (1 - data["x"].corr(data["count"]) ** 2), rtol=1e-10)
