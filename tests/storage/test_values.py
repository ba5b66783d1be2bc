"""Levels and the caller's variables in a saved file."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.fixtures.generate import FOLDER, extended, halved
from tests.support import refuses, reloaded


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_levels_keep_their_types(data, path):
    data["odd"] = data["g"].map({"a": 1.5, "b": np.inf, "c": -2})
    data["naïve µ"] = data["h"].map({"u": "nan", "v": '<b>"é\\'})
    formula = "I(y == 1) ~ C(odd) + C(Q('naïve µ')) + I(x > 0) + pd.cut(z, [-9, 0, 9]) + C(w)"
    fit = irls.logit(formula, data)
    loaded = reloaded(fit, path)
    assert loaded.event is True
    assert loaded.params.equals(fit.params)
    assert loaded.predict(data).equals(fit.predict(data))


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_own_functions_and_modules_are_asked_for_by_name():
    with pytest.raises(irls.IrlsError, match=r"'halved', 'numpy'.*env=\{'halved'"):
        irls.load(FOLDER / "own_code.json")
    with pytest.raises(irls.IrlsError, match="your own 'numpy',"):
        irls.load(FOLDER / "own_code.json", {"halved": halved})
    with pytest.raises(irls.IrlsError, match="env must be a dict"):
        irls.load(FOLDER / "own_code.json", [halved])


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_env_does_not_replace_saved_variables_or_provided_names(data, path):
    fit = irls.logit("y ~ I(x**k) + log(pos)", data, env={"k": 3})
    assert reloaded(fit, path, k=2, log=halved).predict(data).equals(fit.predict(data))


@pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")
def test_data_with_behaviour_is_asked_for_too(data, path):
    scores = defaultdict(float, a=1.0)
    fit = irls.logit("y ~ g.map(scores)", data)
    with pytest.raises(irls.IrlsError, match="your own 'scores'"):
        reloaded(fit, path)
    assert reloaded(fit, path, scores=scores).predict(data).equals(fit.predict(data))


@pytest.mark.parametrize(
    ("term", "own"),
    [
        ("I(g.map(own).astype(float))", pd.Series({"a": 1, "b": 2, "c": 4}, dtype="Int64")),
        ("I(day > own[0])", np.array(["2021-06-01"], "datetime64[D]")),
    ],
)
def test_an_array_that_json_cannot_hold_is_asked_for(data, term, own, tmp_path):
    data, path = extended(data), tmp_path / "model.json"
    fit = irls.logit(f"y ~ {term}", data, env={"own": own})
    fit.save(path)
    with pytest.raises(irls.IrlsError, match=r"your own 'own'.*env="):
        irls.load(path)
    assert_allclose(irls.load(path, {"own": own}).predict(data), fit.fittedvalues, rtol=1e-12)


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
