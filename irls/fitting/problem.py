"""What is to be fitted, and the objective that it gives the solver."""

from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family
from irls.fitting.newton import Control
from irls.formula.spec import Spec
from irls.objectives.firth import Firth
from irls.objectives.likelihood import Likelihood
from irls.objectives.objective import Objective
from irls.objectives.ridge import Ridge
from irls.sources.rows import Rows
from irls.sources.totals import Totals


@dataclass(slots=True)
class Problem:
    """`rows` are in the model's own columns. `null_*` describe the intercept-only model."""

    spec: Spec
    family: Family
    rows: Rows
    totals: Totals
    ridge: float
    firth: bool
    control: Control
    null_intercept: float
    null_loss: float

    @property
    def is_penalised(self) -> bool:
        """A penalty keeps every estimate finite."""
        return self.firth or self.ridge > 0

    def ridge_strengths(self) -> Floats:
        strengths = np.full(self.rows.basis.n_columns, self.ridge)
        strengths[: self.spec.has_intercept] = 0
        return strengths

    def objective(self, rows: Rows, scoring: bool = False) -> Objective:
        likelihood = Likelihood(rows, self.family, scoring)
        if self.firth:
            return Firth(likelihood)
        return Ridge(likelihood, self.ridge_strengths(), rows.basis) if self.ridge else likelihood
