"""A formula matched with a frame's columns, before any row is read."""

import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from irls.columns.column import Labels
from irls.columns.frames import Frame
from irls.columns.read import read_column
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.formula.bars import Bars, RandomText, split_parts
from irls.formula.factor import Factor
from irls.formula.inputs import Inputs, find_inputs
from irls.formula.parse import Formula, FormulaError, most_columns, parse, quoting_hint
from irls.formula.reading import read_used
from irls.formula.resolve import resolve
from irls.formula.smooths import with_by_expanded
from irls.options import Options


@dataclass(slots=True)
class Plan:
    """The resolved factors. `outside` has the caller's arrays that are used like columns."""

    formula: Formula
    response: Factor
    factors: dict[str, Factor]
    offsets: tuple[Factor, ...]
    inputs: Inputs
    outside: dict[str, Any]
    random: list[tuple[RandomText, Formula]]
    zeros: Formula | None

    def locate(self, error: FormulaError) -> IrlsError:
        """The error with a caret under its place in the formula."""
        return _with_spans(self.formula, self.random).locate(error)

    @property
    def all_factors(self) -> list[Factor]:
        return [self.response, *self.factors.values(), *self.offsets]

    @property
    def columns(self) -> list[str]:
        used = [name for factor in self.all_factors for name in factor.columns]
        return list(dict.fromkeys(used + self.inputs.columns))

    def read(self, data: Any) -> Table:
        """Copy the complete rows of the used columns from a frame, or one partition of it."""
        factors = [*self.factors.values(), self.response, *self.offsets]
        return read_used(Frame.of(data), self.outside, self.columns, factors, self.inputs)


def make_plan(text: str, frame: Frame, options: Options, in_memory: bool) -> Plan:
    """Parse the formula and find every name that it and the column options use."""
    if not isinstance(text, str):
        raise IrlsError(
            f"The formula must be text such as 'y ~ x', not of type {type(text).__name__}. "
            "It comes first, and the data second, with the response as one of its columns: "
            "irls.logit('y ~ .', X.assign(y=y)). For arrays X and y, use "
            "irls.sklearn.Classifier().fit(X, y).result_, or its Regressor."
        )
    outside: dict[str, Any] | None = {} if in_memory else None  # Dask takes no arrays
    inputs = find_inputs(options, frame, outside)
    try:
        bars, zeros = split_parts(text, options.zeros)
        _check_bars(text, bars, inputs, frame, in_memory)
        inputs = replace(inputs, absorbed=bars.absorbed, random=bars.groupings)
        if len(bars.groupings) == 1:  # of several, only the rows show which is the outermost
            inputs = replace(inputs, group=bars.groupings[0])
        plan = _resolved(bars, zeros, frame, options, inputs, outside)
    except IrlsError as error:
        raise IrlsError(f"{quoting_hint(text, frame.others(()))}{error}") from None
    return plan if bars.text == text else replace(plan, formula=replace(plan.formula, text=text))


