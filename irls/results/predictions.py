"""Values for each row: of the fitted data, or of new data."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from irls.arrays import Floats
from irls.columns.output import Names
from irls.errors import IrlsError, require_choice, require_probability
from irls.inference import intervals
from irls.inference.residuals import Residuals, fitted, residuals
from irls.model import prediction
from irls.model.record import Record
from irls.results.coefficients import Coefficients
from irls.sources.batch import Batch

_OUTPUTS = {"mean": prediction.mean, "linear": prediction.linear}


class Predictions(Coefficients):
    def _per_row(self, names: Names, values: Callable[[Record, Batch], Floats]) -> Any:
        rows = self._rows_for("A value for each fitted row").problem.rows
        with self._working("Computing rows"):
            return rows.each(partial(values, self._record), names)

    @property
    def fittedvalues(self) -> Any:
        """The fitted means (probabilities, for a logit) of the rows used, as a Series."""
        return self.predict()

    @property
    def linear_predictor(self) -> Any:
        """Xβ + offset for the rows used, as a Series."""
        return self.predict(which="linear")

    @property
    def resid_response(self) -> Any:
        """The response less the fitted mean, as a Series."""
        return self._per_row("resid_response", partial(residuals, Residuals.response))

    @property
    def resid_pearson(self) -> Any:
        """The response residuals over their standard deviations at dispersion 1, as a Series."""
        return self._per_row("resid_pearson", partial(residuals, Residuals.pearson))

    @property
    def resid_deviance(self) -> Any:
        """The signed root of each row's deviance, as a Series."""
        return self._per_row("resid_deviance", partial(residuals, Residuals.deviance))

    def predict(
        self, new: Any = None, which: Literal["mean", "linear"] = "mean", *, offset: Any = None
    ) -> Any:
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
        return self._predict(new, offset, _OUTPUTS[which], which)

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Literal["mean", "linear"] = "mean",
        *,
        offset: Any = None,
    ) -> Any:
        """Predictions with confidence intervals, whose bounds are built on the link scale.

        `alpha` is one less the confidence level; the other arguments are those of `predict`.

        Examples
        --------
        >>> list(fit.predict_interval({"exam1": 20, "exam2": 80}))
        ['estimate', 'std_error', 'conf_low', 'conf_high']
        """
        require_choice("which", which, _OUTPUTS)
        require_probability("alpha", alpha)
        output = partial(intervals.prediction_interval, alpha, which)
        return self._predict(new, offset, output, intervals.COLUMNS)

    def _predict(self, new: Any, offset: Any, output: prediction.Output, names: Names) -> Any:
        if new is not None:
            with self._working("Predicting"):
                return prediction.predict(self._record, new, offset, output, names)
        if offset is not None:
            raise IrlsError("offset= goes with new data. Pass the rows to predict as well.")
        return self._per_row(names, partial(fitted, output))
