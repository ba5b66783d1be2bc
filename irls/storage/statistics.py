"""What a saved file keeps of the rows: their counts, sums over them, and results that need them."""

import math
import re
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.distributions.statistics import FitStatistics
from irls.families.family import Family
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.inference.fitted import CachedInference
from irls.sources.totals import BY_OUTCOME
from irls.storage.fields import Field, write_numbers, write_optional

_EXPOSURE = 2  # its row in an indicator's sums, which are otherwise a factor's tally

# Each key of the file, and the attribute of `RowCounts` that it holds.
_ROW_COUNTS = {
    "used": "used",
    "incomplete": "incomplete",
    "zero_weight": "weightless",
    "outside_subgroup": "outside",
    "one_outcome": "perfect",
    "singletons": "singletons",
    "separated": "separated",
    "groups": "groups",
    "groups_removed": "groups_removed",
}


def write_row_counts(counts: RowCounts) -> dict[str, Any]:
    """The `rows` part of the document."""
    missing = {name: int(count) for name, count in counts.missing.items()}
    return {k: int(getattr(counts, name)) for k, name in _ROW_COUNTS.items()} | {"missing": missing}


def read_row_counts(field: Field) -> RowCounts:
    field["used"].integer(least=1)
    missing = {name: count.integer() for name, count in field["missing"].members().items()}
    return RowCounts(
        missing=missing, **{name: field[key].integer() for key, name in _ROW_COUNTS.items()}
    )


def write_statistics(sums: FitStatistics) -> dict[str, Any]:
    """The `statistics` part of the document."""
    exposures: Any = sums.exposures or [None] * len(sums.tallies)
    return {
        "nobs": sums.nobs,
        "total_weight": write_numbers(sums.weight),
        "total_response": write_numbers(sums.response),
        "outcome_weights": write_numbers(sums.outcomes) if len(sums.outcomes) else None,
        "binary_response": bool(sums.is_indicator),
        "loss": write_numbers(sums.loss),
        "null_loss": write_numbers(sums.null_loss),
        "saturated_loss": write_numbers(sums.saturated_loss),
        "ungrouped_loss": write_optional(sums.ungrouped_loss),
        "loss_shift": write_numbers(sums.loss_shift),
        "likelihood_constant": write_numbers(sums.constant),
        "dispersion": write_numbers(sums.scale),
        "dispersion_df": write_numbers(sums.df_finite),
        "explained_within": write_optional(sums.explained_within),
        "cells": list(map(_write_cells, sums.tallies, exposures)),
    }


def read_statistics(field: Field, spec: Spec, family: Family) -> FitStatistics:
    terms, n_outcomes = spec.factor_terms, len(spec.response.outcomes)
    entries, tallies, exposures = field["cells"].entries(len(terms)), [], None
    for term, cells in zip(terms, entries, strict=True):
        levels = [spec.factors[code].levels for code in term.factors]
        count = math.prod(len(each.values) for each in levels if each)
        tallies.append(_read_tally(cells, count, n_outcomes))
    if any(cells["exposure"] for cells in entries):
        pairs = zip(entries, tallies, strict=True)
        exposures = [cells["exposure"].numbers(t.shape[1], finite=False) for cells, t in pairs]
    sums = FitStatistics(
        nobs=field["nobs"].integer(least=1),
        weight=field["total_weight"].number(least=0),
        response=field["total_response"].number(),
        outcomes=field["outcome_weights"].numbers(n_outcomes) if n_outcomes else np.empty(0),
        is_indicator=field["binary_response"].of_type(bool),
        loss=field["loss"].number(),
        null_loss=field["null_loss"].number(finite=False),
        saturated_loss=field["saturated_loss"].number(),
        ungrouped_loss=field["ungrouped_loss"].optional(),
        loss_shift=field["loss_shift"].number(),
        constant=field["likelihood_constant"].number(finite=False),
        scale=field["dispersion"].number(least=0),
        df_finite=field["dispersion_df"].number(),
        explained_within=field["explained_within"].optional(least=0),
        tallies=tallies,
        exposures=exposures,
    )
    _require_consistent(field, sums, spec, family)
    return sums


