"""The degrees of freedom that a saved model keeps, as the clusters would take too much room."""

from dataclasses import dataclass, field, replace

import numpy as np

from irls.arrays import Floats
from irls.inference.anova import anova
from irls.inference.fitted import FittedModel
from irls.inference.hypotheses import wald_or_nan
from irls.matrix.explicit import Explicit
from irls.sandwich.degrees import ByCoefficient, DegreesOfFreedom, Hypothesis, hypothesis_of


@dataclass(frozen=True)
class _Recording(DegreesOfFreedom):
    """Passes each question on to `degrees`, and notes the answers for joint `tests`."""

    degrees: DegreesOfFreedom
    tests: dict[Hypothesis, float] = field(default_factory=dict)

    def of(self, gradients: Explicit) -> Floats:
        return self.degrees.of(gradients)

    def joint(self, constraints: Floats) -> float:
        hypothesis = hypothesis_of(constraints)
        if hypothesis not in self.tests:
            self.tests[hypothesis] = self.degrees.joint(constraints)
        return self.tests[hypothesis]


def without_rows(fitted: FittedModel) -> ByCoefficient:
    """The degrees of freedom of the coefficients, each term, `anova` and the overall test."""
    assert fitted.covariance.degrees is not None
    recording = _Recording(fitted.covariance.degrees)
    watched = replace(fitted, covariance=replace(fitted.covariance, degrees=recording))
    for by in ("term", "variable"):
        anova(watched, None, by)
    for columns in (*fitted.parameters.of_term.values(), fitted.parameters.slopes):
        wald_or_nan(watched, columns)
    coefficients = np.asarray(fitted.df_coefficients)
    columns, bounds = fitted.estimate.basis.columns, recording.degrees.bounds()
    return ByCoefficient(coefficients, columns, bounds, recording.tests)
