"""Factors that group the rows, and whose levels are too many to name as columns."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, Mask
from irls.columns.column import Column, Labels, as_numbers, example_rows, plain_level
from irls.columns.table import Table
from irls.errors import IrlsError, listing
from irls.formula.levels import UnseenLevel
from irls.matrix.coded import Cells


@dataclass(frozen=True)
class Grouping:
    """The `levels` of one column, or the combinations that several `columns` have."""

    columns: tuple[str, ...]
    levels: "pd.Index[Any]"

    @classmethod
    def learn(cls, table: Table, columns: tuple[str, ...]) -> tuple["Grouping", Cells]:
        """The grouping of these rows, and each row's level."""
        codes, levels = factorized(table, columns)
        return cls(columns, levels), Cells(columns, codes.astype(np.int32), len(levels))

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    def places(self, table: Table) -> Ints:
        """Each row's level, or −1 for one that the fit never saw. A known level in another type
        is refused, as it would pass for a new one.
        """
        codes, levels = factorized(table, self.columns)
        places = self.plain.get_indexer(_plain(levels))
        if (places < 0).any():
            for known, new in zip(_parts(self.levels), _parts(levels), strict=True):
                if len(alike := new[_in_another_type(known, new)]):
                    raise IrlsError(
                        f"Cannot use {self.name}: the fit never saw the level "
                        f"{listing(alike.tolist())}, but saw the same in another type or "
                        "precision. Convert the column to the fitted type, whose levels are such "
                        f"as {listing(known[:3].tolist())}."
                    )
        return np.asarray(places.take(codes))

    def cells(self, table: Table) -> Cells:
        """Each row's level. One that the fit never saw is refused."""
        if (unseen := (places := self.places(table)) < 0).any():
            levels = factorized(table.take(np.flatnonzero(unseen)), self.columns)[1]
            raise UnseenLevel(
                f"Cannot use {self.name}: the fit never saw the level {listing(levels.tolist())}, "
                f"so it has no effect for it. Its levels are such as "
                f"{listing(self.levels[:3].tolist())}. Recode or drop those rows."
            )
        return Cells(self.columns, places, len(self.levels))

    def series(self, values: Floats) -> "pd.Series[float]":
        """A value for each level, in the levels' sort order if they have one."""
        series = pd.Series(values, self.levels.copy(deep=True), name=self.name, copy=True)
        with contextlib.suppress(TypeError):  # text among numbers
            series = series.sort_index()
        return series

    @cached_property
    def plain(self) -> "pd.Index[Any]":
        """The levels as a file holds them, which is also how they are matched."""
        return _plain(self.levels)


def _parts(levels: "pd.Index[Any]") -> "list[pd.Index[Any]]":
    return list(levels.levels) if isinstance(levels, pd.MultiIndex) else [levels]


def _in_another_type(known: "pd.Index[Any]", new: "pd.Index[Any]") -> Mask:
    """The `new` levels that match no `known` one as they are, yet do as text, numbers or times."""
    kinds = {known.inferred_type, new.inferred_type}
    if kinds in ({"string"}, {"integer"}):
        return np.zeros(len(new), bool)
    texts = [pd.Series(side.astype(str)) for side in (known, new)]
    forms: list[list[Any]] = [texts]
    if kinds & {"datetime64", "datetime", "date", "period"}:
        for end in (None, len("2000-01-01 00:00:00")):  # as instants, and then without their zones
            forms.append(
                [pd.to_datetime(t.str[:end], "coerce", utc=True, format="mixed") for t in texts]
            )
    else:
        forms.append([pd.to_numeric(text, errors="coerce") for text in texts])
        singles = [numbers.astype(np.float32) for numbers in forms[-1]]
        if any(
            a.dtype == float and (a == b).all() for a, b in zip(forms[-1], singles, strict=True)
        ):
            forms.append(singles)
    is_alike = np.any([theirs.isin(ours.dropna()) for ours, theirs in forms], axis=0)
    return np.asarray(is_alike & ~_plain(new).isin(_plain(known)))


def _plain(levels: "pd.Index[Any]") -> "pd.Index[Any]":
    if isinstance(levels, pd.MultiIndex):
        parts: Any = [_plain(each) for each in levels.levels]
        return levels.set_levels(parts)
    if levels.inferred_type in ("string", "integer", "floating", "boolean"):
        return levels
    return pd.Index([plain_level(level) for level in levels], dtype=object, name=levels.name)


def factorized(table: Table, columns: tuple[str, ...]) -> tuple[Ints, "pd.Index[Any]"]:
    """Each row's code, and the values or combinations of values that occur."""
    (codes, levels), *others = (_codes(name, table.columns[name]) for name in columns)
    if not others:
        return codes, levels
    parts: Any = [codes, *(each for each, _ in others)]
    for more, values in others:
        codes, distinct = pd.factorize(codes.astype(np.int64) * len(values) + more)
    examples = example_rows(codes, len(distinct))
    every: Any = [levels, *(values for _, values in others)]
    places = [part[examples] for part in parts]
    return codes, pd.MultiIndex(every, places, names=columns, verify_integrity=False)


def _codes(name: str, column: Column) -> tuple[Ints, "pd.Index[Any]"]:
    if isinstance(column, Labels):
        is_used = np.bincount(column.codes, minlength=len(column.levels)) > 0
        levels = pd.Index(column.levels, name=name, tupleize_cols=False)
        if is_used.all():
            return column.codes, levels
        return (is_used.cumsum() - 1).take(column.codes), levels[is_used]
    if column.ndim != 1:
        raise IrlsError(f"{name} is a matrix, but a factor must have one value a row.")
    codes, values = pd.factorize(as_numbers(column))  # type: ignore[arg-type]
    return codes, pd.Index(values, name=name)


@dataclass(frozen=True)
class Absorbed:
    """The absorbed factors, as further columns of X for a prediction.

    `limits` has a value for each level of each factor: ±inf if its effect is infinite, or else 0.
    """

    groupings: Sequence[Grouping]
    limits: Floats

    @cached_property
    def by_key(self) -> dict[str, Grouping]:
        """The groupings, under names that no factor of a term can have."""
        return {f"| {grouping.name}": grouping for grouping in self.groupings}
