"""Pooled fits: Rubin's rules by hand for every model, their estimates, and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose

import irls
from irls.inference.pooling import Rules
from tests.categories import assert_same_numbers, quietly
from tests.inference.test_survey import DESIGN, MODELS, surveyed
from tests.support import printed_row, prose, refuses, reloaded, warns

COUNT = 4


def imputed():
    data, rng = surveyed(), np.random.default_rng(5)
    return [
        data.assign(x=data.x.mask(data.index % 4 == 0, rng.normal(size=360))) for _ in range(COUNT)
    ]


COPIES = imputed()


def pool(formula, model=irls.logit, **options):
    return irls.pool(model(formula, copy, **options) for copy in COPIES)


def rubin(estimates, errors):
    between = np.var(estimates, axis=0, ddof=1)
    total = np.mean(np.square(errors), axis=0) + (1 + 1 / COUNT) * between
    return np.column_stack([np.mean(estimates, axis=0), np.sqrt(total)])


def assert_pooled(method, pooled, scale=lambda values: values):
    found, frames = method(pooled), [method(fit) for fit in pooled.fits]
    expected = rubin([scale(f.estimate) for f in frames], [f.std_error for f in frames])
    assert_allclose(np.column_stack([scale(found.estimate), found.std_error]), expected, rtol=1e-7)


KINDS = MODELS | {
    "gaussian": lambda d: irls.glm("pos ~ x + g", d, "gaussian"),
    "survey": lambda d: irls.logit("y ~ x + g", d, weights="sw", subpop="inside", **DESIGN),
    "clustered": lambda d: irls.probit("y ~ x + g", d, cluster="unit", cov_type="HC3"),
    "firth": lambda d: irls.logit("y ~ x + g", d, firth=True),
    "aliased": lambda d: irls.logit("y ~ x + z + I(2 * z)", d),
    "blind": lambda d: irls.logit("y ~ x + C(stratum)", d, cluster="stratum"),
    "collinear": lambda d: irls.logit("y ~ x + I(z + x / 9 + 3000) + I((z + 3000) ** 2)", d),
}


@quietly
@pytest.mark.parametrize("kind", KINDS)
def test_every_model(kind):
    pooled = irls.pool(map(KINDS[kind], COPIES))
    assert_pooled(lambda fit: fit.tidy(), pooled)
    assert pooled.params.index.equals(pooled.fits[0].params.index)
    assert_allclose(pooled.anova().loc["x", "p_value"], pooled.wald_test("x").p_value)
    assert f"pooled over {COUNT} imputations" in prose(pooled.summary())
    assert "nan" not in prose(pooled.summary()).split() and "x" in str(irls.table([pooled]))
    assert pooled.glance()["nobs"].item() == pooled.fits[0].nobs
    assert_same_numbers(pickle.loads(pickle.dumps(pooled)).tidy(), pooled.tidy())
    if kind != "clogit":
        assert_pooled(lambda fit: fit.marginal_effects(variables="x"), pooled)


@quietly
@pytest.mark.parametrize("kind", KINDS)
def test_loaded_fits(kind, path):
    fits = [KINDS[kind](copy) for copy in COPIES[:2]]
    loaded = irls.pool(reloaded(fit, path) for fit in fits)
    assert_same_numbers(loaded.tidy(), irls.pool(fits).tidy())
    assert str(loaded.summary()) == str(irls.pool(fits).summary())


@quietly
def test_the_summary_describes_the_fits_errors():
    assert "single cluster" in prose(irls.pool(map(KINDS["blind"], COPIES)).summary())
    for cov_type, words in [(None, "model-based estimate"), ("HC0", "robust (HC0) by group")]:
        pooled = pool("y ~ x", irls.clogit, group="group", cov_type=cov_type)
        assert f"imputations; {words}" in prose(pooled.summary())


def test_the_degrees_of_freedom_stay_below_the_designs():
    pooled = pool("y ~ x + z", **DESIGN)
    assert pooled.df["x"] < pooled.df["z"] < 16 and pooled.fmi["x"] > pooled.fmi["z"]


def test_one_function_has_one_answer():
    pooled = pool("y ~ x + g")
    row = pooled.tidy().set_index("term").loc[["x"]].drop(columns="fmi")
    assert_same_numbers(pooled.estimate("x"), row)
    assert_allclose(pooled.wald_test("x").p_value, row.p_value)
    assert_allclose(pooled.conf_int().loc[["x"]], row[["conf_low", "conf_high"]])
    reach = scipy.stats.t.ppf(0.975, pooled.df["x"]) * row.std_error
    assert_allclose(row.conf_high, row.estimate + reach)
    for ratios in (pooled.odds_ratios().query("term == 'x'"), pooled.odds_ratios(variables="x")):
        assert_allclose(ratios["conf_high"], np.exp(row.conf_high))


def test_linear_functions_are_pooled_exactly():
    pooled = pool("y ~ x * g")
    assert_pooled(lambda fit: fit.estimate("x + x:g[T.b]"), pooled)
    by_level = pooled.odds_ratios(variables="x", by="g")
    assert_allclose(np.log(by_level["conf_low"].iloc[1]), pooled.estimate("x + x:g[T.b]").conf_low)


def test_anova_under_an_interaction_does_not_depend_on_the_coding():
    table = pool("y ~ x * g").anova()
    assert table["df"].tolist() == [2, 1, 2]
    assert_same_numbers(pool("y ~ x * g", reference={"g": "c"}).anova(), table)


@quietly
def test_anova_of_equal_fits_is_walds():
    fit = irls.logit("y ~ x * g", COPIES[0], cluster="unit")
    for by in ("term", "variable"):
        assert_allclose(irls.pool([fit] * 3).anova(by=by).statistic, fit.anova(by=by).statistic)


@quietly
def test_anova_with_a_singular_covariance():
    table = pool("y ~ x * g + z", cluster="stratum").anova()
    assert table.loc[["z", "x:g"], "p_value"].notna().all()


def test_ratios_are_pooled_as_logarithms():
    pooled = pool("y ~ x + g")
    for scale in ("ratio", "odds_ratio"):
        assert_pooled(lambda fit, s=scale: fit.marginal_effects(scale=s), pooled, np.log)


def test_hypotheses_and_adjusted_p_values():
    pooled = pool("y ~ x + g")
    assert_pooled(lambda fit: fit.margins("g", hypothesis="pairwise"), pooled)
    assert_pooled(
        lambda fit: fit.marginal_effects(variables="x", by="g", hypothesis="b1 - b0"), pooled
    )
    plain, adjusted = (
        pooled.margins("g", hypothesis="pairwise", p_adjust=how) for how in (None, "bonferroni")
    )
    assert_allclose(adjusted.p_value, (3 * plain.p_value).clip(upper=1))


@quietly
@pytest.mark.parametrize("options", [{}, {"which": "linear"}, {"hypothesis": "reference"}])
def test_margins_of_equal_fits_keep_their_bounds(options):
    fit = irls.logit("y ~ x + g", pd.concat([COPIES[0]] * 30))
    found, expected = (each.margins("g", **options) for each in (irls.pool([fit] * 2), fit))
    assert_allclose(found.conf_low, expected.conf_low, atol=1e-4)


def test_effects_on_levels_that_each_copy_has():
    pooled = pool("grade ~ x + g", irls.multinomial)
    assert_pooled(lambda fit: fit.margins("g"), pooled)
    assert_allclose(pooled.predict(COPIES[0]).sum(axis=1), 1)


def test_tables_and_plots():
    pooled = pool("y ~ x + g")
    assert printed_row(pooled.summary(), "x")[-1] == f"{pooled.fmi['x']:.3f}"
    ratio = f"{np.exp(pooled.params['x']):.2f}"
    assert ratio in str(irls.table([pooled, pooled.fits[0]], layout="clinical"))
    assert_allclose(
        float(printed_row(pooled.summary(exponentiate=True), "x")[0]), float(ratio), atol=0.01
    )
    assert irls.plot_estimates(pooled.margins("g")).has_data()


def test_fits_that_differ_are_refused():
    data = COPIES[0]
    fit = irls.logit("y ~ x + g", data)
    for other, words in [
        (irls.logit("y ~ x + g + z", data), "different columns: z"),
        (irls.logit("y ~ x + g", data.query("g != 'c'")), "different columns: g"),
        (irls.probit("y ~ x + g", data), "differ in their"),
        (irls.logit("y ~ x + g", data, event=0), "differ in their response"),
        (irls.logit("y ~ x + g", data, cov_type="HC0"), "differ in their errors"),
        (irls.logit("y ~ x + g", data, ridge=1), "ridge"),
        (pool("y ~ x + g"), "pooled already"),
        ("fit", "two or more fits"),
    ]:
        with refuses(words):
            irls.pool([fit, other])
    for wrong in (fit, [fit], None):
        with refuses("two or more fits"):
            irls.pool(wrong)


def test_other_designs_are_refused():
    for first, second in [
        ({"cluster": "unit"}, {"cluster": "group"}),
        ({"strata": "stratum"}, {"strata": "g"}),
    ]:
        with refuses("differ in their"):
            irls.pool(irls.logit("y ~ x", COPIES[0], **each) for each in (first, second))


def test_other_outcomes_are_refused():
    data = COPIES[0]
    baselines = ({"grade": "low"}, {"grade": "high"})
    with refuses("Fits 1 and 2"):
        irls.pool(irls.multinomial("grade ~ x", data, reference=each) for each in baselines)


@quietly
def test_separation_is_refused_with_advice_that_works():
    copies = [COPIES[0], COPIES[1].assign(y=lambda d: d.y * (d.g != "c"))]
    with refuses("In fit 2, g.* has no finite estimate.*firth=True"):
        irls.pool(irls.logit("y ~ x + g", copy) for copy in copies)
    assert np.isfinite(irls.pool(irls.logit("y ~ x + g", c, firth=True) for c in copies).bse).all()


def test_learned_transforms_are_refused_with_advice_that_works():
    for term in ("standardize(x)", "ns(x, 3)", "poly(x, 2)"):
        with refuses("learned other numbers"):
            pool(f"y ~ {term}")
    for term in ("ns(x, knots=[-1, 1], lower_bound=-4, upper_bound=4)", "I(x / 5) + ns(z, 3)"):
        assert_pooled(lambda fit: fit.tidy(), pool(f"y ~ {term}"))


@pytest.mark.parametrize("term", ["C(g, Poly)", "C(g, Helmert)", "g.cat.codes", "I(g > 'b')"])
def test_levels_in_another_order_are_refused(term):
    def fitted(copy, order):
        return irls.logit(f"y ~ x + {term}", copy.assign(g=pd.Categorical(copy.g, [*order], True)))

    with refuses("The levels of|different columns"):
        irls.pool(map(fitted, COPIES, ["abc", "cba"]))
    assert_pooled(lambda fit: fit.tidy(), irls.pool(map(fitted, COPIES, ["abc"] * COUNT)))


def test_another_baseline_under_the_same_names_is_refused():
    copies = [COPIES[0], COPIES[1].replace({"g": {"a": "A"}})]
    with refuses("The levels of g"):
        irls.pool(irls.logit("y ~ x + g", copy) for copy in copies)


def test_the_data_from_before_the_imputation_is_caught():
    original = surveyed().assign(x=lambda d: d.x.mask(d.index % 4 == 0))
    with refuses("Fit 1 drops 90 of its rows.*without the original"):
        irls.pool(irls.logit("y ~ x", each) for each in [original, *COPIES])
    with warns("from 270 to 360 rows.*if fit 5 has the complete rows"):
        irls.pool(irls.logit("y ~ x", each) for each in [*COPIES, original.dropna()])
    with warns("Fit 1 drops.*without the original"):
        irls.pool(
            irls.logit("y ~ x", each, subpop=each.x.fillna(1) > 0, **DESIGN)
            for each in [original, *COPIES]
        )


def test_gaps_that_every_copy_has_and_an_imputed_subgroup_are_accepted():
    copies = [c.assign(z=c.z.mask(c.index % 8 == 0), inside=c.x > 0) for c in COPIES]
    for formula, options in [("y ~ x + z", {}), ("y ~ x + z", {"subpop": "inside"})]:
        pooled = irls.pool(irls.logit(formula, copy, **options) for copy in copies)
        assert pooled.nobs == round(np.mean([fit.nobs for fit in pooled.fits]))
        assert f"{pooled.nobs} used;" in prose(pooled.summary())
    assert len({fit.nobs for fit in pooled.fits}) > 1


def test_identical_copies_bring_a_warning():
    with warns("Fits 1 and 2 have identical estimates"):
        irls.pool(irls.logit("y ~ x", COPIES[0].copy()) for _ in range(3))
    with warns("Fits 1 and 5 have identical estimates"):
        irls.pool(irls.logit("y ~ x", copy) for copy in COPIES * 2)


@pytest.mark.parametrize(
    ("formula", "make"),
    [
        ("y ~ I(x > own)", lambda k: k / 2),
        ("I(x > own) ~ z", lambda k: k / 2),
        ("y ~ x + offset(own * z)", lambda k: k / 2),
        ("y ~ ns(x, knots=own, lower_bound=-5, upper_bound=5)", lambda k: np.array([-1, k / 2])),
        ("y ~ x + g.map(own)", lambda k: {"a": 0, "b": 1, "c": 2 + k}),
        ("y ~ x + g.map(own)", lambda k: pd.Series({"a": 0, "b": 1, "c": 2 + k})),
        ("y ~ x + g.isin(own)", lambda k: {"ab"[k]}),
        ("y ~ own(x)", lambda k: lambda x: x / (1 + k)),
    ],
)
def test_variables_of_the_callers_must_agree(formula, make):
    def fits(values):
        pairs = zip(COPIES, values, strict=False)
        return [irls.logit(formula, copy, env={"own": make(k)}) for copy, k in pairs]

    with refuses("your 'own' differs between fits 1 and 2"):
        irls.pool(fits([0, 1]))
    assert_pooled(lambda fit: fit.tidy(), irls.pool(fits([1] * COUNT)))


@pytest.mark.parametrize("term", ["I({0} - {0}.mean())", "C(pd.qcut({0}, 3, labels=False))"])
def test_a_factor_of_many_rows_is_refused_if_they_were_imputed(term):
    for formula in (f"y ~ {term.format('x')}", "I(x > x.median()) ~ z"):
        with refuses("from other rows.*make it a column"):
            pool(formula)
    assert_pooled(lambda fit: fit.tidy(), pool(f"y ~ x + {term.format('z')}"))


def test_rows_that_differ_are_refused_with_advice_that_works():
    pooled = pool("y ~ x + g")
    with refuses("Give the values yourself"):
        pooled.margins("x")
    assert_pooled(lambda fit: fit.margins(at={"x": [0, 1]}), pooled)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda pooled: pooled.predict(), "Pass those rows"),
        (lambda pooled: pooled.predict_interval(COPIES[0]), "margins"),
        (lambda pooled: pooled.plot_effect("x"), "reference="),
        (lambda pooled: pooled.plot_cost(), "fits"),
        (lambda pooled: pooled.save("unused.json", covariance=False), "each fit's covariance"),
        (lambda pooled: pooled.design_matrix(), "fits"),
        (lambda pooled: pooled.conf_int(method="profile"), "pooled"),
        (lambda pooled: irls.lr_test(pooled, pool("y ~ x")), "pooled"),
    ],
)
def test_what_a_pooled_result_refuses(call, words):
    with refuses(words):
        call(pool("y ~ x + g"))


def test_methods_of_one_fit_point_to_the_fits():
    with pytest.raises(AttributeError, match="roc is not pooled"):
        pool("y ~ x").roc()


@pytest.mark.parametrize(("count", "size"), [(20, 4), (5, 4), (3, 2), (2, 3)])
@pytest.mark.parametrize("complete", [3, 17, 200])
def test_joint_degrees_of_freedom_fall_without_a_jump(count, size, complete):
    rules, rises = Rules(count), np.geomspace(1e-4, 20, 2000)
    steps = np.diff(np.log([rules.joint_df(rise, size, complete) for rise in rises]))
    assert (steps <= 1e-12).all() and (steps > -0.05).all()
    assert rules.joint_df(0, size, complete) == pytest.approx(
        complete * (complete + 1) / (complete + 3)
    )
