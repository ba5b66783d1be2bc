"""Newton's method: the textbook exercise, its traces, and where it stops."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.support import INTERACTION_FORMULA, seeds


def test_the_admissions_exercise(shared):
    students = pd.read_csv(shared / "data/admissions.csv")
    fit = irls.logit("admitted ~ exam1 + exam2", students, start=0)
    assert_allclose(fit.params, [-16.37874341, 0.14834077, 0.15890845], rtol=0, atol=5e-9)
    assert_allclose(fit.bse, [3.65585543, 0.04082800, 0.04164354], rtol=0, atol=5e-9)
    costs = [0.693147180560, 0.440941425117, 0.408891692533, 0.405510776059, 0.405447453917]
    assert_allclose(fit.cost_trace[:6], [*costs, 0.405447424928], rtol=0, atol=5e-13)
    assert_allclose(1 - fit.predict({"exam1": 20, "exam2": 80}), 0.668021864, rtol=0, atol=5e-10)
    line, (intercept, first, second) = fit.boundary(), fit.params
    assert_allclose(line.exam2, -(intercept + first * line.exam1) / second, rtol=1e-8)


def test_traces_describe_the_path(data):
    fit = irls.logit("y ~ x + z", data, start=[3, -4, 5])
    assert fit.param_trace.iloc[0].tolist() == [3, -4, 5]
    assert fit.param_trace.iloc[-1].tolist() == fit.params.tolist()
    eta = fit.param_trace.to_numpy() @ np.array([np.ones(300), data.x, data.z])
    assert_allclose(fit.cost_trace, (np.logaddexp(0, eta) - data.y.to_numpy() * eta).mean(axis=1))
    assert (np.diff(fit.cost_trace) <= 0).all()
    assert len(fit.cost_trace) == fit.n_iter + 1


def test_running_out_of_steps_is_an_error(data):
    with pytest.raises(irls.ConvergenceError, match="max_iter"):
        irls.logit(INTERACTION_FORMULA, data, max_iter=2)


@given(seeds)
def test_score_is_zero_at_the_solution(seed):
    data = simulate(seed=seed)
    residuals = (
        irls.logit("y ~ x + z + g", data, weights="w", cov_type="nonrobust").resid_response * data.w
    )
    assert_allclose(
        [residuals @ c for c in (data.x, data.z, data.g == "a", data.g == "c")], 0, atol=1e-7
    )
