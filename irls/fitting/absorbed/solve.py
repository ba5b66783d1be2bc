"""The estimate of a model with fixed effects. As without them, it is optimism and then repair."""

import math
from dataclasses import dataclass, replace

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.columns.table import Table
from irls.errors import ConvergenceError, IrlsError, SeparationError, counted
from irls.families.family import Family
from irls.fitting.absorbed.likelihood import JointLikelihood, Step
from irls.fitting.absorbed.removal import Removal
from irls.fitting.absorbed.separation import SUSPECT_LOSS, separated_rows, stalled_rows
from irls.fitting.absorbed.within import ACCURATE, EXACT, Within
from irls.fitting.model import Model
from irls.fitting.problem import Problem, build_problem
from irls.fitting.rank import Rank, is_well_conditioned, recondition
from irls.fitting.separation import past_far_rows
from irls.fitting.theta import estimate_theta
from irls.formula.spec import Spec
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

    @property
    def spec(self) -> Spec:
        return self.data.spec


class Attempt:
    """A fit of some `columns` to the rows that are left."""

    def __init__(self, panel: Panel, removal: Removal, columns: Ints | None) -> None:
        if not removal.is_left.any():
            raise _nothing_left_error(panel, removal)
        self.panel, self.kept = panel, removal.kept
        self.dummies = (
            panel.dummies if isinstance(self.kept, slice) else panel.dummies.take(self.kept)
        )
        self.batch = _without_columns(panel, self.kept)
        self.problem = self._problem(panel.model.family)
        self.within = self._centred(Basis.of(panel.batch.design.n_columns, columns))
        self.knows_theta = False
        self.rank: Rank | None = None
        self.aliased_effects: Floats = np.empty((self.dummies.n_columns, 0))

    def _problem(self, family: Family) -> Problem:
        spec, counts = self.panel.spec, self.panel.data.row_counts
        self.data = Data.of(spec, counts, Rows.of(self.batch), family)
        return build_problem(self.data, self.panel.model.with_family(family))

    def likelihood(self, family: Family | None = None) -> JointLikelihood:
        family = family or self.problem.family
        return JointLikelihood(
            family, self.batch, self.within.x, self.dummies, self.problem.control
        )

    def looks_clear(self) -> bool:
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
        likelihood, control, basis = self.likelihood(), self.problem.control, self.within.basis
        slopes = np.zeros(len(basis)) if start is None else basis.locate(start)
        stage = replace(control, max_iter=min(_FIRST_STEPS, control.max_iter))
        newton = minimize(likelihood, likelihood.start(slopes), stage)
        while True:
            if self._may_be_separated(newton):
                earlier = newton.betas[max(newton.n_steps // 2, newton.n_steps - _MORE_STEPS)]
                movement = newton.point.beta - earlier
                if len(rows := separated_rows(likelihood, self._recentred, movement)):
                    return newton, rows
            steps = min(_MORE_STEPS, control.max_iter - newton.n_steps)
            if newton.converged or not steps:
                break
            more = minimize(likelihood, newton.point.beta, replace(control, max_iter=steps))
            newton = newton.continued_by(more)
            if not more.n_steps:
                break
        theta, is_in_doubt = newton.point.beta, self._may_be_separated(newton)
        if is_in_doubt and len(rows := stalled_rows(likelihood, self._recentred, theta)):
            return newton, rows
        self._require_optimum(newton := past_far_rows(self.problem, likelihood, newton))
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
        found = estimate_theta(
            family, rows, totals, newton.point, self.likelihood, control, self.dummies
        )
        if found is not None:
            self.problem, self.knows_theta = self._problem(found[0]), True
        return self.knows_theta

    def forget_theta(self) -> None:
        """Go back to the model as it was given, as an estimate made before a repair is wrong."""
        if self.knows_theta:
            self.problem, self.knows_theta = self._problem(self.panel.model.family), False


@dataclass
class Optimum:
    """A converged `attempt`. `within` has its columns less their regression on the effects, under
    the `weights` of the information at the optimum. Then, by Frisch, Waugh and Lovell's theorem, an
    ordinary GLM on them, with the rest of η as its `offset`, has the slopes' scores and Hessian.

    If rows were separated, `first` is the attempt that still had them. The `effects` go with the
    columns of `within`, and `is_clear` says that none of those needs a look for aliasing.
    """

    attempt: Attempt
    removal: Removal
    first: Attempt
    newton: NewtonResult
    effects: Floats
    offset: Floats
    weights: Floats
    gram: Floats
    is_clear: bool

    @classmethod
    def of(
        cls, attempt: Attempt, removal: Removal, first: Attempt, newton: NewtonResult
    ) -> "Optimum":
        step, batch, family = newton.point.solver, attempt.batch, attempt.problem.family
        assert isinstance(step, Step)
        eta = attempt.likelihood().eta(newton.point.beta)
        matrix, weights = step.matrix, step.weights
        if not family.is_canonical:
            expected = attempt.panel.model.estimator.information == "expected"
            weights = batch.weighted(family.derivatives(eta, batch.y, expected).curvature)
            # Some rows' observed information may be negative, but at a minimum the whole is not.
            matrix = Absorbing.of(attempt.dummies, weights, attempt.within.x)
        before, squares = attempt.within, matrix.gram.diagonal()
        attempt.within = before.less_effects(matrix, ACCURATE)
        gamma, effects = np.split(newton.point.beta, [len(before.basis)])
        effects = effects + (attempt.within.means - before.means) @ gamma
        gram = attempt.within.gram(weights)
        is_clear = attempt.rank is not None or before.is_clear(gram, squares)
        betas = [beta[: len(gamma)].copy() for beta in newton.betas]
        newton = replace(
            newton, point=newton.point._replace(beta=betas[-1], solver=None), betas=betas
        )
        offset = eta - attempt.within.x @ gamma
        return cls(attempt, removal, first, newton, effects, offset, weights, gram, is_clear)

    @property
    def within(self) -> Within:
        return self.attempt.within

    @property
    def eta(self) -> Floats:
        return self.offset + self.within.x @ self.gamma

    @property
    def gamma(self) -> Floats:
        return self.newton.point.beta

    @property
    def half_deviance(self) -> float:
        """The loss above a perfect fit's, to which the removed rows would add nothing."""
        return self.newton.point.loss - self.attempt.problem.totals.saturated_loss


def solve_absorbed(panel: Panel, start: Floats | None, columns: Ints | None = None) -> Optimum:
    """Fit the model, or the part of it that has only these `columns`."""
    batch = panel.batch
    removal = Removal(panel.dummies, panel.model.family.side(batch.y), batch.freq_weights)
    first = attempt = Attempt(panel, removal, columns)
    if not attempt.looks_clear():
        attempt.remove_aliased()
    repairs = 0
    while True:
        newton, separated = attempt.descend(start)
        if len(separated):
            if first.rank is None:
                first.remove_aliased()
            removal.remove_separated(np.flatnonzero(removal.is_left)[separated])
            attempt = Attempt(panel, removal, first.within.basis.columns)
            attempt.remove_aliased()
            continue
        if not attempt.knows_theta and attempt.estimate_theta(newton):
            continue
        optimum = Optimum.of(attempt, removal, first, newton)
        step = newton.point.solver
        assert isinstance(step, Step)
        if not optimum.is_clear:
            attempt.remove_aliased()
        elif (repairs := repairs + 1) > _MOST_REPAIRS or _is_accurate(step, optimum.gram):
            return optimum
        else:
            attempt.improve_conditioning(step.weights)
        attempt.forget_theta()


def _is_accurate(step: Step, gram: Floats) -> bool:
    """Whether a step's columns were well apart, given their `gram` without the effects."""
    cholesky = factorize(gram)
    return cholesky is not None and is_well_conditioned(step.matrix.gram, cholesky.inverse())


def _without_columns(panel: Panel, kept: Ints | slice) -> Batch:
    """The rows that are left, with only the columns of their weights and clusters."""
    batch, inputs = panel.batch, panel.spec.inputs
    names = [*inputs.weight_columns, *inputs.design_columns]
    table = Table({name: batch.table.columns[name] for name in names}, len(batch)).take(kept)
    empty = replace(batch, design=Design.of(np.empty((0, len(batch)))))
    return replace(empty.take(kept), source=table, where=None)


def _nothing_left_error(panel: Panel, removal: Removal) -> IrlsError:
    name, alone = panel.spec.response.factor.code, sum(len(s.rows) for s in removal.singletons)
    if removal.separated.any():
        return SeparationError(
            f"The terms and the fixed effects together predict {name} perfectly in every row "
            "(complete separation), so no coefficient has a finite estimate. Drop any term that "
            "restates the response, or absorb fewer factors."
        )
    kind = IrlsError if alone else SeparationError
    return kind(
        f"No row is left: the fixed effects predict {counted(removal.perfect.sum(), 'row')} "
        f"perfectly, and {counted(alone, 'row')} are alone in a level. Absorb only factors within "
        f"whose levels {name} varies."
    )
