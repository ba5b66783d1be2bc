"""The GLMs whose likelihood is one of whole counts, so that a weight is an amount of data."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from irls.arrays import Floats
from irls.columns.column import has_text
from irls.columns.text import are_numbers, fold
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.models.glm.amounts import Glm
from irls.models.glm.dispersion import overdispersion
from irls.models.glm.weights import are_sampling_weights, with_rates_as_counts
from irls.models.model import FitStatistics, NullModel
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums


@dataclass(frozen=True)
class CountingGlm(Glm):
    """What the binomial and the Poisson models share. Their quasi families count nothing."""

    _counts_events = True
    _totals: ClassVar[str | None] = "rates over known exposures"
    _wider_families = "'quasipoisson', or with many rows for each coefficient 'negative_binomial'"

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
            f"{math.sqrt(dispersion):.2g} times too small. Use the family {self._wider_families}. "
            "In a panel, pass cluster=."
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
    """Of a response of events and no offset, it is the modified Poisson model of Zou (2004)."""

    def check_options(self, options: Options) -> None:
        super().check_options(replace(options, event=None))

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        if seen is None or (options.event is None and not _has_two_labels(seen)):
            return Response(factor)
        return Response.from_levels(factor, seen.present, options.event)

    def has_wrong_variance(self, data: Data) -> bool:
        return data.totals.is_indicator and not data.spec.has_offset

    def quantity(self, spec: Spec, sums: FitStatistics) -> str:
        if (response := spec.response).other is None:
            return super().quantity(spec, sums)
        return f"P({response.factor.code} = {response.event})"

    def null_model(self, data: Data) -> NullModel:
        return super().null_model(replace(data, totals=with_rates_as_counts(data, self.family)))


def _has_two_labels(seen: LevelCounts) -> bool:
    """Whether the response is a pair of words, as against counts that were read as text."""
    are_words = has_text(seen.counts) and not any(are_numbers([each]) for each in seen.counts)
    return are_words and len({*map(fold, seen.present)}) == 2


def _exposure_by_cell(batch: Batch) -> Sums:
    exposure = batch.weighted(np.exp(batch.row_offsets))
    return Sums(cells.sums(exposure) for cells in batch.groups)
