"""GEE against its definition, written with each cluster's whole matrix, and against the truth."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

import irls
from tests.fitting.gee.data import STRUCTURES, correlations, gee, visits
from tests.support import assert_close_fit, printed_row, prose, reloaded, seeds, warns

both = pytest.mark.parametrize("structure", STRUCTURES)
LINEAR = {"formula": "amount ~ x + arm", "family": "gaussian"}


def assert_is_whitened_least_squares(fit, data, structure, **errors):
    """At a logit's solution, least squares on the whitened working rows has all its figures."""
    mean, parts = fit.fittedvalues, []
    roots = np.sqrt(mean * (1 - mean))
    working = fit.linear_predictor + (data["y"] - mean) / roots**2
    table = fit.design_matrix().assign(working=working).mul(roots, axis=0)
    for _, rows in data.groupby("g"):
        matrix = correlations(structure, fit.working_correlation, rows["t"].to_numpy())
        parts.append(np.linalg.solve(linalg.sqrtm(matrix), table.loc[rows.index].to_numpy()))
    whitened, g = np.vstack(parts), np.sort(data["g"])
    env = {"columns": whitened[:, :-1]}
    frame = {"z": whitened[:, -1], "g": g}
    linear = irls.glm("z ~ 0 + columns", frame, "gaussian", cluster="g", env=env, **errors)
    found, expected = (each.tidy().drop(columns="term") for each in (fit, linear))
    assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@both
@settings(max_examples=10)
@given(seeds, st.sampled_from([None, "HC1", "HC3"]), st.sampled_from([-0.1, 0.6]))
def test_the_fit_and_its_small_sample_errors_are_those_of_whitened_rows(
    structure, seed, cov_type, alpha
):
    data = visits(structure, alpha, count=60, times=[0, 1, 2, 3, 6], seed=seed)
    fit = gee(data, structure, cov_type=cov_type)
    assert_is_whitened_least_squares(fit, data, structure, cov_type=cov_type)


@both
def test_a_large_factor_in_long_clusters(structure):
    """Its rows are kept sparse, and each cluster's are condensed."""
    data = visits(structure, count=60, times=range(70))
    data["level"] = np.random.default_rng(0).integers(60, size=len(data))
    fit = gee(data, structure, "y ~ x + C(level)")
    assert_is_whitened_least_squares(fit, data, structure)


@pytest.mark.parametrize(
    ("structure", "alpha", "times"),
    [
        ("exchangeable", 0.5, range(5)),
        ("exchangeable", -0.15, range(5)),
        ("ar1", 0.6, [0, 1, 2, 3, 7]),
        ("ar1", -0.6, [0, 1, 2, 3, 6]),
        ("ar1", 0.8, [0, 2, 4, 8, 12]),
        ("ar1", 0.3, [0, 0.25, 0.6, 1.5, 2]),
    ],
)
def test_the_truth_is_recovered_with_smaller_errors(structure, alpha, times):
    data = visits(structure, alpha, 20_000, times)
    fit = gee(data, structure, **LINEAR)
    assert fit.working_correlation == pytest.approx(alpha, abs=0.015)
    assert (abs(fit.params - [0, 0.5, 0.4]) < 3 * fit.bse).all()
    assert fit.bse["x"] < irls.glm(data=data, cluster="g", **LINEAR).bse["x"]
    other = gee(data, "ar1" if structure == "exchangeable" else "exchangeable", **LINEAR)
    assert fit.bse["x"] < other.bse["x"]


def test_the_unit_of_time_changes_only_the_power_of_the_correlation():
    data = visits("ar1", 0.8, times=[0, 2, 4, 8, 12])
    fit, days = gee(data, "ar1"), gee(data, "ar1", time=30.5 * data["t"] + 19_000)
    assert_close_fit(days, fit)
    assert days.working_correlation**30.5 == pytest.approx(fit.working_correlation, rel=1e-7)


