"""An estimate in a saved file: the solver's coordinates, and what cannot be estimated."""

from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.coefficients import cones
from irls.coefficients.estimate import Estimate
from irls.coefficients.limit import Limit
from irls.coefficients.null_space import NullSpace
from irls.errors import IrlsError
from irls.matrix.basis import Basis
from irls.storage.covariance import read_covariance, write_covariance
from irls.storage.fields import MOST_READABLE, Field, write_numbers, write_row

_MAX_RAY_VALUES = 350
_MAX_RAYS_PER_DIRECTION = 3


def write_estimate(estimate: Estimate, covariance: bool, model_based: bool) -> dict[str, Any]:
    """The `estimate` part of the document."""
    basis, collinearity = estimate.basis, estimate.collinearity
    write = write_numbers if basis.combinations.size <= MOST_READABLE else write_row
    return {
        "columns": basis.columns.tolist(),
        "replaced": [
            {"coordinate": int(coordinate), "combination": write(combination)}
            for coordinate, combination in zip(basis.replaced, basis.combinations.T, strict=True)
        ],
        "coefficients": write_numbers(estimate.gamma),
        **write_covariance(estimate, covariance, model_based),
        "aliased": estimate.aliased.tolist(),
        "collinearities": collinearity and write_numbers(collinearity.directions.T),
        "limit": estimate.limit and _write_limit(estimate.limit),
        "blind": _write_blind(estimate),
    }


def read_estimate(field: Field, n_columns: int) -> Estimate:
    """The estimate of a model with this many columns."""
    columns, aliased = field["columns"].indexes(n_columns), field["aliased"].indexes(n_columns)
    size, replaced = len(columns), field["replaced"].entries()
    coordinates = np.array(
        [entry["coordinate"].integer(0, size - 1) for entry in replaced], np.intp
    )
    field["replaced"].require(len({*coordinates}) == len(replaced), "distinct coordinates")
    combinations = np.empty((n_columns, len(replaced)))
    for place, entry in enumerate(replaced):
        combinations[:, place] = entry["combination"].numbers(n_columns)

    collinearity, blind = None, field["blind"]
    if len(aliased) or field["collinearities"]:
        collinearity = NullSpace(_read_directions(field["collinearities"], n_columns))
    estimate = Estimate(
        Basis(n_columns, columns, coordinates, combinations),
        field["coefficients"].numbers(size),
        read_covariance(field, size, n_columns),
        aliased,
        collinearity,
        _read_limit(field["limit"], n_columns) if field["limit"] else None,
        NullSpace(blind["direction"].numbers(size)[:, None]) if blind else None,
        _read_directions(blind["missed"], size) if blind else None,
    )
    accounted = len({*columns, *aliased, *estimate.separated}) == n_columns
    field["columns"].require(
        accounted and {*columns}.isdisjoint(aliased), "the columns that are not aliased"
    )
    return estimate


def _write_blind(estimate: Estimate) -> dict[str, Any] | None:
    if estimate.uninformed is None or estimate.missed_root is None:
        return None
    return {
        "direction": write_numbers(estimate.uninformed.directions[:, 0]),
        "missed": write_numbers(estimate.missed_root.T),
    }


def _write_limit(limit: Limit) -> dict[str, Any]:
    """A limit under separation. Of its normals, only the extreme rays of their cone are kept."""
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
    return {
        "nobs": write_numbers(limit.nobs),
        "directions": write_numbers(limit.null_space.directions.T),
        "whitening": write_numbers(limit.whitening),
        "rays": write_numbers(rays),
        "interior": write_numbers(limit.direction),
    }


def _read_limit(field: Field, n_columns: int) -> Limit:
    directions = _read_directions(field["directions"], n_columns)
    size = directions.shape[1]
    rays = field["rays"].numbers(None, size) if field["rays"].value else np.empty((0, size))
    interior = field["interior"].numbers(size)
    field["rays"].require((rays @ interior > 0).all(), "on the side of interior")
    whitening, nobs = field["whitening"].numbers(size, size), field["nobs"].number(least=0)
    return Limit(NullSpace(directions), whitening, rays, interior, nobs)


def _read_directions(field: Field, n_columns: int) -> Floats:
    directions = field.numbers(None, n_columns)
    field.require(len(directions) > 0, "one direction or more")
    return np.ascontiguousarray(directions.T)
