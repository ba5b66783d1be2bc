"""Rows as a design matrix, by a spec."""

import operator
from collections.abc import Mapping
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from irls.arrays import Array, Floats, Ints, code_type
from irls.columns.table import LARGEST, Table, is_numeric
from irls.errors import IrlsError
from irls.formula.factor import Factor, Value, labels_of
from irls.formula.groupings import Grouping
from irls.formula.inputs import OptionColumn
from irls.formula.layout import Product
from irls.formula.levels import Categorical, MistypedLevel, UnseenLevel
from irls.formula.spec import Spec
from irls.matrix.coded import Cells, Coded
from irls.matrix.dense import Dense
from irls.matrix.design import Design
from irls.matrix.dummies import Dummies

_JOINED_VALUES = 2**17  # below this, one array saves more calls than its copy costs


class Encoder:
    """Codes one table. Each factor is evaluated once, unless `values` already has it."""

    def __init__(self, spec: Spec, table: Table, values: Mapping[str, Value] | None = None) -> None:
        self.spec, self.table = spec, table
        self.values = dict(values or {})
        self._cells: dict[tuple[str, ...], Cells] = {}

    def design(self) -> Design:
        """X. A term that is a bare column of numbers uses the table's stack, with no copy."""
        pieces: list[Array] = []
        columns: list[int] = []
        coded: list[Coded] = []
        stacked, place_of = dict.fromkeys(self.table.stacked), {}
        for block in self.spec.blocks:
            if len(block.numeric) == len(block.columns) == 1 and not block.categorical:
                factor = self.spec.factors[block.numeric[0][0]]
                if (name := factor.expression.column) in stacked and name not in place_of:
                    self._value(factor)  # refuses infinite or extreme values
                    place_of[name] = block.columns[0]
                    continue
            if block.coding and block.is_coded:
                product = self._product(block)[0] if block.numeric else None
                coded.append(Coded(self.cells(block.categorical), block.coding, product))
            else:
                pieces.append(self._dense(block))
                columns += block.columns
        for first, last in _runs([name in place_of for name in stacked]):
            pieces.append(self.table.stack[first:last])
            columns += [place_of[name] for name in self.table.stacked[first:last]]
        n_rows = self.table.n_rows
        if n_rows * len(columns) < _JOINED_VALUES or not pieces:
            pieces = [np.concatenate(pieces or [np.empty((0, n_rows))], dtype=np.float64)]
        dense = Dense(pieces, np.array(columns, dtype=np.intp))
        design = Design(n_rows, len(self.spec.column_names), dense, coded)
        return self._dummies.beside(design) if self.spec.absorbed else design

    def random_columns(self, grouping: tuple[str, ...]) -> Floats:
        """The columns of this grouping's random terms, of shape (effects, rows)."""
        parts = [part for term, part in self.spec.random_parts.items() if term.grouping == grouping]
        designs = [Encoder(part, self.table, self.values).design() for part in parts]
        return np.concatenate([design.by_row().T for design in designs])

    @cached_property
    def _dummies(self) -> Dummies:
        assert self.spec.absorbed is not None
        return Dummies([self.cells((key,)) for key in self.spec.absorbed.by_key])

    def places(self) -> dict[str, Ints]:
        """Each row's level in each of the spec's `level_keys`, or −1 if the fit never saw it."""
        return {
            key: self._levels(key, refuse=False).codes
            if key in self.spec.factors
            else self._grouping(key).places(self.table)
            for key in self.spec.level_keys
        }

    def take(self, rows: Ints, places: Mapping[str, Ints]) -> "Encoder":
        """Some rows, with these `places` whatever their own levels are."""
        taken = Encoder(self.spec, self.table.take(rows))
        for key, codes in places.items():
            levels = self.spec.factors[key].levels if key in self.spec.factors else None
            count = len(levels.values if levels else self._grouping(key).levels)
            taken._cells[key,] = Cells((key,), codes.astype(code_type(count)), count)
        return taken

    def _grouping(self, key: str) -> Grouping:
        assert self.spec.absorbed is not None
        return self.spec.absorbed.by_key[key]

    def offset(self) -> Floats | None:
        """The sum of the formula's offsets and the option's. Two parts have one for each η."""
        codes: list[str | None] = [factor.code for factor in self.spec.offsets]
        parts = [self.numbers(factor)[0] for factor in self.spec.offsets]
        if (column := self.spec.inputs.offset) is not None:
            parts.append(option_numbers(self.table, column))
        if self.spec.parts:
            loadings = map(self.spec.offset_loadings, [*codes, None])
            parts = [each * loading for each, loading in zip(parts, loadings, strict=False)]
        if self.spec.absorbed:
            parts.append(self._dummies.dot(self.spec.absorbed.limits))
        return reduce(operator.add, parts) if parts else None

    def cells(self, codes: tuple[str, ...]) -> Cells:
        """Each row's combination of the levels of these factors, the first varying fastest."""
        if codes not in self._cells:
            if len(codes) == 1:
                self._cells[codes] = self._levels(codes[0])
            else:
                fast, slow = self.cells(codes[:-1]), self.cells(codes[-1:])
                count = fast.count * slow.count
                joint = slow.codes.astype(code_type(count)) * fast.count + fast.codes
                self._cells[codes] = Cells(codes, joint, count)
        return self._cells[codes]

    def numbers(self, factor: Factor) -> Floats:
        value = self._value(factor)
        if isinstance(value, Categorical):
            if value.labels.levels != [False, True]:
                raise factor.refusal(
                    f"it must be numbers here, but holds {value.labels.levels[0]!r}. "
                    "Convert it with pd.to_numeric"
                )
            value = value.labels.codes[None].astype(np.float64)
        if len(value) != factor.width:
            raise factor.refusal(f"it has {len(value)} columns here, not {factor.width}")
        return value

    def _value(self, factor: Factor) -> Value:
        if factor.code not in self.values:
            self.values[factor.code] = factor.evaluate(self.table)
        return self.values[factor.code]

    def _levels(self, key: str, refuse: bool = True) -> Cells:
        if (factor := self.spec.factors.get(key)) is None:
            return self._grouping(key).cells(self.table)
        assert factor.levels is not None
        labels = labels_of(self._value(factor))
        try:
            codes = factor.levels.encode(labels, factor.expression.column is None, refuse)
            return Cells((key,), codes, len(factor.levels.values))
        except MistypedLevel as error:  # `unseen=` must not take it for a new level
            raise factor.refusal(error) from None
        except IrlsError as error:
            raise UnseenLevel(str(factor.refusal(error)), key) from None

    def _product(self, block: Product) -> Floats:
        parts = []
        for code, column in block.numeric:
            values = self.numbers(self.spec.factors[code])
            parts.append(values if column is None else values[column : column + 1])
        if len(parts) == 1:
            return parts[0]
        with np.errstate(all="ignore"):
            product: Floats = reduce(operator.mul, parts)
            is_safe_to_square = 1 / LARGEST < product[0].dot(product[0]) < LARGEST
        if not is_safe_to_square:
            _check_product([code for code, _ in block.numeric], parts, product)
        return product

    def _dense(self, block: Product) -> Array:
        if block.coding is None:
            return self._product(block) if block.numeric else np.ones((1, self.table.n_rows), bool)
        contrast, codes = block.coding.contrast, self.cells(block.categorical).codes
        if contrast.ndim == 1:
            columns = codes == contrast.astype(codes.dtype)[:, None]
        else:
            columns = contrast.T.take(codes, axis=1)
        return np.asarray(columns * self._product(block) if block.numeric else columns)


