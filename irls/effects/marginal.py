"""Average marginal effects: change one variable in every row, and see the mean prediction move."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from irls.effects.averages import Averages, average
from irls.effects.changes import plan_change
from irls.effects.counterfactuals import JUMPS, MOVED
from irls.effects.estimand import Estimand, Label, Scale
from irls.effects.means import Predictions
from irls.effects.population import Population
from irls.effects.variables import Variable, read_names, require_not_absorbed
from irls.errors import IrlsError, listing, require_choice, warn
from irls.formula.spec import Spec
from irls.formula.syntax import can_jump
from irls.inference.fitted import FittedModel

SCALES = {
    "difference": "marginal effects",
    "ratio": "ratios of average predictions",
    "odds_ratio": "odds ratios of average predictions",
    "elasticity": "elasticities",
}


def marginal_effects(
    fitted: FittedModel, population: Population, variables: Any, at: Any, change: Any, scale: str
) -> Estimand:
    """Each variable's effect, for each combination of `at` and each group."""
    require_choice("scale", scale, SCALES)
    if scale == "odds_ratio" and not fitted.family.is_probability:
        raise IrlsError(
            "scale='odds_ratio' is for a model of events. For this one use scale='ratio'."
        )
    if scale == "elasticity" and change is not None:
        raise IrlsError("An elasticity is a slope, so it takes no change=. Leave one of them out.")
    names = fitted.spec.free_variables if variables is None else read_names(variables, fitted.spec)
    require_not_absorbed(fitted.spec, names)
    population.require_rows()
    described = population.variables(names)
    if variables is None:  # a time has no unit, unless change= gives it two values
        asked = change if isinstance(change, Mapping) else ()
        kept = {name: v for name, v in described.items() if not v.seconds or name in asked}
        described = kept or described
    if scale == "elasticity" and variables is None:
        described = {name: v for name, v in described.items() if v.counts is None}
    amounts = changes_by_name(fitted.spec, change, described, variables is not None)
    changes = [plan_change(fitted, n, v, amounts.get(n), scale) for n, v in described.items()]
    if not changes:
        return Estimand.linear(fitted, [], np.empty((0, len(fitted.parameters))))
    averages = average(fitted, population, at, [change.measure for change in changes])
    effects, stepped = [], []
    for each, found in zip(changes, averages, strict=True):
        labels = [{"variable": each.name, "contrast": contrast} for contrast in each.contrasts]
        if isinstance(each.measure, Predictions):
            effects.append(_contrasts(found, labels, scale))
            continue
        is_flat = found.sums[0, :, MOVED] == 0
        if is_flat.any():
            is_flat &= _may_jump(fitted.spec, each.name)
        in_steps = (found.sums[0, :, JUMPS] > 0) | is_flat
        if in_steps.any():
            found.sums[0, in_steps] = np.nan
            stepped.append(each.name)
        effects.append(found.estimand(labels))
    unknown = [c.name for c, e in zip(changes, effects, strict=True) if np.isnan(e.values).any()]
    _warn_of_missing_effects(stepped, [name for name in unknown if name not in stepped])
    return Estimand.stack(effects)


def changes_by_name(
    spec: Spec, change: Any, variables: dict[str, Variable], are_chosen: bool
) -> Mapping[str, Any]:
    """An amount is for the numbers among the variables, and a pair for those that were chosen."""
    if isinstance(change, Mapping):
        if unused := [name for name in read_names(list(change), spec) if name not in variables]:
            raise IrlsError(f"change= names {listing(unused)}. Add it to variables=.")
        return change
    if np.ndim(change) and not are_chosen and len(variables) > 1:
        raise IrlsError("A pair in change= is two values of one variable. Name it in variables=.")
    numbers = [name for name, variable in variables.items() if variable.counts is None]
    return dict.fromkeys(variables if np.ndim(change) or not numbers else numbers, change)


def _warn_of_missing_effects(stepped: list[str], others: list[str]) -> None:
    if stepped:
        warn(
            f"The effect of {listing(stepped, show=str)} is NaN: the prediction moves in steps, "
            "and has no slope. Give two values as change=(from, to), or make the step a "
            "column to get its contrast."
        )
    if others:
        warn(
            f"The effect of {listing(others, show=str)} is NaN: changing it alone leads to rows "
            "that have no prediction, through aliased or separated terms, a missing value, or a "
            "mean outside the link's range. A ratio also needs positive means. Compare predict() "
            "at chosen values."
        )


def _contrasts(averages: Averages, labels: list[Label], scale: str) -> Estimand:
    """In each place, the later averages against the first."""
    means, n_places = averages.estimand([{}, *labels]), len(averages.places)
    mean = means.values
    if scale == "ratio":
        means = means.mapped(np.log(mean), 1 / mean, Scale.LOG)
    elif scale == "odds_ratio":
        means = means.mapped(np.log(mean) - np.log1p(-mean), 1 / (mean * (1 - mean)), Scale.LOG)
    later = np.arange(n_places, len(mean))
    return means.differences(later, later % n_places, means.labels[n_places:])


def _may_jump(spec: Spec, name: str) -> bool:
    """Whether the prediction might not be continuous in this variable."""
    return any(can_jump(f.expression, f.variables) for f in spec.factors_using(name))
