"""The search among the peaks of a zero-inflated likelihood.

The zeros may be mostly structural or mostly the count's, and at either end of a variable. Each
reading can make a peak. So rough descents from several starts come first, on a sample if the rows
are many, and only the most promising are taken to their end.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from irls.arrays import Floats
from irls.distributions.two_part.hurdle import Hurdle
from irls.distributions.two_part.likelihood import TwoPartLikelihood
from irls.errors import ConvergenceError, FitError
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution, solve
from irls.matrix.basis import Basis
from irls.optimize.control import Control
from irls.optimize.modified import Quadratic
from irls.optimize.newton import minimize
from irls.optimize.objective import Point

# Differences in the log-likelihood
_SAME, _SAME_PEAK, _OUT_OF_REACH = 1e-6, 0.02, 10.0
_ROUGH_STEPS = 25
_RIDGE = 1e-9  # as a share of the information; it lets a rough descent ignore aliasing


class Peak(NamedTuple):
    """A solution, and the start that led to it."""

    solution: Solution
    start: Floats | None

    @property
    def loss(self) -> float:
        return self.solution.newton.point.loss


def highest_peak(problem: Problem, start: Floats | None) -> Peak:
    likelihood = cast(TwoPartLikelihood, problem.likelihood)
    starts = [start]
    if likelihood.family.has_zeros and not likelihood.is_log_concave:
        starts = [start] * (start is not None) + [*_promising(problem, likelihood)]
    found, failures = list[Peak](), []
    for each in starts:
        try:
            found.append(Peak(solve(problem, each), each))
        except FitError as failure:
            failures.append(failure)
    if not found:
        error = ConvergenceError(
            "The two-part model did not converge. Its zero part is often hard to tell from its "
            "count: give it fewer terms, as with zeros='1'. Or merge sparse levels, look for "
            "extreme values, or raise max_iter."
        )
        error.cost_trace = failures[0].cost_trace
        raise error
    least = min(each.loss for each in found)
    best = next(each for each in found if each.loss < least + _SAME)
    if best.start is not start:  # the rough descent counts as the first step
        null = cast(Floats, problem.null.coefficients)
        best.solution.newton.betas.insert(0, best.solution.basis.locate(null))
        best.solution.newton.losses.insert(
            0, max(problem.null.loss, best.solution.newton.losses[0])
        )
    return best


def _promising(problem: Problem, likelihood: TwoPartLikelihood) -> Iterator[Floats]:
    """The distinct ends of the rough descents that come near the best."""
    ends = [_rough(problem, likelihood, each) for each in _starts(problem, likelihood)]
    ends.sort(key=lambda point: point.loss)
    last = -np.inf
    for point in ends:
        if last + _SAME_PEAK < point.loss <= ends[0].loss + _OUT_OF_REACH:
            last = point.loss
            yield point.beta


def _starts(problem: Problem, likelihood: TwoPartLikelihood) -> Iterator[Floats]:
    null, (predictors, columns) = cast(Floats, problem.null.coefficients), likelihood.places
    yield null
    for zeta, t in ((1.0, 2.0), (-2.0, -1.0)):
        yield null + np.where(columns == 0, np.array([0, zeta, t])[predictors], 0)
    # As in pscl, all the zeros are first taken to be structural. That model is the hurdle.
    hurdle = Hurdle.likelihood_class(likelihood.family, likelihood.columns, barrier=1.0)
    signs = np.where(predictors == 1, -1, 1)
    start = np.where(predictors == 2, null, signs * _rough(problem, hurdle, signs * null).beta)
    yield start
    yield np.where(predictors == 1, 12 * start, start)


def _rough(problem: Problem, likelihood: TwoPartLikelihood, start: Floats) -> Point:
    basis, own = Basis.of(len(start)), problem.control
    rows = problem.rows.sample_or_all().along(basis)
    strengths = _RIDGE * (likelihood.on(rows).information(start).diagonal() + 1)
    if problem.rows.sample is not None:  # a rare level may have no rows in it, or one outcome
        strengths += problem.parameters.of_levels & (likelihood.places[1] > 0)
    control = Control(min(_ROUGH_STEPS, own.max_iter), _SAME_PEAK / 4, own.noise)
    return minimize(Quadratic(likelihood.on(rows), strengths, basis), start, control).point
