"""The coefficients and their covariance, with what cannot be estimated."""

import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.coefficients.limit import Limit, RowsAtLimit
from irls.coefficients.null_space import NullSpace, constraints_removing
from irls.errors import IrlsError
from irls.matrix.basis import Basis
from irls.matrix.compact import Compact
from irls.matrix.design import Design
from irls.threads import serial_blas

_COLLINEARITY_TOLERANCE = 1e-9
_UNINFORMED_TOLERANCE = 1e-7
_TANGENT_TOLERANCE = 1e-6  # above the error of a numerical derivative


_building = threading.Lock()  # blocks of rows ask for the matrix from several threads at once


@dataclass(frozen=True)
class SavedCovariance:
    """A loaded covariance: the standard `errors`, and the `form` that the matrix is built from."""

    errors: Floats
    form: Compact | None
    refusal: str = (
        "This needs the covariance of the coefficients, and the model was saved with "
        "covariance=False. Save the fit again without that option, and load the new file."
    )

    @classmethod
    def absent(cls, size: int, refusal: str) -> "SavedCovariance":
        """The covariance of an estimate that has no errors. Asking for it raises the `refusal`."""
        return cls(np.full(size, np.nan), None, refusal)

    def to_array(self) -> Floats:
        with _building:
            return self._matrix

    @cached_property
    def _matrix(self) -> Floats:
        if self.form is None:
            raise IrlsError(self.refusal)
        with serial_blas:
            return self.form.to_array()


