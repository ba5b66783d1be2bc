"""Where a formula has smooths, s(x), and which columns make each of their curves."""

import ast
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import patsy

from irls.arrays import Ints
from irls.errors import IrlsError
from irls.formula.expression import Role, calls, compile_expression
from irls.formula.factor import Factor
from irls.formula.parse import Formula
from irls.formula.spec import Spec
from irls.formula.terms import Term

MAX_CURVES, MAX_CURVE_COLUMNS = 100, 1500


def _uses_s(factor: Factor) -> bool:
    return ("s", Role.FUNCTION) in factor.expression.names and "s" not in factor.variables


def is_smooth(factor: Factor) -> bool:
    return _uses_s(factor) and calls(factor.expression.tree, "s")


def has_smooth(spec: Spec, term: Term) -> bool:
    return any(is_smooth(spec.factors[code]) for code in term.factors)


def with_by_expanded(formula: Formula, env: Mapping[str, Any]) -> Formula:
    """The formula with `g + s(x):g` in place of each `s(x, by=g)`."""
    split = {code: _without_by(code) for code in formula.factors if code.startswith("s(")}
    if callable(env.get("s")) or not any(pair[1:] for pair in split.values()):
        return formula
    terms, spans = list[tuple[str, ...]](), dict(formula.spans)
    for term in formula.terms:
        codes = [split.get(code, (code,)) for code in term]
        terms += [*(own[1:] for own in codes if own[1:]), tuple(dict.fromkeys(sum(codes, ())))]
    spans |= {part: spans[code] for code, pair in split.items() for part in pair}
    factors = tuple(dict.fromkeys(code for term in terms for code in term))
    by = tuple(code for pair in split.values() for code in pair[1:])
    return replace(formula, terms=tuple(dict.fromkeys(terms)), spans=spans, factors=factors, by=by)


def _without_by(code: str) -> tuple[str, ...]:
    """The code of the smooth, and then that of any by=."""
    call = compile_expression(code).tree
    if not isinstance(call, ast.Call) or not (by := [k for k in call.keywords if k.arg == "by"]):
        return (code,)
    plain = ast.Call(call.func, call.args, [each for each in call.keywords if each not in by])
    return tuple(patsy.EvalFactor(ast.unparse(node)).code for node in (plain, by[0].value))


def require_levels(formula: Formula, factors: Mapping[str, Factor]) -> None:
    for code in formula.by:
        if not factors[code].levels:
            raise IrlsError(
                f"{code} holds numbers, so by={code} could mean two things. For a curve in each of "
                f"its levels write by=C({code}). For a slope of {code} that varies along x, write "
                f"{code} + s(x):{code}."
            )


def curve_columns(spec: Spec) -> dict[str, Ints]:
    """The columns of each curve, of which the first is its linear part. A factor makes several."""
    if not (found := [f for f in (*spec.right_side, spec.response.factor) if _uses_s(f)]):
        return {}
    slopes = {code for random in spec.random for term in random.terms for code in term.factors}
    for factor in found:
        if not is_smooth(factor) or factor.code not in spec.factors.keys() - slopes:
            raise IrlsError(
                f"Cannot use {factor.code} there: s() must be a fixed term, on its own or in an "
                "interaction. Elsewhere use a spline without a penalty, such as ns(x, 3)."
            )
    curves = {}
    for term, columns in spec.term_columns.items():
        smooths = [code for code in term.factors if is_smooth(spec.factors[code])]
        if smooths[1:]:
            raise IrlsError(f"{term.name} multiplies two smooths. Write one as ns(x, 3).")
        for subterm in term.subterms if smooths else ():
            widths = [spec.factor_width(*pair) for pair in subterm]
            block, columns = np.split(columns, [math.prod(widths)])
            axis = [code for code, _ in subterm].index(smooths[0])
            grid = np.moveaxis(block.reshape(widths, order="F"), axis, -1)
            for own in grid.reshape(-1, widths[axis]):
                curves[spec.column_names[own[0]].replace(f"{smooths[0]}[0]", smooths[0])] = own
    if len(curves) > MAX_CURVES or sum(map(len, curves.values())) > MAX_CURVE_COLUMNS:
        raise IrlsError(
            f"The model has {len(curves):,} smooth curves, with "
            f"{sum(map(len, curves.values())):,} columns. That is over the limit of {MAX_CURVES} "
            f"curves or {MAX_CURVE_COLUMNS:,} columns. Use fewer smooths, levels in by=, or knots."
        )
    return curves
