"""What a factor's syntax tree shows of its value: whether it mixes rows, and whether it jumps."""

import ast
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from irls.formula.expression import Expression, called_name
from irls.formula.names import PROVIDED

# A saved model may use all of these, so they may grow but never shrink.
AGGREGATES = frozenset(
    "mean median std var sum min max quantile percentile average rank cumsum shift diff qcut "
    "nanmean nanmedian nanstd nanmin nanmax nanquantile nanpercentile".split()
)
_MIX_ROWS = AGGREGATES | {"mode", "ffill", "bfill", "interpolate", "transform"}
ARITHMETIC = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.Name, ast.List, ast.Tuple),
    *(ast.keyword, ast.operator, ast.unaryop, ast.cmpop, ast.Load),
)


def aggregates(expression: Expression, columns: Collection[str]) -> bool:
    """Whether the code plainly summarises a column, as `x.mean()` does."""
    return any(
        isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and called_name(call) in _MIX_ROWS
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
        elif isinstance(node, ast.MatMult) or not isinstance(node, (*ARITHMETIC, ast.Call)):
            return False
    return True


def expects_text(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether the code shows any sign that its columns may hold text."""
    if any(not isinstance(value, int | float) for value in variables.values()):
        return True
    nodes = list(ast.walk(expression.tree))
    names = {name for name, _ in expression.names}
    texts = {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    methods = {getattr(node, "attr", "") for node in nodes}
    handlers = {"str", "astype", "to_numeric", "isna", "notna", "isnull", "notnull", "apply"}
    return bool(texts - names or methods & handlers)


def can_jump(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether the code might not be continuous in its columns."""
    steps = {"floor", "ceil", "trunc", "rint", "sign", "heaviside", "mod", "floor_divide", "C"}
    return not is_plain_arithmetic(expression, variables) or any(
        isinstance(node, ast.Compare | ast.FloorDiv | ast.Mod)
        or (isinstance(node, ast.Call) and called_name(node) in steps)
        for node in ast.walk(expression.tree)
    )


def can_bend(expression: Expression, variables: Mapping[str, Any]) -> bool:
    """Whether the code might have a corner or a jump."""
    corners = {"maximum", "minimum", "fmax", "fmin", "abs", "absolute", "fabs"}
    calls = (node for node in ast.walk(expression.tree) if isinstance(node, ast.Call))
    return can_jump(expression, variables) or any(called_name(call) in corners for call in calls)
