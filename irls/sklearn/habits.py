"""Our spelling of the parameters that scikit-learn's own linear models have."""

from collections.abc import Collection
from typing import Any

from irls.errors import IrlsError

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


def refuse_parameters(estimator: str, names: Collection[str], error: type[Exception]) -> None:
    if found := [name for name in _SPELLINGS if name in names]:
        advice = " ".join(_SPELLINGS[name] for name in found)
        raise error(f"Invalid parameter {found[0]!r} for irls.sklearn.{estimator}. {advice}")


def refuse_penalty(penalty: Any) -> None:
    if isinstance(penalty, str) and penalty in _PENALTIES:
        raise IrlsError(f"penalty={penalty!r} is scikit-learn's spelling. {_PENALTIES[penalty]}")
