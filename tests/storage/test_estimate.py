"""The limit of a separated fit in a saved file."""

import numpy as np
import pytest
import scipy
from numpy.testing import assert_array_equal

import irls
from irls.coefficients import cones
from tests.conftest import simulate
from tests.fixtures.generate import extended
from tests.support import reloaded

pytestmark = pytest.mark.filterwarnings("ignore:(Separation|Aliased):irls.IrlsWarning")


def test_a_limit_with_no_finite_coefficient(data, path):
    data["y"] = np.where(data["g"] == "c", 0, data["y"])
    data["in_c"] = 1.0 * (data["g"] == "c")
    fit = irls.logit("y ~ 0 + in_c", data)
    assert_array_equal(reloaded(fit, path).predict(data), 0.5 * (1 - data["in_c"]))


def test_a_limit_that_would_hold_the_rows_is_refused(path):
    fit = irls.logit("pure ~ g * (x + I(x**2))", extended(simulate(3000)))
    with pytest.raises(irls.IrlsError, match=r"a file holds no rows.*Drop the interactions"):
        fit.save(path)
    assert not path.exists()


@pytest.mark.parametrize("size", [2, 3, 4])
def test_extreme_rays_are_the_corners_of_the_convex_hull(size):
    points = np.random.default_rng(size).normal(size=(500, size))
    normals = cones.unit_rows(np.column_stack([np.ones(500), points]))
    corners = np.sort(scipy.spatial.ConvexHull(points).vertices)
    assert_array_equal(cones.extreme_rays(normals, np.eye(size + 1)[0]), normals[corners])


def test_extreme_rays_with_ties_and_repeats():
    grid = np.array([(1, i, j) for i in (0, -1, 1) for j in (0, -1, 1)] * 2, dtype=float)
    rays = cones.extreme_rays(cones.unit_rows(grid), np.array([1.0, 0, 0]))
    assert sorted(map(tuple, rays[:, 1:] / rays[:, :1])) == [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    assert cones.extreme_rays(np.ones((5, 1)), np.ones(1)).tolist() == [[1.0]]
