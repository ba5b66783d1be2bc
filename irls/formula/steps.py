"""A factor's code, cut into steps wherever a missing input need not make a missing value."""

import ast
import copy
import dis
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from irls.formula.expression import called_name, compile_expression
from irls.formula.names import TRANSFORMS, thaw


class Rule(Enum):
    """Where a step's value is missing."""

    NAME = auto()  # where the column is
    STRICT = auto()  # where any operand is
    TRANSFORM = auto()  # likewise, and it learns from the other rows
    STATISTIC = auto()  # nowhere, if it is one number from the other rows: x.mean()
    NEVER = auto()  # x.isna()
    FILL = auto()  # where all operands are: x.fillna(z)
    REPORT = auto()  # where an operand is, and the result says so: x.ffill()
    RECODE = auto()  # where the result says so: x.replace(999, np.nan)
    OR = auto()  # where one side is, unless the other is true
    AND = auto()  # where one side is, unless the other is false
    SELECT = auto()  # where the condition is, or the value that it chooses
    WHERE = auto()  # likewise, for x.where(condition, other)
    MASK = auto()  # likewise, for x.mask(condition, other)
    CASES = auto()  # likewise, for x.case_when([(condition, other), ...])


_NAMES = {
    Rule.STATISTIC: "mean median std var sum min max quantile",
    Rule.NEVER: "isna notna isnull notnull isnan isnat isfinite nan_to_num",
    Rule.FILL: "fillna combine_first fmax fmin",
    Rule.REPORT: "ffill bfill interpolate transform nanmax nanmin nanmean nanmedian nansum",
    Rule.RECODE: "replace",
    Rule.OR: "logical_or",
    Rule.AND: "logical_and",
    Rule.SELECT: "select",
    Rule.WHERE: "where",
    Rule.MASK: "mask",
    Rule.CASES: "case_when",
}
_RULES = {name: rule for rule, names in _NAMES.items() for name in names.split()}
_OPERATORS = {ast.BitOr: Rule.OR, ast.BitAnd: Rule.AND}
_KEYWORD_ORDER = {"cond": 0, "condlist": 0, "choicelist": 1}
# Python may skip or repeat the code inside these, so no step is lifted out of them.
_SEALED = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.ListComp, ast.GeneratorExp, ast.DictComp)
_CARRY_GAPS = "np pd log log1p exp sqrt abs mean median min max clip astype int float nan".split()


@dataclass(frozen=True)
class Step:
    """`program` finds the values of its `operands` under the names `_0`, `_1` and so on.

    `marks` is true if the code can make a value missing on purpose, as `x.mask(x == 999)` does.
    """

    rule: Rule
    program: CodeType
    operands: tuple["Step", ...] = ()
    name: str = ""
    marks: bool = False

    @property
    def is_strict(self) -> bool:
        """Whether any missing input makes the value missing."""
        plain = self.rule in (Rule.NAME, Rule.STRICT, Rule.TRANSFORM)
        return plain and all(operand.is_strict for operand in self.operands)


def steps_of(code: str, variables: Mapping[str, Any]) -> Step | None:
    """The last step of the code, or None if any missing input makes its value missing."""
    return _steps(code, tuple((name, _meaning(thaw(v))) for name, v in variables.items()))


def _meaning(value: Any) -> str:
    """What a caller's variable is, as far as the rules care: `from numpy import where` counts."""
    if isinstance(value, ModuleType):
        return value.__name__
    if not callable(value):
        return ""
    if str(getattr(value, "__module__", "numpy")).startswith(("numpy", "pandas")):
        return str(getattr(value, "__name__", ""))
    return "filler" if isinstance(value, FunctionType) and only_fills(value.__code__) else ""


def only_fills(code: CodeType) -> bool:
    """Whether a user's function handles missing values, and has no way to compare one."""
    handlers = f"{_NAMES[Rule.NEVER]} {_NAMES[Rule.FILL]}".split()
    operations = " ".join(instruction.opname for instruction in dis.get_instructions(code))
    return (
        not any(word in operations for word in ("COMPARE", "CONTAINS", "JUMP", "DEREF", "FUNCTION"))
        and not {*code.co_names}.isdisjoint(handlers)
        and {*code.co_names} <= {*handlers, *_CARRY_GAPS, "where"}
    )


@lru_cache(maxsize=16_384)
def _steps(code: str, meanings: tuple[tuple[str, str], ...]) -> Step | None:
    step = _Cutter(dict(meanings)).step(copy.deepcopy(compile_expression(code).rewritten))
    return None if step.is_strict else step


