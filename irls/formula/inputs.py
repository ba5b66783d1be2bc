"""The columns that a fit takes from its options and not from its terms."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls.columns.column import take
from irls.columns.frames import Frame
from irls.columns.identify import identify_together, is_text, require_exact
from irls.columns.read import read_column
from irls.errors import IrlsError
from irls.options import Options


@dataclass(frozen=True, slots=True)
class OptionColumn:
    """An option's values. `name` is their column in the data, or None if they came as an array."""

    option: str
    name: str | None

    @classmethod
    def from_key(cls, option: str, key: str) -> "OptionColumn":
        as_array = cls(option, None)
        return as_array if key == as_array.key else cls(option, key)

    @property
    def key(self) -> str:
        """What the values are called in a table of rows, and in a saved file."""
        return f"({self.option})" if self.name is None else self.name

    @property
    def label(self) -> str:
        """What they are called in a message."""
        return self.option if self.name is None else self.name


GROUP = OptionColumn("group", None)
CLUSTER_OPTIONS = ("cluster", "second cluster", "third cluster")


@dataclass(frozen=True, slots=True)
class Inputs:
    """Where each option's values are, in a table of rows."""

    trials: OptionColumn | None = None
    weights: OptionColumn | None = None
    freq_weights: OptionColumn | None = None
    offset: OptionColumn | None = None
    cluster: tuple[OptionColumn, ...] = ()
    time: OptionColumn | None = None
    absorbed: tuple[tuple[str, ...], ...] = ()
    """The columns of each factor after the formula's bar."""
    group: tuple[str, ...] = ()
    """The columns that together name the groups whose rows have one likelihood: a conditional
    logit's, or the outermost of nested random effects. Crossed ones have no such groups.
    """
    random: tuple[tuple[str, ...], ...] = ()
    """The columns of each grouping that has random effects."""
    strata: OptionColumn | None = None
    subpop: OptionColumn | None = None
    folds: OptionColumn | None = None
    fold_groups: OptionColumn | None = None
    """The groups that cross-validation keeps whole."""

    @property
    def is_survey(self) -> bool:
        return self.strata is not None or self.subpop is not None

    @property
    def strata_columns(self) -> list[str]:
        return [] if self.strata is None else [self.strata.key]

    @property
    def design_columns(self) -> list[str]:
        """The columns that the errors are grouped by."""
        return self.cluster_columns + self.strata_columns

    @property
    def label_columns(self) -> list[str]:
        """The columns whose values only tell rows apart."""
        splits = [column.key for column in (self.folds, self.fold_groups) if column]
        return [*self.design_columns, *self.grouping_columns, *self.group_columns, *splits]

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The columns of the `group`, and of all the `random` groupings."""
        return tuple(dict.fromkeys(name for each in (self.group, *self.random) for name in each))

    @property
    def group_name(self) -> str:
        return "group" if self.group == (GROUP.key,) else ":".join(self.group)

    @property
    def grouping_columns(self) -> list[str]:
        """The columns of the absorbed factors."""
        return list(dict.fromkeys(name for columns in self.absorbed for name in columns))

    @property
    def weight_columns(self) -> list[str]:
        return [c.key for c in (self.trials, self.weights, self.freq_weights) if c is not None]

    @property
    def offset_columns(self) -> list[str]:
        return [] if self.offset is None else [self.offset.key]

    @property
    def cluster_columns(self) -> list[str]:
        return [column.key for column in self.cluster]

    @property
    def columns(self) -> list[str]:
        others = [column.key for column in (self.subpop, self.time) if column]
        return self.weight_columns + self.offset_columns + self.label_columns + others


def find_inputs(options: Options, frame: Frame, outside: dict[str, Any] | None) -> Inputs:
    """The options' columns. Values that come as arrays are added to `outside`."""

    def column(option: str, value: Any) -> OptionColumn:
        if isinstance(value, str):
            require_column(option, value, frame)
            return OptionColumn(option, value)
        if outside is None:
            raise IrlsError(f"With Dask, {option} must be the name of a column. Assign it first.")
        given = OptionColumn(option, None)
        outside[given.key] = frame.align(option, value)
        return given

    def optional(option: str, value: Any) -> OptionColumn | None:
        return None if value is None else column(option, value)

    def labels(option: str, value: Any) -> OptionColumn:
        """The column of an option that may also name a combination, as `a:b` or `a^b`."""
        if len(parts := _parts(value, frame)) < 2:
            return column(option, value)
        if outside is None:
            raise IrlsError(
                f"With Dask, {option} cannot combine columns. Assign a column that joins "
                f"{' and '.join(parts)} first."
            )
        outside[value] = _combined(frame, parts)
        return OptionColumn(option, value)

    ways = [] if options.cluster is None else _cluster_ways(options.cluster, len(frame))
    if options.cluster is not None and len(ways) not in (1, 2, 3):
        raise IrlsError("cluster takes one column, or a list of two or three, or one value a row.")
    return Inputs(
        trials=optional("trials", options.trials),
        weights=optional("weights", options.weights),
        freq_weights=optional("freq_weights", options.freq_weights),
        offset=optional("offset", options.offset),
        cluster=tuple(map(labels, CLUSTER_OPTIONS, ways)),
        time=optional("time", options.time),
        group=tuple(column("group", way).key for way in _group_ways(options.group, frame)),
        strata=None if options.strata is None else labels("strata", options.strata),
        subpop=optional("subpop", options.subpop),
        folds=optional("folds", options.folds),
        fold_groups=None if options.fold_groups is None else labels("group", options.fold_groups),
    )


