"""What a conditional logit and a random intercept give, against computations by hand."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, minimize
from scipy.special import expit, ndtr
from scipy.stats import chi2, norm
from scipy.stats import t as student

import irls
from irls.coefficients.estimate import Estimate
from tests.fitting.grouped.data import conditional, mixed, panel
from tests.studies.group_oracle import group_logs
from tests.support import design_of, prose, warns

DATA = panel(sd=1.5).assign(t=lambda d: 1.0 * (d.arm == "b"))
X, Y, GROUPS = design_of(DATA, "x", "t"), DATA.y.to_numpy(), DATA.id.to_numpy()
MEANS = {"logit": expit, "probit": ndtr, "cloglog": lambda e: -np.expm1(-np.exp(e)), "log": np.exp}
both_models = pytest.mark.parametrize("model", [conditional, mixed])


def jacobian(function, at, step=1e-4):
    moves = step * np.eye(len(at))
    return np.array([function(at + h) - function(at - h) for h in moves]).T / (2 * step)


def logs(theta, link="logit"):
    y = DATA["count"].to_numpy() if link == "log" else Y
    return group_logs(link, X @ theta[:-1], y, GROUPS, theta[-1], 401 if link == "log" else 101)


@cache
def by_hand(link):
    """The fit, its coefficients with σ, and their covariance from a dense rule."""
    formula = f"{'count' if link == 'log' else 'y'} ~ x + t + (1 | id)"
    fit = irls.glm(formula, DATA, "poisson" if link == "log" else "binomial", link)
    theta = np.append(fit.params, fit.group_sd)
    hessian = jacobian(lambda at: jacobian(lambda b: logs(b, link).sum(), at), theta)
    return fit, theta, np.linalg.inv(-hessian)


def assert_estimates(frame, function, theta, covariance):
    slopes = np.atleast_2d(jacobian(function, theta))
    assert_allclose(frame["estimate"], function(theta), rtol=1e-6)
    assert_allclose(frame["std_error"], np.sqrt(np.diag(slopes @ covariance @ slopes.T)), rtol=1e-3)


@pytest.mark.parametrize("link", MEANS)
def test_predictions_and_effects_average_over_the_intercepts(link):
    (fit, *estimate), z = by_hand(link), np.linspace(-10, 10, 201)

    def means(theta, x=DATA.x, t=DATA.t):
        eta = np.asarray(theta[0] + theta[1] * x + theta[2] * t)
        return MEANS[link](eta[:, None] + theta[3] * z) @ norm.pdf(z) / 10

    def margins(theta):
        return np.array([means(theta, t=t).mean() for t in (0, 1)])

    def slope(theta):
        return (means(theta, DATA.x + 1e-4) - means(theta, DATA.x - 1e-4)).mean() / 2e-4

    assert_estimates(fit.predict_interval(marginal=True), means, *estimate)
    assert_estimates(fit.predict_interval(DATA.assign(id=-1)), means, *estimate)
    assert_allclose(fit.predict(DATA[["x", "t"]], marginal=True), means(estimate[0]), rtol=1e-8)
    assert_estimates(fit.margins(at={"t": [0, 1]}), margins, *estimate)
    assert_estimates(fit.marginal_effects(variables="x"), slope, *estimate)
    changed = fit.marginal_effects(variables="t", change=(0, 1))
    assert_estimates(changed, lambda theta: np.diff(margins(theta)), *estimate)


def test_a_known_group_has_its_effect_and_that_effects_error(monkeypatch):
    fit, theta, covariance = by_hand("logit")

    def eta(theta):
        fixed = X[:4] @ theta[:3]
        return fixed + brentq(lambda u: sum(Y[:4] - expit(fixed + u)) - u / theta[3] ** 2, -9, 9)

    p, slopes = expit(eta(theta)), jacobian(eta, theta)
    own = 1 / (p @ (1 - p) + theta[3] ** -2)
    errors = np.sqrt(np.diag(slopes @ covariance @ slopes.T) + own)
    found = fit.predict_interval().head(4)
    assert_allclose(fit.predict().head(4), p, rtol=1e-8)
    assert_allclose(found["std_error"], p * (1 - p) * errors, rtol=1e-5)
    # The critical value is at least z's, and at most that of a term between the groups.
    reach = (np.log(found["conf_high"] / (1 - found["conf_high"])) - eta(theta)) / errors
    assert reach.between(norm.isf(0.025) - 1e-5, student.isf(0.025, fit.tidy()["df"].min())).all()
    monkeypatch.setattr(Estimate, "errors", lambda *_: 0)  # which leaves the error given θ
    assert_allclose(fit.group_effects(alpha=0.05)["std_error"].loc[0], own**0.5, rtol=1e-8)
    assert_allclose(fit.icc, theta[3] ** 2 / (theta[3] ** 2 + np.pi**2 / 3))


def test_a_random_intercepts_sandwich_is_of_the_groups_scores():
    _, theta, covariance = by_hand("logit")
    errors = np.linalg.norm(jacobian(logs, theta) @ covariance, axis=0)[:3]
    assert_allclose(mixed("x + t", DATA, cov_type="HC0").bse, errors, rtol=1e-4)
    clustered = mixed("x + t", DATA, cov_type="HC0", cluster="id")
    assert_allclose(clustered.bse, errors * (60 / 59) ** 0.5, rtol=1e-4)


def test_a_choice_is_a_softmax_within_the_group():
    fit, new = conditional("x + t", DATA), DATA.head(11).sample(frac=1, random_state=0)

    def chances(beta):
        odds = np.exp(new[["x", "t"]] @ beta)
        return (odds / odds.groupby(new.id).transform("sum")).to_numpy()

    estimate = fit.params.to_numpy(), fit.cov_params().to_numpy()
    assert_estimates(fit.predict_interval(new), chances, *estimate)
    assert_allclose(fit.predict(new, "linear"), new[["x", "t"]] @ fit.params)


@both_models
def test_a_sandwich_is_blind_to_a_term_of_one_group(model):
    data = DATA.copy()
    data.loc[:3, "y"], data["own"] = [0, 1, 0, 1], 1.0 * (data.index < 2)
    if model is mixed:  # there the group's intercept is shared, so the term moves all its rows
        data["own"] = 1.0 * (data.id == 0)
    with warns("own"):
        fit = model("x + own", data, cov_type="HC0")
    assert fit.bse.isna().tolist() == (fit.params.index == "own").tolist()


@both_models
def test_likelihood_ratios(model):
    small, large = model("x", DATA), model("x + arm", DATA)
    test, statistic = irls.lr_test(small, large), 2 * (large.llf - small.llf)
    assert_allclose([test.statistic, test.p_value], [statistic, chi2.sf(statistic, 2)])
    assert_allclose(large.anova().loc["arm", "statistic"], statistic, rtol=1e-5)


def test_the_test_against_no_grouping_halves_its_p_value():
    fit, plain = by_hand("logit")[0], irls.logit("y ~ x + t", DATA)
    expected = chi2.sf(2 * (fit.llf - plain.llf), 1) / 2
    assert_allclose([fit.group_test().p_value, irls.lr_test(plain, fit).p_value], expected)
    assert_allclose(fit.aic, 8 - 2 * fit.llf)


def test_profile_intervals_of_a_conditional_logit():
    fit = conditional("x + z", DATA)
    for bound in fit.conf_int(method="profile").loc["x"]:
        held = conditional("z", DATA, offset=bound * DATA.x)
        assert_allclose(2 * (fit.llf - held.llf), chi2.isf(0.05, 1), rtol=1e-6)


@pytest.mark.parametrize("data", [DATA, panel([2] * 60, sd=3)], ids=["panel", "wide pairs"])
def test_profile_intervals_of_a_random_intercept(data):
    fit = mixed("x", data)
    for bound in fit.conf_int(method="profile").loc["x"]:
        held = mixed("1", data, offset=bound * data.x)
        assert_allclose(2 * (fit.llf - held.llf), chi2.isf(0.05, 1), rtol=1e-4)


def test_a_far_bound_of_the_deviation():
    data = panel([4] * 15, sd=6)
    fit, x, (y, groups) = mixed("x", data), design_of(data, "x"), data[["y", "id"]].to_numpy().T
    high = fit.group_sd_interval()[1]
    held = minimize(lambda b: -group_logs("logit", x @ b, y, groups, high, 1001).sum(), fit.params)
    assert high > 15
    assert_allclose(2 * (fit.llf + held.fun), chi2.isf(0.05, 1), rtol=1e-4)


def test_summaries_and_tables():
    fits = [conditional("x + t", DATA), by_hand("logit")[0], by_hand("log")[0]]
    matched, binary, rates = (prose(fit.summary()) for fit in fits)
    n_used = (DATA.groupby("id").y.nunique() > 1).sum()
    assert f"id: {n_used} used; {60 - n_used} removed for having one outcome" in matched
    for text, fit in ((binary, fits[1]), (rates, fits[2])):
        low, high = fit.group_sd_interval()
        assert f"Group SD {fit.group_sd:.4f} (95% profile interval {low:.4f} to {high:.4f})" in text
        assert f"ICC {fit.icc:.4f}" in text and "halved at the boundary" in text
        assert "sd(" not in text
    table = prose(irls.table(fits))
    assert f"Groups {n_used} 60 60" in table
    assert f"Group SD {fits[1].group_sd:.4f} {fits[2].group_sd:.4f}" in table
