"""What to tell the user about coefficients that have no ordinary estimate."""

import numpy as np

from irls.errors import counted, listing, warn
from irls.model.record import Record


def aliasing_note(record: Record) -> str | None:
    """Which columns are aliased, if any."""
    if not len(record.estimate.aliased):
        return None
    names = listing((record.spec.column_names[j] for j in record.estimate.aliased), 20, str)
    return (
        f"Aliased, so reported as NaN: {names}. In the rows used, each is zero or a combination "
        "of earlier columns. Drop the redundant terms; the other estimates are as without them."
    )


def separation_note(record: Record) -> str | None:
    """Which coefficients are infinite, if any, and what to do."""
    if (limit := record.estimate.limit) is None:
        return None
    names = listing((record.spec.column_names[j] for j in limit.columns), 20, str)
    penalty = "firth=True" if record.family.takes_firth else "ridge="
    if record.family.models_events and not record.family.takes_firth:
        penalty += " or a logit with firth=True"
    return (
        f"Separation: the model predicts {counted(limit.nobs, 'row')} perfectly, so there is no "
        f"finite estimate for {names}. The other estimates are exact. For finite ones use "
        f"{penalty}, or merge sparse levels.{_baseline_advice(record)}"
    )


def _baseline_advice(record: Record) -> str:
    for term, (events, total) in zip(
        record.spec.factor_terms, record.statistics.tallies, strict=True
    ):
        factor = record.spec.factors[term.factors[0]]
        if len(term.factors) > 1 or factor.levels is None or factor.levels.reference is None:
            continue
        with np.errstate(all="ignore"):
            mixed = record.family.side(events / total) == 0
        if not mixed[factor.levels.reference] and mixed.any():
            name = factor.expression.column or factor.expression.labelled or factor.code
            better = factor.levels.values[int(np.argmax(total * mixed))]
            return (
                f" The baseline {factor.levels.values[factor.levels.reference]!r} of {name} has "
                f"only one outcome: reference={{{name!r}: {better!r}}} makes the other levels' "
                "coefficients finite."
            )
    return ""


def warn_of_missing_estimates(record: Record) -> None:
    for note in (aliasing_note(record), separation_note(record)):
        if note is not None:
            warn(note)
