"""Newton's step under an L1 penalty: the minimum of a quadratic plus Σtⱼ|βⱼ|.

With the signs of β known, the penalty is linear and one solve gives the minimum. The search is for
those signs, as in Lee, Battle, Raina and Ng (2007), but many coefficients enter or leave at once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy
from scipy.linalg import lapack

from irls.arrays import Floats, Ints, Mask

# Collinear columns leave the Hessian singular. A step is then long in the flat direction, and is
# cut short where a coefficient reaches zero.
_DAMPING = 1e-10
_LEAST_CURVATURE = 1e-150  # for a column whose rows have all lost their weight
_MOST_ENTRIES = 30


class Hessian(Protocol):
    def dot(self, vector: Floats) -> Floats: ...

    def solve(self, among: Ints, vector: Floats) -> Floats:
        """The solution for the block of these rows and columns."""


@dataclass(frozen=True, slots=True)
class Explicit:
    """The Hessian `matrix` + diag(`ridge`)."""

    matrix: Floats
    ridge: Floats

    def dot(self, vector: Floats) -> Floats:
        return np.asarray(self.matrix @ vector + self.ridge * vector)

    def solve(self, among: Ints, vector: Floats) -> Floats:
        block = self.matrix.take(among, 0).take(among, 1)
        diagonal = block.ravel()[:: len(among) + 1]
        diagonal += self.ridge[among] + _DAMPING * diagonal + _LEAST_CURVATURE
        return np.asarray(lapack.dposv(block.T, vector, overwrite_a=True)[1])


@dataclass(frozen=True, slots=True)
class Implicit:
    """A Hessian H + diag(`ridge`), where H is too large to form. It uses conjugate gradients."""

    times: Callable[[Floats], Floats]
    diagonal: Floats
    ridge: Floats

    def dot(self, vector: Floats) -> Floats:
        return np.asarray(self.times(vector) + self.ridge * vector)

    def solve(self, among: Ints, vector: Floats) -> Floats:
        padded, linalg = np.zeros(len(self.ridge)), scipy.sparse.linalg
        diagonal = (self.diagonal + self.ridge)[among] + _LEAST_CURVATURE

        def times(part: Floats) -> Floats:
            padded[among] = part
            return np.asarray(self.dot(padded)[among] + _DAMPING * diagonal * part)

        block = linalg.LinearOperator((len(among),) * 2, times, dtype=float)
        preconditioner = scipy.sparse.diags_array(1 / diagonal)
        return np.asarray(linalg.cg(block, vector, rtol=1e-2, maxiter=200, M=preconditioner)[0])


def violations(beta: Floats, score: Floats, thresholds: Floats) -> Floats:
    """By how much each optimality condition fails, where `score` is minus the smooth gradient.

    At the minimum, the score of a nonzero βⱼ is tⱼ·sign(βⱼ), and that of a zero is within ±tⱼ.
    """
    beyond = np.abs(score) - thresholds
    return np.where(beta == 0, np.maximum(beyond, 0), np.abs(score - np.sign(beta) * thresholds))


def lasso_step(
    hessian: Hessian, score: Floats, thresholds: Floats, beta: Floats, tolerance: Floats
) -> Floats:
    """The β′ that minimises ½d′Hd − score′d + Σtⱼ|β′ⱼ|, where d = β′ − β."""
    is_signed = thresholds > 0
    for attempt in range(_MOST_ENTRIES):
        entering = (beta == 0) & (np.abs(score) > thresholds + tolerance)
        if attempt and not entering.any():
            break
        is_active = (beta != 0) | entering | ~is_signed
        signs = np.sign(np.where(beta == 0, score, beta))
        while is_active.any():
            active, step = np.flatnonzero(is_active), np.zeros_like(beta)
            step[active] = hessian.solve(active, (score - signs * thresholds)[active])
            crosses = is_active & is_signed & (signs * (beta + step) <= 0)
            backward = crosses & (beta == 0)
            if backward.any():
                is_active &= ~backward
                continue
            if not crosses.any():
                beta, score = beta + step, score - hessian.dot(step)
                break
            moved = _projected_step(hessian, score - signs * thresholds, beta, step, crosses)
            beta, score = moved, score - hessian.dot(moved - beta)
            is_active &= ~crosses | (beta != 0)
    return beta


def _projected_step(
    hessian: Hessian, pull: Floats, beta: Floats, step: Floats, crosses: Mask
) -> Floats:
    """Part of a step, in which the coefficients that would change sign stop at zero.

    The objective always falls as far as the first of them, so that is the last resort.
    """
    to_zero = np.where(crosses, -beta / step, np.inf)
    first, length = to_zero.min(), min(1.0, 64 * to_zero.min())
    while length > first:
        change = np.where(to_zero <= length, -beta, length * step)
        if change @ hessian.dot(change) < 2 * (pull @ change):
            return np.asarray(beta + change)
        length /= 4
    return np.where(to_zero <= first, 0.0, beta + first * step)
