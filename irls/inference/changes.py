"""Which change of a variable gives its marginal effect."""

from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.columns.column import Labels
from irls.errors import IrlsError
from irls.formula.spec import Spec
from irls.formula.syntax import can_jump
from irls.formula.terms import Term
from irls.inference.counterfactuals import Change, Contrasts, LinearSlope, Shifts, Slope
from irls.inference.variables import Variable
from irls.matrix.coded import Coding
from irls.model.record import Record


def plan_change(record: Record, name: str, variable: Variable) -> tuple[Change, list[str]]:
    """How to change a variable, and the label of each effect that this gives."""
    spec, term = record.spec, _only_term(record, name)
    if variable.counts is not None:
        values = _baseline_first(
            spec, name, variable.values if variable.moments is None else [0, 1]
        )
        labels = [f"{value} - {values[0]}" for value in values[1:]]
        if term is None or not record.estimate.basis.is_identity:
            return Contrasts(name, values), labels
        return Shifts(name, spec.term_columns[term], _codings(spec, term, values)), labels
    if variable.moments is None or variable.extent is None:
        raise IrlsError(
            f"{name} is neither a number nor a factor, so it has no marginal effect. Refit with "
            "the columns derived from it as columns of the data."
        )
    if term is not None:
        return LinearSlope(name, int(spec.term_columns[term][0])), ["dY/dX"]
    spread = float(np.sqrt(variable.moments.squares / variable.moments.count)) or 1.0
    # Small steps near zero keep log(x) and sqrt(x) inside their domain.
    clearance = max(variable.extent.low, -variable.extent.high)
    least = min(1e-4 * spread, clearance if clearance > 0 else np.inf)
    return Slope(name, least, spread), ["dY/dX"]


def _only_term(record: Record, name: str) -> Term | None:
    """The term that is just this variable or `C()` of it, if nothing else uses the variable."""
    spec = record.spec
    term, *others = spec.terms_using[name]
    if others or len(term.factors) > 1 or name in spec.offset_columns:
        return None
    factor = spec.factors[term.factors[0]]
    is_own = factor.own_column is not None and factor.columns == (name,)
    return term if is_own and record.estimate.is_ordinary else None


def _baseline_first(spec: Spec, name: str, values: list[Any]) -> list[Any]:
    for factor in spec.factors.values():
        if name == factor.own_column and factor.levels and factor.levels.reference is not None:
            order = {level: i for i, level in enumerate(factor.levels.values)}
            baseline = factor.levels.values[factor.levels.reference]
            values = sorted(values, key=lambda value: (value != baseline, order.get(value, 0)))
    return values


def _codings(spec: Spec, term: Term, values: list[Any]) -> Floats:
    """A one-factor term's columns at each value."""
    if (levels := spec.factors[term.factors[0]].levels) is None:
        return np.array(values, np.float64)[:, None]
    (((_, full),),) = term.subterms
    coding = Coding(spec.term_columns[term], len(levels.values), levels.contrast(full).values)
    return coding.matrix()[levels.encode(Labels(np.arange(len(values)), values))]


def may_jump(spec: Spec, name: str) -> bool:
    """Whether the prediction might not be continuous in this variable."""
    return any(
        name in factor.columns and can_jump(factor.expression, factor.variables)
        for factor in spec.factors.values()
    )
