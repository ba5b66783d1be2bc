"""A random intercept's optimum: the ordinary fit first, and Newton's method from there.

Aliasing and separation are the same with the groups as without them, so the ordinary fit's repairs
stand. It also gives the start, and the test against no grouping.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, Ints
from irls.errors import ConvergenceError, warn
from irls.families.family import Family
from irls.fitting.mixed.likelihood import MarginalLikelihood
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution, solve
from irls.matrix.cholesky import factorize
from irls.optimize.control import Control, NewtonResult
from irls.optimize.modified import Differenced, Downhill, Restricted
from irls.optimize.newton import minimize
from irls.optimize.objective import Objective
from irls.sources.batch import Batch
from irls.sources.grouped import in_runs
from irls.sources.rows import Rows, Sums

NODE_COUNTS = (7, 13, 21, 35, 57, 95, 161, 271, 450, 750, 1250)
MAX_SD, MAX_HELD_SD = 30.0, 100.0
_ROUGH = 1e-2  # a decrement at which a descent with too few nodes may stop
_SAME_ESTIMATES, _SAME_LOSS = 1e-6, 1e-2  # the next count of nodes is then far closer still
_ZERO_SD = 1e-6
_FEW_GROUPS, _SMALL_GROUP = 30, 25.0
_SCANNED_SDS = (0.3, 0.75, 1.5, 3, 6, 12, 24)
_MOST_RISE = 3.0  # a loss this far above the least so far ends the scan


@dataclass
class Optimum:
    """`rows` are those of the `plain` fit, sorted by group."""

    plain: Solution
    marginal: MarginalLikelihood
    rows: Rows
    newton: NewtonResult


def find_optimum(
    problem: Problem, marginal: MarginalLikelihood, columns: Ints | None, start: Floats | None
) -> Optimum:
    plain = solve(problem, None, columns)
    rows = in_runs(problem.spec.inputs, plain.rows)
    gamma = plain.gamma if start is None else rows.basis.locate(start)
    excess, size, total, small = rows.sum(partial(_moments, problem.family, plain.gamma))
    theta = np.append(gamma, math.sqrt(np.clip(1.5 * excess / size, 0.05, 2.0)))
    if total**2 < _FEW_GROUPS * size and small > 0:
        theta = _best_start(problem, marginal, rows, theta)
    if marginal.is_chosen:
        newton = _with_chosen_nodes(problem, marginal, rows, theta)
    else:
        marginal, newton = _with_enough_nodes(problem, marginal, rows, theta)
    point, least = newton.point, plain.newton.point.loss
    if abs(point.beta[-1]) < _ZERO_SD or not point.loss < least - problem.control.noise:
        if excess > _ZERO_SD * math.sqrt(size) and not newton.converged:
            raise convergence_error(problem, newton)
        theta = np.append(plain.gamma, 0.0)
        newton.move_to(objective_near(marginal, rows, theta).at(theta, True)._replace(loss=least))
    elif not newton.converged:
        raise convergence_error(problem, newton)
    elif _is_on_a_plateau(newton):
        raise convergence_error(problem, newton, is_infinite=True)
    elif point.beta[-1] < 0:
        theta = np.append(point.beta[:-1], -point.beta[-1])
        newton.point = objective_near(marginal, rows, theta).at(theta, True)
    return Optimum(plain, replace(marginal, sd=float(newton.point.beta[-1])), rows, newton)


def _is_on_a_plateau(newton: NewtonResult) -> bool:
    """Whether the loss has only flattened out toward its limit at an infinite σ."""
    assert newton.curvature is not None
    sd = abs(newton.point.beta[-1])
    return bool(sd > 2 and newton.curvature.inverse()[-1, -1] > (30 * sd) ** 2)


def _moments(family: Family, gamma: Floats, batch: Batch) -> Sums:
    """Four sums over the groups, at the ordinary fit.

    They are twice the score for σ² at 0, its expected rise for each unit of σ², the groups'
    information, and a count that is positive if over a quarter of them have little information.
    """
    assert batch.runs is not None
    _, score, information = map(batch.runs.sums, batch.derivatives(family, gamma))
    sums = score**2 - information, information**2, information, (information < _SMALL_GROUP) - 0.25
    return Sums(float(each.sum()) for each in sums)


def _best_start(
    problem: Problem, marginal: MarginalLikelihood, rows: Rows, theta: Floats
) -> Floats:
    """Of the dips in a scan of σ, the one from which a few steps lead lowest.

    For each σ the loss is convex in the other coefficients (Prékopa, 1973). In σ it can have a
    second minimum, if the groups are few, or if a few large ones disagree with many small ones.
    """
    rough, free = _rough(problem.control), np.eye(len(theta))[:, :-1]
    starts, losses = [theta], list[float]()

    def objective(start: Floats) -> Objective:
        return _with_nodes(marginal, rows, int(12 * start[-1]) + 5)

    for sd in _SCANNED_SDS:
        growth = 1 if marginal.family.link.name == "log" else (2 + sd) / (2 + starts[-1][-1])
        origin = np.append(starts[-1][:-1] * growth, sd)
        held = Restricted(objective(origin), origin, free)
        point = minimize(held, np.zeros(len(theta) - 1), rough).point
        starts.append(origin + free @ point.beta)
        losses.append(point.loss)
        # A few chosen nodes are no guide to the loss any further out.
        if sd > 2 and (marginal.is_chosen or point.loss > min(losses) + _MOST_RISE):
            break
    falls = np.diff([np.inf, *losses, np.inf]) < 0
    dips = [starts[k + 1] for k in np.flatnonzero(falls[:-1] & ~falls[1:])]
    few = replace(rough, tolerance=_ROUGH / 10, max_iter=4 * (len(dips) > 1))
    return min(dips, key=lambda dip: minimize(objective(dip), dip, few).point.loss, default=theta)


def _with_nodes(marginal: MarginalLikelihood, rows: Rows, n_nodes: int) -> Objective:
    return Downhill(replace(marginal, n_nodes=n_nodes, is_chosen=False).on(rows))


def objective_near(marginal: MarginalLikelihood, rows: Rows, near: Floats) -> Objective:
    """The marginal loss, for use `near` some coefficients.

    If the user chose the nodes, Louis' formula may be far from its Hessian, so differences of the
    gradient give that.
    """
    loss = marginal.on(rows)
    if not marginal.is_chosen:
        return loss
    guess = _with_nodes(marginal, rows, NODE_COUNTS[0]).at(near, with_hessian=True).hessian
    assert guess is not None
    guess[-1, -1] += 1  # the loss may be flat in σ
    if factorize(guess) is None:
        guess = np.diag(loss.information(near).diagonal())
    return Differenced(loss, np.linalg.cholesky(guess))


def _with_enough_nodes(
    problem: Problem, marginal: MarginalLikelihood, rows: Rows, theta: Floats
) -> tuple[MarginalLikelihood, NewtonResult]:
    """Descend with ever more nodes, until more would change neither the estimates nor the loss."""
    first, *others = (n for n in NODE_COUNTS if n > 10 * (min(abs(theta[-1]), MAX_SD) - 1))
    rough = _rough(problem.control)
    newton = minimize(_with_nodes(marginal, rows, first), theta, rough)
    for n_nodes in others:
        if abs(newton.point.beta[-1]) > MAX_SD:
            break
        marginal, before = replace(marginal, n_nodes=n_nodes), newton.point
        objective = _with_nodes(marginal, rows, n_nodes)
        point = objective.at(before.beta, with_hessian=True)
        assert point.hessian is not None
        change, cholesky = point.gradient - before.gradient, factorize(point.hessian)
        distance = math.inf if cholesky is None else float(change @ cholesky.solve(change))
        is_same = distance < _SAME_ESTIMATES and abs(point.loss - before.loss) < _SAME_LOSS
        control = fine_control(problem.control) if is_same or n_nodes == NODE_COUNTS[-1] else rough
        newton = newton.continued_by(minimize(objective, point, control))
        if is_same and abs(newton.point.beta[-1]) < 1.2 * abs(point.beta[-1]) + 0.1:
            return marginal, newton
    if newton.converged and abs(newton.point.beta[-1]) <= MAX_SD:
        warn(
            f"The groups differ so much that {marginal.n_nodes} quadrature points still change the "
            "estimates a little. The conditional likelihood of irls.clogit needs none."
        )
        return marginal, newton
    raise convergence_error(problem, newton)


def _rough(control: Control) -> Control:
    return replace(control, tolerance=_ROUGH, hessian_cost=0, max_iter=min(30, control.max_iter))


def fine_control(control: Control) -> Control:
    """Quadrature is good to about six digits of a standard error, so no more are sought."""
    return replace(
        control, tolerance=1e4 * control.tolerance, hessian_cost=0, noise=10 * control.noise
    )


def _with_chosen_nodes(
    problem: Problem, marginal: MarginalLikelihood, rows: Rows, theta: Floats
) -> NewtonResult:
    near = _with_nodes(marginal, rows, max(marginal.n_nodes, NODE_COUNTS[0]))
    first = minimize(near, theta, _rough(problem.control))
    control = replace(fine_control(problem.control), hessian_cost=2 * len(theta))
    objective = Downhill(objective_near(marginal, rows, first.point.beta))
    newton = minimize(objective, first.point.beta, control, first.curvature)
    if abs(newton.point.beta[-1]) > 10 * MAX_SD:
        raise convergence_error(problem, newton)
    return newton


def convergence_error(
    problem: Problem, newton: NewtonResult, is_infinite: bool = False
) -> ConvergenceError:
    name, sd = problem.spec.inputs.group_name, abs(newton.point.beta[-1])
    error = ConvergenceError(
        f"The standard deviation of {name} has no finite estimate, or one too large to compute: it "
        f"reached {sd:.3g}. Within nearly every group, the terms predict the response perfectly or "
        "it never varies. Use irls.clogit, or drop (1 | group) and pass it as cluster=."
        if is_infinite or sd > MAX_SD / 3
        else f"Newton's method did not converge in {newton.n_steps} steps, with the standard "
        f"deviation of {name} at {sd:.3g}. Raise max_iter, or look for extreme values."
    )
    error.cost_trace = problem.costs(newton.losses)
    return error
