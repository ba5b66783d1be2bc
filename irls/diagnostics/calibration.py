"""Whether predictions come true as often as they say, overall and in bins."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy

from irls.arrays import Floats
from irls.diagnostics import recalibration
from irls.diagnostics.bins import bin_starts, quantile_groups
from irls.diagnostics.outcomes import Coverage, Outcomes
from irls.diagnostics.totals import Estimate, ratio_of_totals, shown
from irls.errors import ConvergenceError, IrlsError, counted, warn, whole_number
from irls.formula.learning import quantiles
from irls.inference.distributions import Test, critical_value
from irls.matrix.cholesky import factorize
from irls.progress import working

_KNOTS, _CURVE_POINTS = 4, 100


@dataclass(frozen=True, eq=False)
class Calibration(Coverage):
    """How predicted probabilities compare with what happened.

    Attributes
    ----------
    slope : float
        The coefficient of logit(p) in a logit of the outcome. Below 1, p is too extreme.
    intercept : float
        The intercept of a logit with logit(p) as its offset. Above 0, p is too low.
    slope_ci, intercept_ci : tuple
        Their 95% Wald intervals. NaN for a clustered fit.
    observed_to_expected : float
        The events over the sum of p. Above 1, p is too low.
    observed_to_expected_ci : tuple
        Its 95% interval. NaN for a clustered fit.
    brier : float
        The mean squared difference between the outcome and p.
    table : DataFrame
        For each bin of p: its mean `predicted`, the `observed` share of events with Wilson's 95%
        interval (`conf_low`, `conf_high`), and its `events` and `total`.
    """

    slope: float
    intercept: float
    brier: float
    table: pd.DataFrame
    slope_ci: tuple[float, float]
    intercept_ci: tuple[float, float]
    observed_to_expected: float
    observed_to_expected_ci: tuple[float, float]
    _logits: "_Logits"

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The smoothed share `observed` at each `predicted`, with its 95% interval.

        It spans the middle 98% of the predictions. It is empty if there is no finite slope, or if
        the predictions take few values.
        """
        values: Floats = np.empty((4, 0))
        if math.isfinite(self.slope) and len(self._logits.x) > 2 * _KNOTS:
            with working("Calibration", None), suppress(ConvergenceError):
                values = self._logits.curve()
        return pd.DataFrame(values.T, columns=["predicted", "observed", "conf_low", "conf_high"])

    @property
    def risks(self) -> pd.DataFrame:
        """Each distinct `predicted` probability, with its weight of `events` and of `others`."""
        outcomes = self._logits.outcomes
        events, others = outcomes.run_totals()
        predicted = outcomes.fitted.distribution.mean(outcomes.eta)
        return pd.DataFrame({"predicted": predicted, "events": events, "others": others})

    def __repr__(self) -> str:
        slope = shown(self.slope, *self.slope_ci)
        intercept = shown(self.intercept, *self.intercept_ci)
        figures = f"slope = {slope}, intercept = {intercept}, Brier score = {self.brier:.4g}"
        ratio = shown(self.observed_to_expected, *self.observed_to_expected_ci)
        return f"Calibration: {figures}\nObserved/expected = {ratio}{self.remark}\n{self.table}"


@dataclass(frozen=True, repr=False)
class CalibrationTest(Test, Coverage):
    """A `Test` that says which rows it used."""

    def __repr__(self) -> str:
        return super().__repr__() + self.remark


def calibration(outcomes: Outcomes, bins: int) -> Calibration:
    bins = whole_number("bins", bins, 1)
    events, others = outcomes.run_totals()
    log_odds = _log_odds(outcomes)
    p, q = scipy.special.expit(log_odds), scipy.special.expit(-log_odds)
    brier = float((events @ q**2 + others @ p**2) / (events + others).sum())
    logits = _Logits(outcomes, log_odds)
    (slope, slope_ci), (intercept, intercept_ci) = logits.line()
    ratio = _observed_to_expected(outcomes, outcomes.by_row(p))
    figures = slope, intercept, brier, _table(outcomes, p, bins), slope_ci, intercept_ci
    return Calibration(*figures, *ratio, logits, **vars(outcomes.coverage))


