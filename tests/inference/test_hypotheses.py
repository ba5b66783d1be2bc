"""anova and Wald tests against R's car, and the tests that are refused."""

import numpy as np
import pytest

import irls
from tests.reference.compare import against_r, assert_attributes, assert_table, fit


@against_r("anova")
def test_anova(case, r):
    assert_table(fit(case.model).anova(), r)


@against_r("anova_by_variable")
def test_anova_by_variable(case, r):
    assert_table(fit(case.model).anova(by="variable"), r)


@against_r("wald_test")
def test_wald_test(case, r):
    assert_attributes(fit(case.model).wald_test(case.args["hypothesis"]), r)


def test_invalid_tests_are_refused(data):
    def logit(right, rows=data, **options):
        return irls.logit(f"y ~ {right}", rows, **options)

    clustered, ridge = logit("x + z + g", cluster="h"), logit("x", ridge=1)
    holes = data.assign(z=data.z.shift())
    for call, pattern in [
        (lambda: clustered.conf_int(method="profile"), "likelihood"),
        (lambda: clustered.wald_test("x = 0, z = 0"), "beyond the rank"),
        (lambda: clustered.wald_test("xx = 0"), "Cannot read"),
        (lambda: clustered.wald_test(""), "Cannot read"),
        (lambda: clustered.wald_test("x = 1e999"), "Cannot read"),
        (ridge.anova, "ridge"),
        (lambda: irls.lr_test(logit("x"), clustered), "likelihood"),
        (lambda: irls.lr_test(logit("x", holes), logit("x + z", holes)), "different rows"),
        (lambda: irls.lr_test(logit("x", data[1:]), logit("x + z", data[:-1])), "different rows"),
        (lambda: irls.lr_test(logit("x + z"), logit("x")), "smaller first"),
        (lambda: irls.lr_test(logit("pos"), logit("x + z")), "not nested"),
        (lambda: irls.lr_test(logit("x", firth=True), logit("x + z", firth=True)), "anova"),
        (lambda: irls.probit("y ~ x", data).odds_ratios(), "marginal_effects"),
    ]:
        with pytest.raises(irls.IrlsError, match=pattern):
            call()
    assert ridge.pvalues.isna().all()
    assert np.isnan([clustered.llr_pvalue, ridge.llr_pvalue]).all()