def require_column(option: str, name: str, frame: Frame, in_formula: bool = True) -> None:
    """Refuse an option that names no column. If it holds code, say where the code belongs."""
    if name in frame:
        return
    code = name.lstrip("~ ")
    if option == "offset" and (logged := re.fullmatch(r"(?i)(?:log|ln)[_. ]?(\w+)", name)):
        is_misspelt = any(known.lower().startswith(("log", "ln")) for known in frame.names)
        code = f"log({logged[1]})" if logged[1] in frame and not is_misspelt else code
    used = [word for word in re.findall(r"\w+", code) if word in frame]
    if not (used and re.search(r"[-+*/(:^\[]", code)):
        raise IrlsError(f"{option}={name!r}: {frame.describe_unknown(name)}")
    advice = "Compute it as a column of the data, and pass that column's name."
    if option == "offset" and in_formula:
        term = code if code.startswith("offset(") else f"offset({code})"
        advice = f"Leave the option out, and add + {term} to the formula."
    elif option == "cluster" and "+" in code:
        advice = f"For two-way clustering, pass cluster={used!r}."
    raise IrlsError(f"{option}={name!r} is no column, and the option takes no code. {advice}")


def _parts(value: Any, frame: Frame) -> list[str]:
    """The columns of a combination, if the value is one and is no column itself."""
    if not isinstance(value, str) or value in frame:
        return []
    parts = [part.strip() for part in re.split("[:^]", value)]
    return parts if all(part in frame for part in parts) else []


def _combined(frame: Frame, names: list[str]) -> Any:
    """A whole number for each combination of the columns' values, missing where any of them is."""
    columns, is_missing = [], np.zeros(len(frame), bool)
    for name in names:
        column, gaps = read_column(name, frame[name], keep_text=True, trim=True)
        require_exact(name, column)
        is_text(name, column)  # refuses a group that is named in two types
        columns.append(column)
        is_missing |= False if gaps is None else gaps
    known, codes = np.flatnonzero(~is_missing), np.zeros(len(frame), np.int64)
    if len(known):
        codes[known] = identify_together(take(column, known) for column in columns)[0]
    return pd.Series(pd.arrays.IntegerArray(codes, is_missing))


def _group_ways(value: Any, frame: Frame) -> list[Any]:
    """`group=` as a list of columns. Up to three texts are names, and more are values."""
    are_names = (
        isinstance(value, list | tuple)
        and 0 < len(value) <= 3
        and all(isinstance(v, str) for v in value)
    )
    return list(value) if are_names else [] if value is None else _parts(value, frame) or [value]


def _cluster_ways(value: Any, n_rows: int) -> list[Any]:
    """`cluster=` as a list of columns. A list with an entry for each row is one column."""
    if getattr(value, "ndim", 1) == 2:
        return [value[name] for name in value] if hasattr(value, "columns") else list(value.T)
    if isinstance(value, list | tuple) and (
        len(value) <= 3 < n_rows or len(value) <= 2 or len(value) != n_rows
    ):
        return list(value)
    return [value]
