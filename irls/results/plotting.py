"""The plots. Each draws on `ax` or on a new figure, returns the Axes, and never shows it."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from irls.inference.outcomes import fitted_rows
from irls.report.plots import checks
from irls.report.plots.boundary import draw_boundary
from irls.report.plots.effect import draw_effect
from irls.report.plots.forest import draw_coefficients
from irls.results.coefficients import IntervalMethod
from irls.results.diagnostics import Diagnostics

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plotting(Diagnostics):
    def plot_boundary(
        self,
        x: str | None = None,
        y: str | None = None,
        at: Mapping[str, Any] | None = None,
        threshold: float = 0.5,
        *,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The events as +, the rest as o, and the boundary. The arguments are `boundary`'s.

        With one predictor it draws the fitted curve, and the points where that crosses the
        threshold. Beyond 1,500 rows it marks a sample, and the legend says so.

        Examples
        --------
        >>> ax = fit.plot_boundary()
        >>> ax.get_xlabel(), ax.get_ylabel()
        ('exam1', 'exam2')
        """
        with self._working("Plotting"):
            batch = self._rows_for("plot_boundary()").problem.rows.whole("plot_boundary()")
            boundary = self._boundary("plot_boundary()", x, y, at, threshold)
            return draw_boundary(ax, boundary, batch, threshold)

    def plot_cost(self, *, ax: "Axes | None" = None) -> "Axes":
        """`cost_trace` against the iteration number, from 0.

        Examples
        --------
        >>> len(fit.plot_cost().lines[0].get_xdata()) == fit.n_iter + 1
        True
        """
        return checks.draw_cost(ax, self._record)

    def plot_coefficients(
        self,
        alpha: float = 0.05,
        method: IntervalMethod = None,
        *,
        terms: str | Sequence[str] | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """A forest plot of `odds_ratios`, or of the coefficients where the link gives no ratio.

        Parameters
        ----------
        alpha, method
            As for `conf_int`.
        terms : str or list of str, optional
            The terms to show. By default, all but the intercept.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_coefficients().get_xlabel()
        'Odds ratio for admitted (95% CI)'
        """
        tidy = self.tidy(alpha, method)
        with self._working("Plotting"):
            return draw_coefficients(ax, self._record, tidy, terms, alpha)

    def plot_effect(
        self,
        variable: str,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        *,
        alpha: float = 0.05,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The predicted mean against one variable, with the intervals of `predict_interval`.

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
        alpha : float
            One less the confidence level.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_effect("exam1", by="exam2", at={"exam2": [60, 75]}).get_ylabel()
        'P(admitted = 1)'
        """
        with self._working("Plotting"):
            return draw_effect(ax, self._rows_for("plot_effect()"), variable, by, at, alpha)

    def plot_roc(
        self, data: Any = None, *, label: str | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """The curve of `roc(data)`. Several may share one `ax`, each under its own `label`.

        Examples
        --------
        >>> fit.plot_roc().get_xlabel()
        'False positive rate'
        """
        return checks.draw_roc(ax, self._record, self.roc(data), label)

    def plot_calibration(
        self,
        data: Any = None,
        bins: int = 10,
        *,
        label: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The table of `calibration(data, bins)`. Several may share one `ax`, as in `plot_roc`.

        Examples
        --------
        >>> fit.plot_calibration(bins=5).get_xlabel()
        'Predicted P(admitted = 1)'
        """
        return checks.draw_calibration(ax, self._record, self.calibration(data, bins), label)

    def plot_residuals(
        self, variable: str | None = None, bins: int | None = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """Mean response residuals in bins. If the model is right, about 95% lie in the band.

        Parameters
        ----------
        variable : str, optional
            The numeric column of the model to bin by. By default, the fitted mean.
        bins : int, optional
            By default the square root of `nobs`, up to 60.
        ax : matplotlib Axes, optional

        Examples
        --------
        >>> fit.plot_residuals("exam1").get_xlabel()
        'exam1'
        """
        with self._working("Plotting"):
            rows = fitted_rows(self._rows_for("plot_residuals()"), "plot_residuals()")
            return checks.draw_residuals(ax, self._record, *rows, variable, bins)
