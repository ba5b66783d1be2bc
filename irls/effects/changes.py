"""Which change of a variable gives its effect, and which of its values stand for it."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from irls import formatting
from irls.columns.table import Table
from irls.effects.counterfactuals import Measure, Setting, Shift
from irls.effects.means import Predictions
from irls.effects.population import Population
from irls.effects.slopes import LinearSlope, Slope
from irls.effects.variables import Variable, column_of, read_at
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel

_FEW_VALUES = 10
_CONTRASTS = {"difference": "{} - {}", "ratio": "{} / {}", "odds_ratio": "odds({}) / odds({})"}


@dataclass(frozen=True)
class Change:
    """A `measure` with a label for each of its effects.

    A slope is its own effect. Of several predictions, each is compared with the first.
    """

    name: str
    measure: Measure
    contrasts: list[str]


def plan_change(
    fitted: FittedModel, name: str, variable: Variable, change: Any, scale: str
) -> Change:
    """How to change a variable, given the user's `change` for it, if any."""
    spec = fitted.spec
    if np.ndim(change) == 1 and len(change) == 2:
        return _between(name, read_at({name: change}, spec)[name], scale)
    _require_amount(change)
    if variable.counts is not None and change is None and scale != "elasticity":
        return _between(name, levels_of(spec, name, variable), scale)
    if variable.moments is None:
        if variable.counts is not None:
            raise IrlsError(
                f"{name} is a factor, so it has no elasticity and cannot change by an amount. "
                "Leave it out, or compare two of its levels with change=(from, to)."
            )
        raise IrlsError(
            f"{name} is neither a number nor a factor, so it has no marginal effect. Refit with "
            "the columns derived from it as columns of the data, or compare two of its values with "
            "change=(from, to)."
        )
    if scale == "elasticity":
        return Change(name, Slope(name, variable, is_elasticity=True), ["eY/eX"])
    if change is None and scale == "difference":
        column = _only_column(fitted, name)
        return Change(
            name, Slope(name, variable) if column is None else LinearSlope(column), ["dY/dX"]
        )
    amount, label = step(name, variable, change or 1)
    settings = [Setting({}), Setting({name: Shift(amount)})]
    return Change(name, Predictions(settings), [label])


def _require_amount(change: Any) -> None:
    is_amount = isinstance(change, Real) and not isinstance(change, bool)
    if not (change is None or (is_amount and 0 < abs(change) < np.inf) or str(change) == "sd"):
        raise IrlsError(
            f"change={change!r} is not known. Use a number other than 0, 'sd', a pair (from, to), "
            "or a dict of variables and those."
        )


def step(name: str, variable: Variable, change: Any) -> tuple[float, str]:
    """The amount by which a number changes, and its label."""
    _require_amount(change)
    amount = variable.deviation if str(change) == "sd" else float(change)
    if not amount > 0 and str(change) == "sd":
        raise IrlsError(f"{name} does not vary in these rows. Give change= as a number.")
    label = f"+1 sd ({amount:.4g})" if str(change) == "sd" else f"{amount:+.12g}"
    return amount, label


def _between(name: str, values: list[Any], scale: str) -> Change:
    first, *others = map(formatting.value, values)
    labels = [_CONTRASTS[scale].format(other, first) for other in others]
    return Change(name, Predictions([Setting({name: value}) for value in values]), labels)


def _only_column(fitted: FittedModel, name: str) -> int | None:
    """The column that is just this variable, if nothing else uses the variable."""
    spec = fitted.spec
    if name in spec.slope_variables:
        return None
    term, *others = spec.terms_using[name]
    if others or len(term.factors) > 1 or name in spec.offset_columns:
        return None
    is_bare = spec.factors[term.factors[0]].expression.column == name
    is_plain = fitted.estimate.is_ordinary and fitted.parameters.equations is None
    return int(spec.term_columns[term][0]) if is_bare and is_plain else None


def levels_of(spec: Spec, name: str, variable: Variable) -> list[Any]:
    """A factor's values, in the order of the levels that they give, the baseline first."""
    if variable.moments is not None:
        return [0, 1]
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


def values_to_show(population: Population, name: str, variable: Variable) -> list[Any]:
    """A factor's levels; a number's values if they are few, else its extremes and quartiles."""
    if variable.counts is not None:
        return levels_of(population.spec, name, variable)
    if not population.require_rows().partitions.in_memory or variable.moments is None:
        raise IrlsError(f"Give the values of {name} to show, as in at={{{name!r}: [...]}}.")
    batch = population.require_rows().in_one_batch("Quartiles")
    x = batch.table.numbers(name)
    has_value = ~np.isnan(x)
    values, places = np.unique(x[has_value], return_inverse=True)
    if len(values) > _FEW_VALUES:
        below = np.bincount(places, batch.row_weights[has_value]).cumsum()
        values = np.unique(values[np.searchsorted(below, below[-1] * np.linspace(0, 1, 5))])
    return list(values.tolist())
