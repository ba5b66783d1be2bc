"""Cox's (1958) recalibration: a small GLM of the response on a model's own linear predictor."""

import math

import numpy as np

from irls.arrays import Floats
from irls.diagnostics.bins import are_tied
from irls.distributions import find_glm
from irls.distributions.null import GlmLikelihood
from irls.families.family import Family
from irls.families.probability_links import ProbabilityLink
from irls.matrix.design import Design
from irls.optimize.control import Control
from irls.optimize.newton import minimize
from irls.sources.batch import Batch
from irls.sources.rows import Rows

LOGIT = find_glm("binomial", "logit").family


def log_odds(family: Family, eta: Floats) -> Floats:
    """logit(p), which stays exact where p rounds to 0 or 1."""
    if family.is_canonical:
        return eta
    assert isinstance(family.link, ProbabilityLink)
    tails = family.link.tails(eta)
    return np.where(np.isinf(eta), eta, tails.log_p - tails.log_q)


def limit_of_slope(family: Family, x: Floats, y: Floats) -> float | None:
    """±inf if x separates the rows, NaN if it can have no slope, and None if that is finite."""
    side = family.side(y)
    low, high = x[side < 1], x[side > -1]
    if not (len(low) and len(high)) or are_tied(x.min(), x.max()):
        return math.nan
    if low.max() <= high.min():
        return math.inf
    return -math.inf if high.max() <= low.min() else None


def slope(
    family: Family, x: Floats, y: Floats, weights: Floats, offset: Floats | None = None
) -> float:
    """The slope of x beside an intercept, or its limit."""
    limit = limit_of_slope(family, x, y)
    if limit is not None:
        return limit
    shares = weights / weights.sum()
    null = family.link.linkfun(np.array([y @ shares]))[0]
    start = [null, 0] if np.isfinite(null) and offset is None else [x @ shares, 1]
    columns = [np.ones_like(x), x - x @ shares]
    return float(coefficients(family, columns, y, weights, offset, start)[1])


def coefficients(
    family: Family,
    columns: list[Floats],
    y: Floats,
    weights: Floats,
    offset: Floats | None,
    start: list[float],
) -> Floats:
    """The coefficients of a small GLM, or NaN if they are not found."""
    rows = Rows.of(Batch(Design.of(np.array(columns)), y, weights / weights.sum(), offset))
    objective, beta = GlmLikelihood(family).on(rows), np.array(start, dtype=np.float64)
    scale = abs(objective.at(beta, False).loss) + (not family.estimates_dispersion)
    newton = minimize(objective, beta, Control(200, tolerance=1e-24 * scale, noise=1e-13 * scale))
    return newton.point.beta if newton.converged else beta * np.nan
