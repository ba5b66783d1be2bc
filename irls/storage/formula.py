"""The `formula` part of a saved file: its factors with their code, its terms and its options."""

from datetime import timezone
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from irls.columns.column import plain_level
from irls.columns.types import KINDS, UNITS, ColumnType
from irls.errors import IrlsError, listing
from irls.fitting.mixed.groupings import MAX_VARIANCES
from irls.formatting import bin_or_level
from irls.formula.expression import compile_expression
from irls.formula.factor import RULES, Factor
from irls.formula.inputs import CLUSTER_OPTIONS, Inputs, OptionColumn
from irls.formula.levels import Contrast, Levels
from irls.formula.names import freeze
from irls.formula.parse import MAX_COLUMNS
from irls.formula.response import Response
from irls.formula.spec import Part, RandomTerm, Spec
from irls.formula.terms import Term
from irls.storage.allowed import first_disallowed
from irls.storage.codecs import (
    BOOLEAN,
    TEXT,
    Codec,
    Computed,
    Context,
    array,
    by_name,
    choice,
    integer,
    itself,
    list_of,
    number,
    record,
    variants,
)
from irls.storage.fields import Field
from irls.storage.interpreter import LoadedFactor
from irls.storage.values import LEVEL, VALUE, NotPlain

_CODINGS = ("reduced", "full")
_TEXTS = list_of(TEXT, into=tuple)

_CONTRAST = record(Contrast, suffixes=list_of(TEXT), matrix=("values", array("values", "suffixes")))
_CONTRASTS = record(
    attrgetter(*_CODINGS), reduced=(itemgetter(0), _CONTRAST), full=(itemgetter(1), _CONTRAST)
)
_REFERENCE = integer(0, lambda c: len(c.values) - 1).optional()
_LEVELS = record(
    Levels,
    values=list_of(LEVEL).where(lambda v, _: 0 < len(v) == len({*v}), "distinct levels"),
    reference=_REFERENCE.where(
        lambda place, c: (place is None) == bool(c.contrasts), "null only where there are contrasts"
    ),
    contrasts=("matrices", _CONTRASTS.optional()),
)


def _moment(finite: bool) -> Codec:
    """A number, or a list with one for each column."""
    one, several = number(finite=finite), array("n_means", finite=finite)
    return Codec(
        several.write,
        lambda f, c: float(one.read(f, c)) if c.n_means is None else several.read(f, c).tolist(),
    )


_MOMENTS = record(
    lambda c: {"count": c.count, "mean": c.mean, "squares": c.squares},
    n_means=Computed(lambda c: next(iter(np.array(c.field["mean"].value, object).shape), None)),
    count=(itemgetter("count"), number(least=1)),
    mean=(itemgetter("mean"), _moment(finite=True)),
    squares=(itemgetter("squares"), _moment(finite=False)),
)
_POINTS = record(lambda c: c.values.tolist(), values=(itself, array(None)))
_TRIANGLE = record(
    lambda c: c.values.tolist(),
    values=(itself, array(None, lambda c: len(c.field["values"].entries()))),
)
_LEARNED = variants(
    {
        "moments": (dict, _MOMENTS),
        "points": (lambda values: np.ndim(values) == 1, _POINTS),
        "triangle": (lambda values: np.ndim(values) == 2, _TRIANGLE),
    }
)


def _zone_name(zone: Any) -> str:
    """A name that gives the zone back: its key in zoneinfo or pytz, or its fixed offset."""
    if name := zone if isinstance(zone, str) else getattr(zone, "key", getattr(zone, "zone", None)):
        return str(name)
    if (offset := zone.utcoffset(None)) is not None:
        return str(timezone(offset))
    raise IrlsError(
        f"Cannot save the model: its time zone, {zone}, has no standard name. Convert the column "
        "first, as with .dt.tz_convert('Europe/Paris'). Or use pickle."
    )


# A column's type is a dict that has only some of these keys, and so has its saved form.
_TYPE_FIELDS = {
    "kind": choice(KINDS),
    "unit": choice(UNITS),
    "zone": TEXT.converted(_zone_name),
    "categories": list_of(VALUE),
    "ordered": BOOLEAN,
}


