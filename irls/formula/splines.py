"""Spline bases: patsy's `bs`, `cr`, `cc` and `te`, R's `ns`, and mgcv's `s`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats
from irls.errors import IrlsError, warn, whole_number
from irls.formula.learning import Known, Moments, TransformState, quantiles
from irls.formula.parse import MAX_COLUMNS
from irls.formula.transforms import MAX_DEGREE, by_blocks, numbers

MAX_DF, MAX_KNOTS = 1000, 100
_MOST_PIECES = 12  # with more polynomial pieces, SciPy's row-by-row loop is faster


def bs(
    learn: TransformState,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Floats:
    """B-splines. Beyond the bounds the outer polynomial pieces continue, as in R."""
    x, degree = numbers(x, one_column=True), whole_number("degree", degree, 0, MAX_DEGREE)
    count = _count_knots(df, knots, degree + include_intercept)
    low, high = _bounds(learn, x, lower_bound, upper_bound)
    inner = _inner_knots(learn.quantiles(lambda: x, count) if knots is None else knots, low, high)
    slack = 1e-3 * (high - low)
    if x.min(initial=low) < low - slack or x.max(initial=high) > high + slack:
        warn(
            f"bs() is extrapolating to values outside its bounds, {low:g} to {high:g}, where its "
            "polynomials are unreliable. ns() and cr() continue as straight lines."
        )
    edges = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
    columns = np.eye(len(edges) - degree - 1)[:, 0 if include_intercept else 1 :]
    return _evaluate(_b_spline(edges, columns, degree), edges, degree, x)


def ns(
    learn: TransformState,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Floats:
    """R's natural cubic splines: B-splines constrained to have no curvature at the bounds."""
    x, count = numbers(x, one_column=True), _count_knots(df, knots, 1)
    low, high = _bounds(learn, x, lower_bound, upper_bound)
    if knots is None:
        knots = _moved_inside(learn.quantiles(lambda: x.clip(low, high), count), low, high)
    edges = np.concatenate([[low] * 4, _inner_knots(knots, low, high), [high] * 4])
    columns = np.eye(len(edges) - 4)[:, 1:]
    columns = columns @ _null_space(_b_spline(edges, columns, 3)([low, high], nu=2))
    return _extrapolated_linearly(_b_spline(edges, columns, 3), edges, x)


def _cubic_regression(
    cyclic: bool,
    learn: TransformState,
    x: Any,
    df: int | None = None,
    knots: Any = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: Any = None,
) -> Floats:
    """mgcv's basis: column j is the cubic spline that is 1 at knot j and 0 at the others."""
    x = numbers(x, one_column=True)
    n_constraints = 0 if constraints is None else len(np.atleast_2d(constraints))
    if n_constraints > MAX_DF:
        raise IrlsError(f"it has over {MAX_DF:,} constraints. Use fewer")
    count = _count_knots(df, knots, 2 - n_constraints - cyclic)
    low, high = _bounds(learn, x, lower_bound, upper_bound)
    if knots is None:
        knots = learn.quantiles(lambda: x[(low <= x) & (x <= high)], count, distinct=True)
    edges = np.concatenate([[low], np.unique(_inner_knots(knots, low, high)), [high]])
    if np.any(np.diff(edges) <= 0):
        raise IrlsError("its knots must differ from each other and the bounds. Use fewer")
    at_knots = np.eye(len(edges) - cyclic)[np.arange(len(edges)) % (len(edges) - cyclic)]

    def basis(values: Floats) -> Floats:
        ends = "periodic" if cyclic else "natural"
        spline: Any = scipy.interpolate.CubicSpline(edges, values, bc_type=ends)  # type: ignore[call-overload]
        if cyclic:
            spline.extrapolate = True  # its own wrapping could round a knot into the piece before
            return _evaluate(spline, edges, 3, low + (x - low) % (high - low))
        return _extrapolated_linearly(spline, edges, x)

    if constraints is not None:
        at_knots = at_knots @ _constrained(
            learn, constraints, at_knots.shape[1], lambda: basis(at_knots)
        )
    return basis(at_knots)


