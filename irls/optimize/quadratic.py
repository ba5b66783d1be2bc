"""An objective plus a quadratic penalty."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.matrix.basis import Basis
from irls.optimize.objective import Objective, Point


@dataclass(slots=True)
class Quadratic:
    """The objective plus ½Σλⱼβⱼ², with λ the `strengths`. `at` takes γ; `basis` gives β = Tγ."""

    objective: Objective
    strengths: Floats
    basis: Basis

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point, coefficients = self.objective.at(beta, with_hessian), self.basis.expand(beta)
        penalty_gradient = self.strengths * coefficients
        return point._replace(
            loss=point.loss + float(penalty_gradient @ coefficients) / 2,
            gradient=point.gradient + self.basis.contract(penalty_gradient),
            hessian=None if point.hessian is None else self._penalised(point.hessian),
        )

    def information(self, beta: Floats) -> Floats:
        return self._penalised(self.objective.information(beta))

    def _penalised(self, hessian: Floats) -> Floats:
        """H + T′diag(λ)T, computed in place."""
        if len(self.basis.replaced):
            transform = self.basis.expand(np.eye(len(self.basis)))
            hessian += transform.T @ (self.strengths[:, None] * transform)
        else:
            hessian[np.diag_indices_from(hessian)] += self.strengths[self.basis.columns]
        return hessian
