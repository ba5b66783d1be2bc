"""Learning a spec: passes over the tables until every factor knows what it needs."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Protocol, TypeAlias

import patsy

from irls.arrays import Floats
from irls.columns.column import Labels, as_labels
from irls.columns.spaces import trimmed
from irls.columns.table import Table
from irls.columns.text import are_numbers, check_levels
from irls.columns.types import NARROW, TIMES, ColumnType, type_of
from irls.errors import IrlsError, listing, warn
from irls.families.family import Family
from irls.formula.encode import option_numbers
from irls.formula.factor import Factor, Value, Witness
from irls.formula.inputs import OptionColumn
from irls.formula.learning import TYPES_DIFFER, Known, TransformState, Unlearned
from irls.formula.levels import FEWER_LEVELS, C, Categorical, LevelCounts, Levels
from irls.formula.parse import MAX_COLUMNS, Formula, most_columns, quoted
from irls.formula.plan import Plan
from irls.formula.response import Response, cleaned, reference_key
from irls.formula.row_counts import RowCounts
from irls.formula.rowwise import check_dropped_rows, is_rowwise, witnesses
from irls.formula.smooths import require_levels
from irls.formula.spec import Part, RandomTerm, Spec, arrange_absorbed
from irls.formula.syntax import expects_text
from irls.formula.terms import arrange
from irls.formula.unpenalized import without_references
from irls.options import Options, Zeros

MAX_FACTORS_IN_TERM = 14


@dataclass(slots=True)
class FactorScan:
    """What some rows show of one factor.

    The `summary` is a statistic that its transform asked for or, once the scan is `final`, its
    width or its `LevelCounts`. The `value` is kept if the rows are all the data. The other fields
    become the `Factor`'s own.
    """

    summary: Any
    final: bool
    rowwise: bool = True
    value: Value | None = None
    types: dict[str, ColumnType] = field(default_factory=dict)
    witnesses: tuple[Witness, ...] = ()

    def __add__(self, other: "FactorScan") -> "FactorScan":
        types = self.types | other.types  # a column with no values in a partition has no type there
        if types != other.types | self.types:
            raise IrlsError(TYPES_DIFFER)
        rowwise = self.rowwise and other.rowwise
        kept = self.witnesses[:2] + other.witnesses[-2:]
        if self.summary is None or other.summary is None:
            return other if self.summary is None else self
        return FactorScan(self.summary + other.summary, self.final, rowwise, None, types, kept)


@dataclass(slots=True)
class Scan:
    """What one pass over the data found. `factors` is empty for a table with no rows."""

    row_counts: RowCounts
    factors: list[FactorScan]

    def __add__(self, other: "Scan") -> "Scan":
        merged = [a + b for a, b in zip(self.factors, other.factors, strict=False)]
        return Scan(self.row_counts + other.row_counts, merged or self.factors or other.factors)


class Reader(Protocol):
    """What a `Distribution` has to say about how its data is read."""

    is_categorical: ClassVar[bool]
    needs_intercept: ClassVar[bool]

    @property
    def family(self) -> Family: ...

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        """How to read the left side, whose levels were `seen` if it is a factor."""


Reduce: TypeAlias = Callable[[Callable[[Table], Scan]], Scan]


def learn_spec(
    plan: Plan, reduce: Reduce, in_memory: bool, reader: Reader, is_absorbed: bool, options: Options
) -> tuple[Spec, RowCounts, dict[str, Value]]:
    """The spec, the count of rows, and, if all the rows are in one table, the factors' values."""
    factors = plan.all_factors
    has_labels = reader.is_categorical or options.event is not None
    scan = _scan_until_learned(plan, reduce, in_memory, has_labels, options.missing)
    values = {}
    for factor, found in zip(factors, scan.factors, strict=True):
        factor.types, factor.witnesses, factor.rowwise = found.types, found.witnesses, found.rowwise
        if not (in_memory or factor.rowwise):
            raise factor.refusal(
                "its value on a row depends on other rows, so it would differ by partition. "
                "Use center(x) or standardize(x), or compute it first and put the number, or "
                "a ready column, in the formula"
            )
        if found.value is not None:
            values[factor.code] = found.value
    unused = dict(options.reference or {})
    for factor, found in zip(plan.factors.values(), scan.factors[1:], strict=False):
        _set_coding(factor, found.summary, unused, in_memory)
    if reader.is_categorical:
        unused.pop(reference_key(plan.response, unused), None)
    if unused:
        raise IrlsError(
            f"reference names {listing(unused)}, which is no factor of the formula. "
            "A column of numbers becomes one when written C(column)."
        )
    summary = scan.factors[0].summary
    counts = cleaned(summary, reader.is_categorical) if isinstance(summary, LevelCounts) else None
    response = reader.learn_response(plan.response, counts, options)
    return _assemble(plan, response, reader, is_absorbed, options), scan.row_counts, values


