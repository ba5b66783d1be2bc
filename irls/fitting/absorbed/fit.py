"""A fit with fixed effects, as the layers above see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints, Mask
from irls.blocks.fixed_effects import FixedEffects
from irls.columns.column import Column
from irls.columns.identify import arbitrary, identify_together, is_text
from irls.columns.table import is_numeric
from irls.distributions.statistics import FitStatistics
from irls.errors import ConvergenceError, IrlsError
from irls.fitting.absorbed.effects import find_effects
from irls.fitting.absorbed.leverage import Working, WorkingScores, working_model
from irls.fitting.absorbed.solve import Optimum, Panel, solve_absorbed
from irls.fitting.absorbed.within import ACCURATE, EXACT, Within
from irls.fitting.constrained import Losses, Plane
from irls.fitting.fit import Fit
from irls.fitting.model import Model
from irls.fitting.ordinary import Newton
from irls.fitting.separation import past_far_rows
from irls.fitting.solve import Solution
from irls.formula.groupings import Grouping
from irls.formula.spec import Spec
from irls.matrix.absorbing import THREADED_ROWS, Absorbing
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.matrix.coded import Cells
from irls.matrix.connections import is_nested
from irls.matrix.design import BLOCK_ROWS, Design
from irls.matrix.dummies import Dummies
from irls.optimize.newton import minimize
from irls.options import Information
from irls.sandwich.cluster_roots import WorkingModels
from irls.sandwich.null_space import of_directions
from irls.sandwich.scores import Units, WithRoot
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows
from irls.threads import in_blocks, in_threads

MAX_VALUES = 400_000_000
_LARGE_SHARE = 0.3  # of the information on some slope, or of all the weight
_NO_SHARE = 1e-8


@dataclass(frozen=True)
class Absorption(Newton):
    """Newton's method on the slopes and the fixed effects together, which forms no dummy."""

    def fit(self, model: Model, data: Data, start: Floats | None) -> "AbsorbedFit":
        batch = data.rows.in_one_batch("A fit with fixed effects")
        if len(batch) * batch.design.n_columns > MAX_VALUES:
            raise IrlsError(
                f"With fixed effects, the {batch.design.n_columns:,} columns before the bar are "
                "held in full, and times the rows they are over the limit of "
                f"{MAX_VALUES:,} values. Move any factor with many levels after the bar."
            )
        learn = partial(Grouping.learn, batch.table)
        learned = in_threads(learn, data.spec.inputs.absorbed, len(batch) > THREADED_ROWS)
        groupings, factors = zip(*learned, strict=True)
        panel = Panel(data, batch, Dummies(list(factors)), model)
        return AbsorbedFit(solve_absorbed(panel, start), groupings)


