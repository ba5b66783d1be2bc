"""Splits a factor's code into steps, each with one rule for where its value is missing."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from irls.columns.frames import library_of
from irls.formula.expression import called_name, compile_expression
from irls.formula.names import TRANSFORMS, thaw
from irls.formula.parse import FormulaError
from irls.formula.precision import COMPARISONS


class Rule(Enum):
    """Where a step's value is missing. LAG, RANK and USER_CODE see the dropped rows too."""

    NAME = auto()  # where the column is
    STRICT = auto()  # where any operand is
    TRANSFORM = auto()  # where any operand is, and it learns from the other rows: center(x)
    RANK = auto()  # where any operand is: pd.qcut(x, 4)
    LAG = auto()  # where the result is NaN: x.shift(), x.groupby(g).cumsum()
    USER_CODE = auto()  # where the result is NaN, as it must be where an operand is: f(x)
    STATISTIC = auto()  # nowhere, if it is one number from the other rows: x.mean()
    NEVER = auto()  # x.isna()
    FILL = auto()  # where all operands are: x.fillna(z)
    REPORT = auto()  # where both an operand and the result are: x.add(z, fill_value=0)
    RECODE = auto()  # where the result is NaN: x.replace(999, np.nan)
    OR = auto()  # where one side is, unless the other is true
    AND = auto()  # where one side is, unless the other is false
    SELECT = auto()  # where the condition is, or the value that it chooses
    WHERE = auto()  # as SELECT: x.where(condition, other)
    MASK = auto()  # as SELECT: x.mask(condition, other)
    CASES = auto()  # as SELECT: x.case_when([(condition, other), ...])


_NAMES = {
    Rule.STATISTIC: "mean median std var sum min max quantile",
    Rule.NEVER: "isna notna isnull notnull isnan isnat isfinite nan_to_num",
    Rule.FILL: "fillna combine_first fmax fmin",
    Rule.RANK: "qcut rankdata duplicated value_counts",
    Rule.LAG: "shift diff pct_change cumsum cumprod cummax cummin rank ffill bfill interpolate "
    "transform droplevel",
    Rule.REPORT: "nanmax nanmin nanmean nanmedian nansum",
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
_TEST_TRUTH = (Rule.OR, Rule.AND, Rule.SELECT, Rule.WHERE, Rule.MASK, Rule.CASES)
_KEYWORD_ORDER = {"cond": 0, "condlist": 0, "choicelist": 1}
# Python may skip or repeat the code inside these, so no step is lifted out of them.
_LAZY = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.ListComp, ast.GeneratorExp, ast.DictComp)
# These pass a NaN on or refuse it, so their arguments need no check.
_SHOW_NAN = {*"I C offset log log1p exp sqrt abs _widened".split(), *TRANSFORMS}
WINDOWS = frozenset({"rolling", "expanding", "ewm"})
_GROUPINGS = WINDOWS | {"groupby"}
_TAKE_CODE = set("apply map pipe transform agg aggregate combine vectorize frompyfunc".split())
_LIBRARIES = {"math", "numpy", "pandas", "patsy", "scipy"}
_USER_FUNCTION = "(a function of the caller's)"
_USER_OBJECT = "(a module or an object of the caller's)"


@dataclass(frozen=True)
class Step:
    """A piece of code, whose `program` reads its `operands` as `_0`, `_1` and so on.

    Each flag covers the operands too. Code `makes_gaps` if it can make a value missing on purpose,
    as `x.mask(x == 999)` does. It `hides_nan` if it can turn a NaN that it computes into a value,
    as `log(x) > 0` does. It `mixes_rows` if it has a lag or a rank.
    """

    rule: Rule
    program: CodeType
    operands: tuple["Step", ...] = ()
    name: str = ""
    makes_gaps: bool = False
    hides_nan: bool = False
    mixes_rows: bool = False
    has_user_code: bool = False

    @property
    def sees_all_rows(self) -> bool:
        return self.mixes_rows or self.has_user_code

    @property
    def is_strict(self) -> bool:
        """Whether any missing input makes the value missing."""
        plain = self.rule in (Rule.NAME, Rule.STRICT, Rule.TRANSFORM)
        return plain and all(operand.is_strict for operand in self.operands)


def steps_of(code: str, variables: Mapping[str, Any]) -> Step | None:
    """The code's outermost step, or None if it can simply be run on the complete rows."""
    return _steps(code, tuple((name, _canonical_name(thaw(v))) for name, v in variables.items()))


def _canonical_name(value: Any) -> str:
    """The name by which a caller's variable finds its rule, whatever it was imported as."""
    if isinstance(value, ModuleType):
        return value.__name__ if value.__name__.partition(".")[0] in _LIBRARIES else _USER_OBJECT
    if not callable(value):
        return "" if library_of(value) in {*_LIBRARIES, "builtins"} else _USER_OBJECT
    if isinstance(value, FunctionType):  # a decorator may have given it another's `__module__`
        home = value.__globals__.get("__name__")
    else:
        home = getattr(value, "__module__", None) or type(value).__module__
    is_known = str(home).partition(".")[0] in _LIBRARIES and not isinstance(value, np.vectorize)
    is_known |= isinstance(value, BuiltinFunctionType)
    return str(getattr(value, "__name__", "")) if is_known else _USER_FUNCTION


