"""The kind of standard errors in a saved file, with what estimating them showed of the rows."""

import math
from functools import partial
from typing import Any, cast

import numpy as np

from irls.coefficients.estimate import Estimate
from irls.fitting.mixed.degrees import BetweenGroups
from irls.formula.inputs import GROUP, Inputs
from irls.inference.covariance import Covariance, ModelBased
from irls.inference.fitted import FittedModel
from irls.inference.kept_degrees import without_rows
from irls.inference.sandwich import LEVERAGE_POWERS, Clustered, Robust
from irls.inference.survey import DesignBased
from irls.options import COV_TYPES, INFORMATIONS, CovType, Information
from irls.sandwich.degrees import Bound, ByCoefficient, DegreesOfFreedom
from irls.storage.fields import Field, write_numbers, write_optional, write_row


def write_errors(fitted: FittedModel) -> dict[str, Any]:
    """The `errors` part of the document."""
    errors, design = fitted.covariance, None
    if isinstance(errors, DesignBased):
        design = {"units": errors.n_units, "strata": errors.n_strata, "lonely": errors.n_lonely}
    shown = errors.overdispersion if isinstance(errors, ModelBased) else math.nan
    return {
        "cov_type": errors.cov_type,
        "information": errors.information,
        "sampling_weights": errors.sampling_weights,
        "clusters": list(errors.n_clusters),
        "df": df if (df := errors.df(math.inf)) < math.inf else None,
        "hotelling": errors.is_hotelling,
        "own_df": errors.degrees and _write_degrees(fitted, errors.degrees),
        "design": design,
        "overdispersion": write_optional(shown),
    }


def _write_degrees(fitted: FittedModel, degrees: DegreesOfFreedom) -> dict[str, Any]:
    if isinstance(degrees, BetweenGroups):
        return {
            "kind": "between_groups",
            "shares": write_numbers(degrees.shares),
            "groups": degrees.n_groups,
            "between": degrees.n_between,
            "rows": degrees.n_rows,
            "root": write_numbers(degrees.root.T),
        }
    kept = degrees if isinstance(degrees, ByCoefficient) else without_rows(fitted)
    return {
        "kind": "by_coefficient",
        "coefficients": write_numbers(kept.coefficients),
        "bounds": [
            {"axes": [write_row(axis) for axis in b.axes.T], "shares": write_numbers(b.shares)}
            for b in kept.lower
        ],
        "tests": [
            {"restrictions": count, "coordinates": list(coordinates), "df": df}
            for (count, coordinates), df in kept.tests.items()
        ],
    }


def read_errors(field: Field, inputs: Inputs, estimate: Estimate) -> Covariance:
    cov_type = cast(CovType, field["cov_type"].choice(COV_TYPES))
    kind = cov_type, cast(Information, field["information"].choice(INFORMATIONS))
    common: dict[str, Any] = {
        "sampling_weights": field["sampling_weights"].of_type(bool),
        "is_hotelling": field["hotelling"].of_type(bool),
        "degrees": _read_degrees(field["own_df"], estimate) if field["own_df"] else None,
    }
    df = field["df"].number(least=1e-6) if field["df"] else math.inf

    def counts(n_ways: int) -> tuple[int, ...]:
        return tuple(count.integer(least=2) for count in field["clusters"].entries(n_ways))

    if inputs.is_survey:
        design = field["design"]
        n_strata = design["strata"].integer(least=1)
        return DesignBased(
            *kind,
            inputs,
            n_units=design["units"].integer(least=n_strata + 1),
            n_strata=n_strata,
            n_lonely=design["lonely"].integer(0, n_strata),
            test_df=field["df"].integer(least=1),
            **common,
        )
    if ways := inputs.cluster or ((GROUP,) if inputs.group and cov_type in LEVERAGE_POWERS else ()):
        return Clustered(*kind, ways, counts(len(ways)), test_df=df, **common)
    n_groups = counts(1 if inputs.group and cov_type != "nonrobust" else 0)
    if cov_type == "nonrobust":
        return ModelBased(*kind, overdispersion=field["overdispersion"].optional(least=1), **common)
    return Robust(*kind, n_groups, test_df=df, **common)


def _read_degrees(field: Field, estimate: Estimate) -> DegreesOfFreedom:
    basis = estimate.basis
    if field["kind"].choice(("between_groups", "by_coefficient")) == "between_groups":
        shares = field["shares"].numbers(basis.n_columns)
        field["shares"].require((shares >= 0).all(), "at least 0")
        counts = field["groups"].integer(2), field["between"].integer(), field["rows"].integer(1)
        root = field["root"].numbers(None, len(basis)).T
        return BetweenGroups(shares, *counts, root, partial(getattr, estimate, "covariance"))
    coefficients, tests = field["coefficients"].numbers(basis.n_columns, finite=False), {}
    field["coefficients"].require(not (coefficients < 1).any(), "at least 1")
    for test in field["tests"].entries():
        coordinates = tuple(test["coordinates"].indexes(len(basis)).tolist())
        tests[test["restrictions"].integer(least=1), coordinates] = test["df"].number(least=1)
    bounds = tuple(_read_bound(bound, len(basis)) for bound in field["bounds"].entries())
    return ByCoefficient(coefficients, basis.columns, bounds, tests)


def _read_bound(field: Field, size: int) -> Bound:
    axes = [axis.numbers(size) for axis in field["axes"].entries()]
    shares = field["shares"].numbers(len(axes))
    field["shares"].require(len(axes) > 0 and ((shares > 0) & (shares <= 1)).all(), "up to 1")
    return Bound(np.array(axes).T, shares)
