"""ROC, calibration and confusion matrices where R's reference values do not reach."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irls
from tests.conftest import simulate

METHODS = ["roc", "calibration", "hosmer_lemeshow", "confusion_matrix"]


def figures(fit, data=None):
    roc, calibration = fit.roc(data), fit.calibration(data)
    return np.concatenate(
        [
            [roc.auc, *roc.auc_ci, calibration.slope, calibration.intercept, calibration.brier],
            [fit.hosmer_lemeshow(data).statistic],
            calibration.table.to_numpy().ravel(),
            fit.confusion_matrix(data=data).to_numpy().ravel(),
        ]
    )


@pytest.fixture
def limit_fit(data):
    data.loc[data.index[data.y == 0][:15], "g"] = "none"
    with pytest.warns(irls.IrlsWarning):
        return irls.logit("y ~ x + g", data)


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ g + h", "y ~ w + h", "y ~ 1"])
def test_auc_is_mann_whitneys_statistic_and_the_area_under_the_curve(data, formula):
    fit = irls.logit(formula, data)
    p, roc = fit.predict().round(12), fit.roc()
    events, others = p[data.y == 1], p[data.y == 0]
    expected = stats.mannwhitneyu(events, others).statistic / (len(events) * len(others))
    assert roc.auc == pytest.approx(expected, rel=1e-12)
    threshold, x, y = roc.curve.to_numpy().T
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(expected, rel=1e-12)
    assert len(threshold) == p.nunique() + 1
    np.testing.assert_allclose(y, [(events >= t - 1e-11).mean() for t in threshold])
    np.testing.assert_allclose(x, [(others >= t - 1e-11).mean() for t in threshold])


def test_frequency_weights_equal_repeated_rows(data):
    weighted = irls.probit("y ~ x + g", data, freq_weights="w")
    repeated = irls.probit("y ~ x + g", data.loc[data.index.repeat(data.w)])
    np.testing.assert_allclose(figures(weighted), figures(repeated), rtol=1e-7)


def test_trials_equal_single_rows(data):
    cells = data.groupby(["w", "g"]).y.agg(["sum", "size"]).reset_index()
    grouped = irls.probit("Q('sum') ~ w + g", cells, trials="size")
    np.testing.assert_allclose(figures(grouped), figures(irls.probit("y ~ w + g", data)), rtol=1e-7)


@pytest.mark.parametrize("weight", [0.001, 1000])
def test_the_size_of_sampling_weights_does_not_narrow_intervals(data, weight):
    plain = irls.logit("y ~ x", data)
    weighted = irls.logit("y ~ x", data.assign(w=weight), weights="w", cov_type="HC0")
    np.testing.assert_allclose(weighted.roc().auc_ci, plain.roc().auc_ci)
    first, second = (fit.calibration(bins=2).table.iloc[:, :4] for fit in (weighted, plain))
    np.testing.assert_allclose(first, second)
    np.testing.assert_allclose(weighted.confusion_matrix(), weight * plain.confusion_matrix())
    with pytest.raises(irls.IrlsError, match="independent trials"):
        weighted.hosmer_lemeshow()


def test_clusters_keep_the_estimates_and_lose_what_assumes_independence(data):
    fit = irls.logit("y ~ x", data, cluster="cl")
    assert fit.roc().auc == irls.logit("y ~ x", data).roc().auc
    assert "CI" not in repr(fit.roc())
    assert fit.calibration().table.conf_low.isna().all()
    for refused in (lambda: fit.roc().auc_ci, fit.hosmer_lemeshow):
        with pytest.raises(irls.IrlsError, match="cluster"):
            refused()


def test_calibration_table_has_a_bin_for_each_of_few_values(data):
    table = irls.logit("y ~ h", data).calibration().table
    expected = data.groupby("h").y.agg(["mean", "sum", "size"]).sort_values("mean")
    np.testing.assert_allclose(table[["predicted", "events", "total"]], expected)
    for row in table.itertuples():
        wilson = stats.binomtest(int(row.events), int(row.total)).proportion_ci(method="wilson")
        assert (row.conf_low, row.conf_high) == pytest.approx(wilson)


def test_held_out_rows_with_gaps_an_offset_and_text_labels(data):
    def prepared(frame):
        return frame.assign(y=frame.y.map({0: "well", 1: "ill"}))

    fit = irls.logit("y ~ x + offset(z)", prepared(data), event="ill")
    new = prepared(simulate(200, seed=1))
    new.loc[:9, "x"] = np.nan
    p, ill = fit.predict(new)[10:], new.y[10:] == "ill"
    assert fit.calibration(new).brier == pytest.approx(((ill - p) ** 2).mean())
    table = fit.confusion_matrix(0.4, new)
    assert list(table.index) == list(table.columns) == ["well", "ill"]
    np.testing.assert_array_equal(table, pd.crosstab(ill, p >= 0.4))


def test_a_loaded_model_scores_held_out_rows(data, tmp_path):
    fit, new = irls.logit("y ~ x + g", data), simulate(seed=1)
    fit.save(tmp_path / "fit.json")
    loaded = irls.load(tmp_path / "fit.json")
    np.testing.assert_allclose(figures(loaded, new), figures(fit, new), rtol=1e-10)
    for name in METHODS:
        with pytest.raises(irls.IrlsError, match="without data="):
            getattr(loaded, name)()


def test_a_limit_fit_uses_its_limiting_probabilities(data, limit_fit):
    p = limit_fit.predict()
    u = stats.mannwhitneyu(p[data.y == 1], p[data.y == 0]).statistic
    assert limit_fit.roc().auc == pytest.approx(u / (data.y.sum() * (1 - data.y).sum()))
    calibration = limit_fit.calibration()
    assert (calibration.slope, calibration.intercept) == pytest.approx((1, 0), abs=1e-8)
    assert calibration.brier == pytest.approx(((data.y - p) ** 2).mean())
    assert 0 < limit_fit.hosmer_lemeshow(groups=30).p_value < 1


def test_an_impossible_outcome_has_no_calibration_slope(data, limit_fit):
    with pytest.warns(irls.IrlsWarning, match="exactly 0"):
        assert np.isnan(limit_fit.calibration(data.assign(y=1 - data.y)).slope)


def test_held_out_rows_that_are_separated_or_all_alike(data):
    fit = irls.logit("y ~ x", data)
    split = data.assign(y=(data.x > 0).astype(int))
    assert fit.roc(split).auc_ci == (1, 1)
    with pytest.warns(irls.IrlsWarning, match="separate"):
        assert fit.calibration(split).slope == np.inf
    with pytest.raises(irls.IrlsError, match="both outcomes"):
        fit.roc(data[data.y == 1])
    assert fit.confusion_matrix(data=data[data.y == 1]).loc[0].sum() == 0


def test_ranks_survive_probabilities_that_round_to_one(data):
    new = {"x": [100, 200, 300, 400], "y": [0, 0, 1, 1]}
    assert irls.logit("y ~ x", data).roc(new).auc == 1


def test_dask_sums_a_confusion_matrix_and_refuses_to_sort(data):
    dd = pytest.importorskip("dask.dataframe")
    fit = irls.logit("y ~ x + g", dd.from_pandas(data, npartitions=3))
    np.testing.assert_array_equal(
        fit.confusion_matrix(), pd.crosstab(data.y, fit.predict(data) >= 0.5)
    )
    with pytest.raises(irls.IrlsError, match="all the rows at once"):
        fit.roc()


@pytest.mark.parametrize("name", [*METHODS, "boundary"])
def test_counts_have_no_classification(data, name):
    with pytest.raises(irls.IrlsError, match="no meaning for the quasipoisson family"):
        getattr(irls.glm("count ~ x", data, "quasipoisson"), name)()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.calibration(bins=0), "bins=0"),
        (lambda fit: fit.hosmer_lemeshow(groups=2.5), "groups=2.5"),
        (lambda fit: fit.hosmer_lemeshow(), "tied predictions"),
        (lambda fit: fit.confusion_matrix(50), "between 0 and 1"),
        (lambda fit: fit.confusion_matrix(simulate()), "data="),
    ],
)
def test_refusals(data, call, message):
    with pytest.raises(irls.IrlsError, match=message):
        call(irls.logit("y ~ h", data))


def test_swapping_the_event_turns_the_confusion_matrix_around(data):
    usual, swapped = (irls.logit("y ~ x", data, event=e).confusion_matrix() for e in (1, 0))
    pd.testing.assert_frame_equal(swapped, usual.iloc[::-1, ::-1])
