"""Where the solver starts. A start is a guess: it never makes the answer worse."""

import math
from dataclasses import replace

import numpy as np

from irls.arrays import Floats
from irls.coefficients import cones
from irls.fitting.local_minima import other_starts
from irls.fitting.problem import Problem
from irls.matrix.cholesky import Factorization, factorize
from irls.optimize.control import Control, NewtonResult
from irls.optimize.modified import Quadratic, Restricted
from irls.optimize.newton import minimize
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

_SCORING_STEPS = 12
_TRIAL_STEPS = 6  # another start is dropped unless it matches the best loss in this many steps


def descend(problem: Problem, rows: Rows, start: Floats | None) -> NewtonResult:
    """Newton's method from `start`, or from the null model where that is None or leads nowhere.

    If the loss can have several minima, both are tried, and a search goes on from the better.
    """
    objective, control = problem.objective(rows), problem.control
    newton = (
        None
        if start is None
        else minimize(objective, problem.likelihood.start(rows, start), control)
    )
    if newton and not problem.likelihood.is_log_concave:  # its caller tries several starts
        return newton
    search, is_convex = problem.penalty.search(rows), problem.family.is_convex
    is_failure = newton and not (newton.converged or newton.paused)
    if newton is None or (is_failure and newton.n_steps < control.max_iter):
        newton = _from_null(problem, rows)
    elif search or not is_convex:
        newton = newton.unless_beaten_by(_from_null(problem, rows), control.noise)
    if not is_convex:
        brief = replace(control, max_iter=min(control.max_iter, _TRIAL_STEPS))
        for guess in other_starts(problem.family, rows, newton, problem.strengths):
            other = minimize(objective, guess, brief)
            if not other.converged and other.point.loss < newton.point.loss + control.noise:
                other = minimize(objective, guess, control)
            newton = newton.unless_beaten_by(other, control.noise)
    elif newton.converged:
        for guess in problem.penalty.other_starts(problem.likelihood.on(rows), newton, control):
            if (other := minimize(objective, guess, control)).converged:
                newton = newton.unless_beaten_by(other, control.noise)
        if search:
            free = Restricted(objective, np.zeros(len(rows.basis)), np.eye(len(rows.basis)))
            newton = search.lowest(newton, free, control)
    return newton


def _from_null(problem: Problem, rows: Rows) -> NewtonResult:
    """The descent from a sample's fit if that works, and otherwise from the null model."""
    objective, control, null = problem.objective(rows), problem.control, _null_start(problem, rows)
    newton = _from_sample(problem, rows, null) or minimize(objective, null, control)
    if not math.isfinite(newton.losses[0]) and _has_intercept(problem, rows):
        # A refit's offset can take the null model's η out of the link's domain.
        null[0] += problem.null.intercept - problem.family.riskiest(newton.point.eta_range)
        newton = minimize(objective, null, control)
    return newton


def _from_sample(problem: Problem, rows: Rows, null: Floats) -> NewtonResult | None:
    """The descent from a sample's fit, the move to which counts as the first step."""
    if (guess := _fit_sample(problem, rows, null)) is None:
        return None
    start, curvature = guess
    control, newton = replace(problem.control, max_iter=problem.control.max_iter - 1), None
    if control.hessian_cost and not problem.family.has_one_information:
        # Fisher scoring ends on the expected information, which the standard errors need.
        # It converges slowly only if the model fits badly.
        brief = replace(control, max_iter=min(control.max_iter, _SCORING_STEPS))
        newton = minimize(problem.objective(rows, expected=True), start, brief, curvature)
        newton.scored = True
    if newton is None or not newton.converged:
        newton = minimize(problem.objective(rows), start, control, curvature)
    # With heavy tails, a sample's fit can be far worse on the other rows than no fit at all.
    if not (newton.converged or newton.losses[-1] < newton.losses[0] <= problem.null.loss):
        return None
    plain = rows.partitions is problem.rows.partitions and (
        problem.spec.has_intercept or problem.null.coefficients is not None
    )
    if plain and not problem.penalty.depends_on_design and newton.losses[0] <= problem.null.loss:
        newton.betas.insert(0, null)
        newton.losses.insert(0, problem.null.loss)
    return newton


def _has_intercept(problem: Problem, rows: Rows) -> bool:
    is_single = problem.spec.has_intercept and problem.null.coefficients is None
    return is_single and 0 in rows.basis.columns[:1]


def _null_start(problem: Problem, rows: Rows) -> Floats:
    """The null model's η, or without an intercept the closest that the columns can make."""
    gamma: Floats = np.zeros(len(rows.basis))
    if not len(gamma):
        return gamma
    if problem.null.coefficients is not None:
        return problem.likelihood.start(rows, problem.null.coefficients)
    if _has_intercept(problem, rows):
        gamma[0] = problem.null.intercept
        return gamma
    gram, sums = rows.sum(_least_squares_sums)
    if (cholesky := factorize(gram.to_array())) is None:
        return gamma
    gamma = cholesky.solve(sums * problem.null.intercept)
    if problem.family.allows_range(problem.likelihood.on(rows).at(gamma, False).eta_range):
        return gamma
    return _feasible_start(problem, rows, gamma)


def _least_squares_sums(batch: Batch) -> Sums:
    weights = batch.row_weights
    return Sums((batch.design.gram(weights), batch.design.tdot(weights)))


def _feasible_start(problem: Problem, rows: Rows, fallback: Floats) -> Floats:
    """For a link that needs η of one sign, a direction that gives all rows that sign."""
    if not rows.partitions.in_memory or rows.n_rows * len(fallback) > 10_000_000:
        return fallback
    batch, sign = (
        rows.in_one_batch("A start").along(rows.basis),
        1 if problem.family.link.positive else -1,
    )
    columns, offset = batch.design.to_array(), batch.row_offsets
    # With the offset as one more column, whose coefficient must be positive, this is a cone.
    normals = np.vstack([sign * np.column_stack([columns, offset]), np.eye(len(fallback) + 1)[-1]])
    whitening = cones.whitening(normals)
    direction, stuck = cones.search(cones.unit_rows(normals @ whitening))
    if len(stuck):
        return fallback
    *gamma, share = whitening @ direction
    if batch.offset is None:
        share = (columns @ gamma).mean() / problem.null.intercept
    return np.asarray(np.array(gamma) / share)


def _fit_sample(
    problem: Problem, rows: Rows, null: Floats
) -> tuple[Floats, Factorization | None] | None:
    """A rough fit of the sample, and its Hessian scaled up to all the rows if that is of use."""
    if rows.sample is None:
        return None
    if problem.guess is not None:
        return rows.basis.locate(problem.guess), None
    sample, share = rows.sample_or_all(), len(rows.sample) / rows.n_rows
    row_deviance = 2 * (problem.null.loss - problem.totals.saturated_loss) / rows.n_rows
    objective = Quadratic(problem.likelihood.on(sample), share * problem.strengths, rows.basis)
    # A rare level may have no rows or one outcome in the sample, so a ridge keeps it near zero.
    strengths = 4 * row_deviance * problem.parameters.of_levels
    strengths[problem.parameters.intercepts] = 0
    objective = Quadratic(objective, strengths, rows.basis)
    control = Control(12, 0.05 * len(null) * row_deviance, problem.control.noise)
    newton = minimize(objective, null, control)
    if newton.point.hessian is None or not newton.converged:
        return None
    stands_in = problem.control.hessian_cost and not rows.sample.design.coded
    return newton.point.beta, factorize(newton.point.hessian / share) if stands_in else None
