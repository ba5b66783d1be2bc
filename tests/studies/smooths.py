"""How often a smooth's tests reject the truth, and how often its band covers it.

python -m tests.studies.smooths [REPEATS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit
from tabulate import tabulate

import irls

FAMILIES = {
    "gaussian": (lambda eta: eta, lambda rng, mean: rng.normal(mean)),
    "binomial": (expit, lambda rng, mean: rng.binomial(1, mean)),
    "poisson": (np.exp, lambda rng, mean: rng.poisson(mean)),
}


def sample(family, n, rng):
    """Whether noise is rejected, whether a line is, and the share of a curve that is covered."""
    inverse, draw = FAMILIES[family]
    rows = pd.DataFrame(rng.random((n, 3)), columns=["noise", "line", "curve"])
    mean = inverse(rows["line"] + np.sin(6 * rows["curve"]) - 0.5)
    fit = irls.glm("y ~ s(noise) + s(line) + s(curve)", rows.assign(y=draw(rng, mean)), family)
    tests, band = fit.anova()["p_value"] < 0.05, fit.predict_interval()
    covered = mean.between(band["conf_low"], band["conf_high"]).mean()
    return tests["s(noise)"], tests["s(line), nonlinear"], covered, fit.edf["s(line)"] < 1.01


def rates(family, n, repeats):
    rng = np.random.default_rng(n)
    return 100 * np.mean([sample(family, n, rng) for _ in range(repeats)], axis=0)


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 1000
    table = [[family, n, *rates(family, n, repeats)] for family in FAMILIES for n in (150, 600)]
    headers = ["Family", "Rows", "Noise rejected", "Line rejected", "Covered", "Line exact"]
    print(tabulate(table, headers, "github", floatfmt=".1f"))
