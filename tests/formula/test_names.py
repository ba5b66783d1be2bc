"""The caller's variables and functions in a formula."""

import math
import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import irls
from tests.support import assert_same_fit

CUT = 0.5


def above(x):
    return np.maximum(x - CUT, 0)


def test_a_result_is_frozen_and_the_data_untouched(data):
    kept, power, before = ["a"], 2, data.copy()
    fit = irls.logit(
        "y ~ z + I(x**power) + g.isin(kept) + above(pos)", data, weights="w", cov_type="nonrobust"
    )
    assert_frame_equal(data, before)
    expected = fit.predict(before), fit.resid_pearson
    kept.append("b")
    power += 1
    data.loc[:, ["x", "z", "y", "w"]] = 0
    params = fit.params
    params.iloc[0] = fit.cost_trace[0] = 99
    for result in (fit, pickle.loads(pickle.dumps(fit))):
        assert_series_equal(result.predict(before), expected[0])
        assert_series_equal(result.resid_pearson, expected[1])
        assert result.params.iloc[0] != 99 != result.cost_trace[0]
    with pytest.raises(AttributeError, match="immutable"):
        fit.params = 0


def test_the_callers_rows_lose_the_same_rows(holes):
    outside, table = holes.z.to_numpy(), holes
    fit = irls.logit("y ~ x + outside + table.pos", holes)
    assert_allclose(fit.params, irls.logit("y ~ x + z + pos", holes).params)
    assert_allclose(
        fit.params, irls.logit("y ~ x + a + b", holes, env={"a": outside, "b": table.pos}).params
    )


@pytest.mark.parametrize("kind", [pd.DataFrame, lambda pair: pair.to_numpy(object)])
def test_a_matrix_as_a_variable(data, kind):
    env = {"pair": kind(data[["x", "z"]])}
    smaller, larger = (irls.logit(f"y ~ pair{more}", data, env=env) for more in ("", " + g"))
    assert_same_fit(smaller, irls.logit("y ~ x + z", data))
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))


def test_a_longer_series_is_aligned_by_index(data):
    some = data.iloc[::2]
    fit = irls.logit("y ~ dose", some, env={"dose": data["x"].iloc[::-1]})
    assert_same_fit(fit, irls.logit("y ~ x", some))


@pytest.mark.parametrize(
    ("log", "meant"),
    [
        (math.log, "log"),
        (lambda values: np.log10(values), "log10"),
        (np.log10, "log10"),
    ],
    ids=["math.log", "own", "np.log10"],
)
def test_the_callers_own_log(data, log, meant):
    fit = irls.logit("y ~ log(pos)", data, env={"log": log})
    assert_same_fit(fit, irls.logit(f"y ~ np.{meant}(pos)", data))


def test_a_variable_that_cannot_be_copied(data):
    class Doubler:
        def __init__(self):
            self.lock = threading.Lock()

        def apply(self, values):
            return 2 * values

    fit = irls.logit("y ~ own.apply(x)", data, env={"own": Doubler()})
    assert_same_fit(fit, irls.logit("y ~ I(2 * x)", data))
