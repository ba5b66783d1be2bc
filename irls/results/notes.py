"""The notes under a summary or a table: what a reader must know before trusting the figures."""

import math
from dataclasses import replace

import numpy as np

from irls.effects.ratios import without_reference
from irls.errors import counted, listing, warn
from irls.formatting import readable
from irls.formula.relations import baseline_term, containing, curves, is_compound, is_curve
from irls.formula.spec import Spec
from irls.inference.fitted import FittedModel
from irls.results.analysis import Analysis
from irls.results.interactions import interaction_notes
from irls.results.periods import base_coefficients

_MANY_LEVELS, _FEW_ROWS = 10, 10  # with ten rows a level, the bias is about a tenth


def missing_estimates(fitted: FittedModel) -> list[str]:
    """The notes on coefficients and errors that do not exist."""
    found = (note(fitted) for note in (aliasing_note, separation_note, missing_errors_note))
    return [readable(note) for note in found if note]


def cautions(fitted: FittedModel) -> list[str]:
    """The notes that go with a fit wherever it is shown."""
    words, covariance = fitted.description, fitted.covariance
    doubts = [_base_note(fitted), _bias_note(fitted), misfit_note(fitted)]
    doubts += [
        *words.notes,
        *words.warnings,
        *fitted.block.warnings,
        covariance.caution(fitted.spec, words),
        fitted.penalty.caution(fitted.statistics.scale),
    ]
    return [*missing_estimates(fitted), *filter(None, doubts), *reference_notes(fitted)]


def warn_of_doubts(fitted: FittedModel, chose_errors: bool) -> None:
    """Warn of what a user must know even without reading the summary."""
    misfit = None if chose_errors and not fitted.family.needs_its_variance else misfit_note(fitted)
    doubts = [*missing_estimates(fitted), _bias_note(fitted), misfit, *fitted.block.warnings]
    for note in filter(None, [*doubts, *fitted.description.warnings]):
        warn(note)


def misfit_note(fitted: FittedModel) -> str | None:
    """How the rows contradict what model-based errors assume, if they do."""
    dispersion = fitted.covariance.overdispersion
    if math.isnan(dispersion):
        return None
    return fitted.description.overdispersion.format(dispersion=dispersion, root=dispersion**0.5)


def _bias_note(fitted: FittedModel) -> str | None:
    """The note on incidental parameters (Neyman and Scott, 1948), if levels have few rows."""
    sums = fitted.statistics
    if fitted.penalty.keeps_finite:  # the bias is that of maximum likelihood
        return None
    tallies = zip(fitted.spec.factor_terms, fitted.statistics.tallies, strict=True)
    n_levels = {term.name: int(np.count_nonzero(tally[1])) for term, tally in tallies}
    n_levels = {name: count for name, count in n_levels.items() if count <= fitted.df_model}
    is_grouped = fitted.spec.inputs.trials or not sums.is_binary(fitted.family)
    for name, levels in (fitted.block.n_levels | n_levels).items():
        size = (sums.weight if is_grouped else sums.nobs) / max(levels, 1)
        if levels >= _MANY_LEVELS and size <= _FEW_ROWS and fitted.description.small_groups_advice:
            return (
                f"{name} has {levels:,} levels of about {counted(size, 'outcome')} each. A "
                "coefficient for every such level biases the other estimates away from zero, to "
                f"double in pairs (the incidental-parameter bias). "
                + fitted.description.small_groups_advice
            )
    return None


def _base_note(fitted: FittedModel) -> str | None:
    bases = base_coefficients(fitted) if len(fitted.estimate.aliased) else []
    if not bases:
        return None
    names = listing((fitted.parameters.terms[j] for j in bases), 20, str)
    return f"The base period, from which the others are measured, is reported as NaN: {names}."


def aliasing_note(fitted: FittedModel) -> str | None:
    """Which columns are aliased, if any, apart from an event study's base period."""
    estimate, parameters = fitted.estimate, fitted.parameters
    if not len(estimate.aliased):
        return None
    is_reported = ~np.isin(estimate.aliased, base_coefficients(fitted))
    aliased, involved = estimate.aliased[is_reported], estimate.dependencies()[:, is_reported] != 0
    if fitted.spec.parts:
        return _aliasing_in_parts(fitted)
    absorbs, absorber = fitted.block.absorbs_intercept, f"the {fitted.description.absorber}"
    is_alone, notes = (involved.sum(axis=0) == 1) & absorbs, []
    if is_alone.any():
        names: list[str] = []
        for term, columns in parameters.of_term.items():
            own = [parameters.terms[j] for j in np.intersect1d(columns, aliased[is_alone])]
            names += [term.name] if len(own) == len(columns) > 1 else own
        notes.append(
            f"Aliased, so reported as NaN: {listing(names, 20, str)} "
            f"{'are' if names[1:] else 'is'} absorbed by {absorber}, with no variation left "
            f"within {fitted.description.absorbed_within}. The other estimates stand."
        )
    if not is_alone.all():
        listed = listing(dict.fromkeys(parameters.terms[j] for j in aliased[~is_alone]), 20, str)
        involved = involved[:, ~is_alone]
        after = f", once {absorber} are taken out" if absorbs else ""
        terms = [term.name for term, own in parameters.of_term.items() if involved[own].any()]
        notes.append(
            f"Aliased, so reported as NaN: {listed}. In the rows used, each is zero or a "
            f"combination of other columns, within {listing(terms, 20, str)}"
            f"{after}. Drop the redundant terms; the other estimates are as without those columns."
        )
    return " ".join(notes) or None


