"""Estimates against one variable, as `plot_effect` draws it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls import formatting
from irls.columns.table import is_numeric
from irls.effects.averages import margins
from irls.effects.conditional import Comparison, moderators, ratios, read_references
from irls.effects.estimand import Scale
from irls.effects.grid import ReferenceGrid, axis_points
from irls.effects.population import Population
from irls.effects.prediction import has_additive_effects
from irls.effects.variables import Variable, read_at, read_names, require_variables
from irls.errors import IrlsError, listing
from irls.formula.response import Response
from irls.inference.fitted import FittedModel

MAX_LEVELS, MAX_SERIES = 60, 8
CURVE_POINTS = 401
AVERAGE_POINTS = 61  # each is a prediction for all the rows

Tables: TypeAlias = list[pd.DataFrame]
"""For each outcome, the estimates and bounds at each point of the axis."""


@dataclass(frozen=True)
class Curves:
    """For each value of `by`, a table of estimates and bounds with a row for each point of `x`.

    `series` has those of each outcome, or of only None. `x` is an array for a number, and a list of
    levels for a factor.
    """

    x: Any
    series: dict[Any, list[tuple[Any, pd.DataFrame]]]
    held: dict[str, Any]
    quantity: str

    def chosen(
        self, response: Response, by: str | None, outcome: Any
    ) -> tuple[str | None, list[tuple[Any, pd.DataFrame]], str]:
        """The legend's title, the series and the quantity, for one `outcome` or for them all."""
        name = response.factor.code
        if None in self.series:
            if outcome is not None:
                raise IrlsError("outcome= chooses among several curves, and here is one. Drop it.")
            return by, self.series[None], self.quantity
        if outcome is None:
            if by is not None or len(self.series) > MAX_SERIES:
                raise IrlsError(
                    "Each outcome would get a series, which leaves no room for by=, or for over "
                    f"{MAX_SERIES} outcomes. Draw one, as with outcome={[*self.series][-1]!r}."
                )
            return name, [(k, tables[0][1]) for k, tables in self.series.items()], self.quantity
        shown = {formatting.value(k): tables for k, tables in self.series.items()}
        text = formatting.value(outcome)
        if text not in shown:
            raise IrlsError(f"outcome={outcome!r} has no curve. Use one of {listing(self.series)}.")
        quantity = self.quantity.replace(": each outcome against", f": {text} against")
        return by, shown[text], quantity.replace(f"P({name})", f"P({name} = {text})")


def effect_curves(
    fitted: FittedModel,
    population: Population,
    variable: str,
    by: str | None,
    at: Any,
    reference: Any,
    average: bool,
    alpha: float,
) -> Curves:
    """Predictions with the other variables held still, their `average`, or comparisons with a
    `reference`: ratios, or differences in η where the link gives no ratio.
    """
    varying = [variable] if by is None else [variable, by]
    require_variables("plot_effect", varying, fitted.spec)
    if variable == by:
        raise IrlsError(f"by={by!r} is the variable on the x axis. Name another, or leave it out.")
    if average and reference is not None:
        raise IrlsError(
            "reference= draws conditional comparisons, and average= average predictions. Choose "
            "one. For a ratio of averages use marginal_effects(change=(from, to), scale='ratio')."
        )
    at = read_at(at, fitted.spec)
    others = moderators(fitted, *read_names(variable, fitted.spec)) if reference is not None else []
    is_held = not average and reference is None
    needed = [*population.settable, *varying, *at] if is_held else [*varying, *at, *others]
    variables = population.variables(needed)
    grid = ReferenceGrid.of(fitted, variables, varying, at)
    values = [None] if by is None else _values(by, variables[by], at, MAX_SERIES)
    grids = [grid if by is None else grid.holding({by: value}) for value in values]
    takes_rows = average or has_additive_effects(fitted)
    x = _axis(variable, variables[variable], at, AVERAGE_POINTS if takes_rows else CURVE_POINTS)
    outcomes, quantity = list(fitted.spec.response.outcomes), fitted.mean_quantity
    if reference is not None:
        (reference,) = read_references(reference, [variable], fitted).values()
        tables = [_comparisons(each, population, variable, x, reference, alpha) for each in grids]
        against = f"{variable} = {formatting.value(reference)}"
        kind = fitted.ratio_name or f"difference in {fitted.linear_quantity}"
        gap = "\n" if len(kind) > 30 else " "  # or the label outgrows its axis
        quantity = f"{kind[0].upper()}{kind[1:]}{gap}against {against}"
        if outcomes and fitted.ratio_name:
            quantity += f",\n{fitted.quantity}"
        outcomes = fitted.parameters.headings
    elif takes_rows:
        tables = [_averages(each, population, variable, x, alpha) for each in grids]
        quantity = f"Average {quantity}" if average else quantity
    else:
        tables = [_predictions(each, variable, x, alpha) for each in grids]
    series = {
        outcome: [(value, each[k]) for value, each in zip(values, tables, strict=True)]
        for k, outcome in enumerate(outcomes or [None])
    }
    return Curves(x, series, grid.held, quantity)


