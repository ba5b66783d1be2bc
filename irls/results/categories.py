"""The results of the models whose response has several outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import ByOutcome, Classes, Names, index_of
from irls.diagnostics.boundary import Regions, lay_grid
from irls.diagnostics.confusion import outcome_counts
from irls.effects import prediction
from irls.effects.intervals import INTERVAL_COLUMNS, interval
from irls.effects.unseen import Choice
from irls.errors import IrlsError, require_choice, require_probability
from irls.inference.brant import brant_test
from irls.report.plots.regions import RegionsPicture, draw_regions
from irls.results.binomial import BinomialResult
from irls.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CategoryResult(Result):
    """What the results of `multinomial` and `ordinal` share."""

    def _why_not(self, name: str) -> str | None:
        reason = super()._why_not(name)
        if reason or not hasattr(BinomialResult, name):
            return reason
        response = self._fitted.spec.response
        return (
            f"{name} is for a model with one prediction a row, and this one has one for each "
            "outcome. Use predict() or confusion_matrix(), or fit one outcome against the rest: "
            f'irls.logit("I({response.factor.code} == {response.outcomes[-1]!r}) ~ ...").'
        )

    @property
    def outcomes(self) -> list[Any]:
        """The response's values in the rows used, in the order of `predict`'s columns."""
        return list(self._fitted.spec.response.outcomes)

    def predict(
        self,
        new: Any = None,
        which: Literal["mean", "class", "linear"] = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> Any:
        """Predict each outcome's probability, the likeliest outcome, or the linear predictors.

        Parameters
        ----------
        new, offset
            As for a logit.
        unseen
            As for a logit.
        which : {"mean", "class", "linear"}
            "mean" gives a column for each outcome, and "class" a Series of outcomes. "linear"
            gives a multinomial model's log odds against the baseline, and an ordinal model's x′β,
            which under `nonparallel=` has a column for each threshold.

        Examples
        --------
        >>> students["grade"] = pd.qcut(students["exam2"], 3, labels=["C", "B", "A"])
        >>> list(irls.ordinal("grade ~ exam1", students).predict({"exam1": 40}))
        ['C', 'B', 'A']
        """
        require_choice("which", which, ("mean", "class", "linear"))
        output = prediction.linear if which == "linear" else prediction.mean
        names: Names = self._outcomes_on(which) or "linear"
        if which == "class":
            names = Classes("class", self.outcomes)
        return self._predict(new, offset, output, names, self._analysis.unseen(unseen))

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Literal["mean", "linear"] = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> Any:
        """Predictions with confidence intervals: a row for each outcome of each row of `new`.

        A probability's bounds are built on its log odds, so they stay between 0 and 1.

        Examples
        --------
        >>> students["grade"] = pd.qcut(students["exam2"], 3, labels=["C", "B", "A"])
        >>> list(irls.ordinal("grade ~ exam1", students).predict_interval({"exam1": 40}))
        ['outcome', 'estimate', 'std_error', 'conf_low', 'conf_high']
        """
        require_choice("which", which, ("mean", "linear"))
        require_probability("alpha", alpha)
        rule = self._analysis.unseen(unseen, can_average=False)
        shown = self._outcomes_on(which)
        names: Names = ByOutcome(shown, INTERVAL_COLUMNS) if shown else INTERVAL_COLUMNS
        return self._predict(new, offset, partial(interval, alpha, which), names, rule)

    def _outcomes_on(self, which: str) -> list[Any]:
        """The outcomes that have a prediction of their own on this scale."""
        if which != "linear":
            return self.outcomes
        predictors = self._fitted.shown_predictors
        return [outcome for outcome in predictors if outcome is not None]

    def confusion_matrix(
        self, data: Any = None, *, unseen: Choice = "raise", weights: bool | None = None
    ) -> pd.DataFrame:
        """Weighted counts of the observed outcome (rows) against the likeliest (columns).

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        unseen
            As for `score`.
        weights
            As for `score`.

        Examples
        --------
        >>> students["grade"] = pd.qcut(students["exam2"], 3, labels=["C", "B", "A"])
        >>> irls.multinomial("grade ~ exam1", students).confusion_matrix().shape
        (3, 3)
        """
        if isinstance(data, int | float):
            raise IrlsError("The likeliest outcome is predicted, so there is no threshold to give.")
        return self._confusion(partial(outcome_counts, self._fitted), data, unseen, weights)

    def plot_boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        legend: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """Each outcome's rows, and the region in which it is the likeliest.

        With one predictor it draws each outcome's probability, above the stretches in which each
        is the likeliest. Beyond 1,500 rows it marks a sample, and the legend says so.

        Parameters
        ----------
        x, y : str, optional
            The numeric columns that vary: by default the formula's first two that are not in `at`.
        at : dict, optional
            ``{column: value}`` for the other variables, which are otherwise held at their mean
            or commonest level.
        legend : bool
            With False, the data fills the axes, which suits small panels.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> students["grade"] = pd.qcut(students["exam2"], 3, labels=["C", "B", "A"])
        >>> irls.multinomial("grade ~ exam1", students).plot_boundary().get_xlabel()
        'exam1'
        """
        fitted, what = self._fitted, "plot_boundary()"
        with self._analysis.working("Plotting"):
            batch = self._analysis.fit_for(what).rows.in_one_batch(what)
            found = Regions(*lay_grid(fitted, self._analysis.variables(what), x, y, at))
            picture = RegionsPicture(
                found.grid,
                found.probabilities,
                [batch.table.numbers(name) for name in found.grid],
                batch.y,
                fitted.spec.response.factor.code,
                self.outcomes,
                found.reference.held,
            )
            return draw_regions(ax, picture, legend)


class MultinomialResult(CategoryResult):
    """A fitted multinomial logit. Its coefficients are indexed by ``(outcome, term)``.

    In `wald_test` and `estimate` a coefficient is called ``outcome:term``, and a term alone stands
    for its coefficients in every outcome's equation.
    """

    @property
    def baseline(self) -> Any:
        """The outcome against which the others' odds are taken."""
        return self.outcomes[self._fitted.spec.response.baseline]

    @property
    def _names(self) -> pd.Index[Any]:
        parameters = self._fitted.parameters
        levels: Any = [index_of(parameters.outcomes), index_of(self._fitted.spec.column_names)]
        codes = divmod(parameters.positions.ravel(), parameters.positions.shape[1])
        return pd.MultiIndex(levels, cast(Any, codes), names=["outcome", "term"])

    def _centres(self, values: Floats) -> Floats:
        """What to take off coefficients of shape (outcomes, columns) for the least penalty.

        Adding one number to a column's coefficients in all the outcomes changes no probability.
        """
        return class_means(values)


def class_means(values: Floats) -> Floats:
    """The mean over the classes, on the first axis, in which an infinite value counts as 0."""
    return np.asarray(np.where(np.isfinite(values), values, 0).mean(axis=0))


class OrdinalResult(CategoryResult):
    """A fitted cumulative link model. Its coefficients are the slopes, and then the thresholds."""

    def proportional_odds_test(self) -> pd.DataFrame:
        """Brant's test that the slopes are the same at every threshold: overall, and by term.

        It compares the slopes of a binary fit at each threshold, with this fit's link and kind of
        errors. A small p-value says that one slope does not describe the term: refit with
        ``nonparallel=[term]``. Such a fit's test is of the terms that still have one slope.

        Returns
        -------
        DataFrame
            The columns of `anova`. The first row is "Overall".

        Examples
        --------
        >>> students["grade"] = pd.qcut(students["exam2"], 3, labels=["C", "B", "A"])
        >>> irls.ordinal("grade ~ exam1", students).proportional_odds_test()["df"].to_dict()
        {'Overall': 1, 'exam1': 1}
        """
        fit = self._analysis.fit_for("proportional_odds_test()")
        with self._analysis.working("Testing"):
            return brant_test(self._fitted, fit)
