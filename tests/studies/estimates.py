"""Count how often 95% intervals hold a standardised risk ratio and a second difference.

A confounder raises both the exposure and the risk. The delta method holds the covariates fixed, so
its truth is the average of the true risks over each sample's own rows. The population's truth
averages over the confounder's distribution, and an interval for it would add their sampling error.

Exits with 1 if a coverage of the sample's truth is more than one point plus two Monte Carlo errors
from 95%. The crude risk ratio is the control: it must miss.
"""

import argparse
import sys

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit
from tabulate import tabulate

import irls
from tests.studies.coverage import LEVEL, SLACK

SIZES, SHARE_IN_GROUP = (300, 3000), 0.4
CONTROL = "crude risk ratio"
QUANTITIES = ("risk ratio", "second difference", CONTROL)


def risk(exposed, group, z):
    return expit(-1.5 + 0.5 * exposed + 0.4 * group + 0.6 * exposed * group + z)


def simulate(n, rng):
    z, group = rng.standard_normal(n), rng.binomial(1, SHARE_IN_GROUP, n)
    exposed = rng.binomial(1, expit(-0.4 + 0.8 * z + 0.5 * group))
    y = rng.binomial(1, risk(exposed, group, z))
    return {"y": y, "exposed": exposed, "group": group, "z": z}


def truths(group, z, weights=None):
    """The true `QUANTITIES`, averaged over these rows."""

    def mean(exposed, group):
        return np.average(risk(exposed, group, z), weights=weights)

    ratio = mean(1, group) / mean(0, group)
    return np.array([ratio, (mean(1, 1) - mean(0, 1)) - (mean(1, 0) - mean(0, 0)), ratio])


def population_truths():
    """By Gauss–Hermite quadrature over the confounder, in each group."""
    z, weights = hermegauss(60)
    weights = np.outer([1 - SHARE_IN_GROUP, SHARE_IN_GROUP], weights).ravel()
    return truths(np.repeat([0, 1], len(z)), np.tile(z, 2), weights)


def intervals(data):
    """The lower and the upper bounds of the `QUANTITIES`."""
    fit, crude = irls.logit("y ~ exposed * group + z", data), irls.logit("y ~ exposed", data)
    frames = [
        fit.marginal_effects(variables="exposed", scale="ratio"),
        fit.margins(["exposed", "group"], hypothesis="(b3 - b1) - (b2 - b0)"),
        crude.marginal_effects(scale="ratio"),
    ]
    return np.array([[f["conf_low"].item(), f["conf_high"].item()] for f in frames]).T


def coverage(n, replicates):
    """For each quantity, the shares that hold the sample's truth and the population's."""
    rng, population, covered = np.random.default_rng(n), population_truths(), 0
    for _ in range(replicates):
        data = simulate(n, rng)
        low, high = intervals(data)
        both = np.array([truths(data["group"], data["z"]), population])
        covered += (low <= both) & (both <= high)
    return covered.T / replicates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=2000)
    replicates = parser.parse_args().replicates

    rows = []
    for n in SIZES:
        for name, shares in zip(QUANTITIES, coverage(n, replicates), strict=True):
            errors = np.sqrt(shares * (1 - shares) / replicates)
            nominal = abs(shares[0] - LEVEL) <= SLACK + 2 * errors[0]
            verdict = "FAILS" if nominal == (name == CONTROL) else "covers" if nominal else "misses"
            shown = [f"{s:.2%} ± {e:.2%}" for s, e in zip(shares, errors, strict=True)]
            rows.append((name, n, *shown, verdict))
    headings = ["95% interval", "rows", "sample's truth", "population's truth", "verdict"]
    print(tabulate(rows, headings, "github"))
    ratio, difference, _ = population_truths()
    print(f"\n{replicates:,} replicates each; ± is one Monte Carlo error.")
    print(
        f"The population's risk ratio is {ratio:.4f}, and its second difference {difference:.4f}."
    )
    return int(any(row[-1] == "FAILS" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
