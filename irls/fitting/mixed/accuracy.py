"""How far Laplace's approximation is from quadrature, where a model gets only the former.

It fails for groups that each say little, such as pairs with a rare outcome, and can then make a
standard deviation a third too small or five times too large (Joe, 2008). The smallest groups are
therefore fitted alone in both ways.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.blocks.structure import Structure
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part
from irls.fitting.mixed.solve import MAX_SD, NODE_COUNTS, Search
from irls.fitting.mixed.start import with_rough_nodes
from irls.matrix.random_design import RandomColumns

_LITTLE = 2.0  # a group's information on η, which is at most a quarter for each binary row
_TOLERATED_RATIO, _TOLERATED_LOSS = 1.25, 2.0


def sd_ratio(search: Search, psi: Floats) -> float:
    """The first grouping's spread by Laplace over that by quadrature, if they clearly differ.

    It is otherwise 1.
    """
    marginal = search.loss.marginal
    first = Structure(marginal.structure.groupings[:1])
    if first.n_effects not in NODE_COUNTS:
        return 1.0
    information, n_groups = search.loss.sum(partial(_information, marginal, psi))
    if information > _LITTLE * n_groups:
        return 1.0
    laplace = MarginalLoss(replace(marginal, structure=first), search.loss.parts.apply(_alone))
    n_own = len(psi) - len(marginal.structure)
    start = search.descend(laplace, psi[: n_own + len(first)], search.rough).point.beta
    sd = min(float(np.linalg.norm(start[n_own:])), MAX_SD)
    exact = search.descend(with_rough_nodes(laplace.with_(n_nodes=0), sd), start, search.rough)
    ratio = sd / max(float(np.linalg.norm(exact.point.beta[n_own:])), 1e-3)
    is_clear = exact.losses[0] - exact.point.loss > _TOLERATED_LOSS
    return ratio if is_clear and abs(math.log(ratio)) > math.log(_TOLERATED_RATIO) else 1.0


def _information(marginal: MarginalLikelihood, psi: Floats, part: Part) -> Floats:
    return np.array([part.modes(marginal, psi).rows.curvature.sum(), part.design.shapes[0][1]])


def _alone(parts: list[Part]) -> list[Part]:
    """The same rows, with only their first grouping."""
    found = []
    for batch in (part.batch for part in parts):
        assert batch.random is not None
        columns = RandomColumns(batch.random.codes[:1], batch.random.values[:1], True)
        found.append(Part(replace(batch, random=columns)))
    return found
