"""Where the predicted probability equals a threshold, and where each outcome is the likeliest.

A grid over the data's range shows which of its edges the boundary crosses. Root-finding then
places a point on each such edge, and marching squares joins the points into pieces.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats, Ints, Mask
from irls.effects.grid import ReferenceGrid, axis_points
from irls.effects.variables import Variable, read_at, require_variables
from irls.errors import IrlsError, IrlsWarning, listing, require_probability, warn
from irls.inference.fitted import FittedModel

Excess: TypeAlias = Callable[[Floats], Floats]
"""For each point, a number with the sign of its probability less the threshold."""

GRID_POINTS = {1: 4001, 2: 201}  # along each axis, by the number of axes
_LARGEST_MISS = 1e-7  # in η; a search that ends further from the threshold has found a jump


@dataclass(frozen=True)
class Boundary:
    """`pieces` are arrays of points, with a column for each axis of the `grid`.

    `excess` is positive at the nodes of the grid whose probability is above the threshold.
    """

    reference: ReferenceGrid
    grid: dict[str, Floats]
    threshold: float
    excess: Floats
    pieces: list[Floats]

    def excess_on(self, grid: Mapping[str, Floats]) -> Floats:
        """`excess` on a wider grid, such as fills a plot's margins."""
        with warnings.catch_warnings(action="ignore", category=IrlsWarning):  # of extrapolation
            return _on_grid(partial(_excess, self.reference, [*grid], self.threshold), grid)[1]

    def absence(self) -> str:
        """Why there is no boundary and how to find one, if the probability never gets there."""
        known = self.excess[~np.isnan(self.excess)]
        if self.pieces or not len(known) or known.min() < 0 <= known.max():
            return ""
        distribution = self.reference.fitted.distribution
        nearest = np.tan(known[np.abs(known).argmin()])
        mean = distribution.mean(
            distribution.family.link.linkfun(np.array([self.threshold])) + nearest
        ).item()
        advice = "Try other values in at=, or" if self.reference.held else "Try"
        return (
            f"No boundary: p is at {'least' if nearest > 0 else 'most'} {mean:.2g} over the range "
            f"of the data.\n{advice} another threshold=."
        )

    def probabilities(self) -> Floats:
        """The prediction at each point of a grid with one axis."""
        distribution, eta = self.reference.fitted.distribution, self.reference.eta(self.grid)
        return np.where(distribution.family.allows_eta(eta), distribution.mean(eta), np.nan)

    def frame(self) -> pd.DataFrame:
        points = np.concatenate([np.empty((0, len(self.grid))), *self.pieces])
        frame = self.reference.frame(dict(zip(self.grid, points.T, strict=True)))
        name = "piece"
        while name in frame:
            name += "_"
        frame[name] = np.repeat(np.arange(len(self.pieces)), [len(p) for p in self.pieces] or 0)
        return frame


def find_boundary(
    fitted: FittedModel,
    variables: Mapping[str, Variable],
    x: str | None,
    y: str | None,
    at: Any,
    threshold: float,
) -> Boundary:
    require_probability("threshold", threshold)
    reference, grid = lay_grid(fitted, variables, x, y, at)
    names = list(grid)
    excess_at = partial(_excess, reference, names, threshold)
    nodes, excess = _on_grid(excess_at, grid)
    if np.isnan(excess).mean() > 0.98:
        warn(
            f"The fit determines almost no prediction over the range of {listing(names, show=str)}"
            ", so the boundary is missing. Drop the aliased terms, or choose other x=, y= or at=."
        )
    edges, starts, ends = _crossed_edges(nodes, excess)
    points, found = _roots(excess_at, starts, ends)
    if len(names) == 1:
        pieces = [point[None] for point in np.unique(points[found], axis=0)]
    else:
        chains = _chains(_segments(excess, edges), found)
        pieces = [points[chain] for chain in chains]
    return Boundary(reference, grid, threshold, excess, pieces)


def _excess(reference: ReferenceGrid, names: list[str], threshold: float, points: Floats) -> Floats:
    target = reference.fitted.family.link.linkfun(np.array(threshold))
    # The arctangent keeps the infinite η of a limit fit usable, and changes nothing near 0.
    return np.asarray(np.arctan(reference.eta(dict(zip(names, points.T, strict=True))) - target))


def _on_grid(excess_at: Excess, grid: Mapping[str, Floats]) -> tuple[Floats, Floats]:
    nodes = np.stack(np.meshgrid(*grid.values(), indexing="ij"), axis=-1)
    return nodes, excess_at(nodes.reshape(-1, len(grid))).reshape(nodes.shape[:-1])


def lay_grid(
    fitted: FittedModel, variables: Mapping[str, Variable], x: str | None, y: str | None, at: Any
) -> tuple[ReferenceGrid, dict[str, Floats]]:
    """The model with its other variables held still, and the points along each axis."""
    at = read_at(at, fitted.spec)
    names = _choose_axes(fitted, variables, x, y, at)
    grid = {name: axis_points(variables[name], GRID_POINTS[len(names)]) for name in names}
    return ReferenceGrid.of(fitted, variables, names, at), grid


