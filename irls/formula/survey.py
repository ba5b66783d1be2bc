"""Learning a spec: passes over the tables until every factor knows what it needs."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import patsy

from irls.columns.column import Labels, as_labels
from irls.columns.spaces import trim, trimmed
from irls.columns.table import Table
from irls.columns.text import are_numbers, check_levels
from irls.columns.types import NARROW, TIMES, ColumnType, type_of
from irls.errors import IrlsError, listing, warn
from irls.formula.census import Census
from irls.formula.encode import option_numbers
from irls.formula.factor import Factor, Value, Witness
from irls.formula.learning import TYPES_DIFFER, Known, Memory, Unlearned
from irls.formula.levels import FEWER_LEVELS, C, Categorical, LevelCounts, Levels
from irls.formula.parse import MAX_COLUMNS, quoted
from irls.formula.plan import Plan
from irls.formula.response import Response
from irls.formula.rowwise import is_rowwise, witnesses
from irls.formula.spec import Spec
from irls.formula.syntax import expects_text
from irls.formula.terms import arrange

MAX_FACTORS_IN_TERM = 14


class Reading(NamedTuple):
    """The options that say how to read the data."""

    event: Any
    reference: Mapping[str, Any]
    missing: str


@dataclass(slots=True)
class Sighting:
    """What some rows show of a factor: a statistic that it asked for, or, if `final`, its kind."""

    summary: Any
    final: bool
    rowwise: bool = True
    value: Value | None = None
    types: dict[str, ColumnType] = field(default_factory=dict)
    witnesses: tuple[Witness, ...] = ()

    def __add__(self, other: "Sighting") -> "Sighting":
        types = self.types | other.types  # a column with no values in a partition has no type there
        if types != other.types | self.types:
            raise IrlsError(TYPES_DIFFER)
        rowwise = self.rowwise and other.rowwise
        kept = self.witnesses[:2] + other.witnesses[-2:]
        if self.summary is None or other.summary is None:
            return other if self.summary is None else self
        return Sighting(self.summary + other.summary, self.final, rowwise, None, types, kept)


@dataclass(slots=True)
class Survey:
    """One pass's findings. A table with no rows has no sightings."""

    census: Census
    sightings: list[Sighting]

    def __add__(self, other: "Survey") -> "Survey":
        merged = [a + b for a, b in zip(self.sightings, other.sightings, strict=False)]
        return Survey(self.census + other.census, merged or self.sightings or other.sightings)


Reduce: TypeAlias = Callable[[Callable[[Table], Survey]], Survey]


def learn_spec(
    plan: Plan, reduce: Reduce, whole: bool, models_events: bool, reading: Reading
) -> tuple[Spec, Census, dict[str, Value]]:
    """The spec, the count of rows, and, if one table is the `whole` data, the factors' values."""
    factors, (event, reference, missing) = plan.all_factors, reading
    as_factor = [event is not None] + [False] * (len(factors) - 1)
    seen: dict[int, Sighting] = {}
    while waiting := [i for i in range(len(factors)) if i not in seen]:
        asked = [(factors[i], as_factor[i]) for i in waiting]
        survey = reduce(partial(_survey, asked, plan.inputs.freq_weights, whole))
        survey.census.check(missing)
        for i, sighting in zip(waiting, survey.sightings, strict=True):
            if sighting.final:
                seen[i] = sighting
            elif sighting.summary is None:
                raise factors[i].refusal("its transform has only missing values. Leave it out")
            else:
                factors[i].learned.append(sighting.summary.finish())

    values, unused = {}, dict(reference)
    for i, factor in enumerate(factors):
        sighting = seen[i]
        factor.types, factor.witnesses = sighting.types, sighting.witnesses
        if not sighting.rowwise:
            factor.rowwise = False
            if not whole:
                raise factor.refusal(
                    "its value on a row depends on other rows, so it would differ by partition. "
                    "Use center(x) or standardize(x), or compute the statistic first and put the "
                    "number in the formula"
                )
        if sighting.value is not None:
            values[factor.code] = sighting.value
        if 0 < i <= len(plan.factors):
            _settle(factor, sighting.summary, unused, whole)
    if unused:
        raise IrlsError(
            f"reference names {listing(unused)}, which is no factor of the formula. "
            "A column of numbers becomes one when written C(column)."
        )
    response = Response(plan.response, 1 if models_events else None)
    if models_events and isinstance(counts := seen[0].summary, LevelCounts):
        levels = [level for level in counts.finish() if level in counts.counts]
        response = Response.from_levels(plan.response, levels, event)
    return _assemble(plan, response), survey.census, values


