"""The model's variables as the user gave them: their typical values, and setting them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from irls import formatting
from irls.arrays import Floats
from irls.columns.column import Column, Labels, as_labels, gaps_in, take
from irls.columns.read import read_column
from irls.columns.spaces import trim
from irls.columns.table import is_numeric
from irls.errors import IrlsError, listing
from irls.formula.learning import Extent, Moments
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums
from irls.threads import in_threads


@dataclass
class Variable:
    """A column over some rows.

    A number has `moments` and an `extent`. A factor, a boolean or a 0/1 number has the weight of
    each of its values in `counts`. `example` is one row of the column, which shows its type.
    `nobs` counts the observations that have a value.

    `levels` and `edges` are a factor's values and a number's extent in the fitted rows.
    """

    example: Column
    moments: Moments | None
    extent: Extent | None
    counts: Counter[Any] | None
    nobs: float = 0
    levels: list[Any] | None = None
    edges: Extent | None = None
    seconds: Moments | None = None
    """Of times or durations, as seconds from `_origin`."""

    def __add__(self, other: "Variable") -> "Variable":
        return Variable(
            self.example,
            self.moments and other.moments and self.moments + other.moments,
            self.extent and other.extent and self.extent + other.extent,
            None if self.counts is None or other.counts is None else self.counts + other.counts,
            self.nobs + other.nobs,
            seconds=self.seconds and other.seconds and self.seconds + other.seconds,
        )

    @property
    def spread(self) -> float:
        """A number's root mean square distance from its mean."""
        assert self.moments is not None
        return float(np.sqrt(self.moments.squares / self.moments.count))

    @property
    def deviation(self) -> float:
        """Its standard deviation, with Bessel's correction."""
        return self.spread * math.sqrt(self.nobs / max(self.nobs - 1, 1))

    @property
    def values(self) -> list[Any]:
        """The distinct values in their declared order, else sorted."""
        if self.levels is not None:
            return self.levels
        counts = self.counts or Counter()
        example = self.example
        if isinstance(example, Labels) and example.declared and counts.keys() <= {*example.levels}:
            return [level for level in example.levels if level in counts]
        return sorted(counts, key=lambda value: (isinstance(value, str), value))

    def matching_value(self, typed: Any) -> Any:
        """The one of a factor's `values` that a user means, such as a float32's 0.1 or a date's
        midnight. A value that it does not have is returned as it is.
        """
        values = self.values
        if typed in values:
            return values[values.index(typed)]
        return next((value for value in values if _as_text(value) == _as_text(typed)), typed)

    @property
    def typical(self) -> Any:
        """The commonest value of a factor or a 0/1 number, and the mean of a number or a time."""
        if self.counts is not None:
            return max(self.values, key=self.counts.__getitem__)
        if self.seconds is not None:
            return _origin(self.example) + pd.Timedelta(round(float(self.seconds.mean)), "s")
        return None if self.moments is None else float(self.moments.mean)


def _origin(times: Any) -> Any:
    """The zero of a column of times or of durations."""
    return pd.Series([0]).astype(times.dtype).iloc[0]


def _as_text(value: Any) -> str:
    if isinstance(value, date | np.datetime64):
        return str(pd.Timestamp(value)).removesuffix(" 00:00:00")
    return formatting.plain_bins(formatting.value(trim(value)))


def describe(spec: Spec, rows: Rows, names: list[str]) -> dict[str, Variable]:
    """Some of the columns that the terms and the offset use, weighted, in one pass."""
    if not names:
        return {}
    variables = dict(zip(names, rows.sum_partitions(describer(spec, names)), strict=True))
    n_levels = _level_counts(spec)
    for name, variable in variables.items():
        variable.edges = variable.extent
        if variable.moments is not None and variable.counts and variable.counts.keys() - {0, 1}:
            if len(variable.counts) <= n_levels[name]:
                variable.moments = variable.extent = None
            else:
                variable.counts = None
    return variables


def describer(spec: Spec, names: list[str]) -> Callable[[Batch], Sums]:
    """The function that describes these columns in a batch, as sums that add up."""
    as_factors = {factor.own_column for factor in spec.factors.values() if factor.levels}
    return partial(_describe, spec, names, as_factors, _level_counts(spec))


def _level_counts(spec: Spec) -> dict[str, int]:
    """A number is a factor if code such as x.astype("category") gives each value a level."""
    factors = (factor for factor in spec.factors.values() if len(factor.columns) == 1)
    return {f.columns[0]: len(f.levels.values) for f in factors if f.levels}


def _describe(
    spec: Spec,
    names: list[str],
    as_factors: set[str | None],
    n_levels: dict[str, int],
    batch: Batch,
) -> Sums:
    def describe_one(name: str) -> Variable:
        column, weights = batch.table.columns[name], batch.weights
        # Without prior weights, a row's weight counts its observations, trials included.
        freq_weights = weights if spec.inputs.weights is None else batch.freq_weights
        variable = Variable(take(column, np.zeros(1, np.intp)), None, None, None)
        is_boolean = getattr(column, "dtype", None) == np.bool_
        is_factor = name in as_factors or isinstance(column, Labels) or is_boolean
        gaps = gaps_in(column)
        if gaps is not None:
            column, weights = take(column, np.flatnonzero(~gaps)), batch.row_weights[~gaps]
            freq_weights = None if freq_weights is None else freq_weights[~gaps]
        variable.nobs = len(column) if freq_weights is None else float(freq_weights.sum())
        if is_factor:
            variable.counts = _counts(column, weights)
        elif is_numeric(column):
            _describe_number(variable, column, weights, n_levels.get(name, 0))
        elif isinstance(column, pd.Series) and column.dtype.kind in "mM":
            seconds = (column - _origin(column)).dt.total_seconds().to_numpy()
            variable.seconds = _moments(seconds, weights)
        return variable

    return Sums(in_threads(describe_one, names, len(batch) > 50_000))


