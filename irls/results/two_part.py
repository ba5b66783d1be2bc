"""The results of the hurdle and the zero-inflated model."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import pandas as pd

from irls.arrays import Floats
from irls.diagnostics.residuals import fitted_output
from irls.distributions.two_part.distribution import TwoPart
from irls.effects import prediction
from irls.effects.unseen import Choice
from irls.errors import require_choice
from irls.inference.fitted import FittedModel
from irls.results.binomial import BinomialResult
from irls.results.by_formula import MaybeMixed
from irls.results.calibrating import Calibrating
from irls.results.lacking import NotHere, where_to_find
from irls.sources.batch import Batch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Quantity = Literal["mean", "zero"]


class TwoPartResult(MaybeMixed, Calibrating):
    """A fitted hurdle or zero-inflated model. Its coefficients are indexed by ``(part, term)``.

    Its predictions and estimates are of E(y), through both parts, or with ``which="zero"`` of
    P(y = 0). In `wald_test` and `estimate` a coefficient is called ``part:term``. A term alone
    stands for its coefficients in both parts, as it does in `anova`.

    In the examples, `two_part` is the fit of ``irls.hurdle("retakes ~ exam1", ...)``.
    """

    def _why_not(self, name: str) -> str | None:
        reason = super()._why_not(name)
        if reason or not hasattr(BinomialResult, name):
            return reason
        return (
            f"{name} is for a model with one linear predictor, and this one has two. Check it with "
            "plot_rootogram() or quantile_residuals()."
        )

    @property
    def _distribution(self) -> TwoPart:
        return cast(TwoPart, self._fitted.distribution)

    @property
    def _names(self) -> pd.Index[Any]:
        return _index(self._fitted)

    @property
    def family(self) -> str:
        """The family of the count or amount."""
        return self._distribution.family.base

    @property
    def scale(self) -> float:
        """The dispersion of a gamma part, and otherwise 1."""
        return self._fitted.nuisance.get("dispersion", 1.0)

    @property
    def theta(self) -> float:
        """A negative binomial's θ, for which the count's variance is μ + μ²/θ."""
        return self._nuisance("theta")

    @property
    def theta_se(self) -> float:
        """The standard error of `theta`."""
        return self._nuisance("theta_se")

    def _nuisance(self, name: str) -> float:
        if name not in self._fitted.nuisance:
            raise NotHere(where_to_find(name))
        return self._fitted.nuisance[name]

    @property
    def resid_response(self) -> pd.Series[float]:
        """y − E(y) in each fitted row."""
        return cast("pd.Series[float]", self._per_row("resid_response", _residuals))

    def _of(self, which: str) -> Self:
        """This result, as it predicts E(y) or P(y = 0)."""
        require_choice("which", which, ("mean", "zero"))
        if which == "mean":
            return self
        distribution = replace(self._distribution, predicts_zero=True)
        fitted = replace(self._fitted, distribution=distribution)
        return type(self)(replace(self._analysis, fitted=fitted))

    def predict(  # type: ignore[override]
        self,
        new: Any = None,
        which: Literal["mean", "zero", "linear"] = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> Any:
        """Predict E(y), the probability of a zero of any kind, or each part's linear predictor.

        Parameters
        ----------
        new, offset
            As for a logit. `offset` is that of the count or amount.
        unseen
            As for a logit.
        which : {"mean", "zero", "linear"}

        Examples
        --------
        >>> two_part.predict({"exam1": 40}, "zero").round(2).tolist()
        [0.24]
        """
        require_choice("which", which, ("mean", "zero", "linear"))
        rule, parts = self._analysis.unseen(unseen), self._fitted.parameters.outcomes
        if which == "linear":
            return self._predict(new, offset, partial(_linear, len(parts)), parts, rule)
        return self._of(which)._predict(new, offset, prediction.mean, which, rule)

    def predict_interval(  # type: ignore[override]
        self, new: Any = None, alpha: float = 0.05, which: Quantity = "mean", **options: Any
    ) -> Any:
        """The predictions of E(y) or P(y = 0), with confidence intervals.

        Examples
        --------
        >>> two_part.predict_interval({"exam1": 40}, which="zero").shape
        (1, 4)
        """
        return super(TwoPartResult, self._of(which)).predict_interval(new, alpha, **options)

    def margins(  # type: ignore[override]
        self, variables: Any = None, *, which: Quantity = "mean", **options: Any
    ) -> pd.DataFrame:
        """A GLM's `margins`, of E(y) or with ``which="zero"`` of P(y = 0).

        Examples
        --------
        >>> len(two_part.margins(at={"exam1": [30, 45]}, which="zero"))
        2
        """
        return super(TwoPartResult, self._of(which)).margins(variables, **options)

    def marginal_effects(
        self, *args: Any, which: Quantity = "mean", **options: Any
    ) -> pd.DataFrame:
        """A GLM's `marginal_effects`, on E(y) or with ``which="zero"`` on P(y = 0).

        Examples
        --------
        >>> two_part.marginal_effects(which="zero")["variable"].tolist()
        ['exam1']
        """
        return super(TwoPartResult, self._of(which)).marginal_effects(*args, **options)

    def plot_effect(self, *args: Any, which: Quantity = "mean", **options: Any) -> Axes:
        """A GLM's `plot_effect`, of E(y) or with ``which="zero"`` of P(y = 0).

        Examples
        --------
        >>> two_part.plot_effect("exam1", which="zero").get_ylabel()
        'P(retakes = 0)'
        """
        return super(TwoPartResult, self._of(which)).plot_effect(*args, **options)


def _index(fitted: FittedModel) -> pd.MultiIndex:
    parameters = fitted.parameters
    parts, terms = parameters.outcome_of_each, parameters.terms[parameters.reported]
    codes: Any = [pd.Index(each).factorize() for each in (parts, terms)]
    return pd.MultiIndex([u for _, u in codes], [c for c, _ in codes], names=["part", "term"])


def _linear(count: int, rows: prediction.Predicted) -> Floats:
    return rows.eta[:count]


def _residuals(fitted: FittedModel, batch: Batch) -> Floats:
    return batch.y - fitted_output(prediction.mean, fitted, batch)
