"""Robust and clustered errors, against R's sandwich and the definition."""

import numpy as np
from numpy.testing import assert_allclose

import irls
from tests.reference import cases
from tests.reference.compare import against_r, assert_table, coefficients, fit
from tests.support import design_of


@against_r("coefficients", cases.ROBUST + cases.FAMILIES_ROBUST)
def test_robust_and_clustered_errors(case, r):
    assert_table(coefficients(fit(case.model)), r)


def test_hc3_with_observed_information_takes_leverage_from_the_expected(data):
    fit = irls.glm("pos ~ x", data, "gamma", "log", cov_type="HC3", information="observed")
    x, ratio = design_of(data, "x"), (data["pos"] / fit.fittedvalues).to_numpy()
    scores = x.T * (ratio - 1) / (1 - np.diag(x @ np.linalg.pinv(x)))
    bread = np.linalg.inv(x.T * ratio @ x)
    assert_allclose(fit.cov_params(), bread @ scores @ scores.T @ bread, rtol=1e-8)
