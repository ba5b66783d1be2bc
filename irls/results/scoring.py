"""A result's scores, and the rows on which its predictions are checked."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from irls.diagnostics.confusion import Count, confusion_table, fitted_counts
from irls.diagnostics.outcomes import Checked, Coverage
from irls.diagnostics.scoring import scores
from irls.diagnostics.validation import validate
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError
from irls.options import Values
from irls.results.analysis import Holder


class Scoring(Holder):
    def score(
        self, data: Any = None, *, unseen: Choice = "raise", weights: bool | None = None
    ) -> pd.Series[float]:
        """How close the predictions come to the response, as scikit-learn's metrics measure it.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        unseen : {"raise", "nan", "average"}
            As for `predict`. With "nan", rows with a new level are left out and counted.
        weights : bool, optional
            Whether the fit's `weights` apply, as a sample's should and class weights should not.
            By default they do, but on held-out rows you must say if they depend only on the
            outcome. Trials and frequency weights always count.

        Returns
        -------
        Series
            `nobs`, `n_dropped` (the rows left out) and the mean `deviance`. Then for events
            `log_loss`, `brier`, `auc` and `accuracy`; for several outcomes the same without `auc`;
            and for amounts `mae` and `rmse`. Its name says whether they are weighted.

        Examples
        --------
        >>> list(fit.score(students).index)
        ['nobs', 'n_dropped', 'deviance', 'log_loss', 'brier', 'auc', 'accuracy']
        """
        with self._analysis.working("Scoring"):
            rows = self._checked("score()", data, unseen, weights)
            figures = scores(self._fitted, rows.batch, rows.eta)
        counts = {"nobs": rows.coverage.nobs, "n_dropped": rows.coverage.n_dropped}
        return pd.Series(counts | figures, name=rows.coverage.weighting)

    def validate(
        self,
        method: Literal["cv", "bootstrap"] = "cv",
        folds: int | Values = 10,
        repeats: int = 200,
        group: Values | None = None,
        seed: int = 0,
        *,
        weights: bool | None = None,
    ) -> pd.DataFrame:
        """The scores to expect on new rows, found by fitting the model again on parts of its own.

        Parameters
        ----------
        method : {"cv", "bootstrap"}
            Cross-validation, or Harrell's correction for optimism.
        folds : int, or a column name, Series or array of labels
            For "cv". Random folds are stratified by the response.
        repeats : int
            The number of resamples, for "bootstrap".
        group : column name, Series or array, optional
            Rows of one group are held out or resampled together. By default, the fit's `cluster`.
            Pass a column that the model does not use as a Series.
        seed : int
            The same seed gives the same folds and resamples.
        weights : bool, optional
            As for `score`. The refits always keep their weights.

        Returns
        -------
        DataFrame
            A row for each figure of `score` and for the `calibration_slope`, in the columns
            `apparent` and `validated`. Its `attrs` count the refits that were `separated` or
            `failed`, the predictions that were `undetermined` or `invalid`, and the resamples
            that left a figure `unscored`.

        Examples
        --------
        >>> figures = fit.validate()
        >>> bool(figures.loc["log_loss", "validated"] > figures.loc["log_loss", "apparent"])
        True
        """
        fit = self._analysis.fit_for("validate()")
        fit.block.require("refits")
        if group is None:
            folds, group = self._own_split(folds)
        with self._analysis.working("Validating"):
            rows = self._checked("validate()", None, "raise", weights)
            if weights is None:
                rows.require_clear_weights()
            return validate(fit, rows, method, folds, repeats, group, seed)

    def _own_split(self, folds: Any) -> tuple[Any, str | None]:
        """The `folds` and the `group` that `validate` uses when it is given no group."""
        return folds, None

    def _checked(
        self,
        what: str,
        data: Any,
        unseen: Choice,
        weights: bool | None,
        also: Sequence[str] = (),
        with_effects: bool = True,
    ) -> Checked:
        """The rows to check, whose η has any random effects only `with_effects`."""
        fitted = self._fitted if with_effects else self._fitted.in_new_groups
        rule = self._unseen_rule(unseen, weights)
        is_weighted = weights is None or weights
        if data is None:
            what += " without data="
            return Checked.own(fitted, self._analysis.fit_for(what), what, is_weighted)
        rows = Checked.held_out(fitted, data, rule, is_weighted, also)
        if weights is None:
            rows.require_clear_weights()
        return rows

    def _confusion(
        self, count: Count, data: Any, unseen: Choice, weights: bool | None
    ) -> pd.DataFrame:
        """The confusion matrix. The fitted rows are counted in a pass, so they may be on Dask."""
        fitted = self._fitted
        with self._analysis.working("Classifying"):
            if data is not None:
                rows = self._checked("confusion_matrix()", data, unseen, weights)
                return confusion_table(fitted, count(rows.batch, rows.eta), rows.coverage)
            self._unseen_rule(unseen, weights)  # only to refuse bad values
            weights = weights is None or weights
            fit = self._analysis.fit_for("confusion_matrix() without data=")
            counts = fit.rows.sum(partial(fitted_counts, count, fitted, weights))
        return confusion_table(fitted, counts, Coverage.of_fit(fitted, weights))

    def _unseen_rule(self, unseen: Choice, weights: bool | None) -> Unseen:
        if not isinstance(weights, bool | np.bool_ | None):
            raise IrlsError(
                "weights must be True or False here: it says whether the fit's weights apply. "
                "Put held-out weights in the column that the fit's weights= names."
            )
        return self._analysis.unseen(unseen)
