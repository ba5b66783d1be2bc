"""Models with random terms against lmerTest, glmmTMB and clmm."""

import json
import re
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from irls.coefficients.estimate import Estimate
from tests.reference import mixed
from tests.reference.mixed.cases import CASES

VALUES = json.loads(Path(mixed.__file__).with_name("values.json").read_text())
TOLERANCE = {"lmerTest": 1e-5, "glmmTMB": 1e-3, "clmm": 1e-3}


def having(key):
    return pytest.mark.parametrize("name", [name for name in CASES if key in VALUES[name]])


@cache
def fitted(name, terms=None):
    """A fit must give the warning that its case expects, and no other."""
    case = CASES[name]
    words = "estimated as 0|singular" * case.singular + "overdispersed" * case.overdispersed
    with pytest.warns(irls.IrlsWarning, match=words) if words else nullcontext():
        return case.fit(terms)


def plain(name):
    """A column, term or grouping as both sides would spell it."""
    name = re.sub(r"\[T\.|[\[\]() ]", "", name.replace("**", "^"))
    return ":".join(sorted(name.split(":")))


def in_order(ours, names):
    """Our rows in the order of R's names, which must be all of them."""
    ours = ours.rename(index=plain)
    assert sorted(ours.index) == sorted(map(plain, names))
    return ours.loc[list(map(plain, names))]


def grouping_of(fit, name):
    """lme4 calls a:b "b:a" if it is nested, and numbers a grouping's second term."""
    return {plain(ours): ours for ours in fit.group_covariance}[plain(name.split(".")[0])]


@having("params")
def test_coefficients_and_errors(name):
    fit, r, tolerance = fitted(name), VALUES[name], TOLERANCE[CASES[name].peer]
    params, bse = in_order(fit.params, r["names"]), in_order(fit.bse, r["names"])
    unit = np.minimum(r["bse"], 1)  # so that a small coefficient cannot pass by its units
    assert_allclose(params / unit, r["params"] / unit, rtol=0, atol=tolerance)
    assert_allclose(bse, r["bse"], rtol=0.01)


@having("llf")
def test_likelihood(name):
    fit, r = fitted(name), VALUES[name]
    assert_allclose([fit.llf, fit.aic], [r["llf"], r["aic"]], rtol=0, atol=1e-5)


@having("covariances")
def test_variances(name):
    fit, r = fitted(name), VALUES[name]
    for part in r["covariances"]:
        terms = list(map(plain, part["terms"]))
        ours = fit.group_covariance[grouping_of(fit, part["grouping"])]
        ours = ours.rename(index=plain, columns=plain).loc[terms, terms].to_numpy()
        theirs = np.reshape(part["values"], ours.shape)
        sds = np.sqrt(theirs.diagonal()).clip(min=1e-6)
        assert_allclose((ours - theirs) / np.outer(sds, sds), 0, atol=1e-3)
    for key in {"scale", "theta"} & r.keys():
        assert getattr(fit, key) == pytest.approx(r[key], rel=TOLERANCE[CASES[name].peer])


@having("effects")
def test_group_effects(name, monkeypatch):
    fit = fitted(name)
    monkeypatch.setattr(Estimate, "errors", lambda *_: 0)  # lme4 takes the estimates as known
    frame, ours = fit.group_effects(alpha=0.05), {}
    for key, row in zip(frame.index, frame[["estimate", "std_error"]].to_numpy(), strict=True):
        if frame.index.nlevels < 3:
            label = ":".join(map(str, key)) if isinstance(key, tuple) else key
            key = (*fit.group_covariance, "Intercept", label)
        ours[group_key(*key)] = row
    for part in VALUES[name]["effects"]:
        keys = [group_key(part["grouping"], t, g) for t in part["terms"] for g in part["groups"]]
        values, sds = np.transpose([ours[key] for key in keys])
        unit = np.maximum(part["sds"], 1e-6)
        assert_allclose((values - part["values"]) / unit, 0, atol=1e-3)
        assert_allclose((sds - part["sds"]) / unit, 0, atol=1e-3)


def group_key(grouping, term, group):
    return plain(term), frozenset(zip(grouping.split(":"), str(group).split(":"), strict=True))


@having("predictions")
def test_predictions_for_known_groups(name):
    case, r = CASES[name], VALUES[name]
    rows = case.table().iloc[r["rows"]]
    found = fitted(name).predict(rows)
    if case.family == "ordinal":  # clmm gives the probability of the row's own outcome
        found = [found.at[row, y] for row, y in rows[case.formula.split()[0]].items()]
    assert_allclose(found, r["predictions"], rtol=TOLERANCE[case.peer])


@having("df")
def test_satterthwaite(name):
    r = VALUES[name]
    found = in_order(fitted(name).tidy().set_index("term")["df"], r["names"])
    assert_allclose(found, r["df"], rtol=1e-3)


@having("anova")
def test_f_tests(name):
    r = VALUES[name]["anova"]
    found = in_order(fitted(name).anova(), r["terms"])
    assert list(found["df"]) == r["df"]
    assert_allclose(found["statistic"] * found["df"], r["wald"], rtol=1e-4)
    # Our type II is car's. lmerTest's may test another hypothesis for a term in an interaction.
    shared = np.isclose(np.multiply(r["statistic"], r["df"]), r["wald"])
    assert shared[-1]
    assert_allclose(np.log(found["p_value"][shared]), np.log(r["p_value"])[shared], rtol=0.01)


@having("ranova")
def test_random_terms(name):
    fit, r = fitted(name), VALUES[name]["ranova"]
    for label, df, statistic in zip(r["terms"], r["df"], r["statistic"], strict=True):
        term, grouping = re.fullmatch(r"(?:(.+) in )?\(.+ \| (.+)\)", label).groups()
        term = term and term.replace("^", " ** ")
        test = fit.group_test(grouping_of(fit, grouping), term)
        assert (test.statistic, test.df) == (pytest.approx(statistic, abs=1e-4), df)


@having("smaller")
def test_nested_models(name):
    case, r = CASES[name], VALUES[name]["smaller"]
    tests = [irls.lr_test(fitted(name, case.smaller), fitted(name))]
    tests += [fitted(name).group_test(*case.dropped)] if case.dropped else []
    for test in tests:
        assert (test.statistic, test.df) == (pytest.approx(r["statistic"], abs=1e-4), r["df"])


@having("profile")
def test_profile_intervals(name):
    fit, r = fitted(name), VALUES[name]["profile"]
    ours = {
        (row.statistic, row.grouping, *sorted(map(plain, row.term.split(", ")))): row[-2:]
        for row in fit.variance_components().itertuples()
    }
    for label, *bounds in zip(r["names"], r["low"], r["high"], strict=True):
        key = ("sd", "Residual", "")
        if label != "sigma":
            kind, terms, grouping = re.fullmatch(r"(sd|cor)_(.+)\|(.+)", label).groups()
            kind = kind.replace("cor", "correlation")
            key = (kind, grouping_of(fit, grouping), *sorted(map(plain, terms.split("."))))
        assert_allclose(ours[key], bounds, atol=1e-3 * np.ptp(bounds), rtol=0, err_msg=label)
