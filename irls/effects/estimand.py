"""Quantities that are smooth functions of the coefficients, and their table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.inference.distributions import wald_columns
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design


@dataclass(frozen=True)
class Estimand:
    """Several quantities: a column of `labels` for each thing that tells them apart.

    `values` has the shape (quantities,), and its `jacobian` in γ (quantities, coefficients). Two
    things can leave a value without an error. `at_limit` is the share of the rows that it takes to
    an infinite η. `moves`, if the covariance has blind directions, is the mean change in X that it
    stands for, of the Jacobian's shape.
    """

    labels: dict[str, list[Any]]
    values: Floats
    jacobian: Floats
    at_limit: Floats
    moves: Floats

    def errors(self, fitted: FittedModel) -> Floats:
        errors = fitted.estimate.errors(Design.of(self.jacobian.T))
        errors[(np.abs(self.at_limit) > 1e-12) | np.isnan(self.values)] = np.nan
        errors[fitted.estimate.is_blind(self.moves.T)] = np.nan
        return errors

    def table(self, fitted: FittedModel, alpha: float) -> pd.DataFrame:
        """The labels, then the estimates with their errors, tests and 1 − `alpha` intervals."""
        figures = wald_columns(fitted, self.values, self.errors(fitted), alpha)
        labels = {f"{name}_" if name in figures else name: v for name, v in self.labels.items()}
        return pd.DataFrame({**labels, **figures}, copy=False)
