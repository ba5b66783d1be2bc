"""A batch is some rows of the design with their response and weights. Every pass works on one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from irls.arrays import Floats, Ints, Mask, RowIndex, chunks
from irls.columns.table import Table
from irls.errors import IrlsError
from irls.families.family import Family, RowDerivatives
from irls.formula.encode import Encoder, option_numbers
from irls.formula.factor import Value
from irls.formula.inputs import Inputs
from irls.formula.spec import Spec
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.matrix.random_design import RandomColumns
from irls.matrix.runs import Runs

_HARMLESS_ETA = -1.0  # given to excluded rows; it is valid for every link that allows separation
_FEWEST_ROWS = 1024


@dataclass(slots=True)
class Batch:
    """A design with its response, which is a proportion where there are trials.

    Each array has the shape (rows,). `weights` is the product of the prior weights, the trials and
    the `freq_weights`. `excluded` rows are outside the fit, and weigh nothing. `groups` has the
    cells of each term made of factors. `where` has these rows' positions in the table `source`.

    If the response has `n_outcomes`, y has their codes, and a row has several linear predictors.
    `excluded`, and a refit's `offset`, then have the shape (predictors, rows). The design stays X,
    and `basis` has the coordinates of the coefficients. `effects` is each row's sum of the
    estimated effects of its groups, which is part of η. With `runs`, the rows are sorted by group,
    and a block has whole groups. `random` has the columns of any random effects. `gaps` has the
    time since the group's previous row, which is infinite in its first.
    """

    design: Design
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    freq_weights: Floats | None = None
    excluded: Mask | None = None
    groups: list[Cells] = field(default_factory=list)
    source: Table | None = None
    where: RowIndex | None = None
    n_outcomes: int = 0
    basis: Basis | None = None
    effects: Floats | None = None
    runs: Runs | None = None
    random: RandomColumns | None = None
    gaps: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def nobs(self) -> int:
        """The rows, each counted as often as its frequency weight says."""
        return len(self) if self.freq_weights is None else round(self.freq_weights.sum())

    @property
    def block_rows(self) -> int:
        """The rows in a block, which are fewer if each has a value for every outcome."""
        return max(_FEWEST_ROWS, 2 * self.design.block_rows // max(2, self.n_outcomes))

    @property
    def is_one_block(self) -> bool:
        return len(self.y) <= _FEWEST_ROWS // 4 or len(self.blocks()) == 1

    def blocks(self) -> list[slice]:
        if self.runs is None:
            return chunks(len(self), self.block_rows)
        return self.runs.blocks(self.block_rows // 4)  # a row has a value at each of several nodes

    def get_table(self) -> Table:
        return self.table

    @property
    def table(self) -> Table:
        """These rows' columns, as the user gave them."""
        assert self.source is not None
        return self.source if self.where is None else self.source.take(self.where)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def row_offsets(self) -> Floats:
        return np.zeros(len(self)) if self.offset is None else self.offset

    @property
    def first_offsets(self) -> Floats:
        """Those of the first linear predictor, which in a two-part model is the count's."""
        return np.asarray(np.atleast_2d(self.row_offsets)[0])

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else values * self.weights

    def total(self, values: Floats) -> float:
        """The weighted sum."""
        return float(np.add.reduce(values) if self.weights is None else values.dot(self.weights))

    def per_copy(self, values: Floats) -> Floats:
        """Each row's value for one observation: `values` divided by its frequency weight."""
        return values if self.freq_weights is None else values / self.freq_weights

    def eta(self, beta: Floats) -> Floats:
        """The linear predictor Xβ + offset."""
        eta = self.design.dot(beta)
        if self.offset is not None:
            eta += self.offset
        if self.effects is not None:
            eta += self.effects
        if self.excluded is not None:
            eta[self.excluded] = _HARMLESS_ETA
        return eta

    def derivatives(self, family: Family, beta: Floats, expected: bool = False) -> RowDerivatives:
        """Each row's weighted loss, score and curvature."""
        return RowDerivatives(
            *map(self.weighted, family.derivatives(self.eta(beta), self.y, expected))
        )

    def leverage(self, curvature: Floats, inverse: Floats) -> Floats:
        """The leverage h of one observation in each row, from W's diagonal and (X′WX)⁻¹."""
        return self.design.leverage(self.per_copy(curvature), inverse)

    def as_table(self) -> list[Floats]:
        """The array [X, offset, y, w], of shape (rows, p + 3), in a list that a pass can add."""
        return [
            np.column_stack([self.design.to_array(), self.row_offsets, self.y, self.row_weights])
        ]

    def take(self, rows: RowIndex) -> "Batch":
        """Some rows of a whole batch."""
        weights, offset, freq_weights, effects, gaps = (
            None if values is None else values[..., rows]
            for values in (self.weights, self.offset, self.freq_weights, self.effects, self.gaps)
        )
        excluded = None if self.excluded is None else self.excluded[..., rows]
        runs = self.runs.take(rows) if self.runs and isinstance(rows, slice) else None
        design, groups = self.design.take(rows), [cells.take(rows) for cells in self.groups]
        taken = design, self.y[rows], weights, offset, freq_weights, excluded, groups
        by_group = effects, runs, self.random and self.random.take(rows), gaps
        return Batch(*taken, self.source, rows, self.n_outcomes, self.basis, *by_group)

    def keeping(self, rows: Ints) -> "Batch":
        """Some rows as a whole batch, with their labels."""
        return replace(self.take(rows), source=self.table.keeping(rows), where=None)

    def along(self, basis: Basis) -> "Batch":
        if basis.is_identity:
            return self
        if self.basis is None:
            return replace(self, design=self.design.along(basis))
        return replace(self, basis=basis)

    def excluding(self, rows: Mask) -> "Batch":
        """These rows with some of them, or of their linear predictors, outside the fit."""
        excluded = rows if self.excluded is None else rows | self.excluded
        weights = self.weighted(1.0 - excluded) if excluded.ndim == 1 else self.weights
        return replace(self, weights=weights, excluded=excluded)

    @staticmethod
    def concatenate(batches: list["Batch"]) -> "Batch":
        """The rows of several batches, with only what a fit needs."""

        def joined(parts: list[Floats | None]) -> Floats | None:
            present = [part for part in parts if part is not None]
            return np.concatenate(present, axis=-1) if present else None

        design = Design.concatenate([batch.design for batch in batches])
        y = np.concatenate([batch.y for batch in batches])
        weights, offset = joined([b.weights for b in batches]), joined([b.offset for b in batches])
        sizes = [batch.runs.sizes for batch in batches if batch.runs]
        runs = Runs.of_sizes(np.concatenate(sizes)) if sizes else None
        return Batch(design, y, weights, offset, n_outcomes=batches[0].n_outcomes, runs=runs)


