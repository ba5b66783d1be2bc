"""The figures that describe a fit as a whole, and the solver's trace."""

import math

import pandas as pd

from irls.arrays import Floats
from irls.columns.column import Level
from irls.inference import hypotheses
from irls.inference.distributions import Test
from irls.results.base import Base


class Statistics(Base):
    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._record.spec.formula

    @property
    def family(self) -> str:
        """The family's name."""
        return self._record.family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self._record.family.link.name

    @property
    def event(self) -> Level | None:
        """The response value whose probability is modelled; None unless the model is binomial."""
        return self._record.spec.response.event

    @property
    def aliased(self) -> list[str]:
        """The columns that are combinations of others. Their coefficients are NaN."""
        return [self._record.spec.column_names[j] for j in self._record.estimate.aliased]

    @property
    def separated(self) -> list[str]:
        """The coefficients that have no finite estimate, as some rows are predicted perfectly."""
        return [self._record.spec.column_names[j] for j in self._record.estimate.separated]

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency weight says."""
        return self._record.statistics.nobs

    @property
    def df_model(self) -> int:
        """The coefficients that are not aliased, less the intercept."""
        return self._record.df_model

    @property
    def df_resid(self) -> int:
        """`nobs` less the coefficients that are not aliased."""
        return self._record.df_resid

    @property
    def llf(self) -> float:
        """The log-likelihood, without any penalty. NaN for quasi families."""
        return self._record.log_likelihood(self._record.statistics.loss)

    @property
    def llnull(self) -> float:
        """The log-likelihood of the model with only the intercept and the offset."""
        return self._record.log_likelihood(self._record.statistics.null_loss)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's distance from a perfect fit's, at dispersion 1."""
        return self._record.deviance(self._record.statistics.loss)

    @property
    def null_deviance(self) -> float:
        """The deviance of the null model."""
        return self._record.deviance(self._record.statistics.null_loss)

    @property
    def llr(self) -> float:
        """The overall test's χ²: a likelihood ratio, or Wald's under robust errors."""
        return self._overall_test.chi_squared

    @property
    def llr_pvalue(self) -> float:
        """The overall test's p-value, from F with clusters or an estimated dispersion."""
        return self._overall_test.p_value

    @property
    def _overall_test(self) -> Test:
        record = self._record
        if not record.method.firth:
            return self._once("Overall test", lambda: hypotheses.overall_test(record))
        if self._keepsakes is not None and self._keepsakes.chi_squared is not None:
            return hypotheses.ratio_test(record, self._keepsakes.chi_squared / 2, record.df_model)
        fit = self._rows_for("Firth's overall test")
        return self._once("Overall test", lambda: hypotheses.penalised_overall_test(fit))

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R². NaN where the dispersion is estimated."""
        family, sums = self._record.family, self._record.statistics
        if family.estimates_dispersion:
            return math.nan
        constant = -sums.entropy if family.models_events else sums.constant
        return 1 - (sums.loss - constant) / (sums.null_loss - constant)

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN for quasi families and ridge fits."""
        return self._record.information_criterion(2)

    @property
    def bic(self) -> float:
        """Schwarz's criterion. NaN for quasi families and ridge fits."""
        return self._record.information_criterion(math.log(self.nobs))

    @property
    def scale(self) -> float:
        """The dispersion: Pearson's estimate, or 1 where the family fixes it."""
        return self._record.statistics.scale

    @property
    def theta(self) -> float:
        """The negative binomial's θ, in Var y = μ + μ²/θ. NaN for other families."""
        return float(getattr(self._record.family, "theta", math.nan))

    @property
    def theta_se(self) -> float:
        """The standard error of `theta`."""
        return self._record.statistics.theta_se

    @property
    def converged(self) -> bool:
        """Always true: a fit that does not converge raises `ConvergenceError`."""
        return True

    @property
    def n_iter(self) -> int:
        """The number of Newton steps."""
        return len(self._record.trace.costs) - 1

    @property
    def cost_trace(self) -> Floats:
        """The cost J at the start and after each step: −llf plus any penalty, over `nobs`.

        Where the dispersion is estimated, half the deviance takes the place of −llf.
        """
        return self._record.trace.costs.copy()

    @property
    def param_trace(self) -> pd.DataFrame:
        """The coefficients at the start and after each step; of a limit fit, their finite part."""
        trace = pd.DataFrame(self._record.trace.coefficients, columns=self._names, copy=True)
        return trace.rename_axis("iteration")

    def glance(self) -> pd.DataFrame:
        """The fit statistics as one row.

        Examples
        --------
        >>> fit.glance()[["nobs", "df_model", "df_resid"]]
           nobs  df_model  df_resid
        0    80         2        77
        """
        return pd.DataFrame([self._figures()])

    def _figures(self) -> dict[str, float]:
        names = "nobs df_model df_resid llf llnull llr llr_pvalue prsquared aic bic".split()
        names += ["deviance", "null_deviance", "scale", "n_iter"]
        names += [] if math.isnan(self.theta) else ["theta", "theta_se"]
        return {name: getattr(self, name) for name in names}
