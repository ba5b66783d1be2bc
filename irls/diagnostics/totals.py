"""The ratio of two totals, such as observed to expected, with an interval from the rows' spread."""

import math
from typing import TypeAlias

import numpy as np

from irls.arrays import Floats
from irls.inference.distributions import critical_value

Estimate: TypeAlias = tuple[float, tuple[float, float]]
"""A value and its interval."""


def ratio_of_totals(
    observed: Floats, expected: Floats, copies: Floats, is_clustered: bool
) -> Estimate:
    """Σ observed / Σ expected, over rows that each occur `copies` times.

    The variance is the ratio estimator's (Cochran, 1977), so it assumes no distribution. Amounts
    that cannot be negative are skewed, and get their interval on the log scale.
    """
    count, total = copies.sum(), copies @ expected
    ratio = copies @ observed / total
    squares = copies @ (observed - ratio * expected) ** 2
    if is_clustered or count < 2 or not squares:
        return float(ratio), (math.nan, math.nan)
    error = np.sqrt(squares * count / (count - 1)) / abs(total)
    margins = np.array([-1, 1]) * critical_value(0.05, count - 1) * error
    low, high = ratio * np.exp(margins / ratio) if observed.min() >= 0 else ratio + margins
    return float(ratio), (float(low), float(high))


def shown(value: float, low: float, high: float) -> str:
    return f"{value:z.4f}" + ("" if math.isnan(low) else f" (95% CI {low:z.3f} to {high:z.3f})")
