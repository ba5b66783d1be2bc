"""How far Laplace's approximation moves the estimates, where a model gets only that.

It fails for groups that each say little, such as a few 0/1 rows (Joe, 2008). Its bias stays as the
groups grow in number and the errors shrink, so it is measured in standard errors. Quadrature over
the first grouping's effects, with the others' held at their modes, gives most of the gradient that
the approximation misses, and one Newton step turns that into a change in the estimates.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from irls.arrays import Floats
from irls.blocks.random_effects import RandomEffects, RowEffects
from irls.blocks.structure import Structure
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part
from irls.matrix.random_design import RandomColumns

_NODES = {1: 7, 2: 5, 3: 4, 4: 3, 5: 3, 6: 3}  # for each effect, by their number
_AMPLE = 50.0  # information on each effect, with which a group's integrand is as good as normal


def laplace_bias(loss: MarginalLoss, psi: Floats, covariance: Floats) -> float:
    """The largest bias of any combination of the coefficients, in its standard errors."""
    marginal = loss.marginal
    if len(marginal.structure.groupings[0].names) not in _NODES:
        return 0.0
    fixed = slice(len(psi) - marginal.n_variances)
    step = (covariance @ loss.sum(partial(_missed_gradient, marginal, psi)))[fixed]
    return math.sqrt(abs(step @ np.linalg.solve(covariance[fixed, fixed], step)))


def _missed_gradient(marginal: MarginalLikelihood, psi: Floats, part: Part) -> Floats:
    first, design = Structure(marginal.structure.groupings[:1]), part.design
    modes = part.modes(marginal, psi)
    if modes.rows.curvature.sum() > _AMPLE * design.edges[1]:
        return np.zeros(len(psi))
    effects = design.split(design.times(modes.factors, modes.effects))
    others = RandomEffects(structure=marginal.structure).shift_by(
        [0 * effects[0], *effects[1:]], RowEffects(design.values, design.codes)
    )
    columns = RandomColumns(design.codes[:1], design.values[:1], True)
    alone = Part(replace(part.batch, effects=others, random=columns))
    own = psi[: len(psi) - len(marginal.structure) + len(first)]
    modes, gradients = alone.modes(replace(marginal, structure=first), own), []
    for n_nodes in (_NODES[first.n_effects], 1):
        integral = replace(marginal, structure=first, n_nodes=n_nodes).integral(alone, modes, own)
        by_theta = first.pack(integral.factor_gradients())
        gradients.append(np.append(modes.response.tdot(integral.by_predictors), by_theta))
    return np.pad(gradients[0] - gradients[1], (0, len(psi) - len(own)))
