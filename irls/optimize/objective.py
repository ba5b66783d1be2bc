"""The interface between the solver and everything that it minimises."""

from typing import NamedTuple, Protocol

from irls.arrays import Floats


class Point(NamedTuple):
    """An objective at `beta`, with its gradient of shape (p,) and its Hessian of shape (p, p).

    `eta_range` is the lowest and the highest linear predictor among the rows.
    """

    beta: Floats
    loss: float
    gradient: Floats
    hessian: Floats | None
    eta_range: tuple[float, float]


class Objective(Protocol):
    def at(self, beta: Floats, with_hessian: bool) -> Point:
        """The loss, which is inf or NaN outside the domain, and its derivatives."""

    def information(self, beta: Floats) -> Floats:
        """The expected Hessian, which is never indefinite."""
