"""The meat of clustered HC2 and HC3, for any model and in one way or several."""

import itertools

import numpy as np

from irls.arrays import Floats
from irls.fitting.fit import Fit
from irls.formula.inputs import OptionColumn
from irls.matrix.explicit import inverse_root
from irls.sandwich.bias_reduction import adjusted_meat
from irls.sandwich.cluster_roots import find_roots
from irls.sandwich.clusters import Meats, subsets
from irls.sandwich.satterthwaite import Way
from irls.sandwich.scores import WithRoot
from irls.sources.rows import Rows


def corrected_meats(
    fit: Fit, rows: Rows, scores: WithRoot, columns: tuple[OptionColumn, ...], power: int
) -> tuple[Meats, Floats, tuple[Way, ...]]:
    """The meat of each way and each intersection; the whole; and the single ways in it."""
    scores, size, models = fit.working_models(rows, scores, subsets(columns), power)
    matrices, counts, leverages = [], [], []
    for clusters, whitening in models:
        sums = clusters.sums(scores)
        found = find_roots(clusters, [each.ids for each in sums], scores, whitening)
        for own, roots in zip(sums, found, strict=True):
            matrices.append(adjusted_meat(own, roots, power)[:size, :size])
            counts.append(own.count)
            leverages.append(Way(roots))
    meats = Meats.of(columns, matrices, counts)
    used = _without_nested(len(columns), counts)
    matrix = _combined([matrices[way] for way in used], [meats.signs[way] for way in used])
    return meats, matrix, tuple(leverages[way] for way in used if way < len(columns))


def _without_nested(n_columns: int, counts: list[int]) -> list[int]:
    """The ways that matter. A column whose clusters lie within another's would only cancel."""
    ways, kept = subsets(range(n_columns)), set(range(n_columns))
    count = dict(zip(ways, counts, strict=True))
    for inner, outer in itertools.permutations(range(n_columns), 2):
        if outer in kept and count[min(inner, outer), max(inner, outer)] == count[inner,]:
            kept.discard(inner)
    return [place for place, way in enumerate(ways) if kept.issuperset(way)]


def _combined(matrices: list[Floats], signs: list[int]) -> Floats:
    """The sum by inclusion and exclusion, raised wherever it is under the mean of the single ways.

    With few clusters the plain sum is often far too small, or negative. MacKinnon, Nielsen and Webb
    (2024) raise each variance to the largest of one way. This is the like for a whole matrix.
    """
    if len(matrices) == 1:
        return matrices[0]
    whole, total = np.tensordot(signs, matrices, 1), np.sum(matrices, axis=0)
    least = np.mean(matrices[: signs.index(-1)], axis=0)
    whitening = inverse_root(total, total.diagonal())
    gaps, axes = np.linalg.eigh(whitening.T @ (least - whole) @ whitening)
    raised = total @ whitening @ (axes * np.sqrt(np.maximum(gaps, 0)))
    return np.asarray(whole + raised @ raised.T)
