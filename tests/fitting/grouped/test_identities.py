"""What must not change a fit of rows in groups."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import irls
from tests.fitting.grouped.data import conditional, counts, mixed, panel
from tests.support import refuses, seeds

every_model = pytest.mark.parametrize("model", [conditional, mixed, counts])
both_models = pytest.mark.parametrize("model", [conditional, mixed])


def assert_same(fit, other, rtol=1e-6):
    assert_allclose(fit.params, other.params, rtol=rtol, atol=1e-7)
    assert_allclose(fit.bse, other.bse, rtol=rtol)
    assert_allclose(fit.llf, other.llf, rtol=1e-8)


@every_model
@settings(max_examples=5)
@given(seed=seeds)
def test_any_order_of_rows(model, seed):
    data = panel(np.arange(60) % 7 + 1, sd=2, seed=seed)
    fit, other = (model("x + z", rows) for rows in (data, data.sample(frac=1, random_state=seed)))
    assert_same(fit, other)
    assert_allclose(fit.predict(), other.predict().sort_index(), rtol=1e-6)


@both_models
@pytest.mark.parametrize("kind", ["text", "date", "category", "float", "combined"])
def test_any_kind_of_label(model, kind):
    data = panel().sample(frac=1, random_state=0)
    labels = {
        "text": "no. " + data.id.astype(str),
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(data.id, unit="D"),
        "category": pd.Categorical(data.id, np.arange(70)[::-1]),
        "float": data.id / 7,
        "combined": data.id // 7,
    }
    group = "label" if kind != "combined" else "label:age" if model is mixed else ["label", "age"]
    relabelled = data.assign(label=labels[kind])
    fit, plain = model("x + z", relabelled, group), model("x + z", data)
    assert_same(fit, plain)
    assert_allclose(fit.predict(relabelled), plain.predict(data), rtol=1e-9)


@both_models
def test_rows_with_no_group_are_dropped(model):
    data = panel().assign(id=lambda d: d.id.where(d.index % 17 > 0))
    assert_same(model("x + z", data), model("x + z", data.dropna()))


@every_model
@pytest.mark.parametrize("errors", [{}, {"cov_type": "HC1"}, {"cluster": "region"}])
@pytest.mark.filterwarnings("ignore:.*(clusters|overdispersed)")
def test_frequencies_equal_repeated_rows(model, errors):
    data = panel().assign(copies=lambda d: d.copies * (d.index % 11 > 0))
    fit = model("x + z", data, freq_weights="copies", **errors)
    repeated = model("x + z", data.loc[data.index.repeat(data.copies)], **errors)
    assert_same(fit, repeated)
    assert (fit.nobs, fit.n_groups) == (repeated.nobs, repeated.n_groups)
    assert_allclose(fit.bic, repeated.bic)


def test_trials_equal_their_rows():
    data = panel([9] * 30)
    totals = data.groupby(["id", "arm"]).y.agg(y="sum", n="size").reset_index()
    fit, rows = mixed("arm", totals, trials="n"), mixed("arm", data)
    assert_allclose([*fit.params, *fit.bse], [*rows.params, *rows.bse], rtol=1e-6)
    assert_allclose(fit.group_sd_interval(), rows.group_sd_interval(), rtol=1e-5)


def test_pairs_are_a_logit_of_differences():
    data = panel([2] * 150)
    gaps = data.groupby("id")[["y", "x", "z"]].diff().dropna().query("y != 0")
    assert_same(conditional("x + z", data), irls.logit("y ~ 0 + x + z", gaps.assign(y=gaps.y > 0)))


@both_models
def test_many_copies_of_the_groups(model):
    """Enough rows for a start from a sample, and for several blocks."""
    data = panel(np.arange(60) % 7 + 1)
    large = pd.concat(data.assign(id=data.id + 60 * k) for k in range(300))
    fit, small = model("x + z", large.sample(frac=1, random_state=0)), model("x + z", data)
    assert_allclose(fit.params, small.params, rtol=1e-5)
    assert_allclose(fit.bse * 300**0.5, small.bse, rtol=1e-5)
    assert_allclose(fit.llf, 300 * small.llf, rtol=1e-8)


@every_model
def test_columns_need_no_rescaling(model):
    data = panel().assign(t=lambda d: (10 * d.z).round())
    data = data.assign(year=2000 + data.t, epoch=1.7e9 + 1e3 * data.x, tiny=data.copies / 1e9)
    fit = model("epoch + tiny + year + I(year**2) + I(year**3)", data)
    plain = model("x + copies + t + I(t**2) + I(t**3)", data)
    for ours, theirs in ((fit.params, plain.params), (fit.bse, plain.bse)):
        found = [*ours[["epoch", "tiny"]], ours.iloc[-1]]
        expected = [theirs["x"] / 1e3, theirs["copies"] * 1e9, theirs.iloc[-1]]
        assert_allclose(found, expected, rtol=1e-5)
    assert_allclose(fit.llf, plain.llf, rtol=1e-8)
    assert_allclose(fit.predict_interval(data), plain.predict_interval(data), rtol=1e-4)


@pytest.mark.parametrize("one_event", [False, True])
def test_a_groups_own_level_costs_a_conditional_logit_no_digits(one_event):
    data = panel().assign(x=lambda d: (64 * d.x).round())
    if one_event:
        data["y"] = 1 * (data.index % 4 == 0)
    moved = data.assign(x=data.x + 1.7e9 + 1e7 * data.id)
    assert_same(conditional("x + z", moved), conditional("x + z", data))


@both_models
def test_a_factor_of_many_levels_equals_its_dummies(model):
    data = panel([8] * 60).assign(month=lambda d: d.index % 13)
    dummies = pd.get_dummies(data.month, prefix="m", drop_first=True, dtype=float)
    for errors in ("nonrobust", "HC0"):
        plain = model(" + ".join([*dummies, "x"]), data.join(dummies), cov_type=errors)
        assert_same(model("C(month) + x", data, cov_type=errors), plain)


@both_models
def test_dask_with_whole_groups_in_its_partitions(model):
    data = panel()
    fit = model("x + arm", dd.from_pandas(data, npartitions=3), cov_type="HC0")
    plain = model("x + arm", data, cov_type="HC0")
    assert_same(fit, plain)
    assert_allclose(fit.predict(data), plain.predict(data), rtol=1e-6)
    assert_allclose(fit.predict(dd.from_pandas(data, npartitions=3)), plain.predict(data), 1e-6)


@both_models
def test_dask_that_splits_groups_is_refused_with_advice_that_works(model):
    data = panel().sample(frac=1, random_state=0, ignore_index=True)
    split = dd.from_pandas(data, npartitions=2)
    with refuses(r"data.shuffle\(on=\['id'\]\).persist\(\)"):
        model("x", split)
    assert_same(model("x", split.shuffle(on=["id"]).persist()), model("x", data))


def test_a_choice_is_not_predicted_from_part_of_its_group():
    data = panel()
    with refuses("shuffle"):
        conditional("x", data).predict(dd.from_pandas(data, npartitions=7)).compute()


@both_models
def test_polars(model):
    data = panel().assign(id=lambda d: "no. " + d.id.astype(str))
    frame = pl.DataFrame(data.to_dict("list"))
    fit, plain = model("x + arm", frame), model("x + arm", data)
    assert_same(fit, plain)
    assert isinstance(fit.predict(frame), pl.Series)
    assert_allclose(fit.predict(frame), plain.predict(data))
