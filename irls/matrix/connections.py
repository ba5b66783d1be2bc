"""How the levels of several factors are linked by the rows, and so how many effects they have."""

import numpy as np
import scipy

from irls.arrays import Ints
from irls.matrix.absorbing import Absorbing
from irls.matrix.coded import Cells
from irls.matrix.dummies import Dummies

MOST_LEVELS_COUNTED = 500
_EDGES_PER_LEVEL = 10


def levels_in_use(dummies: Dummies) -> list[int]:
    sizes = dummies.tdot(np.ones(dummies.n_rows))
    return [int(np.count_nonzero(sizes[span])) for span in dummies.spans]


def count_effects(dummies: Dummies) -> int:
    """The rank of D.

    Two factors lose one effect for each set of levels that the rows connect (Abowd, Creecy and
    Kramarz, 2002). More factors are counted exactly if all but the largest are small. Otherwise
    each loses what it would beside the one larger factor that costs it most, as in Stata's
    `reghdfe`, which can only count too many.
    """
    order, used = dummies.by_size, levels_in_use(dummies)
    if len(order) > 2 and sum(dummies.factors[f].count for f in order[1:]) <= MOST_LEVELS_COUNTED:
        return used[order[0]] + Absorbing.of(dummies, np.ones(dummies.n_rows)).reduced_rank()
    count = used[order[0]]
    for place, factor in enumerate(order[1:], 1):
        cells = dummies.factors[factor]
        # A level with no rows is a set of its own, and so adds nothing.
        count += cells.count - max(
            _count_components(dummies.factors[f], cells) for f in order[:place]
        )
    return count


def _count_components(links: Cells, levels: Cells) -> int:
    """The sets of `levels` that are connected through a shared level of `links`."""
    start, end, count = _representatives(links, levels.codes), levels.codes, levels.count
    while len(start) and count > 1:
        # A few of the rows usually join most of the sets, and then few others are left to look at.
        some = slice(None, None, max(1, len(start) // (_EDGES_PER_LEVEL * count) | 1))
        edges = np.ones(len(start[some]), bool), (start[some], end[some])
        graph = scipy.sparse.csr_array(edges, (count, count))
        count, sets = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if count > 1:
            start, end = sets.take(start), sets.take(end)
            differ = start != end
            start, end = start[differ], end[differ]
    return count


def _representatives(cells: Cells, values: Ints) -> Ints:
    """For each row, the value of one row of its cell."""
    chosen = np.zeros(cells.count, values.dtype)
    chosen[cells.codes] = values
    return chosen.take(cells.codes)


def is_nested(cells: Cells, groups: Ints) -> bool:
    """Whether the rows of each cell all lie in one group."""
    return np.array_equal(_representatives(cells, groups), groups)
