"""The model-based covariance, dispersions and degrees of freedom."""

import pytest
import scipy
from numpy.testing import assert_allclose

import irls
from tests.reference import cases
from tests.reference.compare import against_r, assert_table, coefficients, fit
from tests.support import refuses


def test_the_fewest_clusters_set_the_degrees_of_freedom(data):
    fit = irls.logit("y ~ x + z", data, cluster=["cl", data.index % 12], cov_type="HC1")
    assert_allclose(fit.pvalues, 2 * scipy.stats.t.sf(fit.tvalues.abs(), 11))
    effects = fit.marginal_effects()
    assert_allclose(effects["p_value"], 2 * scipy.stats.t.sf(effects["statistic"].abs(), 11))
    assert fit.llr_pvalue == pytest.approx(scipy.stats.f.sf(fit.llr / 2, 2, 11))


def test_a_perfect_fit_prints():
    fit = irls.glm("y ~ x", {"x": [0, 1, 2, 3], "y": [0, 2, 4, 6]}, "gaussian")
    assert fit.llr_pvalue < 1e-20 and fit.anova()["p_value"].item() < 1e-20
    assert "Dispersion" in str(fit.summary())


@against_r("coefficients", cases.OBSERVED)
def test_observed_information(case, r):
    assert_table(coefficients(fit(case.model)), r)


@pytest.mark.parametrize(("family", "cov_type"), [("gaussian", "nonrobust"), ("poisson", "HC0")])
def test_no_rows_left_for_the_errors(family, cov_type):
    with refuses("2 rows and 2 coefficients, nothing is left.*fewer terms or more rows"):
        irls.glm("y ~ x", {"y": [1, 3], "x": [0, 1]}, family, cov_type=cov_type)
