"""The confidence interval of each row's prediction, by the delta method."""

import numpy as np

from irls.arrays import Floats, chunks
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
    fitted, design, eta = rows[:3]
    if fitted.distribution.is_categorical:
        return (_of_means if which == "mean" else _of_predictors)(alpha, rows)
    if fitted.spec.parts:
        return _of_means(alpha, rows)[:, 0]
    if rows.random:
        return _with_random_effects(alpha, which, rows)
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


def _with_random_effects(alpha: float, which: str, rows: Predicted) -> Floats:
    """A known group's interval allows for the error in its effects too. New groups are averaged."""
    fitted, design, eta, parts, spread = *rows[:3], [], rows.spread
    (averaged,) = fitted.means(eta, spread)
    assert spread is not None and averaged.by_variance is not None
    is_averaged = (spread.variance[0] > 0) & (which == "mean")
    by_variances = spread.chain(
        np.where(is_averaged, averaged.by_variance[0] / averaged.gradient, 0)
    )
    for block in _blocks(len(eta), len(fitted.parameters)):
        gradients = np.column_stack([design.take(block).by_row(), by_variances[:, block].T])
        parts.append(_delta_method(rows.take(block), alpha, gradients))
    errors, critical = np.hstack(parts)
    errors[~np.isfinite(eta) | fitted.rows_without_error(design)] = np.nan
    if which == "linear":
        return _symmetric(eta, errors, critical)
    overall = bounded(fitted, averaged.value, averaged.gradient * errors, critical)
    return np.where(is_averaged, overall, mean_interval(fitted.family, eta, errors, critical))


def _of_means(alpha: float, rows: Predicted) -> Floats:
    """The `INTERVAL_COLUMNS` of the means that several η give, of shape (4, means, rows)."""
    fitted, design, parts = rows.fitted, rows.design, []
    equations = fitted.parameters.equations
    assert equations is not None
    for own in map(rows.take, _blocks(design.n_rows, equations.loadings.shape[0])):
        x, spread, figures = own.design.explicit(), own.spread, []
        for mean in fitted.means(own.eta, spread):
            gradients = to_dense(row_kronecker(mean.gradient.T[:, None], x) @ equations.loadings)
            if spread is not None and mean.by_variance:
                gradients[:, fitted.parameters.variances] = spread.chain(mean.by_variance[0]).T
            errors, critical = _delta_method(own, alpha, gradients, mean.gradient)
            figures.append([mean.value, np.where(mean.at_limit, np.nan, errors), critical])
        parts.append(figures)
    p, errors, critical = np.concatenate(parts, axis=2).swapaxes(0, 1)
    return bounded(fitted, p, np.where(fitted.rows_without_error(design), np.nan, errors), critical)


def _of_predictors(alpha: float, rows: Predicted) -> Floats:
    """The `INTERVAL_COLUMNS` of the `linear` predictors of a response with several outcomes."""
    fitted, design, eta, figures = rows.fitted, rows.design, linear(rows), []
    blocks = [*map(rows.take, _blocks(design.n_rows, len(fitted.parameters)))]
    for equation in fitted.shown_predictors.values():
        parts = [
            _delta_method(own, alpha, own.design.explicit() @ equation.loadings) for own in blocks
        ]
        figures.append(np.hstack(parts))
        figures[-1][0][fitted.estimate.rows_without_error(equation.on(design))] = np.nan
    errors, critical = np.swapaxes(figures, 0, 1).reshape(2, *eta.shape)
    return _symmetric(eta, np.where(np.isfinite(eta), errors, np.nan), critical)


def _blocks(n_rows: int, width: int) -> list[slice]:
    return chunks(n_rows, max(16, _CHUNK_VALUES // width))


def _delta_method(
    rows: Predicted, alpha: float, gradients: Explicit, by_eta: Floats | None = None
) -> Floats:
    """The errors and critical values of the rows' estimates, whose `gradients` in β are rows.

    `by_eta` is their gradient in η, which the effects of known groups move. By default they are η.
    """
    fitted = rows.fitted
    given: Floats = np.zeros(1)
    jacobian = fitted.estimate.basis.contract(to_dense(gradients).T)
    if fitted.block.random and rows.random:
        by_eta = np.ones(jacobian.shape[1]) if by_eta is None else by_eta
        slopes, given = fitted.block.random.shift_errors(rows.random, by_eta)
        jacobian += slopes
    errors = np.hypot(fitted.estimate.errors(Design.of(jacobian)), np.sqrt(given))
    critical = critical_value(alpha, fitted.df_of_predictions(jacobian.transpose))
    return np.array(np.broadcast_arrays(errors, critical))


def _symmetric(eta: Floats, errors: Floats, critical: Floats) -> Floats:
    return np.array([eta, errors, eta - critical * errors, eta + critical * errors])


def bounded(fitted: FittedModel, means: Floats, errors: Floats, critical: Floats) -> Floats:
    """The `INTERVAL_COLUMNS` of some means, with bounds that stay in the mean's range."""
    return np.array([means, errors, *fitted.distribution.bounds(means, errors, critical)])