def _scan_until_learned(
    plan: Plan, reduce: Reduce, in_memory: bool, has_labels: bool, missing: str
) -> Scan:
    """The final scan of each of `all_factors`. On Dask, each statistic of a transform takes a pass.

    If the response `has_labels`, it is a factor even if it holds numbers.
    """
    factors = plan.all_factors
    final: dict[int, FactorScan] = {}
    while waiting := [i for i in range(len(factors)) if i not in final]:
        asked = [(factors[i], has_labels and i == 0) for i in waiting]
        scan = reduce(partial(_scan, asked, plan.inputs.freq_weights, in_memory))
        scan.row_counts.check(missing)
        for i, found in zip(waiting, scan.factors, strict=True):
            if found.final:
                final[i] = found
            elif found.summary is None:
                raise factors[i].refusal("its transform has only missing values. Leave it out")
            else:
                factors[i].learned.append(found.summary.finish())
    return Scan(scan.row_counts, [final[i] for i in range(len(factors))])


def _scan(
    asked: list[tuple[Factor, bool]], column: OptionColumn | None, in_memory: bool, table: Table
) -> Scan:
    if not table.n_rows:
        return Scan(RowCounts.of(table), [])
    freq_weights = None if column is None else _frequencies(table, column)
    found = [_scan_factor(*each, table, freq_weights, in_memory) for each in asked]
    return Scan(RowCounts.of(table), found)


def _frequencies(table: Table, column: OptionColumn) -> Floats:
    counts = option_numbers(table, column)
    bad = counts[(counts < 0) | (counts % 1 != 0)]
    if len(bad):
        raise IrlsError(
            f"freq_weights ({column.label}) must be whole numbers, zero or more, but has "
            f"{bad[0]:g}. For other positive weights use weights=."
        )
    return counts


def _scan_factor(
    factor: Factor, has_labels: bool, table: Table, freq_weights: Floats | None, in_memory: bool
) -> FactorScan:
    if factor.expression.column is not None:
        value = factor.evaluate(table)
        found = FactorScan(None, final=True)
    else:
        if not (
            in_memory or factor.own_column or expects_text(factor.expression, factor.variables)
        ):
            for name in factor.columns:
                column = table.columns[name]
                if isinstance(column, Labels) and not column.declared:
                    _refuse_numbers_as_text(factor, name, column.levels)
        try:
            value = factor.evaluate(table, TransformState(factor.learned, freq_weights, in_memory))
        except Unlearned as request:
            return FactorScan(request.summary, final=False)
        found = FactorScan(None, final=True, rowwise=is_rowwise(factor, table, value))
        if in_memory and not found.rowwise:
            check_dropped_rows(factor, table, value)
        if found.rowwise and factor.variables:
            found.witnesses = witnesses(factor, table, value)
        found.types = _types(factor, table)
    if has_labels and not isinstance(value, Categorical):
        if len(value) != 1:
            raise factor.refusal("the response must be one column")
        value = C(as_labels(value[0] if (value % 1).any() else value[0].astype(int)))
    if isinstance(value, Categorical):
        try:
            found.summary = LevelCounts.of(value, freq_weights)
        except IrlsError as error:
            raise factor.refusal(error) from None
    else:
        found.summary = Known(len(value))
    found.value = value if in_memory else None
    return found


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


