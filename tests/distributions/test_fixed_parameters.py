"""Tweedie's power and a fixed θ. Their ordinary fits are among the cases compared with R."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.reference.datasets import load

TWEEDIE, FIXED = {"family": "tweedie", "power": 1.6}, {"family": "negative_binomial", "theta": 2}
both = pytest.mark.parametrize("family", [TWEEDIE, FIXED], ids=["tweedie", "theta"])


@pytest.fixture
def seizures():
    """Subject 58 has only zeros."""
    return load("MASS/epil")


@both
@pytest.mark.filterwarnings("ignore::irls.IrlsWarning")
def test_fixed_effects_equal_dummies_and_are_saved(seizures, family):
    absorbed = irls.glm("y ~ period | subject", seizures, information="expected", **family)
    dummies = irls.glm("y ~ period + C(subject)", seizures, **family)
    assert_allclose(absorbed.params["period"], dummies.params["period"])
    assert_allclose(absorbed.bse["period"], dummies.bse["period"])
    assert_allclose(absorbed.predict(seizures), dummies.predict(seizures))
    effects = [fit.marginal_effects(variables="period") for fit in (absorbed, dummies)]
    assert_allclose(*(each[["estimate", "std_error"]] for each in effects), rtol=1e-6)
    absorbed.save(file := io.StringIO())
    assert str(irls.load(io.StringIO(file.getvalue())).summary()) == str(absorbed.summary())


@pytest.mark.parametrize("power", [1, 1.05, 1.5, 1.99])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_zeros_are_separated_in_any_unit(seizures, power, unit):
    table = seizures.assign(
        y=seizures["y"] * unit, dose=(seizures["subject"] == 58) * seizures["age"]
    )
    with pytest.warns(irls.IrlsWarning, match="dose"):
        fit = irls.glm("y ~ lbase + dose", table, "tweedie", power=power)
    rest = irls.glm("y ~ lbase", seizures[table["dose"] == 0], "tweedie", power=power)
    assert_allclose(fit.params, [*(rest.params + np.array([np.log(unit), 0])), -np.inf])
    assert_allclose(fit.bse.iloc[:2], rest.bse)
    assert_allclose(fit.deviance, rest.deviance * unit ** (2 - power))
    assert not fit.resid_deviance[table["dose"] > 0].any()


@pytest.mark.parametrize(("power", "family"), [(2 - 1e-12, "gamma"), (3, "inverse_gaussian")])
def test_tweedie_meets_its_special_cases_but_has_no_likelihood(power, family):
    air = load("datasets/airquality")
    fit = irls.glm("Ozone ~ Temp", air, "tweedie", power=power)
    special = irls.glm("Ozone ~ Temp", air, family, "log")
    assert_allclose([*fit.params, fit.deviance], [*special.params, special.deviance])
    assert np.isnan([fit.llf, fit.llnull, fit.aic, fit.bic]).all()


@pytest.mark.parametrize(
    ("first", "second"), [(TWEEDIE, TWEEDIE | {"power": 1.2}), (FIXED, FIXED | {"theta": None})]
)
def test_fits_with_different_parameters_are_not_compared(seizures, first, second):
    small = irls.glm("y ~ lbase", seizures, **first)
    with pytest.raises(irls.IrlsError, match="one family"):
        irls.lr_test(small, irls.glm("y ~ lbase + lage", seizures, **second))
    with pytest.raises(irls.IrlsError, match="family"):
        irls.pool([small, irls.glm("y ~ lbase", seizures, **second)])


def test_a_fixed_theta_is_not_counted_and_a_wrong_one_is_noticed(seizures):
    free = irls.glm("y ~ lbase", seizures, "negative_binomial")
    fixed = irls.glm("y ~ lbase", seizures, "negative_binomial", theta=free.theta)
    assert_allclose([fixed.llf, fixed.aic, fixed.theta_se], [free.llf, free.aic - 2, np.nan])
    with pytest.warns(irls.IrlsWarning, match="overdispersed.*drop theta="):
        irls.glm("y ~ lbase", seizures, "negative_binomial", theta=100)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"family": "tweedie"}, "needs power="),
        *((TWEEDIE | {"power": power}, "1 or more") for power in (0.5, np.nan, "1.5", True)),
        (TWEEDIE | {"power": 2}, "above zero, if power is 2"),
        (TWEEDIE | {"theta": 2}, "theta= is for the negative_binomial"),
        ({"family": "gamma", "power": 2}, "power= is for the tweedie"),
        *((FIXED | {"theta": theta}, "above zero") for theta in (0, np.inf, [1])),
    ],
)
def test_refusals(seizures, options, words):
    with pytest.raises(irls.IrlsError, match=words):
        irls.glm("y ~ lbase", seizures, **options)
