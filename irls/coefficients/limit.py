"""Which coefficients and predictions are infinite in a fit on separated data, and their signs."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy

from irls.arrays import Floats, Ints, Mask
from irls.coefficients import cones
from irls.coefficients.null_space import NullSpace
from irls.matrix.equations import Linear

TIE_TOLERANCE = 1e-10  # relative to Σ|xⱼdⱼ|; a row that a direction d moves less is unmoved
# Fixed effects' directions come from an iterative solver, so they are scaled to where its error is
# well within the tolerances.
SOLVER_SCALE = 1e-4
PROBES = 3
_SAME = 1e-6


def signatures(space: NullSpace, design: Linear) -> Floats:
    """A hash of each row's x′D, where D is the null space: its product with one random vector."""
    mixture = np.random.default_rng(0).uniform(1, 2, space.directions.shape[1])
    return design.dot(space.directions @ mixture)


@dataclass(frozen=True)
class Limit:
    """β is a finite part, plus an infinite multiple of any direction that separates the rows.

    Those directions lie in `null_space`, that of the other rows. In its coordinates, changed by
    `whitening`, they are the u with `normals`·u > 0, and `direction` is one of them. `normals` has
    the shape (distinct separated rows, dimensions), and `nobs` counts the rows that have no loss.
    """

    null_space: NullSpace
    whitening: Floats
    normals: Floats
    direction: Floats
    nobs: float

    def reaches(self, design: Linear) -> Mask:
        """The rows whose η has no finite limit."""
        return self.null_space.moves(design, TIE_TOLERANCE)

    def limits(self, design: Linear) -> Floats:
        """The limit of η in rows that it `reaches`: ±inf, or NaN where the directions disagree."""
        _, first, alike = np.unique(
            signatures(self.null_space, design), return_index=True, return_inverse=True
        )
        return self.along(design.take(first).dot(self.null_space.directions))[alike]

    def added_to(self, eta: Floats, design: Linear) -> Floats:
        """η plus each row's limit, if it has one. Opposite infinities give NaN."""
        eta, rows = eta.copy(), np.flatnonzero(self.reaches(design))
        if len(rows):
            with np.errstate(invalid="ignore"):
                eta[rows] += self.limits(design.take(rows))
        return eta

    def beside(self, effect_directions: Floats) -> tuple["Limit", "Limit"]:
        """The limit of slopes and fixed effects together: in all directions, and in the slopes'.

        `effect_directions` has the change in the effects along each direction of the null space.
        """
        slopes = self.null_space.directions
        every = SOLVER_SCALE * np.vstack([slopes, effect_directions])
        of_slopes = NullSpace(every * slopes.any(axis=0))
        return replace(self, null_space=NullSpace(every)), replace(self, null_space=of_slopes)

    @property
    def for_passes(self) -> "Limit":
        """Enough to tell which rows are separated, and small enough to send to a Dask worker."""
        return replace(self, normals=self.normals[:0])

    @property
    def heading(self) -> Floats:
        """One direction in β along which the limit is reached."""
        return np.asarray(self.null_space.directions @ self.whitening @ self.direction)

    def of_first(self, count: int) -> "Limit":
        """The same limit, for only the first coefficients."""
        return replace(self, null_space=NullSpace(self.null_space.directions[:count]))

    @cached_property
    def columns(self) -> Ints:
        """The coefficients that have no finite estimate."""
        return np.flatnonzero(self.null_space.directions.any(axis=1))

    @cached_property
    def values(self) -> Floats:
        """The limits of those coefficients: ±inf, or NaN where the directions disagree."""
        return self.along(self.null_space.directions[self.columns])

    @cached_property
    def _cone(self) -> cones.Cone:
        return cones.Cone.of(self.normals, self.direction)

    def along(self, coordinates: Floats) -> Floats:
        """+inf for each x′D in the normals' cone, −inf if its negative is, and otherwise NaN."""
        if not len(self.normals):
            return np.full(len(coordinates), np.nan)
        points = cones.transformed(coordinates, self.whitening)
        signs = np.where(points @ self.direction < 0, -1.0, 1.0)
        points *= signs[:, None]
        return np.where(self._cone.holds(points), signs * np.inf, np.nan)


@dataclass(frozen=True)
class RowsAtLimit:
    """A way to recognise the rows that the fit predicts perfectly, and any that share their limit.

    The `null_space` has `PROBES` arbitrary directions of the slopes and effects that move no finite
    row. Two rows that they all move in the same proportion go to infinity together. The
    `signatures` are those moves at unit length, with the sign of a row that goes to +inf.
    """

    null_space: NullSpace
    signatures: Floats

    def limits(self, design: Linear) -> Floats:
        """Each row's η: ±inf, or NaN if it is not recognised."""
        moves = cones.unit_rows(design.dot(self.null_space.directions))
        nearest = partial(scipy.spatial.KDTree(self.signatures).query, distance_upper_bound=_SAME)
        rises, falls = nearest(moves)[0] < _SAME, nearest(-moves)[0] < _SAME
        return np.select([rises, falls], [np.inf, -np.inf], np.nan)
