"""What a result with fixed effects offers, and what it refuses."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.fitting.absorbed.panels import assert_same_estimates, both_fits, panel, quietly
from tests.support import labelled_line, prose, refuses, reloaded, table_rows, warns

FORMULA = "count ~ x + g | firm + year"


@pytest.fixture(scope="module")
def fit():
    return irls.glm(FORMULA, panel(), "quasipoisson")


def test_effects_and_slopes_add_up_to_the_prediction():
    data = panel()
    fit = irls.glm("amount ~ x | firm + year", data, "gaussian")
    firms, years = fit.fixed_effects().values()
    assert years.iloc[0] == 0 and years.index.tolist() == [*range(2008, 2013)]
    expected = fit.params["x"] * data.x + data.firm.map(firms) + data.year.map(years)
    assert_allclose(fit.predict(data), expected)


def test_an_unseen_level_is_refused(fit):
    with refuses("firm.*never saw the level 99"):
        fit.predict(panel().assign(firm=99))
    with refuses("year"):
        fit.predict(panel().drop(columns="year"))


def test_levels_that_no_rows_connect_have_no_prediction():
    data = panel().assign(year=lambda d: d.year + 10 * d.treated)
    fit = irls.glm(FORMULA, data, "quasipoisson")
    with warns("no fitted rows connect"):
        found = fit.predict(data.assign(year=2010))
    assert found.isna().equals(data.treated == 1)


def staged():
    """`treated` and `size` belong to the firm, `post` to the year, and `age` to both."""
    data = panel()
    return data.assign(
        post=1 * (data.year > 2009),
        size=data.firm % 5 + 1.5,
        age=data.year - 2000 + data.firm,
        kind=np.where(data.firm % 2, "p", "q"),
    )


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson"])
@pytest.mark.parametrize(
    ("terms", "lost"),
    [
        ("treated:post", ["treated", "post"]),
        ("treated:year", ["treated"]),
        ("x:size", ["size"]),
        ("x:kind", ["kind"]),
        ("I(age**2)", ["age"]),
    ],
)
def test_a_variable_whose_main_effect_is_absorbed_has_no_effect(terms, lost, family, tmp_path):
    data = staged()
    fit = irls.glm(f"amount ~ x + log(w) + {terms} | firm + year", data, family)
    with warns(f"fixed effects absorb the main effect of {lost[0]}"):
        found = fit.marginal_effects().set_index("variable")
    assert found.index[found.estimate.isna()].tolist() == lost
    assert found.std_error.isna().equals(found.estimate.isna())
    fit.save(tmp_path / "fit.json")
    with pytest.warns(irls.IrlsWarning):
        loaded = irls.load(tmp_path / "fit.json").marginal_effects(data=data)
    assert_allclose(loaded.estimate, found.estimate)


def test_what_an_absorbed_main_effect_cancels_from_is_kept():
    data, cells = staged(), {"treated": [0, 1], "post": [0, 1]}
    fit = irls.glm("amount ~ treated:post + x + x:size | firm + year", data, "gaussian")
    did, expected = "b3 - b2 - b1 + b0", fit.estimate("treated:post")
    with warns("4 estimates given as NaN"):
        assert fit.margins(at=cells).estimate.isna().all()
    assert_same_estimates(fit.margins(at=cells, hypothesis=did), expected)
    by_post = {"variables": "treated", "at": {"post": [0, 1]}, "hypothesis": "pairwise"}
    assert_same_estimates(fit.marginal_effects(**by_post), expected)
    slope = fit.marginal_effects(variables="x", at={"size": 2})
    assert_same_estimates(slope, fit.estimate("x + 2 * x:size"))
    own = data[data.treated == 1]
    assert_allclose(fit.margins(at={"treated": 1}, data=own).estimate, own.amount.mean())
    with warns("given as NaN"):  # on a curved scale the main effects do not cancel
        bent = irls.logit("y ~ treated:post | firm + year", data).margins(at=cells, hypothesis=did)
    assert bent.estimate.isna().all()


def test_a_trait_of_a_matched_set_has_no_odds_ratio(tmp_path):
    fit = irls.clogit("y ~ x + x:treated", panel(), group="firm")
    fit.save(tmp_path / "fit.json")
    asked = {"variables": "treated", "at": {"x": [0, 1], "treated": [0, 1]}}
    for each in (fit, irls.load(tmp_path / "fit.json")):
        with warns("own intercepts absorb the main effect of treated"):
            assert each.odds_ratios(**asked).odds_ratio.isna().all()
        ratio = each.odds_ratios(**asked, hypothesis="reference").odds_ratio
        assert_allclose(ratio, np.exp(fit.params["x:treated"]))


@quietly
def test_rows_predicted_perfectly_keep_their_elasticity():
    data = panel()
    data.loc[data.firm == 0, ["count", "y"]] = 0
    data.loc[data.firm == 1, "y"] = 1
    fit = irls.glm("count ~ log(w) | firm + year", data, "poisson")
    assert_same_estimates(fit.marginal_effects(scale="elasticity"), fit.estimate("log(w)"))
    fit, dummies = both_fits("y ~ log(w) | firm + year", data, "binomial")
    found, same = (f.marginal_effects(variables="w", scale="elasticity") for f in (fit, dummies))
    assert_allclose(found.estimate, fit.params.item() * (1 - fit.predict(data)).mean())
    assert_same_estimates(found, same)


@quietly
def test_a_table_of_marginal_effects_has_the_rows_averaged_and_the_effects():
    data = panel().assign(y=lambda d: d.y * (d.firm > 0))
    table = str(irls.table(irls.logit("y ~ x | firm", data).marginal_effects()))
    assert "Averaged over: all 240 rows" in " ".join(table.split())
    assert "firm fixed effects Yes" in " ".join(table.split())


@quietly
def test_residuals_margins_and_ratios_equal_those_with_dummies():
    fit, dummies = both_fits("y ~ x + g | firm + year", panel(), "binomial")
    for name in ("resid_response", "resid_pearson", "resid_deviance", "llf", "aic", "llnull"):
        assert_allclose(getattr(fit, name), getattr(dummies, name), rtol=1e-6)
    assert_same_estimates(fit.margins("g"), dummies.margins("g"))
    assert_same_estimates(fit.margins("g", by="year"), dummies.margins("g", by=panel().year))
    ratios = (each.odds_ratios(variables="g").select_dtypes("number") for each in (fit, dummies))
    assert_allclose(*ratios, rtol=1e-6)
    assert_allclose(fit.roc().auc, dummies.roc().auc)


@quietly
@pytest.mark.parametrize("smaller", ["count ~ x | firm + year", "count ~ x + g | firm"])
def test_likelihood_ratio(smaller):
    pairs = (both_fits(formula, panel(), "poisson") for formula in (smaller, FORMULA))
    found, expected = map(irls.lr_test, *pairs)
    assert found.df == expected.df
    assert_allclose(found.statistic, expected.statistic)


def test_the_summary_counts_levels_and_removed_rows():
    data = panel()
    data.loc[:3, ["firm", "count"]] = [[20, 0], [20, 0], [20, 0], [21, 4]]
    text = prose(irls.glm(FORMULA, data, "quasipoisson").summary())
    assert "firm (12 levels), year (5 levels)" in text
    assert "3 removed that the fixed effects predict perfectly" in text
    assert "1 removed as singletons" in text


def test_short_binary_panels_warn_of_their_bias():
    with warns("incidental-parameter.*clogit"):
        irls.logit("y ~ x | person", panel().assign(person=lambda d: d.index // 4))


def test_tables_say_which_effects_each_model_has():
    rights = ["x", "x | firm", "x + C(year) | firm", "x | firm + year"]
    fits = [irls.glm(f"amount ~ {right}", panel(), "gaussian") for right in rights]
    assert table_rows(irls.table(fits, labels={"firm": "Company"}), 1) == [
        ["Company fixed effects", "No", "Yes", "Yes", "Yes"],
        ["year fixed effects", "No", "No", "Yes", "Yes"],
    ]
    table = irls.table(fits, indicate={"Both": ["firm", "year"]})
    assert table_rows(table, 1) == [["Both", "No", "Partly", "Yes", "Yes"]]
    assert "Within R-squared" in str(table)


@quietly
@pytest.mark.parametrize(
    ("term", "base"),
    [("C(year, Treatment(2010)):treated", 2010), ("C(rel, Treatment(-1))", -1)],
)
def test_an_event_study_is_drawn_with_its_base_period_at_zero(term, base):
    data = panel().assign(rel=lambda d: (d.year - 2011).where(d.treated == 1, -1))
    periods = [-2, -1, 1, 2]
    by_hand = " + ".join(f"I(treated * (year == {2010 + period}))" for period in periods)
    fit, expected = (
        irls.glm(f"amount ~ {t} | firm + year", data, "gaussian") for t in (term, by_hand)
    )
    ax = fit.plot_coefficients()
    (line,) = (line for line in ax.lines if line.get_gid() == "estimates")
    assert_allclose(line.get_xydata(), np.c_[np.add(base, periods), expected.params])
    assert labelled_line(ax, "base period").get_xydata().tolist() == [[base, 0]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"firth": True}, "do not go with a bar"),
        ({"ridge": 1}, "do not go with a bar"),
        ({"cov_type": "HC2"}, "leverage"),
        ({"cov_type": "HC3"}, "leverage"),
        ({"data": dd.from_pandas(panel(), 2)}, "Dask"),
        ({"data": panel().drop(columns="firm")}, "After the bar"),
    ],
)
def test_fits_that_are_refused(options, words):
    with refuses(words):
        irls.logit("y ~ x | firm", **{"data": panel(), **options})


@pytest.mark.parametrize("model", [irls.multinomial, irls.ordinal])
def test_several_outcomes_are_refused(model):
    with refuses("absorbs no fixed effects"):
        model("shift ~ x | firm", panel())


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda fit: fit.predict_interval(panel()), "single levels"),
        (lambda fit: fit.influence(), "as terms"),
        (lambda fit: fit.dfbetas(), "as terms"),
        (lambda fit: fit.marginal_effects(at="mean"), "typical row"),
        (lambda fit: fit.margins(at={"firm": 1}), "firm"),
        (lambda fit: fit.plot_coefficients(along="x"), "factor of numbers or dates"),
        (lambda fit: irls.logit("y ~ x", panel()).fixed_effects(), "no fixed effects"),
    ],
)
def test_uses_that_are_refused(fit, use, words):
    with refuses(words):
        use(fit)


def drawn(fit, **options):
    """The periods and values of an event study's estimates, and the periods of each other mark."""
    lines = fit.plot_coefficients(**options).lines
    (estimates,) = (line.get_xydata() for line in lines if line.get_gid() == "estimates")
    marks = {line.get_label(): [*line.get_xdata()] for line in lines if line.get_label()[0] != "_"}
    return estimates[~np.isnan(estimates[:, 1])], marks


