"""Reference distributions. Infinite degrees of freedom turn t into z, and F into χ².

Where few groups bear on a likelihood ratio, it is referred to that of a regression of n
rows with d residual degrees of freedom, which for q restrictions is n·log(1 + qF/d).
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.errors import require_probability
from irls.inference.fitted import FittedModel

_AS_NORMAL = 1e15  # some versions of SciPy's t quantile lose digits at infinity

_NO_GAIN = 1e-6  # in a marginal log-likelihood, which is found only so closely


@dataclass(frozen=True)
class Test:
    """The outcome of a test.

    Attributes
    ----------
    name : str
        The kind of test.
    statistic : float
        χ², or F where the dispersion is estimated.
    df : int
        Its degrees of freedom; the numerator's for F.
    p_value : float
    df_denominator : float
        The denominator's degrees of freedom for F, and infinite for χ².
    """

    name: str
    statistic: float
    df: int
    p_value: float
    df_denominator: float = math.inf

    @classmethod
    def of(cls, name: str, chi_squared: float, df: int, df_denominator: float) -> "Test":
        """The test of a statistic on the χ² scale."""
        if df <= 0 or math.isnan(chi_squared):
            return cls(name, math.nan, df, math.nan, df_denominator)
        chi_squared = max(float(chi_squared), 0.0)
        if df_denominator == math.inf:
            return cls(name, chi_squared, df, float(scipy.special.chdtrc(df, chi_squared)))
        p_value = float(scipy.special.fdtrc(df, df_denominator, chi_squared / df))
        return cls(name, chi_squared / df, df, p_value, df_denominator)

    @property
    def chi_squared(self) -> float:
        """The statistic on the χ² scale."""
        return self.statistic * (1 if self.df_denominator == math.inf else self.df)

    @property
    def label(self) -> str:
        """The statistic's name with its degrees of freedom."""
        if self.df_denominator == math.inf:
            return f"chi2({self.df})"
        return f"F({self.df}, {self.df_denominator:.1f})".replace(".0)", ")")

    def __repr__(self) -> str:
        p_value = f"p = {self.p_value:.4g}" if self.p_value else "p < 1e-300"
        return f"{self.name} test: {self.label} = {self.statistic:.6g}, {p_value}"


def critical_value(alpha: float, df: Any) -> Any:
    """The multiple of a standard error on each side of a 1 − alpha interval."""
    require_probability("alpha", alpha)
    if isinstance(df, np.ndarray):
        return -scipy.special.stdtrit(df.clip(max=_AS_NORMAL), alpha / 2)
    if df == math.inf:
        return -float(scipy.special.ndtri(alpha / 2))
    return -float(scipy.special.stdtrit(df, alpha / 2))


def wald_columns(
    fitted: FittedModel, estimates: Floats, errors: Floats, alpha: float, df: Any
) -> dict[str, Floats]:
    """A tidy table's columns, from estimates and their errors. A penalty may rule out tests.

    If the estimates have their own degrees of freedom, `df` is an array, and the last column.
    """
    is_normal = isinstance(df, float) and df == math.inf
    with np.errstate(all="ignore"):
        statistics = estimates / (errors if fitted.penalty.allows_tests else np.nan)
        margin, below = critical_value(alpha, df) * errors, -np.abs(statistics)
        tail = scipy.special.ndtr(below) if is_normal else scipy.special.stdtr(df, below)
        columns = {
            "estimate": estimates,
            "std_error": errors,
            "statistic": statistics,
            "p_value": 2 * tail,
            "conf_low": estimates - margin,
            "conf_high": estimates + margin,
        }
    if isinstance(df, np.ndarray):
        columns["df"] = np.where(np.isnan(errors), np.nan, df)
    return columns


def likelihood_test(fitted: FittedModel, ratio: float, count: int, columns: Ints) -> Test:
    """The test of `count` restrictions on the coefficients at `columns`.

    With random effects, the p-value is that of the F which has this ratio in a linear regression.
    """
    df, degrees = fitted.df_inference, fitted.covariance.degrees
    if not (degrees and (regression := degrees.as_regression(columns))):
        return Test.of("Likelihood ratio", ratio, count, df)
    n_rows, df = regression
    as_f = Test.of("", df * float(np.expm1(ratio / n_rows)), count, df)
    test = Test.of("Small-sample likelihood ratio", ratio, count, math.inf)
    return replace(test, p_value=as_f.p_value)


def critical_root(fitted: FittedModel, alpha: float, column: int) -> float:
    """The square root of the likelihood ratio at which a coefficient's test rejects."""
    degrees = fitted.covariance.degrees
    regression = degrees.as_regression(np.array([column])) if degrees else None
    if not regression:
        return float(critical_value(alpha, fitted.df_inference))
    n_rows, df = regression
    return math.sqrt(n_rows * math.log1p(critical_value(alpha, df) ** 2 / df))


def on_the_boundary(gain: float, df: int) -> Test:
    """The test of a `gain` in log-likelihood from `df` parameters, one of which is a variance.

    Its distribution is an even mixture of χ² on df and on df − 1 (Self and Liang, 1987; Stram
    and Lee, 1994). If several are variances, that p-value is an upper bound.
    """
    test = Test.of("Likelihood ratio", 2 * gain if gain > _NO_GAIN else 0.0, df, math.inf)
    fewer = scipy.special.chdtrc(df - 1, test.statistic) if df > 1 else test.statistic == 0
    return replace(test, p_value=float(test.p_value + fewer) / 2)


def grouping_test(fitted: FittedModel) -> Test:
    """The test that all the random effects' variances are zero."""
    assert fitted.block.random is not None
    gain = fitted.statistics.ungrouped_loss - fitted.statistics.loss
    return on_the_boundary(gain, len(fitted.block.random.theta))
