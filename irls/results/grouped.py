"""The results of the models whose rows come in groups."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from irls.arrays import Floats
from irls.columns.column import Level
from irls.columns.output import Names
from irls.effects import groups
from irls.effects.intervals import INTERVAL_COLUMNS
from irls.effects.unseen import Choice, Unseen
from irls.errors import IrlsError, require_choice, require_probability
from irls.results.binomial import BinomialResult
from irls.results.predicting import Prediction, Scale
from irls.results.result import Result


class GroupedResult(Result):
    """What the results of `clogit` and of random effects share."""

    @property
    def n_groups(self) -> int:
        """The groups in the rows used. Of several groupings, those of the one with the fewest."""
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
