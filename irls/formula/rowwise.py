"""Whether a factor's value on a row depends on that row alone, now and after the fit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from irls.arrays import Array, Ints
from irls.columns.column import Labels, gaps_in
from irls.columns.table import Table, is_numeric
from irls.errors import IrlsError
from irls.formula.factor import Factor, Value, Witness, agree
from irls.formula.levels import Categorical
from irls.formula.names import thaw
from irls.formula.syntax import aggregates, is_plain_arithmetic

_WITNESS_ROWS = 100
_DATA = (int, float, str, range, np.generic, np.ndarray, pd.Series, pd.Index, pd.Timestamp)


def is_rowwise(factor: Factor, table: Table, value: Value) -> bool:
    """Decide from the syntax, or else by whether a few rows keep their values when run alone."""
    if factor.steps and factor.steps.mixes_rows:
        return False
    if is_plain_arithmetic(factor.expression, factor.variables):
        return bool(factor.columns)
    if aggregates(factor.expression, factor.columns):
        return False
    used = _used(factor, table)
    alone = (np.array([row]) for row in _probe_rows(used, value))
    try:
        return all(agree(factor.evaluate(used.take(row)), _at(value, row)) for row in alone)
    except IrlsError:
        return False


def check_dropped_rows(factor: Factor, table: Table, value: Value) -> None:
    """Refuse a factor that mixes rows, if code that needs all of them ran without some.

    Lags, ranks and the user's functions do see all the rows. Any other is found by shuffling.
    """
    used = _used(factor, table)
    if table.kept is None and all(gaps_in(column) is None for column in used.columns.values()):
        return
    order = np.random.default_rng(0).permutation(table.n_rows)
    kept = order if table.kept is None else table.kept[order]
    shuffled = replace(used.take(order), all_rows=table.all_rows or used, kept=kept)
    rounding = 1e-9 * float(np.abs(_as_one_number(value)).max())
    if not agree(factor.evaluate(shuffled), _at(value, order), rounding):
        raise factor.refusal(
            "it depends on the order or presence of other rows, and some rows are incomplete or "
            "have no weight. Compute it as a column of the data, and use that column"
        )


def witnesses(factor: Factor, table: Table, value: Value) -> tuple[Witness, ...]:
    """Rows to check later, if the factor runs code of the caller's, which cannot be frozen."""
    if not any(map(_may_change, factor.variables.values())):
        return ()
    used = _used(factor, table)
    rows = [_probe_rows(used, value), _thinned(np.arange(table.n_rows))]
    kinds = [
        _as_one_number(value),
        *(c.codes for c in used.columns.values() if isinstance(c, Labels)),
    ]
    kinds += [used.numbers(name) for name, column in used.columns.items() if is_numeric(column)]
    for values in kinds:  # one row for each distinct value, so that rare values are checked too
        rows.append(_thinned(np.unique(values[:100_000], return_index=True)[1]))
    few = used.take(np.unique(np.concatenate(rows)))
    return (Witness(few, factor.evaluate(few)),)


def _may_change(variable: object) -> bool:
    if isinstance(variable, dict | list | tuple | set | frozenset):
        return any(map(_may_change, variable.values() if isinstance(variable, dict) else variable))
    return not (isinstance(variable, _DATA) or any(thaw(variable) is v for v in (np, pd, None)))


def _used(factor: Factor, table: Table) -> Table:
    return Table({name: table.columns[name] for name in factor.columns}, table.n_rows)


def _probe_rows(used: Table, value: Value) -> Ints:
    """The rows likeliest to show mixing: those with extremes, and each column's first gap."""
    columns = used.columns.values()
    ranked = [np.asarray(column, float) for column in columns if is_numeric(column)]
    rows = {used.n_rows // 2, used.n_rows - 1}
    for values in (*ranked, _as_one_number(value)):
        rows |= {int(values.argmin()), int(values.argmax())}
    rows |= {int(gaps.argmax()) for gaps in map(gaps_in, columns) if gaps is not None}
    return np.array(sorted(rows))


def _as_one_number(value: Value) -> Array:
    """One number for each row: its level's code, or its value in the first column."""
    return value.labels.codes if isinstance(value, Categorical) else np.asarray(value[0])


def _thinned(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _WITNESS_ROWS]


def _at(value: Value, rows: Ints) -> Value:
    return Categorical(value.labels[rows]) if isinstance(value, Categorical) else value[:, rows]
