"""A formula's text as terms, by patsy's grammar, with `.` and `offset()` added."""

import keyword
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import patsy
from patsy.desc import Evaluator, IntermediateExpr
from patsy.parse_formula import parse_formula

from irls.errors import IrlsError
from irls.options import Options

MAX_COLUMNS = 12_000
MAX_NET_COLUMNS = 200_000  # an elastic net needs no p × p matrix
MAX_FORMULA_LENGTH = 500_000
MAX_NESTING = 50
QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


class FormulaError(IrlsError):
    """A fault in the factor `code`, at `name` if given. `Formula.locate` adds the caret."""

    def __init__(self, message: str, code: str = "", name: str = "") -> None:
        super().__init__(message)
        self.code, self.name = code, name


@dataclass(frozen=True)
class Formula:
    """The response, terms and offsets. Each factor is its Python code; the intercept is `()`."""

    text: str
    response: str
    terms: tuple[tuple[str, ...], ...]
    offsets: tuple[str, ...]
    spans: dict[str, tuple[int, int]]
    factors: tuple[str, ...]
    by: tuple[str, ...] = ()
    """The factors that were written as a smooth's by=."""

    def locate(self, error: FormulaError) -> IrlsError:
        """The error with a caret under its place in the formula."""
        if error.code not in self.spans:
            return IrlsError(str(error))
        start, end = self.spans[error.code]
        pattern = rf"(?<!\w){re.escape(error.name)}(?!\w)" if error.name != "^" else r"\^"
        found = re.search(pattern, self.text[start:end])
        if error.name and found:
            start, end = start + found.start(), start + found.end()
        return _with_caret(str(error), self.text, start, end)


def _with_caret(message: str, text: str, start: int, end: int) -> IrlsError:
    first = max(0, start - 40) if len(text) > 76 else 0
    line = re.sub(r"\s", " ", text[first : first + 76])
    caret = " " * (start - first) + "^" * max(1, min(end, first + 76) - start)
    return IrlsError(f"{message}\n    {line}\n    {caret}")


def quoted(column: str) -> str:
    """How a formula names this column."""
    plain = column.isidentifier() and not keyword.iskeyword(column)
    return column if plain else f"Q({column!r})"


def quoting_hint(text: str, columns: Sequence[str]) -> str:
    """Advice on a column that the formula names without the `Q()` it needs, if there is one."""
    unquoted = QUOTED.sub("", text)
    for column in sorted(columns, key=len, reverse=True):
        name = column.strip()
        if name in unquoted and quoted(column) != column and name not in ("", "0", "1", "."):
            return f"The name {column!r} must be written {quoted(column)} in a formula.\n"
    return ""


@lru_cache(maxsize=256)
def parse(text: str, others: tuple[str, ...] | None = None, limit: int = MAX_COLUMNS) -> Formula:
    """Parse a formula. A `.` stands for the columns `others`, or for itself if they are None."""
    _check_size(text)
    evaluator = _Evaluator(others, limit)
    try:
        tree = parse_formula(text.replace("\r", " "))
        description = evaluator.eval(tree, require_evalexpr=False)
    except patsy.PatsyError as error:
        origin = error.origin or patsy.Origin(text, 0, len(text))
        message = error.message[:1].upper() + error.message[1:].rstrip(".") + "."
        raise _with_caret(message, text, origin.start, origin.end) from None
    except RecursionError:
        raise IrlsError(f"The formula nests deeper than {MAX_NESTING} levels.") from None
    except (SyntaxError, AssertionError) as error:  # from Python's tokenizer, under patsy
        raise _with_caret(f"The formula cannot be read: {error}", text, 0, len(text)) from None

    left = description.lhs_termlist
    if len(left) != 1 or len(left[0].factors) != 1:
        message = (
            "A formula needs one response on the left of ~, as in 'y ~ x'. "
            "For counts of successes, write 'successes ~ x' and pass trials=."
        )
        raise _with_caret(message, text, 0, text.find("~") + 1 or len(text))
    terms = [tuple(factor.code for factor in term.factors) for term in description.rhs_termlist]
    offsets = [term for term in terms if any(code.startswith("offset(") for code in term)]
    for term in offsets:
        if len(term) > 1:
            message = "offset() must stand alone, not in an interaction."
            raise _with_caret(message, text, *evaluator.spans[term[-1]])
    terms = [term for term in terms if term not in offsets]
    if not (terms or offsets):
        message = "The model has no terms. Keep the intercept, or add an offset(score)."
        raise _with_caret(message, text, 0, len(text))
    factors = tuple(dict.fromkeys(code for term in terms for code in term))
    response, offset_codes = left[0].factors[0].code, tuple(term[0] for term in offsets)
    return Formula(text, response, tuple(terms), offset_codes, evaluator.spans, factors)


