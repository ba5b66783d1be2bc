"""Two-part models with random effects, against their parts and direct integration."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import irls
from tests.distributions.two_part.samples import DATA, both_models
from tests.every_model import cases
from tests.studies import error_rates
from tests.support import prose, refuses, reloaded, warns

FORMULA = "grouped ~ x + (1 | g)"
NODES = np.linspace(-7, 7, 281)[:, None]
MASSES = stats.norm.pdf(NODES) / stats.norm.pdf(NODES).sum()


def count_at_nodes(fit):
    rate = np.exp(fit.params.iloc[0] + fit.params.iloc[1] * DATA["x"].to_numpy())
    return stats.nbinom(
        fit.theta, 1 / (1 + rate * np.exp(fit.group_sd.iloc[0] * NODES) / fit.theta)
    )


def integrated(log_densities):
    by_group = np.array([np.bincount(DATA["g"], each) for each in log_densities])
    return logsumexp(by_group, axis=0, b=MASSES).sum()


def test_a_hurdle_is_a_mixed_logit_and_a_mixed_count():
    fit, logit = irls.hurdle(FORMULA, DATA), irls.logit("I(grouped > 0) ~ x + (1 | g)", DATA)
    assert_allclose(fit.params["any"], logit.params, atol=1e-4)
    assert_allclose(fit.bse["any"], logit.bse, rtol=1e-3)
    law, y = count_at_nodes(fit), DATA["grouped"].to_numpy()
    assert_allclose(
        fit.llf, logit.llf + integrated((y > 0) * (law.logpmf(y) - law.logsf(0))), atol=1e-3
    )
    means = logit.predict(marginal=True) * (MASSES * law.mean() / law.sf(0)).sum(axis=0)
    assert_allclose(fit.predict(marginal=True), means, rtol=1e-4)
    assert_allclose(fit.predict(which="zero"), 1 - logit.predict(), atol=1e-4)


def test_a_zero_inflated_likelihood_is_the_integral():
    fit, y = irls.zero_inflated(FORMULA, DATA, zeros="1"), DATA["grouped"].to_numpy()
    law, share = count_at_nodes(fit), expit(fit.params["zero", "Intercept"])
    assert_allclose(
        fit.llf, integrated(np.log(share * (y == 0) + (1 - share) * law.pmf(y))), atol=1e-3
    )
    zeros = share + (1 - share) * (MASSES * law.pmf(0)).sum() / len(DATA)
    assert_allclose(fit.margins(which="zero")["estimate"], zeros, rtol=1e-6)


@both_models
def test_a_new_groups_distribution_has_its_mean_and_its_zeros(model, path):
    fit = reloaded(model(FORMULA, DATA), path)
    new = DATA.head(2).assign(g=[0, 99])
    found = fit.predict_distribution(new, up_to=300)
    assert_allclose(found @ np.arange(301), fit.predict(new), rtol=1e-4)
    assert_allclose(found[0], fit.predict_interval(new, which="zero")["estimate"], rtol=1e-5)
    draws = fit.simulate(200, data=DATA)
    assert draws.mean(axis=None) == pytest.approx(fit.predict(DATA, marginal=True).mean(), rel=0.03)


@both_models
def test_dask_gives_the_same_fit(model):
    rows = DATA.set_index(DATA["g"].rename(None)).sort_index()
    fit, lazy = (model(FORMULA, d) for d in (rows, dd.from_pandas(rows, 2)))
    assert_allclose(lazy.conf_int(), fit.conf_int(), atol=1e-4)


def test_each_parts_variance_has_an_interval_and_a_test():
    fit = irls.hurdle(FORMULA, DATA)
    logit = irls.logit("I(grouped > 0) ~ x + (1 | g)", DATA)
    assert_allclose(fit.group_sd_interval().iloc[1], logit.group_sd_interval(), rtol=1e-3)
    found = fit.group_test("g", "any:Intercept")
    assert_allclose(found.statistic, logit.group_test().statistic, rtol=1e-4)


def test_only_known_groups_are_scored():
    fit = irls.hurdle(FORMULA, DATA)
    assert_allclose(fit.score(DATA)["mae"], fit.resid_response.abs().mean())
    with refuses("scored only on levels and groups that it knows"):
        fit.score(DATA.assign(g=99))


def test_structural_zeros_take_no_random_terms():
    with refuses("random terms"):
        irls.zero_inflated(FORMULA, DATA, zeros="(1 | g)")


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
def test_a_negative_curvature_is_not_taken_for_absorbed_effects():
    sample = error_rates.between(9, 3, np.random.default_rng(3))
    fit = error_rates.zero_inflated("a1 + a2 + x" + sample.bar, *sample.frames)
    assert 0.2 < fit.group_sd.item() < 1.5


def test_each_parts_intercepts_are_drawn_on_its_own_scale():
    label = irls.hurdle(FORMULA, DATA).plot_group_effects("g", "any:Intercept").get_xlabel()
    assert label.startswith("Random intercept in any, on the logit scale")


def test_counts_that_the_groups_explain_give_the_poisson_fit():
    rows = cases.simulate(np.random.default_rng(1), 600, 30)[:400]
    with warns("θ is infinite"):
        fit = irls.hurdle("trips ~ x + (1 | unit)", rows)
    assert_allclose(fit.params, irls.hurdle(fit.formula, rows, "poisson").params, atol=1e-5)


def test_a_theta_of_zero_has_a_summary():
    sizes = stats.zipf(2.2).rvs(len(DATA), random_state=1).clip(max=300)
    with warns("θ is 0"):
        fit = irls.hurdle(FORMULA, DATA.assign(grouped=(DATA["grouped"] > 0) * sizes))
    assert fit.theta == 0 and "logarithmic series" in prose(fit.summary())
