"""A multinomial fit's coefficients in scikit-learn's form, which has a row for every class.

Adding one number to a column's coefficients in all the classes changes no probability. The fit
takes off the baseline's. scikit-learn takes off whatever leaves the least penalty.
"""

import numpy as np

from irls.arrays import Floats
from irls.fitting.fit import Fit
from irls.fitting.path.fit import NetFit
from irls.penalties.elastic_net import ElasticNet


def means(values: Floats) -> Floats:
    """The mean over the classes, on the first axis, in which an infinite value counts as 0."""
    return np.asarray(np.where(np.isfinite(values), values, 0).mean(axis=0))


def centres(fit: Fit | None, values: Floats) -> Floats:
    """What to take off each column of `values`, of shape (classes, columns).

    That is the mean, unless an L1 penalty draws it toward the median, and so leaves zeros.
    """
    found = means(values)
    if not (isinstance(fit, NetFit) and isinstance(net := fit.penalty, ElasticNet) and net.path):
        return found
    sds = np.ones(len(found))
    if net.standardize:
        sds[net.path.columns % len(found)] = net.path.sds
    for j in np.flatnonzero(fit.net.is_penalised & values.any(axis=0)):
        found[j] = _least_penalised(values[:, j], net.l1_ratio, sds[j] or 1.0)
    return found


def _least_penalised(values: Floats, l1_ratio: float, spread: float) -> float:
    """The c with the least elastic-net penalty on spread·(values − c)."""
    count = len(values)
    if l1_ratio == 1:  # all between the middle two are as good, so take the one with most zeros
        middle = np.sort(values)[[(count - 1) // 2, count // 2]]
        return float(max(middle, key=lambda c: (np.sum(values == c), -abs(c - values.mean()))))
    # The minimum is at a value, or where the slope between two values is zero.
    reach = l1_ratio / ((1 - l1_ratio) * spread)
    return float(np.median([*values, *(values.mean() + reach * np.linspace(-1, 1, count + 1))]))
