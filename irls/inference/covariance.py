"""What the rest of the package may ask of a covariance, and the model-based one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from irls.arrays import Floats
from irls.coefficients.null_space import NullSpace
from irls.distributions.description import Description
from irls.fitting.fit import Fit
from irls.formula.spec import Spec
from irls.options import CovType, Information
from irls.sandwich.degrees import DegreesOfFreedom
from irls.sandwich.scores import Scores
from irls.sources.rows import Rows


class Estimated(NamedTuple):
    """A `covariance` with what it learned from the rows, and its `matrix` for the fit's γ.

    `uninformed` and `missed_root` are as in `Estimate`.
    """

    covariance: "Covariance"
    matrix: Floats
    uninformed: NullSpace | None = None
    missed_root: Floats | None = None


@dataclass(frozen=True)
class Covariance(ABC):
    """A way to estimate the covariance of the coefficients, from this kind of `information`."""

    cov_type: CovType
    information: Information
    sampling_weights: bool = field(default=False, kw_only=True)
    """Whether the weights have no natural unit, so that neither has the likelihood."""
    degrees: DegreesOfFreedom | None = field(default=None, kw_only=True)
    """Each estimate's own degrees of freedom, if they differ. They take the place of `df`."""
    overdispersion: float = field(default=math.nan, kw_only=True)
    """The φ that the rows show, if these errors rest on a fixed one that is wrong."""
    is_hotelling: bool = field(default=False, kw_only=True)
    """Whether a joint test allows for the noise in all of the covariance, as Hotelling's does."""

    is_pooled: ClassVar[bool] = False
    trusts_likelihood: ClassVar[bool] = False
    """Whether likelihood-ratio tests and profile intervals agree with these errors."""
    objection: ClassVar[str] = "which robust or clustered errors do not trust"
    """If they do not, the end of the sentence "This rests on the likelihood, ..."."""

    @abstractmethod
    def estimate(self, fit: Fit) -> Estimated:
        """The covariance of the fit's γ, from its rows."""

    def of_scores(
        self, fit: Fit, scores: Scores, bread: Floats
    ) -> "tuple[Covariance, Floats] | None":
        """The sandwich of other estimates from the fit's rows. None for model-based errors."""
        return None

    @abstractmethod
    def df(self, df_dispersion: float) -> float:
        """The degrees of freedom of t and F tests, given those of the model's dispersion."""

    def joint(
        self, constraints: Floats, gaps: Floats, chi_squared: float, df: float
    ) -> tuple[float, float]:
        """Wald's `chi_squared` and its denominator's `df`, corrected for any imputation.

        The columns of `constraints` are the rows of R, and `gaps` is Rγ − q.
        """
        return chi_squared, df

    def of_influences(
        self, fit: Fit, rows: Rows, model_based: Floats
    ) -> tuple["Covariance", Floats]:
        """The kind of covariance, and its matrix, for estimates outside γ.

        A row's influence on them is its design in `rows` times its score.
        """
        return self, model_based

    def nested_factors(self, fit: Fit) -> list[int]:
        """The absorbed factors whose levels each lie within an independent unit."""
        return []

    def df_of_subgroups(self, sum_by_subgroup: Callable[[Any], list[Any]]) -> list[float] | None:
        """Each subgroup's own degrees of freedom, if any, given what sums a function over each."""
        return None

    @property
    def unit(self) -> str:
        """What is taken to be independent."""
        return "row"

    @property
    def rank(self) -> float:
        """The most restrictions that can be tested together."""
        return math.inf

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def kind(self) -> str:
        """The label without its details, such as "robust"."""
        return self.label.partition(" (")[0]

    @property
    def description(self) -> str:
        """The label, with any details that a summary has room for."""
        return self.label

    @property
    def n_clusters(self) -> tuple[int, ...]:
        return ()

    def caution(self, spec: Spec, words: Description) -> str | None:
        """When these errors could mislead, if that may be so here."""
        return None


@dataclass(frozen=True)
class ModelBased(Covariance):
    """φ(X′WX)⁻¹."""

    trusts_likelihood = True

    def estimate(self, fit: Fit) -> Estimated:
        inverse, sums = fit.inverse_information(self.information), fit.statistics
        shown = math.nan
        if not fit.penalty.keeps_finite:  # a penalty's own bias would pass for dispersion
            shown = fit.overdispersion()
        matrix = inverse if sums.loss_scale == 1 else sums.scale * inverse
        degrees = fit.degrees(matrix)
        return Estimated(replace(self, overdispersion=shown, degrees=degrees), matrix)

    def df(self, df_dispersion: float) -> float:
        return df_dispersion

    @property
    def label(self) -> str:
        return "model-based"

    def caution(self, spec: Spec, words: Description) -> str | None:
        if spec.inputs.weights is None:
            return None
        need = "robust or clustered errors, on a fit without a penalty: cov_type='HC3', or cluster="
        if spec.inputs.random:
            need = "a model without the random terms, with the groups as cluster="
        return (
            f"These errors take the weights for {words.weights_meaning}. Sampling weights need "
            f"{need}."
        )
