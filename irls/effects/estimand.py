"""Quantities that are smooth functions of the coefficients, and their table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats, Ints, Mask
from irls.errors import IrlsError, counted, listing, require_choice, require_probability, warn
from irls.formatting import readable
from irls.inference.distributions import critical_value, wald_columns
from irls.inference.fitted import FittedModel
from irls.matrix.design import Design

Label: TypeAlias = dict[str, Any]
"""What tells one quantity from the others, by the name of its column in the table."""

MAX_ESTIMATES = 50_000
MAX_MISSED_VARIANCE = 0.05
"""An average keeps its error if the variance that a sandwich cannot estimate is at most this share
of the rest. A 5% test then rejects up to 5.6%, or 8% if the model understates that part 5-fold."""
FIXED_EFFECTS = ""
"""The key in `Estimand.unidentified` for fixed effects whose covariance is not at hand."""
_ROUNDING = 1e-9


class Scale(Enum):
    """The scale on which an interval is symmetric."""

    PLAIN = auto()
    LINK = auto()
    """The values are means, whose bounds are built on the link scale."""
    LOG = auto()
    """The values are logarithms, which the table shows as ratios."""


@dataclass(frozen=True)
class Estimand:
    """Several quantities, each with a label, a value and a row of the `jacobian` in γ.

    That row is NaN where the delta method fails, because a coefficient is infinite.
    """

    fitted: FittedModel
    labels: list[Label]
    values: Floats
    jacobian: Floats
    scale: Scale = Scale.PLAIN
    is_average: bool = False
    unidentified: Mapping[str, Floats] = field(default_factory=dict)
    """How far each absorbed variable's unknown main effect moves each quantity."""
    subgroup_df: Floats | None = None
    """In a survey, the degrees of freedom of the group that each quantity is about."""
    is_curve: bool = False
    """Whether the quantities are the points of a curve, which has a band at all or at none."""

    @classmethod
    def linear(cls, fitted: FittedModel, labels: list[Label], contrasts: Floats) -> "Estimand":
        """c′β for each row c of `contrasts`: ±inf at a limit, and NaN if it is not determined."""
        estimate = fitted.estimate
        values = estimate.eta(Design.of(contrasts.T), None)
        jacobian = estimate.basis.contract(contrasts.T).T
        jacobian[~np.isfinite(values)] = np.nan
        return cls(fitted, labels, values, jacobian)

    @classmethod
    def stack(cls, parts: Sequence["Estimand"]) -> "Estimand":
        unidentified = {
            name: np.concatenate([p.unidentified.get(name, np.zeros(len(p.values))) for p in parts])
            for name in dict.fromkeys(name for part in parts for name in part.unidentified)
        }
        by_subgroup = [part.subgroup_df for part in parts if part.subgroup_df is not None]
        return replace(
            parts[0],
            unidentified=unidentified,
            labels=[label for part in parts for label in part.labels],
            values=np.concatenate([part.values for part in parts]),
            jacobian=np.concatenate([part.jacobian for part in parts]),
            subgroup_df=np.concatenate(by_subgroup) if by_subgroup else None,
        )

    def mapped(self, values: Floats, slopes: Floats, scale: Scale) -> "Estimand":
        """A function of each quantity, given its values and its derivatives."""
        jacobian = self.jacobian * slopes[:, None]
        unidentified = {name: each * slopes for name, each in self.unidentified.items()}
        return replace(
            self, values=values, jacobian=jacobian, scale=scale, unidentified=unidentified
        )

    def differences(self, later: Ints, earlier: Ints, labels: list[Label]) -> "Estimand":
        """The quantities at the places `later`, each less the one at `earlier`."""
        identity = scipy.sparse.eye_array(len(self.values), format="csr")
        return self.combined(identity[later] - identity[earlier], labels)

    def combined(self, weights: Any, labels: list[Label]) -> "Estimand":
        """A weighted sum for each row of a sparse matrix, so that an unused NaN does no harm."""
        values, jacobian = weights @ self.values, weights @ self.jacobian
        # A contrast that the model makes zero is left with rounding error, which is no evidence.
        estimate = self.fitted.estimate
        if self.fitted.penalty.without_errors:
            spread = np.abs(estimate.gamma)
        else:
            spread = np.sqrt(np.abs(estimate.covariance.diagonal()))
        noise = _ROUNDING * abs(weights)
        is_fixed = np.abs(jacobian) @ spread < noise @ (np.abs(self.jacobian) @ spread)
        jacobian[is_fixed] = 0
        values[is_fixed & (np.abs(values) < noise @ np.abs(self.values))] = 0
        scale = Scale.LOG if self.scale is Scale.LOG else Scale.PLAIN
        unidentified = {
            name: weights @ each * (np.abs(weights @ each) > noise @ np.abs(each))
            for name, each in self.unidentified.items()
        }
        df = self.subgroup_df
        if df is not None:  # the least of the groups that are compared
            df = 1 / ((weights != 0) * (1 / df)).max(axis=1).toarray().ravel()
        return Estimand(
            self.fitted, labels, values, jacobian, scale, self.is_average, unidentified, df
        )

    def identified(self) -> "Estimand":
        """With NaN, and a warning, for the quantities that an absorbed main effect would move."""
        is_moved = {
            name: (each != 0) & ~np.isnan(self.values) for name, each in self.unidentified.items()
        }
        is_moved.pop(FIXED_EFFECTS, None)
        names = [name for name, rows in is_moved.items() if rows.any()]
        if not names:
            return self
        is_lost = np.any([*is_moved.values()], axis=0)
        by = f"{self.fitted.description.absorber} absorb"
        warn(
            f"The result has {counted(is_lost.sum(), 'estimate')} given as NaN: the {by} the main "
            f"effect of {listing(names, show=str)}, so the fit cannot say what a change in it "
            "does. An interaction is still determined: read its coefficient."
        )
        values = np.where(is_lost, np.nan, self.values)
        jacobian = np.where(is_lost[:, None], np.nan, self.jacobian)
        return replace(self, values=values, jacobian=jacobian)

    def errors(self) -> Floats:
        """√(g′Vg) for each row g of the Jacobian: the delta method."""
        estimate = self.fitted.estimate
        if self.fitted.penalty.without_errors:
            return np.full(len(self.values), np.nan)
        errors = estimate.errors(Design.of(self.jacobian.T))
        errors[~np.isfinite(self.values)] = np.nan
        is_lost = (self.unidentified.get(FIXED_EFFECTS, 0) != 0) & (errors >= 0)
        if is_lost.any():
            basis = "the fixed effects, whose errors a loaded model does not have"
            self._withhold(errors, is_lost, basis, _without_effects(self.fitted))
        if estimate.missed_root is None:
            return errors
        is_lost = estimate.functions_without_error(self.jacobian.T) & ~np.isnan(errors)
        if self.is_average:  # every average depends a little on each row's level
            missed = np.square(self.jacobian @ estimate.missed_root).sum(axis=1)
            is_lost &= missed > MAX_MISSED_VARIANCE * errors**2
        if is_lost.any():
            basis = (
                f"the own coefficients or effects of single {self.fitted.covariance.unit}s, whose "
                "variance these errors cannot show"
            )
            advice = "Report coefficients, or a ratio or difference in which those cancel."
            self._withhold(errors, is_lost, basis, advice)
        return errors

    def _withhold(self, errors: Floats, is_lost: Mask, basis: str, advice: str) -> None:
        """Write NaN over the errors that are lost, and warn that they rest on this `basis`."""
        if self.is_curve:
            errors[:] = np.nan
            warn(
                f"The curve has no band, as its height rests on {basis}. To draw its shape with a "
                "band, give plot_effect a reference= value to compare with, and no average=."
            )
        else:
            errors[is_lost] = np.nan
            count = counted(is_lost.sum(), "estimate")
            warn(f"The error is NaN for {count} resting on {basis}. {advice}")

    def _df(self) -> float | Floats:
        if self.subgroup_df is not None:
            return np.minimum(self.subgroup_df, self.fitted.df_inference)
        degrees = self.fitted.covariance.degrees
        return self.fitted.df_inference if degrees is None else degrees.of(self.jacobian)

    def table(
        self, alpha: float, head: Sequence[str] = (), p_adjust: str | None = None
    ) -> pd.DataFrame:
        """The labels, then the `estimate_columns`. With no quantities, the labels are `head`."""
        rows = self.identified()
        errors, df = rows.errors(), rows._df()
        if isinstance(df, np.ndarray):  # a quantity that is fixed has an interval of no width
            df = np.where(errors == 0, np.inf, df)
        figures = estimate_columns(
            self.fitted, rows.values, errors, df, self.scale, alpha, p_adjust
        )
        names = self.labels[0] if self.labels else head
        labels = {
            f"{name}_" if name in figures else name: [_shown(label[name]) for label in self.labels]
            for name in names
        }
        return pd.DataFrame({**labels, **figures}, copy=False)


