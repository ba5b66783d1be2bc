"""How a spec's terms relate: the parts of one curve, and the interactions that contain a term."""

import ast
from collections.abc import Collection

from irls.formula.smooths import has_smooth
from irls.formula.spec import Spec
from irls.formula.terms import Term

_BASES = {"bs", "ns", "cr", "cc", "te", "poly"}


def is_curve(spec: Spec, term: Term) -> bool:
    """Whether a term has a spline's or a polynomial's columns, which never change one at a time."""
    return has_smooth(spec, term) or any(
        name in _BASES and name not in factor.columns
        for factor in (spec.factors[code] for code in term.factors)
        for name, _ in factor.expression.names
    )


def curves(spec: Spec, indicators: Collection[str] = ()) -> dict[Term, list[Term]]:
    """For each term that is part of a curve, all its parts: a spline, or `x + I(x**2)`."""
    groups: dict[object, list[Term]] = {}
    for term in spec.terms[spec.has_intercept :]:
        factors = {code for code in term.factors if spec.factors[code].levels}
        numbers = {
            name for code in {*term.factors} - factors for name in spec.factors[code].columns
        }
        is_part = len(numbers) == 1 and not any(code in indicators for code in term.factors)
        groups.setdefault((*numbers, *sorted(factors)) if is_part else term, []).append(term)
    found = (parts for parts in groups.values() if parts[1:] or is_curve(spec, parts[0]))
    return {term: parts for parts in found for term in parts}


def containing(spec: Spec, term: Term) -> list[Term]:
    """The interactions that contain a term, whether written `a:b` or `I(a * b)`."""
    return [
        other
        for other in spec.terms
        if {*term.factors} < {*other.factors}
        or (_is_made_from(spec, other, term) and _is_product(other.name))
    ]


def is_compound(spec: Spec, term: Term) -> bool:
    """Whether a term is one expression in several columns, some with terms of their own."""
    return any(_is_made_from(spec, term, other) for other in spec.terms)


def _is_made_from(spec: Spec, compound: Term, part: Term) -> bool:
    """Whether `compound` is one expression in the columns of `part`, and in others too."""
    if len(compound.factors) != 1:
        return False
    columns = spec.factors[compound.name].columns
    return len(columns) > 1 and set() < spec.variables_of(part) < {*columns}


def _is_product(code: str) -> bool:
    """Whether code multiplies variables, as `I(a * b / 10)` and `I((a > 0) & b)` do."""

    def multiplies(node: ast.expr) -> bool:
        match node:
            case (
                ast.Call(ast.Name("I" | "C"), [inner, *_])
                | ast.Call(ast.Attribute(inner, "astype"))
                | ast.BinOp(inner, ast.Mult() | ast.Div(), ast.Constant())
                | ast.BinOp(ast.Constant(), ast.Mult(), inner)
            ):
                return multiplies(inner)
        return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.BitAnd)

    return multiplies(ast.parse(code, mode="eval").body)


def baseline_term(spec: Spec) -> Term | None:
    """The factor term that has a column for every cell, in place of an intercept."""
    terms = (t for t in spec.factor_terms if any(all(f for _, f in part) for part in t.subterms))
    return None if spec.has_intercept else next(terms, None)
