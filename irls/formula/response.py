"""The response: which value is the event, and whether the family allows the values."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.column import Labels, Level, has_text, plain_level
from irls.columns.spaces import trim
from irls.columns.table import Table
from irls.columns.text import are_numbers, check_levels, fold
from irls.errors import IrlsError, listing
from irls.families.binomial import SEVERAL_OUTCOMES, which_event_error
from irls.formatting import unrounded
from irls.formula.factor import Factor, Value, labels_of
from irls.formula.levels import Categorical, LevelCounts, Levels

_NO_AND_YES = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]


def _as_written(level: Any, is_number: bool) -> Any:
    """A value as a clean file would give it. If it `is_number`, text such as " 2" becomes one."""
    text = trim(level)
    if is_number and are_numbers([text]):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return unrounded(level)


def cleaned(seen: LevelCounts, has_outcomes: bool) -> LevelCounts:
    """A response's levels without float32's rounding, and outcomes such as " 2" as numbers."""
    is_padded = has_outcomes and seen.is_text and bool(seen.typed) and are_numbers(seen.counts)
    levels = [_as_written(level, is_padded) for level in seen.counts]
    if {*map(type, levels)} == {int, float}:  # as when one partition has only whole numbers
        levels = [*map(float, levels)]
    counts: Counter[Any] = Counter()
    for level, count in zip(levels, seen.counts.values(), strict=True):
        counts.update({level: count})
    declared = seen.declared and list(dict.fromkeys(map(unrounded, seen.declared)))
    return replace(seen, counts=dict(counts), declared=declared)


def _key(level: Any) -> str:
    """A key for matching levels, which is equal for 1 and 1.0, and for 'Yes' and 'yes '."""
    level = unrounded(plain_level(level))
    return fold(int(level) if isinstance(level, float) and level.is_integer() else level)


@dataclass(frozen=True, slots=True)
class Response:
    """The left side. Where it has two labels, `other` is the one that is not the `event`.

    A response of categories has `outcomes`, in order, and the place of the `baseline` among them.
    """

    factor: Factor
    event: Level | None = None
    other: Level | None = None
    outcomes: tuple[Any, ...] = ()
    baseline: int = 0

    @classmethod
    def from_outcomes(
        cls, factor: Factor, seen: LevelCounts, order: Any, reference: Mapping[str, Any] | None
    ) -> "Response":
        """The categories that have rows, in their own order or in the one that is given."""
        name, outcomes = factor.code, seen.present
        if len(outcomes) == 1:
            raise one_value_error(name, outcomes[0])
        if order is not None:
            outcomes = _in_order(name, outcomes, order)
        elif factor.expression.column is not None:
            check_levels(factor.expression.column, name, seen.counts, seen.typed)
        baseline: int | None = 0
        chosen = (reference or {}).get(reference_key(factor, reference or {}))
        if chosen is not None or seen.contrast is not None:
            try:
                baseline = Levels.learn(seen, _as_written(chosen, not has_text(outcomes))).reference
            except IrlsError as error:
                raise factor.refusal(error) from None
        if baseline is None or (order is not None and seen.contrast is not None):
            raise factor.refusal("a response takes no such contrast. Leave it out")
        return cls(factor, outcomes=tuple(outcomes), baseline=baseline)

    @classmethod
    def from_levels(cls, factor: Factor, levels: list[Any], event: Any) -> "Response":
        """A two-valued response, with the user's `event` or the only sensible one."""
        name = factor.code
        spellings: dict[str, Level] = {}
        for level in levels:
            spellings.setdefault(_key(level), plain_level(level))
        if len(spellings) == 1:
            raise one_value_error(name, levels[0])
        if len(spellings) > 2:
            raise IrlsError(
                f"The response {name} has {len(spellings):,} values, {listing(levels)}, but must "
                f"have two. {SEVERAL_OUTCOMES}, or model one against the rest: "
                f"I({name} == {levels[-1]!r})."
            )
        keys, values = list(spellings), list(spellings.values())
        if event is None:
            chosen = next((yes for no, yes in _NO_AND_YES if {no, yes} == {*keys}), None)
            if chosen is None:
                raise which_event_error(name, values)
        else:
            equal = (key for key, level in spellings.items() if level == event)
            chosen = next(equal, _key(event))
            if chosen not in spellings:
                raise IrlsError(
                    f"event={event!r} is not a value of {name}. Use one of {listing(values)}."
                )
        return cls(factor, values[keys.index(chosen)], values[1 - keys.index(chosen)])

    def encode(self, table: Table, value: Value | None = None) -> Floats:
        """The response as numbers: 1 for the event, or the place of each row's outcome."""
        value = self.factor.evaluate(table) if value is None else value
        if self.outcomes:
            return self._places(labels_of(value))
        if self.other is None and not isinstance(value, Categorical):
            if len(value) != 1:
                raise self.factor.refusal("the response must be one column")
            return np.asarray(value[0])
        labels = labels_of(value)
        no, yes = (False, True) if self.other is None else (self.other, self.event)
        known = {_key(no): 0.0, _key(yes): 1.0}
        if isinstance(no, bool):
            known |= {"0": known["false"], "1": known["true"]}
        outcomes = [known.get(_key(level), np.nan) for level in labels.levels]
        y = np.array(outcomes).take(labels.codes)
        if np.isnan(outcomes).any() and np.isnan(y).any():
            found = listing(labels.levels_in(np.isnan(y)))
            raise IrlsError(
                f"The response {self.factor.code} must be "
                + ("numbers" if self.other is None else f"{self.event!r} or {self.other!r}")
                + f", but has {found}. Recode it, with pd.to_numeric if these are numbers."
            )
        return y

    def _places(self, labels: Labels) -> Floats:
        is_number = not has_text(self.outcomes)
        labels = labels.renamed([_as_written(level, is_number) for level in labels.levels])
        levels = Levels([plain_level(level) for level in self.outcomes])
        try:
            return levels.encode(labels, self.factor.expression.column is None).astype(np.float64)
        except IrlsError as error:
            raise self.factor.refusal(error) from None


