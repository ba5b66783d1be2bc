"""What a solver and a sandwich may ask of a likelihood. The defaults are those of a GLM."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from irls.arrays import Floats, Mask
from irls.coefficients.limit import TIE_TOLERANCE, Limit
from irls.distributions.given_effects import GivenEffects, glm_rows
from irls.distributions.parameters import Parameters
from irls.families.family import Family
from irls.matrix.design import Design
from irls.matrix.equations import Linear
from irls.matrix.explicit import Explicit
from irls.matrix.gram import Gram
from irls.matrix.stacked import Stacked, StackedGram
from irls.optimize.control import Control
from irls.optimize.objective import Point
from irls.sources.batch import Batch
from irls.sources.load import Data
from irls.sources.rows import Rows, Sums
from irls.sources.totals import Totals
from irls.step import normal_equations

_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class NullModel:
    """The fit with only an intercept and the offset, which sets the start and the scale of a loss.

    With huge counts the loss is measured from a perfect fit's, so that it keeps its digits.
    `family` and `totals` are then changed to match, and `loss_shift` is what has been taken off.
    A model that has no single `intercept` gives all its `coefficients`.
    """

    family: Family
    totals: Totals
    intercept: float
    loss: float
    loss_shift: float
    coefficients: Floats | None = None


@dataclass(frozen=True)
class Likelihood(ABC):
    """A sum over independent units: rows, or groups of them."""

    family: Family

    units_are_rows: ClassVar[bool] = True
    """If they are groups, the rows are sorted by group, and `information_root` is approximate."""
    is_log_concave: ClassVar[bool] = True
    """If not, it is a mixture, whose rows may have a negative curvature at the optimum."""

    # The loss

    def arranged(self, rows: Rows, parameters: Parameters) -> Rows:
        """The rows as the likelihood takes them, with a coordinate for each coefficient."""
        return rows

    def on(self, rows: Rows, expected: bool = False) -> "Loss":
        return Loss(self, rows, expected)

    def sums(self, beta: Floats, expected: bool, with_hessian: bool, batch: Batch) -> Sums:
        """For some rows: the loss, the score, a list that bounds their η, and then any Hessian."""
        return normal_equations(self.family, beta, expected, with_hessian, batch)

    def hessian_cost(self, design: Design) -> float:
        """Roughly the time of a Hessian, in units of a pass that leaves it out."""
        return design.gram_cost

    @abstractmethod
    def null_model(self, data: Data) -> NullModel:
        """The fit with only an intercept and the offset."""

    def start(self, rows: Rows, beta: Floats) -> Floats:
        """A start near β, in the coordinates of these rows."""
        return rows.basis.locate(beta)

    def given_effects(self, batch: Batch, coefficients: Floats) -> GivenEffects:
        """The rows' likelihood as a function of random effects in η."""
        return glm_rows(self.family)(self.family, batch, coefficients)

    def with_one_predictor(self, batch: Batch, parts: list[tuple[int, ...]]) -> Batch:
        """Rows in each of which one predictor has all the random effects, of these `parts`."""
        return batch

    # Each unit's score and information

    def predictors(self, batch: Batch) -> Design | Stacked:
        """The matrix that takes the coefficients to the rows' η."""
        return batch.design

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        """−d loss/dη, times the row's weight."""
        return batch.derivatives(self.family, gamma).score

    def curvature(self, batch: Batch, gamma: Floats) -> Any:
        """The W for which the `predictors`' Gram matrix is the information."""
        return batch.derivatives(self.family, gamma, expected=True).curvature

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        """A matrix Z for which Z′Z is the information: √W·X, or several rows for each row.

        If a group's rows have one likelihood, it may be an approximation that is never indefinite.
        """
        return batch.design.explicit(np.sqrt(self.curvature(batch, gamma)))

    def informations(self, batch: Batch, gamma: Floats, factors: Iterable[Floats]) -> Iterable[Any]:
        """The information, with the rows' weights multiplied by each of some factors."""
        curvature, predictors = self.curvature(batch, gamma), self.predictors(batch)
        return [predictors.gram(curvature * factor) for factor in factors]

    # What aliasing and separation are found from. A comparison is a linear function of the
    # coefficients that lowers a row's loss as it goes to one side. In a GLM it is the row's η.

    def sides(self, batch: Batch) -> Floats:
        """For each comparison, +1 or −1 if its loss falls to 0 on that side, and otherwise 0."""
        return self.family.side(batch.y)

    def comparisons(self, batch: Batch, chosen: Mask | None = None) -> Linear:
        """A matrix with a row for each comparison, or for the `chosen` ones."""
        return batch.design if chosen is None else batch.design.take(np.flatnonzero(chosen))

    def comparison_gram(self, batch: Batch) -> Gram | StackedGram:
        """A matrix with the null space of the comparisons that are not excluded: here X′WX,
        for the rows' own weights.
        """
        weights, excluded = batch.row_weights, batch.excluded
        return batch.design.gram(weights if excluded is None else weights * ~excluded)

    def gains(self, batch: Batch, beta: Floats) -> Floats:
        """About how much loss each comparison would shed at its limit, per unit weight."""
        return self.family.derivatives(batch.eta(beta), batch.y).loss

    def rules_out_separation(self, rows: Rows, gamma: Floats) -> bool:
        """A cheap proof that no comparison is separated, if this model needs one."""
        return False

    def one_sided_cells(self, tally: Floats) -> Mask:
        """In which cells of a factor the comparisons all have one side, given the cells' tally."""
        return np.asarray(self.family.side(tally[0] / tally[1]) != 0)

    def separated(self, limit: Limit, batch: Batch) -> Mask:
        """The comparisons of some fitted rows that this limit takes to infinity."""
        sides, moved = (
            self.sides(batch),
            limit.null_space.moves(self.comparisons(batch), TIE_TOLERANCE),
        )
        return np.asarray(moved.reshape(sides.shape) & (sides != 0))

    def has_no_loss(self, separated: Mask, batch: Batch) -> Mask:
        """The rows that are predicted perfectly, if these comparisons are at their limit."""
        if separated.ndim == 1:
            return separated
        return np.asarray((separated | (self.sides(batch) == 0)).all(axis=0))

    def eta_at_limit(self, eta: Floats, separated: Mask, batch: Batch) -> Floats | None:
        """The fitted rows' η with ±inf where `separated`. None if that does not settle them."""
        eta[separated] = self.sides(batch)[separated] * np.inf
        return eta


