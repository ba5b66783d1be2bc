"""Sums of predictions under each of some settings, and their gradients."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from irls.arrays import Floats, Ints
from irls.columns.table import Table
from irls.effects.counterfactuals import GRADIENT, LIMITS, VALUE, Counterfactual, Patched, Setting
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
        if (interpolated := self._interpolated(rows)) is not None:
            return interpolated
        if rows.fitted.estimate.limit is None:
            return np.array([self._sums(rows, rows.under(each)) for each in self.settings])
        # Rows that are at a limit whatever the setting add a known amount, and no error.
        always, found = np.isinf(rows.eta), []
        for changed in map(rows.under, self.settings):
            always &= (is_infinite := np.isinf(changed.eta))
            found.append(self._sums(rows, changed, int(is_infinite.sum())))
        sums = np.array(found)
        sums[:, LIMITS] -= always.sum()
        return sums

    def _sums(self, rows: Counterfactual, changed: Counterfactual, at_limit: int = 0) -> Floats:
        design, eta, weights = changed.design, changed.eta, changed.weights
        if self.are_linear:
            value, gradient = float(eta.dot(weights)), design.tdot(weights)
        else:
            value, gradient = rows.fitted.model.sum_means(design, eta, weights)
        return rows.sums([value, at_limit, 0, 0], gradient, design)

    def _interpolated(self, rows: Counterfactual) -> Floats | None:
        """The sums for hundreds of levels at the price of a few, or None where that cannot be.

        A variable with no interaction adds one number c to every row's η, and the sums are smooth
        in c. A polynomial through Chebyshev's points then gives them to rounding error
        (Trefethen 2013, Approximation Theory and Approximation Practice, chapter 8).
        """
        spec, estimate, first = rows.fitted.spec, rows.fitted.estimate, self.settings[0]
        if len(self.settings) <= _NODES[1] or not estimate.is_ordinary:
            return None
        part, columns = spec.part_using(first.values)
        is_shift = len(columns) and first.fixes(part.variables)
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
        if (sums := self._through_nodes(rows, columns, shifts)) is not None:
            # Each node had ones in the variable's own columns.
            for start in range(GRADIENT, sums.shape[1], len(spec.column_names)):
                sums[:, start + columns] *= self._codings
        return sums

    def _through_nodes(self, rows: Counterfactual, columns: Ints, shifts: Floats) -> Floats | None:
        design = Patched(rows.design, columns, Design.of(np.ones((len(columns), 1))))
        middle, reach = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, 1e-3)

        def at(nodes: Floats) -> Floats:
            linears = (rows.rest(columns) + middle + reach * node for node in nodes)
            changed = (replace(rows, design=design, linear=linear) for linear in linears)
            return np.array([self._sums(rows, each) for each in changed])

        nodes = np.cos(np.linspace(0, np.pi, _NODES[0]))
        sums, watched = at(nodes), [VALUE, GRADIENT + columns[0]]
        for count in (count for count in _NODES[1:] if count < len(shifts)):
            between = np.cos(np.linspace(0, np.pi, count))[1::2]
            found, guessed = at(between), _polynomial(nodes, sums[:, watched], between)
            nodes, sums = np.append(nodes, between), np.concatenate([sums, found])
            if np.allclose(guessed, found[:, watched], _AGREEMENT, 0):
                return _polynomial(nodes, sums, (shifts - middle) / reach)
        return None


def _polynomial(nodes: Floats, values: Floats, points: Floats) -> Floats:
    return np.asarray(scipy.interpolate.BarycentricInterpolator(nodes, values, rng=0)(points))
