"""What a grouped fit must refuse or get right once it is used."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.fitting.grouped.data import conditional, counts, mixed, panel
from tests.support import refuses, reloaded, warns

DATA = panel(sizes=(6,) * 40)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.id, unit="D")
both_models = pytest.mark.parametrize("model", [conditional, mixed])


@pytest.fixture(scope="module")
def fit():
    return mixed("x", DATA)


@pytest.mark.parametrize("size", [2, 3, 4])
@pytest.mark.parametrize("all_exposed", [1, 10, 500])
def test_an_empty_discordant_cell_gives_an_infinite_odds_ratio(size, all_exposed):
    case = [1] + [0] * (size - 1)
    x = case * 10 + [0] * size * 10 + [1] * size * all_exposed
    sets = pd.DataFrame({"x": x, "y": case * (20 + all_exposed), "id": np.arange(len(x)) // size})
    with warns("Separation"):
        assert conditional("x", sets).params["x"] == np.inf


@pytest.mark.parametrize("weight", [1000.5, 3])
@pytest.mark.parametrize(
    "errors",
    [
        {"cov_type": "HC0"},
        {"cluster": "id"},
        {"cluster": "id", "cov_type": "nonrobust"},
        {"strata": "half"},
    ],
)
def test_no_errors_admit_sampling_weights_to_a_random_intercept(weight, errors):
    with refuses("amount of data"):
        mixed("x", DATA.assign(w=weight, half=DATA.id % 2), weights="w", **errors)


@pytest.mark.parametrize("unit", [1, 365])
def test_the_icc_of_rates_is_that_of_their_counts(unit):
    data = DATA.assign(t=DATA.copies * unit)
    expected = counts("x + offset(log(t))", data, cov_type="HC0")
    rates = counts("x", data.assign(count=data["count"] / data.t), weights="t", cov_type="HC0")
    variance = expected.group_sd**2
    assert_allclose(rates.icc, variance / (variance + np.log1p(1 / data["count"].mean())), 1e-5)


TYPES = {
    "integer, text": (DATA.id, DATA.id.astype(str)),
    "padded text, integer": (DATA.id.map("{:03}".format), DATA.id),
    "float, text": (DATA.id * 1.0, DATA.id.astype(str)),
    "double, single": (DATA.id + 0.1, (DATA.id + 0.1).astype("float32")),
    "single, double": ((DATA.id + 0.1).astype("float32"), DATA.id + 0.1),
    "time, text": (DAYS, DAYS.astype(str)),
    "text, time": (DAYS.astype(str), DAYS),
    "zoned, naive": (DAYS.dt.tz_localize("Asia/Dhaka"), DAYS),
    "period, text": (DAYS.dt.to_period("D"), DAYS.astype(str)),
}


@pytest.mark.parametrize("types", TYPES)
def test_a_known_group_in_another_type_is_refused(types, path):
    own, other = (DATA.assign(id=each) for each in TYPES[types])
    fit = mixed("x", own[own.id != own.id[0]])
    for each in (fit, reloaded(fit, path)):
        assert each.group_effects().index.tolist() == sorted(set(own.id[6:]))
        assert each.predict(own[:6]).equals(each.predict(own[:6], marginal=True))
        for use in (each.predict, each.score):
            with refuses("another type"):
                use(other)


def test_a_new_group_may_have_any_type(fit):
    rows = {"x": [0, 0, 0], "id": ["new", 1000, 0.5]}
    assert fit.predict(rows).equals(fit.predict(rows, marginal=True))


def test_a_group_named_in_two_types_is_refused():
    data = DATA.assign(id=DATA.id.astype(object).where(DATA.index % 2 == 0, DATA.id.astype(str)))
    for model in (conditional, mixed, lambda x, data: irls.logit(f"y ~ {x} | id", data)):
        with refuses("both as text and as a number"):
            model("x", data)


@both_models
def test_partitions_must_name_their_groups_in_one_type(model):
    def in_two_types(part):
        return part.assign(id=part.id.astype(str) if part.index[0] else part.id.astype(object))

    parts = dd.from_pandas(DATA[3:].reset_index(drop=True), npartitions=2)
    with refuses("type"):
        model("x", parts.map_partitions(in_two_types, meta=DATA[:0].astype({"id": object})))


@pytest.mark.parametrize("check", ["calibration", "hosmer_lemeshow", "plot_calibration"])
def test_calibration_needs_rows_that_did_not_shape_the_effects(fit, check):
    with refuses("has not seen"):
        getattr(fit, check)()


def test_held_out_rows_are_calibrated(fit):
    new = panel(seed=1).assign(id=-1)
    line = irls.logit("y ~ I(log(p / (1 - p)))", new.assign(p=fit.predict(new)))
    assert_allclose(fit.calibration(new).slope, line.params.iloc[1], 1e-6)


def test_a_likelihood_ratio_needs_one_quadrature(fit, path):
    laplace, larger = mixed("x", DATA, quadrature=1), mixed("x + z", DATA)
    for smaller in (laplace, reloaded(laplace, path)):
        with refuses("Give both quadrature=1"):
            irls.lr_test(smaller, larger)
    with refuses("same quadrature="):
        irls.lr_test(mixed("x", DATA, quadrature=3), larger)
    for small, large in [(laplace, mixed("x + z", DATA, quadrature=1)), (fit, larger)]:
        test = irls.lr_test(reloaded(small, path), large)
        assert_allclose(test.statistic, 2 * (large.llf - small.llf))


def test_averages_are_not_given_for_single_groups(fit):
    for ask in (
        lambda: fit.margins(by="id"),
        lambda: fit.margins(by=DATA.id),
        lambda: fit.margins(by=["id", "arm"], data=DATA),
        lambda: fit.marginal_effects(by="id"),
        lambda: fit.margins(at={"id": 3}),
        lambda: fit.plot_effect("x", by="id"),
    ):
        with refuses(r"group_effects\(\)"):
            ask()


def test_a_choice_counts_each_copy_of_a_row():
    fit = conditional("x", DATA, freq_weights="copies")
    repeated = DATA.loc[DATA.index.repeat(DATA.copies)]
    expected = conditional("x", repeated).predict_interval(repeated).groupby(level=0).first()
    assert_allclose(fit.fittedvalues, expected.estimate[fit.fittedvalues.index], 1e-6)
    assert_allclose(fit.predict_interval(DATA), expected, 1e-6)
    assert_allclose(fit.predict(dd.from_pandas(DATA, 1)).compute(), expected.estimate, 1e-6)
    assert_allclose(fit.predict({"x": [1, 1], "id": [0, 0]}), 0.5)
    with refuses("copies"):
        fit.predict({"x": [1, 1], "id": [0, 0], "copies": [1, -2]})


@both_models
def test_robust_errors_are_clustered_by_group(model, path):
    data = panel(sizes=(40,) * 5)
    for own, same in (("HC1", "HC0"), ("HC2", None), ("HC3", "HC3")):
        robust = model("x", data, cov_type=own)
        clustered = model("x", data, cluster="id", cov_type=same)
        for fit in (robust, reloaded(robust, path)):
            assert_allclose(fit.conf_int(), clustered.conf_int())


def test_group_effects_are_drawn_with_their_labels(fit):
    ax = irls.plot_estimates(fit.group_effects(alpha=0.1).tail(2))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["id = 38", "id = 39"]
    assert ax.get_xlabel().startswith("Group effects") and "90%" in ax.get_xlabel()
