"""What clustered HC2 and HC3 need of a fit with fixed effects: the effects' part of the hat matrix.

Effects that lie within a cluster change nothing (Pustejovsky and Tipton, 2018, theorem 2). Those
whose levels span clusters become columns beside the slopes if they are few, which is exact. If they
are many, each level's effect is taken to be estimated apart from the others.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.blocks.fixed_effects import Effects
from irls.matrix.coded import Cells
from irls.matrix.connections import count_effects
from irls.matrix.design import Design
from irls.matrix.dummies import Dummies
from irls.matrix.explicit import Explicit, centre, cross_product, inverse_root, square_root
from irls.matrix.runs import Runs
from irls.matrix.stacked import sparse_group_sums
from irls.sandwich.clusters import Clusters
from irls.sandwich.scores import GroupScores
from irls.sources.batch import Batch
from irls.threads import in_blocks, in_threads

# The exact form is used for this many levels, or for more if levels times rows are few.
_ALWAYS_EXACT, _MOST_EXACT, _MOST_EXACT_VALUES = 64, 1000, 10**7
_BLOCK_ROWS = 2**15


@dataclass(frozen=True)
class WorkingScores:
    """The scores of a working linear model, whose batch has them as `y`, and W as `weights`.

    With `runs`, each group has an intercept that is absorbed.
    """

    def by_group(self, batch: Batch) -> GroupScores:
        design = batch.design
        return lambda groups: (*design.group_sums(groups, batch.y), design.group_order())

    def root(self, batch: Batch) -> Explicit:
        root = batch.design.explicit(np.sqrt(batch.row_weights))
        return root if batch.runs is None else centre(root, batch.row_weights, batch.runs)


class Working(NamedTuple):
    """A fit's working linear model, in which `x` has the slopes' columns less the effects."""

    x: Floats
    scores: Floats
    weights: Floats
    dummies: Dummies
    effects: Effects
    bread: Floats


def working_model(
    working: Working, clusters: Cells, nested: list[int], power: int, influences: Floats | None
) -> tuple[Clusters, Floats]:
    """The rows for `WorkingScores` in these `clusters`, and an L with LL′ = the bread.

    The first columns are any `influences`, of shape (rows, estimates), and then the slopes'.
    The influences are combinations of the model's columns, so they add nothing to the hat matrix.
    """
    x, scores, weights, dummies, effects, bread = working
    spanning = [cells for f, cells in enumerate(dummies.factors) if f not in nested]
    largest = next((dummies.factors[f] for f in dummies.by_size if f in nested), None)
    others = [cells for cells in dummies.factors if cells is not largest]
    count = sum(cells.count for cells in others)
    is_exact = count <= max(_ALWAYS_EXACT, min(_MOST_EXACT, _MOST_EXACT_VALUES // len(x)))
    design, n_influences = Design.of(x.T), 0 if influences is None else influences.shape[1]
    if spanning and is_exact:
        design = Dummies(others).beside(design)
        whitening = _whitening(design, weights, largest)
    else:
        whitening = square_root(bread).T
    if spanning and not is_exact:
        own = sum(effects.n_levels[f] for f in nested)
        levels = sum(effects.n_levels) - own
        if len(nested) > 1:
            own = count_effects(Dummies([dummies.factors[f] for f in nested]))
        scale = min((effects.n_parameters - own) / levels, 1)
        scores = _adjusted_scores(scores, weights, clusters, largest, spanning, scale, power)
    if influences is not None:
        design = Design.of(np.hstack([influences, x]).T)
        design = Dummies(others).beside(design) if spanning and is_exact else design
    batch = Batch(design, scores, weights)
    if largest is not None and design.n_columns > x.shape[1]:
        if (largest.codes[1:] < largest.codes[:-1]).any():
            order = np.argsort(largest.codes, kind="stable")
            batch, clusters = batch.take(order), clusters.take(order)
        sizes = np.bincount(largest.codes)
        batch.runs = Runs.of_sizes(sizes[sizes > 0])
    whitening = np.pad(whitening, ((n_influences, 0), (0, 0)))
    return Clusters.in_memory(batch, clusters), whitening


def _whitening(design: Design, weights: Floats, absorbed: Cells | None) -> Floats:
    """An L for which LL′ is an inverse of X′WX, once X is centred in the `absorbed` levels."""
    gram = design.gram(weights).to_array()
    if absorbed is None:
        return inverse_root(gram, gram.diagonal())
    sizes = absorbed.sums(weights).clip(min=1e-300)
    sums = sparse_group_sums(design, absorbed, weights / np.sqrt(sizes).take(absorbed.codes))
    return inverse_root(gram - cross_product(sums, sums), gram.diagonal())


def _adjusted_scores(
    scores: Floats,
    weights: Floats,
    clusters: Cells,
    nested: Cells | None,
    spanning: list[Cells],
    scale: float,
    power: int,
) -> Floats:
    """The rows' scores, corrected for the leverage of the `spanning` factors.

    A cell is the rows that share a cluster and a level. Its leverage is its share of the level's
    information, times the `scale` at which all the leverages add up to the hat matrix's rank.
    """
    totals = None if nested is None else nested.sums(weights)

    def of_factor(factor: Cells) -> tuple[Floats, Floats]:
        """For each row, its cell's leverage, and its cell's score over the level's information."""
        in_cell, left = _cell_sums(clusters, factor), weights
        if nested is not None and totals is not None:  # a nested effect takes up the rest
            in_level = in_cell if nested.count == clusters.count else _cell_sums(nested, factor)
            left = weights * (1 - in_level(weights) / totals.take(nested.codes))
        information, sizes = factor.sums(left), factor.sums(weights)
        rates = np.where(information > 1e-9 * sizes, scale / information, 0).take(factor.codes)
        return in_cell(left) * rates, in_cell(scores) * rates

    found = list(in_threads(of_factor, spanning))

    def of_block(rows: slice) -> Floats:
        odds = sum(cell[rows] / np.maximum(1 - cell[rows], 1e-6) for cell, _ in found)
        # The leverage is λ = odds/(1 + odds), and these are the gains f(λ) of `bias_reduction`.
        growth = 1 + odds
        gains = growth if power == 2 else growth / (1 + np.sqrt(growth))
        pulls = sum(pull[rows] for _, pull in found)
        return np.asarray(scores[rows] + weights[rows] * gains * pulls)

    return in_blocks(of_block, len(scores), _BLOCK_ROWS)


def _cell_sums(first: Cells, second: Cells) -> Callable[[Floats], Floats]:
    """A function that gives each row the sum of some values over the rows of its two levels."""
    pairs = first.codes.astype(np.min_scalar_type(-first.count * second.count)) * second.count
    pairs += second.codes
    codes, distinct = pd.factorize(pairs)
    cells = Cells((), codes, len(distinct))
    return lambda values: cells.sums(values).take(cells.codes)
