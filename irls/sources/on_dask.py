"""The partitions of a Dask frame as a source. Dask's active scheduler does all the running."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from irls.columns.frames import library_of
from irls.errors import IrlsError
from irls.threads import run_alone, serial_blas

_FAN_IN = 8


def is_dask(data: Any) -> bool:
    return library_of(data) == "dask"


def schema_of(data: Any) -> pd.DataFrame:
    """A Dask frame's columns and types, as a pandas frame with no rows."""
    import dask.dataframe as dd

    if not isinstance(data, dd.DataFrame):
        raise IrlsError(f"The data is a Dask {type(data).__name__}. Pass a Dask DataFrame.")
    return pd.DataFrame(dd.utils.make_meta(data))  # type: ignore[no-untyped-call, unused-ignore]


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


def _or_empty(chain: _Chain, empty: pd.DataFrame, part: pd.DataFrame) -> pd.DataFrame:
    result: pd.DataFrame | None = chain(part)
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

    def frame(self, function: Callable[[Any], pd.DataFrame], columns: Sequence[str]) -> Any:
        empty = pd.DataFrame(columns=list(columns), index=schema_of(self.data).index, dtype=float)
        work = functools.partial(_or_empty, _Chain((*self.steps, function)), empty)
        return self.data.map_partitions(work, meta=empty)
