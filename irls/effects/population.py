"""The rows that an estimate averages over, and the groups that `by=` makes of them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import chunks
from irls.columns.column import Column, Labels, as_labels, has_text, plain_level, take, with_gaps
from irls.columns.frames import Frame, as_table
from irls.columns.read import read_column
from irls.columns.table import Table
from irls.effects.estimand import Label
from irls.effects.new_rows import for_new_rows, frame_or_schema, require_columns, with_weights_in
from irls.effects.variables import Variable, describe, own_effects_error
from irls.errors import IrlsError, listing
from irls.fitting.fit import Fit
from irls.formula.encode import Encoder
from irls.formula.reading import read_used
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.sources.batch import Batch, row_weights
from irls.sources.on_dask import OnDask, is_dask
from irls.sources.partitions import InMemory, Partitions
from irls.sources.rows import Rows
from irls.threads import in_threads

MAX_GROUPS = 1000
Key: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class Population:
    """The `other_rows` of `data=` if there are any, and else the `fitted_rows`.

    Both are coded in the model's own columns. A loaded model may have neither. `by` has the heading
    of each grouping column, by its name in the rows' table. `indicators` are the terms that a
    loaded model knows to be 0/1 columns.
    """

    spec: Spec
    fitted_rows: Rows | None
    other_rows: Rows | None = None
    by: dict[str, str] = field(default_factory=dict)
    indicators: Collection[str] = ()
    has_counts: bool = True
    fit: Fit | None = None
    """A fit with fixed effects, whose averages need its rows for their errors."""
    absorbed: Sequence[str] = ()
    """The variables whose main effect is absorbed."""

    @classmethod
    def of(cls, spec: Spec, fitted_rows: Rows | None, data: Any, by: Any) -> "Population":
        named, given = _groupings(by)
        headings = {name: name for name in named} | {k: _heading(v) for k, v in given.items()}
        for group in filter(None, (spec.inputs.group, *spec.inputs.random)):
            if {*group} <= {*headings.values()}:
                raise own_effects_error("by", group)
        if fitted_rows is not None:
            fitted_rows = fitted_rows.in_own_columns()
        if data is not None:
            return cls(spec, fitted_rows, _read_rows(spec, data, named, given), headings)
        known = [*spec.used_columns, *spec.response.factor.columns, *spec.inputs.columns]
        if unknown := [name for name in named if name not in known]:
            raise IrlsError(
                f"by names {listing(unknown)}, which the model does not use. Its variables are "
                f"{listing(spec.used_columns)}. For another column, pass data= too, or a Series."
            )
        if given and fitted_rows is not None:
            batch = fitted_rows.in_one_batch("by= with a Series")
            columns = {key: for_fitted_rows("by", v, batch.table) for key, v in given.items()}
            fitted_rows = Rows.of(replace(batch, source=batch.table.assign(columns)))
        return cls(spec, fitted_rows, None, headings)

    @property
    def settable(self) -> list[str]:
        """The columns of a prediction, less the fixed effects and the variables they absorb."""
        fixed = self.spec.inputs.grouping_columns
        absorbed = {*fixed, *self.absorbed} if fixed else ()
        return [name for name in self.spec.used_columns if name not in absorbed]

    def require_rows(self) -> Rows:
        rows = self.other_rows or self.fitted_rows
        if rows is None:
            raise IrlsError(
                "This needs the fitted rows, which a loaded model does not have. Pass them, or "
                "any others, as data=."
            )
        return rows

    def variables(self, names: Iterable[str]) -> dict[str, Variable]:
        """Some variables over these rows. What is a factor, with which levels, is the fit's."""
        names = list(dict.fromkeys(names))
        if self.fitted_rows is not None:
            known = describe(self.spec, self.fitted_rows, names)
        else:
            known = {name: _from_spec(self.spec, name, self.indicators) for name in names}
        if self.other_rows is None:
            return known
        found = describe(self.spec, self.other_rows, names)
        for name, variable in found.items():
            if known[name].counts is not None:
                spelled = {plain_level(value): value for value in variable.values}
                variable.levels = [spelled.get(plain_level(v), v) for v in known[name].values]
            elif known[name].moments is not None:
                variable.counts, variable.edges = None, known[name].edges
            elif variable.moments is not None and variable.counts is not None:
                variable.levels = [0, 1]
        return found

    def sum(self, function: Callable[[Batch], Any]) -> list[tuple[Label, Any]]:
        """The sum of a function of some rows, for each group, in the groups' order."""
        if not self.by:
            return [({}, self.require_rows().sum(function))]
        found = self.require_rows().sum_partitions(partial(_sum_groups, [*self.by], function))
        if not found.sums:
            raise IrlsError("by= is missing in every row, so it makes no groups.")
        ranks = []
        for example, values in zip(found.examples, zip(*found.sums, strict=True), strict=True):
            ordered = Variable(example, None, None, Counter(values)).values
            ranks.append({value: rank for rank, value in enumerate(ordered)})
        keys = sorted(found.sums, key=lambda key: [*map(dict.get, ranks, key)])
        return [(dict(zip(self.by.values(), key, strict=True)), found.sums[key]) for key in keys]


def _groupings(by: Any) -> tuple[list[str], dict[str, Any]]:
    """The groupings that are names, and those that are values, under a key that no column has."""
    is_several = isinstance(by, list | tuple) and all(isinstance(v, str) or np.ndim(v) for v in by)
    ways = [] if by is None else list(by) if is_several else [by]
    given = {f"(by {i})": way for i, way in enumerate(ways) if not isinstance(way, str)}
    if any(map(is_dask, given.values())):
        raise IrlsError("With Dask, by= takes names. Assign the column, and pass data=.")
    headings = [_heading(way) for way in ways]
    if len({*headings}) < len(headings):
        raise IrlsError(f"by= has {listing(headings)}. Give each a name of its own.")
    return [way for way in ways if isinstance(way, str)], given


