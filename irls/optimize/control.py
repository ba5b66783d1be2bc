"""The settings of a descent, and its record."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from irls.arrays import Floats
from irls.matrix.cholesky import Factorization
from irls.optimize.objective import Point


@dataclass(frozen=True, slots=True)
class Control:
    """When to stop. The settings after `steady` are for the `Shortcuts`, and are off by default."""

    max_iter: int
    tolerance: float  # on the Newton decrement g′H⁻¹g, which is twice the loss still to be gained
    noise: float  # smaller differences in the loss are rounding error
    steady: bool = False  # the Hessian too must have stopped changing
    hessian_cost: float = 0.0  # in gradient-only passes; at 0, every step gets a new Hessian
    approximate: bool = False  # the objective's Hessian is not exact, so recent steps correct it
    loss_only: bool = False  # no errors are wanted, so the last point needs no Hessian
    patience: int = 0  # if not 0, pause after this many steps of linear convergence
    last_step: Callable[[Point], float] | None = None
    """The decrement below which a step from this point is taken unchecked, and ends the descent."""

    def steadied(self) -> "Control":
        """For far rows. Each step takes about a factor e off their weight, until it underflows."""
        return Control(self.max_iter + 1000, self.tolerance, self.noise, steady=True)


@dataclass(slots=True)
class NewtonResult:
    """The iterates of one descent and their losses, from the start to the last `point`."""

    point: Point
    betas: list[Floats]
    losses: list[float]
    decrements: list[float] = field(default_factory=list)
    converged: bool = False
    paused: bool = False
    curvature: Factorization | None = None  # the factorised Hessian at the optimum
    scored: bool = False  # that Hessian is the expected information, and not the observed

    @property
    def n_steps(self) -> int:
        return len(self.betas) - 1

    @property
    def is_stuck(self) -> bool:
        """Whether the last step was lost in rounding, as the next would be."""
        losses, decrements = self.losses, self.decrements
        return len(decrements) > 1 and losses[-1] == losses[-2] and decrements[-1] == decrements[-2]

    def move_to(self, point: Point) -> None:
        self.point = point
        self.betas.append(point.beta)
        self.losses.append(point.loss)

    def continued_by(self, more: "NewtonResult") -> "NewtonResult":
        """This descent, and then one that started where it ended."""
        betas, losses = self.betas[:-1] + more.betas, self.losses[:-1] + more.losses
        return replace(more, betas=betas, losses=losses)

    def unless_beaten_by(self, other: "NewtonResult", margin: float) -> "NewtonResult":
        """This descent, continued by the `other` if that ends lower by more than `margin`.

        If only the other has converged, it also wins a tie.
        """
        margin = -margin if other.converged and not self.converged else margin
        if not other.point.loss < self.point.loss - margin:
            return self
        skipped = sum(loss >= self.point.loss for loss in other.losses[:-1])
        betas, losses = other.betas[skipped:], other.losses[skipped:]
        return replace(other, betas=self.betas + betas, losses=self.losses + losses)
