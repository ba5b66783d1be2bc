"""Whether counts vary more than a binomial or Poisson likelihood allows."""

import math
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.families.counts import NegativeBinomial
from irls.families.family import Family
from irls.fitting.problem import Problem
from irls.fitting.solve import Solution
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_MATTERS = 1.25  # a dispersion at which the errors are a tenth too small
_SURE = 4  # standard deviations of Pearson's χ² under the model


def overdispersion(problem: Problem, solution: Solution) -> float:
    """Pearson's χ² over its degrees of freedom, if that is clearly above 1, and otherwise NaN."""
    family, totals = problem.family, problem.totals
    is_binary = family.models_events and not (totals.saturated_loss or family.from_saturated)
    if is_binary or not family.quasi_name or isinstance(family, NegativeBinomial):
        return math.nan
    df = totals.nobs - len(solution.gamma) - (solution.limit.nobs if solution.limit else 0)
    pearson, variance = solution.rows.sum(partial(_pearson, family, solution.gamma))
    is_clear = df > 0 and pearson > max(_MATTERS * df, df + _SURE * math.sqrt(variance))
    return float(pearson / df) if is_clear and not problem.is_penalised else math.nan


def _pearson(family: Family, gamma: Floats, batch: Batch) -> Sums:
    """χ², and its variance Σ(2 + 1/V) for counts of variance V."""
    terms = family.terms(batch.eta(gamma), batch.y, expected=True)
    # The cap keeps a few rows that expect almost no events from hiding all the others.
    variances = 2 + 1 / np.maximum(batch.per_copy(batch.weighted(terms.curvature)), 0.01)
    total = variances.sum() if batch.copies is None else variances @ batch.copies
    return Sums((batch.total(terms.pearson_squares()), float(total)))