def _check_product(codes: list[str], parts: list[Floats], product: Floats) -> None:
    """Refuse a product too large to square, or too small, though each of its parts is not."""
    largest = np.abs(product).max(initial=0)
    is_tiny = largest < 1 / LARGEST and product.size > 10 and np.all(parts, axis=0).any()
    if is_tiny or not largest <= LARGEST:
        raise IrlsError(
            f"Cannot use {':'.join(codes)}: the product is too {'small' if is_tiny else 'large'} "
            "to compute with. Rescale its variables."
        )


def _runs(flags: list[bool]) -> list[tuple[int, int]]:
    """The start and end of each stretch of true flags."""
    edges = [i for i, (a, b) in enumerate(pairwise([False, *flags, False])) if a != b]
    return list(zip(edges[::2], edges[1::2], strict=True))


def option_numbers(table: Table, column: OptionColumn) -> Floats:
    """The finite numbers in the column that an option names."""
    label = column.option if column.name is None else f"{column.option}={column.name!r}"
    if not is_numeric(table.columns[column.key]):
        raise IrlsError(f"{label} must be numbers. Convert it with pd.to_numeric.")
    values = table.numbers(column.key)
    if not np.isfinite(values).all():
        raise IrlsError(f"{label} has infinite values, as log(0) gives. Drop those rows.")
    return values
