"""Sums of predictions under each of some settings, and their gradients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats, Mask
from irls.columns.table import Table
from irls.distributions.mean import Mean
from irls.effects.counterfactuals import GRADIENT, LIMITS, VALUE, Counterfactual, Patched, Setting
from irls.effects.prediction import equation_values
from irls.effects.variables import checked_column
from irls.errors import IrlsError
from irls.formula.encode import Encoder
from irls.matrix.design import Design

_NODES = (9, 17, 33, 65)
_AGREEMENT = 1e-6  # doubling the nodes squares the error, so what is used is right to 1e-12


@dataclass
class Predictions:
    """The mean, or the linear predictor, under each of some settings of the same variables."""

    settings: list[Setting]
    are_linear: bool = False
    _codings: Floats | None = None

    def sums(self, rows: Counterfactual) -> Floats:
        shifted = self._as_shifts(rows)
        if shifted is not None:
            return shifted
        if rows.fitted.estimate.limit is None:
            return np.array([self._sums(rows.under(each)) for each in self.settings])
        # Rows that are at a limit whatever the setting add a known amount, and no error.
        always, found = self._at_limit(rows), []
        for changed in map(rows.under, self.settings):
            at_limit = self._at_limit(changed)
            always &= at_limit
            found.append(self._sums(changed))
            found[-1][:, LIMITS] = at_limit.sum(axis=1)
        sums = np.array(found)
        sums[:, :, LIMITS] -= always.sum(axis=1)
        return sums

    def _at_limit(self, rows: Counterfactual) -> Mask:
        if self.are_linear:
            return np.array([np.isinf(eta) for eta, _ in _linears(rows)])
        return np.array([mean.at_limit for mean in rows.means])

    def _sums(self, changed: Counterfactual) -> Floats:
        weights = changed.weights
        if self.are_linear:
            pairs = ((eta, x.tdot(weights)) for eta, x in _linears(changed))
        else:
            pairs = ((mean.value, _gradient(changed, mean)) for mean in changed.means)
        return np.array([np.concatenate([[v.dot(weights), 0, 0, 0], g]) for v, g in pairs])

    def _as_shifts(self, rows: Counterfactual) -> Floats | None:
        """The sums if each setting only adds one number c to every row's η, and otherwise None.

        That holds for a variable with no interaction, and all the settings are then coded at once.
        """
        spec, estimate, first = rows.fitted.spec, rows.fitted.estimate, self.settings[0]
        part, columns = spec.part_using(first.values)
        is_plain = estimate.is_ordinary and rows.fitted.parameters.equations is None
        is_shift = len(columns) and is_plain and first.fixes(part.variables)
        if not is_shift or first.values.keys() & spec.offset_columns:
            return None
        if self._codings is None:
            values = {name: [each.values[name] for each in self.settings] for name in first.values}
            table = {n: checked_column(n, v, rows.table.columns[n]) for n, v in values.items()}
            try:
                self._codings = Encoder(part, Table(table, len(self.settings))).design().to_array()
            except IrlsError:
                return None  # one at a time, the message can name the setting
        shifts = self._codings @ estimate.finite_part[columns]
        design = Patched(rows.design, columns, Design.of(np.ones((len(columns), 1))))

        def at(constants: Floats) -> Floats:
            linears = (rows.linear_without(columns) + c for c in constants)
            changed = (replace(rows, design=design, linear=linear) for linear in linears)
            return np.array([self._sums(each)[0] for each in changed])

        sums = _interpolated(at, shifts, checked=[VALUE, GRADIENT + columns[0]])
        # The design had ones in the variable's own columns.
        sums[:, GRADIENT + columns] *= self._codings
        return sums[:, None]


def _gradient(rows: Counterfactual, mean: Mean) -> Floats:
    gradient: Floats = rows.predictors.tdot(mean.gradient * rows.weights)
    if mean.by_variance and rows.spread:
        by_variances = rows.spread.chain(mean.by_variance[0])
        gradient[rows.fitted.parameters.variances] += by_variances @ rows.weights
    return gradient


def _linears(rows: Counterfactual) -> list[tuple[Floats, Any]]:
    """Each linear predictor that a user is shown, and the matrix that makes it."""
    fitted = rows.fitted
    matrices = [e.on(rows.design) for e in fitted.shown_predictors.values()]
    pairs = [(equation_values(fitted, x, rows.offset), x) for x in matrices]
    return pairs or [(rows.eta, rows.predictors)]


def _interpolated(
    function: Callable[[Floats], Floats], points: Floats, checked: list[int]
) -> Floats:
    """A smooth function at hundreds of points, for the price of a few.

    A polynomial through Chebyshev's nodes gives it to rounding error (Trefethen 2013, Approximation
    Theory and Approximation Practice, chapter 8). The nodes double until the `checked` columns are
    predicted at the new ones.
    """
    counts = [count for count in _NODES[1:] if count < len(points)]
    if not counts:
        return function(points)
    middle, radius = (points.max() + points.min()) / 2, max(np.ptp(points) / 2, 1e-3)
    nodes = middle + radius * np.cos(np.linspace(0, np.pi, _NODES[0]))
    values = function(nodes)
    for count in counts:
        between = middle + radius * np.cos(np.linspace(0, np.pi, count))[1::2]
        found, predicted = function(between), _polynomial(nodes, values[:, checked], between)
        nodes, values = np.append(nodes, between), np.concatenate([values, found])
        if np.allclose(predicted, found[:, checked], _AGREEMENT, 0):
            return _polynomial(nodes, values, points)
    return function(points)


def _polynomial(nodes: Floats, values: Floats, points: Floats) -> Floats:
    return np.asarray(scipy.interpolate.BarycentricInterpolator(nodes, values, rng=0)(points))
