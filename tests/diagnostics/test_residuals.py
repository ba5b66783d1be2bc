"""What a fit gives for each of its own rows."""

from numpy.testing import assert_allclose

import irls
from tests.conftest import simulate
from tests.support import design_of


def test_fitted_values_of_many_rows():
    data = simulate(140_000)
    fit = irls.logit("y ~ x", data)
    assert_allclose(fit.linear_predictor, design_of(data, "x") @ fit.params, atol=1e-12)
