"""Other minima of a loss that is not convex: cauchit, and the log link on two families.

A row that such a fit misses by far costs little more than one that it misses, so each set of rows
that it gives up on can make a minimum. The starts therefore fit some of the rows and ignore the
rest, as the elemental starts of robust regression do (Rousseeuw and Leroy, 1987).
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.matrix.cholesky import factorize
from irls.optimize.newton import NewtonResult
from irls.optimize.scouts import scout
from irls.optimize.surfaces import FewRows, Points
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

MAX_COLUMNS = 200
_LEAST_ROWS, _ROWS_PER_COLUMN = 600, 10  # in the sample that stands for more
_WORK = 4e7  # starts × rows × columns²
_FEWEST_STARTS, _MOST_STARTS = 8, 48
_TRIMMED_SHARES = (0, 0.02, 0.05, 0.1, 0.25, 0.5)
_TOLERANCE, _LEAST_GAP = 1e-6, 1e-4
_MOST_RIVALS = 2
_SAMPLING_ERROR = 1.1  # a sample seldom misjudges a ratio of two losses by more
_FAR, _LEVERAGE, _CONCAVITY = 5, 0.3, 0.5


@dataclass(frozen=True, slots=True)
class LikelihoodSurface:
    """A family's loss plus ½β′Sβ, where S is `stiffness`."""

    rows: FewRows
    family: Family
    stiffness: Floats

    def at(self, betas: Floats) -> Points:
        rows, pull = self.rows, betas @ self.stiffness
        terms = self.family.derivatives(rows.eta(betas), rows.y)
        loss, score, curvature = (values * rows.weights for values in terms)
        losses = loss.sum(axis=1) + (pull * betas).sum(axis=1) / 2
        hessians = rows.gram(curvature) + self.stiffness
        return Points(losses, pull - score @ rows.design, hessians, curvature)


def rival_starts(
    family: Family, rows: Rows, newton: NewtonResult, strengths: Floats
) -> list[Floats]:
    """Points near minima that may be lower than the end of `newton`."""
    beta = newton.point.beta
    if not 0 < len(beta) <= MAX_COLUMNS or (few := _few_rows(family, rows, beta)) is None:
        return []
    if newton.converged and _is_unremarkable(family, few, beta):
        return []
    transform = rows.basis.expand(np.eye(len(beta)))
    stiffness = (transform.T * strengths) @ transform
    if family.estimates_dispersion:  # so that the scouts' tolerances are in standard errors
        deviance = 2 * family.derivatives(few.eta(beta), few.y).loss @ few.weights
        if not 0 < (dispersion := deviance / len(few.y)) < np.inf:
            return []
        few, stiffness = replace(few, weights=few.weights / dispersion), stiffness / dispersion
    starts = np.vstack([beta, _partial_fits(family, few)])
    ends, losses = scout(LikelihoodSurface(few, family, stiffness), starts, _TOLERANCE)
    order = np.argsort(losses)
    rivals = order[np.diff(losses[order], prepend=-np.inf) > _LEAST_GAP]
    # A sample can put two minima in the wrong order.
    rivals = rivals[losses[rivals] <= _SAMPLING_ERROR * losses[0]][
        : _MOST_RIVALS if rows.n_rows > _sample_size(rows) else 1
    ]
    return [
        ends[k] for k in rivals if not newton.converged or abs(losses[k] - losses[0]) > _LEAST_GAP
    ]


def _is_unremarkable(family: Family, rows: FewRows, beta: Floats) -> bool:
    """Whether no row is far out, none rules the fit, and few bend the loss the wrong way.

    The limits are below those of every sample with a lower minimum, among some 2,600 tried.
    """
    curvature = rows.weights * family.derivatives(rows.eta(beta), rows.y).curvature
    concave = rows.gram(np.maximum(-curvature, 0))
    plain, hessian = (factorize(rows.gram(w)) for w in (np.ones(len(curvature)), curvature))
    if plain is None or hessian is None:
        return False
    distance, variance = (
        (rows.design @ gram.inverse() * rows.design).sum(axis=1) for gram in (plain, hessian)
    )
    return bool(
        distance.max() < _FAR * distance.mean()
        and (variance * np.abs(curvature)).max() < _LEVERAGE
        and factorize(_CONCAVITY * rows.gram(curvature) - concave)
    )


def _sample_size(rows: Rows) -> int:
    return max(_LEAST_ROWS, _ROWS_PER_COLUMN * len(rows.basis))


def _few_rows(family: Family, rows: Rows, beta: Floats) -> FewRows | None:
    """All the rows, or of many a weighted sample with those that are far out or fitted badly."""
    if rows.n_rows <= (size := _sample_size(rows)):
        return FewRows.of(rows.sum(Batch.as_table))
    gram, loss = rows.sum(partial(_gram_and_loss, family, beta))
    if (cholesky := factorize(gram.to_array())) is None or not 0 < loss < np.inf:
        return None
    rates = size / 3 / np.array([rows.n_rows, len(beta), loss])
    return FewRows.of(rows.sum(partial(_sample, family, beta, cholesky.inverse(), rates)))


def _gram_and_loss(family: Family, beta: Floats, batch: Batch) -> Sums:
    return Sums((batch.design.gram(batch.row_weights), batch.derivatives(family, beta).loss.sum()))


def _sample(
    family: Family, beta: Floats, inverse: Floats, rates: Floats, batch: Batch
) -> list[Floats]:
    """A systematic sample, with chances that rise with leverage and with loss."""
    leverage = batch.design.leverage(batch.row_weights, inverse)
    chances = rates[0] + rates[1] * leverage + rates[2] * batch.derivatives(family, beta).loss
    chances = np.minimum(chances, 1) * (batch.row_weights > 0)
    drawn = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0))
    (table,) = batch.take(drawn).as_table()
    table[:, -1] /= chances[drawn]
    return [table]


def _partial_fits(family: Family, rows: FewRows) -> Floats:
    """Least squares on the link's scale: without the far rows, and through a few random ones."""
    y, (n_rows, size) = rows.y, rows.design.shape
    eta, scale = (
        family.link.linkfun(family.typical_mean(y)),
        np.linalg.norm(rows.design, axis=0).clip(min=1e-300),
    )
    axes, lengths, turn = np.linalg.svd(rows.design / scale, full_matrices=False)
    real = lengths > 1e-10  # the others belong to aliased columns
    axes, back = axes[:, real], turn[real] / lengths[real, None] / scale

    ranks = np.argsort(np.argsort(-(axes**2).sum(axis=1)))  # by leverage
    trimmed = ranks >= np.ceil(n_rows * np.array(_TRIMMED_SHARES))[:, None]
    count = int(np.clip(_WORK / (n_rows * size**2), _FEWEST_STARTS, _MOST_STARTS))
    keys = np.random.default_rng(0).exponential(size=(count, n_rows))[:, ranks]
    # Half of the draws favour the rows that a fit can least afford to miss.
    keys[::2] /= rows.weights * family.derivatives(eta, y, expected=True).curvature
    drawn = keys <= np.sort(keys)[:, min(size, n_rows) - 1, None]

    weights = np.vstack([trimmed, drawn]) + 1e-9  # the other rows settle what these leave open
    sums = weights * (eta - rows.offset) @ axes
    fits = np.linalg.solve((axes.T * weights[:, None]) @ axes, sums[..., None])
    return np.asarray(fits[..., 0] @ back)
