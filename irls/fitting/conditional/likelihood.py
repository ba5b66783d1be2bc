"""The conditional logit (Breslow and Day, 1980; Chamberlain, 1980), for matched sets and panels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy

from irls.arrays import Array, Floats, Ints, Mask
from irls.distributions.likelihood import Likelihood, NullModel
from irls.distributions.parameters import Parameters
from irls.errors import IrlsError
from irls.fitting.conditional.conditioning import Conditioned, conditioned
from irls.fitting.nodes import group_weights
from irls.matrix.cholesky import factorize
from irls.matrix.design import Design, typical_size
from irls.matrix.explicit import Explicit, centre
from irls.matrix.gram import Gram
from irls.matrix.runs import Runs
from irls.sources.batch import Batch
from irls.sources.grouped import in_runs, with_sample
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums

MAX_PAIRS = 30_000_000
_MOST_SIZE_RATIO = 100  # a column's size over its differences within groups
_PERFECT_RESIDUAL, _LEAST_RESIDUAL = 1e-6, 1e-12


@dataclass(frozen=True)
class _Pairs:
    """For some pairs of rows, the `event`'s x less the `other`'s."""

    design: Design
    event: Ints
    other: Ints

    def dot(self, beta: Floats) -> Floats:
        if len(self.event) < self.design.n_rows / 2:
            return self.design.take(self.event).dot(beta) - self.design.take(self.other).dot(beta)
        eta = self.design.dot(beta)
        return np.asarray(eta[self.event] - eta[self.other])

    def take(self, rows: Ints) -> "_Pairs":
        return _Pairs(self.design, self.event[rows], self.other[rows])


@dataclass(frozen=True)
class ConditionalLikelihood(Likelihood):
    """Each event is compared with each other row of its group.

    An array of those comparisons has the shape (the most events of a group, rows). The entry (j, i)
    is for the row i, if it is no event, and the jth event of its group.
    """

    units_are_rows = False

    def arranged(self, rows: Rows, parameters: Parameters) -> Rows:
        rows = in_runs(parameters.spec.inputs, rows, repeats_rows=True)
        return with_sample(rows.apply(_near_zero))

    def sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        # A replaced column is far from zero anew.
        if batch.design.n_stored > batch.design.n_columns:
            batch = _near_zero(batch)
        found, runs, certain = _conditioned(batch, beta), _runs(batch), _certain(batch)
        weights = group_weights(runs, batch.weights)
        residuals = np.abs(found.score if certain is None else found.score[~certain])
        # A smaller score is lost in the gradient's rounding, so convergence says nothing of it.
        least = residuals.min(initial=1)
        ends = [float(np.log(least)) if least > _LEAST_RESIDUAL else -np.inf, 0.0]
        sums = float(found.loss @ weights), batch.design.tdot(batch.weighted(found.score)), ends
        if not with_hessian:
            return Sums(sums)
        return Sums((*sums, Gram.of(found.hessian(runs, _within(batch, found.curvature), weights))))

    def hessian_cost(self, design: Design) -> float:
        return 2 * design.gram_cost

    def null_model(self, data: Data) -> NullModel:
        zero = np.zeros(len(data.rows.basis))
        if data.spec.has_offset:
            loss = self.on(data.rows).at(zero, with_hessian=False).loss
        else:
            loss = data.rows.sum_partitions(_null_loss)
        return NullModel(self.family, data.totals, 0.0, loss, 0.0, zero)

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        return batch.weighted(_conditioned(batch, gamma).score)

    def informations(
        self, batch: Batch, gamma: Floats, factors: Iterable[Floats]
    ) -> Iterable[Gram]:
        found, runs = _conditioned(batch, gamma), _runs(batch)
        x = _within(batch, found.curvature)
        weights = (group_weights(runs, batch.weighted(factor)) for factor in factors)
        return [Gram.of(found.hessian(runs, x, each)) for each in weights]

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """The covariance of a group's outcomes is diag(w) − ww′/Σw.

        That is exact with one event or one other row, and otherwise Hájek's (1964) approximation.
        """
        runs, p = _runs(batch), np.clip(batch.y - _conditioned(batch, gamma).score, 0, 1)
        events, sizes = runs.spread(runs.sums(batch.y)), runs.spread(runs.sizes)
        several = np.where(events == sizes - 1, 1 - p, p * (1 - p) * sizes / (sizes - 1))
        weights = batch.weighted(np.where(events == 1, p, several))
        return centre(batch.design.explicit(np.sqrt(weights)), weights, runs)

    def sides(self, batch: Batch) -> Floats:
        return 1.0 * (_events(batch) >= 0)

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> _Pairs:
        events = _events(batch)
        place, other = np.nonzero(np.ones(events.shape, bool) if chosen is None else chosen)
        event = events[place, other]
        return _Pairs(batch.design, np.where(event < 0, other, event), other)

    def comparison_gram(self, batch: Batch) -> Gram:
        """Differences between rows, so that a column that is constant in groups is exactly zero."""
        x, roots = _within(batch, batch.weights), np.sqrt(batch.row_weights)[:, None]
        if batch.excluded is None:
            x *= roots
            return Gram.of(x.T @ x)
        gram = np.zeros((x.shape[1],) * 2)
        for events, excluded in zip(_events(batch), batch.excluded, strict=False):
            others = np.flatnonzero((events >= 0) & ~excluded)
            own = events[others]
            gaps = (x[own] - x[others]) * np.minimum(roots[own], roots[others])
            gram += gaps.T @ gaps
        return Gram.of(gram)

    def gains(self, batch: Batch, beta: Floats) -> Floats:
        residuals = np.abs(_conditioned(batch, beta).score)
        return np.asarray(np.minimum(residuals, residuals[_events(batch)]))

    def rules_out_separation(self, rows: Rows, gamma: Floats) -> bool:
        """Whether the rows not predicted perfectly have full rank, which lists no pairs."""
        gram = rows.sum(partial(_gram_of_uncertain, gamma))
        return factorize(gram - 1e-7 * np.diag(gram.diagonal())) is not None

    def one_sided_cells(self, tally: Floats) -> Mask:
        return np.zeros(tally.shape[1], bool)


def _runs(batch: Batch) -> Runs:
    assert batch.runs is not None
    return batch.runs


def _near_zero(batch: Batch) -> Batch:
    """The rows, with any column that is large beside its differences shifted within each group.

    It is measured from the point of the group's range that is nearest zero, so no value grows.
    """
    runs, dense = _runs(batch), batch.design.dense

    def moved(piece: Array) -> Array:
        first, last = (piece[:, rows[:100]] for rows in (runs.starts, runs.edges[1:] - 1))
        sizes = np.maximum(piece.max(axis=1), -1.0 * piece.min(axis=1))
        if (sizes <= _MOST_SIZE_RATIO * typical_size(1.0 * last - first)).all():
            return piece
        origins = np.clip(0, runs.reduce(np.minimum, piece), runs.reduce(np.maximum, piece))
        return np.subtract(piece, runs.spread(origins), dtype=float)

    dense = replace(dense, pieces=[*map(moved, dense.pieces)])
    return replace(batch, design=replace(batch.design, dense=dense))


def _null_loss(batch: Batch) -> float:
    """At β = 0, every choice of a group's events is as likely as any other."""
    runs = _runs(batch)
    log_factorials = scipy.special.gammaln(np.arange(runs.sizes.max() + 1) + 1)
    events = runs.sums(batch.y).astype(np.intp)
    ways = log_factorials[runs.sizes] - log_factorials[events] - log_factorials[runs.sizes - events]
    return float(ways @ group_weights(runs, batch.weights))


