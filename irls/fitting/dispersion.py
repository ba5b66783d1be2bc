"""Pearson's dispersion, and whether counts vary more than their likelihood allows."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.distributions.statistics import FitStatistics
from irls.families.family import Family
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

_MATTERS = 1.25  # a dispersion at which the errors are a tenth too small
_SURE = 4  # standard deviations of Pearson's χ² under the model


def dispersion(family: Family, rows: Rows, gamma: Floats, df: float) -> float:
    """Pearson's χ² over its degrees of freedom, or 1 where the family fixes the dispersion."""
    return (
        rows.sum(partial(_pearson_sum, family, gamma)) / df if family.estimates_dispersion else 1.0
    )


def _pearson_sum(family: Family, gamma: Floats, batch: Batch) -> float:
    """Pearson's χ² = Σw(y − μ)²/V(μ)."""
    rows = family.derivatives(batch.eta(gamma), batch.y, expected=True)
    return batch.total(rows.pearson_squares())


def overdispersion(family: Family, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
    """Pearson's χ² over its degrees of freedom, if that is clearly above 1, and otherwise NaN."""
    # The mean of a 0/1 response fixes its variance, so only counts can be overdispersed.
    if family.estimates_dispersion or family.extra_parameters or sums.is_binary(family):
        return math.nan
    df = sums.df_finite
    if family.needs_its_variance and sums.weight != sums.nobs:  # the weights may be in any unit
        rows = rows.apply(partial(_rescaled, sums.nobs / sums.weight))
    pearson, variance, observed, expected = rows.sum(partial(_pearson_with_variance, family, gamma))
    is_clear = df > 0 and pearson > max(_MATTERS * df, df + _SURE * math.sqrt(variance))
    # Rare events in short exposures inflate Pearson's χ², but not the errors of the coefficients.
    return float(pearson / df) if is_clear and observed > _MATTERS * expected else math.nan


def _rescaled(factor: float, batch: Batch) -> Batch:
    return replace(batch, weights=batch.row_weights * factor)


def _pearson_with_variance(family: Family, gamma: Floats, batch: Batch) -> Sums:
    """χ², and its variance Σ(2 + 1/V) for counts of variance V; then Σ score² and its mean."""
    terms = family.derivatives(batch.eta(gamma), batch.y, expected=True)
    # The cap keeps a few rows that expect almost no events from hiding all the others.
    variances = 2 + 1 / np.maximum(batch.per_copy(batch.weighted(terms.curvature)), 0.01)
    if theta := family.fixed.get("theta"):  # a negative binomial has heavier tails
        variances += 6 / theta
    total = variances.sum() if batch.freq_weights is None else variances @ batch.freq_weights
    squares = float(batch.per_copy(batch.weighted(terms.score) ** 2).sum())
    return Sums(
        (batch.total(terms.pearson_squares()), float(total), squares, batch.total(terms.curvature))
    )
