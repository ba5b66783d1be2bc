"""A Dask frame gives the in-memory result, on the default scheduler and on worker processes."""

import os
import pickle
from functools import partial
from itertools import pairwise

import cloudpickle
import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import irls
from irls.fitting import separation
from irls.sources.on_dask import OnDask
from tests.conftest import simulate

pytestmark = pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")


def awkward(n):
    """Sorted by a factor, so that levels and the ones of `late` are absent from most partitions."""
    data = simulate(n).sort_values("g", ignore_index=True)
    data.loc[::17, "x"] = np.nan
    data.loc[5::41, "h"] = None
    return data.assign(
        late=1.0 * (data.index > 0.9 * n),
        site=[f"s{k:02}" for k in data.index * 12 // n],
        pure=data["y"] * (data["g"] != "c"),
        above=np.where(data["w"] == 2, data["y"], data["w"] > 2),
        successes=np.minimum(data["count"], data["w"]),
    )


def split(data, count=3):
    """Uneven partitions. The first and one other have no rows."""
    ends = [0, 0, *(len(data) * np.linspace(0, 1, count + 1)[1:] ** 1.3).astype(int)]
    ends.insert(2, ends[2])
    parts = [data.iloc[start:end] for start, end in pairwise(ends)]
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=data.iloc[:0])


@pytest.fixture(scope="module")
def data():
    return awkward(600)


@pytest.fixture(scope="module")
def ddf(data):
    return split(data)


@pytest.fixture(scope="module")
def large():
    return awkward(40_000)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            # Without this, the scheduler's health routes would still take port 8787.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    # By name: the configuration is pickled when a worker restarts, and a client cannot be.
    with client.as_current(), dask.config.set(scheduler="distributed"):
        yield client


@pytest.fixture(params=["default", "cluster"])
def scheduler(request):
    if request.param == "cluster":
        request.getfixturevalue("on_cluster")


@pytest.fixture
def passes(monkeypatch):
    """For each pass, the pickled size of what goes to the workers and of what comes back."""
    sizes, reduce = [], OnDask.reduce

    def measured(source, function):
        total = reduce(source, function)
        sent = cloudpickle.dumps((source.steps, function))
        assert b"dask_expr" not in sent
        sizes.append((len(sent), len(cloudpickle.dumps(total))))
        return total

    monkeypatch.setattr(OnDask, "reduce", measured)
    return sizes


def assert_close(found, expected):
    pd.testing.assert_frame_equal(found, expected, rtol=1e-8, atol=1e-12)


def assert_same_fit(formula, frame, data, family="binomial", **options):
    found, expected = (irls.glm(formula, rows, family, **options) for rows in (frame, data))
    assert found.params.index.equals(expected.params.index)
    theta = ["theta"] * (family == "negative_binomial")
    for name in ("params", "bse", "llf", "llnull", "deviance", "scale", "nobs", *theta):
        assert_allclose(getattr(found, name), getattr(expected, name), 1e-8, 1e-12, err_msg=name)
    assert (found.aliased, found.separated) == (expected.aliased, expected.separated)
    return found, expected


EVERYWHERE = {
    "factors": ("y ~ x + late + z + g * h + site:z", {}),
    "transforms": ("y ~ poly(x, 2) + standardize(z) + bs(center(pos), knots=[0])", {}),
    "clusters": ("y ~ x + late + z + g", {"cluster": ["cl", "site"], "cov_type": "HC1"}),
    "trials": ("successes ~ x + g", {"trials": "w", "offset": "z", "cov_type": "HC3"}),
    "pure_level": ("pure ~ g * x + I(2 * x)", {}),
}
BY_DEFAULT = {
    "intercept": ("y ~ 1", {}),
    "no_intercept": ("y ~ 0 + late + x", {}),
    "coded": ("y ~ late + x + site + C(w, Sum)", {"reference": {"site": "s03"}}),
    "splines": ("y ~ ns(x, knots=[0]) + cr(z, knots=[0], constraints='center')", {}),
    "expressions": ("y ~ np.log(pos) + g.isin(['a']) + I(x > 0) + pd.cut(z, [-9, 0, 9])", {}),
    "labels": ("h ~ x", {"event": "u"}),
    "sorted_response": ("I(g == 'b') ~ x", {}),
    "weights": ("y ~ x + g + offset(z)", {"weights": "count", "cov_type": "HC0"}),
    "frequencies": ("y ~ standardize(x) + g", {"freq_weights": "count", "cov_type": "HC2"}),
    "ridge": ("pure ~ late + x + g", {"ridge": 2.0}),
    "firth": ("pure ~ late + x + g", {"firth": True}),
    "probit": ("y ~ late + x + g", {"link": "probit"}),
    "aliased": ("y ~ x + z + I(x - z) + g + site", {}),
    "ill_conditioned": ("y ~ late + I(cl + 1990) + I((cl + 1990)**2)", {}),
    "threshold": ("above ~ w + x", {}),
    "poisson": ("count ~ x + g + offset(log(pos))", {"family": "poisson", "cov_type": "nonrobust"}),
    "quasipoisson": ("count ~ x + g", {"family": "quasipoisson"}),
    "quasibinomial": ("I(successes / w) ~ x", {"family": "quasibinomial", "weights": "w"}),
    "negative_binomial": ("count ~ x", {"family": "negative_binomial"}),
    "gaussian": ("pos ~ late + x + g", {"family": "gaussian"}),
    "gamma": ("pos ~ x + g", {"family": "gamma"}),
    "inverse_gaussian": ("pos ~ x + g", {"family": "inverse_gaussian"}),
}


