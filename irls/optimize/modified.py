"""Objectives made from another: constrained, penalised or made safe for Newton's method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.optimize.objective import Objective, Point

_DIFFERENCE_STEP = 1e-3


@dataclass(slots=True)
class Restricted:
    """The objective at β = origin + free·u, as a function of u. `free` has the shape (p, k).

    This holds p − k combinations of β fixed. Unlike dropping columns, it leaves a penalty as it is.
    """

    objective: Objective
    origin: Floats
    free: Floats

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.objective.at(self.origin + self.free @ beta, with_hessian)
        hessian = None if point.hessian is None else self.free.T @ point.hessian @ self.free
        return point._replace(beta=beta, gradient=self.free.T @ point.gradient, hessian=hessian)

    def information(self, beta: Floats) -> Floats:
        information: Floats = self.objective.information(self.origin + self.free @ beta)
        return self.free.T @ information @ self.free


@dataclass(slots=True)
class Quadratic:
    """The objective plus ½β′Sβ. `at` takes γ, and `basis` gives β = Tγ.

    `strengths` is the matrix S, or only its diagonal if it has nothing else.
    """

    objective: Objective
    strengths: Floats
    basis: Basis

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point, coefficients = self.objective.at(beta, with_hessian), self.basis.expand(beta)
        penalty_gradient = self._times(coefficients)
        return point._replace(
            loss=point.loss + float(penalty_gradient @ coefficients) / 2,
            gradient=point.gradient + self.basis.contract(penalty_gradient),
            hessian=None if point.hessian is None else self._penalised(point.hessian),
        )

    def information(self, beta: Floats) -> Floats:
        return self._penalised(self.objective.information(beta))

    def _times(self, beta: Floats) -> Floats:
        return self.strengths @ beta if self.strengths.ndim == 2 else self.strengths * beta

    def _penalised(self, hessian: Floats) -> Floats:
        """H + T′ST, computed in place."""
        if len(self.basis.replaced) or self.strengths.ndim == 2:
            matrix = self.strengths if self.strengths.ndim == 2 else np.diag(self.strengths)
            hessian += self.basis.contract(self.basis.contract(matrix).T)
        else:
            hessian[np.diag_indices_from(hessian)] += self.strengths[self.basis.columns]
        return hessian


@dataclass(slots=True)
class Downhill:
    """An objective that is convex in all but its last coordinate, with a positive definite Hessian.

    Where that coordinate's profile has too little curvature, it is raised. Newton's step then goes
    downhill, and changes it by at most about half. Near a minimum the Hessian is left as it is.
    """

    objective: Objective

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.objective.at(beta, with_hessian)
        if (hessian := point.hessian) is None or not len(beta):
            return point
        if (others := factorize(hessian[:-1, :-1])) is not None:
            profile = np.append(-others.solve(hessian[:-1, -1]), 1)
            curvature, slope = hessian[-1] @ profile, point.gradient @ profile
            hessian[-1, -1] += max(abs(curvature), 2 * abs(slope) / (1 + abs(beta[-1]))) - curvature
        return point

    def information(self, beta: Floats) -> Any:
        return self.objective.information(beta)


@dataclass(slots=True)
class Differenced:
    """An objective whose Hessian comes from differences of its exact gradient.

    `root` is the Cholesky factor L of a matrix near the Hessian. The steps are the rows of L⁻¹,
    each of which moves the loss by about as much.
    """

    objective: Objective
    root: Floats

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.objective.at(beta, with_hessian=False)
        if not with_hessian:
            return point
        steps = np.linalg.inv(self.root)
        rises = [
            self.objective.at(beta + step, False).gradient
            - self.objective.at(beta - step, False).gradient
            for step in _DIFFERENCE_STEP * steps
        ]
        hessian = np.array(rises) @ steps.T / (2 * _DIFFERENCE_STEP)
        return point._replace(hessian=self.root @ (hessian + hessian.T) @ self.root.T / 2)

    def information(self, beta: Floats) -> Any:
        return self.objective.information(beta)
