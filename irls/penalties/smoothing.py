"""The penalty ½λ∫f″² on each smooth curve f (Wood, 2017, chapter 5)."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.distributions.likelihood import Loss
from irls.distributions.parameters import Parameters
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.spec import Spec
from irls.optimize.modified import Quadratic
from irls.optimize.objective import Objective
from irls.penalties.penalty import Curve, Penalty


@dataclass(frozen=True)
class Smoothing(Penalty):
    curves: tuple[Curve, ...] = ()  # type: ignore[misc]

    def objective(self, unpenalised: Loss, strengths: Floats) -> Objective:
        return Quadratic(unpenalised, strengths, unpenalised.rows.basis)

    def strengths(self, parameters: Parameters) -> Floats:
        strengths = np.zeros(len(parameters))
        for curve in self.curves:
            strengths[curve.columns[1:]] = curve.strength
        return strengths

    def steadier_options(self, family: Family, spec: Spec) -> tuple[str, str]:
        return super().steadier_options(family, spec)[0], "a smaller k= in s()"

    def require_profile(self) -> None:
        raise IrlsError("With smooths, the intervals are the Bayesian ones. Use method='wald'.")

    def summary_notes(self, profiled: bool) -> list[str]:
        return [
            "REML chose each curve's smoothness, and the errors are the Bayesian ones. A curve "
            "with 1 effective degree of freedom (edf) is a straight line. anova() has the "
            "tests of no effect and of a straight line in full."
        ]
