"""What follows from a two-part fit, by identities and by differences."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import irls
from tests.distributions.two_part.samples import DATA, both_models
from tests.support import prose, refuses, reloaded, warns

POSITIVE = DATA[DATA["amount"] > 0]


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cluster": "g", "cov_type": "HC0"}])
def test_a_gamma_hurdle_is_a_logit_and_a_glm(options):
    fit = irls.hurdle("amount ~ x + f", DATA, "gamma", zeros="z", **options)
    logit = irls.logit("I(amount > 0) ~ z", DATA, **options)
    gamma = irls.glm("amount ~ x + f", POSITIVE, "gamma", "log", **options)
    assert_allclose(fit.params, [*gamma.params, *logit.params], rtol=1e-6)
    assert_allclose(fit.bse, [*gamma.bse, *logit.bse], rtol=1e-6)
    assert_allclose(fit.predict(DATA), logit.predict(DATA) * gamma.predict(DATA), rtol=1e-6)


def test_a_gamma_hurdles_likelihood_takes_the_likeliest_shape():
    fit, small = (irls.hurdle(f"amount ~ {terms}", DATA, "gamma") for terms in ("x + z", "z"))
    means = np.exp(fit.predict(POSITIVE, "linear")["positive"])
    shape, _, scale = stats.gamma.fit(POSITIVE["amount"] / means, floc=0)
    amounts = stats.gamma.logpdf(POSITIVE["amount"], shape, scale=scale * means).sum()
    assert_allclose(fit.llf, amounts + irls.logit("I(amount > 0) ~ x + z", DATA).llf)
    assert_allclose(irls.lr_test(small, fit).statistic, fit.anova().loc["x", "statistic"])


@pytest.mark.parametrize("which", ["mean", "zero"])
@both_models
def test_the_error_of_a_margin_allows_for_theta(model, which):
    """By differences of the likelihood and of the margin, both written out here."""
    fit, y, x = model("y ~ x", DATA), DATA["y"], DATA["x"]

    def parts(p):
        theta, rate = np.exp(p[4]), np.exp(p[0] + p[1] * x)
        law, share = stats.nbinom(theta, theta / (theta + rate)), expit(p[2] + p[3] * x)
        return law, share / law.sf(0) if model is irls.hurdle else 1 - share

    def likelihood(p):
        law, share = parts(p)
        return np.log(np.where(y > 0, share * law.pmf(y), 1 - share * law.sf(0))).sum()

    def margin(p):
        law, share = parts(p)
        return np.mean(share * law.mean() if which == "mean" else 1 - share * law.sf(0))

    p, steps = np.append(fit.params, np.log(fit.theta)), 1e-3 * np.eye(5)
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    rises = [
        [sum(s * t * likelihood(p + s * a + t * b) for s, t in signs) for a in steps] for b in steps
    ]
    slopes = np.array([margin(p + h) - margin(p - h) for h in steps]) / 2e-3
    error = np.sqrt(slopes @ np.linalg.solve(np.array(rises) / -4e-6, slopes))
    found = fit.margins(which=which).iloc[0]
    assert_allclose([found["estimate"], found["std_error"]], [margin(p), error], rtol=1e-5)


@both_models
def test_each_part_says_what_it_models(model):
    fit = model("y ~ x", DATA, zeros="z")
    count, zeros = fit.params.index.unique("part")
    odds = "P(y > 0)" if model is irls.hurdle else "P(structural zero)"
    assert f"{zeros}: {odds}, in log odds ratios" in prose(fit.summary())
    assert odds in str(irls.table(fit, exponentiate=True))
    assert (fit.params[zeros, "z"] < 0) == (model is irls.hurdle)  # z makes zeros commoner
    ratios = fit.odds_ratios()[["part", "term", "kind"]].to_numpy().tolist()
    assert ratios == [[count, "x", "rate ratio"], [zeros, "z", "odds ratio"]]


def test_a_variable_of_one_part_has_ratios_in_that_part():
    fit = irls.hurdle("y ~ x + f", DATA, zeros="z + f")
    found = fit.odds_ratios(variables="z", at={"z": [0, 2], "x": 1})
    assert found["part"].tolist() == ["any"]
    assert_allclose(found["ratio"], np.exp(2 * fit.params["any", "z"]))


@both_models
def test_the_default_zero_part_leaves_out_the_offset(model):
    formula = "y ~ x + offset(log(w))"
    assert_allclose(model(formula, DATA).params, model(formula, DATA, zeros="x").params)


@both_models
def test_a_row_that_lacks_a_variable_of_either_part_is_dropped_from_both(model):
    holes = DATA.assign(z=DATA["z"].mask(DATA.index < 9))
    assert_allclose(*(model("y ~ x", d, zeros="z").params for d in (holes, holes.dropna())))


@both_models
def test_a_survey_on_dask_is_saved_whole(model, path):
    rows = DATA.assign(s=DATA["g"] % 5)
    design = {"zeros": "z", "weights": "w", "cluster": "g", "strata": "s"}
    fit, lazy = (model("y ~ x + f", d, **design) for d in (rows, dd.from_pandas(rows, 3)))
    assert_allclose(reloaded(lazy, path).conf_int(), fit.conf_int(), rtol=1e-6)


@both_models
def test_overdispersed_positive_counts_are_sent_to_the_negative_binomial(model):
    with warns("overdispersed.* 'negative_binomial'"):
        poisson = model("y ~ x + f", DATA, "poisson", zeros="z")
    assert model("y ~ x + f", DATA, zeros="z").aic < poisson.aic - 100


@both_models
@pytest.mark.parametrize("zeros", ["y ~ x", "", 1])
def test_zeros_must_be_a_right_side(model, zeros):
    with refuses("must be the right side of a formula"):
        model("y ~ x", DATA, zeros=zeros)


@pytest.mark.parametrize(
    "errors", [{"cov_type": "HC0"}, {"cluster": "g", "weights": DATA["w"] / 99}]
)
@both_models
def test_robust_errors_do_not_hide_the_bias_from_overdispersion(model, errors):
    with warns("overdispersed.* biased"):
        model("y ~ x + f", DATA, "poisson", zeros="z", **errors)
    thousands = errors | {"weights": DATA["w"] * 1000}
    assert model("I(plain * (z < 0)) ~ x + f", DATA, "poisson", zeros="1", **thousands).converged


def test_a_frame_of_ratios_names_each_parts_quantity():
    table = irls.table(irls.hurdle("y ~ x", DATA).odds_ratios())
    assert "truncated at 0 or P(y > 0)" in prose(table) and "E(y)" not in prose(table)


@both_models
def test_fits_that_are_not_nested_in_each_part_are_refused(model):
    with refuses("not nested"):
        irls.lr_test(model("y ~ x", DATA, zeros="w"), model("y ~ x + w", DATA, zeros="x + z"))


@pytest.mark.parametrize("formula", ["y ~ x | 1", "y ~ x | z", "y ~ x | log(w) + z"])
def test_pscls_bar_is_sent_to_zeros(formula):
    with refuses("takes no bar.* zeros="):
        irls.hurdle(formula, DATA)
