"""A fit made again on other shares of its rows, and the ridges that keep it finite."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.coefficients.limit import TIE_TOLERANCE
from irls.coefficients.null_space import NullSpace
from irls.distributions.parameters import Parameters
from irls.errors import FitError, IrlsError, SeparationError
from irls.families.family import Family
from irls.fitting.fit import Fit
from irls.fitting.rank import find_rank
from irls.matrix.basis import Basis
from irls.penalties.penalty import Penalty
from irls.penalties.ridge import Ridge, shrinkage
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.partitions import InMemory
from irls.sources.rows import Rows

_SHRINKAGES = 1e-3 * 3.0 ** np.arange(13)  # about the share that a ridge takes off an effect
_ALIAS_TOLERANCE = 1e-9
_MOST_STAND_INS = 1000
_LOST_DF = 1e-4


@dataclass(frozen=True)
class _TermRidge(Ridge):
    """A ridge with a whole matrix of strengths."""

    matrix: Floats

    def strengths(self, parameters: Parameters) -> Floats:
        return self.matrix


@dataclass(frozen=True, slots=True)
class Refitted:
    """A refit's `eta` for all the rows, offset included, and its `family`, which has its θ.

    `eta` is finite. `troubles` counts what had to be handled to make it so: the refit was
    "separated" (1) or "failed" (1), or it left the η of some rows "undetermined", or "invalid"
    under the link (their number).
    """

    eta: Floats
    family: Family
    troubles: dict[str, int]


def reweighted(batch: Batch, shares: Floats) -> Batch:
    """The same rows, with their frequency weights multiplied by `shares`."""
    copies = shares if batch.freq_weights is None else shares * batch.freq_weights
    return replace(batch, weights=batch.weighted(shares), freq_weights=copies)


Refit: TypeAlias = Callable[[Floats, Ints | None], Refitted]
"""The fit with each row's frequency weight multiplied by its share, where 0 leaves a row out.

