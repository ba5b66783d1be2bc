"""Firth's (1993) penalised likelihood for the logit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.distributions.likelihood import Loss
from irls.families.binomial import logit_derivatives
from irls.families.family import Family
from irls.matrix.cholesky import factorize
from irls.optimize.multistart import FewRows, Points
from irls.optimize.objective import Point
from irls.sources.batch import Batch
from irls.sources.rows import Sums


@dataclass(slots=True)
class FirthLoss:
    """The loss less ½ log det X′WX.

    With leverages h, the penalty's gradient is −X′h(½ − p). The Hessian is approximated by
    X′W(1 + h)X, whose inverse is also the covariance that `logistf` reports.
    """

    unpenalised: Loss

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.unpenalised.at(beta, with_hessian=True)
        assert point.hessian is not None
        if (cholesky := factorize(point.hessian)) is None:
            return point._replace(loss=np.inf)
        family, inverse = self.unpenalised.family, cholesky.inverse()
        score, *gram = self.unpenalised.rows.sum(
            partial(_adjustments, family, beta, inverse, with_hessian)
        )
        return point._replace(
            loss=point.loss - cholesky.log_determinant() / 2,
            gradient=point.gradient - score,
            hessian=point.hessian + gram[0].to_array() if gram else None,
        )

    def information(self, beta: Floats) -> Floats:
        return self.unpenalised.information(beta)


def _adjustments(
    family: Family, beta: Floats, inverse: Floats, with_hessian: bool, batch: Batch
) -> Sums:
    """The penalty's parts of the score and the Hessian: X′h(½ − p) and X′diag(h·p(1 − p))X."""
    _, residual, variance = family.derivatives(batch.eta(beta), batch.y)
    leverage = batch.design.leverage(batch.weighted(variance), inverse)
    score = batch.design.tdot(leverage * (0.5 - batch.y + residual))
    return Sums((score, batch.design.gram(leverage * variance)) if with_hessian else (score,))


@dataclass(frozen=True, slots=True)
class FirthSurface:
    """Firth's loss and its exact Hessian at many points at once, for the multi-start search.

    The penalty is that of the `unrestricted` design, whatever the `rows`. With the n × n matrix
    Q = X(X′WX)⁻¹X′, and Ẇ and Ẅ the derivatives of the weights in η, the penalty's Hessian is
    ½X′[Ẇ(Q∘Q)Ẇ − Ẅdiag(Q)]X.
    """

    rows: FewRows
    unrestricted: FewRows

    def at(self, betas: Floats) -> Points:
        rows, x = self.rows, self.unrestricted.design
        loss, residual, variance = logit_derivatives(rows.eta(betas), rows.y)
        losses, weights = loss @ rows.weights, variance * rows.weights
        inverses = self.unrestricted.gram(weights)
        for k, cholesky in enumerate([factorize(information) for information in inverses]):
            losses[k] -= cholesky.log_determinant() / 2 if cholesky else -np.inf
            inverses[k] = cholesky.inverse() if cholesky else 0
        q = x @ inverses @ x.T
        leverage, skew = weights * q.diagonal(0, 1, 2), 0.5 - rows.y + residual  # ½ − p
        gradients = -(rows.weights * residual + leverage * skew) @ rows.design
        curvature, half_slope = weights + leverage * (3 * variance - 0.5), weights * skew
        q *= q
        middle = (rows.design.T * half_slope[:, None]) @ q * (2 * half_slope[:, None])
        hessians = (middle + rows.design.T * curvature[:, None]) @ rows.design
        return Points(losses, gradients, hessians, curvature)
