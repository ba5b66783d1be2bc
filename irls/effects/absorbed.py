"""The errors of average predictions under fixed effects, whose covariance is too large to form.

The averages' gradients span only a few directions of the slopes and the effects. Each direction
takes one solve, and then stands in as a coefficient for the delta method.
"""

from dataclasses import replace

import numpy as np
import scipy

from irls.arrays import Floats, Ints, consecutive, triangle
from irls.coefficients.estimate import Estimate
from irls.coefficients.null_space import NullSpace
from irls.effects.counterfactuals import GRADIENT, LIMITS
from irls.errors import IrlsError
from irls.fitting.fit import Fit
from irls.inference.covariance import Covariance
from irls.inference.fitted import FittedModel
from irls.matrix.basis import Basis

MAX_AVERAGES = 500


def in_few_coordinates(fitted: FittedModel, fit: Fit, sums: Floats) -> tuple[FittedModel, Floats]:
    """A model whose coefficients are a basis of the averages' gradients, and the `sums` with their
    gradients in that basis. `sums` has a row for each average.
    """
    head, gradients, n_slopes = sums[:, :GRADIENT], sums[:, GRADIENT:], len(fitted.parameters)
    is_known = np.asarray(np.isfinite(gradients).all(axis=1))
    if len(sums) > MAX_AVERAGES:
        raise IrlsError(
            f"This takes {len(sums):,} averages, over the limit of {MAX_AVERAGES} for a fit with "
            "fixed effects. Choose fewer with variables=, at= or by=."
        )
    chosen, weights = _spanning(gradients[is_known], n_slopes)
    covariance, estimate = _of_functions(fitted, fit, gradients[is_known][chosen].T)
    jacobian = np.full((len(sums), len(chosen)), np.nan)
    jacobian[is_known] = weights
    if fitted.estimate.limit is not None:
        jacobian[(head[:, LIMITS] > 0) | ~gradients.any(axis=1)] = np.nan
    return replace(fitted, covariance=covariance, estimate=estimate), np.hstack([head, jacobian])


def _spanning(gradients: Floats, n_slopes: int) -> tuple[Ints, Floats]:
    """Some of the gradients that span them all, and each one's weights on those, by pivoted QR."""
    scaled = gradients.copy()
    scaled[:, :n_slopes] /= np.abs(scaled[:, :n_slopes]).max(axis=0).clip(min=1e-300)
    lengths = np.linalg.norm(scaled, axis=1).clip(min=1e-300)
    root, order = scipy.linalg.qr(scaled.T / lengths, mode="raw", pivoting=True)[1:]
    rank = np.count_nonzero(np.abs(root.diagonal()) > 1e-11)
    weights = np.empty((len(gradients), rank))
    weights[order] = scipy.linalg.solve_triangular(root[:rank, :rank], root[:rank]).T
    return order[:rank], weights * lengths[:, None] / lengths[order[:rank]]


def _of_functions(fitted: FittedModel, fit: Fit, gradients: Floats) -> tuple[Covariance, Estimate]:
    """The covariance of g′(slopes, effects), for each column g of `gradients`."""
    assert fit.influences is not None
    model_based, slopes, rows, sizes = fit.influences(gradients)
    scale, absorbed = fitted.statistics.scale, fitted.for_rows.spec.absorbed
    covariance, matrix = fitted.covariance.of_influences(fit, rows, scale * model_based)
    missed_root, nested = fitted.estimate.missed_root, fitted.covariance.nested_factors(fit)
    missed: list[Floats] = [] if missed_root is None else [slopes.T @ missed_root]
    if absorbed and nested:  # a cluster's scores sum to zero within each of its own levels
        spans = consecutive(len(grouping.levels) for grouping in absorbed.groupings)
        of_effects = gradients[len(fitted.parameters) :]
        span = max((spans[factor] for factor in nested), key=lambda s: s.stop - s.start)
        spread = np.sqrt(np.where(sizes[span] > 0, scale / sizes[span], 0))
        missed.append(triangle(of_effects[span] * spread[:, None]).T)
    return covariance, _estimate(matrix, np.hstack(missed) if missed else None)


def _estimate(covariance: Floats, missed_root: Floats | None) -> Estimate:
    size, none, space = len(covariance), np.empty(0, np.intp), None
    if missed_root is not None:
        weights = np.random.default_rng(0).uniform(1, 2, (missed_root.shape[1], 1))
        space = NullSpace(missed_root @ weights)
    return Estimate(
        Basis.of(size), np.zeros(size), covariance, none, None, None, space, missed_root
    )
