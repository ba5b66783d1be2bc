"""Separation under fixed effects, against a linear programme on the dummies."""

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal

import irls
from irls.fitting.absorbed import effects
from tests.fitting.absorbed.panels import (
    assert_same_estimates,
    assert_same_slopes,
    both_fits,
    panel,
    quietly,
)
from tests.fitting.absorbed.programme import Programme, sparse_panel, without_singletons
from tests.support import reloaded, warns


def fit_of(family, terms, factors, data):
    return irls.glm(f"y ~ {' + '.join(terms)} | {' + '.join(factors)}", data, family)


@quietly
@pytest.mark.parametrize(
    "seed", [4, 11, 157, 16, 27, 31, 94, 96, 100, 114, 117, 199, 261, 2414, 2888]
)
def test_rows_signs_and_predictions_are_the_programmes(seed, path):
    case = _, terms, factors, data = sparse_panel(seed)
    fit, programme = fit_of(*case), Programme(*case)
    separated = programme.separated()
    assert fit.predict().index.equals(without_singletons(data[~separated], factors).index)
    limits = [programme.limit(unit) for unit in np.eye(len(terms))]
    assert_array_equal(fit.params.mask(np.isfinite(fit.params), 0), limits)
    for model in (fit, reloaded(fit, path)):
        eta = model.predict(data, "linear")
        assert_array_equal(eta[separated], programme.sides[separated] * np.inf)
        assert_allclose(programme.design.T @ (data["y"] - model.predict(data)), 0, atol=1e-6)


@quietly
@pytest.mark.parametrize("seed", [27, 31, 94, 114])
def test_too_many_free_effects_leave_a_sign_unknown_and_never_wrong(seed, monkeypatch):
    monkeypatch.setattr(effects, "_MOST_FREE", 1)
    case = sparse_panel(seed)
    for value, unit in zip(fit_of(*case).params, np.eye(len(case[1])), strict=True):
        limit = Programme(*case).limit(unit)
        assert np.isfinite(value) if limit == 0 else np.isnan(value) or value == limit


def test_a_dummy_with_only_zeros():
    data = panel().assign(ban=lambda d: 1 * ((d["count"] == 0) & (d.index < 100)))
    with warns("no finite estimate for ban"):
        fit = irls.glm("count ~ x + ban | firm + year", data, "quasipoisson")
    rest = irls.glm("count ~ x | firm + year", data[data.ban == 0], "quasipoisson")
    assert fit.params["ban"] == -np.inf and fit.separated == ["ban"] and fit.nobs == rest.nobs
    assert_same_slopes(rest, fit)
    assert (fit.predict(data.assign(ban=1)) == 0).all()
    assert_allclose(fit.predict(data.assign(ban=0)), rest.predict(data))
    assert f"{data.ban.sum()} removed as separated" in " ".join(str(fit.summary()).split())


@quietly
def test_two_factors_separate_what_neither_does_alone():
    """Two markets meet in a single row, whose count is zero."""
    data = panel().assign(year=lambda d: d.year + 10 * d.treated)
    data.loc[0, ["firm", "year", "count"]] = [0, 2010, 0]
    fit, dummies = both_fits("count ~ x | firm + year", data, "poisson")
    assert_same_slopes(fit, dummies)
    assert fit.nobs == len(data) - 1 and fit.predict(data)[0] == 0
    assert_same_estimates(fit.marginal_effects(), dummies.marginal_effects(variables="x"))


@quietly
def test_a_level_without_a_finite_effect_shows_no_number():
    data = panel().assign(ban=0)
    data.loc[data.firm == 0, "y"] = 0
    data.loc[data.firm == 1, "ban"] = data.y
    found = irls.logit("y ~ x + ban | firm + year", data).fixed_effects()["firm"]
    assert found[0] == -np.inf and np.isnan(found[1]) and np.isfinite(found.loc[2:]).all()


@pytest.mark.parametrize(
    ("formula", "words"),
    [("y ~ I(y + firm) | firm", "complete separation"), ("y ~ x | copy", "No row is left")],
)
def test_nothing_is_left(formula, words):
    with pytest.raises(irls.SeparationError, match=words):
        irls.logit(formula, panel().assign(copy=lambda d: d.y))


