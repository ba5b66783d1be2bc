"""The degrees of freedom of model-based errors with random effects (Satterthwaite, 1946).

An estimate's variance V is a function of the estimated variances, and so has a variance of its own.
In a linear model its degrees of freedom are ν = 2V²/var(V), as in lmerTest (Kuznetsova, Brockhoff
and Christensen, 2017). Other families take var(V) from REML's information in the working model.

They are fitted by maximum likelihood, which makes V too small: REML would add the share b. For one
of k terms that vary only between G equal groups, ν is G − k and b is k/ν. Wald's statistic then has
the variance of a t on (1 + b)/(1/ν + b/2) degrees of freedom, which it gets unless ν is less. A
likelihood ratio is like that of a regression of ν(1 + b) rows with ν residual degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats, Ints
from irls.matrix.basis import Basis
from irls.matrix.explicit import Explicit, inverse_root, square_root, to_dense
from irls.sandwich.degrees import DegreesOfFreedom

_FEWEST = 2  # below this the formula fits a t that has no variance, and its test would never reject


@dataclass(frozen=True)
class Satterthwaite(DegreesOfFreedom):
    """The fixed coefficients' `covariance`, its `bias`, and its `slopes` along independent
    directions of the variances, in which those have the error 1.

    In a model that is not linear, more degrees of freedom than `n_rows` count as `most`.
    """

    basis: Basis
    covariance: Floats
    slopes: Floats
    bias: Floats
    is_linear: bool
    n_rows: int
    most: float

    @staticmethod
    def parts(
        covariance: Floats, information_slopes: Floats, of_variances: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The three matrices, from the derivatives of the information and the variances'
        covariance.
        """
        turned = np.tensordot(square_root(of_variances), information_slopes, 1)
        slopes = -covariance @ turned @ covariance
        return covariance, slopes, np.tensordot(np.tensordot(turned, covariance) / -2, slopes, 1)

    def _counts(self, gradients: Explicit) -> tuple[Floats, Floats]:
        """Each estimate's ν and b."""
        own = to_dense(gradients)[:, : len(self.covariance)]
        variance, bias, *slopes = (
            np.einsum("ij,ij->i", own @ matrix, own)
            for matrix in (self.covariance, self.bias, *self.slopes)
        )
        with np.errstate(all="ignore"):
            return 2 / ((slopes / variance) ** 2).sum(axis=0), np.maximum(bias / variance, 0)

    def of(self, gradients: Explicit) -> Floats:
        df, bias = self._counts(gradients)
        if self.is_linear:
            return np.maximum(df, 1)
        with np.errstate(all="ignore"):
            found = np.minimum((1 + bias) / (1 / df + bias / 2), df)
        return np.where(found > self.n_rows, self.most, np.clip(found, _FEWEST, self.most))

    def _axes(self, constraints: Floats) -> Floats:
        """Combinations of these estimates, as rows, that rest most and least on the variances.

        They do not depend on how a factor is coded.
        """
        total = constraints.T @ self.covariance @ constraints
        whitened = constraints @ inverse_root(total, total.diagonal())
        return np.asarray(whitened @ np.linalg.eigh(whitened.T @ self.bias @ whitened)[1]).T

    def joint(self, constraints: Floats) -> float:
        own = constraints[: len(self.covariance)]
        if not self.is_linear:
            return min(_combined(self.of(self._axes(own))), self.most)
        return _combined(self.of((own @ np.linalg.eigh(own.T @ self.covariance @ own)[1]).T))

    def as_regression(self, columns: Ints) -> tuple[float, float] | None:
        own = self.basis.expand(np.eye(len(self.basis)))[columns, : len(self.covariance)]
        df, bias = self._counts(self._axes(own.T))
        df = np.where(np.isnan(df), np.inf, df)
        if not len(df) or (df.min() > self.n_rows and self.most == np.inf):
            return None
        least = int(df.argmin())
        taken = float(df[least] * bias[least]) if np.isfinite(df[least]) else 0.0
        # A linear model's ν is from maximum likelihood here, and so counts the rows.
        left = float(np.clip(df[least] - taken * self.is_linear, _FEWEST, self.most))
        return left + taken, left


def _combined(each: Floats) -> float:
    """Those of the F that has the mean of independent t² on `each` (Fai and Cornelius, 1996)."""
    if each.min(initial=np.inf) <= _FEWEST:
        return float(min(each.max(), _FEWEST))
    excess = float((1 / (each - 2)).sum())
    return 2 + len(each) / excess if excess else np.inf
