"""Which covariance the options and the data call for."""

import math

from irls.errors import IrlsError
from irls.formula.inputs import GROUP, Inputs
from irls.inference.covariance import Covariance, ModelBased
from irls.inference.sandwich import LEVERAGE_POWERS, Clustered, Robust
from irls.inference.survey import DesignBased
from irls.models.model import Model
from irls.options import Information, Options
from irls.penalties.penalty import Penalty
from irls.sources.load import Data


def choose_covariance(data: Data, model: Model, penalty: Penalty, options: Options) -> Covariance:
    """The one that is asked for. By default it is model-based, unless the data rule that out."""
    cov_type, inputs = options.cov_type, data.spec.inputs
    information = _information(model, inputs, options)
    if cov_type != "nonrobust" or inputs.cluster:
        model.check_weights(data)
    # An estimated dispersion absorbs the unit of the weights.
    sampling = inputs.weights is not None and model.dispersion_df(1) == math.inf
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
    if cov_type is None and model.has_sampling_weights(data, penalty.keeps_finite):
        cov_type = penalty.errors_for_sampling_weights()
    elif cov_type is None and not penalty.keeps_finite and model.has_wrong_variance(data):
        cov_type = "HC2" if inputs.group else "HC0"
    if cov_type is None or cov_type == "nonrobust":
        return ModelBased("nonrobust", information)
    if cov_type in LEVERAGE_POWERS and inputs.group:
        return Clustered(cov_type, information, (GROUP,), sampling_weights=sampling)
    if cov_type in LEVERAGE_POWERS and (inputs.absorbed or model.has_outcomes):
        reason = "absorbed effects do not give" if inputs.absorbed else "this model does not have"
        raise IrlsError(
            f"Without cluster=, cov_type={cov_type!r} needs one leverage for each row, which "
            f"{reason}. Pass cluster=, with a column that numbers the rows if they are independent."
        )
    return Robust(cov_type, information, sampling_weights=sampling)


def _information(model: Model, inputs: Inputs, options: Options) -> Information:
    """By default the expected one, as in R, unless effects of few rows each would make it wrong.

    HC0 and HC1 keep it even then, as they are there to reproduce other tools.
    """
    if options.information is not None:
        return options.information
    is_needed = inputs.absorbed and model.family.observed_under_effects
    return "observed" if is_needed and options.cov_type not in ("HC0", "HC1") else "expected"