@pytest.mark.parametrize("name", EVERYWHERE)
def test_fits_on_worker_processes(name, ddf, data, on_cluster):
    formula, options = EVERYWHERE[name]
    assert_same_fit(formula, ddf, data, **options)


@pytest.mark.parametrize("name", EVERYWHERE | BY_DEFAULT)
def test_fits_on_the_default_scheduler(name, ddf, data):
    formula, options = (EVERYWHERE | BY_DEFAULT)[name]
    assert_same_fit(formula, ddf, data, **options)


def test_many_partitions(data):
    assert_same_fit("y ~ late + x + site", dd.from_pandas(data, npartitions=20), data, cluster="cl")


def test_summary_counts_the_dropped_rows(data):
    blank = data.assign(z=data["z"].where(data.index > 300))  # no complete row in some partitions
    found, expected = assert_same_fit("y ~ x + z + h", split(blank), blank)
    assert str(found.summary()) == str(expected.summary())


def test_known_and_unknown_categories(ddf, data):
    known = pd.CategoricalDtype(["c", "unused", "a", "b"])
    fit, _ = assert_same_fit("y ~ g", ddf.astype({"g": known}), data.astype({"g": known}))
    assert fit.params.index.tolist() == ["Intercept", "g[T.a]", "g[T.b]"]
    unknown = ddf.astype({"g": "category", "w": "category"})
    assert not unknown["g"].cat.known
    assert_same_fit("y ~ g + w", unknown, data.astype({"g": "category", "w": "category"}))


def test_inference(ddf, data, scheduler):
    found, expected = assert_same_fit("y ~ x + g", ddf, data)
    assert_close(found.anova(), expected.anova())
    assert_close(found.marginal_effects(), expected.marginal_effects())


def test_more_inference(ddf, data):
    found, expected = assert_same_fit("y ~ x * g", ddf, data, weights="w", cov_type="nonrobust")
    for options in ({"by": "g"}, {"at": "mean"}, {"at": {"g": ["a", "c"]}}):
        assert_close(found.marginal_effects(**options), expected.marginal_effects(**options))
    assert_close(found.anova(), expected.anova())
    assert_close(found.vif(), expected.vif())
    smaller = irls.logit("y ~ x", data, weights="w", cov_type="nonrobust")
    assert_allclose(*(irls.lr_test(smaller, fit).statistic for fit in (found, expected)), 1e-8)
    found, expected = assert_same_fit("y ~ 1", ddf, data, firth=True)
    assert_close(found.tidy(), expected.tidy())


def test_saving_and_pickling(ddf, data, tmp_path):
    found, expected = assert_same_fit("pure ~ center(x) + g", ddf, data)
    found.save(tmp_path / "model.json")
    for copy in (irls.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(found))):
        assert_allclose(copy.predict(ddf).compute(), expected.predict(data), 1e-8)


def test_rows_come_back_lazily(ddf, data, scheduler):
    found, expected = assert_same_fit("y ~ center(x) + late + g", ddf, data, offset="z")
    for get in (
        lambda fit, new: fit.predict(new),
        lambda fit, new: fit.predict(new, "linear", offset=0.5),
        lambda fit, new: fit.predict_interval(new),
        lambda fit, new: fit.fittedvalues,
        lambda fit, new: fit.resid_deviance,
        lambda fit, new: fit.influence(),
        lambda fit, new: fit.dfbetas(),
    ):
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed eagerly")):
            lazy = get(found, ddf)
        assert isinstance(lazy, dd.Series | dd.DataFrame)
        assert_close(pd.DataFrame(lazy.compute()), pd.DataFrame(get(expected, data)))


