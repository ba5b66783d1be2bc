"""Nodes that average over a standard normal."""

from functools import cache

import numpy as np
import scipy

from irls.arrays import Floats


@cache
def normal_nodes(count: int) -> tuple[Floats, Floats]:
    """Gauss–Hermite nodes and their weights. Weightless nodes are left out."""
    nodes, weights = scipy.special.roots_hermitenorm(count)
    return nodes[weights > 1e-200], weights[weights > 1e-200] / weights.sum()


def averaging_nodes(sd: float, link: str) -> tuple[Floats, Floats]:
    """Nodes that give the mean of μ(η + sd·z) to about ten digits.

    The wider η spreads, the more a probability looks like a step to it, for which evenly spaced
    nodes do better than Gauss's (Trefethen and Weideman, 2014).
    """
    if link == "log" or sd < 0.5:
        return normal_nodes(int(21 + 2 * sd**2))
    spacing = min(0.7, (0.35 if link == "cloglog" else 0.7) / sd)
    half = np.arange(spacing, 7.5 + min(sd, 4), spacing)
    nodes = np.concatenate([-half[::-1], [0], half])
    return nodes, np.exp(-(nodes**2) / 2) / np.exp(-(nodes**2) / 2).sum()
