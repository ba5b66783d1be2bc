"""What a mixed fit keeps of its groups: their effects, and what its degrees of freedom need."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.blocks.random_effects import GroupEffects
from irls.blocks.structure import Structure
from irls.columns.column import example_rows
from irls.fitting.mixed.likelihood import MarginalLikelihood, MarginalLoss, Part, sum_parts
from irls.fitting.mixed.working import Precisions, Working
from irls.formula.groupings import Grouping
from irls.matrix.explicit import square_root
from irls.matrix.random_design import congruent
from irls.sources.rows import Sums


class AtOptimum(NamedTuple):
    """The groups' `effects`, their effective number, and three things of the working model: the
    information on the fixed coefficients, its `Working.between`, and each part's `precisions`.
    """

    effects: tuple[GroupEffects, ...]
    n_effective: float
    information: Floats
    between: list[Floats]
    precisions: list[Precisions]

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

    def by_covariances(self, structure: Structure, inverse: Floats) -> tuple[Floats, Floats]:
        """The information's derivatives in the entries of Σ, and those entries' covariance by REML.

        Unlike θ's, it is finite at a variance of 0. `inverse` is that of the information.
        """
        root, slopes = square_root(inverse), list[Floats]()
        for each in self.between:
            slopes.append(-(each + each.swapaxes(0, 1)) / (1 + np.eye(len(each)))[:, :, None, None])
        packed = structure.pack(slopes)
        shares = (root @ packed @ root.T).reshape(len(structure), -1)
        total = shares @ shares.T / 2
        total += sum(each.restricted_products(structure, root) for each in self.precisions)
        sizes = np.sqrt(np.outer(*[total.diagonal().clip(min=1e-300)] * 2))
        return packed, scipy.linalg.pinvh(total / sizes) / sizes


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
    precisions = [] if modes.response.is_linear else [working.precisions()]
    information, between = working.information()[fixed, fixed], Sums(working.between())
    sums = design.size - left, information, between, precisions
    return Sums((Sums(found), *sums))


def _by_group(block: Floats, groups: Ints, count: int) -> Floats:
    """The mean over each group's cells."""
    if len(groups) == count and (np.diff(groups) > 0).all():
        return block
    sums = np.array([np.bincount(groups, each) for each in block.reshape(-1, len(groups))])
    return np.asarray(sums.reshape(*block.shape[:2], count) / np.bincount(groups))
