"""Declarations of saved fields, from which both writing and reading follow.

    BOUND = record(Bound, weights=array(None), axes=("vectors", array("weights", "size")))

Each keyword is a field's name in the file. Its value is a codec, or a pair of a source and a codec.
The source is an attribute or a function of the saved object, and by default the attribute of the
same name. Here the file's `axes` holds `Bound.vectors`, a matrix with a row for each weight, and as
many columns as the `size` of an enclosing record. In declarations, `c` is the `Context`.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from irls.storage.fields import Field, write_numbers, write_row

Function: TypeAlias = Callable[[Any], Any]
Size: TypeAlias = int | str | Function | None
"""A number, the name of a field with that value or length, a function of the context, or any."""


def itself(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Codec:
    """How a value is written as JSON, and how it is checked and read back."""

    write: Function
    read: Callable[[Field, Any], Any]
    applies: Function | None = None

    def where(self, test: Callable[[Any, Any], Any], expectation: str) -> "Codec":
        """Refuse the file unless `test(value, context)` holds for what was read."""

        def read(field: Field, context: Context) -> Any:
            value = self.read(field, context)
            field.require(test(value, context), expectation)
            return value

        return Codec(self.write, read)

    def converted(self, before_write: Function = itself, after_read: Function = itself) -> "Codec":
        """The codec of a value that is saved in another form, given the way there and back."""
        return Codec(
            lambda value: self.write(before_write(value)),
            lambda field, context: after_read(self.read(field, context)),
        )

    def optional(self, absent: Any = None) -> "Codec":
        """None is written as null, and null is read as `absent`."""
        return Codec(
            lambda value: None if value is None else self.write(value),
            lambda field, context: self.read(field, context) if field else absent,
        )

    def when(self, applies: Function) -> "Codec":
        """A record's field that is read only if `applies(context)`, and is otherwise None."""
        return Codec(self.optional().write, self.read, applies)


@dataclass(frozen=True, slots=True)
class Computed:
    """A value that other fields need, such as a size. It is in the context but not in the file."""

    compute: Function


class Context:
    """The fields of the record being read and of those around it, as attributes by file name.

    Each is read when first asked for, so a field may depend on one that comes after it.
    """

    def __init__(self, field: Field, outer: Any, entries: Mapping[str, Any], **given: Any) -> None:
        self.__dict__ = given
        self.field, self._outer, self._entries = field, outer, entries

    def __getattr__(self, name: str) -> Any:
        return self.value_of(name) if name in self._entries else getattr(self._outer, name)

    def value_of(self, name: str) -> Any:
        if name not in self.__dict__:
            entry = self._entries[name]
            if isinstance(entry, Computed):
                value = entry.compute(self)
            elif entry[1].applies is None or entry[1].applies(self):
                value = entry[1].read(self.field[name], self)
            else:
                value = None
            self.__dict__[name] = value
        return self.__dict__[name]

    def attributes(self) -> dict[str, Any]:
        """The record's values whose source is an attribute, by that attribute's name."""
        return {
            entry[0]: self.value_of(name)
            for name, entry in self._entries.items()
            if isinstance(entry, tuple) and isinstance(entry[0], str)
        }


Entry: TypeAlias = Codec | tuple[str | Function, Codec] | Computed


def record(build: Any, /, **declared: Entry) -> Codec:
    """A JSON object with these fields, in this order.

    `build` makes the value from them. It is a class that takes the attributes as keywords, or a
    function of the `Context`.
    """
    entries = {name: (name, e) if isinstance(e, Codec) else e for name, e in declared.items()}
    writers = [
        (name, attrgetter(entry[0]) if isinstance(entry[0], str) else entry[0], entry[1].write)
        for name, entry in entries.items()
        if isinstance(entry, tuple)
    ]

    def read(field: Field, outer: Context) -> Any:
        context = Context(field, outer, entries)
        field.of_type(dict)
        for name in entries:
            context.value_of(name)
        value = build(**context.attributes()) if isinstance(build, type) else build(context)
        if value is not context:
            vars(context).clear()  # inner contexts point back, and would keep the file in memory
        return value

    return Codec(lambda value: {name: write(get(value)) for name, get, write in writers}, read)


