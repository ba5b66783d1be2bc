"""A fit in words: what is modelled, on which rows, and how."""

import re
from collections.abc import Sequence

from irls.errors import counted, listing
from irls.formula.spec import Spec
from irls.model.record import Record
from irls.report import numbers

_TITLES = {
    ("binomial", "logit"): "Logistic regression",
    ("binomial", "probit"): "Probit regression",
    ("poisson", "log"): "Poisson regression",
    ("negative_binomial", "log"): "Negative binomial regression",
    ("gaussian", "identity"): "Linear regression",
}


def title(record: Record) -> str:
    name = _TITLES.get((record.family.name, record.family.link.name), "Generalised linear model")
    return f"{name} ({penalty(record)})" if penalty(record) else name


def penalty(record: Record) -> str:
    if record.method.firth:
        return "Firth"
    return f"ridge={record.method.ridge:g}" if record.method.ridge else ""


def modelled(record: Record) -> str:
    """The quantity that the link is applied to: 'P(admitted = 1)', 'E(visits)'."""
    response, trials = record.spec.response, record.spec.inputs.trials
    if trials is not None:
        return f"E({response.factor.code} / {_source(trials, 'trials')})"
    if response.event is True and response.factor.own_column is None:
        return f"P({response.factor.code})"
    if record.is_binary:
        return f"P({response.factor.code} = {response.event})"
    return f"E({response.factor.code})"


def kind_of_errors(cov_type: str, n_clusters: Sequence[int]) -> str:
    if cov_type == "nonrobust":
        return "model-based"
    return f"{'clustered' if n_clusters else 'robust'} ({cov_type})"


def model_facts(record: Record) -> dict[str, str]:
    """The lines above a summary's coefficients, without those that have nothing to say."""
    spec, family = record.spec, record.family
    per_trial = ", the probability of an event in one trial" if spec.inputs.trials else ""
    facts = {
        "Formula": re.sub(r"\s*\n\s*", " ", spec.formula.strip()),
        "Modelled": modelled(record) + per_trial,
        "Family": f"{family.name}, {family.link.name} link",
        "Rows": _rows(record),
        "Missing": _missing(record),
        **_outcomes(record),
        "Weights": _weights(spec),
        "Offset": _offset(spec),
        "Reference": _reference_levels(spec),
        "Errors": _errors(record),
        "Iterations": f"{len(record.trace.costs) - 1}, converged",
    }
    return {label: text for label, text in facts.items() if text}


def _source(column: str, option: str, otherwise: str | None = None) -> str:
    """A column's name. Values passed as an array have none."""
    return (otherwise or option) if column in (f"({option})", f"(second {option})") else column


def _rows(record: Record) -> str:
    census, nobs = record.census, record.statistics.nobs
    parts = [f"{census.used:,} used" + (f", standing for {nobs:,}" if nobs != census.used else "")]
    if census.incomplete:
        parts.append(f"{census.incomplete:,} dropped for missing values")
    if census.weightless:
        zero = "zero weight or trials" if record.spec.inputs.trials else "zero weight"
        parts.append(f"{census.weightless:,} dropped for {zero}")
    return "; ".join(parts)


def _missing(record: Record) -> str:
    worst_first = record.census.worst_first
    return listing(worst_first, 20, lambda pair: f"{pair[0]} ({counted(pair[1], 'row')})")


def _outcomes(record: Record) -> dict[str, str]:
    sums, inputs = record.statistics, record.spec.inputs
    mean, weighted = sums.response / sums.weight, ", weighted" if inputs.weights else ""
    if not (record.is_binary or inputs.trials):
        return {"Mean": numbers.number(mean) + weighted}
    # A rare event, or a rare exception, must not be rounded away.
    share = numbers.number(100 * mean, 3, 1, error=1000 * (1 - mean))
    whole = numbers.total(sums.weight) + (" trials" if inputs.trials else "")
    return {"Events": f"{numbers.total(sums.response)} of {whole} ({share}%){weighted}"}


def _weights(spec: Spec) -> str:
    kinds = [
        (spec.inputs.weights, "weights", "prior"),
        (spec.inputs.freq_weights, "freq_weights", "frequency"),
    ]
    return ", ".join(
        f"{_source(column, option, 'an array')} ({kind} weights)"
        for column, option, kind in kinds
        if column is not None
    )


def _offset(spec: Spec) -> str:
    named = [] if spec.inputs.offset is None else [spec.inputs.offset]
    sources = [_source(column, "offset", "an array") for column in named]
    return " + ".join([*(factor.code for factor in spec.offsets), *sources])


def _reference_levels(spec: Spec) -> str:
    """Only a factor that lacks a column for one of its levels has a reference."""
    reduced = {
        code for term in spec.terms for part in term.subterms for code, full in part if not full
    }
    return ", ".join(
        f"{factor.expression.labelled or code} = {factor.levels.values[factor.levels.reference]}"
        for code, factor in spec.factors.items()
        if code in reduced and factor.levels and factor.levels.reference is not None
    )


def _errors(record: Record) -> str:
    method, counts = record.method, record.statistics.n_clusters
    text = "posterior, not for tests" if method.ridge else kind_of_errors(method.cov_type, counts)
    if counts:
        text += " by " + " and ".join(
            f"{_source(column, 'cluster', 'an array')} ({counted(count, 'cluster')})"
            for column, count in zip(record.spec.inputs.cluster, counts, strict=True)
        )
    if not record.family.is_canonical:
        text += f", from the {method.information} information"
    return text
