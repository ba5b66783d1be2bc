"""The manual's recipes, against their truths and against the same estimators by hand."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LogisticRegression

from tests.conftest import ROOT

TRUTHS = {"risk_difference": -0.1, "attributable_fraction": 1 / 3, "control_function": 0.3}


def recipes():
    """The functions that the page defines."""
    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    module = ast.parse(
        "".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    )
    module.body = [each for each in module.body if isinstance(each, ast.Import | ast.FunctionDef)]
    exec(compile(module, "recipes.md", "exec"), names := {})
    return names


PAGE = recipes()


def drawn(name, *size):
    return PAGE[name](np.random.default_rng(1), *size)


@pytest.mark.parametrize(
    ("simulate", "analysis"), list(zip(["patients", "people", "households"], TRUTHS, strict=True))
)
def test_a_large_sample_gives_the_truth(simulate, analysis):
    found = np.ravel(PAGE[analysis](drawn(simulate, 200_000)))[0]
    assert found == approx(TRUTHS[analysis], abs=0.01)


def test_propensity_weights_give_hajeks_estimator():
    rows = drawn("patients")
    model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-12)
    p = model.fit(rows[["severity"]], rows.treated).predict_proba(rows[["severity"]])
    risks = [np.average(rows.died, weights=(rows.treated == k) / p[:, k]) for k in (0, 1)]
    assert PAGE["risk_difference"](rows).item() == approx(risks[1] - risks[0], rel=1e-7)


def test_the_attributable_fraction_is_miettinens():
    rows = drawn("people")
    risks = rows.groupby(["smoker", "old"]).ill.mean()
    exposed_cases = rows.query("smoker == 1").groupby("old").ill.sum() / rows.ill.sum()
    assert PAGE["attributable_fraction"](rows).item() == approx(
        exposed_cases @ (1 - risks[0] / risks[1])
    )


def test_a_linear_control_function_is_two_stage_least_squares():
    rows = drawn("households")
    ratio = rows.subsidy.cov(rows.visits) / rows.subsidy.cov(rows.cover)
    assert PAGE["control_function"](rows, "gaussian")["cover"] == approx(ratio)


def test_staggered_cells_give_the_imputation_estimator():
    rows = drawn("states").sample(frac=1, random_state=0)
    dummies = pd.get_dummies(rows[["state", "year"]].astype(str)).to_numpy(float)
    treated = (rows.year >= rows.cohort).to_numpy()
    effects = np.linalg.lstsq(dummies[~treated], rows.y[~treated], rcond=None)[0]
    imputed = (rows.y - dummies @ effects)[treated].mean()
    assert PAGE["effect_on_treated"](rows)["estimate"].item() == approx(imputed)
