"""The notes under a summary or a table: what a reader must know before trusting the figures."""

import math
from collections.abc import Sequence

import numpy as np

from irls.errors import counted, listing, warn
from irls.model.record import Record
from irls.report import numbers

FEW_CLUSTERS = 30


def cautions(record: Record) -> list[str | None]:
    """The notes that go with a fit wherever it is shown; None for each that does not apply."""
    return [
        aliasing_note(record),
        separation_note(record),
        _theta_note(record),
        cluster_note(record.statistics.n_clusters),
        _weights_note(record),
        _ridge_note(record),
    ]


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
    if record.method.is_robust:
        penalty += " (without cov_type and cluster)"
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
            name = factor.own_column or factor.code
            better = factor.levels.values[int(np.argmax(total * mixed))]
            return (
                f" The baseline {factor.levels.values[factor.levels.reference]!r} of {name} has "
                f"only one outcome: reference={{{name!r}: {better!r}}} makes the other levels' "
                "coefficients finite."
            )
    return ""


def cluster_note(n_clusters: Sequence[int]) -> str | None:
    if not n_clusters or min(n_clusters) >= FEW_CLUSTERS:
        return None
    return (
        f"Caution, only {counted(min(n_clusters), 'cluster')}: with fewer than {FEW_CLUSTERS}, "
        "clustered errors tend to be too small, and so do the p-values."
    )


def _weights_note(record: Record) -> str | None:
    if record.spec.inputs.weights is None or record.method.is_robust:
        return None
    meaning = "numbers of trials" if record.family.models_events else "inverse variances"
    return (
        f"These errors take the weights for {meaning}. Sampling weights need robust or clustered "
        "errors: cov_type='HC1', or cluster=."
    )


def _ridge_note(record: Record) -> str | None:
    if not record.method.ridge:
        return None
    spread = numbers.number(math.sqrt(record.statistics.scale / record.method.ridge), decimals=0)
    return (
        "Ridge shrinks the estimates towards zero, so no test or p-value is valid. Standard errors "
        "and intervals come from the inverse penalised Hessian. The errors are approximate "
        "posterior standard deviations, under a normal prior with mean 0 and standard deviation "
        f"{spread} on each coefficient but the intercept."
    )


def baseline_note(record: Record) -> str | None:
    """Which exponentiated coefficients are not ratios, if any."""
    spec = record.spec
    if spec.has_intercept:
        return "The exponentiated intercept is a baseline, not a ratio."
    for term in spec.factor_terms:
        if any(all(full for _, full in part) for part in term.subterms):
            return f"With no intercept, the figures for {term.name} are baselines, not ratios."
    return None


def _theta_note(record: Record) -> str | None:
    if getattr(record.family, "theta", None) != math.inf:
        return None
    return "The data show no overdispersion: theta is infinite, and the fit reduces to Poisson."


def warn_of_missing_estimates(record: Record) -> None:
    for note in (aliasing_note(record), separation_note(record)):
        if note is not None:
            warn(note)
