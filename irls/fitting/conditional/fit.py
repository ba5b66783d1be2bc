"""The estimator that conditions on each group's number of events."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.distributions.events import BinomialGlm
from irls.distributions.likelihood import Likelihood
from irls.errors import IrlsError
from irls.families.binomial import Binomial
from irls.families.probability_links import Logit
from irls.fitting.conditional.likelihood import ConditionalLikelihood
from irls.fitting.model import Model
from irls.fitting.ordinary import Newton
from irls.formula.inputs import Inputs
from irls.sources.batch import Batch
from irls.sources.grouped import group_codes, require_whole_groups
from irls.sources.load import Data
from irls.sources.rows import Sums
from irls.sources.totals import Totals


class _WithoutFirth(Binomial):
    @property
    def takes_firth(self) -> bool:
        return False


CONDITIONAL_LOGIT = BinomialGlm(_WithoutFirth(Logit()))


@dataclass(frozen=True)
class Conditional(Newton):
    """Newton's method on the conditional likelihood."""

    def likelihood(self, model: Model) -> Likelihood:
        return ConditionalLikelihood(model.family)

    def prepared(self, model: Model, data: Data) -> Data:
        """A group whose rows all have one outcome has the likelihood 1, so it is removed."""
        if not data.spec.terms:
            raise IrlsError(
                "The groups' intercepts are conditioned away, so the model needs a term."
            )
        inputs, name = data.spec.inputs, data.spec.response.factor.code
        if data.totals.n_fractional or data.totals.saturated_loss:
            raise IrlsError(
                f"The response {name} must be 0 or 1 in a conditional logit. Give the events and "
                "the others a row each, with their counts as freq_weights=."
            )
        require_whole_groups(inputs, data.rows.partitions.apply(Batch.get_table))
        n_groups, kept_groups, kept_rows, uneven = data.rows.sum_partitions(partial(_count, inputs))
        if not kept_groups:
            raise IrlsError(
                f"No group of {inputs.group_name} has both an event and another row, so there is "
                "nothing to compare. Check that group= names the matched sets."
            )
        if inputs.freq_weights and not uneven:
            raise IrlsError(
                "freq_weights is the same within every group, so it may count whole groups or rows "
                "within them. For groups, pass it as weights=, with cov_type='nonrobust'. For "
                "rows, repeat them."
            )
        counts = replace(data.row_counts, groups=kept_groups, groups_removed=n_groups - kept_groups)
        if kept_rows == data.rows.n_rows:
            return replace(data, row_counts=counts)
        rows = replace(data.rows.apply(partial(_informative, inputs)), n_rows=kept_rows)
        counts = replace(counts, used=kept_rows, perfect=data.rows.n_rows - kept_rows)
        totals = rows.sum(partial(Totals.of, model.family, None))
        return replace(data, row_counts=counts, rows=rows, totals=totals)


def _has_both(codes: Ints, y: Floats) -> Mask:
    events = np.bincount(codes, y)
    return np.asarray((events > 0) & (events < np.bincount(codes)))


def _count(inputs: Inputs, batch: Batch) -> Sums:
    """The groups; those with both outcomes, and their rows; and the rows of uneven frequency."""
    codes, _ = group_codes(inputs, batch.table)
    has_both = _has_both(codes, batch.y)

    def count_uneven(values: Floats) -> int:
        chosen = np.empty(len(has_both))
        chosen[codes] = values
        return int(np.count_nonzero(chosen[codes] != values))

    if inputs.weights and count_uneven(batch.table.numbers(inputs.weights.key)):
        raise IrlsError(
            f"weights ({inputs.weights.label}) varies within a group of {inputs.group_name}, whose "
            "rows have one likelihood together. Give each group one weight."
        )
    counts = batch.freq_weights
    uneven = 1 if counts is None or (counts == 1).all() else count_uneven(counts)
    return Sums((len(has_both), int(has_both.sum()), int(has_both[codes].sum()), uneven))


def _informative(inputs: Inputs, batch: Batch) -> Any:
    codes, _ = group_codes(inputs, batch.table)
    kept = np.flatnonzero(_has_both(codes, batch.y)[codes])
    return batch.keeping(kept) if len(kept) else None
