"""The negative binomial's θ, as the root of its profile score."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import scipy

from irls.arrays import Floats
from irls.errors import ConvergenceError, warn
from irls.families.counts import NegativeBinomial
from irls.fitting.newton import minimize
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_LARGE_THETA = 1e3  # times the mean; beyond it, the moment estimate is a sure guide
_LARGEST_THETA = 1e7  # beyond it, the extra variance is lost in rounding


def estimate_theta(problem: Problem, poisson: Solution) -> tuple[NegativeBinomial, float]:
    """The family with θ at its maximum-likelihood value, and θ's standard error."""
    family, rows, fits = problem.family, poisson.rows, {math.inf: poisson.path.point}
    assert isinstance(family, NegativeBinomial)

    @cache
    def profile_score(log_theta: float) -> float:
        trial = replace(family, theta=math.exp(log_theta))
        objective = replace(problem, family=trial).objective(rows)
        nearest = fits[min(fits, key=lambda known: abs(known - log_theta))]
        path = minimize(objective, nearest.beta, replace(problem.control, hessian_cost=0))
        if not path.converged:
            raise ConvergenceError(
                f"The fit did not converge at θ = {trial.theta:.3g}. Raise max_iter, or use the "
                "family 'quasipoisson'."
            )
        fits[log_theta] = path.point
        return trial.theta * rows.sum(partial(_total, trial.theta_score, path.point.beta))

    def log_likelihood(log_theta: float) -> float:
        trial = replace(family, theta=math.exp(log_theta))
        return rows.sum(partial(_constant, trial)) - fits[log_theta].loss

    # The score for 1/θ at the Poisson fit is ½Σ[(y − μ)² − y], which gives a moment estimate.
    # A few large counts can rule it, and hide a second peak, so the search also starts at θ = 1.
    excess, squares = rows.sum(partial(_overdispersion, poisson.gamma))
    mean = max(1, problem.totals.response / problem.totals.weight)
    peaks = [_climb(profile_score, 0, math.log(_LARGE_THETA * mean))]
    if excess <= 0:
        peaks.append(math.inf)
    elif abs((moment := math.log(squares / excess)) - peaks[0]) > 1:
        peaks.append(_climb(profile_score, moment, math.log(_LARGEST_THETA * mean)))
    best = peaks[0] if len(peaks) == 1 else max(peaks, key=log_likelihood)
    if best < math.inf:
        fitted = replace(family, theta=math.exp(best), from_saturated=False)
        return fitted, rows.sum(partial(_total, fitted.theta_curvature, fits[best].beta)) ** -0.5
    warn(
        "The counts are not overdispersed, so θ is infinite and the negative binomial reduces to "
        "Poisson. This is the Poisson fit; use the family 'poisson'."
    )
    return replace(family, from_saturated=False), math.nan


def _climb(score: Callable[[float], float], near: float, ceiling: float) -> float:
    """The first peak uphill of log θ = `near`; infinite if there is none below the ceiling."""
    while near < ceiling:
        far = near + math.copysign(1, score(near))
        if score(near) * score(far) <= 0:
            return float(scipy.optimize.brentq(score, min(near, far), max(near, far), xtol=1e-10))
        near = far
    return math.inf


def _constant(family: NegativeBinomial, batch: Batch) -> float:
    best = float(family.constant(batch.y, batch.row_weights).sum())
    return best if family.from_saturated else best + batch.total(family.saturated_loss(batch.y))


def _total(function: Callable[[Floats, Floats], Floats], gamma: Floats, batch: Batch) -> float:
    return batch.total(function(batch.y, batch.eta(gamma)))


def _overdispersion(gamma: Floats, batch: Batch) -> Sums:
    mean = np.exp(batch.eta(gamma))
    return Sums((batch.total((batch.y - mean) ** 2 - batch.y), batch.total(mean**2)))
