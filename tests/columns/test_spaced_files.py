"""A file with a space after its commas fits as the clean file does, and odd cells are refused."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import irls

READERS = {
    "pandas": pd.read_csv,
    "polars": pl.read_csv,
    "dask": lambda file: dd.from_pandas(pd.read_csv(file), 3),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("mark", ["NA", ""])
@pytest.mark.parametrize("term", ["C(k)", "C(k, Treatment(10))", "C(k) + k:z", "C(g)", "C(b)"])
def test_a_factor_has_the_clean_files_rows_and_levels(data, reader, mark, term):
    data = data.assign(k=np.resize([2, 10, 3], len(data)), b=data.x > 0)[["y", "z", "k", "g", "b"]]
    data = data.astype({"k": "Int64", "b": "boolean"})
    data.loc[[3, 8], ["k", "g", "b"]] = None
    text = data.to_csv(index=False, na_rep=mark)
    spaced = READERS[reader](io.StringIO(text.replace(",", ", ")))
    fit = irls.logit(f"y ~ {term}", spaced)
    clean = irls.logit(f"y ~ {term}", pd.read_csv(io.StringIO(text)))
    assert fit.nobs == clean.nobs == len(data) - 2
    assert_allclose(fit.params, clean.params)
    assert_allclose(np.asarray(fit.predict(spaced)), clean.fittedvalues.reindex(data.index))


def test_text_in_c_keeps_its_spaces(data):
    data["g"] = np.resize([" 1", " a", "  a"], len(data))
    fit = irls.logit("y ~ C(g)", data)
    assert list(fit.params.index[1:]) == ["C(g)[T. 1]", "C(g)[T. a]"]
    assert_allclose(fit.predict({"g": " 1"}), data.y[::3].mean())


@pytest.mark.parametrize("name", ["x", "g"])
@pytest.mark.parametrize(
    "values", [10**400, [1.5, -(10**400)], [[10**400, 1]], ["a", ["b"]], [[1], [1, 2]], [[{}, 1]]]
)
def test_huge_numbers_and_ragged_lists_are_refused_by_name(data, name, values):
    fit = irls.logit("y ~ x + g", data)
    with pytest.raises(irls.IrlsError, match=f"'{name}'"):
        fit.predict({"x": 1, "g": "a", name: values})
