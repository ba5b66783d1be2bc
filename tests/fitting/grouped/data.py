"""Simulated rows in groups."""

import numpy as np
import pandas as pd
from scipy.special import expit

import irls


def panel(sizes=(4,) * 60, sd=1.0, seed=0, level=0.0):
    """`y` and `count` in the groups `id`, with `age` constant in each, and clusters of groups."""
    rng = np.random.default_rng(seed)
    group = np.arange(len(sizes)).repeat(sizes)
    x, z = rng.normal(size=(2, len(group)))
    eta = level + 0.8 * x - 0.4 * z + sd * rng.normal(size=len(sizes))[group]
    columns = {
        "y": 1 * (rng.random(len(group)) < expit(eta)),
        "count": rng.poisson(np.exp(eta)),
        "arm": rng.choice(list("abc"), len(group)),
        "copies": rng.integers(1, 4, len(group)),
    }
    return pd.DataFrame(columns).assign(x=x, z=z, id=group, age=20 + group % 7, region=group % 31)


def conditional(terms, data, group="id", **options):
    return irls.clogit(f"y ~ {terms}", data, group=group, **options)


def mixed(terms, data, group="id", **options):
    return irls.logit(f"y ~ {terms} + (1 | {group})", data, **options)


def counts(terms, data, group="id", **options):
    return irls.glm(f"count ~ {terms} + (1 | {group})", data, "poisson", **options)