def test_predictions_join_the_frame(data):
    frame, fit = dd.from_pandas(data, npartitions=3), irls.logit("y ~ x + g", data)
    assert_allclose(frame.assign(p=fit.predict(frame)).compute()["p"], fit.predict(data), 1e-12)
    assert_allclose(irls.logit("y ~ 1", data).predict(frame).compute(), [data["y"].mean()] * 600)
    with pytest.raises(irls.IrlsError, match="no column 'g'"):
        fit.predict(frame[["x"]])
    with pytest.raises(irls.IrlsError, match="never saw the level 'd'"):
        fit.predict(frame.assign(g="d")).compute()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ log(z)", {}),
        ("y ~ x + I(1 / late)", {}),
        ("y ~ exam", {}),
        ("y ~ x", {"missing": "raise"}),
        ("y ~ x + offset(g)", {}),
        ("y ~ x", {"weights": "g"}),
        ("y ~ I(y + 0.1 * pos)", {}),
    ],
)
def test_errors_on_workers_arrive_as_in_memory(formula, options, data, on_cluster):
    errors = []
    for rows in (data, dd.from_pandas(data, npartitions=1)):
        with pytest.raises(irls.IrlsError) as caught:
            irls.logit(formula, rows, **options)
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ bs(x, df=5)", r"all the rows at once.*knots=\["),
        ("y ~ ns(x, 3)", r"all the rows at once.*knots=\["),
        ("y ~ I(x - x.mean())", r"depends on other rows.*center\(x\)"),
        ("y ~ I(x / np.linalg.norm(x))", "depends on other rows"),
        ("y ~ pd.qcut(x, 3)", "depends on other rows"),
        ("y ~ pd.cut(x, 3)", "depends on other rows"),
    ],
)
def test_what_needs_all_rows_is_refused(formula, message, ddf, scheduler):
    with pytest.raises(irls.IrlsError, match=message):
        irls.logit(formula, ddf)


def test_a_statistic_is_refused_even_where_each_partition_is_constant(data):
    frame = split(data.assign(k=0.0)).map_partitions(lambda part: part.assign(k=len(part)))
    with pytest.raises(irls.IrlsError, match="depends on other rows"):
        irls.logit("y ~ I(k - k.mean())", frame)


def test_values_for_each_row_must_be_columns(ddf, data):
    for weights in (ddf["w"], data["w"].to_numpy()):
        with pytest.raises(irls.IrlsError, match="must be the name of a column"):
            irls.logit("y ~ x", ddf, weights=weights)
    for other in (ddf["z"], ddf["z"].mean(), data["z"], data["z"].to_numpy()[:300]):
        with pytest.raises(irls.IrlsError, match=r"'other'.*column"):
            irls.logit("y ~ I(pos * other)", dd.from_pandas(data, 2), env={"other": other})
    with pytest.raises(irls.IrlsError, match="Pass a Dask DataFrame"):
        irls.logit("y ~ x", ddf["x"])


def test_types_that_differ_between_partitions(data):
    parts = [data.iloc[:300], data.iloc[300:].astype({"w": float, "cl": float})]
    frame = dd.from_delayed(list(map(dask.delayed, parts)), meta=data.iloc[:0], verify_meta=False)
    assert_same_fit("y ~ x + C(w)", frame, data, cluster="cl")
    parts[1] = parts[1].astype({"z": str})
    for order in (parts, parts[::-1]):
        frame = dd.from_delayed(list(map(dask.delayed, order)), data.iloc[:0], verify_meta=False)
        with pytest.raises(irls.IrlsError, match="type differs between partitions"):
            irls.logit("y ~ z", frame)


@pytest.mark.parametrize("method", ["roc", "calibration", "hosmer_lemeshow"])
def test_what_would_collect_the_rows_says_so(method, ddf):
    fit = irls.logit("y ~ z", ddf)
    with pytest.raises(irls.IrlsError, match="Dask"):
        getattr(fit, method)()


def test_complete_separation(data):
    rows = data.assign(y=1 * (data["z"] > 0.3))
    with pytest.raises(irls.SeparationError, match=r"predicted perfectly in every row.* by z"):
        irls.logit("y ~ z", split(rows, 2))


