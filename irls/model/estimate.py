"""The coefficients and their covariance, with what cannot be estimated."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.fitting.limit import Limit
from irls.fitting.rank import NullSpace
from irls.matrix.basis import Basis
from irls.matrix.design import Design
from irls.model.saved_covariance import SavedCovariance
from irls.threads import serial_blas

_COLLINEARITY_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True)
class Estimate:
    """`gamma` and `covariance` are finite, and in the coordinates of `basis`.

    Everything is computed there, where nothing cancels, and only reported in the model's columns.
    """

    basis: Basis
    gamma: Floats
    spread: Floats | SavedCovariance
    aliased: Ints
    collinearity: NullSpace | None
    limit: Limit | None

    @property
    def covariance(self) -> Floats:
        """Refused for a model that was saved without it."""
        return self.spread.to_array() if isinstance(self.spread, SavedCovariance) else self.spread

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
        if self.is_ordinary and self.basis.is_identity:
            return self.gamma.copy()
        with serial_blas:
            beta = self.basis.expand(self.gamma).copy()
            beta[self.aliased] = np.nan
            if self.limit is not None:
                beta[self.limit.columns] = self.limit.values
        return beta

    def coefficient_covariance(self) -> Floats:
        with serial_blas:
            covariance = self.basis.expand(self.basis.expand(self.covariance).T).copy()
        covariance[~self.finite] = covariance[:, ~self.finite] = np.nan
        return covariance

    def standard_errors(self) -> Floats:
        if isinstance(self.spread, SavedCovariance):
            return self.spread.errors.copy()
        if self.basis.is_identity:
            variances = self.covariance.diagonal()
        elif len(self.basis.replaced):
            variances = self._variances_through_combinations()
        else:
            variances = np.where(self.finite, self.basis.expand(self.covariance.diagonal()), np.nan)
        return np.sqrt(np.where(variances < 0, np.nan, variances))

    def _variances_through_combinations(self) -> Floats:
        """The diagonal of TVT′, from only the replaced coordinates' rows of V."""
        basis, plain = self.basis, self.covariance.diagonal().copy()
        with serial_blas:
            beside, plain[basis.replaced] = self.covariance[:, basis.replaced], 0
            twice = 2 * beside
            twice[basis.replaced] = beside[basis.replaced]
            variances = basis.expand(plain) + (basis.expand(twice) * basis.combinations).sum(axis=1)
        return np.where(self.finite, variances, np.nan)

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
