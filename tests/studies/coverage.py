"""Simulate from known coefficients, and count how often 95% intervals hold the true slope.

Exits with 1 if a coverage is more than one point plus two Monte Carlo errors from 95%. The naive
interval on clustered data is the control: it must miss.
"""

import argparse
import sys
from functools import partial

import numpy as np
from scipy.special import expit, logit, ndtr
from tabulate import tabulate

import irls

SLOPE, LEVEL, SLACK = 0.8, 0.95, 0.01


def independent(n, rng, inverse_link=expit):
    x, z = rng.standard_normal(n), rng.integers(0, 2, n)
    return {"x": x, "z": z, "y": rng.random(n) < inverse_link(-0.5 + SLOPE * x + 0.5 * z)}


def clustered(n_clusters, size, rng):
    """A Gaussian copula ties a cluster's outcomes together, and leaves each row's logit exact."""
    group = np.repeat(np.arange(n_clusters), size)

    def correlated():
        shared, own = rng.standard_normal(n_clusters)[group], rng.standard_normal(len(group))
        return (shared + own) / np.sqrt(2)

    x, z = correlated(), rng.integers(0, 2, len(group))
    y = logit(ndtr(correlated())) < -0.5 + SLOPE * x + 0.5 * z
    return {"x": x, "z": z, "y": y, "group": group}


GROUPS = partial(clustered, 200, 10)
CONTROL = "naive Wald, 200 clusters of 10"
# name: (simulation, fitting function, kind of interval)
STUDIES = {
    "Wald, 500 rows": (partial(independent, 500), irls.logit, "wald"),
    "Wald, probit, 500 rows": (partial(independent, 500, inverse_link=ndtr), irls.probit, "wald"),
    "HC3, 500 rows": (partial(independent, 500), partial(irls.logit, cov_type="HC3"), "wald"),
    "profile, 200 rows": (partial(independent, 200), irls.logit, "profile"),
    "Firth profile, 30 rows": (
        partial(independent, 30),
        partial(irls.logit, firth=True),
        "profile",
    ),
    "clustered, 200 clusters of 10": (GROUPS, partial(irls.logit, cluster="group"), "wald"),
    CONTROL: (GROUPS, irls.logit, "wald"),
}


def coverage(simulate, fit, method, replicates):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(replicates):
        low, high = fit("y ~ x + z", simulate(rng)).conf_int(1 - LEVEL, method).loc["x"]
        covered += low <= SLOPE <= high
    return covered / replicates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1500)
    replicates = parser.parse_args().replicates

    rows = []
    for name, study in STUDIES.items():
        share = coverage(*study, replicates)
        error = np.sqrt(share * (1 - share) / replicates)
        nominal = abs(share - LEVEL) <= SLACK + 2 * error
        verdict = "FAILS" if nominal == (name == CONTROL) else "covers" if nominal else "misses"
        rows.append((name, f"{share:.1%}", f"{error:.1%}", verdict))
    print(tabulate(rows, ["95% interval", "coverage", "Monte Carlo error", "verdict"], "github"))
    print(f"\n{replicates:,} replicates each.")
    return int(any(row[-1] == "FAILS" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
