"""A fit from start to finish, and all that the layers above may ask of it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from irls.arrays import Floats, Ints
from irls.errors import FitError, IrlsError, counted
from irls.fitting import constrained
from irls.fitting.effects import Effects, GroupEffects
from irls.fitting.limit import Limit
from irls.fitting.problem import Problem, build_problem
from irls.fitting.rank import NullSpace, find_rank
from irls.fitting.settings import Settings
from irls.fitting.solve import Solution, solve
from irls.formula.encode import Encoder
from irls.formula.spec import Spec, arrange_absorbed
from irls.formula.terms import Term, arrange
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.models.glm import find_glm
from irls.models.model import FitStatistics, Model
from irls.models.parameters import Parameters
from irls.optimize.objective import Objective
from irls.options import Information
from irls.penalties.penalty import Penalty
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows


def fit_model(data: Data, start: Floats | None, settings: Settings, penalty: Penalty) -> "Fit":
    """Solve for the coefficients. A model with further parameters is solved again at their best."""
    problem = build_problem(data, settings, penalty)
    solution = solve(problem, start)

    def objective(trial: Model) -> Objective:
        return replace(problem, model=trial).objective(solution.rows)

    rows, optimum = solution.rows, solution.newton.point
    if found := problem.model.with_nuisance(rows, data.totals, optimum, objective, problem.control):
        model, gamma = found
        recounted = Data.of(data.spec, data.row_counts, data.rows, model.family)
        problem = build_problem(recounted, replace(settings, model=model), penalty)
        solution = solve(replace(problem, guess=rows.basis.expand(gamma)), start)
    # The Hessian is p² numbers that nothing reads again.
    solution.newton.point = solution.newton.point._replace(hessian=None)
    return Fit(problem, solution, data, settings)


def recoded(spec: Spec, batch: Batch) -> Batch:
    """The same rows, response, weights and offset, with another spec's columns."""
    encoder = Encoder(spec, batch.table)
    groups = [encoder.cells(term.factors) for term in spec.factor_terms]
    return replace(batch, design=encoder.design(), groups=groups, basis=None)


@dataclass(frozen=True, slots=True)
class Trace:
    """The cost, of shape (steps + 1,), and the coefficients, of shape (steps + 1, columns)."""

    costs: Floats
    coefficients: Floats


