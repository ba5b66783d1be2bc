"""The estimate of a model with fixed effects: Newton's method, and then any repairs."""

import math
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.columns.table import Table
from irls.errors import ConvergenceError, IrlsError, SeparationError, counted
from irls.families.family import Family
from irls.fitting.absorbed.dropped import DroppedRows
from irls.fitting.absorbed.loss import JointLoss, Step
from irls.fitting.absorbed.separation import SUSPECT_LOSS, separated_rows, stalled_rows
from irls.fitting.absorbed.within import ACCURATE, EXACT, Within
from irls.fitting.model import Model
from irls.fitting.problem import Problem, build_problem
from irls.fitting.rank import Rank, is_well_conditioned, recondition
from irls.fitting.separation import past_far_rows
from irls.fitting.theta import estimate_theta
from irls.matrix.absorbing import Absorbing
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.design import Design
from irls.matrix.dummies import Dummies
from irls.optimize.control import NewtonResult
from irls.optimize.newton import minimize
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows

_FIRST_STEPS, _MORE_STEPS = 12, 6  # between two looks for separation
_MOST_REPAIRS = 4


@dataclass(frozen=True)
class Panel:
    """What is to be fitted: all the complete rows, with their levels."""

    data: Data
    batch: Batch
    dummies: Dummies
    model: Model


