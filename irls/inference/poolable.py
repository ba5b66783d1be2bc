"""The checks that some fits are one model on several imputations of one data set."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from irls.errors import IrlsError, listing, warn
from irls.formatting import readable
from irls.formula.factor import Factor, agree
from irls.inference.fitted import FittedModel

_SETTINGS: dict[str, Callable[[FittedModel], Any]] = {
    "model": lambda fit: fit.description.title,
    "family": lambda fit: fit.family_and_link,
    "penalty": lambda fit: fit.penalty.label or "none",
    "response": lambda fit: fit.quantity,
    "outcomes": lambda fit: [*map(str, fit.spec.response.outcomes)],
    "errors": lambda fit: fit.covariance.label,
    "clusters or strata": lambda fit: fit.spec.inputs.design_columns,
    "subgroup": lambda fit: fit.spec.inputs.subpop.label if fit.spec.inputs.subpop else "none",
    "groups": lambda fit: [*fit.spec.inputs.absorbed, *fit.spec.inputs.group_columns],
    "offset": lambda fit: [*(f.code for f in fit.spec.offsets), *fit.spec.inputs.offset_columns],
    "weights": lambda fit: fit.spec.inputs.weight_columns,
}


def check_poolable(fits: Sequence[FittedModel], fingerprints: Sequence[dict[str, int]]) -> None:
    """Refuse fits whose coefficients mean different things, and warn of doubtful data sets."""
    for number, (fit, fingerprint) in enumerate(zip(fits, fingerprints, strict=True), 1):
        _require_estimates(fit, number)
        _require_same_model(fits[0], fit, number)
        unchanged = {name for name, _ in fingerprints[0].items() & fingerprint.items()}
        for first, own in zip(_factors(fits[0]), _factors(fit), strict=True):
            _require_same_factor(first, own, number, {*own.columns} <= unchanged)
    _check_rows(fits)


def _require_estimates(fit: FittedModel, number: int) -> None:
    fit.penalty.require_tests("Pooling", fit.family)
    if fit.penalty.curves:
        raise IrlsError(
            "Each fit chooses its own smoothness, so the tests of smooths cannot be pooled. Use a "
            "spline with given knots, such as ns(x, knots=[30, 50], lower_bound=0, upper_bound=99)."
        )
    if fit.covariance.is_pooled:
        raise IrlsError(f"Fit {number} is pooled already. Pass the fits of the imputed data sets.")
    if fit.estimate.limit is not None:
        infinite = listing((fit.parameters.names[j] for j in fit.estimate.separated), show=readable)
        firth = "" if fit.needs_sandwich else ", or for a logit fit every data set with firth=True"
        raise IrlsError(
            f"In fit {number}, {infinite} has no finite estimate, so it cannot be averaged. Merge "
            f"sparse levels or drop the term{firth}."
        )


def _require_same_model(first: FittedModel, fit: FittedModel, number: int) -> None:
    for what, describe in _SETTINGS.items():
        if describe(fit) != describe(first):
            raise IrlsError(
                f"Fits 1 and {number} differ in their {what}: {describe(first)} against "
                f"{describe(fit)}. Fit each imputed data set in the same way."
            )
    if first.spec.parts and first.description.notes != fit.description.notes:
        raise IrlsError(
            f"Only one of fits 1 and {number} is at a limit, such as no inflation or a θ of 0 or "
            "infinity, so they cannot be averaged. Fit the simpler model to all: the family "
            "'poisson' if θ is infinite, and irls.glm if there is no inflation or θ is 0."
        )
    names, own = first.parameters.names, fit.parameters.names
    aliased = [{f.parameters.names[j] for j in f.estimate.aliased} for f in (first, fit)]
    if own != names or aliased[0] != aliased[1] or {*first.spec.factors} != {*fit.spec.factors}:
        odd = listing(sorted(({*own} ^ {*names}) | (aliased[0] ^ aliased[1])), show=readable)
        raise IrlsError(
            f"Fits 1 and {number} have different columns: {odd or 'their order'}. Give them one "
            "formula, and merge any level that some data sets lack. An imputed factor must keep "
            "its own values, and not get fractions."
        )


def _factors(fit: FittedModel) -> list[Factor]:
    spec = fit.spec
    return [spec.response.factor, *spec.offsets, *(spec.factors[c] for c in sorted(spec.factors))]


def _require_same_factor(first: Factor, own: Factor, number: int, is_complete: bool) -> None:
    """Refuse a factor whose columns have the same names in two fits, but another meaning.

    It `is_complete` if both data sets are known to have the same values in its columns.
    """
    if names := _differing_variables(first, own):
        raise IrlsError(
            f"In {first.code}, your {listing(names)} differs between fits 1 and {number}, so the "
            "coefficients mean different things. Give every fit the same value."
        )
    if not _are_equal(first.learned, own.learned):
        raise IrlsError(
            f"{first.code} learned other numbers in fit {number} than in fit 1, so its "
            "coefficients mean different things. Give them yourself, as in I((x - 25) / 5), or "
            "ns(x, knots=[20, 30], lower_bound=15, upper_bound=45)."
        )
    if not (own.rowwise or is_complete):
        raise IrlsError(
            f"{first.code} takes its value on a row from other rows, and fits 1 and {number} "
            "have different data, so its coefficients may mean different things. Give its numbers "
            "yourself, as in I(x > 25). If it is a lag or a group's mean, make it a column of "
            "each data set."
        )
    if _level_orders(first) != _level_orders(own) or not _are_equal(first.levels, own.levels):
        raise IrlsError(
            f"The levels of {first.code}, their order or their coding differ between fits 1 and "
            f"{number}, so its coefficients mean different things. Give the column the same "
            "categories in every data set, or list them in C(..., levels=[...])."
        )


def _level_orders(factor: Factor) -> list[list[Any]]:
    """The categories of the columns whose order the factor's code can see."""
    return [kind["categories"] for kind in factor.types.values() if "categories" in kind]