@lru_cache(maxsize=16_384)
def _steps(code: str, canonical_names: tuple[tuple[str, str], ...]) -> Step | None:
    splitter = _Splitter({"np": "numpy", "pd": "pandas", **dict(canonical_names)})
    step = splitter.step(copy.deepcopy(compile_expression(code).rewritten))
    return None if step.is_strict and not step.hides_nan else step


def _looked_up(node: ast.AST) -> str | None:
    """The name that the node looks up, if it does nothing else."""
    if isinstance(node, ast.Call) and called_name(node) in ("_value", "_labels", "_function"):
        return str(getattr(node.args[0], "value", ""))
    return None


def _mentions_missing(node: ast.AST) -> bool:
    words = (getattr(n, "attr", getattr(n, "value", 0)) for n in ast.walk(node))
    return any(word in (None, "nan", "NA", "NaT", "coerce") for word in words)


def _is_grouping(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and called_name(node) in _GROUPINGS


def _may_hide_nan(parent: ast.AST, child: ast.AST) -> bool:
    """Whether the child computes from a column, and the parent might turn its NaN into a value."""
    if isinstance(parent, ast.BinOp | ast.UnaryOp) or (
        isinstance(parent, ast.Call)
        and (_looked_up(parent.func) or called_name(parent)) in _SHOW_NAN
    ):
        return False
    if _is_grouping(child) or not isinstance(
        child, ast.Call | ast.BinOp | ast.UnaryOp | ast.Subscript
    ):
        return False
    return any(getattr(n, "id", "") == "_value" for n in ast.walk(child))


def _compares(function: ast.AST) -> bool:
    """Whether a lambda compares values. It is refused if they may be the gaps of its own lag."""
    methods = {getattr(node, "attr", "") for node in ast.walk(function)}
    found = methods & COMPARISONS or any(isinstance(n, ast.Compare) for n in ast.walk(function))
    if found and methods & {"shift", "diff", "pct_change", "rolling"}:
        raise FormulaError(
            "A lambda would take a comparison with a lag's missing first value for False. Compare "
            "outside it, as in I(x.groupby(g).diff() > 0), or make the term a column of the data.",
            "",
        )
    return bool(found)


class _Splitter:
    """Turns a syntax tree into one step.

    To lift a node is to make it a step of its own, and to put its name, `_0` or `_1`, in its place.
    The `operands` are those steps, in Python's order of evaluation.
    """

    def __init__(self, canonical_names: Mapping[str, str]) -> None:
        self.canonical_names = canonical_names
        self.operands: list[Step] = []

    def step(self, node: Any) -> Step:
        rule, name, operands = self.rule(node), _looked_up(node), self.operands
        makes_gaps = rule in (Rule.LAG, Rule.USER_CODE) or _mentions_missing(node)
        if rule in (Rule.STRICT, Rule.TRANSFORM, Rule.STATISTIC, Rule.RANK):
            self.lift_inside(node, isinstance(node, _LAZY))
        elif isinstance(node, ast.BinOp):
            node.left, node.right = self.lift(node.left), self.lift(node.right)
        elif rule is Rule.USER_CODE and not self.is_on_column(node):
            self.lift_inside(node.func, columns_only=True)
            self.lift_arguments(node, of_method=False)
        elif rule is not Rule.NAME:
            self.lift_arguments(node)
        program = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")
        makes_gaps |= rule in (Rule.WHERE, Rule.MASK) and len(operands) == 2
        hides_nan = "_watch" in program.co_names or rule in _TEST_TRUTH
        return Step(
            rule,
            program,
            tuple(operands),
            name or "",
            makes_gaps=makes_gaps or any(each.makes_gaps for each in operands),
            hides_nan=hides_nan or any(each.hides_nan for each in operands),
            mixes_rows=rule in (Rule.LAG, Rule.RANK) or any(each.mixes_rows for each in operands),
            has_user_code=rule is Rule.USER_CODE or any(each.has_user_code for each in operands),
        )

    def lift(self, node: Any) -> Any:
        if isinstance(node, ast.List | ast.Tuple):
            return type(node)([self.lift(item) for item in node.elts], ast.Load())
        if isinstance(node, ast.Lambda | ast.Starred):  # neither has a value of its own in a row
            self.lift_inside(node, columns_only=True)
            return node
        self.operands.append(_Splitter(self.canonical_names).step(node))
        return ast.Name(f"_{len(self.operands) - 1}", ast.Load())

    def lift_inside(self, parent: Any, columns_only: bool) -> None:
        """Lift the columns under a node, and unless `columns_only`, all that is not strict."""

        def visit(child: Any) -> Any:
            if isinstance(child, ast.AST):
                rule = self.rule(child)
                if rule is Rule.NAME or not (columns_only or rule is Rule.STRICT):
                    return self.lift(child)
                is_watched = _may_hide_nan(parent, child)
                self.lift_inside(child, columns_only or isinstance(child, _LAZY))
                if is_watched and isinstance(child, ast.expr):
                    return ast.Call(ast.Name("_watch", ast.Load()), [child], [])
            return child

        for field, value in ast.iter_fields(parent):
            setattr(
                parent, field, [*map(visit, value)] if isinstance(value, list) else visit(value)
            )

    def lift_arguments(self, call: Any, of_method: bool = True) -> None:
        if of_method and self.is_method(call):
            self.lift_owner(call.func)
        call.args = [self.lift(argument) for argument in call.args]
        for keyword in sorted(call.keywords, key=lambda k: _KEYWORD_ORDER.get(k.arg, 2)):
            keyword.value = self.lift(keyword.value)

    def lift_owner(self, method: Any) -> None:
        """Lift the column whose method this is, from behind `.str` or `.groupby()` if need be."""
        owner = method.value
        if isinstance(owner, ast.Attribute) and owner.attr in ("str", "dt", "cat"):
            self.lift_owner(owner)
        elif _is_grouping(owner) or (method.attr == "droplevel" and hasattr(owner, "func")):
            self.lift_arguments(owner)
        else:
            method.value = self.lift(owner)

    def is_method(self, call: ast.Call) -> bool:
        if not isinstance(call.func, ast.Attribute):
            return False
        return self.canonical_name(call.func.value) not in ("numpy", "pandas")

    def is_user_code(self, node: ast.AST) -> bool:
        """Whether the node is code of the caller's: a lambda, a function or a member."""
        if isinstance(node, ast.Attribute):
            return self.canonical_name(node.value) == _USER_OBJECT or self.is_user_code(node.value)
        return isinstance(node, ast.Lambda) or self.canonical_name(node) == _USER_FUNCTION

    def canonical_name(self, node: ast.AST) -> str:
        return self.canonical_names.get(_looked_up(node) or "", "")

    def is_on_column(self, call: ast.Call) -> bool:
        """Whether a call is of a column's method, as `x.apply(f)` is and `model.f(x)` is not."""
        return self.is_method(call) and not self.is_user_code(call.func)

    def calls_user_code(self, call: ast.Call) -> bool:
        """Whether the caller's code is called or passed, as in f(x), x.map(f) or wrap(f)(x)."""
        if isinstance(call.func, ast.Call) and self.calls_user_code(call.func):
            return True
        passed = [*call.args, *(keyword.value for keyword in call.keywords)]
        # A member that is passed may be data, as in x.fillna(settings.level).
        takes_code = called_name(call) in _TAKE_CODE
        return self.is_user_code(call.func) or (takes_code and any(map(self.is_user_code, passed)))

    def rule(self, node: ast.AST) -> Rule:
        if isinstance(node, ast.BinOp):
            return _OPERATORS.get(type(node.op), Rule.STRICT)
        if not isinstance(node, ast.Call):
            return Rule.STRICT
        if _looked_up(node) is not None:
            return Rule.STRICT if called_name(node) == "_function" else Rule.NAME
        function = _looked_up(node.func)
        if function in TRANSFORMS and not (function == "s" and self.is_user_code(node.func)):
            return Rule.TRANSFORM
        name = called_name(node) if function is None else self.canonical_names.get(function, "")
        keywords = {keyword.arg: keyword.value for keyword in node.keywords}
        arguments = [*node.args, *keywords.values()]
        lambdas = [argument for argument in arguments if isinstance(argument, ast.Lambda)]
        is_grouped = _is_grouping(getattr(node.func, "value", node.func)) and name not in WINDOWS
        is_lag = is_grouped or _RULES.get(name) is Rule.LAG
        if is_lag and any(map(_compares, lambdas)):
            return Rule.STRICT
        if self.calls_user_code(node) and not (is_lag and lambdas):  # a lag's lambda shows its code
            return Rule.USER_CODE
        if any(isinstance(argument, ast.Starred) for argument in arguments):
            return Rule.STRICT
        if is_lag:
            return Rule.STRICT if "axis" in keywords else Rule.LAG
        bins = node.args[1] if len(node.args) > 1 else keywords.get("bins")
        if name == "cut" and isinstance(bins, ast.Constant):
            return Rule.RANK  # a number of bins spans the range of the rows
        if keywords.keys() & {"na", "fill_value"}:
            return Rule.REPORT if self.is_method(node) else Rule.STRICT
        if name in ("map", "isin", "to_numeric", "to_datetime"):
            named = any(map(_mentions_missing, arguments))
            return Rule.RECODE if named else Rule.STRICT
        if name == "where" and not self.is_method(node):
            return Rule.SELECT if len(arguments) == 3 else Rule.STRICT
        if name in ("select", "case_when"):
            is_listed = all(isinstance(a, ast.List | ast.Tuple) for a in arguments[:2])
            return _RULES[name] if is_listed else Rule.STRICT
        return _RULES.get(name, Rule.STRICT)
