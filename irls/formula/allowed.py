"""What a factor's syntax tree shows: whether it is safe to load, and whether it mixes rows."""

import ast
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from irls.formula.expression import Expression, Role, called_name
from irls.formula.names import CONTRASTS, PROVIDED

_AGGREGATES = frozenset(
    "mean median std var sum min max quantile percentile average rank cumsum shift diff qcut "
    "nanmean nanmedian nanstd nanmin nanmax nanquantile nanpercentile".split()
)
_ATTRIBUTES = _AGGREGATES | frozenset(
    "abs astype between clip eq ge gt isin le lt map ne pow replace round values where mask "
    "isna notna fillna to_numpy "
    "dt year quarter month day hour minute second dayofweek day_of_week weekday dayofyear "
    "day_of_year days seconds total_seconds day_name month_name "
    "str contains startswith endswith len lower upper casefold title strip slice".split()
)
_NUMPY = "where clip round around select interp digitize isin column_stack array arange linspace"
_MODULE_MEMBERS = {
    np: _AGGREGATES | {*_NUMPY.split(), "pi", "e", "inf", "float64", "int64", "datetime64"},
    pd: {"cut", "qcut", "Timestamp", "Timedelta", "to_datetime", "to_numeric"},
}
_ARITHMETIC = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.Name, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)
_SYNTAX = (*_ARITHMETIC, ast.Call, ast.Attribute, ast.Dict, ast.Set, ast.Subscript, ast.Slice)
_BUILTINS = {"range", "list", "tuple", "round"}


def first_disallowed(
    expression: Expression, columns: Collection[str], variables: Mapping[str, Any]
) -> str | None:
    """The first piece of the code that a saved model may not run, if there is one."""
    for name, role in expression.names:
        is_column = name in columns and role is not Role.FUNCTION
        if not (is_column or name in variables or name in PROVIDED or name in _BUILTINS):
            return name
    modules = {"np": np, "pd": pd, **variables}
    for node in ast.walk(expression.tree):
        if not isinstance(node, _SYNTAX):
            return ast.unparse(node) or type(node).__name__
        if isinstance(node, ast.Attribute) and not _is_allowed(node, modules):
            return ast.unparse(node)
    return None


def _is_allowed(node: ast.Attribute, modules: Mapping[str, Any]) -> bool:
    owner = modules.get(getattr(node.value, "id", ""))
    if not isinstance(owner, ModuleType):
        return node.attr in _ATTRIBUTES
    member = vars(owner).get(node.attr)
    is_contrast = node.attr in CONTRASTS and member is PROVIDED[node.attr]
    return (
        isinstance(member, np.ufunc) or is_contrast or node.attr in _MODULE_MEMBERS.get(owner, ())
    )


def aggregates(expression: Expression, columns: Collection[str]) -> bool:
    """Whether the code plainly summarises a column, as `x.mean()` does."""
    return any(
        isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and called_name(call) in _AGGREGATES
        and not any(keyword.arg == "axis" for keyword in call.keywords)
        and any(getattr(n, "id", getattr(n, "value", 0)) in columns for n in _leaves(call))
        for call in ast.walk(expression.tree)
    )


def _leaves(node: ast.AST) -> list[ast.AST]:
    return [leaf for leaf in ast.walk(node) if isinstance(leaf, ast.Name | ast.Constant)]


def is_plain_arithmetic(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether the code only applies operators, ufuncs and our functions, which act row by row."""
    for node in ast.walk(expression.tree):
        if isinstance(node, ast.Attribute):
            member = vars(np).get(node.attr) if getattr(node.value, "id", "") == "np" else None
            if not isinstance(member, np.ufunc) or member.signature:
                return False
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            if node.func.id in variables or node.func.id not in (*PROVIDED, "Q"):
                return False
        elif isinstance(node, ast.MatMult) or not isinstance(node, (*_ARITHMETIC, ast.Call)):
            return False
    return True


def can_jump(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether the code might not be continuous in its columns."""
    steps = {"floor", "ceil", "trunc", "rint", "sign", "heaviside", "mod", "floor_divide", "C"}
    return not is_plain_arithmetic(expression, variables) or any(
        isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod)
        or (isinstance(node, ast.Call) and called_name(node) in steps)
        for node in ast.walk(expression.tree)
    )
