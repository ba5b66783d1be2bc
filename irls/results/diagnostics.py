"""Checks of a fit: influential rows, collinearity, discrimination and calibration."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irls.errors import IrlsError, require_probability
from irls.inference import collinearity, discrimination
from irls.inference.boundary import Boundary, find_boundary
from irls.inference.calibration import Calibration, calibration, hosmer_lemeshow
from irls.inference.covariance import inverse_information
from irls.inference.distributions import Test
from irls.inference.influence import dfbetas, influence
from irls.inference.outcomes import Outcomes, fitted_rows, held_out_rows, require_events
from irls.results.predictions import Predictions


class Diagnostics(Predictions):
    def influence(self) -> Any:
        """Each row's leverage, Cook's distance and standardised residuals, as in R.

        Examples
        --------
        >>> round(float(fit.influence()["leverage"].sum()), 6)
        3.0
        """
        with self._working("Influence"):
            return influence(self._rows_for("influence()"))

    def dfbetas(self) -> Any:
        """How far each row pulls each coefficient, in standard errors, as R's `dfbetas`.

        Examples
        --------
        >>> fit.dfbetas().shape
        (80, 3)
        """
        with self._working("Influence"):
            return dfbetas(self._rows_for("dfbetas()"))

    def vif(self) -> pd.DataFrame:
        """Each term's generalised variance inflation factor, as R's `car::vif`.

        `gvif_adjusted` is `gvif ** (1 / (2 * df))`, which compares across terms of any size.

        Examples
        --------
        >>> bool((fit.vif()["gvif"] < 2).all())
        True
        """
        with self._working("Collinearity"):
            inverse = self._record.estimate.covariance
            if self._record.method.is_robust:
                fit = self._rows_for("vif() on a fit with robust errors")
                inverse = inverse_information(fit.problem, fit.solution)
            return collinearity.vif(self._record, inverse)

    def roc(self, data: Any = None) -> discrimination.Roc:
        """The ROC curve, with its area `auc` and DeLong's interval `auc_ci`, as R's `pROC`.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.

        Examples
        --------
        >>> roc = fit.roc()
        >>> roc.auc_ci[0] < roc.auc < roc.auc_ci[1]
        True
        >>> list(roc.curve)
        ['threshold', 'false_positive_rate', 'true_positive_rate']
        """
        with self._working("ROC curve"):
            return discrimination.roc(self._outcomes("roc()", data))

    def calibration(self, data: Any = None, bins: int = 10) -> Calibration:
        """The calibration `slope` and `intercept`, the `brier` score, and a `table` of bins.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. On its own rows, a logit's slope is always 1.
        bins : int
            The number of bins, cut at quantiles of the probability. Ties may leave fewer.

        Examples
        --------
        >>> round(fit.calibration().slope, 6)
        1.0
        """
        with self._working("Calibration"):
            return calibration(self._outcomes("calibration()", data), bins)

    def hosmer_lemeshow(self, data: Any = None, groups: int = 10) -> Test:
        """Hosmer and Lemeshow's χ² test of fit, with `statistic`, `df` and `p_value`.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        groups : int
            The number of groups, cut at quantiles of the probability. Ties may leave fewer.

        Examples
        --------
        >>> fit.hosmer_lemeshow().df
        8
        """
        with self._working("Calibration"):
            return hosmer_lemeshow(
                self._outcomes("hosmer_lemeshow()", data), groups, data is not None
            )

    def confusion_matrix(self, threshold: float = 0.5, data: Any = None) -> pd.DataFrame:
        """Weighted counts of observed (rows) against predicted (columns), the event last.

        Parameters
        ----------
        threshold : float
            A probability of at least this predicts the event.
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.

        Examples
        --------
        >>> fit.confusion_matrix().sum(axis=1).to_dict()
        {0: 40, 1: 40}
        """
        record = self._record
        require_events(record, "confusion_matrix()")
        if not isinstance(threshold, int | float | np.number):
            raise IrlsError("threshold must be a number. Pass held-out rows as data=.")
        require_probability("threshold", threshold)
        with self._working("Classifying"):
            if data is None:
                fit = self._rows_for("confusion_matrix() without data=")
                counts = discrimination.fitted_confusion_counts(fit, threshold)
            else:
                rows = held_out_rows(record, data)
                counts = discrimination.confusion_counts(record, threshold, *rows)
        return discrimination.confusion_table(record, counts)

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
        with self._working("Boundary"):
            return self._boundary("boundary()", x, y, at, threshold).frame()

    def _boundary(
        self, what: str, x: str | None, y: str | None, at: Any, threshold: float
    ) -> Boundary:
        require_events(self._record, what)
        return find_boundary(self._rows_for(what), x, y, at, threshold)

    def _outcomes(self, what: str, data: Any) -> Outcomes:
        require_events(self._record, what)
        if data is not None:
            return Outcomes.of(self._record, *held_out_rows(self._record, data))
        what += " without data="
        return Outcomes.of(self._record, *fitted_rows(self._rows_for(what), what))
