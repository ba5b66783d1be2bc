"""Where collinear columns give a lasso many minima, the one with the least norm.

It is the elastic net's limit as the ridge vanishes (Tibshirani, 2013), so copies of a column share
their effect equally. All the minima have the same η, and differ only in the tied coefficients:
those whose score is at its threshold.
"""

import numpy as np
import scipy
from scipy.linalg import lapack

from irls.arrays import Floats
from irls.fitting.path.descent import Descent
from irls.fitting.path.losses import hessian_matrix
from irls.matrix.design import Design
from irls.matrix.stacked import RowMatrices

_MOST_TIED = 3000
_SINGULAR = 1e-12  # a pivot, where the diagonal is 1
_NOISE = 1e-9
_STIFF = 1e6  # the weight that makes least squares hold an equation, to its inverse square


def tied_signs(descent: Descent, tolerance: float) -> Floats:
    """The sign that each coefficient of the first fit may have at a minimum, or 0 if it is zero."""
    beta, score = descent.beta[0], descent.score[0]
    slack = 10 * tolerance * descent.usual[0]
    is_tied = np.abs(score) >= descent.penalty * descent.sizes[0] - slack
    entering: Floats = np.copysign(is_tied & ~descent.barred[0], score)
    return np.where(beta == 0, entering, np.sign(beta))


def least_norms(descent: Descent, design: Design, betas: Floats, signs: Floats) -> Floats:
    """The first fit's minima of least norm, from any. All have the shape (steps, sets, columns).

    The `design` has all the rows, where the descent's may be condensed.
    """
    sizes = np.broadcast_to(descent.sizes[0], betas.shape[1:])
    ever = np.asarray(signs.any(axis=0))
    if len(ever) > 1:  # only the differences between the outcomes' free coefficients count
        ever[0] &= sizes[0] > 0
    if descent.l1_ratio < 1 or not 0 < ever.sum() <= _MOST_TIED:
        return betas
    gram = hessian_matrix(descent.design, _even_weights(descent), ever)
    if not _null_space(gram).size:
        return betas
    typical = np.broadcast_to(design.typical_sizes(), sizes.shape)
    is_free: dict[bytes, bool] = {}  # by the coefficients involved, as the check reads the rows
    for beta, sign in zip(betas, signs, strict=True):
        tied = ever & (sign != 0)
        among = np.flatnonzero(tied[ever])
        free = _null_space(gram.take(among, 0).take(among, 1))
        if free.size:
            probe, lengths = np.zeros_like(beta), typical[tied] @ np.abs(free)
            probe[tied] = free @ (np.random.default_rng(0).uniform(1, 2, len(lengths)) / lengths)
            key = (probe != 0).tobytes()
            if key not in is_free:
                is_free[key] = _movement(design, probe) <= _NOISE * len(lengths)
            if is_free[key]:
                beta[tied] = _shortest(beta[tied], free, (sign * sizes)[tied])
    return betas


def _even_weights(descent: Descent) -> RowMatrices:
    """A W that weighs the rows alike, and ignores a change in all of a row's several η."""
    n_sets = descent.losses.n_sets
    ones = np.ones((n_sets, descent.design.n_rows))
    return RowMatrices(ones, ones, -(n_sets > 1) / n_sets)


def _null_space(gram: Floats) -> Floats:
    """The null space of a Gram matrix, as columns, by Cholesky's factorisation with pivoting."""
    if not len(gram):
        return gram
    lengths = np.sqrt(gram.diagonal())
    root, order, rank, _ = lapack.dpstrf(gram / np.outer(lengths, lengths), tol=_SINGULAR)
    free = np.empty((len(gram), len(gram) - rank))
    if free.size:
        spanned = scipy.linalg.solve_triangular(root[:rank, :rank], root[:rank, rank:])
        free[order - 1] = np.vstack(
            [-spanned * (np.abs(spanned) > _NOISE / 100), np.eye(free.shape[1])]
        )
    return np.asarray(free / lengths[:, None])


def _movement(design: Design, direction: Floats) -> float:
    """How far the rows move. A Gram matrix cannot tell, if columns share a far value."""
    contrasts = direction[1:] - direction[0] if len(direction) > 1 else direction
    moves = np.sqrt(design.equilibrating() @ design.dot(contrasts.T) ** 2 / design.n_rows)
    return float(moves.max())


def _shortest(beta: Floats, free: Floats, units: Floats) -> Floats:
    """The β + `free`·u for which `units`·β is shortest, and nowhere negative."""
    moving = (units != 0) & free.any(axis=1)
    if not beta[moving].any():
        return beta
    amounts, moves = (units * beta)[moving], units[moving, None] * free[moving]
    lengths = np.linalg.norm(moves, axis=0).clip(min=1e-300)
    held = _STIFF * scipy.linalg.null_space((moves / lengths).T, rcond=_NOISE).T
    equations = np.vstack([held, np.eye(len(amounts))])
    shortest = scipy.optimize.nnls(equations, np.append(held @ amounts, 0 * amounts))[0]
    # Only a free move is made, so that no error in it can change the fit.
    moved = beta + free @ (np.linalg.lstsq(moves / lengths, shortest - amounts)[0] / lengths)
    is_noise = np.abs(moved) < _NOISE * np.median(np.abs(beta[beta != 0]))
    return np.where(moving & is_noise, 0, moved)