def _heading(way: Any) -> str:
    return way if isinstance(way, str) else str(getattr(way, "name", None) or "by")


def for_fitted_rows(option: str, values: Any, table: Table) -> Column:
    """Values for all the rows of the user's data, or for only those that the fit used."""
    assert table.frame_index is not None
    if isinstance(values, pd.Series):
        has_all = values.index.equals(table.frame_index)
    else:
        has_all = np.ndim(values) == 0 or len(values) != table.n_rows
    frame = Frame(pd.DataFrame(index=table.frame_index if has_all else table.index))
    column, gaps = read_column(option, frame.align(option, values), False, True)
    column = column if gaps is None else with_gaps(column, gaps)
    return take(column, table.kept) if has_all and table.kept is not None else column


def _from_spec(spec: Spec, name: str, indicators: Collection[str]) -> Variable:
    """All that a loaded model knows of a variable: its levels, if it is a factor."""
    factors = spec.factors_using(name)
    for factor in factors:
        if factor.code in indicators and factor.own_column == name:
            return Variable(np.zeros(1), None, None, Counter([0, 1]))
        if factor.levels and factor.own_column == name:
            levels, first = factor.levels.values, np.zeros(1, np.intp)
            example = Labels(first, levels) if has_text(levels) else np.array(levels[:1])
            return Variable(example, None, None, Counter(levels), levels=levels)
    is_text = any(name in factor.text_columns for factor in factors)
    example = Labels(np.zeros(1, np.intp), [""]) if is_text else np.zeros(1)
    return Variable(example, None, None, None)


def _read_rows(spec: Spec, data: Any, named: list[str], given: dict[str, Any]) -> Rows:
    """The complete rows of `data`, which need no response."""
    data = as_table(data, spec.used_columns)
    frame = frame_or_schema(data)
    require_columns(frame, for_new_rows(spec).used_columns)
    inputs, spec = spec.inputs, with_weights_in(frame, spec, "data=", with_trials=True)
    names = [*spec.used_columns, *spec.inputs.weight_columns, *named]
    if inputs.is_survey and (named or given):  # a group's units set its degrees of freedom
        names += [name for name in (*inputs.design_columns, *inputs.group_columns) if name in frame]
    names = list(dict.fromkeys(names))
    frames: Partitions[Any] = InMemory(frame)
    if is_dask(data):
        if given:
            raise IrlsError("With Dask, by= takes names. Assign the values as a column.")
        if lacking := [name for name in named if name not in frame]:
            raise IrlsError(frame.describe_unknown(lacking[0]))
        frames = OnDask.of(data, names)
    aligned = {key: frame.align("by", values) for key, values in given.items()}
    tables = frames.apply(partial(_read_table, spec, [*names, *given], aligned))
    n_rows = tables.reduce(lambda table: table.n_rows)
    if not n_rows:
        raise IrlsError("data= has no complete rows. Check its missing values.")
    return Rows(tables.apply(partial(_code, spec)), n_rows, Basis.of(len(spec.column_names)))


def _read_table(spec: Spec, names: list[str], given: dict[str, Any], data: Any) -> Table:
    return read_used(Frame.of(data), given, names, spec.right_side, spec.inputs)


def _code(spec: Spec, table: Table) -> Batch | None:
    if not table.n_rows:
        return None
    encoder, (weights, freq_weights) = Encoder(spec, table), row_weights(spec.inputs, table)
    coded = encoder.design(), np.zeros(table.n_rows), weights, encoder.offset(), freq_weights
    return Batch(*coded, source=table, n_outcomes=len(spec.response.outcomes))


@dataclass
class _Groups:
    """A sum for each group, and one row of each grouping column, which has its order."""

    sums: dict[Key, Any]
    examples: list[Column]

    def __add__(self, other: "_Groups") -> "_Groups":
        both = {key: self.sums[key] + other.sums[key] for key in self.sums.keys() & other.sums}
        sums = self.sums | other.sums | both
        _require_few_groups(len(sums))
        return _Groups(sums, self.examples)


def _sum_groups(names: list[str], function: Callable[[Batch], Any], batch: Batch) -> _Groups:
    columns = [as_labels(batch.table.columns[name]) for name in names]
    codes = pd.DataFrame({place: labels.codes for place, labels in enumerate(columns)})
    _require_few_groups(max(len(pd.unique(labels.codes)) for labels in columns) - 1)
    members = codes.groupby(list(codes)).indices
    # A row whose value is missing is in no group.
    groups: list[Any] = [rows for key, rows in members.items() if np.min(np.array(key)) >= 0]
    _require_few_groups(len(groups))
    blocks = [rows[part] for rows in groups for part in chunks(len(rows), batch.block_rows)]

    totals = in_threads(lambda rows: function(batch.take(rows)), blocks, len(batch) > 50_000)
    sums: dict[Key, Any] = {}
    for rows, total in zip(blocks, totals, strict=True):
        key = tuple(_int_if_integral(labels.levels[labels.codes[rows[0]]]) for labels in columns)
        sums[key] = sums[key] + total if key in sums else total
    return _Groups(sums, [labels[:1] for labels in columns])


def _int_if_integral(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _require_few_groups(count: int) -> None:
    if count > MAX_GROUPS:
        raise IrlsError(
            f"by= makes {count:,} groups, over the limit of {MAX_GROUPS:,}. Cut a number into "
            "bins with pd.cut."
        )
