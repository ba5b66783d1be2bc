"""How version 2 read a user's function that gives a value where an input is missing.

Its files do not record that. It was read from the function's code, and so still is for them.
"""

import dis
from types import FunctionType
from typing import Any

_HANDLE_GAPS = set(
    "isna notna isnull notnull isnan isnat isfinite nan_to_num fillna combine_first fmax fmin "
    "shift diff pct_change cumsum cumprod cummax cummin rank ffill bfill interpolate transform "
    "droplevel groupby rolling expanding ewm".split()
)
_CARRY_GAPS = set(
    "np pd log log1p exp sqrt abs mean median min max clip astype int float nan where".split()
)


def fills_gaps(function: Any) -> bool:
    """Whether it handles gaps and compares nothing. Any other function's value was missing."""
    if not isinstance(function, FunctionType):
        return False
    operations = " ".join(instruction.opname for instruction in dis.get_instructions(function))
    names = {*function.__code__.co_names}
    return (
        not any(word in operations for word in ("COMPARE", "CONTAINS", "JUMP", "DEREF", "FUNCTION"))
        and bool(names & _HANDLE_GAPS)
        and names <= _HANDLE_GAPS | _CARRY_GAPS
    )
