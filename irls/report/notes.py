"""The notes under a summary or a table: what a reader must know before trusting the figures."""

import math
from collections.abc import Sequence

import numpy as np

from irls.errors import counted, listing, warn
from irls.model.record import Record
from irls.report import numbers
from irls.report.ratios import baseline_term, containing, is_curve

FEW_CLUSTERS = 30
MANY_LEVELS, FEW_ROWS = 10, 10  # with ten rows a level, the bias is about a tenth


def cautions(record: Record) -> list[str | None]:
    """The notes that go with a fit wherever it is shown; None for each that does not apply."""
    return [
        aliasing_note(record),
        separation_note(record),
        blindness_note(record),
        _incidental_note(record),
        _overdispersion_note(record),
        _theta_note(record),
        cluster_note(record.statistics.n_clusters),
        _weights_note(record),
        _ridge_note(record),
    ]


def aliasing_note(record: Record) -> str | None:
    """Which columns are aliased, if any."""
    if not len(record.estimate.aliased):
        return None
    spec, estimate = record.spec, record.estimate
    assert estimate.collinearity is not None
    names = listing((spec.column_names[j] for j in estimate.aliased), 20, str)
    involved = np.count_nonzero(estimate.collinearity.directions, axis=1)
    terms = [term.name for term, columns in spec.term_columns.items() if involved[columns].any()]
    return (
        f"Aliased, so reported as NaN: {names}. In the rows used, each is zero or a combination "
        f"of other columns, within {listing(terms, 20, str)}. Drop the redundant terms; the other "
        "estimates are as without those columns."
    )


def blindness_note(record: Record) -> str | None:
    """Which coefficients have no robust or clustered error, if any."""
    spec, unseen = record.spec, record.estimate.without_error
    if not unseen.any():
        return None
    names: list[str] = []
    for term, columns in spec.term_columns.items():
        own = [spec.column_names[j] for j in columns[unseen[columns]]]
        names += [term.name] if len(own) == len(columns) > 1 else own
    kind, unit = ("Clustered", "cluster") if spec.inputs.cluster else ("Robust", "row")
    return (
        f"{kind} errors are NaN for {listing(names, 20, str)}: each rests on a single {unit}, "
        f"which cannot show how {unit}s vary. The estimates and the other errors stand."
    )


def _incidental_note(record: Record) -> str | None:
    """Neyman and Scott's problem: a parameter for each small group biases all the others."""
    spec, sums = record.spec, record.statistics
    if not record.family.models_events or record.method.firth or record.method.ridge:
        return None
    if not (record.is_binary or spec.inputs.trials or spec.inputs.weights):
        return None
    is_grouped = spec.inputs.trials is not None or not record.is_binary
    for term, (_, weights) in zip(spec.factor_terms, sums.tallies, strict=True):
        levels = np.count_nonzero(weights)
        size = (sums.weight if is_grouped else sums.nobs) / levels
        if levels >= MANY_LEVELS and size <= FEW_ROWS and record.df_model >= levels:
            return (
                f"{term.name} has {levels:,} levels of about {counted(size, 'outcome')} each. A "
                "coefficient for every such level biases the other estimates away from zero, to "
                "double in pairs. Matched sets and short panels need the conditional likelihood, "
                "as in R's survival::clogit."
            )
    return None


def _overdispersion_note(record: Record) -> str | None:
    if math.isnan(dispersion := record.statistics.overdispersion):
        return None
    others = (
        "'quasibinomial'"
        if record.family.models_events
        else "'negative_binomial' or 'quasipoisson'"
    )
    return (
        f"The counts are overdispersed: Pearson's dispersion is {dispersion:.3g} where the "
        f"{record.family.name} family assumes 1, so the errors are about "
        f"{math.sqrt(dispersion):.2g} times too small. Use the family {others}, or cov_type='HC0'."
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
        penalty += " (with cov_type='nonrobust' and no cluster)"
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
        "clustered errors tend to be too small, which t tests only partly make up for."
    )


def _weights_note(record: Record) -> str | None:
    if record.spec.inputs.weights is None or record.method.is_robust:
        return None
    meaning = "inverse variances" if record.family.estimates_dispersion else "amounts of data"
    meaning = "numbers of trials" if record.family.models_events else meaning
    return (
        f"These errors take the weights for {meaning}. Sampling weights need robust or clustered "
        "errors, on a fit without a penalty: cov_type='HC0', or cluster=."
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
    """Which exponentiated coefficients are baselines and not ratios, if any."""
    if record.spec.has_intercept:
        return "The exponentiated intercept is a baseline, not a ratio."
    if term := baseline_term(record.spec):
        return f"With no intercept, the figures for {term.name} are baselines, not ratios."
    return None


def ratio_notes(record: Record) -> list[str]:
    """Which other exponentiated coefficients are not the ratios that they seem to be."""
    spec, notes = record.spec, []
    if curves := [term.name for term in spec.terms if is_curve(spec, term)]:
        notes.append(
            f"The columns of {listing(curves, show=str)} shape a curve together, and none has a "
            "ratio of its own. plot_effect() draws the curve."
        )
    if inner := [term.name for term in spec.terms if term.factors and containing(spec, term)]:
        notes.append(
            f"The ratios of {listing(inner, show=str)} hold where the variables that they interact "
            "with are at the reference level or zero. An interaction's figure is a ratio of ratios."
        )
    return notes


def _theta_note(record: Record) -> str | None:
    if getattr(record.family, "theta", None) != math.inf:
        return None
    return "The data show no overdispersion: theta is infinite, and the fit reduces to Poisson."


def warn_of_doubts(record: Record, chose_errors: bool) -> None:
    """Warn of what a user must know even without reading the summary."""
    notes = [aliasing_note(record), separation_note(record), blindness_note(record)]
    notes += [_incidental_note(record), None if chose_errors else _overdispersion_note(record)]
    for note in filter(None, notes):
        warn(note)
