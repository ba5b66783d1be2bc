"""A file's code cannot take much time or memory, and real formulas are not mistaken for such."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import irls
from irls.formula.expression import compile_expression
from tests.conftest import simulate
from tests.fixtures.generate import ROOT, extended

ON_ANY_ROWS = [
    "9**9**9",
    "pow(9, 9**9)",
    "pow(base=9, exp=9**9)",
    "(2**9000) ** 9000",
    "1 << 10**10",
    "list(range(10**8))",
    "max(range(10**30))",
    "x.isin(span)",
    "np.array(nested)",
    "'a' * 10**10",
    "10**10 * [0]",
    "[0] * np.int64(10**10)",
    "np.array([[0] * 10**5] * 10**5)",
    "np.array(['a' * 10**5] + ['b'] * 10**5)",
    "'%9999999999d' % 1",
    "'%*d' % (10**10, 1)",
    "('a' * 10**5).replace('a', 'a' * 10**5)",
    "str([" * 40 + "'\\\\'" + "])" * 40,
    "round(1, -10**9)",
    "np.round(x, decimals=10**9)",
    "np.arange(10**9)",
    "np.arange(0, 1, 1e-10)",
    "np.arange(stop=10**9)",
    "np.arange('2000', '9000', dtype='datetime64[s]')",
    "np.linspace(0, 1, 10**9)",
    "np.linspace(0, 1, **{'num': 10**9})",
    "np.linspace(np.arange(10**5), 1, 10**5)",
    "pd.cut(x, 10**9)",
    "pd.cut(x, np.arange(10**6))",
    "pd.qcut(x, q=10**9)",
    "np.diff(x, 10**9)",
    "np.arange(10**5)[:, None] * np.arange(10**5)",
    "np.add([[0]] * 10**5, range(10**5))",
    "np.array([range(10**5)])[[0] * 10**5]",
    "np.array(1, 'U500000000')",
    "np.array([9], dtype='O') ** 9**9",
    "np.power(9, [9**9], dtype='O')",
    "np.array(['a'] * 10**5, 'O').cumsum()",
    "np.multiply(np.array(['a'], 'O'), 10**10)",
    "[pow][0](9, 9**9)",
    "(0 or I(pow) if 1 in [1] else 0)(9, 9**9)",
    "{**{1: 9}}[1] ** 9**9",
    "max([10**9], key=np.arange)",
    " + ".join(["list(range(10**6))"] * 9),
]
ON_THESE_ROWS = [
    "x.values[:, None] - x.values",
    "np.where(x.values[:, None] > 0, x.values, 0)",
    "np.select([x.values[:, None] > 0], [x.values])",
    "np.column_stack([x] * 10**5)",
    "I(x).values[:, None] @ x.values[None]",
    "g * 10**9",
    "g.mul(other=10**9)",
    "g.values * (x > 0).astype(int).values.clip(10**9)",
    "g.str.replace('', 'a' * 10**6)",
    "g" + ".str.replace('', 'aaaaaaaaa')" * 9,
    "np.where(x > 0, 'a' * 10**6, 'b')",
    "x.values.astype('U1000000')",
    "x.astype(int).astype('O') ** 9**9",
    "int(x.max()) ** 9**9",
    "list(range(int(x.max() * 1e9)))",
    "np.arange(len(x) ** 2)",
    "(x * 1e9).map(np.arange)",
    "x.map(x.add)",
    "g.map({'a': 'a' * 10**6})",
    "x.shift(range(10**5))",
    "x.round(10**9)",
    "(x // 1).values[:, None] - (x % 2).values",
    "te(" + ", ".join(["np.column_stack([x] * 10)"] * 4) + ")",
]
REAL = [
    "I(x**2 + x / 2**10 + 2**w + 10**-3 + pow(z, 2))",
    "I(x * 10**9 + (1 << 20))",
    "I((cl * 10**6) ** 2 // 10**12 + 0.5**cl)",
    "I(g.map({'a': 1, 'b': 2, 'c': 3}) * 10**9)",
    "I(g.replace({'a': 1, 'b': 2, 'c': 3}).astype(int) ** 2 * x)",
    "cl.isin(list(range(0, 100, 10)))",
    "cl.isin(range(20, 10**6))",
    "I(cl % 7 + round(x, 2) + round(1234, -2))",
    "bs(pos, knots=np.linspace(1, 3, 5))",
    "ns(x, knots=np.arange(-1, 1.1, 0.5))",
    "te(bs(x, df=4), cr(z, df=3), constraints='center')",
    "pd.cut(epoch, np.arange(1.6e9, 1.9e9, 1e8))",
    "pd.cut(x, [-np.inf, 0, np.inf], labels=['low', 'high'])",
    "np.abs(x.values[:, None] - np.array([-1, 0, 1]))",
    "np.interp(x, grid, grid**3)",
    "np.select([x > 1, x > 0], ['high', 'middle'], 'low')",
    "np.select([cl == 1, cl == 2, cl == 3] * 5, ['a rather long name for a level'] * 15, 'other')",
    "np.column_stack([x, z])",
    "C(g, Treatment('b'), levels=sorted({'a', 'b', 'c'}))",
    "g.str.upper().str.replace('A', 'a longer name for the level')",
    "I(g + '-' * 3 + h)",
    "I(x.map(abs) + w.map(np.log))",
    "I(x * np.array([1] * len(x)))",
    "I((day - pd.Timestamp('2020-01-01')) / np.timedelta64(1, 'D'))",
    "I(day.dt.year * 12 + day.dt.month)",
    "power(x, 10**6)",
    "x.map(look)",
]
OWN = {"power": lambda x, k: x / k, "look": (2.0).__mul__}


def edited(code, path):
    document = json.loads((ROOT / "version_1" / "poisson.json").read_text())
    huge = {"range": [0, 10**10, 1]}
    columns = [name for name, _ in compile_expression(code).names if name in ("x", "g")]
    variables = {
        name: value for name, value in [("span", huge), ("nested", [huge])] if name in code
    }
    offset = document["formula"]["offsets"][0]
    offset.update(code=f"offset({code})", columns=sorted({*columns}), variables=variables)
    path.write_text(json.dumps(document))
    return path


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6


@pytest.mark.parametrize("code", ON_ANY_ROWS, ids=lambda code: code[:50])
def test_costly_constants_are_refused_at_load(code, tmp_path, little_memory):
    with pytest.raises(irls.IrlsError, match="too much time or memory"):
        irls.load(edited(code, tmp_path / "model.json"))


@pytest.mark.parametrize("code", ON_THESE_ROWS, ids=lambda code: code[:50])
def test_code_that_the_rows_make_costly_is_refused(code, tmp_path, little_memory):
    with pytest.raises(irls.IrlsError, match="time or memory"):
        irls.load(edited(code, tmp_path / "model.json")).predict(simulate(30_000))


@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
@pytest.mark.parametrize("term", REAL)
def test_real_formulas_come_back(term, tmp_path):
    env = OWN | {"grid": np.linspace(-9, 9, 1001)}
    fit = irls.logit(f"y ~ {term}", extended(simulate()), env=env)
    fit.save(path := tmp_path / "model.json")
    new = extended(simulate()).sample(100_000, replace=True, random_state=0)
    pd.testing.assert_series_equal(irls.load(path, OWN).predict(new), fit.predict(new))


def test_knots_from_the_data_are_saved(tmp_path):
    fit = irls.logit("y ~ bs(cl, knots=range(10, int(cl.max()), 10))", simulate())
    fit.save(path := tmp_path / "model.json")
    assert irls.load(path).params.equals(fit.params)


def test_save_makes_the_same_check_and_its_advice_works(tmp_path):
    data, path = simulate(), tmp_path / "model.json"
    fit = irls.logit("y ~ I(x * len(range(10**8)))", data)
    with pytest.raises(irls.IrlsError, match=r"memory in range\(10 \*\* 8\).*column of the data"):
        fit.save(path)
    irls.logit("y ~ scaled", data.assign(scaled=data["x"] * 10**8)).save(path)
    assert irls.load(path).llf == pytest.approx(fit.llf)


def test_a_wide_step_runs_on_fewer_rows(tmp_path):
    fit = irls.logit("y ~ np.sum(x.values[:, None] > np.linspace(-3, 3, 900), axis=1)", simulate())
    fit.save(path := tmp_path / "model.json")
    with pytest.raises(irls.IrlsError, match="fewer rows at a time"):
        irls.load(path).predict(simulate(30_000))
    assert irls.load(path).predict(simulate(1000)).equals(fit.predict(simulate(1000)))


@pytest.mark.parametrize(
    "term",
    [
        "te(bs(x, df=150), bs(z, df=150))",
        "te(cr(x, df=30), cr(z, df=30), cr(pos, df=30), constraints='center')",
        "bs(x, knots=np.linspace(-1, 1, 20000))",
        "ns(x, knots=range(10**9))",
        "cr(x, df=5, knots=range(10**9))",
        "cc(x, knots=np.linspace(-1, 1, 20000), constraints='center')",
        "cr(x, df=5, constraints=np.ones((20000, 1)))",
        "cr(x, knots=[0], constraints=np.eye(3))",
    ],
)
def test_too_wide_a_spline_is_refused_before_it_is_built(term, little_memory):
    with pytest.raises(irls.IrlsError, match=r"Lower each df|Use fewer|Drop df"):
        irls.logit(f"y ~ {term}", simulate(5000))


@pytest.mark.parametrize(
    "term", ["I(center(x) ** 2)", "I(center(x) * center(z))", "te(cr(x, df=3), cr(z, df=3))"]
)
def test_the_cost_check_leaves_the_slopes_of_inner_transforms_alone(term, data, path):
    fit = irls.logit(f"y ~ 0 + {term}", data)
    fit.save(path)
    assert irls.load(path).marginal_effects(data=data).equals(fit.marginal_effects(data=data))
