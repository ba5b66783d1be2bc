"""Which covariance the options and the data call for."""

from irls.errors import IrlsError
from irls.fitting.model import Model
from irls.formula.inputs import GROUP
from irls.inference.covariance import Covariance, ModelBased
from irls.inference.sandwich import LEVERAGE_POWERS, Clustered, Robust
from irls.inference.survey import DesignBased
from irls.inference.weights import are_sampling_weights, refuse_sampling_weights
from irls.options import Options
from irls.sources.load import Data


def choose_covariance(data: Data, model: Model, options: Options) -> Covariance:
    """The one that is asked for. By default it is model-based, unless the data rule that out."""
    cov_type, inputs = options.cov_type, data.spec.inputs
    information, penalty = model.estimator.information, model.penalty
    if penalty.without_errors:
        return ModelBased("nonrobust", information)
    if cov_type != "nonrobust" or inputs.cluster:
        refuse_sampling_weights(data, model)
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
    if cov_type is None and are_sampling_weights(data, model, penalty.keeps_finite):
        cov_type = penalty.errors_for_sampling_weights()
    elif cov_type is None and not penalty.keeps_finite and _is_modified_poisson(data, model):
        cov_type = "HC2" if inputs.group else "HC0"
    if cov_type is None or cov_type == "nonrobust":
        return ModelBased("nonrobust", information)
    if cov_type in LEVERAGE_POWERS and inputs.group:
        return Clustered(cov_type, information, (GROUP,), sampling_weights=sampling)
    if cov_type in LEVERAGE_POWERS and (model.block.has_effects or data.spec.response.outcomes):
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
