"""A variable's ratio through all its terms, with the variables that it interacts with held still.

It is exp(c′β), where c is the difference between two rows of X. The other terms cancel.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Floats
from irls.columns.column import Column
from irls.columns.identify import arbitrary
from irls.columns.table import Table
from irls.effects.averages import combinations
from irls.effects.changes import levels_of, step, values_to_show
from irls.effects.estimand import Estimand, Label, Scale, joined, require_few
from irls.effects.hypothesis import compared
from irls.effects.indicators import indicator_counts, row_amounts
from irls.effects.marginal import changes_by_name
from irls.effects.new_rows import require_rowwise
from irls.effects.population import MAX_GROUPS, Population
from irls.effects.ratios import ratio_name
from irls.effects.subgroups import interaction_p_value
from irls.effects.variables import (
    Variable,
    checked_column,
    read_at,
    read_names,
    require_not_absorbed,
)
from irls.errors import IrlsError, counted, listing, warn
from irls.formula.encode import Encoder
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.sources.batch import Batch


@dataclass(frozen=True)
class Comparison:
    """A variable at `value` against `reference`, in a `stratum` of other variables."""

    name: str
    value: Any
    reference: Any
    stratum: Label
    step: str = ""
    """Such as '+1', if the pair stands for any step of that size along a straight line."""

    @property
    def term(self) -> str:
        pair = f"{formatting.value(self.value)} vs {formatting.value(self.reference)}"
        where = ", ".join(f"{k} = {formatting.value(v, 4)}" for k, v in self.stratum.items())
        return f"{self.name}: {self.step or pair}{where and f' at {where}'}"


def ratios(
    fitted: FittedModel,
    variables: Mapping[str, Variable],
    comparisons: list[Comparison],
    absorbed: Collection[str],
) -> Estimand:
    """The logarithm of each ratio. All are of one variable, and in strata of the same others."""
    name, labels = comparisons[0].name, [{"term": comparison.term} for comparison in comparisons]
    unidentified = {}
    if name in absorbed:
        values = _both_sides(variables, comparisons)[name]
        unidentified[name] = np.subtract(*np.split(arbitrary(values), 2))
    estimand = Estimand.linear(fitted, labels, _contrasts(fitted, variables, comparisons))
    return replace(estimand, scale=Scale.LOG, unidentified=unidentified)


def _both_sides(
    variables: Mapping[str, Variable], comparisons: list[Comparison]
) -> dict[str, Column]:
    """A row for each comparison's value, and then one for each reference."""
    given = {key: [c.stratum[key] for c in comparisons] * 2 for key in comparisons[0].stratum}
    given[comparisons[0].name] = [c.value for c in comparisons] + [c.reference for c in comparisons]
    return {key: checked_column(key, v, variables[key].example) for key, v in given.items()}


def _contrasts(
    fitted: FittedModel, variables: Mapping[str, Variable], comparisons: list[Comparison]
) -> Floats:
    require_rowwise(fitted.spec)
    part, columns = fitted.spec.part_using([comparisons[0].name])
    table = Table(_both_sides(variables, comparisons), 2 * len(comparisons))
    rows = Encoder(part, table).design().to_array()
    contrasts = np.zeros((len(comparisons), len(fitted.parameters)))
    contrasts[:, fitted.positions[columns]] = np.subtract(*np.split(rows, 2))
    return contrasts


def moderators(fitted: FittedModel, name: str) -> list[str]:
    """The other variables of the terms that use this one."""
    part, _ = fitted.spec.part_using([name])
    return [other for other in part.variables if other != name]


