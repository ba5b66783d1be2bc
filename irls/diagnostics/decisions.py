"""What acting on the predictions gives at each threshold: net benefit, precision and recall."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.diagnostics.confusion import remarked
from irls.diagnostics.discrimination import both_outcomes, sums_from_top
from irls.diagnostics.outcomes import Coverage, Outcomes
from irls.errors import IrlsError, require_probability


@dataclass(frozen=True, eq=False)
class PrecisionRecall(Coverage):
    """A precision-recall curve.

    Attributes
    ----------
    average_precision : float
        The mean, over the events, of the precision at each one's own prediction.
    prevalence : float
        The share of events, which is the precision of a model that knows nothing.
    curve : DataFrame
        The `recall` (sensitivity) and `precision` (positive predictive value) when every row with
        a probability of at least `threshold` is called an event, by falling threshold.
    """

    average_precision: float
    prevalence: float
    curve: pd.DataFrame

    def __repr__(self) -> str:
        figures = f"{self.average_precision:.3f} (prevalence {self.prevalence:.3g})"
        return f"Average precision = {figures}{self.remark}"


def precision_recall(outcomes: Outcomes) -> PrecisionRecall:
    """The area is of steps, as straight lines overstate it (Davis and Goadrich, 2006)."""
    true, false = map(sums_from_top, both_outcomes(outcomes, "A precision-recall curve"))
    recall, precision = true / true[-1], true[1:] / (true + false)[1:]
    thresholds = outcomes.fitted.distribution.mean(outcomes.eta[::-1])
    curve = pd.DataFrame({"threshold": thresholds, "recall": recall[1:], "precision": precision})
    area = float(np.diff(recall) @ precision)
    return PrecisionRecall(area, float(precision[-1]), curve, **vars(outcomes.coverage))


def net_benefit(outcomes: Outcomes, thresholds: Any) -> pd.DataFrame:
    """Vickers and Elkin's (2006) true positives less false ones, at the threshold's odds."""
    thresholds = _thresholds(thresholds)
    true, false = map(sums_from_top, outcomes.run_totals())
    risks = outcomes.fitted.distribution.mean(outcomes.eta)
    treated = len(risks) - np.searchsorted(risks, thresholds)
    odds, total = thresholds / (1 - thresholds), true[-1] + false[-1]
    policies = {"model": treated, "all": -1, "none": 0}  # how far down the ranking each one treats
    benefits = {name: (true[k] - odds * false[k]) / total for name, k in policies.items()}
    return remarked(pd.DataFrame({"threshold": thresholds} | benefits), outcomes.coverage)


def _thresholds(given: Any) -> Floats:
    if given is None:
        return np.arange(1, 100) / 100
    values = np.ravel(given).tolist()
    if not values:
        raise IrlsError("thresholds is empty. Give one risk or more, as in [0.05, 0.1].")
    for value in values:
        require_probability("thresholds", value)
    return np.array(values, np.float64)
