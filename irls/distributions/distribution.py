"""What the rest of the package may ask of the response's distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from irls.arrays import Floats, Ints, Mask
from irls.coefficients.limit import Limit
from irls.distributions.averaging import averaged
from irls.distributions.description import Description
from irls.distributions.likelihood import Likelihood
from irls.distributions.mean import Mean
from irls.distributions.parameters import Parameters
from irls.distributions.statistics import FitStatistics
from irls.families.family import Family
from irls.families.laws import Law
from irls.formula.factor import Factor
from irls.formula.levels import LevelCounts
from irls.formula.response import Response
from irls.formula.spec import Spec
from irls.matrix.design import Design
from irls.matrix.equations import Equations
from irls.options import Options
from irls.sources.rows import Rows

WithLimits: TypeAlias = Callable[[Floats, Any], Floats]
"""Writes ±inf or NaN over one linear predictor, given the matrix that makes it."""
Predictor: TypeAlias = Callable[[Design, Floats | None], Floats]
"""A fit's η for some rows and their offset."""


@dataclass(frozen=True)
class Distribution(ABC):
    """How a row's response depends on its linear predictor η = Xβ + offset, or on several.

    The defaults are for one. With several, an array that has a value for each η has the shape
    (predictors, rows).
    """

    family: Family

    kind: ClassVar[str]
    """Its name in a saved file."""
    is_categorical: ClassVar[bool] = False
    """Whether the values of the response are categories, even if they are numbers."""
    needs_intercept: ClassVar[bool] = False
    """Whether it has an intercept, or thresholds in its place, whatever the formula says."""

    # Reading the data

    def check_options(self, options: Options) -> None:  # noqa: B027
        """Refuse the options that mean nothing for this distribution."""

    @abstractmethod
    def learn_response(
        self, factor: Factor, seen: LevelCounts | None, options: Options
    ) -> Response:
        """How to read the left side, whose levels were `seen` if it is a factor."""

    def for_spec(self, spec: Spec) -> Self:
        """This distribution with what it must know of the formula, such as the outcomes."""
        return self

    # Fitting

    def parameters(self, spec: Spec) -> Parameters:
        """The coefficients of its predictors."""
        return Parameters.of(spec)

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood:
        """That of independent rows."""

    def examined(
        self, spec: Spec, sums: FitStatistics, aliased: Ints, rows: Rows, eta: Predictor
    ) -> Self:
        """This distribution with what it must report of a fit. An unsound one is refused."""
        return self

    # Predicting

    @abstractmethod
    def mean(self, eta: Floats) -> Floats:
        """Each row's prediction μ, or the probabilities of its outcomes."""

    def eta_of(self, mean: Floats) -> Floats:
        """An η that gives this `mean`."""
        return self.family.link.linkfun(mean)

    @abstractmethod
    def means(self, eta: Floats) -> Iterable[Mean]:
        """The prediction, or that of each outcome in turn, with its derivatives."""

    def averaged_means(self, eta: Floats, variances: Floats) -> Iterable[Mean]:
        """The `means`, averaged over random effects that have the variances of a `Spread`."""
        if self.family.link.name != "identity":
            return averaged(self.means, eta, variances[0], self.family.link.name)
        zero = np.zeros_like(variances)
        return [mean._replace(by_variance=(zero, zero, zero[None])) for mean in self.means(eta)]

    @abstractmethod
    def bounds(self, mean: Floats, error: Floats, critical: Any) -> Floats:
        """The intervals of some means, of shape (2, means), which stay in the mean's range."""

    def law(self, eta: Floats, scale: float, sizes: Floats) -> Law:
        """Each row's whole distribution, at the dispersion `scale`.

        `sizes` has the trials or the exposure of a count, or the precision of an amount, and is
        otherwise 1. With trials or an exposure, it is the distribution of the count.
        """
        return self.family.law(eta, scale, sizes)

    def partly_averaged(self, eta: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """An η with the same `law` over random effects, and what is left of their `variance`."""
        return eta, variance

    def predictors(self, spec: Spec) -> dict[Any, Equations]:
        """Of several η, those that a user is shown: by outcome, or a single one under None."""
        return {}

    def contrasts(self, equations: Equations, eta: Floats) -> Iterable[tuple[Equations, Mask]]:
        """Of several η, the single ones that predictions rest on, and where each is finite."""
        return ((equations.one(k), np.isfinite(values)) for k, values in enumerate(eta))

    def with_limits(
        self, eta: Floats, design: Any, parameters: Parameters, with_limits: WithLimits
    ) -> Floats:
        """Write over the finite part's `eta` where it is infinite or not determined."""
        return with_limits(eta, parameters.on(design))

    # Reporting

    @abstractmethod
    def describe(
        self, spec: Spec, sums: FitStatistics, limit: Limit | None, predictor: int | None
    ) -> Description:
        """A fit's words. Where each outcome has a predictor, they may be about one `predictor`."""

    @abstractmethod
    def level_counts(self, spec: Spec, sums: FitStatistics, term: int, predictor: int) -> Floats:
        """The events and totals, of shape (2, cells), behind the ratios of a term of factors."""