def conditional_table(
    fitted: FittedModel,
    population: Population,
    variables: Any,
    by: Any,
    at: Any,
    reference: Any,
    change: Any,
    hypothesis: Any,
    alpha: float,
) -> pd.DataFrame:
    """The columns of `odds_ratios`, then one for each variable that is held or runs on a curve.

    Subgroups, which are those of `by`, end in the reference's counts and the interaction's test.
    """
    spec, heading = fitted.whole or fitted.spec, ratio_name(fitted).replace(" ", "_")
    by, at = read_names(by, spec, "by"), read_at(at, spec)
    free = [name for name in spec.free_variables if name not in by]
    names = free if variables is None else read_names(variables, spec)
    if not names or {*names} & {*by}:
        raise IrlsError("Name the variable of the ratio in variables=, and others in by=.")
    require_not_absorbed(spec, names)
    references = read_references(reference, names, fitted)
    changes = {}
    if change is not None:
        changes = dict(
            changes_by_name(spec, change, population.variables(names), variables is not None)
        )
    if fitted.whole:  # a part's ratios do not depend on the variables that it lacks
        own = fitted.spec.variables
        names, by = ([name for name in each if name in own] for each in (names, by))
        at = {name: values for name, values in at.items() if name in own}
        if not names:
            return pd.DataFrame()
    needed = [*names, *by, *at, *(other for name in names for other in moderators(fitted, name))]
    described = population.variables(needed)
    if variables is None:  # a time has no unit, unless at= gives it values
        names = [name for name in names if not described[name].seconds or name in at] or names
    is_pairwise, groups = isinstance(hypothesis, str) and hypothesis == "pairwise", []
    bases = []
    for name in names:
        given = references.get(name)
        if changes.get(name) is None:
            pairs, rise = _pairs(population, name, described[name], at.get(name), given)
        elif name in at:
            raise IrlsError(f"change= and at= both give the values of {name}. Leave one out.")
        else:
            pairs, rise = _changed(population.spec, name, described[name], changes[name], given)
        if is_pairwise and len(pairs) > 1:
            pairs, hypothesis = _all_pairs(pairs), None
        strata = _strata(fitted, population, described, name, by, at)
        require_few(len(strata) * len(pairs), "This")
        groups.append([Comparison(name, *pair, s, rise) for s in strata for pair in pairs])
        # Subgroups are compared where any other moderators are the same.
        others = [{k: v for k, v in each.items() if k not in by} for each in strata]
        bases.append([others.index(each) for each in others])
    estimand = Estimand.stack([ratios(fitted, described, g, population.absorbed) for g in groups])
    if unknown := np.count_nonzero(np.isnan(estimand.values)):
        warn(
            f"The fit does not determine {counted(unknown, 'ratio')}, given as NaN: a stratum "
            "lacks one of the levels, or its terms are aliased or separated. Merge sparse levels."
        )
    if is_pairwise and len(estimand.values) == 1:
        hypothesis = None  # two levels are their own only pair
    if len(groups) > 1 and hypothesis == "reference":
        raise IrlsError("hypothesis='reference' compares one variable's ratios. Name it alone.")
    estimand = compared(estimand, hypothesis, len(pairs) if len(strata) > 1 else 1)
    table = estimand.table(alpha).rename(columns={"hypothesis": "term"})
    if estimand.scale is not Scale.LOG:
        return table
    table = table.rename(columns={"estimate": heading})
    table = table[["term", heading, "conf_low", "conf_high", "p_value"]]
    if hypothesis is not None:
        return table.assign(events=np.nan, total=np.nan)
    counts = [_counts(fitted, population, described, group) for group in groups]
    table[["events", "total"]] = np.concatenate(counts)
    places = [_place(c, described[c.name], table) for group in groups for c in group]
    table = table.join(pd.DataFrame(places))
    if not by:
        return table
    compared_with = ([replace(c, value=c.reference) for c in group] for group in groups)
    counts = [_counts(fitted, population, described, group) for group in compared_with]
    table[["reference_events", "reference_total"]] = np.concatenate(counts)
    tests = [
        interaction_p_value(
            fitted, np.array(np.split(_contrasts(fitted, described, group), len(own))), own
        )
        for group, own in zip(groups, bases, strict=True)
    ]
    return table.assign(p_interaction=np.repeat(tests, [*map(len, groups)]))


def read_references(reference: Any, names: list[str], fitted: FittedModel) -> dict[str, Any]:
    """The user's `reference`, which for one variable may be a bare value."""
    if reference is not None and not isinstance(reference, Mapping):
        if len(names) > 1:
            raise IrlsError("With several variables, reference= takes a dict of them and values.")
        reference = {names[0]: reference}
    values = read_at(reference, fitted.whole or fitted.spec, option="reference")
    if wrong := [name for name in values if name not in names or len(values[name]) > 1]:
        raise IrlsError(
            f"reference= takes one value for a variable whose ratio is asked for, which is not so "
            f"for {listing(wrong)}. Hold other variables still with at=."
        )
    return {name: value for name, (value,) in values.items()}


