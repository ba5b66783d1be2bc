"""A fitted model in words and figures, as the plain facts that `report` lays out."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Mask
from irls.effects.ratios import ratio_name, without_ratio
from irls.errors import IrlsError, counted, listing
from irls.formula.spec import Spec
from irls.inference.distributions import Test, grouping_test
from irls.inference.fitted import FittedModel
from irls.inference.hypotheses import wald_or_nan
from irls.inference.smooths import nonlinearity_test
from irls.penalties.elastic_net import ElasticNet
from irls.penalties.penalty import Curve
from irls.report import summary
from irls.report.document import Document
from irls.report.footer import STATISTICS
from irls.report.provenance import Provenance
from irls.results import notes
from irls.results.analysis import Analysis
from irls.results.naming import sections

_FEW_DEGREES = 10


def summarise(
    analysis: Analysis,
    tidy: pd.DataFrame,
    figures: Mapping[str, float],
    overall: Test,
    alpha: float,
    profiled: bool,
    exponentiate: bool,
) -> Document:
    """The whole summary. `tidy` has 1 − `alpha` intervals, Wald's unless `profiled`."""
    fitted = analysis.fitted
    penalty, letter = fitted.penalty, "t" if "df" in tidy or fitted.df_inference < math.inf else "z"
    table = summary.Coefficients(
        tidy,
        alpha,
        finite=fitted.estimate.finite[: len(tidy)],
        blank=_without_ratio(fitted) & exponentiate,
        ratio_name=ratio_name(fitted) if exponentiate else None,
        statistic_name=letter if penalty.allows_tests and not penalty.tests_by_profile else None,
        has_p_values=penalty.allows_tests,
        sections=sections(fitted, are_ratios=exponentiate, lists_smooths=False),
    )
    small_print = [*notes.cautions(fitted), *penalty.summary_notes(profiled)]
    if "fmi" in tidy:
        note = "fmi is the fraction of a coefficient's information that the gaps take away."
        if (tidy["df"] < _FEW_DEGREES).any():
            note += " With so few degrees of freedom it overstates that, by up to 2/(df + 3)."
        small_print.append(note)
    if len(fitted.parameters.variances) > 1 and fitted.covariance.trusts_likelihood:
        small_print.append("variance_components() gives the variances with their intervals.")
    if exponentiate:
        small_print += [*filter(None, [notes.baseline_note(fitted)]), *notes.ratio_notes(analysis)]
    below = _fit_facts(fitted, figures, overall, alpha)
    return summary.summarise(_title(fitted), _model_facts(fitted), table, below, small_print)


def _without_ratio(fitted: FittedModel) -> Mask:
    flags = np.zeros(fitted.parameters.reported.stop, bool)
    for each in fitted.by_predictor:
        flags[each.positions] = without_ratio(each)
    return flags


