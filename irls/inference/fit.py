"""A fit from start to finish, and the record with the rows that it came from."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.counts import NegativeBinomial
from irls.families.family import Family
from irls.fitting.null import baseline_loss, pose
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution, solve
from irls.fitting.theta import estimate_theta
from irls.inference.covariance import covariance
from irls.model.estimate import Estimate
from irls.model.record import Method, Record, Statistics, Trace
from irls.objectives.likelihood import Likelihood
from irls.sources.load import Data
from irls.sources.totals import Totals


@dataclass(frozen=True, slots=True)
class Fit:
    record: Record
    problem: Problem
    solution: Solution


def fit_model(
    data: Data, family: Family, method: Method, start: Floats | None, max_iter: int, tol: float
) -> Fit:
    """Solve for the coefficients, then estimate their covariance and write the record."""
    spec, rows, theta_se = data.spec, data.rows, np.nan
    posed = partial(pose, ridge=method.ridge, firth=method.firth, max_iter=max_iter, tol=tol)
    problem = posed(spec, family, rows, data.totals)
    solution = solve(problem, start)
    if isinstance(family, NegativeBinomial):  # so far with θ = ∞
        family, theta_se = estimate_theta(problem, solution)
        problem = posed(spec, family, rows, rows.sum(partial(Totals.of, family, None)))
        solution = solve(problem, start)

    totals, rank, path = problem.totals, solution.rank, solution.path
    spread = covariance(problem, solution, method)
    estimate = Estimate(
        solution.rows.basis,
        solution.gamma,
        spread.matrix,
        np.empty(0, np.intp) if rank is None else rank.dropped,
        None if rank is None else rank.null_space,
        solution.limit,
    )
    loss = path.point.loss
    if problem.is_penalised:
        loss = Likelihood(solution.rows, family).at(solution.gamma, with_hessian=False).loss
    statistics = Statistics(
        round(totals.nobs),
        totals.weight,
        totals.response,
        loss,
        baseline_loss(problem),
        totals.saturated_loss,
        totals.constant,
        spread.scale,
        theta_se,
        spread.n_clusters,
        totals.tallies,
    )
    path.point = path.point._replace(hessian=None)  # p² numbers that nothing reads again
    trace = _trace(problem, solution)
    return Fit(
        Record(spec, family, method, data.census, estimate, statistics, trace), problem, solution
    )


def _trace(problem: Problem, solution: Solution) -> Trace:
    """The cost is −llf/n plus any penalty, or half the mean deviance if dispersion is estimated."""
    totals = problem.totals
    floor = totals.saturated_loss if problem.family.estimates_dispersion else totals.constant
    # The last steps change the loss by less than its rounding error, which could show as a rise.
    losses = np.minimum.accumulate(solution.path.losses)
    coefficients = solution.rows.basis.expand(np.array(solution.path.betas).T).T
    return Trace((losses - floor) / totals.nobs, coefficients)
