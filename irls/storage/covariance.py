"""The covariance in a saved file: whole if it is small, else in a compact form, or left out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy

from irls.arrays import Floats
from irls.coefficients.estimate import Estimate, SavedCovariance
from irls.matrix.compact import Compact, LowRank, SparseInverse, Triangle, compact
from irls.storage.fields import MOST_READABLE, Field, write_numbers, write_row, write_sparse_row


def write_covariance(estimate: Estimate, wanted: bool, model_based: bool) -> dict[str, Any]:
    """The `covariance` and `standard_errors` of the document's `estimate`."""
    stored, form = estimate.stored_covariance, None
    if wanted and isinstance(stored, SavedCovariance):
        form = stored.form
    elif wanted and estimate.covariance.size <= MOST_READABLE:
        return {"covariance": write_numbers(estimate.covariance), "standard_errors": None}
    elif wanted:
        form = compact(estimate.covariance, model_based)
    errors = write_numbers(estimate.standard_errors())
    return {"covariance": form and _write_form(form), "standard_errors": errors}


def read_covariance(estimate: Field, size: int, n_columns: int) -> Floats | SavedCovariance:
    """The covariance of `size` coordinates, from the document's `estimate`."""
    field, listed = estimate["covariance"], estimate["standard_errors"]
    if not listed:
        return field.numbers(size, size)
    errors = listed.numbers(n_columns, finite=False)
    listed.require(not (errors < 0).any(), "at least 0")
    return SavedCovariance(errors, _read_form(field, size) if field else None)


def _write_form(form: Compact) -> dict[str, Any]:
    if isinstance(form, Triangle):
        return {"kind": "triangle", "rows": _write_rows(form.rows)}
    if isinstance(form, LowRank):
        return {
            "kind": "low_rank",
            "diagonal": write_numbers(form.diagonal),
            "weights": write_numbers(form.weights),
            "factors": _write_rows(form.factors),
            "exact": form.exact.tolist(),
            "rows": _write_rows(form.rows),
        }
    rows = (
        np.split(part, form.lower.indptr[1:-1]) for part in (form.lower.indices, form.lower.data)
    )
    return {
        "kind": "sparse_inverse",
        "rows": [write_sparse_row(*row) for row in zip(*rows, strict=True)],
        "axes": _write_rows(form.axes),
        "images": _write_rows(form.images),
    }


def _write_rows(rows: Iterable[Floats]) -> list[Any]:
    return [write_row(row) for row in rows]


def _read_form(field: Field, size: int) -> Compact:
    kind = field["kind"].choice(("triangle", "low_rank", "sparse_inverse"))
    field.require(size, "a list, as there are no coordinates")
    if kind == "low_rank":
        weights = field["weights"].numbers(None)
        field["weights"].require(len(weights) <= size, f"at most {size} numbers")
        factors = field["factors"].numbers(len(weights), size)
        diagonal, exact = field["diagonal"].numbers(size), field["exact"].indexes(size)
        return LowRank(diagonal, weights, factors, exact, field["rows"].numbers(len(exact), size))
    rows = enumerate(field["rows"].entries(size), 1)
    if kind == "triangle":
        return Triangle([row.numbers(length) for length, row in rows])
    positions, values = zip(*(row.sparse_row(length) for length, row in rows), strict=True)
    starts = np.cumsum([0, *map(len, values)])
    lower = (np.concatenate(values), np.concatenate(positions), starts)
    field["rows"].require(np.isfinite(lower[0]).all(), "finite numbers")
    axes = field["axes"].numbers(None, size)
    images = field["images"].numbers(len(axes), size)
    return SparseInverse(scipy.sparse.csr_array(lower, shape=(size, size)), axes, images)
