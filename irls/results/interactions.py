"""What the figures in and beside an interaction compare, read from its coding and its aliasing."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from irls import formatting
from irls.arrays import Ints
from irls.columns.table import Table
from irls.effects.lenient import numbers_or_nan
from irls.errors import listing
from irls.formula.factor import Factor
from irls.formula.relations import containing, is_curve
from irls.formula.spec import Spec
from irls.formula.terms import Term
from irls.inference.fitted import FittedModel
from irls.results.analysis import Analysis


@dataclass(frozen=True)
class _Block:
    """Some `coefficients` of a term. They compare values of some factors, `within` each level of
    those that have a column for every level, at the reference of the term's `absent` ones, and
    where its `switches` are 1.
    """

    term: Term
    coefficients: Ints
    compared: list[str]
    within: list[str]
    absent: list[str]
    switches: list[str]

    @property
    def is_nested(self) -> bool:
        return bool(self.compared and (self.within or self.absent or self.switches))


def interaction_notes(analysis: Analysis, measure: str, on_counts: str = "") -> list[str]:
    """The note, if there are interactions. `measure` is ratio or difference."""
    fitted, spec = analysis.fitted, analysis.fitted.spec
    if not any(containing(spec, term) or term.factors[1:] for term in spec.terms if term.factors):
        return []
    blocks = list(_estimated_blocks(analysis))
    sentences = [*_where_they_hold(fitted, blocks, measure, on_counts)]
    nested = [block for block in blocks if block.is_nested]
    sentences += [_nesting(fitted, block, measure) for block in nested]
    products = {other for term in spec.terms if term.factors for other in containing(spec, term)}
    products &= {block.term for block in blocks if not is_curve(spec, block.term)}
    if products - {block.term for block in nested}:
        which = "Any other" if nested else "An"
        sentences.append(f"{which} interaction's figure is a {measure} of {measure}s.")
    return [" ".join(sentences)] if sentences else []


def _estimated_blocks(analysis: Analysis) -> Iterator[_Block]:
    fitted, spec = analysis.fitted, analysis.fitted.spec
    for term in spec.terms[spec.has_intercept :]:
        widths = [math.prod(spec.factor_width(*pair) for pair in part) for part in term.subterms]
        places = np.split(fitted.positions[spec.term_columns[term]], np.cumsum(widths)[:-1])
        for part, own in zip(term.subterms, places, strict=True):
            if not np.isin(own, fitted.estimate.aliased).all():
                compared = [code for code, full in part if not full]
                within = [code for code, full in part if full]
                absent = [code for code in term.factors if code not in dict(part)]
                compared, switches = _without_switches(analysis, term, compared)
                yield _Block(term, own, compared, within, absent, switches)


def _without_switches(
    analysis: Analysis, term: Term, compared: list[str]
) -> tuple[list[str], list[str]]:
    """What a product really compares, and the numbers in it that only switch that on.

    patsy codes a factor by whether the rest of its term is in the model, but never a number. In
    `smoke + smoke:age` with a 0/1 smoke, age has no slope at 0 for the one at 1 to be set against.
    """
    spec, switches = analysis.fitted.spec, list[str]()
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
            switches.append(code)
            del parts[code]
    return (list(parts) if switches else compared), switches


def _has_effect(analysis: Analysis, names: set[str], without: set[str]) -> bool:
    """Whether a term `without` some variables has these, or fixed effects may account for them."""
    fitted, spec = analysis.fitted, analysis.fitted.spec
    if any(names <= (used := spec.variables_of(t)) and not used & without for t in spec.terms):
        return True
    if not fitted.block.absorbs_intercept:
        return False
    return len(names) > 1 or names <= {*spec.inputs.grouping_columns, *analysis.absorbed()}


def _bases(fitted: FittedModel, block: _Block, among: Iterable[int]) -> list[str]:
    """Those `among` the coefficients that are aliased, and whose being 0 decides the block's."""
    aliased = fitted.estimate.aliased
    if not len(aliased):
        return []
    moves = fitted.estimate.dependencies()[np.setdiff1d(block.coefficients, aliased)].any(axis=0)
    bases = np.intersect1d(aliased[moves], list(among)).astype(np.intp)
    return [formatting.readable(fitted.parameters.terms[j]) for j in bases]


def _nesting(fitted: FittedModel, block: _Block, measure: str) -> str:
    name, compared = block.term.name, ":".join(block.compared)
    within, absent = " and ".join(block.within), " and ".join(block.absent)
    kind = f"{measure} of {measure}s" if block.compared[1:] else measure
    if within and (bases := _bases(fitted, block, block.coefficients)):
        return (
            f"{name} is measured from {listing(bases, show=str)}, so its figures are {measure}s "
            f"of {measure}s: the fit determines only how the {kind} for {compared} differs between "
            f"levels of {within}."
        )
    kind = "curve" if is_curve(fitted.spec, block.term) else kind
    places = [f"within each level of {within}"] * bool(within)
    places += [f"at the reference level of {absent}"] * bool(absent)
    if switches := " × ".join(block.switches):
        places.append(f"where {switches} is 1; at {switches} = 0 the model gives it no effect")
    return f"{name} gives the {kind} for {compared} {', '.join(places)}."


def _where_they_hold(
    fitted: FittedModel, blocks: list[_Block], measure: str, on_counts: str
) -> Iterator[str]:
    """A figure holds where the other terms that make its comparison are zero."""
    spec, by_place, coded = fitted.spec, dict[str, dict[str, None]](), dict[str, None]()
    for block in blocks:
        term = block.term
        others = containing(spec, term)
        if block.is_nested:
            others += [t for t in spec.terms if t != term and {*block.compared} < {*t.factors}]
        codes = dict.fromkeys(c for t in others for c in t.factors if c not in term.factors)
        if not codes or is_curve(spec, term):
            continue
        columns = np.concatenate([spec.term_columns[other] for other in others])
        if bases := _bases(fitted, block, fitted.positions[columns]):
            place = f"with the aliased {listing(bases, show=str)} as a further reference"
        else:
            place = _zero_of(spec, term, [spec.factors[code] for code in codes])
        by_place.setdefault(place, {})[term.name] = None
        coded |= {c: None for c in codes if (levels := spec.factors[c].levels) and levels.matrices}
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
        if (root := _root(factor, names or list(factor.columns))) == 0:
            continue
        place = f"{'every column of ' * (factor.width > 1)}{factor.code} is zero"
        if root is not None and len(names) == 1:
            place += f" (at {names[0]} = {formatting.value(root, 4)})"
        elif factor.width > 1:
            place += " (which may be nowhere)"
        places.append(place)
    if len(places) < len(moderators):
        other = "other " * bool(places)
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
