"""Whether a factor's value on a row is independent of the other rows."""

import numpy as np

from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError
from irls.formula.factor import Factor, Value
from irls.formula.levels import Categorical
from irls.formula.syntax import aggregates, is_plain_arithmetic


def is_rowwise(factor: Factor, table: Table, value: Value) -> bool:
    """Read the syntax; where that cannot tell, evaluate telling rows alone and compare."""
    if is_plain_arithmetic(factor.expression, factor.variables):
        return bool(factor.columns)
    if aggregates(factor.expression, factor.columns):
        return False
    used = Table({name: table.columns[name] for name in factor.columns}, table.n_rows)
    ranked = [used.numbers(name) for name in factor.columns if is_numeric(used.columns[name])]
    ranked.append(value.labels.codes if isinstance(value, Categorical) else value[0])  # type: ignore[arg-type]
    rows = {table.n_rows // 2, table.n_rows - 1}
    rows |= {int(pick(values)) for values in ranked for pick in (np.argmin, np.argmax)}
    try:
        return all(_agree(factor.evaluate(used.take(slice(i, i + 1))), value, i) for i in rows)
    except IrlsError:
        return False


def _agree(alone: Value, together: Value, row: int) -> bool:
    if isinstance(alone, Categorical) and isinstance(together, Categorical):
        one, many = alone.labels, together.labels
        return bool(one.levels[one.codes[0]] == many.levels[many.codes[row]])
    if isinstance(alone, Categorical) or isinstance(together, Categorical):
        return False
    return len(alone) == len(together) and np.allclose(alone[:, 0], together[:, row], 1e-9, 1e-13)
