"""A fit with its rows, and all that the layers above may ask of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.blocks.block import Block
from irls.coefficients.limit import Limit
from irls.coefficients.null_space import NullSpace, constraints_removing
from irls.distributions import find_glm
from irls.distributions.likelihood import Likelihood
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import FitError, IrlsError, counted
from irls.families.family import Family
from irls.fitting.constrained import Losses, Plane, descents, solve_holding
from irls.fitting.dispersion import dispersion, overdispersion
from irls.fitting.model import Model
from irls.fitting.problem import Problem
from irls.fitting.rank import find_rank
from irls.fitting.solve import Solution
from irls.formula.encode import Encoder
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec, arrange_absorbed
from irls.formula.terms import Term, arrange
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.explicit import inverse_root, square_root
from irls.options import Information
from irls.penalties.penalty import Penalty
from irls.sandwich.cluster_roots import WorkingModels, total_information
from irls.sandwich.clusters import Clusters
from irls.sandwich.degrees import DegreesOfFreedom
from irls.sandwich.null_space import of_units
from irls.sandwich.scores import Units, WithRoot
from irls.sources.batch import Batch
from irls.sources.grouped import count_varying
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums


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

    influences: Callable[[Floats], tuple[Floats, Floats, Rows, Floats]] | None = None
    """If the block has effects outside γ, what gives the errors of functions of them."""

    def __init__(
        self,
        model: Model,
        problem: Problem,
        solution: Solution,
        data: Data,
        block: Block | None = None,
    ) -> None:
        """`model` is as it was given. `block` has the estimates of its block, if that has any."""
        self.model, self.problem, self.solution, self.data = model, problem, solution, data
        self.spec: Spec = problem.spec
        self.family: Family = problem.family
        self.block: Block = block or model.block
        self.penalty: Penalty = problem.penalty
        self.likelihood: Likelihood = problem.likelihood
        self.parameters: Parameters = problem.parameters
        self.row_counts: RowCounts = data.row_counts
        self.finite_rows: Rows = replace(solution.rows, sample=None)  # a sample has no labels
        self.basis: Basis = solution.basis
        self.gamma: Floats = solution.gamma
        self.aliased: Ints = solution.aliased
        self.collinearity: NullSpace | None = solution.collinearity
        self.limit: Limit | None = solution.limit
        self.least_loss: float = solution.newton.point.loss  # with the penalty
        self.n_finite: float = problem.totals.nobs - (self.limit.nobs if self.limit else 0)
        self.df_finite: float = self.n_finite - self._effective_parameters()
        self.statistics: FitStatistics = self._statistics()

    @cached_property
    def rows(self) -> Rows:
        """They are in the user's order, where the likelihood's may be sorted by group."""
        return self.problem.rows if self.likelihood.units_are_rows else self.data.rows

    @property
    def complete_rows(self) -> Rows:
        """The rows to average over, with any columns of the block beside X."""
        return self.rows

    def overdispersion(self) -> float:
        """The dispersion that the rows show, if the model's is clearly wrong, and otherwise NaN."""
        return overdispersion(self.family, self.finite_rows, self.gamma, self.statistics)

    def inverse_information(self, kind: Information = "expected") -> Floats:
        """(X′WX + the penalty's Hessian)⁻¹ in the coordinates of γ, for the W of this kind."""
        solution, expected = self.solution, kind == "expected"
        if self.family.has_one_information or expected == solution.newton.scored:
            return solution.inverse_hessian
        hessian = self.problem.objective(self.finite_rows, expected).at(self.gamma, True).hessian
        if hessian is None or (cholesky := factorize(hessian)) is None:
            raise IrlsError(f"The {kind} information is singular. Pass the other as information=.")
        return cholesky.inverse()

    def working_inverse(self, expected: bool = False) -> Floats:
        """(X′WX + S)⁻¹ at fixed variances, exact enough for a large S to be taken off again."""
        return self.inverse_information() if expected else self.solution.inverse_hessian

    def require_residuals(self) -> None:
        """Refuse to estimate a variance from a fit that passes through every row."""
        if self.df_finite <= 1e-6:
            raise FitError(
                f"With {counted(self.n_finite, 'row')} and "
                f"{counted(len(self.gamma), 'coefficient')}, nothing is left to estimate the "
                "errors from. Use fewer terms or more rows."
            )

    def trace(self) -> Trace:
        newton = self.solution.newton
        betas = self.basis.expand(np.array(newton.betas).T).T
        return Trace(self.problem.costs(newton.losses), betas)

    # Refits

    def loss_without(self, columns: Ints) -> tuple[float, int]:
        """The least loss of the model without these columns, and the parameters that it loses."""
        constraints = constraints_removing(columns, self.basis.n_columns, self.collinearity)
        if not constraints.shape[1]:
            return self.least_loss, 0
        return self.losses_holding(columns, constraints)[-1](0.0), constraints.shape[1]

    def profile_losses(self, column: int) -> list[Callable[[float], float]]:
        """The least loss as a function of one coefficient. A second function searches harder."""
        unit = 1.0 * (np.arange(self.basis.n_columns) == column)[:, None]
        return self.losses_holding(np.append(self.aliased, column), unit)

    def losses_holding(self, columns: Ints, constraints: Floats) -> list[Callable[[float], float]]:
        """The least loss as a function of `constraints`′β, which fixes the `columns`."""
        plane = None
        if self.limit is None or not constraints[self.limit.columns].any():
            with suppress(np.linalg.LinAlgError):
                plane = Plane(self.solution, constraints)
        free = np.delete(np.arange(self.basis.n_columns), columns)

        def loss(descent: Callable[[float], float | None] | None, value: float) -> float:
            least = None if descent is None else descent(value)
            if least is not None:
                return least
            held, start = value * constraints[:, 0], None
            if plane is not None and value:
                start = self.basis.expand(plane.origin(value)) * (held == 0)
            return self._solve_holding(held, free, start)

        return [partial(loss, each) for each in (self._descents(plane) if plane else [None])]

    def _descents(self, plane: Plane) -> Losses:
        """The least loss in a plane of finite coefficients, by a few steps from the fit."""
        return descents(self.problem, self.solution, self._margin, plane)

    def _solve_holding(self, held: Floats, free: Ints, start: Floats | None) -> float:
        """The loss of a new fit of the `free` coefficients, with the others' values in `held`."""
        return solve_holding(self.problem, self.solution, self._margin, held, free, start)

    def with_only(self, terms: Sequence[Term]) -> "Fit":
        """The fit of an intercept and these terms to the same rows, with the same penalty.

        The factors keep their levels, their reference and whatever their transforms learned.
        """
        if self.spec.parts:
            raise IrlsError("crude=True is not for two parts. Fit each term alone, and pass those.")
        used = [*terms, *(term for random in self.spec.random for term in random.terms)]
        factors = {code: self.spec.factors[code] for term in used for code in term.factors}
        categorical = frozenset(code for code, factor in factors.items() if factor.levels)
        written = [term.factors for term in terms]
        if self.block.absorbs_intercept:
            arranged = arrange_absorbed(written, factors, self.spec.inputs)
        else:
            arranged = arrange(((), *written), categorical)
        spec = replace(self.spec, factors=factors, terms=arranged)
        model = replace(self.model, distribution=self.model.distribution.for_spec(spec))
        return self.refit(spec, model, partial(recoded, spec))

    def refit(self, spec: Spec, model: Model, change: Callable[[Batch], Batch]) -> "Fit":
        """Another model's fit to these rows after a `change`."""
        own = self.data.rows
        rows = Rows(own.partitions.apply(change), own.n_rows, Basis.of(len(spec.column_names)))
        return model.fit(Data.of(spec, self.data.row_counts, rows, model.family))

    # Comparing fits

    def has_loss_on(self, other: "Fit", beta: Floats) -> bool:
        """Whether this model, on another's rows and at other coefficients, has this fit's loss."""
        loss = self.likelihood.on(other.problem.rows).at(beta, with_hessian=False).loss
        return abs(loss - self.statistics.loss) <= self.problem.control.noise

    def spans(self, eta: Floats) -> bool:
        """Whether some coefficients and effects give this value in each row, which is in memory."""
        floor = 1e-12 * np.linalg.norm(eta)
        eta = eta - eta.mean() * self.spec.has_intercept
        design = self.rows.in_one_batch("lr_test").design.along(self.column_basis())
        if (cholesky := factorize(design.gram(np.ones(len(eta))).to_array())) is None:
            return True
        residual = eta - design.dot(cholesky.solve(design.tdot(eta)))
        return bool(np.linalg.norm(residual) <= 1e-6 * np.linalg.norm(eta) + floor)

    def column_basis(self) -> Basis:
        """Coordinates for all the columns of X that are not aliased, separated ones included."""
        if self.parameters.equations is None:
            return (self.solution.rank or self.solution.rows).basis
        plain = Parameters.of(self.spec)
        rows = self.rows.apply(partial(replace, basis=None)).along(Basis.of(len(plain)))
        least_squares = find_glm("gaussian", None).likelihood
        return find_rank(least_squares, rows, plain.positions[0], plain.of_levels).basis

    def absorbs(self, names: list[str]) -> Mask:
        """Which of these variables the intercepts of a block that has any account for."""
        varying = self.rows.sum_partitions(partial(count_varying, self.spec.inputs.group, names))
        return np.asarray(varying == 0)

    # What a sandwich needs

    def degrees(self, covariance: Floats) -> DegreesOfFreedom | None:
        """Each estimate's own degrees of freedom under this model-based covariance, if any."""
        return None

    def nested_factors(self, units: Units) -> list[int]:
        """The absorbed factors whose levels each lie within one of these units."""
        return []

    def uninformed(
        self, units: Units, sandwich: Floats, bread: Floats
    ) -> tuple[int, Floats] | None:
        """The directions that move one unit's rows only: their number, and mixtures of them."""
        # With no such direction, the sandwich is near the bread times the mean deviance. If it is
        # above a millionth of that in every direction, the search can be skipped.
        if factorize(sandwich - 1e-6 * self._half_deviance / self.statistics.nobs * bread):
            return None
        about = self.finite_rows, self.likelihood, self.gamma, self.inverse_information()
        return of_units(*about, [c.key for c in units])

    def working_models(
        self, rows: Rows, scores: WithRoot, ways: Sequence[Units], power: int
    ) -> WorkingModels:
        """What HC2 and HC3 correct these `scores` by, in each of the `ways` of clustering."""
        if rows is self.finite_rows and self.likelihood.units_are_rows:
            whitening = square_root(self.inverse_information()).T
        else:  # the roots add up to the information only roughly, or are another model's
            total = rows.sum_partitions(partial(total_information, scores))
            whitening = inverse_root(total, total.diagonal())
        return WorkingModels(scores, len(whitening), [(Clusters.of(rows, ways), whitening)])

    def column_size(self, column: int) -> float:
        """The root mean square of a column of a limit fit."""
        assert self.solution.rank is not None
        return float(self.solution.rank.sizes[column])

    @property
    def _half_deviance(self) -> float:
        return self.statistics.loss - self.statistics.saturated_loss

    @property
    def _margin(self) -> float:
        """How much lower than the fit's a refit's loss may be, by rounding alone."""
        return 1e-4 * self.statistics.scale + self.problem.control.noise

    def _quadratic_penalty(self) -> float:
        """½β′Sβ, for a diagonal S."""
        strengths = self.problem.strengths
        return float(strengths @ self.basis.expand(self.gamma) ** 2) / 2 if strengths.any() else 0.0

    def _effective_parameters(self) -> float:
        """The trace of the hat matrix, p − tr(SH⁻¹), which shrinkage takes below p."""
        if not (strengths := self.problem.strengths).any():
            return len(self.gamma)
        inverse = self.basis.expand_covariance(self.inverse_information())
        paired = inverse if strengths.ndim == 2 else inverse.diagonal()
        return len(self.gamma) - float(np.vdot(strengths, paired))

    def _statistics(self) -> FitStatistics:
        family, totals, null = self.family, self.problem.totals, self.problem.null
        if family.estimates_dispersion:
            self.require_residuals()
        loss, null_loss = self.least_loss, null.loss
        if self.penalty.keeps_finite:
            loss = self.likelihood.on(self.finite_rows).at(self.gamma, with_hessian=False).loss
        else:
            loss -= self._quadratic_penalty()
        has_constant = self.spec.has_intercept or self.block.absorbs_intercept
        if not has_constant and null.coefficients is None:
            zero = np.zeros(self.basis.n_columns)  # as in R, the null model's η is the offset alone
            null_loss = self.likelihood.on(self.rows).at(zero, with_hessian=False).loss
        return FitStatistics(
            nobs=round(totals.nobs),
            weight=totals.weight,
            response=totals.response,
            loss=loss,
            null_loss=null_loss,
            saturated_loss=totals.saturated_loss,
            loss_shift=null.loss_shift,
            constant=totals.constant,
            scale=dispersion(family, self.finite_rows, self.gamma, self.df_finite),
            df_finite=self.df_finite,
            tallies=totals.tallies,
            exposures=self._exposures(),
            is_indicator=totals.is_indicator,
            outcomes=totals.outcomes,
        )

    def _exposures(self) -> list[Floats] | None:
        """In a model of rates, the weighted sum of exp(offset) in each cell of each factor."""
        is_rate = self.spec.has_offset and self.family.ratio_name == "rate ratio"
        if not (is_rate and self.spec.factor_terms):
            return None
        return list(self.data.rows.sum(_exposure_by_cell))


def _exposure_by_cell(batch: Batch) -> Sums:
    exposure = batch.weighted(np.exp(batch.first_offsets))
    return Sums(cells.sums(exposure) for cells in batch.groups)
