"""The truncated Poisson against mpmath, which knows only its probability function."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import irls
from irls.families import find_family
from tests.support import warns

FAMILY = find_family("truncated_poisson", None)


def log_probability(eta, y):
    return y * eta - mpmath.log(mpmath.expm1(mpmath.exp(eta))) - mpmath.loggamma(y + 1)


def table(n=60):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    rate = np.exp(0.3 + 0.6 * x)
    y = stats.poisson.ppf(rng.uniform(np.exp(-rate), 1), rate)
    return pd.DataFrame({"y": y, "x": x, "arm": rng.choice([*"abc"], n)})


@given(st.floats(-30, 12), st.sampled_from([1, 2, 7, 41, 5000]))
def test_a_row(eta, y):
    with mpmath.workdps(80):
        exact = [mpmath.diff(lambda e: log_probability(e, y), eta, k) for k in range(4)]
    value, score, second, third = map(float, exact)
    etas, ys = np.array([eta]), np.array([float(y)])
    with np.errstate(all="ignore"):
        rows = FAMILY.derivatives(etas, ys)
        found = FAMILY.constant(ys, np.ones(1)) - FAMILY.half_deviance(etas, ys)
        log_slope = FAMILY.link.mu_eta_log_slope(etas)
    assert_allclose(
        [rows.score[0], -rows.curvature[0]], [score, second], rtol=1e-10, atol=1e-12 * y
    )
    assert_allclose([found[0], log_slope[0]], [value, third / second], rtol=1e-9)


@given(st.floats(-12, 20))
def test_the_link_inverts_the_mean(eta):
    with np.errstate(all="ignore"):
        assert_allclose(FAMILY.link.linkfun(FAMILY.link.linkinv(np.array([eta]))), eta, atol=1e-9)


def test_a_fit():
    data = table()
    fit = irls.glm("y ~ x", data, "truncated_poisson")

    def total(a, b):
        return sum(log_probability(a + b * x, y) for x, y in zip(data.x, data.y, strict=True))

    with mpmath.workdps(30):
        orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        value, *score, aa, ab, bb = (float(mpmath.diff(total, [*fit.params], k)) for k in orders)
    assert_allclose(score, 0, atol=1e-8)
    assert_allclose(fit.llf, value, rtol=1e-12)
    assert_allclose(fit.cov_params(), np.linalg.inv([[-aa, -ab], [-ab, -bb]]), rtol=1e-8)
    assert_allclose(fit.predict().mean(), data.y.mean(), rtol=1e-10)


def test_a_level_of_ones_has_a_rate_of_zero(tmp_path):
    data = table()
    is_one = data.arm == "c"
    with warns("Separation"):
        fit = irls.glm("y ~ x + arm", data.assign(y=data.y.mask(is_one, 1)), "truncated_poisson")
    rest = irls.glm("y ~ x + arm", data[~is_one], "truncated_poisson")
    assert fit.params["arm[T.c]"] == -np.inf
    assert_allclose([fit.params["x"], fit.llf], [rest.params["x"], rest.llf], rtol=1e-9)
    fit.save(tmp_path / "model.json")
    assert (irls.load(tmp_path / "model.json").predict(data[is_one]) == 1).all()


@pytest.mark.parametrize("value", [0, 1.5])
def test_other_responses_are_refused(value):
    with pytest.raises(irls.IrlsError, match="a whole number above zero"):
        irls.glm("y ~ x", table().replace({"y": {1: value}}), "truncated_poisson")


def overdispersed(n, theta=1.0, seed=0):
    """Positive negative binomial counts, whose rate is t·exp(x/2)."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, n))
    t = np.exp(0.3 * x + 0.5 * noise)
    p = theta / (theta + t * np.exp(0.5 * x))
    y = stats.nbinom.ppf(rng.uniform(p**theta, 1), theta, p)
    return pd.DataFrame({"y": y, "x": x, "t": t})


def test_overdispersion_biases_the_estimates_and_the_warning_says_so():
    data, formula = overdispersed(20_000), "y ~ x + offset(log(t))"
    with pytest.warns(irls.IrlsWarning, match="overdispersed.*estimates biased") as caught:
        irls.glm(formula, data, "truncated_poisson")
    assert "quasipoisson" not in str(caught[0].message)
    with pytest.warns(irls.IrlsWarning, match="overdispersed.*estimates biased"):
        robust = irls.glm(formula, data, "truncated_poisson", cov_type="HC3")
    assert robust.conf_int(alpha=1e-4).loc["x", "conf_high"] < 0.5


def test_levels_show_their_events_and_exposure():
    data = table().assign(t=np.linspace(0.8, 1.6, 60))
    fit = irls.glm("y ~ x + arm + offset(log(t))", data, "truncated_poisson")
    found = fit.odds_ratios().query("term != 'x'")[["events", "total"]]
    assert_allclose(found, data.groupby("arm")[["y", "t"]].sum())


@pytest.mark.parametrize(
    "show", [lambda fit: fit.summary(), lambda fit: irls.table(fit, layout="clinical")]
)
def test_ratios_are_said_to_be_of_the_rate_before_truncation(show):
    for family, is_said in (("truncated_poisson", True), ("poisson", False)):
        text = " ".join(str(show(irls.glm("y ~ x + arm", table(), family))).split())
        assert ("ratios are those of the rate before truncation" in text) == is_said
