"""A fit as a column of a table: by coefficient, or by variable and level for a clinical one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from irls import formatting
from irls.arrays import Floats, Ints
from irls.effects.indicators import indicator_counts
from irls.effects.ratios import ratio_name, without_ratio
from irls.errors import IrlsError
from irls.formula.relations import baseline_term, curves, is_compound
from irls.formula.smooths import has_smooth
from irls.formula.terms import Term
from irls.inference import hypotheses
from irls.inference.fitted import FittedModel
from irls.report.footer import STATISTICS
from irls.report.model_column import Entry, ModelColumn, RandomLine, absorbed_name, entries_of
from irls.report.names import Name, Piece
from irls.results import description, notes
from irls.results.analysis import Analysis
from irls.results.counting import count_cells
from irls.results.interactions import interaction_notes
from irls.results.naming import coefficient_names, long_terms
from irls.results.result import Result

_ON_CURVES = "A curve has no single estimate. Its p-value tests all of its columns together."


def coefficient_column(
    result: Result, fitted: FittedModel, exponentiate: bool, with_intervals: bool
) -> ModelColumn:
    """A table's column of coefficients or their ratios, for one of a fit's `by_predictor`.

    No interval is profiled unless it will be shown.
    """
    words, penalty, names = fitted.description, fitted.penalty, coefficient_names(fitted.spec)
    kind = f"{ratio_name(fitted)}s" if exponentiate else "coefficients"
    entries = entries_of(result.tidy(method=None if with_intervals else "wald"))
    rows = zip(names, fitted.positions, without_ratio(fitted) & exponentiate, strict=True)
    shown = {name.label: entries[j] for name, j, is_hidden in rows if not is_hidden}
    if thresholds := fitted.parameters.thresholds:
        del shown["Intercept"]
        own = fitted.positions[:1] if fitted.parameters.cuts else thresholds
        for j in () if exponentiate else own:
            label = fitted.parameters.names[j]
            names.append(Name(label, "Thresholds", exact=label))
            shown[label] = entries[j]
    for curve in penalty.curves:  # one row takes the place of its coefficients
        for j in curve.columns:
            shown.pop(names[j].label, None)
        own = names[curve.columns[0]]
        names.append(Name(curve.name, own.term, own.variables, exact=curve.name))
        p_value = description.p_equals(_smooth_p_value(fitted, curve.columns))
        shown[curve.name] = Entry(remark=f"edf {curve.edf:.1f}, {p_value}")
    statistics = _statistics(result._figures() | _further_figures(fitted))
    parameters = words.parameter_facts.items()
    footer = {
        **description.provenance(fitted).footer,
        "Family": words.family,
        "Groups": f"{fitted.row_counts.groups:,}" if fitted.row_counts.groups else "",
        "Link": words.link or fitted.family.link.name,
        "Method": words.method,
        "Penalty": penalty.label,
        "Estimates": kind,
        "Errors": penalty.errors_name or fitted.covariance.label,
        **{
            STATISTICS[name]: statistics[name]
            for name in ("llf", "aic", "bic", "qic", "prsquared", *fitted.r_squared)
            if name in statistics and (name != "llf" or fitted.reports_likelihood)
        },
        **{label: formatting.number(value) for label, (value, _) in parameters},
    }
    analysis = replace(result._analysis, fitted=fitted)
    on_ratios = interaction_notes(analysis, "ratio") if exponentiate else []
    response = fitted.spec.response.factor
    code = response.code
    return ModelColumn(
        names,
        shown,
        footer,
        statistics,
        [*notes.cautions(fitted), *on_ratios, *penalty.table_notes()],
        exponentiate,
        baseline_note=notes.baseline_note(fitted) if exponentiate else None,
        curve_notes=notes.curve_notes(fitted.spec) if exponentiate else {},
        long_terms=tuple(t.name for t in long_terms(fitted.spec) if not has_smooth(fitted.spec, t)),
        absorbed=[*map(absorbed_name, words.absorbed)],
        has_errors=not penalty.without_errors,
        random=_random_lines(fitted),
        response=Name(code, code, frozenset(response.columns), (Piece(code, response.own_column),)),
        modelled=partial(_modelled, fitted),
    )


def _modelled(fitted: FittedModel, name: str) -> str:
    """What the fit would say that it models, if its response had this name."""
    response = fitted.spec.response
    if name != response.factor.code:
        expression = replace(response.factor.expression, code=name)
        response = replace(response, factor=replace(response.factor, expression=expression))
        fitted = replace(fitted, spec=replace(fitted.spec, response=response))
    return fitted.quantity


def _further_figures(fitted: FittedModel) -> dict[str, float]:
    """What `stats=` knows besides the columns of `glance`."""
    sums, df = fitted.statistics, fitted.df_resid
    figures = {"mean": math.nan if fitted.spec.response.outcomes else sums.response / sums.weight}
    if "rsquared" in fitted.r_squared:
        share = (df + fitted.df_model) / df if df > 0 else math.nan
        figures["rsquared_adj"] = 1 - (1 - fitted.r_squared["rsquared"]) * share
    return figures


def _random_lines(fitted: FittedModel) -> dict[RandomLine, str]:
    if (random := fitted.block.random) is None:
        return {}
    structure, lines = random.structure, {}
    for each, effects in zip(structure.groupings, random.effects, strict=False):
        lines[RandomLine("Groups", each.name)] = f"{len(effects.grouping.levels):,}"
    for component, value in random.values(fitted.family, fitted.statistics).items():
        line = RandomLine(*structure.label_parts(component))
        lines[line] = "" if math.isnan(value) else formatting.number(value)
    return lines


def _statistics(figures: Mapping[str, float]) -> dict[str, str]:
    """The columns of `glance` as text, which is empty where there is no such figure."""

    def text(name: str, value: float) -> str:
        if name in ("nobs", "df_model", "df_resid", "n_iter"):
            return formatting.total(value)
        if "rsquared" in name:
            return formatting.number(round(value, 3), 1, 3)
        if name == "llr_pvalue":
            return formatting.p_value(value)
        is_likelihood = name in "llf llnull llr aic bic qic deviance null_deviance".split()
        return formatting.likelihood(value) if is_likelihood else formatting.number(value)

    return {name: "" if math.isnan(value) else text(name, value) for name, value in figures.items()}


def clinical_column(result: Result, fitted: FittedModel, exponentiate: bool) -> ModelColumn:
    """A row for each level with its counts, and one for each curve. Ratios, if the link has any."""
    analysis, spec = replace(result._analysis, fitted=fitted), fitted.spec
    column = coefficient_column(result, fitted, exponentiate or bool(fitted.ratio_name), True)
    indicators, baselines = analysis.indicators(), baseline_term(spec)
    parts = curves(spec, indicators)
    names = column.names[: spec.has_intercept]
    entries: dict[str, Entry] = {}
    counts: dict[str, Floats] = {}
    counted: list[str] = []
    for term in spec.terms[spec.has_intercept :]:
        own = [column.names[j] for j in spec.term_columns[term]]
        rows = [(name, column.entries.get(name.label, Entry())) for name in own]
        if term == baselines:
            rows = [(name, Entry(remark="baseline")) for name in own]
        if term in parts:
            rows = [_curve_row(analysis, parts[term])] if term == parts[term][0] else []
        elif levels := _levels(analysis, term):
            rows = list(_level_rows(rows, *levels[:2]))
            counts[term.name] = levels[2]
            counted += [name.label for name, _ in rows]
        names += [name for name, _ in rows]
        entries |= {name.label: entry for name, entry in rows}

    heading, cells = count_cells(analysis, counts)
    texts = zip(counted, chain(*cells.values()), strict=True)
    return replace(
        column,
        names=names,
        entries=entries,
        notes=[*notes.cautions(fitted), *_notes(analysis), *fitted.penalty.table_notes()],
        baseline_note=None,
        curve_notes={_ON_CURVES: [term.name for term in parts]} if parts else {},
        counts={label: text for label, text in texts if text},
        counts_heading=heading,
    )


def _levels(analysis: Analysis, term: Term) -> tuple[list[str], int, Floats] | None:
    """A factor's or 0/1 column's levels, the reference's place, and their (2, levels) counts."""
    fitted, spec = analysis.fitted, analysis.fitted.spec
    if is_compound(spec, term):
        return None
    indicators = analysis.indicators()
    if term.name in indicators:
        return ["0", "1"], 0, indicator_counts(fitted, indicators[term.name])
    levels = spec.factors[term.factors[0]].levels
    if len(term.factors) > 1 or levels is None or levels.reference is None:
        return None
    counts = fitted.level_counts(spec.factor_terms.index(term))
    return formatting.distinct(levels.values), levels.reference, counts


