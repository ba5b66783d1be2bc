"""The sums that a fit keeps of its rows, and the figures of fit that follow from them."""

import math
from dataclasses import dataclass

from irls.arrays import Floats
from irls.families.family import Family


@dataclass(frozen=True, slots=True)
class FitStatistics:
    """The sums over the rows from which a fit's figures follow.

    `weight` and `response` are the weighted sums of 1 and of y. The three losses have no penalty,
    `loss_shift` has been taken off each, and `constant` completes the log-likelihood. `scale` is
    the dispersion, and `df_finite` the residual degrees of freedom of the rows not at a limit.

    For each term made of factors, `tallies` has an array of shape (2, cells) with the response and
    the weight in each cell. In a model of rates, `exposures` has the cells' exposure likewise.
    `is_indicator` says that the response is 0 or 1 in every row. `outcomes`, and the further rows
    of `tallies`, are as in `Totals`.
    """

    nobs: int
    weight: float
    response: float
    loss: float
    null_loss: float
    saturated_loss: float
    loss_shift: float
    constant: float
    scale: float
    df_finite: float
    tallies: list[Floats]
    exposures: list[Floats] | None
    is_indicator: bool
    outcomes: Floats
    ungrouped_loss: float = math.nan
    """With random effects, the least loss without them."""
    explained_within: float = math.nan
    """Under fixed effects, the sum of squares that the slopes explain beyond them."""
    qic: float = math.nan
    """Under a working correlation, Pan's criterion. `loss` and `null_loss` are then NaN."""

    @property
    def is_marginal(self) -> bool:
        """Whether random effects are integrated out. The loss then has any dispersion in it."""
        return not math.isnan(self.ungrouped_loss)

    @property
    def loss_scale(self) -> float:
        """What a change in the loss is divided by, to give that in the log-likelihood."""
        return 1.0 if self.is_marginal else self.scale

    def deviance(self, loss: float) -> float:
        if self.is_marginal:  # for a density it is −2 times the log-likelihood, as in lme4
            return 2 * (loss - self.saturated_loss)
        return max(2 * (loss - self.saturated_loss), 0.0)

    def log_likelihood(self, family: Family, loss: float) -> float:
        """The whole log-likelihood, constants included, of a fit with this loss."""
        if math.isnan(loss):
            return math.nan
        if self.is_marginal:
            return self.constant - loss
        return (
            family.log_likelihood(loss, self.deviance(loss), self.nobs, self.weight) + self.constant
        )

    def loss_of_certainty(self, family: Family) -> float:
        """The loss at which the log-likelihood would be zero.

        For a proportion it is that of the single trials, so that grouping them changes nothing.
        """
        return -self.loss_shift if family.is_probability else self.constant

    def pseudo_r_squared(self, family: Family) -> float:
        """McFadden's 1 − ℓ/ℓ₀, which needs a likelihood of probabilities and not of densities."""
        if family.estimates_dispersion or not family.counts_events:
            return math.nan
        certain = self.loss_of_certainty(family)
        return 1 - (self.loss - certain) / (self.null_loss - certain)

    def is_binary(self, family: Family) -> bool:
        """Whether every response is 0 or 1. Only then has a perfect binomial fit no loss."""
        if family.is_probability:
            return not (self.saturated_loss or self.loss_shift)
        return self.is_indicator
