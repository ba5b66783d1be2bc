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

_LARGEST_THETA = 1e7  # times the mean; beyond it the extra variance is lost in rounding


def estimate_theta(problem: Problem, poisson: Solution) -> tuple[NegativeBinomial, float]:
    """The family with θ at its maximum-likelihood value, and θ's standard error."""
    family, rows, gamma = problem.family, poisson.rows, poisson.gamma
    assert isinstance(family, NegativeBinomial)

    @cache
    def profile_score(log_theta: float) -> float:
        nonlocal gamma
        trial = replace(family, theta=math.exp(log_theta))
        objective = replace(problem, family=trial).objective(rows)
        path = minimize(objective, gamma, replace(problem.control, hessian_cost=0))
        if not path.converged:
            raise ConvergenceError(
                f"The fit did not converge at θ = {trial.theta:.3g}. Raise max_iter, or use the "
                "family 'quasipoisson'."
            )
        gamma = path.point.beta
        return trial.theta * rows.sum(partial(_total, trial.theta_score, gamma))

    # The score for 1/θ at the Poisson fit is ½Σ[(y − μ)² − y]; its moment estimate starts us.
    excess, squares = rows.sum(partial(_overdispersion, gamma))
    ceiling = math.log(_LARGEST_THETA * max(1, problem.totals.response / problem.totals.weight))
    near = math.log(squares / excess) if excess > 0 else math.inf
    while near < ceiling:
        far = near + math.copysign(1, profile_score(near))
        if profile_score(near) * profile_score(far) <= 0:
            root = scipy.optimize.brentq(profile_score, min(near, far), max(near, far), xtol=1e-10)
            fitted = replace(family, theta=math.exp(root))
            return fitted, rows.sum(partial(_total, fitted.theta_curvature, gamma)) ** -0.5
        near = far
    warn(
        "The counts are not overdispersed, so θ is infinite and the negative binomial reduces to "
        "Poisson. This is the Poisson fit; use the family 'poisson'."
    )
    return family, math.nan


def _total(function: Callable[[Floats, Floats], Floats], gamma: Floats, batch: Batch) -> float:
    return batch.total(function(batch.y, np.exp(batch.eta(gamma))))


def _overdispersion(gamma: Floats, batch: Batch) -> Sums:
    mean = np.exp(batch.eta(gamma))
    return Sums((batch.total((batch.y - mean) ** 2 - batch.y), batch.total(mean**2)))
