"""From an optimum to the effects of all the levels, the removed rows' included.

The finite rows are those that are left, and the singletons. A direction that moves none of them
is free: only the rows at a limit can say which way the coefficients go along it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from irls.arrays import Floats, Ints
from irls.blocks.fixed_effects import Effects
from irls.coefficients import cones
from irls.coefficients.limit import PROBES, Limit, RowsAtLimit
from irls.coefficients.null_space import NullSpace
from irls.fitting.absorbed.separation import limit_of_slopes
from irls.fitting.absorbed.solve import Optimum, ReducedProblem
from irls.fitting.absorbed.within import EXACT
from irls.formula.groupings import Absorbed, Grouping
from irls.matrix.absorbing import Absorbing
from irls.matrix.connections import count_effects, levels_in_use

_MOVED = 1e-6
_MOST_FREE = 40  # directions of the effects alone in a limit, as each takes a solve


def find_effects(optimum: Optimum, groupings: Sequence[Grouping]) -> tuple[Effects, Limit | None]:
    """The effects of all the complete rows' levels, and the limit of any slopes that have one."""
    reduced, dropped = optimum.reduced, optimum.dropped
    batch = reduced.panel.batch
    values: Floats = optimum.effects - optimum.within.means @ optimum.gamma
    limit, effect_directions = _limit(optimum)
    unknown: Floats = np.where(dropped.has_rows, 0, np.nan)
    if dropped.singletons:
        exact = reduced.problem.family.link.linkfun(batch.y)
        slopes = optimum.within.basis.expand(optimum.gamma)
        values = dropped.with_singletons(values, exact - batch.eta(slopes))
        unknown = dropped.with_singletons(unknown, np.zeros(len(batch)))
    unknown[dropped.limits != 0] = 0
    if limit is not None:  # an effect that offsets an infinite slope is not finite either
        effect_directions = _with_infinite_levels(optimum, limit, effect_directions)
        of_slopes = limit.null_space.directions.any(axis=0)
        moved = np.flatnonzero((np.abs(effect_directions[:, of_slopes]) > _MOVED).any(axis=1))
        unknown[
            moved[limit.along(effect_directions[moved] * of_slopes) != dropped.limits[moved]]
        ] = np.nan
    effects = Effects(
        Absorbed(groupings, dropped.limits),
        values,
        np.flatnonzero(np.isnan(unknown)),
        partial(_free_direction, optimum, 0, [optimum.first]),
        partial(_rows_at_limit, optimum, limit, effect_directions),
        effect_directions,
        levels_in_use(reduced.dummies),
        count_effects(reduced.dummies),
    )
    return effects, limit


def _limit(optimum: Optimum) -> tuple[Limit | None, Floats]:
    """The limit of the slopes, and how the effects change in each of its directions."""
    reduced, dropped = optimum.reduced, optimum.dropped
    if reduced is optimum.first or not (reduced.rank and reduced.rank.null_space):
        return None, np.empty((reduced.dummies.n_columns, 0))
    slopes = reduced.rank.null_space.directions
    pairs = zip(slopes.T, -reduced.aliased_effects.T, strict=True)
    rows, free = _binding_rows(optimum)
    effect_directions = np.column_stack(
        [*(_offsetting_singletons(optimum, *pair) for pair in pairs), *free]
    )
    slopes = np.pad(slopes, [(0, 0), (0, len(free))])
    moves = _moves(optimum, slopes, effect_directions, rows)
    return limit_of_slopes(NullSpace(slopes), dropped.sides[rows, None] * moves), effect_directions


def _with_infinite_levels(optimum: Optimum, limit: Limit, effect_directions: Floats) -> Floats:
    """The effects' directions, with those of the levels whose effect is infinite filled in.

    Such an effect need only outweigh the slopes in the row that they help least, so it offsets them
    in that row. Where they work against it by more, either infinity may win.
    """
    dropped, dummies = optimum.dropped, optimum.reduced.panel.dummies
    is_infinite, of_slopes = dropped.limits != 0, limit.null_space.directions.any(axis=0)
    rows = np.flatnonzero(dummies.dot(1.0 * is_infinite) == 1)
    moves = _moves(optimum, limit.null_space.directions, effect_directions * of_slopes, rows)
    order = np.argsort(dropped.sides[rows] * (moves @ limit.whitening @ limit.direction))
    own = dummies.dot(np.arange(dummies.n_columns) * is_infinite, rows[order])
    levels, least = np.unique(own, return_index=True)
    effect_directions[levels.astype(np.intp)] -= moves[order[least]]
    return effect_directions


