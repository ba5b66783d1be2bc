"""A result's methods that give the numbers of a paper, each with its error and interval."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pandas as pd

from irls.effects import curves, marginal
from irls.effects.averages import is_mean, margins
from irls.effects.conditional import conditional_table
from irls.effects.estimand import Estimand, Scale
from irls.effects.expression import functions_of_coefficients
from irls.effects.hypothesis import compared, is_expression
from irls.effects.population import Population
from irls.effects.ratios import by_outcome, ratio_name, ratio_rows
from irls.errors import IrlsError, counted
from irls.report.plots.effect import draw_effect
from irls.report.provenance import Provenance
from irls.results import description
from irls.results.analysis import Holder, IntervalMethod
from irls.results.notes import ratio_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Variables: TypeAlias = str | Sequence[str] | None
Hypothesis: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
Adjustment: TypeAlias = Literal["holm", "bonferroni"] | None


class Estimating(Holder):
    def margins(
        self,
        variables: Variables | Mapping[str, Any] = None,
        *,
        at: Any = None,
        by: Any = None,
        data: Any = None,
        which: Literal["mean", "linear"] = "mean",
        hypothesis: Hypothesis = None,
        p_adjust: Adjustment = None,
        alpha: float = 0.05,
    ) -> pd.DataFrame:
        """Average predictions, with each level of `variables` set on every row.

        These are standardised risks, Stata's `margins` and R's `avg_predictions`. The average uses
        the fit's weights, and its bounds are built on the link scale, so they stay in range.

        Parameters
        ----------
        variables : str or list of str, optional
            Every combination of their levels gets a row. A number that `at` has no values for
            takes its extremes and quartiles, or all its values if there are at most 10.
        at : dict or "mean", optional
            ``{column: values}`` sets those columns on every row, for each combination of values.
            "mean" evaluates one row for each group, at its means and commonest levels. A linear
            model's fixed effects are at their mean too.
        by : str, Series or list of them, optional
            Average within each group of these columns, of the model or of `data`. Unlike
            `variables`, it changes no row, so the groups differ in their other variables too.
        data : data frame, optional
            Average over these rows and not the fitted ones. A loaded model needs it.
        which : {"mean", "linear"}
        hypothesis : str, list or dict, optional
            Compare the rows that the call would give: "pairwise" (later minus earlier),
            "reference" (each minus the first), or expressions in their estimates `b0`, `b1`, ...
        p_adjust : {None, "holm", "bonferroni"}
            Adjust the p-values for the number of rows. The intervals stay as they are.
        alpha : float
            One less the confidence level.

        Examples
        --------
        >>> fit.margins(at={"exam1": [30, 45]})[["exam1", "estimate"]].shape
        (2, 2)
        """
        analysis = self._analysis
        with analysis.working("Margins"):
            population = analysis.population(data, by)
            rows = margins(self._fitted, population, variables, at, which)
            kind = "average predictions" if which == "mean" else "average linear predictors"
            source = self._source(kind, None, alpha, _averaged_over(population, at))
            if which == "mean":
                source = self._of_means(source)
            else:
                source = replace(source, quantity=self._fitted.linear_quantity)
            return _frame(rows, source, hypothesis, p_adjust)

    def marginal_effects(
        self,
        at: Any = None,
        by: Any = None,
        alpha: float = 0.05,
        *,
        variables: Variables = None,
        data: Any = None,
        change: Any = None,
        scale: Literal["difference", "ratio", "odds_ratio", "elasticity"] = "difference",
        hypothesis: Hypothesis = None,
        p_adjust: Adjustment = None,
    ) -> pd.DataFrame:
        """Each variable's average effect on the mean, through all the terms that use it.

        A numeric variable gets a slope, and a factor or 0/1 variable a contrast for each level,
        with delta-method errors, as in R's `avg_slopes` and `avg_comparisons`.

        Parameters
        ----------
        at, by, data
            As for `margins`.
        alpha
            As for `margins`.
        hypothesis
            As for `margins`.
        p_adjust
            As for `margins`.
        variables : str or list of str, optional
            By default, all of them but times, which have no unit.
        change : number, "sd", pair or dict, optional
            In place of a slope, move each row from x to x + `change`, or by one standard
            deviation. A pair ``(from, to)`` sets all the rows to each value in turn. A dict has a
            change for each of some variables.
        scale : {"difference", "ratio", "odds_ratio", "elasticity"}
            How the two averages are compared. For the ratios a number changes by 1 unless told,
            and `std_error`, the test and the bounds are those of the logarithm. An elasticity is
            the average of the rows' d log μ / d log x.

        Examples
        --------
        >>> fit.marginal_effects()[["variable", "contrast"]]
          variable contrast
        0    exam1    dY/dX
        1    exam2    dY/dX
        >>> risk_ratio = fit.marginal_effects(variables="exam1", change=(30, 45), scale="ratio")
        >>> risk_ratio["contrast"].item()
        '45 / 30'
        """
        with self._analysis.working("Marginal effects"):
            population = self._analysis.population(data, by)
            rows = marginal.marginal_effects(self._fitted, population, variables, at, change, scale)
            kind, null = marginal.SCALES[scale], float(rows.scale is Scale.LOG)
            source = self._source(kind, null, alpha, _averaged_over(population, at))
            return _frame(rows, self._of_means(source), hypothesis, p_adjust)

    def odds_ratios(
        self,
        alpha: float = 0.05,
        method: IntervalMethod = None,
        *,
        variables: Variables = None,
        by: Variables = None,
        at: Mapping[str, Any] | None = None,
        reference: Any = None,
        change: Any = None,
        hypothesis: Hypothesis = None,
        data: Any = None,
    ) -> pd.DataFrame:
        """Exponentiated coefficients, with reference levels and each level's events and total.

        The second column is named for what they are: `odds_ratio`, `risk_ratio`, `rate_ratio`,
        `hazard_ratio` or `mean_ratio`.

        With any keyword argument, a row is a variable's conditional ratio through all its
        interactions and splines, with a Wald interval. It is given at each level of the factors
        that the variable interacts with, and at the mean of the numbers. Their values follow the
        usual columns.

        Parameters
        ----------
        alpha
            As for `conf_int`.
        method
            As for `conf_int`.
        variables : str or list of str, optional
            A factor's levels are compared with its baseline. A number that enters as a straight
            line gets its ratio for a step of 1, and a curve its quartiles against the median.
        by : str or list of str, optional
            Give the ratio at each level of these variables. The frame then ends in the reference's
            counts and `p_interaction`, Wald's test that the variable's ratios are the same in all.
            Any other variables that the ratio depends on are held still in that test.
        at : dict, optional
            The values to compare, for one of `variables`; for another, those to hold it at.
        reference : value or dict, optional
            The value to compare with. By default, the first in `at`.
        change : float, "sd", (from, to) or dict, optional
            Give a number's ratio for this change, in place of 1. Along a curve it starts from
            `reference`.
        hypothesis : str, list or dict, optional
            "pairwise" compares every pair of levels. Where there is only one pair, it compares
            the strata. "reference" divides each ratio by its like in the first stratum. An
            expression in the ratios `b0`, `b1`, ... gives a frame like that of `estimate`.
        data : data frame, optional
            The rows that give the means and quartiles, if not the fitted ones.

        Examples
        --------
        >>> list(fit.odds_ratios())
        ['term', 'odds_ratio', 'conf_low', 'conf_high', 'p_value', 'events', 'total']
        >>> curve = fit.odds_ratios(variables="exam1", at={"exam1": [30, 50]}, reference=40)
        >>> curve["term"].tolist()
        ['exam1: 30 vs 40', 'exam1: 50 vs 40']
        >>> fit.odds_ratios(variables="exam1", change=10)["term"].tolist()
        ['exam1: +10']
        """
        fitted, analysis = self._fitted, self._analysis
        if all(given is None for given in (variables, by, at, reference, change, hypothesis, data)):
            tidy, indicators = analysis.tidy(alpha, method), analysis.indicators()
            table = by_outcome(fitted, lambda each: ratio_rows(each, tidy, indicators))
            source = self._ratio_source(alpha)
            source.footer["Intervals"] = "profile" if analysis.is_profiled(method) else ""
            source.cautions.extend(ratio_notes(analysis))
            return source.attach(table)
        if method is not None and analysis.is_profiled(method):
            raise IrlsError(
                "A profile interval is of one coefficient. Leave method= out, or refit with "
                "reference= so that the ratio is a coefficient."
            )
        with analysis.working("Ratios"):
            asked = analysis.population(data), variables, by, at, reference, change, hypothesis
            table = by_outcome(fitted, lambda each: conditional_table(each, *asked, alpha))
        source = self._ratio_source(alpha)
        return (_of_expressions(source) if "estimate" in table else source).attach(table)

    def estimate(
        self, expression: str | Sequence[str] | Mapping[str, str], *, alpha: float = 0.05
    ) -> pd.DataFrame:
        """Any smooth function of the coefficients, as Stata's `lincom` and `nlcom` give it.

        The interval is symmetric, and the test is of 0. For a ratio use `odds_ratios`, whose
        bounds are built on the log scale.

        Parameters
        ----------
        expression : str, list or dict
            Coefficients are named as in `wald_test`. It may use numbers, ``+ - * / **`` and `exp`,
            `log`, `log2`, `log10`, `sqrt`, `expit`, `logit` and `ndtr`. ``"a / b = 1"`` gives the
            left side less the right. A dict names several rows, and a term alone gives a row for
            each of its coefficients.
        alpha : float
            One less the confidence level.

        Examples
        --------
        >>> fit.estimate({"trade-off": "exam1 / exam2"})["term"].item()
        'trade-off'
        """
        with self._analysis.working("Estimating"):
            rows = functions_of_coefficients(self._fitted, expression)
            return _frame(rows, _of_expressions(self._source("estimates", 0.0, alpha)), None, None)

    def _source(self, kind: str, null: float | None, alpha: float, over: str = "") -> Provenance:
        """What a report must say of a frame of estimates."""
        source = replace(description.provenance(self._fitted), kind=kind, null=null, alpha=alpha)
        source.footer["Averaged over"] = over
        source.footer["Intervals"] = "Wald" if self._fitted.penalty.tests_by_profile else ""
        return source

    def _ratio_source(self, alpha: float) -> Provenance:
        """The ratios of two parts are each of that part's own quantity, and not of the mean."""
        source = self._source(f"{ratio_name(self._fitted)}s", 1.0, alpha)
        quantity = " or ".join(each.quantity for each in self._fitted.by_part)
        footer, spec = source.footer | {"Modelled": quantity}, self._fitted.spec
        is_rate = self._fitted.ratio_name == "rate ratio" and spec.has_offset and not spec.parts
        totals = ("exposure" if is_rate else "total") + ", weighted" * bool(spec.inputs.weights)
        return replace(source, footer=footer, quantity=quantity, totals=totals)

    def _of_means(self, source: Provenance) -> Provenance:
        quantity = self._fitted.mean_quantity
        return replace(source, footer=source.footer | {"Modelled": quantity}, quantity=quantity)

    def plot_effect(
        self,
        variable: str,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        reference: Any = None,
        average: bool = False,
        data: Any = None,
        outcome: Any = None,
        alpha: float = 0.05,
        ax: Axes | None = None,
    ) -> Axes:
        """The predicted mean against one variable, or compared with a reference, with intervals.

        Parameters
        ----------
        variable : str
            A number gives a curve. A factor or a 0/1 column gives a point for each level.
        by : str, optional
            Draw one series for each level of this column; for a number, at its mean and one
            standard deviation to each side.
        at : dict, optional
            ``{column: value}`` for the other variables, which are otherwise held at their mean
            or commonest level. For `variable` and `by`, a list of the values or the range to show.
        reference : value, optional
            Draw the ratios of `odds_ratios` against this value of `variable`, on a log axis.
            Where the link gives no ratio, as in a linear model, draw differences on its scale.
        average : bool
            Draw `margins`: the other variables keep each row's values, and are not held still.
        data : data frame, optional
            The rows that give the range and the averages, if not the fitted ones.
        outcome : optional
            Of a response with several outcomes, the one to draw. By default each gets a series,
            which leaves no room for `by`.
        alpha : float
            One less the confidence level.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_effect("exam1", by="exam2", at={"exam2": [60, 75]}).get_ylabel()
        'P(admitted = 1)'
        >>> fit.plot_effect("exam1", reference=40).get_ylabel()
        'Odds ratio against exam1 = 40'
        """
        with self._analysis.working("Plotting"):
            population = self._analysis.population(data)
            drawn = curves.effect_curves(
                self._fitted, population, variable, by, at, reference, average, alpha
            )
            title, series, quantity = drawn.chosen(self._fitted.spec.response, by, outcome)
            labels, are_ratios = (variable, quantity), bool(self._fitted.ratio_name)
            null = None if reference is None else int(are_ratios)
            return draw_effect(ax, drawn.x, series, labels, title, drawn.held, null)


