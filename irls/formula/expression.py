"""One factor's Python code: the names it uses, and a compiled form that looks them up by role."""

import ast
import keyword
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache
from types import CodeType
from typing import Any

from irls.columns.spaces import trim
from irls.formula.parse import FormulaError
from irls.formula.precision import Precision, operand_precision, works_on_digits

_TAKE_SETTINGS = {"C", "center", "standardize", "scale", "poly", "bs", "ns", "cr", "cc"}
_OURS = {*_TAKE_SETTINGS, "te", "I", "Q", "offset", "log", "exp", "sqrt", "abs"}
_TAKE_TABLES = {"isin", "map", "replace", "cut", "digitize", "interp"}


class Role(Enum):
    """How code uses a name, which decides where the name is looked for."""

    DATA = auto()  # a column, else a variable of the caller's, which may have one value a row
    ARGUMENT = auto()  # a column, else a variable that is never matched with the rows
    SETTING = auto()  # as in C(g, Sum) or poly(x, k): a variable first
    FUNCTION = auto()  # never a column: real tables have columns named C and Q


@dataclass(frozen=True)
class Expression:
    """A factor's code, with the names that it uses.

    `column` is set if the code is just a name, and `labelled` if it is `C(name, ...)`. The names in
    `exact` must not be rounded to float64. `reads_spaces` means that outer spaces may matter to it.
    """

    code: str
    names: tuple[tuple[str, Role], ...]
    column: str | None
    labelled: str | None = None
    exact: frozenset[str] = frozenset()
    reads_spaces: bool = False

    @cached_property
    def tree(self) -> ast.expr:
        return ast.parse(self.code, mode="eval").body

    @cached_property
    def rewritten(self) -> ast.expr:
        """The tree, with a call that looks it up in place of each name."""
        return _Rewriter(self.code).rewritten().body

    @cached_property
    def program(self) -> CodeType:
        return compile(ast.Expression(self.rewritten), "<formula>", "eval")

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_expression, (self.code,)


@lru_cache(maxsize=16_384)
def compile_expression(code: str) -> Expression:
    """Check a factor's code, and find how it uses its names."""
    if code.isascii() and code.isidentifier() and not keyword.iskeyword(code):
        return Expression(code, ((code, Role.DATA),), code)  # a wide table has thousands of these
    rewriter = _Rewriter(code)
    try:
        tree = ast.parse(code, mode="eval").body
        compile(rewriter.rewritten(), "<formula>", "eval")  # some mistakes show only here
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        raise FormulaError(
            f"{code[:80]!r} is not a valid expression: {reason}. Join terms with +, and write "
            "a name with spaces or symbols as Q('its name').",
            code,
        ) from None
    return Expression(
        code,
        tuple(rewriter.names),
        column=rewriter.name_of(tree),
        labelled=rewriter.labelled(tree),
        exact=frozenset(rewriter.exact),
        reads_spaces=_reads_spaces(tree),
    )


