"""The results of the models whose rows come in groups."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, cast

import pandas as pd

from irls.arrays import Floats
from irls.blocks.random_intercept import RandomIntercept
from irls.columns.column import Level
from irls.columns.output import Names
from irls.diagnostics.binned import totals_given_groups
from irls.diagnostics.outcomes import Checked
from irls.effects import groups
from irls.effects.intervals import INTERVAL_COLUMNS
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError, require_choice, require_probability
from irls.inference.distributions import Test, critical_value, grouping_test
from irls.matrix.coded import Cells
from irls.results.binomial import BinomialResult
from irls.results.description import provenance
from irls.results.glm import GlmResult
from irls.results.predicting import Prediction, Scale
from irls.results.result import Result


class GroupedResult(Result):
    """What the results of `clogit` and of a random intercept share."""

    @property
    def n_groups(self) -> int:
        """The groups in the rows used."""
        return self._fitted.row_counts.groups

    def _by_group(
        self,
        new: Any,
        offset: Any,
        compute: Callable[..., Floats],
        names: Names,
        reads_groups: bool,
        unseen: Unseen,
    ) -> Any:
        fitted = self._fitted
        with self._analysis.working("Predicting"):
            if new is not None:
                return groups.predict_in_groups(
                    fitted, new, offset, compute, names, reads_groups, unseen
                )
            of_batch = partial(groups.of_fitted_groups, fitted, compute, names)
            return self._fitted_rows(offset).partitions.each(of_batch, names)


class ConditionalResult(GroupedResult):
    """A fitted conditional logit. It has no intercept, and estimates no group's own level."""

    def _why_not(self, name: str) -> str | None:
        reason = super()._why_not(name)
        if reason or not hasattr(BinomialResult, name):
            return reason
        is_ungrouped = name in ("influence", "dfbetas", "boundary", "plot_boundary")
        other = (
            "irls.logit without the groups" if is_ungrouped else "a random intercept, (1 | group)"
        )
        return (
            f"{name} needs each row's own risk, which a conditional logit does not estimate. Use "
            f"predict() for the choice within a group, or fit {other}."
        )

    @property
    def event(self) -> Level | None:
        """The response value whose probability is modelled."""
        return self._fitted.spec.response.event

    def predict(
        self,
        new: Any = None,
        which: Prediction = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> Any:
        """Each row's probability of being its group's one choice, or its linear predictor.

        `new` needs the group's column, and its groups need not be the fitted ones. The choice is
        among a group's complete rows, each repeated by the fit's `freq_weights` if `new` has that
        column. The arguments are those of a logit's `predict`.

        Examples
        --------
        >>> students["pair"] = students.groupby("admitted").cumcount()
        >>> pairs = irls.clogit("admitted ~ exam1", students, group="pair")
        >>> round(float(pairs.predict({"pair": [1, 1], "exam1": [40, 40]})[0]), 6)
        0.5
        """
        require_choice("which", which, ("mean", "linear"))
        compute = partial(groups.choices, None) if which == "mean" else groups.choice_linear
        rule = self._analysis.unseen(unseen, can_average=which == "linear")
        return self._by_group(new, offset, compute, which, which == "mean", rule)

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
    ) -> Any:
        """The probabilities of `predict`, with intervals that are built on their log odds.

        Examples
        --------
        >>> students["pair"] = students.groupby("admitted").cumcount()
        >>> irls.clogit("admitted ~ exam1", students, group="pair").predict_interval().shape
        (80, 4)
        """
        require_probability("alpha", alpha)
        if which != "mean":
            raise IrlsError(
                "Only differences within a group mean anything on the linear scale, so one row has "
                "no interval there. Use odds_ratios() or estimate()."
            )
        compute = partial(groups.choices, alpha)
        rule = self._analysis.unseen(unseen, can_average=False)
        return self._by_group(new, offset, compute, INTERVAL_COLUMNS, True, rule)

    def score(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as a conditional logit does not estimate a row's own risk.

        Examples
        --------
        >>> students["pair"] = students.groupby("admitted").cumcount()
        >>> irls.clogit("admitted ~ exam1", students, group="pair").score()
        Traceback (most recent call last):
        irls.errors.IrlsError: score needs each row's own risk, ...
        """
        raise IrlsError(self._why_not("score"))


class MixedResult(GroupedResult, GlmResult):
    """A fitted model with a random intercept. Its coefficients compare rows of one group.

    In the examples, `mixed` is the fit of ``"admitted ~ exam1 + (1 | school)"``.
    """

    @property
    def _block(self) -> RandomIntercept:
        return cast(RandomIntercept, self._fitted.block)

    def _expected_totals(self, rows: Checked, cells: Cells) -> Floats:
        return totals_given_groups(self._block, rows, cells)

    @property
    def group_sd(self) -> float:
        """The standard deviation of the groups' intercepts, on the scale of the link."""
        return self._block.sd

    @property
    def icc(self) -> float:
        """The groups' share of the variance on that scale, σ²/(σ² + v).

        v is π²/3 for the logit, 1 for the probit, π²/6 for cloglog, and log(1 + 1/ȳ) for counts.
        ȳ is the mean count of a row, also where rates are fitted.
        """
        return self._block.icc(self._fitted.family, self._fitted.statistics)

    @property
    def quadrature(self) -> int:
        """The number of quadrature points."""
        return self._block.n_nodes

    def group_sd_interval(self, alpha: float = 0.05) -> tuple[float, float]:
        """The profile-likelihood interval of `group_sd`. It may start at 0.

        Examples
        --------
        >>> low, high = mixed.group_sd_interval()
        >>> low < mixed.group_sd < high
        True
        """
        require_probability("alpha", alpha)
        low, high = self._analysis.sd_interval(alpha)
        return float(low), float(high)

    def group_test(self) -> Test:
        """The likelihood-ratio test against the model without the groups.

        A standard deviation cannot be negative, so the p-value is half that of χ² (Self and Liang,
        1987).

        Examples
        --------
        >>> mixed.group_test().p_value < 0.05
        True
        """
        self._fitted.require_likelihood("group_test()", "group_sd alone")
        return grouping_test(self._fitted)

    def group_effects(self, *, alpha: float | None = None) -> Any:
        """Each group's likeliest intercept, as a Series. It is R's `ranef`.

        The effects are shrunk toward 0, and more so for a small group.

        Parameters
        ----------
        alpha : float, optional
            Give a frame, with each effect's error and 1 − `alpha` interval given the coefficients.

        Examples
        --------
        >>> list(mixed.group_effects(alpha=0.05))
        ['estimate', 'std_error', 'conf_low', 'conf_high']
        """
        effects = self._block.effects
        assert effects is not None
        values, errors = map(effects.grouping.series, (effects.values, effects.errors))
        if alpha is None:
            return values
        margin = critical_value(alpha, float("inf")) * errors
        columns = values, errors, values - margin, values + margin
        frame = pd.concat(columns, axis=1, keys=INTERVAL_COLUMNS)
        source, quantity = provenance(self._fitted), self._fitted.linear_quantity
        return replace(source, kind="group effects", alpha=alpha, quantity=quantity).attach(frame)

    def predict(
        self,
        new: Any = None,
        which: Prediction = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
        marginal: bool = False,
    ) -> Any:
        """Predict with each known group's effect, and average over the intercepts for a new group.

        Parameters
        ----------
        new, offset
            As for a logit.
        which : {"mean", "linear"}
        unseen
            As for a logit. It is about the terms' factors, as a new group has a prediction.
        marginal : bool
            Average for every row, as `margins` does. `new` then needs no column for the group.

        Examples
        --------
        >>> anywhere = mixed.predict({"exam1": 40}, marginal=True)
        >>> anywhere.equals(mixed.predict({"exam1": 40, "school": -1}))
        True
        """
        compute, names = self._as_asked(
            which, lambda scale: partial(groups.mixed_predictions, scale, None, marginal)
        )
        rule = self._analysis.unseen(unseen)
        return self._by_group(new, offset, compute, names, not marginal, rule)

    def predict_interval(
        self,
        new: Any = None,
        alpha: float = 0.05,
        which: Scale = "mean",
        *,
        offset: Any = None,
        unseen: Choice = "raise",
        marginal: bool = False,
    ) -> Any:
        """The predictions of `predict`, with confidence intervals.

        A known group's interval allows for the error in its effect. An average's is that of the
        average, and not the range of the groups.

        Examples
        --------
        >>> mixed.predict_interval({"exam1": 40}, marginal=True).shape
        (1, 4)
        """
        require_choice("which", which, ("mean", "linear"))
        require_probability("alpha", alpha)
        compute = partial(groups.mixed_predictions, which, alpha, marginal)
        rule = self._analysis.unseen(unseen, can_average=False)
        return self._by_group(new, offset, compute, INTERVAL_COLUMNS, not marginal, rule)


class MixedBinomialResult(MixedResult, BinomialResult):
    """A fitted model of events with a random intercept. Its checks use the groups' effects."""

    def _require_fair_rows(self, what: str, data: Any) -> None:
        if data is None:
            raise IrlsError(
                f"{what} would fault even a true model on the fitted rows, as each row has helped "
                "to estimate its own group's effect. Pass rows that the fit has not seen as data=. "
                "To check a term's shape, add a spline or a square, and use irls.lr_test."
            )

    def boundary(self, *args: Any, **options: Any) -> NoReturn:
        """Refused, as each group has a boundary of its own."""
        raise IrlsError("Each group has a boundary of its own. Use plot_effect(), which averages.")

    plot_boundary = boundary
