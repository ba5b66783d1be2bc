"""The confidence interval of each row's prediction, by the delta method."""

import numpy as np

from irls.arrays import Floats, Ints, chunks
from irls.distributions.glm import mean_interval
from irls.effects.prediction import AT_CHOSEN_VALUES, Predicted, linear, warn_of_risks_above_one
from irls.inference.distributions import critical_value
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design
from irls.matrix.explicit import Explicit, row_kronecker, to_dense

INTERVAL_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")
_CHUNK_VALUES = 2**20


def interval(alpha: float, which: str, rows: Predicted) -> Floats:
    """The `INTERVAL_COLUMNS` of the "mean" or the "linear" prediction, along a new first axis.

    For one η it is η ± z·√(x′Vx), through the inverse link. A row at a limit has no interval.
    """
    fitted, design, eta, _ = rows
    if fitted.distribution.is_categorical:
        return (_of_probabilities if which == "mean" else _of_predictors)(alpha, rows)
    if fitted.parameters.variances:
        return mixed_interval(alpha, which, rows, np.full(len(eta), -1))
    fitted.block.require("means")
    what = "An interval for one row's prediction"
    fitted.block.require("row errors", what=what, instead=AT_CHOSEN_VALUES)
    errors = np.where(np.isfinite(eta), fitted.estimate.eta_errors(design), np.nan)
    df = fitted.df_of_predictions(lambda: design.along(fitted.estimate.basis).explicit())
    if which == "linear":
        return _symmetric(eta, errors, critical_value(alpha, df))
    figures = mean_interval(fitted.family, eta, errors, critical_value(alpha, df))
    warn_of_risks_above_one(fitted, figures[0])
    return figures


def mixed_interval(alpha: float, which: str, rows: Predicted, groups: Ints) -> Floats:
    """The `INTERVAL_COLUMNS` under a random intercept, given each row's fitted group or −1.

    A known group's interval allows for the error in its effect too (Booth and Hobert, 1998). The
    other rows are averaged over the intercepts.
    """
    fitted, design, eta, _ = rows
    effects, is_known, parts = fitted.block.random_effects, groups >= 0, []
    (averaged,) = fitted.means(eta)
    assert effects is not None and averaged.by_variances is not None
    is_averaged = ~is_known & (which == "mean")
    by_sd = np.where(is_averaged, averaged.by_variances[0][0] / averaged.gradient, 0)
    for block in _blocks(len(eta), len(fitted.parameters)):
        gradients = np.column_stack([design.take(block).by_row(), by_sd[block]])
        through_effects = effects.slopes[groups[block]].T * is_known[block]
        parts.append(_delta_method(fitted, alpha, gradients, through_effects))
    errors, critical = np.hstack(parts)
    errors = np.hypot(errors, effects.errors[groups] * is_known)
    errors[~np.isfinite(eta) | fitted.rows_without_error(design)] = np.nan
    if which == "linear":
        return _symmetric(eta, errors, critical)
    overall = bounded(fitted, averaged.value, averaged.gradient * errors, critical)
    return np.where(is_known, mean_interval(fitted.family, eta, errors, critical), overall)


def _of_probabilities(alpha: float, rows: Predicted) -> Floats:
    """The `INTERVAL_COLUMNS` of each outcome's probability, of shape (4, outcomes, rows)."""
    fitted, design, eta, _ = rows
    equations, parts = fitted.parameters.equations, []
    assert equations is not None
    for block in _blocks(design.n_rows, equations.loadings.shape[0]):
        x, figures = design.take(block).explicit(), []
        for mean in fitted.means(eta[:, block]):
            gradients = row_kronecker(mean.gradient.T[:, None], x) @ equations.loadings
            errors, critical = _delta_method(fitted, alpha, gradients)
            figures.append([mean.value, np.where(mean.at_limit, np.nan, errors), critical])
        parts.append(figures)
    p, errors, critical = np.concatenate(parts, axis=2).swapaxes(0, 1)
    return bounded(fitted, p, np.where(fitted.rows_without_error(design), np.nan, errors), critical)


def _of_predictors(alpha: float, rows: Predicted) -> Floats:
    """The `INTERVAL_COLUMNS` of the `linear` predictors of a response with several outcomes."""
    fitted, design, eta, figures = rows.fitted, rows.design, linear(rows), []
    blocks = _blocks(design.n_rows, len(fitted.parameters))
    for equation in fitted.distribution.predictors(fitted.spec).values():
        gradients = (design.take(block).explicit() @ equation.loadings for block in blocks)
        figures.append(np.hstack([_delta_method(fitted, alpha, each) for each in gradients]))
        figures[-1][0][fitted.estimate.rows_without_error(equation.on(design))] = np.nan
    errors, critical = np.swapaxes(figures, 0, 1).reshape(2, *eta.shape)
    return _symmetric(eta, np.where(np.isfinite(eta), errors, np.nan), critical)


def _blocks(n_rows: int, width: int) -> list[slice]:
    return chunks(n_rows, max(16, _CHUNK_VALUES // width))


def _delta_method(
    fitted: FittedModel, alpha: float, gradients: Explicit, in_gamma: Floats | None = None
) -> Floats:
    """The errors and critical values of estimates whose `gradients` in β are rows.

    `in_gamma` is a further part of the gradients, of shape (γ, estimates).
    """
    jacobian = fitted.estimate.basis.contract(to_dense(gradients).T)
    if in_gamma is not None:
        jacobian += in_gamma
    errors = fitted.estimate.errors(Design.of(jacobian))
    critical = critical_value(alpha, fitted.df_of_predictions(jacobian.transpose))
    return np.array(np.broadcast_arrays(errors, critical))


def _symmetric(eta: Floats, errors: Floats, critical: Floats) -> Floats:
    return np.array([eta, errors, eta - critical * errors, eta + critical * errors])


def bounded(fitted: FittedModel, means: Floats, errors: Floats, critical: Floats) -> Floats:
    """The `INTERVAL_COLUMNS` of some means, with bounds that stay in the mean's range."""
    return np.array([means, errors, *fitted.distribution.bounds(means, errors, critical)])
