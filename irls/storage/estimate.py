"""The `estimate` part of a saved file: coefficients, covariance, and what cannot be estimated."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats
from irls.coefficients import cones
from irls.coefficients.estimate import Estimate, SavedCovariance
from irls.coefficients.limit import Limit
from irls.coefficients.null_space import NullSpace
from irls.errors import IrlsError
from irls.matrix.basis import Basis
from irls.matrix.compact import LowRank, SparseInverse, Triangle, compact
from irls.storage.codecs import (
    Codec,
    Computed,
    Context,
    Size,
    array,
    integer,
    itself,
    list_of,
    number,
    one_for_each,
    positions,
    record,
    transposed,
    variants,
)
from irls.storage.fields import MOST_READABLE, Field, write_numbers, write_row, write_sparse_row

_MAX_RAY_VALUES = 350
_MAX_RAYS_PER_DIRECTION = 3


def with_saved_covariance(estimate: Estimate, wanted: bool, model_based: bool) -> Estimate:
    """The estimate with its covariance whole if that is small, else compact, or left out."""
    stored, form = estimate.stored_covariance, None
    if wanted and isinstance(stored, SavedCovariance):
        form = stored.form
    elif wanted and estimate.covariance.size <= MOST_READABLE:
        return estimate
    elif wanted:
        form = compact(estimate.covariance, model_based)
    return replace(estimate, stored_covariance=SavedCovariance(estimate.standard_errors(), form))


def _lower_triangle(row: Codec) -> Codec:
    return one_for_each("length", lambda c: range(1, c.size + 1), row)


def _sparse_rows(matrix: Any) -> Any:
    parts = (np.split(part, matrix.indptr[1:-1]) for part in (matrix.indices, matrix.data))
    return zip(*parts, strict=True)


def _sparse_matrix(rows: list[Any]) -> Any:
    columns, values = zip(*rows, strict=True)
    parts = np.concatenate(values), np.concatenate(columns), np.cumsum([0, *map(len, values)])
    return scipy.sparse.csr_array(parts, shape=(len(rows), len(rows)))


_SPARSE_ROW = Codec(lambda row: write_sparse_row(*row), lambda f, c: f.sparse_row(c.length))
_SPARSE = _lower_triangle(_SPARSE_ROW).converted(_sparse_rows, _sparse_matrix)
_SPARSE_INVERSE = record(
    SparseInverse,
    rows=("lower", _SPARSE.where(lambda lower, _: np.isfinite(lower.data).all(), "finite numbers")),
    axes=array(None, "size", binary=True),
    images=array("axes", "size", binary=True),
)
_LOW_RANK = record(
    LowRank,
    diagonal=array("size"),
    weights=array(None).where(lambda w, c: len(w) <= c.size, "no more than the coordinates"),
    factors=array("weights", "size", binary=True),
    exact=positions("size"),
    rows=array("exact", "size", binary=True),
)
_TRIANGLE = record(Triangle, rows=_lower_triangle(array("length", binary=True)))
_COMPACT = variants(
    {
        "triangle": (Triangle, _TRIANGLE),
        "low_rank": (LowRank, _LOW_RANK),
        "sparse_inverse": (SparseInverse, _SPARSE_INVERSE),
    }
).optional()


def _write_covariance(stored: Floats | SavedCovariance) -> Any:
    if isinstance(stored, SavedCovariance):
        return _COMPACT.write(stored.form)
    return write_numbers(stored)


def _read_covariance(field: Field, c: Context) -> Floats | SavedCovariance:
    if c.standard_errors is None:
        return field.numbers(c.size, c.size)
    field.require(c.size or not field, "a list, as there are no coordinates")
    return SavedCovariance(c.standard_errors, _COMPACT.read(field, c))


def _directions(length: Size) -> Codec:
    return transposed(array(None, length).where(lambda v, _: len(v), "one direction or more"))


def _with_extreme_rays(limit: Limit) -> Limit:
    """The limit with only those of its normals that are the extreme rays of their cone."""
    size = len(limit.direction)
    most = max(_MAX_RAY_VALUES // size, _MAX_RAYS_PER_DIRECTION * size)
    rays = limit.normals
    if len(rays) > size:  # with no more rays than directions, none can be left out
        rays = cones.extreme_rays(rays, limit.direction, most)
    if len(rays) > most:
        raise IrlsError(
            f"Cannot save the model: its limit under separation is shaped by over {most:,} of the "
            "fitted rows, and a file holds no rows. Drop the interactions with the separated "
            "levels, merge those levels, or use pickle."
        )
    return replace(limit, normals=rays)


def _n_directions(limit: Context) -> Any:
    return limit.directions.directions.shape[1]


_NULL_SPACE = _directions("n_columns").converted(lambda space: space.directions, NullSpace)
_RAYS = array(None, _n_directions).where(
    lambda rays, c: (rays @ c.interior > 0).all(), "on the side of interior"
)
_LIMIT = record(
    Limit,
    nobs=number(least=0),
    directions=("null_space", _NULL_SPACE),
    whitening=array(_n_directions, _n_directions),
    rays=("normals", _RAYS),
    interior=("direction", array(_n_directions)),
).converted(_with_extreme_rays)

_DIRECTION = array("size").converted(
    lambda space: space.directions[:, 0], lambda direction: NullSpace(direction[:, None])
)
_UNINFORMED = record(
    dict, direction=("uninformed", _DIRECTION), missed=("missed_root", _directions("size"))
)


def _replaced(estimate: Estimate) -> Any:
    """Each replaced coordinate, and its column of the basis as written."""
    basis = estimate.basis
    write = write_numbers if basis.combinations.size <= MOST_READABLE else write_row
    return zip(basis.replaced, map(write, basis.combinations.T), strict=True)


_REPLACED = record(
    itself,
    coordinate=(itemgetter(0), integer(0, lambda c: c.size - 1)),
    combination=(itemgetter(1), Codec(itself, array("n_columns").read)),
)


def _estimate(c: Context) -> Estimate:
    replaced = np.array([entry.coordinate for entry in c.replaced], np.intp)
    c.field["replaced"].require(len({*replaced}) == len(replaced), "distinct coordinates")
    combinations = np.empty((c.n_columns, len(replaced)))
    for place, entry in enumerate(c.replaced):
        combinations[:, place] = entry.combination
    basis = Basis(c.n_columns, c.columns, replaced, combinations)
    estimate = Estimate(basis, **c.attributes(), **c.blind)
    is_complete = len({*c.columns, *c.aliased, *estimate.separated}) == c.n_columns
    c.field["columns"].require(
        is_complete and {*c.columns}.isdisjoint(c.aliased), "the columns that are not aliased"
    )
    if reason := c.penalty.without_errors:
        return replace(estimate, stored_covariance=SavedCovariance.absent(c.n_columns, reason))
    return estimate


_ERRORS = array("n_columns", finite=False).where(lambda v, _: not (v < 0).any(), "at least 0")
_COLLINEARITIES = _NULL_SPACE.optional().where(
    lambda space, c: space is not None or not len(c.aliased), "those of the aliased columns"
)
ESTIMATE = record(
    _estimate,
    columns=(lambda e: e.basis.columns, positions("n_columns")),
    size=Computed(lambda c: len(c.columns)),
    replaced=(_replaced, list_of(_REPLACED, most="size")),
    coefficients=("gamma", array("size")),
    covariance=("stored_covariance", Codec(_write_covariance, _read_covariance)),
    standard_errors=(lambda e: getattr(e.stored_covariance, "errors", None), _ERRORS.optional()),
    aliased=positions("n_columns"),
    collinearities=("collinearity", _COLLINEARITIES),
    limit=_LIMIT.optional(),
    blind=(
        lambda e: None if e.uninformed is None or e.missed_root is None else e,
        _UNINFORMED.optional(absent={}),
    ),
)
