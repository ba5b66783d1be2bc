"""Categorical factors: `C()`, learning their levels, and their contrasts."""

import datetime
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import patsy

from irls import formatting
from irls.arrays import Floats, Ints, code_type
from irls.columns.column import Labels, Level, as_labels, has_text, plain_level
from irls.columns.read import read_column
from irls.columns.spaces import trim
from irls.errors import IrlsError, listing
from irls.formula.learning import TYPES_DIFFER
from irls.formula.parse import MAX_COLUMNS, FormulaError

FEWER_LEVELS = (
    "To give each level a fixed effect, put the factor after a bar, as in 'y ~ x | firm'. If the "
    "rows of a level are merely alike, pass it as cluster=. Otherwise recode it into wider groups"
)


ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T][:\d]+)?)?")


class MistypedLevel(IrlsError):
    """A new row's level is unknown only because of its type or its letter case."""


class UnseenLevel(FormulaError):
    """Some rows have a level of a predictor that the fit never saw."""


@dataclass(slots=True)
class Categorical:
    """The value of a categorical factor on some rows, with what `C()` was told about it."""

    labels: Labels
    contrast: Any = None
    levels: list[Any] | None = None


def C(data: Any, contrast: Any = None, levels: Any = None) -> Categorical:
    """Mark values as a factor, with a contrast and an order of levels if given."""
    if isinstance(data, Categorical):
        contrast = data.contrast if contrast is None else contrast
        levels, data = data.levels if levels is None else levels, data.labels
    if not isinstance(data, Labels):
        column, missing = read_column("C()", data if hasattr(data, "dtype") else pd.Series(data))
        if missing is not None:
            raise IrlsError(f"it gives a missing value for {missing.sum():,} rows. Recode them")
        data = as_labels(column)
    return Categorical(data, contrast, None if levels is None else list(levels))


@dataclass
class LevelCounts:
    """The rows of each level seen, and the order that the data or `C()` declares, if any."""

    counts: dict[Any, float]
    declared: list[Any] | None
    contrast: Any
    is_text: bool  # false for a column of categories, which declares its levels
    typed: tuple[str, ...]  # the spellings that were trimmed
    is_ordered: bool

    @classmethod
    def of(cls, value: Categorical, freq_weights: Floats | None) -> "LevelCounts":
        labels = value.labels
        sizes = np.bincount(labels.codes, freq_weights, len(labels.levels)).tolist()
        counts = {level: size for level, size in zip(labels.levels, sizes, strict=True) if size}
        unlisted = () if value.levels is None else counts.keys() - set(value.levels)
        if unlisted:
            raise IrlsError(f"levels= lacks the values {_listing(sorted(unlisted, key=str))}")
        declared = value.levels or (labels.levels if labels.declared else None)
        is_ordered = labels.ordered or value.levels is not None
        return cls(counts, declared, value.contrast, not labels.declared, labels.typed, is_ordered)

    @property
    def _has_text(self) -> bool:
        return has_text(self.declared or self.counts)

    @property
    def has_order(self) -> bool:
        """Whether the order is the values' own or was chosen. Categories sort text by default."""
        if self.declared is None or not self._has_text:
            return not self._has_text
        return self.is_ordered or self.declared != sorted(self.declared, key=str)

    def __add__(self, other: "LevelCounts") -> "LevelCounts":
        if not isinstance(other, LevelCounts) or self._has_text != other._has_text:
            raise IrlsError(TYPES_DIFFER)
        counts = self.counts | {k: n + self.counts.get(k, 0) for k, n in other.counts.items()}
        declared = self.declared if self.declared == other.declared else None
        typed = tuple(dict.fromkeys(self.typed + other.typed))
        is_ordered = self.is_ordered or other.is_ordered
        return LevelCounts(counts, declared, self.contrast, self.is_text, typed, is_ordered)

    @property
    def present(self) -> list[Any]:
        """The levels that have rows, in order."""
        return [level for level in self.finish() if level in self.counts]

    def finish(self) -> list[Any]:
        """The levels in their declared order, or else sorted. A boolean always has both."""
        if self.declared is not None:
            return [level for level in self.declared if level in self.counts]
        if all(isinstance(level, bool) for level in self.counts):
            return [False, True]
        try:
            return sorted(self.counts)
        except TypeError:
            return sorted(self.counts, key=lambda level: (type(level).__name__, str(level)))


@dataclass(frozen=True)
class Contrast:
    """A factor's columns: their name suffixes, and a matrix or the level that each one marks."""

    suffixes: list[str]
    values: "Floats | Ints"


