"""The ridge penalty ½λΣβⱼ², over all coefficients but the intercept (Hoerl and Kennard, 1970)."""

import math
from dataclasses import dataclass

import numpy as np

from irls import formatting
from irls.arrays import Floats
from irls.errors import IrlsError
from irls.models.likelihood import Likelihood
from irls.models.model import Model
from irls.optimize.objective import Objective
from irls.optimize.quadratic import Quadratic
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

    @property
    def settings(self) -> dict[str, bool | float]:
        return super().settings | {"ridge": self.strength}

    def objective(self, likelihood: Likelihood, has_intercept: bool) -> Objective:
        basis = likelihood.rows.basis
        return Quadratic(likelihood, self.strengths(basis.n_columns, has_intercept), basis)

    def strengths(self, n_columns: int, has_intercept: bool) -> Floats:
        strengths = np.full(n_columns, self.strength)
        strengths[:has_intercept] = 0
        return strengths

    def errors_for_sampling_weights(self) -> CovType:
        return "nonrobust"

    def steadier_options(self, model: Model) -> tuple[str, str]:
        return super().steadier_options(model)[0], "a larger ridge="

    def require_tests(self, what: str, model: Model) -> None:
        firth = "; for separated data, firth=True has valid tests" * model.family.takes_firth
        raise IrlsError(
            f"{what} is not valid for a ridge fit, whose estimates are biased on purpose. "
            f"Refit without ridge={firth}."
        )

    def caution(self, scale: float) -> str:
        spread = formatting.number(math.sqrt(scale / self.strength), decimals=0)
        return (
            "Ridge shrinks the estimates towards zero, so no test or p-value is valid. Standard "
            "errors and intervals come from the inverse penalised Hessian. The errors are "
            "approximate posterior standard deviations, under a normal prior with mean 0 and "
            f"standard deviation {spread} on each coefficient but the intercept."
        )