def _differing_variables(first: Factor, own: Factor) -> list[str]:
    """The caller's variables that differ. Functions are compared by what they gave at the fit."""
    names = [
        name
        for name in first.variables | own.variables
        if not _are_equal(first.variables.get(name), own.variables.get(name))
    ]
    if not (first.witnesses and own.witnesses):
        return names
    code = [name for name in first.variables if not _is_data(first.variables[name])]
    try:
        is_alike = all(
            agree(other.evaluate(witness.table), witness.value)
            for one, other in ((first, own), (own, first))
            for witness in one.witnesses
        )
    except IrlsError:  # a function has changed since its fit, or fails on the other's rows
        is_alike = False
    return [name for name in names if name not in code] if is_alike else names or code


def _is_data(value: Any) -> bool:
    return not callable(value) and (hasattr(value, "__len__") or np.isscalar(value))


def _are_equal(first: Any, second: Any) -> bool:
    """Equality at any depth, which allows numbers their rounding error."""
    if isinstance(first, pd.Series) and isinstance(second, pd.Series):
        return _are_equal(first.to_dict(), second.to_dict())
    if is_dataclass(first) and type(first) is type(second):
        return all(
            _are_equal(getattr(first, name), getattr(second, name))
            for name in first.__dataclass_fields__
        )
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_are_equal(first[k], second[k]) for k in first)
    if all(isinstance(v, list | tuple) or getattr(v, "ndim", 0) for v in (first, second)):
        if isinstance(first, pd.DataFrame):
            return first.equals(second)
        return len(first) == len(second) and all(map(_are_equal, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return bool(np.isclose(first, second, rtol=1e-9, atol=1e-12, equal_nan=True))
    return first is second or (first == second) is True or (first == second) is np.True_


def _check_rows(fits: Sequence[FittedModel]) -> None:
    """Look for a fit of the data from before the imputation, which has fewer complete rows."""
    counts = [fit.row_counts for fit in fits]
    totals = [
        c.used + c.incomplete + c.weightless + c.outside + c.perfect + c.singletons + c.separated
        for c in counts
    ]
    if min(totals) < max(totals):
        warn(
            f"The data sets have from {min(totals):,} to {max(totals):,} rows. That is right if "
            f"you filtered each by an imputed column. But if fit {np.argmin(totals) + 1} has the "
            "complete rows of the original data, leave it out."
        )
    gaps = [count.incomplete for count in counts]
    most, least = int(np.argmax(gaps)), int(np.argmin(gaps))
    problem = (
        f"Fit {most + 1} drops {gaps[most]:,} of its rows for missing values, and fit {least + 1} "
        f"drops {gaps[least]:,}. Pool only the imputed data sets, without the original, and "
        "impute the same columns in each."
    )
    if len({*totals}) == len({count.outside for count in counts}) == 1:
        if gaps[most] > gaps[least]:
            raise IrlsError(problem)
    # An imputed subgroup takes in more or fewer incomplete rows by chance.
    elif counts[most].missing.keys() != counts[least].missing.keys():
        warn(problem)


def warn_of_copies(fits: Sequence[FittedModel]) -> None:
    seen: dict[bytes, int] = {}
    for number, fit in enumerate(fits, 1):
        earlier = seen.setdefault(fit.estimate.gamma.tobytes(), number)
        if earlier != number:
            warn(
                f"Fits {earlier} and {number} have identical estimates. If they are copies, the "
                "errors are too small: impute each data set with its own seed, drawing at random. "
                "It does no harm if the model uses few imputed values, or none."
            )
            return
