"""Fits of imputed data sets as one, by Rubin's (1987) rules, as in R's `mice::pool`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.coefficients.null_space import NullSpace
from irls.distributions.description import Description
from irls.distributions.statistics import FitStatistics
from irls.errors import IrlsError
from irls.fitting.fit import Fit, Trace
from irls.formula.row_counts import RowCounts
from irls.formula.spec import Spec
from irls.inference.covariance import Covariance, Estimated
from irls.inference.fitted import FittedModel
from irls.matrix.basis import Basis
from irls.penalties.firth import Firth
from irls.sandwich.degrees import DegreesOfFreedom


@dataclass(frozen=True)
class Rules:
    """Rubin's rules for `count` estimates. `complete` is the degrees of freedom on full data."""

    count: int

    def total(self, within: Any, between: Any) -> Any:
        """The variance of the mean estimate, from those within and between the data sets."""
        return within + (1 + 1 / self.count) * between

    def df(self, share: Any, complete: Any) -> Any:
        """Barnard and Rubin's (1999) degrees of freedom, given imputation's `share` of variance."""
        return 1 / (share**2 / (self.count - 1) + 1 / _observed_df(share, complete))

    def joint_df(self, rise: float, size: int, complete: float) -> float:
        """F's denominator df for `size` restrictions, whose variances have this mean `rise`.

        It is Reiter's (2007). That is a series, which falls to 4 and then fails as the rise grows.
        So it is held at or above Barnard and Rubin's small-sample form of Li, Raghunathan and
        Rubin's (1991) degrees of freedom.
        """
        t, odds = size * (self.count - 1), 1 / max(rise, 1e-12)
        if t > 4:
            large = 4 + (t - 4) * (1 + (1 - 2 / t) * odds) ** 2
        else:
            large = t * (1 + 1 / size) * (1 + odds) ** 2 / 2
        least: float = 1 / (1 / large + 1 / _observed_df(rise / (1 + rise), complete))
        if t <= 4:
            return least
        a, limit = rise * t / (t - 2), _observed_df(0, complete)
        first, second = limit - 2 * (1 + a), limit - 4 * (1 + a)
        if second <= 0:
            return max(least, min(4.0, float(limit)))
        terms = first / ((1 + a) ** 2 * second) + 8 * first / ((1 + a) * second**2)
        terms += 4 / ((1 + a) * second) + 4 / (second * first)
        terms += 16 * first / second**3 + 8 / second**2
        return max(least, float(4 + 1 / (1 / second + a**2 * terms / (t - 4))))


def _observed_df(share: Any, complete: Any) -> Any:
    """What the values that are not missing leave of the `complete` degrees of freedom."""
    return (1 - share) * complete * (complete + 1) / (complete + 3)


@dataclass(frozen=True)
class _PooledDegrees(DegreesOfFreedom):
    """The `members` are the fits, each with the matrix that takes its γ to the pooled one."""

    rules: Rules
    within: Floats
    between: Floats
    members: list[tuple[FittedModel, Floats]]

    def shares(self, gradients: Floats) -> Floats:
        """For each row's function of γ, the share of its variance that imputation adds."""
        within, between = (
            ((gradients @ m) * gradients).sum(axis=1) for m in (self.within, self.between)
        )
        with np.errstate(all="ignore"):
            return np.asarray(1 - within / self.rules.total(within, between))

    def of(self, gradients: Floats) -> Floats:
        complete = self._least(lambda degrees, _, change: degrees.of(gradients @ change))
        return np.asarray(self.rules.df(self.shares(gradients), complete))

    def of_coefficients(self, basis: Basis) -> Floats:
        complete = self._least(lambda _, fit, __: fit.df_coefficients)
        return np.asarray(self.rules.df(self.shares(basis.expand(np.eye(len(basis)))), complete))

    def joint(self, constraints: Floats) -> float:
        """The degrees of freedom on complete data. `Pooled.joint` allows for the imputation."""
        return float(self._least(lambda degrees, _, change: degrees.joint(change.T @ constraints)))

    def _least(self, own: Callable[[DegreesOfFreedom, FittedModel, Floats], Any]) -> Any:
        """The least degrees of freedom among the fits."""
        found = [
            complete_df(fit, fit.covariance.degrees and own(fit.covariance.degrees, fit, change))
            for fit, change in self.members
        ]
        return np.min(np.broadcast_arrays(*found), axis=0)


def complete_df(fit: FittedModel, own: Any = None) -> Any:
    """A fit's degrees of freedom, or some estimates' `own`. A z test counts the residual ones."""
    df = fit.df_inference if own is None else own
    return np.maximum(np.where(np.isinf(df), fit.df_resid, df), 1)