class Fit:
    """An optimum with the rows that it came from.

    The coefficients are β = Tγ, for the finite `gamma` and the T of `basis`. `rows` are all the
    rows, in the model's own columns. `finite_rows` are in the coordinates of γ, and those of them
    that are separated weigh nothing.
    """

    effects: Effects | None = None
    group_effects: GroupEffects | None = None

    def __init__(
        self, problem: Problem, solution: Solution, data: Data, settings: Settings
    ) -> None:
        self._problem, self._solution, self.settings = problem, solution, settings
        self.row_counts = data.row_counts
        self._own_rows = data.rows  # in the user's order, where the problem's are sorted by group
        self.spec: Spec = problem.spec
        self.model: Model = problem.model
        self.penalty: Penalty = problem.penalty
        self.parameters: Parameters = problem.parameters
        self.finite_rows: Rows = replace(solution.rows, sample=None)  # a sample has no labels
        self.basis: Basis = solution.rows.basis
        self.gamma: Floats = solution.gamma
        self.aliased: Ints = solution.aliased
        self.collinearity: NullSpace | None = solution.collinearity
        self.limit: Limit | None = solution.limit
        self.least_loss: float = solution.newton.point.loss  # with the penalty
        self.n_finite: float = problem.totals.nobs - (self.limit.nobs if self.limit else 0)
        self.df_finite: float = self.n_finite - self._effective_parameters()
        self.statistics: FitStatistics = self._statistics(data)

    @cached_property
    def rows(self) -> Rows:
        return self._own_rows if self.spec.inputs.group else self._problem.rows

    def overdispersion(self) -> float:
        """The dispersion that the rows show, if the model's is clearly wrong, and otherwise NaN."""
        return self.model.overdispersion(self.finite_rows, self.gamma, self.statistics)

    def inverse_information(self, kind: Information = "expected") -> Floats:
        """(X′WX + the penalty's Hessian)⁻¹ in the coordinates of γ, for the W of this kind."""
        solution, expected = self._solution, kind == "expected"
        if self.model.has_one_information or expected == solution.newton.scored:
            return solution.inverse_hessian
        hessian = self._problem.objective(self.finite_rows, expected).at(self.gamma, True).hessian
        if hessian is None or (cholesky := factorize(hessian)) is None:
            raise IrlsError(f"The {kind} information is singular. Pass the other as information=.")
        return cholesky.inverse()

    def require_residuals(self) -> None:
        """Refuse to estimate a variance from a fit that passes through every row."""
        if self.df_finite <= 1e-6:
            raise FitError(
                f"With {counted(self.n_finite, 'row')} and "
                f"{counted(len(self.gamma), 'coefficient')}, nothing is left to estimate the "
                "errors from. Use fewer terms or more rows."
            )

    def trace(self) -> Trace:
        newton = self._solution.newton
        betas = self.basis.expand(np.array(newton.betas).T).T
        return Trace(self._problem.costs(newton.losses), betas)

    def loss_without(self, columns: Ints) -> tuple[float, int]:
        """The least loss of the model without these columns, and the parameters that it loses."""
        return constrained.loss_without(self._problem, self._solution, self._margin, columns)

    def profile_losses(self, column: int) -> list[Callable[[float], float]]:
        """The least loss as a function of one coefficient. A second function searches harder."""
        return constrained.profile_losses(self._problem, self._solution, self._margin, column)

    def with_only(self, terms: Sequence[Term]) -> "Fit":
        """The fit of an intercept and these terms to the same rows, with the same penalty.

        The factors keep their levels, their reference and whatever their transforms learned.
        """
        factors = {code: self.spec.factors[code] for term in terms for code in term.factors}
        categorical = frozenset(code for code, factor in factors.items() if factor.levels)
        written = [term.factors for term in terms]
        if self.effects or self.model.has_own_intercepts:
            arranged = arrange_absorbed(written, factors, self.spec.inputs)
        else:
            arranged = arrange(((), *written), categorical)
        spec = replace(self.spec, factors=factors, terms=arranged)
        return self.refit(spec, self.settings.model, partial(recoded, spec))

    def refit(self, spec: Spec, model: Model, change: Callable[[Batch], Batch]) -> "Fit":
        """Another model's fit to these rows after a `change`, with the same penalty."""
        batches = self.rows.partitions.apply(change)
        rows = Rows(batches, self.rows.n_rows, Basis.of(len(spec.column_names)))
        data = Data.of(spec, self.row_counts, rows, model.family)
        return fit_model(data, None, replace(self.settings, model=model), self.penalty)

    def has_loss_on(self, other: "Fit", beta: Floats) -> bool:
        """Whether this model, on another's rows and at other coefficients, has this fit's loss."""
        loss = self.model.likelihood(other._problem.rows).at(beta, with_hessian=False).loss
        return abs(loss - self.statistics.loss) <= self._problem.control.noise

    def column_basis(self) -> Basis:
        """Coordinates for all the columns of X that are not aliased, separated ones included."""
        if self.parameters.equations is None:
            return (self._solution.rank or self._solution.rows).basis
        plain = Parameters.of(self.spec)
        rows = self.rows.apply(partial(replace, basis=None)).along(Basis.of(len(plain)))
        return find_rank(find_glm("gaussian", None), rows, plain.places[0], plain.of_levels).basis

    def column_size(self, column: int) -> float:
        """The root mean square of a column of a limit fit."""
        assert self._solution.rank is not None
        return float(self._solution.rank.sizes[column])

    @property
    def _margin(self) -> float:
        """How much lower than the fit's a refit's loss may be, by rounding alone."""
        return 1e-4 * self.statistics.scale + self._problem.control.noise

    def _effective_parameters(self) -> float:
        """The trace of the hat matrix, p − tr(SH⁻¹), which shrinkage takes below p."""
        if not (strengths := self._problem.strengths).any():
            return len(self.gamma)
        inverse = self.basis.expand(self.basis.expand(self.inverse_information()).T)
        paired = inverse if strengths.ndim == 2 else inverse.diagonal()
        return len(self.gamma) - float(np.vdot(strengths, paired))

    def _statistics(self, data: Data) -> FitStatistics:
        model, totals, null = self.model, self._problem.totals, self._problem.null
        if model.dispersion_df(self.df_finite) < math.inf:
            self.require_residuals()
        loss, null_loss = self.least_loss, null.loss
        if self.penalty.keeps_finite:
            loss = model.likelihood(self.finite_rows).at(self.gamma, with_hessian=False).loss
        has_constant = self.spec.has_intercept or self.effects or null.coefficients is not None
        if not has_constant:  # as in R, the null model's η is then the offset alone
            zero = np.zeros(self.basis.n_columns)
            null_loss = model.likelihood(self.rows).at(zero, with_hessian=False).loss
        return FitStatistics(
            nobs=round(totals.nobs),
            weight=totals.weight,
            response=totals.response,
            loss=loss,
            null_loss=null_loss,
            saturated_loss=totals.saturated_loss,
            loss_shift=null.loss_shift,
            constant=totals.constant,
            scale=model.dispersion(self.finite_rows, self.gamma, self.df_finite),
            df_finite=self.df_finite,
            tallies=totals.tallies,
            exposures=model.exposures(data),
            is_indicator=totals.is_indicator,
            outcomes=totals.outcomes,
        )
