"""What the result of every model offers. Each method is a call into the layers below."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import index_of
from irls.effects.ratios import ratio_name
from irls.errors import IrlsError
from irls.inference import hypotheses
from irls.inference.anova import anova
from irls.inference.distributions import Test
from irls.report.document import Document
from irls.report.plots.checks import draw_cost
from irls.report.plots.event_study import draw_event_study
from irls.report.plots.forest import draw_forest
from irls.results import description
from irls.results.analysis import Analysis, IntervalMethod
from irls.results.estimating import Estimating
from irls.results.lacking import NotHere, where_to_find
from irls.results.naming import coefficient_label, forest_label, forest_ratio, forest_rows
from irls.results.periods import contrast_label, period_rows, periods_term
from irls.results.simulating import Simulating
from irls.storage.saving import File, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TEXT: Any = pd.Index([""]).dtype  # the type of text: str in pandas 3, and object before


class Result(Simulating, Estimating):
    """A fitted model, as `logit`, its relatives and `load` return it. It is immutable.

    Each kind of model has a subclass, which adds the methods that make sense for it alone.

    In the examples of its methods, `students` is the table in `data/admissions.csv`, and `fit`
    is ``irls.logit("admitted ~ exam1 + exam2", students)``.
    """

    def __init__(self, analysis: Analysis) -> None:
        vars(self).update(_analysis=analysis, _fitted=analysis.fitted)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A result is immutable, so {name} cannot be set. Fit again instead.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A result is immutable, so {name} cannot be deleted.")

    if not TYPE_CHECKING:  # type checkers should still flag unknown attributes

        def __getattr__(self, name: str) -> Any:
            reason = None if name.startswith("_") else self._why_not(name)
            if reason:
                raise NotHere(reason)
            return object.__getattribute__(self, name)

    def _why_not(self, name: str) -> str | None:
        """Why this kind of result lacks a method that another kind has, if it does."""
        return where_to_find(name)

    # The coefficients

    @property
    def params(self) -> pd.Series[float]:
        """The coefficients: NaN where aliased, and ±inf or NaN where separated."""
        return self._by_column(self._fitted.estimate.coefficients())

    @property
    def bse(self) -> pd.Series[float]:
        """The standard errors."""
        return self._by_column(self._fitted.estimate.standard_errors())

    @property
    def tvalues(self) -> pd.Series[float]:
        """Each coefficient over its standard error. NaN for a ridge fit, which has no tests."""
        return self._by_column(self._analysis.wald()["statistic"])

    @property
    def pvalues(self) -> pd.Series[float]:
        """Two-sided p-values: Wald's, or for Firth's fit from the penalised likelihood ratio."""
        return self._by_column(self._analysis.p_values(self._analysis.wald()))

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients, of the chosen `cov_type`.

        Examples
        --------
        >>> np.allclose(np.diag(fit.cov_params()), fit.bse**2)
        True
        """
        shown = self._fitted.parameters.reported
        covariance = self._fitted.estimate.coefficient_covariance()[shown, shown]
        return pd.DataFrame(covariance, index=self._names, columns=self._names, copy=False)

    def conf_int(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """Confidence intervals, in the columns `conf_low` and `conf_high`.

        Parameters
        ----------
        alpha : float
            One less the confidence level.
        method : {None, "wald", "profile"}
            By default "wald", and "profile" for Firth's fit. A profile interval is one-sided
            where the coefficient is infinite.

        Examples
        --------
        >>> bool((fit.conf_int(method="profile").loc["exam1"] > 0).all())
        True
        """
        names = index_of(["conf_low", "conf_high"])
        bounds = self._analysis.bounds(self._analysis.wald(alpha), alpha, method)
        return pd.DataFrame(
            bounds[self._fitted.parameters.reported], self._names, names, copy=False
        )

    def tidy(self, alpha: float = 0.05, method: IntervalMethod = None) -> pd.DataFrame:
        """The coefficient table as a frame. The arguments are those of `conf_int`.

        Examples
        --------
        >>> list(fit.tidy())
        ['term', 'estimate', 'std_error', 'statistic', 'p_value', 'conf_low', 'conf_high']
        """
        return self._analysis.tidy(alpha, method)

    @property
    def aliased(self) -> list[str]:
        """The columns that are combinations of others. Their coefficients are NaN."""
        return [self._fitted.parameters.names[j] for j in self._fitted.estimate.aliased]

    @property
    def separated(self) -> list[str]:
        """The coefficients that have no finite estimate, as some rows are predicted perfectly."""
        return [self._fitted.parameters.names[j] for j in self._fitted.estimate.separated]

    @property
    def _names(self) -> pd.Index[Any]:
        parameters = self._fitted.parameters
        # A copy, so that a user who changes one index does not change the others.
        return _index_of(tuple(parameters.names[parameters.reported])).copy(deep=True)

    def _by_column(self, values: Floats) -> pd.Series[float]:
        return pd.Series(values[self._fitted.parameters.reported], index=self._names, copy=False)

    # The fit as a whole

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self._fitted.spec.formula

    @property
    def family(self) -> str:
        """The family's name."""
        return self._fitted.family.name

    @property
    def link(self) -> str:
        """The link's name."""
        return self._fitted.family.link.name

    @property
    def nobs(self) -> int:
        """The rows used, each counted as often as its frequency weight says."""
        return self._fitted.statistics.nobs

    @property
    def df_model(self) -> float:
        """The coefficients that are not aliased, nor zero in an elastic net, less the intercept."""
        return self._fitted.df_model

    @property
    def df_resid(self) -> float:
        """`nobs` less the coefficients that are not aliased, and any random terms' variances."""
        return self._fitted.df_resid

    @property
    def llf(self) -> float:
        """The log-likelihood, without any penalty. NaN for quasi families, Tweedie and GEE."""
        return self._fitted.log_likelihood(self._fitted.statistics.loss)

    @property
    def llnull(self) -> float:
        """The log-likelihood of the model with only the intercept and the offset."""
        return self._fitted.log_likelihood(self._fitted.statistics.null_loss)

    @property
    def deviance(self) -> float:
        """Twice the log-likelihood's distance from a perfect fit's, at dispersion 1."""
        return self._fitted.statistics.deviance(self._fitted.statistics.loss)

    @property
    def null_deviance(self) -> float:
        """The deviance of the null model."""
        return self._fitted.statistics.deviance(self._fitted.statistics.null_loss)

    @property
    def scale(self) -> float:
        """The dispersion: Pearson's estimate, or 1 where the family fixes it."""
        return self._fitted.statistics.scale

    @property
    def llr(self) -> float:
        """The overall test's χ²: a likelihood ratio, or Wald's under robust errors."""
        return self._analysis.overall_test().chi_squared

    @property
    def llr_pvalue(self) -> float:
        """The overall test's p-value, from F with clusters or an estimated dispersion."""
        return self._analysis.overall_test().p_value

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R². NaN where the dispersion is estimated."""
        return self._fitted.statistics.pseudo_r_squared(self._fitted.family)

    @property
    def aic(self) -> float:
        """Akaike's criterion. NaN for quasi families, ridge fits and sampling weights."""
        return self._fitted.information_criterion(2)

    @property
    def bic(self) -> float:
        """Schwarz's criterion. NaN for quasi families, ridge fits and sampling weights."""
        return self._fitted.information_criterion(math.log(self.nobs))

    @property
    def converged(self) -> bool:
        """Always true: a fit that does not converge raises `ConvergenceError`."""
        return True

    @property
    def n_iter(self) -> int:
        """The number of Newton steps."""
        return max(len(self._fitted.trace.costs) - 1, 0)

    @property
    def cost_trace(self) -> Floats:
        """The cost J at the start and after each step: −llf plus any penalty, over `nobs`.

        Where the dispersion is estimated, half the deviance takes the place of −llf. An elastic
        net has one entry, for the chosen fit, which leaves the penalty out.
        """
        return self._fitted.trace.costs.copy()

    @property
    def param_trace(self) -> pd.DataFrame:
        """The coefficients at the start and after each step; of a limit fit, their finite part."""
        steps = self._fitted.trace.coefficients[:, self._fitted.parameters.reported]
        trace = pd.DataFrame(steps, columns=self._names, copy=True)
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
        names += [] if math.isnan(self._fitted.statistics.qic) else ["qic"]
        return (
            {name: getattr(self, name) for name in names}
            | self._fitted.nuisance
            | self._fitted.r_squared
        )

    # Tests

    def wald_test(self, hypothesis: Any) -> Test:
        """Test linear equations between coefficients, with the chosen covariance.

        Parameters
        ----------
        hypothesis : str
            Such as ``"exam1 = exam2"``, or ``"exam1 = 0, exam2 = 0"`` for a joint test. The name
            of a term tests its coefficients, and not its interactions. That of a column which is
            no term itself tests all the terms that use it, as ``anova(by="variable")`` does for
            any column. A list of equations, a matrix R, or a pair (R, q) for Rβ = q also works.

        Examples
        --------
        >>> fit.wald_test("exam1 = exam2").df
        1
        """
        with self._analysis.working("Testing"):
            return hypotheses.wald_test(self._fitted, hypothesis)

    def anova(self, by: Literal["term", "variable"] = "term") -> pd.DataFrame:
        """Type II tests as R's `car::Anova`, with the columns `df`, `statistic` and `p_value`.

        They are likelihood-ratio χ² tests, F tests where the dispersion is estimated, and Wald
        tests under robust or clustered errors. With random terms, a linear model has
        Satterthwaite's F tests, with their `df_denominator`. Other families have the likelihood
        ratio, whose p-value allows for few groups.

        Parameters
        ----------
        by : {"term", "variable"}
            With "variable", all the terms that use a column are tested together.

        Examples
        --------
        >>> fit.anova()["df"].to_dict()
        {'exam1': 1, 'exam2': 1}
        """
        analysis = self._analysis
        is_linear_mixed = self._fitted.block.random and self._fitted.family.is_least_squares
        by_likelihood = self._fitted.covariance.trusts_likelihood and not is_linear_mixed
        # A mixture's refits find chance peaks, which would pass for effects.
        is_mixture = not self._fitted.distribution.likelihood.is_log_concave
        by_likelihood &= not (self._fitted.penalty.curves or is_mixture)
        fit = analysis.fit_for("anova()") if by_likelihood else None
        with analysis.working("Testing terms"):
            return anova(self._fitted, fit, by)

    # Printing, plotting and saving

    def summary(
        self, alpha: float = 0.05, method: IntervalMethod = None, exponentiate: bool = False
    ) -> Document:
        """What was modelled and on which rows, the coefficients, and the fit statistics.

        Parameters
        ----------
        alpha
            As for `conf_int`.
        method
            As for `conf_int`.
        exponentiate : bool
            Show odds ratios (or risk, rate, hazard or mean ratios) in place of coefficients.

        Returns
        -------
        Document
            It prints as text and renders in a notebook, and has `as_text()`, `as_html()`,
            `as_latex()` and `as_markdown()`.

        Examples
        --------
        >>> "P(admitted = 1)" in str(fit.summary())
        True
        """
        if exponentiate:
            ratio_name(self._fitted)  # refuse before any profiling
        tidy, overall = self.tidy(alpha, method), self._analysis.overall_test()
        profiled = self._analysis.is_profiled(method)
        figures = self._figures() | self._analysis.sd_bounds(alpha)
        return description.summarise(
            self._analysis, tidy, figures, overall, alpha, profiled, exponentiate
        )

    def __repr__(self) -> str:
        return description.overview(self._fitted).as_text()

    def _repr_html_(self) -> str:
        return description.overview(self._fitted).as_html()

    def plot_cost(self, *, ax: Axes | None = None) -> Axes:
        """`cost_trace` against the iteration number, from 0.

        Examples
        --------
        >>> len(fit.plot_cost().lines[0].get_xdata()) == fit.n_iter + 1
        True
        """
        self._fitted.block.require("likelihood", what="plot_cost()", instead="param_trace")
        return draw_cost(ax, self._fitted.trace.costs)

    def plot_coefficients(
        self,
        alpha: float = 0.05,
        method: IntervalMethod = None,
        *,
        terms: str | Sequence[str] | None = None,
        along: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """A forest plot of `odds_ratios`, or of the coefficients where the link gives no ratio.

        Parameters
        ----------
        alpha
            As for `conf_int`.
        method
            As for `conf_int`.
        terms : str or list of str, optional
            The coefficients, terms or columns to show, as in `irls.table`'s `keep`. By default,
            all but the intercept, and of an elastic net those that are not zero.
        along : str, optional
            A factor of periods. Its coefficients are drawn as an event study: on the scale of the
            link, with time along the x axis and the base period at zero. With fixed effects, a
            lone factor of numbers or dates is drawn so by default.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_coefficients().get_xlabel()
        'Odds ratio for admitted (95% CI)'
        """
        fitted = self._fitted
        if found := periods_term(fitted, along, terms):
            periods, base = period_rows(fitted, self.tidy(alpha, method), *found)
            x = fitted.spec.factors[found[1]].own_column or found[1]
            y = coefficient_label(fitted, alpha) + contrast_label(fitted.spec, *found)
            with self._analysis.working("Plotting"):
                return draw_event_study(ax, periods, (x, y), base)
        rows = forest_rows(fitted, self.tidy(alpha, method), terms)
        with self._analysis.working("Plotting"):
            null = 1 if forest_ratio(fitted) else 0
            return draw_forest(ax, rows, null, forest_label(fitted, alpha))

    def save(self, path: File, *, covariance: bool = True) -> None:
        """Write the model, without its rows, as a JSON file that `irls.load` reads.

        A named file is replaced in one step, so a failure leaves any earlier one whole. The
        formula's plain-data variables are saved; your own functions and modules are not, and
        `load` asks for them. A Firth fit first computes its tests and 95% profile intervals.

        Parameters
        ----------
        path : str, path or open file
            An open file, text or binary, is written from where it stands and left open.
        covariance : bool
            With False, the standard errors are kept and the rest of the covariance is not. The
            loaded model predicts and prints, and refuses `predict_interval` and joint tests.

        Raises
        ------
        IrlsError
            If the formula has code that a loaded model may not run.

        Examples
        --------
        >>> fit.save("admissions.json")
        >>> irls.load("admissions.json").params.equals(fit.params)
        True
        """
        if not isinstance(covariance, bool | np.bool_):
            raise IrlsError(f"covariance={covariance!r} must be True or False.")
        with self._analysis.working("Saving"):
            members = self._analysis.members or [self._analysis]
            write_file(path, [(each.fitted, each.to_cache) for each in members], covariance)


@lru_cache(maxsize=8)
def _index_of(names: tuple[str, ...]) -> pd.Index[Any]:
    """Kept from fit to fit, as making it takes a tenth of a small fit's time."""
    index: pd.Index[str] = pd.Index(names, dtype=_TEXT, tupleize_cols=False)
    return index