def estimate_columns(
    fitted: FittedModel,
    values: Floats,
    errors: Floats,
    df: float | Floats,
    scale: Scale,
    alpha: float,
    p_adjust: str | None,
) -> dict[str, Floats]:
    """Estimates with their errors, Wald tests and 1 − `alpha` intervals."""
    require_probability("alpha", alpha)
    if p_adjust is not None:  # Holm's method has no intervals, so as in emmeans take Bonferroni's
        alpha /= max(int(np.count_nonzero(errors > 0)), 1)
    figures = wald_columns(fitted, values, errors, alpha, df)
    figures["statistic"][errors == 0] = figures["p_value"][errors == 0] = np.nan
    figures["p_value"] = _adjusted(figures["p_value"], p_adjust)
    if scale is Scale.LOG:
        figures |= {key: np.exp(figures[key]) for key in ("estimate", "conf_low", "conf_high")}
    if scale is Scale.LINK:
        bounds = fitted.distribution.bounds(values, errors, critical_value(alpha, df))
        figures["conf_low"], figures["conf_high"] = bounds
    return figures


def _adjusted(p_values: Floats, method: str | None) -> Floats:
    """Bonferroni's or Holm's (1979) p-values. As in R's `p.adjust`, a NaN is not counted."""
    require_choice("p_adjust", method, ("holm", "bonferroni", None))
    count = np.count_nonzero(~np.isnan(p_values))
    if method != "holm":
        return p_values if method is None else np.minimum(count * p_values, 1)
    order, result = np.argsort(p_values)[:count], p_values.copy()
    result[order] = np.maximum.accumulate(p_values[order] * np.arange(count, 0, -1))
    return np.minimum(result, 1)


def _without_effects(fitted: FittedModel) -> str:
    """Advice on which estimates have an error when the fixed effects have no covariance."""
    calls = {"identity": "marginal_effects()", "log": "marginal_effects(scale='ratio')"}
    call = calls.get(fitted.family.link.name, "odds_ratios()" if fitted.ratio_name else "tidy()")
    advice = f"Report estimates in which the effects cancel, as those of {call}"
    if not fitted.spec.inputs.cluster:
        return f"{advice}. Or use the fit itself, which pickle can keep."
    return (
        f"{advice}. With clusters that hold whole levels, even the fit has no error for an "
        "overall margin, though it may for a difference."
    )


def _shown(value: Any) -> Any:
    return readable(value) if isinstance(value, str) else value  # a loaded model's bins are text


def joined(first: Label, second: Label) -> Label:
    """Both labels. A name that the first has taken gets an underscore in the second."""
    return first | {f"{name}_" if name in first else name: v for name, v in second.items()}


def require_few(count: int, what: str) -> None:
    if count > MAX_ESTIMATES:
        raise IrlsError(
            f"{what} makes {count:,} estimates, over the limit of {MAX_ESTIMATES:,}. Choose fewer "
            "values with at=."
        )
