"""Which covariance the options and the data call for.

A binomial or Poisson likelihood takes a weight for an amount of data. That is right for the totals
behind proportions and the exposures behind rates. Sampling weights are no such amount: multiplying
them by 1,000 must leave the errors as they are, and only a sandwich does so.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from irls.arrays import count_fractions
from irls.errors import IrlsError
from irls.families.family import Family
from irls.fitting.model import Model
from irls.formula.inputs import GROUP
from irls.formula.spec import Spec
from irls.inference.covariance import Covariance, ModelBased
from irls.inference.sandwich import LEVERAGE_POWERS, Clustered, Robust
from irls.inference.survey import DesignBased
from irls.options import Options
from irls.penalties.smoothing import Smoothing
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Sums


def choose_covariance(data: Data, model: Model, options: Options) -> Covariance:
    """The one that is asked for. By default it is model-based, unless the data rule that out."""
    covariance = _chosen(data, model, options)
    if isinstance(model.penalty, Smoothing) and not covariance.trusts_likelihood:
        groups = " Or keep s(x), and write + (1 | group) in place of cluster=."
        takes_groups = data.spec.inputs.cluster and not (
            data.spec.inputs.weights or model.block.random
        )
        raise IrlsError(
            f"A smooth is chosen by the likelihood, and this fit needs {covariance.label} errors, "
            "which do not trust that. Use a spline of a fixed size, such as ns(x, 4)."
            + groups
            * bool(takes_groups)
        )
    return covariance


def _chosen(data: Data, model: Model, options: Options) -> Covariance:
    cov_type, inputs = options.cov_type, data.spec.inputs
    information, penalty = model.estimator.information, model.penalty
    if penalty.without_errors:
        return ModelBased("nonrobust", information)
    are_robust = bool(inputs.cluster) or inputs.is_survey or cov_type not in (None, "nonrobust")
    if are_robust or cov_type is None:
        _refuse_sampling_weights(data, model, are_robust)
    # An estimated dispersion absorbs the unit of the weights.
    sampling = inputs.weights is not None and not model.family.estimates_dispersion
    if inputs.is_survey:
        if cov_type not in (None, "HC0") or inputs.cluster[1:]:
            raise IrlsError(
                "strata= and subpop= give the errors of a survey's design, which take no cov_type, "
                "and one column of sampling units in cluster=. For other errors on a subgroup, "
                "filter the data."
            )
        centres = options.lonely == "center"
        return DesignBased(
            "HC0", information, inputs, data.sampling, centres, sampling_weights=sampling
        )
    if inputs.cluster:
        cov_type = "HC2" if cov_type is None or cov_type == "nonrobust" else cov_type
        return Clustered(cov_type, information, inputs.cluster, sampling_weights=sampling)
    if cov_type is None and _are_sampling_weights(data, model, penalty.keeps_finite):
        cov_type = penalty.errors_for_sampling_weights()
    elif cov_type is None and not penalty.keeps_finite and _is_modified_poisson(data, model):
        cov_type = "HC2" if inputs.group_columns else "HC0"
    if cov_type is None or cov_type == "nonrobust":
        return ModelBased("nonrobust", information)
    if cov_type in LEVERAGE_POWERS and inputs.group_columns:
        return Clustered(cov_type, information, (GROUP,), sampling_weights=sampling)
    if cov_type in LEVERAGE_POWERS and (
        model.block.has_effects or data.spec.response.outcomes or data.spec.parts
    ):
        is_block = model.block.has_effects
        reason = "absorbed effects do not give" if is_block else "this model does not have"
        raise IrlsError(
            f"Without cluster=, cov_type={cov_type!r} needs one leverage for each row, which "
            f"{reason}. Pass cluster=, with a column that numbers the rows if they are independent."
        )
    return Robust(cov_type, information, sampling_weights=sampling)


def _is_modified_poisson(data: Data, model: Model) -> bool:
    """Whether the response is 0 or 1, and so cannot have Poisson's variance (Zou, 2004)."""
    return model.family.name == "poisson" and data.totals.is_indicator and not data.spec.has_offset


class _Weights(NamedTuple):
    """In how many rows the weight is not 1, is not whole, and does not give a whole count."""

    not_one: int
    not_whole: int
    not_counts: int


def _are_sampling_weights(data: Data, model: Model, is_penalised: bool) -> bool:
    """Whether model-based errors would misread the weights.

    Where that is unclear, the answer is True for a penalised fit, and any other is refused.
    """
    spec, family, has_fractions = data.spec, model.family, bool(data.totals.n_fractional)
    if family.estimates_dispersion:
        # It absorbs their scale, unless the response is 0 or 1 and so has a fixed variance.
        is_binary = family.is_probability and not (data.totals.saturated_loss or spec.inputs.trials)
        return is_binary and bool(_weights(data).not_one)
    weights = _weights(data)
    if not weights.not_one:
        if has_fractions:
            raise _fractions_error(spec, family, is_penalised)
        return False
    if has_fractions and not weights.not_counts and spec.inputs.trials is None:
        if family.fractions is None:
            raise IrlsError(
                "A negative binomial needs the counts themselves: weighting a rate by its exposure "
                "gives a wrong θ. Model the counts, with offset(log(exposure)) in the formula."
            )
        return False
    if not (weights.not_whole or is_penalised):
        model.block.require("whole weights")
        raise _ambiguity_error(spec, has_fractions)
    return True


def _refuse_sampling_weights(data: Data, model: Model, are_errors_robust: bool) -> None:
    """Refuse weights that may be a sample's, if no errors would make the block right for them."""
    if data.spec.inputs.weights is None or "sampling weights" not in model.block.refusals:
        return
    # Where a dispersion is estimated, only the errors that are asked for tell the weights' kind.
    if are_errors_robust and model.family.estimates_dispersion and _weights(data).not_one:
        own = " If they are inverse variances, drop cluster= and cov_type=."
        model.block.require("sampling weights", totals=own)
    with suppress(IrlsError):  # their meaning is unclear
        if not _are_sampling_weights(data, model, is_penalised=False):
            return
    totals = " For the totals behind rounded shares or rates, pass cov_type='nonrobust'."
    model.block.require("sampling weights", totals=totals if data.totals.n_fractional else "")


def _weights(data: Data) -> _Weights:
    if (column := data.spec.inputs.weights) is None:
        return _Weights(0, 0, 0)
    return _Weights(*data.rows.sum_partitions(partial(_inspect, column.key)))


def _inspect(column: str, batch: Batch) -> Sums:
    weights = batch.table.numbers(column)
    not_one = np.count_nonzero(weights != 1)
    return Sums((not_one, count_fractions(weights), count_fractions(batch.y * weights)))


def _ambiguity_error(spec: Spec, has_fractions: bool) -> IrlsError:
    name = spec.inputs.weights and spec.inputs.weights.name
    given = "..." if name is None else repr(name)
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
    takes_totals = family.fractions is not None and spec.inputs.trials is None
    weighted = f"If they are {family.fractions}, pass those as weights=. " if takes_totals else ""
    instead = (
        "To fit them as they are, pass cov_type='nonrobust'."
        if is_penalised
        else "Use robust errors (cov_type='HC3', or cluster=), as in a fractional logit or PPML, "
        f"or the family {family.quasi_name!r}."
    )
    if spec.inputs.group_columns:
        instead = "Otherwise drop (1 | group), and pass the group as cluster=."
    return IrlsError(
        f"The response {spec.response.factor.code} has values that are not whole numbers, so "
        f"{family.name} standard errors would be wrong. {weighted}{instead}"
    )