def _moves(optimum: Optimum, slopes: Floats, effects: Floats, rows: Ints) -> Floats:
    """How far some directions move these rows, of shape (rows, directions)."""
    panel = optimum.reduced.panel
    return panel.batch.design.take(rows).dot(slopes) + panel.dummies.dot(effects, rows)


def _binding_rows(optimum: Optimum) -> tuple[Ints, list[Floats]]:
    """Some separated rows, and free directions of the effects that span all their moves.

    If that takes too many, the rows are those that the effects alone cannot move. Fewer rows may
    leave a slope's sign unknown, but cannot make it wrong.
    """
    rows, dummies = np.flatnonzero(optimum.dropped.separated), optimum.reduced.panel.dummies
    free: list[Floats] = []
    for seed in range(_MOST_FREE):
        free.append(_free_direction(optimum, seed, [])[-dummies.n_columns :])
        moves = dummies.dot(np.column_stack(free), rows)
        if np.linalg.matrix_rank(moves, _MOVED) < len(free):
            return rows, free[:-1]
    return rows[np.abs(moves).max(axis=1) < _MOVED], []


def _rows_at_limit(
    optimum: Optimum, limit: Limit | None, effect_directions: Floats
) -> RowsAtLimit | None:
    """The rows at a limit, but for those that a level with one outcome accounts for."""
    dropped, panel = optimum.dropped, optimum.reduced.panel
    rows = np.flatnonzero(dropped.perfect | dropped.separated)
    eta = panel.dummies.dot(dropped.limits, rows)
    if limit is not None:
        design = panel.dummies.beside(panel.batch.design).take(rows)
        eta = np.where(eta == 0, 0, limit.beside(effect_directions)[1].added_to(eta, design))
    rows = rows[~np.isinf(eta)]
    if not len(rows):
        return None
    problems = [optimum.first, optimum.reduced]
    probes = np.array([_free_direction(optimum, seed, problems) for seed in range(PROBES)])
    moves = panel.dummies.beside(panel.batch.design).take(rows).dot(probes.T)
    signatures = cones.unit_rows(dropped.sides[rows, None] * moves)
    return RowsAtLimit(NullSpace(probes.T), np.unique(signatures.round(9), axis=0))


def _free_direction(optimum: Optimum, seed: int, problems: list[ReducedProblem]) -> Floats:
    """An arbitrary free direction: the slopes, in these problems' null spaces, then the effects."""
    dummies, rng = optimum.reduced.dummies, np.random.default_rng(seed)
    slopes, effects = np.zeros(optimum.within.basis.n_columns), rng.normal(size=dummies.n_columns)
    if len(dummies.factors) > 1:  # equal weights give each level's part to full accuracy
        even = Absorbing.of(dummies, np.ones(dummies.n_rows))
        effects -= even.solve(dummies.tdot(dummies.dot(effects)), EXACT)
    else:
        effects[optimum.dropped.has_rows] = 0
    for reduced in problems:
        if reduced.rank and reduced.rank.null_space:
            shares = rng.uniform(1, 2, reduced.aliased_effects.shape[1])
            slopes += reduced.rank.null_space.directions @ shares
            effects -= reduced.aliased_effects @ shares
    return np.append(slopes, _offsetting_singletons(optimum, slopes, effects))


def _offsetting_singletons(optimum: Optimum, slopes: Floats, effects: Floats) -> Floats:
    """A change in the effects, with the singletons' set so that their rows' η stays fixed."""
    return optimum.dropped.with_singletons(effects, -optimum.reduced.panel.batch.design.dot(slopes))
