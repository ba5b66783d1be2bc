"""Margins, effects, ratios and tests against R's marginaleffects, emmeans and car."""

import json
from functools import cache
from importlib.resources import files

import pandas as pd
import pytest

import irls
from tests.reference.compare import assert_attributes, assert_close
from tests.reference.datasets import load
from tests.reference.estimates.cases import ESTIMATES, MODELS, WALD_TESTS

R = json.loads(files("tests.reference.estimates").joinpath("values.json").read_text())
# All but the estimate rest on the error.
TOLERANCES = {"estimate": 1e-6} | dict.fromkeys(
    ["std_error", "statistic", "p_value", "conf_low", "conf_high"], 1e-4
)
RATIOS = dict.fromkeys(["odds_ratio", "rate_ratio", "mean_ratio"], "estimate")


@cache
def fit(name):
    model = MODELS[name]
    return irls.glm(model.formula, load(model.data), **model.options)


def fit_of(case):
    return fit(case.split("/")[0])


@pytest.mark.parametrize("case", ESTIMATES)
def test_estimates_agree_with_r(case):
    actual = ESTIMATES[case](fit_of(case)).rename(columns=RATIOS)
    expected = pd.DataFrame(R[case])
    assert len(actual) == len(expected)
    for name, values in expected.items():
        if name in TOLERANCES:
            assert_close(actual[name], values, name, TOLERANCES[name])
        else:  # R writes a factor's levels as text, even when they are numbers.
            assert actual[name].tolist() == values.astype(actual[name].dtype).tolist()


@pytest.mark.parametrize("case", WALD_TESTS)
def test_wald_tests_of_whole_terms_agree_with_r(case):
    assert_attributes(fit_of(case).wald_test(WALD_TESTS[case]), R[case])


def test_every_value_from_r_is_compared():
    assert sorted(R) == sorted(["versions", *ESTIMATES, *WALD_TESTS])