cr = partial(_cubic_regression, False)
cc = partial(_cubic_regression, True)


def s(learn: TransformState, x: Any, *others: Any, k: int = 10) -> Floats:
    """mgcv's cubic regression spline of k knots, as a mixed model (Wood, 2017, section 5.8).

    The first column is x. The others' coefficients b bend it, so that ∫f″² is in proportion to b′b.
    All are centred.
    """
    if others:
        raise IrlsError("it takes one variable, and k= by name, as in s(x, k=20)")
    x, k = numbers(x, one_column=True), whole_number("k", k, 3, MAX_KNOTS)

    def observe(freq_weights: Floats | None) -> Known:
        if not learn.in_memory:
            raise IrlsError("its knots need all the rows at once. Call .compute() on the columns")
        if len(values := np.unique(x)) == 1:
            raise IrlsError("its values do not vary. Leave it out")
        return Known(quantiles(values, None, np.linspace(0, 1, min(k, len(values)))).tolist())

    knots = np.array(learn(observe))
    at_knots = np.column_stack([knots - knots[0], _bends(knots)])
    spline = scipy.interpolate.CubicSpline(knots, at_knots, bc_type="natural")
    basis = _extrapolated_linearly(spline, knots, x)
    basis -= learn(lambda copies: Known(np.average(basis, 0, copies).tolist()))
    return basis


def _bends(knots: Floats) -> Floats:
    """The values at the knots of natural splines whose second derivatives are orthonormal."""
    if len(knots) < 3:
        return np.empty((len(knots), 0))
    widths = np.diff(knots) / np.ptp(knots)
    beside = np.diag(widths[1:-1] / 6, 1)
    products = np.diag(widths[:-1] + widths[1:]) / 3 + beside + beside.T
    # With second derivatives δ at the inner knots, ∫f″² is δ′Bδ, and the chords turn there by Bδ.
    slopes = np.pad(np.linalg.cholesky(products).cumsum(axis=0), ((1, 0), (0, 0)))
    slopes -= widths @ slopes
    values = np.pad((widths[:, None] * slopes).cumsum(axis=0), ((1, 0), (0, 0)))
    return np.asarray(values / np.sqrt(values.var(axis=0).sum()))


def te(learn: TransformState, *bases: Any, constraints: Any = None) -> Floats:
    """The tensor product of several bases."""
    widths = [math.prod(np.shape(basis)[1:]) for basis in bases]
    if math.prod(widths) > MAX_COLUMNS:
        raise IrlsError(
            f"it has {' × '.join(map(str, widths))} columns, over the limit of {MAX_COLUMNS:,}. "
            "Lower each df"
        )
    product = np.ones((len(bases[0]), 1))
    for basis in bases:
        columns = numbers(basis).reshape(len(product), -1)
        product = scipy.linalg.khatri_rao(product.T, columns.T).T
    if constraints is None:
        return product
    return product @ _constrained(learn, constraints, product.shape[1], lambda: product)


def _count_knots(df: int | None, knots: Any, df_without_knots: int) -> int:
    if df is None:
        if knots is None:
            raise IrlsError("it needs df= or knots=")
        if (width := _size(knots) + df_without_knots) > MAX_DF:
            raise IrlsError(
                f"its knots make {width:,} columns, over the limit of {MAX_DF:,}. Use fewer knots"
            )
        return 0
    count = whole_number("df", df, max(1, df_without_knots), MAX_DF) - df_without_knots
    if knots is not None and _size(knots) != count:
        raise IrlsError(f"df={df} means {count} knots, but knots= has {_size(knots)}. Drop df=")
    return count


def _size(values: Any) -> int:
    return len(values) if isinstance(values, range) else np.size(values)  # np.size expands a range


def _bounds(
    learn: TransformState, x: Floats, low: float | None, high: float | None
) -> tuple[float, float]:
    if low is not None and high is not None and low > high:
        raise IrlsError(f"its lower_bound, {low:g}, is above its upper_bound, {high:g}. Swap them")
    if low is None or high is None:
        smallest, largest = learn.extent(x)
        low, high = smallest if low is None else low, largest if high is None else high
    if not low < high:
        raise IrlsError(f"its range, {low:g} to {high:g}, is empty. A spline needs varying values")
    return low, high


