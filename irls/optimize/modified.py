"""Objectives made from another: constrained, penalised or made safe for Newton's method."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.matrix.basis import Basis
from irls.matrix.cholesky import factorize
from irls.optimize.objective import Objective, Point

_DIFFERENCE_STEP, _MOST_MOVE = 1e-4, 1e-2  # in standard errors, and in η
_FLAT = 1e-8


@dataclass(slots=True)
class Restricted:
    """The objective at β = origin + free·u, as a function of u. `free` has the shape (p, k).

    This holds p − k combinations of β fixed. Unlike dropping columns, it leaves a penalty as it is.
    """

    objective: Objective
    origin: Floats
    free: Floats

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.objective.at(self.origin + self.free @ beta, with_hessian)
        hessian = None if point.hessian is None else self.free.T @ point.hessian @ self.free
        return point._replace(beta=beta, gradient=self.free.T @ point.gradient, hessian=hessian)

    def information(self, beta: Floats) -> Floats:
        information: Floats = self.objective.information(self.origin + self.free @ beta)
        return self.free.T @ information @ self.free


@dataclass(slots=True)
class Quadratic:
    """The objective plus ½β′Sβ. `at` takes γ, and `basis` gives β = Tγ.

    `strengths` is the matrix S, or only its diagonal if it has nothing else.
    """

    objective: Objective
    strengths: Floats
    basis: Basis

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point, coefficients = self.objective.at(beta, with_hessian), self.basis.expand(beta)
        penalty_gradient = self._times(coefficients)
        return point._replace(
            loss=point.loss + float(penalty_gradient @ coefficients) / 2,
            gradient=point.gradient + self.basis.contract(penalty_gradient),
            hessian=None if point.hessian is None else self._penalised(point.hessian),
        )

    def information(self, beta: Floats) -> Floats:
        return self._penalised(self.objective.information(beta))

    def _times(self, beta: Floats) -> Floats:
        return self.strengths @ beta if self.strengths.ndim == 2 else self.strengths * beta

    def _penalised(self, hessian: Floats) -> Floats:
        """H + T′ST, computed in place."""
        if len(self.basis.replaced) or self.strengths.ndim == 2:
            matrix = self.strengths if self.strengths.ndim == 2 else np.diag(self.strengths)
            hessian += self.basis.contract(self.basis.contract(matrix).T)
        else:
            hessian[np.diag_indices_from(hessian)] += self.strengths[self.basis.columns]
        return hessian


@dataclass(slots=True)
class Downhill:
    """An objective that is convex in its first `n_convex` coordinates, with a positive definite
    Hessian.

    Where the profile of the others has too little curvature, it is raised. Newton's step then goes
    downhill, and changes them by at most about half. Near a minimum the Hessian is left as it is.
    """

    objective: Objective
    n_convex: int

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point, last = self.objective.at(beta, with_hessian), slice(self.n_convex, None)
        profile = None if point.hessian is None else profile_axes(point.hessian, self.n_convex)
        if profile is None or point.hessian is None:  # a two-part model may not be convex in them
            return with_positive_curvature(point)
        curvatures, axes = profile
        reach = (1 + np.abs(beta[last] @ axes[last])) / 2
        raised = np.maximum(np.abs(curvatures), np.abs(point.gradient @ axes) / reach).clip(_FLAT)
        hessian = point.hessian.copy()
        hessian[last, last] += axes[last] * (raised - curvatures) @ axes[last].T
        return point._replace(hessian=hessian)

    def information(self, beta: Floats) -> Any:
        return self.objective.information(beta)


def profile_axes(hessian: Floats, count: int) -> tuple[Floats, Floats] | None:
    """The principal curvatures in the coordinates after the first `count`, as those follow them to
    their optimum, and the directions. It is None unless the first have a minimum.
    """
    first = factorize(hessian[:count, :count])
    if first is None or not np.isfinite(hessian).all():
        return None
    followed = np.eye(len(hessian))[:, count:]
    for column, beside in zip(followed.T, hessian[count:, :count], strict=True):
        column[:count] = -first.solve(beside)
    curvatures, axes = np.linalg.eigh(hessian[count:] @ followed)
    return curvatures, followed @ axes


@dataclass(slots=True)
class Differenced:
    """An objective whose Hessian comes from differences of its exact gradient.

    The steps are taken where its own, approximate Hessian is the identity, so that each moves the
    loss by about as much. That Hessian is exact already in the first `n_exact` coordinates. A far
    row of little weight would move too much, so steps are short by X′X too, which is `gram`.
    """

    objective: Downhill
    n_exact: int
    gram: Floats
    is_central: bool = False
    """Whether to step both ways. That costs twice as much, and lets the steps be longer."""

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        point = self.objective.at(beta, with_hessian)
        if point.hessian is None or not np.isfinite(point.loss):
            return point
        # Where the loss is flat, a step is still small.
        guess = point.hessian + np.diag(np.arange(len(beta)) >= self.objective.n_convex)
        if factorize(guess) is None:
            return point
        root = np.linalg.cholesky(guess)
        steps, hessian = np.linalg.inv(root), np.eye(len(beta))
        own = steps[:, : len(self.gram)]
        moves = np.sqrt(np.abs((own @ self.gram * own).sum(axis=1)))
        lengths = _DIFFERENCE_STEP / np.maximum(moves * _DIFFERENCE_STEP / _MOST_MOVE, 1)
        rest, lengths = slice(self.n_exact, None), lengths * (10 if self.is_central else 1)
        moved = [self.objective.at(beta + step, False) for step in (lengths[:, None] * steps)[rest]]
        if not self.n_exact:  # an objective with an inner loop ends that more closely this time
            point = self.objective.at(beta, False)
        rises = np.reshape([each.gradient - point.gradient for each in moved], (-1, len(beta)))
        if self.is_central:
            back = (
                self.objective.at(beta - step, False) for step in (lengths[:, None] * steps)[rest]
            )
            rises = (rises + point.gradient - np.array([each.gradient for each in back])) / 2
        hessian[rest] = rises @ steps.T / lengths[rest, None]
        hessian[: self.n_exact, self.n_exact :] = hessian[self.n_exact :, : self.n_exact].T
        # Of an entry's two differences, that over the longer step has less rounding error.
        hessian *= lengths[:, None] ** 2 / np.add.outer(lengths**2, lengths**2)
        return point._replace(hessian=root @ (hessian + hessian.T) @ root.T)

    def information(self, beta: Floats) -> Any:
        return self.objective.information(beta)


def with_positive_curvature(point: Point) -> Point:
    """The point, with any clearly negative curvature of its Hessian turned positive."""
    hessian = point.hessian
    if hessian is None or factorize(hessian) is not None or not np.isfinite(hessian).all():
        return point
    sizes = np.sqrt(np.abs(hessian.diagonal())).clip(min=1e-150)
    curvatures, axes = np.linalg.eigh(hessian / sizes / sizes[:, None])
    if curvatures[0] > -_FLAT:  # singular, which is for the caller to find
        return point
    axes *= sizes[:, None]
    return point._replace(hessian=axes * np.abs(curvatures).clip(min=1e-3) @ axes.T)