def _events(batch: Batch) -> Ints:
    """The event of each comparison, or −1 where there is none."""
    runs, events = _runs(batch), np.flatnonzero(batch.y)
    counts = runs.sums(batch.y).astype(np.intp)
    size = int(counts.max()) * len(batch)
    if size > MAX_PAIRS:
        raise IrlsError(
            f"The data may be separated, but settling that would compare {size:,} pairs of rows, "
            f"over the limit of {MAX_PAIRS:,}. Use ridge=, or fixed effects for groups so large."
        )
    places = np.arange(counts.max())[:, None]
    found = events.take(runs.spread(counts.cumsum() - counts) + places, mode="clip")
    return np.where((places < runs.spread(counts)) & (batch.y == 0), found, -1)


def _certain(batch: Batch) -> Mask | None:
    """The rows all of whose comparisons are at their limit."""
    if batch.excluded is None:
        return None
    events = _events(batch)
    is_open = (events >= 0) & ~batch.excluded[: len(events)]
    is_uncertain = np.asarray(is_open.any(axis=0))
    is_uncertain[events[is_open]] = True
    return ~is_uncertain


def _conditioned(batch: Batch, beta: Floats) -> Conditioned:
    eta = batch.design.dot(beta)
    eta = eta if batch.offset is None else eta + batch.offset
    return conditioned(_runs(batch), eta, batch.y, _certain(batch))


def _within(batch: Batch, weights: Array | None = None) -> Floats:
    """Each row's x less that of its group's heaviest row, or else its first.

    Neither a large mean nor a far row that has no weight then cancels in a weighted variance.
    """
    x, runs = batch.design.by_row(), _runs(batch)
    origins = runs.starts if weights is None else runs.argmax(weights)
    x -= x.take(origins, axis=0).repeat(runs.sizes, axis=0)
    return x


def _gram_of_uncertain(gamma: Floats, batch: Batch) -> Floats:
    """A matrix with the null space of the differences among rows not predicted perfectly."""
    runs = _runs(batch)
    is_uncertain = np.abs(_conditioned(batch, gamma).score) > _PERFECT_RESIDUAL
    is_uncertain &= runs.spread(_both_in(runs, is_uncertain, batch.y))
    x = _within(batch, is_uncertain)[is_uncertain]
    return np.asarray(x.T @ x)


def _both_in(runs: Runs, rows: Mask, y: Floats) -> Mask:
    return np.asarray((runs.sums(rows * y) > 0) & (runs.sums(rows * (1 - y)) > 0))
