"""Variables whose main effect is absorbed, and the estimates that are then not identified.

If the fixed effects account for a variable v, then adding any h(v) to η and taking it from the
effects fits just as well. An estimate is identified only if an arbitrary h does not move it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irls.arrays import Floats
from irls.columns.identify import arbitrary
from irls.effects.counterfactuals import Counterfactual, Measure
from irls.effects.means import Predictions
from irls.effects.slopes import Slope
from irls.fitting.fit import Fit
from irls.inference.fitted import FittedModel


def absorbed_variables(fit: Fit) -> list[str]:
    """The variables that the fixed effects or the groups' own intercepts account for.

    A variable that is a term by itself is left out, as its coefficient is then aliased.
    """
    spec = fit.spec
    if not fit.block.absorbs_intercept:
        return []
    own = {spec.factors[t.factors[0]].own_column for t in spec.terms if len(t.factors) == 1}
    names = [name for name in spec.free_variables if name not in own]
    if not names:
        return []
    return [name for name, absorbed in zip(names, fit.absorbs(names), strict=True) if absorbed]


@dataclass(frozen=True)
class Unidentified:
    """How far an arbitrary h of each of the `names` moves the sums of a `measure`.

    Its own sums have the shape (quantities, variables), and are 0 for what is identified.
    """

    measure: Measure
    names: Sequence[str]

    def is_additive(self, fitted: FittedModel) -> bool:
        """Whether h adds the same to the measure whatever the other variables are."""
        link = fitted.family.link.name
        if isinstance(self.measure, Slope) and self.measure.is_elasticity:
            return link == "log"
        return link == "identity" or getattr(self.measure, "are_linear", False)

    def sums(self, rows: Counterfactual) -> Floats:
        measure, tables = self.measure, [rows.table]
        if isinstance(measure, Predictions):
            tables = [setting.of(rows.table) for setting in measure.settings]
        counts_level = isinstance(measure, Predictions) or not self.is_additive(rows.fitted)
        sums = np.zeros((len(tables), len(self.names)))
        for j, name in enumerate(self.names):
            observed = arbitrary(rows.source.columns[name])
            for i, table in enumerate(tables):
                h = arbitrary(table.columns[name])
                is_sloped = isinstance(measure, Slope) and measure.name == name
                # h² serves as the slope of h, which is just as arbitrary.
                sums[i, j] = rows.weights @ (counts_level * (h - observed) + is_sloped * h**2)
        return sums
