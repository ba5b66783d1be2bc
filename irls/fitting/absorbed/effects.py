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
from irls.fitting.absorbed.solve import Attempt, Optimum
from irls.fitting.absorbed.within import EXACT
from irls.formula.groupings import Absorbed, Grouping
from irls.matrix.absorbing import Absorbing
from irls.matrix.connections import count_effects, levels_in_use

_MOVED = 1e-6
_MOST_FREE = 40  # directions of the effects alone in a limit, as each takes a solve


def find_effects(optimum: Optimum, groupings: Sequence[Grouping]) -> tuple[Effects, Limit | None]:
    """The effects of all the complete rows' levels, and the limit of any slopes that have one."""
    attempt, removal = optimum.attempt, optimum.removal
    batch = attempt.panel.batch
    values: Floats = optimum.effects - optimum.within.means @ optimum.gamma
    limit, following = _limit(optimum)
    unknown: Floats = np.where(removal.has_rows, 0, np.nan)
    if removal.singletons:
        exact = attempt.problem.family.link.linkfun(batch.y)
        slopes = optimum.within.basis.expand(optimum.gamma)
        values = removal.with_singletons(values, exact - batch.eta(slopes))
        unknown = removal.with_singletons(unknown, np.zeros(len(batch)))
    unknown[removal.limits != 0] = 0
    if limit is not None:  # an effect that offsets an infinite slope is not finite either
        following = _with_infinite_levels(optimum, limit, following)
        of_slopes = limit.null_space.directions.any(axis=0)
        moved = np.flatnonzero((np.abs(following[:, of_slopes]) > _MOVED).any(axis=1))
        unknown[moved[limit.along(following[moved] * of_slopes) != removal.limits[moved]]] = np.nan
    effects = Effects(
        Absorbed(groupings, removal.limits),
        values,
        np.flatnonzero(np.isnan(unknown)),
        partial(_free, optimum, 0, [optimum.first]),
        partial(_rows_at_limit, optimum, limit, following),
        following,
        levels_in_use(attempt.dummies),
        count_effects(attempt.dummies),
    )
    return effects, limit


def _limit(optimum: Optimum) -> tuple[Limit | None, Floats]:
    """The limit of the slopes, and how the effects change in each of its directions."""
    attempt, removal = optimum.attempt, optimum.removal
    if attempt is optimum.first or not (attempt.rank and attempt.rank.null_space):
        return None, np.empty((attempt.dummies.n_columns, 0))
    slopes = attempt.rank.null_space.directions
    pairs = zip(slopes.T, -attempt.aliased_effects.T, strict=True)
    rows, free = _binding_rows(optimum)
    following = np.column_stack([*(_still(optimum, *pair) for pair in pairs), *free])
    slopes = np.pad(slopes, [(0, 0), (0, len(free))])
    moves = _moves(optimum, slopes, following, rows)
    return limit_of_slopes(NullSpace(slopes), removal.sides[rows, None] * moves), following


def _with_infinite_levels(optimum: Optimum, limit: Limit, following: Floats) -> Floats:
    """An infinite effect need only outweigh the slopes in the row that they help least, so it
    follows them in that row. Where they work against it by more, either infinity may win.
    """
    removal, dummies = optimum.removal, optimum.attempt.panel.dummies
    is_infinite, of_slopes = removal.limits != 0, limit.null_space.directions.any(axis=0)
    rows = np.flatnonzero(dummies.dot(1.0 * is_infinite) == 1)
    moves = _moves(optimum, limit.null_space.directions, following * of_slopes, rows)
    order = np.argsort(removal.sides[rows] * (moves @ limit.whitening @ limit.direction))
    own = dummies.dot(np.arange(dummies.n_columns) * is_infinite, rows[order])
    levels, least = np.unique(own, return_index=True)
    following[levels.astype(np.intp)] -= moves[order[least]]
    return following


def _moves(optimum: Optimum, slopes: Floats, effects: Floats, rows: Ints) -> Floats:
    """How far some directions move these rows, of shape (rows, directions)."""
    panel = optimum.attempt.panel
    return panel.batch.design.take(rows).dot(slopes) + panel.dummies.dot(effects, rows)


def _binding_rows(optimum: Optimum) -> tuple[Ints, list[Floats]]:
    """Some separated rows, and free directions of the effects that span all their moves.

    If that takes too many, the rows are those that the effects alone cannot move. Fewer rows may
    leave a slope's sign unknown, but cannot make it wrong.
    """
    rows, dummies = np.flatnonzero(optimum.removal.separated), optimum.attempt.panel.dummies
    free: list[Floats] = []
    for seed in range(_MOST_FREE):
        free.append(_free(optimum, seed, [])[-dummies.n_columns :])
        moves = dummies.dot(np.column_stack(free), rows)
        if np.linalg.matrix_rank(moves, _MOVED) < len(free):
            return rows, free[:-1]
    return rows[np.abs(moves).max(axis=1) < _MOVED], []


def _rows_at_limit(optimum: Optimum, limit: Limit | None, following: Floats) -> RowsAtLimit | None:
    """The rows at a limit, but for those that a level with one outcome accounts for."""
    removal, panel = optimum.removal, optimum.attempt.panel
    rows = np.flatnonzero(removal.perfect | removal.separated)
    eta = panel.dummies.dot(removal.limits, rows)
    if limit is not None:
        design = panel.dummies.beside(panel.batch.design).take(rows)
        eta = np.where(eta == 0, 0, limit.beside(following)[1].added_to(eta, design))
    if not len(rows := rows[~np.isinf(eta)]):
        return None
    attempts = [optimum.first, optimum.attempt]
    probes = np.array([_free(optimum, seed, attempts) for seed in range(PROBES)])
    moves = panel.dummies.beside(panel.batch.design).take(rows).dot(probes.T)
    signatures = cones.unit_rows(removal.sides[rows, None] * moves)
    return RowsAtLimit(NullSpace(probes.T), np.unique(signatures.round(9), axis=0))


def _free(optimum: Optimum, seed: int, attempts: list[Attempt]) -> Floats:
    """An arbitrary free direction: the slopes, in these attempts' null spaces, then the effects."""
    dummies, rng = optimum.attempt.dummies, np.random.default_rng(seed)
    slopes, effects = np.zeros(optimum.within.basis.n_columns), rng.normal(size=dummies.n_columns)
    if len(dummies.factors) > 1:  # equal weights give each level's part to full accuracy
        even = Absorbing.of(dummies, np.ones(dummies.n_rows))
        effects -= even.solve(dummies.tdot(dummies.dot(effects)), EXACT)
    else:
        effects[optimum.removal.has_rows] = 0
    for attempt in attempts:
        if attempt.rank and attempt.rank.null_space:
            shares = rng.uniform(1, 2, attempt.aliased_effects.shape[1])
            slopes += attempt.rank.null_space.directions @ shares
            effects -= attempt.aliased_effects @ shares
    return np.append(slopes, _still(optimum, slopes, effects))


def _still(optimum: Optimum, slopes: Floats, effects: Floats) -> Floats:
    """A change in the effects, with the singletons' set to keep their rows still too."""
    return optimum.removal.with_singletons(effects, -optimum.attempt.panel.batch.design.dot(slopes))
