"""The distribution of a likelihood ratio: χ², F with an estimated dispersion, or that of a small
regression where few random intercepts bear on the test.

In a regression of n rows with d residual degrees of freedom, the likelihood ratio of q restrictions
is n·log(1 + qF/d).
"""

import math

import numpy as np

from irls.arrays import Ints
from irls.inference.distributions import Test, critical_value
from irls.inference.fitted import FittedModel


def likelihood_test(fitted: FittedModel, ratio: float, count: int, columns: Ints) -> Test:
    """The test of `count` restrictions on the coefficients at `columns`."""
    df = fitted.df_inference
    if regression := _as_regression(fitted, columns):
        n_rows, df = regression
        ratio = df * float(np.expm1(ratio / n_rows))
    return Test.of("Likelihood ratio", ratio, count, df)


def critical_root(fitted: FittedModel, alpha: float, column: int) -> float:
    """The square root of the likelihood ratio at which a coefficient's test rejects."""
    if not (regression := _as_regression(fitted, np.array([column]))):
        return float(critical_value(alpha, fitted.df_inference))
    n_rows, df = regression
    return math.sqrt(n_rows * math.log1p(critical_value(alpha, df) ** 2 / df))


def _as_regression(fitted: FittedModel, columns: Ints) -> tuple[float, float] | None:
    degrees = fitted.covariance.degrees
    return None if degrees is None else degrees.as_regression(columns)
