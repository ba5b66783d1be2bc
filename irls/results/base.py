"""What every part of a result builds on: the record, and the rows if they are at hand."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
import pandas as pd

from irls.arrays import Floats
from irls.columns.output import index_of
from irls.errors import IrlsError
from irls.inference.fit import Fit
from irls.model.record import Keepsakes, Record
from irls.work import working

T = TypeVar("T")

_FROM_STATSMODELS = {
    "fit": "irls.logit, probit and glm return the fitted result already: drop .fit()",
    "get_margeff": "Use marginal_effects()",
    "pred_table": "Use confusion_matrix()",
    "get_influence": "Use influence() and dfbetas()",
    "get_prediction": "Use predict_interval()",
    "resid_dev": "Use resid_deviance",
    "summary2": "Use summary(), or tidy() for a frame",
    "t_test": "Use wald_test()",
    "f_test": "Use wald_test()",
    "wald_test_terms": "Use anova()",
}


class NotHere(IrlsError, AttributeError):
    """A statsmodels name that irls spells differently."""


@contextmanager
def _working_from_file(label: str, progress: bool | None) -> Iterator[None]:
    """Loading does not factorise the file's matrices, so damage to them shows only in use."""
    try:
        with working(label, progress):
            yield
    except np.linalg.LinAlgError as error:
        raise IrlsError(
            "The loaded model's covariance is singular. If its file was changed or damaged, "
            "save the model again."
        ) from error


class Base:
    """An immutable fit. A loaded one has `keepsakes` in place of the `fit` with its rows."""

    _record: Record
    _fit: Fit | None
    _keepsakes: Keepsakes | None
    _progress: bool | None
    _memo: dict[Any, Any]

    def __init__(
        self,
        record: Record,
        fit: Fit | None = None,
        keepsakes: Keepsakes | None = None,
        progress: bool | None = None,
    ) -> None:
        vars(self).update(
            _record=record, _fit=fit, _keepsakes=keepsakes, _progress=progress, _memo={}
        )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A result is immutable, so {name} cannot be set. Fit again instead.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A result is immutable, so {name} cannot be deleted.")

    if not TYPE_CHECKING:  # type checkers should still flag unknown attributes

        def __getattr__(self, name: str) -> Any:
            if name in _FROM_STATSMODELS:
                raise NotHere(f"{name} is statsmodels' name. {_FROM_STATSMODELS[name]}.")
            return object.__getattribute__(self, name)

    def _rows_for(self, what: str) -> Fit:
        """The fit with its rows, or the refusal of a loaded model."""
        if self._fit is None:
            raise IrlsError(
                f"{what} needs the fitted rows, which a loaded model does not have. Fit again, "
                "or keep the result with pickle, which stores the rows too."
            )
        return self._fit

    def _working(self, label: str) -> AbstractContextManager[None]:
        return (_working_from_file if self._fit is None else working)(label, self._progress)

    def _once(self, label: str, compute: Callable[..., T], *arguments: Any) -> T:
        """A costly value, computed on first use."""
        if (key := (label, *arguments)) not in self._memo:
            with self._working(label):
                self._memo[key] = compute(*arguments)
        value: T = self._memo[key]
        return value

    @property
    def _names(self) -> "pd.Index[str]":
        return index_of(self._record.spec.column_names)

    def _by_column(self, values: Floats) -> "pd.Series[float]":
        return pd.Series(values, index=self._names, copy=False)