def _aliasing_in_parts(fitted: FittedModel) -> str:
    names = listing((fitted.parameters.names[j] for j in fitted.estimate.aliased), 20, str)
    return (
        f"Aliased, so reported as NaN: {names}. In the rows that its part uses, each is zero or a "
        "combination of other columns. A hurdle's positive part does not use the zeros, so it has "
        "no estimate for a level that has nothing else. The other estimates stand."
    )


def missing_errors_note(fitted: FittedModel) -> str | None:
    """Which coefficients have no robust or clustered error, if any."""
    parameters, lacks_error = fitted.parameters, fitted.estimate.without_error
    if not lacks_error.any():
        return None
    names: list[str] = []
    for term, columns in parameters.of_term.items():
        own = [parameters.names[j] for j in columns[lacks_error[columns]]]
        names += [term.name] if len(own) == len(columns) > 1 and term.factors else own
    kind, unit = fitted.covariance.kind.capitalize(), fitted.covariance.unit
    unit = "group" if fitted.spec.inputs.group and unit == "row" else unit
    return (
        f"{kind} errors are NaN for {listing(names, 20, str)}: each rests on a single {unit}, "
        f"which cannot show how {unit}s vary. The estimates and the other errors stand."
    )


def separation_note(fitted: FittedModel) -> str | None:
    """Which coefficients are infinite, if any, and what to do."""
    limit, removed = fitted.estimate.limit, fitted.row_counts.separated
    if limit is not None and fitted.block.n_levels:
        removed = removed or fitted.row_counts.perfect
    if removed:
        columns = [] if limit is None else limit.columns.tolist()
        names = listing((fitted.parameters.names[j] for j in columns), 20, str) or "some effects"
        return (
            "Separation: the terms and the fixed effects together predict "
            f"{counted(removed, 'row')} perfectly, so there is no finite estimate for {names}. "
            "Those rows are removed, and the other estimates are exact."
        )
    if limit is None:
        return None
    names = listing((fitted.parameters.names[j] for j in limit.columns), 20, str)
    if fitted.needs_sandwich:  # a penalised fit has only model-based errors
        remedy = "merge sparse levels, or drop the term"
    else:
        errors = "" if fitted.covariance.trusts_likelihood else " (with cov_type='nonrobust')"
        remedy = f"use {fitted.description.finite_alternatives}{errors}, or merge sparse levels"
    cause, advice = fitted.description.separation, fitted.description.separation_advice
    cause = cause or f"the model predicts {counted(limit.nobs, 'row')} perfectly"
    return (
        f"Separation: {cause}, so there is no "
        f"finite estimate for {names}. The other estimates are exact. For finite ones "
        f"{remedy}.{advice}{_baseline_advice(fitted)}"
    )


def _baseline_advice(fitted: FittedModel) -> str:
    if fitted.block.absorbs_intercept:  # then no level is a baseline of its own
        return ""
    for term, tally in zip(fitted.spec.factor_terms, fitted.statistics.tallies, strict=True):
        factor = fitted.spec.factors[term.factors[0]]
        if len(term.factors) > 1 or factor.levels is None or factor.levels.reference is None:
            continue
        with np.errstate(all="ignore"):
            one_sided = fitted.distribution.likelihood.one_sided_cells(tally)
        mixed = np.asarray(~np.atleast_2d(one_sided).any(axis=0))
        if not mixed[factor.levels.reference] and mixed.any():
            name = factor.own_column or factor.code
            better = factor.levels.values[int(np.argmax(tally[1] * mixed))]
            lack = "lacks an outcome" if fitted.parameters.outcomes else "has only one outcome"
            return (
                f" The baseline {factor.levels.values[factor.levels.reference]!r} of {name} "
                f"{lack}: reference={{{name!r}: {better!r}}} makes the other levels' "
                "coefficients finite."
            )
    return ""


def baseline_note(fitted: FittedModel) -> str | None:
    """Which exponentiated coefficients are baselines and not ratios, if any."""
    if fitted.parameters.thresholds:
        return "A threshold is no ratio, so it is left out."
    if fitted.spec.has_intercept:
        return "The exponentiated intercept is a baseline, not a ratio."
    if term := baseline_term(fitted.spec):
        return f"With no intercept, the figures for {term.name} are baselines, not ratios."
    return None


def ratio_notes(analysis: Analysis) -> list[str]:
    """Which other exponentiated coefficients are not the ratios that they seem to be."""
    found = []
    for fitted in analysis.fitted.by_part:
        found += [*curve_notes(fitted.spec), *reference_notes(fitted)]
        found += interaction_notes(replace(analysis, fitted=fitted), "ratio")
    return list(dict.fromkeys(found))


def reference_notes(fitted: FittedModel) -> list[str]:
    names = sorted(term.name for term in without_reference(fitted))
    if not names:
        return []
    return [
        f"Every level of {listing(names, show=str)} has a coefficient, so only their differences "
        "compare levels. odds_ratios(variables=...) and margins() give those."
    ]


def curve_notes(spec: Spec) -> dict[str, list[str]]:
    """The notes on columns that never change alone, each with the terms that it is about."""
    notes = {}
    if splines := [term.name for term in spec.terms if is_curve(spec, term)]:
        notes[
            f"The columns of {listing(splines, show=str)} shape a curve together, and none has a "
            "ratio of its own. plot_effect() draws the curve."
        ] = splines
    products = {other for term in spec.terms if term.factors for other in containing(spec, term)}
    tied = [*curves(spec), *(t for t in spec.terms if is_compound(spec, t) and t not in products)]
    if names := [term.name for term in tied if term.name not in splines]:
        notes[
            f"A column of {listing(names, show=str)} never changes alone, since another term uses "
            "the same variable. So its figure is not the ratio for a change in that variable, "
            "which odds_ratios(variables=...) gives."
        ] = names
    return notes
