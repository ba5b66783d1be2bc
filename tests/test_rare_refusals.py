"""Refusals that few users meet name the cause and the fix too."""

import json

import dask.dataframe as dd
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import irls
from tests.conftest import simulate
from tests.fixtures.generate import FOLDER
from tests.test_refusals import refusal

matplotlib.use("agg")


def refuses(words):
    return pytest.raises(irls.IrlsError, match=words)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def data(data):
    day = pd.Timestamp("2021-01-01") + pd.to_timedelta(data["cl"] * 29, unit="D")
    return data.assign(one=1.0, day=day)


@pytest.fixture
def fit(data):
    return irls.logit("y ~ x + g", data)


# Formulas


@pytest.mark.parametrize(
    ("term", "cause", "fix"),
    [
        ("center(g)", "needs numbers", "pd.to_numeric"),
        ("center(log(w - 1))", "NaN or infinite", "Drop or recode"),
        ("standardize(one)", "constant", "Leave it out"),
        ("poly(one, 2)", "constant", "Leave it out"),
        ("poly(pair, 2)", "needs", "one column of numbers"),
        ("bs(x, df=6, knots=[0, 1])", "df=6 means 3 knots, but knots= has 2", "Drop df="),
        ("bs(one, df=5)", "1 to 1, is empty", "varying values"),
        ("ns(w, knots=[9])", "knots must lie between the bounds", "1 and 4"),
        ("ns(x.clip(lower=1), df=3)", "ties put all its knots on the bounds", "Give knots="),
        ("cr(w, knots=[1, 2])", "differ from each other and the bounds", "Use fewer"),
        ("cr(x, df=3, constraints='centre')", "not 'centre'", "'center' or a matrix"),
        ("C(pair)", "must be one column", "one value a row"),
        ("C(pd.cut(w, [1, 2, 4]))", "missing value for 79 rows", "Recode"),
        ("C(g, levels=['a', 'b'])", "levels= lacks", "'c'"),
        ("C(g, [[1], [2]])", "contrast matrix", "one row for each of 'a', 'b', 'c'"),
        ("I(x.mean())", "a single value", "one for each row"),
        ("I(x[:5])", "5 values for 300 rows", "Make it a column"),
        ("Q(x)", "one quoted name", "Q('exam 1')"),
        ("short", "no column 'short'", "Your variable 'short' does not have one value for each"),
        pytest.param(
            "cr(x, df=3, constraints=[[1, 2]])",
            "4",
            "columns",
        ),
        pytest.param(
            "bs(x, df=5, lower_bound=2, upper_bound=1)",
            "2",
            "lower_bound",
        ),
    ],
)
def test_a_bad_term(data, term, cause, fix):
    env = {"pair": data[["x", "z"]].to_numpy(), "short": np.arange(5.0)}
    message, line, caret = refusal(f"y ~ z + {term}", data, env=env).splitlines()
    explanation = message.removeprefix(f"Cannot use {term}")
    assert cause in explanation and fix in explanation
    assert line[caret.index("^") : len(caret)] == term


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (3, "must be text such as 'y ~ x'.*comes first"),
        ("y ~ " + "x:" * 3000 + "x", "nests deeper than 50 levels"),
        ("y ~ 0 + C(g, np.zeros((3, 0)))", "no columns. Keep the intercept"),
        ("np.c_[x, z] ~ g", "the response must be one column"),
    ],
    ids=["not text", "too deep", "no columns", "two responses"],
)
def test_a_bad_formula(data, formula, words):
    with refuses(words):
        irls.glm(formula, data, "gaussian")


def test_a_matrix_of_text(data):
    assert "pair" in refusal("y ~ pair", data, env={"pair": data[["g", "h"]].to_numpy()})


def test_a_matrix_of_booleans_is_numbers(data):
    fit = irls.logit("y ~ pd.get_dummies(g, drop_first=True)", data)
    assert fit.llf == pytest.approx(irls.logit("y ~ g", data).llf, rel=1e-12)


