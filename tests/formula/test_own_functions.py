"""A user's function sees all the rows, and how it is spelt never decides which are kept."""

import functools
import io
import types

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate

FILL = 0


def filled(x, value=FILL):
    return x.fillna(value)


class Filler:
    def __call__(self, x):
        return x.fillna(0)

    fill = __call__


CODE = {
    "filled": filled,
    "high": lambda x: x > 0,
    "homeless": eval("lambda x: x.fillna(0)", {}),
    "wrapped": functools.wraps(np.sum)(lambda x: x.fillna(0)),
    "listed": lambda x: [0 if np.isnan(v) else v for v in x],
    "one": lambda v: 0.0 if np.isnan(v) else v,
    "each": np.vectorize(lambda v: 0.0 if np.isnan(v) else v),
    "bound": functools.partial(filled, value=1),
    "filler": Filler(),
    "helpers": types.SimpleNamespace(filled=filled),
    "pair": lambda x: (x.fillna(0), x),
    "banded": lambda x: pd.Categorical(np.where(x > 0, "high", "low")),
    "halved": lambda x: x / 2,
    "trimmed": lambda x: x.mask(x > 1),
    "whole": lambda x: (3 * x).astype(int),
    "both": lambda x: np.column_stack([x, x**2]),
}


@pytest.fixture(scope="module")
def gaps():
    data = simulate(300)
    return data.assign(x=data.x.mask(data.index % 4 == 0), y=data.y.mask(data.index % 7 == 0))


def fit(terms, data):
    return irls.logit(f"y ~ {terms}", data, env=CODE)


def assert_same(one, other):
    assert one.fittedvalues.index.equals(other.fittedvalues.index)
    assert_allclose(one.params, other.params, rtol=1e-9)


@pytest.mark.parametrize(
    "term",
    [
        *("filled(x)", "high(x)", "listed(x)", "each(x)", "bound(x)", "filler(x)", "banded(x)"),
        *("filler.fill(x)", "helpers.filled(x)", "pair(x)[0]", "filled(*[x])", "filled(x=x)"),
        *("x.pipe(filled)", "x.map(one)", "x.apply(lambda v: v > 0)", "np.vectorize(one)(x)"),
        *("I((lambda v: v.fillna(0))(x))", "z.pipe(lambda v: v * (x > 0))"),
        *("ns(filled(x), 2)", "filled(x).fillna(5)", "high(x).isna()", "halved(filled(x))"),
        *("x.groupby(g).transform(high)", "homeless(x)", "wrapped(x)"),
    ],
)
def test_a_value_for_a_missing_input_is_refused_with_both_ways_out(gaps, term):
    with pytest.raises(irls.IrlsError, match=r"x is missing.*fillna.*dropna\(subset=\['x'\]\)"):
        fit(term, gaps)


def test_each_way_out_gives_its_fit(gaps):
    assert_same(fit("high(x.fillna(1))", gaps), fit("v", gaps.assign(v=gaps.x.fillna(1) > 0)))
    assert_same(fit("high(x)", gaps.dropna(subset=["x"])), fit("I(x > 0)", gaps))


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("halved(x)", lambda d: d.x / 2),
        ("trimmed(x)", lambda d: d.x.mask(d.x > 1)),
        ("I(trimmed(z) > 0)", lambda d: (d.z > 0).astype(float).mask(d.z > 1)),
        ("whole(x)", lambda d: np.trunc(3 * d.x)),  # it fails on NaN, so gives no value there
        ("np.where(x.notna(), high(x), 2)", lambda d: np.where(d.x.notna(), d.x > 0, 2)),
        ("x.pipe(lambda v: v * z)", lambda d: d.x * d.z),
    ],
)
def test_a_row_goes_where_the_result_is_missing(gaps, term, column):
    found, expected = fit(term, gaps), fit("v", ready := gaps.assign(v=column(gaps)))
    assert_same(found, expected)
    assert_allclose(found.predict(gaps), expected.predict(ready))
    assert_allclose(fit(term, dd.from_pandas(gaps, 3)).params, expected.params)


def test_rows_that_go_either_way_are_not_in_doubt(gaps):
    assert_same(fit("x + high(x)", gaps), fit("x + I(x > 0)", gaps))


def test_a_function_may_give_a_matrix_or_see_a_transform(gaps):
    assert_same(fit("both(x)", gaps), fit("x + I(x**2)", gaps))
    assert_same(fit("halved(center(x))", gaps), fit("I(center(x) / 2)", gaps))


def test_new_rows_meet_the_same_rule(gaps):
    model, file = fit("high(x)", gaps.dropna()), io.StringIO()
    model.save(file)
    for each in (model, irls.load(io.StringIO(file.getvalue()), env=CODE)):
        with pytest.raises(irls.IrlsError, match="x is missing"):
            each.predict({"x": [1, np.nan]})


@pytest.mark.parametrize(
    ("function", "like"), [(lambda x: x > 0, np.nan), (lambda x: x.fillna(2), 2.0)]
)
def test_a_file_of_version_2_keeps_its_reading_of_a_missing_input(function, like, gaps):
    """A comparison gave a missing value there, and a fill was kept."""
    model, file = irls.logit("y ~ f(x)", gaps.dropna(), env={"f": function}), io.StringIO()
    model.save(file)
    loaded = irls.load(io.StringIO(file.getvalue().replace('les":3', 'les":2')), {"f": function})
    expected = np.nan if np.isnan(like) else model.predict({"x": like}).item()
    assert_allclose(loaded.predict({"x": [1, np.nan]}), [model.predict({"x": 1}).item(), expected])


def test_effects_pass_through_a_function_that_marks_gaps(gaps):
    marked = fit("trimmed(z)", gaps).plot_effect("z", at={"z": [-1, 2]}).lines[0]
    assert (np.isnan(marked.get_ydata()) == (marked.get_xdata() > 1)).all()
