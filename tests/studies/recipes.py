"""How often the bootstrap, the manual's recipes and the calibration's intervals hold the truth.

python -m tests.studies.recipes [NAME ...] [--sets N]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import irls
from tests.test_recipes import TRUTHS, recipes

PAGE = recipes()


def resampled(simulate, analysis):
    def study(rng):
        data, seed = PAGE[simulate](rng, 500), int(rng.integers(2**32))
        return irls.bootstrap(PAGE[analysis], data, repeats=199, seed=seed)[:1], TRUTHS[analysis]

    return study


def staggered(rng):
    panel = PAGE["states"](rng)
    return PAGE["effect_on_treated"](panel), panel.query("year >= cohort")["effect"].mean()


def clusters(count):
    def study(rng):
        group = np.repeat(np.arange(count), 5)
        data = pd.DataFrame({"g": group, "y": rng.normal(size=count)[group]})
        data["y"] += rng.normal(size=len(data))
        seed = int(rng.integers(2**32))
        options = {"cluster": "g", "repeats": 199, "seed": seed}
        return irls.bootstrap(lambda rows: rows["y"].mean(), data, **options), 0

    return study


def calibrated(family, draw, by_bin):
    """The true model, as an offset, on 2,000 rows with about 300 events."""

    def study(rng):
        eta = rng.normal(-2, 0.6, 2000)
        fit = irls.glm("y ~ 0 + offset(eta)", {"eta": eta, "y": draw(rng, np.exp(eta))}, family)
        found = fit.calibration()
        if by_bin:
            return found.table, found.table["predicted"]
        return pd.DataFrame([found.observed_to_expected_ci], columns=["conf_low", "conf_high"]), 1

    return study


RESPONSES = {
    "binomial": lambda rng, odds: rng.binomial(1, odds / (1 + odds)),
    "poisson": lambda rng, mean: rng.poisson(mean),
    "quasipoisson": lambda rng, mean: rng.gamma(rng.poisson(mean) / 2, 2),  # the claims' total cost
}
STUDIES = {
    "propensity": resampled("patients", "risk_difference"),
    "attributable": resampled("people", "attributable_fraction"),
    "control": resampled("households", "control_function"),
    "staggered": staggered,
    **{f"clusters_{count}": clusters(count) for count in (10, 20, 50)},
    **{f"ratio_{name}": calibrated(name, draw, False) for name, draw in RESPONSES.items()},
    **{f"bins_{name}": calibrated(name, draw, True) for name, draw in [*RESPONSES.items()][1:]},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    parser.add_argument("--sets", type=int, default=100)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", irls.IrlsWarning)
    for name in arguments.names:
        rng = np.random.default_rng(0)
        results = (STUDIES[name](rng) for _ in range(arguments.sets))
        held = [
            ((t["conf_low"] <= truth) & (truth <= t["conf_high"])).mean() for t, truth in results
        ]
        print(f"{name}: {np.mean(held):.1%} of {arguments.sets}", flush=True)
