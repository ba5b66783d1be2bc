"""Links for a probability stay accurate in both tails."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from irls.families import find_family
from tests.exact import INVERSE_LINKS


@pytest.mark.parametrize("link", INVERSE_LINKS)
@pytest.mark.parametrize(("eta", "y"), [(-30, 1), (-30, 0), (-3, 1), (0.5, 0), (5, 1), (5, 0)])
def test_tails_are_accurate(link, eta, y):
    with mpmath.workdps(300):

        def loss(at):
            p = INVERSE_LINKS[link](at)
            return -mpmath.log(p if y else 1 - p)

        expected = [
            float(loss(mpmath.mpf(eta))),
            *(float(mpmath.diff(loss, eta, k)) for k in (1, 2)),
        ]
    found = find_family("binomial", link).derivatives(np.array([float(eta)]), np.array([float(y)]))
    loss, score, curvature = np.ravel(found)
    assert_allclose([loss, -score], expected[:2], rtol=1e-9)
    # The curvature is a difference of terms of the score's size.
    assert_allclose(curvature, expected[2], rtol=1e-9, atol=np.finfo(float).eps * abs(score))
