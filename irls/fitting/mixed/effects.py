"""What a mixed fit keeps of its groups: their effects, and what its degrees of freedom need."""

from functools import partial
from typing import NamedTuple

import numpy as np

from irls.arrays import Floats, Ints
from irls.blocks.random_effects import GroupEffects
from irls.columns.column import example_rows
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part, sum_parts
from irls.fitting.mixed.working import Working, variance_products
from irls.formula.groupings import Grouping
from irls.matrix.random_design import congruent
from irls.sources.rows import Sums


class AtOptimum(NamedTuple):
    """The groups' `effects`, their effective number, and three sums of the working model: the
    information on the fixed coefficients, its `Working.between`, and the information on the entries
    of the covariances.
    """

    effects: tuple[GroupEffects, ...]
    n_effective: float
    information: Floats
    between: list[Floats]
    of_covariances: Floats

    @classmethod
    def of(cls, loss: MarginalLoss, psi: Floats, levels: list[Grouping]) -> "AtOptimum":
        found, *sums = loss.parts.reduce(partial(_of_partition, loss.marginal, psi))
        effects = (
            GroupEffects(
                grouping, *(np.concatenate(part, axis=-1) for part in zip(*own, strict=True))
            )
            for grouping, own in zip(levels, found, strict=True)
        )
        return cls(tuple(effects), *sums)


def _of_partition(marginal: MarginalLikelihood, psi: Floats, parts: list[Part]) -> Sums:
    """The sums of its parts, with the effects in the order of its levels."""
    found, *sums = sum_parts(partial(_of_part, marginal, psi), parts)
    in_order = []
    for own in found:
        codes, *arrays = (np.concatenate(part, axis=-1) for part in zip(*own, strict=True))
        order = np.argsort(codes)
        in_order.append([[each.take(order, axis=-1) for each in arrays]])
    return Sums((Sums(in_order), *sums))


def _of_part(marginal: MarginalLikelihood, psi: Floats, part: Part) -> Sums:
    modes, design = part.modes(marginal, psi), part.design
    working: Working = marginal.working(modes, psi)
    values = design.split(design.times(modes.factors, modes.effects + modes.step))
    slopes, blocks = (
        design.split(working.effect_slopes()),
        congruent(modes.factors, modes.covariance),
    )
    assert part.batch.random is not None
    found = []
    for j, (codes, (_, count)) in enumerate(zip(design.codes, design.shapes, strict=True)):
        means = [
            _by_group(blocks[j, k], design.crossings[j, k].first, count)
            for k in range(j, len(values))
        ]
        labels = part.batch.random.codes[j][example_rows(codes, count)]
        found.append([(labels, values[j], np.concatenate(means, axis=1), slopes[j])])
    left = sum(float(modes.covariance[j, j].trace().sum()) for j in range(len(values)))
    fixed = slice(working.n_fixed)
    products = (
        0.0
        if modes.response.is_linear
        else variance_products(marginal.structure, modes.precisions())
    )
    sums = (
        design.size - left,
        working.information()[fixed, fixed],
        Sums(working.between()),
        products,
    )
    return Sums((Sums(found), *sums))


def _by_group(block: Floats, groups: Ints, count: int) -> Floats:
    """The mean over each group's cells."""
    if len(groups) == count and (np.diff(groups) > 0).all():
        return block
    sums = np.array([np.bincount(groups, each) for each in block.reshape(-1, len(groups))])
    return np.asarray(sums.reshape(*block.shape[:2], count) / np.bincount(groups))
