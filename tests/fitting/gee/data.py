"""Clusters whose correlation is known."""

import numpy as np
import pandas as pd
from scipy import special, stats

import irls

STRUCTURES = {
    "exchangeable": {"correlation": "exchangeable"},
    "ar1": {"correlation": "ar1", "time": "t"},
}


def correlations(structure, alpha, times):
    lags = np.abs(np.subtract.outer(times, times))
    return alpha ** (lags if structure == "ar1" else 1 * (lags > 0))


def visits(structure="exchangeable", alpha=0.5, count=30, times=range(5), seed=0):
    """A fifth of the visits are missed. The errors of `amount` have the correlation `alpha`."""
    rng, times = np.random.default_rng(seed), np.array(times)
    root = np.linalg.cholesky(correlations(structure, alpha, times))
    noise = (rng.normal(size=(count, len(times))) @ root.T).ravel()
    g, x = np.arange(count).repeat(len(times)), rng.normal(size=len(noise))
    eta, u = 0.5 * x + 0.4 * (g % 2), special.ndtr(noise)
    table = pd.DataFrame({"g": g, "t": np.tile(times, count), "x": x, "arm": g % 2}).assign(
        amount=eta + noise, y=1 * (u < special.expit(eta)), count=stats.poisson.ppf(u, np.exp(eta))
    )
    return table.sample(frac=0.8, random_state=seed)


def gee(data, structure="exchangeable", formula="y ~ x + arm", family="binomial", **options):
    return irls.glm(formula, data, family, **{"cluster": "g"} | STRUCTURES[structure] | options)
