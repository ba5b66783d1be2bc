"""All that a fit is, apart from its rows."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.blocks.block import Block
from irls.coefficients.estimate import Estimate, SavedCovariance
from irls.distributions.description import Description
from irls.distributions.distribution import Distribution
from irls.distributions.mean import Mean, Spread
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.families.family import Family
from irls.fitting.fit import Fit, Trace
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.inference.covariance import Covariance
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.matrix.explicit import Explicit
from irls.penalties.penalty import Penalty
from irls.sandwich.degrees import ByCoefficient
from irls.threads import serial_blas


@dataclass(frozen=True)
class FittedModel:
    """Enough to print, test and predict. It is what `save` writes."""

    spec: Spec
    distribution: Distribution
    block: Block
    penalty: Penalty
    covariance: Covariance
    row_counts: RowCounts
    estimate: Estimate
    statistics: FitStatistics
    trace: Trace
    predictor: int | None = None
    """The one that this is a view of, where each outcome has a predictor. See `by_predictor`."""
    whole: Spec | None = None
    """In a view of one of two parts, `spec` is that part's, and this is the model's."""

    @classmethod
    def of(cls, fit: Fit, covariance: Covariance) -> "FittedModel":
        """Estimate a fit's covariance, and keep all of the fit but its rows."""
        matrix: Floats | SavedCovariance
        if reason := fit.penalty.without_errors:
            matrix, uninformed, missed = SavedCovariance.absent(len(fit.gamma), reason), None, None
        else:
            covariance, matrix, uninformed, missed = covariance.estimate(fit)
            if fit.family.needs_its_variance and not covariance.trusts_likelihood:
                covariance = replace(covariance, overdispersion=fit.overdispersion())
        estimate = Estimate(
            fit.basis,
            fit.gamma,
            matrix,
            fit.aliased,
            fit.collinearity,
            fit.limit,
            uninformed,
            missed,
        )
        family = fit.family
        if covariance.sampling_weights:  # a nuisance parameter's error comes from the likelihood
            family = family.with_nuisance(theta_se=math.nan)
        fitted = cls(
            fit.spec,
            replace(fit.model.distribution, family=family),
            fit.block,
            fit.penalty,
            covariance,
            fit.row_counts,
            estimate,
            fit.statistics,
            fit.trace(),
        )
        light = replace(fitted, covariance=replace(covariance, degrees=None))  # see `for_passes`
        about = fit.spec, fit.statistics, fit.aliased, fit.data.rows, light.eta
        examined = fitted.distribution.examined(*about)
        return fitted if examined is fitted.distribution else replace(fitted, distribution=examined)

    @property
    def family(self) -> Family:
        return self.distribution.family

    @cached_property
    def parameters(self) -> Parameters:
        return self.block.parameters(self.distribution.parameters(self.whole or self.spec))

    @property
    def nuisance(self) -> dict[str, float]:
        """The estimates besides β and the dispersion, by name."""
        return self.family.nuisance | self.block.variances

    @cached_property
    def description(self) -> Description:
        spec, sums = self.spec, self.statistics
        words = self.distribution.describe(spec, sums, self.estimate.limit, self.predictor)
        words = self.block.describe(words, self.family, spec, self.row_counts, sums)
        if self.penalty.curves:
            alternatives = f"ns(x, 3) in place of each smooth, and {words.finite_alternatives}"
            return replace(words, finite_alternatives=alternatives)
        return words

    def means(self, eta: Floats, spread: Spread | None) -> Iterable[Mean]:
        """The predictions with their derivatives, averaged over any `spread` of random effects."""
        return self.block.means(self.distribution, eta, spread)

    @property
    def shown_predictors(self) -> dict[Any, Equations]:
        """Of several η, those that a user is shown: by outcome, or a single one under None."""
        shown = self.distribution.predictors(self.spec)
        return {key: each.widened(len(self.parameters)) for key, each in shown.items()}

    @property
    def in_new_groups(self) -> "FittedModel":
        """This model as it predicts for groups that it has not seen."""
        random = self.block.random
        return replace(self, block=replace(random, effects=())) if random else self

    def level_counts(self, term: int, sums: FitStatistics | None = None) -> Floats:
        """The events and totals, of shape (2, cells), behind the ratios of a term of factors."""
        sums = sums or self.statistics
        return self.distribution.level_counts(self.spec, sums, term, self.predictor or 0)

    @cached_property
    def for_rows(self) -> "FittedModel":
        """The model that predicts: under fixed effects, one with a coefficient for every level."""
        found = self.block.as_columns(self.spec, self.estimate)
        if found is None:
            return self
        return replace(self, spec=found[0], estimate=found[1], block=type(self.block)())

    @property
    def for_passes(self) -> "FittedModel":
        """`for_rows` without the clusters' information, which need not travel to a Dask worker."""
        return replace(self.for_rows, covariance=replace(self.covariance, degrees=None))

    @property
    def n_parameters(self) -> float:
        """The coefficients that are not aliased, and the effects that are not redundant."""
        if self.penalty.without_errors:  # for the lasso, by Zou, Hastie and Tibshirani (2007)
            return int(np.count_nonzero(self.estimate.gamma))
        count: float = self.block.count_parameters(self.estimate)
        for curve in self.penalty.curves:  # each counts by its effective degrees of freedom
            count += curve.edf - int(np.isin(curve.columns, self.estimate.basis.columns).sum())
        return count

    def constraints_removing(self, columns: Ints) -> Floats:
        """Those on β, as columns, that test these coefficients. A whole smooth has its own."""
        curves = [each for each in self.penalty.curves if np.isin(each.columns, columns).all()]
        blocks = [np.zeros((len(self.parameters), each.tested.shape[1])) for each in curves]
        for block, curve in zip(blocks, curves, strict=True):
            block[curve.columns], columns = curve.tested, np.setdiff1d(columns, curve.columns)
        return np.hstack([self.estimate.constraints_removing(columns), *blocks])

    @property
    def n_estimated(self) -> float:
        """Those and any dispersion, which with random effects is a coefficient already."""
        random = self.block.random
        return self.n_parameters + (
            0 if random and random.has_dispersion else self.family.extra_parameters
        )

    @property
    def by_predictor(self) -> list["FittedModel"]:
        """A view of this fit for each outcome, part or threshold with its own slopes, or itself."""
        return [*map(self._view, range(len(self.parameters.headings)))] or [self]

    @property
    def by_part(self) -> list["FittedModel"]:
        """The views that have terms of their own, or else itself."""
        return self.by_predictor if self.spec.parts else [self]

    def _view(self, predictor: int) -> "FittedModel":
        if not self.spec.parts:
            return replace(self, predictor=predictor)
        spec, _ = self.spec.part(self.spec.parts[predictor].terms)
        tallies = [
            self.statistics.tallies[self.spec.factor_terms.index(t)] for t in spec.factor_terms
        ]
        sums = replace(self.statistics, tallies=tallies, exposures=None)
        return replace(self, predictor=predictor, spec=spec, whole=self.spec, statistics=sums)

    @property
    def positions(self) -> Ints:
        """The coefficient of each column of X."""
        places = self.parameters.positions[self.predictor or 0]
        return np.asarray(places[places >= 0] if self.whole else places)

    def eta(self, design: Design, offset: Floats | None) -> Floats:
        """The linear predictors of any rows: ±inf at a limit, NaN where they are not determined."""
        if self.parameters.equations is None:
            return self.estimate.eta(design, offset)
        eta = self.parameters.on(design).dot(self.estimate.finite_part)
        return self.with_limits(eta if offset is None else eta + offset, design)

    def with_limits(self, eta: Floats, design: Any) -> Floats:
        if self.estimate.is_ordinary:
            return eta
        return self.distribution.with_limits(
            eta, design, self.parameters, self.estimate.with_limits
        )

    def not_estimable_along(self, tangent: Any, eta: Floats) -> Mask:
        """The rows whose η turns NaN or infinite under any small step along `tangent`."""
        if not self.parameters.shape or self.parameters.equations is None:
            return self.estimate.not_estimable_along(self.parameters.on(tangent), np.isfinite(eta))
        leaves = np.zeros(eta.shape[1], bool)
        for equation, is_finite in self.distribution.contrasts(self.parameters.equations, eta):
            leaves |= self.estimate.not_estimable_along(equation.on(tangent), is_finite)
        return leaves

    def rows_without_error(self, design: Any) -> Mask | bool:
        """The rows whose prediction rests on a direction that a sandwich has no variance for."""
        found = self.estimate.rows_without_error(self.parameters.on(design))
        return np.asarray(np.any(found, axis=0)) if np.ndim(found) > 1 else found

    @property
    def family_and_link(self) -> str:
        return f"{self.family.label} ({self.family.link.name})"

    @property
    def quantity(self) -> str:
        """What is predicted, in words."""
        return self.description.quantity

    @property
    def mean_quantity(self) -> str:
        """With several outcomes the means are probabilities, whatever the coefficients compare."""
        response = self.spec.response
        return f"P({response.factor.code})" if response.outcomes else self.quantity

    @property
    def linear_quantity(self) -> str:
        """What the linear predictor is, in words."""
        link = self.family.link.name
        return self.quantity if link == "identity" else f"{self.quantity} on the {link} scale"

    @property
    def ratio_name(self) -> str | None:
        return self.description.ratio_name

    @property
    def df_model(self) -> float:
        constants = 1 if self.block.n_levels else len(self.parameters.intercepts)
        others = len(self.parameters) - int(self.parameters.reported.stop)
        return self.n_parameters - constants - others

    @property
    def df_resid(self) -> float:
        return self.statistics.nobs - self.n_parameters

    @property
    def df_dispersion(self) -> float:
        """The degrees of freedom of the dispersion, which are infinite if it is known."""
        return self.family.dispersion_df(self.statistics.df_finite)

    @property
    def df_inference(self) -> float:
        """The degrees of freedom of tests that have none of their own; infinite for z and χ²."""
        return self.covariance.df(self.df_dispersion)

    @cached_property
    def df_coefficients(self) -> float | Floats:
        """The coefficients' degrees of freedom: one number, or an array if they differ."""
        if (degrees := self.covariance.degrees) is None:
            return self.df_inference
        estimate = self.estimate
        with serial_blas, np.errstate(all="ignore"):
            found = degrees.of_coefficients(estimate.basis)
        return np.where(estimate.finite & ~estimate.without_error, found, np.nan)

    def df_of_predictions(self, gradients: Callable[[], Explicit]) -> float | Floats:
        """The predictions' degrees of freedom, or a lower bound if their own would be slow.

        `gradients` gives their gradients in γ, and is called only if they are needed.
        """
        if (degrees := self.covariance.degrees) is None:
            return self.df_inference
        if not degrees.is_quick:
            own, columns = np.asarray(self.df_coefficients), self.estimate.basis.columns
            degrees = ByCoefficient(own, columns, degrees.bounds())
        # A prediction that no coefficient moves has the error 0, whatever it is multiplied by.
        return np.nan_to_num(degrees.of(gradients()), nan=np.inf, posinf=np.inf)

    @property
    def r_squared(self) -> dict[str, float]:
        """The R² of a linear model, and under fixed effects its within R² too, by name."""
        sums = self.statistics
        if not self.family.is_least_squares or math.isnan(sums.loss) or sums.is_marginal:
            return {}
        left, total = sums.deviance(sums.loss), sums.deviance(sums.null_loss)
        found = {"rsquared": 1 - left / total if total else math.nan}
        if left + sums.explained_within > 0:  # it is NaN without fixed effects
            found["rsquared_within"] = sums.explained_within / (left + sums.explained_within)
        return found

    def log_likelihood(self, loss: float) -> float:
        return self.statistics.log_likelihood(self.family, loss)

    @property
    def reports_likelihood(self) -> bool:
        """Under sampling weights or a design, the likelihood and deviance are not the sample's."""
        return not (self.covariance.sampling_weights or self.spec.inputs.is_survey)

    @property
    def needs_sandwich(self) -> bool:
        """Whether weights, clusters or a design rule out model-based errors, and so penalties."""
        inputs = self.spec.inputs
        has_design = bool(inputs.weights or inputs.cluster or inputs.is_survey)
        return has_design and self.covariance.cov_type != "nonrobust"

    def chi_squared(self, gain: float) -> float:
        """A fall in the loss as a likelihood ratio, which is infinite for a perfect fit."""
        with np.errstate(all="ignore"):
            return float(np.divide(2 * gain, self.statistics.loss_scale))

    def information_criterion(self, price: float) -> float:
        """−2·llf plus `price` per parameter. NaN where that balance means nothing: for
        shrunken parameters, and under sampling weights or a design.
        """
        llf = self.log_likelihood(self.statistics.loss)
        is_valid = self.penalty.allows_tests and self.reports_likelihood
        return price * self.n_estimated - 2 * llf if is_valid else math.nan

    def require_likelihood(self, what: str, instead: str) -> None:
        """Refuse inference from the likelihood, if the model or its covariance rules it out."""
        self.penalty.require_tests(what, self.family)
        self.block.require("likelihood", what=what, instead=instead)
        covariance = self.covariance
        if not covariance.trusts_likelihood:
            may_refit = not (self.needs_sandwich or math.isnan(self.statistics.loss))
            refit = ", or refit with cov_type='nonrobust'" if may_refit else ""
            raise IrlsError(
                f"{what} rests on the likelihood, {covariance.objection}. Use {instead}{refit}."
            )


@dataclass(frozen=True, slots=True)
class CachedInference:
    """What a fit works out from its rows only when asked, and `save` therefore has to keep.

    `fingerprint` tells whether two fits used the same rows, and `indicators` has the tallies of
    the 0/1 columns. `level_weights` has the weights of the levels that have no tallies. Firth's
    fit also has its `p_values`, overall `chi_squared` and 95% `intervals`, and a random intercept
    the 95% `sd_interval`. The 95% `component_intervals` of random effects are kept if they had been
    asked for.
    """

    fingerprint: dict[str, int]
    p_values: Floats | None = None
    chi_squared: float | None = None
    intervals: Floats | None = None
    indicators: dict[str, Floats] = field(default_factory=dict)
    sd_interval: Floats | None = None
    component_intervals: Floats | None = None
    level_weights: dict[str, Floats] = field(default_factory=dict)
    absorbed: list[str] = field(default_factory=list)
    """The variables whose main effect is absorbed."""
    unweighted: dict[str, Floats] = field(default_factory=dict)
    """Under sampling weights, the tallies of the factors and 0/1 columns without them."""
