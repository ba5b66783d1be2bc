"""Groupings, with their fixed effects or random intercepts, in a saved file."""

import copy
import datetime
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.column import Level
from irls.fitting.effects import PROBES, Effects, GroupEffects, RowsAtLimit
from irls.formula.groupings import Absorbed, Grouping
from irls.formula.spec import Spec
from irls.inference.estimate import Estimate
from irls.inference.fitted import FittedModel
from irls.models.grouped.random_intercept import RandomIntercept
from irls.storage.factor import read_level
from irls.storage.fields import Field, write_numbers, write_row
from irls.storage.values import write_value

_TIMES: dict[str, Callable[..., Any]] = {
    r"Timestamp\('([^']+)'(?:, tz='(\w[\w/+-]*)')?\)": lambda at, zone: pd.Timestamp(at, tz=zone),
    r"datetime\.date\((\d+), (\d+), (\d+)\)": lambda *parts: datetime.date(*map(int, parts)),
    r"Period\('([^']+)', '([\w-]+)'\)": pd.Period,
}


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


def write_fixed_effects(effects: Effects) -> dict[str, Any]:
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
            "probes": [write_row(probe) for probe in at_limit.probes],
            "signatures": write_numbers(at_limit.signatures),
        },
        "limit_directions": [write_row(column) for column in effects.following.T],
        "levels_used": effects.n_levels,
        "parameters_used": int(effects.n_parameters),
    }


def read_fixed_effects(field: Field, spec: Spec, estimate: Estimate) -> Effects:
    factors = spec.inputs.absorbed
    groupings = list(map(_read_grouping, field["levels"].entries(len(factors)), factors))
    size = sum(len(grouping.levels) for grouping in groupings)
    limits, infinite = np.zeros(size), field["infinite"].indexes(size)
    limits[infinite] = field["infinite_values"].numbers(len(infinite), finite=False)
    width = len(spec.column_names) + size
    count = 0 if estimate.limit is None else len(estimate.limit.direction)
    following = [entry.numbers(size) for entry in field["limit_directions"].entries(count)]
    return Effects(
        Absorbed(groupings, limits),
        field["values"].numbers(size),
        field["unidentified"].indexes(size),
        field["free_direction"].numbers(width).copy,
        partial(copy.copy, _read_at_limit(field["at_limit"], width)),
        np.reshape(following, (count, size)).T,
        [entry.integer(1, size) for entry in field["levels_used"].entries(len(factors))],
        field["parameters_used"].integer(1, size),
        field["infinite_levels_decide"].of_type(bool),
    )


def _read_at_limit(field: Field, width: int) -> RowsAtLimit | None:
    if not field:
        return None
    probes = [entry.numbers(width) for entry in field["probes"].entries(PROBES)]
    return RowsAtLimit(np.array(probes), field["signatures"].numbers(None, PROBES))


def write_random_intercept(fitted: FittedModel) -> dict[str, Any] | None:
    model, effects = fitted.model, fitted.group_effects
    if effects is None or not isinstance(model, RandomIntercept):
        return None
    return {
        "sd": write_numbers(model.sd),
        "quadrature": model.n_nodes,
        "quadrature_fixed": model.is_chosen,
        "levels": _write_grouping(effects.grouping),
        "values": write_row(effects.values),
        "standard_errors": write_row(effects.errors),
        "derivatives": [write_row(column) for column in effects.slopes.T],
    }


def read_group_effects(field: Field, spec: Spec, estimate: Estimate) -> GroupEffects:
    grouping = _read_grouping(field["levels"], spec.inputs.group)
    size, columns = len(grouping.levels), field["derivatives"].entries(len(estimate.gamma))
    slopes = np.column_stack([column.numbers(size) for column in columns])
    return GroupEffects(
        grouping, field["values"].numbers(size), field["standard_errors"].numbers(size), slopes
    )
