"""Intervals, tests, penalised fits and effects against R's car, logistf and marginaleffects."""

from dataclasses import replace

import irls
from tests.reference.compare import (
    against_r,
    assert_attributes,
    assert_close,
    assert_table,
    coefficients,
    fit,
    rows,
)
from tests.reference.datasets import load


@against_r("profile")
def test_profile_intervals(case, r):
    assert_table(fit(case.model).conf_int(method="profile", **case.args), r)


@against_r("anova")
def test_anova(case, r):
    assert_table(fit(case.model).anova(), r)


@against_r("anova_by_variable")
def test_anova_by_variable(case, r):
    assert_table(fit(case.model).anova(by="variable"), r)


@against_r("wald_test")
def test_wald_test(case, r):
    assert_attributes(fit(case.model).wald_test(case.args["hypothesis"]), r)


@against_r("lr_test")
def test_lr_test(case, r):
    smaller = replace(case.model, formula=case.args["smaller"])
    assert_attributes(irls.lr_test(fit(smaller), fit(case.model)), r)


@against_r("firth")
def test_firth(case, r):
    result = fit(case.model)
    assert_table(coefficients(result), r["coefficients"])
    if "trials" not in case.model.options:  # logistf has no binomial coefficient
        assert_close(result.llf, r["llf"], "llf")


@against_r("ridge")
def test_ridge(case, r):
    assert_table(fit(case.model).params.to_frame("estimate"), r)


@against_r("marginal_effects")
def test_marginal_effects(case, r):
    effects = fit(case.model).marginal_effects(**case.args)
    at, by = case.args.get("at"), case.args.get("by")
    labels = ["variable", "contrast", *(at if isinstance(at, dict) else []), *([by] if by else [])]
    effects.index = [
        "|".join(value if isinstance(value, str) else f"{value:g}" for value in row)
        for row in effects[labels].itertuples(index=False)
    ]
    assert_table(effects, r, rtol=1e-4)  # R differentiates numerically, twice


@against_r("predict_interval")
def test_predict_interval(case, r):
    new = load(case.args.get("data", case.model.data)).loc[rows(r)]
    assert_table(fit(case.model).predict_interval(new), r)
