"""Directions of the coefficients that the data do not determine.

Aliased columns, the limit under separation, fixed effects that no rows connect and the variance
that a sandwich cannot estimate are each such a space.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from irls.arrays import Floats, Ints, Mask
from irls.matrix.equations import Linear


@dataclass(frozen=True, slots=True)
class NullSpace:
    """The span of the columns of `directions`, of shape (coefficients, dimensions).

    Each direction d is scaled so that a row which it does move has an |x′d| of about 1.
    """

    directions: Floats

    def moves(self, design: Linear, tolerance: float) -> Mask:
        """Which rows' η changes along some direction."""
        # Two random combinations stand for all directions: no row is orthogonal to both by chance.
        count = self.directions.shape[1]
        mixtures = np.random.default_rng(0).uniform(1, 2, (min(count, 2), count))
        moved = [np.abs(design.dot(self.directions @ mixture)) > tolerance for mixture in mixtures]
        return np.asarray(moved[0] | moved[-1])


def constraints_removing(columns: Ints, n_columns: int, collinearity: NullSpace | None) -> Floats:
    """The constraints Rβ = 0, as the columns of R′, that remove these columns from the model.

    Where other columns can stand in for some of them, the constraints are fewer: beside a
    dummy for each state, removing a state's trait constrains nothing.
    """
    shared: Floats = np.zeros((len(columns), 0))
    if collinearity is not None:
        shared = collinearity.directions[columns]
    scale = np.abs(shared).max(axis=1, initial=0)
    alone, tied = columns[scale == 0], scale > 0
    free: Floats = np.empty((0, 0))
    if tied.any():
        unit = shared[tied] / scale[tied, None]
        free = scipy.linalg.null_space(unit.T, rcond=1e-9) / scale[tied, None]
    constraints = np.zeros((n_columns, len(alone) + free.shape[1]))
    constraints[alone, np.arange(len(alone))] = 1
    constraints[columns[tied], len(alone) :] = free
    return constraints
