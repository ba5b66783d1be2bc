"""A saved formula's code, run one operation at a time and stopped before any that costs too much.

At `save` and `load` the columns are unknown, so only the constant parts run. Before a loaded
model evaluates new rows, all of it runs on them, but for the last operation.
"""

import ast
import builtins
import copy
import itertools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.table import Table
from irls.errors import IrlsError
from irls.formula.expression import Expression
from irls.formula.factor import Factor
from irls.formula.learning import TransformState
from irls.formula.names import PROVIDED, thaw
from irls.storage.cost import cost_of, size_of
from irls.storage.migration import fills_gaps

MOST_VALUES = 5_000_000
_FREE_PER_ROW = 64  # an operation that makes no more values than this for each row is ordinary
_MOST_PER_ROW = 256

_UNKNOWN: Any = object()
_LOOKUPS = ("_value", "_labels", "_function")
_OPERATOR_NAMES = {
    **{"Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv"},
    **{"Mod": "mod", "Pow": "pow", "LShift": "lshift", "RShift": "rshift", "MatMult": "matmul"},
    **{"BitOr": "or_", "BitAnd": "and_", "UAdd": "pos", "USub": "neg", "Invert": "invert"},
    **{"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"},
    **{"Not": "not_", "Is": "is_", "IsNot": "is_not"},
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.In: lambda item, whole: item in whole,
    ast.NotIn: lambda item, whole: item not in whole,
    **{getattr(ast, node): getattr(operator, name) for node, name in _OPERATOR_NAMES.items()},
}


class TooCostly(IrlsError):
    def __init__(self, node: ast.AST) -> None:
        self.piece = ast.unparse(_AsWritten().visit(copy.deepcopy(node)))[:200]
        super().__init__(
            f"{self.piece} would take more time or memory than a loaded model may. If the file "
            "is as it was saved, predict fewer rows at a time"
        )


class _AsWritten(ast.NodeTransformer):
    """Turns compiled code back into what the user wrote, for a message."""

    def visit_Call(self, node: ast.Call) -> Any:
        if _looked_up(node.func) == "_widened":
            return self.visit(node.args[0])
        name = _looked_up(node)
        return self.generic_visit(node) if name is None else ast.Name(name)


def _looked_up(node: ast.AST) -> str | None:
    """The name that a node of compiled code looks up, as in `_value("x")`, if it is a lookup."""
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _LOOKUPS:
        return str(getattr(node.args[0], "value", ""))
    return None


def first_too_costly(
    expression: Expression, columns: Collection[str], variables: Mapping[str, Any]
) -> str | None:
    """The first piece of allowed code that is too costly on any rows, if there is one."""
    if expression.column is not None:
        return None

    def function(name: str) -> Any:
        value = thaw(variables.get(name, PROVIDED.get(name, getattr(builtins, name, None))))
        is_users_code = name in variables and callable(value) and not _is_numpys(value)
        return _UNKNOWN if is_users_code else value

    def value(name: str, *view: int) -> Any:
        return _UNKNOWN if name in columns else function(name)

    lookups = {"_function": function, "_value": value, "_labels": value}
    try:
        with np.errstate(all="ignore"):
            _Interpreter(lookups, variables).run(expression)
    except TooCostly as error:
        return error.piece
    return None


def _is_numpys(value: Any) -> bool:
    return vars(np).get(getattr(value, "__name__", "")) is value


@dataclass(slots=True)
class LoadedFactor(Factor):
    """A factor whose code came from a file, and whose cost on any rows is checked first.

    A caller may swap `variables` for transforms that count their calls, so the check keeps to
    the `loaded_variables`.
    """

    loaded_variables: dict[str, Any] = field(default_factory=dict)

    @property
    def fills_gaps(self) -> bool:
        return self.rules == 2 and any(map(fills_gaps, self.loaded_variables.values()))

    def _lookups(self, table: Table, state: TransformState | None) -> dict[str, Any]:
        variables = self.loaded_variables
        loaded = self if self.variables is variables else replace(self, variables=variables)
        lookups = Factor._lookups(loaded, table, TransformState(self.learned))
        lookups["_labels"] = lambda name: _UNKNOWN  # these go only to C(), which costs nothing
        _Interpreter(lookups, variables, table.n_rows, self.width).run(self.expression)
        return Factor._lookups(self, table, state)


