"""Simulated rows with many zeros."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import irls

both_models = pytest.mark.parametrize("model", [irls.hurdle, irls.zero_inflated])


def simulate(n=900, seed=1):
    """`y` is a zero-inflated negative binomial, `plain` is Poisson, and `grouped` varies by g."""
    rng = np.random.default_rng(seed)
    x, z, f, g = *rng.normal(size=(2, n)), rng.choice([*"abc"], n), rng.integers(30, size=n)
    mean, is_open = np.exp(1 + 0.4 * x + 0.3 * (f == "b")), rng.random(n) < expit(0.8 - 0.7 * z)
    spread, (first, second) = rng.gamma(2, 1 / 2, n), rng.normal(size=(2, 30))[:, g]
    grouped = rng.poisson(mean * spread * np.exp(first / 2)) * (rng.random(n) < expit(1 + second))
    responses = {"y": is_open * rng.poisson(mean * spread), "amount": is_open * mean * spread}
    responses |= {"plain": rng.poisson(mean), "grouped": grouped}
    return pd.DataFrame({"x": x, "z": z, "f": f, "g": g, "w": rng.uniform(0.5, 2, n)} | responses)


DATA = simulate()


def in_level_c(values, data=DATA):
    return data.assign(y=data["y"].mask(data["f"] == "c", values))
