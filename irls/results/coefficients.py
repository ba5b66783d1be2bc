"""The coefficients, with their intervals and tests."""

from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import index_of
from irls.errors import require_choice
from irls.inference import hypotheses
from irls.inference.distributions import Test, wald_columns
from irls.inference.effects import marginal_effects
from irls.inference.profile import profile_intervals
from irls.report.description import modelled
from irls.report.ratios import ratio_table
from irls.results.statistics import Statistics

IntervalMethod: TypeAlias = Literal["wald", "profile"] | None


class Coefficients(Statistics):
    @property
    def params(self) -> "pd.Series[float]":
        """The coefficients: NaN where aliased, and ±inf or NaN where separated."""
        return self._by_column(self._record.estimate.coefficients())

    @property
    def bse(self) -> "pd.Series[float]":
        """The standard errors."""
        return self._by_column(self._record.estimate.standard_errors())

    @property
    def tvalues(self) -> "pd.Series[float]":
        """Each coefficient over its standard error. NaN for a ridge fit, which has no tests."""
        return self._by_column(self._wald()["statistic"])

    @property
    def pvalues(self) -> "pd.Series[float]":
        """Two-sided p-values: Wald's, or for Firth's fit from the penalised likelihood ratio."""
        return self._by_column(self._p_values(self._wald()))

    def _wald(self, alpha: float = 0.05) -> dict[str, Floats]:
        estimate = self._record.estimate
        return wald_columns(
            self._record, estimate.coefficients(), estimate.standard_errors(), alpha
        )

    def _p_values(self, wald: dict[str, Floats]) -> Floats:
        if not self._record.method.firth:
            return wald["p_value"]
        if self._keepsakes is not None and self._keepsakes.p_values is not None:
            return self._keepsakes.p_values.copy()
        fit = self._rows_for("Firth's p-values")
        return self._once("Firth's tests", lambda: hypotheses.penalised_p_values(fit)).copy()

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients, of the chosen `cov_type`.

        Examples
        --------
        >>> np.allclose(np.diag(fit.cov_params()), fit.bse**2)
        True
        """
        covariance = self._record.estimate.coefficient_covariance()
        return pd.DataFrame(covariance, index=self._names, columns=self._names, copy=False)

    def conf_int(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """Confidence intervals, in the columns `conf_low` and `conf_high`.

        Parameters
        ----------
        alpha : float
            One less the confidence level.
        method : {"wald", "profile"}, optional
            By default "wald", and "profile" for Firth's fit. A profile interval is one-sided
            where the coefficient is infinite.

        Examples
        --------
        >>> bool((fit.conf_int(method="profile").loc["exam1"] > 0).all())
        True
        """
        names = index_of(["conf_low", "conf_high"])
        bounds = self._bounds(self._wald(alpha), alpha, method)
        return pd.DataFrame(bounds, self._names, names, copy=False)

    def _bounds(self, wald: dict[str, Floats], alpha: float, method: IntervalMethod) -> Floats:
        require_choice("method", method, ("wald", "profile", None))
        record, kept = self._record, self._keepsakes
        if method == "wald" or (method is None and not record.method.firth):
            return np.column_stack([wald["conf_low"], wald["conf_high"]])
        if kept is not None and kept.intervals is not None and alpha == 0.05:
            return kept.intervals.copy()
        fit = self._rows_for("A profile interval (unlike method='wald')")
        return self._once("Profiling", lambda level: profile_intervals(fit, level), alpha).copy()

    def tidy(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """The coefficient table as a frame. The arguments are those of `conf_int`.

        Examples
        --------
        >>> list(fit.tidy())
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
        """
        wald = self._wald(alpha)
        low, high = self._bounds(wald, alpha, method).T
        chosen = {"p_value": self._p_values(wald), "conf_low": low, "conf_high": high}
        terms = self._record.spec.column_names
        return pd.DataFrame({"term": terms, **wald, **chosen}, copy=False)

    def odds_ratios(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """Exponentiated coefficients, with reference levels and each level's events and total.

        The second column is named for what they are: `odds_ratio`, `risk_ratio`, `rate_ratio`,
        `hazard_ratio` or `mean_ratio`. The arguments are those of `conf_int`.

        Examples
        --------
        >>> list(fit.odds_ratios())
        ['term', 'odds_ratio', 'conf_low', 'conf_high', 'p_value', 'events', 'total']
        """
        return ratio_table(self._record, self.tidy(alpha, method))

    def wald_test(self, hypothesis: Any) -> Test:
        """Test linear equations between coefficients, with the chosen covariance.

        Parameters
        ----------
        hypothesis : str
            Such as ``"exam1 = exam2"``, or ``"exam1 = 0, exam2 = 0"`` for a joint test. A list of
            equations, a matrix R, or a pair (R, q) for Rβ = q also works.

        Examples
        --------
        >>> fit.wald_test("exam1 = exam2").df
        1
        """
        with self._working("Testing"):
            return hypotheses.wald_test(self._record, hypothesis)

    def anova(self, by: Literal["term", "variable"] = "term") -> pd.DataFrame:
        """Type II tests as R's `car::Anova`, with the columns `df`, `statistic` and `p_value`.

        They are likelihood-ratio χ² tests, F tests where the dispersion is estimated, and Wald
        tests under robust or clustered errors.

        Parameters
        ----------
        by : {"term", "variable"}
            With "variable", all the terms that use a column are tested together.

        Examples
        --------
        >>> fit.anova()["df"].to_dict()
        {'exam1': 1, 'exam2': 1}
        """
        fit = None if self._record.method.is_robust else self._rows_for("anova()")
        with self._working("Testing terms"):
            return hypotheses.anova(self._record, fit, by)

    def marginal_effects(
        self, at: Any = None, by: str | list[str] | None = None, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Each variable's average effect on the mean, through all the terms that use it.

        A numeric variable gets a slope, and a factor or 0/1 variable a contrast for each level,
        with delta-method errors, as in R's `marginaleffects::avg_slopes`.

        Parameters
        ----------
        at : dict or "mean", optional
            ``{column: values}`` sets those columns on every row, for each combination of values.
            "mean" evaluates one row, at the means and the commonest levels.
        by : str or list of str, optional
            Columns of the model; the average is taken within each of their groups.
        alpha : float
            One less the confidence level.

        Examples
        --------
        >>> fit.marginal_effects()[["variable", "contrast"]]
          variable contrast
        0    exam1    dY/dX
        1    exam2    dY/dX
        """
        with self._working("Marginal effects"):
            effects = marginal_effects(self._rows_for("marginal_effects()"), at, by, alpha)
        effects.attrs["response"] = modelled(self._record)
        return effects
