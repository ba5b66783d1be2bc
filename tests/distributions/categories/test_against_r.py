"""Both models against VGAM, ordinal and sandwich, on real tables."""

import json
import re
from functools import cache

import pytest
from numpy.testing import assert_allclose

import irls
from tests.reference.categories.cases import CASES, NEW_ROWS, RIDGE
from tests.reference.categories.generate import HERE

VALUES = json.loads((HERE / "values.json").read_text())
ERRORS = {
    "nonrobust": {"cov_type": "nonrobust"},
    "HC0": {"cov_type": "HC0"},
    "HC1": {"cov_type": "HC1"},
    "one_way": {"cluster": "one", "cov_type": "HC1"},
    "two_way": {"cluster": ["one", "two"], "cov_type": "HC1"},
}
pytestmark = pytest.mark.filterwarnings("ignore:.*clusters:irls.IrlsWarning")
every_case = pytest.mark.parametrize("name", CASES)


@cache
def fitted(name, errors="nonrobust"):
    return CASES[name].fit(**ERRORS[errors])


def places(name):
    """Where irls has each of R's coefficients. patsy orders the terms in another way."""
    fit = fitted(name)
    ours = [
        f"{key[1]}:{fit.outcomes.index(key[0])}" if isinstance(key, tuple) else key
        for key in fit.params.index
    ]
    ours = [re.sub(r"\[T\.|\]", "", key).replace("Intercept", "(Intercept)") for key in ours]
    return [ours.index(key) for key in VALUES[name]["names"]]


def assert_agrees(found, expected):
    assert_allclose(found, expected, rtol=1e-6, atol=1e-10)


@every_case
def test_coefficients_and_likelihoods(name):
    fit, r = fitted(name), VALUES[name]
    assert_agrees(fit.params.iloc[places(name)], r["params"])
    assert_allclose([fit.llf, fit.llnull, fit.aic], [r["llf"], r["llnull"], r["aic"]], rtol=1e-9)


@every_case
def test_errors(name):
    for errors, expected in VALUES[name]["errors"].items():
        assert_agrees(fitted(name, errors).bse.iloc[places(name)], expected)


@every_case
def test_anova(name):
    expected = VALUES[name]["anova"]
    assert_agrees(fitted(name).anova().statistic[list(expected)], list(expected.values()))


@every_case
def test_profile_intervals(name):
    order = places(name)
    found = fitted(name).conf_int(method="profile").iloc[[order[1], order[-1]]]
    assert_agrees(found, VALUES[name]["profile"])


@every_case
def test_predictions_margins_and_effects(name):
    fit, case = fitted(name), CASES[name]
    frames = {
        "predictions": fit.predict_interval(case.table().iloc[NEW_ROWS]),
        "margins": fit.margins(case.factor),
        "contrasts": fit.marginal_effects(variables=case.factor),
        "slopes": fit.marginal_effects(variables=case.number),
    }
    for kind, frame in frames.items():
        for column, expected in VALUES[name][kind].items():
            assert_agrees(frame[column], expected)


@every_case
def test_ridge(name):
    assert_agrees(CASES[name].fit(ridge=RIDGE).params.iloc[places(name)], VALUES[name]["ridge"])


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.link])
def test_brant(name):
    terms, expected = ["Overall", *VALUES[name]["anova"]], VALUES[name]["brant"]
    for errors in ("nonrobust", "HC0"):
        found = fitted(name, errors).proportional_odds_test().loc[terms]
        assert_agrees(found.statistic, expected[errors])
    clustered = fitted(name, "one_way").proportional_odds_test().loc[terms]
    assert_agrees(clustered.statistic * clustered.df, expected["clustered"])  # an F statistic


@pytest.mark.parametrize("kind", ["raw", "orthogonal"])
def test_poly_of_two_columns_is_polym(kind):
    table, term = (
        CASES["multinomial knowledge"].table(),
        f"poly(age, Europe, degree=3, raw={kind == 'raw'})",
    )
    fit = irls.multinomial(f"vote ~ {term}", table)
    assert_allclose(
        fit.design_matrix(table.iloc[NEW_ROWS]).iloc[:, 1:], VALUES["polym"][kind], 1e-8
    )