def _in_order(name: str, outcomes: list[Any], order: Any) -> list[Any]:
    """The outcomes as `order` lists them. It may list others, which have no rows."""
    if not pd.api.types.is_list_like(order, allow_sets=False) or isinstance(order, Mapping):
        raise IrlsError("order must list the outcomes from lowest to highest: ['low', 'high'].")
    if getattr(getattr(order, "dtype", None), "ordered", False):  # as unique() gives it
        order = order.dtype.categories
    keys = [trim(plain_level(_as_written(level, not has_text(outcomes)))) for level in order]
    if len({*keys}) < len(keys):
        raise IrlsError(f"order lists a value twice: {listing(keys, 20)}. Give each once.")
    places = {key: place for place, key in enumerate(keys)}
    if lacking := [level for level in outcomes if trim(plain_level(level)) not in places]:
        raise IrlsError(
            f"The response {name} has {listing(lacking)}, which order does not list. Add each in "
            "its place, or make it a missing value."
        )
    return sorted(outcomes, key=lambda level: places[trim(plain_level(level))])


def reference_key(factor: Factor, reference: Mapping[str, Any]) -> Any:
    """The key of `reference=` that names this factor, or None."""
    names = (factor.code, factor.own_column)
    keys = [key for key in names if key in reference]
    return next(iter(keys or (key for key in reference if trim(key) in map(trim, names))), None)


def one_value_error(name: str, value: Any) -> IrlsError:
    """The refusal of a response that never varies."""
    return IrlsError(
        f"The response {name} has only one value in the rows used, {value!r}, so there is nothing "
        "to model. Check the column, and any filter applied to the data."
    )
