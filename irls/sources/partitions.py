"""The passes that any source of data offers, and the source that is one frame in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from irls.columns.output import Names

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")


class Partitions(Protocol[T_co]):
    """The parts of a data set. A part that is None has no rows, and is passed over."""

    @property
    def in_memory(self) -> bool: ...

    def apply(self, function: Callable[[T_co], R | None]) -> "Partitions[R]":
        """Each part transformed: now and once in memory, and in every later pass on Dask."""

    def reduce(self, function: Callable[[T_co], R]) -> R:
        """The sum of a function over the parts, in a fixed order."""

    def each(self, function: Callable[[T_co], Any], names: Names) -> Any:
        """One output row for each row: a pandas Series or frame, or a lazy Dask one."""


@dataclass(slots=True)
class InMemory(Generic[T]):
    part: T
    in_memory = True

    def apply(self, function: Callable[[T], Any]) -> "InMemory[Any]":
        return InMemory(function(self.part))

    def reduce(self, function: Callable[[T], R]) -> R:
        return function(self.part)

    def each(self, function: Callable[[T], Any], names: Names) -> Any:
        return function(self.part)