def hosmer_lemeshow(outcomes: Outcomes, groups: int, held_out: bool) -> CalibrationTest:
    """Hosmer and Lemeshow's (1980) Σ(O − E)²/E, over both outcomes in quantile groups of p."""
    groups = whole_number("groups", groups, 3)
    if outcomes.is_clustered or not outcomes.are_counts:
        raise IrlsError(
            "The Hosmer-Lemeshow test needs counts of independent trials, which clusters, "
            "sampling weights, fractions and overdispersed counts are not. Use calibration()."
        )
    events, others = outcomes.run_totals()
    totals, log_odds = events + others, _log_odds(outcomes)
    starts = quantile_groups(np.rint(totals), groups)
    if len(starts) < 3:
        raise IrlsError(
            "The Hosmer-Lemeshow test needs at least 3 groups, but tied predictions leave "
            f"{len(starts)}. Use calibration()."
        )
    observed = np.add.reduceat([events, others], starts, axis=1)
    expected = np.add.reduceat(totals * scipy.special.expit([log_odds, -log_odds]), starts, axis=1)
    cells = np.where(observed == expected, 0, (observed - expected) ** 2 / expected)
    df = len(starts) if held_out else len(starts) - 2  # nothing was fitted to held-out rows
    test = Test.of("Hosmer-Lemeshow", cells.sum(), df, math.inf)
    return CalibrationTest(**vars(test), **vars(outcomes.coverage))


def _log_odds(outcomes: Outcomes) -> Floats:
    return recalibration.log_odds(outcomes.fitted.family, outcomes.eta)


def _observed_to_expected(outcomes: Outcomes, p: Floats) -> Estimate:
    events, others = outcomes.events, outcomes.others
    if outcomes.are_counts:  # each trial is a row
        observed, expected = np.repeat([1.0, 0.0], len(p)), np.tile(p, 2)
        copies = np.append(events, others)
    else:
        copies = np.ones(len(p)) * outcomes.freq_weights
        observed, expected = events / copies, (events + others) * p / copies
    return ratio_of_totals(observed, expected, copies, outcomes.is_clustered)


def _table(outcomes: Outcomes, p: Floats, bins: int) -> pd.DataFrame:
    weights = outcomes.events + outcomes.others
    totals = outcomes.by_run(weights)
    starts = bin_starts(totals, len(weights), bins)
    total, expected = np.add.reduceat([totals, totals * p], starts, axis=1)
    events = np.add.reduceat(outcomes.events, outcomes.starts[starts])
    observed = events / total
    low, high = wilson(observed, outcomes.effective_sizes(weights, outcomes.starts[starts]))
    columns = {"predicted": expected / total, "observed": observed, "conf_low": low}
    return pd.DataFrame(columns | {"conf_high": high, "events": events, "total": total})


def wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    """Wilson's (1927) 95% score interval for a `share` of `size` trials."""
    k = critical_value(0.05, math.inf) ** 2 / size
    centre, margin = share + k / 2, np.sqrt(k * share * (1 - share) + k**2 / 4)
    low, high = (centre - margin) / (1 + k), (centre + margin) / (1 + k)
    return low.clip(0, share), high.clip(share, 1)


