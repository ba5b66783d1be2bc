"""The options of a fit, checked alone and in combination."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.errors import IrlsError, listing, require_choice, require_probability, whole_number
from irls.families.family import Family
from irls.formula.names import check_env
from irls.formula.survey import Reading
from irls.inference.covariance import COV_TYPES
from irls.model.record import Method

_NUMBER = (float, int, np.floating, np.integer)
COLUMN_OPTIONS = ("trials", "weights", "freq_weights", "offset", "cluster")


def check_method(options: Mapping[str, Any], family: Family) -> Method:
    """The way of estimating that the options ask for, if it has a sound meaning."""
    firth = options["firth"]
    cov_type = "nonrobust" if options["cov_type"] is None else options["cov_type"]
    ridge = 0.0 if options["ridge"] is None else options["ridge"]
    if isinstance(cov_type, str) and cov_type == "cluster":
        raise IrlsError(
            "For clustered errors pass cluster='column' in place of cov_type='cluster'."
        )
    require_choice("cov_type", cov_type, COV_TYPES)
    require_choice("information", options["information"], ("expected", "observed"))
    if np.ndim(firth) or firth not in (True, False):
        raise IrlsError(f"firth={firth!r} must be True or False.")
    if not isinstance(ridge, _NUMBER) or isinstance(ridge, bool) or not 0 <= ridge < math.inf:
        raise IrlsError(f"ridge={ridge!r} must be a number, zero or more.")
    if options["cluster"] is not None:
        if cov_type in ("HC2", "HC3"):
            raise IrlsError(f"cluster goes with cov_type 'HC0' or 'HC1', not {cov_type!r}.")
        cov_type = "HC0" if cov_type == "nonrobust" else cov_type
    if firth and not family.takes_firth:
        raise IrlsError("firth=True is for the binomial logit only. Use irls.logit, or ridge=.")
    if firth and ridge:
        raise IrlsError("firth and ridge are two different penalties. Choose one.")
    if (firth or ridge) and cov_type != "nonrobust":
        raise IrlsError(
            "Robust and clustered errors are not valid for a penalised fit. "
            "Drop cov_type and cluster, or firth and ridge."
        )
    return Method(cov_type, options["information"], bool(firth), float(ridge))


def check_reading(options: Mapping[str, Any], family: Family) -> Reading:
    """How the options say to read the data."""
    event, reference = options["event"], options["reference"]
    require_choice("missing", options["missing"], ("drop", "raise"))
    for option in ("event", "trials"):
        if options[option] is not None and not family.models_events:
            raise IrlsError(f"{option}= is for binomial models, not {family.name}. Drop it.")
    if event is not None and options["trials"] is not None:
        raise IrlsError("With trials=, the response counts the events. Drop event=.")
    if not (reference is None or isinstance(reference, Mapping)):
        raise IrlsError(f"reference must be a dict, as in reference={{'column': {reference!r}}}.")
    check_env(options["env"])
    return Reading(event, reference or {}, options["missing"])


def check_solver(max_iter: Any, tol: Any) -> None:
    whole_number("max_iter", max_iter, 1)
    require_probability("tol", tol)


def start_vector(start: Any, names: list[str]) -> Floats | None:
    """Starting coefficients, from one number, one for each column, or a mapping by name."""
    if start is None:
        return None
    if isinstance(start, Mapping | pd.Series):
        if unknown := [name for name in dict(start) if name not in names]:
            raise IrlsError(f"start names {listing(unknown)}, not among {listing(names)}.")
        start = [start.get(name, 0.0) for name in names]
    try:
        vector = np.broadcast_to(np.asarray(start, dtype=np.float64), len(names)).copy()
    except (TypeError, ValueError):
        vector = np.array([np.nan])
    if not np.isfinite(vector).all():
        raise IrlsError(f"start must be one finite number, or one for each of {listing(names)}.")
    return vector