@pytest.mark.parametrize(
    "own",
    [lambda x: x / np.std(x), lambda x: x if len(x) > 1 else x > 0],
    ids=["fails on one row", "changes type on one row"],
)
def test_a_function_that_mixes_rows_cannot_predict(data, own):
    fit = irls.logit("y ~ own(x)", data, env={"own": own})
    with refuses(r"own\(x\) depends on other rows.*standardize\(x\)"):
        fit.predict(data)


# Options


@pytest.mark.parametrize(
    ("term", "options", "words"),
    [
        ("x", {"firth": "yes"}, "firth='yes' must be True or False"),
        ("x", {"event": 1, "trials": "w"}, "counts the events. Drop event="),
        ("x", {"start": {"slope": 1}}, "start names 'slope', not among 'Intercept', 'x'"),
        ("x", {"cluster": ["g", "h", "cl"]}, "one column, or a list of two"),
        ("x", {"weights": np.zeros(300)}, "No rows are left.*zero weights"),
        ("g", {"reference": "b"}, "must be a dict, as in reference={'column': 'b'}"),
        ("g", {"reference": {"g": "q"}}, "'q' is not a level.*Choose one of 'a', 'b', 'c'"),
        ("C(g, Sum)", {"reference": {"g": "b"}}, "only to treatment coding. Drop it"),
        ("C(g, Treatment('c'))", {"reference": {"g": "b"}}, "choose its baseline. Drop one"),
    ],
)
def test_a_bad_option(data, term, options, words):
    with refuses(words):
        irls.logit(f"y ~ {term}", data, **options)


def test_firth_given_an_array(data):
    assert "True or False" in refusal("y ~ x", data, firth=np.array([True, False]))


# Fits that do not exist


@pytest.mark.parametrize(
    ("family", "link"), [("gamma", "inverse"), ("inverse_gaussian", "inverse_squared")]
)
def test_no_coefficient_makes_every_mean_positive(data, family, link):
    with refuses(f"valid mean under the {link} link. Keep the intercept, or use the log link"):
        irls.glm("pos ~ 0 + x", data, family)


def test_no_coefficient_keeps_every_probability_below_one(data):
    data["x"] = np.sign(data["x"])
    assert "intercept" in refusal("y ~ 0 + x + offset(pos)", data, link="log")


def test_a_log_link_on_a_negative_response_has_no_estimate(data):
    with refuses("no finite estimate for Intercept: .*zero or less.*another link"):
        irls.glm("y ~ 1", {"y": [-1, -2, -3, -1.5]}, "gaussian", "log")
    with refuses(r"no finite estimate for g\[T.c\]: "):
        irls.glm("I(pos - 3 * (g == 'c')) ~ g + x", data, "gaussian", "log")


def test_dask_asks_for_a_valid_start(data):
    formula, frame = "pos ~ 0 + w + offset(-pos)", dd.from_pandas(data, 2)
    with refuses("valid start="):
        irls.glm(formula, frame, "gamma")
    fit = irls.glm(formula, frame, "gamma", start=4)
    assert fit.llf == pytest.approx(irls.glm(formula, data, "gamma").llf, rel=1e-10)


def test_lr_test_warns_where_it_cannot_check_the_nesting(data):
    larger = irls.logit("y ~ x + z", data[::-1].reset_index(drop=True))
    assert irls.lr_test(irls.logit("y ~ x", data), larger).df == 1
    with pytest.warns(irls.IrlsWarning, match="only if the larger model contains the smaller"):
        irls.lr_test(irls.logit("y ~ pos", data), larger)


def test_a_formula_with_windows_line_ends(data):
    assert irls.logit("y ~ x +\r\n z\r\n", data).llf == irls.logit("y ~ x + z", data).llf


def test_an_offset_on_the_wrong_scale(data):
    with refuses("intercept and the offset cannot be fitted.*scale of the link"):
        irls.logit("y ~ x", data, offset=1e6 * data["z"])


def test_an_exposure_that_was_not_logged(data):
    assert "offset" in refusal("count ~ x", data, "poisson", offset=1e4 * data["pos"])


def test_levels_that_each_have_one_outcome():
    with pytest.raises(irls.SeparationError, match=r"every row.*by g.*firth=True"):
        irls.logit("y ~ g", {"y": [0, 0, 1, 1], "g": list("aabb")})


