"""The integral over the random effects, and its exact gradient.

Laplace's approximation to the loss is its value at the modes, plus ½ log det M. Quadrature refines
it at nodes that move with the modes and with M, so one formula gives the gradient of both.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from irls.arrays import Floats
from irls.fitting.mixed.modes import Modes
from irls.matrix.elimination import product, transposed
from irls.matrix.random_design import Blocks, congruent


@dataclass
class Integral:
    """The `loss`, and the means over the effects that its gradient is made of.

    Those are of each row's `score`, of its loss's slopes in the `other` predictors, and for each
    grouping of Z′score·u′ (`by_factors`). With all else held, the loss falls by `by_modes`′dm as
    the modes move, and rises by ½ tr(`by_system`·dM).
    """

    modes: Modes
    loss: float
    score: Floats
    other: list[Floats]
    by_factors: list[Floats]
    by_modes: Floats
    by_system: Blocks
    hessian: Floats | None = None

    @classmethod
    def by_laplace(cls, modes: Modes) -> "Integral":
        pairs = zip(*map(modes.design.split, (modes.score_sums, modes.effects)), strict=True)
        return cls(
            modes,
            modes.loss + modes.system.log_determinant / 2,
            modes.rows.score,
            [slopes.loss for slopes in modes.slopes],
            [sums[:, None] * effects for sums, effects in pairs],
            modes.gradient,
            modes.covariance,
        )

    def __post_init__(self) -> None:
        modes, design = self.modes, self.modes.design
        # With M⁻¹ for `by_system`, this is the variance of each row's η given the responses.
        self.variances = design.quadratic(congruent(modes.factors, self.by_system))
        through_weights = (
            self.variances * modes.response.curvature_slope(modes.shift, modes.rows) / 2
        )
        by_modes = modes.scaled(design.tdot(through_weights)) - self.by_modes
        self._adjoint = modes.system.solve(by_modes)
        self.adjoint_shift = modes.dot(self._adjoint)
        self._indirect = through_weights - modes.rows.curvature * self.adjoint_shift
        # The modes are a small step short of their optimum.
        self.loss += float((by_modes + self.by_modes / 2) @ modes.step)

    @cached_property
    def by_predictors(self) -> list[Floats]:
        """The loss's derivatives in each row's η, and in its other predictors."""
        others = [
            direct + self.variances * slopes.curvature / 2 + self.adjoint_shift * slopes.score
            for direct, slopes in zip(self.other, self.modes.slopes, strict=True)
        ]
        return [self._indirect - self.score, *others]

    def by_cells(self) -> list[tuple[int, tuple[int, int], Floats]]:
        """The gradient in each Λ, in pieces of shape (effects, effects, cells).

        Each comes with its grouping, and the pair of groupings whose cells it has.
        """
        modes, design = self.modes, self.modes.design
        vectors = design.tdot(self._indirect), modes.effects, modes.score_sums, self._adjoint
        parts = zip(*map(design.split, vectors), self.by_factors, strict=True)
        pieces = [
            (j, (j, j), sums[:, None] * effects + scores[:, None] * adjoint - direct)
            for j, (sums, effects, scores, adjoint, direct) in enumerate(parts)
        ]
        for (j, k), gram in modes.gram.items():
            inverse = self.by_system[j, k]
            scaled = product(modes.factors[k][:, :, None], transposed(inverse))
            pieces.append((j, (j, k), product(gram, scaled)))
            if j != k:
                scaled = product(modes.factors[j][:, :, None], inverse)
                pieces.append((k, (j, k), product(transposed(gram), scaled)))
        return pieces

    def factor_gradients(self) -> list[Floats]:
        gradients = [np.zeros_like(factor) for factor in self.modes.factors]
        for j, _, piece in self.by_cells():
            gradients[j] += piece.sum(axis=-1)
        return gradients
