"""Calls that users make without thinking, and advice followed to its answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import refuses

DAYS = "I((day - pd.Timestamp('2021-01-01')).dt.days)"


def test_a_date_is_left_out_of_the_effects_and_held_at_its_mean(dated):
    ready = irls.logit("y ~ x + days", dated.assign(days=dated.cl * 29))
    for rows in (dated, dd.from_pandas(dated, 3)):
        fit = irls.logit(f"y ~ x + {DAYS}", rows)
        effects = fit.marginal_effects()
        assert effects.variable.tolist() == ["x"]
        assert_allclose(effects.estimate, ready.marginal_effects(variables="x").estimate)
        assert fit.odds_ratios(data=dated).term.tolist() == ["x: +1"]
        at = {"days": np.floor(dated.cl.mean() * 29), "x": dated.x.mean()}
        assert_allclose(fit.margins(at="mean").estimate, ready.predict(at))
    ends = pd.Timestamp("2021-01-01"), pd.Timestamp("2021-01-11")
    assert_allclose(
        fit.marginal_effects(variables="day", change=ends).estimate,
        ready.marginal_effects(variables="days", change=(0, 10)).estimate,
    )


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_the_mean_of_a_time_keeps_its_zone(dated, zone):
    dated["day"] = dated.day.dt.tz_localize(zone)
    fit = irls.glm("x ~ day.dt.day_of_year + z", dated, "gaussian")
    at = {"day": dated.day.mean(), "z": dated.z.mean()}
    assert_allclose(fit.margins(at="mean").estimate, fit.predict(at))


def test_a_linear_panel_is_evaluated_at_its_means(data):
    fit = irls.glm("z ~ x + I(x**2) | cl", data, "gaussian")
    terms = irls.glm("z ~ x + I(x**2) + C(cl)", data, "gaussian")
    found = fit.marginal_effects(at="mean", by=data.h)
    for row, mean in zip(found.itertuples(), data.groupby("h").x.mean(), strict=True):
        expected = terms.estimate(f"x + 2 * ({mean}) * I(x ** 2)").iloc[0]
        assert_allclose(
            [row.estimate, row.std_error], [expected.estimate, expected.std_error], rtol=1e-6
        )
    line = irls.glm("z ~ x + pos | cl", data, "gaussian")
    assert_allclose(line.margins(at="mean").estimate, data.z.mean())
    x, y = line.plot_effect("x").lines[0].get_data()
    assert_allclose(y, data.z.mean() + line.params["x"] * (x - data.x.mean()))


def test_a_variable_that_the_effects_absorb_is_averaged_with_them(data):
    fit = irls.glm("z ~ x + x:size | cl", data.assign(size=np.sin(data.cl)), "gaussian")
    slope = fit.params["x"] + fit.params["x:size"] * np.sin(data.cl).mean()
    assert_allclose(fit.marginal_effects(at="mean", variables="x").estimate, slope)
    x, y = fit.plot_effect("x").lines[0].get_data()
    assert_allclose(np.diff(y) / np.diff(x), slope)


def test_the_advice_for_another_panel_leads_to_an_answer(data):
    fit = irls.logit("y ~ x | g", data)
    with refuses(r"at=\{column: value\} in margins"):
        fit.margins(at="mean")
    with refuses("average=True"):
        fit.plot_effect("x")
    with refuses("g is absorbed.*by="):
        fit.margins("g")
    assert len(fit.margins(at={"x": 0}, by="g")) == 3 and fit.plot_effect("x", average=True).lines


@pytest.mark.parametrize("terms", ["x", "x | g", "x + (1 | cl)"])
def test_classes_are_the_labels_that_the_confusion_matrix_counts(holes, terms):
    holes["y"] = np.where(holes.y | (holes.cl < 10), "cured", "ill")
    fit = irls.logit(f"y ~ {terms}", holes, event="cured")
    risk, called = fit.predict(holes), fit.predict(holes, "class")
    assert called.isna().equals(risk.isna()) and (called == "cured").equals(risk >= 0.5)
    counts = pd.crosstab(holes.y, called).loc[["ill", "cured"], ["ill", "cured"]]
    assert_allclose(fit.confusion_matrix(holes), counts)
    assert fit.confusion_matrix(holes, 0.3).equals(fit.confusion_matrix(0.3, holes))
    assert fit.sensitivity_specificity(holes).equals(fit.sensitivity_specificity(data=holes))


def test_classes_of_other_frames_and_ties(data):
    fit = irls.elastic_net("y ~ x", data, penalty=0.01)
    expected = (fit.predict() >= 0.5).astype(int).tolist()
    assert fit.predict(which="class").tolist() == expected
    assert fit.predict(pl.from_pandas(data), "class").to_list() == expected
    assert fit.predict(dd.from_pandas(data, 2), "class").compute().tolist() == expected
    assert irls.logit("y ~ 0 + x", data).predict({"x": 0}, "class").item() == 1
    with refuses("'mean', 'linear'\\."):
        irls.glm("z ~ x", data, "gaussian").predict(which="class")


def test_only_a_negative_binomial_has_a_theta(logit_fit):
    assert not hasattr(logit_fit, "theta_se")
    with refuses("negative_binomial.*params"):
        _ = logit_fit.theta


@pytest.mark.parametrize(
    ("keyword", "advice"), [("exposure", r"offset\(log"), ("var_weights", "Use weights=")]
)
def test_the_keywords_of_other_libraries_are_explained(data, keyword, advice):
    with refuses(advice):
        irls.glm("count ~ x", data, "poisson", **{keyword: "pos"})


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_fractions_with_a_random_intercept_are_sent_to_clusters(data, family):
    data["share"] = data.pos / 4
    with refuses(r"^(?!.*quasi).*drop \(1 \| group\).*cluster="):
        irls.glm("share ~ x + (1 | cl)", data, family)
    assert np.isfinite(irls.glm("share ~ x", data, family, cluster="cl").bse).all()


def test_a_penalty_is_advised_only_without_the_random_intercept(data):
    with refuses(r"ridge=.*without \(1 \| group\)"):
        irls.logit("I(x > 0) ~ x + (1 | cl)", data)


def test_a_conditional_logit_sends_influence_to_a_model_that_has_it(data):
    with refuses("irls.logit without the groups"):
        irls.clogit("y ~ x", data, group="cl").influence()
