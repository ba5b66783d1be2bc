"""P-values and intervals that allow for how many there are."""

import numpy as np

from irls.arrays import Floats
from irls.errors import require_choice, require_probability


def adjusted(p_values: Floats, method: str | None) -> Floats:
    """Bonferroni's or Holm's (1979) p-values. As in R's `p.adjust`, a NaN is not counted."""
    require_choice("p_adjust", method, ("holm", "bonferroni", None))
    count = np.count_nonzero(~np.isnan(p_values))
    if method != "holm":
        return p_values if method is None else np.minimum(count * p_values, 1)
    order, result = np.argsort(p_values)[:count], p_values.copy()
    result[order] = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
    return np.minimum(result, 1)


def adjusted_alpha(alpha: float, errors: Floats, method: str | None) -> float:
    """The level of each interval. Holm's method has none, so as in `emmeans` it is Bonferroni's."""
    require_probability("alpha", alpha)
    return alpha if method is None else alpha / max(int(np.count_nonzero(errors > 0)), 1)
