"""A model's rows by name, for the tables and plots that pick them out and label them."""

import itertools

import numpy as np
import pandas as pd

from irls import formatting
from irls.arrays import Ints
from irls.effects.ratios import by_outcome, ratio_rows, without_reference
from irls.errors import counted
from irls.formula.factor import Factor
from irls.formula.relations import is_compound
from irls.formula.smooths import has_smooth
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.report.names import Name, Piece, Selectors, select
from irls.report.summary import Section

MANY_COLUMNS = 50


def coefficient_names(spec: Spec) -> list[Name]:
    """The name of each of the model's columns."""
    names: list[Name] = []
    labels = formatting.distinct(spec.column_names)
    for term in spec.terms:
        variables = frozenset(spec.variables_of(term))
        is_only_row = spec.width(term) == 1 and (len(term.factors) > 1 or is_compound(spec, term))
        for subterm in term.subterms:
            # The leftmost factor varies fastest.
            choices = [_pieces(spec.factors[code], full) for code, full in reversed(subterm)]
            for backwards in itertools.product(*choices):
                exact, pieces = spec.column_names[len(names)], backwards[::-1]
                is_alone = len(term.factors) == 1 and not subterm[0][1]
                effects = _contrasts(spec.factors[term.factors[0]], pieces[0]) if is_alone else ()
                label = labels[len(names)]
                names.append(
                    Name(label, term.name, variables, pieces, effects, (), exact, is_only_row)
                )
    return names


def _pieces(factor: Factor, full: bool) -> list[Piece]:
    levels = factor.levels
    if levels is None:
        texts = [""] if factor.width == 1 else [f"[{j}]" for j in range(factor.width)]
    elif levels.reference is None:
        texts = levels.contrast(full).suffixes
    else:
        texts = formatting.distinct(levels.values[i] for i in levels.contrast(full).values)
    return [Piece(factor.code, factor.own_column, text) for text in texts]


def _contrasts(factor: Factor, piece: Piece) -> tuple[tuple[str, str], ...]:
    """The marginal effects that make the same comparison as this column of a factor."""
    if factor.own_column is None or (factor.levels and factor.levels.reference is None):
        return ()
    labels = ["dY/dX", "1 - 0", "1 / 0"]
    levels = factor.levels
    if levels and levels.reference is not None:
        base = formatting.level(levels.values[levels.reference])
        labels = [formatting.plain_bins(f"{piece.level} {sign} {base}") for sign in "-/"]
    return tuple((factor.own_column, label) for label in labels)


def long_terms(spec: Spec, most: int = MANY_COLUMNS) -> dict[Term, Ints]:
    """The smooths, and the terms to which a factor gives more columns than anyone reads."""
    return {
        term: columns
        for term, columns in spec.term_columns.items()
        if has_smooth(spec, term)
        or (len(columns) > most and any(spec.factors[code].levels for code in term.factors))
    }


def sections(
    fitted: FittedModel,
    most: int = MANY_COLUMNS,
    are_ratios: bool = False,
    lists_smooths: bool = True,
) -> list[Section]:
    """The coefficients of a summary: each outcome's under its name, and any thresholds last."""
    parameters, found = fitted.parameters, []
    labels = [formatting.readable(name) for name in parameters.terms]
    for each, outcome in itertools.zip_longest(fitted.by_predictor, parameters.outcomes):
        long = long_terms(each.spec, most)
        listed = (term for term in long if lists_smooths or not has_smooth(each.spec, term))
        folded = [f"{term.name} ({counted(len(long[term]), 'coefficient')})" for term in listed]
        hidden = [j for columns in long.values() for j in columns]
        if parameters.thresholds:
            hidden.append(0)  # the intercept, whose place they take
        heading = ""
        if fitted.spec.parts:
            scale = f"{each.ratio_name}s" if are_ratios else f"log {each.ratio_name}s"
            heading = f"{outcome}: {each.quantity}, in {scale}"
        elif parameters.outcomes:
            heading = f"{fitted.spec.response.factor.code} = {formatting.level(outcome)}"
        found.append(Section(heading, np.delete(each.positions, hidden).tolist(), folded, labels))
    if parameters.cuts:  # the thresholds share some slopes, so they have one section
        found = [found[0]._replace(places=sorted({j for each in found for j in each.places}))]
    if parameters.thresholds and not are_ratios:
        found.append(Section("Thresholds", list(parameters.thresholds), [], labels))
    return found


def forest_ratio(fitted: FittedModel) -> str | None:
    """The ratio that a forest plot shows, or None if it shows the coefficients."""
    return None if without_reference(fitted) else fitted.ratio_name


