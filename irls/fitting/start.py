"""Where the solver starts. A start is a guess: it never makes the answer worse."""

import math
from dataclasses import replace

import numpy as np

from irls.arrays import Floats
from irls.fitting import cones, optima
from irls.fitting.newton import Control, Path, minimize
from irls.fitting.problem import Problem
from irls.fitting.rivals import rival_starts
from irls.matrix.cholesky import Factorization, factorize
from irls.objectives.likelihood import Likelihood
from irls.objectives.restricted import Restricted
from irls.objectives.ridge import Ridge
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

_SCORING_STEPS = 12
_TRIAL_STEPS = 6  # within which a rival must get as low as the best so far


def descend(problem: Problem, rows: Rows, start: Floats | None) -> Path:
    """Newton's method from `start`, or from the null model where that is None or leads nowhere.

    If the loss can have several minima, both are tried, and a search goes on from the better.
    """
    objective, control = problem.objective(rows), problem.control
    path = None if start is None else minimize(objective, rows.basis.locate(start), control)
    is_searched = optima.are_searched(rows) if problem.firth else not problem.family.is_convex
    if path is None or not (path.converged or path.n_steps >= control.max_iter):
        path = _from_null(problem, rows)
    elif is_searched:
        path = path.unless_beaten_by(_from_null(problem, rows), control.noise)
    if is_searched and not problem.firth:
        brief = replace(control, max_iter=min(control.max_iter, _TRIAL_STEPS))
        for rival in rival_starts(problem, rows, path):
            other = minimize(objective, rival, brief)
            if not other.converged and other.point.loss < path.point.loss + control.noise:
                other = minimize(objective, rival, control)
            path = path.unless_beaten_by(other, control.noise)
    elif is_searched and path.converged:
        free = Restricted(objective, np.zeros(len(rows.basis)), np.eye(len(rows.basis)))
        path = optima.Optima.of(rows).lowest(path, free, control)
    return path


def _from_null(problem: Problem, rows: Rows) -> Path:
    objective, control, null = problem.objective(rows), problem.control, _null_start(problem, rows)
    path = _from_sample(problem, rows, null) or minimize(objective, null, control)
    if not math.isfinite(path.losses[0]) and _has_intercept(problem, rows):
        # A refit's offset can take the null model's η out of the link's domain.
        null[0] += problem.null_intercept - problem.family.riskiest(path.point.eta_range)
        path = minimize(objective, null, control)
    return path


def _from_sample(problem: Problem, rows: Rows, null: Floats) -> Path | None:
    """The descent from a sample's fit, the move to which counts as the first step."""
    if (guess := _fit_sample(problem, rows, null)) is None:
        return None
    start, curvature = guess
    control, path = replace(problem.control, max_iter=problem.control.max_iter - 1), None
    if control.hessian_cost and not problem.family.is_canonical:
        # Scoring ends on the matrix that the errors need. It is slow only if the model fits badly.
        brief = replace(control, max_iter=min(control.max_iter, _SCORING_STEPS))
        path = minimize(problem.objective(rows, scoring=True), start, brief, curvature)
        path.scored = True
    if path is None or not path.converged:
        path = minimize(problem.objective(rows), start, control, curvature)
    # With heavy tails, a sample's fit can be far worse on the other rows than no fit at all.
    if not (path.converged or path.losses[-1] < path.losses[0] <= problem.null_loss):
        return None
    plain = rows.partitions is problem.rows.partitions and problem.spec.has_intercept
    if plain and not problem.firth and path.losses[0] <= problem.null_loss:
        path.betas.insert(0, null)
        path.losses.insert(0, problem.null_loss)
    return path


def _has_intercept(problem: Problem, rows: Rows) -> bool:
    return problem.spec.has_intercept and 0 in rows.basis.columns[:1]


def _null_start(problem: Problem, rows: Rows) -> Floats:
    """The null model's η, or without an intercept the closest that the columns can make."""
    gamma: Floats = np.zeros(len(rows.basis))
    if not len(gamma):
        return gamma
    if _has_intercept(problem, rows):
        gamma[0] = problem.null_intercept
        return gamma
    gram, sums = rows.sum(_least_squares_sums)
    if (cholesky := factorize(gram.to_array())) is None:
        return gamma
    gamma = cholesky.solve(sums * problem.null_intercept)
    if problem.family.allows_range(Likelihood(rows, problem.family).at(gamma, False).eta_range):
        return gamma
    return _feasible_start(problem, rows, gamma)


def _least_squares_sums(batch: Batch) -> Sums:
    weights = batch.row_weights
    return Sums((batch.design.gram(weights), batch.design.tdot(weights)))


def _feasible_start(problem: Problem, rows: Rows, fallback: Floats) -> Floats:
    """For a link that needs η of one sign, a direction that gives all rows that sign."""
    if not rows.partitions.in_memory or rows.n_rows * len(fallback) > 10_000_000:
        return fallback
    batch, sign = rows.whole("A start").along(rows.basis), 1 if problem.family.link.positive else -1
    columns, offset = batch.design.to_array(), batch.row_offsets
    # With the offset as one more column, whose coefficient must be positive, this is a cone.
    normals = np.vstack([sign * np.column_stack([columns, offset]), np.eye(len(fallback) + 1)[-1]])
    whitening = cones.whitening(normals)
    direction, stuck = cones.search(cones.unit_rows(normals @ whitening))
    if len(stuck):
        return fallback
    *gamma, share = whitening @ direction
    if batch.offset is None:
        share = (columns @ gamma).mean() / problem.null_intercept
    return np.asarray(np.array(gamma) / share)


def _fit_sample(
    problem: Problem, rows: Rows, null: Floats
) -> tuple[Floats, Factorization | None] | None:
    """A rough fit of the sample and, where it can stand in for all the rows', its Hessian."""
    if rows.sample is None:
        return None
    sample, share = Rows.of(rows.sample).along(rows.basis), len(rows.sample) / rows.n_rows
    row_deviance = 2 * (problem.null_loss - problem.totals.saturated_loss) / rows.n_rows
    strengths = share * problem.ridge_strengths()
    # Rare levels may be absent or pure in a sample; a prior keeps them near zero.
    strengths[problem.spec.has_intercept : problem.spec.n_indicators] += 4 * row_deviance
    objective = Ridge(Likelihood(sample, problem.family), strengths, rows.basis)
    control = Control(12, 0.05 * len(null) * row_deviance, problem.control.noise)
    path = minimize(objective, null, control)
    if path.point.hessian is None or not path.converged:
        return None
    stands_in = problem.control.hessian_cost and not rows.sample.design.coded
    return path.point.beta, factorize(path.point.hessian / share) if stands_in else None