Whatever came from the outcome is chosen again. The second argument codes rows that must stay
together in any inner folds, as the copies of a resampled row must.
"""


class Refits:
    """The refits of a model whose rows are independent. Its design is never coded again."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.rows = fit, fit.rows.in_one_batch("validate()")

    def refit(self, shares: Floats, groups: Ints | None) -> Refitted:
        """The fit to these `shares`. Rows that it leaves without a finite η take a ridge fit's."""
        kept = np.flatnonzero(shares > 0)
        training = reweighted(self.rows.keeping(kept), shares[kept])
        completed = self._with_every_outcome(training)
        data, troubles = self._data(completed), {"separated": int(completed is not training)}
        try:
            fit = self._solve(data, self.fit.penalty)
        except IrlsError as error:
            fit = self._with_ridge(data)
            troubles["separated" if isinstance(error, SeparationError) else "failed"] = 1
        beta = fit.basis.expand(fit.gamma)
        eta = self._eta(beta)
        if fit.limit:
            ridged = self._with_ridge(data)
            beta, troubles["separated"] = ridged.basis.expand(ridged.gamma), 1
            eta = np.where(self._moved(fit.limit.null_space, TIE_TOLERANCE), self._eta(beta), eta)
        space = fit.collinearity or self._unseen_levels(fit)
        if space:
            unknown = self._moved(space, _ALIAS_TOLERANCE) & (shares == 0)
            eta = np.where(unknown, self._eta(self._least_varying(beta, space)), eta)
            troubles["undetermined"] = int(unknown.sum())
        is_valid = fit.family.allows_eta(eta) if eta.ndim == 1 else np.True_
        if not is_valid.all():
            eta = np.where(is_valid, eta, eta.clip(eta[kept].min(), eta[kept].max()))
            troubles["invalid"] = int((~is_valid).sum())
        return Refitted(eta, fit.family, troubles)

    def _data(self, batch: Batch) -> Data:
        fit = self.fit
        rows = Rows(InMemory(batch), len(batch), Basis.of(len(fit.spec.column_names)))
        return Data.of(fit.spec, fit.row_counts, rows, fit.model.family)

    def _solve(self, data: Data, penalty: Penalty) -> Fit:
        fit = self.fit
        start = None if fit.limit else fit.basis.expand(fit.gamma)
        return replace(fit.model, penalty=penalty).fit(data, start)

    def _eta(self, beta: Floats) -> Floats:
        eta: Floats = self.fit.parameters.on(self.rows.design).dot(beta)
        return eta if self.rows.offset is None else eta + self.rows.offset

    def _moved(self, space: NullSpace, tolerance: float) -> Mask:
        """The rows in which some η depends on these directions."""
        moved = space.moves(self.fit.parameters.on(self.rows.design), tolerance)
        return np.asarray(np.atleast_2d(moved).any(axis=0))

    def _with_every_outcome(self, batch: Batch) -> Batch:
        """An outcome that these rows lack gets half an observation, spread over them."""
        y, every = batch.y, self.rows.y
        if batch.n_outcomes:
            lacking = np.setdiff1d(np.arange(batch.n_outcomes), y)
        else:
            is_constant = y.min() == y.max() and self.fit.family.side(y[:1]).any()
            lacking = np.unique(every[every != y[0]])[:1] if is_constant else y[:0]
        if not len(lacking):
            return batch
        some = np.arange(0, len(y), 1 + len(y) // _MOST_STAND_INS)
        assert batch.freq_weights is not None
        shares = np.full(len(some) * len(lacking), 0.5 / batch.freq_weights[some].sum())
        longer = batch.keeping(np.append(np.arange(len(y)), np.tile(some, len(lacking))))
        longer.y = np.append(y, np.repeat(lacking, len(some)))
        return reweighted(longer, np.append(np.ones(len(y)), shares))

    def _unseen_levels(self, fit: Fit) -> NullSpace | None:
        """What the rows leave open about the levels, which a ridge fit does not look for."""
        pairs = zip(fit.statistics.tallies, self.fit.statistics.tallies, strict=True)
        if not any(((own[1] == 0) & (every[1] > 0)).any() for own, every in pairs):
            return None
        of_levels = fit.parameters.of_levels
        return find_rank(fit.likelihood, fit.rows, np.flatnonzero(of_levels), of_levels).null_space

    def _least_varying(self, beta: Floats, space: NullSpace) -> Floats:
        """Of the coefficients that fit equally well, those under which the terms vary least.

        An unseen level then has the mean effect of the others, by their frequency.
        """
        directions, pull = space.directions, space.directions.T @ self._term_variances
        return np.asarray(beta - directions @ np.linalg.lstsq(pull @ directions, pull @ beta)[0])

    def _with_ridge(self, data: Data) -> Fit:
        """The fit under the weakest ridge with which it converges."""
        own = self.fit.penalty.strengths(self.fit.parameters)
        own = own if own.ndim == 2 else np.diag(own)
        for share in _SHRINKAGES:
            matrix = own + share * data.totals.weight * self._curvature * self._term_variances
            with suppress(IrlsError):
                return self._solve(data, _TermRidge(share, matrix))
        raise FitError(
            "A refit did not converge, even under a ridge. Look for extreme values, raise "
            "max_iter, or try another link."
        )

    @cached_property
    def _curvature(self) -> float:
        """The information in a unit of weight at the mean response."""
        family, sums = self.fit.family, self.fit.statistics
        if self.rows.n_outcomes:
            return 1 / self.rows.n_outcomes
        mean = family.typical_mean(self.rows.y).mean(keepdims=True)
        own = np.array([sums.response / sums.weight])
        if np.isfinite(family.link.linkfun(own)).all():
            mean = own
        return float(family.derivatives(family.link.linkfun(mean), mean, True).curvature[0])

    @cached_property
    def _term_variances(self) -> Floats:
        """The S for which β′Sβ sums the variance of each term's part of η over all the rows.

        It does not depend on a column's units, or on a factor's reference level.
        """
        fit, design, parameters = self.fit, self.rows.design, self.fit.parameters
        weights = self.rows.row_weights / self.rows.row_weights.sum()
        means, moments = design.tdot(weights), design.gram(weights).to_array()
        covariance, by_term = moments - np.outer(means, means), np.zeros_like(moments)
        for term, columns in fit.spec.term_columns.items():
            if term.factors:
                block = np.ix_(*[np.arange(len(means))[columns]] * 2)
                by_term[block] = covariance[block]
        ridge, places = shrinkage(parameters), parameters.positions
        last = np.ix_(places[:, -1], places[:, -1])
        between_sets = ridge[last] if ridge.ndim == 2 else np.eye(len(places)) / len(places)
        matrix = np.zeros((len(parameters), len(parameters)))
        np.add.at(matrix, np.ix_(places.ravel(), places.ravel()), np.kron(between_sets, by_term))
        # A column that is aliased in all the rows may have no variance to hold it.
        sizes = np.zeros(len(parameters))
        sizes[places] = np.where(moments.diagonal() > 0, moments.diagonal(), 1)
        matrix[fit.aliased, fit.aliased] += sizes[fit.aliased]
        return matrix


def weak_ridge(flat: Fit) -> float:
    """The largest power of ten that costs under `_LOST_DF` degrees of freedom at this fit.

    A ridge λ shrinks a direction with the information d by about λ/d. The sum of those shares is
    λ·tr(V), where V is the pseudo-inverse of the slopes' information. So no direction is shrunk by
    more than the sum, whatever the columns' units and however nearly collinear they are.
    """
    likelihood, parameters, rows = flat.likelihood, flat.parameters, flat.finite_rows
    rank = find_rank(likelihood, rows, np.arange(len(parameters)), parameters.of_levels)
    gamma = rank.basis.locate(flat.basis.expand(flat.gamma))
    information = likelihood.on(rows.along(rank.basis)).information(gamma)
    root = rank.basis.expand(np.linalg.inv(np.linalg.cholesky(information)).T)[parameters.slopes]
    if rank.null_space is not None:
        aliased = np.linalg.qr(rank.null_space.directions[parameters.slopes]).Q
        root -= aliased @ (aliased.T @ root)
    trace = float((root**2).sum()) or 1.0
    return float(f"1e{math.floor(math.log10(_LOST_DF / trace))}")
