"""What a factor's syntax tree shows: whether it is safe to load, and whether it mixes rows."""

import ast
import math
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from irls.formula.expression import Expression, Role, called_name
from irls.formula.names import CONTRASTS, PROVIDED, thaw

_AGGREGATES = frozenset(
    "mean median std var sum min max quantile percentile average rank cumsum shift diff qcut "
    "nanmean nanmedian nanstd nanmin nanmax nanquantile nanpercentile".split()
)
# Saved files rely on these lists, so they may grow but never shrink. Nothing in them may touch
# files, reach an attribute by a name given as text (`agg`, `apply`, `format`), or give a module.
_ATTRIBUTES = _AGGREGATES | frozenset(
    "abs astype between clip eq ge gt isin le lt map ne pow replace round values where mask "
    "add sub mul div truediv floordiv mod isna notna isnull notnull fillna to_numpy "
    "dt year quarter month day hour minute second dayofweek day_of_week weekday dayofyear "
    "day_of_year days seconds total_seconds day_name month_name "
    "str contains startswith endswith len lower upper casefold title strip lstrip rstrip slice "
    "split".split()
)
_NUMPY = (
    "where clip round around select interp digitize isin column_stack array asarray arange "
    "linspace nan_to_num sinc pi e inf nan float32 float64 int32 int64 datetime64 timedelta64"
)
_MODULE_MEMBERS: dict[ModuleType, Collection[str]] = {
    np: _AGGREGATES | {*_NUMPY.split()},
    pd: {"cut", "qcut", "Categorical", "Timestamp", "Timedelta", "to_datetime", "to_numeric"},
    math: {"pi", "e", "tau", "inf", "log", "exp", "sqrt"},
}
_ARITHMETIC = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.Name, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)
_SYNTAX = (
    *(*_ARITHMETIC, ast.Call, ast.Attribute, ast.Dict, ast.Set, ast.Subscript, ast.Slice),
    *(ast.IfExp, ast.BoolOp, ast.boolop),
)
_BUILTINS = {"range", "list", "tuple", "dict", "set", "round", "len", "min", "max", "pow", "sorted"}


def first_disallowed(
    expression: Expression, columns: Collection[str], variables: Mapping[str, Any]
) -> str | None:
    """The first piece of the code that a saved model may not run, if there is one."""
    nodes = list(ast.walk(expression.tree))
    # Syntax comes first: a lambda or a comprehension binds names, which `names` then leaves out.
    for node in nodes:
        if not isinstance(node, _SYNTAX):
            return ast.unparse(node) or type(node).__name__
    for name, role in expression.names:
        is_column = name in columns and role is not Role.FUNCTION
        if not (is_column or name in variables or name in PROVIDED or name in _BUILTINS):
            return name or "Q('')"
    return _first_disallowed_access(nodes, expression.code, columns, variables)


def _first_disallowed_access(
    nodes: list[ast.AST], code: str, columns: Collection[str], variables: Mapping[str, Any]
) -> str | None:
    owners: dict[ast.AST, ast.Attribute] = {
        node.value: node for node in nodes if isinstance(node, ast.Attribute)
    }
    for node in nodes:
        name, attribute = _name_of(node, code), owners.get(node)
        is_column = name in columns and not (attribute and name in ("np", "pd"))
        value = None if name is None or is_column else thaw(variables.get(name, PROVIDED.get(name)))
        if isinstance(value, ModuleType):
            # Passed along, as in I(os).replace(...), a module would be taken for a column.
            if attribute is None or not _is_harmless_member(value, attribute.attr):
                return ast.unparse(attribute or node)
        elif attribute and attribute.attr not in _ATTRIBUTES:
            return ast.unparse(attribute)
    return None


def _name_of(node: ast.AST, code: str) -> str | None:
    """The name that a node looks up, bare or in `Q()` and spelt as in the code, if any."""
    if isinstance(node, ast.Name):
        return node.id if code.isascii() else ast.get_source_segment(code, node)
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Q" and node.args:
        return str(getattr(node.args[0], "value", ""))
    return None


def _is_harmless_member(module: ModuleType, name: str) -> bool:
    member = vars(module).get(name)
    is_contrast = name in CONTRASTS and member is PROVIDED[name]
    return isinstance(member, np.ufunc) or is_contrast or name in _MODULE_MEMBERS.get(module, ())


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
