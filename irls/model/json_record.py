"""A record as the JSON document that docs/saved-format.md describes.

Every release must open all earlier versions, so fields are written by name here, and never follow
from the classes that hold them. A change of meaning needs a new version.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.errors import IrlsError
from irls.families import FAMILIES, find_family
from irls.families.counts import NegativeBinomial
from irls.families.family import Family
from irls.formula.census import Census
from irls.formula.rehearsal import LoadedFactor
from irls.formula.spec import Spec
from irls.model.estimate import Estimate
from irls.model.json_estimate import read_estimate, write_estimate
from irls.model.json_fields import Field, write_numbers
from irls.model.json_spec import read_spec, write_spec
from irls.model.record import Keepsakes, Method, Record, Statistics, Trace

FORMAT, VERSION = "irls model", 2

# The steps of the trace that are kept, so that a slow fit's file is no larger than a quick one's.
_KEPT_COSTS, _KEPT_COEFFICIENTS = 100, 20
_MOST_ITERATIONS, _MOST_TRACE_VALUES = 100_000, 20_000_000


def write_record(record: Record, covariance: bool) -> dict[str, Any]:
    """The document, but for its `from_rows` part."""
    family, method, census, trace = record.family, record.method, record.census, record.trace
    return {
        "format": FORMAT,
        "version": VERSION,
        "formula": write_spec(record.spec),
        "family": {
            "name": family.name,
            "link": family.link.name,
            "theta": write_numbers(family.theta) if isinstance(family, NegativeBinomial) else None,
        },
        "method": {
            "cov_type": method.cov_type,
            "information": method.information,
            "firth": method.firth,
            "ridge": method.ridge,
        },
        "rows": {
            "used": int(census.used),
            "incomplete": int(census.incomplete),
            "zero_weight": int(census.weightless),
            "missing": {name: int(count) for name, count in census.missing.items()},
        },
        "estimate": write_estimate(record.estimate, covariance, not method.is_robust),
        "statistics": _write_statistics(record.statistics),
        "trace": {
            "iterations": len(trace.costs) - 1,
            "costs": _abridged(trace.costs, _KEPT_COSTS),
            "coefficients": _abridged(trace.coefficients, _KEPT_COEFFICIENTS),
        },
    }


def write_keepsakes(kept: Keepsakes) -> dict[str, Any]:
    """The `from_rows` part. Hashes are text, as many JSON readers round large integers."""
    firth = {"p_values": kept.p_values, "llr": kept.chi_squared, "intervals": kept.intervals}
    return {
        "fingerprint": {name: f"{value:016x}" for name, value in kept.fingerprint.items()},
        **{key: None if value is None else write_numbers(value) for key, value in firth.items()},
    }


def read_document(document: Any, env: Mapping[str, Any]) -> tuple[Record, Keepsakes]:
    """What a document holds. The message of a refusal continues "Cannot load the file: "."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise IrlsError("it is not a model saved by irls. Pass a file that save() wrote")
    root = Field(document)
    if (version := root["version"].integer(least=1)) > VERSION:
        raise IrlsError(
            f"it is in version {version} of the format, which is newer than this release of irls "
            f"reads (version {VERSION}). Upgrade irls"
        )
    spec = _rehearsed(read_spec(root["formula"], env))
    n_columns, rows = len(spec.column_names), root["rows"]
    estimate = read_estimate(root["estimate"], n_columns)
    record = Record(
        spec,
        _read_family(root["family"]),
        _read_method(root["method"]),
        Census(
            rows["used"].integer(least=1),
            rows["incomplete"].integer(),
            rows["zero_weight"].integer(),
            {name: count.integer() for name, count in rows["missing"].members().items()},
        ),
        estimate,
        _read_statistics(root["statistics"], spec, estimate),
        _read_trace(root["trace"], n_columns),
    )
    _require_consistent(root["statistics"], record)
    return record, _read_keepsakes(root["from_rows"], n_columns)


def _rehearsed(spec: Spec) -> Spec:
    return replace(
        spec,
        response=replace(spec.response, factor=LoadedFactor.of(spec.response.factor)),
        factors={code: LoadedFactor.of(factor) for code, factor in spec.factors.items()},
        offsets=tuple(map(LoadedFactor.of, spec.offsets)),
    )


def _read_family(field: Field) -> Family:
    name = field["name"].choice(FAMILIES)
    family = find_family(name, field["link"].choice([link.name for link in FAMILIES[name].links]))
    if not isinstance(family, NegativeBinomial):
        field["theta"].require(not field["theta"], f"null for the {name} family")
        return family
    theta = field["theta"].number(finite=False)
    field["theta"].require(theta > 0, "positive")
    return replace(family, theta=theta)


def _read_method(field: Field) -> Method:
    return Method(
        field["cov_type"].choice(("nonrobust", "HC0", "HC1", "HC2", "HC3")),
        field["information"].choice(("expected", "observed")),
        field["firth"].of_type(bool),
        field["ridge"].number(least=0),
    )


