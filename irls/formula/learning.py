"""How a formula learns from data: observe a batch, merge with `+`, finish into plain data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from irls.arrays import Floats, Ints, chunks, triangle
from irls.errors import IrlsError

TYPES_DIFFER = (
    "A column's type differs between partitions, as when some hold numbers and others text. "
    "Strip any cells that hold only spaces, and set the type with astype() or to_numeric()."
)


class Summary(Protocol):
    """One batch's share of a statistic, which `+` merges with those of other batches."""

    def __add__(self, other: Self) -> Self: ...

    def finish(self) -> Any: ...


class Unlearned(Exception):
    """Stops an evaluation that needs a statistic of rows which are not all at hand.

    The `summary` is None if the batch has no value to learn from.
    """

    def __init__(self, summary: Summary | None) -> None:
        self.summary = summary


class TransformState:
    """The statistics that one factor has learned, in the order in which its code asks for them.

    A transform calls this object for each statistic that it needs. A known one is returned. An
    unknown one is learned on the spot if all the rows are `in_memory`. Otherwise `Unlearned`
    carries the partition's summary out, to be merged with the others before the next pass.
    """

    def __init__(
        self, learned: list[Any], freq_weights: Floats | None = None, in_memory: bool = False
    ):
        self.learned, self.freq_weights, self.in_memory, self.position = (
            learned,
            freq_weights,
            in_memory,
            0,
        )
        self.has_rows = True

    @contextmanager
    def within(self, rows: Ints) -> Iterator[None]:
        """Narrow the weights to these rows, for a transform whose input is missing in the rest."""
        freq_weights = self.freq_weights
        self.freq_weights, self.has_rows = (
            None if freq_weights is None else freq_weights[rows],
            len(rows) > 0,
        )
        try:
            yield
        finally:
            self.freq_weights, self.has_rows = freq_weights, True

    def __call__(self, observe: Callable[[Floats | None], Summary]) -> Any:
        if self.position == len(self.learned):
            if not self.has_rows:
                raise Unlearned(None)
            summary = observe(self.freq_weights)
            if not self.in_memory:
                raise Unlearned(summary)
            self.learned.append(summary.finish())
        self.position += 1
        return self.learned[self.position - 1]

    def moments(self, x: Floats) -> dict[str, Any]:
        """The `count`, and the `mean` and `squares` about it of each column."""
        return dict(self(lambda freq_weights: Moments.of(x, freq_weights)))

    def extent(self, x: Floats) -> list[float]:
        """The smallest and the largest value."""
        return list(self(lambda freq_weights: Extent(float(x.min()), float(x.max()))))

    def quantiles(self, x: Callable[[], Floats], count: int, distinct: bool = False) -> list[float]:
        """`count` evenly spaced inner quantiles, of all values or of the `distinct` ones."""

        def observe(freq_weights: Floats | None) -> Summary:
            if not self.in_memory:
                raise IrlsError(
                    "knots at quantiles need all the rows at once. In place of df=, give them "
                    "yourself, as in knots=[30, 45, 60]"
                )
            shares = np.linspace(0, 1, count + 2)[1:-1]
            if distinct:
                return Known(quantiles(np.unique(x()), None, shares).tolist())
            return Known(quantiles(x(), freq_weights, shares).tolist())

        return list(self(observe)) if count else []


def quantiles(x: Floats, freq_weights: Floats | None, shares: Floats) -> Floats:
    """R's default quantiles, of the data with each row repeated `freq_weights` times."""
    position = shares * ((len(x) if freq_weights is None else freq_weights.sum()) - 1)
    ranks = np.array([np.floor(position), np.ceil(position)], dtype=np.intp)
    if freq_weights is None:
        below, above = np.sort(x)[ranks]  # NumPy sorts faster than it selects several values
    else:
        order = np.argsort(x)
        places = np.searchsorted(np.cumsum(freq_weights[order]), ranks, side="right")
        below, above = x[order.take(places, mode="clip")]  # fractions may round past the last row
    return np.asarray(below + position % 1 * (above - below))


@dataclass
class Known:
    """A summary on which all batches must agree."""

    value: Any

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Known) or other.value != self.value:
            raise IrlsError(TYPES_DIFFER)
        return self

    def finish(self) -> Any:
        return self.value


@dataclass
class Extent:
    low: float
    high: float

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(min(self.low, other.low), max(self.high, other.high))

    def finish(self) -> list[float]:
        return [self.low, self.high]


@dataclass
class Moments:
    count: float
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, x: Floats, freq_weights: Floats | None) -> "Moments":
        count = len(x) if freq_weights is None else float(freq_weights.sum())
        total = np.add.reduce if freq_weights is None else freq_weights.dot
        mean = total(x) / count
        return cls(count, mean, total((x - mean) ** 2))

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap**2 * self.count * other.count / count
        mean = self.mean + gap * other.count / count
        return Moments(count, mean, self.squares + other.squares + between)

    def finish(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean.tolist(), "squares": self.squares.tolist()}


@dataclass
class PowerTriangle:
    """The R, of shape (degree + 1, degree + 1), in the QR decomposition of [1, x, x², ...]."""

    r: Floats

    @classmethod
    def of(cls, x: Floats, degree: int, freq_weights: Floats | None) -> "PowerTriangle":
        total = cls(np.zeros((degree + 1, degree + 1)))
        for rows in chunks(len(x), 2**13):
            powers = np.polynomial.polynomial.polyvander(x[rows], degree)
            total += cls(
                powers if freq_weights is None else powers * np.sqrt(freq_weights[rows])[:, None]
            )
        return total

    def __add__(self, other: "PowerTriangle") -> "PowerTriangle":
        return PowerTriangle(triangle(np.hstack([self.r.T, other.r.T]).T))

    def finish(self) -> Any:
        return (self.r * np.where(np.diag(self.r) < 0, -1, 1)[:, None]).tolist()