@dataclass(slots=True)
class Loss:
    """The negative log-likelihood of some rows, as an `Objective`, in one pass over them.

    With the `expected` information for its Hessian, Newton's method is Fisher's scoring.
    """

    likelihood: Likelihood
    rows: Rows
    expected: bool = False

    @property
    def family(self) -> Family:
        return self.likelihood.family

    def at(self, beta: Floats, with_hessian: bool) -> Point:
        sums = partial(self.likelihood.sums, beta, self.expected, with_hessian)
        loss, score, ends, *gram = self.rows.sum(sums)
        hessian = gram[0].to_array() if gram else None
        return Point(beta, loss, -score, hessian, (min(ends), max(ends)))

    def information(self, beta: Floats) -> Floats:
        gram = self.rows.sum(partial(self.likelihood.sums, beta, True, True))[-1]
        return np.asarray(gram.to_array())


def stopping_rule(
    family: Family, n_rows: int, totals: Totals, loss: float, max_iter: int, tol: float
) -> Control:
    """Stop once a step would move η by under `tol`, or the loss by only its rounding error."""
    deviance = max(2 * (loss - totals.saturated_loss), _ROUNDING * abs(loss), 1e-200)
    noise = _ROUNDING * (deviance + abs(loss))
    if family.from_saturated:  # the rounding error in η, times the residuals
        noise += _ROUNDING * math.sqrt(totals.response * deviance) + _ROUNDING**2 * totals.response
    return Control(max_iter, tol**2 * min(n_rows, deviance), noise)
