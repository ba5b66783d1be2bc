"""The result of a model of events, with the checks of its probabilities and its boundary."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from irls.diagnostics import confusion, decisions, discrimination
from irls.diagnostics.boundary import find_boundary
from irls.diagnostics.calibration import Calibration, CalibrationTest, calibration, hosmer_lemeshow
from irls.diagnostics.outcomes import Outcomes, outcome_labels
from irls.effects.unseen import Choice
from irls.errors import IrlsError, require_probability
from irls.report.plots.boundary import BoundaryPicture, axes_in_use, draw_boundary
from irls.report.plots.checks import draw_calibration, draw_roc
from irls.report.plots.decisions import draw_net_benefit, draw_precision_recall
from irls.results.glm import GlmResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike


class BinomialResult(GlmResult):
    """A fitted logit, probit, or other model of the binomial and quasibinomial families."""

    def roc(
        self, data: Any = None, *, unseen: Choice = "raise", weights: bool | None = None
    ) -> discrimination.Roc:
        """The ROC curve, with its area `auc` and DeLong's interval `auc_ci`, as R's `pROC`.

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
        >>> roc = fit.roc()
        >>> roc.auc_ci[0] < roc.auc < roc.auc_ci[1]
        True
        >>> list(roc.curve)
        ['threshold', 'false_positive_rate', 'true_positive_rate']
        """
        with self._analysis.working("ROC curve"):
            return discrimination.roc(self._outcomes("roc()", data, unseen, weights))

    def precision_recall(
        self, data: Any = None, *, unseen: Choice = "raise", weights: bool | None = None
    ) -> decisions.PrecisionRecall:
        """The precision-recall `curve`, with scikit-learn's `average_precision`.

        It has the arguments of `roc`. Unlike the AUC, it depends on how common the event is.

        Examples
        --------
        >>> found = fit.precision_recall()
        >>> found.average_precision > found.prevalence
        True
        >>> list(found.curve)
        ['threshold', 'recall', 'precision']
        """
        with self._analysis.working("Precision and recall"):
            outcomes = self._outcomes("precision_recall()", data, unseen, weights)
            return decisions.precision_recall(outcomes)

    def net_benefit(
        self,
        data: Any = None,
        *,
        thresholds: ArrayLike | None = None,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> pd.DataFrame:
        """Vickers' decision curve: the gain from treating rows whose risk reaches a threshold.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        thresholds : float or list of float, optional
            The risks at which treating is just worth its harm. By default 0.01, 0.02, ..., 0.99.
        unseen
            As for `score`.
        weights
            As for `score`.

        Returns
        -------
        DataFrame
            For each `threshold` t, the true positives less t/(1 − t) times the false ones, as a
            share of the rows: by the `model`, by treating `all`, and by treating `none`.

        Examples
        --------
        >>> fit.net_benefit(thresholds=[0.2, 0.5])["all"].tolist()
        [0.375, 0.0]
        """
        with self._analysis.working("Net benefit"):
            outcomes = self._outcomes("net_benefit()", data, unseen, weights)
            return decisions.net_benefit(outcomes, thresholds)

    def calibration(  # type: ignore[override]
        self,
        data: Any = None,
        bins: int = 10,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> Calibration:
        """The calibration `slope` and `intercept`, `observed_to_expected`, `brier` and a `table`.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. On its own rows, a logit's slope is always 1.
        bins : int
            The number of bins, cut at quantiles of the probability. Ties may leave fewer.
        unseen
            As for `score`.
        weights
            As for `score`.

        Examples
        --------
        >>> round(fit.calibration().slope, 6)
        1.0
        """
        with self._analysis.working("Calibration"):
            self._require_fair_rows("calibration()", data)
            return calibration(self._outcomes("calibration()", data, unseen, weights), bins)

    def hosmer_lemeshow(
        self,
        data: Any = None,
        groups: int = 10,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> CalibrationTest:
        """Hosmer and Lemeshow's χ² test of fit, with `statistic`, `df` and `p_value`.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        groups : int
            The number of groups, cut at quantiles of the probability. Ties may leave fewer.
        unseen
            As for `score`.
        weights
            As for `score`.

        Examples
        --------
        >>> fit.hosmer_lemeshow().df
        8
        """
        with self._analysis.working("Calibration"):
            self._require_fair_rows("hosmer_lemeshow()", data)
            outcomes = self._outcomes("hosmer_lemeshow()", data, unseen, weights)
            is_external = data is not None or not len(self._fitted.parameters)
            return hosmer_lemeshow(outcomes, groups, is_external)

    def confusion_matrix(
        self,
        threshold: Any = 0.5,
        data: Any = None,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> pd.DataFrame:
        """Weighted counts of observed (rows) against predicted (columns), the event last.

        Parameters
        ----------
        threshold : float
            A probability of at least this predicts the event.
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows. They may come first, as
            in the other checks.
        unseen
            As for `score`.
        weights
            As for `score`.

        Examples
        --------
        >>> fit.confusion_matrix().sum(axis=1).to_dict()
        {0: 40, 1: 40}
        """
        threshold, data = _in_either_order(threshold, data)
        count = partial(confusion.event_counts, self._fitted, threshold)
        return self._confusion(count, data, unseen, weights)

    def sensitivity_specificity(
        self,
        threshold: Any = 0.5,
        data: Any = None,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> pd.DataFrame:
        """The rates of `confusion_matrix`, which has the same arguments, with 95% intervals.

        Returns
        -------
        DataFrame
            `estimate` with Wilson's `conf_low` and `conf_high`, for `sensitivity`, `specificity`
            and the predictive values `ppv` and `npv`. The intervals are NaN for a clustered fit.

        Examples
        --------
        >>> list(fit.sensitivity_specificity(0.3).index)
        ['sensitivity', 'specificity', 'ppv', 'npv']
        """
        threshold, data = _in_either_order(threshold, data)
        with self._analysis.working("Classifying"):
            outcomes = self._outcomes("sensitivity_specificity()", data, unseen, weights)
            return confusion.rates(outcomes, threshold)

    def boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        at: Mapping[str, Any] | None = None,
        threshold: float = 0.5,
    ) -> pd.DataFrame:
        """Points within the data's range at which the predicted probability is `threshold`.

        Parameters
        ----------
        x, y : str, optional
            The numeric columns that vary: by default the formula's first two that are not in
            `at`. If there is only one, the result holds the points where its curve crosses.
        at : dict, optional
            ``{column: value}`` for the other variables, which are otherwise held at their mean
            or commonest level.
        threshold : float

        Returns
        -------
        DataFrame
            The model's columns, so that `predict` accepts it, and `piece`, which numbers the
            separate curves. Points are in order along each. Empty if there is no boundary.

        Examples
        --------
        >>> points = fit.boundary()
        >>> list(points)
        ['exam1', 'exam2', 'piece']
        >>> np.allclose(fit.predict(points), 0.5)
        True
        """
        with self._analysis.working("Boundary"):
            variables = self._analysis.variables("boundary()")
            return find_boundary(self._fitted, variables, x, y, at, threshold).frame()

    def plot_boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        at: Mapping[str, Any] | None = None,
        threshold: float = 0.5,
        *,
        label: str | None = None,
        legend: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """The events as +, the rest as o, and the boundary, with the events' side tinted.

        With one predictor it draws the fitted curve, and the points where that crosses the
        threshold. Beyond 1,500 rows it marks a sample, and the legend says so.

        Parameters
        ----------
        x, y
            As for `boundary`.
        at
            As for `boundary`.
        threshold
            As for `boundary`.
        label : str, optional
            The boundary's name, where several share one `ax`. Each gets a colour, and none a tint.
        legend : bool
            With False, the data fills the axes, which suits small panels.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> ax = fit.plot_boundary()
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('exam1', 'exam2')
        """
        fitted, what = self._fitted, "plot_boundary()"
        with self._analysis.working("Plotting"):
            batch = self._analysis.fit_for(what).rows.in_one_batch(what)
            if x is None and y is None:
                x, y = (n if n in fitted.spec.variables else None for n in axes_in_use(ax))
            found = find_boundary(fitted, self._analysis.variables(what), x, y, at, threshold)
            picture = BoundaryPicture(
                found.grid,
                found.probabilities() if len(found.grid) == 1 else None,
                found.excess_on,
                found.pieces,
                found.absence(),
                threshold,
                [batch.table.numbers(name) for name in found.grid],
                batch.y,
                self._marker_labels(),
                fitted.quantity,
                found.reference.held,
            )
            return draw_boundary(ax, picture, label, legend)

    def plot_roc(
        self,
        data: Any = None,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The curve of `roc(data)`. Several may share one `ax`, each under its own `label`.

        Examples
        --------
        >>> fit.plot_roc().get_xlabel()
        'False positive rate'
        """
        roc = self.roc(data, unseen=unseen, weights=weights)
        return draw_roc(ax, roc.curve, f"{self._curve_name(label)}\n{roc}")

    def plot_precision_recall(
        self,
        data: Any = None,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The curve of `precision_recall(data)`. Several may share one `ax`, as in `plot_roc`.

        Examples
        --------
        >>> fit.plot_precision_recall().get_xlabel()
        'Recall'
        """
        found = self.precision_recall(data, unseen=unseen, weights=weights)
        text = f"{self._curve_name(label)}\nAverage precision {found.average_precision:.3f}"
        return draw_precision_recall(ax, found.curve, text + found.remark)

    def plot_net_benefit(
        self,
        data: Any = None,
        *,
        thresholds: ArrayLike | None = None,
        unseen: Choice = "raise",
        weights: bool | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The curves of `net_benefit`. Several may share one `ax`.

        Examples
        --------
        >>> fit.plot_net_benefit().get_ylabel()
        'Net benefit'
        """
        table = self.net_benefit(data, thresholds=thresholds, unseen=unseen, weights=weights)
        return draw_net_benefit(ax, table, self._curve_name(label) + confusion.remark_of(table))

    def plot_calibration(
        self,
        data: Any = None,
        bins: int = 10,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
        label: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """The table and the curve of `calibration`. Several may share one `ax`, as in `plot_roc`.

        Below them are histograms of the risks of the events and of the other rows.

        Examples
        --------
        >>> fit.plot_calibration(bins=5).get_xlabel()
        'Predicted P(admitted = 1)'
        """
        found = self.calibration(data, bins, unseen=unseen, weights=weights)
        text = (
            f"slope {found.slope:z.2f}, intercept {found.intercept:z.2f}\n"
            f"Brier {found.brier:.3g}, O/E {found.observed_to_expected:.2f}"
        )
        text = text if label is None else f"{label}: {text}"
        return draw_calibration(
            ax, found.table, found.curve, found.risks, text + found.remark, self._fitted.quantity
        )

    def _curve_name(self, label: str | None) -> str:
        return self._fitted.spec.response.factor.code if label is None else label

    def _marker_labels(self) -> tuple[str, str]:
        """What the rows with events and the other rows are. A row of trials may be both."""
        fitted, name = self._fitted, self._fitted.spec.response.factor.code
        if not fitted.statistics.is_binary(fitted.family) or fitted.spec.inputs.trials:
            return f"{name}: some events", f"{name}: some non-events"
        other, event = outcome_labels(fitted)
        return f"{name} = {event}", f"{name} = {other}"

    def _outcomes(self, what: str, data: Any, unseen: Choice, weights: bool | None) -> Outcomes:
        return Outcomes.of(self._checked(what, data, unseen, weights))


def compare_auc(
    a: BinomialResult,
    b: BinomialResult,
    data: Any = None,
    *,
    unseen: Choice = "raise",
    weights: bool | None = None,
) -> discrimination.AucComparison:
    """DeLong's paired test of `a`'s AUC less `b`'s, as R's `pROC::roc.test`.

    For nested models on the rows that they were fitted to, the test is too cautious. Use
    `irls.lr_test` there, or held-out rows.

    Parameters
    ----------
    a, b : BinomialResult
        Models of the same event.
    data : data frame, optional
        Held-out rows, of which those that both models predict are used. By default, the fitted
        rows, which must be the same.
    unseen
        As for `score`.
    weights
        As for `score`.

    Returns
    -------
    AucComparison
        With `difference`, `conf_int`, `statistic` and `p_value`.

    Examples
    --------
    >>> irls.compare_auc(fit, irls.logit("admitted ~ exam1", students)).difference > 0
    True
    """
    if not (isinstance(a, BinomialResult) and isinstance(b, BinomialResult)):
        raise IrlsError("irls.compare_auc takes two fitted models of events, as irls.logit gives.")
    with a._analysis.working("ROC curve"):
        first, second = (fit._checked("compare_auc()", data, unseen, weights) for fit in (a, b))
        return discrimination.compare_auc(first, second, data is not None)


def _in_either_order(threshold: Any, data: Any) -> tuple[float, Any]:
    """The threshold and the rows. Every other check takes its rows first, so these may too."""
    if not isinstance(threshold, Real | str | None) and isinstance(data, Real | None):
        threshold, data = 0.5 if data is None else data, threshold
    require_probability("threshold", threshold)
    return threshold, data
