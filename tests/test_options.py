"""A bad option, or one that does not suit the data, gets an error that names the cause and fix."""

import inspect
import re
from typing import get_type_hints

import numpy as np
import pandas as pd
import pytest

import irls
from irls.options import GlmKeywords, NetKeywords
from tests.support import refusal, refuses


@pytest.mark.parametrize(
    ("change", "options", "pattern"),
    [
        ({"y": lambda d: d.y + 1}, {}, "event=2.*event=1"),
        ({"y": lambda d: d.h}, {}, "event='v'.*event='u'"),
        ({"y": lambda d: d.g}, {}, "3 values"),
        ({"y": lambda d: d.w}, {}, "trials="),
        ({"y": 1}, {}, "only one value"),
        ({"y": "yes"}, {}, "only one value"),
        ({}, {"event": 2}, "not a value"),
        ({"y": lambda d: d.pos / 4}, {}, "weights=.*fractional logit"),
        ({"y": lambda d: d.pos}, {"family": "poisson"}, "PPML"),
        ({"y": lambda d: d.y - 1}, {"family": "poisson"}, "y must be zero or more.*-1"),
        ({}, {"family": "gamma"}, "y must be above zero.*value 0"),
        ({"y": lambda d: d.g}, {"family": "gaussian"}, "must be numbers"),
        ({"y": lambda d: d.w + d.y}, {"trials": "w"}, "out of"),
        ({"x": np.nan}, {}, "No rows are left.*'x' in 300 rows"),
        ({"x": lambda d: d.x.shift()}, {"missing": "raise"}, "'x' in 1 row"),
        ({"x": lambda d: 1 / (d.w - 1)}, {}, "x: it is infinite"),
        ({"x": lambda d: d.x * 1e200}, {}, "Rescale"),
        ({"x": lambda d: d.x * 1e-200}, {}, "Rescale"),
        ({"x": lambda d: d.x * 1j}, {}, "complex"),
        ({"x": lambda d: [[1]] * 300}, {}, "lists"),
        ({"x": lambda d: "id" + d.index.astype(str)}, {}, "identifier"),
        ({}, {"weights": "x"}, r"weights \(x\) must not be negative"),
        ({}, {"weights": "g"}, "must be numbers"),
        ({}, {"weights": "W"}, "Did you mean 'w'"),
        ({}, {"weights": [1, 2]}, "2 values.*300 rows"),
        ({}, {"weights": pd.Series([1.0] * 300, range(1, 301))}, "cannot be aligned"),
        ({}, {"freq_weights": "pos"}, "whole numbers"),
        ({"z": np.inf}, {"offset": "z"}, "infinite"),
        ({"cl": 1}, {"cluster": "cl"}, "only one cluster"),
        ({}, {"cov_type": "robust"}, "'HC1'"),
        ({}, {"cov_type": "cluster"}, "cluster='column'"),
        ({}, {"firth": True, "ridge": 1}, "Choose one"),
        ({}, {"firth": True, "cluster": "cl"}, "penalised"),
        ({}, {"firth": True, "link": "probit"}, "logit only"),
        ({}, {"ridge": -1}, "zero or more"),
        ({}, {"start": [1, 2, 3]}, "one for each"),
        ({}, {"reference": {"x": 1}}, r"C\(column\)"),
        ({}, {"family": "logistic"}, "'binomial'"),
        ({}, {"family": "poisson", "link": "logit"}, "'log'"),
        ({}, {"family": "poisson", "trials": "w"}, "binomial"),
    ],
)
def test_bad_data_and_options(data, change, options, pattern):
    assert re.search(pattern, refusal("y ~ x", data.assign(**change), **options))


@pytest.mark.parametrize(
    ("term", "options", "words"),
    [
        ("x", {"firth": "yes"}, "firth='yes' must be True or False"),
        ("x", {"event": 1, "trials": "w"}, "counts the events. Drop event="),
        ("x", {"start": {"slope": 1}}, "start names 'slope', not among 'Intercept', 'x'"),
        ("x", {"cluster": ["g", "h", "cl", "z"]}, "one column, or a list of two or three"),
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


@pytest.mark.parametrize(
    ("fit", "keywords"), [(irls.glm, GlmKeywords), (irls.elastic_net, NetKeywords)]
)
def test_the_overloads_have_the_keywords_of_their_function(fit, keywords):
    types = get_type_hints(fit)
    names = inspect.getfullargspec(inspect.unwrap(fit)).kwonlyargs
    assert get_type_hints(keywords) == {name: types[name] for name in names}