def forest_label(fitted: FittedModel, alpha: float) -> str:
    """The label of a forest plot's axis, such as 'Odds ratio for cured = yes (95% CI)'."""
    measure = (forest_ratio(fitted) or "coefficient").capitalize()
    if fitted.spec.parts:
        pairs = zip(fitted.by_part, fitted.parameters.outcomes, strict=True)
        measure = " or ".join(f"{each.ratio_name} ({part})" for each, part in pairs).capitalize()
    return f"{measure} for {_subject(fitted)}{_confidence(fitted, alpha)}"


def coefficient_label(fitted: FittedModel, alpha: float) -> str:
    """The label of an axis of coefficients, such as 'Log odds ratio for cured = yes (95% CI)'."""
    if ratio := forest_ratio(fitted):
        return f"Log {ratio} for {_subject(fitted)}{_confidence(fitted, alpha)}"
    return f"Difference in {fitted.linear_quantity}{_confidence(fitted, alpha)}"


def _subject(fitted: FittedModel) -> str:
    response = fitted.spec.response
    subject = fitted.quantity if response.outcomes else response.factor.code
    return subject if response.other is None else f"{subject} = {response.event}"


def _confidence(fitted: FittedModel, alpha: float) -> str:
    return "" if fitted.penalty.without_errors else f" ({100 * (1 - alpha):g}% CI)"


def forest_rows(fitted: FittedModel, tidy: pd.DataFrame, terms: Selectors) -> pd.DataFrame:
    """The ratios of some `terms`, or their coefficients where the link gives none.

    The columns are `term`, the figure and its bounds, and a `remark` on a figure that is missing.
    """
    if fitted.parameters.cuts:
        return _forest_rows_by_threshold(fitted, tidy, terms)
    table = by_outcome(fitted, lambda each: _forest_rows(each, tidy, terms))
    if fitted.penalty.without_errors and terms is None:  # a lasso can have thousands of zeros
        figures = table.drop(columns="outcome", errors="ignore").iloc[:, 1]
        is_selected = figures != (1 if forest_ratio(fitted) else 0)
        table = table[is_selected].copy() if is_selected.any() else table
    if fitted.parameters.outcomes:
        outcomes = map(formatting.level, table.pop(fitted.parameters.heading))
        table["term"] = [f"{k}: {term}" for k, term in zip(outcomes, table["term"], strict=True)]
    return table


def _forest_rows_by_threshold(
    fitted: FittedModel, tidy: pd.DataFrame, terms: Selectors
) -> pd.DataFrame:
    """A nonparallel slope's rows stand together. A parallel one and a reference have one row."""
    parameters, rows = fitted.parameters, []
    tables = [_forest_rows(each, tidy, terms) for each in fitted.by_predictor]
    differ = {
        formatting.readable(n) for n in np.array(fitted.spec.column_names)[parameters.nonparallel]
    }
    for lines in zip(*(table.to_dict("records") for table in tables), strict=True):
        if (label := lines[0]["term"]) in differ:
            pairs = zip(parameters.cuts, lines, strict=True)
            rows += [line | {"term": f"{cut}: {label}"} for cut, line in pairs]
        else:
            rows.append(lines[0])
    return pd.DataFrame(rows, columns=tables[0].columns)


def _forest_rows(fitted: FittedModel, tidy: pd.DataFrame, terms: Selectors) -> pd.DataFrame:
    spec, coefficients = fitted.spec, coefficient_names(fitted.spec)
    own = tidy.iloc[fitted.positions].drop(columns=["outcome", "part"], errors="ignore")
    by_label = {name.label: name for name in coefficients}
    if forest_ratio(fitted):
        table = ratio_rows(fitted, tidy, {})
    else:
        table = own.assign(term=[name.label for name in coefficients])
        table = table.set_axis([name.term for name in coefficients]).iloc[int(spec.has_intercept) :]
    if terms is not None:
        variables = {name.term: name.variables for name in coefficients}
        names = [
            by_label.get(label) or Name(label, term, variables[term])
            for term, label in zip(table.index, table["term"], strict=True)
        ]
        wanted = set(select("terms", terms, names))
        table = table[np.array([name in wanted for name in names], bool)]
    else:  # a smooth's coefficients mean nothing one by one
        table = table[~table.index.isin([t.name for t in spec.terms if has_smooth(spec, t)])]
    table = table[["term", table.columns[1], "conf_low", "conf_high"]]
    values = dict(zip((name.label for name in coefficients), own["estimate"], strict=True))
    is_aliased = np.isin(fitted.positions, fitted.estimate.aliased)
    aliased = {name.label for name, flag in zip(coefficients, is_aliased, strict=True) if flag}

    def remark(label: str, figure: float) -> str:
        if label in aliased:
            return "aliased"
        if not np.isfinite(values.get(label, 0)):
            return "no finite estimate"
        return "no ratio" if np.isnan(figure) and label in values else ""

    return table.assign(remark=list(map(remark, table["term"], table.iloc[:, 1])))