def make_batch(
    spec: Spec, family: Family, values: Mapping[str, Value], table: Table
) -> Batch | None:
    """Code a table's rows, and check the response and the weights."""
    if not table.n_rows:
        return None
    encoder, name = Encoder(spec, table, values), spec.response.factor.code
    y = spec.response.encode(table, values.get(name))
    weights, freq_weights = row_weights(spec.inputs, table)
    if spec.inputs.trials is not None:
        y = _proportions(name, y, table.numbers(spec.inputs.trials.key))
    family.check_response(name, y)
    groups = [encoder.cells(term.factors) for term in spec.factor_terms]
    coded = encoder.design(), y, weights, encoder.offset(), freq_weights
    return Batch(*coded, groups=groups, source=table, n_outcomes=len(spec.response.outcomes))


def row_weights(inputs: Inputs, table: Table) -> tuple[Floats | None, Floats | None]:
    """The product of the prior weights, the trials and the frequencies, and the last alone."""
    weights = freq_weights = None
    for column in filter(None, (inputs.weights, inputs.trials, inputs.freq_weights)):
        amounts = option_numbers(table, column)
        if amounts.min() < 0:
            raise IrlsError(
                f"{column.option} ({column.label}) must not be negative, but has "
                f"{amounts.min():g}. Correct or drop those rows."
            )
        weights = amounts if weights is None else weights * amounts
        freq_weights = amounts if column is inputs.freq_weights else None
    return weights, freq_weights


def _proportions(name: str, successes: Floats, trials: Floats) -> Floats:
    if (bad := np.flatnonzero((successes < 0) | (successes > trials))).size:
        raise IrlsError(
            f"The response {name} must count successes between 0 and trials, but a row has "
            f"{successes[bad[0]]:g} out of {trials[bad[0]]:g}. Correct or drop such rows."
        )
    return successes / trials