def _level_rows(
    rows: list[tuple[Name, Entry]], levels: list[str], reference: int
) -> Iterator[tuple[Name, Entry]]:
    """A row for every level, under a label that does not depend on which is the reference."""
    if len(rows) < len(levels):
        blank = replace(rows[0][0], contrasts=(), exact="")
        rows = [*rows[:reference], (blank, Entry(remark="reference")), *rows[reference:]]
    for (name, entry), level in zip(rows, levels, strict=True):
        pieces = (name.pieces[0]._replace(level=level),)
        exact = "" if name.exact == name.term else name.exact  # a 0/1 column's is the heading
        yield replace(name, label=f"{name.term}[{level}]", pieces=pieces, exact=exact), entry


def _curve_row(analysis: Analysis, terms: list[Term]) -> tuple[Name, Entry]:
    spec, first = analysis.fitted.spec, terms[0]
    factors = [spec.factors[code] for code in first.factors]
    pieces = tuple(Piece(f.code, f.columns[0] if len(f.columns) == 1 else None) for f in factors)
    label = ":".join(piece.column or piece.code for piece in pieces)
    name = Name(label, first.name, frozenset(spec.variables_of(first)), pieces)
    return name, Entry(p_value=_joint_p_value(analysis, terms), remark="curve")


def _joint_p_value(analysis: Analysis, terms: list[Term]) -> float:
    """The test that these terms are zero, of the same kind as the other rows'. NaN if none."""
    fitted, fit = analysis.fitted, analysis.fit
    columns = fitted.positions[np.concatenate([fitted.spec.term_columns[term] for term in terms])]
    with analysis.working("Testing"):
        if fitted.penalty.tests_by_profile:
            if fit is None:
                return math.nan
            loss, df = fit.loss_without(columns)
            return hypotheses.ratio_test(fitted, loss - fit.least_loss, df).p_value
        if fitted.penalty.curves:
            return _smooth_p_value(fitted, columns)
        constraints = np.equal.outer(columns, np.arange(len(fitted.parameters)))
        try:
            return hypotheses.wald_test(fitted, constraints.astype(np.float64)).p_value
        except IrlsError:  # a ridge fit, an infinite coefficient, or too few clusters
            return math.nan


def _smooth_p_value(fitted: FittedModel, columns: Ints) -> float:
    try:
        return hypotheses.wald_or_nan(fitted, columns).p_value
    except IrlsError:  # the model was saved without its covariance
        return math.nan


def _notes(analysis: Analysis) -> Iterator[str]:
    spec, measure = analysis.fitted.spec, "ratio" if analysis.fitted.ratio_name else "difference"
    yield from interaction_notes(analysis, measure, ", though any counts are of all rows")
    if spec.inputs.random and measure == "ratio":
        yield "With random terms, a ratio is conditional: it compares rows of the same group."
    if term := baseline_term(spec):
        yield f"With no intercept, the levels of {term.name} are not compared with a reference."