def test_suspect_rows_are_collected_only_up_to_the_cap(ddf, monkeypatch):
    monkeypatch.setattr(separation, "MAX_COLLECTED_VALUES", 100)
    assert irls.logit("pure ~ g + x", ddf).separated == ["g[T.c]"]  # one distinct row
    with pytest.raises(irls.IrlsError, match="over 100 values of suspect rows"):
        irls.logit("pure ~ g * x", ddf)


def test_large_data_takes_few_passes(large, passes, scheduler):
    assert_same_fit("y ~ late + x + z + g + h", split(large), large)
    assert len(passes) <= 2 + 5  # the levels, the totals and sample, and then the solver


@pytest.mark.parametrize("formula", ["y ~ late + center(x) + site", "pure ~ g + x"])
def test_no_rows_travel_but_the_sample(formula, large, passes):
    fit, _ = assert_same_fit(formula, split(large), large, cluster="cl", cov_type="HC0")
    fit.marginal_effects()
    sent, returned = np.array(passes).T
    assert sent.max() < 20_000  # one column is 320,000 bytes
    assert (returned > 20_000).sum() == 1


def test_the_default_clustered_errors_collect_a_triangle_a_cluster(large, passes):
    rows = split(large)
    fit, _ = assert_same_fit("y ~ late + x", rows, large, cluster="cl")
    fit.marginal_effects()
    sent, returned = np.array(passes).T
    assert sent.max() < 20_000
    assert (
        np.sort(returned)[-2] < 2 * 8 * len(fit.params) ** 2 * large.cl.nunique() * rows.npartitions
    )


def test_suspect_rows_are_not_sent_back_to_the_workers(large, passes):
    assert_same_fit("pure ~ g * x", split(large), large)
    sent, returned = np.array(passes).T
    assert (returned > 20_000).sum() == 2  # the sample, and the suspects
    assert sent.max() < 20_000


def test_parquet_reads_only_the_used_columns(data, tmp_path, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

    dd.from_pandas(data, npartitions=3).to_parquet(tmp_path, write_index=False)
    read, original = set(), ArrowDatasetEngine._read_table

    def recording(*arguments, **options):
        table = original(*arguments, **options)
        read.update(table.column_names)
        return table

    monkeypatch.setattr(ArrowDatasetEngine, "_read_table", recording)
    fit, _ = assert_same_fit(
        "y ~ x + g", dd.read_parquet(tmp_path), data, weights="w", cov_type="nonrobust"
    )
    assert read == {"y", "x", "g", "w"}
    read.clear()
    fit.predict(dd.read_parquet(tmp_path)).compute()
    assert read == {"x", "g"}


def test_a_killed_worker_changes_nothing(data, on_cluster, tmp_path, monkeypatch):
    def die_once(folder, part):
        try:
            (folder / "armed").rename(folder / "fired")
        except FileNotFoundError:
            return part
        assert os.getpid() != test_process
        os._exit(1)

    def arming(source, function):
        if len(calls) == 3:
            (tmp_path / "armed").touch()
        calls.append(function)
        return reduce(source, function)

    test_process, calls, reduce = os.getpid(), [], OnDask.reduce
    frame = split(data).map_partitions(partial(die_once, tmp_path), meta=data.iloc[:0])
    calm, before = irls.logit("y ~ x + g", frame), set(on_cluster.run(os.getpid).values())
    monkeypatch.setattr(OnDask, "reduce", arming)
    shaken = irls.logit("y ~ x + g", frame)
    assert (tmp_path / "fired").exists() and len(calls) > 4
    assert len(before - set(on_cluster.run(os.getpid).values())) == 1
    assert shaken.params.equals(calm.params) and shaken.bse.equals(calm.bse)
    on_cluster.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize(("right", "options"), [("x", {"cluster": "id"}), ("C(id)", {})])
def test_a_label_is_the_same_in_every_partition(right, options):
    data = simulate().assign(id=lambda data: (data.cl % 5).astype(str))
    data.loc[0, "id"] = " "  # which must not turn that partition's labels into numbers
    fit, clean = (irls.logit(f"y ~ {right}", rows, **options) for rows in (split(data), data[1:]))
    assert_allclose(fit.bse, clean.bse, rtol=1e-8)
    parts = [data[:150].assign(id=data.cl % 5), data[150:]]
    with dask.config.set({"dataframe.convert-string": False}):
        mixed = dd.from_delayed(list(map(dask.delayed, parts)), data[:0], verify_meta=False)
        with pytest.raises(irls.IrlsError, match="differs between partitions"):
            irls.logit(f"y ~ {right}", mixed, **options)
