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
        """The degrees of freedom of some estimates, given the gradient in γ of each as a row."""

    @abstractmethod
    def joint(self, constraints: Floats) -> float:
        """The degrees of freedom of a joint test of the columns of `constraints`, in γ."""

    def of_coefficients(self, basis: Basis) -> Floats:
        return self.of(basis.expand(np.eye(len(basis))))

    @property
    def is_quick(self) -> bool:
        """Whether `of` is quick enough to give each of a million predictions its own."""
        return True

    def as_regression(self, columns: Ints) -> tuple[float, float] | None:
        """The rows and the residual degrees of freedom of the regression whose likelihood ratio is
        like that of these coefficients. It is None if they have z tests.
        """
        return None

    def bounds(self) -> "tuple[Bound, ...]":
        """What limits the degrees of freedom from below, and needs no rows."""
        return ()


def hypothesis_of(constraints: Floats) -> Hypothesis:
    return constraints.shape[1], tuple(np.flatnonzero(constraints.any(axis=1)).tolist())


@dataclass(frozen=True)
class Bound:
    """A lower bound on the degrees of freedom in one way of clustering.

    An estimate with the gradient c has the variance ‖c′·`axes`‖² under the model. The squares of
    the clusters' shares in it sum to at most the mean of the `shares`, weighted by its variance
    along each axis. G clusters with equal shares have the sum 1/G, and G − 1 degrees of freedom.
    """

    axes: Floats
    shares: Floats

    def of(self, gradients: Explicit) -> Floats:
        variances = (gradients @ self.axes) ** 2
        return np.asarray(np.maximum(variances.sum(axis=1) / (variances @ self.shares) - 1, 1))

    def joint(self, constraints: Floats) -> float:
        variances = np.linalg.qr(self.axes.T @ constraints)[0] ** 2
        return max(float(variances.sum() / (self.shares @ variances).sum()) - 1, 1)


@dataclass(frozen=True)
class ByCoefficient(DegreesOfFreedom):
    """Stored degrees of freedom, of the `coefficients` and of some joint `tests`.

    Anything else gets the least of the `lower` bounds, or with none the least of the coefficients
    that it involves. `columns` has the coefficient of each coordinate of γ.
    """

    coefficients: Floats
    columns: Ints
    lower: tuple[Bound, ...]
    tests: dict[Hypothesis, float] = field(default_factory=dict)

    def of(self, gradients: Explicit) -> Floats:
        reciprocals = np.nan_to_num(1 / self.coefficients[self.columns])
        if is_sparse(gradients):
            largest = to_dense(((gradients != 0) * reciprocals).max(axis=1)).ravel()
        else:
            largest = ((gradients != 0) * reciprocals).max(axis=1, initial=0)
        least = np.asarray(1 / np.where(largest > 0, largest, np.nan))
        if not self.lower:
            return least
        bounds = np.min([bound.of(gradients) for bound in self.lower], axis=0)
        return np.where((gradients != 0).sum(axis=1) > 1, bounds, least)

    def joint(self, constraints: Floats) -> float:
        hypothesis = hypothesis_of(constraints)
        if hypothesis in self.tests:
            return self.tests[hypothesis]
        if self.lower and len(hypothesis[1]) > 1:
            return min(bound.joint(constraints) for bound in self.lower)
        return float(self.of(np.abs(constraints).sum(axis=1)[None])[0])

    def of_coefficients(self, basis: Basis) -> Floats:
        return self.coefficients