@quietly
def test_a_large_sparse_logit_keeps_the_strongly_connected_rows():
    """Draw each row as an arrow between its levels, by its outcome. It is finite if on a cycle."""
    rng, n, levels = np.random.default_rng(0), 6000, 1800
    worker = rng.integers(1200, size=n)
    firm, y = 1200 + (worker // 2 + rng.integers(4, size=n)) % 600, rng.integers(2, size=n)
    start, end = np.where(y, worker, firm), np.where(y, firm, worker)
    graph = scipy.sparse.csr_array((np.ones(n), (start, end)), (levels, levels))
    sets = scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]
    is_finite = sets[start] == sets[end]
    data = pd.DataFrame({"worker": worker, "firm": firm, "y": y, "x": rng.normal(size=n)})
    fit = irls.logit("y ~ x | worker + firm", data)
    assert_array_equal(fit.predict().index, np.flatnonzero(is_finite))
    assert_array_equal(fit.predict(data)[~is_finite], y[~is_finite])
    assert "as separated" in " ".join(str(fit.summary()).split())


@quietly
@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_rows_that_start_with_no_loss_are_found(link):
    data = panel().assign(sure=lambda d: 1 * ((d.y == 1) & (d.index < 9)))
    data["push"] = 60.0 * data.sure
    fit = irls.glm("y ~ x + sure | firm + year", data, "binomial", link, offset="push")
    assert fit.params["sure"] == np.inf and fit.nobs == (data.sure == 0).sum()


@quietly
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_an_infinite_effect_and_an_infinite_slope_are_as_with_dummies(family, path):
    """Level 2 has only zeros, all treated. Level 3 has only the highest outcome, none treated."""
    data = pd.DataFrame({"g": [*"0000111122334"], "t": [0, 0, 0, 1] * 2 + [1, 1, 0, 0, 0]})
    data["y"] = [0, 1, 1, 0, 1, 0, 0, 0, 0, 0, 1, 1, 0]
    fit, dummies = (irls.glm(f"y ~ t {tail}", data, family) for tail in ("| g", "+ g"))
    for treated in (0, 1):
        expected = dummies.predict(new := data.assign(t=treated))
        for model in (fit, reloaded(fit, path)):
            assert_allclose(model.predict(new), expected)
    assert_allclose(fit.margins("t")["estimate"], dummies.margins("t")["estimate"])
    assert_array_equal(fit.fixed_effects()["g"][["2", "4"]], [np.nan, -np.inf])


@quietly
def test_a_level_of_zeros_within_another_has_no_known_effect():
    data = panel()
    data.loc[:3, ["firm", "year", "count"]] = [
        [-1, 1990, 0],
        [-1, 1990, 0],
        [0, 1990, 0],
        [1, 1990, 0],
    ]
    fit = irls.glm("count ~ x | firm + year", data, "poisson")
    assert (fit.predict(data[:4]) == 0).all()
    assert np.isnan(fit.predict(data[:1].assign(year=data["year"].max()))).all()


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_column_that_varies_only_in_a_level_of_zeros_is_not_aliased(family, path):
    """Only level 3 has the cell a = 0, k = r. Without it, `a:k[T.r]` would equal `k[T.r]`."""
    cells = {"a": [0, 1, 1] * 6 + [0, 1], "k": [*"ppr" * 6, *"rp"], "g": np.arange(20) // 6}
    data = pd.DataFrame(cells).assign(y=[*map(int, "10101101010010101000")])
    with warns("Separation: the terms and the fixed effects together predict 2 rows"):
        fit = irls.glm("y ~ a * k | g", data, family, cov_type="nonrobust")
    with warns("Separation"):
        dummies = irls.glm("y ~ a * k + C(g)", data, family, cov_type="nonrobust")
    bounds = fit.conf_int(method="profile")
    assert_array_equal(bounds.loc[["k[T.r]", "a:k[T.r]"]], [[-np.inf, np.inf]] * 2)
    assert_allclose(bounds, dummies.conf_int(method="profile").loc[bounds.index], rtol=1e-6)
    assert_allclose(fit.anova(), dummies.anova().loc[fit.anova().index], atol=1e-6)
    for model in (fit, reloaded(fit, path)):
        assert_allclose(model.predict(data), dummies.predict(data))
