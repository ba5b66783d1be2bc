"""The ridge penalty ½λΣβⱼ², over all coefficients but the intercept (Hoerl and Kennard, 1970)."""

import math
from dataclasses import dataclass

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.distributions.likelihood import Loss
from irls.distributions.parameters import Parameters
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.spec import Spec
from irls.optimize.modified import Quadratic
from irls.optimize.objective import Objective
from irls.options import CovType
from irls.penalties.penalty import Penalty


@dataclass(frozen=True)
class Ridge(Penalty):
    strength: float

    keeps_finite = True
    splits_collinear = True
    allows_tests = False
    errors_name = "posterior"

    @property
    def label(self) -> str:
        return f"ridge={self.strength:g}"

    def objective(self, unpenalised: Loss, strengths: Floats) -> Objective:
        return Quadratic(unpenalised, strengths, unpenalised.rows.basis)

    def strengths(self, parameters: Parameters) -> Floats:
        return self.strength * shrinkage(parameters)

    def errors_for_sampling_weights(self) -> CovType:
        return "nonrobust"

    def steadier_options(self, family: Family, spec: Spec) -> tuple[str, str]:
        return super().steadier_options(family, spec)[0], "a larger ridge="

    def require_tests(self, what: str, family: Family) -> None:
        firth = "; for separated data, firth=True has valid tests" if family.takes_firth else ""
        raise IrlsError(
            f"{what} is not valid for a ridge fit, whose estimates are biased on purpose. "
            f"Refit without ridge={firth}."
        )

    def caution(self, scale: float) -> str:
        prior_sd = formatting.number(math.sqrt(scale / self.strength), decimals=0)
        return (
            "Ridge shrinks the estimates towards zero, so no test or p-value is valid. Standard "
            "errors and intervals come from the inverse penalised Hessian. The errors are "
            "approximate posterior standard deviations, under a normal prior with mean 0 and "
            f"standard deviation {prior_sd} on each coefficient but the intercept."
        )


def shrinkage(parameters: Parameters) -> Floats:
    """The S of a ridge's ½λβ′Sβ, or only its diagonal if it has nothing else.

    With three or more outcomes, the squares are of each coefficient less its mean over them all.
    That is scikit-learn's penalty, which no choice of baseline changes.
    """
    diagonal, count = np.ones(len(parameters)), len(parameters.outcomes)
    diagonal[parameters.intercepts] = 0
    if count < 2:
        return diagonal
    centring = np.eye(count) - 1 / (count + 1)
    return np.kron(centring, np.diag(diagonal[parameters.positions[0]]))
