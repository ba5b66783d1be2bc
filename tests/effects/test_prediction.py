"""Predictions and their intervals on new rows, and the rows that are refused."""

import dask.dataframe as dd
import numpy as np
import pytest
import scipy
from numpy.testing import assert_allclose

import irls
from tests.reference.compare import against_r, assert_table, fit, rows
from tests.reference.datasets import load
from tests.support import design_of, refuses, warns


@against_r("predict_interval")
def test_predict_interval(case, r):
    new = load(case.args.get("data", case.model.data)).loc[rows(r)]
    assert_table(fit(case.model).predict_interval(new), r)


@pytest.mark.parametrize(
    "term",
    [
        "I(x - x.mean())",
        "I(x / max(x))",
        "I(x > np.median(x))",
        "pd.cut(x, 3)",
        "winsorised(x)",
        "x.rank()",
    ],
)
def test_predictions_never_depend_on_other_rows(data, term):
    env = {"winsorised": lambda x: x.clip(upper=x.quantile(0.99))}
    fit = irls.logit(f"y ~ {term}", data, env=env)
    assert_allclose(fit.fittedvalues.mean(), data.y.mean())
    with pytest.raises(irls.IrlsError, match=r"center\(x\)"):
        fit.predict(data[:5])


@pytest.mark.parametrize(
    "term",
    ["center(x)", "ns(x, 3)", "poly(x, 2)", "bs(x, df=4)", "pd.cut(x, [-9, 0, 9])", "C(w):x"],
)
def test_one_row_is_predicted_as_among_many(data, term):
    fit = irls.logit(f"y ~ {term}", data)
    assert_allclose(fit.predict(data.loc[7].to_dict()), fit.fittedvalues[7], rtol=1e-12)


def test_prediction_refusals(data):
    fit = irls.logit("y ~ x + g", data)
    for new, pattern in [
        ({"x": 1, "g": "q"}, "g: the fit never saw the level 'q'"),
        ({"x": "1,5", "g": "a"}, "must be numbers"),
        ({"x": np.inf, "g": "a"}, "infinite"),
        ({"g": "a"}, "no column 'x'.*needs 'x', 'g'"),
    ]:
        with pytest.raises(irls.IrlsError, match=pattern):
            fit.predict(new)


def test_booleans_in_place_of_numbers(data):
    fit = irls.logit("y ~ x", data)
    found = fit.predict({"x": [False, True]}, "linear")
    assert_allclose(found, fit.params.cumsum(), rtol=1e-12)


def test_a_new_row_with_no_valid_mean(data):
    fit = irls.glm("pos ~ x", data, "gamma")
    intercept, slope = fit.params
    with warns("inverse link gives no valid mean for 1 row"):
        found = fit.predict({"x": [0, -2 * intercept / slope]})
    assert_allclose(found, [1 / intercept, np.nan], rtol=1e-12)


def test_intervals_on_the_linear_scale(data):
    fit, x = irls.logit("y ~ x + z", data), design_of(data, "x", "z")
    eta, error = x @ fit.params, np.sqrt(((x @ fit.cov_params().to_numpy()) * x).sum(axis=1))
    margin = scipy.stats.norm.ppf(0.975) * error
    expected = np.column_stack([eta, error, eta - margin, eta + margin])
    assert_allclose(fit.predict_interval(data, which="linear"), expected, atol=1e-12)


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