def _inner_knots(knots: Any, low: float, high: float) -> Floats:
    inner = np.sort(np.asarray(knots, dtype=np.float64).ravel())
    if not np.all((low <= inner) & (inner <= high)):
        raise IrlsError(f"its knots must lie between the bounds, {low:g} and {high:g}")
    return inner


def _moved_inside(quantiles: list[float], low: float, high: float) -> Floats:
    """Move knots that ties put on a bound an eighth of the way to the next knot, as R does."""
    knots = np.array(quantiles)
    inside = knots[(low < knots) & (knots < high)]
    if len(inside) < len(knots):
        if not len(inside):
            raise IrlsError("ties put all its knots on the bounds. Give knots= yourself")
        knots[knots == low] = low + (inside.min() - low) / 8
        knots[knots == high] = high - (high - inside.max()) / 8
    return knots


def _b_spline(edges: Floats, columns: Floats, degree: int) -> Any:
    # A knot on a bound adds a piece of no width, where SciPy would evaluate to zero.
    first = np.count_nonzero(edges == edges[0]) - degree - 1
    last = np.count_nonzero(edges == edges[-1]) - degree - 1
    edges, columns = edges[first : len(edges) - last], columns[first : len(columns) - last]
    return scipy.interpolate.BSpline(edges, columns, degree)


def _constrained(
    learn: TransformState, constraints: Any, width: int, basis: Callable[[], Floats]
) -> Floats:
    if isinstance(constraints, str):
        if constraints != "center":
            raise IrlsError(f"constraints must be 'center' or a matrix, not {constraints!r}")
        constraints = learn(lambda freq_weights: Moments.of(basis(), freq_weights))["mean"]
    constraints = np.atleast_2d(constraints)
    if constraints.shape[1] != width:
        raise IrlsError(f"constraints must have {width} columns, one for each of the basis's")
    if len(constraints) >= width:
        raise IrlsError(f"its constraints leave none of its {width} columns. Use fewer")
    return _null_space(constraints)


def _null_space(constraints: Floats) -> Floats:
    """The combinations of columns that the constraints send to zero, chosen as R and patsy do."""
    return np.linalg.qr(constraints.T, mode="complete")[0][:, len(constraints) :]


def _evaluate(spline: Any, edges: Floats, degree: int, x: Floats) -> Floats:
    """A SciPy spline at x, of shape (rows, columns). The first and last pieces continue outward."""
    edges = np.unique(edges)
    starts, widths, count = edges[:-1], np.diff(edges), len(edges) - 1
    if count > _MOST_PIECES or len(x) < 1000:
        return by_blocks(spline, x)
    # Taylor's coefficients in each piece, of the powers of t = (x − start)/width.
    orders = range(degree + 1)
    taylor = [spline(starts, nu=k) * widths[:, None] ** k / math.factorial(k) for k in orders]
    coefficients = np.concatenate(taylor).T

    def basis(block: Floats) -> Floats:
        powers = np.empty((degree + 1, count, len(block)))
        reached = block >= np.r_[-np.inf, starts[1:], np.inf][:, None]
        powers[0] = reached[:-1] > reached[1:]
        t = (block - starts[:, None]) * (1 / widths)[:, None]
        for k in orders[1:]:
            np.multiply(powers[k - 1], t, out=powers[k])
        return np.asarray((coefficients @ powers.reshape(-1, len(block))).T)

    return by_blocks(basis, x)


def _extrapolated_linearly(spline: Any, edges: Floats, x: Floats) -> Floats:
    """A cubic spline's columns at x, continued as straight lines beyond the outer edges."""
    inside = x.clip(edges[0], edges[-1])
    values = _evaluate(spline, edges, 3, inside)
    outside = np.flatnonzero(x != inside)
    if len(outside):
        values[outside] += (x - inside)[outside, None] * spline(inside[outside], nu=1)
    return values
