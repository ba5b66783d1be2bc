"""A ridge that keeps every estimate finite, and leaves alone those that the data determine."""

import math

import numpy as np

from irls.fitting.fit import Fit
from irls.fitting.rank import find_rank

_LOST_DF = 1e-4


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