def _reads_spaces(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return bool(trim(node.value) != node.value)
    if isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "str":
        return True
    if isinstance(node, ast.Lambda) or getattr(node, "attr", "") in ("slice", "len", "get"):
        return True
    return not calls(node, "Q") and any(map(_reads_spaces, ast.iter_child_nodes(node)))


def calls(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == name


def called_name(call: ast.Call) -> str:
    """The last name of what is called: `log` for `np.log(x)`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


class _Rewriter(ast.NodeTransformer):
    """Turns each name into a call of `_value`, `_labels` or `_function`, and notes its role."""

    def __init__(self, code: str) -> None:
        self.code, self.role = code, Role.DATA
        self.names: dict[tuple[str, Role], None] = {}
        self.local: set[str] = set()
        self.exact: set[str] = set()
        self.precision = Precision.FLOAT64

    def rewritten(self) -> ast.Expression:
        tree: ast.Expression = self.visit(ast.parse(self.code, mode="eval"))
        return ast.fix_missing_locations(tree)

    def visit(self, node: ast.AST) -> Any:
        """Visit a node, noting how precisely its operands must see their columns."""
        outer, called = self.precision, called_name(node) if isinstance(node, ast.Call) else ""
        if calls(node, called) and called not in _OURS:
            self.precision = Precision.USER_FUNCTION
        elif called != "Q":
            self.precision = operand_precision(node, called, outer)
        visited, self.precision = super().visit(node), outer
        if outer is Precision.FLOAT64 and works_on_digits(node, called):
            widen = ast.Call(ast.Name("_function", ast.Load()), [ast.Constant("_widened")], [])
            return ast.Call(widen, [visited], [])
        return visited

    def name_of(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Name) and node.id not in self.local:
            # Python normalises identifiers (µ becomes μ), but a column keeps its spelling.
            return node.id if self.code.isascii() else ast.get_source_segment(self.code, node)
        if isinstance(node, ast.Call) and calls(node, "Q"):
            if len(node.args) != 1 or not isinstance(node.args[0], ast.Constant):
                raise FormulaError("Q() takes one quoted name, as in Q('exam 1').", self.code)
            return str(node.args[0].value)
        return None

    def labelled(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Call) and calls(node, "C") and node.args:
            return self.name_of(node.args[0])
        return None

    def lookup(self, how: str, name: str, role: Role) -> ast.expr:
        self.names[name, role] = None
        arguments: list[ast.expr] = [ast.Constant(name)]
        if how == "_value" and self.precision is not Precision.FLOAT64:
            self.exact.add(name)
            arguments.append(ast.Constant(int(self.precision)))
        return ast.Call(ast.Name(how, ast.Load()), arguments, [])

    def visit_as(self, role: Role, node: ast.AST) -> Any:
        outer, self.role = self.role, role
        visited = self.visit(node)
        self.role = outer
        return visited

    def visit_Expression(self, node: ast.Expression) -> ast.AST:
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg):
                self.local.add(inner.arg)
            elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                self.local.add(inner.id)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        name = self.name_of(node)
        return node if name is None else self.lookup("_value", name, self.role)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if (name := self.name_of(node.value)) in ("np", "pd"):
            node.value = self.lookup("_function", str(name), Role.FUNCTION)
            return node
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor):
            raise FormulaError(
                "^ is not a power in Python. Write I(x**2) for a square, "
                "or (a + b + c)**2 for all two-way interactions.",
                self.code,
                "^",
            )
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (quoted := self.name_of(node)) is not None:
            return self.lookup("_value", quoted, self.role)
        name, is_method = called_name(node), isinstance(node.func, ast.Attribute)
        roles, keyword_role = [self.role] * len(node.args), self.role
        if name in _TAKE_SETTINGS and not is_method:
            roles[1:], keyword_role = [Role.SETTING] * (len(roles) - 1), Role.SETTING
            if name == "poly" and any(keyword.arg == "degree" for keyword in node.keywords):
                roles = [self.role] * len(roles)  # as in poly(u, v, degree=2), they are all data
        elif name in _TAKE_TABLES:
            on_module = not is_method or ast.unparse(node.func).startswith(("np.", "pd."))
            roles[on_module:] = [Role.ARGUMENT] * (len(roles) - on_module)
            keyword_role = Role.ARGUMENT
        own = self.labelled(node)
        function = self.name_of(node.func) if isinstance(node.func, ast.Name) else None
        if function:
            node.func = self.lookup("_function", function, Role.FUNCTION)
        else:
            node.func = self.visit(node.func)
        if name == "groupby":
            # Floats would merge the groups of long identifiers.
            self.precision = Precision.EXACT_INTEGERS
        node.args = [self.visit_as(*pair) for pair in zip(roles, node.args, strict=True)]
        node.keywords = [self.visit_as(keyword_role, keyword) for keyword in node.keywords]
        if own is not None:
            node.args[0] = self.lookup("_labels", own, self.role)
        return node
