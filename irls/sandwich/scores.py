"""The rows' scores, summed in the ways that a sandwich needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.distributions.likelihood import Likelihood
from irls.formula.inputs import OptionColumn
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.explicit import Explicit
from irls.sandwich.null_space import TOLERANCE
from irls.sources.batch import Batch
from irls.sources.rows import Rows, map_blocks

Units: TypeAlias = tuple[OptionColumn, ...]
"""The columns whose combinations are the independent units; none if those are the rows."""
RowFactors: TypeAlias = Callable[[Batch], Floats]

GroupScores: TypeAlias = Callable[[Cells], tuple[Floats, Any, Ints]]
"""The scores of some rows, summed by group: the results of `Design.group_sums` and their order."""


class Summable(Protocol):
    def by_group(self, batch: Batch) -> GroupScores:
        """The sums of a whole partition's scores, in any groups."""


class WithRoot(Summable, Protocol):
    def root(self, batch: Batch) -> Explicit:
        """A matrix Z, with equally many rows for each row, for which Z′Z is the covariance that
        the model gives these rows' scores.
        """


class Scores(WithRoot, Protocol):
    def squares(self, rows: Rows, factors: RowFactors | None) -> Floats:
        """Σ factor·gg′ over the rows, each as often as its frequency says, for their scores g."""


@dataclass(frozen=True)
class ModelScores:
    likelihood: Likelihood
    gamma: Floats
    basis: Basis

    def by_group(self, batch: Batch) -> GroupScores:
        scores = map_blocks(
            lambda block: self.likelihood.score(block, self.gamma), self.basis, batch
        )
        predictors = self.likelihood.predictors(batch.along(self.basis))
        return lambda groups: (*predictors.group_sums(groups, scores), predictors.group_order())

    def root(self, batch: Batch) -> Explicit:
        return self.likelihood.information_root(batch.along(self.basis), self.gamma)

    def squares(self, rows: Rows, factors: RowFactors | None) -> Floats:
        return np.asarray(rows.sum(partial(self._squares, factors)).to_array())

    def _squares(self, factors: RowFactors | None, batch: Batch) -> Any:
        scale = batch.per_copy(np.ones(len(batch)) if factors is None else factors(batch))
        score = self.likelihood.score(batch, self.gamma)
        return self.likelihood.predictors(batch).outer(score, scale)


def by_leverage(
    likelihood: Likelihood, gamma: Floats, inverse: Floats, power: int, batch: Batch
) -> Floats:
    """1/(1 − h)ᵏ. A row of leverage 1 has no score, and adds nothing."""
    rest = 1 - batch.leverage(likelihood.curvature(batch, gamma), inverse)
    return np.where(rest < TOLERANCE, 0, rest**-power)