def _comparisons(
    grid: ReferenceGrid, population: Population, name: str, x: Any, reference: Any, alpha: float
) -> Tables:
    comparisons = [Comparison(name, point, reference, grid.held) for point in x]
    scale = Scale.LOG if grid.fitted.ratio_name else Scale.PLAIN
    found = (
        ratios(each, grid.variables, comparisons, population.absorbed)
        for each in grid.fitted.by_predictor
    )
    return [replace(each, scale=scale).table(alpha) for each in found]


def _averages(
    grid: ReferenceGrid, population: Population, name: str, x: Any, alpha: float
) -> Tables:
    at = {name: list(x)} | {other: [value] for other, value in grid.held.items()}
    averages = margins(grid.fitted, population, None, at, "mean")
    table = replace(averages, is_curve=isinstance(x, np.ndarray)).table(alpha)
    count = len(grid.fitted.spec.response.outcomes) or 1  # the outcome varies fastest
    return [table.iloc[k::count] for k in range(count)]


def _predictions(grid: ReferenceGrid, name: str, x: Any, alpha: float) -> Tables:
    if isinstance(x, np.ndarray):
        return grid.intervals({name: x}, alpha)
    by_level = [grid.holding({name: level}).intervals({}, alpha) for level in x]
    return [pd.concat(parts) for parts in zip(*by_level, strict=True)]


def _axis(name: str, variable: Variable, at: Mapping[str, list[Any]], count: int) -> Any:
    if variable.counts is not None or not is_numeric(variable.example):
        return _values(name, variable, at, MAX_LEVELS)
    if name not in at:
        if variable.extent is None:
            raise IrlsError(f"A loaded model needs data=, or at={{{name!r}: [low, high]}}.")
        return axis_points(variable, count)
    if np.asarray(at[name]).dtype.kind not in "fiu" or min(at[name]) == max(at[name]):
        raise IrlsError(f"at must give a range of numbers for {name}, as [low, high].")
    return np.linspace(min(at[name]), max(at[name]), count)


def _values(name: str, variable: Variable, at: Mapping[str, list[Any]], limit: int) -> list[Any]:
    """Those in `at`; else a factor's levels, or a number's mean and a deviation to each side."""
    if name in at:
        values = at[name]
    elif variable.counts is not None:
        values = variable.values
    elif variable.moments is None and is_numeric(variable.example):
        raise IrlsError(f"A loaded model needs data=, or the values of {name} in at=.")
    elif variable.moments is not None and variable.extent is not None:
        three = variable.typical + variable.spread * np.array([-1, 0, 1])
        values = np.unique(three.clip(variable.extent.low, variable.extent.high)).tolist()
    else:
        raise IrlsError(f"{name} is neither a number nor a factor. Give its values in at=.")
    if not 0 < len(values) <= limit:
        raise IrlsError(
            f"{name} has {len(values):,} values, but the plot can show 1 to {limit}. "
            f"Choose them with at={{{name!r}: [...]}}."
        )
    return values