def _looked_up(node: ast.AST) -> str | None:
    """The name that the node looks up, if it does nothing else."""
    if isinstance(node, ast.Call) and called_name(node) in ("_value", "_labels", "_function"):
        return str(getattr(node.args[0], "value", ""))
    return None


def _mentions_missing(node: ast.AST) -> bool:
    words = (getattr(n, "attr", getattr(n, "value", 0)) for n in ast.walk(node))
    return any(word in (None, "nan", "NA", "NaT", "coerce") for word in words)


class _Cutter:
    """Moves the operands out of a syntax tree. They are evaluated in Python's own order."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self.meanings = {"np": "numpy", "pd": "pandas", **meanings}

    def step(self, node: Any) -> Step:
        rule, name, operands = self.rule(node), _looked_up(node), list[Step]()
        marks = _mentions_missing(node)

        def lift(child: Any) -> Any:
            if isinstance(child, ast.List | ast.Tuple):
                return type(child)([lift(item) for item in child.elts], ast.Load())
            operands.append(self.step(child))
            return ast.Name(f"_{len(operands) - 1}", ast.Load())

        def lift_inside(parent: Any, sealed: bool) -> None:
            def visit(child: Any) -> Any:
                if isinstance(child, ast.AST):
                    found = self.rule(child)
                    if found is Rule.NAME or not (sealed or found is Rule.STRICT):
                        return lift(child)
                    lift_inside(child, sealed or isinstance(child, _SEALED))
                return child

            for field, value in ast.iter_fields(parent):
                is_list = isinstance(value, list)
                setattr(parent, field, [*map(visit, value)] if is_list else visit(value))

        def lift_owner(method: Any) -> None:
            owner = method.value
            if isinstance(owner, ast.Attribute) and owner.attr in ("str", "dt", "cat"):
                lift_owner(owner)
            elif isinstance(owner, ast.Call) and called_name(owner) == "groupby":
                lift_owner(owner.func)
                lift_inside(owner, sealed=False)
            else:
                method.value = lift(owner)

        if rule in (Rule.STRICT, Rule.TRANSFORM, Rule.STATISTIC):
            lift_inside(node, isinstance(node, _SEALED))
        elif isinstance(node, ast.BinOp):
            node.left, node.right = lift(node.left), lift(node.right)
        elif rule is not Rule.NAME:
            if self.is_method(node):
                lift_owner(node.func)
            node.args = [lift(argument) for argument in node.args]
            for keyword in sorted(node.keywords, key=lambda k: _KEYWORD_ORDER.get(k.arg, 2)):
                keyword.value = lift(keyword.value)
        program = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        marks |= rule in (Rule.WHERE, Rule.MASK) and len(operands) == 2
        marks |= any(operand.marks for operand in operands)
        return Step(rule, program, tuple(operands), name or "", marks)

    def is_method(self, call: ast.Call) -> bool:
        if not isinstance(call.func, ast.Attribute):
            return False
        return self.meanings.get(_looked_up(call.func.value) or "") not in ("numpy", "pandas")

    def rule(self, node: ast.AST) -> Rule:
        if isinstance(node, ast.BinOp):
            return _OPERATORS.get(type(node.op), Rule.STRICT)
        if not isinstance(node, ast.Call):
            return Rule.STRICT
        if _looked_up(node) is not None:
            return Rule.STRICT if called_name(node) == "_function" else Rule.NAME
        if (function := _looked_up(node.func)) in TRANSFORMS:
            return Rule.TRANSFORM
        name = called_name(node) if function is None else self.meanings.get(function, "")
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        arguments = [*node.args, *keywords.values()]
        if any(isinstance(argument, ast.Lambda | ast.Starred) for argument in arguments):
            return Rule.STRICT
        if name == "filler" or keywords.keys() & {"na", "fill_value"}:
            return Rule.REPORT if name == "filler" or self.is_method(node) else Rule.STRICT
        if name in ("map", "isin", "to_numeric", "to_datetime"):
            named = any(map(_mentions_missing, arguments))
            return Rule.RECODE if named else Rule.STRICT
        if name == "where" and not self.is_method(node):
            return Rule.SELECT if len(arguments) == 3 else Rule.STRICT
        if name in ("select", "case_when"):
            is_listed = all(isinstance(a, ast.List | ast.Tuple) for a in arguments[:2])
            return _RULES[name] if is_listed else Rule.STRICT
        return _RULES.get(name, Rule.STRICT)
