"""The likelihood-ratio test between two fits, and the checks that make it valid."""

from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.reference.compare import against_r, assert_attributes, fit
from tests.support import refuses, warns


@pytest.fixture(params=["memory", "loaded", "dask"])
def fit_counts(request, tmp_path):
    def fitted(formula, data, **options):
        rows = dd.from_pandas(data, 2) if request.param == "dask" else data
        result = irls.glm(f"count ~ {formula}", rows, "poisson", cov_type="nonrobust", **options)
        result.save(tmp_path / "m.json")
        return irls.load(tmp_path / "m.json") if request.param == "loaded" else result

    return fitted


def test_different_offsets_are_refused(fit_counts, data):
    with pytest.raises(irls.IrlsError, match="offset"):
        irls.lr_test(fit_counts("x + offset(log(pos))", data), fit_counts("x + z", data))
    with pytest.raises(irls.IrlsError, match="offset"):
        irls.lr_test(
            fit_counts("x", data, offset="pos"),
            fit_counts("x + z", data.assign(pos=data.pos / 9), offset="pos"),
        )


def test_one_offset_given_two_ways(fit_counts, data):
    smaller = fit_counts("x + offset(log(pos))", data)
    larger = fit_counts("x + z", data.assign(t=np.log(data.pos)), offset="t")
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))


def test_freeing_an_offset(fit_counts, data):
    smaller, larger = fit_counts("x + offset(log(pos))", data), fit_counts("x + log(pos)", data)
    assert irls.lr_test(smaller, larger).statistic == pytest.approx(2 * (larger.llf - smaller.llf))


@against_r("lr_test")
def test_lr_test(case, r):
    smaller = replace(case.model, formula=case.args["smaller"])
    assert_attributes(irls.lr_test(fit(smaller), fit(case.model)), r)


def test_lr_test_sees_the_same_rows_in_any_type_and_order(data):
    data["k"] = data.x.round().clip(-1, 1)
    line, other = irls.logit("y ~ k", data), data.astype({"k": int}).astype({"k": "category"})[::-1]
    steps = irls.logit("y ~ k", other)
    assert_allclose(irls.lr_test(line, steps).statistic, 2 * (steps.llf - line.llf))
    with pytest.raises(irls.IrlsError, match="not nested"):
        irls.lr_test(irls.logit("y ~ pos", data), steps)


def test_numpy_strings_are_the_same_rows_as_pythons(data):
    other = data.assign(g=pd.Series(list(data.g.to_numpy(str)), dtype=object))
    smaller = irls.logit("y ~ g", data)
    tests = [irls.lr_test(smaller, irls.logit("y ~ g + x", rows)) for rows in (data, other)]
    assert tests[0] == tests[1]


def test_lr_test_of_rows_in_another_order(data):
    smaller = irls.logit("y ~ I(2 * x)", data.iloc[::-1].reset_index(drop=True))
    larger = irls.logit("y ~ x + g", data)
    with warns("only if the larger model contains the smaller"):
        test = irls.lr_test(smaller, larger)
    assert test.statistic == pytest.approx(2 * (larger.llf - smaller.llf))


def test_lr_test_warns_where_it_cannot_check_the_nesting(data):
    larger = irls.logit("y ~ x + z", data[::-1].reset_index(drop=True))
    assert irls.lr_test(irls.logit("y ~ x", data), larger).df == 1
    with pytest.warns(irls.IrlsWarning, match="only if the larger model contains the smaller"):
        irls.lr_test(irls.logit("y ~ pos", data), larger)


def test_a_larger_model_that_fits_worse_is_not_nested(data, tmp_path):
    irls.logit("y ~ g", data).save(tmp_path / "larger.json")
    with refuses("not nested.*Compare them by their aic"):
        irls.lr_test(irls.logit("y ~ x", data), irls.load(tmp_path / "larger.json"))


def test_a_loaded_model_with_another_value_of_a_variable_is_not_taken_for_nested(data, tmp_path):
    smaller = irls.logit("y ~ I(x > cut)", data, env={"cut": 2})
    irls.logit("y ~ I(x > cut) + z", data, env={"cut": 0}).save(tmp_path / "m.json")
    with pytest.warns(irls.IrlsWarning, match="valid only if"):
        irls.lr_test(smaller, irls.load(tmp_path / "m.json"))