class AbsorbedFit(Fit):
    """Its `finite_rows` are those of the ordinary GLM that `Optimum` describes."""

    def __init__(self, optimum: Optimum, groupings: Sequence[Grouping]) -> None:
        reduced, dropped = optimum.reduced, optimum.dropped
        self._panel, self._optimum = reduced.panel, optimum
        self._units: dict[Units, Cells] = {}
        self._effects, limit = find_effects(optimum, groupings)
        if (cholesky := factorize(optimum.gram)) is None:
            raise ConvergenceError(
                "Some terms vary only in rows that the fit predicts almost perfectly, so their "
                "errors cannot be computed. Drop those terms, or look for extreme values."
            )
        x = optimum.within.x
        batch = replace(reduced.batch, design=Design.of(x.T), offset=optimum.offset)
        found = optimum.newton, cholesky.inverse(), optimum.first.rank, limit
        solution = Solution(Rows.of(batch), optimum.within.basis, *found)
        row_counts = replace(
            reduced.data.row_counts,
            used=len(batch),
            perfect=int(dropped.perfect.sum()),
            singletons=sum(len(each.rows) for each in dropped.singletons),
            separated=int(dropped.separated.sum()),
        )
        data, block = replace(reduced.data, row_counts=row_counts), FixedEffects(self._effects)
        super().__init__(self._panel.model, reduced.problem, solution, data, block)
        self.influences = self._influences

    @cached_property
    def rows(self) -> Rows:
        """The rows that are left, each with the sum of its effects."""
        batch, optimum, kept = self._panel.batch, self._optimum, self._optimum.reduced.kept
        if not isinstance(kept, slice):
            batch = replace(batch.take(kept), source=batch.table.keeping(kept), where=None)
        effects = optimum.eta - batch.eta(self.basis.expand(self.gamma))
        return Rows.of(replace(batch, effects=effects))

    @cached_property
    def complete_rows(self) -> Rows:
        """All the complete rows, with D beside X. An infinite effect is in the offset."""
        batch, dummies = self._panel.batch, self._panel.dummies
        offset = batch.row_offsets + dummies.dot(self._optimum.dropped.limits)
        return Rows.of(replace(batch, design=dummies.beside(batch.design), offset=offset))

    def _effective_parameters(self) -> float:
        return len(self.gamma) + self._effects.n_parameters

    def inverse_information(self, kind: Information = "expected") -> Floats:
        """The slopes' inverse information, of the estimator's kind whatever `kind` is."""
        return self.solution.inverse_hessian

    def _statistics(self) -> FitStatistics:
        explained = float(self.gamma @ self._optimum.gram @ self.gamma)
        statistics, family = super()._statistics(), self.family
        is_observed = self.model.estimator.information == "observed"
        if is_observed and family.observed_under_effects and family.estimates_dispersion:
            statistics = replace(statistics, scale=self._dispersion())
        return replace(statistics, explained_within=explained)

    def _dispersion(self) -> float:
        """Σ score²/Σ W(1 − h): the ratio of the variance of the slopes' score to its derivative.

        Pearson's estimate is too small where a level has few rows, as its effect then follows a
        large response. The leverages h are the largest factor's, and an even share of the rest.
        """
        (_, scores, _, dummies), weights = self.working_rows(), self._optimum.weights
        batch, largest = self._optimum.reduced.batch, dummies.factors[dummies.by_size[0]]
        sizes = largest.sums(weights)
        left = (weights * (1 - batch.per_copy(weights) / sizes.take(largest.codes))).sum()
        share = self.df_finite / (self.n_finite - np.count_nonzero(sizes))
        return float(batch.per_copy(scores**2).sum() / (left * share))

    def absorbs(self, names: list[str]) -> Mask:
        table = self.rows.in_one_batch("Fixed effects").table
        left = self._less_effects(np.array([_numbers(table.columns[name]) for name in names]))
        return np.asarray(np.linalg.norm(left.x, axis=0) <= left.noise)

    def spans(self, eta: Floats) -> bool:
        left = self._less_effects(np.vstack([eta, self._optimum.within.x.T]))
        eta, x = left.x[:, 0], left.x[:, 1:] / np.linalg.norm(left.x[:, 1:], axis=0)
        residual = eta - x @ np.linalg.lstsq(x, eta)[0]
        return bool(np.linalg.norm(residual) <= 100 * left.noise[0])

    def _less_effects(self, columns: Floats) -> Within:
        dummies = self._optimum.reduced.dummies
        within = Within.of(Design.of(columns), slice(None), dummies, Basis.of(len(columns)))
        return within.less_effects(Absorbing.of(dummies, np.ones(dummies.n_rows), within.x), EXACT)

    # Refits

    def _descents(self, plane: Plane) -> Losses:
        reduced, x = self._optimum.reduced, self._optimum.within.x
        loss = replace(reduced.loss(), x=x @ plane.free)
        tolerance = max(loss.control.tolerance, 1e-4 * loss.control.noise)
        control = replace(loss.control, tolerance=tolerance, max_iter=30)

        def least_loss(value: float) -> float | None:
            offset = reduced.batch.row_offsets + x @ plane.origin(value)
            held = replace(loss, batch=replace(reduced.batch, offset=offset))
            newton = minimize(held, np.append(plane.start, self._optimum.effects), control)
            newton = past_far_rows(reduced.problem, held, newton)
            is_valid = newton.converged and self.family.allows_range(newton.point.eta_range)
            return newton.point.loss if is_valid else None

        return [least_loss]

    def _solve_holding(self, held: Floats, free: Ints, start: Floats | None) -> float:
        batch, model = self._panel.batch, self.model.with_family(self.family.with_nuisance_fixed())
        panel = replace(self._panel, model=model, batch=replace(batch, offset=batch.eta(held)))
        return solve_absorbed(panel, None, free).half_deviance + self.statistics.saturated_loss

    def refit(self, spec: Spec, model: Model, change: Callable[[Batch], Batch]) -> Fit:
        rows = Rows.of(change(self._panel.batch))
        return model.fit(replace(self._panel.data, spec=spec, rows=rows))

    # What a sandwich needs to know

    def working_rows(self) -> tuple[Floats, Floats, Floats, Dummies]:
        """The slopes' columns less the effects, the rows' scores, their weights W, and D."""
        optimum, batch = self._optimum, self._optimum.reduced.batch

        def scores(rows: slice) -> Floats:
            eta = optimum.offset[rows] + np.dot(optimum.within.x[rows], self.gamma)
            return self.family.derivatives(eta, batch.y[rows]).score

        found = batch.weighted(in_blocks(scores, len(batch), BLOCK_ROWS))
        return optimum.within.x, found, np.maximum(optimum.weights, 0), optimum.reduced.dummies

    def units(self, columns: Units) -> Cells:
        """The combinations of these columns in the rows left. With none, each row is a unit."""
        if columns not in self._units:
            keys, reduced = tuple(column.key for column in columns), self._optimum.reduced
            if keys in self.spec.inputs.absorbed:
                cells = reduced.dummies.factors[self.spec.inputs.absorbed.index(keys)]
            elif keys:
                values = [reduced.batch.table.columns[key] for key in keys]
                for column, own in zip(columns, values, strict=True):
                    is_text(f"cluster ({column.label})", own)  # it refuses 7 beside "7"
                codes, ids = identify_together(values)
                cells = Cells((), codes, len(ids))
            else:
                cells = Cells((), np.arange(len(reduced.batch)), len(reduced.batch))
            self._units[columns] = cells
        return self._units[columns]

    def nested_factors(self, units: Units) -> list[int]:
        factors, cells = self._optimum.reduced.dummies.factors, self.units(units)
        return [f for f, own in enumerate(factors) if own is cells or is_nested(own, cells.codes)]

    def working_models(
        self, rows: Rows, scores: WithRoot, ways: Sequence[Units], power: int
    ) -> WorkingModels:
        # Other rows than the fit's own hold the influences of averages.
        influences = None
        if rows is not self.finite_rows:
            influences = rows.in_one_batch("Fixed effects").design.by_row()
        working = Working(*self.working_rows(), self._effects, self.inverse_information())
        models = [
            working_model(working, self.units(way), self.nested_factors(way), power, influences)
            for way in ways
        ]
        return WorkingModels(WorkingScores(), len(rows.basis), models)

    def uninformed(self, units: Units, sandwich: Floats, bread: Floats) -> tuple[int, Floats]:
        return of_directions(self._directions_within(units), bread)

    def _directions_within(self, columns: Units) -> Floats:
        """The directions of γ that, with some change in the effects, move one unit's rows only.

        That unit then holds much of the information on the direction, or much of all the weight.
        """
        optimum, inverse = self._optimum, self.solution.inverse_hessian
        weights, units = optimum.weights, self.units(columns).codes
        found: list[Floats] = [np.empty((len(inverse), 0))]
        leverages = np.bincount(units, optimum.within.leverages(weights, inverse))
        is_heavy = np.bincount(units, weights) > _LARGE_SHARE * weights.sum()
        suspects = np.flatnonzero((leverages > _LARGE_SHARE) | is_heavy)
        if len(suspects) and len(inverse) and self._lost_without(np.isin(units, suspects)).size:
            found += [self._lost_without(units == unit) for unit in suspects]
        return np.hstack(found)

    def _lost_without(self, rows: Mask) -> Floats:
        """The directions on which the other rows have no information."""
        optimum, weights = self._optimum, self._optimum.weights * ~rows
        matrix = Absorbing.of(optimum.reduced.dummies, weights, optimum.within.x)
        within = replace(optimum.within, x=optimum.within.x.copy())
        gram = within.less_effects(matrix, ACCURATE).gram(weights)
        # LAPACK's solver for a subset of the eigenvalues can fail if `gram` is all rounding error.
        shares, directions = scipy.linalg.eigh(gram, optimum.gram)
        return np.asarray(directions[:, shares <= _NO_SHARE])

    def _influences(self, gradients: Floats) -> tuple[Floats, Floats, Rows, Floats]:
        """What the errors of functions of the slopes and effects need, from their `gradients`.

        That is their covariance at dispersion 1; their gradients in γ once the effects follow the
        slopes; rows whose design, times their scores, is their influence on each; and D′w.
        """
        optimum, dropped, batch = self._optimum, self._optimum.dropped, self._panel.batch
        finite = np.flatnonzero(~(dropped.perfect | dropped.separated))  # singletons too
        dummies, is_left = self._panel.dummies.take(finite), dropped.is_left[finite]
        eta = self.family.link.linkfun(batch.y[finite])
        eta[is_left] = optimum.eta
        weights = self.family.derivatives(eta, batch.y[finite], True).curvature
        weights = np.nan_to_num(weights * batch.row_weights[finite])
        weights[is_left] = optimum.weights
        within = Within.of(batch.design, finite, dummies, self.basis)
        matrix = Absorbing.of(dummies, weights, within.x)
        within = within.less_effects(matrix, EXACT)
        slopes, effects = np.split(gradients, [self.basis.n_columns])
        slopes = self.basis.contract(slopes) - within.means.T @ effects
        by_slopes = self.solution.inverse_hessian @ slopes
        floor = 1e-24 * max(map(matrix.of_effects.size, effects.T))
        solve = partial(matrix.of_effects.solve, share=EXACT, floor=floor)
        by_effects = np.column_stack(list(in_threads(solve, list(effects.T))))
        columns = optimum.within.x @ by_slopes + optimum.reduced.dummies.dot(by_effects)
        design = Design.of(columns.T)
        rows = Rows.of(replace(optimum.reduced.batch, design=design, offset=optimum.eta))
        return slopes.T @ by_slopes + effects.T @ by_effects, slopes, rows, matrix.sizes


def _numbers(column: Column) -> Floats:
    if not is_numeric(column):
        return arbitrary(column)
    return np.asarray(np.nan_to_num(np.asarray(column, float), posinf=0, neginf=0))
