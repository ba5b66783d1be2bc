"""The estimators, against scikit-learn's own checks and models."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import (
    GammaRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    RANSACRegressor,
    Ridge,
    TweedieRegressor,
)
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import irls
from irls.sklearn.estimators import Classifier, Regressor
from tests.conftest import ROOT
from tests.fixtures.generate import clustered_rows
from tests.reference.datasets import load

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


@pytest.fixture
def births():
    table = load("MASS/birthwt")
    return table[["age", "lwt", "smoke"]], table["low"], table["w"]


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")  # most of its data sets are separated
@pytest.mark.parametrize(
    "estimator",
    [
        Classifier(),
        Classifier(ridge=2.0),
        Regressor(),
        Regressor(family="gamma"),
        Regressor(family="tweedie", power=1.5),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [r["check_name"] for r in results if r["status"] not in ("passed", "skipped")] == []


def test_scikit_learn_is_imported_on_first_use():
    code = "import irls, sys; assert 'sklearn' not in sys.modules; irls.sklearn.Classifier()"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("whole", [False, True])
def test_weights_go_by_position_and_get_robust_errors(births, whole):
    X, y, w = births
    w = np.ceil(w) if whole else w
    ours = Classifier().fit(X.set_axis(X.index[::-1]), y, w)
    theirs = LogisticRegression(C=np.inf, **EXACT).fit(X, y, w)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-8)
    assert_allclose(
        ours.result_.bse, irls.logit("low ~ .", X.join(y), weights=w, cov_type="HC0").bse
    )


def test_a_grid_search_varies_an_option_that_was_not_given(births):
    X, y, _ = births
    ridges = np.array([0.1, 10, 1000])

    def search(model, grid):
        pipeline = make_pipeline(StandardScaler(), model)
        return GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3).fit(X, y)

    ours = search(Classifier(), {"classifier__ridge": ridges})
    theirs = search(LogisticRegression(**EXACT), {"logisticregression__C": 1 / ridges})
    assert_allclose(*(s.cv_results_["mean_test_score"] for s in (ours, theirs)))
    assert "ridge" in ours.best_estimator_._repr_html_()


def test_a_penalty_that_was_given_is_never_replaced():
    X, y = [[1], [2], [3], [4]], [0, 0, 1, 1]
    with pytest.raises(irls.SeparationError):
        Classifier(ridge=0).fit(X, y)
    firth = irls.logit("y ~ x0", {"x0": [1, 2, 3, 4], "y": y}, firth=True)
    assert_allclose(Classifier(firth=True).fit(X, y).result_.params, firth.params)


def test_tweedie_agrees_with_scikit_learn():
    table = load("MASS/epil")
    X, y, w = table[["lbase", "lage"]], table["y"], table["w"]
    ours = Regressor(family="tweedie", power=1.3).fit(X, y, w)
    theirs = TweedieRegressor(power=1.3, alpha=0, **EXACT).fit(X, y, w)
    assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas])
def test_a_formula_on_text_columns_survives_clone_and_pickle(kind):
    table = load("MASS/housing")
    X, y = kind(table.drop(columns="Sat")), " " + table["Sat"]
    options = {"freq_weights": "Freq", "reference": {"Sat": "Low"}}
    model = pickle.loads(pickle.dumps(clone(Classifier("Infl + Type", **options)).fit(X, y)))
    expected = irls.multinomial("Sat ~ Infl + Type", table, **options).predict(table)
    assert model.classes_.tolist() == [" High", " Low", " Medium"]
    assert_allclose(model.predict_proba(X), expected[["High", "Low", "Medium"]])
    assert_array_equal(model.predict(X), " " + expected.idxmax(axis=1))


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (1.0, 2.0), (" a", " b"), ("Y", "n")])
def test_the_second_class_is_the_event_and_a_column_may_be_named_y(births, labels):
    X, y, _ = births
    named = X.set_axis(["y", "y_", "odd name"], axis=1)
    model = Classifier().fit(named, np.array(labels)[y])
    assert_allclose(model.predict_proba(named)[:, 1], irls.logit("low ~ .", X.join(y)).predict())


def test_a_class_without_weight_has_no_probability():
    X, y = load_iris(return_X_y=True)
    model = Classifier(ridge=1).fit(X, y, y != 1)
    assert_array_equal(model.predict_proba(X).any(axis=0), [True, False, True])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Classifier("low ~ age"), "right-hand side"),
        (Classifier(seed=1), "cannot take 'seed'.*irls.glm.*ridge"),
        (Classifier(penalty=0.1, ridge=1), "cannot take 'ridge'.*irls.elastic_net"),
        (Classifier(class_weight="even"), "'balanced', or a dict"),
        (Classifier(penalty="l2"), "ridge=1 / C"),
        (Classifier(penalty="l1"), "penalty='cv'"),
        (Regressor(penalty="elasticnet"), "l1_ratio="),
        (Classifier(unseen="drop"), "'warn'"),
        (Classifier("age + X"), "no column 'X'"),
    ],
)
def test_bad_parameters_are_refused(births, model, words):
    with pytest.raises(irls.IrlsError, match=words):
        model.fit(*births[:2])


def test_a_missing_value_is_never_classified(births):
    X, y, _ = births
    gapped = X.assign(age=X["age"].mask(X.index == 7))
    with pytest.raises(irls.IrlsError, match="missing"):
        Classifier().fit(gapped, y)
    with pytest.raises(irls.IrlsError, match="1 row of X, at position 7"):
        Classifier().fit(X, y).predict(gapped)


def test_arrays_in_place_of_a_formula_are_told_what_to_write(births):
    with pytest.raises(irls.IrlsError, match=r"X.assign\(y=y\).*sklearn.Classifier"):
        irls.logit(*births[:2])


# Parameters


def test_every_option_of_the_fits_is_a_parameter():
    def options(*fits):
        return {name for fit in fits for name in inspect.signature(fit).parameters} - {"data"}

    assert options(irls.glm, irls.elastic_net) <= Regressor().get_params().keys()
    given_by_y = {"family", "event", "trials", "power", "theta"}
    offered = options(irls.glm, irls.multinomial, irls.elastic_net) - given_by_y - {"reml"}
    assert offered <= Classifier().get_params().keys()


def test_a_regressor_takes_a_working_correlation():
    rows = clustered_rows().assign(visit=lambda d: d.index / 8)
    options = {"cluster": "site", "correlation": "ar1", "time": "visit"}
    model = Regressor("x", **options).fit(rows[["x", "site", "visit"]], rows["reading"])
    assert_allclose(model.result_.bse, irls.glm("reading ~ x", rows, "gaussian", **options).bse)


@pytest.mark.parametrize("reml", [None, False])
def test_a_regressor_takes_random_terms(reml):
    rows, terms = clustered_rows(), "x + (x | site)"
    model = clone(Regressor(terms, reml=reml)).fit(rows[["x", "site"]], rows["reading"])
    fit = irls.glm(f"reading ~ {terms}", rows, "gaussian", reml=reml)
    assert_allclose(model.result_.llf, fit.llf)
    assert_allclose([model.intercept_, *model.coef_], [*fit.params, 0])
    new = rows[["x", "site"]].assign(site=rows["site"] + 1)  # one site is new
    assert_allclose(model.predict(new), fit.predict(new))


@pytest.mark.parametrize("quadrature", [None, 1])
def test_a_classifier_takes_random_terms(quadrature):
    rows, terms = clustered_rows(), "x + (1 | site)"
    model = Classifier(terms, quadrature=quadrature).fit(rows[["x", "site"]], rows["correct"])
    fit = irls.logit(f"correct ~ {terms}", rows, quadrature=quadrature)
    assert model.result_.quadrature == fit.quadrature
    new = rows[["x", "site"]].assign(site=rows["site"] + 1)
    assert_allclose(model.predict_proba(new)[:, 1], fit.predict(new))
    assert_array_equal(model.decision_function(new) > 0, model.predict(new))


@pytest.mark.parametrize("estimator", [Classifier, Regressor])
@pytest.mark.parametrize(
    ("name", "words"),
    [("C", "ridge=1 / C"), ("alpha", "ridge=alpha"), ("fit_intercept", r"0 \+ \.")],
)
def test_scikit_learns_parameters_are_told_our_spelling(estimator, name, words):
    with pytest.raises(TypeError, match=words):
        estimator(**{name: 0})
    with pytest.raises(ValueError, match=words):
        make_pipeline(estimator()).set_params(**{f"{estimator.__name__.lower()}__{name}": 0})
    assert "ridge" in inspect.signature(estimator).parameters


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (Regressor("0 + ."), LinearRegression(fit_intercept=False)),
        (Regressor(ridge=30), Ridge(alpha=30)),
        (Regressor(penalty=0.05, standardize=False), Lasso(alpha=0.05, tol=1e-14)),
    ],
)
def test_our_spelling_gives_their_fit(births, ours, theirs):
    assert_allclose(*(model.fit(*births[:2]).coef_ for model in (ours, theirs)))


def test_a_parameter_is_an_attribute(births):
    X, y, _ = births
    model = Classifier(ridge=1)
    model.ridge = 1000
    assert_allclose(model.fit(X, y).coef_, LogisticRegression(C=1e-3, **EXACT).fit(X, y).coef_)
    with pytest.raises(ValueError, match="Invalid parameter 'C'"):
        model.set_params(C=1)


@pytest.mark.parametrize("response", ["low", "race"])
@pytest.mark.parametrize("class_weight", ["balanced", {1: 3.5}])
def test_class_weights_and_one_number_for_a_weight(births, response, class_weight):
    X, y = births[0], load("MASS/birthwt")[response]
    ours = Classifier(ridge=5, class_weight=class_weight).fit(X, y, sample_weight=3)
    theirs = LogisticRegression(C=3 / 5, class_weight=class_weight, **EXACT).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_balancing_does_not_turn_an_infinite_weight_into_a_missing_one(births):
    X, y, _ = births
    model = Classifier(class_weight="balanced", freq_weights="n", missing="drop")
    with pytest.raises(irls.IrlsError, match="inf"):
        model.fit(X.assign(n=np.where(X.index == 0, np.inf, 1)), y)


def test_balanced_classes_have_the_same_total_weight(births):
    X, y, w = births
    assert_allclose(Classifier("1", class_weight="balanced").fit(X, y, w).predict_proba(X), 0.5)


@pytest.mark.parametrize("options", [{"ridge": 5}, {"penalty": 0.02}])
@pytest.mark.parametrize("response", ["low", "race"])
def test_classes_are_balanced_in_the_rows_that_are_fitted(births, response, options):
    X, y = births[0], load("MASS/birthwt")[response]
    X = X.assign(n=np.where(y == 1, 4, X.index % 3), age=X["age"].mask(X["lwt"] > 140))
    model = Classifier("age + lwt", class_weight="balanced", **options)
    rows = X.dropna().index.repeat(X.dropna()["n"])
    repeated = clone(model).fit(X.loc[rows], y[rows])
    model.set_params(freq_weights="n", missing="drop").fit(X, y)
    assert_allclose(model.predict_proba(X.dropna()), repeated.predict_proba(X.dropna()))
    shares = model.predict_proba(X.loc[rows]).T @ (1 / y[rows].map(y[rows].value_counts()))
    assert_allclose(shares, 1)


@pytest.mark.parametrize("ridge", [None, 2])
@pytest.mark.parametrize(
    ("family", "theirs"), [("gamma", GammaRegressor), ("poisson", PoissonRegressor)]
)
@pytest.mark.filterwarnings("ignore:Line search of Newton")
def test_regressors_take_what_scikit_learns_do(births, family, theirs, ridge):
    X, _, amounts = births
    ours = Regressor(family=family, ridge=ridge).fit(X, amounts)
    theirs = theirs(alpha=(ridge or 0) / len(X), **EXACT).fit(X, amounts)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_])


@pytest.mark.parametrize(
    ("family", "y", "intercept"), [("gaussian", 3, 3), ("poisson", 0, -np.inf)]
)
def test_a_constant_response_is_predicted(births, family, y, intercept):
    X = births[0]
    with pytest.warns(irls.IrlsWarning, match="always"):
        model = Regressor(family=family).fit(X, np.full(len(X), y))
    assert (*model.coef_, model.intercept_, *model.predict(X[:2])) == (0, 0, 0, intercept, y, y)
    assert model.fit(X, X["age"] + X["smoke"]).coef_[0] > 0


# Coefficients


@pytest.mark.parametrize("baseline", [None, 2])
@pytest.mark.parametrize("response", ["low", "race"])
def test_coefficients_and_scores_are_scikit_learns(births, response, baseline):
    X, y = births[0], load("MASS/birthwt")[response]
    reference = {"race": baseline} if response == "race" and baseline else None
    ours = Classifier(ridge=2, reference=reference).fit(X, y)
    theirs = LogisticRegression(C=0.5, **EXACT).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, strict=True)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), strict=True)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X))


def classes_with_own_columns(count):
    random = np.random.default_rng(count)
    X = random.normal(size=(400, 7))
    return X, (
        X[:, :count] + X[:, [6]] * np.arange(count) + random.gumbel(size=(400, count))
    ).argmax(1)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("count", "l1_ratio"), [(3, 1), (5, 1), (3, 0.5), (4, 0.2), (5, 0)])
@pytest.mark.filterwarnings("ignore:.*penalty:FutureWarning")
def test_a_multinomial_net_has_scikit_learns_zeros(count, l1_ratio, standardize):
    X, y = classes_with_own_columns(count)
    X = X * np.linspace(0.5, 2, 7)
    units = X.std(axis=0) if standardize else 1
    ours = Classifier(penalty=0.04, l1_ratio=l1_ratio, standardize=standardize).fit(X, y)
    theirs = LogisticRegression(
        penalty="elasticnet",
        C=1 / (0.04 * len(y)),
        l1_ratio=l1_ratio,
        solver="saga",
        tol=1e-12,
        max_iter=10_000,
    ).fit(X / units, y)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    assert_allclose(ours.coef_ * units, theirs.coef_, atol=1e-7)
    assert_allclose(ours.decision_function(X), X @ ours.coef_.T + ours.intercept_, atol=1e-12)
    assert_allclose(softmax(ours.decision_function(X), axis=1), ours.predict_proba(X))


def test_a_lasso_of_four_classes_has_a_zero_in_every_column():
    X, y = classes_with_own_columns(4)
    model = pickle.loads(pickle.dumps(Classifier(penalty=0.01).fit(X, y)))
    assert (model.coef_ == 0).any(axis=0).all()
    assert_allclose(softmax(X @ model.coef_.T + model.intercept_, axis=1), model.predict_proba(X))


def test_a_nets_scores_give_its_probabilities_at_an_unseen_level(data):
    model = Classifier("x * g", penalty=0.005, unseen="average").fit(data, data["count"].clip(0, 2))
    X = data.assign(g=data["g"].where(data.index % 2 == 0, "new"))
    assert_allclose(softmax(model.decision_function(X), axis=1), model.predict_proba(X))


def test_slopes_come_in_the_order_of_the_columns(births):
    X, y, _ = births
    text = X.assign(smoke=X["smoke"].map({0: "no", 1: "yes"}))
    lwt, smoke = LinearRegression().fit(X[["lwt", "smoke"]], y).coef_
    assert_allclose(Regressor("smoke + lwt").fit(text, y).coef_, [0, lwt, smoke])


@pytest.mark.parametrize("formula", ["ns(age, 2) + lwt", "age + I(age**2) + lwt", "age * lwt"])
def test_as_many_slopes_as_columns_are_not_passed_off_as_theirs(births, formula):
    model = Classifier(formula).fit(*births[:2])
    with pytest.raises(AttributeError, match=r"result_\.params"):
        model.coef_  # noqa: B018


@pytest.mark.parametrize(("response", "link"), [("y", None), ("y", "cloglog"), ("count", None)])
def test_scores_rank_and_classify_as_the_probabilities_do(data, response, link):
    y = data[response].clip(0, 2)
    X = data[["x", "g"]]
    model = Classifier("x * g", link=link, unseen="average").fit(X, y)
    X = X.assign(g=X["g"].where(X.index % 2 == 0, "new"))
    scores, p = model.decision_function(X), model.predict_proba(X)
    if response == "y":
        assert_array_equal(scores.argsort(), p[:, 1].argsort())
        assert_array_equal(scores > 0, model.predict(X))
    else:
        assert_allclose(np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True), p)


@pytest.mark.parametrize("selector", [RFE, SelectFromModel])
def test_feature_selection_chooses_as_with_scikit_learns_model(selector):
    table = load("MASS/birthwt")
    X, y = table[["age", "lwt", "smoke", "ptl", "ht", "ui", "ftv"]], table["low"]
    chosen = [selector(m).fit(X, y) for m in (Classifier(ridge=1), LogisticRegression(**EXACT))]
    assert_array_equal(*(each.get_support() for each in chosen))


def test_a_transformed_column_has_the_slope_of_its_term(births):
    X, y = births[0][["lwt"]], births[1]
    expected = LinearRegression().fit(np.log(X), y).coef_
    assert_allclose(Regressor("log(lwt)").fit(X, y).coef_, expected)


def test_cloglog_scores_are_measured_from_even_odds(births):
    X, y, _ = births
    model = Classifier(link="cloglog").fit(X, y)
    eta = X @ model.coef_[0] + model.intercept_
    assert_allclose(model.decision_function(X), eta - np.log(np.log(2)))


def test_what_the_selectors_need(births):
    X, y, _ = births
    with pytest.raises(irls.IrlsError, match="no column 'age'"):
        RFE(Classifier("age + lwt")).fit(X, y)
    tiny, usual = (SelectFromModel(Classifier(penalty=0.01), threshold=t) for t in (1e-10, None))
    assert_array_equal(tiny.fit(X, y).get_support(), tiny.estimator_.coef_[0] != 0)
    assert usual.fit(X, y).get_support().sum() < tiny.get_support().sum()


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")  # two rows leave no residual
def test_ransac_finds_the_same_line(data):
    X, y = data[["x"]], np.round(data["x"] + 30 * (data["z"] > 1))
    ours, theirs = (
        RANSACRegressor(model, min_samples=2, stop_probability=1, random_state=0).fit(X, y)
        for model in (Regressor(), LinearRegression())
    )
    assert_allclose(ours.estimator_.coef_, theirs.estimator_.coef_)


# The ridge that stands in. It shrinks no direction by over a ten-thousandth.


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
@pytest.mark.parametrize("level", ["A first", "last"])
@pytest.mark.parametrize("response", ["y", "three", "count"])
def test_a_rare_level_leaves_the_other_rows_alone(data, unit, level, response):
    X, y = data[["z", "g"]].assign(x=data["x"] * unit), data.assign(three=data["w"] % 3)[response]
    is_rare = X.index == X.index[y == 0][0]
    others = pd.get_dummies(data.loc[~is_rare, ["x", "z", "g"]], drop_first=True), y[~is_rare]
    X.loc[is_rare, "g"] = level
    with pytest.warns(irls.IrlsWarning, match="ridge=.*no finite estimate for .*g") as caught:
        ours = (Regressor(family="quasipoisson") if response == "count" else Classifier()).fit(X, y)
    assert len(caught) == 1
    assert "ridge=" in str(ours.result_.summary())
    if response == "count":
        expected = PoissonRegressor(alpha=0, **EXACT).fit(*others).predict(others[0])
    else:
        expected = LogisticRegression(C=np.inf, **EXACT).fit(*others).predict_proba(others[0])
    predict = getattr(ours, "predict_proba", ours.predict)
    assert_allclose(predict(X[~is_rare]), expected, rtol=1e-3)


@pytest.mark.parametrize("response", ["y", "w"])
@pytest.mark.parametrize(("drop", "is_rare"), [(None, False), (None, True), ("first", True)])
def test_the_warning_names_the_causes_that_hold(data, response, drop, is_rare):
    X = data[["g"]].mask(data[["g"]].assign(g=is_rare & (data.index == 0)), "rare")
    with pytest.warns(irls.IrlsWarning, match="ridge=") as caught:
        make_pipeline(OneHotEncoder(drop=drop), Classifier()).fit(X, data[response])
    message = str(caught[0].message)
    assert ("collinear" in message, "separation" in message) == (drop is None, is_rare)


def test_nearly_collinear_columns_keep_their_slopes(data):
    years = 2000.0 + data[["cl"]].to_numpy()
    y = (data["cl"] / 20 - 1) ** 3 + data["x"] / 10
    with pytest.warns(irls.IrlsWarning, match="ridge="):  # for the column of ones
        ours = make_pipeline(PolynomialFeatures(3), Regressor()).fit(years, y)
    expected = np.polynomial.Polynomial.fit(data["cl"], y, 3)(data["cl"])
    assert_allclose(ours.predict(years), expected, atol=1e-4)


def test_more_columns_than_rows_get_the_shortest_solution():
    X, y = np.random.default_rng(0).normal(size=(5, 8)), np.arange(5.0)
    with pytest.warns(irls.IrlsWarning, match="more columns than rows"):
        ours = Regressor().fit(X, y)
    assert_allclose(ours.coef_, LinearRegression().fit(X, y).coef_, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_separated_classes_are_told_apart_in_any_unit(unit):
    X, y = (part[30:100] for part in load_iris(return_X_y=True))
    with pytest.warns(irls.IrlsWarning, match="ridge="):
        model = Classifier().fit(X * unit, y)
    assert_allclose(model.predict_proba(X * unit)[:, 1], y, atol=1e-3)
    assert model.ridge is None


def test_a_fit_that_stands_keeps_its_warnings(data):
    with pytest.warns(irls.IrlsWarning, match="overdispersed"):
        Regressor(family="poisson").fit(data[["z"]], 5 * data["count"])


def test_clustered_errors_are_not_dropped_for_a_ridge(data):
    with pytest.raises(irls.IrlsError, match=r"collinear.* for twice\..* A ridge cannot stand in"):
        Classifier(cluster="cl").fit(data[["x", "cl"]].assign(twice=2 * data["x"]), data["y"])


# Inputs


def test_an_unseen_level_is_averaged_with_a_warning(data):
    X, new = data[["x", "g"]], data[["x"]].head(3).assign(g="d")
    model = Classifier().fit(X, data["y"])
    shares = X["g"].value_counts(normalize=True)
    expected = sum(share * model.predict_proba(new.assign(g=g)) for g, share in shares.items())
    with pytest.warns(irls.IrlsWarning, match="level 'd'.*3 rows"):
        assert_allclose(model.predict_proba(new), expected)
    assert_allclose(model.set_params(unseen="average").predict_proba(new), expected)
    with pytest.raises(irls.IrlsError, match="level 'd'"):
        model.set_params(unseen="raise").predict(new)


def test_a_ridge_and_averaging_silence_cross_validation_with_a_rare_level(data):
    X = data[["x", "g"]].assign(g=data["g"].where(data.index > 0, "rare"))
    model = Classifier(ridge=0.1, unseen="average")
    ours = cross_val_score(model, X, data["y"], scoring="roc_auc", error_score="raise")
    theirs = LogisticRegression(C=10, **EXACT)
    dummies = pd.get_dummies(X, drop_first=True)
    # The first fold holds the rare level out, which scikit-learn takes for the baseline.
    assert_allclose(ours[1:], cross_val_score(theirs, dummies, data["y"], scoring="roc_auc")[1:])


@pytest.mark.parametrize("drop", [None, "first"])
@pytest.mark.filterwarnings("ignore:The unpenalised fit")
def test_an_encoders_sparse_columns(data, drop):
    X, y = data[["g", "h"]], data["x"]
    model = make_pipeline(OneHotEncoder(drop=drop), Regressor()).fit(X, y)
    dummies = pd.get_dummies(X)
    assert_allclose(model.predict(X), LinearRegression().fit(dummies, y).predict(dummies), 1e-3)


def test_words_as_columns(data):
    texts = data["g"] + "x word" + data["cl"].astype(str)
    ours, theirs = (
        make_pipeline(TfidfVectorizer(), model).fit(texts, data["y"]).predict_proba(texts)
        for model in (Classifier(ridge=1), LogisticRegression(**EXACT))
    )
    assert_allclose(ours, theirs)


def test_a_sparse_matrix_too_large_to_make_dense_is_refused():
    with pytest.raises(irls.IrlsError, match="limit of 100,000,000"):
        Classifier().fit(sparse.eye_array(10**6), np.arange(10**6) % 2)


class Places(pd.DataFrame):
    _constructor = property(lambda self: Places)


class PolarPlaces(pl.DataFrame):
    pass


@pytest.mark.parametrize("kind", [Places, PolarPlaces])
def test_a_subclass_of_a_frame_keeps_its_factors(data, kind):
    X = kind(data[["x", "g"]].to_dict("list"))
    dummies = pd.get_dummies(data[["x", "g"]])
    expected = LinearRegression().fit(dummies, data["z"]).predict(dummies)
    assert_allclose(Regressor().fit(X, data["z"]).predict(X), expected)


@pytest.mark.parametrize("names", [[0, 1, 2], [2020, "lwt", 3.5]])
def test_columns_named_by_number_are_matched_by_name(births, names):
    X, y = births[0].set_axis(names, axis=1), births[1].rename(3)
    model = Regressor().fit(X, y)
    expected = LinearRegression().fit(X.to_numpy(), y).predict(X.to_numpy())
    assert_allclose(model.predict(X[names[::-1]]), expected)
    assert_allclose(model.predict(X.to_numpy()), expected)
    with pytest.raises(irls.IrlsError, match="Rename them"):
        model.predict(X.set_axis([7, 8, 9], axis=1))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table])
def test_columns_in_another_order_are_never_taken_by_position(births, kind):
    X, y, _ = births
    model = Classifier().fit(kind(X), y)
    assert model.feature_names_in_.tolist() == list(X)
    with pytest.raises(ValueError, match="same order"):
        model.predict(kind(X.iloc[:, ::-1]))


def test_scikit_learns_check_of_names_passes():
    check_dataframe_column_names_consistency("Classifier", Classifier(ridge=1))


@pytest.mark.parametrize(
    "labels",
    [["a", "a "], [" a", "a", "b"], ["A", "a"], ["", "a"], [" NA", " b"], ["e\u0301", "é"]],
)
def test_classes_that_look_alike_stay_apart(data, labels):
    X, y = data[["x"]], np.array(labels)[data["cl"] % len(labels)]
    theirs = LogisticRegression(C=np.inf, **EXACT).fit(X, y)
    assert_allclose(Classifier().fit(X, y).predict_proba(X), theirs.predict_proba(X))


def test_missing_rows_of_an_array_can_be_dropped(births):
    X, y = births[0].to_numpy(float, copy=True), births[1]
    X[0, 0] = np.nan
    expected = LinearRegression().fit(X[1:], y[1:]).coef_
    assert_allclose(Regressor(missing="drop").fit(X, y).coef_, expected)


def test_a_named_offset_is_no_term(data):
    X, rates = data[["x"]], data["count"] / data["pos"]
    ours = Regressor(family="quasipoisson", offset="log_years")
    ours.fit(X.assign(log_years=np.log(data["pos"])), data["count"])
    theirs = PoissonRegressor(alpha=0, **EXACT).fit(X, rates, data["pos"])
    assert_allclose(ours.coef_, [*theirs.coef_, 0])


def test_your_own_function_of_a_numbered_column(data):
    X = data[["x"]].set_axis([0], axis=1)
    ours = clone(Regressor('cubed(Q("0"))', env={"cubed": lambda x: x**3})).fit(X, data["z"])
    assert_allclose(ours.predict(X), LinearRegression().fit(X**3, data["z"]).predict(X**3))