def _moments(x: Floats, weights: Any) -> Moments:
    return Moments.of(x, weights) if len(x) else Moments(1e-300, x.sum(), x.sum())


def _describe_number(variable: Variable, column: Column, weights: Any, n_levels: int) -> None:
    x = np.asarray(column, dtype=np.float64)
    variable.moments = _moments(x, weights)
    variable.extent = extent = Extent(x.min(initial=np.inf), x.max(initial=-np.inf))
    if extent.low >= 0 and extent.high <= 1 and not (x * (1 - x)).any():
        counts = _counts(x == 1, weights)
        variable.counts = Counter({int(value): weight for value, weight in counts.items()})
    elif n_levels and len(pd.unique(x[:1000])) <= n_levels and len(pd.unique(x)) <= n_levels:
        variable.counts = _counts(column, weights)


def _counts(column: Column, weights: Floats | None) -> Counter[Any]:
    labels = as_labels(column)
    sums = np.bincount(labels.codes, weights, len(labels.levels)).tolist()
    return +Counter(dict(zip(labels.levels, sums, strict=True)))


def column_of(values: list[Any], like: Column) -> Column:
    """A column with these values, of the same kind as `like`."""
    if isinstance(like, Labels):
        levels = list(dict.fromkeys([*like.levels, *values]))
        positions = {level: position for position, level in enumerate(levels)}
        return Labels(np.array([positions[v] for v in values]), levels, like.declared, like.ordered)
    is_number = isinstance(values[0], int | float | np.number | np.bool_)
    return read_column("at", np.array(values) if is_number else pd.Series(values))[0]


def checked_column(name: str, values: list[Any], like: Column) -> Column:
    """`column_of` the values that a user gave, if the variable can have them."""
    for value in values:
        if is_numeric(like) and not isinstance(value, int | float | np.number | np.bool_):
            raise IrlsError(f"{name} holds numbers, so it cannot be set to {value!r}.")
        if pd.isna(value) is True or (isinstance(value, str) and not value.strip()):
            raise IrlsError(f"{name} cannot be set to a missing value.")
    return column_of(values, like)


def constant_column(name: str, value: Any, like: Column, n_rows: int) -> Column:
    """A column with one value in every row, of the same kind as `like`."""
    return take(checked_column(name, [value], like), np.zeros(n_rows, np.intp))


def read_at(at: Any, spec: Spec, other_forms: str = "", option: str = "at") -> dict[str, list[Any]]:
    """The user's `at`, as a list of values for each of some columns of the model."""
    if at is not None and not isinstance(at, Mapping):
        raise IrlsError(f"at={at!r} is not known. Use {other_forms}a dict of columns and values.")
    require_variables(option, at or {}, spec)
    choices = {name: list(v) if is_list_like(v) else [v] for name, v in (at or {}).items()}
    if not all(choices.values()) or any(is_list_like(v) for c in choices.values() for v in c):
        raise IrlsError(f"{option} needs at least one value for each column, in a flat list.")
    return choices


def read_names(given: Any, spec: Spec, option: str = "variables") -> list[str]:
    """One variable of the model's terms, or several, as a list."""
    names = [] if given is None else list(given) if is_list_like(given) else [given]
    if isinstance(given, Mapping) or not all(isinstance(name, str) for name in names):
        raise IrlsError(f"{option}= takes the name of a column of the model, or a list of names.")
    require_variables(option, names, spec)
    require_not_absorbed(spec, [name for name in names if name not in spec.variables])
    if offsets := [name for name in names if name not in spec.variables]:
        raise IrlsError(f"{listing(offsets)} is only in the offset. Set it with at=.")
    return list(dict.fromkeys(names))


def require_not_absorbed(spec: Spec, names: Iterable[str]) -> None:
    if absorbed := [name for name in names if name in spec.inputs.grouping_columns]:
        raise IrlsError(
            f"{absorbed[0]} is absorbed, so it cannot be set or changed. Average within its levels "
            f"with by=, read fixed_effects(), or write it as a term, C({absorbed[0]})."
        )


def own_effects_error(option: str, groups: Any) -> IrlsError:
    return IrlsError(
        f"{option} names {listing(groups)}, the model's groups, but this estimate uses no group's "
        "own effect. With random terms, group_effects() gives those, and predict() uses them."
    )


def require_variables(option: str, names: Any, spec: Spec) -> None:
    """Refuse names that are not columns of the model."""
    known = spec.used_columns
    if unknown := [name for name in names if name not in known]:
        if groups := [name for name in unknown if name in spec.inputs.group_columns]:
            raise own_effects_error(option, groups)
        raise IrlsError(
            f"{option} names {listing(unknown)}, which the model does not use. "
            f"Its variables are {listing(known)}."
        )
