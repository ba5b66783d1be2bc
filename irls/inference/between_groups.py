"""The degrees of freedom of model-based errors with a random intercept.

A term that varies only between G groups is known as well as the groups' variance is. If k columns
are such terms, the fit is much like a regression of the groups' means, with t on G − k degrees of
freedom. Wald's statistic is that t times √(G/(G − k)), because maximum likelihood divides the
groups' sum of squares by G. Its variance is then that of a t on 2G/(k + 2) degrees of freedom,
which is the one used.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.fitting.fit import Fit
from irls.inference.degrees import DegreesOfFreedom
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.explicit import Explicit, cross_product, square_root, to_dense
from irls.matrix.stacked import sparse_group_sums
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_NO_VARIATION = 1e-9  # a share of a sum of squares


@dataclass(frozen=True)
class BetweenGroups(DegreesOfFreedom):
    """RR′, for R the `root`, is the part of γ's `covariance` that lies within the `n_groups`.

    If the rest is the share f of an estimate's variance, its degrees of freedom are 1/f² times as
    many, as in Satterthwaite's formula. More than `n_rows` count as infinite. `shares` has the f of
    each coefficient.
    """

    shares: Floats
    n_groups: int
    n_between: int
    n_rows: int
    root: Floats
    covariance: Callable[[], Floats]

    @classmethod
    def of_fit(cls, fit: Fit, covariance: Floats) -> "BetweenGroups":
        total, between, n_groups = fit.finite_rows.sum(_squares)
        shares, axes = scipy.linalg.eigh(between, total) if len(total) else (np.empty(0), total)
        # Each axis of X keeps the share of its squares that lies within groups, and σ has none.
        keeping = scipy.linalg.block_diag(
            axes * np.sqrt(1 - shares.clip(0, 1)) @ axes.T @ total, [0.0]
        )
        root = square_root(keeping @ covariance @ keeping.T).T
        part, whole = (
            (fit.basis.expand(each) ** 2).sum(axis=1) for each in (root, square_root(covariance).T)
        )
        own = np.maximum(1 - part / whole.clip(min=1e-300), 0)
        counts = n_groups, int((shares > 1 - _NO_VARIATION).sum()), fit.statistics.nobs
        return cls(own, *counts, root, covariance.view)

    def of(self, gradients: Explicit) -> Floats:
        whole = (to_dense(gradients) * (gradients @ self.covariance())).sum(axis=1)
        return self._wald(1 - ((gradients @ self.root) ** 2).sum(axis=1) / whole)

    def joint(self, constraints: Floats) -> float:
        part, whole = constraints.T @ self.root, constraints.T @ self.covariance() @ constraints
        return float(self._wald(1 - scipy.linalg.eigvalsh(part @ part.T, whole)[:1])[0])

    def of_coefficients(self, basis: Basis) -> Floats:
        return self._wald(self.shares)

    def as_regression(self, columns: Ints) -> tuple[float, float] | None:
        """The rows and the residual degrees of freedom of the regression whose likelihood ratio is
        like that of these coefficients. It is None if they have z tests.
        """
        shares = self.shares[columns]
        share = shares[np.isfinite(self._wald(shares))].max(initial=0)
        return (self.n_groups / share**2, self._left / share**2) if share else None

    @property
    def _left(self) -> int:
        return max(self.n_groups - self.n_between, 1)

    def _wald(self, shares: Floats) -> Floats:
        least = min(2 * self.n_groups / (self.n_between + 2), self._left)
        shares = np.maximum(shares, 0)
        with np.errstate(divide="ignore"):
            return np.where(least > self.n_rows * shares**2, np.inf, least / shares**2)


def _squares(batch: Batch) -> Sums:
    """X′X, the part of it that lies between the groups, and the number of those."""
    assert batch.runs is not None
    runs, weights = batch.runs, batch.row_weights
    sizes = runs.sums(weights)
    groups = Cells((), runs.spread(np.arange(len(runs))), len(runs))
    scaled = weights / runs.spread(np.sqrt(sizes.clip(min=1e-300)))
    sums = sparse_group_sums(batch.design, groups, scaled)
    total = batch.design.gram(weights).to_array()
    return Sums((total, cross_product(sums, sums), int(np.count_nonzero(sizes))))
