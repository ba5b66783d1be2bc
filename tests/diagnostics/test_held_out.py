"""The paired test, the intervals and the curve against R, and what checks say of their rows."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import irls
from tests.reference.held_out.generate import HERE, TEST, TRAIN
from tests.support import refuses

R = json.loads((HERE / "values.json").read_text())
A, B = irls.logit("y ~ x + g", TRAIN), irls.logit("y ~ z + g", TRAIN)


def figures(found):
    return [*found.auc, *found.conf_int, found.statistic, found.p_value]


def test_delong_is_proc():
    assert_allclose(figures(irls.compare_auc(A, B, TEST)), R["delong"]["test"], rtol=1e-9)
    shuffled = irls.logit("y ~ z + g", TRAIN.sample(frac=1, random_state=0))
    assert_allclose(figures(irls.compare_auc(A, shuffled)), R["delong"]["train"], rtol=1e-9)
    assert irls.compare_auc(A, A).p_value == 1


def test_delong_pairs_the_rows_that_both_predict():
    rows = TEST.assign(x=TEST["x"].mask(TEST.index < 5), z=TEST["z"].mask(TEST.index > 292))
    found = irls.compare_auc(A, B, rows.set_axis([0] * 300))
    assert figures(found) == figures(irls.compare_auc(A, B, rows.dropna()))
    assert "288 rows used, 12 left out" in repr(found)


@pytest.mark.parametrize("index", [range(300), [0] * 300])
def test_delong_pairs_the_sorted_rows_of_a_random_intercept(index):
    rows = TRAIN.assign(y=TRAIN["y"].mask((TRAIN["site"] < 3) & (TRAIN["z"] > 0), 1))
    rows = rows.set_axis(index)
    fits = irls.logit("y ~ x + (1 | site)", rows), irls.logit("y ~ x + g", rows)
    assert_allclose(figures(irls.compare_auc(*fits)), figures(irls.compare_auc(*fits, rows)))


def test_delong_counts_frequencies():
    rows = TRAIN.assign(n=1 + TRAIN["site"] % 3)
    counted = [irls.logit(f, rows, freq_weights="n") for f in ("y ~ x", "y ~ z")]
    repeated = [irls.logit(f, rows.loc[rows.index.repeat(rows["n"])]) for f in ("y ~ x", "y ~ z")]
    assert_allclose(figures(irls.compare_auc(*counted)), figures(irls.compare_auc(*repeated)))


def test_delong_refusals():
    for other, message in [
        (irls.logit("y ~ x", TRAIN[1:]), "different rows"),
        (irls.logit("y ~ x", TRAIN.assign(x=TEST["x"])), "different rows"),
        (irls.logit("I(1 - y) ~ x", TRAIN), "responses differ"),
        (irls.logit("y ~ x", TRAIN, weights="w"), "weights=False"),
        (irls.logit("y ~ x", TRAIN, cluster="site"), "clustered"),
        (irls.glm("count ~ x", TRAIN, "poisson"), "models of events"),
    ]:
        with refuses(message):
            irls.compare_auc(A, other)


def test_calibration_intervals_and_curve_are_rs():
    found = pickle.loads(pickle.dumps(A.calibration(TEST)))
    assert_allclose([found.slope_ci, found.intercept_ci], [R["slope_ci"], R["intercept_ci"]], 1e-6)
    assert_allclose(found.curve.iloc[[0, 29, 69, 99]], R["curve"], rtol=1e-6)
    drawn = A.plot_calibration(TEST, ax=Figure().subplots()).lines[1].get_xydata()
    assert_allclose(drawn, found.curve[["predicted", "observed"]])
    weighted = irls.logit("y ~ x + g", TRAIN.assign(w=0.5), weights="w").calibration(TEST)
    assert_allclose(weighted.slope_ci, R["weighted_slope_ci"], rtol=1e-6)
    assert irls.logit("y ~ g", TRAIN).calibration(TEST).curve.empty


def test_rates_are_rs():
    assert_allclose(A.sensitivity_specificity(0.4, TEST), R["rates"], rtol=1e-9)
    assert A.sensitivity_specificity(0.9999).loc["ppv"].isna().all()


def test_clusters_leave_no_intervals():
    fit = irls.logit("y ~ x", TRAIN, cluster="site")
    assert np.isnan(fit.calibration(TEST).slope_ci).all()
    assert fit.sensitivity_specificity()["conf_low"].isna().all()


CHECKS = ["roc", "calibration", "hosmer_lemeshow", "confusion_matrix", "sensitivity_specificity"]


@pytest.mark.parametrize("name", CHECKS)
def test_checks_say_what_they_left_out(name):
    rows = TEST.assign(x=TEST["x"].mask(TEST.index < 2), g=TEST["g"].mask(TEST.index > 296, "q"))
    found, expected = getattr(A, name)(data=rows, unseen="nan"), getattr(A, name)(data=TEST[2:297])
    remark = "\n295 rows used, 5 left out; unweighted"
    assert remark in repr(found)
    assert repr(found).replace(remark, "") == repr(expected)
    with refuses("3 rows: 297, 298, 299.*unseen="):
        getattr(A, name)(data=rows)


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("data", [None, TRAIN.drop(columns="w")])
def test_weights_can_be_left_out(name, data):
    fit = irls.logit("y ~ x", TRAIN.assign(w=0.5 + 4 * TRAIN["y"]), weights="w")
    if name != "hosmer_lemeshow":
        assert "weighted by w" in repr(getattr(fit, name)())
    found = getattr(fit, name)(data=data, weights=False)
    assert "weighted" not in repr(found)
    if name == "calibration":
        rows = TRAIN.assign(lp=fit.linear_predictor)
        assert found.intercept == pytest.approx(irls.logit("y ~ offset(lp)", rows).params.item())
    if name == "confusion_matrix":
        assert_allclose(found, pd.crosstab(TRAIN["y"], fit.predict() >= 0.5))
    with refuses("True or False"):
        getattr(fit, name)(weights="w")


def test_plots_say_what_they_left_out():
    fit, rows = irls.logit("y ~ x", TRAIN, weights="w"), TEST.assign(x=TEST["x"].shift())
    remark = "299 rows used, 1 left out; weighted by w"
    for plot in (fit.plot_roc, fit.plot_calibration):
        assert remark in plot(rows, ax=Figure().subplots()).get_legend().get_texts()[0].get_text()
    assert remark in fit.plot_residuals(data=rows, ax=Figure().subplots()).get_xlabel()
    assert remark in fit.confusion_matrix(data=rows)._repr_html_()


@pytest.mark.parametrize(("variable", "data"), [("g", None), ("h", TEST)])
def test_actual_against_expected(variable, data):
    fit, rows = irls.probit("y ~ x + g", TRAIN), TRAIN if data is None else data
    levels = rows.assign(p=(p := fit.predict(rows)), v=p * (1 - p)).groupby(variable)
    means = levels[["y", "p", "v"]].mean()
    ax = fit.plot_residuals(variable, data=data, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_xticklabels()] == list(means.index)
    assert_allclose(ax.lines[0].get_ydata(), means["y"])
    margin = 2 * np.sqrt(means["v"] / levels.size())
    band = np.array([path.get_extents().intervaly for path in ax.collections[1].get_paths()])
    assert_allclose(band.T, [means["p"] - margin, means["p"] + margin])


def balanced(data, response="y"):
    return data.assign(w=1 / data.groupby(response)[response].transform("size") * 100.5)


@pytest.mark.parametrize(
    "check",
    "score roc calibration hosmer_lemeshow confusion_matrix sensitivity_specificity plot_roc "
    "plot_calibration plot_residuals precision_recall net_benefit plot_precision_recall "
    "plot_net_benefit".split(),
)
def test_weights_that_follow_the_outcome_must_be_explained(data, check):
    run = getattr(irls.logit("y ~ x", rows := balanced(data), weights="w"), check)
    with refuses("only on the outcome.*weights=True.*weights=False"):
        run(data=rows)
    run(data=rows, weights=False)
    if check != "hosmer_lemeshow":  # it takes no sampling weights
        run(), run(data=rows, weights=True), run(data=rows.assign(w=rows.w * rows.pos))


def test_so_must_those_of_other_checks_and_models(data):
    rows, classes = balanced(data), balanced(data, "g")
    fit, several = (
        irls.logit("y ~ x", rows, weights="w"),
        irls.multinomial("g ~ x", classes, weights="w"),
    )
    for call in (
        fit.validate,
        lambda: irls.compare_auc(fit, fit, rows),
        lambda: several.score(classes),
    ):
        with refuses("only on the outcome"):
            call()
    amounts = irls.glm("z ~ x", data, "gaussian", weights="pos")  # no two rows share an outcome
    assert amounts.score(data).name == "weighted by pos"


def test_balancing_shifts_the_calibration_by_the_log_of_the_weights_ratio(data):
    rows = data.assign(w=np.where(data.y, 9.5, 1))
    fit = irls.logit("y ~ 1", rows, weights="w")
    assert_allclose(fit.calibration(rows, weights=True).intercept, 0, atol=1e-7)
    assert_allclose(fit.calibration(rows, weights=False).intercept, -np.log(9.5))