def event_study(term, data, **reference):
    return irls.glm(f"amount ~ {term} | firm + year", data, "gaussian", reference=reference)


@pytest.mark.parametrize("term", ["C(year):treated", "treated:C(year)"])
@pytest.mark.parametrize("kind", [int, bool])
def test_an_event_study_has_one_coefficient_a_period_and_no_warning(term, kind):
    fit = event_study(term, panel().astype({"treated": kind}), year=2010)
    by_hand = " + ".join(f"I(treated * (year == {year}))" for year in (2008, 2009, 2011, 2012))
    assert len(fit.params) == 5 and "The base period" in prose(fit.summary())
    for along in (None, "year"):
        estimates, marks = drawn(fit, along=along)
        assert_allclose(estimates[:, 1], event_study(by_hand, panel()).params)
        assert marks == {"base period": [2010]}


@pytest.mark.parametrize("term", ["C(year):treated", "treated * C(year)"])
def test_a_reference_period_with_no_treated_rows_is_not_marked_as_the_base(term):
    data = panel().query("year != 2010 or treated == 0")
    with warns("Aliased"):
        fit, same = (event_study(term, data, year=year) for year in (2010, 2012))
    with warns("2010 of C.year. has no treated rows.*measured from 2012"):
        estimates, marks = drawn(fit)
    assert marks == {"base period": [2012], "no estimate": [2010]}
    assert_allclose(estimates, drawn(same)[0])


