"""The errors that weights get by default."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ x + g", "binomial"), ("count ~ x", "poisson"), ("count ~ x", "negative_binomial")],
)
def test_the_scale_of_sampling_weights_does_not_matter(data, formula, family):
    small, large = (irls.glm(formula, data, family, weights=data.pos * k) for k in (0.37, 1234.5))
    assert_allclose(small.bse, large.bse, rtol=1e-6)
    assert small.bse.equals(
        irls.glm(formula, data, family, weights=data.pos * 0.37, cov_type="HC0").bse
    )
    assert "robust (HC0)" in str(small.summary())


@pytest.mark.parametrize(("response", "family"), [("y", "binomial"), ("count", "poisson")])
def test_whole_weights_are_refused_with_advice_that_works(data, response, family):
    formula = f"{response} ~ x"
    with pytest.raises(irls.IrlsError, match=r"freq_weights='w'.*'HC0'.*'nonrobust'"):
        irls.glm(formula, data, family, weights="w")
    repeated = irls.glm(formula, data.loc[data.index.repeat(data.w)], family, cov_type="nonrobust")
    for options in ({"freq_weights": "w"}, {"weights": "w"}):
        fit = irls.glm(formula, data, family, cov_type="nonrobust", **options)
        assert_allclose(fit.bse, repeated.bse, rtol=1e-8)


def test_weights_of_zero_and_one_only_choose_rows(data):
    fit = irls.logit("y ~ x", data, weights=(data.z > 0) * 1)
    assert_allclose(fit.bse, irls.logit("y ~ x", data[data.z > 0]).bse, rtol=1e-9)


@pytest.fixture
def grouped(data):
    rng = np.random.default_rng(1)
    n = rng.integers(20, 2000, len(data))
    return data.assign(n=n, k=rng.binomial(n, 1 / (1 + np.exp(-data.x))))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_totals_of_proportions_give_the_binomial_errors(grouped, dtype):
    shares = grouped.assign(share=(grouped.k / grouped.n).astype(dtype))
    fit = irls.logit("share ~ x", shares, weights="n")
    assert_allclose(fit.bse, irls.logit("k ~ x", grouped, trials="n").bse, rtol=1e-6)


def test_rounded_proportions_are_ambiguous(grouped):
    shares = grouped.assign(share=(grouped.k / grouped.n).round(2))
    with pytest.raises(irls.IrlsError, match="rounded shares"):
        irls.logit("share ~ x", shares, weights="n")
    fit = irls.logit("share ~ x", shares, weights="n", cov_type="nonrobust")
    assert_allclose(fit.bse, irls.logit("k ~ x", grouped, trials="n").bse, rtol=1e-2)


def test_a_rate_weighted_by_its_exposure_is_the_model_of_counts(data):
    data["k"] = np.random.default_rng(2).poisson(data.pos * np.exp(0.3 * data.x))
    rates = irls.glm("I(k / pos) ~ x + g", data, "poisson", weights="pos")
    counts = irls.glm("k ~ x + g + offset(log(pos))", data, "poisson")
    assert_allclose(rates.bse, counts.bse, rtol=1e-8)
    assert_allclose([rates.llf, rates.aic, rates.llr], [counts.llf, counts.aic, counts.llr])
    assert_allclose(rates.odds_ratios().iloc[:, 1:], counts.odds_ratios().iloc[:, 1:], rtol=1e-6)
    with pytest.raises(irls.IrlsError, match="offset"):
        irls.glm("I(k / pos) ~ x", data, "negative_binomial", weights="pos")


def test_sampling_weights_beside_trials(grouped):
    fit = irls.logit("k ~ x", grouped, trials="n", weights="pos")
    assert fit.bse.equals(
        irls.logit("k ~ x", grouped, trials="n", weights="pos", cov_type="HC0").bse
    )


def test_an_estimated_dispersion_takes_weights_for_precisions(data):
    fit = irls.glm("x ~ z", data, "gaussian", weights="w")
    assert fit.bse.equals(
        irls.glm("x ~ z", data, "gaussian", weights="w", cov_type="nonrobust").bse
    )


def test_firth_says_that_it_cannot_take_sampling_weights(data):
    with pytest.warns(irls.IrlsWarning, match="not valid for sampling weights"):
        fit = irls.logit("y ~ x", data, weights="pos", firth=True)
    assert fit.params.equals(
        irls.logit("y ~ x", data, weights="pos", firth=True, cov_type="nonrobust").params
    )


def test_no_figure_depends_on_the_unit_of_sampling_weights(data, tmp_path):
    small, large = (
        irls.glm("count ~ x + g", data, "negative_binomial", weights=data.pos * k) for k in (1, 999)
    )
    assert_allclose(small.dfbetas(), large.dfbetas(), rtol=1e-5)
    assert_allclose(small.influence(), large.influence(), rtol=1e-5)
    large.save(tmp_path / "m.json")
    for fit in (small, irls.load(tmp_path / "m.json")):
        assert np.isnan([fit.aic, fit.bic, fit.theta_se]).all() and "AIC" not in str(fit.summary())


def test_weights_on_a_quasibinomial_0_1_response_are_sampling_weights(data):
    fit = irls.glm("y ~ x", data, "quasibinomial", weights="w")
    assert_allclose(fit.bse, irls.logit("y ~ x", data, weights="w", cov_type="HC0").bse)
    with pytest.warns(irls.IrlsWarning, match="freq_weights="):
        irls.logit("y ~ x", data, weights="w", firth=True)
