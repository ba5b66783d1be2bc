"""Design-based errors: identities that hold for every model, and refusals."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import irls
from tests.categories import assert_same_numbers, graded, quietly
from tests.support import assert_close_fit, design_of, prose, refuses, reloaded, seeds, warns

DESIGN = {"strata": "stratum", "cluster": "psu"}


def surveyed(n=360, seed=0):
    """Four strata of five units, each of three groups of rows. Only `psu` repeats across strata."""
    data, row = graded(n, seed), np.arange(n)
    group = row % 60
    data["count"] *= 1 + group % 3
    return data.assign(
        group=group,
        unit=group // 3,
        stratum=group // 15,
        psu=group // 3 % 5,
        sw=0.5 + group % 7 / 3,
        one=1,
        inside=data.pos > 1.5,
    )


MODELS = {
    "logit": lambda d, **o: irls.logit("y ~ x + g", d, **o),
    "negative binomial": lambda d, **o: irls.glm("count ~ x + g", d, "negative_binomial", **o),
    "multinomial": lambda d, **o: irls.multinomial("grade ~ x + g", d, **o),
    "ordinal": lambda d, **o: irls.ordinal("grade ~ x + g", d, **o),
    "clogit": lambda d, **o: irls.clogit("y ~ x + g", d, group="group", **o),
    "fixed effects": lambda d, **o: irls.glm("count ~ x + z | g + h", d, "poisson", **o),
    "random intercept": lambda d, **o: irls.glm("count ~ x + (1 | group)", d, "poisson", **o),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture
def sample():
    return surveyed()


def dense_covariance(fit, data, used):
    """Of a weighted logit, with a zero score in each row that is not `used`."""
    x, weights = design_of(data, "x", "z"), data.sw.to_numpy() * used
    mean = 1 / (1 + np.exp(-x @ fit.params.to_numpy()))
    bread = np.linalg.inv(x.T * (weights * mean * (1 - mean)) @ x)
    scores = pd.DataFrame(x * (weights * (data.y.to_numpy() - mean))[:, None])
    totals = scores.groupby([data.stratum, data.psu]).sum().groupby(level=0)
    meat = sum(len(own) * np.cov(own.T) if len(own) > 1 else own.T @ own for _, own in totals)
    return bread @ np.asarray(meat) @ bread


@settings(max_examples=20)
@given(seeds, st.booleans(), st.sampled_from(["subpop", "missing", "zero"]))
def test_rows_that_are_left_out_keep_their_units(seed, has_units, how):
    rng, data = np.random.default_rng(seed), surveyed(150, seed)
    data["stratum"] = rng.geometric(0.4, 150)
    data["psu"] = rng.integers(0, 4, 150) if has_units else np.arange(150)
    used = ((rng.random(150) < 0.8) & (data.psu != 1)).to_numpy()
    given = {
        "subpop": data.assign(inside=used),
        "missing": data.assign(inside=True, x=data.x.where(used)),
        "zero": data.assign(inside=1, sw=data.sw * used),
    }[how]
    options = {"strata": "stratum", "cluster": "psu" if has_units else None, "lonely": "center"}
    fit = irls.logit("y ~ x + z", given, weights="sw", subpop="inside", **options)
    assert_allclose(fit.cov_params(), dense_covariance(fit, data, used), rtol=1e-7, atol=1e-12)
    sizes = data.groupby("stratum").psu.nunique()[data.stratum[used].unique()]
    occupied = len(data[used].drop_duplicates(["stratum", "psu"]))
    assert fit.wald_test("x").df_denominator == min((sizes - 1).sum(), occupied - 1)


@every_model
def test_one_stratum_is_clustering(model, sample):
    fit = model(sample, strata="one", cluster="unit")
    assert_same_numbers(fit.tidy(), model(sample, cluster="unit", cov_type="HC0").tidy())


@quietly
@pytest.mark.parametrize("name", [name for name in MODELS if name != "random intercept"])
@pytest.mark.parametrize("cluster", ["unit", None])
def test_a_subgroup_has_the_errors_of_vanishing_weights(name, cluster, sample):
    model = MODELS[name]
    inside, design = sample.unit % 5 != 1, {"strata": "stratum", "cluster": cluster}
    fit = model(sample, weights="sw", subpop=inside, **design)
    whole = model(sample, weights=sample.sw * np.where(inside, 1, 1e-11), **design)
    assert_allclose([fit.params, fit.bse], [whole.params, whole.bse], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(("cluster", "count"), [("unit", 20), (None, 60)])
def test_a_random_intercept_takes_a_subgroup_but_no_sampling_weights(cluster, count, sample):
    """In one stratum, the empty units change only the factor G/(G − 1)."""
    model, inside = MODELS["random intercept"], sample.unit % 5 != 1
    fit = model(sample, subpop=inside, cluster=cluster)
    filtered, kept = model(sample[inside], cluster=cluster or "group", cov_type="HC0"), 0.8 * count
    assert_allclose(fit.bse**2 * (1 - 1 / count), filtered.bse**2 * (1 - 1 / kept), rtol=1e-6)
    with refuses("sampling weights would change"):
        model(sample, weights="sw", **DESIGN)


@every_model
def test_labels_and_order_do_not_matter(model, sample):
    fit = model(sample, strata="stratum", cluster="unit")
    text = sample.astype({"stratum": str, "psu": str}).sample(frac=1, random_state=0)
    assert_same_numbers(model(text, **DESIGN).tidy(), fit.tidy(), rtol=1e-6)


@quietly
@every_model
def test_strata_of_two_equal_units_have_no_variance(model, sample):
    twins = pd.concat(
        sample.assign(stratum=sample.unit, psu=k, group=sample.group + 60 * k) for k in (0, 1)
    )
    assert not (model(twins.reset_index(drop=True), **DESIGN).bse > 1e-6).any()


@pytest.mark.parametrize("cluster", ["psu", None])
def test_fixed_effects_equal_dummies(cluster, sample):
    options = {"weights": "sw", "strata": "stratum", "cluster": cluster, "subpop": "inside"}
    fit = irls.logit("y ~ x + z | g + h", sample, **options)
    dummies = irls.logit("y ~ x + z + g + h", sample, **options)
    assert_same_numbers(fit.tidy(), dummies.tidy().query("term in ['x', 'z']"))
    assert_same_numbers(fit.marginal_effects(), dummies.marginal_effects(variables=["x", "z"]))
    assert_same_numbers(fit.margins(at={"x": [0, 1]}), dummies.margins(at={"x": [0, 1]}))


def test_two_outcomes_are_a_logit(sample):
    options = {"weights": "sw", "strata": "stratum", "subpop": "inside"}
    fit = irls.logit("y ~ x + g", sample, **options)
    assert_close_fit(irls.multinomial("y ~ x + g", sample, **options), fit)
    assert_allclose(irls.ordinal("y ~ x + g", sample, **options).bse, np.roll(fit.bse, -1))


@pytest.mark.parametrize("cluster", ["psu", None])
def test_brants_test_takes_the_design(cluster, sample):
    """Two logits of stacked rows, which keep their units, have the same joint covariance."""
    sample["psu"] = sample.psu if cluster else sample.index
    options = {"weights": "sw", "strata": "stratum", "subpop": "inside"}
    fit = irls.ordinal("grade ~ x", sample, cluster=cluster, **options)
    cuts = [sample.assign(y=sample["rank"] <= cut, cut=cut) for cut in (0, 1)]
    both = irls.logit("y ~ x * cut", pd.concat(cuts, ignore_index=True), cluster="psu", **options)
    expected = both.wald_test("x:cut")
    found = fit.proportional_odds_test().loc["x"]
    assert_allclose(found, [1, expected.statistic, expected.p_value], rtol=1e-6)


@pytest.mark.parametrize("cluster", ["psu", None])
@pytest.mark.parametrize("kind", [pl.from_pandas, lambda data: dd.from_pandas(data, 3)])
def test_other_frames(kind, cluster, sample):
    data = sample.astype({"stratum": str}).sort_values("unit", ignore_index=True)
    data.loc[data.unit < 8, "inside"] = False  # a whole partition
    data.loc[data.unit == 12, "x"] = np.nan
    options = {"weights": "sw", "strata": "stratum", "cluster": cluster, "subpop": "inside"}
    fit, expected = (irls.logit("y ~ x + g", each, **options) for each in (kind(data), data))
    assert_same_numbers(fit.tidy(), expected.tidy())


def test_arrays_and_categoricals(sample):
    fit = irls.logit("y ~ x", sample, subpop="inside", **DESIGN)
    strata = pd.Categorical(sample.stratum, [9, 3, 2, 1, 0])
    options = {"cluster": sample.psu.to_numpy(), "subpop": sample.inside.astype("boolean")}
    assert_same_numbers(irls.logit("y ~ x", sample, strata=strata, **options).tidy(), fit.tidy())


def test_a_design_column_can_be_a_term(sample):
    fit = irls.logit("y ~ x + stratum + psu", sample, **DESIGN)
    copied = sample.assign(a=sample.stratum, b=sample.psu)
    assert_close_fit(fit, irls.logit("y ~ x + a + b", copied, **DESIGN))


def test_frequencies_within_units_are_repeated_rows(sample):
    repeated = sample.loc[sample.index.repeat(sample.w)]
    fit = irls.logit("y ~ x", sample, freq_weights="w", **DESIGN)
    assert_close_fit(fit, irls.logit("y ~ x", repeated, **DESIGN))


@quietly
def test_a_separated_level_keeps_its_unit(sample):
    sample.loc[sample.unit == 3, ["g", "y"]] = ["d", 0]
    fit = irls.logit("y ~ x + g", sample, **DESIGN)
    rest = irls.logit("y ~ x + g", sample, subpop=sample.g != "d", **DESIGN)
    assert_same_numbers(fit.tidy().query("term != 'g[T.d]'"), rest.tidy())


def test_a_term_of_one_unit_has_no_error(sample):
    with warns("Design-based errors are NaN for treated: each rests on a single unit"):
        fit = irls.logit("y ~ x + treated", sample.assign(treated=1 * (sample.unit == 3)), **DESIGN)
    assert fit.bse.isna().tolist() == [False, False, True]


def test_the_summary_states_the_design(sample):
    sample.loc[sample.stratum == 0, "inside"] = False
    text = prose(irls.logit("y ~ x", sample, subpop="inside", **DESIGN).summary())
    assert "3 strata of stratum, 15 units of psu, 12 degrees of freedom" in text
    assert f"{(~sample.inside).sum()} outside the subgroup" in text


@pytest.mark.parametrize(
    ("family", "options", "is_shown"),
    [
        ("binomial", {"weights": "sw"}, False),
        ("binomial", {"weights": "sw", **DESIGN}, False),
        ("binomial", DESIGN, False),
        ("gaussian", {"weights": "sw", **DESIGN}, False),
        ("gaussian", {"weights": "sw"}, True),
        ("binomial", {"freq_weights": "w", "cluster": "unit"}, True),
    ],
)
def test_reports_leave_out_a_surveys_likelihood(family, options, is_shown, sample):
    fit = irls.glm("y ~ x", sample, family, **options)
    summary, table = str(fit.summary()), str(irls.table(fit))
    shown = ["Log-likelihood" in summary, "Deviance" in summary, "Log-likelihood" in table]
    assert shown == [is_shown] * 3
    assert np.isfinite([fit.llf, fit.deviance]).all()
    assert f"{fit.deviance:,.3f}" in str(irls.table(fit, stats="deviance"))


def test_a_lonely_unit_is_refused_with_advice_that_works(sample):
    inside = (sample.stratum != 2) | (sample.psu == 0)
    with refuses("one sampling unit where .*stratum.* is 2.*subpop=.*merge.*lonely='center'"):
        irls.logit("y ~ x", sample[inside], **DESIGN)
    fits = [
        irls.logit("y ~ x", sample, subpop=inside, **DESIGN),
        irls.logit("y ~ x", sample[inside], strata=sample.stratum[inside] // 2, cluster="unit"),
        irls.logit("y ~ x", sample[inside], lonely="center", **DESIGN),
    ]
    assert [fit.wald_test("x").df_denominator for fit in fits] == [15, 14, 12]
    assert "In 1 of the strata" in prose(fits[2].summary())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"strata": "unit", "cluster": "stratum"}, "No stratum has two"),
        ({"strata": "stratum", "cov_type": "HC1"}, "take no cov_type"),
        ({"strata": "stratum", "cov_type": "nonrobust"}, "take no cov_type"),
        ({"strata": "stratum", "cluster": ["psu", "g"]}, "one column of sampling units"),
        ({"strata": "stratum", "freq_weights": "w"}, "as weights=, or repeat the rows"),
        ({"strata": "stratum", "firth": True}, "strata and subpop"),
        ({"strata": "stratum", "lonely": "adjust"}, "'center'"),
        ({"strata": "strata"}, "stratum"),
        ({"subpop": "g"}, "Pass a comparison"),
        ({"subpop": "w"}, "Pass a comparison"),
        ({"subpop": np.zeros(360, bool)}, "subpop= marks none"),
    ],
)
def test_refusals(options, words, sample):
    with refuses(words):
        irls.logit("y ~ x", sample, **options)


def test_a_group_must_lie_in_one_stratum(sample):
    with refuses("strata .* varies within a group"):
        irls.clogit("y ~ x", sample, group="group", strata="g")


def test_a_joint_test_beyond_the_degrees_of_freedom(sample):
    fit = irls.logit("y ~ x + z + g", sample, strata=sample.stratum // 2, cluster=sample.psu % 2)
    with refuses("too few clusters or units"):
        fit.wald_test("x, g")
    assert fit.wald_test("g").df_denominator == 2 - 2 + 1


def test_the_refusal_of_a_likelihood_names_the_design(sample):
    with refuses("strata"):
        irls.logit("y ~ x", sample, strata="stratum").conf_int(method="profile")


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "sw"},
        {"weights": "sw", "family": "quasibinomial"},
        {"cluster": "unit"},
        {"subpop": "inside"},
        DESIGN,
    ],
)
def test_no_advice_gives_up_the_design(options, sample):
    rows, options = sample.assign(y=sample.y * (sample.g != "c")), {"family": "binomial"} | options
    with warns("merge sparse levels, or drop the term") as caught:
        fit = irls.glm("y ~ x + g", rows, **options)
    messages = [str(each.message) for each in caught]
    for call in (
        lambda: fit.wald_test("g"),
        lambda: fit.conf_int(method="profile"),
        lambda: irls.lr_test(fit, fit),
        lambda: irls.pool([fit, fit]),
    ):
        with pytest.raises(irls.IrlsError) as refusal:
            call()
        messages.append(str(refusal.value))
    for word in ("firth", "ridge", "nonrobust", "model-based"):
        assert word not in " ".join(messages)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("options", [DESIGN, {"subpop": "inside"}, DESIGN | {"weights": "sw"}])
def test_no_design_has_an_information_criterion(family, options, sample):
    fit = irls.glm("y ~ x", sample, family, **options)
    assert np.isnan([fit.aic, fit.bic]).all() and "AIC" not in str(fit.summary())


def test_a_subgroup_in_few_units_has_their_degrees_of_freedom(tmp_path):
    data = surveyed(3000)
    inside = data["unit"].isin([0, 1, 5, 6])
    fit = irls.logit("y ~ x", data, subpop=inside, **DESIGN)
    assert_allclose(fit.pvalues, 2 * stats.t.sf(fit.tvalues.abs(), 4 - 1))
    assert "3 degrees of freedom" in prose(fit.summary())
    assert_allclose(reloaded(fit, tmp_path / "fit.json").conf_int(), fit.conf_int())
    rows = irls.glm("z ~ x", data, "gaussian", strata="stratum", subpop=data.index < 14)
    assert_allclose(rows.pvalues, 2 * stats.t.sf(rows.tvalues.abs(), 14 - 1))
    wide = irls.logit("y ~ x", data, subpop=data["unit"] > 1, **DESIGN)
    assert_allclose(wide.pvalues, 2 * stats.t.sf(wide.tvalues.abs(), 20 - 4))


def test_joint_tests_are_adjusted_as_in_stata(sample):
    fit = irls.logit("y ~ x + g", sample, weights="sw", **DESIGN)
    beta, d = fit.params[["g[T.b]", "g[T.c]"]], fit.wald_test("x").df_denominator
    f = beta @ np.linalg.solve(fit.cov_params().loc[beta.index, beta.index], beta) / 2 * (d - 1) / d
    assert_allclose(fit.anova().loc["g"], [2, f, stats.f.sf(f, 2, d - 1)])


@pytest.mark.parametrize("cluster", ["psu", None])
@pytest.mark.parametrize("source", ["fit", "dask", "data", "loaded"])
def test_a_group_of_by_has_the_degrees_of_freedom_of_its_subgroup(cluster, source, sample, path):
    sample["part"] = np.select([sample.stratum == 1, sample.unit.isin([0, 12])], ["a", "b"], "c")
    design = {"strata": "stratum", "cluster": cluster}
    rows = dd.from_pandas(sample, 3) if source == "dask" else sample
    fit = irls.logit("y ~ x + part", rows, **design)
    fit = reloaded(fit, path) if source == "loaded" else fit
    given = {"by": "part", "data": sample if source in ("data", "loaded") else None}
    expected = [
        irls.logit("y ~ x", sample, subpop=sample.part == part, **design).wald_test("x")
        for part in "abc"
    ]
    a, b, c = (test.df_denominator for test in expected)
    assert len({a, b, c}) == 3
    assert fit.margins(**given)["df"].tolist() == [a, b, c]
    slopes = fit.marginal_effects(variables="x", **given)
    assert_allclose(slopes.p_value, 2 * stats.t.sf(slopes.statistic.abs(), [a, b, c]))
    pairs = fit.margins(hypothesis="pairwise", **given)
    assert_allclose(pairs["df"], [min(a, b), min(a, c), min(b, c)])


def test_a_polars_expression_is_refused():
    with refuses("is a Polars Expr"):
        irls.logit("y ~ x", pl.from_pandas(surveyed()[["y", "x"]]), subpop=pl.col("x") > 0)
