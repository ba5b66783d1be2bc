"""The whole distribution of some rows' responses, where a fit needs only its loss."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from irls.arrays import Floats


class Law(Protocol):
    """A distribution for each row, as a frozen one of `scipy.stats` is. Rows are the last axis."""

    def cdf(self, y: Floats, /) -> Any:
        """P(Y ≤ y), at any real y."""

    def sf(self, y: Floats, /) -> Any:
        """P(Y > y), which keeps its digits in the upper tail."""

    def rvs(self, *, random_state: np.random.Generator) -> Any:
        """One draw for each row."""


@dataclass(frozen=True)
class AboveZero:
    """Some `counts` of `scipy.stats`, given that they are not 0. That must have a chance."""

    counts: Any

    def cdf(self, y: Floats) -> Any:
        zero = self.counts.cdf(0)
        low = (self.counts.cdf(np.maximum(y, 0)) - zero) / self.counts.sf(0)
        return np.where(zero < 0.5, low, 1 - self.sf(y))

    def sf(self, y: Floats) -> Any:
        return self.counts.sf(np.maximum(y, 0)) / self.counts.sf(0)

    def rvs(self, *, random_state: np.random.Generator) -> Any:
        above = self.counts.sf(0)
        tail = above * random_state.random(above.shape)
        return np.maximum(self.counts.isf(tail.clip(min=1e-15)), 1)  # scipy inverts 1 − tail


@dataclass(frozen=True)
class WithZeros:
    """A draw from the `rest` with the probability `share`, and otherwise 0."""

    rest: Law
    share: Floats

    def cdf(self, y: Floats) -> Any:
        return (y >= 0) * (1 - self.share) + self.share * self.rest.cdf(y)

    def sf(self, y: Floats) -> Any:
        return np.where(y < 0, 1, self.share * self.rest.sf(y))

    def rvs(self, *, random_state: np.random.Generator) -> Any:
        is_reached = random_state.random(self.share.shape) < self.share
        return is_reached * self.rest.rvs(random_state=random_state)


@dataclass(frozen=True)
class Places:
    """The places 0, 1, ... of outcomes that have these `probabilities`, (outcomes, rows)."""

    probabilities: Floats

    def cdf(self, y: Floats) -> Any:
        return sum(p * (k <= y) for k, p in enumerate(self.probabilities))

    def sf(self, y: Floats) -> Any:
        return sum(p * (k > y) for k, p in enumerate(self.probabilities))

    def rvs(self, *, random_state: np.random.Generator) -> Any:
        below = self.probabilities[:-1].cumsum(axis=0)
        return (below <= random_state.random(below.shape[1])).sum(axis=0)