class ReducedProblem:
    """The problem of fitting some `columns` to the rows that have not been dropped."""

    def __init__(self, panel: Panel, dropped: DroppedRows, columns: Ints | None) -> None:
        if not dropped.is_left.any():
            raise _nothing_left_error(panel, dropped)
        self.panel, self.kept = panel, dropped.kept
        self.dummies = panel.dummies if dropped.is_left.all() else panel.dummies.take(self.kept)
        self.batch = _without_columns(panel, self.kept)
        self.problem = self._problem(panel.model.family)
        self.within = self._centred(Basis.of(panel.batch.design.n_columns, columns))
        self.knows_theta = False
        self.rank: Rank | None = None
        self.aliased_effects: Floats = np.empty((self.dummies.n_columns, 0))

    def _problem(self, family: Family) -> Problem:
        spec, counts = self.panel.data.spec, self.panel.data.row_counts
        self.data = Data.of(spec, counts, Rows.of(self.batch), family)
        return build_problem(self.data, self.panel.model.with_family(family))

    def loss(self, family: Family | None = None) -> JointLoss:
        family, control = family or self.problem.family, self.problem.control
        return JointLoss(family, self.batch, self.within.x, self.dummies, control)

    def looks_well_conditioned(self) -> bool:
        """Whether the largest factor leaves every column well apart from the others."""
        gram = self.within.x.T @ self.within.x
        return self.within.is_clear(gram, gram.diagonal() + 1e12 * self.within.noise**2)

    def remove_aliased(self) -> None:
        """As in `find_rank`, a column stays if it shows with far rows at either weight."""
        asked = self.problem.likelihood, self.problem.parameters, self.dummies
        basis, weights = self.within.basis, self.panel.batch.design.equilibrating()[self.kept]
        found = self.within.ranked(*asked, np.ones_like(weights))
        if weights.min() < 1:
            other = self._centred(basis, weights).ranked(*asked, weights)
            found = min(other, found, key=lambda each: len(each[1].dropped))
        self.within, self.rank, self.aliased_effects = found

    def _centred(self, basis: Basis, weights: Floats | None = None) -> Within:
        return Within.of(self.panel.batch.design, self.kept, self.dummies, basis, weights)

    def _recentred(self, rows: Mask) -> tuple[Floats, Floats, Floats]:
        even = self.panel.batch.design.equilibrating()[self.kept]
        centred = self._centred(self.within.basis, even * rows)
        return centred.x, centred.means - self.within.means, even

    def improve_conditioning(self, weights: Floats) -> None:
        """Make the columns anew under these weights, in which a far row may have no part."""

        def within(basis: Basis) -> Within:
            centred = self._centred(basis, weights)
            return centred.less_effects(Absorbing.of(self.dummies, weights, centred.x), EXACT)

        self.within = within(recondition(self.within.basis, lambda b: within(b).gram(weights)))

    def descend(self, start: Floats | None) -> tuple[NewtonResult, Ints]:
        """Newton's method, until it converges or shows some rows to be separated."""
        loss, control, basis = self.loss(), self.problem.control, self.within.basis
        slopes = np.zeros(len(basis)) if start is None else basis.locate(start)
        stage = replace(control, max_iter=min(_FIRST_STEPS, control.max_iter))
        newton = minimize(loss, loss.start(slopes), stage)
        while True:
            if self._may_be_separated(newton):
                earlier = newton.betas[max(newton.n_steps // 2, newton.n_steps - _MORE_STEPS)]
                movement = newton.point.beta - earlier
                rows = separated_rows(loss, self._recentred, movement)
                if len(rows):
                    return newton, rows
            steps = min(_MORE_STEPS, control.max_iter - newton.n_steps)
            if newton.converged or not steps:
                break
            more = minimize(loss, newton.point.beta, replace(control, max_iter=steps))
            newton = newton.continued_by(more)
            if not more.n_steps:
                break
        if self._may_be_separated(newton):
            rows = stalled_rows(loss, self._recentred, newton.point.beta)
            if len(rows):
                return newton, rows
        newton = past_far_rows(self.problem, loss, newton)
        self._require_optimum(newton)
        return newton, np.empty(0, np.intp)

    def _may_be_separated(self, newton: NewtonResult) -> bool:
        if not math.isfinite(newton.point.loss):
            return False
        least = self.problem.least_gain(newton.point.eta_range)
        return least < (SUSPECT_LOSS * self.problem.totals.lightest if newton.converged else np.inf)

    def _require_optimum(self, newton: NewtonResult) -> None:
        family = self.problem.family
        if not (math.isfinite(newton.point.loss) and family.allows_range(newton.point.eta_range)):
            error: IrlsError = family.domain_error(started=math.isfinite(newton.losses[0]))
        elif not newton.converged:
            error = ConvergenceError(
                f"Newton's method did not converge in {newton.n_steps} steps. Raise max_iter, look "
                "for extreme values and for levels with very few rows, or try another link."
            )
        else:
            return
        if isinstance(error, ConvergenceError):
            error.cost_trace = self.problem.costs(newton.losses)
        raise error

    def estimate_theta(self, newton: NewtonResult) -> bool:
        """Move to the best θ. False if the family has none to estimate."""
        rows = Rows.of(replace(self.batch, design=self.dummies.beside(Design.of(self.within.x.T))))
        family, totals, control = self.problem.family, self.data.totals, self.problem.control
        found = estimate_theta(family, rows, totals, newton.point, self.loss, control, self.dummies)
        if found is not None:
            self.problem, self.knows_theta = self._problem(found[0]), True
        return self.knows_theta

    def forget_theta(self) -> None:
        """Go back to the model as it was given, as an estimate made before a repair is wrong."""
        if self.knows_theta:
            self.problem, self.knows_theta = self._problem(self.panel.model.family), False


@dataclass
class Optimum:
    """The optimum of a `reduced` problem.

    `within` has its columns less their regression on the effects, under the `weights` of the
    information. By Frisch, Waugh and Lovell's theorem, an ordinary GLM on those columns, with the
    rest of η as its `offset`, has the slopes' scores and Hessian. The `effects` go with them, and
    `is_clear` says that none can be aliased. `first` is the problem that still had any separated
    rows.
    """

    reduced: ReducedProblem
    dropped: DroppedRows
    first: ReducedProblem
    newton: NewtonResult
    effects: Floats
    offset: Floats
    weights: Floats
    gram: Floats
    is_clear: bool

    @classmethod
    def of(
        cls,
        reduced: ReducedProblem,
        dropped: DroppedRows,
        first: ReducedProblem,
        newton: NewtonResult,
    ) -> "Optimum":
        step, batch, family = newton.point.solver, reduced.batch, reduced.problem.family
        assert isinstance(step, Step)
        eta = reduced.loss().eta(newton.point.beta)
        matrix, weights = step.matrix, step.weights
        if not family.is_canonical:
            expected = reduced.panel.model.estimator.information == "expected"
            weights = batch.weighted(family.derivatives(eta, batch.y, expected).curvature)
            # Some rows' observed information may be negative, but at a minimum the whole is not.
            matrix = Absorbing.of(reduced.dummies, weights, reduced.within.x)
        before, squares = reduced.within, matrix.gram.diagonal()
        reduced.within = before.less_effects(matrix, ACCURATE)
        gamma, effects = np.split(newton.point.beta, [len(before.basis)])
        effects = effects + (reduced.within.means - before.means) @ gamma
        gram = reduced.within.gram(weights)
        is_clear = reduced.rank is not None or before.is_clear(gram, squares)
        betas = [beta[: len(gamma)].copy() for beta in newton.betas]
        point = newton.point._replace(beta=betas[-1], solver=None)
        newton = replace(newton, point=point, betas=betas)
        offset = eta - reduced.within.x @ gamma
        return cls(reduced, dropped, first, newton, effects, offset, weights, gram, is_clear)

    @property
    def within(self) -> Within:
        return self.reduced.within

    @property
    def eta(self) -> Floats:
        return self.offset + self.within.x @ self.gamma

    @property
    def gamma(self) -> Floats:
        return self.newton.point.beta

    @property
    def half_deviance(self) -> float:
        """The loss above a perfect fit's, to which the removed rows would add nothing."""
        return self.newton.point.loss - self.reduced.problem.totals.saturated_loss


def solve_absorbed(panel: Panel, start: Floats | None, columns: Ints | None = None) -> Optimum:
    """Fit the model, or the part of it that has only these `columns`."""
    batch = panel.batch
    dropped = DroppedRows(panel.dummies, panel.model.family.side(batch.y), batch.freq_weights)
    first = reduced = ReducedProblem(panel, dropped, columns)
    if not reduced.looks_well_conditioned():
        reduced.remove_aliased()
    repairs = 0
    while True:
        newton, separated = reduced.descend(start)
        lacks_rank = reduced.rank is not None and len(reduced.rank.dropped) > 0
        if len(separated) or (first is reduced and lacks_rank and dropped.perfect.any()):
            if first is reduced:  # a column that varies in rows at a limit is not aliased
                singletons = DroppedRows(panel.dummies, np.zeros(len(batch)), batch.freq_weights)
                first = ReducedProblem(panel, singletons, columns)
                first.remove_aliased()
            dropped.remove_separated(np.flatnonzero(dropped.is_left)[separated])
            reduced = ReducedProblem(panel, dropped, first.within.basis.columns)
            reduced.remove_aliased()
            continue
        if not reduced.knows_theta and reduced.estimate_theta(newton):
            continue
        optimum = Optimum.of(reduced, dropped, first, newton)
        step = newton.point.solver
        assert isinstance(step, Step)
        if not optimum.is_clear:
            reduced.remove_aliased()
        elif repairs == _MOST_REPAIRS or _is_accurate(step, optimum.gram):
            return optimum
        else:
            reduced.improve_conditioning(step.weights)
            repairs += 1
        reduced.forget_theta()


def _is_accurate(step: Step, gram: Floats) -> bool:
    """Whether a step's columns were well apart, given their `gram` without the effects."""
    cholesky = factorize(gram)
    return cholesky is not None and is_well_conditioned(step.matrix.gram, cholesky.inverse())


def _without_columns(panel: Panel, kept: Ints | slice) -> Batch:
    """The rows that are left, with only the columns of their weights and clusters."""
    batch, inputs = panel.batch, panel.data.spec.inputs
    names = [*inputs.weight_columns, *inputs.design_columns]
    table = Table({name: batch.table.columns[name] for name in names}, len(batch)).take(kept)
    empty = replace(batch, design=Design.of(np.empty((0, len(batch)))))
    return replace(empty.take(kept), source=table, where=None)


def _nothing_left_error(panel: Panel, dropped: DroppedRows) -> IrlsError:
    name, alone = panel.data.spec.response.factor.code, sum(len(s.rows) for s in dropped.singletons)
    if dropped.separated.any():
        return SeparationError(
            f"The terms and the fixed effects together predict {name} perfectly in every row "
            "(complete separation), so no coefficient has a finite estimate. Drop any term that "
            "restates the response, or absorb fewer factors."
        )
    kind = IrlsError if alone else SeparationError
    return kind(
        f"No row is left: the fixed effects predict {counted(dropped.perfect.sum(), 'row')} "
        f"perfectly, and {counted(alone, 'row')} are alone in a level. Absorb only factors within "
        f"whose levels {name} varies."
    )
