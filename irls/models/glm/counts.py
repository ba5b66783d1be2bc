"""The GLMs whose likelihood is one of whole counts, so that a weight is an amount of data."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from irls.arrays import Floats
from irls.models.glm.amounts import Glm
from irls.models.glm.dispersion import overdispersion
from irls.models.glm.weights import are_sampling_weights, with_rates_as_counts
from irls.models.model import FitStatistics, NullModel
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums


@dataclass(frozen=True)
class CountingGlm(Glm):
    """What the binomial and the Poisson models share. Their quasi families count nothing."""

    _counts_events = True
    _totals: ClassVar[str | None] = "rates over known exposures"
    _wider_families = "'negative_binomial' or 'quasipoisson'"

    def has_sampling_weights(self, data: Data, is_penalised: bool) -> bool:
        if self.family.estimates_dispersion:
            return False
        return are_sampling_weights(data, self.family, is_penalised, self._totals)

    def overdispersion(self, rows: Rows, gamma: Floats, sums: FitStatistics) -> float:
        # The mean of a 0/1 response fixes its variance, so only counts can be overdispersed.
        if self.family.estimates_dispersion or self._is_binary(sums):
            return math.nan
        return overdispersion(self.family, rows, gamma, sums.df_finite)

    def _is_binary(self, sums: FitStatistics) -> bool:
        return sums.is_indicator

    def overdispersion_note(self, dispersion: float) -> str:
        return (
            f"The counts are overdispersed: Pearson's dispersion is {dispersion:.3g} where the "
            f"{self.family.name} family assumes 1, so the errors are about "
            f"{math.sqrt(dispersion):.2g} times too small. Use the family {self._wider_families}, "
            "or cov_type='HC0'."
        )


@dataclass(frozen=True)
class RateGlm(CountingGlm):
    """A model of counts, which an offset makes a model of rates."""

    def exposures(self, data: Data) -> list[Floats] | None:
        """The weighted sum of exp(offset) in each cell of each term made of factors."""
        if not (data.spec.has_offset and data.spec.factor_terms):
            return None
        return list(data.rows.sum(_exposure_by_cell))


@dataclass(frozen=True)
class PoissonGlm(RateGlm):
    def null_model(self, data: Data) -> NullModel:
        return super().null_model(replace(data, totals=with_rates_as_counts(data, self.family)))


def _exposure_by_cell(batch: Batch) -> Sums:
    exposure = batch.weighted(np.exp(batch.row_offsets))
    return Sums(cells.sums(exposure) for cells in batch.groups)
