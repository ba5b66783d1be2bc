"""The estimating equations Σ Z′R⁻¹r = 0 of Liang and Zeger (1986), and their solution.

Z is √W·X and r has the Pearson residuals, so with R = I they are the GLM's. Otherwise they are the
score of no likelihood, and there is no loss for Newton's method to descend.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from irls.arrays import Floats
from irls.distributions.null import GlmLikelihood
from irls.errors import ConvergenceError
from irls.families.family import Family
from irls.fitting.gee.structures import Structure
from irls.matrix.cholesky import Factorization, factorize
from irls.matrix.explicit import Explicit, cross_product, scale_rows
from irls.matrix.gram import Gram
from irls.optimize.control import Control
from irls.optimize.newton import DIVISORS
from irls.sources.batch import Batch
from irls.sources.rows import Rows

_FAST = 1e-3  # while the decrement falls to this share in a step, the information is kept


@dataclass(frozen=True)
class QuasiScore(GlmLikelihood):
    """The scores and the information that a sandwich needs. The loss stays that of R = I."""

    correlation: Structure

    units_are_rows = False

    def score(self, batch: Batch, gamma: Floats) -> Floats:
        residuals, roots = standardised(self.family, gamma, batch)
        return roots * self.correlation.solve(batch, residuals)

    def information_root(self, batch: Batch, gamma: Floats) -> Explicit:
        return self.correlation.whiten(batch, super().information_root(batch, gamma))

    def informations(self, batch: Batch, gamma: Floats, factors: Iterable[Floats]) -> Iterable[Any]:
        root = self.information_root(batch, gamma)
        return [Gram.of(cross_product(root, scale_rows(root, each))) for each in factors]

    def total_score(self, gamma: Floats, batch: Batch) -> Floats:
        return batch.design.tdot(self.score(batch, gamma))

    def factorized(self, rows: Rows, gamma: Floats) -> Factorization:
        """The information Σ Z′R⁻¹Z."""
        if (found := factorize(rows.sum(partial(self._information, gamma)))) is None:
            raise _no_solution("left the information singular")
        return found

    def _information(self, gamma: Floats, batch: Batch) -> Floats:
        root = self.information_root(batch, gamma)
        return cross_product(root, root)


def standardised(family: Family, gamma: Floats, batch: Batch) -> tuple[Floats, Floats]:
    """r and √W. Both are 0 in a row that is predicted so well that its weight underflows."""
    _, score, curvature = family.derivatives(batch.eta(gamma), batch.y, expected=True)
    roots = np.sqrt(batch.weighted(curvature))
    return batch.weighted(score) / np.where(roots > 0, roots, np.inf), roots


def solve_equations(
    family: Family, structure: type[Structure], rows: Rows, gamma: Floats, control: Control
) -> tuple[QuasiScore, list[Floats]]:
    """Estimate α and take a step of Fisher's scoring, in turn. The list has every γ."""
    gammas, last, share, information = [gamma], math.inf, 1.0, None
    while True:
        correlation = structure.estimated(rows, partial(_residuals, family, gamma))
        equations = QuasiScore(family, correlation)
        information = information or equations.factorized(rows, gamma)
        score = rows.sum(partial(equations.total_score, gamma))
        step = information.solve(score)
        decrement = float(score @ step)
        if decrement <= control.tolerance or last <= decrement <= control.noise:
            return equations, gammas
        if len(gammas) > control.max_iter:
            raise _no_solution(f"did not converge in {control.max_iter} steps", "Raise max_iter")
        # Steps that overshoot can circle the solution for ever, and shorter ones cannot.
        share = max(share / 2, 0.1) if decrement > last else share
        information = information if decrement < _FAST * last else None
        gamma, last = _within_range(family, rows, gamma, share * step), decrement
        gammas.append(gamma)


def _residuals(family: Family, gamma: Floats, batch: Batch) -> Floats:
    return standardised(family, gamma, batch)[0]


def _within_range(family: Family, rows: Rows, gamma: Floats, step: Floats) -> Floats:
    """γ after the first of the step, its half, its quarter, ... that leaves every mean valid."""
    if family.allows_range((-1e3, 1e3)):
        return gamma + step
    for divisor in DIVISORS:
        if not rows.sum(partial(_has_invalid, family, gamma + step)):
            return gamma + step
        step = step / divisor
    raise _no_solution(f"led to means that the {family.link.name} link does not allow")


def _has_invalid(family: Family, gamma: Floats, batch: Batch) -> int:
    eta = batch.eta(gamma)
    return int(not family.allows_range((eta.min(), eta.max())))


def _no_solution(what: str, first: str = "Look for extreme values") -> ConvergenceError:
    return ConvergenceError(
        f"The estimating equations {what}, and may have no solution. {first}, or drop "
        "correlation= and any time=: cluster= alone gives valid estimates and errors."
    )
