"""What GEE refuses, and that the advice leads to an answer."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import irls
from tests.fitting.gee.data import gee, visits
from tests.support import assert_close_fit, refuses, warns

DATA = visits().assign(w=lambda d: 1 + d["g"] % 3, band=lambda d: d["g"] // 10)
COUNTS = {"formula": "I(count**2) ~ x", "family": "negative_binomial"}
PLAIN = {"correlation": None, "time": None}


@pytest.mark.parametrize(
    ("options", "words", "remedies"),
    [
        ({"cluster": None}, "Pass their column as cluster=", [{"cluster": "g"}]),
        ({"correlation": "independence"}, "cluster= alone", [PLAIN]),
        ({"correlation": "unstructured"}, "'exchangeable'", [{"correlation": "exchangeable"}]),
        ({"correlation": "ar1"}, "Pass its column as time=", [{"time": "t"}]),
        ({"time": "t"}, "time= is for correlation='ar1'", [{"correlation": "ar1"}]),
        ({"cluster": ["g", "t"]}, "one kind of cluster", [{"cluster": "g"}, PLAIN]),
        ({"strata": "band"}, "A survey's design", [PLAIN]),
        ({"weights": "w"}, "weights= could bias", [{"weights": None, "trials": "w"}, PLAIN]),
        ({"freq_weights": "w"}, "rows or whole clusters", [PLAIN]),
        ({"information": "observed"}, "only the expected", [{"information": "expected"}, PLAIN]),
        ({"firth": True}, "no likelihood to penalise", [PLAIN | {"cluster": None}]),
        ({"formula": "y ~ x + (1 | g)"}, "plain terms", [PLAIN]),
        ({"formula": "y ~ x | t"}, "plain terms", [PLAIN, {"formula": "y ~ x + C(t)"}]),
        (COUNTS, "to estimate θ from", [{"theta": 2}, {"family": "poisson"}, PLAIN]),
        ({"formula": "I(2 * x) ~ x", "family": "gaussian"}, "every row exactly", []),
        ({"cluster": np.arange(len(DATA))}, "No cluster has two rows", [PLAIN]),
        ({"correlation": "ar1", "time": DATA["t"] * 1e-4}, "Divide time by", [{"time": "t"}]),
        ({"correlation": "ar1", "time": DATA["t"] * 1e15}, "Divide time by", [{"time": "t"}]),
        (
            {"correlation": "ar1", "time": DATA["t"] // 2},
            r"time repeats within a cluster of g in \d+ rows",
            [{"correlation": "exchangeable", "time": None}],
        ),
        (
            {"correlation": "ar1", "time": DATA["t"].replace({1: 1e-13})},
            "only 1e-13 apart",
            [{"time": "t"}],
        ),
    ],
)
def test_options(options, words, remedies):
    with refuses(words):
        gee(DATA, **options)
    for remedy in remedies:
        assert gee(DATA, **options | remedy).bse["x"] > 0


def test_dates_are_counted_in_days():
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA["t"], "D")
    with refuses(r"\(dates - dates.min\(\)\).dt.days"):
        gee(DATA, "ar1", time=dates)
    assert_close_fit(gee(DATA, "ar1", time=(dates - dates.min()).dt.days), gee(DATA, "ar1"))


@pytest.mark.parametrize(
    ("structure", "amounts", "words"),
    [
        ("exchangeable", [9, 9, 0, 0, -6, -6, -6, 0, 0], "as 1.26, .* between -0.5 and 1"),
        ("exchangeable", [9, -9, 9, -9, 0, 0, 0, 1, -1], "as -0.894, .* between -0.5 and 1"),
        ("ar1", [9, -9, 9, -9, 0, 0, 0, 1, -1], "as -1.12, but it must lie between -1 and 1"),
    ],
)
def test_a_correlation_outside_its_range(structure, amounts, words):
    data = {"g": [0, 0, 1, 1, 2, 2, 2, 3, 4], "t": np.arange(9), "amount": amounts}
    with refuses(f"{words}. Drop correlation="):
        gee(data, structure, "amount ~ 1", "gaussian")
    assert gee(data, structure, "amount ~ 1", "gaussian", **PLAIN).bse.item() > 0


def test_separation():
    data = DATA.assign(level=np.where(DATA["y"] * DATA["x"] > 1, "rare", DATA["arm"]))
    with refuses(r"no finite estimate for level\[T.rare\].*Merge sparse levels"):
        gee(data, formula="y ~ level")
    assert gee(data.replace({"level": {"rare": "1"}}), formula="y ~ level").bse.min() > 0
    with warns("Separation"):
        gee(data, formula="y ~ level", **PLAIN)


def test_the_equations_need_steps_of_their_own():
    start = irls.logit("y ~ x + arm", DATA).params
    with pytest.raises(irls.ConvergenceError, match=r"estimating equations.*Raise max_iter"):
        gee(DATA, start=start, max_iter=2)
    assert_close_fit(gee(DATA, start=start), gee(DATA))


def test_a_cluster_across_partitions():
    parts = dd.from_pandas(DATA.reset_index(drop=True), npartitions=2)
    with refuses(r"data.shuffle\(on=\['g'\]\).persist\(\)"):
        gee(parts)
    assert_close_fit(gee(parts.shuffle(on=["g"]).persist()), gee(DATA))


def test_wald_tests_take_the_place_of_the_likelihood():
    fit = gee(DATA)
    with refuses(r"has none. Use wald_test\(\) or anova\(\)"):
        irls.lr_test(gee(DATA, formula="y ~ x"), fit)
    assert fit.anova().loc["arm", "p_value"] == pytest.approx(fit.pvalues["arm"])


def test_two_structures_are_not_pooled():
    with refuses("differ in their model"):
        irls.pool([gee(DATA), gee(DATA, "ar1")])
