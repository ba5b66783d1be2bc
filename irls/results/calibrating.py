"""The calibration of a result that predicts a count or an amount."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from irls.diagnostics.mean_calibration import MeanCalibration, mean_calibration
from irls.effects.unseen import Choice
from irls.errors import IrlsError
from irls.report.plots.checks import draw_mean_calibration
from irls.results.scoring import Scoring

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Calibrating(Scoring):
    def calibration(
        self,
        data: Any = None,
        bins: int = 10,
        *,
        unseen: Choice = "raise",
        weights: bool | None = None,
    ) -> MeanCalibration:
        """Observed against predicted in a `table` of bins, with `observed_to_expected` and `gini`.

        Under the log link, the offset is taken for the log of the exposure, and the rows are
        ranked and compared per unit of it.

        Parameters
        ----------
        data : data frame, optional
            Held-out rows, with the response. By default, the fitted rows.
        bins : int
            The number of bins, of about equal exposure. Ties may leave fewer.
        unseen
            As for `score`.
        weights
            As for `score`.

        Examples
        --------
        >>> cars = {"young": [0, 0, 1, 1], "years": [1, 3, 2, 2], "claims": [0, 2, 2, 4]}
        >>> rates = irls.glm("claims ~ young + offset(log(years))", cars, "poisson").calibration()
        >>> rates.table["observed"].round(6).tolist(), round(rates.gini, 6)
        ([0.5, 1.5], 0.25)
        """
        with self._analysis.working("Calibration"):
            self._require_fair_rows("calibration()", data)
            return mean_calibration(self._checked("calibration()", data, unseen, weights), bins)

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
        """The table of `calibration`. Several may share one `ax`, each under its own `label`.

        Examples
        --------
        >>> two_part.plot_calibration(bins=4).get_ylabel()
        'Observed retakes'
        """
        found = self.calibration(data, bins, unseen=unseen, weights=weights)
        text = f"O/E {found.observed_to_expected:z.2f}, Gini {found.gini:z.3f}"
        text = text if label is None else f"{label}: {text}"
        quantity = self._fitted.spec.response.factor.code + " / exposure" * found.has_exposure
        return draw_mean_calibration(ax, found.table, text + found.remark, quantity)

    def _require_fair_rows(self, what: str, data: Any) -> None:
        if data is None and self._fitted.block.random:
            raise IrlsError(
                f"{what} would fault even a true model on the fitted rows, as each row has helped "
                "to estimate its own group's effect. Pass rows that the fit has not seen as data=. "
                "To check a term's shape, add a spline or a square, and use irls.lr_test."
            )
