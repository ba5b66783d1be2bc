"""scikit-learn's X, y and sample_weight as named columns, and our spelling of its parameters."""

import math
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from irls.arrays import Array, Floats
from irls.columns.frames import Frame, library_of
from irls.errors import IrlsError, listing

_LASSO = "penalty=1 / (C * n_rows) with standardize=False"
_SPELLINGS = {
    "C": f"For C, pass ridge=1 / C, or for a lasso {_LASSO}.",
    "alpha": "For Ridge's alpha, pass ridge=alpha; for a GLM's, ridge=alpha * n_rows; and for "
    "Lasso's, penalty=alpha with standardize=False.",
    "fit_intercept": "There is an intercept by default. For none, pass formula='0 + .'.",
    "random_state": "For random_state, pass seed=, which deals an elastic net's folds.",
    "solver": "There is no solver to choose. Leave it out.",
}
_PENALTIES = {
    "l2": "Leave it out, and pass ridge=1 / C.",
    "l1": f"For a lasso pass penalty='cv', or its strength: {_LASSO}.",
    "elasticnet": f"Pass l1_ratio=, and penalty='cv' or its strength: {_LASSO}.",
    "none": "Leave it out: there is no penalty by default.",
}
MAX_DENSE_VALUES = 100_000_000


def read_fitted(estimator: Any, X: Any, allow_nan: bool) -> dict[str, Any]:
    """The columns by name. A frame keeps its types, so that its text becomes factors."""
    if _is_frame(X):
        frame = _checked_frame(estimator, X, reset=True)
        return frame.columns(frame.names)
    array = _checked_array(estimator, X, allow_nan, ensure_min_samples=2)
    return {f"x{j}": column for j, column in enumerate(array.T)}


def read_new(estimator: Any, X: Any, names: Sequence[str], are_numbers: bool) -> dict[str, Any]:
    """The fit's columns: by name if both sides have names, and otherwise by position.

    If the fit's `names` `are_numbers`, scikit-learn does not know them, and so checks nothing.
    """
    if not _is_frame(X):
        return dict(zip(names, _checked_array(estimator, X, False, reset=False).T, strict=True))
    frame = _checked_frame(estimator, X, reset=False)
    if {*frame.names} == {*names}:
        return frame.columns(names)
    if are_numbers:
        raise IrlsError(
            f"X has the columns {listing(frame.names, show=str)}, but the fit had "
            f"{listing(names, show=str)}. Rename them, or pass .to_numpy() to match by position."
        )
    return dict(zip(names, (frame[name] for name in frame.names), strict=True))


def is_numbered(X: Any) -> bool:
    """Whether X is a frame with a name that is not text."""
    return isinstance(X, pd.DataFrame) and not all(isinstance(name, str) for name in X.columns)


def read_target(y: Any) -> Array:
    if y is None:
        raise IrlsError("fit requires y to be passed, but the target y is None.")
    target: Array = column_or_1d(y, warn=True)
    check_array(target, ensure_2d=False, dtype=None, input_name="y")
    return target


def read_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, Real):
        return np.full(n_rows, float(sample_weight))
    weights: Floats = column_or_1d(sample_weight, dtype=np.float64)
    return weights


def _is_frame(X: Any) -> bool:
    return library_of(X) in ("pandas", "polars", "pyarrow") and len(getattr(X, "shape", ())) == 2


def _checked_frame(estimator: Any, X: Any, reset: bool) -> Frame:
    frame = Frame(X)
    # Every version of scikit-learn finds a pandas frame's names, but not every other frame's.
    header = pd.DataFrame(columns=range(len(frame.names)) if is_numbered(X) else frame.names)
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return frame


def _checked_array(estimator: Any, X: Any, allow_nan: bool, **checks: Any) -> Array:
    if sparse.issparse(X):
        X = _dense(X)
    finite = "allow-nan" if allow_nan else True
    array: Array = validate_data(estimator, X, ensure_all_finite=finite, **checks)
    return array


def _dense(X: Any) -> Any:
    size = math.prod(X.shape)
    if size > MAX_DENSE_VALUES:
        raise IrlsError(
            f"irls makes a sparse X dense, and its shape {X.shape} has {size:,} values, over the "
            f"limit of {MAX_DENSE_VALUES:,}. Pass text and categories as a frame's columns, with "
            "no encoder; or keep fewer columns, as with max_features=; or take fewer rows."
        )
    return X.toarray(order="F")


def refuse_parameters(estimator: str, names: Collection[str], error: type[Exception]) -> None:
    if found := [name for name in _SPELLINGS if name in names]:
        advice = " ".join(_SPELLINGS[name] for name in found)
        raise error(f"Invalid parameter {found[0]!r} for irls.sklearn.{estimator}. {advice}")


def refuse_penalty(penalty: Any) -> None:
    if isinstance(penalty, str) and penalty in _PENALTIES:
        raise IrlsError(f"penalty={penalty!r} is scikit-learn's spelling. {_PENALTIES[penalty]}")