def _averaged_over(population: Population, at: Any) -> str:
    """The rows behind an average, if they are not simply the fitted ones."""
    other, fit = population.other_rows, population.fit
    rows = "" if other is None else f"{counted(other.n_rows, 'row')} of other data"
    if other is None and fit and fit.complete_rows.n_rows > fit.row_counts.used:
        rows = f"all {fit.complete_rows.n_rows:,} rows"
    return f"the typical row of {rows or 'the data'}" if is_mean(at) else rows


def _of_expressions(source: Provenance) -> Provenance:
    caution = "Each expression is tested against 0, even if it is a ratio."
    cautions = [*source.cautions, caution]
    return replace(source, kind="estimates", null=0.0, cautions=cautions, quantity="")


def _frame(
    rows: Estimand, source: Provenance, hypothesis: Hypothesis, p_adjust: Adjustment
) -> pd.DataFrame:
    """The table of some estimates, or of their comparisons."""
    if hypothesis is not None:
        rows = compared(rows, hypothesis)
        kind, null = f"comparisons of {source.kind}", float(rows.scale is Scale.LOG)
        source = _of_expressions(source) if is_expression(hypothesis) else source
        source = replace(source, kind=kind, null=null)
    table = rows.table(source.alpha, ("variable", "contrast"), p_adjust)
    if p_adjust is not None:
        source.footer["Adjustment"] = p_adjust.capitalize()
    return source.attach(table)
