from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import irls

# The inverse link, and its derivative μ′, which under these links is also the variance.
FAMILIES = {"binomial": (expit, lambda p: p * (1 - p)), "poisson": (np.exp, lambda mean: mean)}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_step_is_a_weighted_fit_of_the_working_response(family):
    rng, (inverse, slope) = np.random.default_rng(0), FAMILIES[family]
    x = np.column_stack([np.ones(90), rng.normal(size=90)])
    mean = inverse(x @ [0.3, 0.5])
    y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean)
    steps = irls.glm("y ~ x", pd.DataFrame({"x": x[:, 1], "y": y}), family).param_trace.to_numpy()
    assert len(steps) > 3
    for before, after in pairwise(steps):
        eta = x @ before
        weights = slope(inverse(eta))
        z, roots = eta + (y - inverse(eta)) / weights, np.sqrt(weights)
        assert_allclose(after, np.linalg.lstsq(x * roots[:, None], z * roots)[0], rtol=1e-10)
