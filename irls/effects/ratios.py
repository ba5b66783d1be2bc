"""Exponentiated coefficients, laid out as epidemiologists report them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from irls.arrays import Floats, Mask
from irls.effects.indicators import Indicators, indicator_counts
from irls.errors import IrlsError
from irls.formatting import distinct
from irls.formula.relations import baseline_term, containing, is_compound, is_curve
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel


def ratio_name(fitted: FittedModel) -> str:
    """What the fit's exponentiated coefficients are: 'odds ratio', 'rate ratio', ..."""
    if fitted.parameters.thresholds and fitted.family.link.name == "cloglog":
        raise IrlsError(
            "Under the cloglog link the ratio is exp(−β), and not exp(β): it compares the hazards "
            'of stopping at an outcome. Use estimate("exp(-x)"), or np.exp(-fit.conf_int()).'
        )
    if fitted.ratio_name is None:
        links = fitted.family.ratio_names if fitted.spec.response.outcomes else ["logit", "log"]
        raise IrlsError(
            f"Under the {fitted.family.link.name} link, exponentiated coefficients are no "
            f"ratio of anything. Use marginal_effects(), or a {' or '.join(links)} link."
        )
    return fitted.ratio_name


def without_reference(fitted: FittedModel) -> set[Term]:
    """An elastic net's terms in which every level of a factor has a column."""
    spec = fitted.spec
    if not fitted.penalty.without_errors:
        return set()
    wide = {code for code, f in spec.factors.items() if f.levels and len(f.levels.values) > 2}
    return {
        term
        for term in spec.terms
        if any(full and code in wide for part in term.subterms for code, full in part)
    }


def without_ratio(fitted: FittedModel) -> Mask:
    """The columns whose exponentiated coefficient is not the ratio that its name suggests.

    They are a curve's columns, those of the terms `without_reference`, and those that an empty cell
    of an interaction leaves undetermined. The fit gives the last the value of another stratum,
    whose column was dropped as aliased.
    """
    spec, estimate = fitted.spec, fitted.estimate
    unreferenced = without_reference(fitted)
    by_term = np.array([is_curve(spec, t) or t in unreferenced for t in spec.terms], bool)
    flags = np.repeat(by_term, [spec.width(t) for t in spec.terms])
    if estimate.collinearity is None:
        return flags
    is_aliased = np.isin(fitted.positions, estimate.aliased)
    is_tied = ~is_aliased & estimate.collinearity.directions[fitted.positions].any(axis=1)
    for term in spec.terms[spec.has_intercept :]:
        if is_tied[spec.term_columns[term]].any():
            for other in containing(spec, term):
                if is_aliased[spec.term_columns[other]].any():
                    columns = np.r_[spec.term_columns[term], spec.term_columns[other]]
                    flags[columns] |= is_tied[columns]
    return flags


def by_outcome(fitted: FittedModel, table: Callable[[FittedModel], pd.DataFrame]) -> pd.DataFrame:
    """A table for each set of coefficients, one under the other, after any heading."""
    tables, heading = [*map(table, fitted.by_predictor)], fitted.parameters.heading
    if fitted.spec.parts:  # each has its own kind of ratio
        for k, each in enumerate(fitted.by_predictor):
            own = {ratio_name(each).replace(" ", "_"): "ratio"}
            if len(tables[k]):
                tables[k] = tables[k].rename(columns=own).assign(kind=ratio_name(each))
    stacked = pd.concat(tables, ignore_index=True)
    if headings := fitted.parameters.headings:
        stacked = stacked.rename(columns={heading: f"{heading}_"})
        stacked.insert(
            0, heading, [k for k, own in zip(headings, tables, strict=True) for _ in own.index]
        )
    return stacked


def ratio_rows(fitted: FittedModel, tidy: pd.DataFrame, indicators: Indicators) -> pd.DataFrame:
    """The ratios without the intercept, and with a row of 1 for each factor's reference level.

    A curve has one row, and like the baselines of a model with no intercept it has no ratio.
    The index has the name of each row's term.
    """
    spec, name = fitted.spec, ratio_name(fitted).replace(" ", "_")
    tidy = tidy.iloc[fitted.positions]
    with np.errstate(over="ignore"):
        ratios = np.exp(tidy[["estimate", "conf_low", "conf_high"]].to_numpy())
    figures, rows = np.column_stack([ratios, tidy["p_value"]]), []
    terms: list[str] = []
    figures[without_ratio(fitted)] = np.nan
    if baselines := baseline_term(spec):
        figures[spec.term_columns[baselines]] = np.nan
    for term in spec.terms[spec.has_intercept :]:
        lines = [[spec.column_names[j], *figures[j]] for j in spec.term_columns[term]]
        if is_curve(spec, term):
            lines = [[f"{term.name} (curve)", *[np.nan] * 4]]
        counts = np.full((len(lines), 2), np.nan)
        levels = spec.factors[term.factors[0]].levels if len(term.factors) == 1 else None
        if levels is not None and levels.reference is not None and not is_curve(spec, term):
            if len(lines) < len(levels.values):
                label = f"{term.name}[{levels.values[levels.reference]}] (reference)"
                lines.insert(levels.reference, [label, 1.0, np.nan, np.nan, np.nan])
            counts = _counts(fitted, term).T
        elif term.name in indicators and not (containing(spec, term) or is_compound(spec, term)):
            counts = indicator_counts(fitted, indicators[term.name]).T[1:]
        labels = distinct(line[0] for line in lines)
        for label, (_, *line), count in zip(labels, lines, counts, strict=True):
            rows.append([label, *line, *count])
            terms.append(term.name)
    header = ["term", name, "conf_low", "conf_high", "p_value", "events", "total"]
    return pd.DataFrame(rows, terms, header)


def _counts(fitted: FittedModel, term: Term) -> Floats:
    """The events and the total in each level of a factor, in the rows where its ratios hold.

    Under an interaction those are the rows at the other factors' reference levels. Where no rows
    are singled out so, as under an interaction with a number, the counts are NaN.
    """
    spec = fitted.spec
    relatives = [term, *containing(spec, term)]
    widest = max(relatives, key=lambda other: len(other.factors))
    unknown = np.full((2, spec.factor_width(term.factors[0], full=True)), np.nan)
    if widest not in spec.factor_terms or any({*t.factors} - {*widest.factors} for t in relatives):
        return unknown
    cells = fitted.level_counts(spec.factor_terms.index(widest))
    stratum: list[slice | int] = [slice(None)]
    for code in widest.factors:
        levels = spec.factors[code].levels
        if levels is None or levels.reference is None:
            return unknown
        stratum.append(slice(None) if code in term.factors else levels.reference)
    shape = [spec.factor_width(code, full=True) for code in widest.factors]
    return np.asarray(cells.reshape(2, *shape, order="F")[tuple(stratum)])
