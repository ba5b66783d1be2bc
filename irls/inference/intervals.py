"""Intervals for predictions."""

import numpy as np

from irls.arrays import Floats
from irls.inference.distributions import critical_value
from irls.matrix.design import Design
from irls.model.record import Record

COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")


def prediction_interval(
    alpha: float, which: str, record: Record, design: Design, eta: Floats
) -> Floats:
    """η ± z·√(x′Vx), carried through the inverse link. Rows at a limit have no interval."""
    estimate, family = record.estimate, record.family
    error = np.where(np.isfinite(eta), estimate.eta_errors(design), np.nan)
    margin = critical_value(alpha, record.df_inference) * error
    if which == "linear":
        return np.array([eta, error, eta - margin, eta + margin])
    link = family.link
    low = np.maximum(eta - margin, 1e-308) if link.positive else eta - margin
    mean, ends = link.mean(eta), (link.mean(low), link.mean(eta + margin))
    highest = np.where(low == 1e-308, np.inf, np.maximum(*ends))
    highest = np.minimum(highest, 1) if family.models_events else highest
    return np.array([mean, np.abs(link.slope(eta, mean)) * error, np.minimum(*ends), highest])
