"""Rows with a random slope in `g`, which is nested in `site` and crossed with `item`."""

from functools import partial

import numpy as np
import pandas as pd

import irls

linear = partial(irls.glm, family="gaussian")


def visits(n_groups=40, size=8, seed=1):
    rng, (g, t) = np.random.default_rng(seed), np.divmod(np.arange(n_groups * size), size)
    x, item = rng.normal(size=len(g)), rng.integers(12, size=len(g))
    eta = rng.normal(size=n_groups)[g] + rng.normal(0, 0.3, n_groups)[g] * (t - 3) + 0.5 * x
    eta += rng.normal(0, 1.2, 12)[item] + rng.normal(0, 0.7, n_groups)[g // 5]
    responses = {
        "y": eta + rng.normal(size=len(g)),
        "event": 1 * (eta + rng.logistic(size=len(g)) > 0),
        "count": rng.poisson(np.exp(eta / 2) * rng.gamma(3, 1 / 3, len(g))),
    }
    labels = {"g": g, "site": g // 5, "item": item, "row": np.arange(len(g))}
    terms = {"t": 1.0 * t, "x": x, "arm": np.array([*"ab"])[g % 2]}
    return pd.DataFrame(responses | labels | terms)
