"""The rows that a fit with fixed effects leaves out, as they say nothing about the slopes."""

from typing import NamedTuple

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.matrix.dummies import Dummies


class Singletons(NamedTuple):
    """Some `rows` that are each alone in their level of a `factor`."""

    factor: int
    rows: Ints


class DroppedRows:
    """Which rows are left, and why the others went.

    The effects alone predict the `perfect` rows. A singleton's effect fits it exactly. The
    `separated` rows are predicted perfectly by several effects, or with the help of the slopes.
    `limits` is ±inf for each level whose rows are all at one end of the range, unless other such
    levels account for them all, and otherwise 0.
    """

    def __init__(self, dummies: Dummies, sides: Floats, freq_weights: Floats | None) -> None:
        self.dummies, self.sides = dummies, sides.astype(np.int8)
        self.counts = np.broadcast_to(1.0, len(sides)) if freq_weights is None else freq_weights
        self.is_left: Mask = np.ones(len(sides), bool)
        self.perfect: Mask = ~self.is_left
        self.separated: Mask = ~self.is_left
        self.singletons: list[Singletons] = []
        self._sizes, self._balances = (
            np.concatenate([cells.sums(amounts) for cells in dummies.factors])
            for amounts in (freq_weights, sides if freq_weights is None else sides * freq_weights)
        )
        is_infinite = self._is_pure()
        if is_infinite.any() and len(dummies.factors) > 1:
            is_infinite &= dummies.tdot(1.0 * (dummies.dot(1.0 * is_infinite) == 1)) > 0
        self.limits: Floats = np.where(is_infinite, np.copysign(np.inf, self._balances), 0)
        self._prune(self.perfect)

    @property
    def has_rows(self) -> Mask:
        """The levels that some rows are left in."""
        return self._sizes > 0

    @property
    def kept(self) -> Ints | slice:
        return slice(None) if self.is_left.all() else np.flatnonzero(self.is_left).astype(np.int32)

    def remove_separated(self, rows: Ints) -> None:
        self.separated[rows] = True
        self._remove(rows)
        self._prune(self.separated)

    def _prune(self, reason: Mask) -> None:
        """Removing a row can leave a level with one outcome or one row, so this repeats."""
        while self._remove_pure(reason) or self._remove_singletons():
            pass

    def _is_pure(self, span: slice = slice(None)) -> Mask:
        return np.asarray((np.abs(self._balances[span]) == self._sizes[span]) & self.has_rows[span])

    def _remove_pure(self, reason: Mask) -> bool:
        found = False
        for factor, span in enumerate(self.dummies.spans):
            is_pure = self._is_pure(span)
            if is_pure.any():
                rows = self._rows_in(factor, is_pure)
                reason[rows] = found = True
                self._remove(rows)
        return found

    def _remove_singletons(self) -> bool:
        for factor, span in enumerate(self.dummies.spans):
            is_alone = self._sizes[span] == 1
            if is_alone.any():
                self.singletons.append(Singletons(factor, self._rows_in(factor, is_alone)))
                self._remove(self.singletons[-1].rows)
                return True
        return False

    def _rows_in(self, factor: int, levels: Mask) -> Ints:
        return np.flatnonzero(levels.take(self.dummies.factors[factor].codes) & self.is_left)

    def _remove(self, rows: Ints) -> None:
        self.is_left[rows], counts = False, self.counts[rows]
        for span, cells in zip(self.dummies.spans, self.dummies.factors, strict=True):
            np.subtract.at(self._sizes[span], cells.codes[rows], counts)
            np.subtract.at(self._balances[span], cells.codes[rows], counts * self.sides[rows])

    def with_singletons(self, effects: Floats, sums: Floats) -> Floats:
        """The effects, with each singleton's set so that its row's effects have these `sums`."""
        effects = effects.copy()
        for factor, rows in reversed(self.singletons):
            levels = self.dummies.spans[factor].start + self.dummies.factors[factor].codes[rows]
            effects[levels] = 0
            effects[levels] = sums[rows] - self.dummies.dot(effects, rows)
        return effects