class _Logits:
    """Logits of the outcome on functions of x = logit(p). Predictions of 0 or 1 are left out."""

    def __init__(self, outcomes: Outcomes, log_odds: Floats) -> None:
        self.outcomes, self.finite = outcomes, np.isfinite(log_odds)
        events, others = outcomes.run_totals()
        self.n_impossible = events[log_odds == -np.inf].sum() + others[log_odds == np.inf].sum()
        self.x, self.totals = log_odds[self.finite], (events + others)[self.finite]
        self.y = events[self.finite] / self.totals

    def line(self) -> tuple[Estimate, Estimate]:
        """Cox's (1958) calibration slope and intercept."""
        x, y, totals, none = self.x, self.y, self.totals, _estimate(math.nan, math.nan)
        if self.n_impossible:
            warn(
                f"The calibration slope and intercept are NaN: "
                f"{counted(self.n_impossible, 'outcome')} had a predicted probability of exactly "
                "0. Refit with ridge= or, for a logit, firth=True."
            )
            return none, none
        if not (y.any() and (y < 1).any()):
            warn("The calibration slope and intercept are NaN: they need both outcomes. Add rows.")
            return none, none
        ones, centre = np.ones_like(x), x @ totals / totals.sum()
        null = math.log(y @ totals / ((1 - y) @ totals))
        beta, covariance = self._fit([ones], x, [null - centre])
        intercept = _estimate(beta[0], covariance[0, 0])
        slope = recalibration.limit_of_slope(recalibration.LOGIT, x, y)
        if slope is None:
            beta, covariance = self._fit([ones, x - centre], None, [null, 0])
            return _estimate(beta[1], covariance[1, 1]), intercept
        if math.isinf(slope):
            warn(
                f"The calibration slope is {slope}: the predictions separate the outcomes "
                "perfectly. Use more rows."
            )
        return _estimate(slope, math.nan), intercept

    def curve(self) -> Floats:
        """The columns of `Calibration.curve`, from a natural cubic spline (Harrell, 2015)."""
        x, shares = self.x, np.linspace(0, 1, _KNOTS)
        counts = self.totals * max(1, len(self.outcomes.events) / self.totals.sum())
        knots = np.unique(quantiles(x, counts, shares * (1 - 1e-12)))
        spline = scipy.interpolate.CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
        beta, covariance = self._fit(list(spline(x).T), None, [0] * len(knots))
        low, high = scipy.special.expit(quantiles(x, counts, np.array([0.01, 0.99])))
        p = np.linspace(low, high, _CURVE_POINTS)
        basis = spline(scipy.special.logit(p).clip(x[0], x[-1]))
        eta, errors = basis @ beta, np.sqrt(np.sum(basis @ covariance * basis, axis=1))
        margin = critical_value(0.05, math.inf) * errors
        return np.vstack([p, scipy.special.expit([eta, eta - margin, eta + margin])])

    def _fit(
        self, columns: list[Floats], offset: Floats | None, start: list[float]
    ) -> tuple[Floats, Floats]:
        """The coefficients and their covariance, a sandwich unless the weights count trials."""
        outcomes, x = self.outcomes, np.array(columns)
        beta = recalibration.coefficients(
            recalibration.LOGIT, columns, self.y, self.totals, offset, start
        )
        if np.isnan(beta).any():
            raise ConvergenceError(
                "The calibration's logit did not converge. Look for rows with extreme predictions."
            )
        eta = beta @ x + (0 if offset is None else offset)
        p = scipy.special.expit(eta)
        cholesky = factorize(x * (self.totals * p * scipy.special.expit(-eta)) @ x.T)
        if cholesky is None or outcomes.is_clustered:
            return beta, np.full((len(x), len(x)), np.nan)
        bread = cholesky.solve(np.eye(len(x)))
        if outcomes.are_counts:
            return beta, bread
        every = np.zeros(len(self.finite))
        every[self.finite] = p
        scores = outcomes.events - (outcomes.events + outcomes.others) * outcomes.by_row(every)
        squares = outcomes.by_run(scores**2 / outcomes.freq_weights)[self.finite]
        return beta, bread @ (x * squares @ x.T) @ bread


def _estimate(value: float, variance: float) -> Estimate:
    margin = critical_value(0.05, math.inf) * math.sqrt(variance)
    return float(value), (float(value - margin), float(value + margin))
