"""A result's methods that give a value for each row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack, cast, overload

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import Classes, Names
from irls.diagnostics.outcomes import outcome_labels
from irls.diagnostics.residuals import fitted_output
from irls.effects import prediction
from irls.effects.intervals import INTERVAL_COLUMNS, interval
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError, require_choice, require_probability
from irls.inference.fitted import FittedModel
from irls.results.analysis import Holder
from irls.sources.batch import Batch
from irls.sources.rows import Rows

if TYPE_CHECKING:
    import dask.dataframe as dd
    import polars as pl

InMemory: TypeAlias = "pd.DataFrame | pd.Series[Any] | Mapping[str, Any] | None"
Compute: TypeAlias = Callable[..., Floats]
Scale: TypeAlias = Literal["mean", "linear"]
Prediction: TypeAlias = Literal["mean", "linear", "class"]

_OUTPUTS = {"mean": prediction.mean, "linear": prediction.linear}


class PredictKeywords(TypedDict, total=False):
    offset: Any
    unseen: Choice


class Predicting(Holder):
    @property
    def fittedvalues(self) -> pd.Series[float]:
        """The fitted means (probabilities, for a logit) of the rows used, as a Series."""
        return self.predict()

    @property
    def linear_predictor(self) -> pd.Series[float]:
        """Xβ + offset for the rows used, as a Series."""
        return self.predict(which="linear")

    @overload
    def predict(
        self, new: InMemory = None, which: Prediction = "mean", **how: Unpack[PredictKeywords]
    ) -> pd.Series[float]: ...

    @overload
    def predict(
        self, new: pl.DataFrame, which: Prediction = "mean", **how: Unpack[PredictKeywords]
    ) -> pl.Series: ...

    @overload
    def predict(
        self, new: dd.DataFrame, which: Prediction = "mean", **how: Unpack[PredictKeywords]
    ) -> dd.Series: ...

    def predict(
        self,
        new: Any = None,
        which: Prediction = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> pd.Series[float] | pl.Series | dd.Series:
        """Predict the mean (a probability, for a logit) or the linear predictor.

        Parameters
        ----------
        new : data frame or dict, optional
            By default, the fitted rows. A dict may hold single values.
        which : {"mean", "linear", "class"}
            In a model of events, "class" gives the event where its probability is at least a
            half, and otherwise the response's other value.
        offset : number, column name, Series or array, optional
            Takes the place of the model's offset, which is otherwise computed from `new`.
        unseen : {"raise", "nan", "average"}
            For a row with a level that the fit never saw: refuse, give NaN, or give the mean of
            its predictions at the fitted levels, weighted by their frequency.

        Returns
        -------
        Series
            With the index of `new`, and NaN where an input is missing. Lazy if `new` is a Dask
            frame.

        Examples
        --------
        >>> bool(0 < fit.predict({"exam1": 20, "exam2": 80}).item() < 1)
        True
        """
        output, names = self._as_asked(which, _OUTPUTS.__getitem__)
        rule = self._analysis.unseen(unseen)
        return cast("pd.Series[float]", self._predict(new, offset, output, names, rule))

    @overload
    def predict_interval(
        self,
        new: InMemory = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        **how: Unpack[PredictKeywords],
    ) -> pd.DataFrame: ...

    @overload
    def predict_interval(
        self,
        new: pl.DataFrame,
        alpha: float = 0.05,
        which: Scale = "mean",
        **how: Unpack[PredictKeywords],
    ) -> pl.DataFrame: ...

    @overload
    def predict_interval(
        self,
        new: dd.DataFrame,
        alpha: float = 0.05,
        which: Scale = "mean",
        **how: Unpack[PredictKeywords],
    ) -> dd.DataFrame: ...

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> pd.DataFrame | pl.DataFrame | dd.DataFrame:
        """Predictions with confidence intervals, whose bounds are built on the link scale.

        `alpha` is one less the confidence level; the other arguments are those of `predict`,
        except that `unseen` cannot be "average".

        Examples
        --------
        >>> list(fit.predict_interval({"exam1": 20, "exam2": 80}))
        ['estimate', 'std_error', 'conf_low', 'conf_high']
        """
        require_choice("which", which, _OUTPUTS)
        require_probability("alpha", alpha)
        output = partial(interval, alpha, which)
        names, rule = INTERVAL_COLUMNS, self._analysis.unseen(unseen, can_average=False)
        return cast(pd.DataFrame, self._predict(new, offset, output, names, rule))

    def design_matrix(self, new: Any = None) -> pd.DataFrame:
        """X, with a column for each coefficient, for what no other method computes.

        Parameters
        ----------
        new : data frame or dict, optional
            As for `predict`: by default, the fitted rows. Rows are coded with the fit's levels
            and knots, and one with a missing value is NaN. The offset is no part of X.

        Examples
        --------
        >>> np.allclose(fit.design_matrix() @ fit.params, fit.linear_predictor)
        True
        """
        spec = self._fitted.spec
        with self._analysis.working("Coding rows"):
            if new is not None:
                return cast(pd.DataFrame, prediction.design_matrix(spec, new))
            rows = self._analysis.fit_for("design_matrix() without new=").rows.in_own_columns()
            return cast(pd.DataFrame, rows.each(_columns, spec.column_names))

    def _as_asked(self, which: str, on_scale: Callable[[str], Compute]) -> tuple[Compute, Names]:
        """What computes the prediction `which`, and its name, given what computes each scale."""
        classes = ["class"] if self._fitted.family.is_probability else []
        require_choice("which", which, [*_OUTPUTS, *classes])
        if which != "class":
            return on_scale(which), which
        other, event = outcome_labels(self._fitted)
        return partial(_with_complement, on_scale("mean")), Classes(which, [event, other])

    def _predict(
        self, new: Any, offset: Any, output: prediction.Output, names: Names, unseen: Unseen
    ) -> Any:
        if new is not None:
            return prediction.predict(self._fitted, new, offset, output, names, unseen)
        return self._per_row(names, partial(fitted_output, output), offset)

    def _per_row(
        self, names: Names, values: Callable[[FittedModel, Batch], Floats], offset: Any = None
    ) -> Any:
        rows = self._fitted_rows(offset)
        with self._analysis.working("Computing rows"):
            return rows.each(partial(values, self._fitted), names)

    def _fitted_rows(self, offset: Any) -> Rows:
        """The rows to predict when no new ones are given. They keep the offset of the fit."""
        if offset is not None:
            raise IrlsError("offset= goes with new data. Pass the rows to predict as well.")
        return self._analysis.fit_for("A value for each fitted row").rows


def _with_complement(probability: Compute, *rows: Any) -> Floats:
    p = probability(*rows)
    return np.array([p, 1 - p])


def _columns(batch: Batch) -> Floats:
    return batch.design.to_array().T
