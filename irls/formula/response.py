"""The response: which value is the event, and whether the family allows the values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.columns.column import Level, plain_level
from irls.columns.table import Table
from irls.columns.text import fold
from irls.errors import IrlsError, listing
from irls.families.binomial import which_event_error
from irls.formula.factor import Factor, Value, labels_of
from irls.formula.levels import Categorical

_NO_AND_YES = [("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t")]


def _key(level: Any) -> str:
    """A key for matching levels, which is equal for 1 and 1.0, and for 'Yes' and 'yes '."""
    return fold(int(level) if isinstance(level, float) and level.is_integer() else level)


@dataclass(frozen=True, slots=True)
class Response:
    """The left side. Where it has two labels, `other` is the one that is not the `event`."""

    factor: Factor
    event: Level | None = None
    other: Level | None = None

    @classmethod
    def from_levels(cls, factor: Factor, levels: list[Any], event: Any) -> "Response":
        """A two-valued response, with the user's `event` or the only sensible one."""
        name = factor.code
        spellings: dict[str, Level] = {}
        for level in levels:
            spellings.setdefault(_key(plain_level(level)), plain_level(level))
        if len(spellings) == 1:
            raise one_value_error(name, levels[0])
        if len(spellings) > 2:
            raise IrlsError(
                f"The response {name} has {len(spellings):,} values, {listing(levels)}, but must "
                f"have two. Recode it, or model one against the rest: I({name} == {levels[-1]!r})."
            )
        keys, values = list(spellings), list(spellings.values())
        if event is None:
            chosen = next((yes for no, yes in _NO_AND_YES if {no, yes} == {*keys}), None)
            if chosen is None:
                raise which_event_error(name, values)
        else:
            equal = (key for key, level in spellings.items() if level == event)
            chosen = next(equal, _key(plain_level(event)))
            if chosen not in spellings:
                raise IrlsError(
                    f"event={event!r} is not a value of {name}. Use one of {listing(values)}."
                )
        return cls(factor, values[keys.index(chosen)], values[1 - keys.index(chosen)])

    def encode(self, table: Table, value: Value | None = None) -> Floats:
        """The response as numbers: 1 for the event."""
        value = self.factor.evaluate(table) if value is None else value
        if self.other is None and not isinstance(value, Categorical):
            if len(value) != 1:
                raise self.factor.refusal("the response must be one column")
            return np.asarray(value[0])
        labels = labels_of(value)
        known = {_key(self.event): 1.0, _key(self.other): 0.0} if self.other is not None else {}
        if self.other is None or isinstance(self.other, bool):
            known |= {"false": 0.0, "true": 1.0} if self.other is None else {}
            known |= {"0": known["false"], "1": known["true"]}
        outcomes = [known.get(_key(plain_level(level)), np.nan) for level in labels.levels]
        y = np.array(outcomes).take(labels.codes)
        if np.isnan(outcomes).any() and np.isnan(y).any():
            found = listing(labels.levels_in(np.isnan(y)))
            raise IrlsError(
                f"The response {self.factor.code} must be "
                + ("numbers" if self.other is None else f"{self.event!r} or {self.other!r}")
                + f", but has {found}. Recode it, with pd.to_numeric if these are numbers."
            )
        return y


def one_value_error(name: str, value: Any) -> IrlsError:
    """The refusal of a response that never varies."""
    return IrlsError(
        f"The response {name} has only one value in the rows used, {value!r}, so there is nothing "
        "to model. Check the column, and any filter applied to the data."
    )
