"""A fit that absorbs factors equals the fit with their dummies."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from tests.fitting.absorbed.panels import (
    assert_same_estimates,
    assert_same_slopes,
    both_fits,
    chain,
    panel,
    quietly,
)
from tests.support import assert_same_fit, reloaded, seeds

pytestmark = quietly

MODELS = [
    ("y", "binomial", None, {}),
    ("y", "binomial", "probit", {"information": "observed"}),
    ("y", "binomial", "cloglog", {"freq_weights": "copies"}),
    ("wins", "binomial", None, {"trials": "tries"}),
    ("count", "poisson", None, {"offset": "w", "cov_type": "HC1"}),
    ("count", "poisson", None, {"freq_weights": "copies"}),
    ("count", "quasipoisson", None, {}),
    ("count", "negative_binomial", None, {"theta": 3.0, "information": "expected"}),
    ("amount", "gaussian", None, {}),
    ("amount", "gaussian", None, {"weights": "w"}),
    ("amount", "gamma", "log", {"information": "expected"}),
    ("amount", "inverse_gaussian", "log", {"cov_type": "HC0"}),
]
FACTORS = ["firm", "firm + year", "year + firm + shift", "region + firm", "firm + region:year"]


@pytest.mark.parametrize(("response", "family", "link", "options"), MODELS)
@settings(max_examples=2, phases=[Phase.generate])
@given(seeds, st.sampled_from([*FACTORS, "region^year + shift"]))
def test_all_results_equal_those_with_dummies(response, family, link, options, seed, factors):
    data = panel(seed)
    fit, dummies = both_fits(f"{response} ~ x + g | {factors}", data, family, link, **options)
    assert_same_slopes(fit, dummies)
    assert_allclose(fit.predict(), dummies.predict()[fit.predict().index], rtol=1e-6)
    assert_allclose(fit.predict(data), dummies.predict(), rtol=1e-6)
    assert_allclose(fit.deviance, dummies.deviance, rtol=1e-7)
    assert_same_estimates(fit.marginal_effects(), dummies.marginal_effects(variables=["x", "g"]))
    tests = fit.anova().select_dtypes("number")
    assert_allclose(tests, dummies.anova().loc[tests.index, tests.columns], rtol=1e-5)


@pytest.mark.parametrize(
    ("response", "family", "link", "options"), [MODELS[j] for j in (0, 5, 7, 10)]
)
def test_profile_intervals(response, family, link, options):
    fit, dummies = both_fits(f"{response} ~ x | region + shift", panel(), family, link, **options)
    expected = dummies.conf_int(method="profile").loc[["x"]]
    assert_allclose(fit.conf_int(method="profile"), expected, rtol=1e-6)


def test_averages_include_the_rows_of_levels_with_one_outcome():
    data = panel()
    data.loc[data.firm < 2, "y"] = data.firm.clip(upper=1)
    for factors in FACTORS[:2]:
        fit, dummies = both_fits(f"y ~ x + g | {factors}", data, "binomial")
        assert fit.nobs == (data.firm >= 2).sum()
        for found in (fit.marginal_effects(), fit.marginal_effects(data=data)):
            assert_same_estimates(found, dummies.marginal_effects(variables=["x", "g"]))


@pytest.mark.parametrize(("response", "family"), [("amount", "gaussian"), ("count", "poisson")])
@pytest.mark.parametrize("links", [60, 3000])
def test_a_chain_equals_a_direct_solve(response, family, links):
    data = chain(links)
    fit = irls.glm(f"{response} ~ x | worker + firm", data, family)
    unit = scipy.sparse.eye_array(links + 1, format="csr")
    blocks = [data[["x"]].to_numpy(), unit[data.worker][:, :-1], unit[data.firm][:, 1:]]
    design, mean = scipy.sparse.hstack(blocks, format="csr"), fit.predict(data).to_numpy()
    weights = scipy.sparse.diags_array(mean if family == "poisson" else np.ones(len(data)))
    solve = scipy.sparse.linalg.factorized((design.T @ weights @ design).tocsc())
    assert np.abs(solve(design.T @ (data[response].to_numpy() - mean))).max() < 1e-6
    variance = fit.scale * solve(np.eye(1, design.shape[1])[0])[0]
    assert_allclose(fit.bse**2, variance, rtol=1e-7)
    assert fit.df_resid == len(data) - design.shape[1]


def test_disconnected_sets():
    data = panel().assign(year=lambda d: d.year + 10 * d.region)
    fit, dummies = both_fits("count ~ x | firm + year", data, "poisson")
    assert_same_slopes(fit, dummies)
    assert fit.df_resid == dummies.df_resid == len(data) - 1 - (12 + 15 - 3)


def test_a_chain_of_singletons_is_removed_and_predicted():
    tail = pd.DataFrame({"firm": [0, 20, 20, 21, 21], "year": [1, 1, 2, 2, 3], "x": 0.3})
    data = pd.concat([panel(), tail.assign(count=[2, 5, 1, 7, 3])], ignore_index=True)
    fit, dummies = both_fits("count ~ x | firm + year", data, "poisson")
    assert_same_slopes(fit, dummies)
    assert fit.nobs == len(data) - 5
    assert_allclose(fit.predict(data), dummies.predict(), rtol=1e-7)
    assert_same_estimates(fit.marginal_effects(), dummies.marginal_effects(variables="x"))


def test_a_repeated_row_is_no_singleton():
    data = panel().assign(firm=lambda d: d.firm.mask(d.index < 8, 20 + d.index))
    formula = "amount ~ x | firm + year"
    fit = irls.glm(formula, data, "gaussian", freq_weights="copies")
    repeated = irls.glm(formula, data.loc[data.index.repeat(data.copies)], "gaussian")
    assert_same_fit(fit, repeated)
    assert fit.nobs == repeated.nobs


def test_huge_counts():
    data = panel().assign(count=lambda d: d["count"] * 10.0 ** (d.firm + 1))
    assert_same_slopes(*both_fits("count ~ x + g | firm + year", data, "poisson", cov_type="HC0"))


IDENTIFIERS = {
    "text": lambda firm: "firm " + firm.astype(str),
    "date": lambda firm: pd.Timestamp("2020-01-01") + pd.to_timedelta(firm, unit="D"),
    "categorical": lambda firm: pd.Categorical(firm, range(20, -1, -1)),
    "float": lambda firm: firm / 10,
    "long": lambda firm: firm + 2**60,
    "nullable": lambda firm: firm.astype("Int64"),
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
@pytest.mark.parametrize("factors", ["firm + year", "firm:shift"])
def test_identifiers_of_any_type(kind, factors, path):
    data, formula = panel(), f"count ~ x | {factors}"
    other = data.assign(firm=IDENTIFIERS[kind](data.firm))
    fit, expected = irls.glm(formula, other, "poisson"), irls.glm(formula, data, "poisson")
    assert_same_fit(fit, expected)
    assert_allclose(reloaded(fit, path).predict(other[::-7]), expected.predict(data[::-7]))


def test_polars_and_missing_levels():
    data = panel().assign(firm=lambda d: d.firm.astype(str).mask(d.index < 9))
    frame, formula = pl.from_pandas(data), "count ~ x | firm + year"
    fit, expected = irls.glm(formula, frame, "poisson"), irls.glm(formula, data[9:], "poisson")
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(frame), expected.predict(data), rtol=1e-9)


def test_effects_alone():
    data = panel()
    fit = irls.glm("amount ~ 1 | firm", data, "gaussian")
    assert_allclose(fit.fixed_effects()["firm"], data.groupby("firm").amount.mean())
    assert fit.params.empty and "12 levels" in str(fit.summary())


@pytest.mark.parametrize(
    "term", ["treated", "year", "I(year / 3 + firm / 7)", "I(1e9 + firm * 0.1)"]
)
@pytest.mark.parametrize(("response", "family"), [("amount", "gaussian"), ("y", "binomial")])
def test_a_regressor_that_the_effects_absorb_is_aliased(term, response, family):
    fit = irls.glm(f"{response} ~ {term} + x | firm + year + shift", panel(), family)
    without = irls.glm(f"{response} ~ x | firm + year + shift", panel(), family)
    assert fit.aliased == [term] and fit.df_resid == without.df_resid
    assert_allclose(
        fit.tidy().iloc[1, 1:3].astype(float), without.tidy().iloc[0, 1:3].astype(float)
    )
    assert_allclose(fit.predict(panel()), without.predict(panel()))


def test_a_regressor_that_a_long_chain_absorbs_is_aliased():
    data = chain(1000).assign(age=lambda d: np.sqrt(d.worker) + np.cos(d.firm))
    assert irls.glm("count ~ age + x | worker + firm", data, "poisson").aliased == ["age"]


@pytest.mark.parametrize(
    ("terms", "centred", "unit"),
    [
        ("year + I(year**2) + I(year**3.0)", "t + I(t**2) + I(t**3)", 1),
        ("I(1.7e9 + 60 * x)", "x", 60),
    ],
)
def test_nearly_collinear_regressors_keep_their_digits(terms, centred, unit):
    data = panel().assign(t=lambda d: d.year - 2010)
    fit, expected = (
        irls.glm(f"count ~ {t} | firm + shift", data, "poisson") for t in (terms, centred)
    )
    assert not fit.aliased
    assert_allclose(fit.params.iloc[-1] * unit, expected.params.iloc[-1], rtol=1e-6)
    assert_allclose(fit.bse.iloc[-1] * unit, expected.bse.iloc[-1], rtol=1e-6)


@pytest.mark.parametrize(
    ("dose", "options"),
    [
        ("(firm == 3) & (year > 2010)", {"cluster": "firm"}),
        ("index == 5", {"cov_type": "HC1"}),
        ("index == 5", {"cluster": "firm"}),
    ],
)
@pytest.mark.parametrize("factors", ["firm", "firm + year"])
def test_one_treated_unit_has_the_sandwich_errors_of_dummies(dose, options, factors):
    data = panel().assign(dose=lambda d: 1 * d.eval(dose))
    fit, dummies = both_fits(f"amount ~ dose + x | {factors}", data, **options)
    assert np.isnan(fit.bse["dose"]) and np.isnan(dummies.bse["dose"])
    assert fit.bse["x"] > 0
