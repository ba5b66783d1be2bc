"""A fit that predicts every row, even where the unpenalised one cannot."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from irls.errors import FitError, IrlsError, held_warnings, listing, warn
from irls.fitting.refits import weak_ridge
from irls.results.result import Result

_FLATTENING_RIDGE = 1e100
_ATTEMPTS = 6


def fit_or_weak_ridge(
    fit: Callable[..., Result], options: Mapping[str, Any], is_wide: bool
) -> Result:
    """The unpenalised fit if its estimates are finite, or else, with a warning, a weak ridge."""
    cause = "X has more columns than rows."
    if not is_wide:  # or it is sure to fail, and slow to say which columns are aliased
        try:
            with held_warnings() as messages:  # they are untrue of a fit that is replaced
                result = fit(**options)
        except FitError as error:
            cause = str(error)
        else:
            cause = " ".join(_causes(result))
            if not cause:
                for message in messages:
                    warn(message)
                return result
    try:
        ridge, result = _weak_fit(fit, {**options, "cov_type": "nonrobust"})
    except IrlsError as error:
        raise type(error)(f"{cause} A ridge cannot stand in for this fit. {error}") from None
    warn(
        f"The unpenalised fit cannot predict every row, so the model is fitted with ridge="
        f"{ridge:g}, which is too weak to move the slopes that the data determine. Pass ridge= to "
        f"choose the penalty, or ridge=0 to have none. {cause}"
    )
    return result


def _causes(result: Result) -> Iterator[str]:
    if result.aliased:
        yield (
            "The columns are collinear, so there is no unique estimate for "
            f"{listing(result.aliased, show=str)}. If they come from OneHotEncoder, give it "
            "drop='first'."
        )
    if result.separated:
        yield (
            "Some rows are predicted perfectly (separation), so there is no finite estimate for "
            f"{listing(result.separated, show=str)}."
        )


def _weak_fit(fit: Callable[..., Result], options: Mapping[str, Any]) -> tuple[float, Result]:
    flat = fit(**options, ridge=_FLATTENING_RIDGE)
    with flat._analysis.working("Choosing a ridge"):
        ridge = weak_ridge(flat._analysis.fit_for("A ridge"))
    for _ in range(_ATTEMPTS):  # beside a huge column, the weakest can be lost to rounding
        with suppress(FitError):
            return ridge, fit(**options, ridge=ridge)
        ridge *= 100
    return ridge, fit(**options, ridge=ridge)
