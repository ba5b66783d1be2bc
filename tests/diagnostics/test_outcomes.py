"""The rows that ROC and calibration judge: weighted, clustered or held out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irls
from tests.conftest import simulate
from tests.support import warns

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


def test_held_out_rows_that_are_separated_or_all_alike(data):
    fit = irls.logit("y ~ x", data)
    split = data.assign(y=(data.x > 0).astype(int))
    assert fit.roc(split).auc_ci == (1, 1)
    with pytest.warns(irls.IrlsWarning, match="separate"):
        assert fit.calibration(split).slope == np.inf
    with pytest.raises(irls.IrlsError, match="both outcomes"):
        fit.roc(data[data.y == 1])
    assert fit.confusion_matrix(data=data[data.y == 1]).loc[0].sum() == 0


@pytest.mark.parametrize("name", sorted({*METHODS, "boundary"} - {"calibration"}))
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
        (lambda fit: fit.confusion_matrix(simulate(), simulate()), "between 0 and 1"),
    ],
)
def test_refusals(data, call, message):
    with pytest.raises(irls.IrlsError, match=message):
        call(irls.logit("y ~ h", data))


@pytest.mark.parametrize("option", ["weights", "freq_weights"])
def test_held_out_rows_without_their_weights(data, option):
    fit = irls.logit("y ~ x", data, cov_type="nonrobust", **{option: "w"})
    with warns(rf"no column for {option} \(w\), so its rows count equally"):
        auc = fit.roc(data.drop(columns="w")).auc
    events, others = (data["x"][data["y"] == value].to_numpy() for value in (1, 0))
    assert auc == pytest.approx((events[:, None] > others).mean(), rel=1e-12)


def test_held_out_rows_for_a_fit_with_an_array_of_weights(data):
    fit = irls.logit("y ~ x", data, weights=data["w"].to_numpy(), cov_type="nonrobust")
    with warns("count equally") as caught:
        fit.roc(data)
    assert "((" not in str(caught[0].message)
