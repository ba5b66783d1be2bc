"""`poly` of several columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import irls
from tests.support import refuses


def test_raw_products_come_in_the_order_of_polym(data):
    z = 2  # noqa: F841 (a variable of the caller's does not take the column's place)
    fit = irls.logit("y ~ 0 + poly(x, z, degree=2, raw=True)", data)
    u, v = data.x, data.z
    assert_allclose(fit.design_matrix(), np.column_stack([u, u**2, v, u * v, v**2]))


def test_orthogonal_products_are_those_of_each_columns_polynomials(holes, path):
    fit = irls.logit("y ~ poly(x, z, pos, degree=2)", holes)
    single = irls.logit("y ~ 0 + poly(x, 2) + poly(z, 2)", holes).design_matrix().to_numpy()
    assert_allclose(fit.design_matrix().iloc[:, 4], single[:, 0] * single[:, 2])
    by_hand = irls.logit("y ~ (x + z + pos)**2 + I(x**2) + I(z**2) + I(pos**2)", holes)
    fit.save(path)
    assert_allclose(irls.load(path).predict(holes), by_hand.predict(holes))
    assert_allclose(fit.marginal_effects().estimate, by_hand.marginal_effects().estimate, 1e-6)


@pytest.mark.parametrize(
    ("term", "words"),
    [("poly(x, z, 2)", "degree=3"), ("poly(x, z, pos, w, degree=20)", "over the limit")],
)
def test_refusals(data, term, words):
    with refuses(words):
        irls.logit(f"y ~ {term}", data)
