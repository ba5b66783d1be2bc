"""The interface between the solver and everything that it minimises."""

from typing import Any, NamedTuple, Protocol

from irls.arrays import Floats


class Curvature(Protocol):
    """A Hessian, exact or not, that can be solved with."""

    def solve(self, vector: Floats, /) -> Floats: ...


class Solver(Curvature, Protocol):
    """An exact Hessian that is too large to form."""

    def diagonal(self) -> Floats:
        """Its diagonal, at least for the columns that can hold a far value."""


class Point(NamedTuple):
    """An objective at `beta`, with its gradient of shape (p,) and its Hessian of shape (p, p).

    `eta_range` is the lowest and the highest linear predictor among the rows. A Hessian that is
    too large to form comes as a `solver`.
    """

    beta: Floats
    loss: float
    gradient: Floats
    hessian: Floats | None
    eta_range: tuple[float, float]
    solver: Solver | None = None


class Objective(Protocol):
    def at(self, beta: Floats, with_hessian: bool) -> Point:
        """The loss, which is inf or NaN outside the domain, and its derivatives."""

    def information(self, beta: Floats) -> Any:
        """The expected Hessian, which is never indefinite, or None if it is too large to form."""
