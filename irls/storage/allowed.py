"""The code that a saved model may run."""

import ast
import math
from collections.abc import Collection, Mapping
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from irls.formula.expression import Expression, Role
from irls.formula.names import CONTRASTS, PROVIDED, thaw
from irls.formula.syntax import AGGREGATES, ARITHMETIC
from irls.storage.interpreter import first_too_costly

# Saved files rely on these lists, so they may grow but never shrink. Nothing in them may touch
# files, reach an attribute by a name given as text (`agg`, `apply`, `format`), or give a module.
_ATTRIBUTES = AGGREGATES | frozenset(
    "abs astype between clip eq ge gt isin le lt map ne pow replace round values where mask "
    "add sub mul div truediv floordiv mod isna notna isnull notnull fillna to_numpy "
    "combine_first case_when cat add_categories "
    "dt year quarter month day hour minute second dayofweek day_of_week weekday dayofyear "
    "day_of_year days seconds total_seconds day_name month_name "
    "str contains startswith endswith len lower upper casefold title strip lstrip rstrip slice "
    "split".split()
)
_NUMPY = (
    "where clip round around select interp digitize isin column_stack array asarray arange "
    "linspace nansum nan_to_num sinc pi e inf nan float32 float64 int32 int64 datetime64 "
    "timedelta64"
)
_MODULE_MEMBERS: dict[ModuleType, Collection[str]] = {
    np: AGGREGATES | {*_NUMPY.split()},
    pd: {"cut", "qcut", "Categorical", "Timestamp", "Timedelta", "to_datetime", "to_numeric"}
    | {"isna", "notna", "isnull", "notnull"},
    math: {"pi", "e", "tau", "inf", "log", "exp", "sqrt"},
}
_SYNTAX = (
    *(*ARITHMETIC, ast.Call, ast.Attribute, ast.Dict, ast.Set, ast.Subscript, ast.Slice),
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
    piece = _first_disallowed_access(nodes, expression.code, columns, variables)
    if piece is not None:
        return piece
    piece = first_too_costly(expression, columns, variables)
    return piece and f"too much time or memory in {piece}"


def _first_disallowed_access(
    nodes: list[ast.AST], code: str, columns: Collection[str], variables: Mapping[str, Any]
) -> str | None:
    """The first use of an attribute or a module that the lists above do not allow, if any."""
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