@dataclass(frozen=True, slots=True)
class Estimate:
    """`gamma` and `covariance` are finite, and in the coordinates of `basis`.

    Everything is computed there, where nothing cancels, and only reported in the model's columns.
    `collinearity` has the directions of β that move no row. `uninformed` has those of γ whose
    variance a sandwich cannot estimate, and `missed_root` is a thin matrix M for which MM′ is
    roughly that variance.
    """

    basis: Basis
    gamma: Floats
    stored_covariance: Floats | SavedCovariance
    aliased: Ints
    collinearity: NullSpace | None
    limit: Limit | None
    uninformed: NullSpace | None = None
    missed_root: Floats | None = None
    at_limit: RowsAtLimit | None = None
    slopes_limit: Limit | None = None
    """Beside fixed effects, the `limit` without the directions that move the effects alone."""

    @property
    def covariance(self) -> Floats:
        """Refused for a model that was saved without it."""
        stored = self.stored_covariance
        return stored.to_array() if isinstance(stored, SavedCovariance) else stored

    @property
    def finite_part(self) -> Floats:
        """β with zeros for the aliased columns, and without its part that goes to infinity."""
        return self.basis.expand(self.gamma)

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
        """Whether no coefficient is aliased or infinite."""
        return self.limit is None and self.collinearity is None

    @property
    def n_parameters(self) -> int:
        return self.basis.n_columns - len(self.aliased)

    @property
    def without_error(self) -> Mask:
        """Which finite coefficients an `uninformed` direction moves."""
        if self.uninformed is None:
            return np.zeros(self.basis.n_columns, bool)
        sizes = replace(self.basis, combinations=np.abs(self.basis.combinations))
        directions = self.uninformed.directions
        moves, terms = self.basis.expand(directions), sizes.expand(np.abs(directions))
        return np.asarray(self.finite & (np.abs(moves) > _UNINFORMED_TOLERANCE * terms).any(axis=1))

    def dependencies(self) -> Floats:
        """For each aliased coefficient, a column with the direction that moves it by 1, and moves
        no other aliased one and no fitted row.
        """
        if self.collinearity is None:
            return np.empty((self.basis.n_columns, 0))
        directions = self.collinearity.directions
        # The columns' units differ, so each is judged against its own largest entry.
        sizes = np.abs(directions).max(axis=1, keepdims=True).clip(min=1e-300)
        found = directions / sizes @ np.linalg.pinv((directions / sizes)[self.aliased])
        found *= np.abs(found) > _TANGENT_TOLERANCE
        return np.asarray(found * sizes / sizes[self.aliased].T)

    def functions_without_error(self, functions: Floats) -> Mask:
        """Which linear functions of γ, the columns of a matrix, an `uninformed` direction moves."""
        if self.uninformed is None:
            return np.zeros(functions.shape[1], bool)
        directions = self.uninformed.directions.T
        moves, terms = directions @ functions, np.abs(directions) @ np.abs(functions)
        return np.asarray((np.abs(moves) > _UNINFORMED_TOLERANCE * terms).any(axis=0))

    def constraints_removing(self, columns: Ints) -> Floats:
        """The constraints on β, as columns, under which the model needs none of these columns."""
        return constraints_removing(columns, self.basis.n_columns, self.collinearity)

    def picking(self) -> Floats:
        """The matrix whose columns take γ to each coefficient."""
        return self.basis.contract(np.eye(self.basis.n_columns))

    def coefficients(self) -> Floats:
        """β, with NaN where aliased and the limit where separated."""
        with serial_blas:
            beta = self.basis.expand(self.gamma).copy()
            beta[self.aliased] = np.nan
            if self.limit is not None:
                beta[self.limit.columns] = self.limit.values
        return beta

    def coefficient_covariance(self) -> Floats:
        with serial_blas:
            covariance = self.basis.expand_covariance(self.covariance).copy()
        unknown = ~self.finite | self.without_error
        covariance[unknown] = covariance[:, unknown] = np.nan
        return covariance

    def standard_errors(self) -> Floats:
        if isinstance(self.stored_covariance, SavedCovariance):
            return self.stored_covariance.errors.copy()
        if len(self.basis.replaced):
            variances = self.coefficient_covariance().diagonal()
        else:
            variances = np.where(self.finite, self.basis.expand(self.covariance.diagonal()), np.nan)
        return np.sqrt(np.where((variances < 0) | self.without_error, np.nan, variances))

    def eta(self, design: Design, offset: Floats | None) -> Floats:
        """The linear predictor of any rows: ±inf at the limit, NaN where it is not determined."""
        eta = design.along(self.basis).dot(self.gamma)
        if offset is not None:
            eta += offset
        return eta if self.is_ordinary else self.with_limits(eta, design)

    def with_limits(self, eta: Floats, design: Any) -> Floats:
        """Write over the finite part's `eta` in the rows where it is infinite or undetermined."""
        # A row that a fixed effect has made infinite or NaN stays so, unless the slopes oppose it.
        settled = np.flatnonzero(~np.isfinite(eta))
        kept, is_missing = eta[settled], np.isnan(eta)
        if self.slopes_limit and len(settled):
            kept = self.slopes_limit.added_to(kept, design.take(settled))
        if self.limit:
            rows = np.flatnonzero(self.limit.reaches(design))
            if len(rows):
                eta[rows] = self.limit.limits(design.take(rows))
        if self.collinearity:
            eta[self.collinearity.moves(design, _COLLINEARITY_TOLERANCE)] = np.nan
        eta[settled] = kept
        rows = np.flatnonzero(np.isnan(eta) & ~is_missing)
        if self.at_limit and len(rows):
            eta[rows] = self.at_limit.limits(design.take(rows))
        return eta

    def errors(self, jacobian: Design) -> Floats:
        """The delta method: √(g′Vg) for each row g of a Jacobian in γ."""
        return np.sqrt(jacobian.quadratic(self.covariance))

    def eta_errors(self, design: Design) -> Floats:
        """The error of each row's linear predictor, or NaN if it has none."""
        errors = self.errors(design.along(self.basis))
        errors[self.rows_without_error(design)] = np.nan
        return errors

    def rows_without_error(self, design: Any) -> Mask | bool:
        """The rows whose η an `uninformed` direction moves."""
        if self.uninformed is None:
            return False
        in_columns = NullSpace(self.basis.expand(self.uninformed.directions))
        return in_columns.moves(design, _UNINFORMED_TOLERANCE)

    def not_estimable_along(self, tangent: Any, is_finite: Mask) -> Mask:
        """The rows whose η turns NaN or infinite under any small step along `tangent`."""
        leaves = np.zeros(len(is_finite), bool)
        if self.collinearity:
            leaves |= self.collinearity.moves(tangent, _TANGENT_TOLERANCE)
        if self.limit:
            leaves |= is_finite & self.limit.null_space.moves(tangent, _TANGENT_TOLERANCE)
        return leaves
