"""Whether a factor's value on a row depends on that row alone, now and after the fit."""

from types import FunctionType

import numpy as np
import pandas as pd

from irls.arrays import Array, Ints
from irls.columns.column import Labels, gaps_in
from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError
from irls.formula.factor import Factor, Value, Witness, agree
from irls.formula.levels import Categorical
from irls.formula.names import thaw
from irls.formula.steps import only_fills
from irls.formula.syntax import MIX_ROWS, aggregates, is_plain_arithmetic

_WITNESS_ROWS = 100
_DATA = (int, float, str, range, np.generic, np.ndarray, pd.Series, pd.Index, pd.Timestamp)


def is_rowwise(factor: Factor, table: Table, value: Value) -> bool:
    """Read the syntax; where that cannot tell, evaluate telling rows alone and compare."""
    if is_plain_arithmetic(factor.expression, factor.variables):
        return bool(factor.columns)
    if aggregates(factor.expression, factor.columns):
        return False
    # A function that fills gaps with a mean shows nothing on rows that have none.
    codes = (v.__code__ for v in factor.variables.values() if isinstance(v, FunctionType))
    if any(only_fills(code) and MIX_ROWS & {*code.co_names} for code in codes):
        return False
    used = _used(factor, table)
    alone = (np.array([row]) for row in _telling_rows(used, value))
    try:
        return all(agree(factor.evaluate(used.take(row)), _at(value, row)) for row in alone)
    except IrlsError:
        return False


def witnesses(factor: Factor, table: Table, value: Value) -> tuple[Witness, ...]:
    """Rows to check later, if the factor runs code of the caller's, which cannot be frozen."""
    if not any(map(_may_change, factor.variables.values())):
        return ()
    used = _used(factor, table)
    rows = [_telling_rows(used, value), _spread(np.arange(table.n_rows))]
    kinds = [_ranked(value), *(c.codes for c in used.columns.values() if isinstance(c, Labels))]
    kinds += [used.numbers(name) for name, column in used.columns.items() if is_numeric(column)]
    for values in kinds:  # so that rare values are among them
        rows.append(_spread(np.unique(values[:100_000], return_index=True)[1]))
    few = used.take(np.unique(np.concatenate(rows)))
    return (Witness(few, factor.evaluate(few)),)


def _may_change(variable: object) -> bool:
    if isinstance(variable, dict | list | tuple | set | frozenset):
        return any(map(_may_change, variable.values() if isinstance(variable, dict) else variable))
    return not (isinstance(variable, _DATA) or any(thaw(variable) is v for v in (np, pd, None)))


def _used(factor: Factor, table: Table) -> Table:
    return Table({name: table.columns[name] for name in factor.columns}, table.n_rows)


def _telling_rows(used: Table, value: Value) -> Ints:
    """The rows with extreme inputs or values, and one with each column's gap."""
    columns = used.columns.values()
    ranked = [np.asarray(column, float) for column in columns if is_numeric(column)]
    rows = {used.n_rows // 2, used.n_rows - 1}
    for values in (*ranked, _ranked(value)):
        rows |= {int(values.argmin()), int(values.argmax())}
    rows |= {int(gaps.argmax()) for gaps in map(gaps_in, columns) if gaps is not None}
    return np.array(sorted(rows))


def _ranked(value: Value) -> Array:
    return value.labels.codes if isinstance(value, Categorical) else np.asarray(value[0])


def _spread(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _WITNESS_ROWS]


def _at(value: Value, rows: Ints) -> Value:
    return Categorical(value.labels[rows]) if isinstance(value, Categorical) else value[:, rows]
