"""The partitions of a Dask frame as a source. Dask's active scheduler does all the running."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.frames import Frame, library_of
from irls.columns.output import Names, labelled, shape_of
from irls.errors import IrlsError
from irls.formula.expression import Role
from irls.formula.plan import Plan, make_plan
from irls.formula.syntax import is_plain_arithmetic
from irls.threads import run_alone, serial_blas

_FAN_IN = 8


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


def plan_on_dask(
    formula: str, data: Any, inputs: Mapping[str, Any], env: Mapping[str, Any]
) -> Plan:
    """The plan for a Dask frame, whose partitions cannot be matched with rows from elsewhere."""
    env = {name: _Lazy() if is_dask(value) else value for name, value in env.items()}
    plan = make_plan(formula, Frame(schema_of(data)), inputs, env, in_memory=False)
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
            raise plan.formula.locate(factor.refusal(f"your variable {name!r} {reason}"))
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


def _add(*parts: Any) -> Any:
    present = [part for part in parts if part is not None]
    return functools.reduce(operator.add, present) if present else None


def _or_empty(chain: _Chain, empty: Any, part: pd.DataFrame) -> Any:
    result = chain(part)
    return empty if result is None else result


@dataclass(frozen=True)
class OnDask:
    """`data` is a Dask frame of the used columns. Every pass reads it and repeats `steps`."""

    data: Any
    steps: tuple[Callable[[Any], Any], ...] = ()
    in_memory = False

    @classmethod
    def of(cls, data: Any, columns: Sequence[str]) -> "OnDask":
        return cls(data[[key for key in data.columns if str(key) in columns]])

    def apply(self, function: Callable[[Any], Any]) -> "OnDask":
        return replace(self, steps=(*self.steps, function))

    def reduce(self, function: Callable[[Any], Any]) -> Any:
        from dask.delayed import delayed

        # The chain is one node of the graph, so it is sent once and not with every task.
        chain = delayed(_Chain((*self.steps, function)), traverse=False)
        call = delayed(operator.call)
        parts = [call(chain, part) for part in self.data.to_delayed()]
        while len(parts) > 1:
            parts = [delayed(_add)(*parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return parts[0].compute()

    def each(self, function: Callable[[Any], Any], names: Names) -> Any:
        empty = labelled(np.empty(shape_of(names, 0)), schema_of(self.data).index, names)
        work = functools.partial(_or_empty, _Chain((*self.steps, function)), empty)
        return self.data.map_partitions(work, meta=empty)
