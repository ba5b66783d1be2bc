"""The negative log-likelihood of a GLM, in one fused pass over the rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.matrix.gram import Gram
from irls.optimize.objective import Point
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums


@dataclass(slots=True)
class Likelihood:
    """Σ wᵢ·lossᵢ(ηᵢ), with gradient −X′(w·score) and Hessian X′WX, where W = w·curvature.

    With `scoring`, the curvature is the expected one, which makes Newton's method Fisher's.
    """

    rows: Rows
    family: Family
    scoring: bool = False

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        loss, score, ends, *gram = self.rows.sum(
            partial(_sums, self.family, beta, self.scoring, with_hessian)
        )
        hessian = gram[0].to_array() if gram else None
        return Point(beta, loss, -score, hessian, (min(ends), max(ends)))

    def information(self, beta: Floats) -> Floats:
        return self.rows.sum(partial(_information, self.family, beta)).to_array()


def _sums(family: Family, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
    eta = batch.eta(beta)
    loss, score, curvature = family.derivatives(eta, batch.y, expected)
    if family.from_saturated:
        loss = family.half_deviance(eta, batch.y)
    ends = [float(np.minimum.reduce(eta)), float(np.maximum.reduce(eta))]
    sums = batch.total(loss), batch.design.tdot(batch.weighted(score)), ends
    return Sums((*sums, batch.design.gram(batch.weighted(curvature))) if with_hessian else sums)


def _information(family: Family, beta: Floats, batch: Batch) -> Gram:
    return batch.design.gram(batch.derivatives(family, beta, expected=True).curvature)
