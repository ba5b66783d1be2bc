"""GEE on real data, against geepack."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.reference import gee
from tests.reference.gee.cases import CASES

R = json.loads(Path(gee.__file__).with_name("values.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_shuffled_rows_give_geepacks_fit_of_sorted_ones(name):
    case, expected = CASES[name], R[name]
    rows = case.table().sample(frac=1, random_state=0)
    fit = irls.glm(
        case.formula,
        rows,
        case.family,
        case.link,
        cluster=case.cluster,
        correlation="ar1" if case.time else "exchangeable",
        time=case.time,
        trials=case.trials,
        cov_type="HC0",
    )
    names = [re.sub(r"\[T\.(.*?)\]", r"\1", term) for term in fit.params.index]
    order = [names.index(term.strip("()")) for term in expected["params"]]
    count = rows[case.cluster].nunique()
    assert_allclose(fit.params.iloc[order], [*expected["params"].values()], rtol=1e-6)
    assert_allclose(fit.bse.iloc[order] * np.sqrt(1 - 1 / count), expected["bse"], rtol=1e-6)
    assert_allclose(fit.working_correlation, expected["alpha"], rtol=1e-6)
    assert_allclose(fit.qic, expected["qic"], rtol=1e-6)
