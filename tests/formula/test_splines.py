"""Spline bases: their knots, and values beyond their bounds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import assert_same_fit, warns


def test_tied_knots_move_off_the_bounds_as_in_r(data):
    data["v"] = np.resize([0] * 8 + list(range(1, 9)) + [9] * 8, 300)
    knots = "[0.275, 2.2, 6.8, 8.725]"  # attr(splines::ns(v, df = 5), "knots")
    automatic, given = (
        irls.glm(f"x ~ ns(v, {how})", data.head(24), "gaussian")
        for how in ("df=5", f"knots={knots}")
    )
    assert_same_fit(automatic, given)


def test_bs_warns_and_continues_its_polynomial(data):
    fit, new = irls.logit("y ~ bs(w, df=3)", data), {"w": [0, 6]}
    with warns(r"outside its bounds, 1 to 4.*ns\(\) and cr\(\)"):
        found = fit.predict(new, "linear")
    cubic = irls.logit("y ~ w + I(w**2) + I(w**3)", data)
    assert_allclose(found, cubic.predict(new, "linear"), rtol=1e-8)


def test_a_warning_made_an_error_stays_a_warning(data):
    fit = irls.logit("y ~ bs(w, df=3)", data)
    with pytest.raises(irls.IrlsWarning, match="extrapolating"):
        fit.predict({"w": [6]})
