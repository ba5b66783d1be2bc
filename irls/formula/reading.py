"""Reading the used columns, each in the way that the formula's factors need."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Mask
from irls.columns.column import Column
from irls.columns.frames import Frame
from irls.columns.identify import is_text, require_exact
from irls.columns.read import read_column, unspaced_codes
from irls.columns.table import DropRule, Table, is_numeric, read_table
from irls.errors import IrlsError
from irls.formula.factor import Factor
from irls.formula.inputs import Inputs, OptionColumn


def read_used(
    frame: Frame,
    outside: Mapping[str, Any],
    names: list[str],
    factors: Collection[Factor],
    inputs: Inputs,
) -> Table:
    """Copy the complete rows of the named columns. Those in `outside` are the caller's arrays."""
    values = frame.columns([name for name in names if name not in outside]) | dict(outside)
    uses = _Uses(factors, inputs)

    def read(name: str) -> tuple[Column, Mask | None]:
        return uses.read(name, values[name])

    subpop = inputs.subpop
    table = read_table(
        list(dict.fromkeys(names)),
        read,
        frame.index,
        stack=uses.stacked,
        weights=inputs.weight_columns,
        drop_rule=uses.drop_rule,
        lagged=uses.lagged,
        outside=None if subpop is None else _outside(subpop, *read(subpop.key)),
    )
    for name in (*inputs.grouping_columns, *inputs.group_columns):
        if name in table.columns:
            is_text(name, table.columns[name])  # refuses a group that is named in two types
    return table


class _Uses:
    """The columns, sorted by what the factors and the options do with them."""

    def __init__(self, factors: Collection[Factor], inputs: Inputs) -> None:
        self.identifiers = {*inputs.label_columns}
        self.text: set[str] = set()  # text at the fit, and so text now, whatever it looks like
        self.untrimmed: set[str] = set()  # in C(), or verbatim
        self.verbatim: set[str] = set()  # in code that may rely on their outer spaces
        self.lagged: set[str] = set()  # in code that reads the dropped rows too, such as a lag
        labels, exact, computed = {*self.identifiers}, set[str](), set[str]()
        lenient = []  # the factors that may have a value where a column has none, or the reverse
        for factor in factors:
            if not factor.trims:
                self.untrimmed.update(factor.columns)
                self.verbatim.update(factor.columns if factor.reads_spaces else ())
            if factor.levels or factor.types:
                self.text.update(factor.text_columns)
            if factor.expression.column is not None:
                computed.add(factor.expression.column)
                continue
            exact |= factor.expression.exact
            for name in factor.columns:
                (labels if name == factor.expression.labelled else computed).add(name)
            if steps := factor.steps:
                lenient.append(factor)
                self.lagged.update(factor.columns if steps.sees_all_rows else ())
        self.only_labels = (labels - computed) | self.text
        exact |= labels  # these need a column's own values, which floats could round
        bare = dict.fromkeys(factor.expression.column for factor in factors if not factor.levels)
        self.stacked = [name for name in bare if name is not None and name not in exact]
        self.drop_rule: DropRule | None = None
        if lenient:
            needed = {name for factor in factors if not factor.steps for name in factor.columns}
            self.drop_rule = partial(_rows_to_drop, lenient, needed.union(inputs.columns))

    def read(self, name: str, values: Any) -> tuple[Column, Mask | None]:
        found = read_column(name, values, name in self.only_labels, name not in self.untrimmed)
        if name in self.identifiers:
            require_exact(name, found[0])
        if name in self.untrimmed and name not in self.verbatim:
            return unspaced_codes(name, values, found, name in self.text)
        return found


def _outside(subpop: OptionColumn, column: Column, missing: Mask | None) -> Mask:
    """The rows that are known not to be in the subgroup."""
    known = np.True_ if missing is None else ~missing
    if not is_numeric(column) or (known & ~np.isin(np.asarray(column), (0, 1))).any():
        raise IrlsError(
            f"subpop ({subpop.label}) must be True or 1 in the subgroup, and False or 0 elsewhere. "
            "Pass a comparison, as in subpop=data['age'] >= 65."
        )
    return np.asarray(known & (np.asarray(column) == 0))


def _rows_to_drop(
    lenient: list[Factor], needed: set[str], table: Table, gaps: dict[str, Mask]
) -> dict[str, Mask]:
    """The rows where a `needed` column is missing, or the value of a `lenient` factor is."""
    lost = {name: rows for name, rows in gaps.items() if name in needed}
    for factor in lenient:
        if (factor.steps and factor.steps.makes_gaps) or not gaps.keys().isdisjoint(factor.columns):
            for name, rows in factor.gaps(table).items():
                lost[name] = rows | lost.get(name, False)
    return lost
