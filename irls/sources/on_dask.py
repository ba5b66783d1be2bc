"""The partitions of a Dask frame as a source. Dask's active scheduler does all the running."""

import functools
import itertools
import operator
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.frames import Frame, library_of
from irls.columns.identify import checksum
from irls.columns.output import Names, labelled, shape_of
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.formula.expression import Role
from irls.formula.plan import Plan, make_plan
from irls.formula.syntax import is_plain_arithmetic
from irls.options import Options
from irls.threads import run_alone, serial_blas

_FAN_IN = 8
_CONFIG_LOCK = threading.Lock()
_CHANGED = (
    "The Dask frame's rows are not those that the fit first read: its files have changed, or it is "
    "random. Fit again, on files that stay as they are or after persist()."
)


def is_dask(data: Any) -> bool:
    return library_of(data) == "dask"


def schema_of(data: Any) -> pd.DataFrame:
    """A Dask frame's columns and types, as a pandas frame with no rows."""
    import dask.dataframe as dd
    from dask.dataframe.dispatch import make_meta

    if not isinstance(data, dd.DataFrame):
        raise IrlsError(f"The data is a Dask {type(data).__name__}. Pass a Dask DataFrame.")
    return pd.DataFrame(make_meta(data))  # type: ignore[no-untyped-call, unused-ignore]


class _Lazy:
    """Stands in for a Dask collection among the caller's variables, so that it is not copied."""


def plan_on_dask(formula: str, data: Any, options: Options) -> Plan:
    """The plan for a Dask frame, whose partitions cannot be matched with rows from elsewhere."""
    env = {name: _Lazy() if is_dask(value) else value for name, value in options.env.items()}
    plan = make_plan(formula, Frame(schema_of(data)), replace(options, env=env), in_memory=False)
    for factor in plan.all_factors:
        elementwise = is_plain_arithmetic(factor.expression, factor.variables)
        for name, role in factor.expression.names:
            value: Any = factor.variables.get(name)
            if isinstance(value, _Lazy):
                reason = "is a Dask collection. Assign it as a column, or .compute() it"
            elif elementwise and role is Role.DATA and np.ndim(value) == 1:
                reason = "cannot be matched with Dask's partitions. Assign it as a column"
            else:
                continue
            raise plan.locate(factor.refusal(f"your variable {name!r} {reason}"))
    return plan


@dataclass(frozen=True)
class _Chain:
    """Functions applied in turn to one partition, on a worker."""

    steps: tuple[Callable[[Any], Any], ...]

    def __call__(self, part: Any) -> Any:
        with serial_blas:
            for step in self.steps:
                part = None if part is None else run_alone(step, part)
        return part


@dataclass
class _Ledger:
    """Checksums that show whether a later pass reads the same rows as the first.

    `cuts` has the partitions' cumulative checksums, for each way that Dask has divided the rows.
    """

    cuts: list[list[int]] = field(default_factory=list)
    knows_each_file: bool = False

    def enter(self, checksums: list[int]) -> None:
        """Keep one pass's checksums, and refuse the pass if their total differs from the first."""
        totals = list(itertools.accumulate(checksums, lambda a, b: (a + b) % 2**64, initial=0))
        if self.cuts and totals[-1] != self.cuts[0][-1]:
            raise IrlsError(_CHANGED)
        if all(len(totals) != len(known) for known in self.cuts):
            self.cuts.append(totals)

    def check(self, table: Table) -> Table:
        """Refuse a table unless it is consecutive partitions of the fit, which Dask may join."""
        found = checksum(table)
        ends = ({(start + found) % 2**64 for start in totals} for totals in self.cuts)
        if all(map(set.isdisjoint, ends, self.cuts)):
            raise IrlsError(_CHANGED)
        return table


def _with_checksum(steps: tuple[Callable[[Any], Any], ...], table: Table) -> tuple[Any, list[int]]:
    return _Chain(steps)(table), [checksum(table)]


def _add(*parts: tuple[Any, list[int]]) -> tuple[Any, list[int]]:
    present = [result for result, _ in parts if result is not None]
    total = functools.reduce(operator.add, present) if present else None
    return total, [value for _, checksums in parts for value in checksums]


def _or_empty(chain: _Chain, empty: Any, part: pd.DataFrame) -> Any:
    result = chain(part)
    return empty if result is None else result


@dataclass(frozen=True)
class OnDask:
    """`data` is a Dask frame of the used columns. Every pass reads it and repeats `steps`.

    The first step makes a `Table`. The `ledger` refuses a pass that reads other rows.
    """

    data: Any
    steps: tuple[Callable[[Any], Any], ...] = ()
    ledger: _Ledger = field(default_factory=_Ledger)
    in_memory = False

    @classmethod
    def of(cls, data: Any, columns: Sequence[str]) -> "OnDask":
        used = {*map(Frame(schema_of(data)).find, columns)}
        return cls(data[[key for key in data.columns if str(key) in used]])

    def apply(self, function: Callable[[Any], Any]) -> "OnDask":
        return replace(self, steps=(*self.steps, function))

    def reduce(self, function: Callable[[Any], Any]) -> Any:
        from dask.delayed import delayed

        # The chain is one node of the graph, so it is sent once and not with every task.
        rest = functools.partial(_with_checksum, (*self.steps[1:], function))
        chain = delayed(_Chain((self.steps[0], rest)), traverse=False)
        call = delayed(operator.call)
        parts = [call(chain, part) for part in self._partitions()]
        while len(parts) > 1:
            parts = [delayed(_add)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        total, checksums = parts[0].compute()
        self.ledger.enter(checksums)
        return total

    def _partitions(self) -> Any:
        """The first pass keeps small files apart, so that each gets a checksum of its own."""
        import dask

        if self.ledger.cuts:
            return self.data.to_delayed()
        with _CONFIG_LOCK, dask.config.set({"optimization.tune.active": False}):
            partitions = self.data.to_delayed()
        self.ledger.knows_each_file = len(partitions) >= self.data.npartitions
        return partitions

    def each(self, function: Callable[[Any], Any], names: Names) -> Any:
        empty = labelled(np.empty(shape_of(names, 0)), schema_of(self.data).index, names)
        check = [_Ledger([*self.ledger.cuts]).check] if self.ledger.knows_each_file else []
        chain = _Chain((*self.steps[:1], *check, *self.steps[1:], function))
        work = functools.partial(_or_empty, chain, empty)
        return self.data.map_partitions(work, meta=empty)
