"""A result's methods that give a value for each row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast, overload

import pandas as pd

from irls.arrays import Floats
from irls.columns.output import Names
from irls.diagnostics.residuals import fitted_output
from irls.effects import prediction
from irls.errors import IrlsError, require_choice, require_probability
from irls.inference.fitted import FittedModel
from irls.results.analysis import Holder
from irls.sources.batch import Batch

if TYPE_CHECKING:
    import dask.dataframe as dd
    import polars as pl

InMemory: TypeAlias = "pd.DataFrame | pd.Series[Any] | Mapping[str, Any] | None"
Scale: TypeAlias = Literal["mean", "linear"]

_OUTPUTS = {"mean": prediction.mean, "linear": prediction.linear}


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
        self, new: InMemory = None, which: Scale = "mean", *, offset: Any = None
    ) -> pd.Series[float]: ...

    @overload
    def predict(
        self, new: pl.DataFrame, which: Scale = "mean", *, offset: Any = None
    ) -> pl.Series: ...

    @overload
    def predict(
        self, new: dd.DataFrame, which: Scale = "mean", *, offset: Any = None
    ) -> dd.Series: ...

    def predict(
        self, new: Any = None, which: Scale = "mean", *, offset: Any = None
    ) -> pd.Series[float] | pl.Series | dd.Series:
        """Predict the mean (a probability, for a logit) or the linear predictor.

        Parameters
        ----------
        new : data frame or dict, optional
            By default, the fitted rows. A dict may hold single values.
        which : {"mean", "linear"}
        offset : number, column name, Series or array, optional
            Takes the place of the model's offset, which is otherwise computed from `new`.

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
        require_choice("which", which, _OUTPUTS)
        return cast("pd.Series[float]", self._predict(new, offset, _OUTPUTS[which], which))

    @overload
    def predict_interval(
        self,
        new: InMemory = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        *,
        offset: Any = None,
    ) -> pd.DataFrame: ...

    @overload
    def predict_interval(
        self, new: pl.DataFrame, alpha: float = 0.05, which: Scale = "mean", *, offset: Any = None
    ) -> pl.DataFrame: ...

    @overload
    def predict_interval(
        self, new: dd.DataFrame, alpha: float = 0.05, which: Scale = "mean", *, offset: Any = None
    ) -> dd.DataFrame: ...

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        *,
        offset: Any = None,
    ) -> pd.DataFrame | pl.DataFrame | dd.DataFrame:
        """Predictions with confidence intervals, whose bounds are built on the link scale.

        `alpha` is one less the confidence level; the other arguments are those of `predict`.

        Examples
        --------
        >>> list(fit.predict_interval({"exam1": 20, "exam2": 80}))
        ['estimate', 'std_error', 'conf_low', 'conf_high']
        """
        require_choice("which", which, _OUTPUTS)
        require_probability("alpha", alpha)
        output = partial(prediction.interval, alpha, which)
        return cast(pd.DataFrame, self._predict(new, offset, output, prediction.INTERVAL_COLUMNS))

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

    def _predict(self, new: Any, offset: Any, output: prediction.Output, names: Names) -> Any:
        if new is not None:
            with self._analysis.working("Predicting"):
                return prediction.predict(self._fitted, new, offset, output, names)
        if offset is not None:
            raise IrlsError("offset= goes with new data. Pass the rows to predict as well.")
        return self._per_row(names, partial(fitted_output, output))

    def _per_row(self, names: Names, values: Callable[[FittedModel, Batch], Floats]) -> Any:
        rows = self._analysis.fit_for("A value for each fitted row").rows
        with self._analysis.working("Computing rows"):
            return rows.each(partial(values, self._fitted), names)


def _columns(batch: Batch) -> Floats:
    return batch.design.to_array().T
