"""Inference on the standard deviation of a random intercept, which cannot be below zero."""

import math
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np
import scipy

from irls.arrays import Floats
from irls.blocks.random_intercept import RandomIntercept
from irls.fitting.fit import Fit
from irls.fitting.mixed.solve import MAX_HELD_SD, MAX_SD
from irls.inference.distributions import Test, critical_value
from irls.inference.fitted import FittedModel
from irls.inference.profile import excess_of, first_root


def on_the_boundary(test: Test) -> Test:
    """The test if one of its parameters is a variance: an even mixture of χ² with its degrees of
    freedom and with one fewer (Self and Liang, 1987).
    """
    fewer = (
        scipy.special.chdtrc(test.df - 1, test.statistic) if test.df > 1 else test.statistic == 0
    )
    return replace(test, p_value=float(test.p_value + fewer) / 2)


def grouping_test(fitted: FittedModel) -> Test:
    gain = fitted.statistics.ungrouped_loss - fitted.statistics.loss
    return on_the_boundary(Test.of("Likelihood ratio", 2 * gain, 1, math.inf))


def sd_interval(fitted: FittedModel, fit: Fit, alpha: float) -> Floats:
    """An upper bound too large to compute is given as infinite."""
    fitted.require_likelihood("A profile interval", "group_sd alone")
    reach, sd = critical_value(alpha, math.inf), float(fit.gamma[-1])
    excess = cache(excess_of(fit, fit.profile_losses(len(fitted.parameters) - 1)[0], sd, reach))
    step = min(reach * math.sqrt(fitted.estimate.covariance[-1, -1]), sd + 1)
    block = cast(RandomIntercept, fitted.block)
    low, widest = 0.0, max(sd, MAX_SD) if block.is_chosen else MAX_HELD_SD
    if grouping_test(fitted).statistic > reach**2:
        low = max(first_root(lambda value: excess(max(value, 0)), sd, -min(step, sd)), 0)
    return np.array([low, first_root(lambda value: excess(min(value, widest)), sd, step)])
