"""An elastic net from start to finish: its folds, its path, and the `Fit` at the chosen penalty."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from irls.arrays import Floats, Ints
from irls.columns.identify import identify
from irls.errors import IrlsError, listing
from irls.families.family import Family
from irls.fitting.fit import Fit, recoded
from irls.fitting.model import Estimator, Model
from irls.fitting.ordinary import Newton
from irls.fitting.path.tracing import Net, trace_path
from irls.fitting.problem import build_problem
from irls.fitting.refits import Refit, Refitted, reweighted
from irls.fitting.solve import Solution
from irls.formula.inputs import OptionColumn
from irls.formula.terms import Term
from irls.formula.unpenalized import spared_terms
from irls.optimize.control import NewtonResult
from irls.penalties.elastic_net import ElasticNet
from irls.penalties.penalty import Penalty
from irls.sources import folds
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows

_MOST_HELD = 10**8  # folds × rows


@dataclass(frozen=True)
class Splitting:
    """How rows are split: by their `labels`, or into `count` random folds of whole `groups`."""

    count: int
    labels: Ints | None
    groups: Ints | None
    seed: int

    def within(self, rows: Ints, groups: Ints | None) -> "Splitting":
        """The splitting of some of the rows, with any `groups` in place of its own."""
        if self.labels is not None and len(np.unique(self.labels[rows])) > 1:
            return replace(self, labels=self.labels[rows])
        groups = self.groups if groups is None else groups
        groups = None if groups is None else groups[rows]
        units = len(rows) if groups is None else len(np.unique(groups))
        return Splitting(max(min(self.count or 10, units), 2), None, groups, self.seed)

    def held(self, family: Family, rows: Batch) -> Floats:
        count = self.count if self.labels is None else len(np.unique(self.labels))
        if count * len(rows) > _MOST_HELD:
            raise IrlsError(
                f"{count:,} folds of {len(rows):,} rows are over the limit of {_MOST_HELD:,} "
                "folds × rows. Use fewer folds."
            )
        if self.labels is not None:
            return folds.by_labels(self.labels)
        is_categorical = family.is_certain(rows.y)
        strata, random = folds.strata_of(rows.y, is_categorical), np.random.default_rng(self.seed)
        return folds.deal(count, strata, self.groups, rows.freq_weights, len(rows), random)


def _codes(rows: Batch, column: OptionColumn | None) -> Ints | None:
    return None if column is None else identify(rows.table.columns[column.key])[0]


def _require_finite(data: Data, spared: list[Term], model: Model) -> None:
    """Refuse unpenalised terms that have no single finite estimate even on their own."""
    spec = data.spec.part(spared)[0]
    rows = Rows.of(recoded(spec, data.rows.in_one_batch("An elastic net")))
    fit = model.fit(Data.of(spec, data.row_counts, rows, model.family))
    lost = [*fit.aliased, *(fit.limit.columns if fit.limit else ())]
    if lost:
        raise IrlsError(
            f"Without a penalty, {listing(fit.parameters.names[j] for j in lost)} cannot be "
            f"estimated, being {'separated' if fit.limit else 'aliased'}. Take such terms out of "
            "unpenalized=, or out of the formula."
        )


def _solve(net: Net, splitting: Splitting) -> tuple[ElasticNet, Floats]:
    if not net.penalty.rule:
        return trace_path(net, np.empty((0, len(net.rows))))
    return trace_path(net, splitting.held(net.likelihood.family, net.rows))


@dataclass(frozen=True, kw_only=True)
class RegularizationPath(Estimator):
    """The path of an elastic net, with `n_folds` folds unless the rows have labels for theirs."""

    unpenalized: list[str]
    n_folds: int
    seed: int

    def fit(self, model: Model, data: Data, start: Floats | None) -> "NetFit":
        spec, rows = data.spec, data.rows.in_one_batch("An elastic net")
        is_penalised = np.ones(len(spec.column_names), bool)
        spared = spared_terms(spec, self.unpenalized)
        for term in spared:
            is_penalised[spec.term_columns[term]] = False
        if len(spared) > spec.has_intercept:
            ordinary = Newton(self.max_iter, self.tol)
            _require_finite(data, spared, replace(model, estimator=ordinary, penalty=Penalty()))
        null, intercepts = self.likelihood(model).null_model(data), None
        if spec.has_intercept:
            outcomes = data.totals.outcomes
            intercepts = np.log(outcomes) if len(outcomes) else np.array([null.intercept])
        labels, groups = (
            _codes(rows, column) for column in (spec.inputs.folds, spec.inputs.fold_groups)
        )
        penalty = cast(ElasticNet, model.penalty)
        net = Net(self.likelihood(model), rows, penalty, is_penalised, intercepts)
        return NetFit(model, data, net, Splitting(self.n_folds, labels, groups, self.seed))

    def reweighting(self, fit: Fit) -> Refit:
        return cast(NetFit, fit).refit_path


class NetFit(Fit):
    """The fit at the chosen penalty. It has no Hessian, so it gives no errors or tests."""

    def __init__(self, model: Model, data: Data, net: Net, splitting: Splitting) -> None:
        self.net, self.splitting, inputs = net, splitting, data.spec.inputs
        split_by = inputs.fold_groups or inputs.folds
        self.split_column = split_by.key if split_by else None
        # New rows need no folds.
        data = replace(
            data, spec=data.spec.with_inputs(replace(inputs, folds=None, fold_groups=None))
        )
        penalty, beta = _solve(net, splitting)
        problem = build_problem(data, replace(model, penalty=penalty))
        point = problem.likelihood.on(problem.rows).at(beta, with_hessian=False)
        newton, rows = NewtonResult(point, [beta], [point.loss]), problem.rows
        solution = Solution(rows, rows.basis, newton, np.empty((0, 0)), None, None)
        super().__init__(model, problem, solution, data)

    def _effective_parameters(self) -> float:
        return min(float(np.count_nonzero(self.gamma)), self.n_finite - 1)

    def refit_path(self, shares: Floats, groups: Ints | None) -> Refitted:
        """The whole procedure again on other shares of the rows, the choice of penalty included."""
        every, kept = self.net.rows, np.flatnonzero(shares)
        if groups is None and shares.max() > 1:
            groups = np.arange(len(shares))
        rows = reweighted(every.take(kept), shares[kept])
        beta = _solve(replace(self.net, rows=rows), self.splitting.within(kept, groups))[1]
        eta = self.parameters.on(every.design).dot(beta) + every.row_offsets
        is_valid = self.family.allows_eta(eta)
        eta = np.where(is_valid, eta, eta.clip(eta[..., kept].min(), eta[..., kept].max()))
        return Refitted(eta, self.family, {"invalid": int((~is_valid).sum())})