def test_uneven_times_have_no_negative_correlation():
    data = visits("ar1", -0.6, 200)
    fit = gee(data, "ar1", time=data["t"] / 2)
    assert fit.working_correlation == 0
    assert_close_fit(fit, irls.logit("y ~ x + arm", data, cluster="g"))


def test_a_row_without_a_time_is_dropped_and_leaves_a_gap():
    data = visits("ar1")
    holed = data.assign(t=data["t"].mask(data.index % 11 == 2))
    assert_close_fit(gee(holed, "ar1"), gee(holed.dropna(), "ar1"))


@both
def test_dask_gives_the_fit_in_memory(structure):
    data = visits(structure, count=1500, times=[0, 1, 3, 4, 7])
    parts = dd.from_pandas(data.set_index(data["g"].to_numpy() // 400), npartitions=3)
    fit, expected = gee(parts, structure), gee(data, structure)
    assert_close_fit(fit, expected)
    assert_allclose(fit.glance(), expected.glance(), rtol=1e-7)


@both
def test_a_cluster_of_100_000_rows_needs_no_more_memory_than_small_ones(structure):
    def peak(sizes):
        rng, g = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
        x, noise = rng.normal(size=(2, len(g)))
        shared = np.append(1.5, rng.normal(size=len(sizes) - 1))[g]
        data = {"g": g, "t": np.arange(len(g)), "x": x, "amount": x + shared + 2 * noise}
        tracemalloc.start()
        fit = gee(data, structure, "amount ~ 0 + x", "gaussian")
        assert fit.params["x"] == pytest.approx(1, abs=0.02)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak([100_000] + [1000] * 100) < 2 * peak([5] * 40_000)


@both
def test_aliased_and_nearly_aliased_columns(structure):
    data = visits(structure)
    with warns(r"Aliased, so reported as NaN: I\(2 \* arm\)"):
        fit = gee(data, structure, "y ~ I(x + 1e7) + arm + I(2 * arm)")
    expected = gee(data, structure)
    assert_allclose(fit.tidy().iloc[1:3, 1:], expected.tidy().iloc[1:, 1:], rtol=1e-6)
    assert fit.qic == pytest.approx(expected.qic)


@both
def test_a_coefficient_of_one_cluster_has_no_error(structure):
    data = visits(structure)
    with warns("each rests on a single cluster"):
        fit = gee(data, structure, "amount ~ arm + I(g == 3)", "gaussian")
    assert fit.bse.isna().to_dict() == {name: "g == 3" in name for name in fit.params.index}


def test_a_row_whose_weight_underflows_counts_as_one_that_is_nearly_certain():
    data = visits().reset_index(drop=True)
    far, farther = (data.assign(x=data["x"].mask(data.index == 0, x)) for x in (300, 1e4))
    assert_close_fit(
        *(gee(each.assign(y=data["y"] | (data.index == 0))) for each in (far, farther))
    )


def test_everything_that_is_printed_names_the_model(tmp_path):
    data = visits("ar1")
    fit, other = gee(data, "ar1"), gee(data.assign(x=data["x"].round()), "ar1")
    alpha, loaded = f"{fit.working_correlation:.4f}", reloaded(fit, tmp_path / "gee.json")
    summary = prose(loaded.summary())
    assert summary.startswith("Logistic regression (GEE, AR(1))")
    assert f"Working correlation {alpha} (for rows 1 apart in t)" in summary
    assert f"QIC {fit.qic:.3f}" in summary
    assert "likelihood" not in summary and "Deviance" not in summary
    pd.testing.assert_frame_equal(loaded.glance(), fit.glance())
    table = irls.table([irls.logit("y ~ x + arm", data, cluster="g"), fit])
    assert printed_row(table, "Method") == ["GEE,", "AR(1)"]
    assert printed_row(table, "Working correlation") == [alpha]
    assert printed_row(table, "QIC") == [f"{fit.qic:.3f}"]
    pooled = irls.pool([fit, other]).glance().iloc[0]
    assert (
        pooled["working_correlation"] == (fit.working_correlation + other.working_correlation) / 2
    )
    assert "qic" not in pooled
