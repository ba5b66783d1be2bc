"""Fitting the cases with irls, and comparing the results with R's."""

import json
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irls
from tests.reference.cases import ALIASED, CASES, Case, Model, in_r
from tests.reference.datasets import load

_VALUES = json.loads(Path(__file__).with_name("values.json").read_text())


def against_r(check: str, models: list[Model] | None = None):
    """Run a test on each `case` of a check (or those of `models`), with R's answer as `r`."""
    return pytest.mark.parametrize(
        ("case", "r"),
        [
            pytest.param(case, _VALUES[f"{check}/{case.name}"], id=case.name)
            for case in CASES[check]
            if models is None or case.model in models
        ],
    )


def fit(model: Model):
    """The fit with the errors of R's `glm` or `vcovCL`, unless the case asks for others."""
    options = {"cov_type": "HC0" if "cluster" in model.options else "nonrobust"} | model.options
    with pytest.warns(irls.IrlsWarning) if model.formula == ALIASED.formula else nullcontext():
        return irls.glm(model.formula, load(model.data), **options)


def arguments(case: Case) -> dict:
    """The case's arguments, with a held-out table in place of its name."""
    return {key: load(value) if key == "data" else value for key, value in case.args.items()}


def rows(table: dict) -> list[int]:
    """The labels of the rows that one of R's per-row tables keeps."""
    return [int(label) for label in table["index"]]


def coefficients(result) -> pd.DataFrame:
    table = {"estimate": result.params, "std_error": result.bse, "p_value": result.pvalues}
    return pd.DataFrame(table).join(result.conf_int())


def assert_close(actual, expected, name: str, rtol: float = 1e-6) -> None:
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    atol = 0.0
    if name in ("p_value", "llr_pvalue"):
        # Far in the tail, an error in the statistic is the same relative error in log(p), not in p.
        actual, expected = (np.log(np.maximum(p, 1e-300)) for p in (actual, expected))
        atol = rtol
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, err_msg=name)


def assert_attributes(result, expected: dict, rtol: float = 1e-6) -> None:
    for name, value in expected.items():
        assert_close(getattr(result, name), value, name, rtol)


def key(r_name: str) -> str:
    """A name without the spacing and the order of factors, in which patsy and R differ."""
    return ":".join(sorted(r_name.replace(" ", "").split(":")))


def assert_table(actual: pd.DataFrame, table: dict, rtol: float = 1e-6) -> None:
    """`actual` has the same rows as R's table, by name, and the same values in R's columns."""
    actual = actual.rename(
        index=lambda name: key(in_r(str(name))), columns=lambda name: key(in_r(name))
    )
    expected = pd.DataFrame(**table, dtype=float).rename(index=key, columns=key)
    assert sorted(actual.index) == sorted(expected.index)
    for name, values in expected.items():
        assert_close(actual.loc[expected.index, name], values, name, rtol)


def assert_predictions(result, model: Model, table: dict, rtol: float = 1e-6) -> None:
    """Predicting some of the training rows as new data gives R's fitted values."""
    new, expected = load(model.data).loc[rows(table)], pd.DataFrame(**table)
    assert_close(result.predict(new), expected.fittedvalues, "mean", rtol)
    assert_close(result.predict(new, which="linear"), expected.linear_predictor, "linear", rtol)


def assert_fit(result, model: Model, r: dict, rtol: float = 1e-6) -> None:
    """Everything that R's `fit` check records."""
    assert_table(coefficients(result), r["coefficients"], rtol)
    assert_attributes(result, r["scalars"], rtol)
    per_row = pd.DataFrame({name: getattr(result, name) for name in r["rows"]["columns"]})
    assert_table(per_row.loc[rows(r["rows"])], r["rows"], rtol)
    assert_predictions(result, model, r["rows"], rtol)