def test_values_too_extreme_for_the_separation_test():
    rows = {"y": [1, 1, 1, 0, 1], "x": [1e13, -1, -1, -2, -3], "z": [2, 1e6, 0, 1, 3]}
    with refuses("separat.*firth=True.*ridge="):
        irls.glm("y ~ x * z", rows, "binomial", "cauchit")


def test_too_few_steps_for_theta():
    counts = {"y": [4, 0, 0, 0, 122], "x": [10, 0, 5, 1, 5]}
    with pytest.raises(irls.ConvergenceError, match=r"at θ = 1\. Raise max_iter"):
        irls.glm("y ~ x", counts, "negative_binomial", max_iter=4)


@pytest.mark.parametrize(("family", "cov_type"), [("gaussian", "nonrobust"), ("poisson", "HC0")])
def test_no_rows_left_for_the_errors(family, cov_type):
    with refuses("2 rows and 2 coefficients, nothing is left.*fewer terms or more rows"):
        irls.glm("y ~ x", {"y": [1, 3], "x": [0, 1]}, family, cov_type=cov_type)


# Using a result


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda fit, new: fit.predict(new, offset=1), "fitted without an offset"),
        (lambda fit, new: fit.predict(offset=1), "goes with new data. Pass the rows"),
        (lambda fit, new: fit.roc(dd.from_pandas(new, 2)), r"in memory. Call \.compute\(\)"),
        (lambda fit, new: fit.roc(new.assign(x=np.nan)), "no complete rows.*missing values"),
        (lambda fit, _: fit.marginal_effects(at="median"), "'median' is not known. Use 'mean'"),
        (lambda fit, _: fit.marginal_effects(at={"x": []}), "at least one value"),
        (lambda fit, _: fit.marginal_effects(at={"x": "a"}), "x holds numbers.*'a'"),
        (lambda fit, _: fit.marginal_effects(at={"x": np.nan}), "x cannot be set to a missing"),
        (lambda fit, _: fit.wald_test("x = 0, x = 1"), "repeat or contradict.*Leave them out"),
        (lambda fit, _: fit.plot_effect("x", at={"x": ["a", "b"]}), r"numbers for x, as \[low"),
        (lambda fit, _: irls.lr_test(fit, "y ~ x"), "takes two results"),
        (
            lambda fit, new: irls.lr_test(irls.probit("y ~ x", new), fit),
            r"binomial \(probit\) and binomial \(logit\). Use one family and link",
        ),
        (
            lambda fit, _: irls.table([pd.concat([fit.marginal_effects()] * 2)]),
            "two rows for x. Pass each fit's frame by itself",
        ),
    ],
)
def test_a_bad_argument(fit, data, use, words):
    with refuses(words):
        use(fit, data)


@pytest.mark.parametrize(
    ("terms", "use", "words"),
    [
        ("0 + x + z", lambda fit: fit.vif(), "with an intercept. Keep it"),
        ("1", lambda fit: fit.plot_coefficients(), "besides the intercept. Add a term"),
        ("I(day.dt.month)", lambda fit: fit.marginal_effects(), "day is neither.*Refit with"),
        ("sqrt(w - 1)", lambda fit: fit.marginal_effects(), r"w has no slope.*Compare predict\("),
        (
            "x + I(day.dt.month)",
            lambda fit: fit.plot_effect("x", by="day"),
            "day is neither a number nor a factor. Give its values in at=",
        ),
        (
            "log(pos)",
            lambda fit: fit.plot_effect("pos", at={"pos": [-3, -1]}),
            "no value at these points. Choose others with at=",
        ),
        pytest.param(
            "x + log(pos)",
            lambda fit: fit.plot_effect("x", at={"pos": -1}),
            "at=",
        ),
    ],
)
def test_what_the_formula_rules_out(data, terms, use, words):
    fit = irls.logit(f"y ~ {terms}", data)
    with refuses(words):
        use(fit)


