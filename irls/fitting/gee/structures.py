"""The working correlations R(α) of Liang and Zeger (1986), whose inverses have closed forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats
from irls.errors import FitError, IrlsError
from irls.matrix.explicit import Explicit, centre, scale_rows
from irls.options import Correlation
from irls.sources.batch import Batch
from irls.sources.rows import Rows, Sums

Residuals: TypeAlias = Callable[[Batch], Floats]
"""Gives some rows' Pearson residuals."""

_SINGULAR = 1e-10  # an eigenvalue of R below this is rounding error
_INSTEAD = "Drop correlation= and any time=: cluster= alone gives valid estimates and errors."


@dataclass(frozen=True)
class Structure(ABC):
    """R at the correlation `alpha`. A batch has whole clusters, sorted by `in_clusters`."""

    alpha: float

    @classmethod
    @abstractmethod
    def estimated(cls, rows: Rows, residuals: Residuals) -> Self:
        """α by the method of moments. One that makes R no correlation matrix is refused."""

    @abstractmethod
    def solve(self, batch: Batch, values: Floats) -> Floats:
        """R⁻¹v."""

    @abstractmethod
    def whiten(self, batch: Batch, matrix: Explicit) -> Explicit:
        """LZ, for an L with L′L = R⁻¹."""


class Exchangeable(Structure):
    """R = (1 − α)I + α11′ multiplies a cluster's mean by 1 + (n − 1)α, and the rest by 1 − α."""

    @classmethod
    def estimated(cls, rows: Rows, residuals: Residuals) -> Self:
        """The mean product of two residuals of one cluster, over the mean square, as in geepack."""
        squares, of_sums, pairs, sizes = rows.sum(partial(_within_clusters, residuals))
        _require_pairs(pairs)
        alpha, size = (of_sums / squares - 1) * rows.n_rows / pairs, max(sizes)
        if min(1 - alpha, 1 + (size - 1) * alpha) < _SINGULAR:
            raise FitError(
                f"The exchangeable correlation is estimated as {alpha:.3g}, but with {size:,} rows "
                f"in a cluster it must lie between {-1 / (size - 1):.3g} and 1. {_INSTEAD}"
            )
        return cls(float(alpha))

    def solve(self, batch: Batch, values: Floats) -> Floats:
        runs, alpha = batch.runs, self.alpha
        assert runs is not None
        shared = runs.sums(values) * alpha / (1 + (runs.sizes - 1) * alpha)
        return np.asarray((values - runs.spread(shared)) / (1 - alpha))

    def whiten(self, batch: Batch, matrix: Explicit) -> Explicit:
        runs, alpha = batch.runs, self.alpha
        assert runs is not None
        shares = 1 - np.sqrt((1 - alpha) / (1 + (runs.sizes - 1) * alpha))
        return centre(matrix, np.ones(len(batch)), runs, shares) / np.sqrt(1 - alpha)


def _within_clusters(residuals: Residuals, batch: Batch) -> Sums:
    """Σr², Σ(a cluster's sum)², the ordered pairs, and a list with the largest cluster's size."""
    values, runs = residuals(batch), batch.runs
    assert runs is not None
    sums, sizes = runs.sums(values), runs.sizes
    return Sums((values @ values, sums @ sums, int(sizes @ (sizes - 1)), [int(sizes.max())]))


class Autoregressive(Structure):
    """Rows that are d apart in time have the correlation αᵈ, so each rests on the last alone."""

    @classmethod
    def estimated(cls, rows: Rows, residuals: Residuals) -> Self:
        """From the products of successive residuals, over the mean square.

        If the gaps are whole and mostly 1, α is the mean over those of 1. Otherwise the mean of αᵈ
        is made that of all the products, and α is at least 0, as no other has every power.
        """
        squares, parts = rows.sum(partial(_by_gap, residuals))
        gaps, pairs, products = np.hstack(parts)
        _require_pairs(pairs.sum())
        products, is_step = products * rows.n_rows / squares, gaps == 1
        if 2 * pairs[is_step].sum() > pairs.sum() and not (gaps % 1).any():
            gaps, pairs, products = gaps[is_step], pairs[is_step], products[is_step]
            mean = alpha = products.sum() / pairs.sum()
        else:
            mean = max(products.sum() / pairs.sum(), 0)
            alpha = _at_one_unit(gaps, pairs / pairs.sum(), mean) if 0 < mean < 1 else mean
        if 1 - abs(mean) < _SINGULAR:
            raise FitError(
                f"The correlation of successive rows is estimated as {mean:.3g}, but it must lie "
                f"between -1 and 1. {_INSTEAD}"
            )
        return cls(float(alpha))

    def solve(self, batch: Batch, values: Floats) -> Floats:
        carried, rest = self._steps(batch)
        news = (values - carried * np.roll(values, 1)) / rest
        return np.asarray(news - np.roll(carried * news, -1))

    def whiten(self, batch: Batch, matrix: Explicit) -> Explicit:
        """Prais and Winsten's transformation."""
        carried, rest = self._steps(batch)
        before = matrix[np.arange(len(batch)) - 1]
        return scale_rows(matrix - scale_rows(before, carried), rest**-0.5)

    def _steps(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each row's correlation with the last, 0 at a cluster's start, and the variance left."""
        assert batch.gaps is not None
        carried = self.alpha**batch.gaps
        if (rest := 1 - carried**2).min() < _SINGULAR:
            raise FitError(
                f"Two rows of a cluster are only {batch.gaps.min():.3g} apart in time, so AR(1) "
                "gives them a correlation of 1. Round the times, and keep one row for each."
            )
        return carried, rest


def _by_gap(residuals: Residuals, batch: Batch) -> Sums:
    """Σr², and a list with one array: the distinct gaps, their pairs, and Σ of their products."""
    assert batch.gaps is not None
    values, later = residuals(batch), np.flatnonzero(batch.gaps < np.inf)
    codes, gaps = pd.factorize(batch.gaps[later])
    sums = np.bincount(codes), np.bincount(codes, values[later] * values[later - 1])
    return Sums((values @ values, [np.array([gaps, *sums])]))


def _at_one_unit(gaps: Floats, shares: Floats, mean: float) -> float:
    """The α at which αᵈ has this `mean` over the gaps d."""

    def excess(alpha: float) -> float:
        return float(shares @ alpha**gaps) - mean

    least, most = 1e-30, 1 - _SINGULAR
    if excess(least) > 0 or excess(most) < 0:
        raise IrlsError(
            f"Successive rows are typically {np.median(gaps):.3g} apart in time, so the "
            "correlation of rows 1 apart rounds to 0 or 1. Divide time by that number."
        )
    return float(scipy.optimize.brentq(excess, least, most, xtol=1e-300, maxiter=500))


def _require_pairs(pairs: float) -> None:
    if not pairs:
        raise FitError(f"No cluster has two rows, so nothing can be correlated. {_INSTEAD}")


STRUCTURES: dict[Correlation, type[Structure]] = {
    "exchangeable": Exchangeable,
    "ar1": Autoregressive,
}
