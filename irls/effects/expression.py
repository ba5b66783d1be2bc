"""Arithmetic on estimates, as a user types it, with its gradient."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from irls import formatting
from irls.arrays import Floats
from irls.effects.estimand import Estimand
from irls.errors import IrlsError, listing, warn
from irls.inference.fitted import FittedModel
from irls.inference.names import Names

MAX_LENGTH = 10_000
_STEP = 1e-40
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "exp": np.exp,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "expit": lambda x: 1 / (1 + np.exp(-x)),
    "logit": lambda p: np.log(p / (1 - p)),
    "ndtr": lambda x: scipy.special.ndtr(x),
}


@dataclass(frozen=True)
class Expression:
    """A function of the entries of a vector at these `places`. In the `tree` the first is `_0`."""

    tree: ast.expr
    places: list[int]

    @classmethod
    def read(cls, text: str, names: Names) -> "Expression":
        """Parse a text, and run none of it. An equation is its left side less its right."""
        if len(text) > MAX_LENGTH:
            raise IrlsError(f"The expression is over the limit of {MAX_LENGTH:,} characters.")
        found, around = names.split(text)
        names.require_known(text, around, list(_FUNCTIONS))
        if wide := [name for name in found if len(names.places[name]) != 1]:
            raise names.refusal(text, f"{wide[0]} has several coefficients, so name one of them")
        places = list(dict.fromkeys(names.places[name][0] for name in found))
        symbols = [f" _{places.index(names.places[name][0])} " for name in found]
        code = "".join(map(operator.add, around, [*symbols, ""]))
        sides = code.replace("np.", "").replace("^", "**").replace("==", "=").split("=")
        try:
            if not places or len(sides) > 2:
                raise SyntaxError
            tree = ast.parse(" - ".join(f"({side})" for side in sides), mode="eval").body
            _evaluate(tree, np.ones(len(places)))
        except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
            allowed = f"numbers, + - * / **, brackets and {listing(_FUNCTIONS, show=str)}"
            raise names.refusal(
                text, f"write one expression in the names, with {allowed}"
            ) from None
        return cls(tree, places)

    def value(self, vector: Floats) -> float:
        return float(_evaluate(self.tree, vector[self.places]))

    def gradient(self, vector: Floats) -> Floats:
        """By the complex step, which is exact to rounding (Squire and Trapp 1998)."""
        steps = 1j * _STEP * np.eye(len(self.places))
        gradient = np.zeros(len(vector))
        gradient[self.places] = _evaluate(self.tree, vector[self.places, None] + steps).imag / _STEP
        return gradient


def _evaluate(node: ast.expr, values: Any) -> Any:
    match node:
        case ast.Constant(int() | float() as number):
            return np.float64(number)
        case ast.Name(name) if name.startswith("_"):
            return values[int(name[1:])]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(operand, values))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_evaluate(argument, values))
    raise SyntaxError


def named_expressions(option: str, given: Any) -> dict[str, str]:
    """One text, a list of them or a dict, as texts by the name of their row."""
    texts = list(given.values()) if isinstance(given, Mapping) else given
    texts = texts if isinstance(texts, list | tuple) else [texts]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise IrlsError(f"{option} takes text, a list of texts, or a dict of names and texts.")
    names = map(str, given) if isinstance(given, Mapping) else map(_as_difference, texts)
    return dict(zip(names, texts, strict=True))


def _as_difference(text: str) -> str:
    """An equation as what is estimated, so that no one reads the row 'a / b = 1' as a / b."""
    equation = re.fullmatch(r"(.+?) *==? *([^=()[\]]+)", text)
    return f"({equation[1]}) - ({equation[2]})" if equation and equation[2] != "0" else text


def functions_of_coefficients(fitted: FittedModel, given: Any) -> Estimand:
    """A row for each expression. A term of several coefficients, alone, gives a row for each."""
    names, rows = Names.of(fitted.parameters), []
    for label, text in named_expressions("estimate()", given).items():
        found, around = names.split(text)
        places = names.places[found[0]] if len(found) == 1 and not "".join(around).strip() else ()
        if len(places) > 1:
            for j in places:
                name = formatting.readable(fitted.parameters.names[j])
                rows.append((name, Expression(ast.Name("_0"), [j])))
        else:
            rows.append((label, Expression.read(text, names)))
    estimand = _estimand(fitted, rows)
    if unknown := [name for (name, _), v in zip(rows, estimand.values, strict=True) if np.isnan(v)]:
        warn(
            f"The estimate of {listing(unknown)} is NaN: it uses an aliased or infinite "
            "coefficient, or a function outside its domain. Check the coefficients in params."
        )
    return estimand


def _estimand(fitted: FittedModel, rows: list[tuple[str, Expression]]) -> Estimand:
    estimate = fitted.estimate
    finite_part, reported = estimate.finite_part, estimate.coefficients()
    gradients = np.array([expression.gradient(finite_part) for _, expression in rows])
    values = np.array([expression.value(finite_part) for _, expression in rows])
    jacobian = estimate.basis.contract(gradients.T).T
    limit = estimate.limit
    directions = np.empty((len(reported), 0)) if limit is None else limit.null_space.directions
    for row, (_, expression) in enumerate(rows):
        # Infinite coefficients may cancel, as in the sum of a main effect and its interaction.
        slopes, sizes = gradients[row] @ directions, np.abs(gradients[row]) @ np.abs(directions)
        is_aliased = np.isin(expression.places, estimate.aliased).any()
        is_stationary = (directions[expression.places].any(axis=0) & (sizes == 0)).any()
        if is_aliased or is_stationary or not (np.abs(slopes) <= 1e-9 * sizes).all():
            values[row], jacobian[row] = expression.value(reported), np.nan
    linear = Estimand.linear(fitted, [{"term": name} for name, _ in rows], np.nan_to_num(gradients))
    return replace(linear, values=values, jacobian=jacobian)