@quietly
def test_staggered_adoption_shows_what_is_identified():
    data = panel().assign(r=lambda d: d.year - 2009 - d.firm % 3)
    with warns("up to a linear trend"):
        marks = drawn(event_study("C(r)", data, r=-1))[1]
    assert marks == {"base periods: the path is identified only up to a linear trend": [-1, 3]}
    coded = data.assign(r=data.r.where(data.treated == 1, -1000))
    estimates, marks = drawn(event_study("C(r)", coded, r=-1))
    assert marks == {"base period": [-1]} and estimates[:, 0].tolist() == [-3, -2, 0, 1, 2, 3]


def test_an_absorbed_term_is_named_as_such():
    with warns("treated is absorbed by the fixed effects"):
        irls.glm("amount ~ x + treated | firm", panel(), "gaussian")
    with warns("treated is absorbed by the groups' own intercepts"):
        irls.clogit("y ~ x + treated", panel(), group="firm")


def test_a_loaded_linear_panel_keeps_the_errors_of_its_own_coefficients(path):
    data = panel()
    fit = irls.glm("amount ~ x + g | firm + year", data, "gaussian", cluster="firm")
    loaded = reloaded(fit, path)
    effects = loaded.marginal_effects(variables=["x", "g"], data=data)
    assert_allclose(effects.std_error, fit.bse[["x", "g[T.b]", "g[T.c]"]])
    assert_allclose(effects.p_value, fit.pvalues[["x", "g[T.b]", "g[T.c]"]])
    with pytest.warns(irls.IrlsWarning, match="a loaded model does not have"):
        assert loaded.margins("g", data=data).std_error.isna().all()


