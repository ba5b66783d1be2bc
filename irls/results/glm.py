"""The result of a generalised linear model, with its residuals and influence."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.column import Level
from irls.diagnostics import collinearity
from irls.diagnostics.binned import (
    actual_and_expected,
    binned_residuals,
    expected_totals,
    is_factor,
)
from irls.diagnostics.influence import dfbetas, influence
from irls.diagnostics.outcomes import Checked
from irls.diagnostics.residuals import Residuals, residuals
from irls.effects.unseen import Choice
from irls.effects.variables import require_variables
from irls.errors import IrlsError
from irls.matrix.coded import Cells
from irls.report.plots.checks import draw_levels, draw_residuals
from irls.results.by_formula import MaybeMixed
from irls.results.calibrating import Calibrating
from irls.results.lacking import NotHere, where_to_find

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ABOUT_EVENTS = (
    "roc precision_recall net_benefit hosmer_lemeshow confusion_matrix boundary plot_roc "
    "plot_precision_recall plot_net_benefit plot_boundary sensitivity_specificity".split()
)


class GlmResult(MaybeMixed, Calibrating):
    """A fitted generalised linear model of any family."""

    def _why_not(self, name: str) -> str | None:
        if name not in _ABOUT_EVENTS:
            return super()._why_not(name)
        return (
            f"{name}() is about the probability of an event, so it has no meaning for the "
            f"{self.family} family. Use plot_effect() or plot_residuals()."
        )

    @property
    def event(self) -> Level | None:
        """The response value whose probability is modelled; None unless the model is binomial."""
        return self._fitted.spec.response.event

    @property
    def edf(self) -> pd.Series[float]:
        """Each smooth curve's effective degrees of freedom, which are 1 for a straight line."""
        if not (curves := self._fitted.penalty.curves):
            raise NotHere(where_to_find("edf"))
        return pd.Series({curve.name: curve.edf for curve in curves}, name="edf")

    @property
    def theta(self) -> float:
        """The negative binomial's θ, in Var y = μ + μ²/θ. Other families have none."""
        return self._of_negative_binomial("theta")

    @property
    def theta_se(self) -> float:
        """The standard error of `theta`."""
        return self._of_negative_binomial("theta_se")

    def _of_negative_binomial(self, name: str) -> float:
        if "theta" not in self._fitted.nuisance:
            raise NotHere(where_to_find(name))
        return self._fitted.nuisance.get(name, math.nan)

    @property
    def working_correlation(self) -> float:
        """With `correlation=`, the α of two rows of a cluster: for "ar1", of rows 1 apart in time.

        Examples
        --------
        >>> pairs = {"twins": [1, 1, 2, 2, 3, 3], "height": [170, 172, 160, 164, 178, 176]}
        >>> twins = irls.glm(
        ...     "height ~ 1", pairs, "gaussian", cluster="twins", correlation="exchangeable"
        ... )
        >>> round(twins.working_correlation, 6)
        0.9
        """
        return self._of_gee("working_correlation", self._fitted.nuisance.get("working_correlation"))

    @property
    def qic(self) -> float:
        """With `correlation=`, Pan's criterion, which takes the place of `aic`. Lower is better."""
        return self._of_gee("qic", self._fitted.statistics.qic)

    def _of_gee(self, name: str, value: float | None) -> float:
        if value is None or math.isnan(value):
            raise NotHere(where_to_find(name))
        return value

    @property
    def rsquared(self) -> float:
        """The share of the variance that a linear model explains. NaN for other models."""
        return self._fitted.r_squared.get("rsquared", math.nan)

    @property
    def rsquared_within(self) -> float:
        """The share of what the fixed effects leave that the slopes explain. NaN without them."""
        return self._fitted.r_squared.get("rsquared_within", math.nan)

    def fixed_effects(self) -> dict[str, pd.Series[float]]:
        """The effect of each level of each absorbed factor, on the scale of the link.

        The first factor carries the constant, and each later one is 0 at its first level. Effects
        can be compared only among levels that the rows connect. A level that predicts its rows
        perfectly has ±inf, and one that separation leaves without a finite effect has NaN.

        Examples
        --------
        >>> sales = {"shop": [1, 1, 2, 2], "price": [1, 2, 1, 3], "sold": [8, 4, 24, 6]}
        >>> shops = irls.glm("sold ~ price | shop", sales, "poisson").fixed_effects()["shop"]
        >>> np.exp(shops).round(6).to_dict()
        {1: 16.0, 2: 48.0}
        """
        effects = self._fitted.block.level_effects()
        if not effects:
            raise IrlsError("The model has no fixed effects. They follow a bar: 'y ~ x | firm'.")
        return effects

    @property
    def resid_response(self) -> pd.Series[float]:
        """The response less the fitted mean, as a Series."""
        return self._residuals(Residuals.response)

    @property
    def resid_pearson(self) -> pd.Series[float]:
        """The response residuals over their standard deviations at dispersion 1, as a Series."""
        return self._residuals(Residuals.pearson)

    @property
    def resid_deviance(self) -> pd.Series[float]:
        """The signed root of each row's deviance, as a Series."""
        return self._residuals(Residuals.deviance)

    def _residuals(self, kind: Callable[[Residuals], Floats]) -> pd.Series[float]:
        values = self._per_row(f"resid_{kind.__name__}", partial(residuals, kind))
        return cast("pd.Series[float]", values)

    def influence(self) -> pd.DataFrame:
        """Each row's leverage, Cook's distance and standardised residuals, as in R.

        Examples
        --------
        >>> round(float(fit.influence()["leverage"].sum()), 6)
        3.0
        """
        self._fitted.block.require("influence")
        with self._analysis.working("Influence"):
            return cast(
                pd.DataFrame, influence(self._fitted, self._analysis.fit_for("influence()"))
            )

    def dfbetas(self) -> pd.DataFrame:
        """How far each row pulls each coefficient, in standard errors, as R's `dfbetas`.

        Examples
        --------
        >>> fit.dfbetas().shape
        (80, 3)
        """
        self._fitted.block.require("influence")
        with self._analysis.working("Influence"):
            return cast(pd.DataFrame, dfbetas(self._fitted, self._analysis.fit_for("dfbetas()")))

    def vif(self) -> pd.DataFrame:
        """Each term's generalised variance inflation factor, as R's `car::vif`.

        `gvif_adjusted` is `gvif ** (1 / (2 * df))`, which compares across terms of any size.

        Examples
        --------
        >>> bool((fit.vif()["gvif"] < 2).all())
        True
        """
        with self._analysis.working("Collinearity"):
            inverse = self._fitted.estimate.covariance
            if not self._fitted.covariance.trusts_likelihood:
                fit = self._analysis.fit_for("vif() on a fit with robust errors")
                inverse = fit.inverse_information()
            return collinearity.vif(self._fitted, inverse)

    def plot_residuals(
        self,
        variable: str | None = None,
        bins: int | None = None,
        *,
        data: Any = None,
        unseen: Choice = "raise",
        weights: bool | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Mean response residuals in bins, or for a factor each level's actual and expected mean.

        If the model is right, about 95% lie in the band. With random terms, a residual
        is from the mean given its group's responses, and the band allows for that.

        Parameters
        ----------
        variable : str, optional
            A column of the model, or any column of `data`. By default, the fitted mean.
        bins : int, optional
            By default the square root of `nobs`, up to 60. For a variable that differs only between
            the groups of a random intercept, the square root of their number.
        data
            As for `score`.
        unseen
            As for `score`.
        weights
            As for `score`.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_residuals("exam1").get_xlabel()
        'exam1'
        """
        fitted, also = self._fitted, [] if variable is None else [variable]
        if not isinstance(variable, str | None):
            raise IrlsError("variable must be a column's name. Pass held-out rows as data=.")
        if data is None:
            require_variables("plot_residuals without data=", also, fitted.spec)
        with self._analysis.working("Plotting"):
            rows = self._checked(
                "plot_residuals()", data, unseen, weights, also, with_effects=False
            )
            response, remark = fitted.spec.response.factor.code, rows.coverage.remark
            given, along = "", f"Fitted {fitted.quantity}"
            if fitted.parameters.variances:
                given, along = (
                    ",\ngiven the groups' effects",
                    along + ", averaged over the groups",
                )
            if variable is not None and is_factor(rows, variable):
                family = fitted.family
                bounds = -math.inf if family.allows(-np.ones(1)).all() else 0, family.largest_mean
                table = actual_and_expected(rows, variable, self._expected_totals)
                return draw_levels(ax, table, variable + remark, fitted.quantity + given, bounds)
            table = binned_residuals(rows, variable, bins, self._expected_totals)
            return draw_residuals(ax, table, (variable or along) + remark, response + given)

    def _expected_totals(self, rows: Checked, cells: Cells) -> Floats:
        return expected_totals(rows, cells)