def _write_statistics(sums: Statistics) -> dict[str, Any]:
    return {
        "nobs": sums.nobs,
        "total_weight": write_numbers(sums.weight),
        "total_response": write_numbers(sums.response),
        "loss": write_numbers(sums.loss),
        "null_loss": write_numbers(sums.null_loss),
        "saturated_loss": write_numbers(sums.saturated_loss),
        "entropy": write_numbers(sums.entropy),
        "likelihood_constant": write_numbers(sums.constant),
        "dispersion": write_numbers(sums.scale),
        "theta_se": write_numbers(sums.theta_se),
        "clusters": list(sums.n_clusters),
        "cells": [
            {"response": write_numbers(response), "weight": write_numbers(weight)}
            for response, weight in sums.tallies
        ],
        "cluster_df": sums.cluster_df,
        "residual_df": write_numbers(sums.df_finite),
        "indicator": bool(sums.is_indicator),
        "exposures": sums.exposures and [write_numbers(cells) for cells in sums.exposures],
        "overdispersion": write_numbers(sums.overdispersion),
    }


def _read_statistics(field: Field, spec: Spec, estimate: Estimate) -> Statistics:
    terms, tallies = spec.factor_terms, []
    for term, cells in zip(terms, field["cells"].entries(len(terms)), strict=True):
        levels = [spec.factors[code].levels for code in term.factors]
        count = math.prod(len(each.values) for each in levels if each)
        tallies.append(np.array([cells[key].numbers(count) for key in ("response", "weight")]))
    clusters = field["clusters"].entries(len(spec.inputs.cluster))
    nobs, exposures = field["nobs"].integer(least=1), None
    df, indicator, excess = map(field.get, ("residual_df", "indicator", "overdispersion"))
    if field.get("exposures"):
        entries = zip(field["exposures"].entries(len(terms)), tallies, strict=True)
        exposures = [entry.numbers(cells.shape[1], finite=False) for entry, cells in entries]
    at_limit = estimate.limit.nobs if estimate.limit else 0
    return Statistics(
        nobs=nobs,
        weight=field["total_weight"].number(least=0),
        response=field["total_response"].number(),
        loss=field["loss"].number(),
        null_loss=field["null_loss"].number(finite=False),
        saturated_loss=field["saturated_loss"].number(),
        constant=field["likelihood_constant"].number(finite=False),
        scale=field["dispersion"].number(least=0),
        theta_se=field["theta_se"].number(least=0, finite=False),
        n_clusters=tuple(count.integer(least=2) for count in clusters),
        tallies=tallies,
        df_finite=df.number() if df else nobs - at_limit - len(estimate.basis),
        is_indicator=bool(indicator) and indicator.of_type(bool),
        exposures=exposures,
        cluster_df=field["cluster_df"].integer(least=1) if field.get("cluster_df") else None,
        entropy=field["entropy"].number(least=0) if field.get("entropy") else 0.0,
        overdispersion=excess.number(least=1, finite=False) if excess else math.nan,
    )


def _require_consistent(field: Field, record: Record) -> None:
    """Refuse sums that no fit could have, and that its figures could not be computed from."""
    sums, family = record.statistics, record.family
    field["total_weight"].require(sums.weight > 0, "positive")
    is_perfect = family.estimates_dispersion and record.deviance(sums.loss) < 1e-9 * sums.weight
    field["dispersion"].require(sums.scale > 0 or is_perfect, "positive")
    if not family.estimates_dispersion:
        least = 0 if family.models_events else sums.constant
        field["null_loss"].require(sums.null_loss != least, "above a certain outcome's")
    try:
        record.log_likelihood(sums.loss)
        if record.spec.has_intercept:  # without one, the null model may have no valid mean
            record.log_likelihood(sums.null_loss)
    except (ArithmeticError, ValueError):
        field.require(False, "sums that give a log-likelihood")


def _abridged(steps: Floats, most: int) -> Any:
    """The first steps and the last one."""
    return write_numbers(np.concatenate([steps[:-1][: most - 1], steps[-1:]]))


def _read_trace(field: Field, n_columns: int) -> Trace:
    most = min(_MOST_ITERATIONS, _MOST_TRACE_VALUES // n_columns)
    count = field["iterations"].integer(0, most) + 1

    def restored(part: Field, *shape: int) -> Floats:
        kept = part.numbers(None, *shape, finite=False)
        part.require(0 < len(kept) <= count, f"from 1 to {count} steps")
        steps = np.full((count, *shape), np.nan)
        steps[: len(kept) - 1], steps[-1] = kept[:-1], kept[-1]
        return steps

    return Trace(restored(field["costs"]), restored(field["coefficients"], n_columns))


def _read_keepsakes(field: Field, n_columns: int) -> Keepsakes:
    fingerprint = {}
    for name, digits in field["fingerprint"].members().items():
        digits.require(re.fullmatch("[0-9a-f]{16}", digits.text()), "16 hexadecimal digits")
        fingerprint[name] = int(digits.text(), 16)
    field["fingerprint"].require(fingerprint, "one hash or more")
    p_values, llr, intervals = field["p_values"], field["llr"], field["intervals"]
    return Keepsakes(
        fingerprint,
        p_values.numbers(n_columns, finite=False) if p_values else None,
        llr.number(finite=False) if llr else None,
        intervals.numbers(n_columns, 2, finite=False) if intervals else None,
    )