def test_effects_that_are_not_nested_have_no_likelihood_ratio():
    def fit(right):
        return irls.glm(f"amount ~ {right}", panel(), "gaussian")

    for pair in [("x | year", "x | firm"), ("x | year", "x + C(firm)"), ("g", "x | firm")]:
        with refuses("not nested"):
            irls.lr_test(*map(fit, pair))
    expected = irls.lr_test(fit("x + C(region)"), fit("x + C(firm)")).statistic
    for pair in [("x | region", "x | firm"), ("x + C(region)", "x | firm")]:
        assert_allclose(irls.lr_test(*map(fit, pair)).statistic, expected)


@quietly
def test_a_likelihood_ratio_names_removed_rows_as_the_cause():
    data = panel().assign(y=lambda d: d.y * (d.firm > 0))
    with refuses("predict perfectly"):
        irls.lr_test(irls.logit("y ~ x | year", data), irls.logit("y ~ x | firm + year", data))


def test_whole_weights_of_matched_sets_get_advice_that_works():
    data = panel().assign(sets=lambda d: 1 + d.firm % 2)
    with refuses("identical groups, pass cov_type='nonrobust'"):
        irls.clogit("y ~ x", data, group="firm", weights="sets")


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + treated | flag", {}, r"C\(flag\).*I\(\(treated == 1\) \| flag\)"),
        ("y ~ x | gappy", {}, "two things"),
        ("y ~ flag | gappy + year", {}, "two things"),
        ("y ~ x | firm + y", {}, "response y is also after the bar"),
        ("y ~ x + (1 | y)", {}, "response y is also after the bar"),
        ("y ~ x | long", {}, "lost their last digits"),
        ("y ~ x", {"cluster": "long"}, "lost their last digits"),
    ],
)
def test_doubtful_groupings_are_refused(formula, options, words):
    data = panel().assign(flag=lambda d: d.x > 0, long=lambda d: 2.0**60 + 100 * d.firm)
    with refuses(words):
        irls.logit(formula, data.assign(gappy=data.flag.where(data.index > 0)), **options)
    assert irls.logit("y ~ x | C(flag)", data).nobs == len(data)
