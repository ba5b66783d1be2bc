"""Profile-likelihood intervals: the values that a likelihood-ratio test does not reject."""

import contextlib
import math
from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np
import scipy

from irls.arrays import Floats
from irls.errors import IrlsError, warn
from irls.fitting.fit import Fit
from irls.formatting import readable
from irls.inference.distributions import critical_root
from irls.inference.fitted import FittedModel

Function: TypeAlias = Callable[[float], float]

_CLOSE_ENOUGH = 1e-9  # in standard errors
_MOST_SEARCHES = 5
_NEARLY_LINEAR = 0.02


def profile_intervals(fitted: FittedModel, fit: Fit, alpha: float) -> Floats:
    """The lower and upper bound of each coefficient."""
    fitted.require_likelihood("A profile interval", "method='wald'")
    fitted.penalty.require_profile()
    values, errors = fitted.estimate.coefficients(), fitted.estimate.standard_errors()
    bounds = np.full((len(values), 2), np.nan)
    reported = np.arange(len(values))[fitted.parameters.reported]
    for column in np.delete(reported, fitted.estimate.aliased).tolist():
        critical = critical_root(fitted, alpha, column)
        value, step = values[column], critical * errors[column]
        excesses = [excess_of(fit, loss, value, critical) for loss in fit.profile_losses(column)]
        if np.isfinite(value):
            bounds[column] = _bound(excesses, value, -step), _bound(excesses, value, step)
        else:
            bounds[column] = _open_interval(fit, column, value, excesses[0])
        if np.isnan(bounds[column]).any():
            name = readable(fitted.parameters.names[column])
            warn(
                f"A profile bound of {name} is NaN: no fit exists that "
                "far out, or none was found, so the interval may be open there. "
                "Use method='wald'."
            )
    return bounds


def excess_of(fit: Fit, loss: Function, estimate: float, critical: float) -> Function:
    """√(likelihood ratio) less its `critical` value, which is nearly linear on each side."""
    best, close = fit.least_loss, 1e-6 if fit.statistics.is_marginal else _CLOSE_ENOUGH

    def excess(value: float) -> float:
        rise = 0 if value == estimate else max(loss(value) - best, 0)
        gap = math.sqrt(2 * rise / fit.statistics.loss_scale) - critical
        return 0 if abs(gap) < close * critical else gap  # an exact zero ends the search

    return excess


def _bound(excesses: list[Function], estimate: float, step: float) -> float:
    """The root of the first function, which refits from the nearest fit.

    A second function, if there is one, searches for better fits. Where it finds one at the root,
    the bound lies further out, and the search for it goes on from there.
    """
    nearest, *searching = excesses
    bound = first_root(nearest, estimate, step)
    for lowest in searching:
        with contextlib.suppress(IrlsError):
            for _ in range(_MOST_SEARCHES):
                if not math.isfinite(bound):
                    break
                gap = lowest(bound)
                if gap > -100 * _CLOSE_ENOUGH:
                    return bound
                bound = first_root(nearest, bound, (bound - estimate) * -gap)
        bound = first_root(lowest, estimate, step)
    return bound


def _open_interval(fit: Fit, column: int, limit: float, excess: Function) -> tuple[float, float]:
    if math.isnan(limit):  # every value is compatible with the limit
        return -math.inf, math.inf
    inward = math.copysign(min(1, 1 / fit.column_size(column)), limit)
    sign = 1 if excess(0) < 0 else -1
    bound = first_root(lambda value: sign * excess(value), 0, -sign * inward)
    return (bound, limit) if limit > 0 else (limit, bound)


def first_root(function: Function, origin: float, step: float) -> float:
    """Where a function that is negative at `origin` first turns positive, going by `step`."""

    @cache
    def along(distance: float) -> float:
        return function(origin + distance * step)

    with contextlib.suppress(IrlsError):
        distance = _nearly_linear_root(along)
        if distance is not None:
            return origin + step * distance
    near, far, failed = 0.0, 1.0, math.inf
    while far < 1e12:
        try:
            if along(0.0) >= 0:  # a refit has found another minimum since the caller looked
                return origin
            if along(far) >= 0:
                distance = scipy.optimize.brentq(along, near, far, xtol=_CLOSE_ENOUGH, rtol=1e-9)
                return origin + step * float(distance)
            growth = 2.0
            if not near and along(far) > along(0.0):  # aim a little past where the chord crosses
                growth = min(1 + 3 * along(far) / (along(0.0) - along(far)), 2)
            near, far = far, min(far * growth, (far + failed) / 2)
        except IrlsError:  # too far out for the link, or for the solver
            far, failed = (near + far) / 2, far
        if failed - near < 1e-7 * max(1, near):
            return math.nan
    return math.copysign(math.inf, step)


def _nearly_linear_root(function: Function) -> float | None:
    """The root near 1 from three points, if a parabola and a line through them agree on it.

    This is inverse interpolation by divided differences. On large data the Wald bound is that
    close, and two refits are then enough.
    """
    at_zero, at_one = function(0.0), function(1.0)
    if not 0 < abs(at_one) < -_NEARLY_LINEAR * at_zero:
        return None
    chord = 1 / (at_one - at_zero)
    first = chord * -at_zero
    at_first = function(first)
    if at_first == at_one:
        return None
    secant = (first - 1) / (at_first - at_one)
    correction = (secant - chord) / (at_first - at_zero) * at_first * at_one
    return first - secant * at_first + correction if abs(correction) < _CLOSE_ENOUGH else None
