"""The estimate, or the reason that there is none.

Newton's method runs first, on the assumption that nothing is wrong. Only if its answer is in
doubt is the design examined: for rank, then separation, then conditioning.
"""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats, Ints
from irls.coefficients.limit import Limit
from irls.coefficients.null_space import NullSpace
from irls.errors import ConvergenceError, FitError, IrlsError, SeparationError, listing
from irls.fitting import separation
from irls.fitting.aliasing import choose_aliased
from irls.fitting.problem import Problem
from irls.fitting.rank import Rank, find_rank, is_well_conditioned, recondition
from irls.fitting.start import descend
from irls.formatting import readable
from irls.matrix.basis import Basis
from irls.optimize.control import NewtonResult
from irls.optimize.newton import is_steady, minimize
from irls.optimize.objective import Point
from irls.sources.rows import Rows

_MAX_ATTEMPTS = 30
_PATIENCE, _MOST_EARLY_DIRECTIONS = 3, 16
# As multiples of `tol`, how far an unchecked last step may move η: overall, and in a rare level.
_LAST_STEP, _LAST_STEP_IN_LEVEL = 100, 1000


@dataclass(slots=True)
class Solution:
    """An optimum γ, with β = Tγ for the T of `basis`. `rows` exclude any that are at a `limit`."""

    rows: Rows
    basis: Basis
    newton: NewtonResult
    inverse_hessian: Floats
    rank: Rank | None
    limit: Limit | None

    @property
    def gamma(self) -> Floats:
        return self.newton.point.beta

    @property
    def beta(self) -> Floats:
        return self.basis.expand(self.gamma)

    @property
    def aliased(self) -> Ints:
        return np.empty(0, np.intp) if self.rank is None else self.rank.dropped

    @property
    def collinearity(self) -> NullSpace | None:
        return None if self.rank is None else self.rank.null_space


def solve(problem: Problem, start: Floats | None = None, columns: Ints | None = None) -> Solution:
    """Fit the model, or the part of it that has only these `columns`."""
    losses = [problem.null.loss]
    try:
        return _solve(problem, start, columns, losses)
    except FitError as error:
        error.cost_trace = problem.costs(losses)
        raise


def _solve(
    problem: Problem, start: Floats | None, columns: Ints | None, losses: list[float]
) -> Solution:
    """Descend, and repair what goes wrong. `losses` keeps those of the last descent of all rows."""
    repairs = _Repairs(_with_early_stopping(problem), columns)
    if not problem.penalty.keeps_finite and (suspects := separation.in_pure_levels(problem)):
        repairs.remove_aliased()
        repairs.remove_separated(suspects)
    for _ in range(_MAX_ATTEMPTS):
        newton = descend(repairs.problem, repairs.rows, start)
        if repairs.limit is None:
            losses[:] = newton.losses
        if newton.paused and (newton := repairs.resumed(newton)).paused:
            continue
        inverse = None if newton.curvature is None else newton.curvature.inverse()
        accurate = inverse is not None and is_well_conditioned(newton.point.hessian, inverse)  # type: ignore[arg-type]
        ruled_out = separation.is_ruled_out(problem, newton)
        if (accurate and ruled_out) or not repairs.repair(newton, accurate, ruled_out):
            if not problem.family.allows_range(newton.point.eta_range):
                raise problem.family.domain_error(started=math.isfinite(newton.losses[0]))
            if inverse is not None:
                repairs.refuse_vanishing_means(newton)
                rows = repairs.rows
                return Solution(rows, rows.basis, newton, inverse, repairs.rank, repairs.limit)
            break
    raise _convergence_error(repairs.problem, repairs.rows.basis, newton)


