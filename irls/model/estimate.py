"""The coefficients and their covariance, with what cannot be estimated."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.fitting.limit import Limit
from irls.fitting.rank import NullSpace
from irls.matrix.basis import Basis
from irls.matrix.design import Design

_COLLINEARITY_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True)
class Estimate:
    """`gamma` and `covariance` are finite, and in the coordinates of `basis`.

    Everything is computed there, where nothing cancels, and only reported in the model's columns.
    """

    basis: Basis
    gamma: Floats
    covariance: Floats
    aliased: Ints
    collinearity: NullSpace | None
    limit: Limit | None

    @property
    def separated(self) -> Ints:
        return self.aliased[:0] if self.limit is None else self.limit.columns

    @property
    def finite(self) -> Mask:
        """Which of the model's coefficients have an ordinary estimate."""
        finite = np.ones(self.basis.n_columns, bool)
        finite[self.aliased] = finite[self.separated] = False
        return finite

    @property
    def is_ordinary(self) -> bool:
        """Whether all of them have."""
        return self.limit is None and not len(self.aliased)

    @property
    def n_parameters(self) -> int:
        return self.basis.n_columns - len(self.aliased)

    def coefficients(self) -> Floats:
        """β, with NaN where aliased and the limit where separated."""
        beta = self.basis.expand(self.gamma).copy()
        beta[self.aliased] = np.nan
        if self.limit is not None:
            beta[self.limit.columns] = self.limit.values
        return beta

    def coefficient_covariance(self) -> Floats:
        covariance = self.basis.expand(self.basis.expand(self.covariance).T).copy()
        covariance[~self.finite] = covariance[:, ~self.finite] = np.nan
        return covariance

    def standard_errors(self) -> Floats:
        if self.basis.is_identity:
            variances = self.covariance.diagonal()
        elif len(self.basis.replaced):
            variances = self.coefficient_covariance().diagonal()
        else:
            variances = np.where(self.finite, self.basis.expand(self.covariance.diagonal()), np.nan)
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    def eta(self, design: Design, offset: Floats | None) -> Floats:
        """The linear predictor of any rows: ±inf at the limit, NaN where it is not determined."""
        eta = design.along(self.basis).dot(self.gamma)
        if offset is not None:
            eta += offset
        if self.limit and len(rows := np.flatnonzero(self.limit.reaches(design))):
            eta[rows] = self.limit.limits(design.take(rows))
        if self.collinearity:
            eta[self.collinearity.moves(design, _COLLINEARITY_TOLERANCE)] = np.nan
        return eta
