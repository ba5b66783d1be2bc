"""The likeliest random effects, by penalised IRLS (Bates et al., 2015).

The effects are Λu for a standard normal u, and A = ZΛ. The modes minimise Σ loss(η + Au) + u′u/2,
whose Hessian is M = I + A′WA.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from irls.arrays import Floats
from irls.distributions.given_effects import GivenEffects, Slopes
from irls.families.family import RowDerivatives
from irls.matrix.elimination import System
from irls.matrix.random_design import Blocks, RandomDesign, congruent
from irls.optimize.newton import DIVISORS

_MOST_STEPS = 300
_TIGHT, _LOOSE = 1e-18, 1e-4  # Newton decrements
_LEAST_SD = 1e-4
_SHARE = 1e-6  # of the decrement of the move from the last modes


class Modes:
    """The `effects` u at some coefficients and `factors` Λ, with the `rows` and the `system` M
    there.

    `step` is the small step that is left, and `gradient` is M times it. If no mode was found,
    `loss` is infinite.
    """

    loss: float

    def __init__(
        self,
        response: GivenEffects,
        design: RandomDesign,
        factorize: Callable[[Blocks], System],
        factors: list[Floats],
        last: "Modes | None",
    ) -> None:
        self.response, self.design, self.factors = response, design, factors
        self._factorize, self._transposes = factorize, [factor.T for factor in factors]
        tolerance = _TIGHT * design.size
        if last is None or response.is_linear:
            self._move_to(np.zeros(design.size))
        else:
            effects, distance = last._predicted(self)
            tolerance = max(tolerance, min(_SHARE * distance, _LOOSE))
            self._move_to(effects)
            if not self.loss < last.loss + distance + design.n_rows:  # too far to extrapolate
                self._move_to(np.zeros(design.size))
        if not self._descend(tolerance):
            self.loss = math.inf

    def dot(self, effects: Floats) -> Floats:
        """Au."""
        return self.design.dot(self.design.times(self.factors, effects))

    def scaled(self, sums: Floats) -> Floats:
        """A′v, from Z′v."""
        return self.design.times(self._transposes, sums)

    @cached_property
    def slopes(self) -> list[Slopes]:
        return self.response.slopes(self.shift, self.rows)

    @cached_property
    def covariance(self) -> Blocks:
        """M⁻¹, which is about the covariance of u given the rows."""
        return self.system.inverse()

    def precisions(self) -> Blocks:
        """Z′V⁻¹Z, for the working model's covariance V. It is Λ⁻ᵀ(I − M⁻¹)Λ⁻¹.

        A singular Λ is first moved a little from its boundary.
        """
        lifts = [np.diag(np.abs(f.diagonal()) < _LEAST_SD) * 2 * _LEAST_SD for f in self.factors]
        factors = [each + lift for each, lift in zip(self.factors, lifts, strict=True)]
        inverse = self.covariance
        if any(lift.any() for lift in lifts):
            inverse = self._factorize(congruent([f.T for f in factors], self.gram)).inverse()
        rest: Blocks = {
            (j, k): (j == k) * np.eye(*block.shape[:2])[:, :, None] - block
            for (j, k), block in inverse.items()
        }
        return congruent([np.linalg.inv(each).T for each in factors], rest)

    def _move_to(self, effects: Floats) -> None:
        self.effects, self.shift = effects, self.dot(effects)
        self.rows: RowDerivatives = self.response.at(self.shift)
        self.loss = float(self.rows.loss.sum() + effects @ effects / 2)

    def _predicted(self, new: "Modes") -> tuple[Floats, float]:
        """The modes at other coefficients to first order, and the decrement of that move."""
        design, changes = (
            self.design,
            [a - b for a, b in zip(new.factors, self.factors, strict=True)],
        )
        rise = (
            new.response.eta - self.response.eta + design.dot(design.times(changes, self.effects))
        )
        pull = design.times([change.T for change in changes], self.score_sums)
        pull -= self.scaled(design.tdot(self.rows.curvature * rise))
        move = self.system.solve(pull)
        return self.effects + self.step + move, float(pull @ move)

    def _descend(self, tolerance: float) -> bool:
        before, last_loss = math.inf, math.inf
        for count in range(_MOST_STEPS):
            if not math.isfinite(self.loss):
                return False
            if not (count and self.response.is_linear):
                self.gram = self.design.gram(self.rows.curvature)
                self.scaled_gram = congruent(self._transposes, self.gram)
                self.system = self._factorize(self.scaled_gram)
            self.score_sums = self.design.tdot(self.rows.score)
            self.gradient = self.scaled(self.score_sums) - self.effects
            self.step = self.system.solve(self.gradient)
            decrement = abs(float(self.gradient @ self.step))  # only rounding makes it negative
            if decrement <= tolerance or before / 4 < decrement < 1e-9:
                return math.isfinite(self.system.log_determinant)
            is_stuck = self.loss >= last_loss and decrement > before / 2
            if is_stuck or (count and self.response.is_linear):  # what is left is rounding error
                return decrement < _LOOSE and math.isfinite(self.system.log_determinant)
            start, step, before, last_loss = self.effects, self.step, decrement, self.loss
            highest = self.loss + 1e-11 * (abs(self.loss) + self.design.n_rows)
            for divisor in DIVISORS:
                self._move_to(start + step)
                if self.loss <= highest or decrement < 1e-4:
                    break
                step = step / divisor
            else:
                return False
        return False