def _pairs(
    population: Population, name: str, variable: Variable, values: Any, reference: Any
) -> tuple[list[tuple[Any, Any]], str]:
    """Each value with its reference, and the `step` of their comparisons."""
    is_factor, is_given = variable.counts is not None, values is not None
    if not is_factor and not is_given and reference is None:
        if _is_straight(population.spec, name):
            return [(1, 0)], "+1"
        values = values_to_show(population, name, variable)
        reference = values[(len(values) - 1) // 2]
    values = values or values_to_show(population, name, variable)
    if reference is None and len(values) == 1:
        if not is_factor:
            raise IrlsError(f"A ratio compares two values of {name}. Give the other in reference=.")
        reference = levels_of(population.spec, name, variable)[0]
    if reference is None:
        reference, *values = values
    elif not is_given:
        own = formatting.value(variable.matching_value(reference))
        values = [value for value in values if formatting.value(value) != own]
    return [(value, reference) for value in values], ""


def _changed(
    spec: Spec, name: str, variable: Variable, change: Any, start: Any
) -> tuple[list[tuple[Any, Any]], str]:
    """The one pair that a `change` makes, from any `start`, and the `step` of its comparison."""
    if np.ndim(change) == 1 and len(change) == 2:
        if start is not None:
            raise IrlsError("A pair in change= begins with its reference. Leave reference= out.")
        first, second = read_at({name: change}, spec)[name]
        return [(second, first)], ""
    if variable.moments is None or variable.seconds or not isinstance(start, Real | None):
        raise IrlsError(
            f"{name} cannot change by an amount. Compare two of its values with change=(from, to)."
        )
    amount, label = step(name, variable, change)
    if start is not None:
        return [(float(start) + amount, start)], ""
    if not _is_straight(spec, name):
        raise IrlsError(
            f"{name} does not enter as a straight line, so the ratio for a change depends on where "
            "it starts. Give that value as reference=."
        )
    return [(amount, 0)], label


def _is_straight(spec: Spec, name: str) -> bool:
    return all(factor.expression.column == name for factor in spec.factors_using(name))


def _all_pairs(pairs: list[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """From each value against one reference, every later value against every earlier one."""
    levels = dict.fromkeys([pairs[0][1], *(value for value, _ in pairs)])
    require_few(len(levels) * (len(levels) - 1) // 2, "hypothesis='pairwise'")
    return [(later, earlier) for earlier, later in itertools.combinations(levels, 2)]


def _strata(
    fitted: FittedModel,
    population: Population,
    variables: Mapping[str, Variable],
    name: str,
    by: list[str],
    at: Mapping[str, list[Any]],
) -> list[Label]:
    """Each level of a factor that the variable interacts with has a ratio of its own."""
    choices, interacting = {}, moderators(fitted, name)
    for other in dict.fromkeys([*by, *at, *interacting]):
        if other == name:
            continue
        if other in at:
            choices[other] = at[other]
        elif other in by or variables[other].counts is not None:
            choices[other] = values_to_show(population, other, variables[other])
        elif variables[other].typical is None:
            raise IrlsError(f"The ratio of {name} depends on {other}. Give at= for it, or data=.")
        else:
            choices[other] = [variables[other].typical]
    if idle := [other for other in by if other not in interacting]:
        warn(
            f"The model has no interaction of {name} with {listing(idle, show=str)}, so it "
            f"gives all those strata one ratio. For their own, fit {name} * {idle[0]}."
        )
    return combinations(choices)


def _place(comparison: Comparison, variable: Variable, table: pd.DataFrame) -> Label:
    """A row's stratum and its point on a curve, under names that the table does not have yet."""
    is_curve = variable.counts is None and not comparison.step
    place = comparison.stratum | ({comparison.name: comparison.value} if is_curve else {})
    taken = dict.fromkeys([*table.columns, "estimate"])
    return dict(list(joined(taken, place).items())[len(taken) :])


def _counts(
    fitted: FittedModel,
    population: Population,
    variables: Mapping[str, Variable],
    comparisons: list[Comparison],
) -> Floats:
    """The events and the total of the fitted rows at each level, where factors pick them out."""
    names = [comparisons[0].name, *comparisons[0].stratum]
    sizes = [len(variables[name].counts or ()) for name in names]
    if (
        population.fitted_rows is None
        or not population.has_counts
        or not 0 < np.prod(sizes, dtype=float) <= MAX_GROUPS
    ):
        return np.full((len(comparisons), 2), np.nan)
    used = population.fitted_rows if population.fit is None else population.fit.rows
    cells = Population(population.spec, used, by={name: name for name in names}).sum(_tally)
    tallies = {tuple(map(_key, cell.values())): sums for cell, sums in cells}
    typed = ({c.name: c.value} | c.stratum for c in comparisons)
    keys = [
        tuple(_key(variables[name].matching_value(cell[name])) for name in names) for cell in typed
    ]
    seen = {key[0] for key in tallies}  # a value between a column's 0 and 1 has no rows to count
    sums = [tallies.get(key, (0 if key[0] in seen else np.nan) * cells[0][1]) for key in keys]
    return indicator_counts(fitted, np.array(sums).T).T


def _key(value: Any) -> Any:
    return formatting.level(value) if isinstance(value, str | pd.Interval) else value


def _tally(batch: Batch) -> Floats:
    return np.asarray(row_amounts(batch).sum(axis=1))
