"""What a family is: a row's loss and its derivatives, and the facts that a fit needs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from irls.arrays import Floats, Mask
from irls.errors import ConvergenceError, IrlsError
from irls.families.laws import Law
from irls.families.links import Link, Log


class RowDerivatives(NamedTuple):
    """Each row's loss, its score −d loss/dη, and its curvature d² loss/dη², per unit weight."""

    loss: Floats
    score: Floats
    curvature: Floats

    def pearson_squares(self) -> Floats:
        """(y − μ)²/V(μ), if the curvature is the expected one. Exact where μ rounds to y."""
        squares = self.score**2 / self.curvature
        squares[self.score == 0] = 0
        return squares


@dataclass(frozen=True)
class Family(ABC):
    """A response distribution with its link.

    The loss is the negative log-likelihood at dispersion 1, less the terms that are free of η.
    """

    link: Link
    from_saturated: bool = field(default=False, kw_only=True, compare=False)
    """Whether a fit sums `half_deviance`, because rounding error would swamp the loss's changes."""

    name: ClassVar[str]
    links: ClassVar[tuple[Link, ...]]
    """The links on offer, R's default first."""
    support: ClassVar[str] = "a number"
    """What a valid response is, in words."""
    canonical_link: ClassVar[str | None]
    """The link under which the observed information is the expected information, if on offer."""
    largest_mean: ClassVar[float] = np.inf
    extreme_responses: ClassVar[tuple[float, float]] = (0.0, 1.0)
    """The responses that η → −∞ and η → +∞ may predict perfectly, if their `side` says so."""
    estimates_dispersion: ClassVar[bool] = False
    quasi_name: ClassVar[str | None] = None
    """For a likelihood of whole counts, the family that takes fractions too."""
    counts_events: ClassVar[bool] = False
    """Whether the response is a count or a share of events, and not an amount."""
    fractions: ClassVar[str | None] = None
    """The fractional responses that weights can make into whole counts, if any can."""
    wider_families: ClassVar[str] = ""
    """For a likelihood of whole counts, what to use if they are overdispersed."""
    zeros_advice: ClassVar[str] = ""
    """A further sentence, if excess zeros may be the cause of that."""
    with_distribution: ClassVar[str] = ""
    """If it fits only a mean and a variance, the model to use for a whole distribution."""
    is_truncated: ClassVar[bool] = False
    """Whether zeros are never seen, so that the mean is above the rate exp(η)."""
    extra_parameters: ClassVar[int] = 0
    """Parameters besides β that AIC counts."""
    non_convex_links: ClassVar[tuple[str, ...]] = ()
    """The links under which the loss can have several minima."""
    observed_under_effects: ClassVar[bool] = False
    """Whether errors need the observed information where fixed effects rest on few rows each."""
    ratio_names: ClassVar[dict[str, str]] = {"log": "mean ratio"}

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that the user chose, by the names of their options."""
        return {}

    @property
    def nuisance(self) -> dict[str, float]:
        """The parameters besides β and the dispersion, with their errors, by name."""
        return {}

    def with_nuisance(self, **values: Any) -> Self:
        """This family with other values for those of its `nuisance` that are named."""
        return replace(self, **{name: values[name] for name in self.nuisance if name in values})

    def with_nuisance_fixed(self) -> "Family":
        """The family under which a fit leaves those parameters as they are."""
        return replace(self, from_saturated=False)

    @property
    def label(self) -> str:
        """The name, with those parameters. Likelihoods compare only within one label."""
        return self.name + "".join(f" with {key}={value:.12g}" for key, value in self.fixed.items())

    @abstractmethod
    def derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        """Each row's loss and derivatives; with `expected`, the curvature is averaged over y.

        The score is (y − μ)μ′/V, and the expected curvature μ′²/V (McCullagh and Nelder, 1989).
        Under the canonical link that is the observed curvature too.
        """

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """V(μ)."""

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        """Each row's distribution, as `Distribution.law` describes it."""
        raise NotImplementedError

    def saturated_loss(self, y: Floats) -> Floats:
        """The loss at μ = y. The deviance is twice the loss above it."""
        return np.zeros_like(y)

    def half_deviance(self, eta: Floats, y: Floats) -> Floats:
        """The loss above the saturated loss, found without subtracting one from the other."""
        return self.derivatives(eta, y).loss

    @abstractmethod
    def constant(self, y: Floats, weights: Floats) -> Floats:
        """Each row's log-likelihood at μ = y, less any part that has the dispersion."""

    def log_likelihood(self, loss: float, deviance: float, nobs: float, weight: float) -> float:
        """The log-likelihood less its part that is free of η and the dispersion, if it has one."""
        return np.nan if self.estimates_dispersion else -loss

    def allows(self, y: Floats) -> Mask:
        """Which responses are valid."""
        return np.isfinite(y)

    def check_response(self, name: str, y: Floats) -> None:
        """Refuse a numeric response that has a value which is not valid."""
        if not (allowed := self.allows(y)).all():
            advice = self._recoding_advice(name, y)
            raise IrlsError(
                f"The response {name} must be {self.support} for the {self.name} family, but has "
                f"the value {y[~allowed][0]:g}. {advice}"
            )

    def _recoding_advice(self, name: str, y: Floats) -> str:
        advice = "Correct or drop those rows, or choose another family."
        if self.estimates_dispersion and y.min() == 0:
            advice += " For amounts with zeros, use irls.hurdle(..., 'gamma')."
        return advice

    @property
    def needs_its_variance(self) -> bool:
        """Whether overdispersion biases the estimates, and not only their errors."""
        return self.is_truncated

    def is_certain(self, y: Floats) -> bool:
        """Whether a perfect fit gives these responses probability 1, so that no sums are needed."""
        return False

    def typical_mean(self, y: Floats) -> Floats:
        """A valid mean near each response, whose link is finite, for use as a start."""
        return np.where(y > 0, y, np.abs(y).max() / 1000)

    def allows_eta(self, eta: Floats) -> Mask:
        """Which linear predictors give a valid mean."""
        return eta > 0 if self.link.positive else ~np.isnan(eta)

    def allows_range(self, ends: tuple[float, float]) -> bool:
        """Whether every linear predictor between these two `ends` gives a valid mean."""
        return bool(self.allows_eta(np.array(ends)).all())

    def riskiest(self, ends: tuple[float, float]) -> float:
        """The end of a range of η that is nearer to the values that give no valid mean."""
        return ends[0] if self.link.positive else ends[1]

    def side(self, y: Floats) -> Floats:
        """+1 where the loss falls to 0 as η → +∞, −1 where as η → −∞, and otherwise 0."""
        return np.where((y == 0) & isinstance(self.link, Log), -1.0, 0.0)

    @cached_property
    def is_canonical(self) -> bool:
        return self.link.name == self.canonical_link

    @property
    def has_one_information(self) -> bool:
        """Whether the likelihood's Hessian is the only information that errors are taken from."""
        return self.is_canonical

    @property
    def is_probability(self) -> bool:
        return self.largest_mean == 1

    def dispersion_df(self, df_residual: float) -> float:
        """The degrees of freedom of the dispersion, which are infinite if it is known."""
        return df_residual if self.estimates_dispersion else np.inf

    @property
    def is_least_squares(self) -> bool:
        return (self.name, self.link.name) == ("gaussian", "identity")

    @property
    def is_convex(self) -> bool:
        """Whether the loss can have only one minimum."""
        return self.link.name not in self.non_convex_links

    @cached_property
    def limit_outcomes(self) -> Mask:
        """Which of the two `extreme_responses` can be predicted perfectly."""
        return np.asarray(self.side(np.array(self.extreme_responses)) != 0)

    @property
    def takes_firth(self) -> bool:
        """Whether Firth's penalty is on offer."""
        return False

    @property
    def penalties(self) -> str:
        """The options that keep estimates finite, in words."""
        options = "firth=True or ridge=" if self.takes_firth else "ridge="
        return f"{options} (without cov_type and cluster)"

    def domain_error(self, started: bool) -> IrlsError:
        """The error for a fit with an invalid η in some row. `started` says its start was valid."""
        other = "another link" if isinstance(self.link, Log) else "the log link"
        return ConvergenceError(
            f"No coefficients were found that give every row a valid mean under the "
            f"{self.link.name} link. Keep the intercept, or use {other}, or pass a valid start=."
        )

    @property
    def ratio_name(self) -> str | None:
        """What an exponentiated coefficient is, if it is anything."""
        return self.ratio_names.get(self.link.name)

    def fit_derivatives(self, eta: Floats, y: Floats, expected: bool = False) -> RowDerivatives:
        """The `derivatives` with the loss that a fit sums, which may be `from_saturated`."""
        rows = self.derivatives(eta, y, expected)
        if self.from_saturated:
            return rows._replace(loss=self.half_deviance(eta, np.broadcast_to(y, eta.shape)))
        return rows