def _read_type(field: Field, context: Context) -> ColumnType:
    keys = field.members().keys()
    is_categorical = keys.isdisjoint(("kind", "zone"))
    used = ["categories", "ordered"] if is_categorical else [k for k in keys if k in _TYPE_FIELDS]
    return {key: _TYPE_FIELDS[key].read(field[key], context) for key in used}


_TYPE = Codec(lambda kept: {key: _TYPE_FIELDS[key].write(v) for key, v in kept.items()}, _read_type)


class _Savable(NamedTuple):
    """A `factor` whose code is allowed, its `written` variables, and the names of the others."""

    factor: Factor
    written: dict[str, Any]
    needs: list[str]


def _savable(factor: Factor) -> _Savable:
    piece = first_disallowed(factor.expression, factor.columns, factor.variables)
    if piece is not None:
        raise IrlsError(
            f"Cannot save the model: {factor.code} uses {piece}, which a loaded model may not run. "
            "Compute it as a column of the data, or move it into a function of your own, call "
            "that by its bare name, and pass it to irls.load with env=. Or use pickle."
        )
    written, needs = {}, []
    for name, value in factor.variables.items():
        try:
            written[name] = VALUE.write(value)
        except NotPlain:
            needs.append(name)
    return _Savable(factor, written, needs)


# It is read as its context. `_factor` finishes it, once `env` is known to have what all need.
_FACTOR = record(
    itself,
    code=("factor.code", TEXT),
    columns=("factor.columns", _TEXTS),
    variables=("written", Codec(itself, by_name(VALUE).read)),
    needs=_TEXTS,
    learned=("factor.learned", list_of(_LEARNED)),
    rowwise=("factor.rowwise", BOOLEAN),
    width=("factor.width", integer(0, MAX_COLUMNS)),
    levels=("factor.levels", _LEVELS.optional()),
    types=("factor.types", by_name(_TYPE)),
    rules=("factor.rules", integer(1, RULES)),
).converted(_savable)


def _factor(c: Context) -> Factor:
    """The factor, with its code checked."""
    expression = compile_expression(c.code)
    variables = c.variables | {name: freeze(c.env[name]) for name in c.needs}
    piece = first_disallowed(expression, c.columns, variables)
    if piece is not None:
        raise IrlsError(
            f"its formula uses {piece[:200]}, which a loaded model may not run. save() writes no "
            "such file, so this one was changed, or env= is not what the fit used"
        )
    names, bare = {name for name, _ in expression.names}, expression.column or expression.labelled
    c.field["columns"].require(
        names >= {*c.columns} and bare in (None, *c.columns), "the columns that the code names"
    )
    fitted = c.learned, c.rowwise, c.width, c.levels, c.types, c.rules
    return LoadedFactor(expression, c.columns, variables, *fitted, loaded_variables=variables)


def _read_coded_factor(field: Field, term: Context) -> tuple[str, bool]:
    code, coding = field.entries(2)
    return code.choice(term.factors), coding.choice(_CODINGS) == "full"


_CODED_FACTOR = Codec(lambda pair: [pair[0], _CODINGS[pair[1]]], _read_coded_factor)
_TERM = record(
    Term,
    factors=list_of(choice(lambda c: c.codes), into=tuple),
    blocks=("subterms", list_of(list_of(_CODED_FACTOR, into=tuple), into=tuple)),
)


_RANDOM_TERM = record(
    RandomTerm,
    grouping=_TEXTS,
    terms=list_of(_TERM, into=tuple).where(
        lambda terms, _: 0 < len(terms) == len({*terms}), "distinct terms"
    ),
    correlated=("is_correlated", BOOLEAN),
    part=integer(0, lambda c: max(len(c.parts) - 1, 0)),
)
_PART = record(
    Part,
    name=TEXT,
    terms=list_of(_TERM.where(lambda term, c: term in c.all_terms, "one of the terms"), into=tuple),
    offsets=list_of(choice(lambda c: c.offset_codes), into=tuple),
)