@dataclass(frozen=True)
class Pooled(Covariance):
    """The total covariance of imputed fits. `each` is the kind that every one of them has."""

    each: Covariance
    degrees: _PooledDegrees = field(kw_only=True)

    is_pooled = True
    objection = "and a pooled result has none"

    def estimate(self, fit: Fit) -> Estimated:
        raise IrlsError("A pooled result has no one data set to refit. Pool fits of that model.")

    def df(self, df_dispersion: float) -> float:
        return float(min(complete_df(fit) for fit, _ in self.degrees.members))

    def joint(
        self, constraints: Floats, gaps: Floats, chi_squared: float, df: float
    ) -> tuple[float, float]:
        """D1 of Li, Raghunathan and Rubin, which assumes that all variances rise in proportion."""
        own, rules = self.degrees, self.degrees.rules
        if len(gaps) == 1:
            return chi_squared, float(rules.df(own.shares(constraints.T), df)[0])
        within, between = (constraints.T @ m @ constraints for m in (own.within, own.between))
        rise = rules.total(0, np.trace(np.linalg.solve(within, between))) / len(gaps)
        statistic = float(gaps @ np.linalg.solve(within, gaps)) / (1 + rise)
        return statistic, rules.joint_df(rise, len(gaps), df)

    @property
    def unit(self) -> str:
        return self.each.unit

    @property
    def rank(self) -> float:
        return self.each.rank

    @property
    def label(self) -> str:
        return f"{self.each.label}, pooled"

    @property
    def kind(self) -> str:
        return self.each.kind

    @property
    def description(self) -> str:
        return f"pooled over {self.degrees.rules.count} imputations; {self.each.description}"

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return self.each.n_clusters

    def caution(self, spec: Spec, words: Description) -> str | None:
        return self.each.caution(spec, words)


@dataclass(frozen=True)
class _PooledFirth(Firth):
    tests_by_profile = False

    def summary_notes(self, profiled: bool) -> list[str]:
        return self.table_notes()

    def table_notes(self) -> list[str]:
        return ["Firth's estimates are pooled with Wald's tests, which can be poor in sparse data."]


def pooled(fits: Sequence[FittedModel]) -> FittedModel:
    """The mean coefficients with their total covariance. It has no likelihood."""
    first, basis = fits[0], fits[0].estimate.basis
    # Each fit may have orthogonalised its columns in its own way.
    changes = [basis.locate(fit.estimate.basis.expand(np.eye(len(basis)))) for fit in fits]
    pairs = [(change, fit.estimate) for change, fit in zip(changes, fits, strict=True)]
    gammas = np.array([change @ own.gamma for change, own in pairs])
    within = np.mean([change @ own.covariance @ change.T for change, own in pairs], axis=0)
    deviations = gammas - gammas.mean(axis=0)
    between, rules = deviations.T @ deviations / (len(fits) - 1), Rules(len(fits))
    total = rules.total(within, between)
    estimate = replace(first.estimate, gamma=gammas.mean(axis=0), stored_covariance=total)
    directions = [c @ own.uninformed.directions for c, own in pairs if own.uninformed]
    if directions:
        roots = [c @ np.asarray(own.missed_root) for c, own in pairs if own.uninformed]
        root = np.hstack(roots) / math.sqrt(len(fits))
        estimate = replace(estimate, uninformed=NullSpace(np.sum(directions, 0)), missed_root=root)
    own = first.covariance
    degrees = _PooledDegrees(rules, within, between, list(zip(fits, changes, strict=True)))
    covariance = Pooled(
        own.cov_type,
        own.information,
        own,
        degrees=degrees,
        is_hotelling=own.is_hotelling,
        overdispersion=own.overdispersion,
    )
    nuisance = {
        name: float(np.mean([fit.nuisance[name] for fit in fits])) for name in first.nuisance
    }
    family = first.family.with_nuisance(**nuisance | {"theta_se": math.nan})
    return replace(
        first,
        distribution=replace(first.distribution, family=family),
        block=first.block.with_variances(nuisance),
        penalty=_PooledFirth() if first.penalty.tests_by_profile else first.penalty,
        covariance=covariance,
        estimate=estimate,
        row_counts=_mean_counts([fit.row_counts for fit in fits]),
        statistics=_mean_statistics(fits),
        trace=Trace(first.trace.costs[:0], first.trace.coefficients[:0]),
    )


def _mean_counts(counts: Sequence[RowCounts]) -> RowCounts:
    """The fits' mean counts, which differ where a subgroup or an outcome was imputed."""
    means = {
        field.name: round(np.mean([getattr(each, field.name) for each in counts]))
        for field in fields(RowCounts)
        if field.name != "missing"
    }
    columns = dict.fromkeys(name for each in counts for name in each.missing)
    missing = {
        name: math.ceil(np.mean([each.missing.get(name, 0) for each in counts])) for name in columns
    }
    return RowCounts(missing=missing, **means)


def _mean_statistics(fits: Sequence[FittedModel]) -> FitStatistics:
    def mean(name: str) -> Any:
        values = [getattr(fit.statistics, name) for fit in fits]
        if isinstance(values[0], list):
            return [np.mean(each, axis=0) for each in zip(*values, strict=True)]
        return None if values[0] is None else np.mean(values, axis=0)

    averaged = "weight", "response", "scale", "tallies", "exposures", "outcomes"
    losses = "loss", "null_loss", "ungrouped_loss", "explained_within", "qic"
    values: Any = {name: mean(name) for name in averaged} | dict.fromkeys(losses, math.nan)
    return replace(fits[0].statistics, nobs=round(float(mean("nobs"))), **values)
