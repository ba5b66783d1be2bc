"""Paths and cross-validation against tightly converged glmnet."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.reference.elastic_net import cases

VALUES = json.loads(Path(cases.__file__).with_name("values.json").read_text())


@cache
def fitted(name):
    return cases.CASES[name].fit()


@pytest.mark.parametrize("name", cases.CASES)
def test_path_and_choice_are_glmnets(name):
    net, expected = fitted(name), VALUES[name]
    assert_allclose(net.path.index, expected["penalties"], rtol=1e-6)

    steps = expected["steps"]
    terms = [re.sub(r"Q\('(.*)'\)", r"\1", t) for t in net.path.columns.get_level_values(-1)]
    theirs = np.reshape(expected["coefficients"], (len(steps), -1, len(expected["columns"])))
    order = [expected["columns"].index(term) for term in dict.fromkeys(terms)]
    theirs = theirs[:, :, order].reshape(len(steps), -1)
    ours = net.path.to_numpy()[steps]
    assert_allclose(ours, theirs, rtol=1e-5, atol=1e-7)
    assert ((ours == 0) == (theirs == 0)).all()

    for column in ("deviance", "std_error"):
        assert_allclose(net.cv[column], expected[column], rtol=1e-4, atol=1e-5)
    assert net.penalty == pytest.approx(expected["cv"], rel=1e-6)
    assert net.penalty == net.cv["deviance"].idxmin()


@pytest.mark.parametrize("name", ["lasso", "gaussian"])
def test_one_standard_error_rule_is_glmnets(name):
    assert cases.CASES[name].fit(penalty="1se").penalty == pytest.approx(VALUES[name]["1se"])


def test_a_given_penalty_is_that_step_of_the_path():
    path = fitted("weighted").path
    net = cases.CASES["weighted"].fit(penalty=path.index[20])
    assert_allclose(net.params, path.iloc[20], rtol=1e-7)
