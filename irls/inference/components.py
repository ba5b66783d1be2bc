"""Profile intervals and tests for the variances of random effects."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from irls.arrays import Floats
from irls.blocks.random_effects import RandomEffects
from irls.blocks.structure import Component
from irls.errors import IrlsError, listing
from irls.fitting.fit import Fit
from irls.fitting.mixed.components import DISPERSION
from irls.fitting.mixed.fit import MixedFit
from irls.fitting.mixed.solve import MAX_HELD_SD, MAX_SD
from irls.inference.distributions import Test, critical_value, on_the_boundary
from irls.inference.fitted import FittedModel
from irls.inference.profile import excess_of, first_root

_STEP = 1e-5


def all_components(random: RandomEffects) -> list[Component]:
    return [
        *random.structure.components,
        *[DISPERSION] * random.has_dispersion,
        *random.structure.shares,
    ]


def component_interval(fitted: FittedModel, fit: Fit, component: Component, alpha: float) -> Floats:
    """Its bounds. A standard deviation too large to compute is infinite."""
    fitted.require_likelihood("A profile interval", "group_sd and group_covariance alone")
    assert isinstance(fit, MixedFit)
    kind, critical, first = (
        component.kind,
        critical_value(alpha, math.inf),
        len(fit.gamma) - len(fit.parameters.variances),
    )

    def value_at(psi: Floats) -> float:
        return float(psi[first]) if component == DISPERSION else fit.component_value(psi, component)

    estimate = value_at(fit.gamma)
    if math.isnan(estimate):  # a correlation with an effect that does not vary
        return np.array([-1.0, 1.0])
    steps = _STEP * np.eye(len(fit.gamma))[first:]
    gradient = np.array([value_at(fit.gamma + step) - estimate for step in steps]) / _STEP
    error = math.sqrt(gradient @ fitted.estimate.covariance[first:, first:] @ gradient)
    low, high, unit = _range(fit, component, estimate)
    step = float(np.clip(critical * error, 1e-3 * unit if estimate in (low, high) else 0, unit))
    excess: Callable[[float], float] = cache(
        excess_of(fit, fit.component_losses(component), estimate, critical)
    )
    bounds = [
        first_root(lambda v: excess(min(max(v, low), high)), estimate, side * step)
        for side in (-1, 1)
    ]
    return np.clip(bounds, low, math.inf if kind == "sd" else 1)


def _range(fit: MixedFit, component: Component, estimate: float) -> tuple[float, float, float]:
    """The values that can be held, and the longest first step."""
    if component == DISPERSION:
        return -math.inf if fit.family.estimates_dispersion else 0, math.inf, 1
    if component.kind != "sd":
        return (0, 1 - 1e-9, (1 - estimate) / 2) if component.kind == "icc" else (-1, 1, 0.5)
    each = fit.random.structure.groupings[component.grouping]
    unit = float(np.linalg.norm(each.whitening[:, component.first]))
    most = 1e6 if fit.family.is_least_squares else MAX_SD if fit.random.is_chosen else MAX_HELD_SD
    return 0, max(most * unit, estimate), unit + estimate


def component_intervals(fitted: FittedModel, interval_of: Callable[[Component], Floats]) -> Floats:
    """The intervals of `all_components`, given what profiles one of them."""
    random = fitted.block.random
    assert random is not None
    found: dict[Component, Floats] = {}
    for component in all_components(random):
        kind, j, a, b = component
        if kind == "correlation" and not all(found[Component("sd", j, k, k)][0] for k in (a, b)):
            found[component] = np.array([-1.0, 1.0])  # at a variance of 0, it can be anything
        elif kind == "icc" and len(fitted.parameters.variances) == 1:
            own = random.residual_variance(fitted.family, fitted.statistics)
            found[component] = 1 - own / (own + found[component._replace(kind="sd")] ** 2)
        else:
            found[component] = interval_of(component)
    return np.array([*found.values()])


def random_term_test(fitted: FittedModel, fit: Fit, grouping: str, term: str | None) -> Test:
    """The test against the model without a grouping's random effects, or without one term's."""
    assert isinstance(fit, MixedFit)
    known = {":".join(columns): columns for columns in fitted.spec.inputs.random}
    if grouping not in known:
        raise IrlsError(f"The model has no grouping {grouping!r}. It has {listing(known)}.")
    own = [each for each in fitted.spec.random if each.grouping == known[grouping]]
    names = [fitted.spec.random_name(each, t) for each in own for t in each.terms]
    if term is not None and term not in names:
        raise IrlsError(f"{grouping} has no random term {term!r}. It has {listing(names)}.")
    loss, count = fit.without_random(known[grouping], term)
    return on_the_boundary(loss - fitted.statistics.loss, count)
