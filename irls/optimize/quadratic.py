"""An objective plus a quadratic penalty."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.matrix.basis import Basis
from irls.optimize.objective import Objective, Point


@dataclass(slots=True)
class Quadratic:
    """Adds ½ Σ strengthⱼ·βⱼ². The solver's coordinates γ give β through `basis`."""

    objective: Objective
    strengths: Floats
    basis: Basis

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point, own = self.objective.at(beta, with_hessian), self.basis.expand(beta)
        pull = self.strengths * own
        return point._replace(
            loss=point.loss + float(pull @ own) / 2,
            gradient=point.gradient + self.basis.contract(pull),
            hessian=None if point.hessian is None else self._stiffened(point.hessian),
        )

    def information(self, beta: Floats) -> Floats:
        return self._stiffened(self.objective.information(beta))

    def _stiffened(self, hessian: Floats) -> Floats:
        if len(self.basis.replaced):
            transform = self.basis.expand(np.eye(len(self.basis)))
            hessian += transform.T @ (self.strengths[:, None] * transform)
        else:
            hessian[np.diag_indices_from(hessian)] += self.strengths[self.basis.columns]
        return hessian