def overview(fitted: FittedModel) -> Document:
    """The first coefficients and what they are of. It computes no test."""
    estimate, facts = fitted.estimate, _model_facts(fitted)
    is_long = len(estimate.finite) > summary.OVERVIEW_ROWS
    labels = "Formula", "Modelled", "Family", "Rows", "Fixed effects", "Groups", "Errors"
    return summary.overview(
        _title(fitted),
        {label: facts[label] for label in labels if label in facts},
        (estimate.coefficients(), estimate.standard_errors(), estimate.finite),
        sections(fitted, summary.OVERVIEW_ROWS // 2 if is_long else len(estimate.finite)),
        notes.missing_estimates(fitted),
    )


def selection(analysis: Analysis, net: ElasticNet, most: int, exponentiate: bool) -> Document:
    """An elastic net's summary, with the first `most` of its nonzero coefficients."""
    fitted = analysis.fitted
    beta, facts, parameters = fitted.estimate.gamma, _model_facts(fitted), fitted.parameters
    assert net.path is not None
    for label in ("Errors", "Iterations"):
        del facts[label]
    how = {"cv": "the least deviance", "1se": "the largest within one error of the least deviance"}
    facts["Penalty"] = f"{net.strength:.4g}" + (
        f", {how[net.rule]} in {net.path.n_folds}-fold cross-validation" if net.rule else ""
    )
    facts["L1 ratio"] = (
        f"{net.l1_ratio:g}, on {'standardised' if net.standardize else 'raw'} columns"
    )
    slopes = parameters.slopes
    facts["Selected"] = (
        f"{np.count_nonzero(beta[slopes]):,} of {counted(len(slopes), 'coefficient')}"
    )
    nonzero = [
        section._replace(places=[j for j in section.places if beta[j]])
        for section in sections(fitted, len(beta))
    ]
    name = ratio_name(fitted) if exponentiate else None
    small_print = [
        *(notes.ratio_notes(analysis) if exponentiate else notes.reference_notes(fitted)),
        net.without_errors,
    ]
    if exponentiate:
        beta = np.where(_without_ratio(fitted), np.nan, beta)
    return summary.selection(_title(fitted), facts, beta, name, nonzero, most, small_print)


def provenance(fitted: FittedModel) -> Provenance:
    """What a table must say of any estimates from this fit."""
    covariance = fitted.covariance
    footer = {
        "Modelled": fitted.quantity,
        "Rows": f"{fitted.statistics.nobs:,}",
        "Errors": covariance.label,
        "Clusters": " and ".join(f"{count:,}" for count in covariance.n_clusters),
    }
    caution = covariance.caution(fitted.spec, fitted.description) if covariance.n_clusters else None
    cautions = [*filter(None, [caution])]
    return Provenance(
        footer, cautions, absorbed=fitted.description.absorbed, quantity=fitted.quantity
    )


def _title(fitted: FittedModel) -> str:
    name, penalty = fitted.description.title, fitted.penalty.label
    return f"{name} ({penalty})" if penalty else name


def _model_facts(fitted: FittedModel) -> dict[str, str]:
    """The lines above a summary's coefficients, without those that have nothing to say."""
    spec, family = fitted.spec, fitted.family
    per_trial = ", the probability of an event in one trial" if spec.inputs.trials else ""
    gaps, n_steps = fitted.row_counts.worst_first, len(fitted.trace.costs) - 1
    subpop = spec.inputs.subpop
    facts = {
        "Formula": re.sub(r"\s*\n\s*", " ", spec.formula.strip()),
        "Zeros": spec.zeros,
        "Modelled": fitted.quantity + per_trial,
        "Family": family.label if spec.parts else f"{family.label}, {family.link.name} link",
        "Rows": _rows(fitted),
        "Missing": listing(gaps, 20, lambda gap: f"{gap[0]} ({counted(gap[1], 'row')})"),
        **fitted.description.response_facts,
        **fitted.description.grouping_facts,
        "Weights": _weights(spec),
        "Subgroup": (subpop.name or "the rows marked by subpop=") if subpop else "",
        "Offset": _offset(spec),
        "Reference": _reference_levels(spec),
        "Errors": _errors(fitted),
        "Iterations": f"{n_steps}, converged" if n_steps >= 0 else "",
    }
    return {label: text for label, text in facts.items() if text}


def _rows(fitted: FittedModel) -> str:
    counts, nobs = fitted.row_counts, fitted.statistics.nobs
    parts = [f"{counts.used:,} used" + (f", standing for {nobs:,}" if nobs != counts.used else "")]
    if counts.outside:
        parts.append(f"{counts.outside:,} outside the subgroup")
    if counts.incomplete:
        parts.append(f"{counts.incomplete:,} dropped for missing values")
    if counts.weightless:
        zero = "zero weight or trials" if fitted.spec.inputs.trials else "zero weight"
        parts.append(f"{counts.weightless:,} dropped for {zero}")
    perfect = (
        "in groups of one outcome" if counts.groups else "that the fixed effects predict perfectly"
    )
    reasons = {
        perfect: counts.perfect,
        "as singletons": counts.singletons,
        "as separated": counts.separated,
    }
    parts += [f"{count:,} removed {reason}" for reason, count in reasons.items() if count]
    return "; ".join(parts)


def _weights(spec: Spec) -> str:
    own = "sampling" if spec.inputs.is_survey else "prior"
    kinds = [(spec.inputs.weights, own), (spec.inputs.freq_weights, "frequency")]
    return ", ".join(f"{c.name or 'an array'} ({kind} weights)" for c, kind in kinds if c)


def _offset(spec: Spec) -> str:
    given = [spec.inputs.offset.name or "an array"] if spec.inputs.offset else []
    if spec.parts and spec.parts[1].offsets:
        first, second = (
            " + ".join([*spec.parts[0].offsets, *given]),
            " + ".join(spec.parts[1].offsets),
        )
        return f"{first or 'none'}; for the zeros, {second}"
    return " + ".join([*(factor.code for factor in spec.offsets), *given])


def _reference_levels(spec: Spec) -> str:
    """Only a factor that lacks a column for one of its levels has a reference."""
    reduced = {
        code for term in spec.terms for part in term.subterms for code, full in part if not full
    }
    return ", ".join(
        f"{factor.expression.labelled or code} = "
        + formatting.level(factor.levels.values[factor.levels.reference])
        for code, factor in spec.factors.items()
        if code in reduced and factor.levels and factor.levels.reference is not None
    )


def _errors(fitted: FittedModel) -> str:
    name, covariance = fitted.penalty.errors_name, fitted.covariance
    text = f"{name}, not for tests" if name else covariance.description
    if fitted.spec.inputs.group_columns:
        is_by_group = covariance.cov_type != "nonrobust" and covariance.unit == "row"
        return f"{text} by group" if is_by_group else text
    if not fitted.family.has_one_information or fitted.parameters.thresholds:
        text += f", from the {covariance.information} information"
    return text


def _fit_facts(
    fitted: FittedModel, figures: Mapping[str, float], overall: Test, alpha: float
) -> dict[str, str]:
    """The lines below a summary's coefficients."""

    def figure(name: str, df: float | None = None) -> str:
        counts_df = df is not None and fitted.penalty.allows_tests
        return formatting.likelihood(figures[name]) + (
            f" on {round(df or 0, 1):,} df" if counts_df else ""
        )

    def null(name: str, df: float | None = None) -> str:
        return "" if math.isnan(figures[name]) else f" (null model: {figure(name, df)})"

    df, facts = fitted.df_resid, {c.name: _of_curve(fitted, c) for c in fitted.penalty.curves}
    if fitted.reports_likelihood and not math.isnan(figures["llf"]):
        facts["Log-likelihood"] = figure("llf") + null("llnull")
    repeats_llf = fitted.statistics.is_marginal and fitted.family.estimates_dispersion
    repeats_llf |= bool(fitted.spec.parts)
    if fitted.reports_likelihood and not (math.isnan(figures["deviance"]) or repeats_llf):
        facts["Deviance"] = figure("deviance", df) + null("null_deviance", df + fitted.df_model)
    criteria = (name for name in ("aic", "bic", "qic") if name in figures)
    facts |= {name.upper(): figure(name) for name in criteria if not math.isnan(figures[name])}
    if not math.isnan(figures["prsquared"]):
        facts["Pseudo R-squared"] = f"{figures['prsquared']:z.4f} (McFadden)"
    facts |= {STATISTICS[name]: f"{value:z.4f}" for name, value in fitted.r_squared.items()}
    for label, (value, remark) in fitted.description.parameter_facts.items():
        facts[label] = formatting.number(value) + (f" ({remark})" if remark else "")
    if "sd_low" in figures:
        low, high = (formatting.number(figures[name]) for name in ("sd_low", "sd_high"))
        facts["Group SD"] += f" ({formatting.percent(1 - alpha)} profile interval {low} to {high})"
    if fitted.parameters.variances and fitted.covariance.trusts_likelihood:
        test = grouping_test(fitted)
        remark = "halved at the boundary" if test.df == 1 else "conservative"
        facts["Test of no groups"] = f"{_outcome(test)} ({remark})"
    if not math.isnan(overall.statistic):
        outcome = _outcome(overall)
        is_f = overall.df_denominator < math.inf
        label = "Test of all slopes" if fitted.block.has_effects else "Overall test"
        facts[label] = outcome if is_f else f"{overall.name} {outcome}"
    return facts


def _of_curve(fitted: FittedModel, curve: Curve) -> str:
    facts = [f"edf {curve.edf:.2f}"]
    with suppress(IrlsError):  # the model was saved without its covariance
        facts.append(f"no effect: {p_equals(wald_or_nan(fitted, curve.columns).p_value)}")
    return "; ".join([*facts, f"straight: {p_equals(nonlinearity_test([curve]).p_value)}"])


def _outcome(test: Test) -> str:
    return f"{test.label} = {formatting.likelihood(test.statistic)}, {p_equals(test.p_value)}"


def p_equals(p_value: float) -> str:
    text = formatting.p_value(p_value)
    return "p " + (text.replace("<", "< ") if "<" in text else f"= {text}")
