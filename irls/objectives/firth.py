"""Firth's penalised likelihood for the logit."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.matrix.cholesky import factorize
from irls.objectives.likelihood import Likelihood
from irls.objectives.objective import Point
from irls.sources.batch import Batch
from irls.sources.rows import Sums


@dataclass(slots=True)
class Firth:
    """The loss less ½ log det X′WX.

    With leverages h, the penalty's gradient is −X′h(½ − p). The Hessian is approximated by
    X′W(1 + h)X, whose inverse is also the covariance that `logistf` reports.
    """

    likelihood: Likelihood

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.likelihood.at(beta, with_hessian=True)
        assert point.hessian is not None
        if (cholesky := factorize(point.hessian)) is None:
            return point._replace(loss=np.inf)
        adjust = partial(_adjustments, self.likelihood.family, beta, cholesky.inverse())
        score, gram = self.likelihood.rows.sum(adjust)
        return point._replace(
            loss=point.loss - cholesky.log_determinant() / 2,
            gradient=point.gradient - score,
            hessian=point.hessian + gram.to_array(),
        )

    def information(self, beta: Floats) -> Floats:
        return self.likelihood.information(beta)


def _adjustments(family: Family, beta: Floats, inverse: Floats, batch: Batch) -> Sums:
    _, residual, variance = family.terms(batch.eta(beta), batch.y)
    leverage = batch.weighted(variance) * batch.design.quadratic(inverse)
    score = batch.design.tdot(leverage * (0.5 - batch.y + residual))
    return Sums((score, batch.design.gram(leverage * variance)))
