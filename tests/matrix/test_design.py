"""Our design is patsy's, and every operation on it equals that on the full array."""

import numpy as np
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import irls
from irls.distributions import find_glm
from irls.matrix.basis import Basis
from irls.matrix.cholesky import Eliminated, factorize
from irls.options import Options
from irls.sources.load import load_data
from tests.conftest import simulate

DATA = simulate(200).assign(
    many=lambda d: [f"m{i % 11}" for i in range(len(d))], flag=lambda d: d.z > 0.3
)
DATA["odd name"] = DATA.pos**2
ENV = {"np": np, "knots": [-0.5, 0.4], "extra": np.linspace(0, 1, 200), "matrix": [[1], [2], [5]]}
FACTORS = [
    *("x", "z", "g", "h", "many", "flag", "C(w)", "Q('odd name')", "extra", "I(x ** 2)"),
    *("np.log(pos)", "I(x > 0)", "center(z)", "standardize(pos)", "I(center(x) ** 2)"),
    *("C(g, Sum)", "C(many, Helmert)", "C(w, Poly)", "C(many, Diff)", "C(g, Treatment('b'))"),
    *("C(many, Treatment(2))", "C(g, levels=['c', 'a', 'b'])", "C(g, matrix)"),
    *("bs(x, df=4)", "bs(z, knots=knots, degree=1)", "bs(pos, df=5, include_intercept=True)"),
    *("cr(x, df=3)", "cr(z, df=3, constraints='center')", "cc(pos, df=3)"),
    "cc(x, df=3, lower_bound=-1, upper_bound=1, constraints='center')",
    "cr(x, knots=knots, lower_bound=-1, upper_bound=1)",
    "te(cr(x, df=3), cc(z, df=3), constraints='center')",
]
factors = st.sampled_from(FACTORS)
terms = factors | st.tuples(factors, st.sampled_from(":*/"), factors).map("".join)
terms |= st.lists(factors, min_size=3, max_size=3).map(":".join)
formulas = st.builds(
    lambda start, parts: f"y ~ {start}{' + '.join(parts)}",
    st.sampled_from(["", "0 + "]),
    st.lists(terms, min_size=1, max_size=3),
)


def coded(formula, frame=DATA):
    model, options = (
        find_glm("binomial", None),
        Options(**irls.logit.__wrapped__.__kwdefaults__ | {"env": ENV}),
    )
    data = load_data(formula, frame, model, False, options)
    return data.spec.column_names, data.rows.in_one_batch("A test").design


def assert_is_patsys(formula, frame=DATA):
    names, design = coded(formula, frame)
    expected = patsy.dmatrices(formula, frame, eval_env=patsy.EvalEnvironment([ENV]))[1]
    assert names == expected.design_info.column_names
    assert_allclose(design.dot(np.eye(len(names))), expected, rtol=1e-9, atol=1e-11)


@settings(max_examples=120)
@given(formulas)
def test_design_equals_dmatrix(formula):
    assert_is_patsys(formula)


@pytest.mark.parametrize(
    "right",
    [*FACTORS, "(x + g + h)**2 - g:h", "x - 1", "-1 + g + 1", "x + z - z + g + 0", "g/(x + h)"],
)
def test_each_part_of_the_language(right):
    assert_is_patsys(f"y ~ {right}")


@given(formulas, st.booleans())
def test_operations_equal_the_arrays(formula, rebased):
    names, design = coded(formula)
    rng, size = np.random.default_rng(0), len(names)
    full = design.dot(np.eye(size))
    if rebased and size > 2:
        basis = Basis.of(size).replacing(np.array([2]), rng.normal(size=(size, 1)))
        basis = basis.without(np.array([1]))
        design, full = design.along(basis), full @ basis.expand(np.eye(size - 1))
    v, matrix = (
        rng.normal(size=200),
        np.cov(rng.normal(size=(full.shape[1], 5))).reshape(full.shape[1], -1),
    )
    tolerance = {"rtol": 1e-9, "atol": 1e-11 * (1 + np.abs(full).max() ** 2)}
    assert_allclose(design.tdot(v), full.T @ v, **tolerance)
    assert_allclose(design.gram(v).to_array(), full.T @ (v[:, None] * full), **tolerance)
    assert_allclose(design.quadratic(matrix), ((full @ matrix) * full).sum(axis=1), **tolerance)
    rows = np.array([5, 3, 190])
    assert_allclose(design.take(rows).dot(matrix[0]), full[rows] @ matrix[0], **tolerance)


@pytest.mark.parametrize("spline", [f for f in FACTORS if f.startswith(("bs", "cr", "cc"))])
def test_splines_on_many_rows(spline):
    assert_is_patsys(f"y ~ {spline}", simulate(3000))


def test_a_large_factor_is_eliminated_exactly():
    rng = np.random.default_rng(1)
    full = np.column_stack(
        [np.ones(900), np.eye(150)[np.arange(900) % 150, 1:], rng.random((900, 3))]
    )
    gram, vector = full.T @ full, rng.normal(size=153)
    factors = factorize(gram)
    assert isinstance(factors, Eliminated)
    assert_allclose(factors.solve(vector), np.linalg.solve(gram, vector), rtol=1e-9)
    assert_allclose(factors.inverse(), np.linalg.inv(gram), rtol=1e-9, atol=1e-13)
    assert_allclose(factors.log_determinant(), np.linalg.slogdet(gram)[1], rtol=1e-12)
