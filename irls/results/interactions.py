"""What the figures in and beside an interaction compare, read from its coding and its aliasing."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from irls import formatting
from irls.arrays import Ints
from irls.columns.table import Table
from irls.effects.derivatives import numbers_or_nan
from irls.errors import listing
from irls.formula.factor import Factor
from irls.formula.relations import containing, is_curve
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.results.analysis import Analysis


@dataclass(frozen=True)
class _Subterm:
    """The `coefficients` of one subterm, and what they compare.

    They contrast the values of the `compared` factors. They do so `within` each level of the
    factors that have a column for every level, at the reference level of the term's `absent`
    factors, and where its 0/1 `indicators` are 1.
    """

    term: Term
    coefficients: Ints
    compared: list[str]
    within: list[str]
    absent: list[str]
    indicators: list[str]

    @property
    def is_nested(self) -> bool:
        return bool(self.compared and (self.within or self.absent or self.indicators))


def interaction_notes(analysis: Analysis, measure: str, on_counts: str = "") -> list[str]:
    """A note on how to read a model's interactions, if it has any.

    `measure` is 'ratio' or 'difference'. `on_counts` ends each sentence on where figures hold.
    """
    fitted, spec = analysis.fitted, analysis.fitted.spec
    if not any(containing(spec, term) or term.factors[1:] for term in spec.terms if term.factors):
        return []
    subterms = list(_estimated_subterms(analysis))
    sentences = [*_where_they_hold(fitted, subterms, measure, on_counts)]
    nested = [subterm for subterm in subterms if subterm.is_nested]
    sentences += [_nesting(fitted, subterm, measure) for subterm in nested]
    products = {other for term in spec.terms if term.factors for other in containing(spec, term)}
    products &= {subterm.term for subterm in subterms if not is_curve(spec, subterm.term)}
    if products - {subterm.term for subterm in nested}:
        which = "Any other" if nested else "An"
        sentences.append(f"{which} interaction's figure is a {measure} of {measure}s.")
    return [" ".join(sentences)] if sentences else []


def _estimated_subterms(analysis: Analysis) -> Iterator[_Subterm]:
    fitted, spec = analysis.fitted, analysis.fitted.spec
    for term in spec.terms[spec.has_intercept :]:
        widths = [math.prod(spec.factor_width(*pair) for pair in part) for part in term.subterms]
        places = np.split(fitted.positions[spec.term_columns[term]], np.cumsum(widths)[:-1])
        for part, own in zip(term.subterms, places, strict=True):
            if not np.isin(own, fitted.estimate.aliased).all():
                compared = [code for code, full in part if not full]
                within = [code for code, full in part if full]
                absent = [code for code in term.factors if code not in dict(part)]
                compared, indicators = _split_indicators(analysis, term, compared)
                yield _Subterm(term, own, compared, within, absent, indicators)


def _split_indicators(
    analysis: Analysis, term: Term, compared: list[str]
) -> tuple[list[str], list[str]]:
    """The factors that a product compares, and the 0/1 numbers that select the rows it does so in.

    patsy codes a factor by whether the rest of its term is in the model, but never a number. In
    `smoke + smoke:age` with a 0/1 smoke, age has no slope at 0 for the one at 1 to be set against.
    """
    spec, indicators = analysis.fitted.spec, list[str]()
    parts = {code: {*spec.factors[code].columns} for code in compared}
    if len(term.factors) == 1 and any(term in containing(spec, t) for t in spec.terms if t.factors):
        parts = {name: {name} for name in spec.factors[term.name].columns}  # I(a * b)
    for code in list(parts):
        factor = spec.factors.get(code)
        rest = {name for other in parts if other != code for name in parts[other]}
        is_number = factor is None or (not factor.levels and factor.width == 1)
        if not (is_number and rest) or _has_effect(analysis, rest, parts[code]):
            continue
        # Only a term by itself is known to be 0/1 or not.
        if code in analysis.indicators() or all(t.factors != (code,) for t in spec.terms):
            indicators.append(code)
            del parts[code]
    return (list(parts) if indicators else compared), indicators


def _has_effect(analysis: Analysis, names: set[str], without: set[str]) -> bool:
    """Whether a term `without` some variables has these, or fixed effects may account for them."""
    fitted, spec = analysis.fitted, analysis.fitted.spec
    if any(names <= used and not used & without for used in map(spec.variables_of, spec.terms)):
        return True
    if not fitted.block.absorbs_intercept:
        return False
    return len(names) > 1 or names <= {*spec.inputs.grouping_columns, *analysis.absorbed()}


def _aliased_references(fitted: FittedModel, subterm: _Subterm, among: Iterable[int]) -> list[str]:
    """The labels of the aliased coefficients, `among` these, that the subterm is measured from."""
    aliased = fitted.estimate.aliased
    if not len(aliased):
        return []
    moves = fitted.estimate.dependencies()[np.setdiff1d(subterm.coefficients, aliased)].any(axis=0)
    references = np.intersect1d(aliased[moves], list(among)).astype(np.intp)
    return [formatting.readable(fitted.parameters.terms[j]) for j in references]


def _nesting(fitted: FittedModel, subterm: _Subterm, measure: str) -> str:
    name, compared = subterm.term.name, ":".join(subterm.compared)
    within, absent = " and ".join(subterm.within), " and ".join(subterm.absent)
    kind = f"{measure} of {measure}s" if subterm.compared[1:] else measure
    references = _aliased_references(fitted, subterm, subterm.coefficients) if within else []
    if references:
        return (
            f"{name} is measured from {listing(references, show=str)}, so its figures are "
            f"{measure}s of {measure}s: the fit determines only how the {kind} for {compared} "
            f"differs between levels of {within}."
        )
    kind = "curve" if is_curve(fitted.spec, subterm.term) else kind
    places = [f"within each level of {within}"] if within else []
    if absent:
        places.append(f"at the reference level of {absent}")
    if subterm.indicators:
        product = " × ".join(subterm.indicators)
        places.append(f"where {product} is 1; at {product} = 0 the model gives it no effect")
    return f"{name} gives the {kind} for {compared} {', '.join(places)}."


def _where_they_hold(
    fitted: FittedModel, subterms: list[_Subterm], measure: str, on_counts: str
) -> Iterator[str]:
    """Sentences on where each figure holds: where the interactions that contain it are zero."""
    spec, by_place, coded = fitted.spec, dict[str, dict[str, None]](), dict[str, None]()
    for subterm in subterms:
        term = subterm.term
        others = containing(spec, term)
        if subterm.is_nested:
            others += [t for t in spec.terms if t != term and {*subterm.compared} < {*t.factors}]
        codes = dict.fromkeys(c for t in others for c in t.factors if c not in term.factors)
        if not codes or is_curve(spec, term):
            continue
        columns = np.concatenate([spec.term_columns[other] for other in others])
        if references := _aliased_references(fitted, subterm, fitted.positions[columns]):
            place = f"with the aliased {listing(references, show=str)} as a further reference"
        else:
            place = _zero_of(spec, term, [spec.factors[code] for code in codes])
        by_place.setdefault(place, {})[term.name] = None
        levels = {code: spec.factors[code].levels for code in codes}
        coded |= {code: None for code, own in levels.items() if own and own.matrices}
    for place, names in by_place.items():
        yield f"The {measure}s of {listing(names, show=str)} hold {place}{on_counts}."
    if coded:
        yield (
            f"{listing(coded, show=str)} has no reference level: its zero is where its contrasts "
            "are, which for Sum, Helmert and Poly is the average over its levels."
        )


def _zero_of(spec: Spec, term: Term, moderators: list[Factor]) -> str:
    """Where the factors that a term interacts with are zero, which their variables need not be."""
    places = []
    for factor in moderators:
        if factor.levels or factor.expression.column:
            continue
        names = [name for name in factor.columns if name not in spec.variables_of(term)]
        root = _root(factor, names or list(factor.columns))
        if root == 0:
            continue
        subject = f"every column of {factor.code}" if factor.width > 1 else factor.code
        place = f"{subject} is zero"
        if root is not None and len(names) == 1:
            place += f" (at {names[0]} = {formatting.value(root, 4)})"
        elif factor.width > 1:
            place += " (which may be nowhere)"
        places.append(place)
    if len(places) < len(moderators):
        other = "other " if places else ""
        places.append(
            f"the {other}variables that they interact with are at the reference level or zero"
        )
    return f"where {' and '.join(places)}"


def _root(factor: Factor, names: list[str]) -> float | None:
    """A value of these variables at which a factor is zero: 0, 1, or a mean or knot of its own."""
    if not factor.rowwise:
        return None
    learned = (each["mean"] if isinstance(each, dict) else each for each in factor.learned)
    points = np.concatenate([[0.0, 1.0], *map(np.ravel, learned)])
    columns = {name: points if name in names else np.ones(len(points)) for name in factor.columns}
    try:
        with warnings.catch_warnings(action="ignore"):  # of a point beyond a spline's bounds
            values = numbers_or_nan(factor, Table({**columns}, len(points)))
    except Exception:  # the code takes text or times, or has no value at these points
        return None
    return next(iter(points[(np.abs(values) < 1e-12).all(axis=0)].tolist()), None)