@dataclass(frozen=True)
class Levels:
    """A factor's levels and coding: a `reference` level, or `matrices` (reduced, full)."""

    values: list[Level]
    reference: int | None = 0
    matrices: tuple[Contrast, Contrast] | None = None

    @classmethod
    def learn(cls, seen: LevelCounts, reference: Any = None) -> "Levels":
        """Settle the levels and their coding. `reference` is the user's choice of baseline."""
        own, contrast = seen.finish(), seen.contrast
        if len(own) > MAX_COLUMNS:
            raise IrlsError(
                f"it has {len(own):,} levels, over the limit of {MAX_COLUMNS:,} columns. "
                f"{FEWER_LEVELS}"
            )
        values = [plain_level(level) for level in own]
        contrast = contrast() if callable(contrast) else contrast
        if contrast is None or type(contrast) is patsy.Treatment:
            chosen = getattr(contrast, "reference", None)
            if reference is not None and chosen is not None:
                raise IrlsError("both Treatment() and reference= choose its baseline. Drop one")
            if reference is not None:
                return cls(values, _position(reference, values))
            if chosen not in own and isinstance(chosen, int) and -len(own) <= chosen < len(own):
                return cls(values, chosen % len(own))  # patsy takes it for a position
            return cls(values, 0 if chosen is None else _position(chosen, values))
        if reference is not None:
            raise IrlsError("reference= applies only to treatment coding. Drop it or the contrast")
        if isinstance(contrast, patsy.Poly) and not seen.has_order:
            raise IrlsError(
                "a trend needs the levels' order, and sorting text would be a guess: "
                f"{_listing(values)}. List them from lowest to highest, as in "
                "C(column, Poly, levels=[...]), or make the column an ordered categorical"
            )
        return cls(values, None, (_matrix(contrast, own, False), _matrix(contrast, own, True)))

    def contrast(self, full: bool) -> Contrast:
        """The coding with one column per level if `full`, else with one fewer."""
        if self.matrices is not None:
            return self.matrices[full]
        marked = [i for i in range(len(self.values)) if full or i != self.reference]
        prefix = "[" if full else "[T."
        return Contrast([f"{prefix}{self.values[i]}]" for i in marked], np.array(marked, np.intp))

    @cached_property
    def _positions(self) -> dict[Level, int]:
        return {level: position for position, level in enumerate(self.values)}

    def encode(self, labels: Labels, keep_spaces: bool = False, refuse: bool = True) -> Ints:
        """Each row's position among the levels. One that the fit never saw is refused, or −1."""
        find = self._positions.get
        positions = [find(plain_level(level), -1) for level in labels.levels]
        if -1 in positions:
            # The levels of a version 1 file may have outer spaces.
            alike = (
                self._positions if keep_spaces else _by_trimmed_text(self.values) | self._positions
            )
            alike = _by_bin(self.values) | alike
            positions = [_find(level, alike, keep_spaces) for level in labels.levels]
        codes = np.array(positions, dtype=code_type(len(self.values))).take(labels.codes)
        if -1 in positions and (codes < 0).any():
            unseen = labels.levels_in(codes < 0)
            self._refuse_mistyped(unseen)
            if not refuse:
                return codes
            raise IrlsError(
                f"the fit never saw the level {_listing(unseen)}; its levels are "
                f"{_listing(self.values)}. Recode or drop those rows"
            )
        return codes

    def _refuse_mistyped(self, unseen: list[Any]) -> None:
        is_text = {isinstance(level, str) for level in self.values}
        folded = {str(level).casefold() for level in self.values}
        mistyped = [
            level
            for level in unseen
            if isinstance(plain_level(level), str) not in is_text or str(level).casefold() in folded
        ]
        if mistyped:
            raise MistypedLevel(
                f"the fit never saw the level {_listing(mistyped)}; its levels are "
                f"{_listing(self.values)}, in another type or letter case. Convert the column to "
                "match them"
            )


def _by_trimmed_text(values: list[Level]) -> dict[Level, int]:
    return {trim(level): position for position, level in enumerate(values)}


def _by_bin(values: list[Level]) -> dict[Level, int]:
    """The levels that are bins or times, under the spelling that is printed."""
    shown = {formatting.plain_bins(v): i for i, v in enumerate(values) if isinstance(v, str)}
    return {text: i for text, i in shown.items() if text != values[i]}


def _listing(levels: list[Any]) -> str:
    return formatting.readable(listing(levels))


def _find(level: Any, positions: dict[Level, int], keep_spaces: bool) -> int:
    """A level's position, or −1. A date is the same level as its midnight."""
    spellings = [level] if keep_spaces else [level, trim(level)]
    if isinstance(level, str | pd.Interval):
        spellings.append(formatting.plain_bins(formatting.level(level)))
    if isinstance(level, datetime.date | np.datetime64):
        time = pd.Timestamp(level)
        is_day = not time.tz and time == time.normalize()
        spellings += [time, time.date()] if is_day else [time]
    return next((positions[key] for key in map(plain_level, spellings) if key in positions), -1)


def _position(level: Any, values: list[Level]) -> int:
    positions = _by_bin(values) | {value: i for i, value in enumerate(values)}
    position = _find(level, positions, keep_spaces=False)
    if position < 0 and isinstance(level, str) and ISO_DATE.fullmatch(level):
        position = _find(pd.to_datetime(level, errors="coerce"), positions, keep_spaces=False)
    if position < 0:
        raise IrlsError(
            f"the reference {_listing([level])} is not a level of the rows used. "
            f"Choose one of {_listing(values)}"
        )
    return position


def _matrix(contrast: Any, levels: list[Any], full: bool) -> Contrast:
    if hasattr(contrast, "code_with_intercept"):
        code = contrast.code_with_intercept if full else contrast.code_without_intercept
        contrast = code(levels)
    matrix = np.asarray(getattr(contrast, "matrix", contrast), dtype=np.float64)
    if matrix.ndim != 2 or len(matrix) != len(levels):
        raise IrlsError(f"its contrast matrix needs one row for each of {_listing(levels)}")
    custom = [f"[custom{column}]" for column in range(matrix.shape[1])]
    return Contrast(list(getattr(contrast, "column_suffixes", custom)), matrix)
