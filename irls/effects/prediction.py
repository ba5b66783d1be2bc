"""A fitted model's linear predictor, mean and interval for each row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from irls.arrays import Floats
from irls.columns.output import Names, shape_of
from irls.effects.new_rows import for_each_row
from irls.effects.unseen import REFUSED, Unseen
from irls.errors import IrlsError, counted, warn
from irls.formula.encode import Encoder
from irls.formula.inputs import Inputs
from irls.formula.spec import Spec
from irls.inference.distributions import critical_value
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design
from irls.threads import in_blocks

INTERVAL_COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


class Predicted(NamedTuple):
    """Some rows with their linear predictors, of which the `offset` is a part."""

    fitted: FittedModel
    design: Design
    eta: Floats
    offset: Floats | None


Output: TypeAlias = Callable[[Predicted], Floats]
"""A value, or an array of them, for each row. The rows are the last axis."""


def linear(rows: Predicted) -> Floats:
    return rows.eta


def mean(rows: Predicted) -> Floats:
    return rows.fitted.model.mean(rows.eta)


def interval(alpha: float, which: str, rows: Predicted) -> Floats:
    """η ± z·√(x′Vx), carried through the inverse link. Rows at a limit have no interval."""
    fitted, design, eta, _ = rows
    require_no_effects(fitted, "An interval for one row's prediction")
    error = np.where(np.isfinite(eta), fitted.estimate.eta_errors(design), np.nan)
    reach = critical_value(alpha, fitted.df_inference)
    if which == "linear":
        return symmetric_interval(eta, error, reach)
    return fitted.model.mean_interval(eta, error, reach)


def symmetric_interval(eta: Floats, error: Floats, reach: Any) -> Floats:
    """The `INTERVAL_COLUMNS` of η ± reach·error, along a new first axis."""
    return np.array([eta, error, eta - reach * error, eta + reach * error])


def require_no_effects(fitted: FittedModel, what: str) -> None:
    if fitted.spec.inputs.absorbed:
        raise IrlsError(
            f"{what} depends on the fixed effects of single levels, whose errors are not known. "
            "Use margins(), marginal_effects() or odds_ratios(), which average them or cancel "
            "them, or write the factors as terms, C(firm)."
        )


def predict(
    fitted: FittedModel,
    new: Any,
    offset: Any,
    output: Output,
    names: Names,
    unseen: Unseen = REFUSED,
) -> Any:
    """`output` on each row of `new`."""
    fitted = fitted.for_rows
    compute = partial(_predictions, fitted, output)
    compute = partial(unseen.values, fitted, compute, shape_of(names, 0)[:-1])
    return for_each_row(fitted.spec, new, offset, compute, names)


def design_matrix(spec: Spec, new: Any) -> Any:
    """The model's columns on each row of `new`."""
    spec = replace(spec, offsets=(), inputs=Inputs())
    return for_each_row(spec, new, None, _columns, spec.column_names)


def _columns(encoder: Encoder) -> Floats:
    return encoder.design().to_array().T


def _predictions(fitted: FittedModel, output: Output, encoder: Encoder) -> Floats:
    design, offset = encoder.design(), encoder.offset()
    eta = determined_eta(fitted, design, offset)
    if design.n_rows <= design.block_rows:
        return output(Predicted(fitted, design, eta, offset))

    def block(rows: slice) -> Floats:
        own = None if offset is None else offset[rows]
        return output(Predicted(fitted, design.take(rows), eta[..., rows], own))

    return in_blocks(block, design.n_rows, design.block_rows)


def determined_eta(fitted: FittedModel, design: Design, offset: Floats | None) -> Floats:
    """The linear predictor of new rows, with a warning about any that it cannot be given for."""
    if design.n_rows <= design.block_rows:
        eta = fitted.eta(design, offset)
    else:
        eta = in_blocks(
            lambda rows: fitted.eta(design.take(rows), None if offset is None else offset[rows]),
            design.n_rows,
            design.block_rows,
        )
    if (has_mean := fitted.model.has_mean(eta)).all():
        return eta
    if unknown := np.count_nonzero(np.isnan(np.atleast_2d(eta)).any(axis=0)):
        fix = f"Drop the aliased terms, or use {fitted.model.family.penalties}."
        if fitted.spec.absorbed:
            fix = "The fixed effects of levels that no fitted rows connect cannot be compared."
        warn(
            f"The fit does not determine the prediction for {counted(unknown, 'row')}, given as "
            "NaN: a collinearity of the fitted rows is broken, or the limit under separation "
            f"is ambiguous. {fix}"
        )
    link = fitted.model.family.link.name
    outside = ~(has_mean | np.isnan(eta))
    if invalid := np.count_nonzero(outside):
        warn(
            f"The {link} link gives no valid mean for {counted(invalid, 'row')}, given as NaN. "
            "That happens outside the range of the fitted rows."
        )
        eta[outside] = np.nan
    return eta