def _check_size(text: str) -> None:
    if len(text) > MAX_FORMULA_LENGTH:
        raise IrlsError(
            f"The formula has {len(text):,} characters, over the limit of {MAX_FORMULA_LENGTH:,}. "
            "Write 'y ~ .' for all the other columns."
        )
    depth = 0
    for bracket in re.findall(r"[][(){}]", QUOTED.sub("", text)):
        depth += 1 if bracket in "([{" else -1
        if depth > MAX_NESTING:
            raise IrlsError(f"The formula nests deeper than {MAX_NESTING} levels. Simplify it.")


class _Code(NamedTuple):
    """A factor for patsy's term algebra, whose own `EvalFactor` is slow on a wide table's `.`."""

    code: str

    def name(self) -> str:
        return self.code


def _terms(terms: Sequence[Any]) -> Any:
    return IntermediateExpr(False, None, False, terms)


class _Evaluator(Evaluator):  # type: ignore[misc]
    """patsy's term algebra, made to take long sums without recursion and to refuse huge ones."""

    def __init__(self, others: tuple[str, ...] | None, limit: int) -> None:
        super().__init__()
        self.others, self.limit = others, limit
        self.spans: dict[str, tuple[int, int]] = {}
        self.known: dict[int, Any] = {}

    def eval(self, tree: Any, require_evalexpr: bool = True) -> Any:
        if id(tree) not in self.known:
            if tree.type == "PYTHON_EXPR":
                value = _terms(self._factor_terms(tree))
            elif tree.type in ("+", "-") and len(tree.args) == 2:
                value = self._sum(tree)
            else:
                if tree.type in ("*", ":", "**"):
                    self._check_product(tree)
                value = super().eval(tree, require_evalexpr)
            self.known[id(tree)] = value
        return self.known[id(tree)]

    def _factor_terms(self, tree: Any) -> list[Any]:
        codes = [patsy.EvalFactor(tree.token.extra, origin=tree.origin).code]  # evens its spacing
        if codes == ["."] and self.others is not None:
            self._check_count(len(self.others), tree)
            codes = [quoted(column) for column in self.others]
        span = tree.origin.start, tree.origin.end
        for code in codes:
            self.spans.setdefault(code, span)
        return [patsy.Term([_Code(code)]) for code in codes]

    def _sum(self, tree: Any) -> Any:
        chain = []
        while tree.type in ("+", "-") and len(tree.args) == 2:
            chain.append(tree)
            tree = tree.args[0]
        total, added = self.eval(tree), []
        for node in reversed(chain):
            right = self.eval(node.args[1])
            if node.type == "+" and not (right.intercept or right.intercept_removed):
                added += right.terms
                self._check_count(len(total.terms) + len(added), node)
            else:
                self.known[id(node.args[0])], added = _extended(total, added), []
                total = super().eval(node)
        return _extended(total, added)

    def _check_product(self, tree: Any) -> None:
        left = self.eval(tree.args[0]).terms
        if tree.type != "**":
            right = self.eval(tree.args[1]).terms
            self._check_count(len(left) * len(right) // (2 if left == right else 1), tree)
        elif len(left) == 1 and left[0].name() != ".":
            raise patsy.PatsyError(
                "in a formula ** crosses terms, so this is no power. "
                f"Write I({tree.origin.relevant_code()})",
                tree,
            )
        elif tree.args[1].type == "NUMBER" and tree.args[1].token.extra.isdigit():
            orders = range(1, min(int(tree.args[1].token.extra), len(left), 20) + 1)
            self._check_count(sum(math.comb(len(left), order) for order in orders), tree)

    def _check_count(self, n_terms: int, tree: Any) -> None:
        if n_terms > self.limit:
            message = f"this makes more terms than the limit of {self.limit:,} columns. Use fewer"
            if self.limit == MAX_COLUMNS:
                message += ", or irls.elastic_net"
            raise patsy.PatsyError(message, tree)


def most_columns(options: Options) -> int:
    return MAX_COLUMNS if options.unpenalized is None else MAX_NET_COLUMNS


def _extended(total: Any, terms: list[Any]) -> Any:
    origin, removed = total.intercept_origin, total.intercept_removed
    return IntermediateExpr(total.intercept, origin, removed, [*total.terms, *terms])
