"""Whether a variable's ratios differ between subgroups."""

import math

import numpy as np
import scipy

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.inference.fitted import FittedModel
from irls.inference.hypotheses import wald_test


def interaction_p_value(fitted: FittedModel, contrasts: Floats, bases: list[int]) -> float:
    """Wald's test that each stratum has its base's ratios. NaN if the model allows no difference.

    `contrasts` has the logarithms of the ratios, of shape (strata, ratios, parameters). `bases`
    has the place of the stratum that each is compared with.
    """
    gaps = (contrasts - contrasts[bases]).reshape(-1, contrasts.shape[2])
    sizes = np.abs(contrasts).max(axis=(0, 1))
    scaled = gaps / np.where(sizes > 0, sizes, 1)
    if not (np.isfinite(scaled).all() and (np.abs(scaled) > 1e-9).any()):
        return math.nan
    # Along a straight line, many strata make only one restriction.
    triangle, order = scipy.linalg.qr(scaled.T, mode="r", pivoting=True)
    kept = order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-9)]
    try:
        return wald_test(fitted, gaps[kept, fitted.parameters.reported]).p_value
    except IrlsError:  # a ridge fit, a ratio that is not determined, or too few clusters
        return math.nan