def variants(
    kinds: Mapping[str, tuple[Any, Codec]], implied: Callable[[Field, Any], str] | None = None
) -> Codec:
    """One of several records, each given by kind with the class, or a test, of what it holds.

    The kind is saved in the field `kind`, unless it is `implied` by the rest of the file.
    """

    def write(value: Any) -> Any:
        for kind, (test, codec) in kinds.items():
            if isinstance(value, test) if isinstance(test, type) else test(value):
                return codec.write(value) if implied else {"kind": kind, **codec.write(value)}
        raise TypeError(f"No saved form is declared for {type(value).__name__}.")

    def read(field: Field, context: Context) -> Any:
        kind = implied(field, context) if implied else field["kind"].choice(kinds)
        return kinds[kind][1].read(field, context)

    return Codec(write, read)


def resolve(size: Size, context: Context) -> Any:
    """The number that a `Size` stands for, or None."""
    if isinstance(size, str):
        value = getattr(context, size)
        return value if isinstance(value, int) else len(value)
    return size(context) if callable(size) else size


def list_of(codec: Codec, length: Size = None, most: Size = None, into: Function = list) -> Codec:
    def read(field: Field, context: Context) -> Any:
        entries, limit = field.entries(resolve(length, context)), resolve(most, context)
        field.require(limit is None or len(entries) <= limit, f"a list of at most {limit}")
        return into([codec.read(entry, context) for entry in entries])

    return Codec(lambda values: [*map(codec.write, values)], read)


def one_for_each(name: str, items: Function, codec: Codec) -> Codec:
    """A list with an entry for each of `items(context)`, which its codec knows as `name`."""

    def read(field: Field, context: Context) -> list[Any]:
        given = items(context)
        pairs = zip(field.entries(len(given)), given, strict=True)
        return [codec.read(e, Context(e, context, {}, **{name: item})) for e, item in pairs]

    return replace(list_of(codec), read=read)


def by_name(codec: Codec) -> Codec:
    """A dict whose keys are the user's, such as the names of columns."""
    return Codec(
        lambda values: {key: codec.write(value) for key, value in values.items()},
        lambda field, c: {key: codec.read(entry, c) for key, entry in field.members().items()},
    )


def choice(choices: Collection[str] | Function) -> Codec:
    return Codec(itself, lambda f, c: f.choice(choices(c) if callable(choices) else choices))


def integer(least: Size = 0, most: Size = 2**63 - 1) -> Codec:
    return Codec(int, lambda field, c: field.integer(resolve(least, c), resolve(most, c)))


def number(least: float = -math.inf, finite: bool = True) -> Codec:
    return Codec(write_numbers, lambda field, _: field.number(least, finite))


def number_or_nan(least: float = -math.inf) -> Codec:
    """A number that only some models have. It is NaN in the others, and null in their files."""
    codec = number(least, finite=False).optional(math.nan)
    return codec.converted(lambda value: None if math.isnan(value) else value)


def positions(count: Size) -> Codec:
    """Distinct positions among `count` things, in increasing order."""
    return Codec(lambda values: [*map(int, values)], lambda f, c: f.indexes(resolve(count, c)))


def array(*shape: Size, finite: bool = True, binary: bool = False) -> Codec:
    """An array of floats. Its rows are written in binary if it is large, or if `binary` is set."""
    write = write_row if len(shape) == 1 else lambda rows: [*map(write_row, rows)]
    return Codec(
        write if binary else write_numbers,
        lambda field, c: field.numbers(*[resolve(size, c) for size in shape], finite=finite),
    )


def transposed(matrix: Codec) -> Codec:
    """A matrix whose columns are the rows in the file."""
    return matrix.converted(np.transpose, lambda rows: np.ascontiguousarray(rows.T))


TEXT = Codec(itself, lambda field, _: field.text())
BOOLEAN = Codec(bool, lambda field, _: field.of_type(bool))
POSITIVE = number().where(lambda value, _: value > 0, "positive")
NULL: Entry = (lambda _: None, TEXT.when(lambda _: False))
"""A field that only other variants of the record use."""