def _with_early_stopping(problem: Problem) -> Problem:
    """On large data, look for separation early, and spare the pass that checks a tiny last step."""
    control = problem.control
    if not control.hessian_cost or not problem.family.is_convex:
        return problem
    rarest = min((w[w > 0].min() for _, w, *_ in problem.totals.tallies), default=math.inf)
    slack = min(_LAST_STEP**2, _LAST_STEP_IN_LEVEL**2 * rarest / problem.totals.weight)

    def last_step(point: Point) -> float:
        return min(slack * control.tolerance, separation.most_decrement(problem, point) / 2)

    may_separate = problem.family.limit_outcomes.any() and not problem.penalty.keeps_finite
    patience = _PATIENCE if may_separate else 0
    return replace(problem, control=replace(control, last_step=last_step, patience=patience))


class _Repairs:
    """The problem, rows and coordinates of the next attempt, and the repairs that lead to them."""

    def __init__(self, problem: Problem, columns: Ints | None) -> None:
        self.problem, self.rows = problem, problem.rows
        if columns is not None:
            self.rows = problem.rows.along(Basis.of(len(problem.rows.basis), columns))
        self.rank: Rank | None = None
        self.limit: Limit | None = None
        self.reconditioned = 0

    def repair(self, newton: NewtonResult, accurate: bool, ruled_out: bool) -> bool:
        """Remove one cause of doubt in the result `newton`. False if there is none to remove.

        `accurate` says that its Hessian is well conditioned, and `ruled_out` is `is_ruled_out`.
        """
        beta, penalty = self.rows.basis.expand(newton.point.beta), self.problem.penalty
        return (
            (self.rank is None and not penalty.splits_collinear and self.remove_aliased())
            or (not ruled_out and not penalty.keeps_finite and self.look_for_limit(newton, beta))
            or (not accurate and self.improve_conditioning(beta))
            or (not newton.converged and not penalty.keeps_finite and self.suspect_every_row())
            or (not ruled_out and self.require_steady_hessian(newton))
        )

    def resumed(self, newton: NewtonResult) -> NewtonResult:
        """A paused descent taken to its end. It stays paused if a repair has made it obsolete."""
        control, objective = self.problem.control, self.problem.objective(self.rows)
        while newton.paused and not self.look_ahead(newton):
            left = self.problem.control.max_iter - newton.n_steps
            control = replace(control, max_iter=left, patience=control.patience * 3 // 2)
            newton = newton.continued_by(minimize(objective, newton.point, control))
        return newton

    def look_ahead(self, newton: NewtonResult) -> bool:
        """Exclude the separated rows, if the last step already shows them."""
        before, beta = (self.rows.basis.expand(gamma) for gamma in newton.betas[-2:])
        if self.rank is None and self.remove_aliased():
            return True
        try:
            if not separation.separates_all(self.problem, beta):
                suspects = partial(
                    separation.moving_outward, self.problem.likelihood, beta - before
                )
                return self.remove_separated(suspects, _MOST_EARLY_DIRECTIONS)
        except SeparationError:
            raise
        except IrlsError:  # too many suspects to settle; convergence will leave fewer
            return False
        raise separation.complete_separation_error(self.problem)

    def remove_aliased(self) -> bool:
        """Drop aliased columns and orthogonalise nearly aliased ones. False if there are none."""
        likelihood, parameters = self.problem.likelihood, self.problem.parameters
        find = partial(find_rank, likelihood, self.rows, of_levels=parameters.of_levels)
        penalised = self.problem.penalised
        self.rank = find(np.setdiff1d(self.rows.basis.columns, penalised))
        if self.rows.basis.is_identity:  # a refit on some of the columns reports only its loss
            self.rank = choose_aliased(parameters, self.rank, find)
        self.rank = replace(self.rank, basis=self.rank.basis.including(penalised))
        self.rows = self.rows.along(self.rank.basis)
        return bool(len(self.rank.dropped) or len(self.rank.basis.replaced))

    def look_for_limit(self, newton: NewtonResult, beta: Floats) -> bool:
        """Exclude the separated rows among those with almost no loss. False if there are none."""
        likelihood = self.problem.likelihood
        decrement = newton.decrements[-1] if newton.converged else 0.0
        if not likelihood.family.limit_outcomes.any():
            return False
        if newton.converged and likelihood.rules_out_separation(self.rows, newton.point.beta):
            return False
        if separation.separates_all(self.problem, beta):
            raise separation.complete_separation_error(self.problem)
        return self.remove_separated(
            partial(separation.nearly_perfect, likelihood, beta, decrement)
        )

    def suspect_every_row(self) -> bool:
        """The last resort of a descent that fails, if the linear programme is small enough."""
        parameters, may_separate = self.problem.parameters, self.problem.family.limit_outcomes.any()
        size = self.rows.n_rows * len(parameters) * len(parameters.positions)
        affordable = size <= separation.MAX_COLLECTED_VALUES // 4
        return bool(may_separate and affordable) and self.remove_separated(separation.every_row)

    def remove_separated(self, suspects: separation.Suspects, most: float = math.inf) -> bool:
        assert self.rank is not None
        found = separation.find_separation(self.problem, self.rank, suspects, self.limit, most)
        if found is None or (self.limit and len(found.basis) >= len(self.rows.basis)):
            return False
        self.limit, self.rows = found.limit, found.rows.along(found.basis)
        return True

    def improve_conditioning(self, beta: Floats) -> bool:
        """Orthogonalise under the weights at β, which may single out a narrow band of rows."""

        def information(basis: Basis) -> Floats:
            objective = self.problem.objective(self.rows.along(basis))
            return np.asarray(objective.information(basis.locate(beta)))

        self.reconditioned += 1
        basis = self.rows.basis
        if self.reconditioned > 4 or (better := recondition(basis, information)) is basis:
            return False
        self.rows = self.rows.along(better)
        return True

    def require_steady_hessian(self, newton: NewtonResult) -> bool:
        """Ask for a steady Hessian, if the descent ended while a far row was still moving."""
        control, point = self.problem.control, newton.point
        if newton.curvature is None or control.steady:
            return False
        step = -newton.curvature.solve(point.gradient)
        if is_steady(self.problem.objective(self.rows), point, step):
            return False
        self.problem = replace(
            self.problem, control=self.problem.penalty.control(control.steadied())
        )
        return True

    def refuse_vanishing_means(self, newton: NewtonResult) -> None:
        """Refuse a fit whose η still falls, as under a log link where y averages zero or less."""
        is_log = self.problem.family.link.name == "log"
        if not (is_log and self.problem.control.steady) or newton.curvature is None:
            return
        step = -newton.curvature.solve(newton.point.gradient)
        after = self.problem.objective(self.rows).at(newton.point.beta + step, with_hessian=False)
        if not math.isclose(
            after.eta_range[0], newton.point.eta_range[0], rel_tol=1e-6, abs_tol=0.1
        ):
            moving = np.abs(self.rows.basis.expand(step))
            names = np.array(self.problem.parameters.names)[moving > 1e-3 * moving.max()]
            raise ConvergenceError(
                f"There is no finite estimate for {listing(names, show=readable)}: the response "
                "averages zero or less in some rows, and the log link gives only positive means. "
                "Use another link, or drop or merge those rows."
            )


def _convergence_error(problem: Problem, basis: Basis, newton: NewtonResult) -> ConvergenceError:
    other, ridge = problem.penalty.steadier_options(problem.family, problem.spec)
    if not (steps := newton.n_steps):
        offset = "Check that the offset is on the scale of the link, as log(exposure) is. "
        return ConvergenceError(
            f"Newton's method could not take a first step. {offset * problem.spec.has_offset}"
            f"Look for extreme values, try another {other}, or steady the fit with {ridge}."
        )
    before, after = basis.expand(newton.betas[-2]), basis.expand(newton.betas[-1])
    change = np.abs(after - before) / (np.abs(after) + np.abs(before) + 1e-300)
    names = [problem.parameters.names[j] for j in np.argsort(-change)[:3]]
    moving = f" The coefficients still moving most were {listing(names, show=readable)}."
    advice = "Raise max_iter" if steps >= problem.control.max_iter else f"Try another {other}"
    return ConvergenceError(
        f"Newton's method did not converge in {steps} steps.{moving} {advice}, look for extreme "
        f"values in those columns, or steady the fit with {ridge}."
    )
