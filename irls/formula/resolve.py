"""Finding each name in a factor's code: a column, a variable of the caller's, or ours."""

import builtins
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.frames import Frame, library_of
from irls.formula.expression import Role, compile_expression
from irls.formula.factor import Factor
from irls.formula.names import PROVIDED, freeze, overrides
from irls.formula.parse import FormulaError

# What to write in place of the functions of R, Stata and fixest.
_ADVICE = {
    "factor as.factor as_factor ordered i": "Write C(...) for a factor, as in C(g) or C(g):x.",
    "relevel": "Write C(g), and pass reference={column: level}.",
    "interaction": "Write C(g):C(h).",
    "cbind": "Write 'successes ~ ...' and pass trials=.",
    "strata": "Use irls.clogit, and pass the column as group=. For a few large strata, C(g).",
    "cluster": "Pass the column as cluster=.",
    "rcs pspline nsk": "For a smooth curve write s(x), or ns(x, 3) for a restricted cubic spline.",
    "pol": "Write poly(x, 2).",
    "ifelse if_else fifelse cond": "Write np.where(x > 0, x, 0).",
    "cut cut2": "Write pd.cut(x, [-9, 0, 9], include_lowest=True), with your own bounds.",
    "is.na missing mi": "Write x.isna().",
    "coalesce replace_na": "Write x.fillna(0).",
    "as.numeric as.integer as.double": "Write x.astype(float).",
    "as.character": "Write g.astype(str).",
    "pmax": "Write np.maximum(x, 0).",
    "pmin": "Write np.minimum(x, 0).",
    "ln": "Write log(x).",
    "c": "Write a list, as in g.isin(['a', 'b']).",
    "lag lead l f d L": "Make it a column first, as with data.groupby('g')['x'].shift().",
}
_INSTEAD = {name: advice for names, advice in _ADVICE.items() for name in names.split()}
# Names such as R's as.factor and Stata's i.region, which Python would misread.
_DOTTED = re.compile(r"(?<![\w.'\"])(?:(?:as|is)\.\w+(?=\()|[ic]\.\w+$)")


def resolve(
    code: str, frame: Frame, env: Mapping[str, Any], outside: dict[str, Any] | None
) -> Factor:
    """Find a factor's names. A caller's variable with one value a row is added to `outside`."""
    for name in _DOTTED.findall(code) if "." in code else ():
        owner = name.partition(".")[0]
        if owner not in env and owner not in frame:
            raise FormulaError(f"{name} is not Python. {_advice_for(name)}", code, name)
    expression = compile_expression(code)
    if expression.column in frame:
        return Factor(expression, (str(expression.column),))
    columns: dict[str, None] = {}
    variables: dict[str, Any] = {}
    for name, role in expression.names:
        called = role is Role.FUNCTION
        from_caller = name in env and overrides(name, env[name], called)
        is_setting = role is Role.SETTING and (from_caller or name in PROVIDED)
        if not (called or is_setting) and name in frame:
            columns[name] = None
        elif (
            from_caller
            and role is Role.DATA
            and outside is not None
            and _has_value_per_row(env[name], frame)
        ):
            columns[name], outside[name] = None, frame.align(repr(name), env[name])
        elif name in (expression.column, expression.labelled):
            message = frame.describe_unknown(name)
            if from_caller:
                message += f" Your variable {name!r} does not have one value for each row."
            raise FormulaError(message, code, name)
        elif from_caller:
            variables[name] = freeze(env[name])
        elif called and name not in PROVIDED and not hasattr(builtins, name):
            raise FormulaError(f"There is no function {name!r}. {_advice_for(name)}", code, name)
        elif not called and name not in PROVIDED:
            raise FormulaError(frame.describe_unknown(name), code, name)
    return Factor(expression, tuple(columns), variables)


def _has_value_per_row(value: Any, frame: Frame) -> bool:
    """Whether a caller's variable has one value for each row of the data."""
    if isinstance(value, pd.Series | pd.DataFrame) and len(value) > len(frame) > 0:
        return bool(frame.index.isin(value.index).all())
    libraries = ("numpy", "pandas", "polars", "pyarrow")
    is_array = isinstance(value, list | tuple) or library_of(value) in libraries
    is_sized = is_array and getattr(value, "ndim", 1) > 0 and hasattr(value, "__len__")
    return is_sized and len(value) == len(frame)


def _advice_for(name: str) -> str:
    """Advice for a function that is not defined."""
    if name in _INSTEAD or name[:2] in ("i.", "c."):
        prefixed = f"Write C({name[2:]})." if name[0] == "i" else f"Write {name[2:]}."
        return _INSTEAD.get(name, prefixed)
    for prefix, module in (("np", np), ("pd", pd)):
        if callable(vars(module).get(name)):
            return f"Define or import it, or write {prefix}.{name}."
    return "Define or import it, or compute the term as a column of the data."
