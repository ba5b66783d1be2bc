"""Checks of a fit: influential rows, collinearity, discrimination and calibration."""

from typing import Any

import pandas as pd

from irls.inference import collinearity, residuals
from irls.inference.covariance import inverse_information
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
            return residuals.influence(self._rows_for("influence()"))

    def dfbetas(self) -> Any:
        """How far each row pulls each coefficient, in standard errors, as R's `dfbetas`.

        Examples
        --------
        >>> fit.dfbetas().shape
        (80, 3)
        """
        with self._working("Influence"):
            return residuals.dfbetas(self._rows_for("dfbetas()"))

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
