"""The rows' likelihood given their random effects, which shift η. A mixed model integrates it.

Beside η a row may have other predictors, such as the gap between its two thresholds. A dispersion
counts as one, and is the last coefficient. Derivatives in those are found by differences.
"""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from irls.arrays import Floats
from irls.families.family import Family, RowDerivatives
from irls.families.saddle_point import factorial_rest
from irls.sources.batch import Batch

_STEP = 1e-4


class Slopes(NamedTuple):
    """The derivatives of a row's loss, score and curvature in another predictor, and the `second`
    derivative of its loss.
    """

    loss: Floats
    score: Floats
    curvature: Floats
    second: Floats


class Jacobian(NamedTuple):
    """The derivatives of a predictor in the coefficients at `columns`, with a row for each row."""

    columns: slice
    values: Floats


class GivenEffects(ABC):
    """Some rows at some coefficients. A shift has the rows as its last axis."""

    eta: Floats
    n_others = 0
    has_dispersion: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    """Whether the loss is quadratic in η, so that Laplace's approximation is exact."""

    @abstractmethod
    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        """The weighted derivatives in η, with one of the `other` predictors moved by a `step`."""

    @abstractmethod
    def tdot(self, values: list[Floats]) -> Floats:
        """A gradient in the coefficients, from the rows' gradients in η and in the others."""

    @abstractmethod
    def jacobians(self) -> list[Jacobian]:
        """Those of η and of the other predictors."""

    def curvature_slope(self, shift: Floats, rows: RowDerivatives) -> Floats:
        """dW/dη, where the derivatives at this shift are `rows`."""
        return (self.at(shift + _STEP).curvature - self.at(shift - _STEP).curvature) / (2 * _STEP)

    def slopes(self, shift: Floats, rows: RowDerivatives) -> list[Slopes]:
        found = []
        for other in range(self.n_others):
            ahead, behind = self.at(shift, other, _STEP), self.at(shift, other, -_STEP)
            loss, score, curvature = (np.array(ahead) - behind) / (2 * _STEP)
            second = (ahead.loss + behind.loss - 2 * rows.loss) / _STEP**2
            found.append(Slopes(loss, score, curvature, second))
        return found


class GlmRows(GivenEffects):
    def __init__(self, family: Family, batch: Batch, coefficients: Floats) -> None:
        self.family, self.batch = family, batch
        self.eta = batch.eta(coefficients[: batch.design.n_columns])

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        return self._of(self.family, shift)

    def _of(self, family: Family, shift: Floats) -> RowDerivatives:
        rows = family.fit_derivatives(self.eta + shift, self.batch.y)
        return RowDerivatives(*map(self.batch.weighted, rows))

    def tdot(self, values: list[Floats]) -> Floats:
        return self.batch.design.tdot(values[0])

    def jacobians(self) -> list[Jacobian]:
        return [Jacobian(slice(self.batch.design.n_columns), self.batch.design.by_row())]

    def curvature_slope(self, shift: Floats, rows: RowDerivatives) -> Floats:
        if self.has_dispersion or not self.family.is_canonical:
            return super().curvature_slope(shift, rows)
        return rows.curvature * self.family.link.mu_eta_log_slope(self.eta + shift)


class DispersedRows(GlmRows):
    """The last coefficient is a dispersion κ, and the loss is the whole negative log-likelihood."""

    n_others, has_dispersion = 1, True

    def __init__(self, family: Family, batch: Batch, coefficients: Floats) -> None:
        super().__init__(family, batch, coefficients)
        self.dispersion = float(coefficients[-1])

    def tdot(self, values: list[Floats]) -> Floats:
        return np.append(super().tdot(values), values[1].sum())

    def jacobians(self) -> list[Jacobian]:
        (of_eta,) = super().jacobians()
        last = slice(of_eta.columns.stop, of_eta.columns.stop + 1)
        return [of_eta, Jacobian(last, np.ones((len(self.eta), 1)))]


class NegativeBinomialRows(DispersedRows):
    """κ is 1/√θ. Like a standard deviation it can reach 0, and its sign does not matter."""

    def __init__(self, family: Family, batch: Batch, coefficients: Floats) -> None:
        super().__init__(family, batch, coefficients)
        self._unit = abs(self.dispersion) + 1 / math.sqrt(1 + batch.y.max())
        self._families = {step: self._family(step) for step in (0.0, _STEP, -_STEP)}

    def _family(self, step: float) -> tuple[Family, Floats]:
        """The family at a step from κ, and what its loss leaves out."""
        square, batch = (self.dispersion + self._unit * step) ** 2, self.batch
        family = self.family.with_nuisance(theta=1 / square if square > 1e-30 else math.inf)
        rest = -family.constant(batch.y, batch.row_weights)
        if not family.from_saturated:
            rest -= batch.weighted(family.saturated_loss(batch.y))
        return family, rest

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        family, rest = self._families[step]
        loss, score, curvature = self._of(family, shift)
        return RowDerivatives(loss + rest, score, curvature)

    def slopes(self, shift: Floats, rows: RowDerivatives) -> list[Slopes]:
        """Those in κ itself, since the steps' unit differs from one set of rows to another."""
        ((loss, score, curvature, second),), unit = super().slopes(shift, rows), self._unit
        return [Slopes(loss / unit, score / unit, curvature / unit, second / unit**2)]


class GammaRows(DispersedRows):
    """κ is the logarithm of the coefficient of variation, and a weight multiplies the shape."""

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        batch, precision = self.batch, np.exp(-2 * (self.dispersion + step))
        shape = precision * (np.ones(1) if batch.weights is None else batch.per_copy(batch.weights))
        rest = factorial_rest(shape) - np.log(shape) + np.log(batch.y)
        loss, score, curvature = (precision * each for each in self._of(self.family, shift))
        return RowDerivatives(loss + _copies(batch) * rest, score, curvature)


class GaussianRows(DispersedRows):
    """κ is log σ, and a weight divides the variance."""

    is_linear = True

    def __init__(self, family: Family, batch: Batch, coefficients: Floats) -> None:
        super().__init__(family, batch, coefficients)
        self._residuals, self._copies = batch.y - self.eta, _copies(batch)
        self._precisions = batch.row_weights * np.exp(-2 * self.dispersion)
        own = 0.0 if batch.weights is None else np.log(batch.per_copy(batch.weights)) / 2
        self._rest = self._copies * (self.dispersion + math.log(2 * math.pi) / 2 - own)

    def at(self, shift: Floats, other: int = 0, step: float = 0.0) -> RowDerivatives:
        residuals = self._residuals - shift
        score = self._precisions * residuals
        return RowDerivatives(score * residuals / 2 + self._rest, score, self._precisions)

    def curvature_slope(self, shift: Floats, rows: RowDerivatives) -> Floats:
        return np.zeros_like(shift)

    def slopes(self, shift: Floats, rows: RowDerivatives) -> list[Slopes]:
        squares = rows.score * (self._residuals - shift)
        return [Slopes(self._copies - squares, -2 * rows.score, -2 * rows.curvature, 2 * squares)]


def _copies(batch: Batch) -> Floats | float:
    return 1.0 if batch.freq_weights is None else batch.freq_weights


def glm_rows(family: Family) -> type[GlmRows]:
    """The class for this family. A negative binomial's θ is a coefficient unless it is fixed."""
    if family.name == "negative_binomial" and not family.fixed:
        return NegativeBinomialRows
    return {"gaussian": GaussianRows, "gamma": GammaRows}.get(family.name, GlmRows)