def test_an_own_function_that_fails_on_a_plots_grid(data):
    def own(values):
        if (values <= 0).any():
            raise ValueError("doses are positive")
        return np.log(values)

    fit = irls.logit("y ~ own(pos)", data, env={"own": own})
    with refuses(r"Cannot use own\(pos\): ValueError: doses are positive"):
        fit.plot_effect("pos", at={"pos": [-1, 2]})


@pytest.mark.parametrize("penalty", [{"firth": True}, {"ridge": 1}])
@pytest.mark.parametrize("method", ["influence", "dfbetas"])
def test_influence_under_a_penalty(data, penalty, method):
    fit = irls.logit("y ~ x", data, **penalty)
    with refuses(rf"{method}\(\).*unpenalised fit. Refit without firth= and ridge="):
        getattr(fit, method)()


def test_too_many_dfbetas(fit, monkeypatch):
    monkeypatch.setattr("irls.diagnostics.influence.MAX_DFBETAS_VALUES", 1000)
    with refuses(r"1,200 values, over the limit of 1,000. Use influence\(\)"):
        fit.dfbetas()


def test_too_many_groups():
    fit = irls.logit("y ~ x", simulate(1001))
    with refuses("1,001 groups, over the limit of 1,000"):
        fit.marginal_effects(by="x")


def test_too_many_coefficients_to_plot(data):
    fit = irls.glm("x ~ C(site)", data.assign(site=np.arange(300) % 110), "gaussian")
    with refuses(r"up to 100 coefficients, not 109. Choose some with terms="):
        fit.plot_coefficients()


@pytest.mark.filterwarnings("ignore:(Aliased|The fit does not determine):irls.IrlsWarning")
def test_what_an_aliased_column_rules_out(data):
    fit = irls.logit("y ~ x + z", data.assign(z=2 * data["x"]))
    with refuses("z has no finite estimate. Drop the aliased terms"):
        fit.vif()
    with refuses("predicts none of the held-out rows. Check their columns"):
        fit.roc(data)


def test_new_rows_with_an_unseen_category(data):
    fit = irls.logit("y ~ I(g.cat.codes)", data.astype({"g": "category"}))
    with refuses("'g' has 'q', but its categories at the fit were 'a', 'b', 'c'. Recode"):
        fit.predict({"g": ["q"]})


def test_new_rows_with_a_wider_matrix(data):
    fit = irls.logit("y ~ pair", data, env={"pair": data[["x", "z"]].to_numpy()})
    with refuses("pair: it has 3 columns here, not 2"):
        fit.predict({"pair": np.ones((2, 3))})


def test_an_array_of_offsets_for_dask(data):
    fit = irls.logit("y ~ x", data, offset="z")
    with refuses("With Dask, offset must be a number or the name of a column"):
        fit.predict(dd.from_pandas(data, 2), offset=np.ones(300))


def test_calibration_of_absurd_predictions(fit):
    new = {"y": [0, 1, 0, 1, 1, 0], "g": ["a"] * 6, "x": [1e30, -1e20, 0, 1, 2, 3]}
    with refuses("did not converge. Look for rows with extreme predictions"):
        fit.calibration(new)


def test_a_larger_model_that_fits_worse_is_not_nested(data, tmp_path):
    irls.logit("y ~ g", data).save(tmp_path / "larger.json")
    with refuses("not nested.*Compare them by their aic"):
        irls.lr_test(irls.logit("y ~ x", data), irls.load(tmp_path / "larger.json"))


def test_an_attribute_cannot_be_deleted(fit):
    with pytest.raises(AttributeError, match="immutable, so params cannot be deleted"):
        del fit.params


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"timestamp": "2020-01-01', '"timestamp": "2020-13-45', "origin.* not a valid timestamp"),
        ('"float": "inf"', '"float": "huge"', "ceiling.* must be"),
    ],
)
def test_a_damaged_variable_in_a_file(old, new, words, tmp_path):
    text = json.dumps(json.loads((FOLDER / "variables.json").read_text()))
    (tmp_path / "model.json").write_text(text.replace(old, new))
    with refuses(f"Cannot load .*{words}"):
        irls.load(tmp_path / "model.json")
