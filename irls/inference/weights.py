"""What prior weights stand for, which decides the errors that a fit gets by default.

A binomial or Poisson likelihood takes a weight for an amount of data. That is right for the totals
behind proportions and the exposures behind rates. Sampling weights are no such amount: multiplying
them by 1,000 must leave the errors as they are, and only a sandwich does so.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from irls.arrays import count_fractions
from irls.errors import IrlsError, warn
from irls.families.counts import NegativeBinomial, Poisson
from irls.families.family import Family
from irls.formula.spec import Spec
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Sums
from irls.sources.totals import Totals


class _Weights(NamedTuple):
    """In how many rows the weight is not 1, is not whole, and does not give a whole count."""

    not_one: int
    not_whole: int
    not_counts: int


def default_cov_type(data: Data, family: Family, firth: bool, ridge: bool) -> str:
    """The errors that suit the response and the weights. Where they cannot tell, a refusal."""
    spec, has_fractions = data.spec, bool(data.totals.n_fractional)
    if not family.quasi_name:  # an estimated dispersion absorbs the scale of the weights
        return "nonrobust"
    weights = _Weights(0, 0, 0)
    if spec.inputs.weights is not None:
        weights = _Weights(*data.rows.sum_whole(partial(_inspect, spec.inputs.weights)))
    if not weights.not_one:
        if has_fractions:
            raise _fractions_error(spec, family, firth or ridge)
        return "nonrobust"
    if has_fractions and not weights.not_counts and spec.inputs.trials is None:
        if isinstance(family, NegativeBinomial):
            raise IrlsError(
                "A negative binomial needs the counts themselves: weighting a rate by its exposure "
                "gives a wrong θ. Model the counts, with offset(log(exposure)) in the formula."
            )
        return "nonrobust"
    if firth and weights.not_whole:
        warn(
            "Firth's fit takes each weight for a number of rows, so its tests and intervals are "
            "not valid for sampling weights. For those, drop firth=True. If the weights do count "
            "rows, pass cov_type='nonrobust'."
        )
    if firth or ridge:
        return "nonrobust"
    if weights.not_whole:
        return "HC0"
    raise _ambiguity_error(spec, has_fractions)


def with_rates_as_counts(data: Data, family: Family) -> Totals:
    """The totals. For rates that their weights make into counts, the likelihood is the counts'."""
    totals = data.totals
    if type(family) is not Poisson or not totals.n_fractional or data.spec.inputs.weights is None:
        return totals
    n_fractional, best = data.rows.sum(partial(_as_counts, family))
    return totals if n_fractional else replace(totals, saturated_log_likelihood=best)


def _as_counts(family: Family, batch: Batch) -> Sums:
    counts = batch.per_copy(batch.weighted(batch.y))
    repeats = np.ones(len(batch)) if batch.copies is None else batch.copies
    return Sums((count_fractions(counts), float(family.constant(np.rint(counts), repeats).sum())))


def _inspect(column: str, batch: Batch) -> Sums:
    weights = batch.table.numbers(column)
    not_one = np.count_nonzero(weights != 1)
    return Sums((not_one, count_fractions(weights), count_fractions(batch.y * weights)))


def _ambiguity_error(spec: Spec, has_fractions: bool) -> IrlsError:
    column = str(spec.inputs.weights)
    given = "..." if column == "(weights)" else repr(column)
    sampling = "If they are sampling or balancing weights, pass cov_type='HC0'."
    if has_fractions:
        return IrlsError(
            f"The weights do not make whole counts of the response {spec.response.factor.code}, so "
            "what they stand for is unclear, and the errors depend on it. If they are the totals "
            f"behind rounded shares or rates, pass cov_type='nonrobust'. {sampling}"
        )
    return IrlsError(
        "The weights are whole numbers, so what they stand for is unclear, and the errors depend "
        f"on it. If each counts identical rows, pass freq_weights={given} in place of weights=. "
        f"{sampling} For the errors of R's glm, pass cov_type='nonrobust'."
    )


def _fractions_error(spec: Spec, family: Family, is_penalised: bool) -> IrlsError:
    totals = ""
    if spec.inputs.trials is None and not isinstance(family, NegativeBinomial):
        kind = "shares of known totals" if family.models_events else "rates over known exposures"
        totals = f"If they are {kind}, pass those as weights=. "
    instead = (
        "To fit them as they are, pass cov_type='nonrobust'."
        if is_penalised
        else "Use robust errors (cov_type='HC1', or cluster=), as in a fractional logit or PPML, "
        f"or the family {family.quasi_name!r}."
    )
    return IrlsError(
        f"The response {spec.response.factor.code} has values that are not whole numbers, so "
        f"{family.name} standard errors would be wrong. {totals}{instead}"
    )
