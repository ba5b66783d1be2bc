"""Aliased columns are left out, and nearly aliased ones lose no digits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.exact import polish_logit
from tests.support import warned, warns

ALIASED = {
    "x + z + I(x - 2 * z)": ["I(x - 2 * z)"],
    "I(x + 1e6) + x": ["x"],
    "x + I(0 * x)": ["I(0 * x)"],
    "x + I(0 * x + 7)": ["I(0 * x + 7)"],
    "x + I(x + 1e-14 * z)": ["I(x + 1e-14 * z)"],
    "x + I(x > 99)": ["I(x > 99)[T.True]"],
    "g + I(g == 'a')": ["I(g == 'a')[T.True]"],
    "C(cl % 12) + np.sqrt(cl % 12)": ["np.sqrt(cl % 12)"],
    "C(cl % 12) + C(cl % 3)": ["C(cl % 3)[T.1.0]", "C(cl % 3)[T.2.0]"],
}


@pytest.mark.parametrize("right", ALIASED)
def test_aliased_columns_are_named_and_left_out(data, right):
    if right.startswith("I(x + 1e6)"):
        data["x"] = (data.x * 64).round() / 64
    fit = warned("Aliased", f"y ~ {right}", data)
    kept = (
        "x + z"
        if " + z + " in right
        else right.replace(" + " + ALIASED[right][0].split("[")[0], "")
    )
    plain = irls.logit(f"y ~ {kept}", data)
    assert fit.aliased == ALIASED[right]
    assert fit.params[fit.aliased].isna().all()
    assert_allclose([fit.params.dropna(), fit.bse.dropna()], [plain.params, plain.bse], rtol=1e-7)
    assert_allclose(fit.predict(data), plain.fittedvalues, rtol=1e-7)
    assert_allclose(fit.aic, plain.aic)


def test_a_new_row_that_breaks_a_collinearity_is_nan(data):
    fit = warned("Aliased", "y ~ x + twice", data.assign(twice=2 * data.x))
    with pytest.warns(irls.IrlsWarning, match="does not determine"):
        assert fit.predict({"x": [1, 1], "twice": [2, 2.01]}).isna().tolist() == [False, True]
    with pytest.warns(irls.IrlsWarning, match="effect of x, twice is NaN"):
        assert fit.marginal_effects().estimate.isna().all()


def test_aliasing_and_separation_together(empty_level):
    with pytest.warns(irls.IrlsWarning):
        fit = irls.logit("y ~ x + g + I(3 * x)", empty_level)
    assert (fit.aliased, fit.separated) == (["I(3 * x)"], ["g[T.d]"])


HARD_COLUMNS = {
    "epoch milliseconds": lambda d: [1.7e12 + (d.x * 6e4).round()],
    "a quartic in years": lambda d: [(2000 + 9 * d.x).round() ** k for k in (1, 2, 3, 4)],
    "near twins": lambda d: [d.x, d.x + 1e-8 * d.z],
    "opposite scales": lambda d: [d.x * 1e-40, d.z * 1e40],
    "a fill value": lambda d: [d.x.where(d.index != d.y.idxmax(), 9.97e36), d.z],
    "an outlier on the wrong side": lambda d: [d.x.where(d.index != d.y.idxmin(), 1e20), d.z],
    "a far outlier": lambda d: [d.x.where(d.index != d.y.idxmax(), 1e12), d.z],
    "time within groups": lambda d: [d.h == "u", 2e9 + 1e3 * d.x, (d.h == "u") * (2e9 + 1e3 * d.x)],
}


@pytest.mark.parametrize("case", HARD_COLUMNS)
def test_ill_conditioned_designs_are_fitted_accurately(case):
    data = simulate(120)
    columns = {f"c{j}": np.asarray(c, float) for j, c in enumerate(HARD_COLUMNS[case](data))}
    fit = irls.logit("y ~ .", {"y": data.y, **columns})
    beta, errors = polish_logit([np.ones(120), *columns.values()], data.y, fit.params)
    assert_allclose(fit.params, beta, rtol=1e-5)
    assert_allclose(fit.bse, errors, rtol=1e-5)


def test_inference_survives_ill_conditioning(data):
    data["t"] = (2000 + 9 * data.x).round()
    raw, orthogonal = (
        irls.logit(formula, data, cov_type="HC3")
        for formula in ("y ~ t + I(t**2) + I(t**3)", "y ~ poly(t, 3)")
    )
    assert_allclose(raw.predict_interval(data), orthogonal.predict_interval(data), rtol=1e-6)
    assert_allclose(raw.llr, orthogonal.llr, rtol=1e-6)
    assert_allclose(
        *(f.marginal_effects().iloc[0, 2:4].astype(float) for f in (raw, orthogonal)), 1e-4
    )


def test_an_aliased_column_without_an_intercept(data):
    with warns("Aliased"):
        fit = irls.glm("pos ~ 0 + w + I(2 * w)", data, "gamma")
    assert_allclose(fit.params, [300 / (data["w"] @ data["pos"]), np.nan], rtol=1e-10)


def test_a_column_of_zeros_beside_many_levels(data):
    data = data.assign(site=np.arange(300) % 110, zero=0.0)
    with warns("Aliased, so reported as NaN: zero"):
        fit = irls.glm("x ~ C(site) + zero", data, "gaussian")
    assert_allclose(fit.fittedvalues, data.groupby("site")["x"].transform("mean"), atol=1e-12)
