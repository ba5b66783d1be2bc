"""Groupings, with their fixed effects or random intercepts, in a saved file."""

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
from irls.coefficients.estimate import Estimate
from irls.coefficients.limit import PROBES, RowsAtLimit
from irls.coefficients.null_space import NullSpace
from irls.columns.column import Level
from irls.families.family import Family
from irls.formula.groupings import Absorbed, Grouping
from irls.formula.spec import Spec
from irls.storage.factor import read_level
from irls.storage.fields import Field, write_numbers, write_row
from irls.storage.values import write_value

_TIMES: dict[str, Callable[..., Any]] = {
    r"Timestamp\('([^']+)'(?:, tz='(\w[\w/+-]*)')?\)": lambda at, zone: pd.Timestamp(at, tz=zone),
    r"datetime\.date\((\d+), (\d+), (\d+)\)": lambda *parts: datetime.date(*map(int, parts)),
    r"Period\('([^']+)', '([\w-]+)'\)": pd.Period,
}


def write_block(block: Block) -> dict[str, Any]:
    """The `fixed_effects` and `random_intercept` parts of the document."""
    parts: dict[str, Any] = {"fixed_effects": None, "random_intercept": None}
    match block:
        case FixedEffects(Effects() as effects):
            parts[block.kind] = _write_fixed_effects(effects)
        case RandomIntercept():
            parts[block.kind] = _write_random_intercept(block)
    return parts


def read_block(root: Field, family: Family, spec: Spec) -> Block:
    """The block without its effects, which says how many coefficients there are."""
    if root["model"].text() == "conditional":
        return MatchedSets()
    if root["model"].text() != "random_intercept":
        return FixedEffects() if spec.inputs.absorbed else Block()
    field = root["random_intercept"]
    field["sd"].require((sd := field["sd"].number(least=0)) < 1000, "below 1,000")
    block = RandomIntercept.of(family, field["quadrature"].integer(1, 2000))
    return replace(block, sd=sd, is_chosen=field["quadrature_fixed"].of_type(bool))


def with_effects(block: Block, root: Field, spec: Spec, estimate: Estimate) -> Block:
    match block:
        case FixedEffects():
            return FixedEffects(_read_fixed_effects(root[block.kind], spec, estimate))
        case RandomIntercept():
            return replace(block, effects=_read_group_effects(root[block.kind], spec, estimate))
    return block


def _write_grouping(grouping: Grouping) -> list[Any]:
    """A list of values for each column. A level is the values at one place in them."""
    levels = grouping.plain
    return [write_value(levels.get_level_values(j).tolist()) for j in range(levels.nlevels)]


def _read_grouping(field: Field, columns: tuple[str, ...]) -> Grouping:
    lists = [
        [_as_time(read_level(v)) for v in values.entries()]
        for values in field.entries(len(columns))
    ]
    field.require(len({len(values) for values in lists}) == 1, "lists of one length")
    levels: Any = pd.Index(lists[0], name=columns[0])
    if lists[1:]:
        levels = pd.MultiIndex.from_arrays(lists, names=columns)
    field.require(len(levels) and levels.is_unique, "distinct levels")
    return Grouping(columns, levels)


def _as_time(level: Level) -> Any:
    """The time, date or period whose `repr` a level is, or else the level itself."""
    with suppress(ValueError, KeyError, OverflowError):
        for pattern, make in _TIMES.items():
            found = isinstance(level, str) and re.fullmatch(pattern, level)
            if found and repr(time := make(*found.groups())) == level:
                return time
    return level


def _write_fixed_effects(effects: Effects) -> dict[str, Any]:
    limits, at_limit = effects.absorbed.limits, effects.at_limit()
    infinite = np.flatnonzero(limits)
    return {
        "levels": [_write_grouping(grouping) for grouping in effects.absorbed.groupings],
        "values": write_row(np.nan_to_num(effects.values)),
        "infinite": infinite.tolist(),
        "infinite_values": write_numbers(limits[infinite]),
        "infinite_levels_decide": effects.infinite_levels_decide,
        "unidentified": effects.unknown.tolist(),
        "free_direction": write_row(effects.free()),
        "at_limit": at_limit
        and {
            "probes": [write_row(probe) for probe in at_limit.null_space.directions.T],
            "signatures": write_numbers(at_limit.signatures),
        },
        "limit_directions": [write_row(column) for column in effects.effect_directions.T],
        "levels_used": effects.n_levels,
        "parameters_used": int(effects.n_parameters),
    }


def _read_fixed_effects(field: Field, spec: Spec, estimate: Estimate) -> Effects:
    factors = spec.inputs.absorbed
    groupings = list(map(_read_grouping, field["levels"].entries(len(factors)), factors))
    size = sum(len(grouping.levels) for grouping in groupings)
    limits, infinite = np.zeros(size), field["infinite"].indexes(size)
    limits[infinite] = field["infinite_values"].numbers(len(infinite), finite=False)
    width = len(spec.column_names) + size
    count = 0 if estimate.limit is None else len(estimate.limit.direction)
    effect_directions = [entry.numbers(size) for entry in field["limit_directions"].entries(count)]
    return Effects(
        Absorbed(groupings, limits),
        field["values"].numbers(size),
        field["unidentified"].indexes(size),
        field["free_direction"].numbers(width).copy,
        partial(copy.copy, _read_at_limit(field["at_limit"], width)),
        np.reshape(effect_directions, (count, size)).T,
        [entry.integer(1, size) for entry in field["levels_used"].entries(len(factors))],
        field["parameters_used"].integer(1, size),
        field["infinite_levels_decide"].of_type(bool),
    )


def _read_at_limit(field: Field, width: int) -> RowsAtLimit | None:
    if not field:
        return None
    probes = [entry.numbers(width) for entry in field["probes"].entries(PROBES)]
    return RowsAtLimit(NullSpace(np.array(probes).T), field["signatures"].numbers(None, PROBES))


def _write_random_intercept(block: RandomIntercept) -> dict[str, Any]:
    effects = block.effects
    assert effects is not None
    return {
        "sd": write_numbers(block.sd),
        "quadrature": block.n_nodes,
        "quadrature_fixed": block.is_chosen,
        "levels": _write_grouping(effects.grouping),
        "values": write_row(effects.values),
        "standard_errors": write_row(effects.errors),
        "derivatives": [write_row(column) for column in effects.slopes.T],
    }


def _read_group_effects(field: Field, spec: Spec, estimate: Estimate) -> GroupEffects:
    grouping = _read_grouping(field["levels"], spec.inputs.group)
    size, columns = len(grouping.levels), field["derivatives"].entries(len(estimate.gamma))
    slopes = np.column_stack([column.numbers(size) for column in columns])
    return GroupEffects(
        grouping, field["values"].numbers(size), field["standard_errors"].numbers(size), slopes
    )
