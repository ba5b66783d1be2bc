"""A model: a distribution, a block beside its terms, and an estimator with its penalty."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from irls.arrays import Floats
from irls.blocks.block import Block
from irls.distributions.distribution import Distribution
from irls.distributions.likelihood import Likelihood
from irls.families.family import Family
from irls.options import Information
from irls.penalties.penalty import Penalty
from irls.sources.load import Data

if TYPE_CHECKING:
    from irls.fitting.fit import Fit
    from irls.fitting.refits import Refit


@dataclass(frozen=True)
class Model:
    """What is to be fitted. It holds none of the caller's arrays, so a fit can keep it."""

    distribution: Distribution
    block: Block
    estimator: Estimator
    penalty: Penalty

    @property
    def family(self) -> Family:
        return self.distribution.family

    def with_family(self, family: Family) -> Model:
        return replace(self, distribution=replace(self.distribution, family=family))

    def fit(self, data: Data, start: Floats | None = None) -> Fit:
        return self.estimator.fit(self, data, start)


@dataclass(frozen=True)
class Estimator(ABC):
    """A way to get from rows to estimates. Its `Fit` gives refits with coefficients held."""

    max_iter: int
    tol: float
    information: Information = "expected"

    def likelihood(self, model: Model) -> Likelihood:
        """The likelihood that Newton's method starts on, and that separation is found in."""
        return model.distribution.likelihood

    @property
    def at_fixed_penalty(self) -> Estimator:
        """The estimator that keeps the strength of the penalty, if this one would choose it."""
        return self

    def prepared(self, model: Model, data: Data) -> Data:
        """The data without any rows that it has no use for. What it cannot fit is refused."""
        return data

    @abstractmethod
    def fit(self, model: Model, data: Data, start: Floats | None) -> Fit:
        """The optimum, or a `FitError` with the reason that there is none."""

    @abstractmethod
    def reweighting(self, fit: Fit) -> Refit:
        """A function that makes this fit again under other weights."""
