"""The classifier and the regressor."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from irls import api
from irls.arrays import Array, Floats, Ints, count_fractions
from irls.columns.frames import Frame
from irls.columns.spaces import trim
from irls.columns.text import fold
from irls.effects.prediction import Predicted, predict
from irls.effects.unseen import Unseen
from irls.errors import IrlsError, warn
from irls.families import FAMILIES, FamilyName, find_family
from irls.options import Values
from irls.results.categories import class_means
from irls.sklearn.base import Estimator, rows_with_nan


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Logistic regression as a scikit-learn classifier; multinomial for three classes or more.

    Unlike scikit-learn's own, it has no penalty unless you give one. On separated or collinear
    data an unpenalised fit cannot predict every row. The classifier then **warns and fits a ridge
    too weak to move the other slopes**, which `result_` shows. Any `ridge`, even 0, or
    ``firth=True`` is used as given and never replaced.

    Undescribed parameters are those of `irls.glm`, `irls.multinomial` or `irls.elastic_net`.

    Parameters
    ----------
    formula : str, optional
        A right-hand side, such as ``"age + ns(bmi, 3) + sex"``. By default, every column. The
        columns of an array are named x0, x1 and so on.
    class_weight : dict or "balanced", optional
        Multiplies `sample_weight`, by class. "balanced" gives each class the same total in the
        rows that are fitted, each counted `freq_weights` times.
    penalty : float, "cv" or "1se", optional
        With this or `l1_ratio`, the fit is an elastic net.
    unseen : {"warn", "average", "raise"}
        A level that the fit never saw gets the mean prediction over the fitted levels, with a
        warning or without, or is refused.
    missing : {"raise", "drop"}
        What `fit` does with a row that lacks a value. Predictions always refuse one.
    env : dict, optional
        Your own functions that the formula uses.

    Attributes
    ----------
    result_ : Result
        The fit, with its summary, tests and plots.
    classes_ : array
        The labels, sorted. Of two, the second is the event.

    Examples
    --------
    >>> model = irls.sklearn.Classifier("exam1 + exam2").fit(students, students["admitted"])
    >>> np.allclose(model.predict_proba(students)[:, 1], fit.fittedvalues)
    True
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` is `weights=`, with HC0 errors by default."""
        columns, target, weights = self._read(X, y, sample_weight)
        check_classification_targets(target)
        self.classes_, codes = np.unique(target, return_inverse=True)
        name, formula = self._formula(y)
        labels = _distinct(self.classes_.tolist())
        data = columns | {name: pd.Categorical.from_codes(codes, pd.Index(labels))}
        if self.class_weight is not None:
            weights = self._weighted_by_class(codes, weights, formula, data)
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise IrlsError("y must have more than one class, in rows whose weight is not zero.")
        given = formula, data, self._options(), weights is not None
        if len(labels) == 2:
            self._fit(api.glm, *given, weights=weights, family="binomial", event=labels[1])
        else:
            self._fit(api.multinomial, *given, weights=weights)
            # A class that had no weight is not among the fit's outcomes.
            self._places = [labels.index(trim(outcome)) for outcome in self.result_.outcomes]
        return self

    def _weighted_by_class(
        self, codes: Ints, weights: Floats | None, formula: str, data: dict[str, Any]
    ) -> Floats:
        weights = np.ones(len(codes)) if weights is None else weights
        factors: Floats
        if isinstance(self.class_weight, Mapping):
            labels = self.classes_
            factors = compute_class_weight(dict(self.class_weight), classes=labels, y=labels)
        elif self.class_weight == "balanced":  # scikit-learn 1.6 would ignore the weights
            amounts = np.nan_to_num([weights, self._repeats(formula, data)], posinf=0, neginf=0)
            totals = np.bincount(codes, amounts.prod(axis=0))  # the fit refuses infinite weights
            factors, is_used = np.ones(len(totals)), totals > 0
            factors[is_used] = totals[is_used].sum() / (is_used.sum() * totals[is_used])
        else:
            raise IrlsError(
                f"class_weight={self.class_weight!r} must be 'balanced', or a dict from classes to "
                "their weights."
            )
        return weights * factors[codes]

    @property
    def coef_(self) -> Floats:
        """The slope of each column of X: one row for two classes, and otherwise one for each.

        Several rows sum to zero, except under an L1 penalty, whose zeros they keep.
        """
        return self._by_class(self._slopes(), absent=0)

    @property
    def intercept_(self) -> Floats:
        """The intercept of each row of `coef_`."""
        return self._by_class(self._intercepts(), absent=-np.inf)

    def decision_function(self, X: Any) -> Floats:
        """The linear predictor, of each class if there are several.

        Of two classes the second is predicted where it is positive. So under the cloglog and log
        links it is measured from its value at a probability of ½.
        """
        columns = self._new(X)
        means, distribution = self._means(columns), self.result_._fitted.distribution
        eta = np.array(self.result_.predict(columns, "linear", unseen="nan"))
        averaged = rows_with_nan(eta)
        found = distribution.eta_of(means[averaged])
        if means.ndim == 1:
            eta[averaged] = found
            return np.asarray(eta - distribution.eta_of(np.array([0.5])))
        eta[averaged] = np.delete(found - found[:, [self._baseline]], self._baseline, axis=1)
        scores = np.insert(eta.T, self._baseline, 0, axis=0)
        scores -= class_means(scores)
        if self.result_._fitted.penalty.without_errors:  # a net's coefficients have another centre
            shift = partial(_combination, class_means(self._coefficients()))
            shifts = predict(self.result_._fitted, columns, None, shift, "shift", Unseen("nan"))
            scores += np.nan_to_num(np.asarray(shifts))
        return self._by_class(scores, absent=-np.inf).T

    def predict_proba(self, X: Any) -> Floats:
        """The probabilities, with a column for each of `classes_`."""
        means = self._means(self._new(X))
        if means.ndim == 1:
            return np.column_stack([1 - means, means])
        probabilities = np.zeros((len(means), len(self.classes_)))
        probabilities[:, self._places] = means
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    @property
    def _baseline(self) -> int:
        return int(self.result_.outcomes.index(self.result_.baseline))

    def _coefficients(self) -> Floats:
        values = super()._coefficients()
        if len(self.classes_) == 2:
            return values
        values = np.insert(values, self._baseline, 0, axis=0)
        return np.asarray(values - self.result_._centres(values))

    def _by_class(self, values: Floats, absent: float) -> Floats:
        """A row for each class, from those of the classes that had weight."""
        if len(self.classes_) == 2:
            return values
        by_class = np.full((len(self.classes_), *values.shape[1:]), float(absent))
        by_class[self._places] = values
        return by_class


