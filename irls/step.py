"""Iteratively reweighted least squares: one step, as in docs/tutorial.md.

At the coefficients β, each row has the linear predictor η = Xβ + offset, the mean μ, and

    the working weight     W = w·μ′²/V(μ)
    the working response   z = η + (y − μ)/μ′

where μ′ is dμ/dη, V is the variance function and w is the row's prior weight. The next β is the
weighted least-squares fit of z on X, which is the Newton step

    β ← β + (X′WX)⁻¹ X′W(z − η).

This module sums the two sides of those normal equations. `minimize` in `optimize/newton.py` solves
them, and repeats until β stops moving. What large data adds is in `optimize/shortcuts.py`.
"""

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.sources.batch import Batch
from irls.sources.rows import Sums


def normal_equations(
    family: Family, beta: Floats, expected: bool, with_hessian: bool, batch: Batch
) -> Sums:
    """For some rows: the loss, X′W(z − η), the range of η, and then X′WX if it is wanted.

    Under a link that is not canonical, W is as above if `expected` is set. Otherwise it is the
    observed curvature, with which the steps converge faster.
    """
    design, eta = batch.design, batch.eta(beta)
    loss, score, curvature = family.fit_derivatives(eta, batch.y, expected)
    # W times the working response's residual z − η is the score. It is taken as one product,
    # because z alone overflows in a row that is predicted almost perfectly.
    weighted_residuals = batch.weighted(score)
    eta_range = [float(np.minimum.reduce(eta)), float(np.maximum.reduce(eta))]
    sums = batch.total(loss), design.tdot(weighted_residuals), eta_range
    if not with_hessian:
        return Sums(sums)
    working_weights = batch.weighted(curvature)
    return Sums((*sums, design.gram(working_weights)))
