"""Rows that the slopes and the effects together predict perfectly.

Correia, Guimarães and Zylkin (2019) describe the problem. A linear programme would need a variable
for every level, but Newton's method shows the way: it keeps moving the separated rows while the
others settle. That movement is made into an exact proof, a direction that moves only those rows,
each toward its outcome. So no row is removed on suspicion.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.coefficients import cones
from irls.coefficients.limit import Limit
from irls.coefficients.null_space import NullSpace
from irls.fitting.absorbed.loss import JointLoss
from irls.fitting.absorbed.within import ACCURATE, EXACT
from irls.matrix.absorbing import Absorbing

SUSPECT_LOSS = 1e-7
_SMALL_WEIGHT = 1e-6  # the weight of a row that may move
_MOVING = 0.02  # in η
_UNMOVED = 1e-7
_LONGEST = 100  # a move in η beyond which a row is far, and sets no scale for the others' moves
_MOST_ROUNDS = 20

Recentre: TypeAlias = Callable[[Mask], tuple[Floats, Floats, Floats]]
"""From some rows: the columns less their means in those rows, how much more of each effect that
takes off, and weights under which no row is far."""


def separated_rows(loss: JointLoss, recentre: Recentre, movement: Floats) -> Ints:
    """The rows that a direction near this `movement` of the coefficients proves to be separated."""
    sides, dummies = loss.family.side(loss.batch.y), loss.dummies
    suspects: Mask = sides * loss.moved(movement) > _MOVING
    if not suspects.any():
        return np.empty(0, np.intp)
    # Beside a far suspect's share of their mean, the other rows of its level would look alike.
    x, means, even = recentre(~suspects)
    loss, (slopes, effects) = replace(loss, x=x), np.split(movement, [x.shape[1]])
    movement = np.append(slopes, effects + means @ slopes)
    moved = loss.moved(movement)
    for _ in range(_MOST_ROUNDS):
        others = even * ~suspects
        matrix = Absorbing.of(dummies, others, x)
        pull = np.append((others * moved) @ x, dummies.tdot(others * moved))
        rounding = 1e-26 * float(movement**2 @ np.append(matrix.gram.diagonal(), matrix.sizes))
        movement = movement - matrix.solve(pull, EXACT, rounding)
        before, moved = moved, loss.moved(movement)
        still_moving = suspects & (sides * moved > _MOVING / 2)
        if not still_moving.any():
            break
        # Even rounding error moves a far row, but it does not outlast a second projection.
        if (still_moving & np.isclose(before, moved, rtol=0.1))[suspects].all():
            allowed = _UNMOVED * min(np.abs(moved).max(), _LONGEST) / np.sqrt(even)
            is_proof = (np.abs(moved) < allowed.clip(max=_MOVING / 20))[~suspects].all()
            return np.flatnonzero(suspects & is_proof)
        suspects = still_moving
    return np.empty(0, np.intp)


def stalled_rows(loss: JointLoss, recentre: Recentre, theta: Floats) -> Ints:
    """Separated rows that one long step took to where they have no loss, and so stopped moving.

    This is the iterative rectifier of Correia, Guimarães and Zylkin. It regresses a push on those
    rows, holding the others still, and pushes again by the part that went the right way. If a row
    is separated, the longest move never falls below 1.
    """
    family, y, x, dummies = loss.family, loss.batch.y, loss.x, loss.dummies
    sides = family.side(y) * (family.half_deviance(loss.eta(theta), y) < SUSPECT_LOSS)
    matrix, push = (
        Absorbing.of(dummies, np.where(sides, _SMALL_WEIGHT, 1), x),
        _SMALL_WEIGHT * sides,
    )
    for _ in range(_MOST_ROUNDS):
        direction = matrix.solve(np.append(push @ x, dummies.tdot(push)), ACCURATE)
        moves = sides * loss.moved(direction)
        if not moves.max() > 0.5:
            break
        rows = separated_rows(loss, recentre, direction)
        if len(rows):
            return rows
        push = _SMALL_WEIGHT * sides * moves.clip(min=0)
    return np.empty(0, np.intp)


def limit_of_slopes(space: NullSpace, normals: Floats) -> Limit:
    """The limit in the slopes' null `space`, from the `normals` of the separated rows that bind it.

    If no row does, no sign is known.
    """
    size = space.directions.shape[1]
    normals = normals * (np.abs(normals) > _UNMOVED * np.abs(normals).max(initial=1))
    normals = cones.unit_rows(normals[normals.any(axis=1)])
    normals = normals[np.unique(normals.round(9), axis=0, return_index=True)[1]]
    if len(normals):
        whitening = cones.whitening(normals)
        normals = cones.transformed(normals, whitening)
        direction, stuck = cones.search(normals)
        if not len(stuck):
            return Limit(space, whitening, normals, direction, 0)
    return Limit(space, np.eye(size), np.empty((0, size)), np.ones(size), 0)
