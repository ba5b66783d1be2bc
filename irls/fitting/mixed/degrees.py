"""The degrees of freedom of model-based errors with random effects (Satterthwaite, 1946).

An estimate's variance V is a function of the estimated variances, and so has a variance of its own.
2V²/var(V) is the number of groups G that it rests on, and in a linear model its degrees of freedom,
as in lmerTest (Kuznetsova, Brockhoff and Christensen, 2017).

Maximum likelihood also makes V too small, by the share b that REML would add. For one of k terms that
vary only between equal groups, b is k/G. Wald's statistic then has the variance of a t on
1/(1/G + b/2) degrees of freedom, which other families get. A likelihood ratio is like that of a
regression of G rows with G(1 − b) residual degrees of freedom.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.matrix.basis import Basis
from irls.matrix.explicit import Explicit, square_root, to_dense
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
        """The three matrices, from the derivatives of the information and the variances' covariance."""
        turned = np.tensordot(square_root(of_variances), information_slopes, 1)
        slopes = -covariance @ turned @ covariance
        return covariance, slopes, np.tensordot(np.tensordot(turned, covariance) / -2, slopes, 1)

    def _counts(self, gradients: Explicit) -> tuple[Floats, Floats]:
        """Each estimate's G and b."""
        own = to_dense(gradients)[:, : len(self.covariance)]
        variance, bias, *slopes = (
            np.einsum("ij,ij->i", own @ matrix, own)
            for matrix in (self.covariance, self.bias, *self.slopes)
        )
        with np.errstate(all="ignore"):
            return 2 / ((slopes / variance) ** 2).sum(axis=0), np.maximum(bias / variance, 0)

    def of(self, gradients: Explicit) -> Floats:
        groups, bias = self._counts(gradients)
        if self.is_linear:
            return np.maximum(groups, 1)
        with np.errstate(all="ignore"):
            found = np.minimum(1 / (1 / groups + bias / 2), groups * (1 - bias))
        return np.where(found > self.n_rows, self.most, np.clip(found, _FEWEST, self.most))

    def joint(self, constraints: Floats) -> float:
        own = constraints[: len(self.covariance)]
        total = own.T @ self.covariance @ own
        if not self.is_linear:  # that of the direction that rests most on the variances
            return float(
                self.of((own @ scipy.linalg.eigh(own.T @ self.bias @ own, total)[1]).T).min()
            )
        # F has the mean of the t² along the covariance's axes (Fai and Cornelius, 1996).
        each = self.of((own @ np.linalg.eigh(total)[1]).T)
        if each.min() <= _FEWEST:
            return float(min(each.max(), _FEWEST))
        return float(2 + 1 / np.mean(1 / (each - 2)))

    def as_regression(self, columns: Ints) -> tuple[float, float] | None:
        groups, bias = self._counts(self.basis.expand(np.eye(len(self.basis)))[columns])
        left = np.nan_to_num(groups * (1 - bias), nan=np.inf, posinf=np.inf)
        if not len(left) or (left.min() > self.n_rows and self.most == np.inf):
            return None
        least = int(left.argmin())
        df = float(np.clip(left[least], _FEWEST, self.most))
        return df + float(np.nan_to_num(groups[least] * bias[least], posinf=0)), df
