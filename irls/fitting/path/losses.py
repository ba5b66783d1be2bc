"""The mean loss of several fits to the same rows, each with its own weights.

β has the shape (fits, sets, columns). A GLM has one set. A multinomial model has one for every
outcome, so that the penalty treats them alike (Friedman, Hastie and Tibshirani, 2010).
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from irls.arrays import Floats, Ints, Mask, chunks
from irls.distributions.likelihood import Likelihood
from irls.distributions.multinomial import MultinomialLikelihood
from irls.matrix.design import Design
from irls.matrix.stacked import RowMatrices
from irls.optimize.lasso import Implicit
from irls.progress import count_pass
from irls.sources.batch import Batch
from irls.sources.rows import Sums
from irls.threads import in_threads

_MOST_COLUMNS, _LEAST_SAVING = 300, 4  # for `condensed`
_WORST_MISS = -math.log(1e-5)  # as in glmnet, so that one confident miss does not decide


class Evaluated(NamedTuple):
    """Each fit's mean `loss` and its `score`, and the weighted sum of its `held_out` losses."""

    loss: Floats
    held_out: Floats
    score: Floats


@dataclass(frozen=True)
class Losses:
    """`weights` sum to 1 for each fit. They and the `held` ones have the shape (fits, rows)."""

    likelihood: Likelihood
    rows: Batch
    weights: Floats
    held: Floats

    @property
    def n_sets(self) -> int:
        return self.rows.n_outcomes or 1

    @cached_property
    def saturated(self) -> Floats:
        """Each row's loss under a perfect fit."""
        return self.likelihood.family.saturated_loss(self.rows.y)

    def at(self, fits: Ints, beta: Floats, design: Design, scored: Design) -> Evaluated:
        """One pass for these fits. β is for `design`, and the scores are of `scored`'s columns."""
        width = max(len(scored.dense.columns) // 8, 2 * len(fits) * self.n_sets)
        blocks = chunks(len(self.rows), max(512, 2**17 // width))
        parts = in_threads(partial(self._block, fits, beta, design, scored), blocks)
        total = sum(parts, next(parts))
        count_pass()
        return Evaluated(*total)

    def _block(self, fits: Ints, beta: Floats, design: Design, scored: Design, rows: slice) -> Sums:
        batch, weights = self.rows.take(rows), self.weights[fits, rows]
        loss, score = self._derivatives(self._eta(beta, design.take(rows), batch), batch)
        held, missed = self.held[fits, rows], loss - self.saturated[rows]
        if self.likelihood.family.is_probability:
            np.minimum(missed, _WORST_MISS, out=missed)
        if not np.isfinite(loss.sum()):  # a row that has no weight in a fit says nothing of it
            loss = np.where(weights > 0, loss, 0)
            missed, score = np.where(held > 0, missed, 0), np.where(np.isfinite(score), score, 0)
        score *= weights[:, None]
        sums = scored.take(rows).tdot(score.reshape(-1, len(batch)).T).T
        totals = np.einsum("fi,fi->f", loss, weights), np.einsum("fi,fi->f", missed, held)
        return Sums((*totals, sums.reshape(len(fits), self.n_sets, -1)))

    def _eta(self, beta: Floats, design: Design, batch: Batch) -> Floats:
        eta = np.ascontiguousarray(design.dot(beta.reshape(-1, beta.shape[-1]).T).T)
        if batch.offset is not None:
            eta += batch.offset
        return eta.reshape(*beta.shape[:-1], -1)

    def _derivatives(self, eta: Floats, batch: Batch) -> tuple[Floats, Floats]:
        family, eta = self.likelihood.family, eta[:, 0]
        loss, score, _ = family.derivatives(eta, np.broadcast_to(batch.y, eta.shape), True)
        if not (family.allows_range((eta.min(), eta.max())) and np.isfinite(loss.sum())):
            loss[~family.allows_eta(eta) | np.isnan(loss)] = np.inf
        return loss, score[:, None]

    def typical_score(self, beta: Floats, design: Design) -> float:
        """The root mean square of a row's score in the first fit, the scale of any gradient."""
        score = self._derivatives(self._eta(beta[None], design, self.rows), self.rows)[1][0]
        return math.sqrt((score**2).mean(axis=0) @ self.weights[0])

    def curvature(self, fit: int, beta: Floats, design: Design) -> RowMatrices:
        """The W of one fit's Hessian X′WX."""
        eta, weights = self._eta(beta, design, self.rows), self.weights[fit]
        family = self.likelihood.family
        curvature = family.derivatives(eta[0], self.rows.y, not family.is_convex).curvature
        return RowMatrices(np.where(weights > 0, curvature * weights, 0)[None], 0 * eta, 0.0)

    def reported(self, beta: Floats) -> Floats:
        """The model's own coefficients, from β of shape (steps, sets, columns)."""
        return beta


@dataclass(frozen=True)
class MultinomialLosses(Losses):
    """It reports each outcome's coefficients less those of the baseline."""

    likelihood: MultinomialLikelihood

    @cached_property
    def saturated(self) -> Floats:
        return np.zeros(len(self.rows))

    def _derivatives(self, eta: Floats, batch: Batch) -> tuple[Floats, Floats]:
        each = [self.likelihood.row_derivatives(own, batch, False) for own in eta]
        return np.array([d.loss for d in each]), np.array([d.score for d in each])

    def curvature(self, fit: int, beta: Floats, design: Design) -> RowMatrices:
        eta = self._eta(beta, design, self.rows)
        matrices: Any = self.likelihood.row_derivatives(eta, self.rows, True).curvature
        weighted: RowMatrices = matrices * self.weights[fit]
        return weighted

    def reported(self, beta: Floats) -> Floats:
        baseline = self.likelihood.baseline
        return np.delete(beta - beta[:, [baseline]], baseline, axis=1)


def condensed(losses: Losses, design: Design) -> tuple[Losses, Design]:
    """Least-squares losses from p + 1 rows for each fold, or unchanged if that saves little.

    A fold's new rows are a square root of the Gram matrix of X and y. There is no offset.
    """
    rows, size = losses.rows, design.n_columns + 1
    parts = losses.held[1:] if len(losses.held) > 1 else rows.row_weights[None]
    is_worth = size <= _MOST_COLUMNS and _LEAST_SAVING * len(parts) * size < len(rows)
    if not (losses.likelihood.family.is_least_squares and is_worth):
        return losses, design

    def root(weights: Floats) -> Floats:
        own = np.flatnonzero(weights)
        x, weighted = design.take(own).widened(), (weights * rows.y)[own]
        beside, corner = x.tdot(weighted), weighted @ rows.y[own]
        gram = np.block([[x.gram(weights[own]).to_array(), beside[:, None]], [beside, corner]])
        lengths = np.sqrt(gram.diagonal())
        values, axes = np.linalg.eigh(gram / np.outer(*[np.where(lengths > 0, lengths, 1)] * 2))
        values[values < size * np.spacing(values[-1])] = 0  # collinear columns must stay so
        return np.asarray(lengths[:, None] * axes * np.sqrt(values))

    columns = np.hstack(list(in_threads(root, list(parts))))
    x, y = Design.of(columns[:-1]), columns[-1]
    held = np.eye(len(parts) + 1)[: len(losses.held), 1:]  # the first fit holds no fold out
    weights = (1 - held) / ((1 - held) @ parts.sum(axis=1))[:, None]
    return Losses(losses.likelihood, Batch(x, y), weights.repeat(size, 1), held.repeat(size, 1)), x


def hessian_matrix(design: Design, curvature: RowMatrices, chosen: Mask) -> Floats:
    """X′WX for the `chosen` coefficients, a mask of shape (sets, columns), in its order."""
    diagonal, outer = _own_weights(curvature), curvature.outer
    blocks: list[list[Floats]] = [[np.empty(0)] * len(chosen) for _ in chosen]
    for k, own in enumerate(chosen):
        blocks[k][k] = design.picking(own).gram(diagonal[k]).to_array()
    for j, k in itertools.combinations(range(len(chosen)), 2):
        either = chosen[j] | chosen[k]
        gram = design.picking(either).gram(-curvature.scale * outer[j] * outer[k]).to_array()
        blocks[j][k] = -gram[np.ix_(chosen[j, either], chosen[k, either])]
        blocks[k][j] = blocks[j][k].T
    return np.block(blocks) if len(blocks) > 1 else blocks[0][0]


def hessian_operator(
    design: Design, curvature: RowMatrices, chosen: Mask, ridge: Floats
) -> Implicit:
    """X′WX for the `chosen` coefficients as a product, which needs no more memory than X."""

    def times(vector: Floats) -> Floats:
        beta = np.zeros(chosen.shape)
        beta[chosen] = vector
        return np.asarray(design.tdot(curvature.times(design.dot(beta.T).T).T).T[chosen])

    return Implicit(times, design.square_sums(_own_weights(curvature).T).T[chosen], ridge)


def _own_weights(curvature: RowMatrices) -> Floats:
    """The diagonal of W. With several sets its rows sum to zero, and p − p² would lose digits."""
    if len(outer := curvature.outer) == 1:
        return np.maximum(curvature.diagonal, 0)
    return np.asarray(-curvature.scale * outer * ((1 - np.eye(len(outer))) @ outer))
