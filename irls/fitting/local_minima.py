"""Starts for the other local minima of a loss that is not convex.

That is the cauchit link's loss, and the log link's in the gaussian and inverse gaussian families.
It flattens for a badly fitted row, so each set of rows that a fit treats as outliers can make a
minimum. The starts therefore fit some of the rows and ignore the rest, as the elemental starts of
robust regression do (Rousseeuw and Leroy, 1987).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.matrix.cholesky import factorize
from irls.optimize.control import NewtonResult
from irls.optimize.multistart import FewRows, Points, descend_from_each
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

MAX_COLUMNS = 200
_LEAST_ROWS, _ROWS_PER_COLUMN = 600, 10  # the size of the sample that is searched on large data
_WORK = 4e7  # the budget for starts × rows × columns²
_FEWEST_STARTS, _MOST_STARTS = 8, 48
_TRIMMED_SHARES = (0, 0.02, 0.05, 0.1, 0.25, 0.5)
_TOLERANCE, _LEAST_GAP = 1e-6, 1e-4
_MOST_MINIMA = 2
_SAMPLING_ERROR = 1.1  # a sample seldom misjudges a ratio of two losses by more
_MOST_DISTANCE, _MOST_LEVERAGE, _MOST_CONCAVITY = 5, 0.3, 0.5


@dataclass(frozen=True, slots=True)
class LikelihoodSurface:
    """A family's loss plus ½β′Sβ at many points at once, where S is `penalty`, of shape (p, p)."""

    rows: FewRows
    family: Family
    penalty: Floats

    def at(self, betas: Floats) -> Points:
        rows, penalty_gradient = self.rows, betas @ self.penalty
        derivatives = self.family.derivatives(rows.eta(betas), rows.y)
        loss, score, curvature = (values * rows.weights for values in derivatives)
        losses = loss.sum(axis=1) + (penalty_gradient * betas).sum(axis=1) / 2
        hessians = rows.gram(curvature) + self.penalty
        return Points(losses, penalty_gradient - score @ rows.design, hessians, curvature)


def other_starts(
    family: Family, rows: Rows, newton: NewtonResult, strengths: Floats
) -> list[Floats]:
    """Points near minima that may be lower than the end of `newton`."""
    beta = newton.point.beta
    few = _few_rows(family, rows, beta) if 0 < len(beta) <= MAX_COLUMNS else None
    if few is None or (newton.converged and _looks_unimodal(family, few, beta)):
        return []
    transform = rows.basis.expand(np.eye(len(beta)))
    penalty = (transform.T * strengths) @ transform
    if family.estimates_dispersion:  # so that the search's tolerances are in standard errors
        deviance = 2 * family.derivatives(few.eta(beta), few.y).loss @ few.weights
        dispersion = deviance / len(few.y)
        if not 0 < dispersion < np.inf:
            return []
        few, penalty = replace(few, weights=few.weights / dispersion), penalty / dispersion
    starts = np.vstack([beta, _subset_fits(family, few)])
    ends, losses = descend_from_each(LikelihoodSurface(few, family, penalty), starts, _TOLERANCE)
    order = np.argsort(losses)
    minima = order[np.diff(losses[order], prepend=-np.inf) > _LEAST_GAP]
    # A sample can put two minima in the wrong order.
    count = _MOST_MINIMA if rows.n_rows > _sample_size(rows) else 1
    minima = minima[losses[minima] <= _SAMPLING_ERROR * losses[0]][:count]
    is_new = np.abs(losses - losses[0]) > _LEAST_GAP
    return [ends[k] for k in minima if is_new[k] or not newton.converged]


def _looks_unimodal(family: Family, rows: FewRows, beta: Floats) -> bool:
    """Whether no row is far out in X, none has high leverage, and little curvature is negative.

    The limits are empirical: of some 2,600 data sets, each one with a lower minimum exceeded them.
    """
    curvature = rows.weights * family.derivatives(rows.eta(beta), rows.y).curvature
    concave = rows.gram(np.maximum(-curvature, 0))
    distance, variance = rows.variances(np.ones(len(curvature))), rows.variances(curvature)
    if distance is None or variance is None:
        return False
    return bool(
        distance.max() < _MOST_DISTANCE * distance.mean()
        and (variance * np.abs(curvature)).max() < _MOST_LEVERAGE
        and factorize(_MOST_CONCAVITY * rows.gram(curvature) - concave)
    )


def _sample_size(rows: Rows) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_COLUMN * len(rows.basis))


def _few_rows(family: Family, rows: Rows, beta: Floats) -> FewRows | None:
    """All the rows, or of many a weighted sample with those that are far out or fitted badly."""
    size = _sample_size(rows)
    if rows.n_rows <= size:
        return FewRows.of(rows.sum(Batch.as_table))
    gram, loss = rows.sum(partial(_gram_and_loss, family, beta))
    cholesky = factorize(gram.to_array())
    if cholesky is None or not 0 < loss < np.inf:
        return None
    rates = size / 3 / np.array([rows.n_rows, len(beta), loss])
    return FewRows.of(rows.sum(partial(_sample, family, beta, cholesky.inverse(), rates)))


def _gram_and_loss(family: Family, beta: Floats, batch: Batch) -> Sums:
    return Sums((batch.design.gram(batch.row_weights), batch.derivatives(family, beta).loss.sum()))


def _sample(
    family: Family, beta: Floats, inverse: Floats, rates: Floats, batch: Batch
) -> list[Floats]:
    """A systematic sample, weighted by 1/chance. The chances rise with leverage and with loss."""
    leverage = batch.design.leverage(batch.row_weights, inverse)
    chances = rates[0] + rates[1] * leverage + rates[2] * batch.derivatives(family, beta).loss
    chances = np.minimum(chances, 1) * (batch.row_weights > 0)
    drawn = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    (table,) = batch.take(drawn).as_table()
    table[:, -1] /= chances[drawn]
    return [table]


def _subset_fits(family: Family, rows: FewRows) -> Floats:
    """Starts, of shape (k, p), by least squares of g(y) on subsets of the rows.

    Some subsets leave out the rows of highest leverage, and the others are p random rows each.
    """
    y, (n_rows, size) = rows.y, rows.design.shape
    eta = family.link.linkfun(family.typical_mean(y))
    scale = np.linalg.norm(rows.design, axis=0).clip(min=1e-300)
    axes, lengths, rotation = np.linalg.svd(rows.design / scale, full_matrices=False)
    real = lengths > 1e-10  # the others belong to aliased columns
    axes, back = axes[:, real], rotation[real] / lengths[real, None] / scale

    ranks = np.argsort(np.argsort(-(axes**2).sum(axis=1)))  # by leverage
    trimmed = ranks >= np.ceil(n_rows * np.array(_TRIMMED_SHARES))[:, None]
    count = int(np.clip(_WORK / (n_rows * size**2), _FEWEST_STARTS, _MOST_STARTS))
    keys = np.random.default_rng(0).exponential(size=(count, n_rows))[:, ranks]
    # Half of the draws favour the rows that a fit can least afford to miss.
    keys[::2] /= rows.weights * family.derivatives(eta, y, expected=True).curvature
    drawn = keys <= np.sort(keys)[:, min(size, n_rows) - 1, None]

    weights = np.vstack([trimmed, drawn]) + 1e-9  # so that a singular subset still has a fit
    sums = weights * (eta - rows.offset) @ axes
    fits = np.linalg.solve((axes.T * weights[:, None]) @ axes, sums[..., None])
    return np.asarray(fits[..., 0] @ back)
