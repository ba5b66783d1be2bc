"""What the estimators share: their parameters, the fit that those ask for, and its predictions."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from irls import api
from irls.arrays import Array, Floats, Ints
from irls.columns.frames import Frame
from irls.columns.spaces import trim
from irls.columns.table import is_numeric
from irls.effects.unseen import CHOICES, Choice, UnseenRows
from irls.errors import IrlsError, counted, listing, require_choice, warn
from irls.families import LinkName
from irls.formula.parse import quoted
from irls.formula.plan import make_plan
from irls.options import (
    MAX_ITER,
    TOL,
    Correlation,
    CovType,
    Information,
    Lonely,
    Missing,
    Options,
    Start,
    Values,
)
from irls.results.lacking import NotHere
from irls.results.result import Result
from irls.sklearn import inputs
from irls.sklearn.fallback import fit_or_weak_ridge


@dataclass(repr=False, eq=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """Every option of `glm`, `multinomial` and `elastic_net` is a parameter."""

    formula: str | None = None
    _: KW_ONLY
    link: LinkName | None = None
    ridge: float | None = None
    firth: bool = False
    penalty: float | Literal["cv", "1se"] | None = None
    l1_ratio: float | None = None
    folds: int | Values = 10
    group: Values | None = None
    seed: int = 0
    standardize: bool = True
    unpenalized: str | Sequence[str] = ()
    reference: Mapping[str, Any] | None = None
    weights: Values | None = None
    freq_weights: Values | None = None
    offset: Values | None = None
    cov_type: CovType | None = None
    cluster: Values | None = None
    correlation: Correlation | None = None
    time: Values | None = None
    strata: Values | None = None
    subpop: Values | None = None
    lonely: Lonely = "raise"
    information: Information | None = None
    quadrature: int | None = None
    missing: Missing = "raise"
    unseen: Choice | Literal["warn"] = "warn"
    start: Start | None = None
    max_iter: int = MAX_ITER
    tol: float = TOL
    progress: bool | None = None
    env: Mapping[str, Any] | None = None

    _NOT_OPTIONS: ClassVar = ("formula", "family", "class_weight", "unseen")

    def __new__(cls, *args: Any, **params: Any) -> Self:
        # scikit-learn allows no checks in __init__, and no parameters but the estimator's own.
        inputs.refuse_parameters(cls.__name__, params.keys() - cls._get_param_names(), TypeError)
        return object.__new__(cls)

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, as a grid search does."""
        unknown = params.keys() - self._get_param_names()
        inputs.refuse_parameters(type(self).__name__, unknown, IrlsError)
        super().set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    # Fitting

    def _read(self, X: Any, y: Any, sample_weight: Any) -> tuple[dict[str, Any], Array, Any]:
        """The columns, and the response and weights as arrays, which go by position."""
        require_choice("unseen", self.unseen, ("warn", *CHOICES))
        inputs.refuse_penalty(self.penalty)
        target = inputs.read_target(y)
        columns = inputs.read_fitted(self, X, allow_nan=self.missing == "drop")
        weights = inputs.read_weights(sample_weight, len(target))
        check_consistent_length(*list(columns.values())[:1], target, weights)
        self._names, self._is_numbered = list(columns), inputs.is_numbered(X)
        return columns, target, weights

    def _formula(self, y: Any) -> tuple[str, str]:
        """A name for the response that no column has, and the whole formula."""
        right = "." if self.formula is None else self.formula
        if not isinstance(right, str) or re.match(r"\s*[\w.]+\s*~", right):
            raise IrlsError(
                f"formula={right!r} must be a right-hand side, such as 'age + sex'. "
                "The response is the y that fit() is given."
            )
        name = trim(str(getattr(y, "name", None) or "y"))
        while name in map(trim, self._names):
            name += "_"
        return name, f"{quoted(name)} ~ {right.strip().removeprefix('~')}"

    def _options(self) -> dict[str, Any]:
        """The options that are not at their default. Only those must suit the fit."""
        options: dict[str, Any] = {"missing": self.missing, "env": {}}
        for field in fields(self):
            value, default = getattr(self, field.name), field.default
            is_default = type(value) is type(default) and value == default
            if not (is_default or field.name in self._NOT_OPTIONS):
                options[field.name] = value
        return options

    def _repeats(self, formula: str, data: dict[str, Any]) -> Floats:
        """How often the fit will count each row: its frequency weight, or 0 if it is left out."""
        given: dict[str, Any] = {f.name: getattr(self, f.name, None) for f in fields(Options)}
        folds = self.folds if isinstance(self.folds, str) or np.ndim(self.folds) else None
        given |= {"folds": folds, "group": None, "fold_groups": self.group, "env": self.env or {}}
        given["unpenalized"], frame = None, Frame(data)
        plan = make_plan(formula, frame, Options(**given), in_memory=True)
        table, column, repeats = plan.read(frame), plan.inputs.freq_weights, np.zeros(len(frame))
        # The fit refuses weights that are no numbers, in its own words.
        is_counted = column and is_numeric(table.columns[column.key])
        used = slice(None) if table.kept is None else table.kept
        repeats[used] = table.numbers(column.key) if column and is_counted else 1
        return repeats

    def _fit(
        self,
        fit: Callable[..., Result],
        formula: str,
        data: dict[str, Any],
        options: dict[str, Any],
        needs_sandwich: bool,
        **model: Any,
    ) -> None:
        """Fit the `model`, which no option may change. An elastic net takes the place of `fit`."""
        model = {name: value for name, value in model.items() if value is not None}
        is_net = self.penalty is not None or self.l1_ratio is not None
        if is_net:
            options.pop("max_iter", None)  # generic code sets it, and a net runs to its optimum
            fit, model = api.elastic_net, {"family": "multinomial"} | model
        known = inspect.signature(fit).parameters.keys() - {"formula", "data", *model}
        if unknown := [name for name in options if name not in known]:
            raise IrlsError(
                f"{type(self).__name__} cannot take {listing(unknown)} here. This fit is "
                f"irls.{fit.__name__}, whose other options are {listing(sorted(known), 40, str)}."
            )
        if self.ridge and not is_net:
            options = {"cov_type": "nonrobust"} | options  # a ridge has no others
        elif needs_sandwich and not (is_net or self.firth or "cluster" in options):
            options = {"cov_type": "HC0"} | options
        fit = partial(fit, formula, data, **model)
        is_chosen = is_net or self.ridge is not None or self.firth
        is_wide = self.formula is None and len(self._names) > len(Frame(data))
        self.result_: Any = (
            fit(**options) if is_chosen else fit_or_weak_ridge(fit, options, is_wide)
        )
        self.n_iter_ = max(self.result_.n_iter, 1)

    # Coefficients, of shape (equations, ...)

    def _coefficients(self) -> Floats:
        check_is_fitted(self, "result_")
        places: Ints = self.result_._fitted.parameters.positions
        return np.asarray(self.result_.params)[places]

    def _intercepts(self) -> Floats:
        coefficients = self._coefficients()
        has_intercept = self.result_._fitted.spec.has_intercept
        return coefficients[:, 0] if has_intercept else np.zeros(len(coefficients))

    def _slopes(self) -> Floats:
        """One for each column of X, in its order, which is what feature selection relies on."""
        coefficients, spec = self._coefficients(), self.result_._fitted.spec
        header = Frame(dict.fromkeys(self._names, ()))
        places = {name: place for place, name in enumerate(self._names)}
        slopes = np.zeros((len(coefficients), len(places)))
        for term in spec.terms[spec.has_intercept :]:
            names, columns = [*map(header.find, spec.variables_of(term))], spec.term_columns[term]
            if len(names) != 1 or len(columns) != 1 or names[0] not in places:
                raise NotHere(
                    f"coef_ has one slope for each column of X, and the term {term.name} does not "
                    "fit that form. Use result_.params, or make its columns with a transformer."
                )
            slopes[:, places.pop(names[0])] = coefficients[:, columns[0]]
        return slopes

    # Predicting

    def _new(self, X: Any) -> dict[str, Any]:
        check_is_fitted(self, "result_")
        return inputs.read_new(self, X, self._names, self._is_numbered)

    def _means(self, columns: dict[str, Any]) -> Floats:
        try:
            choice = "raise" if self.unseen == "warn" else self.unseen
            means = self.result_.predict(columns, unseen=choice)
        except UnseenRows as error:
            if self.unseen != "warn":
                raise
            means = self.result_.predict(columns, unseen="average")
            warn(
                f"{error.finding} Each gets the mean prediction over the fitted levels. Give the "
                "estimator unseen='average' to do so with no warning, or 'raise' to refuse them."
            )
        rows = rows_with_nan(means)
        if len(rows):
            raise IrlsError(
                f"There is no prediction for {counted(len(rows), 'row')} of X, at position "
                f"{listing(rows, show=str)}: a value is missing (NaN), or the fit does not "
                "determine one. Impute the values first, or use result_.predict(), which gives NaN."
            )
        return np.array(means)


def rows_with_nan(values: Any) -> Ints:
    return np.unique(np.isnan(np.asarray(values)).nonzero()[0])
