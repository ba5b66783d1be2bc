"""Where the search for the variances starts."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from irls.arrays import Floats
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part
from irls.optimize.control import Control
from irls.optimize.modified import Downhill, Restricted
from irls.optimize.newton import minimize
from irls.sources.rows import Sums

_FEW_GROUPS, _SMALL_GROUP, _SHARP_GROUP = 30, 25.0, 1e4
_SCANNED_SDS = (0.3, 0.75, 1.5, 3, 6, 12, 24)
_MOST_RISE = 3.0  # a loss this far above the least so far ends the scan


class Start(NamedTuple):
    """Coefficients `psi` by the method of moments, and what the groups' information shows: whether
    some grouping has few groups, whether those are small too, and whether any group has very much.
    """

    psi: Floats
    are_few: bool
    are_few_and_small: bool
    is_sharp: bool


def by_moments(loss: MarginalLoss, ungrouped: Floats) -> Start:
    """Uncorrelated effects, with the variances that their scores at the `ungrouped` fit imply."""
    marginal = loss.marginal
    sums = np.concatenate(loss.sum(partial(_moments, marginal, ungrouped)), axis=1)
    excess, squares, total, small, sharp = sums
    least, most, growth = (0.01, 1.0, 1.0) if marginal.kind.is_linear else (0.05, 2.0, 1.5)
    sds = np.sqrt(np.clip(growth * excess / squares.clip(min=1e-300), least, most))
    _, a, b = marginal.structure.places.T
    theta = np.zeros(len(a))
    theta[a == b] = sds
    psi = np.append(ungrouped, theta)
    if marginal.kind.is_linear:  # the effects take their variance from the residual's
        psi[len(ungrouped) - 1] += math.log(max(1 - sds @ sds, 0.1)) / 2
    elif marginal.kind.has_dispersion and not marginal.family.estimates_dispersion:
        psi[len(ungrouped) - 1] = max(abs(ungrouped[-1]) * 0.8, 0.1)  # at 0 it has no gradient
    is_few = total**2 < _FEW_GROUPS * squares
    return Start(psi, bool(is_few.any()), bool(small[is_few].max(initial=0) > 0), bool(sharp.any()))


def _moments(marginal: MarginalLikelihood, ungrouped: Floats, part: Part) -> Sums:
    """Five sums over the groups, for each effect of each grouping.

    They are twice the score for its variance at 0, that one's expected rise for each unit of
    variance, the groups' information, a count that is positive if over a quarter of them have
    little information, and the count of those that have very much.
    """
    design, found = part.design, []
    rows = marginal.conditional.given_effects(part.batch, ungrouped).at(np.zeros(design.n_rows))
    gram = design.gram(rows.curvature)
    for j, score in enumerate(design.split(design.tdot(rows.score))):
        own = gram[j, j].diagonal().T
        sums = score**2 - own, own**2, own, (own < _SMALL_GROUP) - 0.25, own > _SHARP_GROUP
        found.append(np.array([each.sum(axis=1) for each in sums]))
    return Sums(found)


def scanned(loss: MarginalLoss, start: Floats, control: Control) -> list[Floats]:
    """The dips in a scan of a standard deviation σ that all the effects share.

    For each σ the loss is convex in the fixed coefficients (Prékopa, 1973). In σ it can have a
    second minimum, if the groups are few, or if a few large ones disagree with many small ones.
    """
    marginal, (_, a, b) = loss.marginal, loss.marginal.structure.places.T
    n_own, n_fixed = len(start) - len(a), len(start) - marginal.n_variances
    free, starts, losses = np.eye(len(start))[:, :n_own], [start], list[float]()
    for sd in _SCANNED_SDS:
        origin = np.append(starts[-1][:n_own], sd * (a == b))
        if marginal.family.is_probability:
            origin[:n_fixed] *= (2 + sd) / (2 + starts[-1][-1])
        held = Restricted(with_rough_nodes(loss, sd), origin, free)
        point = minimize(Downhill(held, n_fixed), np.zeros(n_own), control).point
        starts.append(origin + free @ point.beta)
        losses.append(point.loss)
        # Too few nodes are no guide to the loss any further out.
        is_exact = marginal.structure.n_effects == 1 and not marginal.is_chosen
        if sd > 2 and not (is_exact and point.loss < min(losses) + _MOST_RISE):
            break
    falls = np.diff([np.inf, *losses, np.inf]) < 0
    return [starts[k + 1] for k in np.flatnonzero(falls[:-1] & ~falls[1:])]


def with_rough_nodes(loss: MarginalLoss, sd: float) -> MarginalLoss:
    """The loss at as few nodes as will show its shape near this standard deviation."""
    marginal = loss.marginal
    if marginal.is_chosen or marginal.n_nodes == 1:
        return loss
    return loss.with_(n_nodes=int(12 * sd) + 5 if marginal.structure.n_effects == 1 else 3)