def _combination(coefficients: Floats, rows: Predicted) -> Floats:
    return rows.design.dot(coefficients)


def _distinct(labels: list[Any]) -> list[Any]:
    """The labels, numbered if a formula would take some for the same, or one for missing."""
    if len({*map(fold, labels)} - {""}) == len(labels):
        return [*map(trim, labels)]
    return [f"{place}: {label!r}" for place, label in enumerate(labels)]


@dataclass(repr=False, eq=False)
class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """A generalised linear model as a scikit-learn regressor.

    Where an unpenalised fit cannot predict every row, as on collinear columns or too few rows, it
    warns and fits a weak ridge. Undescribed parameters are those of `Classifier` and `irls.glm`.

    Parameters
    ----------
    formula : str, optional
        A right-hand side. By default, every column.
    family : str
        As for `irls.glm`.
    link : str, optional
        As for `irls.glm`, but "log" by default for "gamma" and "inverse_gaussian", so that every
        row has a positive prediction.

    Attributes
    ----------
    result_ : Result
        The fit, with its summary, tests and plots.

    Examples
    --------
    >>> model = irls.sklearn.Regressor(family="poisson").fit([[0], [0], [1], [1]], [9, 11, 4, 6])
    >>> model.predict([[1]]).round(6)
    array([5.])
    """

    family: FamilyName = "gaussian"
    _: KW_ONLY
    power: float | None = None
    theta: float | None = None
    reml: bool | None = None
    event: Any = None
    trials: Values | None = None

    _constant = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` is `weights=`.

        Weights, and counts that are not whole, get HC0 errors by default.
        """
        columns, target, weights = self._read(X, y, sample_weight)
        name, formula = self._formula(y)
        options, data = self._options(), columns | {name: target}
        if self.family in ("gamma", "inverse_gaussian"):
            options.setdefault("link", "log")
        self._constant = self._constant_fit(target, weights, options)
        if self._constant is not None:
            self.result_, self.n_iter_ = None, 1
            warn(f"y is always {self._constant[0]:g}, which is predicted. result_ is None.")
            return self
        needs_sandwich = weights is not None or self._has_fractional_counts(target)
        self._fit(
            api.glm, formula, data, options, needs_sandwich, weights=weights, family=self.family
        )
        return self

    def _constant_fit(
        self, target: Array, weights: Floats | None, options: dict[str, Any]
    ) -> tuple[float, float] | None:
        """The mean and intercept of a y that never varies, as a few resampled rows may not.

        `glm` refuses it, having no errors to give. A formula or an offset could change the answer.
        """
        used = target if weights is None else target[weights != 0]
        is_plain = self.formula is None and options.keys().isdisjoint(["offset", "trials", "event"])
        if not (is_plain and used.dtype.kind in "fiu" and len(used) and (used == used[0]).all()):
            return None
        family = find_family(self.family, options.get("link"), self.power, self.theta)
        mean = used[:1].astype(float)
        family.check_response("y", mean)
        with np.errstate(divide="ignore", invalid="ignore"):
            intercept = float(family.link.linkfun(mean)[0])
        return None if np.isnan(intercept) else (float(mean[0]), intercept)

    def _has_fractional_counts(self, target: Array) -> bool:
        """Whether y should be counts and is not. With named weights, the fit itself finds out."""
        counts = self.family in FAMILIES and not FAMILIES[self.family].estimates_dispersion
        if not (counts and self.weights is None and target.dtype.kind == "f"):
            return False
        return bool(count_fractions(target))

    @property
    def coef_(self) -> Floats:
        """The slope of each column of X, on the scale of the link."""
        return np.zeros(len(self._names)) if self._constant else np.asarray(self._slopes()[0])

    @property
    def intercept_(self) -> float:
        """The intercept, or 0 if the formula has none."""
        return self._constant[1] if self._constant else float(self._intercepts()[0])

    def predict(self, X: Any) -> Floats:
        """The mean of each row."""
        columns = self._new(X)
        if self._constant:
            return np.full(len(Frame(columns)), self._constant[0])
        return self._means(columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags
