"""The two likelihoods against enumeration, mpmath and a dense rule, also at their extremes."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import chi2, nchypergeom_fisher

import irls
from irls.fitting.conditional.conditioning import conditioned
from irls.matrix.runs import Runs
from tests.fitting.grouped.data import conditional, counts, mixed, panel
from tests.studies.group_oracle import contrasts, group_logs
from tests.support import design_of, warns


def derivatives(sizes, x, y, beta):
    runs = Runs.of_sizes(sizes)
    with np.errstate(all="ignore"):
        found = conditioned(runs, x @ beta, 1.0 * y, None)
        return found.loss, -found.score @ x, found.hessian(runs, x, np.ones(len(runs)))


@pytest.mark.parametrize("scale", [0, 1, 30, 2000])
@pytest.mark.parametrize("one_event", [False, True])
def test_conditioning_equals_enumeration(scale, one_event):
    rng, sizes = np.random.default_rng(scale), np.tile(np.arange(2, 10), 2)
    y = np.concatenate([np.arange(n) < (1 if one_event else rng.integers(1, n)) for n in sizes])
    x, beta = rng.normal(size=(len(y), 2)), scale * np.array([1.0, -0.5])
    sets = contrasts(x, 1 * y, np.arange(len(sizes)).repeat(sizes))
    shares = [softmax(each @ beta) for each in sets]
    loss, gradient, hessian = derivatives(sizes, x, y, beta)
    assert_allclose(loss, [logsumexp(each @ beta) for each in sets], rtol=1e-12, atol=1e-14)
    assert_allclose(gradient, sum(map(np.dot, shares, sets)), rtol=1e-12)
    spreads = [np.cov(s.T, aweights=p, ddof=0) for s, p in zip(sets, shares, strict=True)]
    assert_allclose(hessian, sum(spreads), rtol=1e-10, atol=1e-13)


@pytest.mark.parametrize(("events", "beta"), [(2, 1), (45, 0.5), (45, 40), (88, -3)])
def test_conditioning_equals_howards_recursion(events, beta):
    x, y = np.random.default_rng(0).normal(size=90), np.arange(90) < events

    def loss(b):
        sums = np.array([1] + [0] * events, object)
        for value in x:
            sums[1:] += sums[:-1] * mpmath.exp(b * value)
        return mpmath.log(sums[-1]) - b * mpmath.fsum(x[y])

    with mpmath.workdps(40):
        expected = [*map(float, mpmath.diffs(loss, mpmath.mpf(beta), 2))]
    found = derivatives([90], x[:, None], y, np.array([beta]))
    assert_allclose([each.item() for each in found], expected, rtol=1e-10)


@pytest.mark.parametrize("n_pairs", [0, 50])
def test_a_huge_group_is_fishers_noncentral_table(n_pairs):
    """Of the pairs, three fifths have the exposed row as their event."""
    table = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "id": -1})
    pair = np.arange(2 * n_pairs) // 2
    pairs = pd.DataFrame({"x": [1, 0] * n_pairs, "id": pair}, dtype=int)
    pairs["y"] = np.where(pair % 5 < 3, pairs.x, 1 - pairs.x)
    fit = conditional(
        "x", pd.concat([table.loc[table.index.repeat([900, 1100, 700, 2300])], pairs])
    )
    odds = np.exp(fit.params.item())
    exposed, p = nchypergeom_fisher(5000, 2000, 1600, odds), odds / (1 + odds)
    values = np.arange(700, 1100)
    chances = exposed.pmf(values)
    mean = chances @ values
    assert_allclose(mean + n_pairs * p, 900 + 0.6 * n_pairs, rtol=1e-9)
    information = chances @ (values - mean) ** 2 + n_pairs * p * (1 - p)
    assert_allclose(fit.bse, information**-0.5, rtol=1e-7)


def test_the_marginal_likelihood_equals_mpmaths():
    data = panel([1, 1, 2, 3, 6, 8]).assign(y=[1, 0, 1, 1, 0, 0, 0, 0, *[1] * 5, 1, *[0] * 7])
    fit = mixed("x", data)
    data["eta"] = design_of(data, "x") @ fit.params

    def group(rows):
        pairs = list(zip(rows.eta, 1 - 2 * rows.y, strict=True))

        def integrand(z):
            odds = (1 + mpmath.exp(sign * (eta + fit.group_sd * z)) for eta, sign in pairs)
            return mpmath.npdf(z) / mpmath.fprod(odds)

        return float(mpmath.log(mpmath.quad(integrand, [-9, -2, 0, 2, 9])))

    assert fit.group_sd > 1
    assert_allclose(fit.llf, sum(group(rows) for _, rows in data.groupby("id")), rtol=1e-7)


HARD = {
    "wide pairs": ("logit", panel([2] * 80, sd=5)),
    "wide probit": ("probit", panel([5] * 30, sd=8)),
    "wide cloglog": ("cloglog", panel([5] * 30, sd=5)),
    "wide counts": ("log", panel([3] * 15, sd=5, level=-7)),
    "groups of one": ("logit", panel([1] * 40 + [6] * 15, sd=2)),
    "counts of one": ("log", panel([1] * 50)),
    "a huge group": ("logit", panel([1000] + [2] * 40, sd=2)),
    "three groups": ("logit", panel([30] * 3, sd=2)),
    "rare events": ("logit", panel([10] * 30, sd=2, level=-5)),
}


@pytest.mark.filterwarnings("ignore:.*overdispersed")
@pytest.mark.parametrize("name", HARD)
def test_the_estimate_is_the_peak_of_a_dense_rule(name):
    link, data = HARD[name]
    family, y = ("poisson", data["count"]) if link == "log" else ("binomial", data.y)
    fit = irls.glm("y ~ x + (1 | id)", data.assign(y=y), family, link)
    x, theta = design_of(data, "x"), np.append(fit.params, fit.group_sd)

    def at(step):
        *beta, sd = theta + 1e-3 * step
        n_nodes = 3001 if link == "log" else 301
        return group_logs(link, x @ beta, y.to_numpy(), data.id.to_numpy(), sd, n_nodes).sum()

    steps = np.eye(3)
    gradient = [(at(a) - at(-a)) / 2e-3 for a in steps]
    bends = [[at(a + b) + at(-a - b) - at(a - b) - at(b - a) for a in steps] for b in steps]
    covariance = np.linalg.inv(np.array(bends) / -4e-6)
    assert_allclose(fit.llf, at(0 * theta), atol=1e-4)
    assert gradient @ covariance @ gradient < 1e-7
    assert_allclose(fit.bse, np.sqrt(covariance.diagonal()[:2]), rtol=1e-3)


@pytest.mark.parametrize(("level", "quadrature"), [(12, None), (25, None), (25, 1)])
def test_huge_counts_give_each_groups_own_intercept(level, quadrature):
    data = panel([4] * 12, level=level)
    fit = counts("x + z", data, quadrature=quadrature)
    dummies = irls.glm("count ~ 0 + C(id) + x + z", data, "poisson")
    intercepts = dummies.params.iloc[:12]
    assert_allclose(fit.params, [intercepts.mean(), *dummies.params.iloc[12:]], rtol=1e-5)
    assert_allclose(fit.group_sd, intercepts.std(ddof=0), rtol=1e-4)
    assert_allclose(fit.bse, [fit.group_sd / 12**0.5, *dummies.bse.iloc[12:]], rtol=1e-4)
    # That of a normal sample's deviation.
    ratios = (fit.group_sd / np.array(fit.group_sd_interval())) ** 2
    assert_allclose(12 * (ratios - 1 - np.log(ratios)), chi2.isf(0.05, 1), rtol=1e-3)


@pytest.mark.parametrize("quadrature", [None, 1])
def test_a_deviation_of_zero_gives_the_ordinary_fit(quadrature):
    data = pd.concat(panel([12]).assign(id=k) for k in range(5))
    with warns("estimated as 0"):
        fit = mixed("x", data, quadrature=quadrature)
    plain = irls.logit("y ~ x", data)
    assert_allclose([*fit.params, *fit.bse, fit.llf], [*plain.params, *plain.bse, plain.llf])
    assert (fit.group_sd, fit.icc, fit.group_test().p_value) == (0, 0, 1)
    assert fit.group_sd_interval()[0] == 0 < fit.group_sd_interval()[1] < 1
    assert not fit.group_effects().any()
    assert_allclose(fit.predict(), plain.predict())


def test_two_large_groups_that_agree_do_not_hide_many_small_ones_that_differ():
    large = pd.DataFrame({"y": [0, 1] * 2000, "id": np.arange(4000) // 2000 - 2})
    data = pd.concat([large, panel([3] * 60, sd=3)[["y", "id"]]])
    assert mixed("1", data).group_sd > 1


@pytest.mark.parametrize("model", [conditional, mixed])
def test_a_row_far_out_on_its_own_side_changes_nothing(model):
    data = panel()
    far = data.head(6).assign(x=lambda d: 1e6 * (2 * d.y - 1), id=np.arange(6) * 5)
    fit, near = model("x + z", pd.concat([data, far])), model("x + z", data)
    assert_allclose([*fit.params, *fit.bse], [*near.params, *near.bse], rtol=1e-5)