def _column(option: str) -> Codec:
    return TEXT.converted(attrgetter("key"), partial(OptionColumn.from_key, option)).optional()


_OPTIONS = record(
    Inputs,
    trials=_column("trials"),
    weights=_column("weights"),
    freq_weights=_column("freq_weights"),
    offset=_column("offset"),
    strata=_column("strata"),
    subpop=_column("subpop"),
    time=_column("time"),
    cluster=list_of(TEXT, most=len(CLUSTER_OPTIONS)).converted(
        lambda columns: [column.key for column in columns],
        lambda keys: tuple(map(OptionColumn.from_key, CLUSTER_OPTIONS, keys)),
    ),
    absorbed=list_of(_TEXTS.where(lambda names, _: names, "one column or more"), into=tuple),
    group=_TEXTS,
    random=list_of(_TEXTS.where(lambda names, _: names, "one column or more"), into=tuple),
)


def _outcomes(spec: Spec) -> Levels | None:
    values = [plain_level(outcome) for outcome in spec.response.outcomes]
    return Levels(values, spec.response.baseline) if values else None


def _spec(c: Context) -> Spec:
    needs = [name for factor in (c.response, *c.factors, *c.offsets) for name in factor.needs]
    if lacking := [name for name in dict.fromkeys(needs) if name not in c.env]:
        pairs = ", ".join(f"{name!r}: ..." for name in lacking)
        raise IrlsError(
            f"its formula uses your own {listing(lacking, 50)}, and a file holds only plain data. "
            f"Pass what the fit used: irls.load(path, env={{{pairs}}})"
        )
    factors = {factor.code: factor for factor in map(_factor, c.factors)}
    c.field["factors"].require(len(factors) == len(c.factors), "distinct")
    outcomes = c.outcomes or Levels([], 0)
    values, baseline = tuple(map(bin_or_level, outcomes.values)), outcomes.reference or 0
    response = Response(_factor(c.response), c.event, c.non_event, values, baseline)
    offsets = tuple(map(_factor, c.offsets))
    spec = Spec(
        c.text, response, factors, c.terms, offsets, c.options, None, c.random, c.parts, c.zeros
    )
    widths = [sum(map(spec.width, term.terms)) for term in c.random]
    c.field["random"].require(
        tuple({term.grouping: None for term in c.random}) == c.options.random
        and all(widths)
        and sum(widths) <= MAX_VARIANCES,
        "terms with a few columns, for each of the options' random groupings",
    )

    may_be_empty = c.options.absorbed or c.offsets
    are_distinct = len({*c.terms}) == len(c.terms)
    c.field["terms"].require(
        (c.terms or may_be_empty) and are_distinct and all(term.factors for term in c.terms[1:]),
        "distinct terms, with any intercept first",
    )
    # The width is compared first, as a damaged file's terms could make very many names.
    has_width = (c.columns or may_be_empty) and sum(map(spec.width, c.terms)) == len(c.columns)
    c.field["columns"].require(
        has_width and spec.column_names == c.columns, "the columns that the terms make"
    )
    return spec


_OUTCOMES = _LEVELS.where(lambda v, _: len(v.values) > 1 and not v.matrices, "two levels or more")
FORMULA = record(
    _spec,
    text=("formula", TEXT),
    response=("response.factor", _FACTOR),
    event=("response.event", LEVEL.optional()),
    non_event=("response.other", LEVEL.optional()),
    outcomes=(_outcomes, _OUTCOMES.optional()),
    factors=(lambda spec: spec.factors.values(), list_of(_FACTOR)),
    codes=Computed(lambda c: dict.fromkeys(factor.code for factor in c.factors)),
    offsets=list_of(_FACTOR),
    terms=list_of(_TERM, into=tuple),
    all_terms=Computed(lambda c: c.terms),
    offset_codes=Computed(lambda c: [factor.code for factor in c.offsets]),
    parts=list_of(_PART, into=tuple).where(lambda parts, _: len(parts) in (0, 2), "two or none"),
    zeros=TEXT,
    random=list_of(_RANDOM_TERM, into=tuple),
    options=("inputs", _OPTIONS),
    columns=("column_names", list_of(TEXT)),
)
