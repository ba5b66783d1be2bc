"""What a mixed model expects of some rows' total, given the responses of their groups.

The residual y − E(μ | the groups' y) has mean 0 at any value of the predictors. The random effects
take up part of it, so a total's variance is the rows' own less that of their mean over the effects'
posterior (Louis, 1982). Under a canonical link, a cell of rows is thus judged by the score test of
a term for it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.diagnostics.outcomes import Checked
from irls.fitting.mixed.groupings import Groupings
from irls.fitting.mixed.integral import Integral
from irls.fitting.mixed.likelihood import MarginalLikelihood, Part, in_parts
from irls.matrix.coded import Cells
from irls.matrix.design import Design
from irls.sources.rows import Rows

_FEWEST_NODES = {1: 21, 2: 9}  # a variance needs more quadrature nodes than the likelihood does


def totals_given_groups(rows: Checked, cells: Cells) -> Floats:
    """Each cell's expected total, and the variance of its residual. `rows.eta` has no effects."""
    fitted, random = rows.fitted, rows.fitted.block.random
    assert random is not None
    # X has the η, for a coefficient of 1, and each row's cell, for a coefficient of 0.
    design = Design.of(np.array([np.nan_to_num(rows.eta, posinf=0, neginf=0), cells.codes]))
    batch = replace(rows.batch, design=design, offset=None, effects=None, groups=[])
    spec = replace(fitted.spec, inputs=replace(fitted.spec.inputs, cluster=()))
    groupings = Groupings.of(spec, Rows.of(batch.excluding(np.isinf(rows.eta))), random.structure)
    n_nodes = (
        1 if random.n_nodes == 1 else max(random.n_nodes, _FEWEST_NODES[random.structure.n_effects])
    )
    marginal = MarginalLikelihood(
        fitted.family,
        fitted.distribution.likelihood,
        groupings.structure,
        n_nodes,
        random.is_chosen,
    )
    factors = dict(
        zip((each.columns for each in random.structure.groupings), random.factors, strict=True)
    )
    theta = groupings.structure.pack(
        [factors[each.columns] for each in groupings.structure.groupings]
    )
    dispersion = fitted.estimate.gamma[-len(theta) - random.has_dispersion : -len(theta)]
    psi, sums = np.concatenate([[1, 0], dispersion, theta]), np.zeros((2, cells.count))
    for part in in_parts(groupings.arranged(groupings.rows, marginal.conditional)).reduce(list):
        of_part = _by_laplace if n_nodes == 1 else _by_quadrature
        sums += of_part(marginal, psi, part, fitted.statistics.scale, cells.count)
    at_limit = np.where(np.isposinf(rows.eta), rows.batch.row_weights, 0)
    return np.array([sums[0] + cells.sums(at_limit), sums[1].clip(min=0)])


def _by_quadrature(
    marginal: MarginalLikelihood, psi: Floats, part: Part, scale: float, count: int
) -> Floats:
    family, sums = marginal.family, np.zeros((2, count))
    for block, nodes in marginal.nodes(part, part.modes(marginal, psi), psi):
        weights, codes = part.batch.row_weights[block], _cells(part)[block]
        means = family.link.linkinv(np.minimum(nodes.response.eta + nodes.shifts, 300))
        mean, variance = (
            weights * nodes.mean(each) for each in (means, scale * family.variance(means))
        )
        # A row covaries with the rows that share both its group and its cell.
        pairs, distinct = pd.factorize(part.design.codes[0][block] * count + codes)
        spread = weights * means - mean
        totals = np.array([np.bincount(pairs, each, len(distinct))[pairs] for each in spread])
        variance -= nodes.mean(spread * totals)
        sums += [np.bincount(codes, each, count) for each in (mean, variance)]
    return sums


def _by_laplace(
    marginal: MarginalLikelihood, psi: Floats, part: Part, scale: float, count: int
) -> Floats:
    """The posterior is taken to be normal, but for the skew that moves its mean off its mode."""
    integral = Integral.by_laplace(modes := part.modes(marginal, psi))
    link, weights, codes = marginal.family.link, part.batch.row_weights, _cells(part)
    eta = modes.response.eta + modes.shift
    mean = link.linkinv(eta)
    slope = weights * link.mu_eta(eta, mean)
    rise = link.mu_eta_log_slope(eta) * integral.variances / 2 - integral.adjoint_shift
    own = np.bincount(codes, weights * scale * marginal.family.variance(mean), count)
    pulls = modes.scaled(part.design.tdot(slope[:, None] * (codes[:, None] == np.arange(count))))
    taken = (pulls * modes.system.solve(pulls)).sum(axis=1)
    return np.array([np.bincount(codes, weights * mean + slope * rise, count), own - taken])


def _cells(part: Part) -> "np.ndarray":
    return part.batch.design.dot(np.array([0.0, 1.0])).astype(np.intp)
