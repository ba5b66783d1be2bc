"""The blocks in a saved file: fixed effects and random intercepts, with their groupings."""

import copy
import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.blocks.block import Block, GroupEffects
from irls.blocks.fixed_effects import Effects, FixedEffects
from irls.blocks.matched_sets import MatchedSets
from irls.blocks.random_intercept import RandomIntercept
from irls.coefficients.limit import PROBES, RowsAtLimit
from irls.coefficients.null_space import NullSpace
from irls.columns.column import Level
from irls.formula.groupings import Absorbed, Grouping
from irls.storage.codecs import (
    BOOLEAN,
    Codec,
    Computed,
    Context,
    array,
    integer,
    list_of,
    number,
    one_for_each,
    positions,
    record,
    transposed,
)
from irls.storage.fields import Field
from irls.storage.values import LEVEL

_TIMES: dict[str, Callable[..., Any]] = {
    r"Timestamp\('([^']+)'(?:, tz='(\w[\w/+-]*)')?\)": lambda at, zone: pd.Timestamp(at, tz=zone),
    r"datetime\.date\((\d+), (\d+), (\d+)\)": lambda *parts: datetime.date(*map(int, parts)),
    r"Period\('([^']+)', '([\w-]+)'\)": pd.Period,
}


def _as_time(level: Level) -> Any:
    """The time, date or period whose `repr` a level is, or else the level itself."""
    with suppress(ValueError, KeyError, OverflowError):
        for pattern, make in _TIMES.items():
            found = isinstance(level, str) and re.fullmatch(pattern, level)
            if found and repr(time := make(*found.groups())) == level:
                return time
    return level


def _grouping(columns: Callable[[Context], tuple[str, ...]]) -> Codec:
    """A list of values for each of the `columns`. A level is the values at one place in them."""
    lists = list_of(list_of(LEVEL), lambda c: len(columns(c)))

    def write(grouping: Grouping) -> Any:
        levels = grouping.plain
        return lists.write(levels.get_level_values(j).tolist() for j in range(levels.nlevels))

    def read(field: Field, c: Context) -> Grouping:
        names, values = columns(c), [[*map(_as_time, each)] for each in lists.read(field, c)]
        field.require(len({*map(len, values)}) == 1, "lists of one length")
        levels: Any = pd.Index(values[0], name=names[0])
        if values[1:]:
            levels = pd.MultiIndex.from_arrays(values, names=names)
        field.require(len(levels) and levels.is_unique, "distinct levels")
        return Grouping(names, levels)

    return Codec(write, read)


def _fixed_effects(c: Context) -> FixedEffects:
    limits = np.zeros(c.size)
    limits[c.infinite] = c.infinite_values
    free, at_limit = c.free_direction.copy, partial(copy.copy, c.at_limit)
    absorbed = Absorbed(c.levels, limits)
    return FixedEffects(Effects(absorbed, c.values, free=free, at_limit=at_limit, **c.attributes()))


_PROBES = transposed(array(PROBES, "width", binary=True))
_AT_LIMIT = record(
    RowsAtLimit,
    probes=("null_space", _PROBES.converted(lambda space: space.directions, NullSpace)),
    signatures=array(None, PROBES),
)
_FIXED_EFFECTS = record(
    _fixed_effects,
    factors=Computed(lambda c: c.formula.inputs.absorbed),
    size=Computed(lambda c: sum(len(grouping.levels) for grouping in c.levels)),
    width=Computed(lambda c: len(c.formula.column_names) + c.size),
    n_directions=Computed(lambda c: len(c.estimate.limit.direction) if c.estimate.limit else 0),
    levels=(
        lambda e: e.absorbed.groupings,
        one_for_each("columns", lambda c: c.factors, _grouping(lambda c: c.columns)),
    ),
    values=(lambda e: np.nan_to_num(e.values), array("size", binary=True)),
    infinite=(lambda e: np.flatnonzero(e.absorbed.limits), positions("size")),
    infinite_values=(
        lambda e: e.absorbed.limits[e.absorbed.limits != 0],
        array("infinite", finite=False),
    ),
    infinite_levels_decide=BOOLEAN,
    unidentified=("unknown", positions("size")),
    free_direction=(lambda e: e.free(), array("width", binary=True)),
    at_limit=(lambda e: e.at_limit(), _AT_LIMIT.optional()),
    limit_directions=("effect_directions", transposed(array("n_directions", "size", binary=True))),
    levels_used=("n_levels", list_of(integer(1, "size"), "factors")),
    parameters_used=("n_parameters", integer(1, "size")),
).converted(lambda block: block.effects)


def _random_intercept(c: Context) -> RandomIntercept:
    effects = GroupEffects(c.levels, c.values, c.standard_errors, c.derivatives)
    block = RandomIntercept.of(c.distribution.family, c.quadrature)
    return replace(block, sd=c.sd, is_chosen=c.quadrature_fixed, effects=effects)


_RANDOM_INTERCEPT = record(
    _random_intercept,
    sd=number(least=0).where(lambda sd, _: sd < 1000, "below 1,000"),
    quadrature=("n_nodes", integer(1, 2000)),
    quadrature_fixed=("is_chosen", BOOLEAN),
    levels=("effects.grouping", _grouping(lambda c: c.formula.inputs.group)),
    size=Computed(lambda c: len(c.levels.levels)),
    values=("effects.values", array("size", binary=True)),
    standard_errors=("effects.errors", array("size", binary=True)),
    derivatives=("effects.slopes", transposed(array("n_coordinates", "size", binary=True))),
)

BLOCKS: dict[str, tuple[type[Block], Codec | None]] = {
    "terms": (Block, None),
    "conditional": (MatchedSets, None),
    "fixed_effects": (FixedEffects, _FIXED_EFFECTS),
    "random_intercept": (RandomIntercept, _RANDOM_INTERCEPT),
}
"""By `kind`, each block's class and, if it has estimates, the document's part of that name."""
