"""Predictions of a response with several outcomes: linear predictors, and intervals."""

from typing import Any

import numpy as np

from irls.arrays import Floats, chunks
from irls.effects.prediction import Predicted, symmetric_interval
from irls.inference.distributions import critical_value
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.matrix.explicit import Explicit, row_kronecker, to_dense

_CHUNK_VALUES = 2**21


def linears(
    equations: list[Equations], fitted: FittedModel, design: Any, offset: Floats | None
) -> Floats:
    """The values of some single `equations`, of shape (equations, rows)."""
    estimate, matrices = fitted.estimate, [equation.on(design) for equation in equations]
    finite = [x.dot(estimate.finite_part) + (0 if offset is None else offset) for x in matrices]
    return np.array([estimate.with_limits(*pair) for pair in zip(finite, matrices, strict=True)])


def shown_linears(shown: dict[Any, Equations], rows: Predicted) -> Floats:
    """The values of `Distribution.predictors`, with no axis for the outcome if they have none."""
    values = linears([*shown.values()], rows.fitted, rows.design, rows.offset)
    return values[0] if None in shown else values


def probability_intervals(alpha: float, predicted: Predicted) -> Floats:
    """Each probability, its error and its bounds, of shape (4, outcomes, rows).

    The errors come from the delta method, and the bounds are built on each outcome's log odds.
    """
    fitted, design, eta, _ = predicted
    equations, parts = fitted.parameters.equations, []
    assert equations is not None
    for rows in chunks(design.n_rows, max(16, _CHUNK_VALUES // equations.loadings.shape[0])):
        x = design.take(rows).explicit()
        figures = []
        for mean in fitted.means(eta[:, rows]):
            gradients = row_kronecker(mean.gradient.T[:, None], x) @ equations.loadings
            errors, reach = _errors_and_reach(fitted, gradients, alpha)
            figures.append([mean.value, np.where(mean.at_limit, np.nan, errors), reach])
        parts.append(figures)
    p, errors, reach = np.concatenate(parts, axis=2).swapaxes(0, 1)
    errors = np.where(fitted.rows_without_error(design), np.nan, errors)
    return np.array([p, errors, *fitted.distribution.bounds(p, errors, reach)])


def linear_intervals(alpha: float, shown: dict[Any, Equations], predicted: Predicted) -> Floats:
    """The `shown_linears`, their errors and their bounds, along a new first axis."""
    fitted, design = predicted.fitted, predicted.design
    eta, figures = shown_linears(shown, predicted), []
    pieces = chunks(design.n_rows, max(16, _CHUNK_VALUES // len(fitted.parameters)))
    for equation in shown.values():
        gradients = (design.take(rows).explicit() @ equation.loadings for rows in pieces)
        figures.append(np.hstack([_errors_and_reach(fitted, each, alpha) for each in gradients]))
        figures[-1][0][fitted.estimate.rows_without_error(equation.on(design))] = np.nan
    error, reach = np.swapaxes(figures, 0, 1).reshape(2, *eta.shape)
    return symmetric_interval(eta, np.where(np.isfinite(eta), error, np.nan), reach)


def _errors_and_reach(fitted: FittedModel, gradients: Explicit, alpha: float) -> Floats:
    """The errors and critical values of some estimates, whose `gradients` in β are rows."""
    jacobian = fitted.estimate.basis.contract(to_dense(gradients).T)
    errors = fitted.estimate.errors(Design.of(jacobian))
    reach = critical_value(alpha, fitted.df_of_predictions(jacobian.transpose))
    return np.array(np.broadcast_arrays(errors, reach))