def _survey(
    asked: list[tuple[Factor, bool]], freq_weights: str | None, whole: bool, table: Table
) -> Survey:
    if not table.n_rows:
        return Survey(Census.of(table), [])
    copies = None if freq_weights is None else option_numbers(table, "freq_weights", freq_weights)
    if copies is not None and (bad := copies[(copies < 0) | (copies % 1 != 0)]).size:
        raise IrlsError(
            f"freq_weights ({freq_weights}) must be whole numbers, zero or more, but has "
            f"{bad[0]:g}. For other positive weights use weights=."
        )

    def sight(factor: Factor, as_factor: bool) -> Sighting:
        name = factor.expression.column
        memory = None if name is not None else Memory(factor.learned, copies, whole)
        if not (whole or factor.own_column or expects_text(factor.expression, factor.variables)):
            for used in factor.columns:
                if isinstance(column := table.columns[used], Labels) and not column.declared:
                    _refuse_numbers_as_text(factor, used, column.levels)
        try:
            value = factor.evaluate(table, memory)
        except Unlearned as request:
            return Sighting(request.summary, final=False)
        rowwise = name is not None or is_rowwise(factor, table, value)
        kept = witnesses(factor, table, value) if rowwise and factor.variables else ()
        if as_factor and not isinstance(value, Categorical):
            numbers = value[0]
            value = C(as_labels(numbers if (numbers % 1).any() else numbers.astype(int)))
        try:
            summary = (
                LevelCounts.of(value, copies)
                if isinstance(value, Categorical)
                else Known(len(value))
            )
        except IrlsError as error:
            raise factor.refusal(error) from None
        types = {} if name is not None else _types(factor, table)
        return Sighting(summary, True, rowwise, value if whole else None, types, kept)

    return Survey(Census.of(table), [sight(*pair) for pair in asked])


def _types(factor: Factor, table: Table) -> dict[str, ColumnType]:
    types = {}
    for name in factor.columns:
        column = table.columns[name]
        found = type_of(
            trimmed(column) if factor.trims and isinstance(column, Labels) else column, factor.code
        )
        # C() matches its levels by value, which only a time's type or a narrow float's can change.
        if found and (name != factor.expression.labelled or found.get("kind") in (*TIMES, *NARROW)):
            types[name] = found
    return types


def _refuse_numbers_as_text(factor: Factor, name: str, levels: Collection[Any]) -> None:
    if are_numbers(levels):
        raise factor.refusal(
            f"{name!r} holds numbers as text, such as {listing([*levels][:3])}, which is what Dask "
            "makes of Decimals and other Python objects. Convert it with astype(float), or write "
            f"C({quoted(name)}) for a factor"
        )


def _settle(
    factor: Factor, summary: Known | LevelCounts, reference: dict[str, Any], whole: bool
) -> None:
    """Give a factor its width or its levels, and take its entry out of `reference`."""
    if isinstance(summary, Known):
        factor.width = summary.value
        return
    if factor.expression.column is not None:
        check_levels(factor.expression.column, factor.code, summary.counts, summary.typed)
        if not whole and summary.is_text:
            _refuse_numbers_as_text(factor, factor.expression.column, summary.counts)
    names = (factor.code, factor.own_column)
    keys = [key for key in names if key in reference]
    keys = keys or [key for key in reference if trim(key) in map(trim, names)]
    try:
        factor.levels = Levels.learn(summary, reference.pop(keys[0]) if keys else None)
    except (ValueError, TypeError, patsy.PatsyError) as error:
        raise factor.refusal(getattr(error, "message", error)) from None
    if len(factor.levels.values) == 1:
        warn(
            f"{factor.code} has only one level in the rows used, {factor.levels.values[0]!r}, so "
            "it has no effect to estimate. Leave it out of the formula."
        )


def _assemble(plan: Plan, response: Response) -> Spec:
    sizes = {code: len(f.levels.values) for code, f in plan.factors.items() if f.levels}
    for term in plan.formula.terms if sizes else ():
        counts = [sizes[code] for code in term if code in sizes]
        if len(counts) > MAX_FACTORS_IN_TERM or math.prod(counts) > 10 * MAX_COLUMNS:
            raise _too_wide(math.prod(counts), ":".join(term))
    terms = arrange(plan.formula.terms, frozenset(sizes))
    spec = Spec(plan.formula.text, response, plan.factors, terms, plan.offsets, plan.inputs)
    if sizes or any(factor.width > 1 for factor in plan.factors.values()):
        if (total := sum(map(spec.width, terms))) > MAX_COLUMNS:
            raise _too_wide(total, max(terms, key=spec.width).name)
        if not total:
            raise IrlsError("The model has no columns. Keep the intercept.")
    return spec


def _too_wide(n_columns: int, term: str) -> IrlsError:
    return IrlsError(
        f"The model would have about {n_columns:,} columns, over the limit of {MAX_COLUMNS:,}. "
        f"The widest term is {term}: drop it, or give it fewer columns. {FEWER_LEVELS}."
    )
