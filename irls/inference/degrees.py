"""Degrees of freedom that differ from one estimate to another, and the form that a file keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from irls.arrays import Floats, Ints
from irls.matrix.basis import Basis
from irls.matrix.explicit import Explicit, is_sparse, to_dense

Hypothesis: TypeAlias = tuple[int, tuple[int, ...]]
"""A joint test's number of restrictions, and the coordinates of γ that they involve."""


class DegreesOfFreedom(ABC):
    @abstractmethod
    def of(self, gradients: Explicit) -> Floats:
        """Those of some estimates, given the gradient in γ of each as a row."""

    @abstractmethod
    def joint(self, constraints: Floats) -> float:
        """Those of the covariance of some linear functions of γ, which are the columns."""

    def of_coefficients(self, basis: Basis) -> Floats:
        return self.of(basis.expand(np.eye(len(basis))))

    @property
    def is_quick(self) -> bool:
        """Whether `of` is quick enough to give each of a million predictions its own."""
        return True


def hypothesis_of(constraints: Floats) -> Hypothesis:
    return constraints.shape[1], tuple(np.flatnonzero(constraints.any(axis=1)).tolist())


@dataclass(frozen=True)
class ByCoefficient(DegreesOfFreedom):
    """Those of the `coefficients` and of some joint `tests`, which take no room for the rows.

    Anything else gets the least of the coefficients that it involves. `columns` has the coefficient
    of each coordinate of γ.
    """

    coefficients: Floats
    columns: Ints
    tests: dict[Hypothesis, float] = field(default_factory=dict)

    def of(self, gradients: Explicit) -> Floats:
        reciprocals = np.nan_to_num(1 / self.coefficients[self.columns])
        if is_sparse(gradients):
            largest = to_dense(((gradients != 0) * reciprocals).max(axis=1)).ravel()
        else:
            largest = ((gradients != 0) * reciprocals).max(axis=1, initial=0)
        return np.asarray(1 / np.where(largest > 0, largest, np.nan))

    def joint(self, constraints: Floats) -> float:
        known = self.tests.get(hypothesis_of(constraints))
        return known or float(self.of(np.abs(constraints).sum(axis=1)[None])[0])

    def of_coefficients(self, basis: Basis) -> Floats:
        return self.coefficients
