"""Estimates, errors, fit statistics, residuals and predictions against R's glm and glm.nb."""

import irls
from tests.reference import cases
from tests.reference.compare import (
    against_r,
    assert_attributes,
    assert_fit,
    assert_predictions,
    assert_table,
    coefficients,
    fit,
)


@against_r("fit", cases.LOGIT)
def test_logit(case, r):
    assert_fit(fit(case.model), case.model, r, rtol=1e-7)


@against_r("fit", cases.LINKS)
def test_other_binomial_links(case, r):
    assert_fit(fit(case.model), case.model, r)


@against_r("fit", cases.FAMILIES)
def test_other_families(case, r):
    assert_fit(fit(case.model), case.model, r)


@against_r("coefficients", cases.OBSERVED)
def test_observed_information(case, r):
    assert_table(coefficients(fit(case.model)), r)


@against_r("coefficients", cases.ROBUST + cases.FAMILIES_ROBUST)
def test_robust_and_clustered_errors(case, r):
    assert_table(coefficients(fit(case.model)), r)


def saved_and_loaded(model, folder):
    fit(model).save(folder / "model.json")
    return irls.load(folder / "model.json")


@against_r("fit")
def test_loaded_model(case, r, tmp_path):
    loaded = saved_and_loaded(case.model, tmp_path)
    assert_table(coefficients(loaded), r["coefficients"])
    assert_attributes(loaded, r["scalars"])
    assert_predictions(loaded, case.model, r["rows"])


@against_r("coefficients", cases.FAMILIES_ROBUST)
def test_loaded_model_keeps_its_robust_errors(case, r, tmp_path):
    assert_table(coefficients(saved_and_loaded(case.model, tmp_path)), r)
