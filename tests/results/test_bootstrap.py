"""`irls.bootstrap`: what the function is given, and what is made of its answers."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import irls
from tests.support import refuses, warns

FEW = "ignore:With only"


def mean(rows):
    return rows["y"].mean()


def resamples(data, **options):
    seen = []
    irls.bootstrap(lambda rows: seen.append(rows) or 0, data, **options)
    return seen[1 : 1 + options["repeats"]]


def test_a_share_has_the_binomials_spread_and_percentiles():
    data = pd.DataFrame({"y": [1] * 12 + [0] * 28})
    found = irls.bootstrap(mean, data, repeats=2000, alpha=0.16).iloc[0]
    assert found.tolist() == [
        0.3,
        approx(np.sqrt(0.3 * 0.7 / 40), rel=0.05),
        *stats.binom.ppf([0.08, 0.92], 40, 0.3) / 40,
        0,
    ]


@pytest.mark.filterwarnings(FEW)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.integers(0, 2)), max_size=20), st.booleans())
def test_each_draw_is_a_whole_cluster_under_labels_of_its_own(pairs, as_polars):
    data = pd.DataFrame([("a", 0), ("b", 0), *pairs], columns=["school", "seat"])
    data = data.assign(pupil=data.school + data.seat.astype(str), row=data.index)
    members = {tuple(rows) for _, rows in data.groupby("school").row}
    given_as = pl.from_pandas(data) if as_polars else data
    for rows in resamples(given_as, cluster=["school", "pupil"], repeats=3):
        assert type(rows) is type(given_as)
        rows = rows.to_pandas() if as_polars else rows
        assert rows.school.nunique() == len(members) and rows.index.is_unique
        assert {tuple(each) for _, each in rows.groupby("school").row} <= members
        assert rows.pupil.nunique() == rows.groupby(["school", "seat"]).ngroups
        assert rows.pupil.nunique() == rows.groupby(["pupil", "school", "seat"]).ngroups


def test_a_cluster_drawn_twice_is_two_groups_to_a_fit(data):
    def groups(rows):
        return len(irls.glm("x ~ z | cl", rows, "gaussian").fixed_effects()["cl"])

    found = irls.bootstrap(groups, data, cluster="cl", repeats=5).iloc[0]
    assert found["conf_low"] == found["conf_high"] == 40


def test_the_seed_alone_decides_and_the_data_is_untouched(data):
    def careless(rows):
        rows["y"] *= 2
        return mean(rows) / 2

    before, options = data.copy(), {"cluster": "cl", "repeats": 20}
    found = irls.bootstrap(careless, data, **options)
    assert_frame_equal(data, before)
    assert_frame_equal(found, irls.bootstrap(mean, pl.from_pandas(data), **options))
    assert not found.equals(irls.bootstrap(mean, data, seed=1, **options))


def test_a_resample_that_loses_its_reference_level_fails(data):
    data = data.assign(g=["Rare", *data.g[1:]])
    lost = sum("Rare" not in {*rows.g} for rows in resamples(data, repeats=20))
    with warns(rf"{lost} of 20 resamples failed.* do not both give 'g\[T.a\]'"):
        found = irls.bootstrap(lambda d: irls.glm("x ~ g", d, "gaussian").params, data, repeats=20)
    assert found["failed"].tolist() == [lost] * 4 and [*found.attrs["errors"].values()] == [lost]


def test_nan_fails_one_number_and_infinity_keeps_its_rank(data):
    def figures(rows):
        is_high = mean(rows) > mean(data)
        values = {"nan": np.nan if is_high else 1, "inf": np.inf if is_high else 1}
        return pd.Series(values).sort_index(ascending=bool(is_high))

    high = sum(mean(rows) > mean(data) for rows in resamples(data, repeats=30))
    with warns(f"{high} of 30 resamples failed or gave NaN"):
        found = irls.bootstrap(figures, data, repeats=30)
    assert found[["conf_low", "conf_high", "failed"]].to_numpy().tolist() == [
        [1, 1, high],
        [1, np.inf, 0],
    ]


def test_the_resamples_warnings_become_one(data):
    def noisy(rows):
        warnings.warn("Mind the gap.", stacklevel=1)
        return irls.logit("y ~ x + I(2 * x)", rows).params["x"]

    with warnings.catch_warnings(record=True, action="default") as caught:
        found = irls.bootstrap(noisy, data, repeats=10)
    assert [str(w.message)[:7] for w in caught] == ["Mind th", "Aliased", "10 of 1"]
    assert [*found.attrs["warnings"].values()] == [10, 10] and caught[-1].filename == __file__


def test_a_function_of_the_labels_and_few_clusters_are_warned_of(data):
    with warns("changes when the clusters are renumbered"):
        irls.bootstrap(lambda rows: mean(rows[rows.cl < 20]), data, cluster="cl", repeats=5)
    with warns("With only 3 clusters"):
        irls.bootstrap(mean, data, cluster="g", repeats=5)


def test_a_forest_plot_takes_the_result(data):
    found = irls.bootstrap(lambda rows: rows[["x", "z"]].mean(), data, repeats=5)
    assert [text.get_text() for text in irls.plot_estimates(found).get_yticklabels()] == ["x", "z"]


def test_the_bar_counts_resamples(data, capsys):
    irls.bootstrap(lambda rows: irls.logit("y ~ x", rows).params, data, repeats=7, progress=True)
    assert "7/7" in capsys.readouterr().err


def test_refusals(data):
    for words, function, rows, options in [
        ("a function of a frame first", data, mean, {}),
        ("data is a dict", mean, {"y": [1, 2]}, {}),
        ("data is a Series", mean, data.y, {}),
        ("data is a LazyFrame", mean, pl.from_pandas(data).lazy(), {}),
        ("at least 2 rows", mean, data[:1], {}),
        ("at least 2 clusters", mean, data.assign(cl=1), {"cluster": "cl"}),
        ("gave a DataFrame", lambda rows: rows, data, {}),
        ("gave a NoneType", lambda rows: None, data, {}),
        ("gave a BinomialResult", lambda rows: irls.logit("y ~ x", rows), data, {}),
        ("every resample.*ZeroDivision", lambda rows: 1 / rows.x.is_unique, data, {"repeats": 3}),
        ("repeats=1 must", mean, data, {"repeats": 1}),
        ("alpha=5 must", mean, data, {"alpha": 5}),
        ("must be a column's name", mean, data, {"cluster": data.cl}),
        ("no column 'town'", mean, data, {"cluster": "town"}),
        ("missing in 1 row", mean, data.assign(cl=data.cl[1:]), {"cluster": "cl"}),
        ("values of g occur in several clusters of cl", mean, data, {"cluster": ["cl", "g"]}),
    ]:
        with refuses(words):
            irls.bootstrap(function, rows, **options)
