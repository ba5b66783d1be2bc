"""A fit from start to finish, and the record with the rows that it came from."""

import math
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
from irls.inference.overdispersion import overdispersion
from irls.inference.weights import with_rates_as_counts
from irls.model.estimate import Estimate
from irls.model.record import Method, Record, Statistics, Trace
from irls.objectives.likelihood import Likelihood
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Sums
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
    problem = posed(spec, family, rows, with_rates_as_counts(data, family))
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
        spread.blind,
    )
    loss = path.point.loss
    if problem.is_penalised:
        loss = Likelihood(solution.rows, problem.family).at(solution.gamma, with_hessian=False).loss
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
        spread.df,
        cluster_df=min(spread.n_clusters) - 1 if spread.n_clusters else None,
        entropy=(data.totals.saturated_loss - totals.saturated_loss) * family.models_events,
        is_indicator=not totals.n_fractional and (totals.lowest, totals.highest) == (0, 1),
        exposures=_exposures(problem),
        overdispersion=math.nan if method.is_robust else overdispersion(problem, solution),
    )
    path.point = path.point._replace(hessian=None)  # p² numbers that nothing reads again
    trace = _trace(problem, solution)
    return Fit(
        Record(spec, family, method, data.census, estimate, statistics, trace), problem, solution
    )


def _exposures(problem: Problem) -> list[Floats] | None:
    """For a model of rates, the weighted sum of exp(offset) in each cell of each factor term."""
    spec = problem.spec
    if not (spec.has_offset and spec.factor_terms and problem.family.ratio_name == "rate ratio"):
        return None
    return list(problem.rows.sum(_exposure_by_cell))


def _exposure_by_cell(batch: Batch) -> Sums:
    exposure = batch.weighted(np.exp(batch.row_offsets))
    return Sums(cells.sums(exposure) for cells in batch.groups)


def _trace(problem: Problem, solution: Solution) -> Trace:
    """The cost is −llf/n plus any penalty, or half the mean deviance if dispersion is estimated."""
    totals = problem.totals
    floor = totals.saturated_loss if problem.family.estimates_dispersion else totals.constant
    # The last steps change the loss by less than its rounding error, which could show as a rise.
    losses = np.minimum.accumulate(solution.path.losses)
    coefficients = solution.rows.basis.expand(np.array(solution.path.betas).T).T
    return Trace((losses - floor) / totals.nobs, coefficients)