class _Interpreter:
    """An interpreter that charges each operation to a `budget` before it runs it.

    An operation that fails gives `_UNKNOWN`: the real run meets the same error, and explains it.
    """

    def __init__(
        self,
        lookups: Mapping[str, Any],
        variables: Mapping[str, Any],
        n_rows: int = 0,
        width: int = 0,
    ) -> None:
        self.lookups, self.variables, self.free = lookups, variables, _FREE_PER_ROW * n_rows
        self.user_values: list[Any] = []
        self.budget: float = MOST_VALUES + n_rows * _MOST_PER_ROW + 10 * width * (n_rows + width)
        # The user's arrays and tables are in memory already, so work in proportion is no danger.
        self.budget += 10 * sum(self.size_of(value, stored=True) for value in variables.values())
        self.str_owners: dict[int, Any] = {}

    def run(self, expression: Expression) -> None:
        node = expression.rewritten
        while isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
            if (name := _looked_up(node.func)) not in ("I", "offset") or name in self.variables:
                break
            node = node.args[0]
        self.last = node
        self.value(node)

    def value(self, node: ast.AST) -> Any:
        match node:
            case ast.Call(ast.Name(how), [ast.Constant(name), *view]) if how in _LOOKUPS:
                found = self.evaluate(node, self.lookups[how], name, *map(ast.literal_eval, view))
                if name in self.variables and not _is_numpys(found):
                    self.user_values.append(found)
                return found
            case ast.Constant(value=constant):
                return self.evaluate(node, lambda: constant)
            case ast.Attribute():
                owner = self.value(node.value)
                member = self.evaluate(node, getattr, owner, node.attr)
                if node.attr == "str":  # its methods act on the column that it came from
                    self.str_owners[id(member)] = owner
                return member
            case ast.Call():
                function, operands = self.value(node.func), [*map(self.value, node.args)]
                options: Any = {}
                for keyword in node.keywords:
                    given = self.value(keyword.value)
                    unpacked = given if isinstance(given, dict) else {}
                    options |= {keyword.arg: given} if keyword.arg else unpacked
                return self.call(node, function, operands, options)
            case ast.BinOp():
                operands = [self.value(node.left), self.value(node.right)]
                return self.call(node, _OPERATORS[type(node.op)], operands, {})
            case ast.UnaryOp():
                return self.call(node, _OPERATORS[type(node.op)], [self.value(node.operand)], {})
            case ast.Compare():
                sides, outcome = [*map(self.value, [node.left, *node.comparators])], True
                for op, pair in zip(node.ops, itertools.pairwise(sides), strict=True):
                    step = self.call(node, _OPERATORS[type(op)], [*pair], {})
                    outcome = self.evaluate(node, lambda a, b: a and b, outcome, step)
                return outcome
            case ast.Subscript():
                operands = [self.value(node.value), self.value(node.slice)]
                return self.call(node, operator.getitem, operands, {})
        inner = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
        return self.evaluate(node, partial(_assemble, node), *map(self.value, inner))

    def call(self, node: ast.AST, function: Any, operands: list[Any], options: Any) -> Any:
        name, owner = getattr(function, "__name__", ""), _owner_of(function)
        if isinstance(function, partial):
            name = getattr(function.func, "__name__", "")
        everything = [*(self.str_owners.get(id(one), one) for one in owner), *operands]
        given = [*operands, *options.values()]
        if any(map(self.would_run_unchecked, given)):
            raise TooCostly(node)
        is_known = all(value is not _UNKNOWN for value in given)
        try:
            cost = 0 if self.is_users_own(function) else cost_of(name, everything, options)
        except (TypeError, ValueError, ArithmeticError, LookupError) as error:
            cost = math.inf if isinstance(error, OverflowError) else 0
        self.spend(node, cost)
        if not is_known or (node is self.last and self.free):
            return _UNKNOWN
        return self.evaluate(node, lambda run: run(*operands, **options), function)

    def would_run_unchecked(self, operand: Any) -> bool:
        """Whether it is a function that `map` or `key=` could call at any cost."""
        is_method = callable(operand) and bool(_owner_of(operand))
        return (operand is range or operand is np.arange or is_method) and not self.is_users_own(
            operand
        )

    def is_users_own(self, function: Any) -> bool:
        return any(function is value for value in self.user_values)

    def evaluate(self, node: ast.AST, function: Callable[..., Any], *operands: Any) -> Any:
        if any(operand is _UNKNOWN for operand in operands):
            return _UNKNOWN
        try:
            value = function(*operands)
        except Exception:
            return _UNKNOWN
        self.spend(node, self.size_of(value))
        return value

    def size_of(self, value: Any, stored: bool = False) -> float:
        """A value's size. On new rows a table counts by its length, as `load` has looked inside."""
        if self.free and isinstance(value, dict | pd.Series | np.ndarray):
            return len(value) if isinstance(value, dict) else value.size
        return size_of(value, stored)

    def spend(self, node: ast.AST, cost: float) -> None:
        """Charge a cost to the budget, unless it is within the `free` allowance for the rows."""
        if cost > self.free:
            self.budget -= min(cost, 1e300)  # a range's length can be beyond any float
        if self.budget < 0:
            raise TooCostly(node)


def _owner_of(function: Any) -> list[Any]:
    """The value that a method acts on, if it is one."""
    owner = getattr(function, "__self__", None)
    return [] if owner is None or isinstance(owner, ModuleType | type) else [owner]


def _assemble(node: ast.AST, *parts: Any) -> Any:
    """The value of a literal collection, a slice or a condition, from those of its parts."""
    match node:
        case ast.Dict():
            keys, values = iter(parts), parts[-len(node.values) :]
            return {
                key: value
                for given, item in zip(node.keys, values, strict=True)
                for key, value in ({next(keys): item} if given else item).items()
            }
        case ast.Slice():
            ends = iter(parts)
            return slice(*(end and next(ends) for end in (node.lower, node.upper, node.step)))
        case ast.IfExp():
            return parts[1] if parts[0] else parts[2]
        case ast.BoolOp():
            stops_at = isinstance(node.op, ast.Or)
            return next((part for part in parts[:-1] if bool(part) == stops_at), parts[-1])
    return {ast.List: list, ast.Tuple: tuple, ast.Set: set}[type(node)](parts)
