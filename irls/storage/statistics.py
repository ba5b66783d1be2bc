"""What a saved file keeps of the rows: counts, sums, the solver's path, and cached results."""

import math
import re
from itertools import zip_longest
from operator import itemgetter

import numpy as np

from irls.arrays import Floats
from irls.distributions.statistics import FitStatistics
from irls.fitting.fit import Trace
from irls.formula.row_counts import RowCounts
from irls.inference.components import all_components
from irls.inference.fitted import CachedInference
from irls.sources.totals import BY_OUTCOME
from irls.storage.codecs import (
    BOOLEAN,
    POSITIVE,
    TEXT,
    Codec,
    Context,
    Size,
    array,
    by_name,
    integer,
    list_of,
    number,
    number_or_nan,
    one_for_each,
    record,
)
from irls.storage.fields import Field

_EXPOSURE = 2  # its row in an indicator's sums, which are otherwise a factor's tally
_MOST_ITERATIONS, _MOST_TRACE_VALUES = 100_000, 20_000_000

ROWS = record(
    RowCounts,
    used=integer(least=1),
    incomplete=integer(),
    zero_weight=("weightless", integer()),
    outside_subgroup=("outside", integer()),
    one_outcome=("perfect", integer()),
    singletons=integer(),
    separated=integer(),
    groups=integer(),
    groups_removed=integer(),
    missing=by_name(integer()),
)


def _by_outcome(*shape: Size) -> Codec:
    """An array with a row for each outcome. Without outcomes it is empty, and null in the file."""
    codec = array("n_outcomes", *shape)
    return Codec(
        lambda values: codec.write(values) if len(values) else None,
        lambda field, c: codec.read(field, c) if c.n_outcomes else np.empty(0),
    )


def _cells(count: Size, exposure: Codec) -> Codec:
    """The pair of a tally of `count` cells and their exposure."""
    return record(
        lambda c: (np.array([c.response, c.weight, *c.outcome_weights]), c.exposure),
        response=(lambda pair: pair[0][0], array(count)),
        weight=(lambda pair: pair[0][1], array(count)),
        exposure=(itemgetter(1), exposure),
        outcome_weights=(lambda pair: pair[0][BY_OUTCOME:], _by_outcome(count)),
    )


def _cell_counts(c: Context) -> list[int]:
    spec = c.formula
    levels = ([spec.factors[code].levels for code in term.factors] for term in spec.factor_terms)
    return [math.prod(len(each.values) for each in term if each) for term in levels]


def _statistics(c: Context) -> FitStatistics:
    """The sums, unless no fit could have them or its figures could not be computed from them."""
    exposures = [exposure for _, exposure in c.cells if exposure is not None]
    c.field["cells"].require(len(exposures) in (0, len(c.cells)), "all with an exposure, or none")
    tallies, family = [tally for tally, _ in c.cells], c.distribution.family
    sums = FitStatistics(**c.attributes(), tallies=tallies, exposures=exposures or None)
    if family.estimates_dispersion:
        is_possible = sums.scale > 0 or sums.deviance(sums.loss) < 1e-9 * sums.weight
    else:
        is_possible = sums.scale > 0 and sums.null_loss != sums.loss_of_certainty(family)
    c.field.require(
        is_possible and (sums.outcomes > 0).all(), "a dispersion and losses that a fit can have"
    )
    try:
        sums.log_likelihood(family, sums.loss)
        # Without an intercept, the null model may have no valid mean.
        if c.formula.has_intercept and not math.isnan(sums.null_loss):
            sums.log_likelihood(family, sums.null_loss)
    except (ArithmeticError, ValueError):
        c.field.refuse("sums that give a log-likelihood")
    return sums


_CELLS = _cells("n_cells", array("n_cells", finite=False).optional())
STATISTICS = record(
    _statistics,
    nobs=integer(least=1),
    total_weight=("weight", POSITIVE),
    total_response=("response", number()),
    outcome_weights=("outcomes", _by_outcome()),
    binary_response=("is_indicator", BOOLEAN),
    loss=number(finite=False).where(
        lambda loss, c: math.isnan(loss) if c.working_correlation else math.isfinite(loss),
        "finite, or NaN under a working correlation",
    ),
    null_loss=number(finite=False),
    saturated_loss=number(),
    ungrouped_loss=number_or_nan(),
    loss_shift=number(),
    likelihood_constant=("constant", number(finite=False)),
    dispersion=("scale", number(least=0)),
    dispersion_df=("df_finite", number()),
    explained_within=number_or_nan(least=0),
    qic=number_or_nan().where(
        lambda qic, c: math.isfinite(qic) if c.working_correlation else math.isnan(qic),
        "a number under a working correlation, and otherwise null",
    ),
    cells=(
        lambda sums: zip_longest(sums.tallies, sums.exposures or ()),
        one_for_each("n_cells", _cell_counts, _CELLS),
    ),
)


def _steps(most: int, *shape: Size) -> Codec:
    """The first steps and the last one, `most` in all. Those between are read as NaN."""
    codec = array(None, *shape, finite=False)

    def read(field: Field, c: Context) -> Floats:
        kept, count = codec.read(field, c), c.iterations + 1
        field.require(0 < len(kept) <= count, f"from 1 to {count} steps")
        steps = np.full((count, *kept.shape[1:]), np.nan)
        steps[: len(kept) - 1], steps[-1] = kept[:-1], kept[-1]
        return steps

    return Codec(lambda v: codec.write(np.concatenate([v[:-1][: most - 1], v[-1:]])), read)


TRACE = record(
    Trace,
    iterations=(
        lambda trace: len(trace.costs) - 1,
        integer(0, lambda c: min(_MOST_ITERATIONS, _MOST_TRACE_VALUES // max(c.n_columns, 1))),
    ),
    costs=_steps(100),
    coefficients=_steps(20, "n_columns"),
)

# Hashes are text, as many JSON readers round large integers.
_DIGITS = TEXT.where(lambda text, _: re.fullmatch("[0-9a-f]{16}", text), "16 hexadecimal digits")
_HASH = _DIGITS.converted("{:016x}".format, lambda digits: int(digits, 16))
_INDICATOR = _cells(2, array(2, finite=False)).converted(
    lambda sums: (np.delete(sums, _EXPOSURE, axis=0), sums[_EXPOSURE]),
    lambda pair: np.insert(pair[0], _EXPOSURE, pair[1], axis=0),
)


def _fit_their_terms(tallies: dict[str, Floats], c: Context) -> bool:
    levels = dict(zip((t.name for t in c.formula.factor_terms), _cell_counts(c), strict=True))
    n_sums = _EXPOSURE + 1 + len(c.formula.response.outcomes)
    return all(sums.shape == (n_sums, levels.get(term, 2)) for term, sums in tallies.items())


FROM_ROWS = record(
    CachedInference,
    fingerprint=by_name(_HASH).where(lambda hashes, _: hashes, "one hash or more"),
    indicators=by_name(_INDICATOR),
    unweighted=by_name(array(None, None, finite=False)).where(
        _fit_their_terms, "a row for each sum, and a column for each level"
    ),
    level_weights=by_name(array(None)),
    absorbed_variables=("absorbed", list_of(TEXT)),
    p_values=array("n_columns", finite=False).optional(),
    llr=("chi_squared", number(finite=False).optional()),
    intervals=array("n_columns", 2, finite=False).optional(),
    sd_interval=array(2, finite=False).optional(),
    component_intervals=array(
        lambda c: len(all_components(c.random_effects)) if c.random_effects else 0, 2, finite=False
    ).optional(),
)
