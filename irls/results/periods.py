"""The coefficients of an event study, by period."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irls.arrays import Ints, Mask
from irls.columns.column import Level
from irls.errors import IrlsError, listing, warn
from irls.formula.levels import ISO_DATE
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.report.names import Selectors, select
from irls.results.naming import coefficient_names

_TIME = re.compile(r"(?:Timestamp|Period)\('([-\dQ]+(?: [:\d]+)?)[-+'.]")  # as a level holds it


def periods_term(
    fitted: FittedModel, along: str | None, terms: Selectors
) -> tuple[Term, str] | None:
    """The term of an event study and its factor of periods, if the plot is to be one.

    Unless a column is named, it is the one term with a factor of three or more numbers or dates,
    among those asked for, in a fit with fixed effects.
    """
    spec = fitted.spec
    if along is None and not fitted.block.n_levels:
        return None
    names = coefficient_names(spec)
    asked = {name.term for name in (names if terms is None else select("terms", terms, names))}
    found = [
        (term, code)
        for term in spec.terms
        for code in term.factors
        if term.name in asked and along in (None, code, *spec.factors[code].columns)
        if _count_periods(spec, term, code) > (1 if along else 2)
    ]
    estimated = [
        (term, code)
        for term, code in found
        if not np.isin(fitted.positions[spec.term_columns[term]], fitted.estimate.aliased).all()
    ]
    found = estimated or found
    if along is None:
        return found[0] if len(found) == 1 and (terms is None or len(asked) == 1) else None
    if len(found) != 1 or fitted.parameters.headings:
        raise IrlsError(
            f"along={along!r} must name a factor of numbers or dates that is in one term, with one "
            f"coefficient a period, as C({along}) or C({along}):treated. Choose among several "
            "terms with terms=."
        )
    return found[0]


def _count_periods(spec: Spec, term: Term, code: str) -> int:
    """A factor's number of levels if they are times with one coefficient each, and else 0."""
    levels = spec.factors[code].levels
    if levels is None or levels.reference is None or _periods(levels.values) is None:
        return 0
    is_single = len(term.subterms) == 1 and len(levels.values) - spec.width(term) in (0, 1)
    return len(levels.values) if is_single else 0


def _periods(levels: list[Level]) -> "pd.Index[Any] | None":
    if all(type(level) in (int, float) for level in levels):
        return pd.Index(levels)
    texts = map(str, levels)
    found = [_TIME.match(text) or re.fullmatch(f"({ISO_DATE.pattern})", text) for text in texts]
    try:
        dates = [pd.Period(each[1]).start_time for each in found if each]
    except ValueError:  # such as the school year "2012-13"
        return None
    return pd.Index(dates) if all(found) else None


def contrast_label(spec: Spec, term: Term, code: str) -> str:
    """The two groups of an event study, as 'treated less control'. Empty for 0 and 1."""
    parts = []
    for other in term.factors:
        levels = spec.factors[other].levels
        if other != code and levels and levels.reference is not None and levels.values != [0, 1]:
            group, base = levels.values[1 - levels.reference], levels.values[levels.reference]
            parts.append(f"\n{group} less {base}")
    return "".join(parts)


class _Identification(NamedTuple):
    """How the periods of an event study are measured."""

    columns: Ints
    """Each period's coefficient, or −1 if it has none."""
    is_base: Mask
    """The periods that are fixed at 0, so that the others can be measured from them."""
    degree: int | None
    """What the data leave open: 0 for the path's level, 1 for its linear trend too, else None."""


def _identify(fitted: FittedModel, term: Term, code: str) -> _Identification:
    levels, aliased = fitted.spec.factors[code].levels, fitted.estimate.aliased
    assert levels is not None
    columns = fitted.positions[fitted.spec.term_columns[term]]
    if len(columns) < len(levels.values):
        columns = np.insert(columns, levels.reference or 0, -1)
    is_free = (columns >= 0) & ~np.isin(columns, aliased)
    # An aliased period is a base if fixing it at 0 decides other periods' coefficients. If it
    # decides none, it simply has no treated rows.
    shifts = fitted.estimate.dependencies()[columns] * (columns >= 0)[:, None]
    is_normalised = shifts[is_free].any(axis=0) & np.isin(aliased, columns)
    is_base, shifts = np.isin(columns, aliased[is_normalised]), shifts[:, is_normalised]
    # The reference period is a base too, unless all the others can shift together without it.
    known = is_free | is_base
    is_level = np.allclose(shifts[known].sum(axis=1), 1)
    is_base[columns < 0] = not is_level
    degree, known = 0 if is_level and is_base.sum() == 1 else None, is_free | is_base
    if is_base.sum() == 2:
        periods = np.asarray(_periods(levels.values))[known].astype(float)
        degree = 1 if abs(np.corrcoef(periods, shifts[known, 0])[0, 1]) > 1 - 1e-9 else None
    return _Identification(columns, is_base, degree)


def base_coefficients(fitted: FittedModel) -> list[int]:
    """The coefficients that are aliased only because their period is the reference."""
    spec, found = fitted.spec, []
    for term in () if fitted.parameters.headings else spec.terms:
        for code in term.factors if len(term.factors) > 1 else ():
            levels = spec.factors[code].levels
            if levels and _count_periods(spec, term, code):
                columns, is_base, degree = _identify(fitted, term, code)
                if degree == 0 and is_base[levels.reference]:
                    found += columns[is_base].tolist()
    return found


def period_rows(
    fitted: FittedModel, tidy: pd.DataFrame, term: Term, code: str
) -> tuple[pd.DataFrame, str]:
    """A row for each period, with the base periods at 0, and the legend's name for those."""
    levels = fitted.spec.factors[code].levels
    columns, is_base, degree = _identify(fitted, term, code)
    assert levels is not None and levels.reference is not None
    table = tidy.reindex(columns).assign(is_base=is_base)
    table.loc[is_base, "estimate"] = 0.0
    table = table.set_axis(_periods(levels.values))  # type: ignore[arg-type]
    bases, label = listing(table.index[is_base], show=str), "base period"
    if is_base.sum() > 1:
        limit = "up to a linear trend" if degree == 1 else "by fixing them all at 0"
        label = f"base periods: the path is identified only {limit}"
        warn(
            f"The periods {bases} of {code} are all bases, so the path is identified only {limit}. "
            "Add units that are never treated, or pool the distant periods."
        )
    elif is_base.any() and not is_base[levels.reference]:
        warn(
            f"The reference period {table.index[levels.reference]} of {code} has no treated rows "
            f"to compare, so the others are measured from {bases}. Choose a base with reference=."
        )
    return _without_far_periods(table), label


def _without_far_periods(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out a period that has no estimate and lies far from all that have, such as −1000."""
    known = table.index[table["estimate"].notna()]
    if len(known) < 2:
        return table
    low, high = known.min(), known.max()
    is_near = (table.index >= low - (high - low)) & (table.index <= high + (high - low))
    return table.iloc[np.flatnonzero(is_near)]