def _write_cells(tally: Floats, exposure: Floats | None) -> dict[str, Any]:
    by_outcome = tally[BY_OUTCOME:]
    return {
        "response": write_numbers(tally[0]),
        "weight": write_numbers(tally[1]),
        "exposure": None if exposure is None else write_numbers(exposure),
        "outcome_weights": write_numbers(by_outcome) if len(by_outcome) else None,
    }


def _read_tally(cells: Field, count: int, n_outcomes: int) -> Floats:
    by_outcome: Any = cells["outcome_weights"].numbers(n_outcomes, count) if n_outcomes else []
    return np.array([cells["response"].numbers(count), cells["weight"].numbers(count), *by_outcome])


def _require_consistent(field: Field, sums: FitStatistics, spec: Spec, family: Family) -> None:
    """Refuse sums that no fit could have, and that its figures could not be computed from."""
    field["total_weight"].require(sums.weight > 0, "positive")
    if family.estimates_dispersion:
        is_possible = sums.scale > 0 or sums.deviance(sums.loss) < 1e-9 * sums.weight
    else:
        is_possible = sums.scale > 0 and sums.null_loss != sums.loss_of_certainty(family)
    field.require(
        is_possible and (sums.outcomes > 0).all(), "a dispersion and losses that a fit can have"
    )
    try:
        sums.log_likelihood(family, sums.loss)
        # Without an intercept, the null model may have no valid mean.
        if spec.has_intercept and not math.isnan(sums.null_loss):
            sums.log_likelihood(family, sums.null_loss)
    except (ArithmeticError, ValueError):
        field.require(False, "sums that give a log-likelihood")


def write_cached(kept: CachedInference) -> dict[str, Any]:
    """The `from_rows` part. Hashes are text, as many JSON readers round large integers."""
    profile = {
        "p_values": kept.p_values,
        "llr": kept.chi_squared,
        "intervals": kept.intervals,
        "sd_interval": kept.sd_interval,
    }
    return {
        "fingerprint": {name: f"{value:016x}" for name, value in kept.fingerprint.items()},
        "indicators": {
            name: _write_cells(np.delete(sums, _EXPOSURE, axis=0), sums[_EXPOSURE])
            for name, sums in kept.indicators.items()
        },
        "level_weights": {key: write_numbers(sums) for key, sums in kept.level_weights.items()},
        "absorbed_variables": kept.absorbed,
        **{key: None if value is None else write_numbers(value) for key, value in profile.items()},
    }


def read_cached(field: Field, n_columns: int, n_outcomes: int) -> CachedInference:
    fingerprint = {}
    for name, digits in field["fingerprint"].members().items():
        digits.require(re.fullmatch("[0-9a-f]{16}", digits.text()), "16 hexadecimal digits")
        fingerprint[name] = int(digits.text(), 16)
    field["fingerprint"].require(fingerprint, "one hash or more")

    def indicator(cells: Field) -> Floats:
        exposure = cells["exposure"].numbers(2, finite=False)
        return np.insert(_read_tally(cells, 2, n_outcomes), _EXPOSURE, exposure, axis=0)

    def if_kept(key: str, *shape: int) -> Floats | None:
        return field[key].numbers(*shape, finite=False) if field[key] else None

    return CachedInference(
        fingerprint,
        p_values=if_kept("p_values", n_columns),
        chi_squared=field["llr"].number(finite=False) if field["llr"] else None,
        intervals=if_kept("intervals", n_columns, 2),
        sd_interval=if_kept("sd_interval", 2),
        indicators={k: indicator(cells) for k, cells in field["indicators"].members().items()},
        level_weights={k: w.numbers(None) for k, w in field["level_weights"].members().items()},
        absorbed=field["absorbed_variables"].texts(),
    )