def _set_coding(
    factor: Factor, summary: Known | LevelCounts, reference: dict[str, Any], in_memory: bool
) -> None:
    """Give a factor its width or its levels, and remove its baseline from `reference`."""
    if isinstance(summary, Known):
        factor.width = summary.value
        return
    if factor.expression.column is not None:
        check_levels(factor.expression.column, factor.code, summary.counts, summary.typed)
        if not in_memory and summary.is_text:
            _refuse_numbers_as_text(factor, factor.expression.column, summary.counts)
    try:
        factor.levels = Levels.learn(summary, reference.pop(reference_key(factor, reference), None))
    except (ValueError, TypeError, patsy.PatsyError) as error:
        raise factor.refusal(getattr(error, "message", error)) from None
    if len(factor.levels.values) == 1:
        warn(
            f"{factor.code} has only one level in the rows used, {factor.levels.values[0]!r}, so "
            "it has no effect to estimate. Leave it out of the formula."
        )


def _assemble(
    plan: Plan, response: Response, reader: Reader, is_absorbed: bool, options: Options
) -> Spec:
    require_levels(plan.formula, plan.factors)
    limit = most_columns(options)
    sizes = {code: len(f.levels.values) for code, f in plan.factors.items() if f.levels}
    formulas = (
        [plan.formula, plan.zeros or plan.formula, *(own for _, own in plan.random)]
        if sizes
        else []
    )
    for term in (term for formula in formulas for term in formula.terms):
        counts = [sizes[code] for code in term if code in sizes]
        if len(counts) > MAX_FACTORS_IN_TERM or math.prod(counts) > 10 * MAX_COLUMNS:
            raise _too_wide(math.prod(counts), ":".join(term), limit)
    written = plan.formula.terms
    if reader.needs_intercept and () not in written:
        written = ((), *written)
    if is_absorbed:
        terms = arrange_absorbed(written, plan.factors, plan.inputs)
    else:
        terms = arrange(written, frozenset(sizes))
    random = tuple(
        RandomTerm(
            text.grouping, arrange(own.terms, frozenset(sizes)), text.is_correlated, text.part
        )
        for text, own in plan.random
    )
    parts = response, plan.factors, terms, plan.offsets, plan.inputs
    spec = Spec(plan.formula.text, *parts, random=random)
    if plan.zeros and options.zeros:
        spec = _with_zero_part(spec, plan.formula, plan.zeros, options.zeros)
    if options.unpenalized is not None:
        spec = without_references(spec, options.unpenalized)
    if sizes or any(factor.width > 1 for factor in plan.factors.values()):
        if (total := sum(map(spec.width, spec.terms))) > limit:
            raise _too_wide(total, max(spec.terms, key=spec.width).name, limit)
        if not (total or is_absorbed):
            raise IrlsError("The model has no columns. Keep the intercept.")
    return spec


def _with_zero_part(spec: Spec, first: Formula, second: Formula, zeros: Zeros) -> Spec:
    """Each part is coded as it would be alone. Terms of levels stay first, as in patsy."""
    categorical = frozenset(code for code, factor in spec.factors.items() if factor.levels)
    own = spec.terms, arrange(second.terms, categorical)
    every = dict.fromkeys([*arrange(((),), categorical), *own[0], *own[1]])
    terms = tuple(sorted(every, key=lambda term: not categorical.issuperset(term.factors)))
    parts = tuple(map(Part, zeros.names, own, (first.offsets, second.offsets)))
    return replace(spec, terms=terms, parts=parts, zeros=(zeros.text or "").strip())


def _too_wide(n_columns: int, term: str, limit: int) -> IrlsError:
    return IrlsError(
        f"The model would have about {n_columns:,} columns, over the limit of {limit:,}. "
        f"The widest term is {term}: drop it, or give it fewer columns. {FEWER_LEVELS}."
    )
