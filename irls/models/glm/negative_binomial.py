"""The negative binomial GLM, for counts that vary more than Poisson's."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from irls import formatting
from irls.arrays import Floats
from irls.families.counts import NegativeBinomial
from irls.families.family import Family
from irls.matrix.dummies import Dummies
from irls.models.glm.counts import RateGlm
from irls.models.glm.cox_reid import CoxReid
from irls.models.glm.theta import Profile
from irls.models.model import FitStatistics, Model
from irls.optimize.newton import Control
from irls.optimize.objective import Objective, Point
from irls.sources.rows import Rows
from irls.sources.totals import Totals


@dataclass(frozen=True)
class NegativeBinomialGlm(RateGlm):
    """It starts as the Poisson model, θ = ∞, and `with_nuisance` then estimates θ.

    A θ that the user fixed is left as it is.
    """

    family: NegativeBinomial
    theta_se: float = math.nan

    _totals = None
    _wider_families = "'quasipoisson', or with many rows for each coefficient drop theta="

    def with_nuisance(
        self,
        rows: Rows,
        totals: Totals,
        optimum: Point,
        objective: Callable[[Model], Objective],
        control: Control,
        effects: Dummies | None = None,
    ) -> tuple[Model, Floats] | None:
        if self.family.fixed:
            return None

        def loss(family: Family) -> Objective:
            return objective(RateGlm(family))

        adjustment = None if effects is None else CoxReid(rows, effects)
        profile = Profile(self.family, rows, loss, control, adjustment)
        family, theta_se, gamma = profile.peak(optimum, totals.response / totals.weight)
        return NegativeBinomialGlm(family, theta_se), gamma

    def with_nuisance_fixed(self) -> Model:
        return RateGlm(self.family)

    def overdispersion(self, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
        return super().overdispersion(rows, gamma, sums) if self.family.fixed else math.nan

    @property
    def nuisance(self) -> dict[str, float]:
        return {"theta": self.family.theta, "theta_se": self.theta_se}

    def without_errors(self) -> Self:
        return replace(self, theta_se=math.nan)

    def restored(self, nuisance: dict[str, float]) -> Self:
        family = replace(self.family, theta=nuisance["theta"])
        return replace(self, family=family, theta_se=nuisance["theta_se"])

    def parameter_facts(self, sums: FitStatistics) -> dict[str, tuple[float, str]]:
        error = f"std err {formatting.number(self.theta_se)}" * math.isfinite(self.theta_se)
        return {"Theta": (self.family.theta, "fixed" if self.family.fixed else error)}

    def notes(self) -> list[str]:
        note = "The data show no overdispersion: theta is infinite, and the fit reduces to Poisson."
        return [note] * math.isinf(self.family.theta)
