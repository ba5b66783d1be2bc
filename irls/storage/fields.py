"""JSON's own types, and numbers as strict JSON: how each is written, and checked when read."""

import base64
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

import numpy as np

from irls.arrays import Floats, Ints
from irls.errors import IrlsError, listing

T = TypeVar("T")

NOT_FINITE = ("nan", "inf", "-inf")
MOST_READABLE = 40_000  # values in a matrix; a larger one has binary rows
_KINDS = {dict: "an object", list: "a list", str: "text", bool: "true or false", int: "an integer"}


class Malformed(IrlsError):
    """A field that is absent, or has the wrong type, shape or range."""


def write_numbers(values: Any) -> Any:
    """A number or an array of them. JSON has no NaN or infinity, so those are written as text."""
    if isinstance(values, float):
        return float(values) if math.isfinite(values) else str(values)
    array = np.asarray(values)
    if array.ndim == 2 and array.size > MOST_READABLE:
        return [write_row(row) for row in array]
    if not (finite := np.isfinite(array)).all():
        array = np.where(finite, array.astype(object), array.astype(str).astype(object))
    return array.tolist()


def write_row(row: Floats) -> Any:
    """A row of a large matrix. It stays an array until `as_base64` reaches it in the file."""
    if np.count_nonzero(row) > len(row) / 4:
        return row
    positions = np.flatnonzero(row)
    return write_sparse_row(positions, row[positions])


def write_sparse_row(positions: Ints, values: Floats) -> dict[str, Any]:
    return {"positions": positions.tolist(), "values": values}


def as_base64(row: Floats) -> str:
    return base64.b64encode(row.astype("<f8").tobytes()).decode()


def _is_number(value: Any) -> bool:
    return type(value) in (float, int) or value in NOT_FINITE


@dataclass(slots=True)
class Field:
    """A value in a JSON document. Errors name it by its `path`, such as `formula.terms[0]`."""

    value: Any
    path: str = ""

    def refuse(self, expectation: str) -> NoReturn:
        raise Malformed(f"{self.path.lstrip('.') or 'the document'} must be {expectation}")

    def require(self, condition: Any, expectation: str) -> None:
        if not condition:
            self.refuse(expectation)

    def of_type(self, kind: type[T]) -> T:
        if type(self.value) is not kind:
            self.refuse(_KINDS[kind])
        return self.value

    def __getitem__(self, key: str) -> "Field":
        field = Field(self.of_type(dict).get(key), f"{self.path}.{key}")
        field.require(key in self.value, "present")
        return field

    def __bool__(self) -> bool:
        """False for null, which marks a part that the model does not have."""
        return self.value is not None

    def members(self) -> dict[str, "Field"]:
        return {key: self[key] for key in self.of_type(dict)}

    def entries(self, length: int | None = None) -> list["Field"]:
        values = self.of_type(list)
        self.require(length in (None, len(values)), f"a list of {length}")
        return [Field(value, f"{self.path}[{i}]") for i, value in enumerate(values)]

    def text(self) -> str:
        return self.of_type(str)

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            self.refuse(f"one of {listing(choices) or 'no values'}")
        return self.text()

    def integer(self, least: int = 0, most: int = 2**63 - 1) -> int:
        value = self.of_type(int)
        if not least <= value <= most:
            self.refuse(f"from {least:,} to {most:,}")
        return value

    def indexes(self, count: int) -> Ints:
        """Distinct positions among `count` things, in increasing order."""
        positions = np.array([entry.integer(0, count - 1) for entry in self.entries()], np.intp)
        self.require((np.diff(positions) > 0).all(), "in increasing order")
        return positions

    def number(self, least: float = -math.inf, finite: bool = True) -> float:
        expectation = "a finite number" if finite else "a number"
        self.require(_is_number(self.value), expectation)
        number = float(self.value)
        self.require(not finite or math.isfinite(number), expectation)
        if number < least:
            self.refuse(f"at least {least:g}")
        return self.value if type(self.value) is int else number

    def numbers(self, *shape: int | None, finite: bool = True) -> Floats:
        """Nested lists as an array of this shape, in which None stands for any length."""
        sizes = " by ".join("n" if size is None else str(size) for size in shape)
        kind = "finite number" if finite else "number"
        expectation = f"{sizes} {kind}s" if shape else f"a {kind}"
        is_matrix = len(shape) == 2 and type(self.value) is list
        has_binary_rows = is_matrix and any(type(row) in (str, dict) for row in self.value)
        if has_binary_rows and shape[1] is not None:
            values = self._binary_rows(shape[0], shape[1])
        elif len(shape) == 1 and shape[0] is not None and type(self.value) in (str, dict):
            values = self._binary_row(shape[0])
        else:
            values = self._listed(shape, expectation)
        self.require(not finite or np.isfinite(values).all(), expectation)
        return values

    def sparse_row(self, length: int) -> tuple[Ints, Floats]:
        """The positions and the values of a row's entries that are not zero."""
        positions = self["positions"].indexes(length)
        return positions, self["values"]._from_base64(len(positions))

    def _binary_rows(self, count: int | None, length: int) -> Floats:
        rows = self.entries(count)
        # A sparse row is short in the file, but takes its full length in memory.
        most = max(3 * length, MOST_READABLE // max(length, 1))
        self.require(count or len(rows) <= most, f"at most {most:,} rows")
        matrix = np.zeros((len(rows), length))
        for place, row in enumerate(rows):
            matrix[place] = row.numbers(length, finite=False)
        return matrix

    def _binary_row(self, length: int) -> Floats:
        if type(self.value) is str:
            return self._from_base64(length)
        row, (positions, values) = np.zeros(length), self.sparse_row(length)
        row[positions] = values
        return row

    def _from_base64(self, length: int) -> Floats:
        text = self.text()
        try:
            content = base64.b64decode(text, validate=True)
        except ValueError:
            content = None
        self.require(content is not None and len(content) == 8 * length, f"{length} binary numbers")
        return np.frombuffer(content or b"", "<f8")

    def _listed(self, shape: tuple[int | None, ...], expectation: str) -> Floats:
        array = np.array(self.value, dtype=object)
        if array.shape == (0,) and len(shape) == 2:
            array = array.reshape(0, shape[1] or 0)
        fits = all(size in (None, found) for size, found in zip(shape, array.shape, strict=False))
        self.require(fits and array.ndim == len(shape), expectation)
        self.require(all(map(_is_number, array.flat)), expectation)
        return array.astype(np.float64)
