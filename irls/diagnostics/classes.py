"""The likeliest of several outcomes: beside the observed one, and over a grid."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.columns.output import likeliest
from irls.effects.grid import ReferenceGrid
from irls.errors import IrlsWarning
from irls.inference.fitted import FittedModel
from irls.matrix.coded import Cells
from irls.sources.batch import Batch


def confusion_counts(fitted: FittedModel, batch: Batch, eta: Floats) -> Floats:
    """The weight in each cell: observed outcomes by row, predicted ones by column."""
    predicted = likeliest(fitted.distribution.mean(eta))
    observed, called = (
        Cells((), c.astype(np.intp), batch.n_outcomes) for c in (batch.y, predicted)
    )
    return observed.crossed(called, batch.weights)


@dataclass(frozen=True)
class Regions:
    """The model over one or two numbers, whose points in the data's range are the `grid`."""

    reference: ReferenceGrid
    grid: dict[str, Floats]

    def probabilities(self, grid: Mapping[str, Floats]) -> Floats:
        """Each outcome's probability at the nodes of any grid, of shape (outcomes, *axes)."""
        nodes = np.meshgrid(*grid.values(), indexing="ij")
        with warnings.catch_warnings(action="ignore", category=IrlsWarning):  # of extrapolation
            eta = self.reference.eta({name: n.ravel() for name, n in zip(grid, nodes, strict=True)})
        return self.reference.fitted.distribution.mean(eta).reshape(-1, *nodes[0].shape)
