"""The degrees of freedom of model-based errors with a random intercept.

A term that varies only between G groups is known as well as the groups' variance is. If k columns
are such terms, the fit is much like a regression of the groups' means, with t on G − k degrees of
freedom. Wald's statistic is that t times √(G/(G − k)), because maximum likelihood divides the
groups' sum of squares by G. Its variance is then that of a t on 2G/(k + 2) degrees of freedom,
which is the most that such a term gets.

For other terms, and for groups of unequal size, G − k gives way to Satterthwaite's formula in the
working linear mixed model (Giesbrecht and Burns, 1985). For an estimate of variance V that is
V²·tr(P²)/V′², where V′ is the derivative in σ², and tr(P²)/2 is the information on σ².
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.fitting.fit import Fit
from irls.fitting.mixed.likelihood import MarginalLikelihood
from irls.matrix.basis import Basis
from irls.matrix.coded import Cells
from irls.matrix.explicit import (
    Explicit,
    cross_product,
    inverse_root,
    scale_rows,
    square_root,
    to_dense,
)
from irls.matrix.stacked import sparse_group_sums
from irls.sandwich.degrees import DegreesOfFreedom
from irls.sources.batch import Batch
from irls.sources.rows import Sums

_NO_VARIATION = 1e-9  # a share of a sum of squares


@dataclass(frozen=True)
class BetweenGroups(DegreesOfFreedom):
    """RR′, for R the `root`, is the part of γ's `covariance` that rests on σ of the `n_groups`.

    If that is the share f of an estimate's variance, its degrees of freedom are 1/f² times as many.
    f is 1 for a term between equal groups, and more where a few large groups decide the estimate
    and say little of σ. More than `n_rows` count as infinite. `shares` has each coefficient's f.
    """

    shares: Floats
    n_groups: int
    n_between: int
    n_rows: int
    root: Floats
    covariance: Callable[[], Floats]

    @classmethod
    def of_fit(cls, fit: Fit, marginal: MarginalLikelihood, covariance: Floats) -> "BetweenGroups":
        squares, sum_of_squares, n_groups = fit.finite_rows.sum(
            partial(_squares, marginal, fit.gamma)
        )
        n_between, share_root = _share_root(squares, sum_of_squares, n_groups)
        keeping = scipy.linalg.block_diag(share_root, [1.0])  # σ rests wholly on itself
        root = square_root(keeping @ covariance @ keeping.T).T
        part, total = (
            (fit.basis.expand(each) ** 2).sum(axis=1) for each in (root, square_root(covariance).T)
        )
        counts = n_groups, n_between, fit.statistics.nobs
        return cls(part / total.clip(min=1e-300), *counts, root, covariance.view)

    def of(self, gradients: Explicit) -> Floats:
        total = (to_dense(gradients) * (gradients @ self.covariance())).sum(axis=1)
        return self._wald(((gradients @ self.root) ** 2).sum(axis=1) / total)

    def joint(self, constraints: Floats) -> float:
        part, total = constraints.T @ self.root, constraints.T @ self.covariance() @ constraints
        return float(self._wald(scipy.linalg.eigvalsh(part @ part.T, total)[-1:])[0])

    def of_coefficients(self, basis: Basis) -> Floats:
        return self._wald(self.shares)

    def as_regression(self, columns: Ints) -> tuple[float, float] | None:
        share = self.shares[columns].max(initial=0, keepdims=True)
        if not np.isfinite(self._wald(share)[0]):
            return None
        df = float(self._satterthwaite(share)[0])
        return df + self.n_between, df

    def _satterthwaite(self, shares: Floats) -> Floats:
        """Below 2, the formula fits a t that has no variance, and its test would never reject."""
        left = max(self.n_groups - self.n_between, 1)
        return np.maximum(left / shares**2, min(left, 2))

    def _wald(self, shares: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            most = 2 * self.n_groups / (self.n_between + 2) / np.minimum(shares, 1) ** 2
            found = np.minimum(most, self._satterthwaite(shares))
        return np.where(found > self.n_rows, np.inf, found)


def _squares(marginal: MarginalLikelihood, gamma: Floats, batch: Batch) -> Sums:
    """X′WX and four sums Σ v·x̄x̄′ over the groups; Σ w²; and the number of groups.

    A group's mean x̄ has the weight n = ΣW, and the precision w = n/(1 + nσ²). v is n, w, w² or w³.
    """
    integral = marginal.integral(batch, gamma)
    runs, weights = integral.runs, integral.expected
    sizes = runs.sums(weights)
    precisions = sizes * integral.scales**2
    groups = Cells((), runs.spread(np.arange(len(runs))), len(runs))
    sums = sparse_group_sums(batch.design, groups, weights / runs.spread(sizes.clip(min=1e-300)))
    means: Explicit = sums if batch.design.coded else sums.toarray()
    factors = sizes, precisions, precisions**2, precisions**3
    between = [cross_product(scale_rows(means, factor), means) for factor in factors]
    squares = np.array([batch.design.gram(weights).to_array(), *between])
    n_groups = int(np.count_nonzero(runs.sums(batch.row_weights)))
    return Sums((squares, precisions @ precisions, n_groups))


def _share_root(squares: Floats, sum_of_squares: float, n_groups: int) -> tuple[int, Floats]:
    """The number of columns that vary only between groups, and the K in R = K·√covariance."""
    total, between, first, second, third = squares
    if not len(total):
        return 0, total
    by_total = inverse_root(total, total.diagonal())
    n_between = int((np.linalg.eigvalsh(by_total.T @ between @ by_total) > 1 - _NO_VARIATION).sum())
    information = total - between + first
    whitening = inverse_root(information, information.diagonal())
    slopes, axes = np.linalg.eigh(whitening.T @ second @ whitening)  # V′/V along each axis
    trace = sum_of_squares - 2 * np.vdot(whitening, third @ whitening) + slopes @ slopes
    # With equal groups this is their precision w, and so is the slope of a term between them.
    typical = np.sqrt(max(trace, _NO_VARIATION * sum_of_squares) / max(n_groups - n_between, 1))
    axes = whitening @ axes
    return n_between, axes * np.sqrt(slopes.clip(min=0) / typical) @ axes.T @ information
