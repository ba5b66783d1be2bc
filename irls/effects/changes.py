"""Which change of a variable gives its marginal effect."""

from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.columns.column import Labels
from irls.columns.table import Table
from irls.effects.counterfactuals import Change, Contrasts, LinearSlope, Shifts, Slope
from irls.effects.variables import Variable, column_of
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.spec import Spec
from irls.formula.syntax import can_jump
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.matrix.coded import Coding


def plan_change(fitted: FittedModel, name: str, variable: Variable) -> tuple[Change, list[str]]:
    """How to change a variable, and the label of each effect that this gives."""
    spec, term = fitted.spec, _only_term(fitted, name)
    if variable.counts is not None:
        values = _baseline_first(spec, name, variable) if variable.moments is None else [0, 1]
        labels = [f"{value} - {values[0]}" for value in values[1:]]
        if term is None or not fitted.estimate.basis.is_identity:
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
    return Slope(name, spread), ["dY/dX"]


def _only_term(fitted: FittedModel, name: str) -> Term | None:
    """The term that is just this variable or `C()` of it, if nothing else uses the variable."""
    spec = fitted.spec
    term, *others = spec.terms_using[name]
    if others or len(term.factors) > 1 or name in spec.offset_columns:
        return None
    factor = spec.factors[term.factors[0]]
    is_own = factor.own_column is not None and factor.columns == (name,)
    return term if is_own and fitted.estimate.is_ordinary else None


def _baseline_first(spec: Spec, name: str, variable: Variable) -> list[Any]:
    """A variable's values, in the order of the levels that they give, the baseline first."""
    values = variable.values
    for factor in spec.factors.values():
        if factor.columns != (name,) or not factor.levels or factor.levels.reference is None:
            continue
        # I(g == 'a') on two values has False for its baseline, which nobody chose.
        is_chosen = factor.own_column is not None or factor.levels.values != [False, True]
        if is_chosen and len(values) == len(factor.levels.values):
            table = Table({name: column_of(values, variable.example)}, len(values))
            codes = Encoder(spec, table).cells((factor.code,)).codes
            order = np.argsort(np.where(codes == factor.levels.reference, -1, codes), kind="stable")
            return [values[i] for i in order]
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
