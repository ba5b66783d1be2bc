"""The GLMs whose response may be an event, given as a pair of labels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from irls import formatting
from irls.arrays import count_fractions
from irls.coefficients.limit import Limit
from irls.columns.column import has_text
from irls.columns.text import are_numbers, fold
from irls.distributions.description import Description
from irls.distributions.glm import Glm
from irls.distributions.likelihood import Likelihood, NullModel
from irls.distributions.null import GlmLikelihood
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.families.family import Family
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.options import Options
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Sums

_FOR_SMALL_GROUPS = (
    "Matched sets and short panels need the conditional likelihood of irls.clogit, or a random "
    "intercept, (1 | group)."
)


@dataclass(frozen=True)
class BinomialGlm(Glm):
    """The response is 0 or 1, a count out of `trials`, or a proportion."""

    def check_options(self, options: Options) -> None:
        if options.event is not None and options.trials is not None:
            raise IrlsError("With trials=, the response counts the events. Drop event=.")

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        if seen is None:
            return Response(factor, event=1)
        return Response.from_levels(factor, seen.present, options.event)

    def _quantity(self, spec: Spec, sums: FitStatistics) -> str:
        response, trials = spec.response, spec.inputs.trials
        if trials is not None:
            return f"E({response.factor.code} / {trials.label})"
        if response.event is True and response.factor.own_column is None:
            return f"P({response.factor.code})"
        if sums.is_binary(self.family):
            return f"P({response.factor.code} = {response.event})"
        return super()._quantity(spec, sums)

    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        words = super().describe(spec, sums, limit, predictor)
        other = "firth=True" if self.family.takes_firth else "ridge= or a logit with firth=True"
        has_events = sums.is_binary(self.family) or spec.inputs.trials or spec.inputs.weights
        return replace(
            words,
            weights_meaning="numbers of trials",
            finite_alternatives=other,
            small_groups_advice=_FOR_SMALL_GROUPS if has_events else "",
        )

    def _response_facts(self, spec: Spec, sums: FitStatistics) -> dict[str, str]:
        if not (sums.is_binary(self.family) or spec.inputs.trials):
            return super()._response_facts(spec, sums)
        mean, weighted = sums.response / sums.weight, ", weighted" if spec.inputs.weights else ""
        # A rare event, or a rare exception, must not be rounded away.
        share = formatting.number(100 * mean, 3, 1, error=1000 * (1 - mean))
        whole = formatting.total(sums.weight) + (" trials" if spec.inputs.trials else "")
        return {"Events": f"{formatting.total(sums.response)} of {whole} ({share}%){weighted}"}


@dataclass(frozen=True)
class PoissonGlm(Glm):
    """Of a response of events and no offset, it is the modified Poisson model of Zou (2004)."""

    def check_options(self, options: Options) -> None:
        super().check_options(replace(options, event=None))

    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        if seen is None or (options.event is None and not _has_two_labels(seen)):
            return Response(factor)
        return Response.from_levels(factor, seen.present, options.event)

    @property
    def likelihood(self) -> Likelihood:
        return _PoissonLikelihood(self.family)

    def _quantity(self, spec: Spec, sums: FitStatistics) -> str:
        if (response := spec.response).other is None:
            return super()._quantity(spec, sums)
        return f"P({response.factor.code} = {response.event})"


def _has_two_labels(seen: LevelCounts) -> bool:
    """Whether the response is a pair of words, as against counts that were read as text."""
    are_words = has_text(seen.counts) and not any(are_numbers([each]) for each in seen.counts)
    return are_words and len({*map(fold, seen.present)}) == 2


class _PoissonLikelihood(GlmLikelihood):
    def null_model(self, data: Data) -> NullModel:
        """For rates that their weights make into counts, the likelihood is that of the counts."""
        totals = data.totals
        if totals.n_fractional and data.spec.inputs.weights:
            n_fractional, best = data.rows.sum(partial(_as_counts, self.family))
            if not n_fractional:
                totals = replace(totals, saturated_log_likelihood=best)
        return super().null_model(replace(data, totals=totals))


def _as_counts(family: Family, batch: Batch) -> Sums:
    counts = batch.per_copy(batch.weighted(batch.y))
    repeats = np.ones(len(batch)) if batch.freq_weights is None else batch.freq_weights
    return Sums((count_fractions(counts), float(family.constant(np.rint(counts), repeats).sum())))