def _choose_axes(
    fitted: FittedModel,
    variables: Mapping[str, Variable],
    x: str | None,
    y: str | None,
    at: dict[str, Any],
) -> list[str]:
    """The columns asked for, completed with the formula's first numbers that `at` leaves free."""
    spec, chosen = fitted.spec, [name for name in (x, y) if name is not None]
    require_variables("x or y", chosen, spec)
    for name in chosen:
        if variables[name].extent is None:
            raise IrlsError(
                f"{name} is not a number, so it cannot be an axis. Hold it at one level, with "
                f"at={{{name!r}: level}}, or use plot_effect({name!r})."
            )
        if name in at or x == y:
            raise IrlsError(f"{name} is given twice. Name it in only one of x=, y= and at=.")
    free = (
        name
        for name in spec.variables
        if variables[name].extent is not None and variables[name].counts is None
        if name not in at and name not in chosen
    )
    names = [next(free, None) if name is None else name for name in (x, y)]
    if names == [None, None]:
        raise IrlsError(
            "A boundary needs a numeric variable that at= leaves free, and this model has none. "
            "Use plot_effect() or predict()."
        )
    return [name for name in names if name is not None]


def _crossed_edges(nodes: Floats, excess: Floats) -> tuple[list[Ints], Floats, Floats]:
    """The grid's edges on which `excess` changes sign.

    For each axis, an array numbers the crossed edges along it, and has −1 for the others. The two
    ends of the crossed edges follow, each of shape (edges, axes).
    """
    side = np.where(np.isnan(excess), np.nan, excess >= 0)
    edges, starts, ends, count = [], [], [], 0
    for axis in range(excess.ndim):
        crossed = np.abs(np.diff(side, axis=axis)) == 1
        edges.append(np.where(crossed, count + crossed.cumsum().reshape(crossed.shape) - 1, -1))
        starts.append(np.delete(nodes, -1, axis)[crossed])
        ends.append(np.delete(nodes, 0, axis)[crossed])
        count += int(crossed.sum())
    return edges, np.concatenate(starts), np.concatenate(ends)


def _roots(excess_at: Excess, starts: Floats, ends: Floats) -> tuple[Floats, Mask]:
    """A point on each edge, and whether it is a root rather than a jump, a pole or a gap."""
    from scipy.optimize.elementwise import find_root

    if not len(starts):
        return starts, np.zeros(0, bool)

    def along(share: Floats, edge: Ints) -> Floats:
        start, end = starts[edge], ends[edge]
        return np.clip(start + share[:, None] * (end - start), start, end)

    every = np.arange(len(starts))
    search = find_root(  # type: ignore[call-overload]
        lambda share, edge: excess_at(along(share, edge)),
        (np.zeros(len(starts)), np.ones(len(starts))),
        args=(every,),
        tolerances={"xatol": 1e-18, "fatol": 1e-13},
    )
    points = along(np.nan_to_num(search.x), every)
    return points, np.abs(excess_at(points)) <= _LARGEST_MISS


def _segments(excess: Floats, edges: list[Ints]) -> Ints:
    """The pairs of crossed edges that the boundary joins, within each cell of the grid."""
    across, up = edges
    # Bottom, left, top, right: the first two meet at the cell's first node.
    sides = np.stack([across[:, :-1], up[:-1], across[:, 1:], up[1:]], axis=-1)
    crossings = (sides >= 0).sum(axis=-1)
    simple, saddles = sides[crossings == 2], sides[crossings == 4]
    # In a saddle, the diagonal with the larger product stays connected: exact for an interaction.
    joined = (excess[:-1, :-1] * excess[1:, 1:] > excess[1:, :-1] * excess[:-1, 1:])[crossings == 4]
    saddles[joined] = saddles[joined][:, [0, 3, 1, 2]]
    return np.concatenate([simple[simple >= 0].reshape(-1, 2), saddles.reshape(-1, 2)])


def _chains(segments: Ints, found: Mask) -> Iterator[list[int]]:
    """The points in order along each piece. A closed piece ends where it starts."""
    neighbours: dict[int, list[int]] = {point: [] for point in np.flatnonzero(found).tolist()}
    for first, second in segments[found[segments].all(axis=1)].tolist():
        neighbours[first].append(second)
        neighbours[second].append(first)
    seen: set[int] = set()
    for start in sorted(neighbours, key=lambda point: len(neighbours[point])):  # open ends first
        if start in seen:
            continue
        chain = [start]
        while neighbours[chain[-1]]:
            following = neighbours[chain[-1]].pop()
            neighbours[following].remove(chain[-1])
            chain.append(following)
        seen.update(chain)
        yield chain


@dataclass(frozen=True)
class Regions:
    """The model over one or two numbers, whose points in the data's range are the `grid`."""

    reference: ReferenceGrid
    grid: dict[str, Floats]

    def probabilities(self, grid: Mapping[str, Floats]) -> Floats:
        """Each outcome's probability at the nodes of any grid, of shape (outcomes, *axes)."""
        nodes = np.meshgrid(*grid.values(), indexing="ij")
        with warnings.catch_warnings(action="ignore", category=IrlsWarning):  # of extrapolation
            eta = self.reference.eta({name: n.ravel() for name, n in zip(grid, nodes, strict=True)})
        return self.reference.fitted.distribution.mean(eta).reshape(-1, *nodes[0].shape)
