"""The blocks in a saved file: fixed and random effects, and a working correlation."""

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

from irls.blocks.block import Block
from irls.blocks.fixed_effects import Effects, FixedEffects
from irls.blocks.matched_sets import MatchedSets
from irls.blocks.random_effects import GroupEffects, RandomEffects
from irls.blocks.structure import EffectsOf, Structure, term_sizes
from irls.blocks.working_correlation import WorkingCorrelation
from irls.coefficients.limit import PROBES, RowsAtLimit
from irls.coefficients.null_space import NullSpace
from irls.columns.column import Level
from irls.formula.groupings import Absorbed, Grouping
from irls.storage.codecs import (
    BOOLEAN,
    TEXT,
    Codec,
    Computed,
    Context,
    Entry,
    Size,
    array,
    choice,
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


def _effects_of(c: Context) -> tuple[EffectsOf, GroupEffects]:
    shape = c.width, c.size
    arrays = c.values, c.covariances.reshape(c.width, -1, c.size), c.derivatives.reshape(-1, *shape)
    c.field["whitening"].require(np.linalg.slogdet(c.whitening)[0], "an invertible matrix")
    return EffectsOf.of(c.formula, c.columns, c.whitening), GroupEffects(c.levels, *arrays)


def _by_group(name: str, height: Size) -> Entry:
    """An array of the effects, with its first axes as one."""
    flat = array(height, "size", binary=True).converted(lambda v: v.reshape(-1, v.shape[-1]))
    return lambda pair: getattr(pair[1], name), flat


_EFFECTS_OF = record(
    _effects_of,
    columns=(
        lambda pair: pair[0].columns,
        list_of(TEXT, into=tuple).where(lambda v, c: v in c.formula.inputs.random, "a grouping"),
    ),
    width=Computed(lambda c: sum(term_sizes(c.formula, c.columns))),
    whitening=(lambda pair: pair[0].whitening, array("width", "width")),
    levels=(lambda pair: pair[1].grouping, _grouping(lambda c: c.columns)),
    size=Computed(lambda c: len(c.levels.levels)),
    values=_by_group("values", "width"),
    covariances=_by_group("covariances", None),
    derivatives=_by_group("slopes", lambda c: c.n_coordinates * c.width),
)


def _random_effects(c: Context) -> RandomEffects:
    groupings, effects = zip(*c.groupings, strict=True)
    structure, widths = Structure(groupings), [len(each.names) for each in groupings]
    c.field["groupings"].require(
        len({each.columns for each in groupings}) == len(groupings)
        and all(each.covariances.shape[1] == sum(widths[j:]) for j, each in enumerate(effects)),
        "distinct, each with its covariances with the later ones",
    )
    c.field["theta"].require(len(c.theta) == len(structure), f"{len(structure)} numbers")
    return replace(c.block, **c.attributes(), structure=structure, effects=effects)  # type: ignore[no-any-return]


_RANDOM_EFFECTS = record(
    _random_effects,
    reml=("is_reml", BOOLEAN),
    quadrature=("n_nodes", integer(1, 2000)),
    laplace_bias=number(least=0),
    takes_estimates_as_known=BOOLEAN,
    quadrature_fixed=("is_chosen", BOOLEAN),
    theta=array(None).where(lambda theta, _: (np.abs(theta) < 1000).all(), "below 1,000"),
    groupings=(
        lambda block: zip(block.structure.groupings, block.effects, strict=True),
        list_of(_EFFECTS_OF, lambda c: len(c.formula.inputs.random)),
    ),
)

_WORKING_CORRELATION = record(
    WorkingCorrelation,
    structure=choice(lambda c: ["ar1" if c.formula.inputs.time else "exchangeable"]),
    alpha=number().where(lambda alpha, _: abs(alpha) < 1, "between -1 and 1"),
)

BLOCKS: dict[str, tuple[type[Block], Codec | None]] = {
    "terms": (Block, None),
    "conditional": (MatchedSets, None),
    "fixed_effects": (FixedEffects, _FIXED_EFFECTS),
    "random_effects": (RandomEffects, _RANDOM_EFFECTS),
    "working_correlation": (WorkingCorrelation, _WORKING_CORRELATION),
}
"""By `kind`, each block's class and, if it has estimates, the document's part of that name."""