def _resolved(
    bars: Bars,
    zeros: str | None,
    frame: Frame,
    options: Options,
    inputs: Inputs,
    outside: dict[str, Any] | None,
) -> Plan:
    find = partial(resolve, frame=frame, env=options.env, outside=outside)
    formula = parse(bars.text, None, most_columns(options))
    random = [(term, _random_formula(term)) for term in bars.random]
    second = None if zeros is None else parse(zeros)
    if second and options.zeros and options.zeros.text is None:
        second = replace(second, offsets=())
    formulas = [formula, *filter(None, [second])]
    try:
        offset_codes = dict.fromkeys(code for each in formulas for code in each.offsets)
        response, offsets = find(formula.response), tuple(map(find, offset_codes))
        if response.columns and {*response.columns} <= {*bars.columns}:
            raise IrlsError(
                f"The response {response.code} is also after the bar, where its levels would "
                "predict it perfectly. Leave it out there."
            )
        if any("." in each.spans for each in formulas):
            used = {*inputs.columns, *(c for f in (response, *offsets) for c in f.columns)}
            with_dots = (parse(f.text, frame.others(used), most_columns(options)) for f in formulas)
            formulas = [
                replace(a, offsets=b.offsets) for a, b in zip(with_dots, formulas, strict=True)
            ]
        written = formulas[0].factors
        formulas = [with_by_expanded(each, options.env) for each in formulas]
        codes = (code for each in (*formulas, *(own for _, own in random)) for code in each.factors)
        factors = {code: find(code) for code in dict.fromkeys(codes)}
        for code in formulas[0].spans.keys() - {*factors, formula.response, *formula.offsets}:
            if code not in written:
                find(code, outside={})  # so that a misspelt name after a minus is refused
    except FormulaError as error:
        raise _with_spans(formulas[0], random).locate(error) from None
    second = formulas[1] if second else None
    return Plan(formulas[0], response, factors, offsets, inputs, outside or {}, random, second)


def _random_formula(term: RandomText) -> Formula:
    formula = parse(term.formula)
    if formula.offsets or "." in formula.spans:
        raise IrlsError(
            f"A random term of {':'.join(term.grouping)} takes no offset() and no dot. Name its "
            "slopes, as in (1 + time | patient)."
        )
    return formula


def _with_spans(formula: Formula, random: list[tuple[RandomText, Formula]]) -> Formula:
    """The formula with the places of its random terms' factors too."""
    spans = {
        code: span for term, own in random if not term.part for code, span in own.spans.items()
    }
    return replace(formula, spans=spans | formula.spans)


def _check_bars(text: str, bars: Bars, inputs: Inputs, frame: Frame, in_memory: bool) -> None:
    if bars.absorbed and not in_memory:
        raise IrlsError(
            "Fixed effects are solved for over all the rows at once, and irls does not collect "
            "them from Dask. Call .compute() on the columns that the model uses."
        )
    if bars.groupings[1:] and inputs.is_survey and not inputs.cluster:
        raise IrlsError("With several groupings, name the survey's sampling units as cluster=.")
    if inputs.group and bars.columns:
        raise IrlsError(
            "A conditional logit takes its groups from group=, and no bar. Write any other "
            "factor as a term, C(year)."
        )
    if lacking := [name for name in bars.columns if name not in frame]:
        raise IrlsError(f"After the bar: {frame.describe_unknown(lacking[0])}")
    if bars.absorbed:
        _require_no_logical_or(text, len(bars.text), frame)
    for formula, (group, *others), *_ in bars.random:
        slope = formula.partition("~")[2].strip()
        if not others and slope != "1" and _is_boolean(frame, group):
            raise IrlsError(
                f"{group} is True or False, so ({slope} | {group}) could mean two things. For a "
                f"logical or, write I(({slope}) | {group}). Two groups are too few for random "
                f"slopes: let the slope differ by an interaction with {group}."
            )


def _is_boolean(frame: Frame, name: str) -> bool:
    column = read_column(name, frame[name])[0] if name in frame else None
    if isinstance(column, Labels):
        return {*map(type, column.levels)} == {bool}
    return getattr(column, "dtype", None) == np.bool_


def _require_no_logical_or(text: str, bar: int, frame: Frame) -> None:
    """Refuse a bar that patsy would read as an or: before a lone boolean, or between two."""
    is_boolean = partial(_is_boolean, frame)
    before = re.split(r"[^\w.]", text[:bar].rstrip())[-1]
    after, *others = (part.strip() for part in text[bar + 1 :].split("+"))
    if is_boolean(after) and (not others or is_boolean(before)):
        raise IrlsError(
            f"{after} is True or False, so the bar before it could mean two things. For fixed "
            f"effects write | C({after}), and for a logical or, "
            f"I(({before or 'a'} == 1) | {after})."
        )
