"""How precisely an expression sees a column of numbers.

Arithmetic is done in float64, so that nothing overflows. But 0.2 as a float32 is above 0.2 as a
float64, and long identifiers differ in digits that a float64 lacks. So where values are told
apart, the column keeps its own type.
"""

import ast
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.column import Column, as_pandas, is_long


class Precision(IntEnum):
    FLOAT64 = 0
    EXACT_INTEGERS = 1  # long whole numbers are Python's integers
    OWN_TYPE = 2  # long whole numbers are exact, and float32 and float16 keep their type
    USER_FUNCTION = 3  # a user's function, which may compare or compute


COMPARISONS = frozenset(
    "eq ne gt ge lt le between isin map cut digitize searchsorted "
    "equal not_equal greater greater_equal less less_equal".split()
)
_KEEP_VALUES = frozenset(
    "I abs fillna combine_first clip where mask replace to_numpy shift ffill bfill groupby".split()
)
_KEEP_DIGITS = frozenset("C Categorical astype".split())
_DIVISIONS = frozenset("mod floordiv remainder floor_divide".split())


def operand_precision(node: ast.AST, called: str, outer: Precision) -> Precision:
    """How the operands of a node see their columns. `called` names a call's function."""
    if isinstance(node, ast.Compare) or called in COMPARISONS:
        return Precision.OWN_TYPE
    if isinstance(getattr(node, "op", None), ast.Pow | ast.LShift):
        return Precision.FLOAT64  # Python's integers would grow without limit
    if works_on_digits(node, called) or called in _KEEP_DIGITS:
        return max(outer, Precision.EXACT_INTEGERS)
    return outer if not isinstance(node, ast.Call) or called in _KEEP_VALUES else Precision.FLOAT64


def works_on_digits(node: ast.AST, called: str) -> bool:
    """Whether the result can depend on a long integer's last digits, as `id % 10` does."""
    operator = getattr(node, "op", None)
    return called in _DIVISIONS or isinstance(operator, ast.Mod | ast.FloorDiv | ast.Sub)


def at_precision(column: Column, precision: Precision, narrow: str | None) -> Any:
    """A column as an expression sees it. `narrow` is its type at the fit, if a narrow float."""
    if not isinstance(column, np.ndarray) or column.ndim != 1:
        return as_pandas(column)
    if is_long(column):
        return pd.Series(column.astype(object))
    is_narrow = narrow or (column.dtype.kind == "f" and column.itemsize < 8)
    if is_narrow and precision is not Precision.EXACT_INTEGERS:
        values = column.astype(narrow or column.dtype)
        # The small steps that find a slope through a user's function must not be rounded away.
        if precision is Precision.OWN_TYPE or np.array_equal(values, column, equal_nan=True):
            return pd.Series(values)
    return as_pandas(column)


def widened(value: Any) -> Any:
    """The result of arithmetic on Python's integers, as floats again."""
    if not (isinstance(value, pd.Series) and value.dtype == object):
        return value
    is_numbers = pd.api.types.infer_dtype(value) in ("integer", "floating", "mixed-integer-float")
    return value.astype(float) if is_numbers else value
